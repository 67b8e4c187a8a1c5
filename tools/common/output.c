/* What the tools that write have in common: the output's options, saving, and the summary. */
#include "common/output.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include <tensorslice/hint.h>

#include "common/text.h"

enum {
    OPTION_FORMAT = 1 << 12,
    OPTION_NO_SYNC,
    OPTION_COMPRESS,
    OPTION_MAX_SHARD_SIZE,
    OPTION_WRITE_STATE,
    OPTION_EMBED_CHECKSUMS,
    OPTION_METADATA,
    OPTION_SPARSE_LAYOUT,
    OPTION_SKIP_UNSUPPORTED,
    OPTION_ALLOW_GAPS
};

const cli_option cli_output_options[] = {
    {.help = "Output"},
    {"output", 'o', "=OUT",
     "write to OUT, in the format that its ending chooses; DIR/ is a model folder"},
    {"format", OPTION_FORMAT, "=FORMAT", "write this format, whatever the ending"},
    {"force", 'f', NULL, "replace an existing OUT, even if it is an input"},
    {"dry-run", 'n', NULL, "print the plan and write nothing"},
    {"max-shard-size", OPTION_MAX_SHARD_SIZE, "=SIZE",
     "spread the output over files of about SIZE, such as 2GB or 500MiB"},
    {"write-state", OPTION_WRITE_STATE, NULL,
     "name OUT as the latest in its folder's 'checkpoint' file"},
    {"compress", OPTION_COMPRESS, NULL, "deflate, where the format can"},
    {"embed-checksums", OPTION_EMBED_CHECKSUMS, NULL, "safetensors: store a checksum per tensor"},
    {"metadata", OPTION_METADATA, "=KEY=VALUE", "safetensors: set a key of metadata; may repeat"},
    {"sparse-layout", OPTION_SPARSE_LAYOUT, "=LAYOUT", "scipy-npz, torch: csr, csc or coo"},
    {"skip-unsupported", OPTION_SKIP_UNSUPPORTED, NULL,
     "leave out, with a note, tensors that the format cannot hold"},
    {"allow-gaps", OPTION_ALLOW_GAPS, NULL,
     "go on although a shard is missing or a tensor is left incomplete"},
    {"no-sync", OPTION_NO_SYNC, NULL, "skip fsync: faster, but unsafe in a power cut"},
    {0},
};

static void print_step(void *user, const char *line)
{
    (void)user;
    progress_erase();
    puts(line);
    cli_check_output();
}

static void add_metadata(cli_output *output, const char *pair)
{
    if (!strchr(pair, '=') || *pair == '=')
        cli_fail_usage("expected --metadata=KEY=VALUE, not '%s'", pair);
    if (output->metadata_count == CLI_COUNT(output->metadata))
        cli_fail_usage("--metadata can be given at most %zu times", CLI_COUNT(output->metadata));
    output->metadata[output->metadata_count++] = pair;
}

static tsl_format parse_format(const char *name)
{
    text_buffer choices = {0};
    tsl_format format;
    for (size_t i = 0; (format = tsl_format_at(i)); i++) {
        if (!tsl_format_can_write(format))
            continue;
        if (strcasecmp(name, tsl_format_name(format)) == 0)
            break;
        text_add_format(&choices, "%s%s", choices.size > 0 ? "|" : "", tsl_format_name(format));
    }
    if (!format)
        cli_fail_usage("--format takes %s, not '%s'", choices.data, name);
    text_free(&choices);
    return format;
}

void cli_output_take(cli_output *output, int id, const char *value)
{
    tsl_write_options *options = &output->options;
    switch (id) {
    case 'o':
        if (output->path)
            cli_fail_usage("there can be only one output, but -o is given twice");
        output->path = value;
        break;
    case OPTION_FORMAT:
        options->format = parse_format(value);
        break;
    case 'f':
        options->replace = true;
        break;
    case 'n':
        options->on_plan = print_step;
        break;
    case OPTION_MAX_SHARD_SIZE:
        options->max_shard_size = cli_parse_size("--max-shard-size", value);
        break;
    case OPTION_WRITE_STATE:
        options->write_state = true;
        break;
    case OPTION_COMPRESS:
        options->compress = true;
        break;
    case OPTION_EMBED_CHECKSUMS:
        options->embed_checksums = true;
        break;
    case OPTION_METADATA:
        add_metadata(output, value);
        break;
    case OPTION_SPARSE_LAYOUT:
        options->sparse_layout =
            TSL_LAYOUT_COO + cli_parse_choice("--sparse-layout", value, "coo|csr|csc");
        break;
    case OPTION_SKIP_UNSUPPORTED:
        options->skip_unsupported = true;
        break;
    case OPTION_ALLOW_GAPS:
        output->allow_gaps = true;
        break;
    default:
        options->no_sync = true;
    }
}

/*
 * An output whose ending chooses no format gets the default one. With these endings, that is
 * unlikely to be what was meant.
 */
static void note_foreign_ending(const cli_output *output, tsl_format source)
{
    static const struct {
        const char *endings;
        const char *advice;
    } mistakes[] = {
        {".tfrecords .tfrecords.gz .tfrecord.z .tfrecord.zlib .tfrec .record .records",
         "for TFRecord, use --format=tfrecord"},
        {".safetensor .sft .st", "for safetensors, use --format=safetensors"},
        {".npy.gz .npz.gz .zip", "for compressed arrays, use --format=npz --compress"},
        {".pbtxt .proto .protobuf", "for a binary TensorProto, use --format=tensor-proto"},
        {".pt .pth .bin .bin.index.json", "for PyTorch, use --format=torch"},
        {".dcp .distcp", "for a Distributed Checkpoint, use --format=dcp"},
        {".mtx", "for a sparse matrix, use --format=scipy-npz"},
        {".csv .tsv .txt .json .jsonl", "slice-inspect prints values as text or with --json, and "
                                        "--format chooses another format"},
        {".raw", "slice-inspect --raw prints bare values, and --format chooses another format"},
        {".arrow .bz2 .feather .ggml .gguf .gz .h5 .hdf .hdf5 .joblib .keras "
         ".mat .msgpack .nc .onnx .orbax .parquet .pickle .pkl .png .pt2 .pte .tar "
         ".tflite .tgz .xlsx .xz "
         ".yaml .zarr .zst",
         "that format cannot be written, but --format chooses among those that can"},
    };
    const char *path = output->path;
    if (output->options.format != TSL_FORMAT_NONE ||
        tsl_format_for_output(path, source, &output->options) != cli_default_format())
        return;
    size_t length = strlen(path);
    for (size_t i = 0; i < CLI_COUNT(mistakes); i++) {
        for (const char *ending = mistakes[i].endings; *ending; ending += strspn(ending, " ")) {
            size_t size = strcspn(ending, " ");
            if (length >= size && strncasecmp(path + length - size, ending, size) == 0) {
                cli_note("%s is a %s prefix despite its ending; %s", path,
                         tsl_format_name(cli_default_format()), mistakes[i].advice);
                return;
            }
            ending += size;
        }
    }
}

void cli_output_prepare(cli_output *output, cli_arguments *arguments)
{
    if (!output->path || !*output->path)
        cli_fail_usage("the output is missing; name it with -o OUT");
    if (strcmp(output->path, "-") == 0)
        cli_fail_usage("a checkpoint cannot go to standard output; slice-inspect --raw can");
    output->options.struct_size = sizeof output->options;
    output->options.on_note = cli_on_note;
    output->options.on_progress = cli_on_progress;
    arguments->open.allow_missing_files = output->allow_gaps;
}

static void print_totals(const cli_output *output, const tsl_reader *contents)
{
    size_t count = tsl_reader_tensor_count(contents);
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += tsl_tensor_bytes(tsl_reader_tensor(contents, i));
    tsl_format format =
        tsl_format_for_output(output->path, tsl_reader_format(contents), &output->options);
    char ranks[64] = "";
    if (output->ranks > 0)
        snprintf(ranks, sizeof ranks, " for %zu rank%s", output->ranks, text_plural(output->ranks));
    cli_note("wrote %s tensor%s (%s)%s to %s (%s)", text_count(count).text, text_plural(count),
             text_size(bytes).text, ranks, output->path, tsl_format_name(format));
}

/*
 * A failed read does not know that it was part of a copy, and so may not suggest the way out.
 * `advice` has the library's words for `hint`, so that it gets its flag as any other hint does.
 */
_Noreturn static void fail_with_advice(const tsl_error *err, tsl_hint hint, const char *advice)
{
    if (tsl_hint_find(err->message, hint))
        cli_fail("%s", err->message);
    const bool has_other_hint = strcmp(cli_with_flags(err->message).text, err->message) != 0;
    cli_fail("%s%s %s", err->message, has_other_hint ? ", or" : ";", advice);
}

/* Reports how a write ended. With no `contents`, the output is opened to count what it holds. */
static void conclude(const cli_output *output, tsl_status status, const tsl_error *err,
                     const tsl_reader *contents)
{
    if (status == TSL_ERR_ARGUMENT)
        cli_fail_usage("%s", err->message);
    if (status == TSL_ERR_NOT_FOUND && !output->allow_gaps)
        fail_with_advice(err, TSL_HINT_ALLOW_GAPS, "allow gaps");
    if (status == TSL_ERR_CORRUPT)
        fail_with_advice(err, TSL_HINT_SALVAGE, "salvage what is intact");
    cli_require(status, err);
    if (output->options.on_plan) {
        cli_note("dry run: nothing was written");
        return;
    }
    tsl_reader *written = NULL;
    if (contents || tsl_reader_open(output->path, NULL, &written, NULL) == TSL_SUCCESS)
        print_totals(output, contents ? contents : written);
    tsl_reader_free(written);
}

/* The reader with the keys of --metadata set, or NULL if there are none. */
static tsl_reader *with_metadata(const cli_output *output, const tsl_reader *reader)
{
    tsl_reader *result = NULL;
    for (size_t i = 0; i < output->metadata_count; i++) {
        const char *pair = output->metadata[i];
        tsl_string key = {pair, strcspn(pair, "=")};
        tsl_reader *before = result;
        tsl_error err;
        cli_require(tsl_transform_set_metadata(before ? before : reader, key,
                                               text_of(pair + key.size + 1), &result, &err),
                    &err);
        tsl_reader_free(before);
    }
    return result;
}

/* A dry run has nothing to clean up, so a signal may end it at once. */
static void defer_signals_to_write(const cli_output *output)
{
    if (!output->options.on_plan)
        cli_defer_signals();
}

void cli_output_save(const cli_output *output, const tsl_reader *reader)
{
    tsl_error err;
    note_foreign_ending(output, tsl_reader_format(reader));
    tsl_reader *edited = with_metadata(output, reader);
    defer_signals_to_write(output);
    const tsl_reader *saved = edited ? edited : reader;
    tsl_status status = output->ranks > 0 ? tsl_save_ranks(saved, output->path, output->ranks,
                                                           &output->options, &err)
                                          : tsl_save(saved, output->path, &output->options, &err);
    tsl_reader_free(edited);
    conclude(output, status, &err, output->options.skip_unsupported ? NULL : reader);
}

void cli_output_link(const cli_output *output, const tsl_reader *const *sources, size_t count)
{
    tsl_error err;
    note_foreign_ending(output, tsl_reader_format(sources[0]));
    if (output->metadata_count > 0)
        cli_note("%s has no metadata, so --metadata is left out",
                 tsl_format_name(cli_default_format()));
    defer_signals_to_write(output);
    tsl_status status =
        tsl_link_merge(sources, count, output->allow_gaps, output->path, &output->options, &err);
    conclude(output, status, &err, NULL);
}

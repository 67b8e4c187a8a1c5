/* The command line of slice-convert. */
#include "convert/request.h"

#include <stdlib.h>
#include <string.h>

#include <tensorslice/launcher.h>

enum {
    OPTION_INCLUDE = CLI_FIRST_ID,
    OPTION_EXCLUDE,
    OPTION_DROP_OPTIMIZER,
    OPTION_RENAME,
    OPTION_CAST,
    OPTION_SET,
    OPTION_PARTITION,
    OPTION_TO_SPARSE,
    OPTION_TO_DENSE,
    OPTION_SALVAGE,
    OPTION_PART,
    OPTION_RANKS,
    OPTION_BY_KEY
};

static const cli_option options[] = {
    {.help = "Edits (those with a value may repeat; patterns match the input's names)"},
    {"include", OPTION_INCLUDE, "=GLOB", "keep only the matching tensors"},
    {"exclude", OPTION_EXCLUDE, "=GLOB", "leave out the matching tensors"},
    {"drop-optimizer", OPTION_DROP_OPTIMIZER, NULL, "leave out optimizers' slots and counters"},
    {"rename", OPTION_RENAME, "=REGEX=NEW",
     "replace the first match in each name; \\1 is the first group, \\= a literal ="},
    {"cast", OPTION_CAST, "=[GLOB=]DTYPE",
     "cast the matching tensors, or all floats; the last rule that matches wins"},
    {"set", OPTION_SET, "=NAME[INDEX]=FILE", "replace a tensor, or a box of it, by that in FILE"},
    {"partition", OPTION_PARTITION, "=GLOB=AXIS:N",
     "store as N slices along AXIS; 1 joins. With rules it runs last, on the output's names"},
    {"to-sparse", OPTION_TO_SPARSE, "=GLOB", "store only the elements that are not zero"},
    {"to-dense", OPTION_TO_DENSE, "=GLOB", "store every element"},
    {.help = "The job"},
    {"salvage", OPTION_SALVAGE, NULL,
     "copy what is intact, list what is lost or damaged, and then exit 1"},
    {"part", OPTION_PART, "=I/N|auto",
     "do share I (from 0) of N, into OUT.part-I; auto asks MPI, Slurm or torchrun"},
    {"ranks", OPTION_RANKS, "=N",
     "write N outputs, with the rank for {} in OUT; each gets its slice of what --partition cuts, "
     "and the rest whole"},
    {"by-key", OPTION_BY_KEY, "=TABLE",
     "with --ranks: give each entry of a hash table to rank KEY mod N; may repeat"},
    {0},
};

static void add_word(word_list *list, const char *word)
{
    list->items = cli_grow(list->items, list->count, sizeof word);
    list->items[list->count++] = word;
}

static void add_cast(convert_request *request, const char *text)
{
    const char *name = text;
    char *pattern = strchr(text, '=') ? cli_split_rule("--cast=[GLOB=]DTYPE", text, &name) : NULL;
    tsl_dtype dtype = tsl_dtype_from_name(name);
    if (dtype == TSL_DTYPE_NONE || dtype == TSL_DTYPE_STRING || dtype == TSL_DTYPE_VARIANT)
        cli_fail_usage("--cast takes a numeric dtype such as float16, bfloat16 or int32, not '%s'",
                       name);
    request->casts = cli_grow(request->casts, request->cast_count, sizeof *request->casts);
    request->casts[request->cast_count++] = (tsl_cast_rule){pattern, dtype};
}

static void add_set(convert_request *request, const char *text)
{
    const char *file;
    free(cli_split_rule("--set=NAME[INDEX]=FILE", text, &file));
    add_word(&request->set, text);
}

static void add_partition(convert_request *request, const char *text)
{
    static const char form[] = "--partition=GLOB=AXIS:N";
    const char *numbers;
    tsl_partition_rule rule = {.pattern = cli_split_rule(form, text, &numbers)};
    const char *colon = strchr(numbers, ':');
    if (!colon)
        cli_fail_usage("expected %s, not '%s'", form, text);
    char *axis = cli_copy(numbers, (size_t)(colon - numbers));
    rule.axis = cli_parse_axis("the AXIS of --partition", axis);
    rule.parts = cli_parse_integer("the N of --partition", colon + 1, 1, TSL_MAX_TENSORS);
    free(axis);
    request->partitions = cli_grow(request->partitions, request->partition_count, sizeof rule);
    request->partitions[request->partition_count++] = rule;
}

static void set_share(convert_request *request, const char *text)
{
    if (strcmp(text, "auto") == 0) {
        tsl_error err;
        if (tsl_launcher_rank(&request->share_index, &request->share_count, &err) != TSL_SUCCESS)
            cli_fail_usage("--part=auto: %s%s", err.message,
                           err.status == TSL_ERR_RANGE ? "" : ", or give --part=I/N");
        return;
    }
    const char *slash = strchr(text, '/');
    if (!slash)
        cli_fail_usage("--part takes I/N, such as 0/4, or auto, not '%s'", text);
    int64_t count = cli_parse_integer("the N of --part=I/N", slash + 1, 1, INT32_MAX);
    char *index = cli_copy(text, (size_t)(slash - text));
    request->share_index = (size_t)cli_parse_integer("the I of --part=I/N", index, 0, count - 1);
    request->share_count = (size_t)count;
    free(index);
}

static void take_option(void *user, int id, const char *value)
{
    convert_request *request = user;
    switch (id) {
    case OPTION_INCLUDE:
        add_word(&request->include, value);
        break;
    case OPTION_EXCLUDE:
        add_word(&request->exclude, value);
        break;
    case OPTION_DROP_OPTIMIZER:
        request->drop_optimizer = true;
        break;
    case OPTION_RENAME:
        cli_renames_add(&request->renames, value);
        break;
    case OPTION_CAST:
        add_cast(request, value);
        break;
    case OPTION_SET:
        add_set(request, value);
        break;
    case OPTION_PARTITION:
        add_partition(request, value);
        break;
    case OPTION_TO_SPARSE:
        add_word(&request->to_sparse, value);
        break;
    case OPTION_TO_DENSE:
        add_word(&request->to_dense, value);
        break;
    case OPTION_SALVAGE:
        request->salvage = request->output.allow_gaps = true;
        break;
    case OPTION_RANKS:
        request->output.ranks = (size_t)cli_parse_integer("--ranks", value, 1, TSL_MAX_SHARDS);
        break;
    case OPTION_BY_KEY:
        add_word(&request->by_key, value);
        break;
    case OPTION_PART:
        set_share(request, value);
        break;
    default:
        if (!cli_rules_take(&request->rules, id, value))
            cli_output_take(&request->output, id, value);
    }
}

static const cli_program program = {
    .name = "slice-convert",
    .operands = "PATH -o OUT",
    .summary = "Rewrite a checkpoint of any size, in any format, with any of the edits below.\n",
    .examples = "  slice-convert model.ckpt -o model.safetensors\n"
                "  slice-convert train/ --drop-optimizer --cast=bfloat16 -o small\n"
                "  slice-convert model.ckpt --rename='^model/=net/' -o renamed\n"
                "  slice-convert model.ckpt --partition='embedding=0:8' -o split\n"
                "  slice-convert model.ckpt --rules=bert.rules -o model.safetensors\n"
                "  slice-convert model.ckpt -e 'transpose */kernel' -o turned\n"
                "  slice-convert llama/ --cast=bf16 -o small/\n"
                "  slice-convert m/ --partition='*.w=0:4' --ranks=4 -o 'rank-{}.safetensors'\n"
                "  slice-convert model.ckpt --ranks=4 --by-key=users -o 'rank-{}'\n"
                "  slice-convert damaged.ckpt --salvage -o rescued\n"
                "  mpirun slice-convert model.ckpt --part=auto -o out\n",
    .options = {options, cli_rules_options, cli_output_options},
    .abbreviations = {{"m", "max-shard-size"}, {"n", "no-sync"}, {"r", "rename"}},
    .on_option = take_option,
};

static void direct_output_to_share(convert_request *request)
{
    cli_output *output = &request->output;
    if (output->options.format && !tsl_format_records_shares(output->options.format))
        cli_fail_usage("--part writes %s; give --format to the slice-merge that joins the parts",
                       tsl_format_name(cli_default_format()));
    if (output->options.write_state)
        cli_fail_usage("give --write-state to the slice-merge that joins the parts, not to --part");
    if (output->path[strlen(output->path) - 1] == '/')
        cli_fail_usage("%s is a folder; name the output inside it, such as %smodel", output->path,
                       output->path);
    text_add_format(&request->share_path, "%s.part-%zu", output->path, request->share_index);
    output->path = request->share_path.data;
}

static void check_ranks(const convert_request *request)
{
    const cli_output *output = &request->output;
    if (request->share_count > 0)
        cli_fail_usage("--ranks does not go with --part");
    if (!strstr(output->path, "{}"))
        cli_fail_usage("with --ranks, OUT needs {} for the rank, as in 'rank-{}.safetensors'");
    for (size_t i = 0; i < request->partition_count; i++) {
        const tsl_partition_rule *rule = &request->partitions[i];
        if (rule->parts != 1 && (size_t)rule->parts != output->ranks)
            cli_fail_usage("--partition cuts '%s' into %zu slices, but --ranks is %zu",
                           rule->pattern, (size_t)rule->parts, output->ranks);
    }
}

convert_request request_parse(int argc, char **argv)
{
    convert_request request = {0};
    request.arguments = cli_parse(&program, argc, argv, &request);
    if (request.arguments.path_count > 1)
        cli_fail_usage("one checkpoint is converted at a time, so '%.*s' is too much; name "
                       "the output with -o, and tensors with --include",
                       (int)strcspn(request.arguments.paths[1], "?"), /* A query may be secret. */
                       request.arguments.paths[1]);
    request.arguments.open.allow_damage = request.salvage;
    cli_output_prepare(&request.output, &request.arguments);
    if (request.output.ranks > 0)
        check_ranks(&request);
    else if (request.by_key.count > 0)
        cli_fail_usage("--by-key goes with --ranks");
    if (request.share_count > 0)
        direct_output_to_share(&request);
    return request;
}

void request_free(convert_request *request)
{
    for (size_t i = 0; i < request->cast_count; i++)
        free((char *)request->casts[i].pattern);
    for (size_t i = 0; i < request->partition_count; i++)
        free((char *)request->partitions[i].pattern);
    free(request->casts);
    free(request->partitions);
    free(request->set.items);
    free(request->to_dense.items);
    free(request->to_sparse.items);
    free(request->by_key.items);
    free(request->include.items);
    free(request->exclude.items);
    cli_renames_free(&request->renames);
    tsl_rules_free(request->rules);
    text_free(&request->share_path);
    cli_arguments_free(&request->arguments);
}

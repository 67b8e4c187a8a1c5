/* The command line of slice-inspect, and which of its flags go together. */
#include "inspect/request.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/text.h"

enum {
    OPTION_JSON = CLI_FIRST_ID,
    OPTION_CSV,
    OPTION_TSV,
    OPTION_ALL,
    OPTION_DENSE,
    OPTION_ENTRIES,
    OPTION_RAW,
    OPTION_SLICES,
    OPTION_FILES,
    OPTION_VERIFY,
    OPTION_STATS,
    OPTION_STEPS,
    OPTION_TREE,
    OPTION_HISTOGRAM,
    OPTION_HEATMAP,
    OPTION_LOOKUP,
    OPTION_KEY,
    OPTION_JOIN,
    OPTION_SEPARATOR,
    OPTION_KEEP_DIMS,
    OPTION_EDIT_DISTANCE,
    OPTION_TRUTH_FROM,
    OPTION_NO_NORMALIZE,
    OPTION_MAP,
    MOST_BINS = 10000
};

static const cli_option options[] = {
    {.help = "Reports, one at a time"},
    {"tree", OPTION_TREE, "[=DEPTH]", "the names or the object graph, with sizes"},
    {"slices", OPTION_SLICES, NULL, "each tensor's stored slices, gaps and overlaps"},
    {"files", OPTION_FILES, NULL, "each file, whether it is there, and what it holds"},
    {"verify", OPTION_VERIFY, NULL, "check every checksum, file length and slice cover"},
    {"stats", OPTION_STATS, NULL, "min, max, mean, std, zeros, NaNs and infinities"},
    {"histogram", OPTION_HISTOGRAM, "[=BINS]", "how the values are distributed"},
    {"heatmap", OPTION_HEATMAP, "=FILE.png",
     "draw a 2-D selection; with - for FILE, in the terminal"},
    {"steps", OPTION_STEPS, NULL,
     "a training folder's steps; with --stats, where a NaN or infinity first appeared"},
    {.help = "Output"},
    {"all", OPTION_ALL, NULL, "print every value, of every selected tensor"},
    {"dense", OPTION_DENSE, NULL, "print a sparse tensor in its dense form"},
    {"entries", OPTION_ENTRIES, NULL, "print a sparse tensor's entries, even as JSON from PyTorch"},
    {"json", OPTION_JSON, NULL, "print the listing, values or report as JSON"},
    {"csv", OPTION_CSV, NULL,
     "print one selection, the listing, --stats or --histogram as comma-separated values"},
    {"tsv", OPTION_TSV, NULL, "the same, with tabs"},
    {"raw", OPTION_RAW, NULL, "write one selection's bytes: row-major, little-endian"},
    {.help = "Hash tables"},
    {"lookup", OPTION_LOOKUP, "=TABLE", "select the values that a hash table has for the keys"},
    {"key", OPTION_KEY, "=K", "a key, or @FILE for a list of them; may repeat"},
    {.help = "Computing"},
    {"join", OPTION_JOIN, "[=AXES]", "concatenate strings along AXES, like 1,0, or all"},
    {"separator", OPTION_SEPARATOR, "=TEXT", "put TEXT between joined strings"},
    {"keep-dims", OPTION_KEEP_DIMS, NULL, "keep joined axes, with length 1"},
    {"edit-distance", OPTION_EDIT_DISTANCE, "=TRUTH",
     "Levenshtein distances from the selected sparse tensor to the sparse tensor TRUTH"},
    {"truth-from", OPTION_TRUTH_FROM, "=PATH", "find TRUTH in another checkpoint"},
    {"no-normalize", OPTION_NO_NORMALIZE, NULL, "do not divide by the length of the truth"},
    {.help = "Reading"},
    {"map", OPTION_MAP, NULL, "map files into memory, which reads columns faster"},
    {0},
};

static void refuse_together(const char *flag, const char *other)
{
    cli_fail_usage("%s and %s cannot be used together", flag, other);
}

static void set_mode(inspect_request *request, inspect_mode mode, const char *flag)
{
    if (request->mode_flag && request->mode != mode)
        refuse_together(request->mode_flag, flag);
    request->mode = mode;
    request->mode_flag = flag;
}

const char *request_csv_flag(const inspect_request *request)
{
    return request->csv_separator == ',' ? "--csv" : "--tsv";
}

static void set_csv_separator(inspect_request *request, char separator)
{
    if (request->csv_separator && request->csv_separator != separator)
        refuse_together("--csv", "--tsv");
    request->csv_separator = separator;
}

/* `--join=` gives the empty list, which joins nothing. */
static void set_join_axes(inspect_request *request, const char *text)
{
    request->join_options.axes = text ? request->join_axes : NULL;
    request->join_options.axis_count = 0;
    if (!text)
        return;
    char *copy = cli_copy(text, strlen(text));
    char *rest;
    for (char *word = strtok_r(copy, ", []", &rest); word; word = strtok_r(NULL, ", []", &rest)) {
        if (request->join_options.axis_count == TSL_MAX_RANK)
            cli_fail_usage("--join takes at most %d axes", TSL_MAX_RANK);
        request->join_axes[request->join_options.axis_count++] =
            (int)cli_parse_integer("--join", word, -TSL_MAX_RANK, TSL_MAX_RANK - 1);
    }
    free(copy);
}

static void take_option(void *user, int id, const char *value)
{
    inspect_request *request = user;
    switch (id) {
    case OPTION_JSON:
        request->json = true;
        break;
    case OPTION_CSV:
        set_csv_separator(request, ',');
        break;
    case OPTION_TSV:
        set_csv_separator(request, '\t');
        break;
    case OPTION_ALL:
        request->all = true;
        break;
    case OPTION_DENSE:
        request->dense = true;
        break;
    case OPTION_ENTRIES:
        request->entries = true;
        break;
    case OPTION_RAW:
        set_mode(request, MODE_RAW, "--raw");
        break;
    case OPTION_SLICES:
        set_mode(request, MODE_SLICES, "--slices");
        break;
    case OPTION_FILES:
        set_mode(request, MODE_FILES, "--files");
        break;
    case OPTION_VERIFY:
        set_mode(request, MODE_VERIFY, "--verify");
        break;
    case OPTION_STATS:
        set_mode(request, MODE_STATS, "--stats");
        break;
    case OPTION_STEPS:
        request->steps = true;
        break;
    case OPTION_TREE:
        set_mode(request, MODE_TREE, "--tree");
        request->tree_depth = value ? (int)cli_parse_integer("--tree", value, 1, INT_MAX) : 0;
        break;
    case OPTION_HISTOGRAM:
        set_mode(request, MODE_HISTOGRAM, "--histogram");
        request->bins = value ? (int)cli_parse_integer("--histogram", value, 1, MOST_BINS) : 0;
        break;
    case OPTION_HEATMAP:
        set_mode(request, MODE_HEATMAP, "--heatmap");
        request->heatmap_path = value;
        break;
    case OPTION_LOOKUP:
        if (request->lookup)
            cli_fail_usage("--lookup takes one table, but is given twice");
        request->lookup = value;
        break;
    case OPTION_KEY:
        request->keys = cli_grow(request->keys, request->key_count, sizeof *request->keys);
        request->keys[request->key_count++] = value;
        break;
    case OPTION_JOIN:
        request->join = true;
        set_join_axes(request, value);
        break;
    case OPTION_SEPARATOR:
        request->join_options.separator = text_of(value);
        break;
    case OPTION_KEEP_DIMS:
        request->join_options.keep_dims = true;
        break;
    case OPTION_EDIT_DISTANCE:
        request->truth = value;
        break;
    case OPTION_TRUTH_FROM:
        request->truth_path = value;
        break;
    case OPTION_NO_NORMALIZE:
        request->no_normalize = true;
        break;
    case OPTION_MAP:
        request->map = true;
        break;
    }
}

static const cli_program program = {
    .name = "slice-inspect",
    .operands = "PATH [SELECTOR]...",
    .summary = "List, print and check the tensors in a checkpoint.\n"
               "\n"
               "PATH is a checkpoint's prefix, its folder or any of its files, in any of the\n"
               "formats below. A SELECTOR is NAME or NAME[INDEX], which prints values, or a\n"
               "glob, which lists the tensors that match.\n",
    .examples = "  slice-inspect model/                      list the latest checkpoint\n"
                "  slice-inspect model/ 'encoder/*'          list some of it\n"
                "  slice-inspect model/ 'embedding[5:8, :4]' print part of a tensor\n"
                "  slice-inspect model/ --stats              find NaNs and dead weights\n"
                "  slice-inspect run/ --steps --stats        find the first step with a NaN\n"
                "  slice-inspect model/ --verify             check a download\n"
                "  slice-inspect model/ kernel --raw > k.bin save a tensor's bytes\n",
    .options = {options},
    .abbreviations = {{"c", "checksums"},
                      {"k", "keep-dims"},
                      {"ke", "keep-dims"},
                      {"m", "map"},
                      {"n", "no-normalize"},
                      {"st", "stats"}},
    .on_option = take_option,
    .paths_before_selectors = 1,
};

static void check_companions(const inspect_request *request)
{
    if (!request->join && request->join_options.separator.data)
        cli_fail_usage("--separator needs --join");
    if (!request->join && request->join_options.keep_dims)
        cli_fail_usage("--keep-dims needs --join");
    if (!request->truth && request->truth_path)
        cli_fail_usage("--truth-from needs --edit-distance");
    if (!request->truth && request->no_normalize)
        cli_fail_usage("--no-normalize needs --edit-distance");
}

static void check_conflicts(const inspect_request *request)
{
    inspect_mode mode = request->mode;
    bool prints_values = mode == MODE_DEFAULT || mode == MODE_RAW;
    bool reads_values = prints_values || mode == MODE_HISTOGRAM || mode == MODE_HEATMAP;
    if (request->json && (mode == MODE_RAW || mode == MODE_HEATMAP))
        refuse_together(request->mode_flag, "--json");
    if (request->all && !prints_values)
        refuse_together(request->mode_flag, "--all");
    if (request->dense && !reads_values && mode != MODE_STATS)
        refuse_together(request->mode_flag, "--dense");
    if (request->entries && mode != MODE_DEFAULT)
        refuse_together(request->mode_flag, "--entries");
    if (request->entries && request->dense)
        refuse_together("--dense", "--entries");
    if (request->join && !prints_values)
        refuse_together(request->mode_flag, "--join");
    if (request->truth && !reads_values)
        refuse_together(request->mode_flag, "--edit-distance");
    if (request->truth && request->join)
        refuse_together("--join", "--edit-distance");
    if (mode == MODE_VERIFY && request->arguments.open.checksums == TSL_CHECKSUMS_NEVER)
        refuse_together("--verify", "--checksums=never");
}

static void check_lookup(const inspect_request *request)
{
    inspect_mode mode = request->mode;
    if (!request->lookup && request->key_count > 0)
        cli_fail_usage("--key needs --lookup");
    if (!request->lookup)
        return;
    if (request->key_count == 0)
        cli_fail_usage("--lookup needs --key");
    if (request->arguments.selector_count > 0)
        cli_fail_usage("--lookup takes no selector; give each key its own --key");
    if (mode == MODE_TREE || mode == MODE_SLICES || mode == MODE_FILES || mode == MODE_VERIFY)
        refuse_together(request->mode_flag, "--lookup");
    if (request->truth)
        refuse_together("--lookup", "--edit-distance");
}

static void check_csv(const inspect_request *request)
{
    inspect_mode mode = request->mode;
    if (!request->csv_separator)
        return;
    if (request->json)
        refuse_together("--json", request_csv_flag(request));
    if (mode != MODE_DEFAULT && mode != MODE_STATS && mode != MODE_HISTOGRAM)
        refuse_together(request->mode_flag, request_csv_flag(request));
}

static void check_output(const inspect_request *request)
{
    bool takes_one = request->mode == MODE_RAW || request->mode == MODE_HEATMAP;
    if ((takes_one || request->truth) && request->arguments.selector_count > 1)
        cli_fail_usage("%s takes one selector", takes_one ? request->mode_flag : "--edit-distance");
    if (request->mode == MODE_RAW && isatty(STDOUT_FILENO))
        cli_fail_usage("--raw does not write to a terminal; send its output to a file or a pipe");
    if (request->heatmap_path && !*request->heatmap_path)
        cli_fail_usage("--heatmap needs the name of a file to write");
}

void request_parse(int argc, char **argv, inspect_request *request)
{
    *request = (inspect_request){.join_options.struct_size = sizeof request->join_options};
    request->arguments = cli_parse(&program, argc, argv, request);
    request->arguments.open.map = request->map;
    check_companions(request);
    check_conflicts(request);
    check_lookup(request);
    check_csv(request);
    check_output(request);
}

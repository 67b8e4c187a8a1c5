/* slice-merge: joins, concatenates or averages checkpoints. */
#include <math.h>
#include <stdlib.h>

#include "common/output.h"
#include "common/text.h"

enum {
    OPTION_ON_CONFLICT = CLI_FIRST_ID,
    OPTION_CONCAT,
    OPTION_BY_KEY,
    OPTION_ORDER,
    OPTION_MEAN,
    OPTION_WEIGHTS,
    OPTION_LINK
};

/* How many files all the inputs together may keep open. */
enum { OPEN_FILES = 128 };

typedef struct request {
    cli_output output;
    tsl_on_conflict on_conflict;
    tsl_concat_rule *concat;
    size_t concat_count;
    const char **tables;
    size_t table_count;
    tsl_source_order order;
    bool mean;
    double *weights;
    size_t weight_count;
    bool link;
} request;

static const cli_option options[] = {
    {.help = "Merging"},
    {"on-conflict", OPTION_ON_CONFLICT, "=WHICH",
     "where inputs overlap with different bits: error (default), first or last"},
    {"concat", OPTION_CONCAT, "=GLOB=AXIS",
     "concatenate the matching tensors along AXIS, in input order; may repeat"},
    {"by-key", OPTION_BY_KEY, "=TABLE", "unite the entries of a hash table by key; may repeat"},
    {"order", OPTION_ORDER, "=ORDER",
     "take the inputs as given, or in numeric order: rank-2 before rank-10"},
    {"mean", OPTION_MEAN, NULL, "average the floats; take other tensors from the last input"},
    {"weights", OPTION_WEIGHTS, "=W,W...", "with --mean: a weight for each input, such as 0.7,0.3"},
    {"link", OPTION_LINK, NULL, "V2 only: write an index and hard-link the data, copying nothing"},
    {0},
};

static void add_concat(request *wanted, const char *text)
{
    const char *axis;
    char *pattern = cli_split_rule("--concat=GLOB=AXIS", text, &axis);
    wanted->concat = cli_grow(wanted->concat, wanted->concat_count, sizeof *wanted->concat);
    wanted->concat[wanted->concat_count++] =
        (tsl_concat_rule){pattern, cli_parse_axis("the AXIS of --concat", axis)};
}

static void set_weights(request *wanted, const char *text)
{
    free(wanted->weights);
    wanted->weights = NULL;
    wanted->weight_count = 0;
    char *end;
    for (const char *at = text;; at = end + 1) {
        double weight = strtod(at, &end);
        if (end == at || !isfinite(weight) || (*end != ',' && *end != '\0'))
            cli_fail_usage("--weights takes a number for each input, such as 0.7,0.3, not '%s'",
                           text);
        wanted->weights = cli_grow(wanted->weights, wanted->weight_count, sizeof weight);
        wanted->weights[wanted->weight_count++] = weight;
        if (*end == '\0')
            return;
    }
}

static void take_option(void *user, int id, const char *value)
{
    request *wanted = user;
    switch (id) {
    case OPTION_ON_CONFLICT:
        wanted->on_conflict = cli_parse_choice("--on-conflict", value, "error|first|last");
        break;
    case OPTION_CONCAT:
        add_concat(wanted, value);
        break;
    case OPTION_BY_KEY:
        wanted->tables = cli_grow(wanted->tables, wanted->table_count, sizeof value);
        wanted->tables[wanted->table_count++] = value;
        break;
    case OPTION_ORDER:
        wanted->order = TSL_ORDER_GIVEN + cli_parse_choice("--order", value, "given|numeric");
        break;
    case OPTION_MEAN:
        wanted->mean = true;
        break;
    case OPTION_WEIGHTS:
        set_weights(wanted, value);
        break;
    case OPTION_LINK:
        wanted->link = true;
        break;
    default:
        cli_output_take(&wanted->output, id, value);
    }
}

static const cli_program program = {
    .name = "slice-merge",
    .operands = "PATH... -o OUT",
    .summary = "Join checkpoints of any formats, and the slices in them, into one.\n",
    .examples = "  slice-merge left right -o whole\n"
                "  slice-merge model.ckpt new-rows --on-conflict=last -o patched\n"
                "  slice-merge rank-*.npz --order=numeric --concat='*/kernel=1' -o model.npz\n"
                "  slice-merge rank-*.safetensors -o model/\n"
                "  slice-merge rank-*.index --by-key=users -o whole\n"
                "  slice-merge base/ tuned/ --mean --weights=0.7,0.3 -o blend/\n"
                "  slice-merge ckpt-8 ckpt-9 ckpt-10 --mean -o average\n"
                "  slice-merge --link out.part-*.index -o out\n",
    .options = {options, cli_output_options},
    .takes_many_paths = true,
    .abbreviations = {{"me", "mean"}, {"n", "no-sync"}, {"w", "write-state"}},
    .on_option = take_option,
};

/* The first flag given of those that only a plain merge takes, or NULL. */
static const char *plain_merge_flag(const request *wanted)
{
    if (wanted->concat_count > 0)
        return "--concat";
    if (wanted->table_count > 0)
        return "--by-key";
    if (wanted->on_conflict)
        return "--on-conflict";
    return wanted->order ? "--order" : NULL;
}

static void check_usage(const request *wanted, size_t count)
{
    const cli_output *output = &wanted->output;
    const char *other = plain_merge_flag(wanted);
    if (wanted->mean && wanted->table_count > 0)
        cli_fail_usage("--mean always pairs the values of a hash table by key; leave out --by-key");
    if (other && (wanted->mean || wanted->link))
        cli_fail_usage("%s does not go with %s", wanted->link ? "--link" : "--mean", other);
    if (wanted->weights && !wanted->mean)
        cli_fail_usage("--weights goes with --mean");
    if (wanted->weights && wanted->weight_count != count)
        cli_fail_usage("--weights gives %zu weight%s for %zu input%s", wanted->weight_count,
                       text_plural(wanted->weight_count), count, text_plural(count));
    if (wanted->link && wanted->mean)
        cli_fail_usage("--link does not go with --mean");
    const tsl_format format = output->options.format;
    if (wanted->link &&
        ((format && !tsl_format_can_link(format)) || output->options.max_shard_size > 0))
        cli_fail_usage("--link keeps the inputs' data files; leave it out to change the format "
                       "or the size of shards");
}

static void merge(const request *wanted, const tsl_reader *const *sources, size_t count)
{
    tsl_merge_options how = {.struct_size = sizeof how,
                             .on_conflict = wanted->on_conflict,
                             .allow_gaps = wanted->output.allow_gaps,
                             .concat = wanted->concat,
                             .concat_count = wanted->concat_count,
                             .order = wanted->order,
                             .by_key = wanted->tables,
                             .by_key_count = wanted->table_count};
    tsl_reader *merged;
    tsl_error err;
    tsl_status status;
    if (wanted->weights)
        status = tsl_transform_weighted_mean(sources, wanted->weights, count, &merged, &err);
    else if (wanted->mean)
        status = tsl_transform_mean(sources, count, &merged, &err);
    else
        status = tsl_transform_merge(sources, count, &how, &merged, &err);
    if (wanted->weights && status == TSL_ERR_ARGUMENT)
        cli_fail_usage("%s", err.message);
    cli_require(status, &err);
    cli_output_save(&wanted->output, merged);
    tsl_reader_free(merged);
}

int main(int argc, char **argv)
{
    request wanted = {0};
    cli_arguments arguments = cli_parse(&program, argc, argv, &wanted);
    cli_output_prepare(&wanted.output, &arguments);
    check_usage(&wanted, arguments.path_count);

    size_t count = arguments.path_count;
    arguments.open.max_open_files = count <= OPEN_FILES ? (int)(OPEN_FILES / count) : -1;
    tsl_reader **sources = cli_allocate(count, sizeof(tsl_reader *));
    for (size_t i = 0; i < count; i++)
        sources[i] = cli_open_input(&arguments, i);
    if (wanted.mean || wanted.concat_count > 0)
        cli_pair_unnamed(sources, count);
    if (wanted.link)
        cli_output_link(&wanted.output, (const tsl_reader *const *)sources, count);
    else
        merge(&wanted, (const tsl_reader *const *)sources, count);

    for (size_t i = 0; i < count; i++)
        tsl_reader_free(sources[i]);
    free(sources);
    for (size_t i = 0; i < wanted.concat_count; i++)
        free((char *)wanted.concat[i].pattern);
    free(wanted.concat);
    free(wanted.tables);
    free(wanted.weights);
    cli_arguments_free(&arguments);
    return cli_finish(EXIT_SUCCESS);
}

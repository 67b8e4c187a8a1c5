/* slice-extract: writes tensors, or slices of them, to a new file. */
#include <stdlib.h>

#include "common/output.h"

enum { OPTION_KEEP_POSITION = CLI_FIRST_ID };

typedef struct request {
    cli_output output;
    bool keep_position;
} request;

static const cli_option options[] = {
    {.help = "Extracting"},
    {"keep-position", OPTION_KEEP_POSITION, NULL,
     "write each selection as a slice of its full tensor, which slice-merge can put back"},
    {0},
};

static void take_option(void *user, int id, const char *value)
{
    request *wanted = user;
    if (id == OPTION_KEEP_POSITION)
        wanted->keep_position = true;
    else
        cli_output_take(&wanted->output, id, value);
}

static const cli_program program = {
    .name = "slice-extract",
    .operands = "PATH SELECTOR... -o OUT",
    .summary = "Write tensors of a checkpoint, or slices of them, to a new file.\n"
               "A SELECTOR is NAME, NAME[INDEX] with an index as in NumPy, or a glob.\n",
    .examples = "  slice-extract model.ckpt 'embedding[0:1000]' -o rows.npy\n"
                "  slice-extract model.ckpt 'encoder/*' -o encoder.safetensors\n"
                "  slice-extract model.ckpt 'kernel[:, 0:512]' --keep-position -o left\n",
    .options = {options, cli_output_options},
    .abbreviations = {{"m", "max-shard-size"}, {"n", "no-sync"}},
    .on_option = take_option,
    .paths_before_selectors = 1,
};

int main(int argc, char **argv)
{
    request wanted = {0};
    cli_arguments arguments = cli_parse(&program, argc, argv, &wanted);
    if (arguments.selector_count == 0)
        cli_fail_usage("nothing is selected; name a tensor, or use slice-convert to copy all");
    cli_output_prepare(&wanted.output, &arguments);
    /* Ten rows should cost ten rows, and not a pass over their whole tensor to check them. */
    wanted.output.options.allow_unchecked = arguments.open.checksums != TSL_CHECKSUMS_ALWAYS;

    tsl_reader *source = cli_open_input(&arguments, 0);
    cli_picks picks = cli_picks_resolve(source, arguments.selectors, arguments.selector_count);
    tsl_reader *extract = cli_picks_extract(source, &picks, true, wanted.keep_position);
    cli_output_save(&wanted.output, extract);

    tsl_reader_free(extract);
    tsl_reader_free(source);
    cli_picks_free(&picks);
    cli_arguments_free(&arguments);
    return cli_finish(EXIT_SUCCESS);
}

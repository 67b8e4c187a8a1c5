/* Parsing a command line, and printing --help, from one table of options. */
#include "common/options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tensorslice/writer.h>

#include "common/text.h"

enum {
    OPERAND = 1, /* What getopt returns for one. */
    OPTION_TENSOR = 1 << 16,
    OPTION_INDEX,
    OPTION_EXTENT,
    OPTION_THREADS,
    OPTION_MEMORY,
    OPTION_CHECKSUMS,
    OPTION_STEP,
    OPTION_NAMES,
    OPTION_VERSION,
    MOST_THREADS = 1024
};

static const cli_option selector_options[] = {
    {.help = "Selecting"},
    {"tensor", OPTION_TENSOR, "=NAME", "select the tensor NAME, taken literally"},
    {"index", OPTION_INDEX, "=INDEX",
     "only this part of that tensor, such as '0:10, 3' or @ids.txt"},
    {"extent", OPTION_EXTENT, "=EXTENT", "the same in TensorFlow's spelling, such as 0,10:-"},
    {0},
};

static const cli_option general_options[] = {
    {.help = "General"},
    {"step", OPTION_STEP, "=N",
     "open this step of a training folder, not the latest; for several inputs, one N for all or "
     "N,N... for each"},
    {"names", OPTION_NAMES, "=WHICH",
     "stored (default), or variable: the names that people gave, where the file has them"},
    {"checksums", OPTION_CHECKSUMS, "=WHEN", "check what is read: auto (default), always or never"},
    {"threads", OPTION_THREADS, "=N", "use at most N threads (default: one a core, up to 8)"},
    {"memory", OPTION_MEMORY, "=SIZE",
     "working memory for each input (default: 32MiB, or 128MiB for a URL)"},
    {"quiet", 'q', NULL, "print no notes and no progress bar"},
    {"help", 'h', NULL, "print this help"},
    {"version", OPTION_VERSION, NULL, "print the version"},
    {0},
};

typedef struct parser {
    const cli_program *program;
    void *user;
    cli_option *options;
    size_t option_count;
    cli_arguments arguments;
    size_t step_count;
    cli_selector early; /* An --index or --extent that came before any --tensor. */
} parser;

enum { HELP_COLUMN = 28, LINE_WIDTH = 80 };

static void print_heading(const char *heading)
{
    putchar('\n');
    terminal_print(STYLE_BOLD, heading);
    puts(":");
}

static void print_wrapped(const char *text, int column)
{
    while (*text) {
        int length = (int)strcspn(text, " ");
        if (column > HELP_COLUMN && column + 1 + length > LINE_WIDTH) {
            putchar('\n');
            column = 0;
        }
        column +=
            printf("%*s%.*s", column < HELP_COLUMN ? HELP_COLUMN - column : 1, "", length, text);
        text += length + (text[length] == ' ');
    }
    putchar('\n');
}

static void print_option(const cli_option *option)
{
    int column = option->id < CLI_FIRST_ID ? printf("  -%c, ", option->id) : printf("      ");
    column += printf("--%s%s", option->name, option->value ? option->value : "");
    if (column + 2 > HELP_COLUMN) {
        putchar('\n');
        column = 0;
    }
    print_wrapped(option->help, column);
}

/* The bash completion reads this list too. */
static void print_formats(void)
{
    print_heading("Formats, and the endings of their files");
    text_buffer about = {0};
    tsl_format format;
    for (size_t i = 0; (format = tsl_format_at(i)); i++) {
        text_truncate(&about, 0);
        if (!tsl_format_can_write(format))
            text_add(&about, "(read only) ");
        text_add(&about, tsl_format_description(format));
        const char *ending;
        for (size_t j = 0; (ending = tsl_format_extension(format, j)); j++)
            text_add_format(&about, "%s %s", j == 0 ? ":" : ",", ending);
        if (format == cli_default_format())
            text_add(&about, ": any other ending");
        print_wrapped(about.data, printf("  %s", tsl_format_name(format)));
    }
    text_free(&about);
}

static void print_help(const parser *state)
{
    const cli_program *program = state->program;
    printf("Usage: %s [OPTION]... %s\n%s", program->name, program->operands, program->summary);
    for (size_t i = 0; i < state->option_count; i++) {
        if (state->options[i].name)
            print_option(&state->options[i]);
        else
            print_heading(state->options[i].help);
    }
    print_formats();
    print_heading("Examples");
    printf("%s\nThe manual is 'man %s'.\n", program->examples, program->name);
}

static void add_options(parser *state, const cli_option *list)
{
    for (; list && list->help; list++) {
        state->options = cli_grow(state->options, state->option_count, sizeof *list);
        state->options[state->option_count++] = *list;
    }
}

static struct option *describe_to_getopt(const parser *state, text_buffer *letters)
{
    const cli_abbreviation *abbreviations = state->program->abbreviations;
    const size_t room = CLI_COUNT(state->program->abbreviations);
    struct option *names = cli_allocate(state->option_count + room + 1, sizeof *names);
    struct option *next = names;
    text_add(letters, "-:"); /* Operands come in order, and we report the errors. */
    for (size_t i = 0; i < state->option_count; i++) {
        const cli_option *option = &state->options[i];
        if (!option->name)
            continue;
        /* These are 0, 1 and 2, which is also how many colons follow the option's letter. */
        int colons = no_argument;
        if (option->value)
            colons = option->value[0] == '[' ? optional_argument : required_argument;
        *next++ = (struct option){option->name, colons, NULL, option->id};
        for (size_t k = 0; k < room && abbreviations[k].text; k++) {
            if (strcmp(abbreviations[k].option, option->name) == 0)
                *next++ = (struct option){abbreviations[k].text, colons, NULL, option->id};
        }
        if (option->id < CLI_FIRST_ID)
            text_add_format(letters, "%c%.*s", option->id, colons, "::");
    }
    return names;
}

static void add_selector(cli_arguments *arguments, cli_selector selector)
{
    arguments->selectors[arguments->selector_count++] = selector;
}

static void add_operand(parser *state, const char *text)
{
    size_t paths = state->program->paths_before_selectors;
    if (paths == 0 || state->arguments.path_count < paths)
        state->arguments.paths[state->arguments.path_count++] = text;
    else
        add_selector(&state->arguments, (cli_selector){.text = text});
}

static cli_selector *latest_tensor(parser *state)
{
    for (size_t i = state->arguments.selector_count; i-- > 0;)
        if (state->arguments.selectors[i].is_literal)
            return &state->arguments.selectors[i];
    return &state->early;
}

/* Adds a list such as "100,200". An empty item stands for an input that is opened as it is. */
static void add_steps(parser *state, const char *list)
{
    cli_arguments *arguments = &state->arguments;
    char *copy = cli_copy(list, strlen(list));
    const bool has_number = list[strspn(list, ",")];
    for (char *rest = copy, *item; (item = strsep(&rest, ","));) {
        arguments->steps = cli_grow(arguments->steps, state->step_count, sizeof *arguments->steps);
        arguments->steps[state->step_count++] =
            *item || !has_number ? cli_parse_integer("--step", item, 0, INT64_MAX) : -1;
    }
    free(copy);
}

/* Leaves a step for each path. A tool that takes any number may have one path for many steps. */
static void pair_steps_with_paths(parser *state)
{
    cli_arguments *arguments = &state->arguments;
    const size_t paths = arguments->path_count;
    const size_t steps = state->step_count;
    if (steps == 1) {
        arguments->steps = cli_resize(arguments->steps, paths, sizeof *arguments->steps);
        for (size_t i = 1; i < paths; i++)
            arguments->steps[i] = arguments->steps[0];
    } else if (steps > 1 && paths == 1 && state->program->takes_many_paths) {
        arguments->paths = cli_resize(arguments->paths, steps, sizeof *arguments->paths);
        while (arguments->path_count < steps)
            arguments->paths[arguments->path_count++] = arguments->paths[0];
    } else if (steps > 1 && steps != paths) {
        cli_fail_usage("--step gives %zu steps for %zu %s; give one step, or one for each input",
                       steps, paths, paths == 1 ? "input" : "inputs");
    }
}

static void take(parser *state, int id, const char *value)
{
    switch (id) {
    case OPERAND:
        add_operand(state, value);
        break;
    case OPTION_TENSOR:
        state->early.text = value;
        state->early.is_literal = true;
        add_selector(&state->arguments, state->early);
        state->early = (cli_selector){0};
        break;
    case OPTION_INDEX:
        cli_selector_set_index(latest_tensor(state), value);
        break;
    case OPTION_EXTENT:
        cli_selector_set_extent(latest_tensor(state), value);
        break;
    case OPTION_THREADS:
        state->arguments.open.threads = (int)cli_parse_integer("--threads", value, 0, MOST_THREADS);
        break;
    case OPTION_MEMORY:
        state->arguments.open.memory_budget = cli_parse_size("--memory", value);
        break;
    case OPTION_CHECKSUMS:
        state->arguments.open.checksums =
            (tsl_checksums)cli_parse_choice("--checksums", value, "auto|always|never");
        break;
    case OPTION_STEP:
        add_steps(state, value);
        break;
    case OPTION_NAMES:
        state->arguments.open.variable_names =
            cli_parse_choice("--names", value, "stored|variable") == 1;
        break;
    case 'q':
        cli_set_quiet();
        break;
    case 'h':
        print_help(state);
        _Exit(cli_finish(EXIT_SUCCESS));
    case OPTION_VERSION:
        printf("%s (libtensorslice) %s\n", state->program->name, tsl_version());
        _Exit(cli_finish(EXIT_SUCCESS));
    default:
        state->program->on_option(state->user, id, value);
    }
}

static void take_all(parser *state, int argc, char **argv)
{
    text_buffer letters = {0};
    struct option *names = describe_to_getopt(state, &letters);
    for (;;) {
        const char *word = argv[optind];
        int id = getopt_long(argc, argv, letters.data, names, NULL);
        if (id == -1)
            break;
        if (id == ':')
            cli_fail_usage("%s needs a value", word);
        if (id == '?' && optopt != 0 && word[1] == '-')
            cli_fail_usage("%.*s takes no value", (int)strcspn(word, "="), word);
        if (id == '?')
            cli_fail_usage("unknown or ambiguous option %s", word);
        take(state, id, optarg);
    }
    while (optind < argc)
        add_operand(state, argv[optind++]);
    free(names);
    text_free(&letters);
}

cli_arguments cli_parse(const cli_program *program, int argc, char **argv, void *user)
{
    cli_start(program->name, program->failure_status ? program->failure_status : EXIT_FAILURE);
    parser state = {.program = program, .user = user};
    state.arguments = (cli_arguments){
        .paths = cli_allocate((size_t)argc, sizeof(const char *)),
        .selectors = cli_allocate((size_t)argc, sizeof(cli_selector)),
        .open = {.struct_size = sizeof(tsl_open_options),
                 .on_note = cli_on_note,
                 .on_progress = cli_on_progress},
    };
    for (size_t i = 0; i < CLI_COUNT(program->options); i++)
        add_options(&state, program->options[i]);
    if (program->paths_before_selectors > 0)
        add_options(&state, selector_options);
    add_options(&state, general_options);

    take_all(&state, argc, argv);
    free(state.options);
    size_t paths = state.arguments.path_count;
    if (paths == 0 || paths < program->paths_before_selectors)
        cli_fail_usage("a checkpoint is missing; expected %s", program->operands);
    if (state.early.slice)
        cli_fail_usage("--index and --extent go with --tensor=NAME; or write 'NAME[INDEX]'");
    pair_steps_with_paths(&state);
    return state.arguments;
}

void cli_arguments_free(cli_arguments *arguments)
{
    for (size_t i = 0; i < arguments->selector_count; i++)
        cli_selector_free(&arguments->selectors[i]);
    free(arguments->selectors);
    free(arguments->paths);
    free(arguments->steps);
}

tsl_reader *cli_open(const cli_arguments *arguments, const char *path)
{
    tsl_reader *reader;
    tsl_error err;
    cli_require(tsl_reader_open(path, &arguments->open, &reader, &err), &err);
    return reader;
}

tsl_reader *cli_open_input(const cli_arguments *arguments, size_t index)
{
    cli_arguments at_step = *arguments;
    if (arguments->steps && arguments->steps[index] >= 0)
        at_step.open.step = &arguments->steps[index];
    return cli_open(&at_step, arguments->paths[index]);
}

tsl_format cli_default_format(void)
{
    return tsl_format_for_output("out", TSL_FORMAT_NONE, NULL);
}

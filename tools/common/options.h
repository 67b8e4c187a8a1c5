/* The command line: one table of options gives both the parser and --help. */
#ifndef TOOLS_COMMON_OPTIONS_H
#define TOOLS_COMMON_OPTIONS_H

#include <tensorslice/reader.h>

#include "common/parse.h"
#include "common/process.h"
#include "common/selector.h"

/* An option's id is its short letter if it has one, and otherwise a number from here up. */
enum { CLI_FIRST_ID = 256 };

/* A row with only `help` is a heading in --help. A list ends with a row of zeros. */
typedef struct cli_option {
    const char *name;
    int id;
    const char *value; /* "=N" if it needs one, "[=N]" if it may have one, NULL if it takes none. */
    const char *help;  /* Wrapped to fit. */
} cli_option;

/* An abbreviation that a release accepted, and that a newer option would make ambiguous. */
typedef struct cli_abbreviation {
    const char *text;
    const char *option;
} cli_abbreviation;

typedef struct cli_program {
    const char *name;
    const char *operands; /* Such as "PATH [SELECTOR]...". */
    const char *summary;  /* Printed as it is, like `examples`; each line ends in a newline. */
    const char *examples;
    /* The tool's own options, and any that it shares with some others. Unused lists are NULL. */
    const cli_option *options[3];
    cli_abbreviation abbreviations[6];
    /* Receives those options in order, with NULL for no value. */
    void (*on_option)(void *user, int id, const char *value);
    /* The number of paths before the SELECTORs, or 0 if every operand is a path. */
    size_t paths_before_selectors;
    bool takes_many_paths; /* One path with several steps then stands for as many. */
    int failure_status;    /* 0 means 1. */
} cli_program;

/* What every tool takes. */
typedef struct cli_arguments {
    const char **paths; /* At least one, and exactly `paths_before_selectors` if that is set. */
    size_t path_count;
    int64_t *steps; /* NULL, or for each path its --step, which is negative if it has none. */
    cli_selector *selectors; /* Operands and --tensor, in order. */
    size_t selector_count;
    tsl_open_options open; /* The general options, with notes and the progress bar. */
} cli_arguments;

/*
 * Starts the tool and parses its command line. It deals with the general options and, for a tool
 * with selectors, --tensor, --index and --extent. Bad usage ends it.
 */
cli_arguments cli_parse(const cli_program *program, int argc, char **argv, void *user);
void cli_arguments_free(cli_arguments *arguments);

/* Opens one of the paths, at its --step, or fails. */
tsl_reader *cli_open_input(const cli_arguments *arguments, size_t index);

/* Opens a checkpoint that an option names, to which --step does not apply, or fails. */
tsl_reader *cli_open(const cli_arguments *arguments, const char *path);

/* What an output is when its ending chooses nothing. --part and --link write only this. */
tsl_format cli_default_format(void);

#endif

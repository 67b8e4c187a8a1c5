/* Options that may repeat, and whose values have two sides, such as GLOB=AXIS. */
#ifndef TOOLS_COMMON_RULES_H
#define TOOLS_COMMON_RULES_H

#include <tensorslice/transform.h>

/*
 * Splits a value at its last `=`, as only names can hold one. Returns the left side, for free().
 * `form` is like "--concat=GLOB=AXIS", for the message if either side is missing.
 */
char *cli_split_rule(const char *form, const char *text, const char **right);

/* An axis; a negative one counts from the end. */
int cli_parse_axis(const char *option, const char *text);

/* Zero it to start. */
typedef struct cli_renames {
    tsl_rename_rule *rules;
    size_t count;
} cli_renames;

/* Adds REGEX=REPLACEMENT, in which `\=` is a literal `=`. A malformed one is bad usage. */
void cli_renames_add(cli_renames *renames, const char *text);
void cli_renames_free(cli_renames *renames);

#endif

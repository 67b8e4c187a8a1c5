/* The text of --help. */
#ifndef TOOLS_COMMON_HELP_H
#define TOOLS_COMMON_HELP_H

#include "common/options.h"

/* `options` are all the rows that the program takes, headings included. */
void help_print(const cli_program *program, const cli_option *options, size_t count);

#endif

/* Colour and width, for stdout and stderr. */
#ifndef TOOLS_COMMON_TERMINAL_H
#define TOOLS_COMMON_TERMINAL_H

#include <stdio.h>

typedef enum terminal_style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_ACCENT,
    STYLE_GOOD,
    STYLE_NOTICE,
    STYLE_BAD
} terminal_style;

/* What switches `stream` to a style: nothing, unless it is a terminal and NO_COLOR is unset. */
const char *terminal_code(FILE *stream, terminal_style style);

/* Prints `text` on stdout in a style. */
void terminal_print(terminal_style style, const char *text);

/* The columns of `stream`, or 80 if it is no terminal. */
int terminal_width(FILE *stream);

#endif

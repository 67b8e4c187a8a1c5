#include "common/help.h"

#include <string.h>

#include "common/process.h"
#include "common/terminal.h"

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

void help_print(const cli_program *program, const cli_option *options, size_t count)
{
    printf("Usage: %s [OPTION]... %s\n%s", program->name, program->operands, program->summary);
    for (size_t i = 0; i < count; i++) {
        if (options[i].name)
            print_option(&options[i]);
        else
            print_heading(options[i].help);
    }
    print_heading("Examples");
    printf("%s\nThe manual is 'man %s'.\n", program->examples, program->name);
}

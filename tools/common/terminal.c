#include "common/terminal.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool wants_colour(FILE *stream)
{
    const char *no_colour = getenv("NO_COLOR");
    const char *kind = getenv("TERM");
    return isatty(fileno(stream)) && !(no_colour && *no_colour) &&
           !(kind && strcmp(kind, "dumb") == 0);
}

const char *terminal_code(FILE *stream, terminal_style style)
{
    static const char *const codes[] = {
        [STYLE_PLAIN] = "\033[0m",   [STYLE_BOLD] = "\033[1m",  [STYLE_DIM] = "\033[2m",
        [STYLE_ACCENT] = "\033[36m", [STYLE_GOOD] = "\033[32m", [STYLE_NOTICE] = "\033[33m",
        [STYLE_BAD] = "\033[1;31m",
    };
    static struct {
        bool is_known;
        bool has_colour;
    } streams[2];

    int which = stream == stdout;
    if (!streams[which].is_known) {
        streams[which].has_colour = wants_colour(stream);
        streams[which].is_known = true;
    }
    return streams[which].has_colour ? codes[style] : "";
}

void terminal_print(terminal_style style, const char *text)
{
    const char *code = style == STYLE_PLAIN ? "" : terminal_code(stdout, style);
    if (*code)
        printf("%s%s%s", code, text, terminal_code(stdout, STYLE_PLAIN));
    else
        fputs_unlocked(text, stdout);
}

int terminal_width(FILE *stream)
{
    struct winsize size;
    return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

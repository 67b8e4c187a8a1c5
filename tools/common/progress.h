/* The progress bar. It appears on stderr, if that is a terminal, once work has taken a second. */
#ifndef TOOLS_COMMON_PROGRESS_H
#define TOOLS_COMMON_PROGRESS_H

#include <tensorslice/core.h>

/* A tsl_progress_fn that draws the bar, and cancels after a signal (see cli_defer_signals()). */
bool cli_on_progress(void *user, uint64_t done, uint64_t total);

/* Takes the bar off the screen, so that results can be printed. Messages and tables do it. */
void progress_erase(void);

#endif

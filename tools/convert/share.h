/* --part: which share of a conversion this process does. */
#ifndef TOOLS_CONVERT_SHARE_H
#define TOOLS_CONVERT_SHARE_H

#include <stddef.h>

typedef struct job_share {
    size_t index;
    size_t count; /* 0 if the job is not shared. */
} job_share;

/* Takes I/N or `auto`. Anything else is bad usage, as is `auto` with no launcher. */
job_share share_parse(const char *text);

#endif

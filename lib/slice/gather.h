/* Vector code that packs small elements lying a few apart, or in reverse. */
#ifndef TSLI_SLICE_GATHER_H
#define TSLI_SLICE_GATHER_H

#include <tensorslice/core.h>

enum { TSLI_GATHER_BYTES = 16, TSLI_GATHER_MOST_LOADS = 4 };

/* The byte shuffles that turn `loads` vectors of the source into one of the result. */
typedef struct tsli_gather {
    int loads;
    int64_t width;
    int64_t step;
    uint8_t shuffles[TSLI_GATHER_MOST_LOADS][TSLI_GATHER_BYTES];
} tsli_gather;

/* False if this width, step or processor has no vector path. */
bool tsli_gather_plan(int64_t width, int64_t step, tsli_gather *out);

/* Packs all but the last few of `count` elements, and returns how many it did. */
int64_t tsli_gather_run(const tsli_gather *gather, char *to, const char *from, int64_t count);

#endif

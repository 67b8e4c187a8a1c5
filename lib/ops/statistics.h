/* Statistics of a stream of numbers or bools, in one pass.
 *
 * Values are summarized in fixed blocks that are merged pairwise, so rounding errors grow with the
 * logarithm of the count, and the result does not depend on how the stream was cut. */
#ifndef TSLI_OPS_STATISTICS_H
#define TSLI_OPS_STATISTICS_H

#include <tensorslice/report.h>

#include "ops/tally.h"
#include "ops/widen.h"

enum { TSLI_STATISTICS_BLOCK = 2048, TSLI_STATISTICS_LEVELS = 64 };

/* It holds the deviation and not its square, which could overflow. */
typedef struct tsli_moments {
    double weight;
    double mean;
    double deviation;
} tsli_moments;

typedef struct tsli_statistics {
    tsl_dtype dtype;
    bool vectorized; /* Set if the processor allows; clearing it changes no result. */
    uint64_t count;
    uint64_t zeros;
    uint64_t nan;
    uint64_t inf;
    double min;
    double max;
    uint64_t wide_min; /* Of 64-bit integers, in a form that sorts as unsigned. */
    uint64_t wide_max;
    int64_t first_non_finite; /* Its place in the stream, or -1. */

    uint64_t blocks;
    tsli_moments levels[TSLI_STATISTICS_LEVELS]; /* One for each bit set in `blocks`. */
    tsli_widener widener;
    uint64_t tally[TSLI_BYTE_CODES]; /* Values of one byte wait here until the end. */
    size_t waiting;
    _Alignas(32) double block[TSLI_STATISTICS_BLOCK];
} tsli_statistics;

void tsli_statistics_start(tsli_statistics *statistics, tsl_dtype dtype);
void tsli_statistics_add(tsli_statistics *statistics, const void *values, size_t count);

/* Adds one value as if it came `times` times, which is at least 1. */
void tsli_statistics_repeat(tsli_statistics *statistics, const void *value, uint64_t times);

/*
 * Returns how many values came before the first NaN or infinity since the last such call, counted
 * from the start of the stream; -1 if there was none.
 */
int64_t tsli_statistics_take_non_finite(tsli_statistics *statistics);

/* Sets the counts, extremes and moments of `out`. Its integer extremes point into `integers`. */
void tsli_statistics_finish(tsli_statistics *statistics, uint64_t integers[2], tsl_stats *out);

#endif

/* The element-wise mean of runs of floats or complex numbers, in double precision. */
#ifndef TSLI_TRANSFORM_AVERAGE_H
#define TSLI_TRANSFORM_AVERAGE_H

#include "base/buffer.h"
#include "ops/widen.h"

/* A zeroed one can be started or cleared. */
typedef struct tsli_average {
    tsli_widener widener;
    size_t lanes; /* Real numbers in a run. */
    size_t runs;
    size_t added;
    tsli_buffer sums;
    tsli_buffer halves; /* For doubles, whose sum can overflow: sums scaled to half the mean. */
} tsli_average;

/* Starts, or starts again, the mean of `runs` runs of `count` values. */
tsl_status tsli_average_start(tsli_average *average, tsl_dtype dtype, size_t count, size_t runs,
                              tsl_error *err);
void tsli_average_add(tsli_average *average, const void *values);

/* Writes the means, in the dtype. */
void tsli_average_finish(tsli_average *average, void *out);
void tsli_average_clear(tsli_average *average);

#endif

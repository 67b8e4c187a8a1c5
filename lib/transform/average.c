#include "transform/average.h"

#include <float.h>
#include <math.h>

#include "array/cast.h"
#include "array/value.h"
#include "base/checked.h"
#include "ops/vector.h"

enum { BLOCK = 512 };

static bool can_overflow(const tsli_average *average)
{
    return average->widener.dtype == TSL_DTYPE_FLOAT64;
}

tsl_status tsli_average_start(tsli_average *average, tsl_dtype dtype, size_t count, size_t runs,
                              tsl_error *err)
{
    tsl_dtype part = tsli_part_dtype(dtype);
    if (average->widener.dtype != part)
        tsli_widener_start(&average->widener, part);
    average->lanes = part == dtype ? count : 2 * count;
    average->runs = runs;
    average->added = 0;
    /* Whole blocks make loops of a fixed length, which compilers turn into vector code. */
    uint64_t size = ((uint64_t)average->lanes + BLOCK - 1) / BLOCK * BLOCK * sizeof(double);
    tsl_status status = tsli_buffer_resize(&average->sums, size, err);
    if (status == TSL_SUCCESS && can_overflow(average))
        status = tsli_buffer_resize(&average->halves, size, err);
    return status;
}

/* The first run is assigned, since adding to 0 would lose the sign of -0. */
static void add_block(tsli_buffer *totals, size_t at, const double *restrict values, double weight,
                      bool first)
{
    double *restrict sums = (double *)(void *)totals->data + at;
    for (size_t i = 0; first && i < BLOCK; i++)
        sums[i] = values[i] * weight;
    for (size_t i = 0; !first && i < BLOCK; i++)
        sums[i] += values[i] * weight;
}

void tsli_average_add(tsli_average *average, const void *values)
{
    size_t width = tsl_dtype_size(average->widener.dtype);
    bool first = average->added++ == 0;
    double wide[BLOCK] = {0};
    for (size_t at = 0; at < average->lanes; at += BLOCK) {
        tsli_widen(&average->widener, (const char *)values + at * width,
                   TSLI_MIN(average->lanes - at, BLOCK), tsli_has_vectors(), wide);
        add_block(&average->sums, at, wide, 1, first);
        if (can_overflow(average))
            add_block(&average->halves, at, wide, 0.5 / (double)average->runs, first);
    }
}

void tsli_average_finish(tsli_average *average, void *out)
{
    double *sums = (void *)average->sums.data;
    const double *halves = (const void *)average->halves.data;
    double runs = (double)average->runs;
    for (size_t at = 0; at < average->lanes; at += BLOCK)
        for (size_t i = 0; i < BLOCK; i++)
            sums[at + i] /= runs;
    for (size_t i = 0; can_overflow(average) && i < average->lanes; i++)
        if (!isfinite(sums[i]))
            sums[i] =
                isfinite(halves[i]) ? fmax(-DBL_MAX, fmin(2 * halves[i], DBL_MAX)) : halves[i];
    tsli_cast(TSL_DTYPE_FLOAT64, sums, average->widener.dtype, out, average->lanes);
}

void tsli_average_clear(tsli_average *average)
{
    tsli_buffer_clear(&average->sums);
    tsli_buffer_clear(&average->halves);
}

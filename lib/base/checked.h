/* Arithmetic on sizes that came from a file or a caller. */
#ifndef TSLI_BASE_CHECKED_H
#define TSLI_BASE_CHECKED_H

#include <tensorslice/core.h>

/* Each stores the result in *out, of any integer type, and is true if it did not fit. */
#define tsli_add_overflows(a, b, out) __builtin_add_overflow(a, b, out)
#define tsli_mul_overflows(a, b, out) __builtin_mul_overflow(a, b, out)

#define TSLI_MIN(a, b) ((a) < (b) ? (a) : (b))
#define TSLI_MAX(a, b) ((a) > (b) ? (a) : (b))
#define TSLI_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define TSLI_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define TSLI_KIB ((int64_t)1024)
#define TSLI_MIB (1024 * TSLI_KIB)

/* Whether `size` bytes at `offset` end at or before `limit`. */
static inline bool tsli_range_fits(uint64_t offset, uint64_t size, uint64_t limit)
{
    return offset <= limit && size <= limit - offset;
}

/* Refuses a rank past the limit or a negative length. Enough for a sparse shape. */
tsl_status tsli_shape_check(int rank, const int64_t *shape, tsl_error *err);

/*
 * Also refuses a shape whose bytes overflow int64_t, even where an empty axis hides that, so that
 * no later stride or count can. Gives the number of elements unless `count` is NULL.
 */
tsl_status tsli_shape_measure(int rank, const int64_t *shape, size_t width, int64_t *count,
                              tsl_error *err);

/* The number of elements, or INT64_MAX if there are more. */
int64_t tsli_shape_count(int rank, const int64_t *shape);

bool tsli_shape_equal(int rank_a, const int64_t *a, int rank_b, const int64_t *b);

#endif

/* Collecting the entries of a sparse array, in any order. */
#ifndef TSLI_ARRAY_ENTRIES_H
#define TSLI_ARRAY_ENTRIES_H

#include <tensorslice/sparse.h>

#include "base/arena.h"
#include "base/buffer.h"

/* Set the first three members and zero the rest. The shape has been checked, and is borrowed. */
typedef struct tsli_entries {
    tsl_dtype dtype;
    int rank;
    const int64_t *shape;
    size_t count;
    tsli_buffer indices;
    tsli_buffer values;
    tsli_arena strings;
    size_t width;        /* Of a value, once room has been made. */
    size_t string_bytes; /* In `strings`. */
} tsli_entries;

static inline const int64_t *tsli_entries_index(const tsli_entries *entries, size_t entry)
{
    return (const int64_t *)(const void *)entries->indices.data + entry * (size_t)entries->rank;
}

static inline void *tsli_entries_value(const tsli_entries *entries, size_t entry)
{
    return entries->values.data + entry * entries->width;
}

/* The memory that they fill. */
static inline size_t tsli_entries_bytes(const tsli_entries *entries)
{
    return entries->count * ((size_t)entries->rank * sizeof(int64_t) + entries->width) +
           entries->string_bytes;
}

/* Row-major order. */
static inline int tsli_index_compare(int rank, const int64_t *a, const int64_t *b)
{
    for (int axis = 0; axis < rank; axis++) {
        if (a[axis] != b[axis])
            return a[axis] < b[axis] ? -1 : 1;
    }
    return 0;
}

/* Fails with TSL_ERR_RANGE, for coordinates that do not lie in the shape. */
tsl_status tsli_entry_outside(int rank, const int64_t *shape, const int64_t *index, tsl_error *err);

/* Checks that coordinates lie in the shape, and fails as above if they do not. */
static inline tsl_status tsli_entry_check(int rank, const int64_t *shape, const int64_t *index,
                                          tsl_error *err)
{
    for (int axis = 0; axis < rank; axis++) {
        if (index[axis] < 0 || index[axis] >= shape[axis])
            return tsli_entry_outside(rank, shape, index, err);
    }
    return TSL_SUCCESS;
}

/* Fails with TSL_ERR_CONFLICT, for coordinates that were met twice. */
tsl_status tsli_entry_repeated(int rank, const int64_t *index, tsl_error *err);

/* Makes room for `count` entries in all. Optional. */
tsl_status tsli_entries_reserve(tsli_entries *entries, uint64_t count, tsl_error *err);

/* Checks the coordinates, and copies them and the value, a string's bytes included. */
tsl_status tsli_entries_add(tsli_entries *entries, const int64_t *index, const void *value,
                            tsl_error *err);

/* The same for coordinates that are known to be in the shape. */
tsl_status tsli_entries_append(tsli_entries *entries, const int64_t *index, const void *value,
                               tsl_error *err);
tsl_status tsli_entries_append_all(tsli_entries *entries, const tsli_entries *more, tsl_error *err);

/* Copies an entry over another, or over itself, as when some are being dropped. */
void tsli_entries_move(tsli_entries *entries, size_t from, size_t to);

/* Sorts them into row-major order. Those at one place keep the order that they had. */
tsl_status tsli_entries_sort(tsli_entries *entries, tsl_error *err);

/* Adds to a number as NumPy does: bools by "or", and integers with wrap-around. Both are aligned.
 */
void tsli_value_add(tsl_dtype dtype, void *sum, const void *value);

/* Sorts numbers, and replaces those at one place with their sum, as SciPy and PyTorch do. */
tsl_status tsli_entries_add_up(tsli_entries *entries, tsl_error *err);

/* Forgets the entries, but keeps their room. */
void tsli_entries_reset(tsli_entries *entries);

/*
 * Sorts the entries and moves them into a sparse array; `default_value` may be NULL for zero.
 * Fails with TSL_ERR_CONFLICT on repeated coordinates. Clear the entries afterwards either way.
 */
tsl_status tsli_entries_finish(tsli_entries *entries, const void *default_value, tsl_array **out,
                               tsl_error *err);
void tsli_entries_clear(tsli_entries *entries);

#endif

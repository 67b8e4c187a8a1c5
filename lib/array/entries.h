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
} tsli_entries;

/* Row-major order. */
int tsli_index_compare(int rank, const int64_t *a, const int64_t *b);

/* Fails with TSL_ERR_RANGE unless an entry's coordinates lie in the shape. */
tsl_status tsli_entry_check(int rank, const int64_t *shape, const int64_t *index, tsl_error *err);

/* Fails with TSL_ERR_CONFLICT, for coordinates that were met twice. */
tsl_status tsli_entry_repeated(int rank, const int64_t *index, tsl_error *err);

/* Makes room for `count` entries in all. Optional. */
tsl_status tsli_entries_reserve(tsli_entries *entries, uint64_t count, tsl_error *err);

/* Checks the coordinates, and copies them and the value, a string's bytes included. */
tsl_status tsli_entries_add(tsli_entries *entries, const int64_t *index, const void *value,
                            tsl_error *err);

/*
 * Sorts the entries and moves them into a sparse array; `default_value` may be NULL for zero.
 * Fails with TSL_ERR_CONFLICT on repeated coordinates. Clear the entries afterwards either way.
 */
tsl_status tsli_entries_finish(tsli_entries *entries, const void *default_value, tsl_array **out,
                               tsl_error *err);
void tsli_entries_clear(tsli_entries *entries);

#endif

/* The entries of a sparse tensor, so that a report costs what they do and not the dense size. */
#ifndef TSLI_REPORT_ENTRIES_H
#define TSLI_REPORT_ENTRIES_H

#include "feed/feed.h"
#include "report/places.h"

/* In row-major order, and all within the tensor's pieces. A zeroed one can be cleared. */
typedef struct tsli_entries {
    int rank;
    size_t width;
    size_t count;
    const int64_t *indices;
    const char *values;
    const void *default_value;

    tsl_array *arrays[3];
    tsli_arena kept;
} tsli_entries;

/* `out` is zeroed at first, and is to be cleared even after a failure. */
tsl_status tsli_entries_load(const tsl_tensor *tensor, tsli_scan *scan, tsli_entries *out,
                             tsl_error *err);
void tsli_entry_list_clear(tsli_entries *entries);

static inline const int64_t *tsli_entries_at(const tsli_entries *entries, size_t index)
{
    return entries->indices + index * (size_t)entries->rank;
}

/* Finds the first element of a tensor's pieces that has an entry in none of the `count` lists. */
tsl_status tsli_entries_first_default(const tsl_tensor *tensor, const tsli_entries *lists,
                                      size_t count, tsli_place *out, tsl_error *err);

#endif

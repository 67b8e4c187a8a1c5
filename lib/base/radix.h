/* Sorting by a number, in time that follows the count. */
#ifndef TSLI_BASE_RADIX_H
#define TSLI_BASE_RADIX_H

#include <stddef.h>
#include <stdint.h>

typedef struct tsli_keyed {
    int64_t key; /* Never negative. */
    int64_t item;
} tsli_keyed;

/*
 * Sorts by key, and equal keys keep their order. `spare` has room for `count` too. Returns
 * whichever of the two then holds the result.
 */
tsli_keyed *tsli_radix_sort(tsli_keyed *items, tsli_keyed *spare, size_t count);

#endif

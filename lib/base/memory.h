/* Allocation. Everything here is released with free(), and a size of 0 still succeeds. */
#ifndef TSLI_BASE_MEMORY_H
#define TSLI_BASE_MEMORY_H

#include <stdlib.h>

#include <tensorslice/core.h>

/* Zeroed room for `count` items, or NULL. */
void *tsli_alloc_items(size_t count, size_t item_size);

/* Uninitialized room for values, or NULL. Large blocks ask for huge pages. */
void *tsli_alloc_values(uint64_t size);

/*
 * Makes room for `needed` items in a growing array.
 * `items` is the address of the array's pointer, which is NULL at first.
 */
tsl_status tsli_grow(void *items, size_t *capacity, size_t needed, size_t item_size,
                     tsl_error *err);

#endif

/* Structs that start with struct_size, from callers built against any release. */
#ifndef TSLI_BASE_OPTIONS_H
#define TSLI_BASE_OPTIONS_H

#include <tensorslice/core.h>

/*
 * Fills our `size` bytes from the caller's struct, which may be NULL, older or newer. What it lacks
 * is zero. Refuses one whose struct_size was not set, or that sets a member unknown to us.
 */
tsl_status tsli_options_read(void *ours, size_t size, const void *theirs, tsl_error *err);

/* Refuses a result struct whose struct_size was not set. */
tsl_status tsli_results_check(const void *theirs, tsl_error *err);

/* Copies as much of our results as the caller's checked struct has room for. */
void tsli_results_write(void *theirs, const void *ours, size_t size);

#endif

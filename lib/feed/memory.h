/* Tensors whose values are an array in memory. */
#ifndef TSLI_FEED_MEMORY_H
#define TSLI_FEED_MEMORY_H

#include "feed/feed.h"

/* Describes a dense or sparse array. It and the name must outlive the result. */
void tsli_tensor_of_array(tsl_string name, const tsl_array *array, tsl_tensor *out);

/* A feed of an array, which it takes, even on failure. Strings are copied out. */
tsl_status tsli_feed_of_array(tsl_array *array, tsli_feed **out, tsl_error *err);

/* Copies the bytes of the strings in a layout into `strings`, and points the elements there. */
tsl_status tsli_strings_keep(const tsli_layout *layout, tsli_arena *strings, tsl_error *err);

#endif

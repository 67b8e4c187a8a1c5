/* What every transform does to make a reader from another. */
#ifndef TSLI_TRANSFORM_DERIVE_H
#define TSLI_TRANSFORM_DERIVE_H

#include <tensorslice/transform.h>

#include "catalog/catalog.h"

/* Clears `*out` if it can, and fails unless it and the other arguments are `given`. */
#define tsli_transform_begin(given, out, err) \
    ((out) && (*(out) = NULL, (given)) ? TSL_SUCCESS : tsli_null_argument(err))

/*
 * As tsl_reader_match(), for a change of values: the object graph is matched only on its own.
 * `*matches` is allocated, and is to be freed whatever the result.
 */
tsl_status tsli_match_values(const tsl_reader *source, const char *pattern, bool **matches,
                             tsl_error *err);

/* Changes `edited`, which starts as a copy of `tensor`. New memory comes from `owner`. */
typedef tsl_status (*tsli_edit_fn)(void *context, tsl_reader *owner, const tsl_tensor *tensor,
                                   tsl_tensor *edited, tsl_error *err);

/* Makes a reader in which the tensors that a pattern matches, or all for NULL, are edited. */
tsl_status tsli_derive_edited(const tsl_reader *source, const char *pattern, tsli_edit_fn edit,
                              void *context, tsl_reader **out, tsl_error *err);

/* Gives the dense form of `source`, which must outlive it, in other pieces; NULL is one. */
void tsli_tensor_recut(const tsl_tensor *source, const tsli_boxes *boxes, tsl_tensor *out);

/* Adds the pieces of a tensor whose flags are set, if any. A sparse one has all or none. */
tsl_status tsli_add_pieces(tsl_reader *reader, const tsl_tensor *tensor, const bool *keep,
                           tsl_error *err);

/* The bytes that `count` of a tensor's elements take; for strings and entries, an estimate. */
uint64_t tsli_bytes_of_elements(const tsl_tensor *tensor, int64_t count);

/* Counts a negative axis from the end. False if the tensor has no such axis. */
bool tsli_axis_resolve(const tsl_tensor *tensor, int axis, int *out);

/* Says, once, that names, dtypes or the graph of a SavedModel's variables have changed. */
void tsli_note_saved_model_edit(tsl_reader *reader);

#endif

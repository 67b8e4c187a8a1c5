/* Recognising the plain tensors that together store a sparse one. */
#ifndef TSLI_READ_SPARSE_GROUP_H
#define TSLI_READ_SPARSE_GROUP_H

#include "catalog/catalog.h"

/*
 * In a sealed reader, replaces each set of X/indices, X/values, X/dense_shape and perhaps
 * X/default_value and X/extents by one sparse tensor X with those parts, and seals it again.
 */
tsl_status tsli_group_sparse_parts(tsl_reader *reader, tsl_error *err);

#endif

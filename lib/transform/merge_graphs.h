#ifndef TSLI_TRANSFORM_MERGE_GRAPHS_H
#define TSLI_TRANSFORM_MERGE_GRAPHS_H

#include "transform/collage.h"

/*
 * Makes one object graph of those that the layers hold, since keeping only the first would leave
 * the variables of the others unrestored. Where two have a value for one object, the first wins.
 */
tsl_status tsli_merge_graphs(tsl_reader *owner, const tsli_layer *layers, size_t count,
                             tsl_tensor *out, tsl_error *err);

#endif

/* Tensors whose values are the mean of others'. */
#ifndef TSLI_TRANSFORM_MEAN_VALUES_H
#define TSLI_TRANSFORM_MEAN_VALUES_H

#include "catalog/tensor.h"

/* They are alike, and hold the same elements. */
typedef struct tsli_terms {
    size_t count;
    const tsl_tensor *tensors[];
} tsli_terms;

/* For a tensor whose `data` is a tsli_terms. */
extern const tsli_tensor_ops tsli_mean_ops;

#endif

/* A naive model of slicing, which shares no code with the library. */
#ifndef TESTS_MODEL_H
#define TESTS_MODEL_H

#include "support/support.h"

enum { MODEL_MAX_RANK = 8, MODEL_MAX_SIZE = 4096 };

/* A tensor, each of whose elements is its row-major position in the tensor first modelled. */
typedef struct model {
    int rank;
    int64_t shape[MODEL_MAX_RANK];
    int64_t size;
    int64_t origins[MODEL_MAX_SIZE];
} model;

void model_start(model *m, int rank, const int64_t *shape);

/* Of rank 0 to 4, now and then with an empty axis. */
void model_start_randomly(model *m, uint64_t *seed);

/* Draws selectors of every kind that fit the model, and applies them to it. Free the slice. */
tsl_slice *model_slice_randomly(model *m, uint64_t *seed);

/* The array has the model's shape, and each element is the one of `original` that it names. */
void expect_modelled(const tsl_array *array, const model *m, tsl_span original);

#endif

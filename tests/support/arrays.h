/* Small arrays for tests. Each one returned here is freed when the test ends. */
#ifndef TESTS_ARRAYS_H
#define TESTS_ARRAYS_H

#include "support/support.h"

#define SPAN_OF(dtype, type, ...) \
    ((tsl_span){dtype, (const type[]){__VA_ARGS__}, COUNT_OF(((const type[]){__VA_ARGS__}))})
#define INT32S(...) SPAN_OF(TSL_DTYPE_INT32, int32_t, __VA_ARGS__)
#define INT64S(...) SPAN_OF(TSL_DTYPE_INT64, int64_t, __VA_ARGS__)
#define FLOATS(...) SPAN_OF(TSL_DTYPE_FLOAT32, float, __VA_ARGS__)
#define STRINGS(...) SPAN_OF(TSL_DTYPE_STRING, tsl_string, __VA_ARGS__)

/* Initializes a tsl_string from a literal, which may hold NUL. */
#define LITERAL(text)          \
    {                          \
        text, sizeof(text) - 1 \
    }

/* Two arguments: a rank and a shape. */
#define SHAPED(...) (int)COUNT_OF(SHAPE(__VA_ARGS__)), SHAPE(__VA_ARGS__)

tsl_array *free_later(tsl_array *array);

tsl_array *array_of(tsl_span values, int rank, const int64_t *shape);
tsl_array *sparse_array_of(int rank, const int64_t *shape, tsl_span indices, tsl_span values,
                           const void *default_value);

/* int32 0, 1, 2 and so on. */
tsl_array *int32_ramp(int rank, const int64_t *shape);
tsl_array *array_view_of(const tsl_array *array, const char *index);

bool arrays_equal(const tsl_array *a, const tsl_array *b);

/* All the elements of a contiguous array. */
tsl_span span_of_array(const tsl_array *array);

/* The shape and then the values in row-major order, as in "[2, 1] [7, 8]". */
const char *array_text(const tsl_array *array);
#define EXPECT_ARRAY(array, text) cr_assert_str_eq(array_text(array), text, "%s", array_text(array))

#endif

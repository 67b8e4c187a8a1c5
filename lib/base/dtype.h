/* Facts about dtypes that only the library needs. */
#ifndef TSLI_BASE_DTYPE_H
#define TSLI_BASE_DTYPE_H

#include <tensorslice/dtype.h>

#define TSLI_DTYPE_END (TSL_DTYPE_FLOAT4_E2M1FN + 1)

/* The bits that carry a value: 4 for int4, 8 for bool. */
int tsli_dtype_bits(tsl_dtype dtype);

/* Whether an element is a tsl_string. Inside the library a variant is its serialized bytes. */
static inline bool tsli_dtype_is_bytes(tsl_dtype dtype)
{
    return dtype == TSL_DTYPE_STRING || dtype == TSL_DTYPE_VARIANT;
}

/* Whether it has values that a double cannot tell apart. */
static inline bool tsli_dtype_is_wide_integer(tsl_dtype dtype)
{
    return dtype == TSL_DTYPE_INT64 || dtype == TSL_DTYPE_UINT64;
}

/* Whether files may spell a value in several ways, as for bools and types under a byte wide. */
static inline bool tsli_dtype_needs_tidying(tsl_dtype dtype)
{
    return dtype == TSL_DTYPE_BOOL || tsli_dtype_bits(dtype) < 8;
}

/* Puts such values, as a file has them, into the one form that dtype.h promises. */
void tsli_dtype_tidy(tsl_dtype dtype, void *values, size_t count);

/* Reverses the bytes of each number, and of each half of a complex one. */
void tsli_dtype_swap(tsl_dtype dtype, void *values, size_t count);

#endif

/*
 * Casts to and from integers, by way of int32. Nearly all real values fit one, and loops over a
 * fixed number of them are simple enough for the compiler to vectorize.
 */
#include "array/cast.h"

#include <string.h>

enum { COUNT = TSLI_CAST_BLOCK };

/* Each value `x` for which `fits` holds becomes `result`. Returns from the calling function. */
#define LOAD(type, fits, result)             \
    do {                                     \
        type block[COUNT];                   \
        memcpy(block, values, sizeof block); \
        int misfits = 0;                     \
        for (size_t i = 0; i < COUNT; i++) { \
            const type x = block[i];         \
            (void)x;                         \
            misfits |= !(fits);              \
        }                                    \
        if (misfits)                         \
            return false;                    \
        for (size_t i = 0; i < COUNT; i++) { \
            const type x = block[i];         \
            out[i] = (int32_t)(result);      \
        }                                    \
        return true;                         \
    } while (0)

/* False if the dtype has no loop here, or if some value is beyond an int32. */
static bool load(tsl_dtype dtype, const void *values, int32_t *restrict out)
{
    switch (dtype) {
    case TSL_DTYPE_BOOL:
        LOAD(uint8_t, true, x != 0);
    case TSL_DTYPE_INT8:
        LOAD(uint8_t, true, (x ^ 0x80) - 0x80);
    case TSL_DTYPE_UINT8:
        LOAD(uint8_t, true, x);
    case TSL_DTYPE_INT16:
        LOAD(int16_t, true, x);
    case TSL_DTYPE_UINT16:
        LOAD(uint16_t, true, x);
    case TSL_DTYPE_INT32:
        LOAD(int32_t, true, x);
    case TSL_DTYPE_UINT32:
        LOAD(uint32_t, x <= INT32_MAX, x);
    case TSL_DTYPE_INT64:
        LOAD(int64_t, (uint32_t)(((uint64_t)x + 0x80000000U) >> 32) == 0, x);
    case TSL_DTYPE_UINT64:
        LOAD(uint64_t, x <= INT32_MAX, x);
    case TSL_DTYPE_FLOAT32:
        LOAD(float, (x > -0x1p31F) & (x < 0x1p31F), x);
    case TSL_DTYPE_FLOAT64:
        LOAD(double, (x > -0x1p31) & (x < 0x1p31), x);
    default:
        return false;
    }
}

static bool lie_within(const int32_t *integers, int32_t least, int32_t most)
{
    int misfits = 0;
    for (size_t i = 0; i < COUNT; i++)
        misfits |= (integers[i] < least) | (integers[i] > most);
    return !misfits;
}

#define STORE(type, least, most)                \
    do {                                        \
        if (!lie_within(integers, least, most)) \
            return false;                       \
        type block[COUNT];                      \
        for (size_t i = 0; i < COUNT; i++)      \
            block[i] = (type)integers[i];       \
        memcpy(out, block, sizeof block);       \
        return true;                            \
    } while (0)

/* False if the dtype has no loop here, or cannot hold some value. */
static bool store(tsl_dtype dtype, const int32_t *integers, void *out)
{
    switch (dtype) {
    case TSL_DTYPE_INT8:
        STORE(int8_t, INT8_MIN, INT8_MAX);
    case TSL_DTYPE_UINT8:
        STORE(uint8_t, 0, UINT8_MAX);
    case TSL_DTYPE_INT16:
        STORE(int16_t, INT16_MIN, INT16_MAX);
    case TSL_DTYPE_UINT16:
        STORE(uint16_t, 0, UINT16_MAX);
    case TSL_DTYPE_INT32:
        STORE(int32_t, INT32_MIN, INT32_MAX);
    case TSL_DTYPE_UINT32:
        STORE(uint32_t, 0, INT32_MAX);
    case TSL_DTYPE_INT64:
        STORE(int64_t, INT32_MIN, INT32_MAX);
    case TSL_DTYPE_UINT64:
        STORE(uint64_t, 0, INT32_MAX);
    case TSL_DTYPE_FLOAT32:
        STORE(float, INT32_MIN, INT32_MAX);
    case TSL_DTYPE_FLOAT64:
        STORE(double, INT32_MIN, INT32_MAX);
    default:
        return false;
    }
}

static bool is_narrow_float(tsl_dtype dtype)
{
    return tsl_dtype_kind(dtype) == TSL_KIND_FLOAT && tsl_dtype_size(dtype) == 2;
}

bool tsli_cast_integer_block(tsl_dtype from, const void *values, tsl_dtype to, void *out,
                             uint64_t *overflows)
{
    int32_t integers[COUNT];
    float singles[COUNT];
    uint64_t lost = 0;
    if (tsl_dtype_kind(from) == TSL_KIND_FLOAT && tsl_dtype_kind(to) == TSL_KIND_FLOAT)
        return false;
    if (is_narrow_float(from))
        return tsli_cast_vectors(from, values, TSL_DTYPE_FLOAT32, singles, COUNT, &lost) == COUNT &&
               load(TSL_DTYPE_FLOAT32, singles, integers) && store(to, integers, out);
    if (!load(from, values, integers))
        return false;
    if (!is_narrow_float(to))
        return store(to, integers, out);
    /* Going by way of float32 changes no result. ml_dtypes does the same for bfloat16, and float32
     * holds every integer in float16's range exactly. */
    return store(TSL_DTYPE_FLOAT32, integers, singles) &&
           tsli_cast_vectors(TSL_DTYPE_FLOAT32, singles, to, out, COUNT, overflows) == COUNT;
}

/* The table of dtypes: their names, sizes and kinds. */
#include "base/dtype.h"

#include "base/bytes.h"
#include "base/checked.h"

typedef struct traits {
    const char *name;
    tsl_kind kind;
    int bits;
} traits;

static const traits table[TSLI_DTYPE_END] = {
    [TSL_DTYPE_NONE] = {"none", TSL_KIND_NONE, 0},
    [TSL_DTYPE_BOOL] = {"bool", TSL_KIND_BOOL, 8},
    [TSL_DTYPE_INT8] = {"int8", TSL_KIND_SIGNED, 8},
    [TSL_DTYPE_INT16] = {"int16", TSL_KIND_SIGNED, 16},
    [TSL_DTYPE_INT32] = {"int32", TSL_KIND_SIGNED, 32},
    [TSL_DTYPE_INT64] = {"int64", TSL_KIND_SIGNED, 64},
    [TSL_DTYPE_UINT8] = {"uint8", TSL_KIND_UNSIGNED, 8},
    [TSL_DTYPE_UINT16] = {"uint16", TSL_KIND_UNSIGNED, 16},
    [TSL_DTYPE_UINT32] = {"uint32", TSL_KIND_UNSIGNED, 32},
    [TSL_DTYPE_UINT64] = {"uint64", TSL_KIND_UNSIGNED, 64},
    [TSL_DTYPE_FLOAT16] = {"float16", TSL_KIND_FLOAT, 16},
    [TSL_DTYPE_BFLOAT16] = {"bfloat16", TSL_KIND_FLOAT, 16},
    [TSL_DTYPE_FLOAT32] = {"float32", TSL_KIND_FLOAT, 32},
    [TSL_DTYPE_FLOAT64] = {"float64", TSL_KIND_FLOAT, 64},
    [TSL_DTYPE_COMPLEX64] = {"complex64", TSL_KIND_COMPLEX, 64},
    [TSL_DTYPE_COMPLEX128] = {"complex128", TSL_KIND_COMPLEX, 128},
    [TSL_DTYPE_STRING] = {"string", TSL_KIND_STRING, 8 * sizeof(tsl_string)},
    [TSL_DTYPE_VARIANT] = {"variant", TSL_KIND_OPAQUE, 8 * sizeof(tsl_string)},
    [TSL_DTYPE_QINT8] = {"qint8", TSL_KIND_SIGNED, 8},
    [TSL_DTYPE_QINT16] = {"qint16", TSL_KIND_SIGNED, 16},
    [TSL_DTYPE_QINT32] = {"qint32", TSL_KIND_SIGNED, 32},
    [TSL_DTYPE_QUINT8] = {"quint8", TSL_KIND_UNSIGNED, 8},
    [TSL_DTYPE_QUINT16] = {"quint16", TSL_KIND_UNSIGNED, 16},
    [TSL_DTYPE_INT4] = {"int4", TSL_KIND_SIGNED, 4},
    [TSL_DTYPE_UINT4] = {"uint4", TSL_KIND_UNSIGNED, 4},
    [TSL_DTYPE_INT2] = {"int2", TSL_KIND_SIGNED, 2},
    [TSL_DTYPE_UINT2] = {"uint2", TSL_KIND_UNSIGNED, 2},
    [TSL_DTYPE_FLOAT8_E5M2] = {"float8_e5m2", TSL_KIND_FLOAT, 8},
    [TSL_DTYPE_FLOAT8_E4M3FN] = {"float8_e4m3fn", TSL_KIND_FLOAT, 8},
    [TSL_DTYPE_FLOAT8_E4M3FNUZ] = {"float8_e4m3fnuz", TSL_KIND_FLOAT, 8},
    [TSL_DTYPE_FLOAT8_E4M3B11FNUZ] = {"float8_e4m3b11fnuz", TSL_KIND_FLOAT, 8},
    [TSL_DTYPE_FLOAT8_E5M2FNUZ] = {"float8_e5m2fnuz", TSL_KIND_FLOAT, 8},
    [TSL_DTYPE_FLOAT8_E8M0FNU] = {"float8_e8m0fnu", TSL_KIND_FLOAT, 8},
    [TSL_DTYPE_FLOAT6_E2M3FN] = {"float6_e2m3fn", TSL_KIND_FLOAT, 6},
    [TSL_DTYPE_FLOAT6_E3M2FN] = {"float6_e3m2fn", TSL_KIND_FLOAT, 6},
    [TSL_DTYPE_FLOAT4_E2M1FN] = {"float4_e2m1fn", TSL_KIND_FLOAT, 4},
};

static const struct {
    const char *name;
    tsl_dtype dtype;
} aliases[] = {
    {"bf16", TSL_DTYPE_BFLOAT16}, {"fp16", TSL_DTYPE_FLOAT16}, {"f16", TSL_DTYPE_FLOAT16},
    {"fp32", TSL_DTYPE_FLOAT32},  {"f32", TSL_DTYPE_FLOAT32},  {"fp64", TSL_DTYPE_FLOAT64},
    {"f64", TSL_DTYPE_FLOAT64},
};

static const traits *traits_of(tsl_dtype dtype)
{
    return &table[(unsigned)dtype < TSLI_DTYPE_END ? dtype : TSL_DTYPE_NONE];
}

const char *tsl_dtype_name(tsl_dtype dtype)
{
    return traits_of(dtype)->name;
}

tsl_dtype tsl_dtype_from_name(const char *name)
{
    for (int dtype = 0; name && dtype < TSLI_DTYPE_END; dtype++) {
        if (strcmp(name, table[dtype].name) == 0)
            return (tsl_dtype)dtype;
    }
    for (size_t i = 0; name && i < TSLI_COUNT_OF(aliases); i++) {
        if (strcmp(name, aliases[i].name) == 0)
            return aliases[i].dtype;
    }
    return TSL_DTYPE_NONE;
}

size_t tsl_dtype_size(tsl_dtype dtype)
{
    return ((size_t)traits_of(dtype)->bits + 7) / 8;
}

tsl_kind tsl_dtype_kind(tsl_dtype dtype)
{
    return traits_of(dtype)->kind;
}

int tsli_dtype_bits(tsl_dtype dtype)
{
    return traits_of(dtype)->bits;
}

static inline void tidy_bytes(uint8_t *bytes, size_t count, bool is_bool, uint8_t mask,
                              uint8_t sign)
{
    for (size_t i = 0; is_bool && i < count; i++)
        bytes[i] = bytes[i] != 0;
    for (size_t i = 0; !is_bool && i < count; i++)
        bytes[i] = (uint8_t)(((bytes[i] & mask) ^ sign) - sign);
}

void tsli_dtype_tidy(tsl_dtype dtype, void *values, size_t count)
{
    enum { BLOCK = 64 }; /* A fixed length lets compilers make vector code. */
    const bool is_bool = dtype == TSL_DTYPE_BOOL;
    const int bits = tsli_dtype_bits(dtype);
    if (!is_bool && (bits <= 0 || bits >= 8))
        return;
    const uint8_t mask = (uint8_t)((1U << bits) - 1);
    const uint8_t sign = tsl_dtype_kind(dtype) == TSL_KIND_SIGNED ? (uint8_t)(1U << (bits - 1)) : 0;
    uint8_t *bytes = values;
    for (; count >= BLOCK; count -= BLOCK, bytes += BLOCK)
        tidy_bytes(bytes, BLOCK, is_bool, mask, sign);
    tidy_bytes(bytes, count, is_bool, mask, sign);
}

void tsli_dtype_swap(tsl_dtype dtype, void *values, size_t count)
{
    size_t width = tsl_dtype_size(dtype);
    uint8_t *at = values;
    const uint8_t *end = at + count * width;
    if (tsl_dtype_kind(dtype) == TSL_KIND_COMPLEX)
        width /= 2;

    for (; width == 2 && at < end; at += 2)
        tsli_store16(at, __builtin_bswap16(tsli_load16(at)));
    for (; width == 4 && at < end; at += 4)
        tsli_store32(at, __builtin_bswap32(tsli_load32(at)));
    for (; width == 8 && at < end; at += 8)
        tsli_store64(at, __builtin_bswap64(tsli_load64(at)));
}

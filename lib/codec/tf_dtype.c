/* TensorFlow's numbers for dtypes, and for the TensorProto fields that hold them. */
#include "base/dtype.h"
#include "codec/messages.h"

static const struct {
    uint8_t number;
    uint8_t field;
} table[TSLI_DTYPE_END] = {
    [TSL_DTYPE_FLOAT32] = {1, 5},
    [TSL_DTYPE_FLOAT64] = {2, 6},
    [TSL_DTYPE_INT32] = {3, 7},
    [TSL_DTYPE_UINT8] = {4, 7},
    [TSL_DTYPE_INT16] = {5, 7},
    [TSL_DTYPE_INT8] = {6, 7},
    [TSL_DTYPE_STRING] = {7, 8},
    [TSL_DTYPE_COMPLEX64] = {8, 9},
    [TSL_DTYPE_INT64] = {9, 10},
    [TSL_DTYPE_BOOL] = {10, 11},
    [TSL_DTYPE_QINT8] = {11, 7},
    [TSL_DTYPE_QUINT8] = {12, 7},
    [TSL_DTYPE_QINT32] = {13, 7},
    [TSL_DTYPE_BFLOAT16] = {14, 13},
    [TSL_DTYPE_QINT16] = {15, 7},
    [TSL_DTYPE_QUINT16] = {16, 7},
    [TSL_DTYPE_UINT16] = {17, 7},
    [TSL_DTYPE_COMPLEX128] = {18, 12},
    [TSL_DTYPE_FLOAT16] = {19, 13},
    [TSL_DTYPE_VARIANT] = {21, 15},
    [TSL_DTYPE_UINT32] = {22, 16},
    [TSL_DTYPE_UINT64] = {23, 17},
    [TSL_DTYPE_FLOAT8_E5M2] = {24, 18},
    [TSL_DTYPE_FLOAT8_E4M3FN] = {25, 18},
    [TSL_DTYPE_FLOAT8_E4M3FNUZ] = {26, 18},
    [TSL_DTYPE_FLOAT8_E4M3B11FNUZ] = {27, 18},
    [TSL_DTYPE_FLOAT8_E5M2FNUZ] = {28, 18},
    [TSL_DTYPE_INT4] = {29, 7},
    [TSL_DTYPE_UINT4] = {30, 7},
    /* Newer than the TensorFlow that we test with, so their typed fields are not known. */
    [TSL_DTYPE_INT2] = {31, 0},
    [TSL_DTYPE_UINT2] = {32, 0},
    [TSL_DTYPE_FLOAT4_E2M1FN] = {33, 0},
};

enum { RESOURCE = 20 };

int32_t tsli_dtype_number(tsl_dtype dtype)
{
    return (unsigned)dtype < TSLI_DTYPE_END ? table[dtype].number : 0;
}

int tsli_dtype_field(tsl_dtype dtype)
{
    return (unsigned)dtype < TSLI_DTYPE_END ? table[dtype].field : 0;
}

tsl_status tsli_dtype_from_number(int32_t number, tsl_dtype *out, tsl_error *err)
{
    if (number <= 0)
        return tsli_fail(err, TSL_ERR_CORRUPT, "it has no valid dtype");
    for (int dtype = 0; dtype < TSLI_DTYPE_END; dtype++) {
        if (table[dtype].number == number) {
            *out = (tsl_dtype)dtype;
            return TSL_SUCCESS;
        }
    }
    if (number == RESOURCE)
        return tsli_fail(err, TSL_ERR_UNSUPPORTED, "it is a resource handle, which has no values");
    return tsli_fail(err, TSL_ERR_UNSUPPORTED, "its dtype is unknown: DataType %" PRId32, number);
}

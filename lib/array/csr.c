/* Sparse matrices as compressed rows. */
#include "array/entries.h"
#include "array/handle.h"
#include "array/value.h"
#include "base/bytes.h"
#include "base/checked.h"

static int64_t int64_at(tsl_span span, int64_t i)
{
    return (int64_t)tsli_load64((const char *)span.data + (size_t)i * sizeof(int64_t));
}

static tsl_status check_spans(const int64_t *shape, tsl_span row_starts, tsl_span columns,
                              tsl_span values, tsl_error *err)
{
    if (row_starts.dtype != TSL_DTYPE_INT64 || columns.dtype != TSL_DTYPE_INT64)
        return tsli_fail(err, TSL_ERR_MISMATCH, "row starts and columns must be int64");
    if (row_starts.size != (uint64_t)shape[0] + 1)
        return tsli_fail(err, TSL_ERR_MISMATCH,
                         "%" PRId64 " rows need one more row start than that, not %zu", shape[0],
                         row_starts.size);
    if (columns.size != values.size)
        return tsli_fail(err, TSL_ERR_MISMATCH, "there are %zu columns for %zu values",
                         columns.size, values.size);
    tsl_status status = tsli_span_check(row_starts, err);
    if (status == TSL_SUCCESS)
        status = tsli_span_check(columns, err);
    return status == TSL_SUCCESS ? tsli_span_check(values, err) : status;
}

static tsl_status check_row_starts(tsl_span row_starts, int64_t rows, size_t count, tsl_error *err)
{
    if (int64_at(row_starts, 0) != 0 || int64_at(row_starts, rows) != (int64_t)count)
        return tsli_fail(err, TSL_ERR_MISMATCH,
                         "row starts run from %" PRId64 " to %" PRId64 ", not from 0 to %zu",
                         int64_at(row_starts, 0), int64_at(row_starts, rows), count);
    for (int64_t row = 0; row < rows; row++) {
        if (int64_at(row_starts, row + 1) < int64_at(row_starts, row))
            return tsli_fail(err, TSL_ERR_RANGE, "row %" PRId64 " ends before it starts", row);
    }
    return TSL_SUCCESS;
}

tsl_status tsl_sparse_from_csr(const int64_t shape[2], tsl_span row_starts, tsl_span columns,
                               tsl_span values, const void *default_value, tsl_array **out,
                               tsl_error *err)
{
    if (!out)
        return tsli_null_argument(err);
    *out = NULL;
    tsli_entries entries = {.dtype = values.dtype, .rank = 2, .shape = shape};
    tsl_status status = tsli_shape_check(2, shape, err);
    if (status == TSL_SUCCESS)
        status = check_spans(shape, row_starts, columns, values, err);
    if (status == TSL_SUCCESS)
        status = check_row_starts(row_starts, shape[0], values.size, err);
    if (status == TSL_SUCCESS)
        status = tsli_entries_reserve(&entries, values.size, err);

    size_t width = tsl_dtype_size(values.dtype);
    for (int64_t i = 0, row = 0; status == TSL_SUCCESS && i < (int64_t)values.size; i++) {
        while (int64_at(row_starts, row + 1) <= i)
            row++;
        status = tsli_entries_add(&entries, (const int64_t[]){row, int64_at(columns, i)},
                                  (const char *)values.data + (size_t)i * width, err);
    }
    if (status == TSL_SUCCESS)
        status = tsli_entries_finish(&entries, default_value, out, err);
    tsli_entries_clear(&entries);
    return status;
}

static void compress(const tsl_array *indices, int64_t rows, int64_t *row_starts, int64_t *columns)
{
    const int64_t *pairs = tsl_array_data(indices);
    int64_t count = indices->shape[0];
    for (int64_t row = 0, i = 0; row <= rows; row++) {
        row_starts[row] = i;
        for (; i < count && pairs[2 * i] == row; i++)
            columns[i] = pairs[2 * i + 1];
    }
}

tsl_status tsl_sparse_to_csr(const tsl_array *sparse, tsl_array **row_starts, tsl_array **columns,
                             tsl_array **values, tsl_error *err)
{
    if (row_starts)
        *row_starts = NULL;
    if (columns)
        *columns = NULL;
    if (values)
        *values = NULL;
    if (!sparse || !row_starts || !columns || !values)
        return tsli_null_argument(err);
    if (sparse->rank != 2)
        return tsli_fail(err, TSL_ERR_UNSUPPORTED, "only a matrix has rows, and the shape is %s",
                         tsli_shape_phrase(sparse->rank, sparse->shape).text);

    tsl_array *indices, *kept, *starts = NULL;
    /* The largest length is refused as too large with or without the 1. */
    int64_t length = TSLI_MIN(sparse->shape[0], INT64_MAX - 1) + 1;
    tsl_status status = tsl_sparse_entries(sparse, &indices, &kept, err);
    if (status == TSL_SUCCESS)
        status = tsli_array_new_unset(TSL_DTYPE_INT64, 1, &length, &starts, err);
    if (status == TSL_SUCCESS)
        status = tsli_array_new_unset(TSL_DTYPE_INT64, 1, kept->shape, columns, err);
    if (status == TSL_SUCCESS)
        compress(indices, sparse->shape[0], tsl_array_data(starts), tsl_array_data(*columns));
    tsl_array_free(indices);
    tsli_handle_finish(starts, status, row_starts);
    return tsli_handle_finish(kept, status, values);
}

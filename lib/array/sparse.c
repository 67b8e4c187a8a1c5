/* Making sparse arrays, and replacing their parts. */
#include "array/entries.h"
#include "array/handle.h"
#include "array/value.h"
#include "base/bytes.h"
#include "base/checked.h"

static tsl_status check_sparse(const tsl_array *array, tsl_error *err)
{
    if (!tsl_array_is_sparse(array))
        return tsli_fail(err, TSL_ERR_UNSUPPORTED, "the array is dense, and not sparse");
    return TSL_SUCCESS;
}

static tsl_status check_replaceable(const tsl_array *array, tsl_error *err)
{
    if (array->selection)
        return tsli_fail(err, TSL_ERR_UNSUPPORTED, "a view of a sparse array is read-only");
    return check_sparse(array, err);
}

static tsl_status check_coordinates(int rank, tsl_span indices, size_t count, tsl_error *err)
{
    size_t needed;
    if (indices.dtype != TSL_DTYPE_INT64)
        return tsli_fail(err, TSL_ERR_MISMATCH, "the indices are %s, and must be int64",
                         tsl_dtype_name(indices.dtype));
    if (tsli_mul_overflows(count, rank, &needed) || indices.size != needed)
        return tsli_fail(err, TSL_ERR_MISMATCH,
                         "%zu values of rank %d do not go with %zu coordinates", count, rank,
                         indices.size);
    return tsli_span_check(indices, err);
}

tsl_status tsl_sparse_new(int rank, const int64_t *shape, tsl_span indices, tsl_span values,
                          const void *default_value, tsl_array **out, tsl_error *err)
{
    if (!out)
        return tsli_null_argument(err);
    *out = NULL;
    tsli_entries entries = {.dtype = values.dtype, .rank = rank, .shape = shape};
    tsl_status status = tsli_shape_check(rank, shape, err);
    if (status == TSL_SUCCESS)
        status = tsli_span_check(values, err);
    if (status == TSL_SUCCESS)
        status = check_coordinates(rank, indices, values.size, err);
    if (status == TSL_SUCCESS)
        status = tsli_entries_reserve(&entries, values.size, err);

    size_t width = tsl_dtype_size(values.dtype);
    for (size_t i = 0; status == TSL_SUCCESS && i < values.size; i++) {
        int64_t index[TSL_MAX_RANK]; /* A span need not be aligned. */
        size_t row = (size_t)rank * sizeof *index;
        if (rank > 0)
            memcpy(index, (const char *)indices.data + i * row, row);
        status = tsli_entries_add(&entries, index, (const char *)values.data + i * width, err);
    }
    if (status == TSL_SUCCESS)
        status = tsli_entries_finish(&entries, default_value, out, err);
    tsli_entries_clear(&entries);
    return status;
}

static tsl_status sift_elements(const tsl_array *array, const void *left_out, tsli_entries *entries,
                                tsl_error *err)
{
    tsl_status status = TSL_SUCCESS;
    int64_t index[TSL_MAX_RANK] = {0};
    for (bool more = tsl_array_size(array) > 0; more && status == TSL_SUCCESS;) {
        const void *value = tsli_array_element(array, index);
        if (!tsli_value_identical(array->dtype, value, left_out))
            status = tsli_entries_add(entries, index, value, err);
        more = tsli_index_advance(array->rank, array->shape, index);
    }
    return status;
}

static tsl_status sift_entries(const tsl_array *sparse, tsli_entries *entries, tsl_error *err)
{
    tsli_coo coo;
    tsl_status status = tsli_sparse_gather(sparse, &coo, err);
    for (int64_t i = 0; status == TSL_SUCCESS && i < coo.values->shape[0]; i++) {
        const int64_t *indices = tsl_array_data(coo.indices);
        const void *value = tsli_array_element(coo.values, &i);
        if (!tsli_value_identical(sparse->dtype, value, tsl_sparse_default(sparse)))
            status = tsli_entries_add(entries, indices + i * sparse->rank, value, err);
    }
    tsli_coo_clear(&coo);
    return status;
}

/* Every old default becomes an entry. Making room first fails at once if they are too many. */
static tsl_status sift_defaults_too(const tsl_array *sparse, const void *left_out,
                                    tsli_entries *entries, tsl_error *err)
{
    tsl_status status = tsli_entries_reserve(entries, (uint64_t)tsl_array_size(sparse), err);
    return status == TSL_SUCCESS ? sift_elements(sparse, left_out, entries, err) : status;
}

tsl_status tsl_sparse_from_dense(const tsl_array *dense, const void *default_value, tsl_array **out,
                                 tsl_error *err)
{
    if (out)
        *out = NULL;
    if (!dense || !out)
        return tsli_null_argument(err);
    const tsli_value zero = {0};
    const void *left_out = default_value ? default_value : &zero;
    tsli_entries entries = {.dtype = dense->dtype, .rank = dense->rank, .shape = dense->shape};

    tsl_status status;
    if (!tsl_array_is_sparse(dense))
        status = sift_elements(dense, left_out, &entries, err);
    else if (tsli_value_identical(dense->dtype, tsl_sparse_default(dense), left_out))
        status = sift_entries(dense, &entries, err);
    else
        status = sift_defaults_too(dense, left_out, &entries, err);
    if (status == TSL_SUCCESS)
        status = tsli_entries_finish(&entries, left_out, out, err);
    tsli_entries_clear(&entries);
    return status;
}

const void *tsl_sparse_default(const tsl_array *sparse)
{
    return sparse ? tsl_array_data(sparse->coo.default_value) : NULL;
}

tsl_status tsl_sparse_set_default(tsl_array *sparse, const void *value, tsl_error *err)
{
    if (!sparse || !value)
        return tsli_null_argument(err);
    tsl_array *replacement;
    tsl_status status = check_replaceable(sparse, err);
    if (status == TSL_SUCCESS)
        status = tsl_array_scalar(sparse->dtype, value, &replacement, err);
    if (status == TSL_SUCCESS) {
        tsl_array_free(sparse->coo.default_value);
        sparse->coo.default_value = replacement;
    }
    return status;
}

tsl_status tsl_sparse_entries(const tsl_array *sparse, tsl_array **indices, tsl_array **values,
                              tsl_error *err)
{
    if (indices)
        *indices = NULL;
    if (values)
        *values = NULL;
    if (!sparse || !indices || !values)
        return tsli_null_argument(err);
    tsli_coo coo = {0};
    tsl_status status = check_sparse(sparse, err);
    if (status == TSL_SUCCESS)
        status = tsli_sparse_gather(sparse, &coo, err);
    *indices = coo.indices;
    *values = coo.values;
    tsl_array_free(coo.default_value);
    return status;
}

/* Parts never change, so sharing them is as good as a copy. */
tsl_status tsli_sparse_assign(tsl_array *target, const tsl_array *source, tsl_error *err)
{
    tsli_coo coo;
    tsl_status status = check_replaceable(target, err);
    if (status == TSL_SUCCESS)
        status = tsli_sparse_gather(source, &coo, err);
    if (status == TSL_SUCCESS) {
        tsli_coo_clear(&target->coo);
        target->coo = coo;
    }
    return status;
}

tsl_status tsli_sparse_cast(const tsl_array *sparse, tsl_dtype dtype, tsl_array **out,
                            uint64_t *overflows, tsl_error *err)
{
    tsli_coo coo, cast = {0};
    uint64_t in_default;
    tsl_status status = tsli_sparse_gather(sparse, &coo, err);
    if (status == TSL_SUCCESS)
        status = tsl_array_cast(coo.values, dtype, &cast.values, overflows, err);
    if (status == TSL_SUCCESS)
        status = tsl_array_cast(coo.default_value, dtype, &cast.default_value, &in_default, err);
    if (status == TSL_SUCCESS) {
        /* As in the dense form, the default counts once for each element that has it. */
        *overflows += in_default * (uint64_t)(tsl_array_size(sparse) - coo.values->shape[0]);
        cast.values->memory->read_only = true;
        cast.indices = tsli_array_retain(coo.indices);
        status = tsli_handle_of_coo(sparse->rank, sparse->shape, &cast, NULL, out, err);
    }
    tsli_coo_clear(&coo);
    tsli_coo_clear(&cast);
    return status;
}

bool tsli_sparse_default_is_zero(const tsl_array *sparse)
{
    static const uint8_t zero[2 * sizeof(double)];
    const void *value = tsl_sparse_default(sparse);
    tsl_dtype dtype = tsl_array_dtype(sparse);
    if (dtype == TSL_DTYPE_STRING)
        return ((const tsl_string *)value)->size == 0;
    return memcmp(value, zero, tsl_dtype_size(dtype)) == 0;
}

#include "array/entries.h"
#include "array/handle.h"
#include "array/value.h"
#include "base/checked.h"

static bool elements_equal(const tsl_array *a, const tsl_array *b)
{
    int64_t size = tsl_array_size(a);
    if (a->contiguous && b->contiguous)
        return tsl_span_equal((tsl_span){a->dtype, a->contiguous, (size_t)size},
                              (tsl_span){b->dtype, b->contiguous, (size_t)size});
    int64_t index[TSL_MAX_RANK] = {0};
    for (bool more = size > 0; more; more = tsli_index_advance(a->rank, a->shape, index)) {
        if (!tsli_value_equal(a->dtype, tsli_array_element(a, index), tsli_array_element(b, index)))
            return false;
    }
    return true;
}

/* The value of entry `*next`, which is then passed, if it is `here`; else the default. */
static const void *take(const tsli_coo *coo, bool here, int64_t *next)
{
    if (!here)
        return coo->default_value->contiguous;
    return coo->values->contiguous + (size_t)(*next)++ * tsli_handle_width(coo->values);
}

static bool entries_equal(const tsl_array *like, const tsli_coo *a, const tsli_coo *b)
{
    const int64_t *a_indices = tsl_array_data(a->indices);
    const int64_t *b_indices = tsl_array_data(b->indices);
    int64_t a_count = a->values->shape[0], b_count = b->values->shape[0];
    int64_t i = 0, j = 0, compared = 0;
    for (; i < a_count || j < b_count; compared++) {
        int order = i == a_count   ? 1
                    : j == b_count ? -1
                                   : tsli_index_compare(like->rank, a_indices + i * like->rank,
                                                        b_indices + j * like->rank);
        if (!tsli_value_equal(like->dtype, take(a, order <= 0, &i), take(b, order >= 0, &j)))
            return false;
    }
    return compared == tsl_array_size(like) ||
           tsli_value_equal(like->dtype, a->default_value->contiguous,
                            b->default_value->contiguous);
}

static tsl_status sparse_equal(const tsl_array *a, const tsl_array *b, bool *equal, tsl_error *err)
{
    tsli_coo a_coo = {0}, b_coo = {0};
    tsl_status status = tsli_sparse_gather(a, &a_coo, err);
    if (status == TSL_SUCCESS)
        status = tsli_sparse_gather(b, &b_coo, err);
    if (status == TSL_SUCCESS)
        *equal = entries_equal(a, &a_coo, &b_coo);
    tsli_coo_clear(&a_coo);
    tsli_coo_clear(&b_coo);
    return status;
}

tsl_status tsl_array_equal(const tsl_array *a, const tsl_array *b, bool *equal, tsl_error *err)
{
    if (!a || !b || !equal)
        return tsli_null_argument(err);
    if (a->dtype != b->dtype || !tsli_shape_equal(a->rank, a->shape, b->rank, b->shape))
        *equal = false;
    else if (tsl_array_is_sparse(a) && tsl_array_is_sparse(b))
        return sparse_equal(a, b, equal, err);
    else
        *equal = elements_equal(a, b);
    return TSL_SUCCESS;
}

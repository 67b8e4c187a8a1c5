/* Reaching elements one at a time. */
#include "array/handle.h"
#include "array/value.h"
#include "base/bytes.h"

bool tsli_index_advance(int rank, const int64_t *shape, int64_t *index)
{
    for (int axis = rank - 1; axis >= 0; axis--) {
        if (++index[axis] < shape[axis])
            return true;
        index[axis] = 0;
    }
    return false;
}

tsl_status tsli_handle_resolve_index(const tsl_array *array, const int64_t *index, int count,
                                     int64_t *out, tsl_error *err)
{
    if (count < 0 || count > array->rank)
        return tsli_fail(err, TSL_ERR_RANGE, "%d coordinates were given for shape %s", count,
                         tsli_shape_phrase(array->rank, array->shape).text);
    for (int axis = 0; axis < count; axis++) {
        out[axis] = index[axis] < 0 ? index[axis] + array->shape[axis] : index[axis];
        if (out[axis] < 0 || out[axis] >= array->shape[axis])
            return tsli_fail(err, TSL_ERR_RANGE, "index %" PRId64 " is outside axis %d of shape %s",
                             index[axis], axis, tsli_shape_phrase(array->rank, array->shape).text);
    }
    return TSL_SUCCESS;
}

const void *tsli_array_element(const tsl_array *array, const int64_t *index)
{
    if (!array->memory)
        return tsli_sparse_element(array, index);
    int64_t offset = 0;
    for (int axis = 0; axis < array->rank; axis++)
        offset += tsli_axis_at(&array->axes[axis], index[axis]);
    return array->data + offset;
}

static tsl_status locate(const tsl_array *array, const int64_t *index, int count,
                         const void **element, tsl_error *err)
{
    if (count != array->rank)
        return tsli_fail(err, TSL_ERR_RANGE, "an element of shape %s has %d coordinates, not %d",
                         tsli_shape_phrase(array->rank, array->shape).text, array->rank, count);
    int64_t position[TSL_MAX_RANK];
    tsl_status status = tsli_handle_resolve_index(array, index, count, position, err);
    if (status == TSL_SUCCESS)
        *element = tsli_array_element(array, position);
    return status;
}

tsl_status tsl_array_get(const tsl_array *array, const int64_t *index, int count, void *value,
                         tsl_error *err)
{
    if (!array || !value || (!index && count > 0))
        return tsli_null_argument(err);
    const void *element;
    tsl_status status = locate(array, index, count, &element, err);
    if (status == TSL_SUCCESS)
        memmove(value, element, tsli_handle_width(array));
    return status;
}

tsl_status tsl_array_set(tsl_array *array, const int64_t *index, int count, const void *value,
                         tsl_error *err)
{
    if (!array || !value || (!index && count > 0))
        return tsli_null_argument(err);
    const void *element;
    tsli_value kept;
    memcpy(&kept, value, tsli_handle_width(array));
    tsl_status status = tsli_handle_check_writable(array, err);
    if (status == TSL_SUCCESS)
        status = locate(array, index, count, &element, err);
    if (status == TSL_SUCCESS)
        status = tsli_handle_keep(array, &kept, 1, err);
    if (status == TSL_SUCCESS)
        memcpy((void *)element, &kept, tsli_handle_width(array));
    return status;
}

tsl_status tsl_array_each(const tsl_array *array, tsl_element_fn visit, void *user, tsl_error *err)
{
    if (!array || !visit)
        return tsli_null_argument(err);
    size_t width = tsli_handle_width(array);
    int64_t index[TSL_MAX_RANK] = {0};
    for (bool more = tsl_array_size(array) > 0; more;) {
        tsli_value aligned; /* The elements of a mapped file may not be. */
        memcpy(&aligned, tsli_array_element(array, index), width);
        more = visit(user, index, &aligned) && tsli_index_advance(array->rank, array->shape, index);
    }
    return TSL_SUCCESS;
}

#include "report/places.h"

#include "array/entries.h"
#include "base/bytes.h"
#include "base/checked.h"

void tsli_place_keep_first(tsli_place *place, int rank, const int64_t *at)
{
    if (!place->found || tsli_index_compare(rank, at, place->at) < 0)
        tsli_copy_bytes(place->at, at, (size_t)rank * sizeof *at);
    place->found = true;
}

tsl_status tsli_regions_each(const tsl_tensor *tensor, tsli_region_fn visit, void *context,
                             tsl_error *err)
{
    int rank = tensor->rank;
    tsli_axis axes[TSL_MAX_RANK];
    if (tsli_shape_count(rank, tensor->shape) == 0)
        return TSL_SUCCESS;
    if (tsli_tensor_check_cover(tensor, NULL, NULL) == TSL_SUCCESS) {
        for (int axis = 0; axis < rank; axis++)
            axes[axis] = tsli_axis_run(0, tensor->shape[axis]);
        return visit(context, axes, err);
    }

    tsl_status status = TSL_SUCCESS;
    for (size_t i = 0; i < tensor->boxes->count && status == TSL_SUCCESS; i++) {
        tsli_axes_of_box(rank, tsli_boxes_at(tensor->boxes, i), axes);
        if (tsli_axes_count(rank, axes) == 0)
            continue;
        status = tsli_tensor_check_cover(tensor, axes, err);
        if (status == TSL_SUCCESS)
            status = visit(context, axes, err);
    }
    return status;
}

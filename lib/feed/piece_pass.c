#include "feed/piece_pass.h"

#include "base/dtype.h"
#include "catalog/ranges.h"

void tsli_pass_layouts(const tsli_piece_pass *pass, const tsli_window *window, tsli_layout *to,
                       tsli_layout *from)
{
    const int rank = pass->tensor->rank;
    tsl_extent box[TSL_MAX_RANK];
    int64_t shape[TSL_MAX_RANK];
    tsli_axis axes[TSL_MAX_RANK];
    tsl_tensor_piece_box(pass->tensor, pass->index, box);
    to->data = window->to.data;
    to->rank = rank;
    for (int axis = 0; axis < rank; axis++) {
        int stored = pass->piece->column_major ? rank - 1 - axis : axis;
        shape[stored] = box[axis].length;
        axes[stored] = window->axes[axis];
        to->axes[stored] = window->to.axes[axis];
    }
    tsli_ranges_layout(rank, shape, axes, tsl_dtype_size(pass->tensor->dtype), from);
}

void tsli_pass_mend(const tsli_piece_pass *pass, void *values, size_t count)
{
    const tsl_dtype dtype = pass->tensor->dtype;
    if (pass->piece->big_endian && !pass->piece->encoding)
        tsli_dtype_swap(dtype, values, count);
    if (tsli_dtype_needs_tidying(dtype))
        tsli_dtype_tidy(dtype, values, count);
}

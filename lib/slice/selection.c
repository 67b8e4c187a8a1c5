/* Arithmetic on the positions of axes, and combining two selections into one. */
#include "slice/selection.h"

#include "base/checked.h"

int64_t tsli_axis_count_below(const tsli_axis *axis, int64_t position)
{
    if (axis->count == 0 || position <= tsli_axis_at(axis, 0))
        return 0;
    if (position > tsli_axis_at(axis, axis->count - 1))
        return axis->count;
    if (!axis->table)
        return axis->step == 1 ? position - axis->start
                               : (position - axis->start - 1) / axis->step + 1;
    int64_t low = 0;
    int64_t high = axis->count;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (tsli_axis_at(axis, middle) < position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int64_t tsli_axis_find(const tsli_axis *axis, int64_t position)
{
    const int64_t item = tsli_axis_count_below(axis, position);
    return item < axis->count && tsli_axis_at(axis, item) == position ? item : -1;
}

bool tsli_axes_hold(int rank, const tsli_axis *axes, const int64_t *index)
{
    for (int axis = 0; axis < rank; axis++) {
        const tsli_axis *each = &axes[axis];
        const bool is_run = !each->table && each->step == 1;
        if (is_run ? index[axis] < each->start || index[axis] - each->start >= each->count
                   : tsli_axis_find(each, index[axis]) < 0)
            return false;
    }
    return true;
}

tsl_status tsli_axis_compose(const tsli_axis *outer, const tsli_axis *inner, tsli_arena *tables,
                             tsli_axis *out, tsl_error *err)
{
    if (inner->count <= 1) {
        int64_t position = inner->count > 0 ? tsli_axis_at(outer, tsli_axis_at(inner, 0)) : 0;
        *out = tsli_axis_run(position, inner->count);
    } else if (!outer->table) {
        *out = (tsli_axis){inner->count, outer->start + outer->step * inner->start,
                           outer->step * inner->step, inner->table};
    } else if (!inner->table && inner->step == 1) {
        *out = tsli_axis_part(outer, inner->start, inner->count);
    } else {
        int64_t *table = tsli_arena_items(tables, (size_t)inner->count, sizeof *table);
        if (!table)
            return tsli_no_memory(err);
        for (int64_t k = 0; k < inner->count; k++)
            table[k] = outer->table[tsli_axis_at(inner, k)];
        *out = (tsli_axis){inner->count, outer->start, outer->step, table};
    }
    return TSL_SUCCESS;
}

int64_t tsli_axes_count(int rank, const tsli_axis *axes)
{
    int64_t count = 1;
    for (int axis = 0; axis < rank; axis++) {
        if (tsli_mul_overflows(count, axes[axis].count, &count))
            count = INT64_MAX;
    }
    return count;
}

void tsli_axes_or_all(int rank, const int64_t *shape, const tsli_axis *axes, tsli_axis *out)
{
    for (int axis = 0; axis < rank; axis++)
        out[axis] = axes ? axes[axis] : tsli_axis_run(0, shape[axis]);
}

void tsli_axes_of_box(int rank, const tsl_extent *box, tsli_axis *axes)
{
    for (int axis = 0; axis < rank; axis++)
        axes[axis] = tsli_axis_run(box[axis].start, box[axis].length);
}

static tsl_extent bounds_of(const tsli_axis *axis)
{
    if (axis->count == 0)
        return (tsl_extent){axis->table ? 0 : axis->start, 0, true};
    int64_t low = tsli_axis_at(axis, 0);
    int64_t high = low;
    for (int64_t k = axis->table ? 1 : axis->count - 1; k < axis->count; k++) {
        int64_t position = tsli_axis_at(axis, k);
        low = TSLI_MIN(low, position);
        high = TSLI_MAX(high, position);
    }
    return (tsl_extent){low, high - low + 1, true};
}

void tsli_axes_bounds(int rank, const tsli_axis *axes, tsl_extent *box)
{
    for (int axis = 0; axis < rank; axis++)
        box[axis] = bounds_of(&axes[axis]);
}

void tsli_coordinates_of(int rank, const tsli_axis *axes, int64_t ordinal, int64_t *at)
{
    for (int axis = rank - 1; axis > 0; axis--) {
        const int64_t outer = ordinal / axes[axis].count;
        at[axis] = tsli_axis_at(&axes[axis], ordinal - outer * axes[axis].count);
        ordinal = outer;
    }
    if (rank > 0)
        at[0] = tsli_axis_at(&axes[0], ordinal);
}

void tsli_selection_of_axes(int rank, const tsli_axis *axes, tsli_selection *out)
{
    out->rank = rank;
    out->result_rank = rank;
    for (int axis = 0; axis < rank; axis++) {
        out->axes[axis] = axes[axis];
        out->result_shape[axis] = axes[axis].count;
        out->source_axis[axis] = axis;
    }
}

tsl_status tsli_selection_compose(const tsli_selection *outer, const tsli_selection *inner,
                                  tsli_arena *tables, tsli_selection *out, tsl_error *err)
{
    tsli_selection composed = *outer;
    for (int middle = 0; middle < outer->result_rank; middle++) {
        int source = outer->source_axis[middle];
        if (source == TSLI_NEW_AXIS)
            continue;
        tsl_status status = tsli_axis_compose(&outer->axes[source], &inner->axes[middle], tables,
                                              &composed.axes[source], err);
        if (status != TSL_SUCCESS)
            return status;
    }
    composed.result_rank = inner->result_rank;
    for (int axis = 0; axis < inner->result_rank; axis++) {
        int middle = inner->source_axis[axis];
        composed.result_shape[axis] = inner->result_shape[axis];
        composed.source_axis[axis] =
            middle == TSLI_NEW_AXIS ? TSLI_NEW_AXIS : outer->source_axis[middle];
    }
    *out = composed;
    return TSL_SUCCESS;
}

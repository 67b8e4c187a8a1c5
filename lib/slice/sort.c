/* Putting positions in ascending order, so that a file is read forwards and each part once. */
#include <string.h>

#include "base/memory.h"
#include "base/radix.h"
#include "slice/window.h"

static bool ascends(const tsli_axis *axis)
{
    if (!axis->table)
        return axis->count <= 1 || axis->step > 0;
    for (int64_t k = 1; k < axis->count; k++) {
        if (tsli_axis_at(axis, k) <= tsli_axis_at(axis, k - 1))
            return false;
    }
    return true;
}

bool tsli_axes_ascend(int rank, const tsli_axis *axes)
{
    for (int axis = 0; axis < rank; axis++) {
        if (!ascends(&axes[axis]))
            return false;
    }
    return true;
}

static tsli_axis reversed(const tsli_axis *axis)
{
    return (tsli_axis){axis->count, tsli_axis_at(axis, axis->count - 1), -axis->step, NULL};
}

/* An axis in ascending order, and how its items relate to those of the original. */
typedef struct sorted_axis {
    tsli_axis positions;
    tsli_axis items;     /* The first item that has each position. */
    tsli_axis repeats;   /* The other items... */
    tsli_axis originals; /* ...and the first with the same position as each. */
} sorted_axis;

static tsl_status sort_table(const tsli_axis *axis, tsli_arena *tables, sorted_axis *out,
                             tsl_error *err)
{
    size_t count = (size_t)axis->count;
    tsli_keyed *room = tsli_alloc_items(count, 2 * sizeof *room);
    int64_t *left = room ? tsli_arena_items(tables, count, 2 * sizeof *left) : NULL;
    if (!left) {
        free(room);
        return tsli_no_memory(err);
    }
    /* Distinct items fill both tables from the front, and repeats from the back. */
    int64_t *right = left + count;
    for (int64_t k = 0; k < axis->count; k++)
        room[k] = (tsli_keyed){tsli_axis_at(axis, k), k};
    const tsli_keyed *items = tsli_radix_sort(room, room + count, count);
    size_t distinct = 0;
    size_t back = count;
    for (size_t i = 0; i < count; i++) {
        if (distinct > 0 && items[i].key == left[distinct - 1]) {
            left[--back] = items[i].item;
            right[back] = right[distinct - 1];
        } else {
            left[distinct] = items[i].key;
            right[distinct++] = items[i].item;
        }
    }
    free(room);
    int64_t repeats = (int64_t)(count - distinct);
    *out = (sorted_axis){{(int64_t)distinct, 0, 1, left},
                         {(int64_t)distinct, 0, 1, right},
                         {repeats, 0, 1, left + back},
                         {repeats, 0, 1, right + back}};
    return TSL_SUCCESS;
}

static tsl_status sort_axis(const tsli_axis *axis, tsli_arena *tables, sorted_axis *out,
                            tsl_error *err)
{
    *out = (sorted_axis){.positions = *axis, .items = tsli_axis_run(0, axis->count)};
    if (ascends(axis))
        return TSL_SUCCESS;
    if (axis->table || axis->step == 0)
        return sort_table(axis, tables, out, err);
    out->positions = reversed(axis);
    out->items = reversed(&out->items);
    return TSL_SUCCESS;
}

tsl_status tsli_axes_sort(int rank, const tsli_axis *axes, tsli_arena *tables, tsli_axis *out,
                          tsl_error *err)
{
    for (int axis = 0; axis < rank; axis++) {
        sorted_axis sorted;
        tsl_status status = sort_axis(&axes[axis], tables, &sorted, err);
        if (status != TSL_SUCCESS)
            return status;
        out[axis] = sorted.positions;
    }
    return TSL_SUCCESS;
}

static tsl_status copy_repeats(const tsli_layout *layout, int axis, const sorted_axis *sorted,
                               size_t width, tsli_arena *tables, tsl_error *err)
{
    tsli_layout to = *layout;
    tsli_layout from = *layout;
    const tsli_axis *offsets = &layout->axes[axis];
    tsl_status status = tsli_axis_compose(offsets, &sorted->repeats, tables, &to.axes[axis], err);
    if (status == TSL_SUCCESS)
        status = tsli_axis_compose(offsets, &sorted->originals, tables, &from.axes[axis], err);
    if (status == TSL_SUCCESS)
        tsli_layout_copy(&to, &from, width);
    return status;
}

tsl_status tsli_window_fill_sorted(const tsli_window *window, size_t width, tsli_window_fn fill,
                                   void *context, tsl_error *err)
{
    const int rank = window->to.rank;
    if (tsli_axes_ascend(rank, window->axes))
        return fill(context, window, err);

    tsli_arena tables = {0};
    sorted_axis *sorted = tsli_arena_items(&tables, (size_t)rank, sizeof *sorted);
    tsl_status status = sorted ? TSL_SUCCESS : tsli_no_memory(err);
    tsli_window ascending;
    tsli_window_assign(&ascending, window);
    for (int axis = 0; axis < rank && status == TSL_SUCCESS; axis++) {
        status = sort_axis(&window->axes[axis], &tables, &sorted[axis], err);
        ascending.axes[axis] = sorted[axis].positions;
        if (status == TSL_SUCCESS)
            status = tsli_axis_compose(&window->to.axes[axis], &sorted[axis].items, &tables,
                                       &ascending.to.axes[axis], err);
    }
    if (status == TSL_SUCCESS)
        status = fill(context, &ascending, err);

    /* Each pass widens the filled part to the whole of one more axis. */
    for (int axis = 0; axis < rank && status == TSL_SUCCESS; axis++) {
        ascending.to.axes[axis] = window->to.axes[axis];
        if (sorted[axis].repeats.count > 0)
            status = copy_repeats(&ascending.to, axis, &sorted[axis], width, &tables, err);
    }
    tsli_arena_clear(&tables);
    return status;
}

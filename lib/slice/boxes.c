/*
 * Searching a set of boxes. A list is kept in a balanced tree: each node has the bounding box of
 * half of its parent's boxes, so a search skips every node that it does not touch. A grid needs
 * only division.
 */
#include "slice/boxes.h"

#include "base/memory.h"
#include "base/random.h"
#include "base/shape.h"
#include "slice/window.h"

enum { LEAF_BOXES = 8 };

/* Node n has children 2n + 1 and 2n + 2, which split its range of `order` in the middle. */
struct tsli_box_tree {
    uint32_t *order;
    tsl_extent *bounds; /* `rank` per node. */
};

typedef struct keyed {
    int64_t start;
    uint32_t index;
} keyed;

typedef struct builder {
    const tsli_boxes *boxes;
    struct tsli_box_tree *tree;
    keyed *items;
    uint64_t random;
} builder;

/* Quickselect: moves the boxes that start earliest to before `middle`, in no particular order. */
static void split_at(builder *b, ptrdiff_t low, ptrdiff_t middle, ptrdiff_t high)
{
    keyed *items = b->items;
    for (high--; low < high;) {
        int64_t pivot = items[low + (ptrdiff_t)tsli_pick(&b->random, (size_t)(high - low))].start;
        ptrdiff_t left = low;
        ptrdiff_t right = high;
        while (left <= right) {
            while (items[left].start < pivot)
                left++;
            while (items[right].start > pivot)
                right--;
            if (left <= right) {
                keyed moved = items[left];
                items[left++] = items[right];
                items[right--] = moved;
            }
        }
        if (middle <= right)
            high = right;
        else if (middle >= left)
            low = left;
        else
            return;
    }
}

/* Bounds a node, and returns the axis along which most of its boxes lie side by side. */
static int bound_node(const builder *b, size_t low, size_t high, tsl_extent *bounds)
{
    int best_axis = 0;
    double best_abreast = 0;
    for (int axis = 0; axis < b->boxes->rank; axis++) {
        int64_t start = INT64_MAX;
        int64_t end = 0;
        double total_length = 1;
        for (size_t i = low; i < high; i++) {
            tsl_extent extent = tsli_boxes_at(b->boxes, b->items[i].index)[axis];
            start = TSLI_MIN(start, extent.start);
            end = TSLI_MAX(end, extent.start + extent.length);
            total_length += (double)extent.length;
        }
        bounds[axis] = (tsl_extent){start, end - start, true};
        double abreast = (double)(end - start) / total_length;
        if (abreast > best_abreast) {
            best_abreast = abreast;
            best_axis = axis;
        }
    }
    return best_axis;
}

static void build_node(builder *b, size_t node, size_t low, size_t high)
{
    int axis = bound_node(b, low, high, b->tree->bounds + node * (size_t)b->boxes->rank);
    if (high - low <= LEAF_BOXES)
        return;
    for (size_t i = low; i < high; i++)
        b->items[i].start = tsli_boxes_at(b->boxes, b->items[i].index)[axis].start;
    size_t middle = low + (high - low) / 2;
    split_at(b, (ptrdiff_t)low, (ptrdiff_t)middle, (ptrdiff_t)high);
    build_node(b, 2 * node + 1, low, middle);
    build_node(b, 2 * node + 2, middle, high);
}

static tsl_status build_tree(tsli_arena *arena, tsli_boxes *boxes, tsl_error *err)
{
    size_t leaves = 1;
    while (leaves * LEAF_BOXES < boxes->count)
        leaves *= 2;
    builder b = {.boxes = boxes, .tree = tsli_arena_alloc(arena, sizeof *b.tree)};
    if (!b.tree)
        return tsli_no_memory(err);
    b.tree->order = tsli_arena_items(arena, boxes->count, sizeof(uint32_t));
    b.tree->bounds = tsli_arena_items(arena, 2 * leaves, (size_t)boxes->rank * sizeof(tsl_extent));
    b.items =
        b.tree->order && b.tree->bounds ? tsli_alloc_items(boxes->count, sizeof(keyed)) : NULL;
    if (!b.items)
        return tsli_no_memory(err);

    for (size_t i = 0; i < boxes->count; i++)
        b.items[i].index = (uint32_t)i;
    build_node(&b, 0, 0, boxes->count);
    for (size_t i = 0; i < boxes->count; i++)
        b.tree->order[i] = b.items[i].index;
    free(b.items);
    boxes->tree = b.tree;
    return TSL_SUCCESS;
}

tsl_status tsli_boxes_new(tsli_arena *arena, int rank, const tsl_extent *extents, size_t count,
                          const tsli_boxes **out, tsl_error *err)
{
    static const tsl_extent no_extents[1];
    *out = NULL;
    if (count > TSL_MAX_TENSORS)
        return tsli_fail(err, TSL_ERR_LIMIT, "it has more than %d slices", TSL_MAX_TENSORS);
    tsli_boxes *boxes = tsli_arena_alloc(arena, sizeof *boxes);
    if (!boxes)
        return tsli_no_memory(err);
    *boxes = (tsli_boxes){.rank = rank, .count = count, .extents = extents ? extents : no_extents};
    for (size_t i = 0; i < count; i++) {
        if (tsli_add_overflows(boxes->held, tsli_box_count(rank, tsli_boxes_at(boxes, i)),
                               &boxes->held))
            boxes->held = INT64_MAX;
    }
    tsl_status status =
        count > LEAF_BOXES && rank > 0 ? build_tree(arena, boxes, err) : TSL_SUCCESS;
    if (status == TSL_SUCCESS)
        *out = boxes;
    return status;
}

struct tsli_grid_axis {
    int64_t length; /* Of the whole shape. */
    int64_t cell;   /* The length of each cell but the last. */
    size_t cells;
};

tsl_status tsli_boxes_new_grid(tsli_arena *arena, int rank, const int64_t *shape,
                               const int64_t *cell, const tsli_boxes **out, tsl_error *err)
{
    *out = NULL;
    tsli_boxes *boxes = tsli_arena_alloc(arena, sizeof *boxes);
    struct tsli_grid_axis *grid = tsli_arena_items(arena, (size_t)TSLI_MAX(rank, 1), sizeof *grid);
    if (!boxes || !grid)
        return tsli_no_memory(err);
    *boxes =
        (tsli_boxes){.rank = rank, .count = 1, .held = tsli_shape_count(rank, shape), .grid = grid};
    for (int axis = 0; axis < rank; axis++) {
        const int64_t cells = shape[axis] / cell[axis] + (shape[axis] % cell[axis] != 0);
        if (tsli_mul_overflows(boxes->count, cells, &boxes->count))
            return tsli_fail(err, TSL_ERR_LIMIT, "it has too many slices to count");
        grid[axis] = (struct tsli_grid_axis){shape[axis], cell[axis], (size_t)cells};
    }
    *out = boxes;
    return TSL_SUCCESS;
}

static tsl_extent cell_extent(const struct tsli_grid_axis *axis, size_t cell)
{
    const int64_t start = (int64_t)cell * axis->cell;
    return (tsl_extent){start, TSLI_MIN(axis->cell, axis->length - start), true};
}

const tsl_extent *tsli_grid_box(const tsli_boxes *grid, size_t index, tsl_extent *out)
{
    for (int axis = grid->rank - 1; axis >= 0; axis--) {
        out[axis] = cell_extent(&grid->grid[axis], index % grid->grid[axis].cells);
        index /= grid->grid[axis].cells;
    }
    return out;
}

typedef struct search {
    const tsli_boxes *boxes;
    const tsli_axis *axes;
    tsli_box_hit_fn visit;
    void *context;
} search;

static bool axis_touches(const tsli_axis *axis, int64_t start, int64_t end)
{
    /* Every step of a search comes here, and nearly always with a plain run. */
    if (!axis->table && axis->step == 1)
        return TSLI_MAX(start, axis->start) < TSLI_MIN(end, axis->start + axis->count);
    return tsli_axis_count_below(axis, start) != tsli_axis_count_below(axis, end);
}

bool tsli_axes_touch(int rank, const tsli_axis *axes, const tsl_extent *box)
{
    for (int axis = 0; axis < rank; axis++) {
        if (!axis_touches(&axes[axis], box[axis].start, box[axis].start + box[axis].length))
            return false;
    }
    return true;
}

static bool search_node(const search *s, size_t node, size_t low, size_t high)
{
    const struct tsli_box_tree *tree = s->boxes->tree;
    const int rank = s->boxes->rank;
    if (tree && !tsli_axes_touch(rank, s->axes, tree->bounds + node * (size_t)rank))
        return true;
    if (tree && high - low > LEAF_BOXES) {
        size_t middle = low + (high - low) / 2;
        return search_node(s, 2 * node + 1, low, middle) &&
               search_node(s, 2 * node + 2, middle, high);
    }
    for (size_t i = low; i < high; i++) {
        size_t index = tree ? tree->order[i] : i;
        if (tsli_axes_touch(rank, s->axes, tsli_boxes_at(s->boxes, index)) &&
            !s->visit(s->context, index))
            return false;
    }
    return true;
}

/* Jumps from one touched cell to the next. `outer` numbers the cell on the axes before `axis`. */
static bool search_grid(const search *s, int axis, size_t outer)
{
    if (axis >= s->boxes->rank)
        return s->visit(s->context, outer);
    const struct tsli_grid_axis *grid = &s->boxes->grid[axis];
    const tsli_axis *wanted = &s->axes[axis];
    const int64_t end = tsli_axis_count_below(wanted, grid->length);
    for (int64_t item = tsli_axis_count_below(wanted, 0); item < end;) {
        const size_t cell = (size_t)(tsli_axis_at(wanted, item) / grid->cell);
        if (!search_grid(s, axis + 1, outer * grid->cells + cell))
            return false;
        const tsl_extent extent = cell_extent(grid, cell);
        item = tsli_axis_count_below(wanted, extent.start + extent.length);
    }
    return true;
}

void tsli_boxes_search(const tsli_boxes *boxes, const tsli_axis *axes, tsli_box_hit_fn visit,
                       void *context)
{
    const search s = {boxes, axes, visit, context};
    if (!boxes->grid)
        search_node(&s, 0, 0, boxes->count);
    else if (tsli_axes_count(boxes->rank, axes) > 0)
        search_grid(&s, 0, 0);
}

typedef struct overlap {
    size_t own;
    size_t other;
} overlap;

static bool note_other(void *context, size_t index)
{
    overlap *found = context;
    found->other = index;
    return index == found->own;
}

bool tsli_boxes_find_overlap(const tsli_boxes *boxes, size_t index, const tsli_axis *axes,
                             size_t *other)
{
    tsli_axis within[TSL_MAX_RANK];
    overlap found = {index, index};
    if (tsli_axes_clip(boxes->rank, axes, tsli_boxes_at(boxes, index), within))
        tsli_boxes_search(boxes, within, note_other, &found);
    *other = found.other;
    return found.other != index;
}

typedef struct collector {
    tsli_box_list *list;
    size_t among;
    tsl_status status;
    tsl_error *err;
} collector;

static bool collect(void *context, size_t index)
{
    collector *c = context;
    if (index < c->among)
        c->status = tsli_box_list_add(c->list, index, c->err);
    return c->status == TSL_SUCCESS;
}

tsl_status tsli_box_list_add(tsli_box_list *list, size_t index, tsl_error *err)
{
    tsl_status status =
        tsli_grow(&list->indices, &list->capacity, list->count + 1, sizeof *list->indices, err);
    if (status == TSL_SUCCESS)
        list->indices[list->count++] = index;
    return status;
}

static int compare_indices(const void *a, const void *b)
{
    return TSLI_COMPARE(*(const size_t *)a, *(const size_t *)b);
}

tsl_status tsli_boxes_collect(const tsli_boxes *boxes, size_t among, const tsli_axis *axes,
                              tsli_box_list *list, tsl_error *err)
{
    collector c = {list, among, TSL_SUCCESS, err};
    list->count = 0;
    tsli_boxes_search(boxes, axes, collect, &c);
    if (list->count > 1)
        qsort(list->indices, list->count, sizeof *list->indices, compare_indices);
    return c.status;
}

static bool take_hit(void *found, size_t index)
{
    *(size_t *)found = index;
    return false;
}

static bool box_holds(int rank, const tsl_extent *box, const int64_t *position)
{
    bool holds = true;
    for (int axis = 0; axis < rank; axis++)
        holds &= (uint64_t)position[axis] - (uint64_t)box[axis].start < (uint64_t)box[axis].length;
    return holds;
}

/* This is asked for each entry of a sparse tensor, so a few boxes are simply tried in turn. */
bool tsli_boxes_find(const tsli_boxes *boxes, const int64_t *position, size_t *index)
{
    if (!boxes->grid && boxes->count <= LEAF_BOXES) {
        size_t found = 0;
        while (found < boxes->count &&
               !box_holds(boxes->rank, boxes->extents + found * (size_t)boxes->rank, position))
            found++;
        if (index)
            *index = found < boxes->count ? found : SIZE_MAX;
        return found < boxes->count;
    }
    tsli_axis axes[TSL_MAX_RANK];
    for (int axis = 0; axis < boxes->rank; axis++)
        axes[axis] = tsli_axis_run(position[axis], 1);
    size_t found = SIZE_MAX;
    tsli_boxes_search(boxes, axes, take_hit, &found);
    if (index)
        *index = found;
    return found != SIZE_MAX;
}

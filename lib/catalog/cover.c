/* Gaps and overlaps among a tensor's pieces. */
#include "base/checked.h"
#include "catalog/catalog.h"
#include "slice/window.h"

typedef struct tally {
    const tsli_boxes *boxes;
    const tsli_axis *axes;
    int64_t held;
    bool overlaps;
    size_t first;
    size_t second;
} tally;

static bool tally_box(void *context, size_t index)
{
    tally *t = context;
    tsli_axis within[TSL_MAX_RANK];
    tsli_axes_clip(t->boxes->rank, t->axes, tsli_boxes_at(t->boxes, index), within);
    if (tsli_add_overflows(t->held, tsli_axes_count(t->boxes->rank, within), &t->held))
        t->held = INT64_MAX;
    t->first = index;
    t->overlaps = tsli_boxes_find_overlap(t->boxes, index, t->axes, &t->second);
    return !t->overlaps;
}

typedef struct first_gap {
    int rank;
    bool found;
    tsli_phrase box;
} first_gap;

static bool note_gap(void *context, const tsl_extent *box)
{
    first_gap *gap = context;
    gap->found = true;
    gap->box = tsli_box_phrase(gap->rank, box);
    return false;
}

static tsl_status check_no_gap(const tsl_tensor *tensor, const tsli_axis *axes, tsl_error *err)
{
    first_gap gap = {.rank = tensor->rank};
    tsl_status status =
        tsli_boxes_gaps(tensor->boxes, tensor->boxes->count, axes, note_gap, &gap, err);
    if (status != TSL_SUCCESS || !gap.found)
        return status;
    const char *missing = tensor->reader ? tensor->reader->missing_shard : NULL;
    if (missing)
        return tsli_fail(err, TSL_ERR_INCOMPLETE, "no stored slice holds %s, and %s is missing",
                         gap.box.text, missing);
    return tsli_fail(err, TSL_ERR_INCOMPLETE, "it has a gap: no stored slice holds %s",
                     gap.box.text);
}

tsl_status tsli_tensor_check_cover(const tsl_tensor *tensor, const tsli_axis *axes, tsl_error *err)
{
    if (tsli_tensor_is_whole(tensor))
        return TSL_SUCCESS;
    tsli_axis wanted[TSL_MAX_RANK];
    tsli_axes_or_all(tensor->rank, tensor->shape, axes, wanted);
    tally t = {.boxes = tensor->boxes, .axes = wanted};
    tsli_boxes_search(t.boxes, t.axes, tally_box, &t);

    tsl_status status = TSL_SUCCESS;
    if (t.overlaps)
        status = tsli_fail(err, TSL_ERR_CONFLICT, "its stored slices %s and %s overlap",
                           tsli_box_phrase(tensor->rank, tsli_boxes_at(t.boxes, t.first)).text,
                           tsli_box_phrase(tensor->rank, tsli_boxes_at(t.boxes, t.second)).text);
    else if (t.held == INT64_MAX || t.held != tsli_axes_count(tensor->rank, t.axes))
        status = check_no_gap(tensor, t.axes, err);
    if (tensor->reader && *tensor->reader->path)
        return tsli_add_context(err, status, "tensor %s in %s", tsli_quote(tensor->name).text,
                                tensor->reader->path);
    return tsli_in_tensor(err, status, tensor);
}

typedef struct fault_walk {
    const tsli_boxes *boxes;
    tsl_cover_fn visit;
    void *user;
    bool going;
    size_t piece;
} fault_walk;

static bool visit_gap(void *context, const tsl_extent *gap)
{
    fault_walk *w = context;
    return w->going = w->visit(w->user, TSL_COVER_GAP, gap);
}

static bool visit_if_earlier(void *context, size_t other)
{
    fault_walk *w = context;
    if (other >= w->piece)
        return true;
    tsl_extent shared[TSL_MAX_RANK];
    const tsl_extent *a = tsli_boxes_at(w->boxes, w->piece);
    const tsl_extent *b = tsli_boxes_at(w->boxes, other);
    for (int axis = 0; axis < w->boxes->rank; axis++) {
        int64_t start = TSLI_MAX(a[axis].start, b[axis].start);
        int64_t end = TSLI_MIN(a[axis].start + a[axis].length, b[axis].start + b[axis].length);
        shared[axis] = (tsl_extent){start, end - start, true};
    }
    w->going = w->visit(w->user, TSL_COVER_OVERLAP, shared);
    return false;
}

tsl_status tsl_tensor_cover_faults(const tsl_tensor *tensor, tsl_cover_fn visit, void *user,
                                   tsl_error *err)
{
    if (!tensor || !visit)
        return tsli_null_argument(err);
    if (tsli_tensor_is_whole(tensor))
        return TSL_SUCCESS;
    fault_walk w = {tensor->boxes, visit, user, true, 0};
    tsli_axis axes[TSL_MAX_RANK];
    tsli_axes_or_all(tensor->rank, tensor->shape, NULL, axes);
    tsl_status status = tsli_boxes_gaps(w.boxes, w.boxes->count, axes, visit_gap, &w, err);
    for (; status == TSL_SUCCESS && w.going && w.piece < w.boxes->count; w.piece++) {
        tsli_axes_of_box(tensor->rank, tsli_boxes_at(w.boxes, w.piece), axes);
        tsli_boxes_search(w.boxes, axes, visit_if_earlier, &w);
    }
    return status;
}

/* Making tensors of the chunks that one or more of a Distributed Checkpoint's files describe. */
#include "base/checked.h"
#include "base/memory.h"
#include "base/shape.h"
#include "base/text.h"
#include "format/pytorch/dcp.h"

tsl_status tsli_dcp_offer_add(tsli_dcp_offers *offers, const tsli_dcp_offer *offer, tsl_error *err)
{
    if (offers->count == TSL_MAX_TENSORS)
        return tsli_fail(err, TSL_ERR_LIMIT, "it has more than the limit of %d chunks",
                         TSL_MAX_TENSORS);
    tsl_status status =
        tsli_grow(&offers->items, &offers->capacity, offers->count + 1, sizeof *offer, err);
    if (status != TSL_SUCCESS)
        return status;
    offers->items[offers->count] = *offer;
    offers->items[offers->count].arrival = offers->count;
    offers->count++;
    return TSL_SUCCESS;
}

void tsli_dcp_offers_clear(tsli_dcp_offers *offers)
{
    free(offers->items);
    tsli_arena_clear(&offers->arena);
}

/* Offers without a chunk come last. */
static int compare_boxes(const tsli_dcp_offer *a, const tsli_dcp_offer *b)
{
    if (!a->box || !b->box)
        return TSLI_COMPARE(!a->box, !b->box);
    if (a->entry->rank != b->entry->rank)
        return TSLI_COMPARE(a->entry->rank, b->entry->rank);
    for (int axis = 0; axis < a->entry->rank; axis++) {
        if (a->box[axis].start != b->box[axis].start)
            return TSLI_COMPARE(a->box[axis].start, b->box[axis].start);
        if (a->box[axis].length != b->box[axis].length)
            return TSLI_COMPARE(a->box[axis].length, b->box[axis].length);
    }
    return 0;
}

static bool is_out_of_reach(const tsli_dcp_offer *offer)
{
    return offer->box && tsli_file_errno(offer->piece.segment->file) != 0;
}

/* Of replicas, the first whose file is there comes first. */
static int compare_offers(const void *left, const void *right)
{
    const tsli_dcp_offer *a = left;
    const tsli_dcp_offer *b = right;
    int order = a->entry == b->entry ? 0 : tsli_string_compare(a->entry->name, b->entry->name);
    if (order == 0)
        order = compare_boxes(a, b);
    if (order == 0)
        order = TSLI_COMPARE(is_out_of_reach(a), is_out_of_reach(b));
    return order != 0 ? order : TSLI_COMPARE(a->arrival, b->arrival);
}

static tsl_status check_alike(const tsli_dcp_entry *a, const tsli_dcp_entry *b, tsl_error *err)
{
    const bool have_shapes = a->shape && b->shape;
    if (have_shapes && !tsli_shape_equal(a->rank, a->shape, b->rank, b->shape))
        return tsli_fail(err, TSL_ERR_CONFLICT, "it has the shape %s in %s, but %s in %s",
                         tsli_shape_phrase(a->rank, a->shape).text, tsli_file_path(a->file),
                         tsli_shape_phrase(b->rank, b->shape).text, tsli_file_path(b->file));
    if (a->dtype != b->dtype || a->rank != b->rank)
        return tsli_fail(err, TSL_ERR_CONFLICT, "it is %s with %d axes in %s, but %s with %d in %s",
                         tsl_dtype_name(a->dtype), a->rank, tsli_file_path(a->file),
                         tsl_dtype_name(b->dtype), b->rank, tsli_file_path(b->file));
    return TSL_SUCCESS;
}

/* The shape that a file declares or, if none does, the smallest that holds every chunk. */
static tsl_status find_shape(const tsli_dcp_offer *offers, size_t count, int64_t *shape,
                             tsl_error *err)
{
    const tsli_dcp_entry *model = offers->entry;
    memset(shape, 0, TSL_MAX_RANK * sizeof *shape);
    for (size_t i = 0; i < count; i++) {
        tsl_status status = check_alike(model, offers[i].entry, err);
        if (status != TSL_SUCCESS)
            return status;
        if (offers[i].entry->shape)
            model = offers[i].entry;
        for (int axis = 0; offers[i].box && axis < model->rank; axis++) {
            const tsl_extent *side = &offers[i].box[axis];
            if (side->start > INT64_MAX - side->length)
                return tsli_fail(err, TSL_ERR_CORRUPT, "a chunk has an impossible offset in %s",
                                 tsli_file_path(offers[i].entry->file));
            shape[axis] = TSLI_MAX(shape[axis], side->start + side->length);
        }
    }
    for (int axis = 0; model->shape && axis < model->rank; axis++)
        shape[axis] = model->shape[axis];
    return TSL_SUCCESS;
}

static bool has_zero(int rank, const int64_t *shape)
{
    for (int axis = 0; axis < rank; axis++) {
        if (shape[axis] == 0)
            return true;
    }
    return false;
}

static bool holds_values(const tsli_dcp_offer *offer)
{
    int64_t lengths[TSL_MAX_RANK];
    tsli_box_lengths(offer->entry->rank, offer->box, lengths);
    return !has_zero(offer->entry->rank, lengths);
}

/* Ranks that hold nothing of a tensor write empty chunks. Only an empty tensor keeps one. */
static tsl_status take_pieces(tsl_reader *reader, const tsli_dcp_offer *offers, size_t count,
                              tsli_stored *stored, tsl_error *err)
{
    const size_t rank = (size_t)stored->rank;
    stored->boxes = tsli_arena_items(&reader->arena, count, rank * sizeof *stored->boxes);
    stored->pieces = tsli_arena_items(&reader->arena, count, sizeof *stored->pieces);
    if (!stored->boxes || !stored->pieces)
        return tsli_no_memory(err);
    stored->shard = offers->shard;
    for (size_t i = 0; i < count && offers[i].box; i++) {
        if (!holds_values(&offers[i]) || (i > 0 && compare_boxes(&offers[i - 1], &offers[i]) == 0))
            continue;
        for (size_t axis = 0; axis < rank; axis++)
            stored->boxes[stored->piece_count * rank + axis] = offers[i].box[axis];
        stored->pieces[stored->piece_count++] = offers[i].piece;
    }
    if (stored->piece_count == 0 && offers->box && has_zero(stored->rank, stored->shape)) {
        stored->boxes = NULL;
        stored->pieces[stored->piece_count++] = offers->piece;
    }
    return TSL_SUCCESS;
}

static tsl_status add_tensor(tsl_reader *reader, const tsli_dcp_offer *offers, size_t count,
                             const tsli_provider_ops *ops, void *context, tsl_error *err)
{
    int64_t shape[TSL_MAX_RANK];
    const tsli_dcp_entry *entry = offers->entry;
    tsli_stored stored = {.name = entry->name, .dtype = entry->dtype, .shape = shape};
    for (size_t i = 0; i < count; i++) {
        const tsli_dcp_entry *each = offers[i].entry;
        if (!each->problem)
            continue;
        stored.shape = each->shape;
        stored.rank = each->shape ? each->rank : 0;
        return tsli_stored_add_failed(reader, &stored, each->problem, err);
    }

    tsl_error cause;
    tsl_status status = find_shape(offers, count, shape, &cause);
    status = tsli_add_context(&cause, status, "tensor %s", tsli_quote(entry->name).text);
    if (status == TSL_SUCCESS) {
        stored.rank = entry->rank;
        stored.ops = ops;
        stored.context = context;
        if ((status = take_pieces(reader, offers, count, &stored, err)) != TSL_SUCCESS)
            return status;
        status = tsli_stored_add(reader, &stored, &cause);
    }
    if (status == TSL_SUCCESS)
        return TSL_SUCCESS;
    if (tsli_is_transient(status))
        return tsli_error_forward(err, &cause);
    if (!reader->settings.allow_damage)
        return tsli_fail(err, status, "%s: %s" TSLI_SALVAGE_ADVICE, reader->path, cause.message);
    cause.status = TSL_ERR_CORRUPT;
    return tsli_stored_add_failed(reader, &stored, &cause, err);
}

tsl_status tsli_dcp_unite(tsl_reader *reader, tsli_dcp_offers *offers, const tsli_provider_ops *ops,
                          void *context, tsl_error *err)
{
    tsli_dcp_offer *items = offers->items;
    if (offers->count > 0)
        qsort(items, offers->count, sizeof *items, compare_offers);
    for (size_t first = 0, end = 0; first < offers->count; first = end) {
        while (end < offers->count &&
               tsli_string_equal(items[end].entry->name, items[first].entry->name))
            end++;
        tsl_status status = add_tensor(reader, items + first, end - first, ops, context, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

tsl_status tsli_dcp_read_member(tsl_reader *reader, tsli_file *file, tsli_dcp_member_fn read,
                                void *context, tsli_dcp_offers *offers, tsl_error *err)
{
    const char *path = tsli_file_path(file);
    const size_t count_before = offers->count;
    tsl_error cause;
    tsl_status status = tsli_file_check(file, &cause);
    if (status == TSL_SUCCESS)
        status = tsli_in_file(file, read(context, file, &cause), &cause);
    tsli_file_rest(file);
    if (status == TSL_SUCCESS)
        return TSL_SUCCESS;
    const bool is_missing = status == TSL_ERR_NOT_FOUND;
    if (tsli_is_transient(status))
        return tsli_error_forward(err, &cause);
    if (!is_missing && !reader->settings.allow_damage) {
        const bool advises = strstr(cause.message, TSLI_SALVAGE_ADVICE) != NULL;
        return tsli_fail(err, status, "%s%s", cause.message, advises ? "" : TSLI_SALVAGE_ADVICE);
    }
    offers->count = count_before;
    if (!reader->missing_shard)
        reader->missing_shard = path;
    if (!is_missing)
        return tsli_catalog_add_flaw(reader, file, cause.message, err);
    tsli_note(&reader->settings.listener, "%s is missing, so its chunks are not listed", path);
    return TSL_SUCCESS;
}

#include "transform/collage.h"

#include <string.h>

#include "base/checked.h"
#include "base/memory.h"
#include "feed/mosaic.h"
#include "transform/derive.h"
#include "transform/entry_list.h"

/* Boxes in the collage's positions, each with its layer. */
typedef struct placed {
    tsli_buffer extents;
    tsli_box_list layers;
} placed;

typedef struct tiler {
    const tsl_tensor *tensor;
    placed offers;
    placed tiles;
    const tsl_extent *offer; /* The one being tiled, and its layer. */
    size_t layer;
    tsl_status status;
    tsl_error *err;
} tiler;

static tsl_status place(placed *list, int rank, const tsl_extent *box, size_t layer, tsl_error *err)
{
    tsl_status status = tsli_buffer_append(&list->extents, box, (size_t)rank * sizeof *box, err);
    return status == TSL_SUCCESS ? tsli_box_list_add(&list->layers, layer, err) : status;
}

static void clear_placed(placed *list)
{
    tsli_buffer_clear(&list->extents);
    free(list->layers.indices);
}

/* Sets `filled` once a box hides all that could follow. */
static tsl_status add_offers(tiler *self, const tsli_layer *layer, size_t number, bool *filled)
{
    const tsl_tensor *tensor = self->tensor;
    const tsli_boxes *boxes = layer->boxes ? layer->boxes : layer->source->boxes;
    tsl_status status = TSL_SUCCESS;
    for (size_t i = 0; status == TSL_SUCCESS && !*filled && i < (boxes ? boxes->count : 1); i++) {
        tsl_extent box[TSL_MAX_RANK];
        tsli_box_whole(tensor->rank, layer->source->shape, box);
        for (int axis = 0; axis < tensor->rank; axis++) {
            if (boxes)
                box[axis] = tsli_boxes_at(boxes, i)[axis];
            box[axis].start += layer->origin ? layer->origin[axis] : 0;
            box[axis].has_length |= box[axis].length != tensor->shape[axis];
        }
        *filled = tsli_box_fills_shape(tensor->rank, box, tensor->shape);
        status = place(&self->offers, tensor->rank, box, number, self->err);
    }
    return status;
}

static bool add_tile(void *context, const tsl_extent *gap)
{
    tiler *self = context;
    tsl_extent tile[TSL_MAX_RANK];
    for (int axis = 0; axis < self->tensor->rank; axis++) {
        tile[axis] = gap[axis];
        tile[axis].has_length =
            self->offer[axis].has_length || gap[axis].length != self->offer[axis].length;
    }
    self->status = place(&self->tiles, self->tensor->rank, tile, self->layer, self->err);
    return self->status == TSL_SUCCESS;
}

/* An offer's tiles are what the offers before it leave of it. */
static tsl_status cut_tiles(tiler *self)
{
    int rank = self->tensor->rank;
    tsli_arena arena = {0};
    const tsli_boxes *offers;
    tsl_status status = tsli_boxes_new(&arena, rank, (const void *)self->offers.extents.data,
                                       self->offers.layers.count, &offers, self->err);
    for (size_t i = 0; status == TSL_SUCCESS && i < self->offers.layers.count; i++) {
        tsli_axis axes[TSL_MAX_RANK];
        self->offer = tsli_boxes_at(offers, i);
        self->layer = self->offers.layers.indices[i];
        tsli_axes_of_box(rank, self->offer, axes);
        status = tsli_boxes_gaps(offers, i, axes, add_tile, self, self->err);
        if (status == TSL_SUCCESS)
            status = self->status;
    }
    tsli_arena_clear(&arena);
    return status;
}

static tsl_status lay_tiles(tsli_arena *arena, const tsl_tensor *tensor, size_t layer_count,
                            tsli_collage *collage, tsl_error *err)
{
    tiler self = {.tensor = tensor, .err = err};
    tsl_status status = TSL_SUCCESS;
    bool filled = false;
    for (size_t i = 0; status == TSL_SUCCESS && i < layer_count; i++)
        status = add_offers(&self, &collage->layers[i], i, &filled);
    if (status == TSL_SUCCESS)
        status = cut_tiles(&self);

    size_t count = self.tiles.layers.count;
    tsl_extent *extents = tsli_arena_copy(arena, self.tiles.extents.data, self.tiles.extents.size);
    collage->layer_of = tsli_arena_copy(arena, self.tiles.layers.indices, count * sizeof(size_t));
    if (status == TSL_SUCCESS)
        status = extents && collage->layer_of
                     ? tsli_boxes_new(arena, tensor->rank, extents, count, &collage->tiles, err)
                     : tsli_no_memory(err);
    clear_placed(&self.offers);
    clear_placed(&self.tiles);
    return status;
}

static tsl_status refuse_defaults(const tsl_tensor *first, const void *a, const tsl_tensor *other,
                                  const void *b, tsl_error *err)
{
    tsli_phrase values[2];
    tsl_value_format(first->dtype, a, values[0].text, sizeof values[0].text);
    tsl_value_format(first->dtype, b, values[1].text, sizeof values[1].text);
    return tsli_fail(err, TSL_ERR_MISMATCH,
                     "sparse tensor %s has the default %s in %s, but %s in %s; make it dense first "
                     "(--to-dense)",
                     tsli_quote(other->name).text, values[0].text, first->reader->path,
                     values[1].text, other->reader->path);
}

static tsl_status find_default(tsl_reader *owner, size_t layer_count, tsli_collage *collage,
                               tsl_error *err)
{
    tsli_scan scan;
    tsli_scan_start(&scan, owner, true);
    void *value = &collage->default_value;
    const tsl_tensor *first = NULL;
    tsli_entry_list list = {0};
    tsl_status status = TSL_SUCCESS;
    for (size_t i = 0; status == TSL_SUCCESS && i < layer_count; i++) {
        const tsl_tensor *source = collage->layers[i].source;
        if (!source->sparse)
            continue;
        status = tsli_entry_list_load(source, NULL, &scan, &list, err);
        if (status == TSL_SUCCESS && !first) {
            first = source;
            memcpy(value, list.default_value, list.width);
            status = tsli_values_keep(source->dtype, value, 1, &owner->arena, err);
        } else if (status == TSL_SUCCESS &&
                   tsli_first_difference(source->dtype, value, list.default_value, 1) == 0) {
            status = refuse_defaults(first, value, source, list.default_value, err);
        }
    }
    tsli_entry_list_clear(&list);
    return status;
}

void tsli_box_in_layer(const tsli_layer *layer, const tsl_extent *box, tsl_extent *out)
{
    for (int axis = 0; axis < layer->source->rank; axis++)
        out[axis] = (tsl_extent){box[axis].start - (layer->origin ? layer->origin[axis] : 0),
                                 box[axis].length, true};
}

static tsl_status open_tile(const void *context, size_t tile, const tsli_axis *axes,
                            tsli_scan *scan, tsli_feed **out, tsl_error *err)
{
    const tsli_collage *collage = context;
    const tsli_layer *layer = &collage->layers[collage->layer_of[tile]];
    tsl_extent box[TSL_MAX_RANK];
    int64_t corner[TSL_MAX_RANK];
    tsli_box_in_layer(layer, tsli_boxes_at(collage->tiles, tile), box);
    for (int axis = 0; axis < layer->source->rank; axis++)
        corner[axis] = box[axis].start;
    return tsli_feed_open_shifted(layer->source, corner, axes, scan, out, err);
}

static tsl_status open_collage(const tsl_tensor *tensor, const tsli_axis *axes, tsli_scan *scan,
                               tsli_feed **out, tsl_error *err)
{
    const tsli_collage *collage = tensor->data;
    return tsli_mosaic_open(collage->tiles, tensor->dtype, open_tile, collage, axes, scan, out,
                            err);
}

static uint64_t count_bytes(const tsli_collage *collage)
{
    uint64_t total = 0;
    for (size_t tile = 0; tile < collage->tiles->count;) {
        size_t layer = collage->layer_of[tile];
        int64_t elements = 0;
        for (; tile < collage->tiles->count && collage->layer_of[tile] == layer; tile++) {
            int64_t more =
                tsli_box_count(collage->tiles->rank, tsli_boxes_at(collage->tiles, tile));
            elements += TSLI_MIN(more, INT64_MAX - elements);
        }
        uint64_t bytes = tsli_bytes_of_elements(collage->layers[layer].source, elements);
        total += TSLI_MIN(bytes, UINT64_MAX - total);
    }
    return total;
}

tsl_status tsli_collage_make(tsl_reader *owner, const tsli_layer *layers, size_t count,
                             tsl_tensor *tensor, tsl_error *err)
{
    static const tsli_tensor_ops ops = {open_collage, tsli_collage_load};
    tsli_collage *collage = tsli_arena_items(&owner->arena, 1, sizeof *collage);
    layers = tsli_arena_copy(&owner->arena, layers, count * sizeof *layers);
    if (!collage || !layers)
        return tsli_no_memory(err);
    collage->layers = layers;
    tsl_status status = lay_tiles(&owner->arena, tensor, count, collage, err);
    if (status == TSL_SUCCESS && tensor->sparse)
        status = find_default(owner, count, collage, err);
    if (status != TSL_SUCCESS)
        return status;

    tensor->boxes = collage->tiles;
    tensor->bytes = count_bytes(collage);
    tensor->cut_on_request = false;
    tensor->ops = &ops;
    tensor->data = collage;
    tensor->pieces = NULL;
    tensor->sparse = tensor->sparse ? &tsli_computed_sparse : NULL;
    return TSL_SUCCESS;
}

tsl_status tsli_collage_join(tsl_tensor *tensor, tsl_error *err)
{
    tsl_error failure;
    tsl_status status = tsli_tensor_check_cover(tensor, NULL, &failure);
    if (status == TSL_SUCCESS)
        tensor->boxes = NULL;
    else if (status != TSL_ERR_INCOMPLETE)
        return tsli_error_forward(err, &failure);
    return TSL_SUCCESS;
}

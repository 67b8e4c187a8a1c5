/* Concatenates tensors as a composite. To pad one is to concatenate it with a computed padding. */
#include "transform/pad.h"

#include <string.h>

#include "array/cast.h"
#include "base/memory.h"
#include "base/shape.h"
#include "feed/bands.h"
#include "feed/entry_feed.h"
#include "transform/composite.h"
#include "transform/derive.h"
#include "transform/view.h"

static int64_t *copy_shape(tsl_reader *owner, const tsl_tensor *tensor)
{
    return tsli_arena_copy(&owner->arena, tensor->shape, (size_t)tensor->rank * sizeof(int64_t));
}

tsl_status tsli_tensor_concat(tsl_reader *owner, const tsl_tensor *const *parts, size_t count,
                              int axis, tsl_tensor *out, tsl_error *err)
{
    const size_t rank = (size_t)parts[0]->rank;
    int64_t *shape = copy_shape(owner, parts[0]);
    int64_t *origins = tsli_arena_items(&owner->arena, count, rank * sizeof *origins);
    tsli_layer *layers = tsli_arena_items(&owner->arena, count, sizeof *layers);
    if (!shape || !origins || !layers)
        return tsli_no_memory(err);
    *out = *parts[0];
    out->shape = shape;
    shape[axis] = 0;
    size_t layer_count = 0;
    for (size_t i = 0; i < count; i++) {
        tsl_status status = tsli_tensor_check_whole(parts[i], err);
        if (status != TSL_SUCCESS)
            return status;
        int64_t *origin = origins + i * rank;
        origin[axis] = shape[axis];
        if (tsli_add_overflows(shape[axis], parts[i]->shape[axis], &shape[axis]))
            return tsli_fail(err, TSL_ERR_LIMIT, "axis %d would be too long", axis);
        if (!parts[i]->sparse)
            out->sparse = NULL;
        if (tsli_shape_count(out->rank, parts[i]->shape) > 0)
            layers[layer_count++] = (tsli_layer){parts[i], origin, NULL};
    }
    tsl_status status =
        out->sparse ? TSL_SUCCESS
                    : tsli_shape_measure(out->rank, shape, tsl_dtype_size(out->dtype), NULL, err);
    if (status != TSL_SUCCESS)
        return status;
    status = tsli_composite_make(owner, layers, layer_count, out, err);
    out->boxes = NULL; /* The parts leave no gap, and should not be stored as slices. */
    return status;
}

/* The padding */

/*
 * A mean reads its source a second time, so each mean of a mean doubles the cost of a read. It
 * counts as this many transforms, which lets TSL_MAX_TRANSFORM_DEPTH stop a chain at eight.
 */
enum { DEPTH_OF_MEAN = TSL_MAX_TRANSFORM_DEPTH / 9 };

typedef struct padding {
    const tsl_tensor *source; /* What it is the mean of, or NULL for zeros. */
    int axis;
} padding;

typedef struct padding_feed {
    tsli_feed base;
    const padding *padding;
    tsli_scan *scan;
    size_t width;
    const tsli_axis *announced;
    tsli_buffer means; /* Row-major, with one position on the padded axis. */
    bool has_all;      /* They fill the box around all that was announced. */
} padding_feed;

/* The sums of a region along one axis. */
typedef struct summing {
    const tsl_tensor *source;
    int axis;
    const tsli_axis *region;
    double *sums;
    int64_t inner; /* Elements of the region for each position on the axis and those before it. */
    int64_t seen;
} summing;

static tsl_status add_band(void *context, const tsli_band *band, tsl_error *err)
{
    enum { BATCH = 512 };
    (void)err;
    summing *job = context;
    const tsl_dtype dtype = job->source->dtype;
    const int64_t length = job->region[job->axis].count;
    double values[BATCH];
    for (int64_t done = 0; done < band->count;) {
        /* A batch goes to neighbouring sums or, along the last axis, all to one. */
        const int64_t row = job->inner > 1 ? job->inner : length;
        const int64_t count = TSLI_MIN(TSLI_MIN(band->count - done, BATCH), row - job->seen % row);
        double *sum =
            job->sums + job->seen / job->inner / length * job->inner + job->seen % job->inner;
        tsli_cast(dtype, (const char *)band->data + (size_t)done * tsl_dtype_size(dtype),
                  TSL_DTYPE_FLOAT64, values, (size_t)count);
        for (int64_t k = 0; k < count; k++)
            sum[job->inner > 1 ? k : 0] += values[k];
        done += count;
        job->seen += count;
    }
    return TSL_SUCCESS;
}

/* Computes the means at `axes`, which have one position on the padded axis. */
static tsl_status compute_means(padding_feed *self, const tsli_axis *axes, tsl_error *err)
{
    const tsl_tensor *source = self->padding->source;
    const int axis = self->padding->axis;
    const size_t count = (size_t)tsli_axes_count(source->rank, axes);
    tsli_axis region[TSL_MAX_RANK];
    memcpy(region, axes, (size_t)source->rank * sizeof *axes);
    region[axis] = tsli_axis_run(0, source->shape[axis]);
    summing job = {.source = source,
                   .axis = axis,
                   .region = region,
                   .sums = tsli_alloc_items(count, sizeof(double)),
                   .inner = tsli_axes_count(source->rank - axis - 1, axes + axis + 1)};
    if (!job.sums)
        return tsli_no_memory(err);
    tsl_status status = tsli_buffer_resize(&self->means, count * self->width, err);
    if (status != TSL_SUCCESS)
        goto done;
    status = tsli_bands_each(source, region, self->scan, add_band, &job, err);
    if (status != TSL_SUCCESS)
        goto done;
    for (size_t i = 0; i < count; i++)
        job.sums[i] /= (double)source->shape[axis];
    tsli_cast(TSL_DTYPE_FLOAT64, job.sums, source->dtype, self->means.data, count);
done:
    free(job.sums);
    return status;
}

/* A mean takes a pass over the source, so all that will be wanted are kept if they fit. */
static tsl_status fill_means(padding_feed *self, const tsli_window *window, tsl_error *err)
{
    const int rank = window->to.rank;
    const int padded = self->padding->axis;
    tsl_extent box[TSL_MAX_RANK];
    tsli_axis computed[TSL_MAX_RANK];
    tsli_axes_bounds(rank, self->announced, box);
    tsli_axes_of_box(rank, box, computed);
    computed[padded] = tsli_axis_run(0, 1);
    const bool all_fit =
        (uint64_t)tsli_axes_count(rank, computed) <= self->scan->memory_budget / 2 / sizeof(double);
    for (int axis = 0; !all_fit && axis < rank; axis++)
        if (axis != padded)
            computed[axis] = window->axes[axis];
    tsl_status status = self->has_all ? TSL_SUCCESS : compute_means(self, computed, err);
    if (status != TSL_SUCCESS)
        return status;
    self->has_all = all_fit;

    tsli_layout from;
    tsli_layout_packed(self->means.data, self->width, rank, computed, &from);
    for (int axis = 0; axis < rank; axis++) {
        const tsli_axis *wanted = &window->axes[axis];
        const int64_t stride = from.axes[axis].step;
        if (axis == padded)
            from.axes[axis] = (tsli_axis){wanted->count, 0, 0, NULL};
        else if (all_fit && wanted->count == 1)
            from.axes[axis] =
                tsli_axis_run((tsli_axis_at(wanted, 0) - box[axis].start) * stride, 1);
        else if (all_fit)
            from.axes[axis] = (tsli_axis){wanted->count, (wanted->start - box[axis].start) * stride,
                                          wanted->step * stride, wanted->table};
    }
    tsli_layout_copy(&window->to, &from, self->width);
    return TSL_SUCCESS;
}

static tsl_status fill(tsli_feed *feed, const tsli_window *window, tsli_arena *strings,
                       tsl_error *err)
{
    padding_feed *self = (padding_feed *)feed;
    if (self->padding->source)
        return fill_means(self, window, err);
    (void)strings;
    tsli_layout_fill(&window->to, &(tsli_value){0}, self->width);
    return TSL_SUCCESS;
}

static void free_feed(tsli_feed *feed)
{
    tsli_buffer_clear(&((padding_feed *)feed)->means);
    free(feed);
}

static tsl_status open_padding(const tsl_tensor *tensor, const tsli_axis *axes, tsli_scan *scan,
                               tsli_feed **out, tsl_error *err)
{
    static const tsli_feed_ops ops = {fill, NULL, free_feed};
    padding_feed *self = malloc(sizeof *self);
    if (!self)
        return tsli_feed_opened(NULL, tsli_no_memory(err), out);
    *self = (padding_feed){.base = {&ops},
                           .padding = tensor->data,
                           .scan = scan,
                           .width = tsl_dtype_size(tensor->dtype),
                           .announced = axes};
    *out = &self->base;
    return TSL_SUCCESS;
}

static tsl_status open_no_entries(const tsl_tensor *tensor, const tsli_axis *axes, tsli_scan *scan,
                                  tsli_entry_feed **out, tsl_error *err)
{
    (void)scan;
    tsli_entries none = {.dtype = tensor->dtype, .rank = tensor->rank, .shape = tensor->shape};
    tsl_array *zeros;
    const tsl_status status = tsli_entries_finish(&none, NULL, &zeros, err);
    tsli_entries_clear(&none);
    return status == TSL_SUCCESS ? tsli_entry_feed_of_array(zeros, axes, out, err) : status;
}

tsl_status tsli_tensor_pad(tsl_reader *owner, const tsl_tensor *source, int axis, int64_t added,
                           bool with_mean, tsl_tensor *out, tsl_error *err)
{
    static const tsli_tensor_ops ops = {.open = open_padding, .open_entries = open_no_entries};
    *out = *source;
    if (added == 0)
        return TSL_SUCCESS;
    if (with_mean && tsl_dtype_kind(source->dtype) != TSL_KIND_FLOAT)
        return tsli_fail(err, TSL_ERR_MISMATCH, "it is %s, and only floats are padded with a mean",
                         tsl_dtype_name(source->dtype));
    if (with_mean && source->shape[axis] == 0)
        return tsli_fail(err, TSL_ERR_MISMATCH, "axis %d is empty, so it has no mean", axis);
    if (with_mean && source->sparse)
        return tsli_fail(err, TSL_ERR_UNSUPPORTED,
                         "it is sparse, and its mean is not; first " TSLI_HINT_TO_DENSE);

    int64_t *shape = copy_shape(owner, source);
    padding *data = tsli_arena_alloc(&owner->arena, sizeof *data);
    tsl_tensor *tail = tsli_arena_copy(&owner->arena, source, sizeof *source);
    if (!shape || !data || !tail)
        return tsli_no_memory(err);
    shape[axis] = added;
    *data = (padding){with_mean ? source : NULL, axis};
    tail->shape = shape;
    tail->boxes = NULL;
    tail->bytes = 0;
    tail->bytes = tsli_bytes_of_elements(tail, tsli_shape_count(tail->rank, shape));
    tsli_tensor_set_computed(tail, &ops, data, with_mean ? source->depth + DEPTH_OF_MEAN : 0);
    /* Zeros pass through no transform. */
    if (!with_mean)
        tail->depth = 0;
    return tsli_tensor_concat(owner, (const tsl_tensor *[]){source, tail}, 2, axis, out, err);
}

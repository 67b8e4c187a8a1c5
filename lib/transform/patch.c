#include "base/checked.h"
#include "transform/collage.h"
#include "transform/derive.h"
#include "transform/view.h"

typedef struct patching {
    const tsl_tensor *target;
    const tsl_slice *slice;
    const tsl_tensor *values;
} patching;

static tsl_status locate(const patching *job, tsli_arena *tables, tsl_extent *box,
                         tsli_selection *selection, tsl_error *err)
{
    const tsl_tensor *target = job->target;
    const tsl_tensor *values = job->values;
    tsl_status status = tsl_slice_box(job->slice, target->rank, target->shape, box, err);
    if (status == TSL_SUCCESS)
        status =
            tsli_selection_resolve(job->slice, target->rank, target->shape, tables, selection, err);
    if (status == TSL_SUCCESS &&
        (values->dtype != target->dtype ||
         !tsli_shape_equal(values->rank, values->shape, selection->result_rank,
                           selection->result_shape)))
        status =
            tsli_fail(err, TSL_ERR_MISMATCH, "the part to replace is %s %s, but %s holds %s %s",
                      tsl_dtype_name(target->dtype),
                      tsli_shape_phrase(selection->result_rank, selection->result_shape).text,
                      values->reader->path, tsl_dtype_name(values->dtype),
                      tsli_shape_phrase(values->rank, values->shape).text);
    return tsli_in_tensor(err, status, target);
}

/* Undoes what a selection does to the axes: those that it drops return, and its new ones go. */
static void invert_axes(const tsli_selection *selection, tsli_selection *out)
{
    out->rank = selection->result_rank;
    out->result_rank = selection->rank;
    for (int axis = 0; axis < selection->rank; axis++) {
        out->result_shape[axis] = selection->axes[axis].count;
        out->source_axis[axis] = TSLI_NEW_AXIS;
    }
    for (int axis = 0; axis < selection->result_rank; axis++) {
        out->axes[axis] = tsli_axis_run(0, selection->result_shape[axis]);
        if (selection->source_axis[axis] != TSLI_NEW_AXIS)
            out->source_axis[selection->source_axis[axis]] = axis;
    }
}

static tsl_status make_layer(const patching *job, tsl_reader *owner, tsli_layer *out,
                             tsl_error *err)
{
    int rank = job->target->rank;
    tsl_tensor *shaped = tsli_arena_alloc(&owner->arena, sizeof *shaped);
    int64_t *origin = tsli_arena_items(&owner->arena, (size_t)rank, sizeof *origin);
    if (!shaped || !origin)
        return tsli_no_memory(err);
    tsl_extent box[TSL_MAX_RANK];
    tsli_selection selection;
    tsl_status status = locate(job, &owner->arena, box, &selection, err);
    if (status == TSL_SUCCESS)
        status = tsli_tensor_check_cover(job->values, NULL, err);
    if (status != TSL_SUCCESS)
        return status;

    tsli_selection inverse;
    invert_axes(&selection, &inverse);
    for (int axis = 0; axis < rank; axis++)
        origin[axis] = box[axis].start;
    *out = (tsli_layer){.source = shaped, .origin = origin};
    return tsli_tensor_view(owner, job->values, &inverse, shaped, err);
}

static tsl_status patch_tensor(void *context, tsl_reader *owner, const tsl_tensor *tensor,
                               tsl_tensor *edited, tsl_error *err)
{
    const patching *job = context;
    if (tensor != job->target)
        return TSL_SUCCESS;
    tsli_layer layers[] = {{0}, {.source = tensor}};
    tsl_status status = tsli_catalog_keep(owner, job->values->reader, err);
    if (status == TSL_SUCCESS)
        status = make_layer(job, owner, &layers[0], err);
    if (status == TSL_SUCCESS)
        status = tsli_collage_make(owner, layers, TSLI_COUNT_OF(layers), edited, err);
    if (status == TSL_SUCCESS)
        status = tsli_collage_join(edited, err);
    if (status == TSL_SUCCESS && tsli_tensor_check_cover(tensor, NULL, NULL) == TSL_SUCCESS) {
        edited->boxes = tensor->boxes;
        edited->cut_on_request = tensor->cut_on_request;
    }
    return status;
}

tsl_status tsl_transform_patch(const tsl_reader *source, const char *name, const tsl_slice *slice,
                               const tsl_tensor *values, tsl_reader **out, tsl_error *err)
{
    patching job = {.slice = slice, .values = values};
    tsl_status status = tsli_transform_begin(source && name && values, out, err);
    if (status == TSL_SUCCESS)
        status = tsl_reader_lookup(source, name, &job.target, err);
    if (status != TSL_SUCCESS)
        return status;
    if ((uintptr_t)job.target - (uintptr_t)source->tensors >= source->count * sizeof(tsl_tensor))
        return tsli_fail(err, TSL_ERR_UNSUPPORTED,
                         "tensor %s is a part of a sparse tensor; replace a box of that instead",
                         tsli_quote(job.target->name).text);
    return tsli_derive_edited(source, NULL, patch_tensor, &job, out, err);
}

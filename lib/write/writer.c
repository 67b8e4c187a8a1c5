/* Declaring pieces and taking their values. */
#include "write/writer_state.h"

#include <search.h>

#include <tensorslice/sparse.h>

#include "array/array.h"
#include "base/checked.h"
#include "base/memory.h"
#include "base/text.h"
#include "feed/chunks.h"
#include "feed/memory.h"
#include "write/expand.h"
#include "write/plan.h"

tsl_status tsl_writer_open(const char *path, const tsl_write_options *options, tsl_writer **out,
                           tsl_error *err)
{
    if (out)
        *out = NULL;
    if (!path || !out)
        return tsli_null_argument(err);
    tsl_writer *writer = tsli_alloc_items(1, sizeof *writer);
    if (!writer)
        return tsli_no_memory(err);
    const tsli_settings settings = {.threads = 1, .memory_budget = 32 * TSLI_MIB};
    tsli_output *output = &writer->output;
    tsl_status status = tsli_output_open(output, path, options, err);
    if (status == TSL_SUCCESS)
        status = tsli_catalog_new(&settings, &writer->reader, err);
    if (status == TSL_SUCCESS)
        status = tsli_output_stage(output, err);
    if (status != TSL_SUCCESS) {
        tsl_writer_free(writer);
        return status;
    }
    writer->reader->path = output->path;
    writer->direct = output->format->id == TSL_FORMAT_TF_V2 && !output->options.on_plan;
    writer->bundle = (tsli_bundle){
        .prefix = output->path, .stage = output->stage, .alignment = output->options.alignment};
    writer->spool.stage = output->stage;
    tsli_progress_start(&writer->progress, &output->listener, 0);
    *out = writer;
    return TSL_SUCCESS;
}

static void leave_to_arena(void *declared)
{
    (void)declared;
}

void tsl_writer_free(tsl_writer *writer)
{
    if (!writer)
        return;
    tdestroy(writer->by_name, leave_to_arena);
    tsl_reader_free(writer->reader);
    tsli_bundle_clear(&writer->bundle);
    tsli_output_clear(&writer->output);
    free(writer);
}

/* Steps that change a file report into `failure`: after one fails, nothing can be trusted. */
static tsl_status standing(const tsl_writer *writer, tsl_error *err)
{
    return writer->failure.status == TSL_SUCCESS ? TSL_SUCCESS
                                                 : tsli_error_forward(err, &writer->failure);
}

uint32_t tsli_writer_next_shard(const tsl_writer *writer, uint64_t size)
{
    uint32_t count = writer->bundle.shard_count;
    if (count == 0 ||
        tsli_shard_is_full(&writer->output.options, writer->bundle.shards[count - 1].end, size))
        return count;
    return count - 1;
}

tsl_status tsli_writer_store(tsl_writer_piece *piece, const tsl_tensor *values, tsl_error *err)
{
    tsl_writer *writer = piece->writer;
    uint32_t shard = tsli_writer_next_shard(writer, values->bytes);
    tsli_scan scan;
    tsli_scan_start(&scan, writer->reader, true);
    piece->route = TSLI_ROUTE_BUNDLE;
    return tsli_bundle_store(&writer->bundle, values, &shard, &scan, &piece->payload, err);
}

static int compare_names(const void *a, const void *b)
{
    return tsli_string_compare(((const tsli_declared *)a)->description.name,
                               ((const tsli_declared *)b)->description.name);
}

static tsl_status check_description(const tsl_tensor *tensor, tsl_error *err)
{
    if (tsl_dtype_size(tensor->dtype) == 0 || tensor->dtype == TSL_DTYPE_VARIANT)
        return tsli_fail(err, TSL_ERR_ARGUMENT, "values of dtype %s cannot be written",
                         tsl_dtype_name(tensor->dtype));
    if (tensor->name.size > TSL_MAX_NAME_BYTES)
        return tsli_fail(err, TSL_ERR_LIMIT, "its name is longer than %d bytes",
                         TSL_MAX_NAME_BYTES);
    return tsli_shape_measure(tensor->rank, tensor->shape, tsl_dtype_size(tensor->dtype), NULL,
                              err);
}

/* Refuses at once what would otherwise fail the commit, after all the work. */
static tsl_status check_format(const tsl_writer *writer, const tsl_tensor *tensor, bool *refused,
                               tsl_error *err)
{
    const tsli_format *format = writer->output.format;
    /* It may be a part of a sparse tensor, which only the commit can tell. */
    if (!format->refuses || (format->holds & TSLI_HOLDS_SPARSE))
        return TSL_SUCCESS;
    const char *reason = format->refuses(tensor);
    if (!reason)
        return TSL_SUCCESS;
    tsli_name_list names = {0};
    tsli_name_list_add(&names, tensor);
    *refused = true;
    return tsli_refuse_tensors(&writer->output, &names, reason, err);
}

static tsl_status add_tensor(tsl_writer *writer, tsli_declared *draft, tsli_declared **out,
                             tsl_error *err)
{
    tsli_arena *arena = &writer->reader->arena;
    tsl_tensor *description = &draft->description;
    description->name.data = tsli_arena_text(arena, description->name);
    description->shape =
        tsli_arena_copy(arena, description->shape, (size_t)description->rank * sizeof(int64_t));
    tsl_status status = description->name.data && description->shape
                            ? check_format(writer, description, &draft->refused, err)
                            : tsli_no_memory(err);
    if (status != TSL_SUCCESS)
        return status;
    *out = tsli_arena_copy(arena, draft, sizeof *draft);
    if (!*out || !tsearch(*out, &writer->by_name, compare_names))
        return tsli_no_memory(err);
    *(writer->last ? &writer->last->next : &writer->first) = *out;
    writer->last = *out;
    return TSL_SUCCESS;
}

static tsl_status find_tensor(tsl_writer *writer, tsli_declared *draft, tsli_declared **out,
                              tsl_error *err)
{
    tsli_declared *const *found = tfind(draft, &writer->by_name, compare_names);
    if (!found)
        return add_tensor(writer, draft, out, err);
    *out = *found;
    const tsl_tensor *was = &(*found)->description;
    const tsl_tensor *now = &draft->description;
    if (was->dtype == now->dtype && tsli_shape_equal(was->rank, was->shape, now->rank, now->shape))
        return TSL_SUCCESS;
    return tsli_fail(err, TSL_ERR_MISMATCH, "tensor %s was declared as %s %s, and now as %s %s",
                     tsli_quote(was->name).text, tsl_dtype_name(was->dtype),
                     tsli_shape_phrase(was->rank, was->shape).text, tsl_dtype_name(now->dtype),
                     tsli_shape_phrase(now->rank, now->shape).text);
}

static tsl_status store_strings(tsl_writer_piece *piece, tsl_span values, tsl_error *err)
{
    const int64_t count = (int64_t)values.size;
    tsl_array *array;
    tsl_status status =
        tsli_array_borrow(TSL_DTYPE_STRING, 1, &count, values.data, NULL, NULL, &array, err);
    if (status != TSL_SUCCESS)
        return status;
    tsl_tensor tensor;
    tsli_tensor_of_array(piece->tensor->description.name, array, &tensor);
    status = tsli_writer_store(piece, &tensor, err);
    tsl_array_free(array);
    return status;
}

static tsl_status route_to_spool(tsl_writer_piece *piece, tsl_error *err)
{
    piece->route = TSLI_ROUTE_SPOOL;
    return tsli_spool_allot(&piece->writer->spool, piece->tensor->description.dtype, piece->count,
                            &piece->spooled, err);
}

static tsl_status choose_route(tsl_writer_piece *piece, tsl_error *err)
{
    tsl_writer *writer = piece->writer;
    tsl_dtype dtype = piece->tensor->description.dtype;
    if (piece->tensor->refused)
        return TSL_SUCCESS;
    if (!writer->direct)
        return route_to_spool(piece, err);
    if (dtype == TSL_DTYPE_STRING) {
        piece->route = TSLI_ROUTE_UNDECIDED;
        return piece->count > 0 ? TSL_SUCCESS
                                : store_strings(piece, (tsl_span){dtype, &(tsl_string){0}, 0}, err);
    }
    uint64_t size = (uint64_t)piece->count * tsl_dtype_size(dtype);
    piece->route = TSLI_ROUTE_BUNDLE;
    writer->progress.total += size;
    return tsli_bundle_allot(&writer->bundle, tsli_writer_next_shard(writer, size), size,
                             &piece->payload, err);
}

static tsl_status add_piece(tsl_writer *writer, tsli_declared *tensor, tsl_extent *box,
                            tsl_writer_piece **out, tsl_error *err)
{
    const tsl_tensor *description = &tensor->description;
    int rank = description->rank;
    /* A tensor with no elements is stored once and whole; of any other, an empty box is not. */
    bool only_piece = tensor->piece_count == 0 && tsli_shape_count(rank, description->shape) == 0;
    if (only_piece)
        tsli_box_whole(rank, description->shape, box);

    tsli_arena *arena = &writer->reader->arena;
    const tsl_writer_piece draft = {.writer = writer,
                                    .tensor = tensor,
                                    .box = tsli_arena_copy(arena, box, (size_t)rank * sizeof *box),
                                    .count = tsli_box_count(rank, box)};
    tsl_writer_piece *piece = tsli_arena_copy(arena, &draft, sizeof draft);
    if (!piece || !piece->box)
        return tsli_no_memory(err);
    if (piece->count > 0 || only_piece) {
        *(tensor->last ? &tensor->last->next : &tensor->first) = piece;
        tensor->last = piece;
        tensor->piece_count++;
        if (choose_route(piece, &writer->failure) != TSL_SUCCESS)
            return standing(writer, err);
    }
    *out = piece;
    return TSL_SUCCESS;
}

tsl_status tsl_writer_declare(tsl_writer *writer, tsl_string name, tsl_dtype dtype, int rank,
                              const int64_t *shape, const tsl_extent *box, tsl_writer_piece **piece,
                              tsl_error *err)
{
    if (piece)
        *piece = NULL;
    if (!writer || !piece || (!name.data && name.size > 0) || (!shape && rank > 0))
        return tsli_null_argument(err);
    tsli_declared draft = {
        .description = {.name = name, .dtype = dtype, .rank = rank, .shape = shape}};
    tsl_extent resolved[TSL_MAX_RANK];
    tsl_status status = check_description(&draft.description, err);
    if (status == TSL_SUCCESS)
        status = tsli_box_resolve(rank, box, shape, resolved, err);
    if (status != TSL_SUCCESS)
        return tsli_in_tensor(err, status, &draft.description);

    tsli_declared *tensor;
    status = standing(writer, err);
    if (status == TSL_SUCCESS)
        status = find_tensor(writer, &draft, &tensor, err);
    return status == TSL_SUCCESS ? add_piece(writer, tensor, resolved, piece, err) : status;
}

static tsl_status fill_bundle(tsl_writer_piece *piece, tsl_span values, tsl_error *err)
{
    tsl_writer *writer = piece->writer;
    size_t size = values.size * tsl_dtype_size(values.dtype);
    tsl_status status = TSL_SUCCESS;
    /* In steps, so that the bytes come from memory once for both the copy and the CRC. */
    for (size_t done = 0, step; status == TSL_SUCCESS && done < size; done += step) {
        step = TSLI_MIN(size - done, (size_t)TSLI_MIB);
        status = tsli_bundle_fill(&writer->bundle, &piece->payload,
                                  (const char *)values.data + done, step, err);
        if (status == TSL_SUCCESS)
            status = tsli_progress_add(&writer->progress, step, err);
    }
    return status;
}

static tsl_status take_values(tsl_writer_piece *piece, tsl_span values, tsl_error *err)
{
    piece->filled += (int64_t)values.size;
    if (values.size == 0 || piece->route == TSLI_ROUTE_NOWHERE)
        return TSL_SUCCESS;
    if (piece->route == TSLI_ROUTE_BUNDLE)
        return fill_bundle(piece, values, err);
    if (piece->route == TSLI_ROUTE_UNDECIDED && piece->filled == piece->count)
        return store_strings(piece, values, err);
    tsl_status status =
        piece->route == TSLI_ROUTE_UNDECIDED ? route_to_spool(piece, err) : TSL_SUCCESS;
    if (status != TSL_SUCCESS)
        return status;
    return tsli_spool_append(&piece->writer->spool, &piece->spooled, values, err);
}

static tsl_status check_values(const tsl_writer_piece *piece, tsl_dtype dtype, uint64_t count,
                               tsl_error *err)
{
    const tsl_tensor *tensor = &piece->tensor->description;
    tsl_status status = standing(piece->writer, err);
    if (status != TSL_SUCCESS)
        return status;
    if (dtype != tensor->dtype)
        status = tsli_fail(err, TSL_ERR_MISMATCH, "it holds %s, not %s",
                           tsl_dtype_name(tensor->dtype), tsl_dtype_name(dtype));
    else if (count > (uint64_t)(piece->count - piece->filled))
        status = tsli_fail(err, TSL_ERR_MISMATCH,
                           "the piece has room for %" PRId64 " more values, not %" PRIu64,
                           piece->count - piece->filled, count);
    return tsli_in_tensor(err, status, tensor);
}

tsl_status tsl_writer_append(tsl_writer_piece *piece, tsl_span values, tsl_error *err)
{
    if (!piece || (!values.data && values.size > 0))
        return tsli_null_argument(err);
    tsl_status status = check_values(piece, values.dtype, values.size, err);
    if (status == TSL_SUCCESS && take_values(piece, values, &piece->writer->failure) != TSL_SUCCESS)
        return standing(piece->writer, err);
    return status;
}

static tsl_status take_chunk(void *context, const tsli_chunk *chunk, tsl_error *err)
{
    tsl_writer_piece *piece = context;
    tsl_span values = {piece->tensor->description.dtype, chunk->data, (size_t)chunk->count};
    return take_values(piece, values, err);
}

static tsl_status take_tensor(tsl_writer_piece *piece, const tsl_tensor *values, tsl_error *err)
{
    tsl_writer *writer = piece->writer;
    tsli_scan scan;
    tsli_scan_start(&scan, writer->reader, true);
    tsli_chunks_each(values, NULL, &scan, take_chunk, piece, &writer->failure);
    return standing(writer, err);
}

tsl_status tsl_writer_append_array(tsl_writer_piece *piece, const tsl_array *values, tsl_error *err)
{
    if (!piece || !values)
        return tsli_null_argument(err);
    tsl_span span = {tsl_array_dtype(values), tsl_array_data(values),
                     (size_t)tsl_array_size(values)};
    if (span.data)
        return tsl_writer_append(piece, span, err);
    tsl_status status = check_values(piece, span.dtype, (uint64_t)tsl_array_size(values), err);
    if (status != TSL_SUCCESS)
        return status;
    tsl_tensor tensor;
    tsli_tensor_of_array(piece->tensor->description.name, values, &tensor);
    return take_tensor(piece, &tensor, err);
}

static tsl_status add_sparse(tsl_writer *writer, tsl_string name, const tsl_array *array,
                             tsl_error *err)
{
    tsl_tensor sparse;
    tsli_tensor_of_array(name, array, &sparse);
    tsli_scan scan;
    tsli_scan_start(&scan, writer->reader, true);
    tsl_reader *owner = NULL;
    tsli_expansion parts = {0};
    tsl_status status = tsli_catalog_new(&writer->reader->settings, &owner, err);
    if (status == TSL_SUCCESS)
        status = tsli_sparse_expand(&sparse, &scan, owner, &parts, err);
    /* The format takes all the parts or none. */
    bool refused = false;
    for (size_t i = 0; status == TSL_SUCCESS && !refused && i < parts.count; i++)
        status = check_format(writer, &parts.tensors[i], &refused, err);

    for (size_t i = 0; status == TSL_SUCCESS && !refused && i < parts.count; i++) {
        const tsl_tensor *part = &parts.tensors[i];
        tsl_writer_piece *piece;
        status = tsl_writer_declare(writer, part->name, part->dtype, part->rank, part->shape, NULL,
                                    &piece, err);
        if (status == TSL_SUCCESS)
            status = take_tensor(piece, part, err);
    }
    tsl_reader_free(owner);
    return status;
}

tsl_status tsl_writer_add(tsl_writer *writer, const char *name, const tsl_array *array,
                          tsl_error *err)
{
    if (!writer || !name || !array)
        return tsli_null_argument(err);
    if (tsl_array_is_sparse(array))
        return add_sparse(writer, tsli_string_of(name), array, err);
    tsl_writer_piece *piece;
    tsl_status status =
        tsl_writer_declare(writer, tsli_string_of(name), tsl_array_dtype(array),
                           tsl_array_rank(array), tsl_array_shape(array), NULL, &piece, err);
    return status == TSL_SUCCESS ? tsl_writer_append_array(piece, array, err) : status;
}

tsl_status tsl_writer_set_metadata(tsl_writer *writer, tsl_string key, tsl_string value,
                                   tsl_error *err)
{
    if (!writer || (!key.data && key.size > 0) || (!value.data && value.size > 0))
        return tsli_null_argument(err);
    tsl_status status = standing(writer, err);
    return status == TSL_SUCCESS ? tsli_catalog_add_metadata(writer->reader, key, value, err)
                                 : status;
}

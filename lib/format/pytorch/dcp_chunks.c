/* Reading the archives in a Distributed Checkpoint's data files. Each is parsed when first read. */
#include "base/checked.h"
#include "base/memory.h"
#include "base/shape.h"
#include "base/text.h"
#include "codec/unpack.h"
#include "codec/zip.h"
#include "format/pytorch/dcp.h"
#include "format/pytorch/torch.h"

/* Where a chunk's values are within its archive. */
typedef struct tsli_dcp_parsed {
    struct tsli_dcp_parsed *older;
    tsli_pool *pool; /* Holds the archive if that had to be decompressed. */
    tsli_piece piece;
    tsli_segment segment;
    int64_t axes[]; /* Its shape, and then its strides. */
} parsed_chunk;

static void free_parsed(void *chunk)
{
    if (chunk)
        tsli_pool_free(((parsed_chunk *)chunk)->pool);
    free(chunk);
}

void tsli_dcp_release(void *dcp)
{
    for (parsed_chunk *next = ((tsli_dcp *)dcp)->parsed; next;) {
        parsed_chunk *chunk = next;
        next = chunk->older;
        free_parsed(chunk);
    }
}

tsl_status tsli_dcp_archive(tsli_dcp_range *range, uint64_t budget, tsli_pool **pool,
                            tsli_file_range *out, tsl_error *err)
{
    tsli_segment *stored = &range->segment;
    *out = (tsli_file_range){stored->file, stored->offset, stored->size};
    if (range->unknown)
        return tsli_fail(err, TSL_ERR_UNSUPPORTED, "it passed through the unknown transform %s",
                         range->unknown);
    tsl_status status = tsli_file_check_range(stored->file, stored->offset, stored->size, err);
    if (status != TSL_SUCCESS || !tsli_segment_is_coded(stored))
        return status;

    if (!*pool && (status = tsli_pool_new(NULL, 1, false, pool, err)) != TSL_SUCCESS)
        return status;
    tsl_error damage;
    status = tsli_unpack_to_file(*pool, stored, budget, &out->file, &damage, err);
    if (status != TSL_SUCCESS)
        return status;
    *out = (tsli_file_range){out->file, 0, tsli_file_size(out->file)};
    return damage.status == TSL_SUCCESS ? TSL_SUCCESS : tsli_error_forward(err, &damage);
}

/* Chunks */

static tsl_status check_chunk(const tsl_tensor *tensor, size_t index, const tsli_torch_dense *found,
                              tsl_error *err)
{
    tsl_extent box[TSL_MAX_RANK];
    int64_t shape[TSL_MAX_RANK];
    tsl_tensor_piece_box(tensor, index, box);
    tsli_box_lengths(tensor->rank, box, shape);
    /* An empty tensor has just one of its chunks, which stands for all of its shape. */
    const bool fits = tsli_box_count(tensor->rank, box) == 0
                          ? found->rank == tensor->rank
                          : tsli_shape_equal(found->rank, found->shape, tensor->rank, shape);
    if (fits && found->dtype == tensor->dtype)
        return TSL_SUCCESS;
    return tsli_fail(err, TSL_ERR_CORRUPT, "the chunk is %s %s, but the metadata says %s %s",
                     tsl_dtype_name(found->dtype),
                     tsli_shape_phrase(found->rank, found->shape).text,
                     tsl_dtype_name(tensor->dtype), tsli_shape_phrase(tensor->rank, shape).text);
}

/* Copies what reading needs, so that the pickle can go. */
static void take_piece(parsed_chunk *chunk, const tsli_torch_dense *found)
{
    chunk->piece = found->piece;
    chunk->segment = *found->piece.segment;
    chunk->piece.segment = &chunk->segment;
    int64_t *strides = chunk->axes + found->rank;
    for (int axis = 0; axis < found->rank; axis++) {
        chunk->axes[axis] = found->shape[axis];
        if (found->piece.strides)
            strides[axis] = found->piece.strides[axis];
    }
    if (found->piece.strides)
        chunk->piece.strides = strides;
}

static tsl_status parse_chunk(const tsl_tensor *tensor, size_t index, tsli_dcp_range *range,
                              bool check, parsed_chunk *chunk, tsl_error *err)
{
    /* A read may have all the chunks decompressed at once, so they share the budget. */
    const uint64_t budget =
        tensor->reader->settings.memory_budget / 2 / TSLI_MAX(tsl_tensor_piece_count(tensor), 2);
    tsli_arena arena = {0};
    tsli_file_range archive;
    tsli_torch_dense found;
    tsl_status status = tsli_dcp_archive(range, budget, &chunk->pool, &archive, err);
    if (status != TSL_SUCCESS)
        return status;
    if ((status = tsli_torch_range_tensor(archive, check, &arena, &found, err)) != TSL_SUCCESS)
        goto done;
    if ((status = check_chunk(tensor, index, &found, err)) != TSL_SUCCESS)
        goto done;
    take_piece(chunk, &found);
done:
    tsli_arena_clear(&arena);
    return status;
}

/* Keeps a chunk for later reads, which then also know whether its checksum has been compared. */
static parsed_chunk *remember(tsli_dcp *dcp, tsli_dcp_range *range, parsed_chunk *chunk)
{
    parsed_chunk *earlier = NULL;
    if (!atomic_compare_exchange_strong(&range->parsed, &earlier, chunk)) {
        free_parsed(chunk);
        return earlier;
    }
    chunk->older = atomic_exchange(&dcp->parsed, chunk);
    return chunk;
}

static tsl_status resolve_chunk(const tsl_tensor *tensor, size_t index, bool check,
                                tsli_resolved *out, tsl_error *err)
{
    tsli_dcp_range *range = (tsli_dcp_range *)tsli_tensor_listed_piece(tensor, index)->segment;
    parsed_chunk *chunk = range->parsed;
    if (chunk) {
        /* Ranges are found by their offsets alone, so a box of another shape may have parsed it. */
        const tsli_torch_dense known = {tensor->dtype, tensor->rank, chunk->axes, chunk->piece};
        out->piece = chunk->piece;
        return check_chunk(tensor, index, &known, err);
    }
    chunk = tsli_alloc_items(1, sizeof *chunk + 2 * (size_t)tensor->rank * sizeof *chunk->axes);
    if (!chunk)
        return tsli_no_memory(err);
    tsl_status status = parse_chunk(tensor, index, range, check, chunk, err);
    /* A decompressed copy is too large to keep, and an unchecked pickle is not to be trusted. */
    if (status == TSL_SUCCESS && check && !chunk->pool) {
        chunk = remember(tensor->provider->context, range, chunk);
    } else {
        out->release = free_parsed;
        out->held = chunk;
    }
    out->piece = chunk->piece;
    return status;
}

const tsli_provider_ops tsli_dcp_chunk_ops = {.resolve = resolve_chunk};

/* Values */

static tsl_status verify_member(tsli_file *file, const tsli_zip_member *member, tsl_error *err)
{
    tsli_segment segment;
    tsl_status status = tsli_zip_locate(file, member, &segment, err);
    /* PyTorch writes zero if it is told to compute no checksums. */
    if (status != TSL_SUCCESS || member->crc == 0)
        return status;
    return tsli_stream_verify(&segment, NULL, err);
}

static tsl_status verify_archive(const tsl_reader *reader, tsli_dcp_range *range, tsl_error *err)
{
    tsli_arena arena = {0};
    tsli_pool *pool = NULL;
    tsli_file_range archive;
    tsli_zip_listing listing;
    tsl_status status =
        tsli_dcp_archive(range, reader->settings.memory_budget, &pool, &archive, err);
    if (status != TSL_SUCCESS)
        goto done;
    status = tsli_zip_list_range(archive, &arena, &listing, err);
    for (size_t i = 0; status == TSL_SUCCESS && i < listing.count; i++)
        status = verify_member(archive.file, &listing.members[i], err);
done:
    tsli_arena_clear(&arena);
    tsli_pool_free(pool);
    return status;
}

/* A file that cannot be opened has been reported already. */
static tsl_status verify_value(const tsl_reader *reader, tsl_string name, tsli_dcp_range *range,
                               tsli_report_fn report, void *context, tsl_error *err)
{
    tsli_file *file = range ? range->segment.file : reader->files[0];
    if (tsli_file_errno(file) != 0)
        return TSL_SUCCESS;
    tsl_error fault;
    tsl_status status = range ? verify_archive(reader, range, &fault)
                              : tsli_fail(&fault, TSL_ERR_CORRUPT, "it is stored nowhere");
    if (status == TSL_SUCCESS)
        return TSL_SUCCESS;
    tsli_in_file(file, status, &fault);
    status = tsli_add_context(&fault, status, "the value %s", tsli_quote(name).text);
    if (tsli_is_transient(status))
        return tsli_error_forward(err, &fault);
    report(context, file, &fault);
    return TSL_SUCCESS;
}

tsl_status tsli_dcp_verify(const tsl_reader *reader, tsli_report_fn report, void *context,
                           tsl_error *err)
{
    const tsli_dcp *dcp = reader->format_data;
    if (!dcp)
        return TSL_SUCCESS;
    for (const tsli_dcp_path *path = dcp->paths; path; path = path->next) {
        if (!path->is_value)
            continue;
        tsl_status status = verify_value(reader, path->name, path->value, report, context, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    if (!dcp->outline)
        return TSL_SUCCESS;
    return verify_value(reader, tsli_string_of(TSLI_DCP_OUTLINE), dcp->outline, report, context,
                        err);
}

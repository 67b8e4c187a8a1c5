/* tsl_transform_salvage(): checks every piece of a damaged checkpoint, keeps those that are intact,
 * and tells the caller of each loss. */
#include "base/memory.h"
#include "base/text.h"
#include "feed/piece.h"
#include "read/sparse_parts.h"
#include "tf_graph/edit.h"
#include "transform/derive.h"

typedef struct salvaging {
    const tsl_reader *source;
    tsl_fault_fn on_loss;
    void *user;
    tsl_reader *reader;
    const tsl_tensor *tensor; /* The one being checked. */
    bool lacks_pieces;        /* Some tensors or pieces may not even be listed. */
    tsli_progress progress;
} salvaging;

static void lose(const salvaging *job, const tsl_extent *box, const char *file,
                 const tsl_error *cause)
{
    if (job->on_loss)
        job->on_loss(job->user,
                     &(tsl_fault){job->tensor, box, file, cause->status, cause->message});
}

/* A file that is there but will not open may be sound, so that ends the salvage. */
static tsl_status lose_missing_files(salvaging *job, tsl_error *err)
{
    const tsl_reader *source = job->source;
    /* If a missing file's pieces are still listed, each reports its own loss when it is checked. */
    const bool hides_pieces = source->missing_shard || source->settings.allow_missing_files;
    job->lacks_pieces = source->missing_shard != NULL;
    for (size_t i = 0; i < source->file_count; i++) {
        tsl_error cause;
        tsl_status status = tsli_file_check(source->files[i], &cause);
        if (tsli_is_transient(status))
            return tsli_error_forward(err, &cause);
        if (status == TSL_SUCCESS || !hides_pieces)
            continue;
        job->lacks_pieces = true;
        lose(job, NULL, tsli_file_path(source->files[i]), &cause);
    }
    return TSL_SUCCESS;
}

static void lose_flaws(salvaging *job)
{
    for (const tsli_flaw *flaw = job->source->flaws; flaw; flaw = flaw->next) {
        tsl_error cause;
        tsli_error_set(&cause, TSL_ERR_CORRUPT, "%s", flaw->message);
        job->lacks_pieces = true;
        lose(job, NULL, tsli_file_path(flaw->file), &cause);
    }
}

static bool lose_gap(void *context, tsl_cover_fault fault, const tsl_extent *box)
{
    tsl_error cause;
    tsli_error_set(&cause, TSL_ERR_INCOMPLETE, "none of the remaining files holds it");
    if (fault == TSL_COVER_GAP)
        lose(context, box, NULL, &cause);
    return fault == TSL_COVER_GAP;
}

static tsl_status check_part(const tsl_reader *source, tsl_string name, tsl_error *err)
{
    const tsl_tensor *part = source->left_out ? tsl_reader_find(source->left_out, name) : NULL;
    if (!part)
        part = tsl_reader_find(source, name);
    for (size_t i = 0; part && i < tsl_tensor_piece_count(part); i++) {
        tsl_status status = tsl_tensor_verify_piece(part, i, NULL, err);
        if (status != TSL_SUCCESS)
            return tsli_add_context(err, status, "it would be wrong without another part");
    }
    return TSL_SUCCESS;
}

/*
 * If a sparse tensor lost only an optional part, such as its default, the other parts would pass
 * for a sparse tensor with other values. So it goes with them. Where the damage kept the parts from
 * being grouped, the shape goes, without which they are not taken for a sparse tensor.
 */
static tsl_status check_optional_parts(const salvaging *job, tsl_error *err)
{
    tsl_string stem = job->tensor->name;
    if (!job->tensor->sparse) {
        const char *shape_suffix = tsli_part_suffixes[TSLI_PART_DENSE_SHAPE];
        if (!tsli_string_ends_with(stem, shape_suffix))
            return TSL_SUCCESS;
        stem.size -= strlen(shape_suffix);
    }
    tsli_buffer name = {0};
    tsl_status status = TSL_SUCCESS;
    for (int part = TSLI_PART_DEFAULT_VALUE; part < TSLI_PART_COUNT; part++) {
        status = tsli_name_join(&name, stem, tsli_part_suffixes[part], tsli_string_of(""), err);
        if (status != TSL_SUCCESS)
            break;
        status = check_part(job->source, tsli_buffer_string(&name), err);
        if (status != TSL_SUCCESS)
            break;
    }
    tsli_buffer_clear(&name);
    return status;
}

/* Two pieces that overlap are both lost, since nothing tells which is right. */
static tsl_status check_piece(salvaging *job, size_t piece, const tsl_extent *box, tsl_error *err)
{
    const tsl_tensor *tensor = job->tensor;
    tsli_axis axes[TSL_MAX_RANK];
    size_t other;
    if (tensor->unreadable)
        return tsli_tensor_check_readable(tensor, err);
    tsli_axes_of_box(tensor->rank, box, axes);
    if (!tensor->sparse && tsli_held_boxes(tensor) && tsli_box_count(tensor->rank, box) > 0 &&
        tsli_boxes_find_overlap(tensor->boxes, piece, axes, &other))
        return tsli_fail(err, TSL_ERR_CONFLICT, "it overlaps the slice %s",
                         tsli_box_phrase(tensor->rank, tsli_boxes_at(tensor->boxes, other)).text);
    bool checked;
    tsl_status status = tsli_verify_piece(tensor, piece, &job->progress, &checked, err);
    if (status != TSL_SUCCESS)
        return status;
    return check_optional_parts(job, err);
}

/* A sparse tensor's pieces all lie in the same parts, so checking the first checks them all. */
static tsl_status check_pieces(salvaging *job, bool *intact, tsl_error *err)
{
    const tsl_tensor *tensor = job->tensor;
    tsl_error cause;
    tsl_status status = TSL_SUCCESS;
    for (size_t piece = 0; piece < tsl_tensor_piece_count(tensor); piece++) {
        tsl_extent box[TSL_MAX_RANK];
        tsl_tensor_piece_box(tensor, piece, box);
        if (piece == 0 || !tensor->sparse)
            status = check_piece(job, piece, box, &cause);
        if (tsli_is_transient(status))
            return tsli_error_forward(err, &cause);
        intact[piece] = status == TSL_SUCCESS;
        if (!intact[piece])
            lose(job, box, tsl_tensor_piece_file(tensor, piece), &cause);
        /* Another program may read what we cannot, so the input must not be replaced. */
        const bool may_be_sound = status == TSL_ERR_UNSUPPORTED || status == TSL_ERR_LIMIT;
        if (may_be_sound && tsli_catalog_pass_over(job->reader, cause.message, err) != TSL_SUCCESS)
            return TSL_ERR_NO_MEMORY;
    }
    return TSL_SUCCESS;
}

static tsl_status salvage_tensor(salvaging *job, const tsl_tensor *tensor, tsl_error *err)
{
    job->tensor = tensor;
    bool *intact = tsli_alloc_items(tsl_tensor_piece_count(tensor), sizeof *intact);
    if (!intact)
        return tsli_no_memory(err);
    tsl_status status = check_pieces(job, intact, err);
    if (status != TSL_SUCCESS)
        goto done;
    if (job->lacks_pieces) {
        status = tsl_tensor_cover_faults(tensor, lose_gap, job, err);
        if (status != TSL_SUCCESS)
            goto done;
    }
    status = tsli_add_pieces(job->reader, tensor, intact, err);
done:
    free(intact);
    return status;
}

/* `listing` may be NULL. */
static tsl_status salvage_tensors(salvaging *job, const tsl_reader *listing, tsl_error *err)
{
    for (size_t i = 0; listing && i < listing->count; i++) {
        tsl_status status = salvage_tensor(job, &listing->tensors[i], err);
        if (status != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

static tsl_status replace_graph(tsli_graph *graph, tsl_reader *reader, tsl_error *err)
{
    const tsl_reader *source = graph->reader;
    bool *keep = tsli_arena_items(&graph->arena, source->count, sizeof *keep);
    if (!keep)
        return tsli_no_memory(err);
    for (size_t i = 0; i < source->count; i++)
        keep[i] = tsl_reader_find(reader, source->tensors[i].name) != NULL;
    tsl_tensor *entry = &reader->tensors[tsli_graph_tensor(reader) - reader->tensors];
    tsl_status status = tsli_graph_prune(graph, keep, err);
    if (status != TSL_SUCCESS)
        return status;
    return tsli_tensor_of_graph(graph, reader, entry, err);
}

/*
 * TensorFlow restores nothing through a graph that names a tensor which is not there. One that
 * cannot be parsed is still intact as a tensor, and so is kept as it is.
 */
static tsl_status forget_lost_variables(const salvaging *job, tsl_error *err)
{
    tsl_status status = tsli_catalog_seal(job->reader, err);
    bool lost_some = job->lacks_pieces || job->reader->count < job->source->count;
    if (status != TSL_SUCCESS || !lost_some || !tsli_graph_tensor(job->reader))
        return status;
    tsli_graph graph;
    bool loaded;
    status = tsli_graph_try_load(job->source, &graph, &loaded, err);
    if (loaded)
        status = replace_graph(&graph, job->reader, err);
    tsli_graph_clear(&graph);
    return status;
}

static tsl_status salvage(salvaging *job, tsl_error *err)
{
    const tsl_reader *source = job->source;
    tsl_status status = lose_missing_files(job, err);
    if (status != TSL_SUCCESS)
        return status;
    lose_flaws(job);

    uint64_t total = 0;
    for (size_t i = 0; i < source->count; i++)
        total += source->tensors[i].bytes;
    tsli_progress_start(&job->progress, &source->settings.listener, total);
    status = salvage_tensors(job, source, err);
    if (status != TSL_SUCCESS)
        return status;
    /* These lie wholly in missing files. Checking them is what reports their loss. */
    status = salvage_tensors(job, source->left_out, err);
    if (status != TSL_SUCCESS)
        return status;
    return forget_lost_variables(job, err);
}

tsl_status tsl_transform_salvage(const tsl_reader *source, tsl_fault_fn on_loss, void *user,
                                 tsl_reader **out, tsl_error *err)
{
    tsl_status status = tsli_transform_begin(source, out, err);
    if (status != TSL_SUCCESS)
        return status;
    salvaging job = {.source = source, .on_loss = on_loss, .user = user};
    status = tsli_catalog_derive(source, &job.reader, err);
    if (status != TSL_SUCCESS)
        return status;
    job.reader->missing_shard = NULL;
    job.reader->is_salvage = true;
    status = salvage(&job, err);
    return tsli_catalog_finish(job.reader, status, out, err);
}

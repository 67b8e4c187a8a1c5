/* tsl_save_ranks(): one output for each rank, from one reading of the source.
 *
 * Saving the ranks one by one would read a tensor that is cut along its rows' length, or that has a
 * checksum, once for each. So every tensor is read once here, and its values are dealt out to
 * targets. These lie in the outputs themselves if the format can lay those out ahead. If not, they
 * lie in a spool, from which each output is then written as usual. The entries of sparse tensors
 * are dealt before all that, by rank_entries.c. */
#include "base/checked.h"
#include "base/dtype.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/shape.h"
#include "base/text.h"
#include "feed/bands.h"
#include "format/scatter.h"
#include "transform/deal_tables.h"
#include "transform/derive.h"
#include "write/rank_entries.h"
#include "write/save.h"
#include "write/spool.h"

/* Each output that is filled directly keeps a file open. */
enum { MOST_OPEN_OUTPUTS = 128 };

typedef struct rank {
    tsl_reader *reader;
    tsli_output output;
    tsli_saving saving;
    void *layout;
    /* These two have an entry for each tensor of the source. */
    tsl_tensor **planned; /* NULL for one that is not dealt. */
    tsli_target *targets; /* Where its next values go. */
} rank;

typedef struct dealing {
    const tsl_reader *source;
    rank *ranks;
    size_t count;
    tsli_arena arena;
    size_t tensor; /* The one being dealt, by its position in the source. */
    tsli_rank_entries entries;
    tsli_spool spool;
    tsl_reader *spooled; /* Its tensors read the spool. */
} dealing;

/* Planning */

/* The pattern with the rank in place of each `{}`, or NULL if memory runs out. */
static const char *path_of_rank(tsli_arena *arena, const char *path, size_t index)
{
    for (const char *mark; path && (mark = strstr(path, "{}"));)
        path = tsli_arena_printf(arena, "%.*s%zu%s", (int)(mark - path), path, index, mark + 2);
    return path;
}

/* Other tensors, such as strings, are few and small, and each rank reads them for itself. */
static bool is_dealt(const tsl_tensor *tensor)
{
    return !tensor->sparse && !tsli_dtype_is_bytes(tensor->dtype) &&
           tsli_tensor_held_count(tensor) == tsli_shape_count(tensor->rank, tensor->shape);
}

/* Finds the tensor of the source from which a planned one is dealt its values. */
static bool find_dealt(const dealing *self, const tsl_tensor *planned, size_t *position)
{
    const tsl_tensor *tensor = tsl_reader_find(self->source, planned->name);
    return tensor && tsli_string_equal(tensor->name, planned->name) && is_dealt(tensor) &&
           tsli_tensor_position(self->source, tensor, position);
}

static tsl_status start_rank(dealing *self, size_t index, const char *pattern,
                             tsl_write_options options, tsl_error *err)
{
    rank *own = &self->ranks[index];
    const char *path = path_of_rank(&self->arena, pattern, index);
    own->planned = tsli_arena_items(&self->arena, self->source->count, sizeof(tsl_tensor *));
    own->targets = tsli_arena_items(&self->arena, self->source->count, sizeof *own->targets);
    if (!path || !own->planned || !own->targets)
        return tsli_no_memory(err);
    if (index > 0)
        options.on_note = NULL; /* They would repeat those of the first. */

    tsl_status status = tsl_transform_rank(self->source, index, self->count, &own->reader, err);
    if (status != TSL_SUCCESS)
        return status;
    status = tsli_output_open(&own->output, path, self->source->format, &options, err);
    if (status == TSL_SUCCESS)
        tsli_saving_start(&own->saving, own->reader, &own->output);
    return status;
}

/* Each rank's reader lists the tensors of the source, in the same order. */
static tsl_status deal_entries(dealing *self, tsl_error *err)
{
    tsl_tensor **slices = tsli_arena_items(&self->arena, self->count, sizeof(tsl_tensor *));
    if (!slices)
        return tsli_no_memory(err);
    for (size_t at = 0; at < self->source->count; at++) {
        const tsl_tensor *tensor = &self->source->tensors[at];
        if (!tensor->sparse || !tensor->cut_on_request || !tensor->boxes || self->count == 1)
            continue;
        for (size_t i = 0; i < self->count; i++)
            slices[i] = &self->ranks[i].reader->tensors[at];
        const tsl_status status = tsli_rank_entries_deal(
            &self->entries, tensor, slices, self->count, &self->ranks[0].saving.scan, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

static tsl_status plan_rank(const dealing *self, rank *own, tsl_error *err)
{
    const tsl_status status = tsli_saving_plan(&own->saving, own->reader, err);
    if (status != TSL_SUCCESS)
        return status;
    tsl_reader *planned = own->saving.plan.planned;
    for (size_t i = 0, at; i < planned->count; i++)
        if (find_dealt(self, &planned->tensors[i], &at))
            own->planned[at] = &planned->tensors[i];
    return TSL_SUCCESS;
}

static void note_what_is_not_recorded(const dealing *self)
{
    const tsli_output *output = &self->ranks[0].output;
    bool is_cut = false;
    bool has_table = false;
    for (size_t i = 0; i < self->source->count; i++) {
        const tsl_tensor *tensor = &self->source->tensors[i];
        is_cut |= tensor->cut_on_request && !tensor->deal;
        has_table |= tensor->deal != NULL;
    }
    if (!is_cut && !has_table && self->count > 1)
        tsli_note(&output->listener, "no tensor is cut, so every rank gets the same");
    if (is_cut && !(output->writing->holds & TSLI_HOLDS_PLACEMENT))
        tsli_note(&output->listener,
                  "%s cannot record where a rank's slices belong, so a merge will not notice a "
                  "missing rank, and must be told to " TSLI_HINT_CONCAT,
                  output->format->name);
}

/* Dealing */

static tsl_status fill_target(tsli_target *target, const void *values, size_t size, tsl_error *err)
{
    if (!target->sink)
        return TSL_SUCCESS;
    target->offset += size;
    return tsli_sink_write_at(target->sink, target->offset - size, values, size, err);
}

static tsl_status give_to_one(void *context, size_t index, const void *values, size_t count,
                              tsl_error *err)
{
    const dealing *self = context;
    size_t width = tsl_dtype_size(self->source->tensors[self->tensor].dtype);
    return fill_target(&self->ranks[index].targets[self->tensor], values, count * width, err);
}

static tsl_status give_to_all(void *context, const tsli_band *band, tsl_error *err)
{
    const dealing *self = context;
    tsl_status status = TSL_SUCCESS;
    for (size_t i = 0; status == TSL_SUCCESS && i < self->count; i++)
        status = give_to_one(context, i, band->data, (size_t)band->count, err);
    return status;
}

static tsl_status deal_tensor(dealing *self, const tsl_tensor *tensor, tsli_scan *scan,
                              tsl_error *err)
{
    if (tensor->deal)
        return tsli_deal_rows(tensor, scan, give_to_one, self, err);
    if (tensor->cut_on_request)
        return tsli_scatter(tensor, scan, give_to_one, self, err);
    return tsli_bands_each(tensor, NULL, scan, give_to_all, self, err);
}

/* The first rank's scan does the reading, and so its notes tell what that found. */
static tsl_status deal(dealing *self, tsl_error *err)
{
    rank *first = &self->ranks[0];
    tsli_scan *scan = &first->saving.scan;
    scan->progress = &first->output.progress;
    for (size_t i = 0; i < self->source->count; i++)
        if (first->planned[i])
            scan->progress->total += self->source->tensors[i].bytes;

    for (self->tensor = 0; self->tensor < self->source->count; self->tensor++) {
        const tsl_tensor *tensor = &self->source->tensors[self->tensor];
        if (!first->planned[self->tensor])
            continue;
        tsl_status status = deal_tensor(self, tensor, scan, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

/* Returns `status`, having told in the message of a failure which outputs are new all the same. */
static tsl_status after_ranks(size_t count, tsl_status status, tsl_error *err)
{
    if (count == 0)
        return status;
    return tsli_add_context(err, status, "only the ranks below %zu were written", count);
}

/* Straight into the outputs */

static bool can_lay_out(const dealing *self)
{
    const tsli_reserving *reserving = self->ranks[0].output.writing->reserving;
    bool can = reserving && self->count <= MOST_OPEN_OUTPUTS;
    for (size_t i = 0; can && i < self->count; i++)
        can = reserving->suits(&self->ranks[i].saving.job);
    return can;
}

typedef struct filling {
    tsli_target target;
    size_t width;
} filling;

static tsl_status take_band(void *context, const tsli_band *band, tsl_error *err)
{
    filling *self = context;
    return fill_target(&self->target, band->data, (size_t)band->count * self->width, err);
}

/* Lays out a rank's output, and fills those of its targets that dealing will not. */
static tsl_status lay_out(dealing *self, rank *own, tsl_error *err)
{
    const tsli_write_job *job = &own->saving.job;
    tsli_target *targets = tsli_arena_items(&self->arena, job->count, sizeof *targets);
    if (!targets)
        return tsli_no_memory(err);
    tsl_status status = tsli_saving_stage(&own->saving, err);
    if (status != TSL_SUCCESS)
        return status;
    status = own->output.writing->reserving->lay_out(job, &self->arena, targets, &own->layout, err);
    for (size_t i = 0, at; status == TSL_SUCCESS && i < job->count; i++) {
        const tsl_tensor *tensor = &job->tensors[i];
        filling alone = {targets[i], tsl_dtype_size(tensor->dtype)};
        if (find_dealt(self, tensor, &at))
            own->targets[at] = targets[i];
        else if (targets[i].sink)
            status = tsli_bands_each(tensor, NULL, job->scan, take_band, &alone, err);
    }
    return status;
}

static tsl_status write_directly(dealing *self, tsl_error *err)
{
    tsl_status status;
    for (size_t i = 0; i < self->count; i++)
        if ((status = lay_out(self, &self->ranks[i], err)) != TSL_SUCCESS)
            return status;
    if ((status = deal(self, err)) != TSL_SUCCESS)
        return status;
    /* Closing can still find the disk full, and then no old rank should have been replaced. */
    for (size_t i = 0; i < self->count; i++) {
        for (size_t at = 0; at < self->source->count; at++) {
            tsli_sink *sink = self->ranks[i].targets[at].sink;
            if (sink && (status = tsli_sink_close(sink, err)) != TSL_SUCCESS)
                return status;
        }
    }
    for (size_t i = 0; i < self->count; i++) {
        rank *own = &self->ranks[i];
        /* Once one rank is in place, stopping would leave a mix of old and new. */
        if (i > 0)
            own->output.progress.listener.on_progress = NULL;
        status = own->output.writing->reserving->publish(&own->saving.job, own->layout, err);
        if (status == TSL_SUCCESS)
            status = tsli_saving_finish(&own->saving, err);
        if (status != TSL_SUCCESS)
            return after_ranks(i, status, err);
    }
    return TSL_SUCCESS;
}

/* Through a spool */

/* How many ranks have values of their own for a tensor. The others have the first one's. */
static size_t distinct_parts(const dealing *self, size_t at)
{
    if (!self->ranks[0].planned[at])
        return 0;
    const tsl_tensor *tensor = &self->source->tensors[at];
    return tensor->cut_on_request || tensor->deal ? self->count : 1;
}

static int64_t element_count(const tsl_tensor *tensor)
{
    return tensor ? tsli_shape_count(tensor->rank, tensor->shape) : 0;
}

static tsl_status allot_targets(dealing *self, size_t at, tsl_error *err)
{
    for (size_t i = 0; i < distinct_parts(self, at); i++) {
        tsli_spooled place;
        tsl_status status =
            tsli_spool_allot(&self->spool, self->source->tensors[at].dtype,
                             element_count(self->ranks[i].planned[at]), &place, err);
        if (status != TSL_SUCCESS)
            return status;
        if (self->ranks[i].planned[at])
            self->ranks[i].targets[at] = (tsli_target){self->spool.sink, place.offset};
    }
    return TSL_SUCCESS;
}

/* Makes a planned tensor read the values that have filled a target of the spool. */
static tsl_status read_from_spool(dealing *self, const tsli_target *filled, tsl_tensor *planned,
                                  tsl_error *err)
{
    tsl_reader *spooled = self->spooled;
    uint64_t size = (uint64_t)element_count(planned) * tsl_dtype_size(planned->dtype);
    const tsli_spooled place = {.offset = filled->offset - size, .size = size};
    tsli_piece *piece = tsli_arena_alloc(&spooled->arena, sizeof *piece);
    tsl_tensor *values = tsli_arena_alloc(&spooled->arena, sizeof *values);
    if (!piece || !values)
        return tsli_no_memory(err);
    tsl_status status = tsli_spool_piece(&self->spool, &place, planned->dtype, spooled, piece, err);
    if (status != TSL_SUCCESS)
        return status;
    const tsli_stored stored = {.name = planned->name,
                                .dtype = planned->dtype,
                                .rank = planned->rank,
                                .shape = planned->shape,
                                .piece_count = 1,
                                .pieces = piece};
    if ((status = tsli_stored_add(spooled, &stored, err)) != TSL_SUCCESS)
        return status;
    *values = spooled->tensors[--spooled->count]; /* The list moves as it grows. */

    tsl_tensor recut;
    tsli_tensor_recut(values, planned->boxes, &recut);
    tsli_tensor_set_computed(planned, recut.ops, recut.data, values->depth);
    return TSL_SUCCESS;
}

static tsl_status write_from_spool(dealing *self, rank *own, tsl_error *err)
{
    for (size_t at = 0; at < self->source->count; at++) {
        if (distinct_parts(self, at) == 0 || element_count(own->planned[at]) == 0)
            continue;
        const rank *owner = distinct_parts(self, at) > 1 ? own : &self->ranks[0];
        tsl_status status = read_from_spool(self, &owner->targets[at], own->planned[at], err);
        if (status != TSL_SUCCESS)
            return status;
    }
    return tsli_saving_write(&own->saving, err);
}

static tsl_status write_through_spool(dealing *self, tsl_error *err)
{
    tsli_output *first = &self->ranks[0].output;
    tsl_status status = tsli_catalog_new(&self->source->settings, &self->spooled, err);
    if (status != TSL_SUCCESS)
        return status;
    if ((status = tsli_output_stage(first, err)) != TSL_SUCCESS)
        return status;
    self->spool.stage = first->stage;
    for (size_t at = 0; at < self->source->count; at++)
        if ((status = allot_targets(self, at, err)) != TSL_SUCCESS)
            return status;
    if ((status = deal(self, err)) != TSL_SUCCESS)
        return status;
    for (size_t i = 0; i < self->count; i++) {
        if ((status = write_from_spool(self, &self->ranks[i], err)) != TSL_SUCCESS)
            return after_ranks(i, status, err);
        /* A stage keeps its buffers until it goes. The first one's holds the spool. */
        if (i > 0) {
            tsli_stage_free(self->ranks[i].output.stage);
            self->ranks[i].output.stage = NULL;
        }
    }
    return TSL_SUCCESS;
}

/* The whole job */

static tsl_status save_ranks(dealing *self, const char *pattern, const tsl_write_options *options,
                             tsl_error *err)
{
    tsl_status status = TSL_SUCCESS;
    for (size_t i = 0; i < self->count; i++)
        if ((status = start_rank(self, i, pattern, *options, err)) != TSL_SUCCESS)
            return status;
    if ((status = deal_entries(self, err)) != TSL_SUCCESS)
        return status;
    for (size_t i = 0; i < self->count; i++)
        if ((status = plan_rank(self, &self->ranks[i], err)) != TSL_SUCCESS)
            return status;
    note_what_is_not_recorded(self);
    if (!options->on_plan)
        return can_lay_out(self) ? write_directly(self, err) : write_through_spool(self, err);
    for (size_t i = 0; status == TSL_SUCCESS && i < self->count; i++)
        status = tsli_saving_show(&self->ranks[i].saving, err);
    return status;
}

tsl_status tsl_save_ranks(const tsl_reader *reader, const char *path, size_t count,
                          const tsl_write_options *options, tsl_error *err)
{
    if (!reader || !path)
        return tsli_null_argument(err);
    tsl_write_options known;
    tsl_status status = tsli_options_read(&known, sizeof known, options, err);
    if (status != TSL_SUCCESS)
        return status;
    if (count == 0 || count > TSL_MAX_SHARDS)
        return tsli_fail(err, count == 0 ? TSL_ERR_ARGUMENT : TSL_ERR_LIMIT,
                         "there can be 1 to %d ranks, not %zu", TSL_MAX_SHARDS, count);
    if (!strstr(path, "{}"))
        return tsli_fail(err, TSL_ERR_ARGUMENT, "the output %s has no {} to stand for the rank",
                         path);
    if (known.write_state)
        return tsli_fail(err, TSL_ERR_ARGUMENT,
                         "a state file names one checkpoint, and not one for each "
                         "rank; " TSLI_HINT_NO_STATE);

    dealing self = {
        .source = reader, .ranks = tsli_alloc_items(count, sizeof(rank)), .count = count};
    if (!self.ranks)
        return tsli_no_memory(err);
    status = save_ranks(&self, path, &known, err);
    tsl_reader_free(self.spooled);
    /* The first rank may have made the folder of them all, which can go only once it is empty. */
    for (size_t i = count; i-- > 0;) {
        tsli_saving_clear(&self.ranks[i].saving);
        tsli_output_clear(&self.ranks[i].output);
        tsl_reader_free(self.ranks[i].reader);
    }
    free(self.ranks);
    tsli_rank_entries_clear(&self.entries);
    tsli_arena_clear(&self.arena);
    return status;
}

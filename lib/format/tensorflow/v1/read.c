/* Opening a V1 checkpoint, whose layout v1.h gives.
 *
 * Each shard lists only its own slices, and a tensor may be spread over several. So the lists of
 * all shards are gathered first, and their entries are then joined by name. No values are read. */
#include "format/tensorflow/v1/v1.h"

#include <errno.h>

#include "base/dtype.h"
#include "base/memory.h"
#include "base/shape.h"
#include "base/text.h"
#include "format/tensorflow/messages.h"
#include "format/tensorflow/names.h"
#include "format/tensorflow/slices.h"
#include "format/tensorflow/table.h"
#include "format/tensorflow/v1/blocks.h"
#include "proto/saved_slices.pb-c.h"

/* One shard's entry for a tensor. */
typedef struct mention {
    tsl_string name;
    const Tsl__Pb__SavedTensor *saved;
    size_t shard;
    size_t number;           /* In the order found, which sorting by name keeps. */
    tsli_v1_record *records; /* The key and the block of each slice. */
    bool is_doubtful;        /* It comes from a block that fails its checksum. */
} mention;

typedef struct gathering {
    tsl_reader *reader;
    tsli_arena scratch;
    tsli_buffer key;
    mention *mentions;
    size_t count;
    size_t capacity;

    /* The shard being read. */
    tsli_table table;
    tsli_v1_block *blocks;
    Tsl__Pb__SavedHeader *header;
    bool header_is_doubtful;
} gathering;

/* Gathering the list of one shard. */

static tsl_status take_header(void *context, tsl_string key, tsl_string value, bool *stop,
                              tsl_error *err)
{
    gathering *g = context;
    *stop = true;
    if (key.size > 0)
        return TSL_SUCCESS;
    return tsli_message_unpack(&tsl__pb__saved_header__descriptor, value, &g->scratch, &g->header,
                               err);
}

/* Finds the block of each slice now, since the table's index is not kept. */
static tsl_status find_blocks(gathering *g, mention *m, tsl_error *err)
{
    m->records = tsli_arena_items(&g->scratch, m->saved->n_slices, sizeof *m->records);
    if (!m->records)
        return tsli_no_memory(err);
    /* A tensor of too many axes is only listed, so its slices are never looked for. */
    if (m->saved->shape && m->saved->shape->n_dim > TSL_MAX_RANK)
        return TSL_SUCCESS;
    for (size_t i = 0; i < m->saved->n_slices; i++) {
        int rank;
        tsl_extent box[TSL_MAX_RANK];
        tsl_status status = tsli_box_from_message(m->saved->slices[i], &rank, box, err);
        if (status != TSL_SUCCESS)
            return status;
        status = tsli_slice_key(m->name, rank, box, &g->key, err);
        if (status != TSL_SUCCESS)
            return status;
        tsl_string key = tsli_buffer_string(&g->key);
        key.data = tsli_arena_text(&g->reader->arena, key);
        if (!key.data)
            return tsli_no_memory(err);
        m->records[i].key = key;
        m->records[i].block = &g->blocks[tsli_table_find(&g->table, key)];
    }
    return TSL_SUCCESS;
}

static tsl_status add_mentions(gathering *g, const Tsl__Pb__SavedTensorList *list, size_t shard,
                               tsl_error *err)
{
    tsl_status status =
        tsli_grow(&g->mentions, &g->capacity, g->count + list->n_tensors, sizeof(mention), err);
    if (status != TSL_SUCCESS)
        return status;
    uint64_t key_bytes = 0;
    for (size_t i = 0; i < list->n_tensors; i++) {
        mention *m = &g->mentions[g->count];
        *m = (mention){.name = tsli_string_of_field(list->tensors[i]->name),
                       .saved = list->tensors[i],
                       .shard = shard,
                       .number = g->count++,
                       .is_doubtful = g->header_is_doubtful};
        /* Each slice's key repeats the name, so a small list could ask for a great deal. */
        key_bytes += (uint64_t)m->name.size * m->saved->n_slices;
        if (key_bytes > TSL_MAX_METADATA_BYTES)
            status = tsli_fail(err, TSL_ERR_LIMIT,
                               "the names of the slices take more than the limit of %d bytes",
                               TSL_MAX_METADATA_BYTES);
        else
            status = find_blocks(g, m, err);
        if (status != TSL_SUCCESS)
            return tsli_in_tensor(err, status, m);
    }
    return TSL_SUCCESS;
}

static tsl_status load_list(gathering *g, tsli_file *file, bool checking, tsl_error *err)
{
    tsl_status status = tsli_table_open(&g->table, file, checking, err);
    if (status != TSL_SUCCESS)
        return status;
    status = tsli_table_each(&g->table, checking, take_header, g, err);
    if (status != TSL_SUCCESS || g->table.excess == 0)
        return status;
    return tsli_stored_flaw(g->reader, file, err, "%" PRIu64 " bytes follow its end",
                            g->table.excess);
}

static tsl_status recover_list(gathering *g, tsli_file *file, bool checking, tsl_error *err)
{
    tsl_error damage;
    tsl_status status = tsli_table_recover(&g->table, file, &damage, err);
    if (status != TSL_SUCCESS)
        return status;
    if (damage.status != TSL_SUCCESS) {
        status = tsli_stored_flaw(g->reader, file, err, "%s", damage.message);
        if (status != TSL_SUCCESS)
            return status;
    }
    status = tsli_table_each(&g->table, checking, take_header, g, err);
    if (status != TSL_ERR_CORRUPT || g->table.block_count == 1)
        return status;
    /*
     * The list shares its block with the first values, and the damage is more likely in those. It
     * is safe to try the list: a slice is read only if a sound block holds its name, its extents
     * and as many values as the list says.
     */
    status = tsli_table_each(&g->table, false, take_header, g, err);
    if (status != TSL_SUCCESS)
        return status;
    g->header_is_doubtful = true;
    return tsli_stored_flaw(g->reader, file, err,
                            "its list of tensors is used although its block fails its checksum");
}

static tsl_status read_list(gathering *g, tsli_file *file, size_t shard, tsl_error *err)
{
    const tsli_settings *settings = &g->reader->settings;
    const bool checking = settings->checksums != TSL_CHECKSUMS_NEVER;
    g->header = NULL;
    g->header_is_doubtful = false;
    tsl_status status = settings->allow_damage ? recover_list(g, file, checking, err)
                                               : load_list(g, file, checking, err);
    if (status != TSL_SUCCESS)
        return status;
    if (!g->header || !g->header->list)
        return tsli_fail(err, TSL_ERR_CORRUPT, "it is a table, but has no list of V1 tensors");
    status = tsli_version_check(g->header->list->version, err);
    if (status != TSL_SUCCESS)
        return status;

    g->blocks = tsli_arena_items(&g->reader->arena, g->table.block_count, sizeof *g->blocks);
    if (!g->blocks)
        return tsli_no_memory(err);
    for (size_t i = 0; i < g->table.block_count; i++)
        tsli_v1_block_start(&g->blocks[i], file, &g->table.blocks[i]);
    return add_mentions(g, g->header->list, shard, err);
}

static tsl_status gather_shard(gathering *g, size_t shard, tsl_error *err)
{
    tsl_reader *reader = g->reader;
    tsli_file *file = reader->files[shard];
    const size_t mentions_before = g->count;
    tsl_error cause;
    tsl_status status = tsli_in_file(file, read_list(g, file, shard, &cause), &cause);
    tsli_table_clear(&g->table);
    if (status == TSL_SUCCESS)
        return TSL_SUCCESS;
    if (status != TSL_ERR_CORRUPT)
        return tsli_error_forward(err, &cause);

    /* A salvage is no use to a lone file that is only what a failed download left behind. */
    const bool is_alone = reader->file_count == 1;
    if (!reader->settings.allow_damage && !(is_alone && tsli_file_placeholder(file)))
        return tsli_fail(err, status, "%s" TSLI_SALVAGE_ADVICE, cause.message);
    if (is_alone)
        return tsli_error_forward(err, &cause);

    /* This is a salvage, which makes do with the other shards. */
    g->count = mentions_before;
    if (!reader->missing_shard)
        reader->missing_shard = tsli_file_path(file);
    return tsli_catalog_add_flaw(reader, file, cause.message, err);
}

/* Joining the mentions of each name. */

static tsl_status add_slices(const mention *m, tsli_stored *stored, tsl_error *err)
{
    tsli_v1_record *records = stored->context;
    for (size_t i = 0; i < m->saved->n_slices; i++) {
        int rank;
        tsl_extent box[TSL_MAX_RANK];
        tsl_extent *kept = stored->boxes + stored->piece_count * (size_t)stored->rank;
        /* This cannot fail, since finding the slice's block has parsed it once. */
        tsli_box_from_message(m->saved->slices[i], &rank, box, NULL);
        if (rank != stored->rank ||
            tsli_box_resolve(rank, box, stored->shape, kept, NULL) != TSL_SUCCESS)
            return tsli_fail(err, TSL_ERR_CORRUPT, "its slice %s does not fit its shape %s",
                             tsli_box_phrase(rank, box).text,
                             tsli_shape_phrase(stored->rank, stored->shape).text);
        tsli_v1_record *record = &records[stored->piece_count];
        *record = m->records[i];
        record->dtype = stored->dtype;
        record->count = tsli_box_count(rank, kept);
        tsli_v1_record_expect(record);
        stored->pieces[stored->piece_count++].segment = &record->block->segment;
    }
    return TSL_SUCCESS;
}

static tsl_status check_agrees(const gathering *g, const mention *first, const mention *other,
                               const tsli_stored *stored, tsl_error *err)
{
    int rank;
    int64_t shape[TSL_MAX_RANK];
    if (other->saved->dtype == first->saved->dtype &&
        tsli_shape_from_message(other->saved->shape, &rank, shape, NULL) == TSL_SUCCESS &&
        tsli_shape_equal(rank, shape, stored->rank, stored->shape))
        return TSL_SUCCESS;
    return tsli_fail(err, TSL_ERR_CORRUPT, "it has another shape or dtype in %s",
                     tsli_file_path(g->reader->files[other->shard]));
}

/*
 * Whether a record confirms the dtype that the list gives it. The narrow integers share a field
 * with int32, and bfloat16 with float16, so a wrong one of those would give wrong values.
 */
static bool record_confirms(tsl_dtype dtype)
{
    return dtype != TSL_DTYPE_BFLOAT16 &&
           (dtype == TSL_DTYPE_INT32 ||
            tsli_dtype_field(dtype) != tsli_dtype_field(TSL_DTYPE_INT32));
}

/* Fills in `stored` and its `shape` from the `count` mentions of one name. */
static tsl_status describe(gathering *g, const mention *first, size_t count, tsli_stored *stored,
                           int64_t *shape, tsl_error *err)
{
    size_t slices = 0;
    for (size_t i = 0; i < count; i++)
        slices += first[i].saved->n_slices;
    *stored = (tsli_stored){
        .name = first->name, .shape = shape, .shard = first->shard, .ops = &tsli_v1_pieces};
    tsl_status status = tsli_dtype_from_number(first->saved->dtype, &stored->dtype, err);
    if (status != TSL_SUCCESS)
        return status;
    status = tsli_shape_from_message(first->saved->shape, &stored->rank, shape, err);
    if (status != TSL_SUCCESS)
        return status;
    if (count == 1 && first->is_doubtful && !record_confirms(stored->dtype))
        return tsli_fail(err, TSL_ERR_CORRUPT,
                         "its dtype is known only from a block that fails its checksum");
    tsli_arena *arena = &g->reader->arena;
    stored->pieces = tsli_arena_items(arena, slices, sizeof(tsli_piece));
    stored->boxes = tsli_arena_items(arena, slices, (size_t)stored->rank * sizeof(tsl_extent));
    stored->context = tsli_arena_items(arena, slices, sizeof(tsli_v1_record));
    if (!stored->pieces || !stored->boxes || !stored->context)
        return tsli_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        status = i > 0 ? check_agrees(g, first, &first[i], stored, err) : TSL_SUCCESS;
        if (status != TSL_SUCCESS)
            return status;
        status = add_slices(&first[i], stored, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

/*
 * A description that contradicts itself is damage, and keeps the checkpoint from opening. With a
 * dtype or a rank that we lack, or in a salvage, the tensor is listed as one that cannot be read.
 */
static tsl_status add_tensor(gathering *g, const mention *first, size_t count, tsl_error *err)
{
    tsli_stored stored;
    int64_t shape[TSL_MAX_RANK];
    tsl_error cause;
    tsl_status status = describe(g, first, count, &stored, shape, &cause);
    if (status == TSL_SUCCESS)
        return tsli_stored_add(g->reader, &stored, err);
    if (tsli_is_transient(status) ||
        (status == TSL_ERR_CORRUPT && !g->reader->settings.allow_damage)) {
        tsli_error_forward(err, &cause);
        return tsli_in_tensor(err, status, first);
    }
    if (tsli_shape_from_message(first->saved->shape, &stored.rank, shape, NULL) != TSL_SUCCESS)
        stored.rank = 0;
    return tsli_stored_add_failed(g->reader, &stored, &cause, err);
}

static int compare_mentions(const void *left, const void *right)
{
    const mention *a = left;
    const mention *b = right;
    int order = tsli_string_compare(a->name, b->name);
    return order != 0 ? order : TSLI_COMPARE(a->number, b->number);
}

static tsl_status add_tensors(gathering *g, tsl_error *err)
{
    if (g->count > 1)
        qsort(g->mentions, g->count, sizeof(mention), compare_mentions);
    for (size_t i = 0; i < g->count;) {
        const mention *first = &g->mentions[i];
        size_t count = 1;
        while (i + count < g->count && tsli_string_equal(first->name, first[count].name))
            count++;
        tsl_status status = add_tensor(g, first, count, err);
        if (status != TSL_SUCCESS)
            return tsli_add_context(err, status, "%s",
                                    tsli_file_path(g->reader->files[first->shard]));
        i += count;
    }
    return TSL_SUCCESS;
}

/* The size of strings is unknown until their block is read, so each record gets an equal part. */
static void estimate_strings(tsl_reader *reader)
{
    for (size_t t = 0; t < reader->count; t++) {
        tsl_tensor *tensor = &reader->tensors[t];
        if (tensor->dtype != TSL_DTYPE_STRING)
            continue;
        const tsli_v1_record *records = tensor->provider->context;
        for (size_t i = 0; i < tsl_tensor_piece_count(tensor); i++)
            tensor->bytes += records[i].block->segment.size / records[i].block->record_count;
    }
}

/* The set of shards. */

static void note_missing(const tsl_reader *reader, size_t missing)
{
    if (missing == 1)
        tsli_note(&reader->settings.listener, "%s is missing; what only it holds cannot be listed",
                  reader->missing_shard);
    else if (missing > 1)
        tsli_note(&reader->settings.listener,
                  "%s and %zu more shards are missing; what only they hold cannot be listed",
                  reader->missing_shard, missing - 1);
}

/* The bytes of a shard's first block, which holds its list; none if the index cannot be read. */
static tsli_file_range list_range(tsli_file *file)
{
    tsli_file_range range = {file, 0, 0};
    tsli_table table;
    if (tsli_table_open(&table, file, false, NULL) == TSL_SUCCESS)
        range.size = table.blocks[0].offset + table.blocks[0].size + TSLI_TABLE_TRAILER_BYTES;
    tsli_table_clear(&table);
    return range;
}

/*
 * Has a remote storage fetch what listing the first shards will read, many at a time: their ends,
 * which hold their indexes, and then their lists. Returns how many shards that covers.
 */
static size_t preload_lists(tsli_file *const *files, size_t count)
{
    enum { MOST_SHARDS = 256, END_BYTES = 16 * TSLI_KIB };
    if (count == 1 || tsli_file_is_local(files[0]))
        return count;
    tsli_file_range ranges[MOST_SHARDS];
    count = TSLI_MIN(count, MOST_SHARDS);
    for (size_t i = 0; i < count; i++) {
        const uint64_t size = tsli_file_size(files[i]);
        ranges[i] = (tsli_file_range){files[i], size - TSLI_MIN(size, END_BYTES), END_BYTES};
    }
    count = tsli_preload(ranges, count);
    for (size_t i = 0; i < count; i++)
        ranges[i] = list_range(files[i]);
    return tsli_preload(ranges, count);
}

static tsl_status open_shards(gathering *g, tsl_error *err)
{
    tsl_reader *reader = g->reader;
    size_t missing = 0;
    size_t preloaded = 0;
    for (size_t i = 0; i < reader->file_count; i++) {
        if (i == preloaded)
            preloaded += preload_lists(reader->files + i, reader->file_count - i);
        if (tsli_file_errno(reader->files[i]) == ENOENT) {
            if (missing++ == 0)
                reader->missing_shard = tsli_file_path(reader->files[i]);
            continue;
        }
        tsl_status status = gather_shard(g, i, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    tsl_status status = add_tensors(g, err);
    if (status != TSL_SUCCESS)
        return status;
    estimate_strings(reader);
    note_missing(reader, missing);
    return TSL_SUCCESS;
}

tsl_status tsli_v1_open_set(tsl_reader *reader, tsli_file *const *files, size_t count,
                            tsl_error *err)
{
    for (size_t i = 0; i < count; i++) {
        tsl_status status = tsli_catalog_add_file(reader, files[i], err);
        if (status != TSL_SUCCESS)
            return status;
    }
    gathering g = {.reader = reader};
    tsl_status status = open_shards(&g, err);
    free(g.mentions);
    tsli_buffer_clear(&g.key);
    tsli_arena_clear(&g.scratch);
    return status;
}

tsl_status tsli_v1_open(tsl_reader *reader, tsli_file *file, tsl_error *err)
{
    const char *path = tsli_file_path(file);
    tsli_shard_name name;
    tsl_status status = tsli_v1_open_set(reader, &file, 1, err);
    if (status != TSL_SUCCESS || !tsli_shard_name_parse(path, &name) || name.count == 1)
        return status;
    const char *base = tsli_arena_text(&reader->arena, name.base);
    const char *pattern = base ? tsli_v1_pattern(&reader->arena, base, name.count) : NULL;
    if (!pattern)
        return tsli_no_memory(err);
    tsli_note(&reader->settings.listener,
              "%s is one shard of %" PRIu32 "; for all of them, open '%s'", path, name.count,
              pattern);
    return TSL_SUCCESS;
}

/* Opening a V2 checkpoint: PREFIX.index, and data files such as PREFIX.data-00000-of-00002.
 *
 * A data file is only values, one run after another. The index is a sorted table (table.h) of the
 * messages in proto/bundle.proto, which come in this order:
 *
 *     key          value
 *     ""           the header: the number of data files, and their byte order
 *     a slice key  the entry of one piece: its dtype, shape, data file, offset, size and CRC
 *     a name       the same for a whole tensor, or else its dtype, its shape and a list of slices
 *
 * Opening reads all of the index, and nothing of the data files. */
#include "format/tensorflow/v2/read.h"

#include <errno.h>

#include "base/dtype.h"
#include "base/memory.h"
#include "base/shape.h"
#include "base/text.h"
#include "catalog/shares.h"
#include "format/tensorflow/names.h"
#include "format/tensorflow/slices.h"
#include "format/tensorflow/strings.h"
#include "format/tensorflow/table.h"
#include "format/tensorflow/v2/entry.h"
#include "io/path.h"
#include "proto/bundle.pb-c.h"

/* About the least that an entry and its key take, for guessing how many tensors an index has. */
enum { SHORT_ENTRY_BYTES = 24 };

/* The entry of a piece, kept until the tensor that lists it comes. */
typedef struct slice_entry {
    tsl_string key;
    tsl_string value;
    bool is_listed;
} slice_entry;

typedef struct index_walk {
    tsl_reader *reader; /* Its first file is the index, and the others are the data files. */
    tsli_file *index;
    bool has_header;
    bool has_lost_block;
    bool big_endian;
    slice_entry *slices; /* Sorted by key, as they came. */
    size_t slice_count;
    size_t slice_capacity;
    tsli_arena slice_bytes;
    tsli_arena scratch;
    tsli_buffer key;
} index_walk;

/* The header and the data files. */

static tsl_status add_data_files(index_walk *w, uint32_t count, tsl_error *err)
{
    tsl_reader *reader = w->reader;
    const char **paths = tsli_arena_items(&w->scratch, count, sizeof *paths);
    tsli_file **files = tsli_arena_items(&w->scratch, count, sizeof(tsli_file *));
    if (!paths || !files)
        return tsli_no_memory(err);
    for (uint32_t shard = 0; shard < count; shard++) {
        paths[shard] = tsli_v2_data_path(&w->scratch, reader->path, shard, count);
        if (!paths[shard])
            return tsli_no_memory(err);
    }
    tsl_status status = tsli_pool_open_many(reader->pool, paths, count, files, err);
    for (uint32_t shard = 0; shard < count && status == TSL_SUCCESS; shard++)
        status = tsli_catalog_add_file(reader, files[shard], err);
    return status;
}

static tsl_status read_header(index_walk *w, tsl_string key, tsl_string value, tsl_error *err)
{
    Tsl__Pb__BundleHeader *header;
    if (key.size > 0)
        return tsli_fail(err, TSL_ERR_CORRUPT, "it has no header");
    tsl_status status =
        tsli_message_unpack(&tsl__pb__bundle_header__descriptor, value, &w->scratch, &header, err);
    if (status != TSL_SUCCESS)
        return status;
    status = tsli_version_check(header->version, err);
    if (status != TSL_SUCCESS)
        return status;
    if (header->num_shards < 0 || header->endianness < 0 || header->endianness > 1)
        return tsli_fail(err, TSL_ERR_CORRUPT, "its header is malformed");
    if (header->num_shards > TSL_MAX_SHARDS)
        return tsli_fail(err, TSL_ERR_LIMIT, "its %" PRId32 " shards are above the limit of %d",
                         header->num_shards, TSL_MAX_SHARDS);
    w->has_header = true;
    status = tsli_share_set(w->reader, header->share_count, header->share_index,
                            header->share_others, header->n_share_others, err);
    if (status != TSL_SUCCESS)
        return status;
    w->big_endian = header->endianness == 1;
    return add_data_files(w, (uint32_t)header->num_shards, err);
}

/* Finds N in the names PREFIX.data-*-of-N beside the index, or 0 unless there is just one N. */
static tsl_status count_data_files(index_walk *w, uint32_t *count, tsl_error *err)
{
    const char *prefix = w->reader->path;
    const char *folder = tsli_path_folder(&w->scratch, prefix);
    const char *base =
        tsli_arena_printf(&w->scratch, "%s" TSLI_DATA_SUFFIX, tsli_path_name(prefix));
    if (!folder || !base)
        return tsli_no_memory(err);
    const char **names;
    size_t name_count;
    tsl_status status =
        tsli_pool_list(w->reader->pool, folder, &w->scratch, &names, &name_count, err);
    if (status != TSL_SUCCESS)
        return status;
    *count = 0;
    for (size_t i = 0; i < name_count; i++) {
        tsli_shard_name name;
        if (!tsli_shard_name_parse(names[i], &name) ||
            !tsli_string_equal(name.base, tsli_string_of(base)))
            continue;
        if (*count != 0 && *count != name.count) {
            *count = 0;
            break;
        }
        *count = name.count;
    }
    return TSL_SUCCESS;
}

/* For a salvage that has lost the header: the names of the data files tell how many they are. */
static tsl_status do_without_header(index_walk *w, tsl_error *err)
{
    uint32_t count = 0;
    tsl_status status = count_data_files(w, &count, err);
    if (status != TSL_SUCCESS)
        return status;
    if (count == 0 || count > TSL_MAX_SHARDS)
        return tsli_fail(err, TSL_ERR_CORRUPT,
                         "its header is lost, and no one set of data files lies beside it");
    w->has_header = true;
    status = tsli_stored_damage(w->reader, w->index, err,
                                "its header is lost, so its values are taken as little-endian");
    if (status != TSL_SUCCESS)
        return status;
    return add_data_files(w, count, err);
}

/* Tensors and their pieces. */

static tsl_status describe_piece(const index_walk *w, const tsli_v2_entry *entry, tsl_dtype dtype,
                                 int64_t count, tsli_piece *piece, tsl_error *err)
{
    tsl_reader *reader = w->reader;
    if (entry->shard < 0 || (size_t)entry->shard + 1 >= reader->file_count)
        return tsli_fail(err, TSL_ERR_CORRUPT,
                         "it is said to be in shard %" PRId32 ", but there are %zu", entry->shard,
                         reader->file_count - 1);
    /* Each string or variant takes at least a byte. */
    if (entry->offset < 0 || entry->size < (tsli_dtype_is_bytes(dtype) ? count : 0))
        return tsli_fail(err, TSL_ERR_CORRUPT, "its offset or size is impossible");
    tsli_segment *segment = tsli_arena_alloc(&reader->arena, sizeof *segment);
    if (!segment)
        return tsli_no_memory(err);
    *segment = tsli_segment_plain(reader->files[1 + entry->shard], (uint64_t)entry->offset,
                                  (uint64_t)entry->size);
    segment->crc = tsli_crc_unmask(entry->masked_crc);
    segment->crc_kind = TSLI_CRC32C;
    *piece = (tsli_piece){.segment = segment, .size = segment->size, .big_endian = w->big_endian};
    if (tsli_dtype_is_bytes(dtype))
        piece->encoding = dtype == TSL_DTYPE_STRING ? &tsli_v2_strings : &tsli_v2_variants;
    return TSL_SUCCESS;
}

static int compare_slice_key(const void *key, const void *entry)
{
    return tsli_string_compare(*(const tsl_string *)key, ((const slice_entry *)entry)->key);
}

static bool fits_tensor(const tsli_v2_entry *entry, const tsli_stored *stored,
                        const tsl_extent *box)
{
    int64_t shape[TSL_MAX_RANK];
    return entry->dtype == tsli_dtype_number(stored->dtype) &&
           tsl_box_shape(stored->rank, box, stored->shape, shape, NULL) == TSL_SUCCESS &&
           tsli_shape_equal(entry->rank, entry->shape, stored->rank, shape);
}

static tsl_status add_piece(index_walk *w, const slice_entry *found, const tsl_extent *box,
                            tsli_stored *stored, tsl_error *err)
{
    tsli_v2_entry entry;
    tsl_status status = tsli_v2_entry_parse(found->value, &entry, err);
    if (status != TSL_SUCCESS)
        return status;
    if (!fits_tensor(&entry, stored, box))
        return tsli_fail(err, TSL_ERR_CORRUPT, "its slice %s does not fit its dtype and shape",
                         tsli_box_phrase(stored->rank, box).text);
    tsl_extent *kept = stored->boxes + stored->piece_count * (size_t)stored->rank;
    tsli_box_resolve(stored->rank, box, stored->shape, kept, NULL);
    if (stored->piece_count == 0)
        stored->shard = (size_t)entry.shard;
    return describe_piece(w, &entry, stored->dtype, tsli_box_count(stored->rank, kept),
                          &stored->pieces[stored->piece_count++], err);
}

/* Adds the piece that one Slice message of a tensor's entry names. */
static tsl_status add_slice(index_walk *w, tsl_string slice, tsli_stored *stored, tsl_error *err)
{
    int rank;
    tsl_extent box[TSL_MAX_RANK];
    tsl_status status = tsl_box_decode(slice.data, slice.size, &rank, box, err);
    if (status != TSL_SUCCESS)
        return status;
    if (rank != stored->rank)
        return tsli_fail(err, TSL_ERR_CORRUPT, "it has rank %d, but a slice of rank %d",
                         stored->rank, rank);
    status = tsli_slice_key(stored->name, rank, box, &w->key, err);
    if (status != TSL_SUCCESS)
        return status;

    tsl_string key = tsli_buffer_string(&w->key);
    slice_entry *found =
        w->slices ? bsearch(&key, w->slices, w->slice_count, sizeof *found, compare_slice_key)
                  : NULL;
    if (!found) {
        tsli_note(&w->reader->settings.listener,
                  "tensor %s lists the slice %s, which is not stored",
                  tsli_quote(stored->name).text, tsli_box_phrase(rank, box).text);
        return TSL_SUCCESS;
    }
    if (found->is_listed)
        return tsli_fail(err, TSL_ERR_CORRUPT, "it lists the slice %s twice",
                         tsli_box_phrase(rank, box).text);
    found->is_listed = true;
    return add_piece(w, found, box, stored, err);
}

static tsl_status describe_pieces(index_walk *w, const tsli_v2_entry *entry, tsl_string value,
                                  tsli_stored *stored, tsl_error *err)
{
    int64_t count;
    tsl_status status =
        tsli_shape_measure(stored->rank, stored->shape, tsl_dtype_size(stored->dtype), &count, err);
    if (status != TSL_SUCCESS)
        return status;
    tsli_arena *arena = &w->reader->arena;
    const size_t most = entry->slice_count > 0 ? TSLI_MIN(entry->slice_count, w->slice_count) : 1;
    stored->pieces = tsli_arena_items(arena, most, sizeof(tsli_piece));
    if (!stored->pieces)
        return tsli_no_memory(err);
    if (entry->slice_count == 0) {
        stored->shard = (size_t)entry->shard;
        return describe_piece(w, entry, stored->dtype, count, stored->pieces, err);
    }
    stored->boxes = tsli_arena_items(arena, most, (size_t)stored->rank * sizeof(tsl_extent));
    if (!stored->boxes)
        return tsli_no_memory(err);
    tsl_string slice;
    while (tsli_v2_entry_next_slice(&value, &slice)) {
        status = add_slice(w, slice, stored, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

/* The mark that the stored pieces would have, if their rows had been found to ascend. */
static uint32_t mark_of(const tsli_v2_entry *entry, const tsli_stored *stored)
{
    uint32_t mark = 0;
    for (size_t i = 0; i < (entry->slice_count > 0 ? stored->piece_count : 1); i++)
        mark = tsli_v2_mark_add(mark, stored->pieces[i].segment->crc);
    return mark;
}

/* Fills in `stored`, whose shape is that of `entry`, and adds it. */
static tsl_status add_readable(index_walk *w, tsl_string value, tsli_v2_entry *entry,
                               tsli_stored *stored, tsl_error *err)
{
    tsl_status status = tsli_v2_entry_parse(value, entry, err);
    if (status != TSL_SUCCESS)
        return status;
    stored->rank = entry->rank;
    status = tsli_dtype_from_number(entry->dtype, &stored->dtype, err);
    if (status != TSL_SUCCESS)
        return status;
    status = describe_pieces(w, entry, value, stored, err);
    if (status != TSL_SUCCESS)
        return status;
    stored->rows_ascend = entry->sorted_mark != 0 && entry->sorted_mark == mark_of(entry, stored);
    return tsli_stored_add(w->reader, stored, err);
}

/* Skips the "tensor 'name': " that a message may start with, so that it is not said twice. */
static const char *without_tensor(const char *message, tsl_string name)
{
    tsl_error start = {0};
    tsli_error_prefix(&start, TSL_ERR_CORRUPT, "tensor %s", tsli_quote(name).text);
    const bool has_start = tsli_string_starts_with(tsli_string_of(message), start.message);
    return has_start ? message + strlen(start.message) : message;
}

/* An odd entry, such as one with a dtype from a later TensorFlow, leaves the others readable. */
static tsl_status add_tensor(index_walk *w, tsl_string name, tsl_string value, tsl_error *err)
{
    tsli_v2_entry entry;
    tsl_error reason;
    tsli_stored stored = {.name = name, .shape = entry.shape};
    tsl_status status = add_readable(w, value, &entry, &stored, &reason);
    if (status == TSL_SUCCESS)
        return TSL_SUCCESS;
    if (tsli_is_transient(status))
        return tsli_error_forward(err, &reason);
    tsl_error cause;
    tsli_error_set(&cause, status, "%s", without_tensor(reason.message, name));
    return tsli_stored_add_failed(w->reader, &stored, &cause, err);
}

/* The walk over the index. */

static tsl_status keep_slice_entry(index_walk *w, tsl_string key, tsl_string value, tsl_error *err)
{
    key.data = tsli_arena_text(&w->slice_bytes, key);
    value.data = tsli_arena_text(&w->slice_bytes, value);
    if (!key.data || !value.data)
        return tsli_no_memory(err);
    tsl_status status =
        tsli_grow(&w->slices, &w->slice_capacity, w->slice_count + 1, sizeof *w->slices, err);
    if (status != TSL_SUCCESS)
        return status;
    w->slices[w->slice_count++] = (slice_entry){.key = key, .value = value};
    return TSL_SUCCESS;
}

static tsl_status visit_entry(void *context, tsl_string key, tsl_string value, bool *stop,
                              tsl_error *err)
{
    index_walk *w = context;
    *stop = false;
    if (!w->has_header) {
        if (key.size == 0 || !w->has_lost_block)
            return read_header(w, key, value, err);
        tsl_status status = do_without_header(w, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    if (tsli_is_slice_key(key))
        return keep_slice_entry(w, key, value, err);
    return add_tensor(w, key, value, err);
}

static tsl_status lose_block(void *context, const tsl_error *cause, tsl_error *err)
{
    index_walk *w = context;
    w->has_lost_block = true;
    tsl_error flaw;
    tsli_error_set(&flaw, TSL_ERR_CORRUPT, "%s, so the tensors in that block cannot be listed",
                   cause->message);
    tsli_in_file(w->index, TSL_ERR_CORRUPT, &flaw);
    return tsli_catalog_add_flaw(w->reader, w->index, flaw.message, err);
}

static tsl_status walk_what_is_left(index_walk *w, tsli_table *table, bool checking, tsl_error *err)
{
    tsl_error damage;
    tsl_status status = tsli_table_recover(table, w->index, &damage, err);
    if (status != TSL_SUCCESS)
        return status;
    if (damage.status != TSL_SUCCESS) {
        status = tsli_stored_flaw(w->reader, w->index, err, "%s", damage.message);
        if (status != TSL_SUCCESS)
            return status;
    }
    return tsli_table_each_intact(table, checking, visit_entry, lose_block, w, err);
}

static tsl_status walk_whole(index_walk *w, tsli_table *table, bool checking, tsl_error *err)
{
    tsl_error cause;
    tsl_status status = tsli_table_open(table, w->index, checking, &cause);
    if (status == TSL_ERR_CORRUPT && tsli_file_size(w->index) > 0)
        return tsli_fail(err, status, "%s" TSLI_SALVAGE_ADVICE, cause.message);
    if (status != TSL_SUCCESS)
        return tsli_error_forward(err, &cause);
    if (table->excess > 0)
        status = tsli_stored_flaw(w->reader, w->index, err, "%" PRIu64 " bytes follow its end",
                                  table->excess);
    if (status != TSL_SUCCESS)
        return status;
    return tsli_table_each(table, checking, visit_entry, w, err);
}

static tsl_status walk_index(index_walk *w, tsl_error *err)
{
    const bool checking = w->reader->settings.checksums != TSL_CHECKSUMS_NEVER;
    tsli_table table = {0};
    tsli_catalog_expect(w->reader, tsli_file_size(w->index) / SHORT_ENTRY_BYTES);
    tsl_status status = w->reader->settings.allow_damage
                            ? walk_what_is_left(w, &table, checking, err)
                            : walk_whole(w, &table, checking, err);
    tsli_table_clear(&table);
    if (status != TSL_SUCCESS || w->has_header)
        return status;
    return tsli_fail(err, TSL_ERR_CORRUPT, "%s",
                     w->has_lost_block ? "each of its blocks is damaged or fails its checksum"
                                       : "it has no header");
}

/* A data file that cannot be opened fails only the reads that need it, so opening just notes it. */
static void note_unopened_files(const tsl_reader *reader)
{
    const char *first_missing = NULL;
    const tsli_file *unopened = NULL;
    size_t missing = 0;
    for (size_t i = reader->file_count; i-- > 1;) {
        if (tsli_file_errno(reader->files[i]) == ENOENT) {
            first_missing = tsli_file_path(reader->files[i]);
            missing++;
        } else if (tsli_file_errno(reader->files[i]) != 0) {
            unopened = reader->files[i];
        }
    }
    tsl_error cause;
    if (unopened && tsli_file_check(unopened, &cause) != TSL_SUCCESS)
        tsli_note(&reader->settings.listener, "%s", cause.message);
    if (missing == 1)
        tsli_note(&reader->settings.listener, "%s is missing", first_missing);
    else if (missing > 1)
        tsli_note(&reader->settings.listener, "%s and %zu more of the %zu data files are missing",
                  first_missing, missing - 1, reader->file_count - 1);
}

static void note_stray_slices(const index_walk *w)
{
    size_t stray = 0;
    for (size_t i = 0; i < w->slice_count; i++)
        stray += !w->slices[i].is_listed;
    if (stray > 0)
        tsli_note(&w->reader->settings.listener,
                  "%s: slices that no tensor lists are ignored (%zu)", tsli_file_path(w->index),
                  stray);
}

tsl_status tsli_v2_open(tsl_reader *reader, tsli_file *index, tsl_error *err)
{
    tsl_string prefix = tsli_string_of(tsli_file_path(index));
    if (tsli_string_ends_with(prefix, TSLI_INDEX_SUFFIX))
        prefix.size -= strlen(TSLI_INDEX_SUFFIX);
    reader->path = tsli_arena_text(&reader->arena, prefix);
    if (!reader->path)
        return tsli_no_memory(err);

    index_walk w = {.reader = reader, .index = index};
    tsl_status status = tsli_catalog_add_file(reader, index, err);
    if (status != TSL_SUCCESS)
        return status;
    status = walk_index(&w, err);
    if (status == TSL_SUCCESS) {
        note_unopened_files(reader);
        note_stray_slices(&w);
        tsli_file_rest(index);
    }
    free(w.slices);
    tsli_arena_clear(&w.slice_bytes);
    tsli_arena_clear(&w.scratch);
    tsli_buffer_clear(&w.key);
    return tsli_in_file(index, status, err);
}

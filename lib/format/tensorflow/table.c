/* Walking the entries and the blocks of a sorted table, whose layout table.h gives. */
#include "format/tensorflow/table.h"

#include "base/bytes.h"
#include "base/checked.h"
#include "base/memory.h"
#include "base/text.h"
#include "codec/unpack.h"
#include "codec/varint.h"

/* One block. */

tsl_status tsli_block_describe(tsli_segment *segment, tsl_error *err)
{
    uint8_t trailer[TSLI_TABLE_TRAILER_BYTES];
    tsl_status status = tsli_file_read(segment->file, segment->offset + segment->size, trailer,
                                       sizeof trailer, err);
    if (status != TSL_SUCCESS)
        return status;
    if (trailer[0] > TSLI_BLOCK_SNAPPY)
        return tsli_table_malformed(err, "a block has an unknown type");
    segment->crc = tsli_crc_unmask(tsli_load32(trailer + 1));
    segment->crc_kind = TSLI_CRC32C;
    segment->trailer = 1; /* The CRC covers the type byte too. */
    if (trailer[0] == TSLI_BLOCK_RAW)
        return TSL_SUCCESS;
    segment->codecs[0] = TSLI_CODEC_SNAPPY;
    return tsli_unpack_declared_size(segment, &segment->decoded_size, err);
}

/* Finds where the entries end, from the count of restarts that ends the block. */
static tsl_status find_end_of_entries(tsli_block *block, uint64_t size, tsl_error *err)
{
    uint32_t restarts;
    if (size < sizeof restarts)
        return tsli_table_malformed(err, "a block is too short");
    tsl_status status = tsli_stream_seek(&block->stream, size - sizeof restarts, err);
    if (status != TSL_SUCCESS)
        return status;
    status = tsli_stream_read(&block->stream, &restarts, sizeof restarts, err);
    if (status != TSL_SUCCESS)
        return status;
    if (restarts >= size / sizeof restarts)
        return tsli_table_malformed(err, "a block has an impossible count of restarts");
    block->end = restarts == 0 ? 0 : size - ((uint64_t)restarts + 1) * sizeof restarts;
    return TSL_SUCCESS;
}

tsl_status tsli_block_open(tsli_block *block, tsli_segment *segment, tsli_block_mode mode,
                           tsl_error *err)
{
    *block = (tsli_block){.end = segment->decoded_size};
    tsl_status status = tsli_stream_open(&block->stream, segment, mode == TSLI_BLOCK_CHECKED, err);
    if (status != TSL_SUCCESS)
        return status;
    if (mode != TSLI_BLOCK_HEADS) {
        status = tsli_stream_want(&block->stream, (size_t)segment->decoded_size, err);
        if (status != TSL_SUCCESS)
            return status;
        status = tsli_stream_finish(&block->stream, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    const bool is_cut = segment->trailer == 0;
    return is_cut ? TSL_SUCCESS : find_end_of_entries(block, segment->decoded_size, err);
}

void tsli_block_clear(tsli_block *block)
{
    tsli_stream_clear(&block->stream);
    tsli_buffer_clear(&block->key);
}

tsl_status tsli_block_next(tsli_block *block, tsl_error *err)
{
    tsli_stream *stream = &block->stream;
    tsl_status status = tsli_stream_seek(stream, block->next, err);
    if (status != TSL_SUCCESS)
        return status;
    status = tsli_stream_want(stream, 3 * (size_t)TSLI_VARINT_MAX_BYTES, err);
    if (status != TSL_SUCCESS)
        return status;

    uint64_t shared;
    uint64_t added;
    const bool has_sizes = tsli_varint_get(&stream->at, stream->end, &shared) &&
                           tsli_varint_get(&stream->at, stream->end, &added) &&
                           tsli_varint_get(&stream->at, stream->end, &block->value_size);
    const uint64_t key_offset = tsli_stream_tell(stream);
    if (!has_sizes || shared > block->key.size || !tsli_range_fits(key_offset, added, block->end) ||
        !tsli_range_fits(key_offset + added, block->value_size, block->end))
        return tsli_table_malformed(err, "an entry does not fit its block");
    if (shared + added > TSLI_TABLE_MAX_KEY_BYTES)
        return tsli_fail(err, TSL_ERR_LIMIT, "a name is longer than the limit of %d bytes",
                         TSL_MAX_NAME_BYTES);

    block->next = key_offset + added + block->value_size;
    status = tsli_buffer_resize(&block->key, shared + added, err);
    if (status != TSL_SUCCESS)
        return status;
    return tsli_stream_read(stream, block->key.data + shared, (size_t)added, err);
}

/* All the entries of several blocks. */

typedef struct walk {
    tsli_file *file;
    bool checking;
    tsli_entry_fn visit;
    tsli_block_lost_fn on_lost; /* If NULL, a damaged block ends the walk. */
    void *context;
    bool stop;
    tsli_buffer previous_key;
    uint64_t key_bytes; /* Of all keys so far. Shared prefixes let a small file hold huge ones. */
} walk;

tsl_status tsli_table_check_order(tsli_buffer *previous, tsl_string key, tsl_error *err)
{
    if (previous->data && tsli_string_compare(tsli_buffer_string(previous), key) >= 0)
        return tsli_table_malformed(err, "its keys are out of order");
    previous->size = 0;
    return tsli_buffer_append(previous, key.data, key.size, err);
}

static tsl_status visit_next_entry(walk *w, tsli_block *block, tsl_error *err)
{
    tsl_status status = tsli_block_next(block, err);
    if (status != TSL_SUCCESS)
        return status;
    const tsl_string key = tsli_buffer_string(&block->key);
    status = tsli_table_check_order(&w->previous_key, key, err);
    if (status != TSL_SUCCESS)
        return status;
    w->key_bytes += key.size;
    if (w->key_bytes > TSL_MAX_METADATA_BYTES)
        return tsli_fail(err, TSL_ERR_LIMIT, "its names take more than the limit of %d bytes",
                         TSL_MAX_METADATA_BYTES);
    return w->visit(w->context, key, tsli_block_value(block), &w->stop, err);
}

static tsl_status load_block(const walk *w, const tsli_table_block *place, tsli_segment *segment,
                             tsli_block *block, tsl_error *err)
{
    *segment = tsli_segment_plain(w->file, place->offset, place->size);
    tsl_status status = place->is_cut ? TSL_SUCCESS : tsli_block_describe(segment, err);
    if (status != TSL_SUCCESS)
        return status;
    if (segment->decoded_size > TSL_MAX_METADATA_BYTES)
        return tsli_fail(err, TSL_ERR_LIMIT, "a block of metadata is above the limit of %d bytes",
                         TSL_MAX_METADATA_BYTES);
    return tsli_block_open(block, segment, w->checking ? TSLI_BLOCK_CHECKED : TSLI_BLOCK_UNCHECKED,
                           err);
}

static tsl_status walk_block(walk *w, const tsli_table_block *place, tsl_error *err)
{
    tsli_segment segment;
    tsli_block block = {0};
    tsl_error cause;
    tsl_status status = load_block(w, place, &segment, &block, &cause);
    if (status != TSL_SUCCESS) {
        tsli_block_clear(&block);
        if (w->on_lost && !tsli_is_transient(status))
            return w->on_lost(w->context, &cause, err);
        return tsli_error_forward(err, &cause);
    }
    while (status == TSL_SUCCESS && !w->stop && tsli_block_has_next(&block))
        status = visit_next_entry(w, &block, err);
    tsli_block_clear(&block);
    return status;
}

static tsl_status walk_blocks(walk w, const tsli_table_block *blocks, size_t count, tsl_error *err)
{
    tsl_status status = TSL_SUCCESS;
    for (size_t i = 0; i < count && status == TSL_SUCCESS && !w.stop; i++)
        status = walk_block(&w, &blocks[i], err);
    tsli_buffer_clear(&w.previous_key);
    return status;
}

tsl_status tsli_table_each(const tsli_table *table, bool checking, tsli_entry_fn visit,
                           void *context, tsl_error *err)
{
    return tsli_table_each_intact(table, checking, visit, NULL, context, err);
}

tsl_status tsli_table_each_intact(const tsli_table *table, bool checking, tsli_entry_fn visit,
                                  tsli_block_lost_fn on_lost, void *context, tsl_error *err)
{
    walk w = {.file = table->file,
              .checking = checking,
              .visit = visit,
              .on_lost = on_lost,
              .context = context};
    return walk_blocks(w, table->blocks, table->block_count, err);
}

/* The footer and the index. */

tsl_status tsli_table_add_block(tsli_table *table, tsli_table_block block, tsl_error *err)
{
    block.limit.data = tsli_arena_text(&table->limits, block.limit);
    if (!block.limit.data)
        return tsli_no_memory(err);
    tsl_status status =
        tsli_grow(&table->blocks, &table->capacity, table->block_count + 1, sizeof block, err);
    if (status != TSL_SUCCESS)
        return status;
    table->blocks[table->block_count++] = block;
    return TSL_SUCCESS;
}

/* Returns false unless the block and its trailer lie before the footer. */
static bool take_handle(const uint8_t **at, const uint8_t *end, const tsli_file *file,
                        tsli_table_block *out)
{
    uint64_t limit = tsli_file_size(file) - TSLI_TABLE_FOOTER_BYTES;
    return tsli_varint_get(at, end, &out->offset) && tsli_varint_get(at, end, &out->size) &&
           tsli_range_fits(out->offset, out->size, limit) &&
           tsli_range_fits(out->offset + out->size, TSLI_TABLE_TRAILER_BYTES, limit);
}

static uint64_t end_of_trailer(const tsli_table_block *block)
{
    return block->offset + block->size + TSLI_TABLE_TRAILER_BYTES;
}

static tsl_status visit_index_entry(void *context, tsl_string key, tsl_string value, bool *stop,
                                    tsl_error *err)
{
    *stop = false;
    tsli_table *table = context;
    const uint8_t *at = (const uint8_t *)value.data;
    const uint64_t first_free =
        table->block_count > 0 ? end_of_trailer(&table->blocks[table->block_count - 1]) : 0;
    tsli_table_block block = {.limit = key};
    if (!take_handle(&at, at + value.size, table->file, &block) || block.offset < first_free)
        return tsli_table_malformed(err,
                                    "its index points outside the file, or twice to one place");
    return tsli_table_add_block(table, block, err);
}

tsl_status tsli_table_read_index(tsli_table *table, const tsli_table_block *index, bool checking,
                                 tsl_error *err)
{
    /* Writers put the footer right after the index. */
    table->excess = tsli_file_size(table->file) - end_of_trailer(index) - TSLI_TABLE_FOOTER_BYTES;
    walk w = {
        .file = table->file, .checking = checking, .visit = visit_index_entry, .context = table};
    tsl_status status = walk_blocks(w, index, 1, err);
    if (status != TSL_SUCCESS)
        return status;
    return table->block_count > 0 ? TSL_SUCCESS : tsli_table_malformed(err, "it has no entries");
}

static bool has_magic(const uint8_t *footer)
{
    return tsli_load64(footer + TSLI_TABLE_FOOTER_BYTES - sizeof(uint64_t)) == TSLI_TABLE_MAGIC;
}

bool tsli_table_parse_footer(const uint8_t *footer, const tsli_file *file, tsli_table_block *index)
{
    const uint8_t *at = footer;
    const uint8_t *end = footer + TSLI_TABLE_FOOTER_BYTES;
    tsli_table_block empty_block;
    *index = (tsli_table_block){0};
    return has_magic(footer) && take_handle(&at, end, file, &empty_block) &&
           take_handle(&at, end, file, index);
}

static tsl_status read_footer(tsli_file *file, uint8_t *footer, bool *is_table, tsl_error *err)
{
    const uint64_t size = tsli_file_size(file);
    *is_table = false;
    /* A file that is empty, or that could not be opened, gets the usual error for that. */
    if (size == 0)
        return tsli_file_check_range(file, 0, 1, err);
    if (size < TSLI_TABLE_FOOTER_BYTES)
        return TSL_SUCCESS;
    tsl_status status =
        tsli_file_read(file, size - TSLI_TABLE_FOOTER_BYTES, footer, TSLI_TABLE_FOOTER_BYTES, err);
    *is_table = status == TSL_SUCCESS && has_magic(footer);
    return status;
}

tsl_status tsli_table_recognise(tsli_file *file, bool *is_table, tsl_error *err)
{
    uint8_t footer[TSLI_TABLE_FOOTER_BYTES];
    return read_footer(file, footer, is_table, err);
}

tsl_status tsli_table_open(tsli_table *table, tsli_file *file, bool checking, tsl_error *err)
{
    *table = (tsli_table){.file = file};
    uint8_t footer[TSLI_TABLE_FOOTER_BYTES];
    bool is_table;
    tsl_status status = read_footer(file, footer, &is_table, err);
    if (status != TSL_SUCCESS)
        return status;
    if (!is_table)
        return tsli_fail(err, TSL_ERR_CORRUPT,
                         "%s lacks the footer of a TensorFlow table: it is cut short, or is "
                         "something else",
                         tsli_file_path(file));

    tsli_table_block index;
    if (!tsli_table_parse_footer(footer, file, &index))
        return tsli_table_malformed(err, "its footer points outside the file");
    return tsli_table_read_index(table, &index, checking, err);
}

void tsli_table_clear(tsli_table *table)
{
    free(table->blocks);
    tsli_arena_clear(&table->limits);
    *table = (tsli_table){0};
}

size_t tsli_table_find(const tsli_table *table, tsl_string key)
{
    size_t low = 0;
    size_t high = table->block_count - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (tsli_string_compare(table->blocks[middle].limit, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

tsl_status tsli_table_each_in_file(tsli_file *file, bool checking, tsli_entry_fn visit,
                                   void *context, tsl_error *err)
{
    tsli_table table;
    tsl_status status = tsli_table_open(&table, file, checking, err);
    if (status == TSL_SUCCESS)
        status = tsli_table_each(&table, checking, visit, context, err);
    tsli_table_clear(&table);
    return status;
}

static tsl_status ignore_entry(void *first_only, tsl_string key, tsl_string value, bool *stop,
                               tsl_error *err)
{
    (void)key;
    (void)value;
    (void)err;
    *stop = *(const bool *)first_only;
    return TSL_SUCCESS;
}

tsl_status tsli_table_check(tsli_file *file, bool first_only, tsl_error *err)
{
    /* Walking checks each block that it reaches. */
    tsl_status status = tsli_table_each_in_file(file, true, ignore_entry, &first_only, err);
    return tsli_in_file(file, status, err);
}

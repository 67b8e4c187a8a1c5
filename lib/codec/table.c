#include "codec/table.h"

#include <tensorslice/limits.h>

#include "base/bytes.h"
#include "base/checked.h"
#include "base/memory.h"
#include "base/text.h"
#include "codec/table_format.h"
#include "codec/unpack.h"
#include "codec/varint.h"

/* A slice key at most doubles its name, and adds twenty bytes an axis. */
#define MOST_KEY_BYTES (2 * TSL_MAX_NAME_BYTES + 20 * TSL_MAX_RANK + 8)

static tsl_status malformed(const char *what, tsl_error *err)
{
    return tsli_fail(err, TSL_ERR_CORRUPT, "malformed table: %s", what);
}

tsl_status tsli_block_describe(tsli_segment *segment, tsl_error *err)
{
    uint8_t trailer[TSLI_TABLE_TRAILER_BYTES];
    tsl_status status = tsli_source_read(segment->source, segment->offset + segment->size, trailer,
                                         sizeof trailer, err);
    if (status != TSL_SUCCESS)
        return status;
    if (trailer[0] > TSLI_BLOCK_SNAPPY)
        return malformed("a block has an unknown type", err);
    segment->crc = tsli_crc_unmask(tsli_load32(trailer + 1));
    segment->crc_kind = TSLI_CRC32C;
    segment->trailer = 1;
    segment->compression = trailer[0] == TSLI_BLOCK_SNAPPY ? TSLI_SNAPPY : TSLI_STORED;
    segment->decoded_size = segment->size;
    return trailer[0] == TSLI_BLOCK_SNAPPY ? tsli_snappy_size(segment, &segment->decoded_size, err)
                                           : TSL_SUCCESS;
}

static tsl_status load_whole(tsli_stream *stream, tsl_error *err)
{
    uint64_t size = stream->segment->decoded_size;
    tsl_status status = tsli_stream_want(stream, (size_t)size, err);
    return status == TSL_SUCCESS ? tsli_stream_finish(stream, err) : status;
}

tsl_status tsli_block_open(tsli_block *block, tsli_segment *segment, tsli_block_mode mode,
                           tsl_error *err)
{
    *block = (tsli_block){0};
    uint32_t restarts = 0;
    uint64_t size = segment->decoded_size;
    if (size < sizeof restarts)
        return malformed("a block is too short", err);
    tsl_status status = tsli_stream_open(&block->stream, segment, mode == TSLI_BLOCK_CHECKED, err);
    if (status == TSL_SUCCESS && mode != TSLI_BLOCK_HEADS)
        status = load_whole(&block->stream, err);
    if (status == TSL_SUCCESS)
        status = tsli_stream_seek(&block->stream, size - sizeof restarts, err);
    if (status == TSL_SUCCESS)
        status = tsli_stream_read(&block->stream, &restarts, sizeof restarts, err);
    if (status != TSL_SUCCESS)
        return status;
    if (restarts >= size / sizeof restarts)
        return malformed("a block has an impossible count of restarts", err);
    block->end = restarts == 0 ? 0 : size - ((uint64_t)restarts + 1) * sizeof restarts;
    return TSL_SUCCESS;
}

void tsli_block_clear(tsli_block *block)
{
    tsli_stream_clear(&block->stream);
    tsli_buffer_clear(&block->key);
}

tsl_status tsli_block_next(tsli_block *block, tsl_error *err)
{
    tsli_stream *stream = &block->stream;
    uint64_t shared;
    uint64_t added;
    tsl_status status = tsli_stream_seek(stream, block->next, err);
    if (status == TSL_SUCCESS)
        status = tsli_stream_want(stream, 3 * (size_t)TSLI_VARINT_MAX_BYTES, err);
    if (status != TSL_SUCCESS)
        return status;
    if (!tsli_varint_get(&stream->at, stream->end, &shared) ||
        !tsli_varint_get(&stream->at, stream->end, &added) ||
        !tsli_varint_get(&stream->at, stream->end, &block->value_size) ||
        shared > block->key.size || !tsli_range_fits(tsli_stream_tell(stream), added, block->end) ||
        !tsli_range_fits(tsli_stream_tell(stream) + added, block->value_size, block->end))
        return malformed("an entry does not fit its block", err);
    if (shared + added > MOST_KEY_BYTES)
        return tsli_fail(err, TSL_ERR_LIMIT, "a name is longer than the limit of %d bytes",
                         TSL_MAX_NAME_BYTES);

    block->next = tsli_stream_tell(stream) + added + block->value_size;
    status = tsli_buffer_resize(&block->key, shared + added, err);
    if (status == TSL_SUCCESS)
        status = tsli_stream_read(stream, block->key.data + shared, (size_t)added, err);
    return status;
}

/* A walk over whole blocks. */
typedef struct walk {
    tsli_source *source;
    bool checking;
    tsli_entry_fn visit;
    void *context;
    bool stop;
    tsli_buffer previous_key;
    uint64_t key_bytes; /* Shared prefixes let a small file spell out a great many. */
} walk;

static tsl_status visit_entry(walk *w, const tsli_block *block, tsl_error *err)
{
    tsl_string key = tsli_buffer_string(&block->key);
    if (w->previous_key.data && tsli_string_compare(tsli_buffer_string(&w->previous_key), key) >= 0)
        return malformed("its keys are out of order", err);
    w->key_bytes += key.size;
    if (w->key_bytes > TSL_MAX_METADATA_BYTES)
        return tsli_fail(err, TSL_ERR_LIMIT, "its names take more than the limit of %d bytes",
                         TSL_MAX_METADATA_BYTES);
    w->previous_key.size = 0;
    tsl_status status = tsli_buffer_append(&w->previous_key, key.data, key.size, err);
    if (status == TSL_SUCCESS)
        status = w->visit(w->context, key, tsli_block_value(block), &w->stop, err);
    return status;
}

static tsl_status walk_block(walk *w, const tsli_table_block *place, tsl_error *err)
{
    tsli_segment segment = tsli_segment_plain(w->source, place->offset, place->size);
    tsli_block block = {0};
    tsl_status status = tsli_block_describe(&segment, err);
    if (status == TSL_SUCCESS && segment.decoded_size > TSL_MAX_METADATA_BYTES)
        status = tsli_fail(err, TSL_ERR_LIMIT, "a block of metadata is above the limit of %d bytes",
                           TSL_MAX_METADATA_BYTES);
    if (status == TSL_SUCCESS)
        status = tsli_block_open(&block, &segment,
                                 w->checking ? TSLI_BLOCK_CHECKED : TSLI_BLOCK_UNCHECKED, err);
    while (status == TSL_SUCCESS && !w->stop && tsli_block_has_next(&block)) {
        status = tsli_block_next(&block, err);
        if (status == TSL_SUCCESS)
            status = visit_entry(w, &block, err);
    }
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
    walk w = {.source = table->source, .checking = checking, .visit = visit, .context = context};
    return walk_blocks(w, table->blocks, table->block_count, err);
}

static bool take_handle(const uint8_t **at, const uint8_t *end, const tsli_source *source,
                        tsli_table_block *out)
{
    uint64_t limit = tsli_source_size(source) - TSLI_TABLE_FOOTER_BYTES;
    return tsli_varint_get(at, end, &out->offset) && tsli_varint_get(at, end, &out->size) &&
           tsli_range_fits(out->offset, out->size, limit) &&
           tsli_range_fits(out->offset + out->size, TSLI_TABLE_TRAILER_BYTES, limit);
}

static tsl_status add_block(void *context, tsl_string key, tsl_string value, bool *stop,
                            tsl_error *err)
{
    *stop = false;
    tsli_table *table = context;
    const uint8_t *at = (const uint8_t *)value.data;
    const tsli_table_block *last =
        table->block_count ? &table->blocks[table->block_count - 1] : NULL;
    tsli_table_block block = {{tsli_arena_text(&table->limits, key), key.size}, 0, 0};
    if (!block.limit.data)
        return tsli_no_memory(err);
    if (!take_handle(&at, at + value.size, table->source, &block) ||
        (last && block.offset < last->offset + last->size + TSLI_TABLE_TRAILER_BYTES))
        return malformed("its index points outside the file, or twice to one place", err);
    tsl_status status =
        tsli_grow(&table->blocks, &table->capacity, table->block_count + 1, sizeof block, err);
    if (status == TSL_SUCCESS)
        table->blocks[table->block_count++] = block;
    return status;
}

static tsl_status read_footer(tsli_source *source, uint8_t *footer, bool *is_table, tsl_error *err)
{
    uint64_t size = tsli_source_size(source);
    *is_table = false;
    if (size < TSLI_TABLE_FOOTER_BYTES)
        return tsli_source_check_range(source, 0, size > 0 ? 0 : 1, err);
    tsl_status status = tsli_source_read(source, size - TSLI_TABLE_FOOTER_BYTES, footer,
                                         TSLI_TABLE_FOOTER_BYTES, err);
    *is_table = status == TSL_SUCCESS && tsli_load64(footer + TSLI_TABLE_FOOTER_BYTES -
                                                     sizeof(uint64_t)) == TSLI_TABLE_MAGIC;
    return status;
}

tsl_status tsli_table_recognise(tsli_source *source, bool *is_table, tsl_error *err)
{
    uint8_t footer[TSLI_TABLE_FOOTER_BYTES];
    return read_footer(source, footer, is_table, err);
}

tsl_status tsli_table_open(tsli_table *table, tsli_source *source, bool checking, tsl_error *err)
{
    *table = (tsli_table){.source = source};
    uint8_t footer[TSLI_TABLE_FOOTER_BYTES];
    bool is_table;
    tsl_status status = read_footer(source, footer, &is_table, err);
    if (status != TSL_SUCCESS)
        return status;
    if (!is_table)
        return tsli_fail(err, TSL_ERR_CORRUPT,
                         "%s lacks the footer of a TensorFlow table: it is cut short, or is "
                         "something else",
                         tsli_source_path(source));

    const uint8_t *at = footer;
    tsli_table_block metaindex;
    tsli_table_block index;
    if (!take_handle(&at, footer + sizeof footer, source, &metaindex) ||
        !take_handle(&at, footer + sizeof footer, source, &index))
        return malformed("its footer points outside the file", err);
    walk w = {.source = source, .checking = checking, .visit = add_block, .context = table};
    status = walk_blocks(w, &index, 1, err);
    return status == TSL_SUCCESS && table->block_count == 0 ? malformed("it has no entries", err)
                                                            : status;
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

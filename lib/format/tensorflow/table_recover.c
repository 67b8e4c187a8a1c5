/* Finding the blocks of a damaged table, for a salvage.
 *
 * If bytes were added to the file, its footer is searched for. If the footer or the index is lost,
 * the blocks are followed from the start, since each begins where the one before it ends. */
#include "format/tensorflow/table.h"

#include "base/bytes.h"
#include "base/checked.h"
#include "codec/varint.h"

enum { SEARCH_STEP_BYTES = 64 * TSLI_KIB, ENTRY_HEAD_BYTES = 3 * TSLI_VARINT_MAX_BYTES };

/* Looks backwards for a footer that lies right after the index to which it points. */
static tsl_status find_footer(tsli_file *file, tsli_table_block *index, bool *found, tsl_error *err)
{
    tsli_buffer bytes = {0};
    tsl_status status = TSL_SUCCESS;
    *found = false;
    for (uint64_t end = tsli_file_size(file); end >= TSLI_TABLE_FOOTER_BYTES && !*found;) {
        const uint64_t start = end - TSLI_MIN(end, SEARCH_STEP_BYTES);
        status = tsli_file_load(file, start, end - start, &bytes, err);
        if (status != TSL_SUCCESS)
            break;
        for (size_t at = 0; at + TSLI_TABLE_FOOTER_BYTES <= bytes.size && !*found; at++)
            *found = tsli_table_parse_footer(bytes.data + at, file, index) &&
                     index->offset + index->size + TSLI_TABLE_TRAILER_BYTES == start + at;
        /* The steps overlap, since a footer may lie across two of them. */
        end = start + TSLI_TABLE_FOOTER_BYTES - 1;
    }
    tsli_buffer_clear(&bytes);
    return status;
}

/*
 * Extends `place` over the restarts that follow its entries. Their offsets ascend from 0, and
 * their count comes last. If the file ends before the trailer does, the block stays cut.
 */
static tsl_status pass_restarts(tsli_stream *stream, tsli_table_block *place, tsl_error *err)
{
    uint32_t previous = 0;
    for (uint32_t count = 0; tsli_stream_left(stream) >= sizeof previous; count++) {
        uint32_t word;
        tsl_status status = tsli_stream_read(stream, &word, sizeof word, err);
        if (status != TSL_SUCCESS)
            return status;
        if (count > 0 && word == count) {
            place->is_cut = tsli_stream_left(stream) < TSLI_TABLE_TRAILER_BYTES;
            if (!place->is_cut)
                place->size = tsli_stream_tell(stream);
            break;
        }
        if (word >= place->size || (count > 0 && word <= previous))
            return tsli_table_malformed(err, "a block has impossible restarts");
        previous = word;
    }
    return TSL_SUCCESS;
}

/*
 * Whether an entry that the end of the file cuts short could come after `key`, judging by the
 * bytes of its own key that are left. If not, it is no entry at all: an earlier size was damaged,
 * and the entries before it may hold bytes that are not theirs.
 */
static bool could_follow(const tsli_buffer *key, uint64_t shared, uint64_t added, tsl_string seen)
{
    if (added == 0 || added > TSLI_TABLE_MAX_KEY_BYTES)
        return false;
    const size_t compared = (size_t)TSLI_MIN(TSLI_MIN(added, seen.size), key->size - shared);
    return compared == 0 || memcmp(seen.data, key->data + shared, compared) >= 0;
}

typedef enum upcoming { WHOLE_ENTRY, RESTARTS, END_OF_FILE } upcoming;

/* Tells what comes next in a block that spans the rest of the file, and moves its stream there. */
static tsl_status look_ahead(tsli_block *block, upcoming *out, tsl_error *err)
{
    tsli_stream *stream = &block->stream;
    tsl_status status = tsli_stream_seek(stream, block->next, err);
    if (status != TSL_SUCCESS)
        return status;
    status = tsli_stream_want(stream, ENTRY_HEAD_BYTES, err);
    if (status != TSL_SUCCESS)
        return status;

    const uint8_t *at = stream->at;
    uint64_t shared;
    uint64_t added;
    uint64_t value_size;
    const bool has_sizes = tsli_varint_get(&at, stream->end, &shared) &&
                           tsli_varint_get(&at, stream->end, &added) &&
                           tsli_varint_get(&at, stream->end, &value_size);
    const uint64_t left = tsli_stream_left(stream) - (uint64_t)(at - stream->at);
    const tsl_string rest_of_key = {(const char *)at, (size_t)(stream->end - at)};
    bool is_possible = true;
    *out = END_OF_FILE;
    if (!has_sizes)
        is_possible = tsli_stream_left(stream) < ENTRY_HEAD_BYTES;
    else if (shared == 0 && added == 0 && value_size == 0)
        *out = RESTARTS; /* No entry is all zeros, but the offset of the first restart is. */
    else if (shared > block->key.size)
        is_possible = false;
    else if (tsli_range_fits(added, value_size, left))
        *out = WHOLE_ENTRY;
    else
        is_possible = could_follow(&block->key, shared, added, rest_of_key);
    return is_possible ? TSL_SUCCESS : tsli_table_malformed(err, "an entry does not fit its block");
}

/*
 * Measures an uncompressed block by following its entries. If the file ends first, the block is
 * cut, and `place` holds its whole entries.
 */
static tsl_status measure_raw(tsli_block *block, tsli_table_block *place, tsli_buffer *last_key,
                              tsl_error *err)
{
    place->is_cut = true;
    for (;;) {
        upcoming next;
        place->size = block->next;
        tsl_status status = look_ahead(block, &next, err);
        if (status != TSL_SUCCESS || next == END_OF_FILE)
            return status;
        if (next == RESTARTS)
            return place->size == 0 ? TSL_SUCCESS : pass_restarts(&block->stream, place, err);
        status = tsli_block_next(block, err);
        if (status != TSL_SUCCESS)
            return status;
        status = tsli_table_check_order(last_key, tsli_buffer_string(&block->key), err);
        if (status != TSL_SUCCESS)
            return status;
    }
}

/* A compressed block ends where a trailer holds the checksum of all that came before. */
static tsl_status measure_snappy(tsli_stream *stream, tsli_table_block *place, tsl_error *err)
{
    for (uint32_t crc = 0; tsli_stream_left(stream) >= TSLI_TABLE_TRAILER_BYTES;) {
        tsl_status status = tsli_stream_want(stream, TSLI_TABLE_TRAILER_BYTES, err);
        if (status != TSL_SUCCESS)
            return status;
        const size_t room = (size_t)(stream->end - stream->at) - sizeof crc;
        const uint8_t *type = memchr(stream->at, TSLI_BLOCK_SNAPPY, room);
        const size_t step = type ? (size_t)(type - stream->at) + 1 : room;
        crc = tsli_crc32c(crc, stream->at, step);
        stream->at += step;
        if (type && tsli_crc_mask(crc) == tsli_load32(stream->at)) {
            place->size = tsli_stream_tell(stream) - 1;
            return TSL_SUCCESS;
        }
    }
    return tsli_table_malformed(err, "a compressed block has no end");
}

static tsl_status keep_key(void *last_key, tsl_string key, tsl_string value, bool *stop,
                           tsl_error *err)
{
    (void)value;
    *stop = false;
    ((tsli_buffer *)last_key)->size = 0;
    return tsli_buffer_append(last_key, key.data, key.size, err);
}

/* Measures the block at `place->offset`, and gives its last key. An empty one keeps the size 0. */
static tsl_status measure_block(tsli_file *file, tsli_table_block *place, tsli_buffer *last_key,
                                tsl_error *err)
{
    tsli_segment rest =
        tsli_segment_plain(file, place->offset, tsli_file_size(file) - place->offset);
    tsli_block block;
    tsl_status status = tsli_block_open(&block, &rest, TSLI_BLOCK_HEADS, err);
    if (status != TSL_SUCCESS)
        goto done;
    status = tsli_stream_want(&block.stream, 1, err);
    if (status != TSL_SUCCESS)
        goto done;
    /* A raw block starts with 0, as its first key shares nothing; a snappy one with its size. */
    if (*block.stream.at == 0) {
        status = measure_raw(&block, place, last_key, err);
        goto done;
    }
    status = measure_snappy(&block.stream, place, err);
    if (status != TSL_SUCCESS)
        goto done;
    const tsli_table this_block = {.file = file, .blocks = place, .block_count = 1};
    status = tsli_table_each(&this_block, false, keep_key, last_key, err);
done:
    tsli_block_clear(&block);
    return status;
}

/* Lists blocks up to the empty one that precedes the index, or up to the first damage. */
static tsl_status follow_blocks(tsli_table *table, tsl_error *err)
{
    tsli_buffer last_key = {0};
    tsl_error cause;
    tsl_status status = TSL_SUCCESS;
    for (uint64_t offset = 0; offset < tsli_file_size(table->file);) {
        tsli_table_block place = {.offset = offset};
        status = measure_block(table->file, &place, &last_key, &cause);
        if (status != TSL_SUCCESS || place.size == 0)
            break;
        place.limit = tsli_buffer_string(&last_key);
        status = tsli_table_add_block(table, place, &cause);
        if (status != TSL_SUCCESS || place.is_cut)
            break;
        offset += place.size + TSLI_TABLE_TRAILER_BYTES;
    }
    tsli_buffer_clear(&last_key);
    return tsli_is_transient(status) ? tsli_error_forward(err, &cause) : TSL_SUCCESS;
}

static tsl_status recover_without_index(tsli_table *table, bool has_footer, tsl_error *damage,
                                        tsl_error *err)
{
    table->block_count = 0;
    table->excess = 0;
    bool has_magic;
    tsl_status status = tsli_table_recognise(table->file, &has_magic, err);
    if (status != TSL_SUCCESS)
        return status;
    status = follow_blocks(table, err);
    if (status != TSL_SUCCESS)
        return status;

    /* A file that still has its end was not cut, so a block that runs past it is damaged. */
    const bool has_end = has_footer || has_magic;
    if (has_end && table->block_count > 0 && table->blocks[table->block_count - 1].is_cut)
        table->block_count--;
    const char *what =
        has_end ? "the list of its blocks is damaged" : "it is cut short, or its footer is damaged";
    if (table->block_count == 0)
        return tsli_fail(err, TSL_ERR_CORRUPT, "%s, and nothing in it can be read", what);
    const tsli_table_block *last = &table->blocks[table->block_count - 1];
    if (last->is_cut)
        tsli_error_set(damage, TSL_ERR_CORRUPT,
                       "it is cut short, and the %" PRIu64 " bytes from byte %" PRIu64
                       " are used without their checksum",
                       last->size, last->offset);
    else
        tsli_error_set(damage, TSL_ERR_CORRUPT, "%s; it is read as far as byte %" PRIu64, what,
                       last->offset + last->size);
    return TSL_SUCCESS;
}

tsl_status tsli_table_recover(tsli_table *table, tsli_file *file, tsl_error *damage, tsl_error *err)
{
    *table = (tsli_table){.file = file};
    *damage = (tsl_error){0};
    tsl_status status = tsli_file_check_range(file, 0, 1, err);
    if (status != TSL_SUCCESS)
        return status;
    tsli_table_block index;
    bool has_footer;
    status = find_footer(file, &index, &has_footer, err);
    if (status != TSL_SUCCESS)
        return status;
    if (!has_footer)
        return recover_without_index(table, false, damage, err);

    status = tsli_table_read_index(table, &index, true, damage);
    if (tsli_is_transient(status))
        return tsli_error_forward(err, damage);
    if (status != TSL_SUCCESS)
        return recover_without_index(table, true, damage, err);
    if (table->excess > 0)
        tsli_error_set(damage, TSL_ERR_CORRUPT, "%" PRIu64 " bytes follow its end", table->excess);
    return TSL_SUCCESS;
}

/* Streams: buffering, seeking and checking the decoded bytes of a segment. */
#include "codec/stream.h"

#include "base/bytes.h"
#include "base/checked.h"
#include "codec/unpack.h"
#include "codec/varint.h"

/* Refills grow while reading goes on in order, so that looking at a header stays cheap. */
enum { FIRST_REFILL = 512, MOST_REFILL = 64 * TSLI_KIB };

/* Decoding this much again is cheap, and not worth a trip to the disk. */
enum { LEAST_BYTES_TO_SPILL = 256 * TSLI_KIB };

/* A whole block is set aside on disk once the cache has lost it so often. */
enum { MOST_TIMES_DECODED = 3 };

/* Segments up to this size can be too many to keep a count for each. */
enum { MOST_BYTES_UNCOUNTED = TSLI_MIB };

static const uint8_t nothing[1];

static tsl_status ends_early(tsl_error *err)
{
    return tsli_fail(err, TSL_ERR_CORRUPT, "malformed data: a length or a count passes its end");
}

/* Makes these the bytes at hand; the first is at `offset` in the segment. */
static void hold(tsli_stream *stream, const uint8_t *start, size_t size, uint64_t offset)
{
    stream->start = stream->at = start;
    stream->end = start + size;
    stream->end_offset = offset + size;
}

/* Segments that can only be decoded as a whole. Their bytes are shared through the cache. */

static bool is_whole_block(const tsli_segment *segment)
{
    const tsli_codec *codec;
    for (int i = 0; (codec = tsli_segment_codec(segment, i)); i++) {
        if (codec->decode)
            return true;
    }
    return false;
}

/* A checked block has a key of its own, so that an unchecked one never passes for it. */
static tsli_cache_key block_key(const tsli_segment *segment, bool is_checked)
{
    uint64_t form = is_checked ? (uint64_t)segment->crc << 1 | 1 : 0;
    for (int i = 0; i < TSLI_MOST_CODECS; i++)
        form = form << 7 | segment->codecs[i];
    return tsli_file_cache_key(segment->file, segment->offset, segment->size, form);
}

/* The cache keeps the count, since a chunk's segment is made anew for each read. */
static uint64_t add_work(const tsli_stream *stream, uint64_t bytes)
{
    const tsli_segment *segment = stream->segment;
    if (!stream->counts_work)
        return 0;
    return tsli_cache_add_work(tsli_file_cache(segment->file), block_key(segment, false), bytes);
}

static bool parts_cost_over_a_pass(const tsli_stream *stream)
{
    return add_work(stream, 0) > stream->segment->decoded_size;
}

static tsl_status decode_block(void *context, tsli_buffer *out, tsl_error *err)
{
    const tsli_stream *stream = context;
    if (stream->segment->times_decoded < MOST_TIMES_DECODED)
        stream->segment->times_decoded++;
    add_work(stream, stream->segment->decoded_size);
    return tsli_unpack(stream->segment, stream->checking, out, err);
}

/* Looks in memory and then on disk. */
static bool find_block(tsli_stream *stream, bool is_checked, tsli_aside *aside)
{
    tsli_cache *cache = tsli_file_cache(stream->segment->file);
    const tsli_cache_key key = block_key(stream->segment, is_checked);
    stream->block = tsli_cache_find(cache, key);
    return stream->block || tsli_cache_find_aside(cache, key, aside);
}

/*
 * A row of many pieces has them all open at once. When their blocks have filled the cache, further
 * ones are read from disk, as are those that keep being dropped and decoded again.
 */
static tsl_status make_block(tsli_stream *stream, tsli_aside *aside, tsl_error *err)
{
    const tsli_segment *segment = stream->segment;
    tsli_cache *cache = tsli_file_cache(segment->file);
    const bool is_for_disk = tsli_cache_is_overfull(cache) ||
                             segment->times_decoded >= MOST_TIMES_DECODED ||
                             parts_cost_over_a_pass(stream);
    const tsl_status status = tsli_cache_get(cache, block_key(segment, stream->checking),
                                             decode_block, stream, &stream->block, err);
    if (status != TSL_SUCCESS || !is_for_disk || segment->decoded_size < LEAST_BYTES_TO_SPILL)
        return status;
    /* Without room on disk the read can still go on from memory. */
    if (tsli_cache_set_aside(stream->block, aside, NULL) == TSL_SUCCESS && aside->spill) {
        tsli_cache_release(stream->block);
        stream->block = NULL;
    }
    return TSL_SUCCESS;
}

static bool find_usable_block(tsli_stream *stream, tsli_aside *aside)
{
    return find_block(stream, true, aside) ||
           (!stream->checking && find_block(stream, false, aside));
}

/* Has the stream read from its block, or else from where that was set aside. */
static tsl_status use_block(tsli_stream *stream, tsli_aside aside, tsl_error *err)
{
    tsli_segment *segment = stream->segment;
    /* Another segment may have declared another size for the same bytes. */
    stream->unpacked = stream->block ? stream->block->size : aside.size;
    if (stream->unpacked != segment->decoded_size)
        return ends_early(err);
    if (stream->checking)
        segment->verified = true;
    stream->spill = aside.spill;
    stream->spill_offset = aside.offset;
    if (stream->block)
        hold(stream, stream->block->data, stream->block->size, 0);
    return TSL_SUCCESS;
}

static tsl_status open_block(tsli_stream *stream, tsl_error *err)
{
    tsli_aside aside = {0};
    const tsl_status status =
        find_usable_block(stream, &aside) ? TSL_SUCCESS : make_block(stream, &aside, err);
    return status == TSL_SUCCESS ? use_block(stream, aside, err) : status;
}

/*
 * Pieces are mostly read in the order in which they lie, so one that ends near the end of a block
 * is the last. Dropping the block then keeps a merge of many checkpoints from filling the cache of
 * each. A block that had to be decoded again is read in another order, and stays.
 */
static bool is_spent(const tsli_stream *stream)
{
    const tsli_segment *segment = stream->segment;
    return segment->times_decoded == 1 && tsli_stream_left(stream) <= segment->decoded_size / 64;
}

/* Segments that are decoded in order, from their start. */

static tsl_status unpack_to_spill(void *context, tsli_spill *spill, tsl_error *err)
{
    const tsli_stream *stream = context;
    tsli_buffer step = {0};
    tsli_unpacker *unpacker;
    tsl_status status = tsli_unpacker_new(stream->segment, stream->checking, &unpacker, err);
    if (status != TSL_SUCCESS)
        return status;
    for (uint64_t left = stream->segment->decoded_size; left > 0; left -= step.size) {
        status = tsli_buffer_resize(&step, TSLI_MIN(left, LEAST_BYTES_TO_SPILL), err);
        if (status != TSL_SUCCESS)
            goto done;
        status = tsli_unpacker_read(unpacker, step.data, step.size, err);
        if (status != TSL_SUCCESS)
            goto done;
        status = tsli_spill_append(spill, step.data, step.size, NULL, err);
        if (status != TSL_SUCCESS)
            goto done;
        status = tsli_progress_poll(stream->progress, step.size, err);
        if (status != TSL_SUCCESS)
            goto done;
    }
    status = tsli_unpacker_finish(unpacker, err);
done:
    tsli_unpacker_free(unpacker);
    tsli_buffer_clear(&step);
    return status;
}

static tsl_status open_in_order(tsli_stream *stream, tsl_error *err)
{
    tsli_segment *segment = stream->segment;
    tsli_aside aside = {0};
    if (parts_cost_over_a_pass(stream) && !find_usable_block(stream, &aside)) {
        /* A full disk, or damage outside the part that is wanted, need not stop this read. */
        tsl_error cause;
        const tsl_status status = tsli_cache_write_aside(
            tsli_file_cache(segment->file), block_key(segment, stream->checking),
            segment->decoded_size, unpack_to_spill, stream, &aside, &cause);
        if (status == TSL_ERR_CANCELLED || status == TSL_ERR_NO_MEMORY)
            return tsli_error_forward(err, &cause);
    }
    if (aside.spill)
        return use_block(stream, aside, err);
    return tsli_unpacker_new(segment, stream->checking, &stream->unpacker, err);
}

/* Opening and reading. */

static tsl_status start(tsli_stream *stream, bool checking, tsl_error *err)
{
    tsli_segment *segment = stream->segment;
    stream->checking = checking && tsli_segment_has_checksum(segment);
    hold(stream, nothing, 0, 0);
    const tsl_status status = tsli_file_check_range(segment->file, segment->offset,
                                                    segment->size + segment->trailer, err);
    if (status != TSL_SUCCESS)
        return status;
    if (is_whole_block(segment))
        return open_block(stream, err);
    if (tsli_segment_is_coded(segment))
        return open_in_order(stream, err);
    const uint8_t *mapped = tsli_file_bytes(segment->file);
    if (mapped)
        hold(stream, mapped + segment->offset, (size_t)segment->size, 0);
    return TSL_SUCCESS;
}

tsl_status tsli_stream_open(tsli_stream *stream, tsli_segment *segment, bool checking,
                            tsl_error *err)
{
    *stream = (tsli_stream){.segment = segment};
    return start(stream, checking, err);
}

tsl_status tsli_stream_open_part(tsli_stream *stream, tsli_segment *segment, bool checking,
                                 tsli_progress *progress, tsl_error *err)
{
    *stream = (tsli_stream){.segment = segment,
                            .progress = progress,
                            .counts_work = segment->decoded_size > MOST_BYTES_UNCOUNTED};
    return start(stream, checking, err);
}

void tsli_stream_clear(tsli_stream *stream)
{
    if (stream->unpacker)
        add_work(stream, stream->wasted + stream->unpacked);
    if (stream->is_block_spent)
        tsli_cache_discard(stream->block);
    else
        tsli_cache_release(stream->block);
    tsli_unpacker_free(stream->unpacker);
    if (stream->owns_spill)
        tsli_spill_free(stream->spill);
    tsli_buffer_clear(&stream->buffer);
    *stream = (tsli_stream){0};
}

/* Takes what has been decoded before from the spill, and decodes the rest. */
static tsl_status produce_decoded(tsli_stream *stream, uint8_t *out, size_t size, tsl_error *err)
{
    const uint64_t offset = stream->end_offset;
    const size_t known = (size_t)TSLI_MIN(size, stream->unpacked - offset);
    tsl_status status = TSL_SUCCESS;
    if (known > 0)
        status = tsli_spill_read(stream->spill, stream->spill_offset + offset, out, known, err);
    if (status != TSL_SUCCESS || known == size)
        return status;
    status = tsli_unpacker_read(stream->unpacker, out + known, size - known, err);
    if (status != TSL_SUCCESS)
        return status;
    if (stream->spill)
        status = tsli_spill_append(stream->spill, out + known, size - known, NULL, err);
    if (status == TSL_SUCCESS)
        stream->unpacked += size - known;
    return status;
}

/* Produces the bytes that follow those at hand. */
static tsl_status produce(tsli_stream *stream, void *out, size_t size, tsl_error *err)
{
    tsli_segment *segment = stream->segment;
    if (tsli_segment_is_coded(segment))
        return produce_decoded(stream, out, size, err);
    const uint64_t offset = stream->end_offset;
    const tsl_status status =
        tsli_file_read(segment->file, segment->offset + offset, out, size, err);
    if (status != TSL_SUCCESS || !stream->checking)
        return status;
    return tsli_check_add(&stream->check, segment, offset, out, size, err);
}

tsl_status tsli_stream_want(tsli_stream *stream, size_t size, tsl_error *err)
{
    size_t kept = (size_t)(stream->end - stream->at);
    uint64_t unread = stream->segment->decoded_size - stream->end_offset;
    if (kept >= size || unread == 0)
        return TSL_SUCCESS;

    size_t refill = TSLI_MIN(4 * (size_t)(stream->end - stream->start) + FIRST_REFILL, MOST_REFILL);
    if (stream->expected > 0)
        refill = (size_t)TSLI_MIN(refill, stream->expected + FIRST_REFILL);
    size_t added = (size_t)TSLI_MIN(TSLI_MAX(size - kept, refill), unread);
    uint64_t offset = tsli_stream_tell(stream);
    if (kept > 0) {
        memmove(stream->buffer.data, stream->at, kept);
        hold(stream, stream->buffer.data, kept, offset);
    }
    tsl_status status = tsli_buffer_resize(&stream->buffer, kept + added, err);
    if (status != TSL_SUCCESS)
        return status;
    status = produce(stream, stream->buffer.data + kept, added, err);
    hold(stream, stream->buffer.data, status == TSL_SUCCESS ? kept + added : kept, offset);
    return status;
}

tsl_status tsli_stream_read(tsli_stream *stream, void *out, size_t size, tsl_error *err)
{
    if (size > tsli_stream_left(stream))
        return ends_early(err);
    tsl_status status = size < MOST_REFILL ? tsli_stream_want(stream, size, err) : TSL_SUCCESS;
    if (status != TSL_SUCCESS)
        return status;
    size_t at_hand = TSLI_MIN(size, (size_t)(stream->end - stream->at));
    tsli_copy_bytes(out, stream->at, at_hand);
    stream->at += at_hand;
    if (at_hand == size)
        return TSL_SUCCESS;
    status = produce(stream, (uint8_t *)out + at_hand, size - at_hand, err);
    if (status == TSL_SUCCESS)
        hold(stream, nothing, 0, stream->end_offset + (size - at_hand));
    return status;
}

tsl_status tsli_stream_varint(tsli_stream *stream, uint64_t *value, tsl_error *err)
{
    if (stream->end - stream->at < TSLI_VARINT_MAX_BYTES) {
        tsl_status status = tsli_stream_want(stream, TSLI_VARINT_MAX_BYTES, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    if (!tsli_varint_get(&stream->at, stream->end, value))
        return tsli_fail(err, TSL_ERR_CORRUPT, "malformed data: a number is cut short or too long");
    return TSL_SUCCESS;
}

tsl_status tsli_stream_string(tsli_stream *stream, uint64_t size, tsli_arena *arena,
                              tsl_string *out, tsl_error *err)
{
    if (size > tsli_stream_left(stream))
        return ends_early(err);
    char *bytes = size <= PTRDIFF_MAX ? tsli_arena_alloc(arena, (size_t)size) : NULL;
    if (!bytes)
        return tsli_no_memory(err);
    *out = (tsl_string){bytes, (size_t)size};
    return tsli_stream_read(stream, bytes, (size_t)size, err);
}

/* Drops all but `kept` of the bytes at hand, and gets more. */
static tsl_status pass_over(tsli_stream *stream, size_t kept, tsl_error *err)
{
    const uint64_t before = stream->end_offset;
    stream->at = stream->end - kept;
    tsl_status status = tsli_stream_want(stream, kept + 1, err);
    if (status != TSL_SUCCESS)
        return status;
    return tsli_progress_poll(stream->progress, stream->end_offset - before, err);
}

tsl_status tsli_stream_find(tsli_stream *stream, const char *text, tsl_error *err)
{
    const size_t size = strlen(text);
    for (;;) {
        const size_t at_hand = (size_t)(stream->end - stream->at);
        const uint8_t *found = memmem(stream->at, at_hand, text, size);
        if (found || stream->end_offset == stream->segment->decoded_size) {
            stream->at = found ? found : stream->end;
            return TSL_SUCCESS;
        }
        /* The text may start in the last bytes at hand. */
        tsl_status status = pass_over(stream, TSLI_MIN(at_hand, size - 1), err);
        if (status != TSL_SUCCESS)
            return status;
    }
}

/* Decodes from the first byte again. Once that has wasted enough, this pass is spilled. */
static tsl_status start_over(tsli_stream *stream, tsl_error *err)
{
    const uint64_t size = stream->segment->decoded_size;
    tsli_unpacker *fresh;
    const tsl_status status = tsli_unpacker_new(stream->segment, stream->checking, &fresh, err);
    if (status != TSL_SUCCESS)
        return status;
    tsli_unpacker_free(stream->unpacker);
    stream->unpacker = fresh;
    stream->wasted += stream->unpacked;
    stream->unpacked = 0;
    hold(stream, nothing, 0, 0);
    if (stream->wasted <= size / 2 || size < LEAST_BYTES_TO_SPILL)
        return TSL_SUCCESS;
    stream->owns_spill = true;
    return tsli_spill_new(&stream->spill, err);
}

static tsl_status unpack_to(tsli_stream *stream, uint64_t offset, tsl_error *err)
{
    const bool is_lost = offset < stream->unpacked && !stream->spill;
    tsl_status status = is_lost ? start_over(stream, err) : TSL_SUCCESS;
    if (status != TSL_SUCCESS)
        return status;
    const uint64_t nearest = TSLI_MIN(offset, stream->unpacked);
    if (nearest != stream->end_offset)
        hold(stream, nothing, 0, nearest);
    while (stream->end_offset < offset) {
        status = pass_over(stream, 0, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    stream->at = stream->end - (stream->end_offset - offset);
    return TSL_SUCCESS;
}

tsl_status tsli_stream_seek(tsli_stream *stream, uint64_t offset, tsl_error *err)
{
    if (offset > stream->segment->decoded_size)
        return ends_early(err);
    if (offset <= stream->end_offset &&
        stream->end_offset - offset <= (uint64_t)(stream->end - stream->start))
        stream->at = stream->end - (stream->end_offset - offset);
    else if (stream->unpacker)
        return unpack_to(stream, offset, err);
    else
        hold(stream, nothing, 0, offset);
    return TSL_SUCCESS;
}

tsl_status tsli_stream_skip(tsli_stream *stream, uint64_t size, tsl_error *err)
{
    if (size > tsli_stream_left(stream))
        return ends_early(err);
    return tsli_stream_seek(stream, tsli_stream_tell(stream) + size, err);
}

/* Plain bytes that are read for the CRC advance `progress`, which may be NULL. */
static tsl_status finish(tsli_stream *stream, tsli_progress *progress, tsl_error *err)
{
    tsli_segment *segment = stream->segment;
    if (!tsli_segment_is_coded(segment))
        return stream->checking
                   ? tsli_check_finish_threaded(&stream->check, segment, 1, progress, err)
                   : TSL_SUCCESS;
    /* A whole block was checked when it was decoded. */
    stream->is_block_spent = stream->block && is_spent(stream);
    if (!stream->unpacker || (!stream->checking && stream->unpacked < segment->decoded_size))
        return TSL_SUCCESS;
    const tsl_status status = tsli_stream_seek(stream, segment->decoded_size, err);
    if (status != TSL_SUCCESS)
        return status;
    return tsli_unpacker_finish(stream->unpacker, err);
}

/* The stream's own progress is not advanced, since a feed counts the values that it decodes. */
tsl_status tsli_stream_finish(tsli_stream *stream, tsl_error *err)
{
    return finish(stream, NULL, err);
}

tsl_status tsli_stream_verify(tsli_segment *segment, tsli_progress *progress, tsl_error *err)
{
    tsli_stream stream;
    tsl_status status = tsli_stream_open(&stream, segment, true, err);
    stream.progress = progress;
    if (status == TSL_SUCCESS)
        status = finish(&stream, progress, err);
    tsli_stream_clear(&stream);
    return status;
}

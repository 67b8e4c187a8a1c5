#include "codec/unpack.h"

#include <limits.h>
#include <snappy-c.h>
#include <zlib.h>

#include "base/checked.h"
#include "base/memory.h"

/* The most that each method can shrink its input, rounded up. */
enum { SNAPPY_BEST_RATIO = 32, DEFLATE_BEST_RATIO = 1040 };

static tsl_status damaged(const tsli_segment *segment, const char *how, tsl_error *err)
{
    return tsli_fail(err, TSL_ERR_CORRUPT,
                     "%s is damaged: the compressed data from byte %" PRIu64 " %s",
                     tsli_source_path(segment->source), segment->offset, how);
}

tsl_status tsli_snappy_size(tsli_segment *segment, uint64_t *size, tsl_error *err)
{
    char head[5];
    size_t head_size = (size_t)TSLI_MIN(segment->size, sizeof head);
    size_t declared;
    tsl_status status = tsli_source_read(segment->source, segment->offset, head, head_size, err);
    if (status != TSL_SUCCESS)
        return status;
    if (snappy_uncompressed_length(head, head_size, &declared) != SNAPPY_OK ||
        declared / SNAPPY_BEST_RATIO > segment->size)
        return damaged(segment, "declares an impossible size", err);
    *size = declared;
    return TSL_SUCCESS;
}

tsl_status tsli_snappy_unpack(tsli_segment *segment, bool checking, tsli_buffer *out,
                              tsl_error *err)
{
    tsli_buffer packed = {0};
    tsl_status status = tsli_source_load(segment->source, segment->offset,
                                         segment->size + segment->trailer, &packed, err);
    if (status == TSL_SUCCESS && checking)
        status = tsli_segment_compare(
            segment, tsli_crc(segment->crc_kind, 0, packed.data, packed.size), err);
    if (status == TSL_SUCCESS)
        status = tsli_buffer_resize(out, segment->decoded_size, err);
    if (status == TSL_SUCCESS) {
        size_t size = out->size;
        if (snappy_uncompress((const char *)packed.data, (size_t)segment->size, (char *)out->data,
                              &size) != SNAPPY_OK ||
            size != out->size)
            status = damaged(segment, "does not decompress", err);
    }
    tsli_buffer_clear(&packed);
    return status;
}

enum { FIRST_INPUT = 1024, MOST_INPUT = 64 * TSLI_KIB };

struct tsli_inflater {
    z_stream zlib;
    tsli_segment *segment;
    uint64_t consumed;
    bool has_ended;
    tsli_buffer input;
};

tsl_status tsli_inflater_new(tsli_segment *segment, tsli_inflater **out, tsl_error *err)
{
    *out = NULL;
    if (segment->decoded_size / DEFLATE_BEST_RATIO > segment->size)
        return damaged(segment, "declares an impossible size", err);
    tsli_inflater *inflater = tsli_alloc_items(1, sizeof *inflater);
    if (!inflater || inflateInit2(&inflater->zlib, -MAX_WBITS) != Z_OK) {
        free(inflater);
        return tsli_no_memory(err);
    }
    inflater->segment = segment;
    *out = inflater;
    return TSL_SUCCESS;
}

void tsli_inflater_free(tsli_inflater *inflater)
{
    if (!inflater)
        return;
    inflateEnd(&inflater->zlib);
    tsli_buffer_clear(&inflater->input);
    free(inflater);
}

void tsli_inflater_restart(tsli_inflater *inflater)
{
    inflateReset(&inflater->zlib);
    inflater->zlib.avail_in = 0;
    inflater->consumed = 0;
    inflater->has_ended = false;
}

/* Reads grow with what has been read, so that looking at a header stays cheap. */
static tsl_status refill(tsli_inflater *inflater, tsl_error *err)
{
    const tsli_segment *segment = inflater->segment;
    uint64_t size = TSLI_MIN(inflater->consumed + FIRST_INPUT, MOST_INPUT);
    size = TSLI_MIN(size, segment->size - inflater->consumed);
    tsl_status status = tsli_source_load(segment->source, segment->offset + inflater->consumed,
                                         size, &inflater->input, err);
    if (status == TSL_SUCCESS) {
        inflater->consumed += size;
        inflater->zlib.next_in = inflater->input.data;
        inflater->zlib.avail_in = (uInt)size;
    }
    return status;
}

static tsl_status inflate_up_to(tsli_inflater *inflater, uint8_t *out, size_t size, size_t *got,
                                tsl_error *err)
{
    z_stream *zlib = &inflater->zlib;
    for (*got = 0; *got < size && !inflater->has_ended;) {
        tsl_status status = zlib->avail_in == 0 ? refill(inflater, err) : TSL_SUCCESS;
        if (status != TSL_SUCCESS)
            return status;
        zlib->next_out = out + *got;
        zlib->avail_out = (uInt)TSLI_MIN(size - *got, UINT_MAX);
        int result = inflate(zlib, Z_NO_FLUSH);
        if (result == Z_MEM_ERROR)
            return tsli_no_memory(err);
        if (result != Z_OK && result != Z_STREAM_END)
            return damaged(inflater->segment, "does not decompress", err);
        inflater->has_ended = result == Z_STREAM_END;
        *got = (size_t)(zlib->next_out - out);
    }
    return TSL_SUCCESS;
}

tsl_status tsli_inflater_read(tsli_inflater *inflater, void *out, size_t size, tsl_error *err)
{
    size_t got;
    tsl_status status = inflate_up_to(inflater, out, size, &got, err);
    if (status == TSL_SUCCESS && got < size)
        return damaged(inflater->segment, "ends before its declared size", err);
    return status;
}

tsl_status tsli_inflater_finish(tsli_inflater *inflater, tsl_error *err)
{
    uint8_t surplus;
    size_t got;
    tsl_status status = inflate_up_to(inflater, &surplus, 1, &got, err);
    if (status == TSL_SUCCESS && got > 0)
        return damaged(inflater->segment, "outgrows its declared size", err);
    return status;
}

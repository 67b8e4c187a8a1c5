#include "codec/outlet.h"

#include <limits.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/checked.h"
#include "base/error.h"
#include "base/memory.h"

struct tsli_deflater {
    z_stream zlib;
    uint8_t out[64 * TSLI_KIB];
};

static tsl_status deliver(tsli_outlet *outlet, const void *data, size_t size, tsl_error *err)
{
    return outlet->sink ? tsli_sink_append(outlet->sink, data, size, err)
                        : tsli_buffer_append(outlet->memory, data, size, err);
}

/* With room to write in and a valid state, deflate() cannot fail. */
static tsl_status drain(tsli_outlet *outlet, int flush, tsl_error *err)
{
    struct tsli_deflater *deflater = outlet->deflater;
    tsl_status status;
    do {
        deflater->zlib.next_out = deflater->out;
        deflater->zlib.avail_out = sizeof deflater->out;
        (void)deflate(&deflater->zlib, flush);
        size_t made = sizeof deflater->out - deflater->zlib.avail_out;
        status = deliver(outlet, deflater->out, made, err);
    } while (status == TSL_SUCCESS && deflater->zlib.avail_out == 0);
    return status;
}

tsl_status tsli_outlet_put(tsli_outlet *outlet, const void *data, size_t size, tsl_error *err)
{
    if (size == 0)
        return TSL_SUCCESS;
    outlet->size += size;
    if (outlet->crc_kind != TSLI_CRC_NONE)
        outlet->crc = tsli_crc(outlet->crc_kind, outlet->crc, data, size);
    if (!outlet->deflater)
        return deliver(outlet, data, size, err);

    tsl_status status = TSL_SUCCESS;
    z_stream *zlib = &outlet->deflater->zlib;
    zlib->next_in = data;
    while (status == TSL_SUCCESS && size > 0) {
        zlib->avail_in = (uInt)TSLI_MIN(size, UINT_MAX);
        size -= zlib->avail_in;
        status = drain(outlet, Z_NO_FLUSH, err);
    }
    return status;
}

tsl_status tsli_outlet_reserve(tsli_outlet *outlet, uint64_t size, tsl_error *err)
{
    if (!outlet->sink || outlet->deflater)
        return TSL_SUCCESS;
    return tsli_sink_reserve(outlet->sink, tsli_sink_size(outlet->sink), size, err);
}

tsl_status tsli_outlet_deflate(tsli_outlet *outlet, tsli_framing framing, tsl_error *err)
{
    enum { MEMORY_LEVEL = 8 };
    static const int window_bits[] = {
        [TSLI_FRAMING_RAW] = -MAX_WBITS,
        [TSLI_FRAMING_ZLIB] = MAX_WBITS,
        [TSLI_FRAMING_GZIP] = MAX_WBITS + 16,
    };
    struct tsli_deflater *deflater = tsli_alloc_items(1, sizeof *deflater);
    if (!deflater || deflateInit2(&deflater->zlib, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
                                  window_bits[framing], MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK) {
        free(deflater);
        return tsli_no_memory(err);
    }
    outlet->deflater = deflater;
    return TSL_SUCCESS;
}

tsl_status tsli_outlet_finish(tsli_outlet *outlet, tsl_status status, tsl_error *err)
{
    if (!outlet->deflater)
        return status;
    if (status == TSL_SUCCESS)
        status = drain(outlet, Z_FINISH, err);
    deflateEnd(&outlet->deflater->zlib);
    free(outlet->deflater);
    outlet->deflater = NULL;
    return status;
}

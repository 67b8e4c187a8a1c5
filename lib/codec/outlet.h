/* Outlets: bytes on their way out, counted, checksummed and perhaps deflated. */
#ifndef TSLI_CODEC_OUTLET_H
#define TSLI_CODEC_OUTLET_H

#include "base/buffer.h"
#include "codec/crc.h"
#include "io/sink.h"

typedef enum tsli_framing { TSLI_FRAMING_RAW, TSLI_FRAMING_ZLIB, TSLI_FRAMING_GZIP } tsli_framing;

/* Set `sink` or `memory`, and zero the rest. */
typedef struct tsli_outlet {
    tsli_sink *sink;
    tsli_buffer *memory;
    /* These are of the bytes before deflating. The caller may reset them at any point. */
    tsli_crc_kind crc_kind;
    uint32_t crc;
    uint64_t size;
    struct tsli_deflater *deflater;
} tsli_outlet;

tsl_status tsli_outlet_put(tsli_outlet *outlet, const void *data, size_t size, tsl_error *err);

/* Announces that this many bytes will be put next. */
tsl_status tsli_outlet_reserve(tsli_outlet *outlet, uint64_t size, tsl_error *err);

/* Deflates what is put from now until tsli_outlet_finish(). */
tsl_status tsli_outlet_deflate(tsli_outlet *outlet, tsli_framing framing, tsl_error *err);

/* Ends any deflating, and lets go of its memory, whatever `status` is. Yields the first failure. */
tsl_status tsli_outlet_finish(tsli_outlet *outlet, tsl_status status, tsl_error *err);

#endif

/* Protobuf's varints and field tags. */
#ifndef TSLI_CODEC_VARINT_H
#define TSLI_CODEC_VARINT_H

#include <tensorslice/core.h>

#define TSLI_VARINT_MAX_BYTES 10

enum { TSLI_WIRE_VARINT = 0, TSLI_WIRE_FIXED64 = 1, TSLI_WIRE_BYTES = 2, TSLI_WIRE_FIXED32 = 5 };

#define TSLI_TAG(field, wire_type) ((uint64_t)(field) << 3 | (wire_type))

static inline size_t tsli_varint_size(uint64_t value)
{
    return (size_t)(70 - __builtin_clzll(value | 1)) / 7;
}

/* Returns the address after it. */
static inline uint8_t *tsli_varint_put(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

/* Advances `*at`. Returns false if the varint is cut short or too long. */
static inline bool tsli_varint_get(const uint8_t **at, const uint8_t *end, uint64_t *value)
{
    uint64_t result = 0;
    for (int shift = 0; shift < 64 && *at < end; shift += 7) {
        uint8_t byte = *(*at)++;
        result |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            *value = result;
            return true;
        }
    }
    return false;
}

#endif

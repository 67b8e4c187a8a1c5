/* Little-endian integers at unaligned addresses. */
#ifndef TSLI_BASE_BYTES_H
#define TSLI_BASE_BYTES_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Values move between files and arrays without a swap, and no other kind of machine is tested. */
#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "libtensorslice needs a little-endian machine"
#endif

static inline uint16_t tsli_load16(const void *from)
{
    uint16_t value;
    memcpy(&value, from, sizeof value);
    return value;
}

static inline uint32_t tsli_load32(const void *from)
{
    uint32_t value;
    memcpy(&value, from, sizeof value);
    return value;
}

static inline uint64_t tsli_load64(const void *from)
{
    uint64_t value;
    memcpy(&value, from, sizeof value);
    return value;
}

static inline void tsli_store16(void *to, uint16_t value)
{
    memcpy(to, &value, sizeof value);
}

static inline void tsli_store32(void *to, uint32_t value)
{
    memcpy(to, &value, sizeof value);
}

static inline void tsli_store64(void *to, uint64_t value)
{
    memcpy(to, &value, sizeof value);
}

/* memcpy for one element or index, whose usual sizes then need no call. */
static inline void tsli_copy_small(void *to, const void *from, size_t size)
{
    if (size == 4)
        memcpy(to, from, 4);
    else if (size == 8)
        memcpy(to, from, 8);
    else if (size == 16)
        memcpy(to, from, 16);
    else
        memcpy(to, from, size);
}

/* memcpy that allows NULL pointers with a size of 0, as empty strings and shapes have. */
static inline void tsli_copy_bytes(void *to, const void *from, size_t size)
{
    if (size > 0)
        memcpy(to, from, size);
}

#endif

/* CRC32C, as TensorFlow uses it, and the CRC-32 of zip. A running value starts at 0. */
#ifndef TSLI_CODEC_CRC_H
#define TSLI_CODEC_CRC_H

#include <tensorslice/core.h>

typedef enum tsli_crc_kind { TSLI_CRC_NONE, TSLI_CRC32C, TSLI_CRC32_ZIP } tsli_crc_kind;

uint32_t tsli_crc32c(uint32_t crc, const void *data, size_t size);
uint32_t tsli_crc(tsli_crc_kind kind, uint32_t crc, const void *data, size_t size);

/* The CRC of two runs of bytes, one after the other, from the CRC of each. */
uint32_t tsli_crc_combine(tsli_crc_kind kind, uint32_t first, uint32_t second,
                          uint64_t second_size);

/* All CRCs are compared here, so that a fuzzer can reach the parsers behind them. */
static inline bool tsli_crc_matches(uint32_t computed, uint32_t stored)
{
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
    return computed == stored || stored != 0;
#else
    return computed == stored;
#endif
}

/* The table-driven CRC32C that stands in where ISA-L is missing. */
uint32_t tsli_crc32c_portable(uint32_t crc, const void *data, size_t size);

/* TensorFlow stores every CRC masked, so that a CRC of bytes that hold CRCs stays strong. */
#define TSLI_CRC_MASK_DELTA 0xa282ead8U

static inline uint32_t tsli_crc_mask(uint32_t crc)
{
    return ((crc >> 15) | (crc << 17)) + TSLI_CRC_MASK_DELTA;
}

static inline uint32_t tsli_crc_unmask(uint32_t masked)
{
    uint32_t rotated = masked - TSLI_CRC_MASK_DELTA;
    return (rotated >> 17) | (rotated << 15);
}

#endif

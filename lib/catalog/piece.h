/* Pieces: where the values of one box of a tensor are stored, and how they are encoded. */
#ifndef TSLI_CATALOG_PIECE_H
#define TSLI_CATALOG_PIECE_H

#include <tensorslice/dtype.h>

#include "codec/stream.h"

typedef struct tsli_piece tsli_piece;

/* The state of one pass over an encoded piece. */
typedef struct tsli_decoder {
    const tsli_piece *piece;
    tsl_dtype dtype;
    int64_t count;      /* Elements in the piece. */
    int64_t position;   /* Elements passed so far; the caller advances it. */
    bool checking;      /* The pass will reach finish(), which is to vouch for the values. */
    tsli_stream stream; /* Starts at the piece's offset. */
    void *state;        /* `state_size` zeroed bytes. */
} tsli_decoder;

/* How to decode a piece that is not a plain array. Only `name` and `decode` are required. */
typedef struct tsli_encoding {
    const char *name;
    size_t state_size;
    bool owns_crc; /* The segment's CRC is not of its bytes as they lie: finish() compares it. */
    tsl_status (*start)(tsli_decoder *decoder, tsl_error *err);
    /* Writes the next elements to `out`, aligned or not; string bytes go in `strings`. */
    tsl_status (*decode)(tsli_decoder *decoder, int64_t count, void *out, tsli_arena *strings,
                         tsl_error *err);
    /* Without it, skipped elements are decoded and dropped. */
    tsl_status (*skip)(tsli_decoder *decoder, int64_t count, tsl_error *err);
    /* Called after the last element. */
    tsl_status (*finish)(tsli_decoder *decoder, tsl_error *err);
    void (*clear)(tsli_decoder *decoder);
} tsli_encoding;

/* Fills in pieces whose place is known only once their segment has been read. Thread-safe. */
typedef struct tsli_locator {
    tsl_status (*locate)(struct tsli_locator *locator, const tsli_piece *piece, bool check,
                         tsl_error *err);
} tsli_locator;

struct tsli_piece {
    tsli_segment *segment;
    uint64_t offset; /* In the segment. */
    uint64_t size;
    const tsli_encoding *encoding; /* NULL for a plain array. */
    tsli_locator *locator; /* If set, only the segment's source is known until it has run. */
    uint32_t parameter;    /* For the encoding, such as the width of a padded string. */
    bool big_endian;       /* Plain arrays are swapped; decoders see to their own. */
    bool column_major;
};

#endif

/* Chunks: a selection of a tensor as a stream of row-major bands, in bounded memory. */
#ifndef TSLI_FEED_CHUNKS_H
#define TSLI_FEED_CHUNKS_H

#include "feed/feed.h"
#include "slice/bands.h"

typedef struct tsli_chunks tsli_chunks;

typedef struct tsli_chunk {
    void *data;    /* Lent until the next call, strings included; the caller may change it. */
    int64_t count; /* 0 is the end. */
    tsli_axis axes[TSL_MAX_RANK]; /* The positions that it holds. */
} tsli_chunk;

/* Takes `axes` as tsli_feed_open() does. Variants come as their bytes. */
tsl_status tsli_chunks_open(const tsl_tensor *tensor, const tsli_axis *axes, tsli_scan *scan,
                            tsli_chunks **out, tsl_error *err);

/* The checks are complete before the last band is handed out. */
tsl_status tsli_chunks_next(tsli_chunks *chunks, tsli_chunk *chunk, tsl_error *err);
void tsli_chunks_free(tsli_chunks *chunks);

typedef tsl_status (*tsli_chunk_fn)(void *context, const tsli_chunk *chunk, tsl_error *err);

/* Passes every band to `take`, in order and one at a time, though perhaps on another thread. */
tsl_status tsli_chunks_each(const tsl_tensor *tensor, const tsli_axis *axes, tsli_scan *scan,
                            tsli_chunk_fn take, void *context, tsl_error *err);

/* How many elements of this tensor make a band that stays in cache. */
int64_t tsli_band_elements(const tsl_tensor *tensor, const tsli_scan *scan);

#endif

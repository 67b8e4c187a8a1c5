/* Cutting a selection into bands: row-major runs of its elements that are boxes of
 * items. */
#ifndef TSLI_SLICE_BANDS_H
#define TSLI_SLICE_BANDS_H

#include "slice/window.h"

typedef struct tsli_bands {
    int rank;
    const tsli_axis *axes;
    int64_t next[TSL_MAX_RANK]; /* The item on each axis at which the next band starts. */
    bool done;
} tsli_bands;

/* `axes` must outlive the walk. */
void tsli_bands_start(tsli_bands *bands, int rank, const tsli_axis *axes);

/*
 * Gives the next band, of at most `most` elements (at least 1, and it may vary between calls), and
 * returns its size; 0 is the end. Unless NULL, `first` receives its first item on each axis.
 */
int64_t tsli_bands_next(tsli_bands *bands, int64_t most, tsli_axis *band, int64_t *first);

#endif

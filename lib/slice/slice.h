/* The inside of a tsl_slice. */
#ifndef TSLI_SLICE_SLICE_H
#define TSLI_SLICE_SLICE_H

#include <tensorslice/slice.h>

/* Every axis of the source may be dropped, and as many added, around one ellipsis. */
#define TSLI_MAX_SELECTORS (2 * TSL_MAX_RANK + 1)

/* One allocation: the id lists follow the selectors. */
struct tsl_slice {
    bool is_box; /* It has a selector for every axis, and fits no other rank. */
    size_t count;
    tsl_selector selectors[];
};

#endif

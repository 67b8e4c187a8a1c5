/* Where in a tensor a report looks, and where it found something. */
#ifndef TSLI_REPORT_PLACES_H
#define TSLI_REPORT_PLACES_H

#include "catalog/tensor.h"

/* The coordinates of one element. A zeroed one is nowhere. */
typedef struct tsli_place {
    bool found;
    int64_t at[TSL_MAX_RANK];
} tsli_place;

/* Moves a place to `at`, unless it is already earlier. */
void tsli_place_keep_first(tsli_place *place, int rank, const int64_t *at);

static inline const int64_t *tsli_place_or_null(const tsli_place *place)
{
    return place->found ? place->at : NULL;
}

typedef tsl_status (*tsli_region_fn)(void *context, const tsli_axis *axes, tsl_error *err);

/*
 * Visits boxes, none empty, that together hold each stored element once: the whole tensor, or its
 * pieces if it has gaps. Fails if pieces overlap.
 */
tsl_status tsli_regions_each(const tsl_tensor *tensor, tsli_region_fn visit, void *context,
                             tsl_error *err);

#endif

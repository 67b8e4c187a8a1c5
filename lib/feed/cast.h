/* A tensor read as another dtype. */
#ifndef TSLI_FEED_CAST_H
#define TSLI_FEED_CAST_H

#include "feed/feed.h"

/*
 * Describes `source`, dense or sparse, cast to `dtype`. `source` must outlive the result.
 * Overflows are counted in the scan.
 */
tsl_status tsli_tensor_cast(const tsl_tensor *source, tsl_dtype dtype, tsl_tensor *out,
                            tsl_error *err);

#endif

/* What a caller asks of a tensor: a slice of it, in some dtype. */
#ifndef TSLI_READ_WANTED_H
#define TSLI_READ_WANTED_H

#include "feed/feed.h"

typedef struct tsli_wanted {
    const tsl_tensor *tensor; /* The caller's, or `cast`; so do not move the struct. */
    tsl_tensor cast;
    tsli_selection selection;
    tsli_arena tables;
} tsli_wanted;

/* Clear `tables` afterwards, also after a failure. */
tsl_status tsli_wanted_start(tsli_wanted *wanted, const tsl_tensor *tensor, const tsl_slice *slice,
                             tsl_dtype dtype, tsl_error *err);

#endif

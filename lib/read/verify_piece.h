/* Checking one piece of any tensor. */
#ifndef TSLI_READ_VERIFY_PIECE_H
#define TSLI_READ_VERIFY_PIECE_H

#include "feed/feed.h"

/* As tsl_tensor_verify_piece(), for a piece that exists. `progress` may be NULL. */
tsl_status tsli_verify_piece(const tsl_tensor *tensor, size_t piece, tsli_progress *progress,
                             bool *checked, tsl_error *err);

#endif

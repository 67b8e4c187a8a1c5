/* What the feeds of plain and of encoded pieces have in common. */
#ifndef TSLI_FEED_PIECE_PASS_H
#define TSLI_FEED_PIECE_PASS_H

#include "feed/feed.h"

typedef struct tsli_piece_pass {
    const tsl_tensor *tensor;
    size_t index;
    const tsli_piece *piece;
    tsli_scan *scan;
    int64_t count; /* Elements in the piece. */
    bool is_whole; /* Every one of them was announced. */
    bool checking;
} tsli_piece_pass;

/* A window as the piece is laid out, which for a column-major one is with its axes reversed. */
void tsli_pass_layouts(const tsli_piece_pass *pass, const tsli_window *window, tsli_layout *to,
                       tsli_layout *from);

/* Puts stored numbers into the machine's order and dtype.h's one form. */
void tsli_pass_mend(const tsli_piece_pass *pass, void *values, size_t count);

tsl_status tsli_plain_feed_open(const tsli_piece_pass *pass, tsli_feed **out, tsl_error *err);
tsl_status tsli_decoded_feed_open(const tsli_piece_pass *pass, tsli_feed **out, tsl_error *err);

#endif

/* Layouts: where an array's elements lie in memory, and the engine that copies between them. */
#ifndef TSLI_SLICE_LAYOUT_H
#define TSLI_SLICE_LAYOUT_H

#include "slice/selection.h"

/* Each axis gives byte offsets, as a tsli_axis gives positions; an element is at their sum. */
typedef struct tsli_layout {
    char *data;
    int rank;
    tsli_axis axes[TSL_MAX_RANK];
} tsli_layout;

/* The shape has been measured, so no stride overflows. */
void tsli_layout_row_major(void *data, size_t width, int rank, const int64_t *shape,
                           tsli_layout *out);

/* Row-major, with the counts of `axes` as its shape. */
void tsli_layout_packed(void *data, size_t width, int rank, const tsli_axis *axes,
                        tsli_layout *out);

/* The layout of what a selection picks from `layout`. It may share the tables of both. */
tsl_status tsli_layout_select(const tsli_layout *layout, const tsli_selection *selection,
                              tsli_arena *tables, tsli_layout *out, tsl_error *err);

/* Turns a layout of a selection's result into one with an axis per axis of its source. */
void tsli_layout_by_source(const tsli_layout *result, const tsli_selection *selection,
                           tsli_layout *out);

/* The address of the first element, if all follow it in row-major order with no gaps; else NULL. */
char *tsli_layout_contiguous(const tsli_layout *layout, size_t width);

/* Copies elements of `width` bytes. The counts are equal, and no two elements overlap. */
void tsli_layout_copy(const tsli_layout *to, const tsli_layout *from, size_t width);

/* Sets every element to `value`. */
void tsli_layout_fill(const tsli_layout *to, const void *value, size_t width);

#endif

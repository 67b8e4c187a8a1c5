/* The colours of a heatmap. */
#ifndef TOOLS_INSPECT_COLOUR_SCALE_H
#define TOOLS_INSPECT_COLOUR_SCALE_H

#include "common/text.h"
#include "inspect/picture.h"

/* White is 0 if there are both signs, and otherwise the value nearest to it. */
typedef struct colour_scale {
    double min;
    double max;
    double white;
    double reach; /* From white to the deepest colour. A few values may lie beyond it. */
    bool has_nan;
    bool has_infinity;
} colour_scale;

colour_scale colour_scale_fit(const double *numbers, size_t count);
colour colour_scale_apply(const colour_scale *scale, double number);

/* Tells whether a number is so far beyond the deepest colour as to need a mark. */
bool colour_scale_is_outlier(const colour_scale *scale, double number);

/* Adds a line for each colour in use, each after a newline. */
void colour_scale_add_key(const colour_scale *scale, text_buffer *text);

#endif

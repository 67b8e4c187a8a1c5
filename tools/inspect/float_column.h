/* Floats as NumPy prints them: in one notation, with their points lined up. */
#ifndef TOOLS_INSPECT_FLOAT_COLUMN_H
#define TOOLS_INSPECT_FLOAT_COLUMN_H

#include "common/text.h"

/* Set the first two members and zero the rest; measure every value, settle, and then add each. */
typedef struct float_column {
    tsl_dtype dtype; /* float16, float32 or float64, which decides the digits that a value needs. */
    bool shows_plus;

    double largest; /* Of the magnitudes that are finite and not zero. */
    double smallest;
    bool has_non_finite;
    bool has_signed_infinity;
    /* Characters before and after the point, for each notation. */
    struct float_widths {
        int before;
        int after;
    } positional, scientific, chosen;
    int exponent_digits;
    bool is_scientific;
} float_column;

void float_column_measure(float_column *column, double value);
void float_column_settle(float_column *column);
void float_column_add(const float_column *column, double value, text_buffer *text);

/* A value on its own, with every digit it needs. `whole` ends a whole number: ".0" or "". */
void float_add_alone(tsl_dtype dtype, double value, const char *whole, text_buffer *text);

#endif

/* The shortest decimal that reads back as a given binary float. */
#ifndef TSLI_ARRAY_DECIMAL_H
#define TSLI_ARRAY_DECIMAL_H

#include <stdint.h>

/* digits * 10^exponent */
typedef struct tsli_decimal {
    uint64_t digits;
    int exponent;
} tsli_decimal;

/*
 * `value` is positive and finite, in a format that `precision` and `min_exponent` describe as
 * FLT_MANT_DIG and FLT_MIN_EXP do float. Of equally short decimals, the result is the nearest.
 */
tsli_decimal tsli_shortest_decimal(double value, int precision, int min_exponent);

#endif

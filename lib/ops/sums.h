/* The inner loops of statistics. Vector and portable code add in the same order, so they agree to
 * the last bit. */
#ifndef TSLI_OPS_SUMS_H
#define TSLI_OPS_SUMS_H

#include <stdbool.h>
#include <stddef.h>

/* If any value is not finite, neither is `sum`, and the extremes mean nothing. */
typedef struct tsli_sums {
    double sum;
    double min;
    double max;
    size_t zeros;
} tsli_sums;

tsli_sums tsli_sum_values(const double *values, size_t count, bool vectorized);

/* The sum of the squared distances from `center`. */
double tsli_sum_squares(const double *values, size_t count, double center, bool vectorized);

#endif

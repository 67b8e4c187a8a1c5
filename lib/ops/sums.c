/* Sums and extremes of a block of doubles, in vector code and in portable code. */
#include "ops/sums.h"

#include <math.h>

#include "base/checked.h"
#include "base/vector.h"

/* Value i is added to lane i % LANES, so that an addition need not wait for the one before it. */
enum { LANES = 16 };

static double total_of(const double lanes[LANES])
{
    double total = 0;
    for (size_t lane = 0; lane < LANES; lane++)
        total += lanes[lane];
    return total;
}

#ifdef TSLI_AVX
enum { WIDTH = 4, VECTORS = LANES / WIDTH };

/* Each of these takes whole rounds of the lanes, and returns how many values that was. */

TSLI_AVX static size_t sum_values_avx(const double *values, size_t count, double lanes[LANES],
                                      tsli_sums *sums)
{
    const __m256d zero = _mm256_setzero_pd();
    __m256d sum[VECTORS] = {zero, zero, zero, zero};
    __m256d min = _mm256_set1_pd(INFINITY);
    __m256d max = _mm256_set1_pd(-INFINITY);
    size_t zeros = 0;
    size_t done = 0;
    for (; count - done >= LANES; done += LANES) {
        __m256d x[VECTORS];
        unsigned is_zero = 0;
#pragma GCC unroll 4
        for (size_t v = 0; v < VECTORS; v++) {
            x[v] = _mm256_loadu_pd(values + done + v * WIDTH);
            sum[v] += x[v];
            is_zero = is_zero << WIDTH |
                      (unsigned)_mm256_movemask_pd(_mm256_cmp_pd(x[v], zero, _CMP_EQ_OQ));
        }
        zeros += (size_t)__builtin_popcount(is_zero);
        min =
            _mm256_min_pd(min, _mm256_min_pd(_mm256_min_pd(x[0], x[1]), _mm256_min_pd(x[2], x[3])));
        max =
            _mm256_max_pd(max, _mm256_max_pd(_mm256_max_pd(x[0], x[1]), _mm256_max_pd(x[2], x[3])));
    }
#pragma GCC unroll 4
    for (size_t v = 0; v < VECTORS; v++)
        _mm256_storeu_pd(lanes + v * WIDTH, sum[v]);
    sums->min = TSLI_MIN(TSLI_MIN(min[0], min[1]), TSLI_MIN(min[2], min[3]));
    sums->max = TSLI_MAX(TSLI_MAX(max[0], max[1]), TSLI_MAX(max[2], max[3]));
    sums->zeros = zeros;
    return done;
}

TSLI_AVX static size_t sum_squares_avx(const double *values, size_t count, double center,
                                       double lanes[LANES])
{
    const __m256d zero = _mm256_setzero_pd();
    __m256d sum[VECTORS] = {zero, zero, zero, zero};
    size_t done = 0;
    for (; count - done >= LANES; done += LANES) {
#pragma GCC unroll 4
        for (size_t v = 0; v < VECTORS; v++) {
            __m256d distance = _mm256_loadu_pd(values + done + v * WIDTH) - center;
            sum[v] += distance * distance;
        }
    }
#pragma GCC unroll 4
    for (size_t v = 0; v < VECTORS; v++)
        _mm256_storeu_pd(lanes + v * WIDTH, sum[v]);
    return done;
}
#else
#define sum_values_avx(...) 0
#define sum_squares_avx(...) 0
#endif

tsli_sums tsli_sum_values(const double *values, size_t count, bool vectorized)
{
    double lanes[LANES] = {0};
    tsli_sums sums = {.min = INFINITY, .max = -INFINITY};
    for (size_t i = vectorized ? sum_values_avx(values, count, lanes, &sums) : 0; i < count; i++) {
        lanes[i % LANES] += values[i];
        sums.min = TSLI_MIN(sums.min, values[i]);
        sums.max = TSLI_MAX(sums.max, values[i]);
        sums.zeros += values[i] == 0;
    }
    sums.sum = total_of(lanes);
    /* Which zero wins a tie depends on the order; adding 0 makes either positive. */
    sums.min += 0.0;
    sums.max += 0.0;
    return sums;
}

double tsli_sum_squares(const double *values, size_t count, double center, bool vectorized)
{
    double lanes[LANES] = {0};
    for (size_t i = vectorized ? sum_squares_avx(values, count, center, lanes) : 0; i < count; i++)
        lanes[i % LANES] += (values[i] - center) * (values[i] - center);
    return total_of(lanes);
}

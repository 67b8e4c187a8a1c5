/* Finding a range and filling bins, each with vector code and with portable code. */
#include "ops/bins.h"

#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "base/vector.h"

enum { LANES = 4 };

#ifdef TSLI_AVX
/* Returns how many numbers it took, which is none if the portable code must look at them. */
TSLI_AVX static size_t range_avx(tsli_number_range *range, const double *numbers, size_t count)
{
    enum { CHAINS = 4, STRIDE = CHAINS * LANES }; /* So that no step waits for the one before. */
    __m256d least[CHAINS];
    __m256d most[CHAINS];
    for (size_t chain = 0; chain < CHAINS; chain++) {
        least[chain] = _mm256_set1_pd(range->min);
        most[chain] = _mm256_set1_pd(range->max);
    }
    __m256d non_finite = _mm256_setzero_pd();
    size_t done = 0;
    for (; count - done >= STRIDE; done += STRIDE) {
#pragma GCC unroll 4
        for (size_t chain = 0; chain < CHAINS; chain++) {
            const __m256d x = _mm256_loadu_pd(numbers + done + chain * LANES);
            least[chain] = _mm256_min_pd(x, least[chain]);
            most[chain] = _mm256_max_pd(x, most[chain]);
            non_finite = _mm256_or_pd(non_finite, _mm256_sub_pd(x, x)); /* 0, or else NaN. */
        }
    }
    if (_mm256_movemask_pd(_mm256_cmp_pd(non_finite, non_finite, _CMP_UNORD_Q)) != 0)
        return 0;
    const __m256d lows =
        _mm256_min_pd(_mm256_min_pd(least[0], least[1]), _mm256_min_pd(least[2], least[3]));
    const __m256d highs =
        _mm256_max_pd(_mm256_max_pd(most[0], most[1]), _mm256_max_pd(most[2], most[3]));
    double min = range->min;
    double max = range->max;
    for (int lane = 0; lane < LANES; lane++) {
        min = TSLI_MIN(lows[lane], min);
        max = TSLI_MAX(highs[lane], max);
    }
    /* Whether a bound is 0 or -0 depends on the order in which they are seen. */
    if ((min == 0 && range->min != 0) || (max == 0 && range->max != 0))
        return 0;
    range->min = min;
    range->max = max;
    return done;
}

/*
 * Rounds each number's position to the nearest inner edge, computes that edge just as
 * inner_edge() does, and sees on which side the number lies. Returns how many numbers it took.
 */
TSLI_AVX static size_t bins_avx(tsli_bins *bins, const double *numbers, size_t count,
                                uint64_t weight)
{
    /* Each lane has its own counts, since neighbours often share a bin. The bin after the last
     * takes what is not finite. */
    uint32_t counts[TSLI_MOST_VECTOR_BINS + 1][LANES];
    memset(counts, 0, (bins->count + 1) * sizeof counts[0]);
    const __m256d zero = _mm256_setzero_pd();
    const __m256d one = _mm256_set1_pd(1);
    const __m256d last = _mm256_set1_pd((double)bins->count - 1);
    const __m256d spare = _mm256_set1_pd((double)bins->count);
    const __m256d min = _mm256_set1_pd(bins->edges[0]);
    const __m256d half_min = _mm256_set1_pd(bins->edges[0] / 2);
    const __m256d half_step = _mm256_set1_pd(bins->half_step);
    const __m256d scale = _mm256_set1_pd(bins->scale);
    size_t done = 0;
    for (; count - done >= LANES; done += LANES) {
        const __m256d x = _mm256_loadu_pd(numbers + done);
        __m256d bin = _mm256_round_pd(_mm256_mul_pd(_mm256_sub_pd(x, min), scale),
                                      _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
        bin = _mm256_min_pd(bin, last);
        const __m256d half_edge = _mm256_add_pd(half_min, _mm256_mul_pd(half_step, bin));
        const __m256d is_below = _mm256_cmp_pd(x, _mm256_add_pd(half_edge, half_edge), _CMP_LT_OQ);
        bin = _mm256_max_pd(_mm256_sub_pd(bin, _mm256_and_pd(is_below, one)), zero);
        bin = _mm256_blendv_pd(spare, bin, _mm256_cmp_pd(_mm256_sub_pd(x, x), zero, _CMP_EQ_OQ));
        const __m128i chosen = _mm256_cvttpd_epi32(bin);
        const uint64_t low = (uint64_t)_mm_cvtsi128_si64(chosen);
        const uint64_t high = (uint64_t)_mm_extract_epi64(chosen, 1);
        counts[(uint32_t)low][0]++;
        counts[low >> 32][1]++;
        counts[(uint32_t)high][2]++;
        counts[high >> 32][3]++;
    }
    for (size_t i = 0; i < bins->count; i++)
        bins->totals[i] += weight * (counts[i][0] + counts[i][1] + counts[i][2] + counts[i][3]);
    return done;
}
#else
#define range_avx(...) 0
#define bins_avx(...) 0
#endif

void tsli_number_range_add(tsli_number_range *range, const double *numbers, size_t count,
                           uint64_t weight, bool vectorized)
{
    for (size_t i = vectorized ? range_avx(range, numbers, count) : 0; i < count; i++) {
        if (isfinite(numbers[i])) {
            range->min = TSLI_MIN(numbers[i], range->min);
            range->max = TSLI_MAX(numbers[i], range->max);
        } else if (isnan(numbers[i])) {
            range->nan += weight;
        } else {
            range->inf += weight;
        }
    }
}

static double inner_edge(const tsli_bins *bins, size_t index)
{
    return 2 * (bins->edges[0] / 2 + bins->half_step * (double)index);
}

/* About how many bins lie below a number. */
static double position(const tsli_bins *bins, double number)
{
    return (number - bins->edges[0]) * bins->scale;
}

void tsli_bins_lay_out(tsli_bins *bins, double min, double max, bool is_discrete)
{
    bins->half_step = is_discrete ? 0.5 : (max / 2 - min / 2) / (double)bins->count;
    bins->scale = 0.5 / bins->half_step;
    bins->edges[0] = min;
    bins->edges[bins->count] = max;
    /* Positions never decrease as numbers grow. So if each edge is near its own position, only the
     * nearest edge can be on either side of a number. Extreme ranges fail this. */
    bins->suits_vectors = bins->count <= TSLI_MOST_VECTOR_BINS;
    for (size_t i = 1; i < bins->count; i++) {
        /* Among the smallest doubles, rounding can put an edge out of order. */
        const double edge = inner_edge(bins, i);
        bins->edges[i] = TSLI_MIN(TSLI_MAX(edge, bins->edges[i - 1]), max);
        bins->suits_vectors &=
            bins->edges[i] == edge && fabs(position(bins, edge) - (double)i) < 0.25;
    }
}

void tsli_bins_add(tsli_bins *bins, const double *numbers, size_t count, uint64_t weight,
                   bool vectorized)
{
    const size_t last = bins->count - 1;
    size_t i = vectorized && bins->suits_vectors && count >= LANES
                   ? bins_avx(bins, numbers, count, weight)
                   : 0;
    for (; i < count; i++) {
        const double number = numbers[i];
        if (!isfinite(number))
            continue;
        /* Rounding can put the estimate in a neighbouring bin, so check it against the edges. */
        const double estimate = position(bins, number);
        size_t bin = estimate >= 0 && estimate < (double)last ? (size_t)estimate : last;
        while (bin > 0 && number < bins->edges[bin])
            bin--;
        while (bin < last && number >= bins->edges[bin + 1])
            bin++;
        bins->totals[bin] += weight;
    }
}

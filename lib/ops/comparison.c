/* Counting the pairs of values that differ, and finding the largest differences. */
#include "ops/comparison.h"

#include <float.h>
#include <math.h>

#include "array/cast.h"
#include "base/bytes.h"
#include "base/checked.h"
#include "base/dtype.h"
#include "base/text.h"
#include "base/vector.h"

enum { BLOCK = 512 };

void tsli_comparison_start(tsli_comparison *comparison, tsl_dtype a, tsl_dtype b, double rtol,
                           double atol)
{
    tsli_widener_start(&comparison->a, a);
    tsli_widener_start(&comparison->b, b);
    comparison->rtol = rtol;
    comparison->atol = atol;
    comparison->vectorized = tsli_has_vectors();
    tsli_comparison_reset(comparison);
}

void tsli_comparison_reset(tsli_comparison *comparison)
{
    comparison->compared = comparison->differing = 0;
    comparison->first = -1;
    comparison->absolute = comparison->relative = (tsli_peak){-1, -1};
}

/* Here and below, `offset` counts from the start of the block being compared. */
static void count_difference(tsli_comparison *comparison, size_t offset)
{
    if (comparison->differing++ == 0)
        comparison->first = comparison->compared + (int64_t)offset;
}

static void raise_peak(tsli_peak *peak, double size, int64_t place)
{
    if (size > peak->size)
        *peak = (tsli_peak){size, place};
}

/* Equal infinities and two NaNs are no distance apart; one NaN is infinitely far from all else. */
static double distance_between(double a, double b)
{
    if (a == b || (isnan(a) && isnan(b)))
        return 0;
    return isunordered(a, b) ? INFINITY : fabs(a - b);
}

static void judge(tsli_comparison *comparison, size_t offset, double distance, double magnitude)
{
    /* No tolerance reaches a NaN or an infinity. */
    bool measurable = isfinite(distance) && isfinite(magnitude);
    if (distance == 0 ||
        (measurable && distance <= comparison->atol + comparison->rtol * magnitude))
        return;
    count_difference(comparison, offset);
    int64_t place = comparison->compared + (int64_t)offset;
    raise_peak(&comparison->absolute, distance, place);
    raise_peak(&comparison->relative, measurable && magnitude > 0 ? distance / magnitude : INFINITY,
               place);
}

#ifdef TSLI_AVX
/*
 * The fast path, which only counts. It stops at a difference that is the largest so far or that
 * involves a NaN or an infinity, and returns that offset. Such stops soon become rare.
 */
TSLI_AVX static size_t count_ordinary_avx(tsli_comparison *comparison, const double *a,
                                          const double *b, size_t offset, size_t count)
{
    const __m256d sign = _mm256_set1_pd(-0.0);
    const __m256d infinity = _mm256_set1_pd(INFINITY);
    const __m256d absolute = _mm256_set1_pd(comparison->absolute.size);
    const __m256d relative = _mm256_set1_pd(comparison->relative.size);
    const double atol = comparison->atol;
    const double rtol = comparison->rtol;
    int64_t differing = 0;
    for (; count - offset >= 4; offset += 4) {
        __m256d y = _mm256_loadu_pd(b + offset);
        __m256d magnitude = _mm256_andnot_pd(sign, y);
        __m256d distance = _mm256_andnot_pd(sign, _mm256_loadu_pd(a + offset) - y);
        __m256d differs = _mm256_cmp_pd(distance, atol + rtol * magnitude, _CMP_GT_OQ);
        __m256d peaks = _mm256_or_pd(_mm256_cmp_pd(distance, absolute, _CMP_GT_OQ),
                                     _mm256_cmp_pd(distance / magnitude, relative, _CMP_GT_OQ));
        __m256d non_finite = _mm256_cmp_pd(distance, infinity, _CMP_NLT_UQ);
        if (_mm256_movemask_pd(_mm256_or_pd(_mm256_and_pd(differs, peaks), non_finite)))
            break;
        differing += __builtin_popcount((unsigned)_mm256_movemask_pd(differs));
    }
    comparison->differing += differing;
    return offset;
}
#else
#define count_ordinary_avx(comparison, a, b, offset, count) (offset)
#endif

/* For values that doubles hold exactly. */
static void compare_reals(tsli_comparison *comparison, const void *a, const void *b, size_t count)
{
    enum { STRETCH = 16 }; /* Pairs taken one by one before vectors are tried again. */
    _Alignas(32) double x[BLOCK];
    _Alignas(32) double y[BLOCK];
    tsli_widen(&comparison->a, a, count, comparison->vectorized, x);
    tsli_widen(&comparison->b, b, count, comparison->vectorized, y);
    for (size_t i = 0; i < count;) {
        if (comparison->vectorized)
            i = count_ordinary_avx(comparison, x, y, i, count);
        for (size_t end = TSLI_MIN(i + STRETCH, count); i < end; i++)
            judge(comparison, i, distance_between(x[i], y[i]), fabs(y[i]));
    }
}

/* Numbers of any dtype, held exactly: each is `parts[0] + rest`, plus `parts[1]` times i. */
typedef struct exact_block {
    double parts[BLOCK][2];
    double rest[BLOCK];
} exact_block;

static void load_exactly(tsl_dtype dtype, const char *values, size_t count, exact_block *out)
{
    if (!tsli_dtype_is_wide_integer(dtype)) {
        tsli_cast(dtype, values, TSL_DTYPE_COMPLEX128, out->parts, count);
        memset(out->rest, 0, count * sizeof *out->rest);
        return;
    }
    const uint64_t low_bits = 0x7FF; /* The low 11 bits, for which a double has no room. */
    for (size_t i = 0; i < count; i++) {
        uint64_t value = tsli_load64(values + i * sizeof value);
        bool negative = dtype == TSL_DTYPE_INT64 && (int64_t)value < 0;
        uint64_t magnitude = negative ? -value : value;
        double sign = negative ? -1 : 1;
        out->parts[i][0] = sign * (double)(magnitude & ~low_bits);
        out->parts[i][1] = 0;
        out->rest[i] = sign * (double)(magnitude & low_bits);
    }
}

static void compare_exactly(tsli_comparison *comparison, const void *a, const void *b, size_t count)
{
    exact_block x;
    exact_block y;
    load_exactly(comparison->a.dtype, a, count, &x);
    load_exactly(comparison->b.dtype, b, count, &y);
    for (size_t i = 0; i < count; i++) {
        double real = distance_between(x.parts[i][0], y.parts[i][0]);
        if (isfinite(real) && x.rest[i] != y.rest[i])
            real = fabs((x.parts[i][0] - y.parts[i][0]) + (x.rest[i] - y.rest[i]));
        double imaginary = distance_between(x.parts[i][1], y.parts[i][1]);
        judge(comparison, i, hypot(real, imaginary),
              hypot(y.parts[i][0] + y.rest[i], y.parts[i][1]));
    }
}

static void compare_strings(tsli_comparison *comparison, const tsl_string *a, const tsl_string *b,
                            size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!tsli_string_equal(a[i], b[i]))
            count_difference(comparison, i);
    }
}

static bool fit_doubles(tsl_dtype dtype, const char *values, size_t count)
{
    if (!tsli_dtype_is_wide_integer(dtype))
        return tsl_dtype_kind(dtype) != TSL_KIND_COMPLEX;
    uint64_t bias = dtype == TSL_DTYPE_INT64 ? UINT64_C(1) << (DBL_MANT_DIG - 1) : 0;
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++)
        bits |= tsli_load64(values + i * sizeof bits) + bias;
    return bits >> DBL_MANT_DIG == 0;
}

static void compare_block(tsli_comparison *comparison, const void *a, const void *b, size_t count)
{
    tsl_dtype dtype = comparison->a.dtype;
    if (dtype == comparison->b.dtype && memcmp(a, b, count * tsl_dtype_size(dtype)) == 0)
        return;
    if (tsli_dtype_is_bytes(dtype))
        compare_strings(comparison, a, b, count);
    else if (fit_doubles(dtype, a, count) && fit_doubles(comparison->b.dtype, b, count))
        compare_reals(comparison, a, b, count);
    else
        compare_exactly(comparison, a, b, count);
}

void tsli_comparison_add(tsli_comparison *comparison, const void *a, const void *b, size_t count)
{
    size_t width_a = tsl_dtype_size(comparison->a.dtype);
    size_t width_b = tsl_dtype_size(comparison->b.dtype);
    for (size_t done = 0; done < count; done += BLOCK) {
        size_t taken = TSLI_MIN(count - done, BLOCK);
        compare_block(comparison, (const char *)a + done * width_a,
                      (const char *)b + done * width_b, taken);
        comparison->compared += (int64_t)taken;
    }
}

/* Statistics of a stream of numbers. */
#include "support/support.h"

#include <float.h>
#include <math.h>

#include "base/dtype.h"
#include "ops/statistics.h"

static tsli_statistics statistics;
static uint64_t integers[2];

static tsl_stats finish(void)
{
    tsl_stats stats = {0};
    tsli_statistics_finish(&statistics, integers, &stats);
    return stats;
}

static tsl_stats summarize(tsl_dtype dtype, const void *values, size_t count)
{
    tsli_statistics_start(&statistics, dtype);
    tsli_statistics_add(&statistics, values, count);
    return finish();
}

static void expect_close(double got, double want, double tolerance)
{
    cr_expect(fabs(got - want) <= tolerance * fabs(want), "got %.17g, want %.17g", got, want);
}

enum { MANY = 300007 };
static double many[MANY];

/* Uniform in [-1, 1), in steps that stay exact beside 1e9. */
static double noise(uint64_t *seed)
{
    return (double)(random_below(seed, 1 << 20) - (1 << 19)) / (1 << 19);
}

Test(statistics, every_numeric_dtype_is_summarized)
{
    const double values[] = {1, 0, 1, 1};
    for (tsl_dtype dtype = TSL_DTYPE_BOOL; dtype < TSLI_DTYPE_END; dtype++) {
        if (tsli_dtype_is_bytes(dtype) || dtype == TSL_DTYPE_FLOAT8_E8M0FNU) /* It has no zero. */
            continue;
        double stored[8];
        OK(tsl_span_cast((tsl_span){TSL_DTYPE_FLOAT64, values, 4}, dtype, stored, NULL, &why));
        tsl_stats stats = summarize(dtype, stored, 4);
        cr_expect(stats.count == 4 && stats.zeros == 1 && stats.min == 0 && stats.max == 1 &&
                      stats.mean == 0.75,
                  "%s", tsl_dtype_name(dtype));
        expect_close(stats.std, sqrt(0.1875), 1e-15);
    }
}

Test(statistics, a_unit_spread_survives_beside_a_billion)
{
    uint64_t seed = 1;
    double sum = 0;
    double squares = 0;
    for (size_t i = 0; i < MANY; i++) {
        double offset = noise(&seed);
        many[i] = 1e9 + offset;
        sum += offset;
        squares += offset * offset;
    }
    tsl_stats stats = summarize(TSL_DTYPE_FLOAT64, many, MANY);
    expect_close(stats.mean, 1e9 + sum / MANY, 1e-15);
    expect_close(stats.std, sqrt(squares / MANY - sum * sum / MANY / MANY), 1e-8);
}

Test(statistics, extreme_magnitudes_neither_overflow_nor_vanish)
{
    const double magnitudes[] = {DBL_MAX / 2, 1e200, 1e-200, DBL_MIN};
    for (size_t m = 0; m < COUNT_OF(magnitudes); m++) {
        for (size_t i = 0; i < 10000; i++)
            many[i] = i < 7500 ? 2 * magnitudes[m] : -2 * magnitudes[m];
        tsl_stats stats = summarize(TSL_DTYPE_FLOAT64, many, 10000);
        expect_close(stats.mean, magnitudes[m], 1e-14);
        expect_close(stats.std, sqrt(3) * magnitudes[m], 1e-14);
        cr_expect_eq(stats.inf, 0);
    }
}

Test(statistics, a_constant_has_no_spread)
{
    for (size_t i = 0; i < MANY; i++)
        many[i] = 0.1;
    tsl_stats stats = summarize(TSL_DTYPE_FLOAT64, many, MANY);
    cr_expect(stats.mean == 0.1 && stats.std == 0);
}

Test(statistics, non_finite_values_are_counted_apart_and_located)
{
    many[5000] = -INFINITY;
    many[5001] = 4;
    many[9000] = many[9001] = NAN;
    tsli_statistics_start(&statistics, TSL_DTYPE_FLOAT64);
    tsli_statistics_add(&statistics, many, 10003);
    cr_expect_eq(tsli_statistics_take_non_finite(&statistics), 5000);
    cr_expect_eq(tsli_statistics_take_non_finite(&statistics), -1);
    tsl_stats stats = finish();
    cr_expect(stats.nan == 2 && stats.inf == 1 && stats.zeros == 9999 && stats.min == 0);
    expect_close(stats.mean, 4e-4, 1e-14);
}

Test(statistics, no_finite_value_gives_nan)
{
    tsl_stats stats = summarize(TSL_DTYPE_FLOAT32, (float[]){NAN, INFINITY}, 2);
    cr_expect(isnan(stats.min) && isnan(stats.max) && isnan(stats.mean) && isnan(stats.std));
    stats = summarize(TSL_DTYPE_INT8, NULL, 0);
    cr_expect(stats.count == 0 && isnan(stats.mean) && !stats.integer_min);
}

Test(statistics, integer_extremes_are_exact)
{
    tsl_stats stats = summarize(TSL_DTYPE_INT64, SHAPE(INT64_MAX - 1, INT64_MIN + 1, 0), 3);
    cr_expect_eq(*(const int64_t *)stats.integer_min, INT64_MIN + 1);
    cr_expect_eq(*(const int64_t *)stats.integer_max, INT64_MAX - 1);
    stats = summarize(TSL_DTYPE_UINT64, (uint64_t[]){UINT64_MAX - 1, 3}, 2);
    cr_expect_eq(*(const uint64_t *)stats.integer_min, 3);
    cr_expect_eq(*(const uint64_t *)stats.integer_max, UINT64_MAX - 1);
    stats = summarize(TSL_DTYPE_INT8, (int8_t[]){5, -128}, 2);
    cr_expect_eq(*(const int8_t *)stats.integer_min, -128);
}

Test(statistics, complex_numbers_count_as_their_magnitudes)
{
    tsl_stats stats = summarize(TSL_DTYPE_COMPLEX128, (double[]){3e300, -4e300, INFINITY, NAN}, 2);
    expect_close(stats.max, 5e300, 1e-15);
    cr_expect(stats.nan == 1 && stats.inf == 0);
    stats = summarize(TSL_DTYPE_COMPLEX64, (float[]){3, 4, 0, INFINITY}, 2);
    cr_expect(stats.mean == 5 && stats.inf == 1);
}

Test(statistics, a_repeated_value_weighs_as_its_copies)
{
    tsli_statistics_start(&statistics, TSL_DTYPE_FLOAT32);
    tsli_statistics_add(&statistics, (float[]){1e6F}, 1);
    tsli_statistics_repeat(&statistics, (float[]){0}, UINT64_C(999999999999999999));
    tsl_stats stats = finish();
    cr_expect_eq(stats.zeros, UINT64_C(999999999999999999));
    expect_close(stats.mean, 1e-12, 1e-14);
    expect_close(stats.std, 1e-3, 1e-14);
}

Test(statistics, neither_vectors_nor_chunk_sizes_change_a_bit)
{
    uint64_t seed = 2;
    for (size_t i = 0; i < MANY; i++)
        many[i] = random_below(&seed, 9) ? exp(9 * noise(&seed)) * noise(&seed) : 0;
    many[77777] = NAN;
    tsl_stats whole = summarize(TSL_DTYPE_FLOAT64, many, MANY);

    tsli_statistics_start(&statistics, TSL_DTYPE_FLOAT64);
    statistics.vectorized = false;
    for (size_t done = 0, count; done < MANY; done += count) {
        count = (size_t)random_below(&seed, (int64_t)(MANY - done) / 8 + 2);
        tsli_statistics_add(&statistics, many + done, count);
    }
    tsl_stats cut = finish();
    cr_expect(whole.mean == cut.mean && whole.std == cut.std);
    cr_expect(whole.min == cut.min && whole.max == cut.max && whole.zeros == cut.zeros);
}

Test(statistics, values_of_one_byte_are_summarized_as_their_doubles_are)
{
    enum { FINITE = 5003, FIRST_PART = 4099 };
    static uint8_t codes[MANY];
    for (tsl_dtype dtype = TSL_DTYPE_BOOL; dtype < TSLI_DTYPE_END; dtype++) {
        if (tsl_dtype_size(dtype) != 1)
            continue;
        uint64_t seed = dtype;
        for (size_t i = 0; i < MANY; i++)
            codes[i] = i < FINITE ? 1 : (uint8_t)random_bits(&seed);
        tsli_dtype_tidy(dtype, codes, MANY);
        OK(tsl_span_cast((tsl_span){dtype, codes, MANY}, TSL_DTYPE_FLOAT64, many, NULL, &why));
        const tsl_stats want = summarize(TSL_DTYPE_FLOAT64, many, MANY);
        const int64_t first_non_finite = tsli_statistics_take_non_finite(&statistics);

        tsli_statistics_start(&statistics, dtype);
        tsli_statistics_add(&statistics, codes, FIRST_PART);
        tsli_statistics_add(&statistics, codes + FIRST_PART, MANY - FIRST_PART);
        cr_expect_eq(tsli_statistics_take_non_finite(&statistics), first_non_finite);
        const tsl_stats got = finish();
        cr_expect(got.count == want.count && got.zeros == want.zeros && got.nan == want.nan &&
                      got.inf == want.inf && got.min == want.min && got.max == want.max,
                  "%s", tsl_dtype_name(dtype));
        expect_close(got.mean, want.mean, 1e-10);
        expect_close(got.std, want.std, 1e-13);
    }
}

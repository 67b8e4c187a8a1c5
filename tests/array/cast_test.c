/* tests/interop/test_casts.py compares every pair of dtypes with NumPy and ml_dtypes. */
#include "support/arrays.h"

#include <math.h>

#include "array/cast.h"
#include "array/minifloat.h"
#include "base/dtype.h"

#define DOUBLES(...) SPAN_OF(TSL_DTYPE_FLOAT64, double, __VA_ARGS__)

Test(cast, rounds_to_nearest_even_and_counts_what_does_not_fit)
{
    const tsl_span complex = {TSL_DTYPE_COMPLEX128, DOUBLES(1, 0, 0, 2, 3, 1e300).data, 3};
    const struct {
        tsl_span from;
        tsl_dtype to;
        const char *want;
        uint64_t overflows;
    } cases[] = {
        {INT32S(127, 128, -129), TSL_DTYPE_INT8, "[127, -128, 127]", 2},
        {INT32S(-1, 15, 16), TSL_DTYPE_UINT4, "[15, 15, 0]", 2},
        {INT64S(-1), TSL_DTYPE_UINT64, "[18446744073709551615]", 1},
        {SPAN_OF(TSL_DTYPE_UINT64, uint64_t, UINT64_MAX), TSL_DTYPE_INT64, "[-1]", 1},
        {DOUBLES(-0.9, 255.9, 256, -1, NAN, 1e30), TSL_DTYPE_UINT8, "[0, 255, 0, 255, 0, 0]", 4},
        {DOUBLES(0x1p63), TSL_DTYPE_UINT64, "[9223372036854775808]", 0},
        {DOUBLES(0, -0.0, 1e-300, NAN), TSL_DTYPE_BOOL, "[false, false, true, true]", 0},
        {SPAN_OF(TSL_DTYPE_BOOL, uint8_t, 0, 1, 7), TSL_DTYPE_FLOAT64, "[0, 1, 1]", 0},
        {DOUBLES(1e39, INFINITY, 1e-50), TSL_DTYPE_FLOAT32, "[inf, inf, 0]", 1},
        {INT32S(2049, 2051, 65519, 65520), TSL_DTYPE_FLOAT16, "[2048, 2052, 65500, inf]", 1},
        {DOUBLES(2049 + 0x1p-30), TSL_DTYPE_FLOAT16, "[2050]", 0},
        {INT32S(257, 259), TSL_DTYPE_BFLOAT16, "[256, 260]", 0},
        {FLOATS(464, 465, INFINITY, NAN), TSL_DTYPE_FLOAT8_E4M3FN, "[448, nan, nan, nan]", 2},
        {FLOATS(-0.0F, 1e9F), TSL_DTYPE_FLOAT8_E5M2FNUZ, "[0, nan]", 1},
        {FLOATS(0.25F, 0, -1), TSL_DTYPE_FLOAT8_E8M0FNU, "[0.25, nan, nan]", 2},
        {FLOATS(2.5F, -100, NAN), TSL_DTYPE_FLOAT4_E2M1FN, "[2, -6, -0]", 2},
        {INT32S(-3), TSL_DTYPE_COMPLEX128, "[-3+0j]", 0},
        {complex, TSL_DTYPE_COMPLEX64, "[1+0j, 0+2j, 3+infj]", 1},
        {complex, TSL_DTYPE_FLOAT64, "[1, 0, 3]", 2},
        {complex, TSL_DTYPE_BOOL, "[true, true, true]", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        double out[16];
        char text[64];
        uint64_t overflows;
        OK(tsl_span_cast(cases[i].from, cases[i].to, out, &overflows, &why));
        tsl_span_format((tsl_span){cases[i].to, out, cases[i].from.size}, text, sizeof text);
        cr_expect_str_eq(text, cases[i].want, "case %zu gave %s", i, text);
        cr_expect_eq(overflows, cases[i].overflows, "case %zu", i);
    }
}

Test(cast, every_small_float_round_trips_and_a_tie_goes_to_the_even_code)
{
    for (tsl_dtype dtype = TSL_DTYPE_BOOL; dtype < TSLI_DTYPE_END; dtype++) {
        const tsli_minifloat *format = tsli_minifloat_of(dtype);
        uint64_t overflows = 0, wrong = 0;
        for (uint32_t code = 0; format && code < 1U << tsli_dtype_bits(dtype); code++) {
            double value = tsli_minifloat_decode(format, code);
            double next = tsli_minifloat_decode(format, code + 1), tie = (value + next) / 2;
            wrong += !isnan(value) && tsli_minifloat_encode(format, value, &overflows) != code;
            if (value > 0 && next > value && isfinite(next) && format->fraction_bits > 0)
                wrong +=
                    tsli_minifloat_encode(format, tie, &overflows) != code + code % 2 ||
                    tsli_minifloat_encode(format, nextafter(tie, 0), &overflows) != code ||
                    tsli_minifloat_encode(format, nextafter(tie, next), &overflows) != code + 1;
        }
        cr_assert(wrong == 0 && overflows == 0, "%s", tsl_dtype_name(dtype));
    }
}

static void expect_both_ways_to_agree(tsl_dtype from, const void *values, size_t count)
{
    double *got = malloc(count * sizeof *got);
    double *want = malloc(count * sizeof *want);
    for (tsl_dtype to = 0; to < TSLI_DTYPE_END; to++) {
        if (to == from || tsl_dtype_kind(to) != TSL_KIND_FLOAT)
            continue;
        const uint64_t overflows = tsli_cast_portable(from, values, to, want, count);
        cr_expect(tsli_cast(from, values, to, got, count) == overflows &&
                      memcmp(got, want, count * tsl_dtype_size(to)) == 0,
                  "%s to %s", tsl_dtype_name(from), tsl_dtype_name(to));
    }
    free(got);
    free(want);
}

Test(cast, vector_code_and_portable_code_agree)
{
    enum { COUNT = 20003 };
    static uint64_t bits[COUNT + 1];
    const double edges[] = {65519.99, 65520,           0x1.fefffep127, 0x1.ffp127,
                            0x1p-25,  0x1.fffffefp127, 0x1.ffffffp127, -INFINITY};
    char *unaligned = (char *)bits + 1;
    uint64_t seed = 15;
    for (tsl_dtype from = 0; from < TSLI_DTYPE_END; from++) {
        if (tsl_dtype_kind(from) != TSL_KIND_FLOAT)
            continue;
        for (size_t i = 0; i < COUNT_OF(bits); i++)
            bits[i] = random_bits(&seed);
        tsli_cast(TSL_DTYPE_FLOAT64, edges, from, unaligned, COUNT_OF(edges));
        expect_both_ways_to_agree(from, unaligned, COUNT);
    }
}

/* Each block has small numbers and one at or beside a power of two, where some dtype ends. */
Test(cast, blocks_of_integers_and_portable_code_agree_at_every_limit)
{
    enum { BLOCKS = 34 * 6, COUNT = BLOCKS * TSLI_CAST_BLOCK + 5 };
    static double numbers[COUNT];
    static char values[sizeof numbers + 1], ours[sizeof numbers], portable[sizeof numbers];
    static const tsl_dtype dtypes[] = {TSL_DTYPE_BOOL,    TSL_DTYPE_INT4,    TSL_DTYPE_INT8,
                                       TSL_DTYPE_UINT8,   TSL_DTYPE_INT16,   TSL_DTYPE_UINT16,
                                       TSL_DTYPE_INT32,   TSL_DTYPE_UINT32,  TSL_DTYPE_INT64,
                                       TSL_DTYPE_UINT64,  TSL_DTYPE_FLOAT16, TSL_DTYPE_BFLOAT16,
                                       TSL_DTYPE_FLOAT32, TSL_DTYPE_FLOAT64};
    for (size_t i = 0; i < COUNT; i++)
        numbers[i] = (double)(i % 300) / 3 - 0.7;
    for (int i = 0; i < BLOCKS; i++)
        numbers[i * TSLI_CAST_BLOCK + i] = (ldexp(1, i / 6) + i % 3 - 1) * (i % 2 ? -1 : 1);
    numbers[1] = NAN;
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        tsli_cast_portable(TSL_DTYPE_FLOAT64, numbers, dtypes[i], values + 1, COUNT);
        for (size_t j = 0; j < COUNT_OF(dtypes); j++) {
            const tsl_dtype from = dtypes[i], to = dtypes[j];
            if (from == to)
                continue;
            cr_expect_eq(tsli_cast(from, values + 1, to, ours, COUNT),
                         tsli_cast_portable(from, values + 1, to, portable, COUNT));
            cr_expect_eq(memcmp(ours, portable, COUNT * tsl_dtype_size(to)), 0, "%s to %s",
                         tsl_dtype_name(from), tsl_dtype_name(to));
        }
    }
}

/* Every tie of a float of one byte has at most five bits of fraction, and of a float16 eleven. */
Test(cast, vector_code_and_portable_code_agree_at_and_beside_every_tie)
{
    enum { SINGLES = 3 << 14, DOUBLES = 3 << 15 };
    static uint32_t singles[SINGLES];
    static double doubles[DOUBLES];
    for (uint32_t i = 0; i < SINGLES; i++)
        singles[i] = (i / 3 << 18) + i % 3 - 1;
    expect_both_ways_to_agree(TSL_DTYPE_FLOAT32, singles, SINGLES);

    const tsli_minifloat *half = tsli_minifloat_of(TSL_DTYPE_FLOAT16);
    for (uint32_t i = 0; i < DOUBLES; i++) {
        const double tie =
            (tsli_minifloat_decode(half, i / 3) + tsli_minifloat_decode(half, i / 3 + 1)) / 2;
        doubles[i] = nextafter(tie, tie * (i % 3));
    }
    expect_both_ways_to_agree(TSL_DTYPE_FLOAT64, doubles, DOUBLES);
}

/* Doubles take a shorter way to bfloat16 until one of them does not fit it. */
Test(cast, vector_code_and_portable_code_agree_at_every_tie_of_bfloat16)
{
    enum { FINITE_TIES = 0x7f7f, EACH = 6, COUNT = FINITE_TIES * EACH };
    static double doubles[COUNT];
    const tsli_minifloat *format = tsli_minifloat_of(TSL_DTYPE_BFLOAT16);
    for (uint32_t i = 0; i < COUNT; i++) {
        const uint32_t code = i / EACH;
        const float tie = (float)((tsli_minifloat_decode(format, code) +
                                   tsli_minifloat_decode(format, code + 1)) /
                                  2);
        const float beside[] = {nextafterf(tie, 0), tie, nextafterf(tie, INFINITY)};
        doubles[i] = i % 2 ? -beside[i % 3] : beside[i % 3];
    }
    expect_both_ways_to_agree(TSL_DTYPE_FLOAT64, doubles, COUNT);
}

Test(cast, a_special_double_is_noticed_wherever_it_stands)
{
    enum { COUNT = 24 };
    double specials[] = {0, INFINITY, 1e300, 0x1.ffp127, 0x1.fefffep127, nextafter(0x1.ffp127, 0)};
    memset(specials, 0xff, sizeof *specials); /* A NaN whose payload would carry into its sign. */
    for (size_t i = 0; i < 2 * COUNT_OF(specials); i++) {
        for (size_t place = 0; place < COUNT; place++) {
            double doubles[COUNT];
            for (size_t k = 0; k < COUNT; k++)
                doubles[k] = (double)k / 7 - 1;
            doubles[place] = i % 2 ? -specials[i / 2] : specials[i / 2];
            expect_both_ways_to_agree(TSL_DTYPE_FLOAT64, doubles, COUNT);
        }
    }
}

Test(cast, an_array_or_a_view_gives_an_independent_copy)
{
    tsl_array *array = int32_ramp(SHAPED(2, 2)), *same, *column;
    uint64_t overflows;
    OK(tsl_array_cast(array, TSL_DTYPE_INT32, &same, NULL, &why));
    OK(tsl_array_cast(array_view_of(array, ":, 1"), TSL_DTYPE_INT2, &column, &overflows, &why));
    OK(tsl_array_set(array, SHAPE(0, 1), 2, &(int32_t){9}, &why));
    EXPECT_ARRAY(free_later(same), "[2, 2] [0, 1, 2, 3]");
    EXPECT_ARRAY(free_later(column), "[2] [1, -1]");
    cr_assert_eq(overflows, 1);
}

Test(cast, strings_are_refused)
{
    tsl_array *out;
    tsl_string room;
    FAILS(tsl_array_cast(int32_ramp(SHAPED(1)), TSL_DTYPE_STRING, &out, NULL, &why),
          TSL_ERR_UNSUPPORTED, "cannot cast int32 to string");
    FAILS(tsl_span_cast(STRINGS({0}), TSL_DTYPE_INT8, &room, NULL, &why), TSL_ERR_UNSUPPORTED,
          "string to int8");
    FAILS(tsl_span_cast(STRINGS({0}), TSL_DTYPE_STRING, &room, NULL, &why), TSL_ERR_UNSUPPORTED,
          "strings");
    FAILS(tsl_span_cast(INT32S(1), TSL_DTYPE_INT8, NULL, NULL, &why), TSL_ERR_ARGUMENT, "NULL");
}

/* Histograms of tensors and arrays. */
#include "support/subjects.h"

#include <float.h>
#include <math.h>

#define BINS(count) (&(tsl_histogram_options){sizeof(tsl_histogram_options), count})

static tsl_histogram *of_values(tsl_dtype dtype, const void *values, int64_t count, size_t bins)
{
    tsl_array *array = NULL;
    tsl_histogram *histogram = NULL;
    OK(tsl_array_from_span((tsl_span){dtype, values, (size_t)count}, 1, &count, &array, &why));
    OK(tsl_array_histogram(array, BINS(bins), &histogram, &why));
    tsl_array_free(array);
    return histogram;
}

/* Also frees the histogram. */
static void expect_counts(tsl_histogram *histogram, size_t bins, const int64_t *counts)
{
    cr_assert_eq(histogram->bins, bins);
    for (size_t i = 0; i < bins; i++)
        cr_expect_eq(histogram->counts[i], (uint64_t)counts[i], "bin %zu", i);
    tsl_histogram_free(histogram);
}

Test(histogram, each_value_of_a_slice_lands_between_the_edges_of_its_bin)
{
    enum { ROWS = 90, COLUMNS = 70, BIN_COUNT = 7 };
    static float values[ROWS * COLUMNS];
    uint64_t seed = 5;
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = (float)random_below(&seed, 71) / 10 + (i % 2 ? 100.0F : 0.0F);
    tsl_reader *reader = subject_new(2);
    tsl_array *matrix = float_matrix(ROWS, COLUMNS, values);
    const tsl_tensor *tensor = subject_add(reader, "w", matrix);
    tsl_slice *even = NULL;
    tsl_array *view = NULL;
    tsl_histogram *stored = NULL, *viewed = NULL;
    OK(tsl_slice_parse(":, ::2", &even, &why));
    OK(tsl_array_view(matrix, even, &view, &why));
    OK(tsl_tensor_histogram(tensor, even, BINS(BIN_COUNT), &stored, &why));
    OK(tsl_array_histogram(view, BINS(BIN_COUNT), &viewed, &why));

    int64_t counts[BIN_COUNT] = {0};
    for (int bin = 0; bin <= BIN_COUNT; bin++)
        cr_assert_eq(stored->edges[bin], bin);
    for (size_t i = 0; i < COUNT_OF(values); i += 2)
        counts[values[i] == BIN_COUNT ? BIN_COUNT - 1 : (int)values[i]]++;
    expect_counts(stored, BIN_COUNT, counts);
    expect_counts(viewed, BIN_COUNT, counts);
    tsl_array_free(view);
    tsl_slice_free(even);
    tsl_reader_free(reader);
}

Test(histogram, few_integers_get_a_bin_each_unless_bins_are_asked_for)
{
    const int32_t values[] = {-1, 2, 2, 0};
    tsl_histogram *each = of_values(TSL_DTYPE_INT32, values, 4, 0);
    cr_expect(each->is_discrete && each->edges[0] == -1 && each->edges[3] == 2);
    expect_counts(each, 4, SHAPE(1, 1, 0, 2));
    expect_counts(of_values(TSL_DTYPE_INT32, values, 4, 2), 2, SHAPE(2, 2));
    expect_counts(of_values(TSL_DTYPE_INT32, values + 1, 2, 9), 1, SHAPE(2));
}

Test(histogram, extreme_and_complex_values_are_counted)
{
    expect_counts(of_values(TSL_DTYPE_FLOAT64, (double[]){-DBL_MAX, -1, DBL_MAX}, 3, 2), 2,
                  SHAPE(2, 1));
    tsl_histogram *none = of_values(TSL_DTYPE_FLOAT32, (float[]){NAN, INFINITY, -INFINITY}, 3, 0);
    cr_expect(none->nan == 1 && none->inf == 2 && !none->edges);
    expect_counts(none, 0, NULL);
    tsl_histogram *sizes = of_values(TSL_DTYPE_COMPLEX64, (float[]){3, -4, INFINITY, NAN}, 2, 0);
    cr_expect(sizes->edges[0] == 5 && sizes->nan == 1 && sizes->inf == 0);
    expect_counts(sizes, 1, SHAPE(1));
}

Test(histogram, a_vast_sparse_tensor_costs_only_its_entries)
{
    tsl_reader *reader = subject_new(1);
    tsl_histogram *histogram = NULL;
    const tsl_tensor *tensor =
        subject_add(reader, "s", sparse_matrix(1000000000, 1, SHAPE(7, 5), (float[]){8}, 2));
    OK(tsl_tensor_histogram(tensor, NULL, BINS(2), &histogram, &why));
    expect_counts(histogram, 2, SHAPE(999999999999999999, 1));

    tensor = subject_add(reader, "t", sparse_matrix(INT64_MAX, 1, SHAPE(7, 5), (float[]){8}, 2));
    FAILS(tsl_tensor_histogram(tensor, NULL, NULL, &histogram, &why), TSL_ERR_LIMIT, "too many");
    tsl_reader_free(reader);
}

Test(histogram, strings_and_gaps_are_refused)
{
    tsl_reader *reader = subject_new(1);
    tsl_histogram *histogram = NULL;
    tsl_array *words = NULL;
    OK(tsl_array_scalar(TSL_DTYPE_STRING, &(tsl_string){"x", 1}, &words, &why));
    FAILS(tsl_array_histogram(words, NULL, &histogram, &why), TSL_ERR_UNSUPPORTED, "strings");
    FAILS(tsl_tensor_histogram(subject_add(reader, "words", words), NULL, NULL, &histogram, &why),
          TSL_ERR_UNSUPPORTED, "'words'");

    tsl_tensor *w = subject_add(reader, "w", float_matrix(1, 2, (float[]){1, 2}));
    subject_cut(reader, w, (const char *[]){"-:0,1", NULL});
    FAILS(tsl_tensor_histogram(w, NULL, NULL, &histogram, &why), TSL_ERR_INCOMPLETE, "'w'");
    cr_expect_null(histogram);
    tsl_reader_free(reader);
}

Test(histogram, two_threads_count_each_value_of_a_large_tensor_once)
{
    enum { ROWS = 2000, COLUMNS = 1024, BIN_COUNT = 4 };
    static float values[ROWS * COLUMNS];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = (float)(i % 5);
    tsl_reader *reader = subject_new(2);
    const tsl_tensor *tensor = subject_add(reader, "w", float_matrix(ROWS, COLUMNS, values));
    tsl_histogram *histogram = NULL;
    OK(tsl_tensor_histogram(tensor, NULL, BINS(BIN_COUNT), &histogram, &why));
    const int64_t each = COUNT_OF(values) / 5;
    expect_counts(histogram, BIN_COUNT, (int64_t[]){each, each, each, 2 * each});
    tsl_reader_free(reader);
}

Test(histogram, integers_that_a_double_cannot_tell_apart_are_not_called_one_value)
{
    const int64_t large = INT64_C(1) << 60;
    tsl_histogram *histogram =
        of_values(TSL_DTYPE_INT64, SHAPE(large, large + 1, large + 100), 3, 0);
    cr_expect_not(histogram->is_discrete);
    expect_counts(histogram, 1, SHAPE(3));
}

Test(histogram, edges_stay_in_order_among_the_smallest_doubles)
{
    const double values[] = {DBL_TRUE_MIN, 2 * DBL_TRUE_MIN, 3 * DBL_TRUE_MIN};
    for (size_t bins = 2; bins < 9; bins++) {
        tsl_histogram *histogram = of_values(TSL_DTYPE_FLOAT64, values, 3, bins);
        for (size_t i = 0; i < bins; i++)
            cr_expect_leq(histogram->edges[i], histogram->edges[i + 1], "%zu of %zu", i, bins);
        tsl_histogram_free(histogram);
    }
}

Test(histogram, values_of_one_byte_are_counted_as_their_doubles_are)
{
    enum { COUNT = 10007 };
    static uint8_t codes[COUNT];
    static double wide[COUNT];
    uint64_t seed = 3;
    for (size_t i = 0; i < COUNT; i++)
        codes[i] = (uint8_t)random_bits(&seed);
    OK(tsl_span_cast((tsl_span){TSL_DTYPE_FLOAT8_E5M2, codes, COUNT}, TSL_DTYPE_FLOAT64, wide, NULL,
                     &why));
    tsl_histogram *got = of_values(TSL_DTYPE_FLOAT8_E5M2, codes, COUNT, 9);
    tsl_histogram *want = of_values(TSL_DTYPE_FLOAT64, wide, COUNT, 9);
    cr_expect(got->nan == want->nan && got->inf == want->inf && want->nan > 0 && want->inf > 0);
    cr_expect_arr_eq(got->edges, want->edges, 10 * sizeof(double));
    expect_counts(got, 9, (const int64_t *)want->counts);
    tsl_histogram_free(want);
}

#include <float.h>
#include <math.h>

#include "support/arrays.h"
#include "support/transforms.h"
#include "support/writing.h"

static const char *mean_text(const tsl_array *a, const tsl_array *b, const tsl_array *c)
{
    return values_text(MADE(tsl_transform_mean, READERS(reader_holding("a", "x", a, NULL),
                                                        reader_holding("b", "x", b, NULL),
                                                        reader_holding("c", "x", c, NULL))),
                       "x", NULL);
}

Test(mean, sums_in_double_precision_and_keeps_the_dtype)
{
    const tsl_array *largest = VECTOR(FLOAT16, 65504, -0.0);
    SAME_TEXT(mean_text(largest, largest, largest),
              values_text(reader_holding("a", "x", largest, NULL), "x", NULL));
    SAME_TEXT(mean_text(VECTOR(FLOAT32, 1e30, 16777216), VECTOR(FLOAT32, -1e30, 1),
                        VECTOR(FLOAT32, 3, 1)),
              "[1, 5592406]");
}

Test(mean, finite_doubles_have_a_finite_mean)
{
    const tsl_array *largest = VECTOR(FLOAT64, DBL_MAX, -DBL_MAX, INFINITY, 0x1p1023, DBL_TRUE_MIN);
    SAME_TEXT(
        mean_text(largest, largest, VECTOR(FLOAT64, NAN, INFINITY, 0, 0x1p1023, DBL_TRUE_MIN)),
        "[nan, inf, inf, 8.98846567431158e+307, 5e-324]");
}

Test(mean, averages_both_halves_of_complex_numbers)
{
    tsl_array *value;
    OK(tsl_array_vector((tsl_span){TSL_DTYPE_COMPLEX64, (float[]){3, 6, 9, -3}, 2}, &value, &why));
    SAME_TEXT(mean_text(free_later(value), VECTOR(COMPLEX64, 0, 0), VECTOR(COMPLEX64, 3, 0)),
              "[2+2j, 3-1j]");
}

Test(mean, counters_and_the_graph_come_from_the_last_source)
{
    const tsl_reader *last = fixture_reader("tensorflow/training/ckpt-1");
    const tsl_reader *mean = resaved(
        MADE(tsl_transform_mean, READERS(fixture_reader("tensorflow/training/ckpt-2"), last)));
    SAME_TEXT(values_text(mean, "step", NULL), "[100]");
    SAME_TEXT(values_text(mean, TSL_GRAPH_TENSOR, NULL), values_text(last, TSL_GRAPH_TENSOR, NULL));
}

Test(mean, a_tensor_of_many_bands_is_averaged_throughout)
{
    enum { ROWS = 301, COLUMNS = 499 };
    const tsl_reader *sources[2];
    for (int which = 0; which < 2; which++) {
        tsl_array *array;
        OK(tsl_array_new(TSL_DTYPE_FLOAT32, 2, SHAPE(ROWS, COLUMNS), &array, &why));
        for (int i = 0; i < ROWS * COLUMNS; i++)
            ((float *)tsl_array_data(array))[i] = (float)(which ? 3 * i : -i);
        sources[which] =
            resaved(MADE(tsl_transform_partition,
                         reader_holding("in", "x", free_later(array), NULL), CUT("x", which, 3)));
    }
    static float mean[ROWS * COLUMNS];
    OK(tsl_reader_read_into(MADE(tsl_transform_mean, sources, 2), "x", NULL, TSL_DTYPE_NONE, mean,
                            sizeof mean, &why));
    int right = 0;
    for (int i = 0; i < ROWS * COLUMNS; i++)
        right += mean[i] == (float)i;
    cr_expect_eq(right, ROWS * COLUMNS);
}

Test(mean, sources_must_agree_in_names_shapes_and_gaps)
{
    const tsl_array *pair = VECTOR(FLOAT32, 1, 2);
    const tsl_reader *a = reader_holding("a", "x", pair, NULL);
    const tsl_reader *b = reader_holding("b", "x", pair, "y", pair, NULL);
    REFUSED(TSL_ERR_MISMATCH, "'y' is in b, but not in a", tsl_transform_mean, READERS(a, b));
    REFUSED(TSL_ERR_MISMATCH, "'y' is in b, but not in a", tsl_transform_mean, READERS(b, a));
    REFUSED(TSL_ERR_MISMATCH, "float32 [1] in c", tsl_transform_mean,
            READERS(a, reader_holding("c", "x", VECTOR(FLOAT32, 1), NULL)));
    REFUSED(TSL_ERR_CONFLICT, "twice", tsl_transform_mean, READERS(a, a));
    const tsl_reader *first = slice_in_place(a, "x", "0");
    REFUSED(TSL_ERR_INCOMPLETE, "'x'", tsl_transform_mean, READERS(a, first));
    REFUSED(TSL_ERR_INCOMPLETE, "'x'", tsl_transform_mean, READERS(first, a));
    SAME_TEXT(
        pieces_text(resaved(MADE(tsl_transform_mean, READERS(first, slice_in_place(b, "x", "0")))),
                    "x"),
        "0,1");
}

/* Twice the first less the second, which is saved so that its notes are heard. */
static const char *extrapolated(const tsl_array *first, const tsl_array *second)
{
    const tsl_reader *sources[] = {reader_holding("a", "x", first, NULL),
                                   reader_holding("b", "x", second, NULL)};
    const tsl_reader *mean = MADE(tsl_transform_weighted_mean, sources, (double[]){2, -1}, 2);
    notes_heard[0] = '\0';
    OK(tsl_save(mean, scratch_path("out"), WRITING(.replace = true), &why));
    return values_text(mean, "x", NULL);
}

Test(mean, each_value_that_negative_weights_take_out_of_range_is_counted_once)
{
    SAME_TEXT(extrapolated(VECTOR(FLOAT64, 1e308, 1e308, INFINITY, 3),
                           VECTOR(FLOAT64, -1e308, 1e308, 0, 1)),
              "[inf, 1e+308, inf, 5]");
    cr_expect_not_null(strstr(notes_heard, "1 value overflowed"), "%s", notes_heard);

    const double wide[] = {1e308, -1e308, -1e308, 1e308};
    const float narrow[] = {3e38F, -3e38F, -3e38F, 3e38F};
    const tsl_span pairs[][2] = {
        {{TSL_DTYPE_COMPLEX128, wide, 1}, {TSL_DTYPE_COMPLEX128, wide + 2, 1}},
        {{TSL_DTYPE_COMPLEX64, narrow, 1}, {TSL_DTYPE_COMPLEX64, narrow + 2, 1}}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        tsl_array *first, *second;
        OK(tsl_array_vector(pairs[i][0], &first, &why));
        OK(tsl_array_vector(pairs[i][1], &second, &why));
        SAME_TEXT(extrapolated(free_later(first), free_later(second)), "[inf-infj]");
        cr_expect_not_null(strstr(notes_heard, "1 value overflowed"), "%s", notes_heard);
    }
}

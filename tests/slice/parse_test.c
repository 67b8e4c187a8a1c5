#include "support/arrays.h"

Test(index_text, selects_what_numpy_does)
{
    const char *cases[][2] = {
        {"", "[6] [0, 1, 2, 3, 4, 5]"},
        {"-1", "[] [5]"},
        {"keep(-2)", "[1] [4]"},
        {"1:99", "[5] [1, 2, 3, 4, 5]"},
        {"3:1", "[0] []"},
        {"3:2:2", "[0] []"},
        {"1::2", "[3] [1, 3, 5]"},
        {"::-2", "[3] [5, 3, 1]"},
        {"-2:-99:-3", "[2] [4, 1]"},
        {"None:2:None", "[2] [0, 1]"},
        {"4:None", "[2] [4, 5]"},
        {"[4, -1, 4]", "[3] [4, 5, 4]"},
        {"[]", "[0] []"},
        {"hyperslab(0, 4, 2, 2)", "[4] [0, 1, 4, 5]"},
        {"hyperslab(3, 0, 2, 1)", "[2] [3, 3]"},
        {"hyperslab(99, 1, 0, 1)", "[0] []"},
        {"None, 2, ..., None", "[1, 1] [2]"},
        {"99999999999999999999::-99999999999999999999", "[1] [5]"},
        {"-9223372036854775808::9223372036854775807", "[1] [0]"},
        {"-9223372036854775808::-1", "[0] []"},
    };
    tsl_array *array = int32_ramp(SHAPED(6));
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_str_eq(array_text(array_view_of(array, cases[i][0])), cases[i][1], "%s",
                         cases[i][0]);
}

Test(index_text, may_be_typed_or_pasted_loosely)
{
    const char *cases[] = {" 1 : 3 ,\t[ 0 , 2 , ] , None ,\r\n", "+1:0_3,[0,- 1],np.newaxis",
                           "1:3, …, ::2, tf.newaxis", "\ufeff1:−1,\xc2\xa0[0, −1], None"};
    tsl_array *array = int32_ramp(SHAPED(4, 3));
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        EXPECT_ARRAY(array_view_of(array, cases[i]), "[2, 2, 1] [3, 5, 6, 8]");
}

Test(index_text, an_error_says_what_was_expected_and_where)
{
    const char *cases[][2] = {
        {"1;2", "expected \",\" at ';2'"},
        {"1.5", "at '.5'"},
        {"1:2:3:4", "at ':4'"},
        {"1,,2", "expected an integer, a range"},
        {"-", "at '-'"},
        {"[1", "\"]\" at the end"},
        {"[1:3, 2]", "\"]\" at ':3, 2]'"},
        {"[,]", "an integer or \"]\""},
        {"keep 1", "expected \"(\""},
        {"keep(1", "expected \")\""},
        {"hyperslab(1, 2, 3)", "expected \",\""},
        {"hyperslab(1, 2, 3, x)", "an integer at 'x)'"},
        {"hyperslab(1, 2, -3, 1)", "cannot be negative"},
        {"::0", "bad index '::0': the step"},
        {"..., ...", "only one ellipsis"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        tsl_slice *slice;
        FAILS(tsl_slice_parse(cases[i][0], &slice, &why), TSL_ERR_SYNTAX, cases[i][1]);
        cr_assert_null(slice);
    }
}

Test(index_text, has_a_limit_on_items)
{
    char text[2 * 130 + 1];
    for (size_t at = 0; at < sizeof text - 1; at += 2)
        memcpy(text + at, "0,", 3);
    tsl_slice *slice;
    FAILS(tsl_slice_parse(text, &slice, &why), TSL_ERR_LIMIT, "more than 129 items");
    FAILS(tsl_slice_parse(NULL, &slice, &why), TSL_ERR_ARGUMENT, "NULL");
}

Test(hyperslab, a_short_text_cannot_ask_for_a_huge_table_of_repeats)
{
    tsl_slice *slice;
    int rank;
    int64_t shape[TSL_MAX_RANK];
    OK(tsl_slice_parse("hyperslab(0,0,46611689,4)", &slice, &why));
    FAILS(tsl_slice_shape(slice, 1, SHAPE(5), &rank, shape, &why), TSL_ERR_LIMIT, "repeats");
    tsl_slice_free(slice);
}

#include "support/reading.h"

static size_t count_matches(const tsl_reader *reader, const char *pattern)
{
    bool matches[16] = {0};
    size_t count = 0;
    OK(tsl_reader_match(reader, pattern, matches, &why));
    for (size_t i = 0; i < COUNT_OF(matches); i++)
        count += matches[i];
    return count;
}

Test(names, the_variable_ending_may_be_left_off)
{
    tsl_reader *reader = open_noting(tensorflow_path("training"), NULL);
    cr_assert_eq(tensor_named(reader, "model/bias"),
                 tensor_named(reader, "model/bias/.ATTRIBUTES/VARIABLE_VALUE"));
    cr_assert_null(tsl_reader_find(reader, (tsl_string){"model/bias", 10}));
    cr_assert_eq(count_matches(reader, "step"), 1);
    cr_assert_eq(count_matches(reader, "*/b[a-j]a?"), 1);
    cr_assert_eq(count_matches(reader, "model/*"), 2);
    tsl_reader_free(reader);
}

Test(names, an_unknown_name_suggests_the_nearest)
{
    static const char *const cases[][2] = {
        {"model/bais", "no tensor 'model/bais'; did you mean 'model/bias'?"},
        {"MODEL/KERNEL", "did you mean 'model/kernel'?"},
        {"model/kernel:0", "did you mean 'model/kernel'?"},
        {"model", "did you mean 'model/bias' or 'model/kernel'?"},
    };
    tsl_reader *reader = open_noting(tensorflow_path("training"), NULL);
    const tsl_tensor *tensor;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        FAILS(tsl_reader_lookup(reader, cases[i][0], &tensor, &why), TSL_ERR_NOT_FOUND,
              cases[i][1]);
    FAILS(tsl_reader_lookup(reader, "unrelated", &tensor, &why), TSL_ERR_NOT_FOUND, "ckpt-2");
    cr_assert_null(strstr(why.message, "did you mean"));
    cr_assert_null(tensor);
    FAILS(tsl_reader_match(reader, "x*", (bool[16]){0}, &why), TSL_ERR_NOT_FOUND, "matches 'x*'");
    tsl_reader_free(reader);
}

Test(names, parts_of_a_sparse_tensor_are_found_but_not_matched)
{
    tsl_reader *reader = open_noting(tensorflow_path("v2_sparse"), NULL);
    cr_assert_eq(tensor_named(reader, "x/values"), tsl_tensor_part(tensor_named(reader, "x"), 1));
    cr_assert_null(tsl_reader_find(reader, (tsl_string){"x/other", 7}));
    cr_assert_eq(count_matches(reader, "*"), 1);
    FAILS(tsl_reader_match(reader, "x/values", (bool[1]){0}, &why), TSL_ERR_NOT_FOUND,
          "only a part");
    tsl_reader_free(reader);
}

Test(names, readers_of_one_checkpoint_know_that_they_share_files)
{
    static const char *const paths[] = {"v2_sharded", "./v2_sharded.data-00002-of-00003",
                                        "v1_sharded", "v1_sharded-00001-of-00003"};
    tsl_reader *readers[4];
    for (size_t i = 0; i < 4; i++)
        readers[i] = open_noting(tensorflow_path(paths[i]), NULL);
    for (size_t i = 0; i < 16; i++)
        cr_assert_eq(tsl_reader_shares_files(readers[i / 4], readers[i % 4]), i / 8 == i % 4 / 2);
    for (size_t i = 0; i < 4; i++)
        tsl_reader_free(readers[i]);
}

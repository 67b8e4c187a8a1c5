/* What each verb does to names, graphs and odd tensors. property_test.c checks the values. */
#include <stdio.h>

#include "applying.h"

static const tsl_reader *layers(void)
{
    return reader_holding("in", "l.4.q", VECTOR(FLOAT32, 1, 2), "l.4.k", VECTOR(FLOAT32, 3),
                          "l.10.q", VECTOR(FLOAT32, 4, 5), "l.10.k", VECTOR(FLOAT32, 6), NULL);
}

Test(rules, names_follow_stars_groups_and_arithmetic)
{
    static const char *const cases[][2] = {
        {"rename *.*.q q/*/*", "l.10.k l.4.k q/l/10 q/l/4"},
        {"rename l.?.[!q] one", "l.10.k l.10.q l.4.q one"},
        {"replace \\. _", "l_10_k l_10_q l_4_k l_4_q"},
        {"replace ^. x", "x.10.k x.10.q x.4.k x.4.q"},
        {"replace (\\d+) {\\1-4}\ninclude *.q", "l.0.q l.6.q"},
        {"replace (\\d+) {\\1+6}\nexclude *.q", "l.10.k l.16.k"},
        {"include l.4.k\nreplace .* <\\0>", "<l.4.k>"},
        {"include l.4.k\nreplace x* -", "-l-.-4-.-k-"},
        {"copy l.4.* t.*\nexclude l.*", "t.k t.q"},
        {"include? none\nrename? none x\nfuse? x 0 y z\nexclude? none l.4.*", "l.10.k l.10.q"},
    };
    const tsl_reader *source = layers();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        SAME_TEXT(names_text(MADE(with_rules, source, cases[i][0])), cases[i][1]);
}

Test(rules, what_does_not_fit_is_refused_with_the_line_and_the_tensor)
{
    static const struct {
        const char *rules;
        tsl_status status;
        const char *words;
    } cases[] = {
        {"\nsqueeze l.4.v", TSL_ERR_NOT_FOUND, "port.rules, line 2: in has no tensor that matches"},
        {"replace z y", TSL_ERR_NOT_FOUND, "regular expression 'z'"},
        {"rename *.q *.k", TSL_ERR_CONFLICT, "named 'l.10.k': from 'l.10.k', and from 'l.10.q'"},
        {"rename *.q q", TSL_ERR_CONFLICT, "named 'q'"},
        {"replace .+ ''", TSL_ERR_MISMATCH, "no name"},
        {"replace (\\d+) {\\1-5}", TSL_ERR_RANGE, "tensor 'l.4.k': '4'-5 is below zero"},
        {"replace (q) {\\1+1}", TSL_ERR_MISMATCH, "not a number"},
        {"reshape l.4.q 3", TSL_ERR_MISMATCH, "line 1: tensor 'l.4.q': its shape [2]"},
        {"reshape l.4.q 0,-1", TSL_ERR_MISMATCH, "do not make the shape"},
        {"transpose l.4.q 1,0", TSL_ERR_MISMATCH, "do not fit"},
        {"reshape l.4.q 1,2\ntranspose l.4.q 0,-2", TSL_ERR_MISMATCH, "twice"},
        {"slice l.4.q 2", TSL_ERR_RANGE, "tensor 'l.4.q'"},
        {"pad l.4.q 1 +1", TSL_ERR_RANGE, "no axis 1"},
        {"pad l.4.q 0 1", TSL_ERR_MISMATCH, "already longer"},
        {"cast * int8\npad l.4.q 0 3 mean", TSL_ERR_MISMATCH, "only floats"},
        {"split l.4.q 0 a b c", TSL_ERR_MISMATCH, "3 equal parts"},
        {"split l.4.q 0 a@2 b@1", TSL_ERR_MISMATCH, "add up to 3"},
        {"exclude l.4.k\nfuse *.w 0 *.q *.k", TSL_ERR_NOT_FOUND, "part 'l.4.k' is missing"},
        {"fuse *.w 0 *.v *.k", TSL_ERR_NOT_FOUND, "part 'l.10.v' is missing"},
        {"fuse *.w 0 *.q@1 *.k", TSL_ERR_MISMATCH, "not 1 on axis 0"},
        {"fuse w 0 *.q *.k", TSL_ERR_CONFLICT, "both be its part 0"},
        {"cast *.k int8\nfuse *.w 0 *.q *.k", TSL_ERR_MISMATCH, "is int8 [1]"},
        {"replace (\\d+) {\\1-4}\nstack * 0 l.{}.*", TSL_ERR_NOT_FOUND, "'l.1.k' is missing"},
    };
    const tsl_reader *source = layers();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        REFUSED(cases[i].status, cases[i].words, with_rules, source, cases[i].rules);
}

Test(rules, padding_holds_the_mean_along_its_axis)
{
    const tsl_reader *source = reader_holding("in", "x", int32_ramp(SHAPED(2, 3)), NULL);
    SAME_TEXT(
        values_text(MADE(with_rules, source, "cast x float32\npad x 0 4 mean"), "x", "1:, ::2"),
        "[3, 5, 1.5, 3.5, 1.5, 3.5]");
    SAME_TEXT(values_text(MADE(with_rules, source, "cast x float16\npad x -1 +1 mean"), "x", NULL),
              "[0, 1, 2, 1, 3, 4, 5, 4]");
}

Test(rules, a_vast_sparse_tensor_stays_sparse)
{
    const tsl_array *vast =
        sparse_array_of(SHAPED(1LL << 30, 1LL << 30), INT64S(5, 7), FLOATS(3), NULL);
    const tsl_reader *result = MADE(
        with_rules, reader_holding("in", "x", vast, NULL),
        "transpose x\nsplit x 0 a b\nfuse x 1 b a\npad x 0 +99999999\nreshape x -1,2,1073741824");
    SAME_TEXT(values_text(resaved(result), "x/indices", NULL), "[7, 1, 5]");
}

Test(rules, gaps_are_not_papered_over)
{
    const tsl_reader *gap = fixture_reader("tensorflow/v2_gap");
    REFUSED(TSL_ERR_INCOMPLETE, "gap", with_rules, gap, "transpose rows");
    REFUSED(TSL_ERR_INCOMPLETE, "gap", with_rules, gap, "reshape rows -1");
    REFUSED(TSL_ERR_INCOMPLETE, "gap", with_rules, gap, "pad rows 0 +1");
}

Test(rules, an_object_graph_follows_or_the_rule_is_refused)
{
    const tsl_reader *source = fixture_reader("tensorflow/training");
    const tsl_reader *moved =
        resaved(MADE(with_rules, source, "rename step count\ncast count int8"));
    SAME_TEXT(key_at_path(moved, "count"), VARIABLE("count"));
    SAME_TEXT(key_at_path(moved, "step"), "");
    moved = resaved(MADE(with_rules, source, "include step\nreplace ^step/ a/b/"));
    SAME_TEXT(key_at_path(moved, "a/b"), VARIABLE("a/b"));
    SAME_TEXT(names_text(moved), TSL_GRAPH_TENSOR " a/b");
    REFUSED(TSL_ERR_UNSUPPORTED, "first exclude", with_rules, source, "copy step again");
    REFUSED(TSL_ERR_UNSUPPORTED, "keep its ending", with_rules, source, "replace VALUE X");
    moved = MADE(with_rules, source, "exclude " TSL_GRAPH_TENSOR "\ncopy step n\ninclude n");
    SAME_TEXT(tsl_tensor_name(tsl_reader_tensor(moved, 0)).data, "n");
}

static const char *repeated(const char *lines, size_t times)
{
    static char text[1 << 16];
    for (char *end = text; times-- > 0;)
        end = stpcpy(end, lines);
    return text;
}

Test(rules, long_chains_of_views_do_not_deepen_and_others_meet_the_limit)
{
    const tsl_reader *source = reader_holding("in", "x", int32_ramp(SHAPED(2, 3)), NULL);
    const tsl_reader *result = MADE(with_rules, source, repeated("transpose x\n", 1001));
    SAME_TEXT(values_text(result, "x", NULL), "[0, 3, 1, 4, 2, 5]");
    REFUSED(TSL_ERR_LIMIT, "line 257", with_rules, source, repeated("pad x 0 +1\n", 1000));
}

Test(rules, rules_that_would_take_all_memory_or_time_are_refused)
{
    const tsl_reader *source = reader_holding("in", "x", int32_ramp(SHAPED(2000)), NULL);
    const tsl_reader *many = MADE(with_rules, source, "unstack x 0 {}");
    REFUSED(TSL_ERR_LIMIT, "line 509", with_rules, many, repeated("cast * int32\n", 1000));
    REFUSED(TSL_ERR_LIMIT, "items in all", with_rules, source,
            repeated("replace? (a{250}){250} b\n", 100));
    /* Each of the 30,000 matches is found only after a look at the rest of the name. */
    REFUSED(TSL_ERR_LIMIT, "steps", with_rules, source,
            "replace x aaaaaaaaaaaaaaaaaaaaaaaaaaaaaa\nreplace a aaaaaaaaaa\nreplace a aaaaaaaaaa\n"
            "replace a aaaaaaaaaa\nreplace a|a.*b c");
    const tsl_reader *floats = MADE(with_rules, source, "slice x :2\ncast x float32");
    const tsl_reader *padded = MADE(with_rules, floats, repeated("pad x 0 +1 mean\n", 8));
    SAME_TEXT(values_text(padded, "x", "-1:"), "[0.5]");
    REFUSED(TSL_ERR_LIMIT, "line 9", with_rules, floats, repeated("pad x 0 +1 mean\n", 50));
}

Test(rules, the_latest_object_graph_outlives_the_rules_that_made_it)
{
    const tsl_reader *moved = resaved(
        MADE(with_rules, fixture_reader("tensorflow/training"),
             "include *\nrename step a\ninclude *\ninclude a\nrename a b\nrename b c\ninclude c"));
    SAME_TEXT(key_at_path(moved, "c"), VARIABLE("c"));
}

Test(rules, a_transpose_larger_than_the_budget_is_right_and_checks_its_source)
{
    static const tsl_dtype dtypes[] = {TSL_DTYPE_UINT8, TSL_DTYPE_INT16, TSL_DTYPE_INT32,
                                       TSL_DTYPE_INT64, TSL_DTYPE_COMPLEX128};
    enum { ROWS = 701, COLUMNS = 803 };
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        const char *name = tsl_dtype_name(dtypes[i]);
        const size_t width = tsl_dtype_size(dtypes[i]);
        const char *path = save_counting(name, TSL_FORMAT_TF_V2, dtypes[i], SHAPED(ROWS, COLUMNS));
        tsl_reader *source = open_noting(path, OPEN_OPTIONS(.memory_budget = 65536, .threads = 2));
        const tsl_reader *turned = MADE(with_rules, source, "transpose x\nslice x ::-1, 1:");
        tsl_array *before, *after;
        OK(try_read_index(resaved(turned), "x", "::-1", &after));
        OK(try_read_index(source, "x", "1:", &before));
        const char *want = tsl_array_data(free_later(before));
        const char *got = tsl_array_data(free_later(after));
        size_t wrong = 0;
        for (size_t row = 0; row < ROWS - 1; row++)
            for (size_t column = 0; column < COLUMNS; column++)
                wrong += memcmp(want + (row * COLUMNS + column) * width,
                                got + (column * (ROWS - 1) + row) * width, width) != 0;
        cr_expect_eq(wrong, 0, "%s", name);
        tsl_reader_free(source);

        char data[4096];
        snprintf(data, sizeof data, "%s.data-00000-of-00001", path);
        flip_bit(data, 400000);
        source = open_noting(path, OPEN_OPTIONS(.memory_budget = 65536));
        FAILS(tsl_save(MADE(with_rules, source, "transpose x"), scratch_path("out"), NULL, &why),
              TSL_ERR_CORRUPT, "checksum");
        tsl_reader_free(source);
    }
}

Test(rules, a_transpose_of_long_rows_is_right_in_one_window_or_a_few)
{
    enum { BLOCKS = 3, ROWS = 67, COLUMNS = 2101 };
    static const uint64_t budgets[] = {1200000, 32 << 20};
    const char *path =
        save_counting("in", TSL_FORMAT_TF_V2, TSL_DTYPE_INT32, SHAPED(BLOCKS, ROWS, COLUMNS));
    for (size_t i = 0; i < COUNT_OF(budgets); i++) {
        tsl_reader *source =
            open_noting(path, OPEN_OPTIONS(.memory_budget = budgets[i], .threads = 2));
        const tsl_reader *turned = MADE(with_rules, source, "transpose x 2,0,1");
        const tsl_reader *results[] = {turned, resaved(turned)};
        tsl_array *before, *after;
        OK(try_read_index(source, "x", "...", &before));
        const int32_t *want = tsl_array_data(free_later(before));
        for (size_t k = 0; k < COUNT_OF(results); k++) {
            OK(try_read_index(results[k], "x", "::-1", &after));
            const int32_t *got = tsl_array_data(free_later(after));
            size_t wrong = 0;
            for (size_t row = 0; row < (size_t)BLOCKS * ROWS; row++)
                for (size_t column = 0; column < COLUMNS; column++)
                    wrong += want[row * COLUMNS + column] !=
                             got[(COLUMNS - 1 - column) * BLOCKS * ROWS + row];
            cr_expect_eq(wrong, 0);
        }
        tsl_reader_free(source);
    }
}

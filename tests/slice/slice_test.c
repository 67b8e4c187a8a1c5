#include "support/arrays.h"
#include "support/model.h"

static tsl_status shape_of(tsl_selector selector, int rank, const int64_t *shape, int64_t *out)
{
    tsl_slice *slice;
    tsl_status status = tsl_slice_new(&selector, 1, &slice, &why);
    if (status == TSL_SUCCESS)
        status = tsl_slice_shape(slice, rank, shape, &rank, out, &why);
    tsl_slice_free(slice);
    return status;
}

Test(slice, its_shape_is_the_models)
{
    uint64_t seed = 3;
    for (int round = 0; round < 1000; round++) {
        model m;
        int64_t shape[MODEL_MAX_RANK], got[TSL_MAX_RANK];
        model_start_randomly(&m, &seed);
        int rank = m.rank;
        memcpy(shape, m.shape, (size_t)rank * sizeof *shape);
        tsl_slice *slice = model_slice_randomly(&m, &seed);
        OK(tsl_slice_shape(slice, rank, shape, &rank, got, &why));
        cr_assert(rank == m.rank && memcmp(got, m.shape, (size_t)rank * sizeof *got) == 0);
        tsl_slice_free(slice);
    }
}

Test(slice, selectors_that_make_no_sense_or_do_not_fit_are_refused)
{
    const int64_t ids[] = {0, -1, 5};
    const struct {
        tsl_selector selector;
        tsl_status status;
        const char *words;
    } cases[] = {
        {{.kind = (tsl_selector_kind)99}, TSL_ERR_ARGUMENT, "unknown kind"},
        {{.kind = TSL_SELECT_RANGE}, TSL_ERR_ARGUMENT, "cannot be 0"},
        {{TSL_SELECT_EXTENT, .count = -1}, TSL_ERR_ARGUMENT, "negative"},
        {{TSL_SELECT_LIST, .count = 1}, TSL_ERR_ARGUMENT, "no ids"},
        {{TSL_SELECT_LIST, .count = INT64_MAX, .ids = ids}, TSL_ERR_LIMIT, "more than"},
        {{TSL_SELECT_AT, .start = 5}, TSL_ERR_RANGE, "index 5 is out of range for axis 0"},
        {{TSL_SELECT_KEEP, .start = -6}, TSL_ERR_RANGE, "index -6"},
        {{TSL_SELECT_AT, .start = INT64_MIN}, TSL_ERR_RANGE, "out of range"},
        {{TSL_SELECT_LIST, .count = 3, .ids = ids}, TSL_ERR_RANGE, "index 5"},
        {{TSL_SELECT_IDS, .count = 2, .ids = ids}, TSL_ERR_RANGE, "index -1"},
        {{TSL_SELECT_EXTENT, 3, .count = 3}, TSL_ERR_RANGE, "extent 3,3"},
        {{TSL_SELECT_EXTENT, -1, .count = 1}, TSL_ERR_RANGE, "extent -1,1"},
        {{TSL_SELECT_PART, 2, .count = 2}, TSL_ERR_RANGE, "no part 2"},
        {{TSL_SELECT_HYPERSLAB, 1, .step = 3, 2, 2}, TSL_ERR_RANGE, "hyperslab from 1"},
        {{TSL_SELECT_HYPERSLAB, 1, .step = -2, 2, 1}, TSL_ERR_RANGE, "hyperslab"},
        {{TSL_SELECT_HYPERSLAB, 0, .step = INT64_MIN, 3, 1}, TSL_ERR_RANGE, "hyperslab"},
        {{TSL_SELECT_HYPERSLAB, 0, .step = 0, INT64_MAX, 2}, TSL_ERR_LIMIT, "positions"},
    };
    int64_t out[TSL_MAX_RANK] = {77};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        FAILS(shape_of(cases[i].selector, SHAPED(5), out), cases[i].status, cases[i].words);
    FAILS(shape_of((tsl_selector){0}, 0, NULL, out), TSL_ERR_RANGE, "for rank 1");
    FAILS(shape_of((tsl_selector){.kind = TSL_SELECT_NEW_AXIS}, TSL_MAX_RANK, out, out),
          TSL_ERR_LIMIT, "more than 64 axes");
    FAILS(shape_of((tsl_selector){0}, SHAPED(5), NULL), TSL_ERR_ARGUMENT, "NULL");
    cr_assert_eq(out[0], 77);
}

Test(slice, the_longest_axis_does_not_overflow)
{
    int64_t out[TSL_MAX_RANK];
    tsl_selector range = {TSL_SELECT_RANGE, TSL_OPEN_END, TSL_OPEN_END, .step = -1};
    OK(shape_of(range, SHAPED(INT64_MAX), out));
    cr_assert_eq(out[0], INT64_MAX);
    range.step = INT64_MIN;
    OK(shape_of(range, SHAPED(INT64_MAX), out));
    cr_assert_eq(out[0], 1);
}

static tsl_status box_of(const char *index, char text[static 32])
{
    tsl_slice *slice;
    tsl_extent box[2];
    OK(tsl_slice_parse(index, &slice, &why));
    tsl_status status = tsl_slice_box(slice, SHAPED(4, 5), box, &why);
    if (status == TSL_SUCCESS)
        tsl_box_format(2, box, text, 32);
    tsl_slice_free(slice);
    return status;
}

Test(slice, is_a_box_if_it_neither_skips_nor_reorders)
{
    const char *cases[][2] = {{"1:3", "1,2:-"},
                              {"0:4, None, -1", "-:4,1"},
                              {"[1, 2], 9:", "1,2:5,0"},
                              {"2::-9, []", "2,1:0,0"}};
    char text[32];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        OK(box_of(cases[i][0], text));
        cr_assert_str_eq(text, cases[i][1]);
    }
    FAILS(box_of("::-1", text), TSL_ERR_UNSUPPORTED, "axis 0");
    FAILS(box_of(":, [1, 1]", text), TSL_ERR_UNSUPPORTED, "axis 1");
}

Test(slice, from_a_box_keeps_its_spelling_and_its_rank)
{
    tsl_extent box[] = {{0, 4, true}, {0}}, back[3];
    tsl_slice *slice;
    OK(tsl_slice_from_box(2, box, &slice, &why));
    OK(tsl_slice_box(slice, SHAPED(4, 5), back, &why));
    cr_assert(tsl_box_equal(2, box, back));
    FAILS(tsl_slice_box(slice, SHAPED(4, 5, 6), back, &why), TSL_ERR_RANGE, "extent is for rank 2");
    FAILS(tsl_slice_box(slice, SHAPED(3, 5), back, &why), TSL_ERR_RANGE, "0,4 does not fit");
    tsl_slice_free(slice);

    box[1].start = 1;
    FAILS(tsl_slice_from_box(2, box, &slice, &why), TSL_ERR_ARGUMENT, "a start but no length");
    FAILS(tsl_slice_from_box(TSL_MAX_RANK + 1, box, &slice, &why), TSL_ERR_LIMIT, "64 axes");
    FAILS(tsl_slice_from_box(1, NULL, &slice, &why), TSL_ERR_ARGUMENT, "NULL");
}

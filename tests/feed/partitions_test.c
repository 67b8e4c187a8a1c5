/* Random tensors, cut at random, read through random selections, against the array in memory. */
#include "support/reading.h"

enum { MOST_RANK = 4, MOST_IDS = 6 };

typedef struct trial {
    uint64_t random;
    tsl_dtype dtype;
    int rank;
    int64_t shape[MOST_RANK];
    tsl_array *model;
    tsl_writer *writer;
} trial;

static void write_cut(trial *t, tsl_extent *box, int cuts)
{
    const int axis = (int)random_below(&t->random, t->rank);
    const tsl_extent whole = box[axis];
    if (cuts > 0 && whole.length > 1) {
        const int64_t first = 1 + random_below(&t->random, whole.length - 1);
        box[axis] = (tsl_extent){whole.start + first, whole.length - first, true};
        write_cut(t, box, cuts - 1);
        box[axis] = (tsl_extent){whole.start, first, true};
        write_cut(t, box, (int)random_below(&t->random, cuts));
        box[axis] = whole;
        return;
    }
    tsl_slice *slice;
    tsl_array *view;
    tsl_writer_piece *piece;
    OK(tsl_slice_from_box(t->rank, box, &slice, &why));
    OK(tsl_array_view(t->model, slice, &view, &why));
    OK(tsl_writer_declare(t->writer, (tsl_string){"x", 1}, t->dtype, t->rank, t->shape, box, &piece,
                          &why));
    OK(tsl_writer_append_array(piece, view, &why));
    tsl_array_free(view);
    tsl_slice_free(slice);
}

static tsl_slice *random_slice(trial *t)
{
    static const int64_t steps[] = {1, 1, 2, 7, -1, -3};
    tsl_selector selectors[MOST_RANK] = {0};
    int64_t ids[MOST_RANK][MOST_IDS];
    for (int axis = 0; axis < t->rank; axis++) {
        const int64_t length = t->shape[axis];
        const int64_t start = random_below(&t->random, length);
        const int64_t count = random_below(&t->random, MOST_IDS) + 1;
        for (int i = 0; i < MOST_IDS; i++)
            ids[axis][i] = random_below(&t->random, length);
        const tsl_selector choices[] = {
            {.kind = TSL_SELECT_ALL},
            {.kind = TSL_SELECT_ALL},
            {.kind = TSL_SELECT_AT, .start = start},
            {.kind = TSL_SELECT_LIST, .ids = ids[axis], .count = count},
            {.kind = TSL_SELECT_EXTENT,
             .start = start,
             .count = random_below(&t->random, length - start + 1)},
            {.kind = TSL_SELECT_RANGE,
             .start = start,
             .stop = TSL_OPEN_END,
             .step = steps[count - 1]},
        };
        selectors[axis] = choices[random_below(&t->random, COUNT_OF(choices))];
    }
    tsl_slice *slice;
    OK(tsl_slice_new(selectors, (size_t)t->rank, &slice, &why));
    return slice;
}

static void expect_stream(const tsl_reader *reader, const tsl_slice *slice,
                          const tsl_array *expected)
{
    tsl_cursor *cursor;
    tsl_span chunk;
    size_t done = 0;
    OK(tsl_cursor_open(tensor_named(reader, "x"), slice, TSL_DTYPE_NONE, &cursor, &why));
    do {
        OK(tsl_cursor_next(cursor, &chunk, &why));
        cr_assert_leq(done + chunk.size, (size_t)tsl_array_size(expected));
        const char *values = (char *)tsl_array_data(expected) + done * tsl_dtype_size(chunk.dtype);
        cr_assert(tsl_span_equal(chunk, (tsl_span){chunk.dtype, values, chunk.size}));
        done += chunk.size;
    } while (chunk.size > 0);
    cr_assert_eq(done, (size_t)tsl_array_size(expected));
    tsl_cursor_free(cursor);
}

static void check_one_read(trial *t, const tsl_reader *reader)
{
    tsl_slice *slice = random_slice(t);
    tsl_array *view;
    tsl_array *expected;
    tsl_array *got;
    bool equal;
    OK(tsl_array_view(t->model, slice, &view, &why));
    OK(tsl_array_to_dense(view, &expected, &why));
    OK(tsl_reader_read(reader, "x", slice, &got, &why));
    OK(tsl_array_equal(got, expected, &equal, &why));
    cr_assert(equal);
    expect_stream(reader, slice, expected);
    tsl_array_free(got);
    tsl_array_free(expected);
    tsl_array_free(view);
    tsl_slice_free(slice);
}

static void run_trial(trial *t, tsl_format format, int cuts, uint64_t budget)
{
    const tsl_write_options options = {
        .struct_size = sizeof options, .format = format, .no_sync = true, .replace = true};
    tsl_extent box[MOST_RANK];
    for (int axis = 0; axis < t->rank; axis++)
        box[axis] = (tsl_extent){0, t->shape[axis], true};
    t->model = counting_array(t->dtype, t->rank, t->shape);
    OK(tsl_writer_open(scratch_path("cut"), &options, &t->writer, &why));
    write_cut(t, box, cuts);
    OK(tsl_writer_commit(t->writer, &why));
    tsl_writer_free(t->writer);

    tsl_open_options how = {.struct_size = sizeof how, .memory_budget = budget};
    how.checksums = (tsl_checksums)random_below(&t->random, 3);
    how.threads = 1 + (int)random_below(&t->random, 4);
    how.map = random_below(&t->random, 3) == 0;
    tsl_reader *reader = open_noting(scratch_path("cut"), &how);
    for (int i = 0; i < 8; i++)
        check_one_read(t, reader);
    tsl_reader_free(reader);
    tsl_array_free(t->model);
}

Test(partitions, small_tensors_read_as_the_model_does)
{
    static const tsl_dtype dtypes[] = {TSL_DTYPE_FLOAT32, TSL_DTYPE_INT64, TSL_DTYPE_STRING,
                                       TSL_DTYPE_INT16, TSL_DTYPE_COMPLEX128};
    trial t = {.random = 1};
    for (int round = 0; round < 200; round++) {
        t.dtype = dtypes[round % 5];
        t.rank = 1 + (int)random_below(&t.random, MOST_RANK);
        for (int axis = 0; axis < t.rank; axis++)
            t.shape[axis] = 1 + random_below(&t.random, 9);
        run_trial(&t, round % 2 ? TSL_FORMAT_TF_V1 : TSL_FORMAT_TF_V2, round % 7,
                  round % 3 ? 200 : 0);
    }
}

Test(partitions, tensors_large_enough_for_threads_and_bands_do_too)
{
    static const int64_t shapes[][2] = {{4000, 300}, {3, 400000}, {600, 2100}};
    trial t = {.random = 2, .rank = 2};
    for (int round = 0; round < 6; round++) {
        t.dtype = round == 1 ? TSL_DTYPE_INT32 : TSL_DTYPE_FLOAT32;
        memcpy(t.shape, shapes[round % 3], sizeof shapes[0]);
        run_trial(&t, round % 2 ? TSL_FORMAT_TF_V1 : TSL_FORMAT_TF_V2,
                  round < 3 ? 0 : 3 * (round - 2), 0);
    }
}

Test(partitions, a_lone_slice_of_wide_strings_is_streamed_within_the_budget)
{
    enum { COUNT = 64, WIDTH = 4096, BUDGET = 16 * WIDTH };
    static char text[WIDTH];
    tsl_string strings[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        strings[i] = (tsl_string){text, WIDTH};
    const tsl_extent box = {0, COUNT, true};
    tsl_writer *writer;
    tsl_writer_piece *piece;
    OK(tsl_writer_open(scratch_path("share"), NULL, &writer, &why));
    OK(tsl_writer_declare(writer, (tsl_string){"x", 1}, TSL_DTYPE_STRING, 1, SHAPE(1000L * COUNT),
                          &box, &piece, &why));
    OK(tsl_writer_append(
        piece, (tsl_span){.data = strings, .size = COUNT, .dtype = TSL_DTYPE_STRING}, &why));
    OK(tsl_writer_commit(writer, &why));
    tsl_writer_free(writer);

    tsl_reader *reader = open_noting(scratch_path("share"), OPEN_OPTIONS(.memory_budget = BUDGET));
    tsl_slice *slice;
    tsl_cursor *cursor;
    tsl_span chunk;
    OK(tsl_slice_from_box(1, &box, &slice, &why));
    OK(tsl_cursor_open(tensor_named(reader, "x"), slice, TSL_DTYPE_NONE, &cursor, &why));
    OK(tsl_cursor_next(cursor, &chunk, &why));
    cr_assert(chunk.size > 0 && chunk.size * WIDTH <= BUDGET);
    tsl_cursor_free(cursor);
    tsl_slice_free(slice);
    tsl_reader_free(reader);
}

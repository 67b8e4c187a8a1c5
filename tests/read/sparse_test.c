/* Sparse tensors, from parts that are written one by one, as TensorFlow's users write them. */
#include "support/arrays.h"
#include "support/reading.h"

#include <stdlib.h>

/* Where the first three are not set, they are those of [[0, 7, 0], [8, 0, 9]], out of order. */
typedef struct parts {
    tsl_array *indices, *values, *dense_shape, *default_value, *extents, *namesake;
} parts;

static tsl_reader *reader;

static void close_reader(void)
{
    tsl_reader_free(reader);
    reader = NULL;
}

TestSuite(stored_sparse, .fini = close_reader);

static void store(parts p)
{
    const char *names[] = {"x/indices",       "x/values",  "x/dense_shape",
                           "x/default_value", "x/extents", "x"};
    const tsl_array *arrays[] = {p.indices ? p.indices
                                           : array_of(INT64S(1, 2, 0, 1, 1, 0), SHAPED(3, 2)),
                                 p.values ? p.values : array_of(INT32S(9, 7, 8), SHAPED(3)),
                                 p.dense_shape ? p.dense_shape : array_of(INT64S(2, 3), SHAPED(2)),
                                 p.default_value,
                                 p.extents,
                                 p.namesake};
    const tsl_write_options options = {sizeof options, .replace = true, .no_sync = true};
    tsl_writer *writer;
    OK(tsl_writer_open(scratch_path("parts"), &options, &writer, &why));
    for (size_t i = 0; i < COUNT_OF(arrays); i++) {
        if (arrays[i])
            OK(tsl_writer_add(writer, names[i], arrays[i], &why));
    }
    OK(tsl_writer_commit(writer, &why));
    tsl_writer_free(writer);
    close_reader();
    OK(tsl_reader_open(scratch_path("parts"), NULL, &reader, &why));
}

static tsl_array *read_part(const char *name, const char *index)
{
    tsl_array *array;
    OK(try_read_index(reader, name, index, &array));
    return free_later(array);
}

Test(stored_sparse, tensorflows_parts_are_one_tensor_and_stay_readable)
{
    OK(tsl_reader_open(data_path("tensorflow/v2_sparse"), NULL, &reader, &why));
    const tsl_tensor *x = tsl_reader_tensor(reader, 0);
    cr_assert(tsl_reader_tensor_count(reader) == 1 && tsl_tensor_is_sparse(x));
    cr_assert(tsl_tensor_entry_count(x) == 4 && tsl_tensor_bytes(x) == 64 + 16 + 16);
    cr_assert_str_eq(tsl_tensor_name(tsl_tensor_part(x, 2)).data, "x/dense_shape");
    cr_assert_null(tsl_tensor_part(x, 3));
    cr_assert(tsl_array_is_sparse(read_part("x", "")));
    EXPECT_ARRAY(read_part("x", ":2, ::-1"), "[2, 5] [0, 0, 0, 1, 0, 3, 0, 0, 0, 2]");
    EXPECT_ARRAY(read_part("x/values", ""), "[4] [1, 2, 3, 4]");
}

Test(stored_sparse, entries_may_be_unsorted_and_have_a_default)
{
    store((parts){.default_value = array_of(INT32S(-1), 0, NULL)});
    EXPECT_ARRAY(read_part("x", ""), "[2, 3] [-1, 7, -1, 8, -1, 9]");
    float row[3];
    tsl_slice *slice;
    OK(tsl_slice_parse("1", &slice, &why));
    OK(tsl_reader_read_into(reader, "x", slice, TSL_DTYPE_FLOAT32, row, sizeof row, &why));
    tsl_slice_free(slice);
    cr_assert(tsl_span_equal((tsl_span){TSL_DTYPE_FLOAT32, row, 3}, FLOATS(8, -1, 9)));
}

Test(stored_sparse, strings_outlive_the_reader)
{
    store((parts){.values = array_of(STRINGS(LITERAL("c"), LITERAL("a"), {0}), SHAPED(3)),
                  .default_value = array_of(STRINGS(LITERAL("-")), 0, NULL)});
    tsl_array *array = read_part("x", "1");
    close_reader();
    EXPECT_ARRAY(array, "[3] [\"\", \"-\", \"c\"]");
}

Test(stored_sparse, only_what_lies_within_its_extents_can_be_read)
{
    store((parts){.extents = array_of(INT64S(1, 1, 0, 3, 0, 1, 1, 1), SHAPED(2, 2, 2))});
    EXPECT_ARRAY(read_part("x", "1"), "[3] [8, 0, 9]");
    EXPECT_ARRAY(read_part("x", ":, 1"), "[2] [7, 0]");
    tsl_array *out;
    FAILS(try_read_index(reader, "x", "0", &out), TSL_ERR_INCOMPLETE, "'x'");
}

Test(stored_sparse, parts_that_disagree_stay_plain_tensors)
{
    const parts cases[] = {
        {.indices = int32_ramp(SHAPED(3, 2))},
        {.values = int32_ramp(SHAPED(2))},
        {.values = int32_ramp(SHAPED(3, 1))},
        {.dense_shape = array_of(INT64S(2, 3, 4), SHAPED(3))},
        {.dense_shape = array_of(INT64S(2, -1), SHAPED(2))},
        {.default_value = array_of(FLOATS(1), 0, NULL)},
        {.extents = array_of(INT64S(0, 2, 0, 3), SHAPED(2, 2))},
        {.extents = array_of(INT64S(0, 2, 0, 4), SHAPED(1, 2, 2))},
        {.namesake = int32_ramp(SHAPED(1))},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        store(cases[i]);
        cr_assert_geq(tsl_reader_tensor_count(reader), 3, "case %zu", i);
        cr_assert_not(tsl_tensor_is_sparse(tsl_reader_tensor(reader, 0)), "case %zu", i);
    }
}

Test(stored_sparse, malformed_indices_are_damage_to_the_file)
{
    const struct {
        parts stored;
        const char *words;
    } cases[] = {
        {{.indices = array_of(INT64S(0, 0, 0, 1, 2, 0), SHAPED(3, 2))}, "[2, 0] is outside shape"},
        {{.indices = array_of(INT64S(0, 0, 1, 1, 1, 1), SHAPED(3, 2))}, "coordinates [1, 1]"},
        {{.indices = array_of(INT64S(0, 1, 1, 1, 0, 1), SHAPED(3, 2))}, "coordinates [0, 1]"},
        {{.extents = array_of(INT64S(0, 1, 0, 3), SHAPED(1, 2, 2))}, "outside the stored extents"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        tsl_array *out;
        store(cases[i].stored);
        FAILS(try_read_index(reader, "x", "0", &out), TSL_ERR_CORRUPT, cases[i].words);
        cr_assert(strstr(why.message, "'x'") && strstr(why.message, "parts"), "%s", why.message);
    }
}

Test(stored_sparse, a_flipped_bit_in_any_part_never_gives_a_value)
{
    for (uint64_t offset = 0; offset < 48 + 12 + 16 + 4; offset += 4) {
        tsl_array *out;
        store((parts){.default_value = array_of(INT32S(-1), 0, NULL)});
        close_reader();
        flip_bit(scratch_path("parts.data-00000-of-00001"), offset);
        OK(tsl_reader_open(scratch_path("parts"), NULL, &reader, &why));
        /* Without its shape there is no such tensor, and it is the part that reports the damage. */
        const char *name = tsl_reader_tensor_count(reader) == 1 ? "x" : "x/dense_shape";
        FAILS(try_read_index(reader, name, "", &out), TSL_ERR_CORRUPT, "tensor 'x");
    }
}

Test(stored_sparse, a_huge_one_is_sifted_a_band_at_a_time)
{
    enum { COUNT = 200000, APART = 4999 };
    int64_t *indices = calloc(COUNT, 2 * sizeof *indices);
    for (int64_t i = 0; i < COUNT; i++)
        indices[2 * i] = indices[2 * i + 1] = i * APART;
    store((parts){.indices = array_of((tsl_span){TSL_DTYPE_INT64, indices, 2 * (size_t)COUNT},
                                      SHAPED(COUNT, 2)),
                  .values = int32_ramp(SHAPED(COUNT)),
                  .dense_shape = array_of(INT64S(1000000000, 1000000000), SHAPED(2))});
    free(indices);
    tsl_array *kept_indices, *kept_values;
    OK(tsl_sparse_entries(read_part("x", "4999::249950000"), &kept_indices, &kept_values, &why));
    EXPECT_ARRAY(free_later(kept_values), "[4] [1, 50001, 100001, 150001]");
    EXPECT_ARRAY(array_view_of(free_later(kept_indices), "-1"), "[2] [3, 749854999]");
}

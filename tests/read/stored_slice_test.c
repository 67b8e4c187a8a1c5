#include "support/arrays.h"
#include "support/model.h"
#include "support/reading.h"

#include <stdio.h>

static void expect_random_slices(const char *path, const char *name, bool map, uint64_t *seed)
{
    static model m;
    tsl_reader *reader = open_noting(tensorflow_path(path), OPEN_OPTIONS(.map = map));
    const tsl_tensor *tensor = tensor_named(reader, name);
    tsl_span original = span_of_array(free_later(counting_array(
        tsl_tensor_dtype(tensor), tsl_tensor_rank(tensor), tsl_tensor_shape(tensor))));
    for (int round = 0; round < 60; round++) {
        model_start(&m, tsl_tensor_rank(tensor), tsl_tensor_shape(tensor));
        tsl_slice *slice = model_slice_randomly(&m, seed);
        tsl_array *array;
        OK(tsl_reader_read(reader, name, slice, &array, &why));
        expect_modelled(array, &m, original);
        tsl_array_free(array);
        tsl_slice_free(slice);
    }
    tsl_reader_free(reader);
}

Test(stored_slice, of_what_tensorflow_wrote_equals_the_naive_result)
{
    const char *cases[][2] = {{"basic", "cube"},        {"basic", "empty"},
                              {"snappy", "rows"},       {"sharded", "rows"},
                              {"partitioned", "cube"},  {"partitioned", "pinwheel"},
                              {"partitioned", "words"}, {"partitioned", "columns"}};
    uint64_t seed = 17;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (int version = 1; version <= 2; version++) {
            char path[64];
            bool is_pattern = version == 1 && strcmp(cases[i][0], "sharded") == 0;
            snprintf(path, sizeof path, "v%d_%s%s", version, cases[i][0], is_pattern ? "-*" : "");
            expect_random_slices(path, cases[i][1], false, &seed);
            expect_random_slices(path, cases[i][1], true, &seed);
        }
    }
}

Test(stored_slice, of_a_dense_or_sparse_tensor_of_any_rank_equals_the_naive_result)
{
    static model whole, m;
    static int64_t values[MODEL_MAX_SIZE];
    const tsl_write_options options = {sizeof options, .replace = true, .no_sync = true};
    const char *path = scratch_path("model");
    uint64_t seed = 18;
    for (int round = 0; round < 60; round++) {
        model_start_randomly(&whole, &seed);
        for (int64_t i = 0; i < whole.size; i++)
            values[i] = random_below(&seed, 3) == 0 ? i : -1;
        tsl_span original = {TSL_DTYPE_INT64, values, (size_t)whole.size};
        tsl_array *dense = array_of(original, whole.rank, whole.shape), *sparse, *array;
        OK(tsl_sparse_from_dense(dense, SHAPE(-1), &sparse, &why));

        tsl_writer *writer;
        tsl_reader *reader;
        OK(tsl_writer_open(path, &options, &writer, &why));
        OK(tsl_writer_add(writer, "dense", dense, &why));
        OK(tsl_writer_add(writer, "sparse", free_later(sparse), &why));
        OK(tsl_writer_commit(writer, &why));
        tsl_writer_free(writer);
        OK(tsl_reader_open(path, NULL, &reader, &why));
        for (int read = 0; read < 20; read++) {
            model_start(&m, whole.rank, whole.shape);
            tsl_slice *slice = model_slice_randomly(&m, &seed);
            OK(tsl_reader_read(reader, read % 2 ? "sparse" : "dense", slice, &array, &why));
            cr_assert_eq(tsl_array_is_sparse(array), read % 2);
            expect_modelled(array, &m, original);
            tsl_array_free(array);
            tsl_slice_free(slice);
        }
        tsl_reader_free(reader);
    }
}

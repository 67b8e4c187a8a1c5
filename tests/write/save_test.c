#include <sys/stat.h>

#include "base/checked.h"
#include "feed/stored.h"
#include "support/reading.h"
#include "support/writing.h"

enum { ROWS = 700, COLUMNS = 1001 }; /* Several bands, and too large to check in passing. */

static void write_large(const char *name)
{
    tsl_array *array;
    tsl_writer *writer;
    uint64_t seed = 4;
    OK(tsl_array_new(TSL_DTYPE_INT32, 2, SHAPE(ROWS, COLUMNS), &array, &why));
    int32_t *values = tsl_array_data(array);
    for (int i = 0; i < ROWS * COLUMNS; i++)
        values[i] = (int32_t)random_bits(&seed) >> i % 32;
    OK(tsl_writer_open(scratch_path(name), WRITING(), &writer, &why));
    OK(tsl_writer_add(writer, "large", array, &why));
    OK(tsl_writer_commit(writer, &why));
    tsl_writer_free(writer);
    tsl_array_free(array);
}

static tsl_reader *open_with(const char *name, tsl_open_options options)
{
    tsl_reader *reader;
    options.struct_size = sizeof options;
    OK(tsl_reader_open(scratch_path(name), &options, &reader, &why));
    return reader;
}

/* Takes the reader. */
static tsl_status save(tsl_reader *reader, const char *name, const tsl_write_options *options)
{
    tsl_status status = tsl_save(reader, scratch_path(name), options, &why);
    tsl_reader_free(reader);
    return status;
}

/* Takes the reader. */
static tsl_reader *partitioned(tsl_reader *reader, const char *name, int axis, int64_t parts)
{
    tsl_reader *result;
    OK(tsl_transform_partition(reader, CUT(name, axis, parts), &result, &why));
    tsl_reader_free(reader);
    return result;
}

static tsl_reader *extracted(const char *path, const char *name, const char *index, bool in_place)
{
    tsl_slice *slice;
    tsl_reader *result;
    tsl_reader *reader = open_noting(path, NULL);
    OK(tsl_slice_parse(index, &slice, &why));
    OK(tsl_transform_extract(reader, &(tsl_pick){name, NULL, slice}, 1, in_place, &result, &why));
    tsl_slice_free(slice);
    tsl_reader_free(reader);
    return result;
}

Test(save, a_large_tensor_survives_repartitioning_in_place_in_both_versions)
{
    write_large("first");
    OK(save_as(scratch_path("first"), "out", WRITING()));
    for (int round = 0; round < 4; round++) {
        tsl_reader *cut =
            partitioned(open_noting(scratch_path("out"), NULL), "*", round % 2, 3 + round);
        OK(save(cut, "out",
                round == 1 ? WRITING(AS_V1, .replace = true) : WRITING(AS_V2, .replace = true)));
        expect_same_checkpoint(scratch_path("out"), scratch_path("first"));
    }
    OK(save(partitioned(open_noting(scratch_path("out"), NULL), "*", 0, 1), "joined", WRITING()));
    expect_same_file(scratch_path("joined.index"), scratch_path("first.index"));
}

Test(save, the_output_does_not_depend_on_threads_or_memory)
{
    write_large("in");
    const tsl_open_options lean = {.threads = 1, .memory_budget = 64 * TSLI_KIB};
    const tsl_open_options ample = {.threads = 4, .map = true};
    OK(save(partitioned(open_with("in", lean), "*", 1, 7), "lean", WRITING(AS_V1)));
    OK(save(partitioned(open_with("in", ample), "*", 1, 7), "ample", WRITING(AS_V1)));
    expect_same_file(scratch_path("lean"), scratch_path("ample"));
}

Test(save, slices_that_were_asked_for_are_kept_with_a_note)
{
    OK(save(partitioned(open_noting(TF_FIXTURE("v2_strings"), NULL), "words", 1, 2), "out",
            WRITING()));
    NOTED("TensorFlow cannot rejoin tf-v2 slices of 'words' (string)");
    expect_same_checkpoint(scratch_path("out"), TF_FIXTURE("v2_strings"));
}

Test(save, damage_never_gains_a_fresh_checksum)
{
    write_large("in");
    OK(save_as(TF_FIXTURE("v2_basic"), "out", WRITING()));
    flip_bit(scratch_path("in.data-00000-of-00001"), 4 * ROWS * COLUMNS - 1);
    FAILS(save_as(scratch_path("in"), "out", WRITING(.replace = true)), TSL_ERR_CORRUPT, "'large'");
    FAILS(save_as(scratch_path("in"), "out", WRITING(AS_V1, .replace = true)), TSL_ERR_CORRUPT,
          "in.data-00000-of-00001");
    FAILS(save(extracted(scratch_path("in"), "large", ":2", false), "top", WRITING()),
          TSL_ERR_CORRUPT, "'large'");
    expect_same_checkpoint(scratch_path("out"), TF_FIXTURE("v2_basic"));
    cr_expect_eq(scratch_file_count(), 4);
}

Test(save, copying_unchecked_is_noted)
{
    write_large("in");
    OK(save(extracted(scratch_path("in"), "large", ":2", false), "top",
            WRITING(.allow_unchecked = true)));
    NOTED("part of a large stored slice was copied unchecked");
    OK(save(open_with("in", (tsl_open_options){.checksums = TSL_CHECKSUMS_NEVER}),
            "all.safetensors", WRITING()));
    NOTED("checksums are off");
}

Test(save, overflows_of_a_cast_are_counted_once_in_two_passes)
{
    tsl_writer *writer;
    tsl_reader *cast;
    OK(tsl_writer_open(scratch_path("in"), WRITING(), &writer, &why));
    add_ramp_piece(writer, "m", "-:-", 71);
    OK(tsl_writer_commit(writer, &why));
    tsl_writer_free(writer);
    tsl_reader *reader = open_noting(scratch_path("in"), NULL);
    OK(tsl_transform_cast(reader, &(tsl_cast_rule){"m", TSL_DTYPE_INT8}, 1, &cast, &why));
    tsl_reader_free(reader);
    OK(save(cast, "out", WRITING(AS_V1)));
    cr_expect_str_eq(notes_heard,
                     "3 values overflowed the range of the dtype, first in tensor 'm'\n");
}

Test(save, overlapping_slices_are_named)
{
    FAILS(save_as(TF_FIXTURE("v2_overlap"), "out", WRITING()), TSL_ERR_CONFLICT,
          "tensor 'rows': slices ");
    expect_scratch_files("");
}

Test(save, a_missing_shard_stops_the_copy_unless_the_loss_is_accepted)
{
    copy_file(TF_FIXTURE("v1_sharded-00000-of-00003"), scratch_path("in-00000-of-00003"));
    copy_file(TF_FIXTURE("v1_sharded-00002-of-00003"), scratch_path("in-00002-of-00003"));
    FAILS(save_as(scratch_path("in"), "out", WRITING()), TSL_ERR_INCOMPLETE,
          "in-00001-of-00003 is missing");
    OK(save(open_with("in", (tsl_open_options){.allow_missing_files = true}), "out", WRITING()));
    expect_stored_boxes(scratch_path("out"), "rows", "0,3:- 6,4:-");
}

Test(save, a_format_without_slices_refuses_or_skips_a_gap)
{
    FAILS(save_as(TF_FIXTURE("v2_gap"), "out.npz", WRITING()), TSL_ERR_INCOMPLETE, "[3:6, 0:6]");
    OK(save_as(TF_FIXTURE("v2_gap"), "out.npz", WRITING(.skip_unsupported = true)));
    NOTED("left out 'rows' (float32), which npz cannot hold: it has no gaps");
}

Test(save, a_format_for_one_dense_tensor_refuses_more_and_sparse_ones)
{
    FAILS(save_as(TF_FIXTURE("v2_sharded"), "out.npy", WRITING()), TSL_ERR_UNSUPPORTED,
          "holds one tensor, not 4");
    FAILS(save_as(TF_FIXTURE("v2_sparse"), "out.npy", WRITING()), TSL_ERR_UNSUPPORTED,
          TSLI_HINT_TO_DENSE);
    expect_scratch_files("");
}

Test(save, options_that_the_format_cannot_meet_are_refused)
{
    const char *from = TF_FIXTURE("v2_sharded");
    FAILS(save_as(from, "out.npz", WRITING(.max_shard_size = 1)), TSL_ERR_UNSUPPORTED, "one file");
    FAILS(save_as(from, "out.npz", WRITING(.write_state = true)), TSL_ERR_UNSUPPORTED,
          TSLI_HINT_NO_STATE);
    FAILS(save_as(from, "out", WRITING(.format = 99)), TSL_ERR_ARGUMENT, "99 is not a format");
}

Test(save, a_slice_of_a_sparse_tensor_keeps_its_position)
{
    OK(save(extracted(TF_FIXTURE("v2_sparse"), "x", "1:3", true), "out", WRITING()));
    expect_stored_boxes(scratch_path("out"), "x", "1,2:0,5");
    tsl_reader *reader = open_noting(scratch_path("out"), NULL);
    float values[2];
    OK(tsl_reader_read_into(reader, "x/values", NULL, TSL_DTYPE_NONE, values, sizeof values, &why));
    cr_expect(values[0] == 2 && values[1] == 3);
    tsl_reader_free(reader);
}

Test(save, a_tensor_named_like_a_part_of_a_sparse_one_is_refused)
{
    const tsl_rename_rule rules[] = {{"^matrix$", "vector/default_value"}};
    tsl_reader *reader = open_noting(TF_FIXTURE("v2_basic"), NULL);
    tsl_reader *sparse;
    tsl_reader *renamed;
    OK(tsl_transform_rename(reader, rules, 1, &renamed, &why));
    OK(tsl_transform_to_sparse(renamed, "vector", &sparse, &why));
    FAILS(save(sparse, "out", WRITING()), TSL_ERR_CONFLICT, "'vector/default_value'");
    tsl_reader_free(renamed);
    tsl_reader_free(reader);
}

Test(save, too_many_shards_are_refused_before_any_is_written)
{
    write_large("in");
    FAILS(save_as(scratch_path("in"), "out", WRITING(.max_shard_size = 4)), TSL_ERR_LIMIT,
          TSLI_HINT_SHARD_SIZE);
    cr_expect_eq(scratch_file_count(), 2);
}

Test(save, a_folder_or_a_pipe_is_never_replaced)
{
    const char *from = TF_FIXTURE("v1_basic");
    cr_assert_eq(mkdir(scratch_path("folder"), 0777), 0);
    cr_assert_eq(mkfifo(scratch_path("pipe"), 0666), 0);
    FAILS(save_as(from, "folder", WRITING(.replace = true)), TSL_ERR_ARGUMENT, "folder/model");
    FAILS(save_as(from, "pipe", WRITING(AS_V1, .replace = true)), TSL_ERR_ARGUMENT, "regular file");
    expect_scratch_files("folder pipe");
}

Test(save, a_dry_run_names_each_file_and_touches_nothing)
{
    OK(save_as(TF_FIXTURE("v2_gap"), "new/out",
               WRITING(.max_shard_size = 120, .on_plan = hear_note)));
    NOTED("write 'rows' float32 [10, 6] slice [6:10, :] to ");
    NOTED("new/out.data-00001-of-00002");
    expect_scratch_files("");
}

typedef struct follower {
    uint64_t stop_at;
    uint64_t done;
    uint64_t total;
} follower;

static bool follow(void *user, uint64_t done, uint64_t total)
{
    follower *self = user;
    *self = (follower){self->stop_at, done, total};
    return done < self->stop_at;
}

Test(save, progress_counts_the_bytes_and_can_cancel)
{
    follower seen = {.stop_at = 1};
    const tsl_write_options *options = WRITING(.on_progress = follow, .user = &seen);
    write_large("in");
    FAILS(save_as(scratch_path("in"), "out", options), TSL_ERR_CANCELLED, "");
    cr_expect_eq(scratch_file_count(), 2);
    seen.stop_at = UINT64_MAX;
    OK(save_as(scratch_path("in"), "out", options));
    cr_expect_eq(seen.total, 4 * ROWS * COLUMNS);
    cr_expect(seen.done <= seen.total && seen.done + TSLI_MIB > seen.total);
}

Test(save, a_sparse_default_stays_in_the_shard_of_its_shape)
{
    static const tsl_format formats[] = {TSL_FORMAT_TF_V2, TSL_FORMAT_TF_V1,
                                         TSL_FORMAT_SAFETENSORS};
    static const char *const outputs[][2] = {
        {"a", "a"}, {"b", "b"}, {"c.safetensors", "c.safetensors.index.json"}};
    tsl_array *sparse;
    OK(tsl_sparse_new(1, SHAPE(9), (tsl_span){TSL_DTYPE_INT64, SHAPE(3), 1},
                      (tsl_span){TSL_DTYPE_INT64, SHAPE(5), 1}, SHAPE(7), &sparse, &why));
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        tsl_writer *writer;
        OK(tsl_writer_open(scratch_path(outputs[i][0]),
                           WRITING(.format = formats[i], .max_shard_size = 8), &writer, &why));
        OK(tsl_writer_add(writer, "x", sparse, &why));
        OK(tsl_writer_commit(writer, &why));
        tsl_writer_free(writer);
        tsl_reader *reader = open_noting(scratch_path(outputs[i][1]), NULL);
        const tsl_tensor *x = tsl_reader_tensor(reader, 0);
        const char *shape_file = tsl_tensor_piece_file(tsl_tensor_part(x, 2), 0);
        cr_assert_str_neq(tsl_tensor_piece_file(tsl_tensor_part(x, 1), 0), shape_file);
        cr_assert_str_eq(tsl_tensor_piece_file(tsl_tensor_part(x, 3), 0), shape_file);
        tsl_reader_free(reader);
    }
    tsl_array_free(sparse);
}

Test(save, can_be_stopped_while_it_reads_no_file)
{
    /* A TensorProto of 2^40 strings, all "x". */
    static const char repeats[] = "\x08\x07\x12\x09\x12\x07\x08\x80\x80\x80\x80\x80\x20\x42\x01x";
    save_file(scratch_path("s.pb"), repeats, sizeof repeats - 1);
    FAILS(save_as(scratch_path("s.pb"), "out.npz", WRITING(.on_progress = stop_at_once)),
          TSL_ERR_CANCELLED, "cancelled");
    FAILS(save_as(scratch_path("s.pb"), "out", WRITING(.on_progress = stop_at_once)),
          TSL_ERR_CANCELLED, "cancelled");
    expect_scratch_files("s.pb");
}

Test(save, takes_skipped_variables_out_of_the_object_graph)
{
    tsl_reader *model = open_noting(TF_FIXTURE("saved_model"), NULL);
    tsl_reader *cast;
    OK(tsl_transform_cast(model, &(tsl_cast_rule){"bias*", TSL_DTYPE_COMPLEX128}, 1, &cast, &why));
    tsl_reader_free(model);
    OK(save(cast, "m.safetensors", WRITING(.skip_unsupported = true)));
    NOTED("at the initial value");

    /* A graph that named the lost variable would not come back from the metadata. */
    tsl_reader *result = open_noting(scratch_path("m.safetensors"), NULL);
    tensor_named(result, TSL_GRAPH_TENSOR);
    tsl_string key;
    tsl_string value;
    cr_assert(tsl_reader_metadata(result, 0, &key, &value));
    cr_expect_str_eq(key.data, "format");
    cr_expect_str_eq(value.data, "pt");
    OK(save(result, "m.tfrecord", WRITING()));
    NOTED("the object graph does not survive in tfrecord");
}

/* Fills each piece with its own number. */
static tsl_status resolve_cell(const tsl_tensor *tensor, size_t index, bool check,
                               tsli_resolved *out, tsl_error *err)
{
    static const int32_t numbers[] = {0, 1, 2};
    (void)tensor;
    (void)check;
    (void)err;
    out->piece.fill_value = &numbers[index];
    return TSL_SUCCESS;
}

Test(save, a_stored_grid_is_joined)
{
    static const tsli_provider_ops ops = {.resolve = resolve_cell};
    const tsli_stored stored = {.name = {"g", 1},
                                .dtype = TSL_DTYPE_INT32,
                                .rank = 1,
                                .shape = SHAPE(5),
                                .cell = SHAPE(2),
                                .path = "cells",
                                .ops = &ops};
    tsl_reader *reader;
    OK(tsli_catalog_new(&(tsli_settings){.threads = 1, .memory_budget = TSLI_MIB}, &reader, &why));
    reader->path = stored.path;
    OK(tsli_catalog_finish(reader, tsli_stored_add(reader, &stored, &why), &reader, &why));
    OK(tsl_save(reader, scratch_path("out"), WRITING(), &why));
    tsl_reader_free(reader);

    tsl_array *values;
    OK(tsl_reader_open(scratch_path("out"), NULL, &reader, &why));
    cr_expect_eq(tsl_tensor_piece_count(tsl_reader_tensor(reader, 0)), 1);
    OK(tsl_reader_read(reader, "g", NULL, &values, &why));
    cr_expect_arr_eq(tsl_array_data(values), ((int32_t[]){0, 0, 1, 1, 2}), 5 * sizeof(int32_t));
    tsl_array_free(values);
    tsl_reader_free(reader);
}

/* Writing sparse tensors with more entries than the memory budget holds. */
#include <stdio.h>
#include <stdlib.h>

#include "catalog/catalog.h"
#include "format/entry_lists.h"
#include "support/arrays.h"
#include "support/sparse_files.h"
#include "support/watched_storage.h"
#include "support/writing.h"
#include "transform/derive.h"

static const tsl_array *random_sparse(tsl_dtype dtype, int rank, const int64_t *shape,
                                      const void *background, uint64_t *seed)
{
    return sparse_form(random_mostly(dtype, rank, shape, background, seed), background);
}

/* About 2,000 entries. */
static const tsl_array *matrix(uint64_t *seed)
{
    return random_sparse(TSL_DTYPE_INT32, SHAPED(150, 40), NULL, seed);
}

/* A reader of one tensor, which is made from something of `source`. */
static const tsl_reader *only(const tsl_reader *source, const tsl_tensor *tensor)
{
    tsl_reader *reader;
    OK(tsli_catalog_derive(source, &reader, &why));
    return MADE(tsli_catalog_finish, reader, tsli_catalog_add(reader, tensor, &why));
}

/* The same entries, no longer as stored parts that a save would copy. */
static const tsl_reader *computed(const tsl_reader *reader)
{
    tsl_tensor copy;
    tsli_tensor_cut(reader->tensors, NULL, &copy);
    return only(reader, &copy);
}

static const char *new_path(const char *ending)
{
    static int count;
    char name[64];
    snprintf(name, sizeof name, "out%d%s", count++, ending);
    return scratch_path(name);
}

static const tsl_reader *saved(const tsl_reader *reader, const tsl_write_options *options)
{
    const char *path = new_path(options->format == TSL_FORMAT_SAFETENSORS ? ".safetensors" : "");
    OK(tsl_save(reader, path, options, &why));
    return reader_at(path);
}

static void expect_holds(const tsl_reader *reader, const tsl_array *want)
{
    cr_assert_eq(reader->count, 1);
    tsl_array *got;
    cr_assert_not_null(reader->tensors->sparse);
    OK(try_read_index(reader, reader->tensors->name.data, NULL, &got));
    cr_assert(arrays_equal(free_later(got), want));
}

static bool is_marked(const tsl_reader *reader, const char *indices)
{
    return tensor_named(reader, indices)->rows_ascend;
}

static void forbid_scratch_files(void)
{
    setenv("TMPDIR", scratch_path("no-such-folder"), 1);
}

#define AS_SAFETENSORS .format = TSL_FORMAT_SAFETENSORS

Test(sparse_writing, parts_hold_the_entries_in_every_format)
{
    static const tsl_format formats[] = {TSL_FORMAT_TF_V2, TSL_FORMAT_TF_V1, TSL_FORMAT_SAFETENSORS,
                                         TSL_FORMAT_NPZ, TSL_FORMAT_DCP};
    uint64_t seed = 1;
    for (int order = 0; order < STORED_ORDERS; order++) {
        const tsl_array *want =
            random_sparse(TSL_DTYPE_INT32, SHAPED(30, 7, 20), &(int32_t){order}, &seed);
        const tsl_reader *source = computed(stored_sparse(want, (stored_order)order, &seed));
        for (size_t i = 0; i < COUNT_OF(formats); i++)
            expect_holds(saved(source, WRITING(.format = formats[i])), want);
        expect_holds(saved(source, WRITING(AS_V2, .max_shard_size = 1000)), want);
    }
}

Test(sparse_writing, strings_are_measured_and_then_written)
{
    uint64_t seed = 2;
    const tsl_array *want = random_sparse(TSL_DTYPE_STRING, SHAPED(150, 40), NULL, &seed);
    const tsl_reader *source = computed(stored_sparse(want, SHUFFLED, &seed));
    expect_holds(saved(source, WRITING(AS_V2)), want);
    expect_holds(saved(source, WRITING(AS_V1)), want);
    expect_holds(saved(source, WRITING(.format = TSL_FORMAT_TENSOR_PROTO)), want);
}

Test(sparse_writing, every_layout_becomes_every_other)
{
    uint64_t seed = 3;
    const tsl_array *want = matrix(&seed);
    const tsl_reader *source = stored_sparse(want, SHUFFLED, &seed);
    for (int i = 0; i < 18; i++) {
        const tsl_format format = i < 9 ? TSL_FORMAT_SCIPY_NPZ : TSL_FORMAT_TORCH;
        const char *path = new_path("");
        OK(tsl_save(source, path, WRITING(.format = format, .sparse_layout = 1 + i % 3), &why));
        tsl_reader *first = open_noting(path, OPEN_OPTIONS(.memory_budget = TINY_BUDGET));
        expect_holds(saved(first, WRITING(.format = format, .sparse_layout = 1 + i / 3 % 3)), want);
        tsl_reader_free(first);
    }
}

Test(sparse_writing, too_many_rows_for_a_layout_are_refused_at_once)
{
    const int64_t rows[] = {(int64_t)1 << 55, INT64_MAX};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const tsl_array *tall = sparse_array_of(SHAPED(rows[i], 1), INT64S(5, 0), FLOATS(1), NULL);
        const tsl_reader *source = reader_holding("tall", "x", tall, NULL);
        cr_assert_neq(tsl_save(source, scratch_path("tall.npz"),
                               WRITING(.sparse_layout = TSL_LAYOUT_CSR), &why),
                      TSL_SUCCESS);
        cr_assert_not_null(strstr(why.message, "layout"), "%s", why.message);
        expect_scratch_files("");
    }
}

Test(sparse_writing, only_entries_out_of_order_need_a_scratch_file)
{
    uint64_t seed = 4;
    const tsl_array *want = matrix(&seed);
    const tsl_reader *sorted = computed(stored_sparse(want, IN_ORDER, &seed));
    const tsl_reader *shuffled = computed(stored_sparse(want, SHUFFLED, &seed));
    forbid_scratch_files();
    expect_holds(saved(sorted, WRITING(AS_V2)), want);
    const size_t files = scratch_file_count();
    FAILS(tsl_save(shuffled, new_path(""), WRITING(AS_V2), &why), TSL_ERR_IO, "TMPDIR");
    cr_assert_eq(scratch_file_count(), files);
}

Test(sparse_writing, an_overflow_is_counted_once)
{
    const tsl_array *large =
        sparse_array_of(SHAPED(9, 9), INT64S(1, 2, 3, 4, 8, 8), INT32S(1000, 2, 3000), NULL);
    const tsl_reader *cast = MADE(tsl_transform_cast, reader_holding("large", "x", large, NULL),
                                  LIST(tsl_cast_rule, {"x", TSL_DTYPE_INT8}));
    const tsl_format formats[] = {TSL_FORMAT_TF_V1, TSL_FORMAT_SCIPY_NPZ, TSL_FORMAT_TORCH};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        notes_heard[0] = '\0';
        saved(cast, WRITING(.format = formats[i]));
        NOTED("2 values overflowed");
    }
    notes_heard[0] = '\0';
    OK(tsl_save_ranks(MADE(tsl_transform_partition, cast, CUT("x", 0, 3)), new_path("-{}"), 3,
                      WRITING(), &why));
    NOTED("2 values overflowed");
}

Test(sparse_writing, lists_that_disagree_fail)
{
    const tsl_array *changes[] = {
        sparse_array_of(SHAPED(9), INT64S(1, 3), FLOATS(1, 2), NULL),
        sparse_array_of(SHAPED(9), INT64S(1), FLOATS(1), NULL),
        sparse_array_of(SHAPED(9), INT64S(1, 2, 3), FLOATS(1, 2, 3), NULL)};
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        tsl_array *sparse = sparse_array_of(SHAPED(9), INT64S(1, 2), FLOATS(1, 2), NULL);
        tsl_tensor tensor;
        tsli_tensor_of_array((tsl_string)LITERAL("x"), sparse, &tensor);
        tsli_arena arena = {0};
        tsli_scan scan = {.threads = 1, .memory_budget = TINY_BUDGET};
        const tsli_entry_lists *entries;
        tsl_array *list;
        OK(tsli_entry_lists_new(&arena, &tensor, &scan, &entries, &why));
        OK(tsli_feed_read_array(&entries->list[TSLI_LIST_INDICES], NULL, &scan, &list, &why));
        EXPECT_ARRAY(free_later(list), "[2, 1] [1, 2]");
        OK(tsl_array_copy(sparse, changes[i], &why));
        FAILS(tsli_feed_read_array(&entries->list[TSLI_LIST_VALUES], NULL, &scan, &list, &why),
              TSL_ERR_CORRUPT, "changed while");
        tsli_arena_clear(&arena);
    }
}

/* The mark of sorted entries */

Test(sparse_writing, stored_parts_keep_their_order_and_are_marked_only_if_sorted)
{
    uint64_t seed = 5;
    for (int order = 0; order < STORED_ORDERS; order++) {
        const tsl_reader *source = stored_sparse(matrix(&seed), (stored_order)order, &seed);
        const tsl_reader *copies[] = {
            saved(source, WRITING(AS_V2)), saved(source, WRITING(AS_V2, .max_shard_size = 5000)),
            saved(MADE(tsl_transform_partition, source, CUT("x", 1, 3)), WRITING(AS_V2)),
            saved(source, WRITING(AS_SAFETENSORS, .embed_checksums = true))};
        for (size_t i = 0; i < COUNT_OF(copies); i++) {
            cr_assert_eq(is_marked(copies[i], "x/indices"), order == IN_ORDER);
            tsl_array *got, *want;
            OK(try_read_index(copies[i], "x/values", NULL, &got));
            OK(try_read_index(source, "x/values", NULL, &want));
            expect_same_bits(free_later(got), free_later(want));
        }
        cr_assert(is_marked(saved(computed(source), WRITING(AS_V2)), "x/indices"));
        cr_assert_not(is_marked(saved(computed(source), WRITING(AS_SAFETENSORS)), "x/indices"));
    }
}

Test(sparse_writing, indices_edited_as_a_plain_tensor_lose_the_mark)
{
    uint64_t seed = 6;
    const tsl_reader *marked = saved(reader_holding("m", "x", matrix(&seed), NULL), WRITING(AS_V2));
    cr_assert(is_marked(marked, "x/indices"));
    const tsl_reader *part = only(marked, tensor_named(marked, "x/indices"));
    cr_assert_not(is_marked(saved(part, WRITING(AS_V2)), "x/indices"));

    const char *linked = new_path("");
    OK(tsl_link_merge(READERS(marked), false, linked, WRITING(), &why));
    cr_assert(is_marked(reader_at(linked), "x/indices"));
}

Test(sparse_writing, a_mark_says_nothing_of_values_with_another_checksum)
{
    uint64_t seed = 7;
    const char *path = new_path(".safetensors");
    OK(tsl_save(reader_holding("m", "x", matrix(&seed), NULL), path,
                WRITING(.embed_checksums = true), &why));
    cr_assert(is_marked(reader_at(path), "x/indices"));
    size_t size;
    uint8_t *bytes = load_file(path, &size);
    const size_t at = (size_t)((uint8_t *)memmem(bytes, size, "tsl_sorted", 10) - bytes);
    free(bytes);
    flip_bit(path, at + strlen("tsl_sorted\":\""));
    cr_assert_not(is_marked(reader_at(path), "x/indices"));
}

/* Cutting and joining */

Test(sparse_writing, a_partition_is_kept_as_extents)
{
    uint64_t seed = 8;
    const tsl_array *want = matrix(&seed);
    const tsl_reader *source = stored_sparse(want, SHUFFLED, &seed);
    const tsl_reader *cut = MADE(tsl_transform_partition, source, CUT("x", 0, 2));
    const tsl_reader *copy = saved(cut, WRITING(AS_V2));
    SAME_TEXT(pieces_text(copy, "x"), "0,75:0,40 75,75:0,40");
    expect_holds(copy, want);
    const tsl_reader *joined = MADE(tsl_transform_partition, copy, CUT("x", 0, 1));
    SAME_TEXT(pieces_text(saved(joined, WRITING(AS_V2)), "x"), "-:-");
    expect_holds(saved(cut, WRITING(AS_SAFETENSORS)), want);
    NOTED("did not cut 'x'");
}

Test(sparse_writing, shares_are_joined_by_a_copy_or_by_links)
{
    uint64_t seed = 9;
    for (int round = 0; round < 6; round++) {
        const tsl_array *want =
            round < 4 ? random_sparse(TSL_DTYPE_INT32, SHAPED(150, 40), &(int32_t){round}, &seed)
                      : sparse_array_of(SHAPED(9, 9), INT64S(4, 4), FLOATS(1), NULL);
        const tsl_reader *cut = MADE(tsl_transform_partition, stored_sparse(want, SHUFFLED, &seed),
                                     CUT("x", round % 2, 3 + round));
        const tsl_reader *shares[3];
        for (size_t i = 0; i < 3; i++)
            shares[(i + (size_t)round) % 3] =
                saved(MADE(tsl_transform_share, cut, i, 3), WRITING(AS_V2));
        expect_holds(saved(MADE(tsl_transform_merge, shares, 3, NULL), WRITING(AS_V2)), want);
        REFUSED(TSL_ERR_INCOMPLETE, "shares", tsl_transform_merge, shares, 2, NULL);

        const char *some = new_path(""), *all = new_path("");
        FAILS(tsl_link_merge(shares, 2, false, some, WRITING(), &why), TSL_ERR_INCOMPLETE,
              "shares");
        OK(tsl_link_merge(shares, 2, true, some, WRITING(), &why));
        OK(tsl_link_merge(READERS(shares[2], reader_at(some)), false, all, WRITING(), &why));
        expect_holds(reader_at(all), want);
        cr_assert_not(is_marked(reader_at(all), "x/indices"));
    }
}

static const tsl_reader *rank_reader(int index, const char *ending)
{
    char name[64];
    snprintf(name, sizeof name, "rank-%d%s", index, ending);
    return reader_at(scratch_path(name));
}

Test(sparse_writing, ranks_are_joined_in_any_order_and_a_missing_one_is_noticed)
{
    uint64_t seed = 10;
    for (int round = 0; round < 6; round++) {
        const tsl_array *want =
            random_sparse(TSL_DTYPE_INT32, SHAPED(70, 2, 40), &(int32_t){round % 2}, &seed);
        const tsl_reader *cut = MADE(tsl_transform_partition, stored_sparse(want, SHUFFLED, &seed),
                                     CUT("x", round % 3, 3));
        OK(tsl_save_ranks(cut, scratch_path("rank-{}.safetensors"), 3,
                          WRITING(.replace = true, .embed_checksums = round % 2), &why));
        const tsl_reader *ranks[3];
        for (int i = 0; i < 3; i++)
            ranks[2 - i] = rank_reader(i, ".safetensors");
        /* A copy of a rank's file still knows its place. */
        ranks[1] = saved(ranks[1], WRITING(AS_SAFETENSORS));
        const tsl_reader *merged = MADE(tsl_transform_merge, ranks, 3, NULL);
        expect_holds(saved(merged, WRITING(AS_SAFETENSORS)), want);
        REFUSED(TSL_ERR_INCOMPLETE, "a rank is missing", tsl_transform_merge, ranks, 2, NULL);
    }
}

Test(sparse_writing, the_entries_are_read_once_for_all_ranks)
{
    uint64_t seed = 11;
    const tsl_array *want = random_sparse(TSL_DTYPE_STRING, SHAPED(150, 40), NULL, &seed);
    const char *path = new_path("");
    OK(tsl_save(reader_holding("m", "x", want, NULL), path, WRITING(), &why));
    long bytes[2];
    for (int i = 0; i < 2; i++) {
        const int count = i == 0 ? 20 : 2;
        watched storage;
        watch(&storage);
        tsl_reader *source = open_noting(
            path, OPEN_OPTIONS(.storage = &storage.storage, .memory_budget = TINY_BUDGET));
        tsl_reader *cut;
        OK(tsl_transform_partition(source, CUT("x", 1, count), &cut, &why));
        OK(tsl_save_ranks(cut, scratch_path("rank-{}"), (size_t)count, WRITING(.replace = true),
                          &why));
        bytes[i] = storage.bytes;
        tsl_reader_free(cut);
        tsl_reader_free(source);
    }
    cr_assert_eq(bytes[0], bytes[1]);
    const tsl_merge_options columns = {
        .struct_size = sizeof columns, .concat = &(tsl_concat_rule){"x", 1}, .concat_count = 1};
    expect_holds(
        MADE(tsl_transform_merge, READERS(rank_reader(0, ""), rank_reader(1, "")), &columns), want);
}

/* Appending entries to a writer */

static tsl_writer_sparse *declare(tsl_writer *writer, tsl_dtype dtype, const int64_t *shape,
                                  const void *default_value)
{
    tsl_writer_sparse *sparse;
    OK(tsl_writer_declare_sparse(writer, (tsl_string)LITERAL("x"), dtype, 2, shape, default_value,
                                 &sparse, &why));
    return sparse;
}

Test(sparse_writing, entries_can_be_appended_in_any_order)
{
    static const tsl_format formats[] = {TSL_FORMAT_TF_V2, TSL_FORMAT_TF_V1, TSL_FORMAT_TF_V2,
                                         TSL_FORMAT_SAFETENSORS, TSL_FORMAT_SCIPY_NPZ};
    uint64_t seed = 12;
    for (size_t round = 0; round < 2 * COUNT_OF(formats); round++) {
        const tsl_dtype dtype = round < 4 ? TSL_DTYPE_STRING : TSL_DTYPE_INT32;
        const void *background = round == 4 || round == 7 ? &(int32_t){7} : NULL;
        const tsl_array *want = random_sparse(dtype, SHAPED(300, 40), background, &seed);
        tsl_array *indices, *values;
        OK(tsl_sparse_entries(want, &indices, &values, &why));
        const int64_t *index = tsl_array_data(free_later(indices));
        const char *value = tsl_array_data(free_later(values));
        const size_t count = (size_t)tsl_array_size(values);

        const char *path = new_path(round / 2 == 3 ? ".safetensors" : "");
        tsl_writer *writer;
        OK(tsl_writer_open(path, WRITING(.format = formats[round / 2], .embed_checksums = true),
                           &writer, &why));
        tsl_writer_sparse *sparse = declare(writer, dtype, tsl_array_shape(want), background);
        for (size_t done = 0, size; done < count; done += size) {
            size =
                (size_t)random_below(&seed, count - done < 50 ? (int64_t)(count - done) + 1 : 50);
            const size_t at = round % 2 ? count - done - size : done;
            OK(tsl_writer_append_entries(
                sparse, (tsl_span){TSL_DTYPE_INT64, index + 2 * at, 2 * size},
                (tsl_span){dtype, value + at * tsl_dtype_size(dtype), size}, &why));
        }
        OK(tsl_writer_commit(writer, &why));
        tsl_writer_free(writer);
        expect_holds(reader_at(path), want);
        if (round / 2 == 2 || round / 2 == 3)
            cr_assert(is_marked(reader_at(path), "x/indices"));
    }
}

Test(sparse_writing, bad_entries_are_named)
{
    tsl_writer *writer;
    OK(tsl_writer_open(scratch_path("out"), WRITING(), &writer, &why));
    tsl_writer_sparse *sparse = declare(writer, TSL_DTYPE_FLOAT32, SHAPE(4, 5), NULL);
    FAILS(tsl_writer_append_entries(sparse, INT64S(0, 0, 4, 1), FLOATS(1, 2), &why), TSL_ERR_RANGE,
          "tensor 'x': the entry at [4, 1]");
    FAILS(tsl_writer_append_entries(sparse, INT64S(0, 0, 1), FLOATS(1, 2), &why), TSL_ERR_MISMATCH,
          "2 coordinates each");
    FAILS(tsl_writer_append_entries(sparse, INT32S(0, 0), FLOATS(1), &why), TSL_ERR_MISMATCH,
          "int64");
    FAILS(tsl_writer_append_entries(sparse, INT64S(0, 0), INT32S(1), &why), TSL_ERR_MISMATCH,
          "float32");
    tsl_writer_piece *piece;
    FAILS(declare_matrix(writer, "x", TSL_DTYPE_FLOAT32, 4, 5, NULL, &piece), TSL_ERR_CONFLICT,
          "declared twice");
    OK(tsl_writer_append_entries(sparse, INT64S(3, 2, 0, 0, 3, 2), FLOATS(1, 2, 3), &why));
    FAILS(tsl_writer_commit(writer, &why), TSL_ERR_CONFLICT, "the coordinates [3, 2]");
    tsl_writer_free(writer);
    expect_scratch_files("");
}

Test(sparse_writing, a_writer_with_no_room_for_scratch_files_leaves_nothing)
{
    tsl_writer *writer;
    OK(tsl_writer_open(scratch_path("out"), WRITING(), &writer, &why));
    forbid_scratch_files();
    tsl_writer_sparse *sparse = declare(writer, TSL_DTYPE_FLOAT32, SHAPE(1000000, 1), NULL);
    tsl_status status = TSL_SUCCESS;
    for (int64_t row = 0; status == TSL_SUCCESS && row < 1000000; row++)
        status = tsl_writer_append_entries(sparse, INT64S(row, 0), FLOATS(1), &why);
    FAILS(status, TSL_ERR_IO, "TMPDIR");
    FAILS(tsl_writer_commit(writer, &why), TSL_ERR_IO, "tensor 'x'");
    tsl_writer_free(writer);
    expect_scratch_files("");
}

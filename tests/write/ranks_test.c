/* One output for each rank, and the merge that puts their slices back. */
#include <stdio.h>

#include "support/transforms.h"
#include "support/watched_storage.h"
#include "support/writing.h"

static const char *rank_path(size_t index, const char *ending)
{
    char name[64];
    snprintf(name, sizeof name, "rank-%zu%s", index, ending);
    return scratch_path(name);
}

/* Its matrix is [6, 5], with 0 to 29 in it, and its cube [3, 4, 5]. */
static const tsl_reader *numbers(const tsl_reader *basic)
{
    return MADE(tsl_transform_select, basic, NO_PATTERNS, PATTERNS("words"));
}

static const tsl_reader *cut_in(const tsl_reader *reader, int64_t count)
{
    return MADE(tsl_transform_partition, reader,
                LIST(tsl_partition_rule, {"matrix", 1, count}, {"cube", 0, count}));
}

static const tsl_reader *rank_reader(size_t index)
{
    return reader_at(rank_path(index, ".safetensors"));
}

static void save_ranks(const tsl_reader *reader, size_t count, const tsl_write_options *options)
{
    OK(tsl_save_ranks(cut_in(reader, (int64_t)count), scratch_path("rank-{}.safetensors"), count,
                      options, &why));
}

Test(ranks, slices_come_back_bit_for_bit_in_any_order)
{
    const tsl_reader *source = numbers(reader_at(TF_FIXTURE("v2_basic")));
    OK(tsl_save(source, scratch_path("wanted.npz"), WRITING(), &why));
    uint64_t seed = 14;
    /* From 4 on, some ranks get nothing of the cube. Checksums take the way through a spool. */
    for (size_t round = 2; round < 16; round++) {
        size_t count = round / 2;
        save_ranks(source, count, WRITING(.replace = true, .embed_checksums = round % 2));
        const tsl_reader *ranks[8] = {0};
        for (size_t i = 0; i < count; i++) {
            size_t place = (size_t)random_below(&seed, (int64_t)i + 1);
            ranks[i] = ranks[place];
            ranks[place] = rank_reader(i);
        }
        OK(tsl_save(MADE(tsl_transform_merge, ranks, count, NULL), scratch_path("merged.npz"),
                    WRITING(.replace = true), &why));
        expect_same_checkpoint(scratch_path("merged.npz"), scratch_path("wanted.npz"));
    }
}

Test(ranks, every_missing_rank_is_noticed)
{
    save_ranks(numbers(reader_at(TF_FIXTURE("v2_basic"))), 3, WRITING());
    for (size_t i = 0; i < 3; i++)
        REFUSED(TSL_ERR_INCOMPLETE, "a rank is missing", tsl_transform_merge,
                READERS(rank_reader(i), rank_reader((i + 1) % 3)), NULL);
}

Test(ranks, a_file_alone_and_under_concat_is_plain)
{
    const tsl_reader *source = numbers(reader_at(TF_FIXTURE("v2_basic")));
    save_ranks(source, 3, WRITING());
    SAME_TEXT(values_text(rank_reader(1), "matrix", NULL),
              values_text(source, "matrix", ":, part(1, 3)"));
    const tsl_merge_options options = {.struct_size = sizeof options,
                                       .concat = (tsl_concat_rule[]){{"matrix", 1}, {"cube", 0}},
                                       .concat_count = 2};
    const tsl_reader *joined =
        MADE(tsl_transform_merge, READERS(rank_reader(2), rank_reader(0)), &options);
    SAME_TEXT(values_text(joined, "matrix", NULL), values_text(source, "matrix", ":, [4, 0, 1]"));
}

Test(ranks, the_source_is_read_once_in_any_format)
{
    watched disk;
    watch(&disk);
    const tsl_open_options options = {.struct_size = sizeof options, .storage = &disk.storage};
    tsl_reader *reader;
    OK(tsl_reader_open(TF_FIXTURE("v2_basic"), &options, &reader, &why));
    const tsl_reader *cut = cut_in(numbers(reader), 3);
    const char *const patterns[] = {"rank-{}.safetensors", "rank-{}.npz", "rank-{}"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        disk.bytes = 0;
        OK(tsl_save_ranks(cut, scratch_path(patterns[i]), 3, WRITING(), &why));
        cr_expect_leq(disk.bytes, 480 + 120 + 4 + 56, "%s took %ld", patterns[i], (long)disk.bytes);
        const tsl_reader *last = reader_at(rank_path(2, patterns[i] + strlen("rank-{}")));
        SAME_TEXT(values_text(last, "matrix", NULL), values_text(reader, "matrix", ":, 4:"));
        SAME_TEXT(values_text(last, "vector", NULL), values_text(reader, "vector", NULL));
    }
    NOTED("npz cannot record where");
    tsl_reader_free(reader);
}

Test(ranks, nothing_is_written_unless_all_can_be)
{
    const tsl_reader *cut = cut_in(numbers(reader_at(TF_FIXTURE("v2_basic"))), 2);
    const char *pattern = scratch_path("rank-{}.safetensors");
    FAILS(tsl_save_ranks(cut, pattern, 4, WRITING(), &why), TSL_ERR_MISMATCH, "cut into 2 slices");
    FAILS(tsl_save_ranks(cut, pattern, 0, WRITING(), &why), TSL_ERR_ARGUMENT, "not 0");
    FAILS(tsl_save_ranks(cut, scratch_path("one"), 2, WRITING(), &why), TSL_ERR_ARGUMENT, "no {}");
    save_file(rank_path(1, ".safetensors"), "x", 1);
    FAILS(tsl_save_ranks(cut, pattern, 2, WRITING(), &why), TSL_ERR_EXISTS, "rank-1");
    expect_scratch_files("rank-1.safetensors");
}

Test(ranks, a_place_survives_a_cast_but_not_a_slice)
{
    const tsl_reader *source = reader_holding("source", "v", VECTOR(FLOAT32, 1, 2, 3, 4), NULL);
    const tsl_reader *cut = MADE(tsl_transform_partition, source, CUT("v", 0, 2));
    const tsl_reader *first = MADE(tsl_transform_rank, cut, 0, 2);
    const tsl_reader *second = MADE(tsl_transform_rank, cut, 1, 2);
    const tsl_reader *wide =
        MADE(tsl_transform_cast, second, LIST(tsl_cast_rule, {NULL, TSL_DTYPE_FLOAT64}));
    REFUSED(TSL_ERR_INCOMPLETE, "[0:2]", tsl_transform_merge, READERS(wide), NULL);
    const tsl_reader *reversed =
        MADE(tsl_transform_extract, second,
             LIST(tsl_pick, {.pattern = "v", .slice = parsed_slice("::-1")}), false);
    REFUSED(TSL_ERR_MISMATCH, "[2]", tsl_transform_merge, READERS(first, reversed), NULL);
    REFUSED(TSL_ERR_RANGE, "no rank 2 of 2", tsl_transform_rank, cut, 2, 2);
}

static const tsl_reader *described_as(const char *name, const tsl_array *values, const char *text)
{
    const tsl_reader *reader =
        MADE(tsl_transform_set_metadata, reader_holding(name, "v", values, NULL),
             (tsl_string){"DCP_SHARDING_INFO", 17}, (tsl_string){text, strlen(text)});
    OK(tsl_save(reader, scratch_path(name), WRITING(.replace = true), &why));
    return reader_at(scratch_path(name));
}

Test(ranks, places_need_no_full_shape_but_must_make_sense)
{
    const tsl_reader *head =
        described_as("a.safetensors", VECTOR(INT32, 1, 2), "{\"v\": {\"saved_offsets\": [0]}}");
    const tsl_reader *tail =
        described_as("b.safetensors", VECTOR(INT32, 3), "{\"v\": {\"saved_offsets\": [2]}}");
    SAME_TEXT(values_text(MADE(tsl_transform_merge, READERS(tail, head), NULL), "v", NULL),
              "[1, 2, 3]");

    const char *const bad[] = {"{\"v\": {\"saved_offsets\": [2, 0]}}",
                               "{\"v\": {\"saved_offsets\": [-2]}}",
                               "{\"v\": 2}",
                               "{\"v\": {\"saved_offsets\": [9223372036854775807]}}",
                               "{\"v\": {\"saved_offsets\": [2]}",
                               "{\"v\": {\"saved_offsets\": [2], \"full_shape\": [2]}}"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        tail = described_as("b.safetensors", VECTOR(INT32, 3), bad[i]);
        REFUSED(TSL_ERR_MISMATCH, "concatenate", tsl_transform_merge, READERS(tail, head), NULL);
    }
}

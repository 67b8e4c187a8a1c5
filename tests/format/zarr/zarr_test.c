/* Reading Zarr: what zarr-python wrote, what is damaged, and what we lack. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "codec/codec.h"
#include "format/zarr/folders.h"

/* Saves the array "a", of two elements in one chunk. Later members replace earlier ones. */
static void put_version_2(const char *members)
{
    char text[1024];
    snprintf(text, sizeof text,
             "{\"zarr_format\": 2, \"shape\": [2], \"chunks\": [2], \"dtype\": \"<i2\", "
             "\"order\": \"C\", %s}",
             members);
    put_text("a/.zarray", text);
}

static void put_version_3(const char *members)
{
    char text[2048];
    snprintf(text, sizeof text,
             "{\"zarr_format\": 3, \"node_type\": \"array\", \"shape\": [2], \"data_type\": "
             "\"int16\", \"chunk_grid\": {\"name\": \"regular\", \"configuration\": "
             "{\"chunk_shape\": [2]}}, \"chunk_key_encoding\": \"default\", \"codecs\": "
             "[\"bytes\"], %s}",
             members);
    put_text("a/zarr.json", text);
}

#define SHARDED(settings)                                                         \
    "{\"name\": \"sharding_indexed\", \"configuration\": {\"chunk_shape\": [1], " \
    "\"codecs\": [\"bytes\"], \"index_codecs\": [\"bytes\"], " settings "}}"

static void expect_slices(const tsl_reader *reader, const char *name)
{
    expect_counting(reader, name, ":");
    expect_counting(reader, name, "1:, 2:4");
    expect_counting(reader, name, "::-2, -1");
}

Test(zarr, version_2_reads_in_either_order_and_with_either_separator)
{
    const tsl_reader *reader = reader_at(zarr_path("v2.zarr"));
    cr_expect_eq(tsl_reader_format(reader), TSL_FORMAT_ZARR);
    SAME_TEXT(names_text(reader), "blosc fortran inner/nested plain");
    expect_slices(reader, "plain");
    expect_slices(reader, "fortran");
    expect_slices(reader, "inner/nested");
    if (!tsli_codec_get(TSLI_CODEC_BLOSC)->missing_library)
        expect_slices(reader, "blosc");
    else
        FAILS(try_read_index(reader, "blosc", NULL, NULL), TSL_ERR_UNSUPPORTED, "install libblosc");
}

Test(zarr, version_3_reads_through_its_codecs_and_shards)
{
    const tsl_reader *reader = reader_at(zarr_path("v3.zarr"));
    expect_slices(reader, "transposed");
    expect_slices(reader, "sharded");
    expect_slices(reader, "index_first");
    SAME_TEXT(values_text(reader, "scalar", NULL), "[42]");
    SAME_TEXT(values_text(reader, "partly", NULL), "[-7, 1, -7, -7, -7, -7]");
    OK(tsl_reader_verify(reader, NULL, NULL, NULL, &why));
}

Test(zarr, a_lone_array_is_named_for_its_folder)
{
    copy_zarr_folder("v2.zarr/plain", "w.zarr");
    const char *spellings[] = {"w.zarr", "w.zarr/", "w.zarr/.", "w.zarr/.zarray"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        SAME_TEXT(names_text(reader_at(scratch_path(spellings[i]))), "w");
}

Test(zarr, groups_need_no_metadata_but_never_hide_another_checkpoint)
{
    copy_zarr_folder("v2.zarr/plain", "top/a/b");
    SAME_TEXT(names_text(reader_at(scratch_path("top"))), "a/b");
    copy_file(sample_path("matrix.npy"), scratch_path("top/matrix.npy"));
    SAME_TEXT(names_text(reader_at(scratch_path("top"))), "matrix");
}

Test(zarr, fill_values_keep_every_bit)
{
    static const struct {
        const char *dtype, *fill, *bytes;
    } cases[] = {
        {"uint64", "18446744073709551614", "\xfe\xff\xff\xff\xff\xff\xff\xff"},
        {"int16", "-2.0", "\xfe\xff"},
        {"int16", "null", "\0\0"},
        {"bool", "true", "\x01"},
        {"float32", "\"0x7fc00001\"", "\x01\0\xc0\x7f"},
        {"float32", "NaN", "\0\0\xc0\x7f"},
        {"float16", "\"-Infinity\"", "\0\xfc"},
        {"bfloat16", "1.5", "\xc0\x3f"},
        {"complex64", "[1, \"Infinity\"]", "\0\0\x80\x3f\0\0\x80\x7f"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char members[128];
        snprintf(members, sizeof members, "\"data_type\": \"%s\", \"fill_value\": %s",
                 cases[i].dtype, cases[i].fill);
        put_version_3(members);
        tsl_array *array;
        OK(try_read_index(reader_at(scratch_path("a")), "a", "1", &array));
        cr_expect_arr_eq(tsl_array_data(array), cases[i].bytes,
                         tsl_dtype_size(tsl_array_dtype(array)), "%s", members);
        tsl_array_free(array);
    }
}

typedef struct refusal {
    const char *members;
    tsl_status status;
    const char *words;
} refusal;

static void expect_refusals(void (*put)(const char *), const refusal *cases, size_t count)
{
    copy_zarr_folder("v2.zarr/plain", "intact");
    for (size_t i = 0; i < count; i++) {
        put(cases[i].members);
        FAILS(try_tensor("", "a"), cases[i].status, cases[i].words);
        OK(try_tensor("", "intact"));
    }
}

Test(zarr, bad_metadata_of_version_2_fails_only_its_array)
{
    static const refusal cases[] = {
        {"\"dtype\": \"<U5\"", TSL_ERR_UNSUPPORTED, "dtype '<U5'"},
        {"\"dtype\": [[\"x\", \"<f4\"]]", TSL_ERR_UNSUPPORTED, "has fields"},
        {"\"filters\": [{\"id\": \"delta\"}]", TSL_ERR_UNSUPPORTED, "filter 'delta'"},
        {"\"compressor\": {\"id\": \"lzma\"}", TSL_ERR_UNSUPPORTED, "codec 'lzma'"},
        {"\"zarr_format\": 4", TSL_ERR_UNSUPPORTED, "version '4'"},
        {"\"order\": \"K\"", TSL_ERR_CORRUPT, ".zarray: its order"},
        {"\"shape\": [-1]", TSL_ERR_CORRUPT, "its shape"},
        {"\"chunks\": [0]", TSL_ERR_CORRUPT, "chunk shape"},
        {"\"chunks\": [1, 1]", TSL_ERR_CORRUPT, "chunk shape"},
        {"\"dimension_separator\": \"/../\"", TSL_ERR_CORRUPT, "separator"},
        {"\"fill_value\": 32768", TSL_ERR_CORRUPT, "fill value"},
        {"\"fill_value\": 1.5", TSL_ERR_CORRUPT, "fill value"},
        {"\"shape\": [1000000000000000]", TSL_ERR_UNSUPPORTED, "chunks, and the limit is"},
        {"\"chunks\": [9000000000000000000]", TSL_ERR_UNSUPPORTED, "its chunks"},
        {"oops", TSL_ERR_CORRUPT, "invalid JSON"},
    };
    expect_refusals(put_version_2, cases, COUNT_OF(cases));
}

Test(zarr, bad_metadata_of_version_3_fails_only_its_array)
{
    static const refusal cases[] = {
        {"\"data_type\": \"string\"", TSL_ERR_UNSUPPORTED, "dtype 'string'"},
        {"\"novelty\": {}", TSL_ERR_UNSUPPORTED, "extension 'novelty'"},
        {"\"storage_transformers\": [\"x\"]", TSL_ERR_UNSUPPORTED, "transformer 'x'"},
        {"\"chunk_grid\": \"rectilinear\"", TSL_ERR_UNSUPPORTED, "grid 'rectilinear'"},
        {"\"chunk_key_encoding\": \"hashed\"", TSL_ERR_UNSUPPORTED, "encoding 'hashed'"},
        {"\"codecs\": [\"scale\", \"bytes\"]", TSL_ERR_UNSUPPORTED, "codec 'scale'"},
        {"\"codecs\": []", TSL_ERR_CORRUPT, "list of codecs"},
        {"\"codecs\": [\"bytes\", \"gzip\", \"gzip\", \"gzip\", \"gzip\", \"gzip\"]",
         TSL_ERR_UNSUPPORTED, "more than 4"},
        {"\"codecs\": [{\"name\": \"transpose\", \"configuration\": {\"order\": [1]}}]",
         TSL_ERR_CORRUPT, "order of axes"},
        {"\"codecs\": [" SHARDED("\"chunk_shape\": [3]") "]", TSL_ERR_CORRUPT, "evenly"},
        {"\"codecs\": [" SHARDED("\"x\": 0") ", \"zstd\"]", TSL_ERR_UNSUPPORTED, "whole shards"},
        {"\"codecs\": [" SHARDED("\"codecs\": [" SHARDED("\"x\": 0") "]") "]", TSL_ERR_UNSUPPORTED,
         "shards within shards"},
        {"\"codecs\": [" SHARDED("\"index_codecs\": [\"bytes\", \"gzip\"]") "]",
         TSL_ERR_UNSUPPORTED, "index codec 'gzip'"},
        {"\"data_type\": \"float32\", \"fill_value\": \"0x7f\"", TSL_ERR_CORRUPT, "fill value"},
    };
    expect_refusals(put_version_3, cases, COUNT_OF(cases));
}

Test(zarr, a_chunk_of_the_wrong_size_is_damage_even_to_a_small_read)
{
    const char *path = copy_zarr_folder("v3.zarr/scalar", "a");
    copy_file(zarr_path("v3.zarr/checked/c/0"), scratch_path("a/c"));
    FAILS(try_tensor("a", "a"), TSL_ERR_CORRUPT, "outgrows its declared size");

    cr_assert_eq(unlink(scratch_path("a/zarr.json")), 0);
    copy_file(zarr_path("v3.zarr/checked/c/0"), scratch_path("a/0"));
    put_version_2("\"compressor\": {\"id\": \"zstd\"}");
    FAILS(try_read_index(reader_at(path), "a", "0", NULL), TSL_ERR_CORRUPT, "outgrows");
    put_version_2("\"compressor\": null");
    FAILS(try_read_index(reader_at(path), "a", "0", NULL), TSL_ERR_CORRUPT, "dtype need 4");
}

Test(zarr, a_zstd_checksum_counts_where_the_metadata_promises_one)
{
    const tsl_reader *reader = reader_at(copy_zarr_folder("v3.zarr", "g"));
    bool checked;
    OK(tsl_tensor_verify_piece(tensor_named(reader, "scalar"), 0, &checked, &why));
    cr_expect_not(checked);
    OK(tsl_tensor_verify_piece(tensor_named(reader, "checked"), 0, &checked, &why));
    cr_expect(checked);
    size_t size;
    free(load_file(scratch_path("g/checked/c/0"), &size));
    flip_bit(scratch_path("g/checked/c/0"), size - 1);
    FAILS(try_read_index(reader, "checked", "0", NULL), TSL_ERR_CORRUPT, "checked/c/0 is damaged");
}

Test(zarr, a_damaged_shard_is_named)
{
    copy_zarr_folder("v3.zarr/index_first", "b");
    flip_bit(scratch_path("b/c/0/0"), 3);
    FAILS(try_tensor("b", "b"), TSL_ERR_CORRUPT, "index of a shard fails its checksum");
    put_text("b/c/0/0", "short");
    FAILS(try_tensor("b", "b"), TSL_ERR_CORRUPT, "c/0/0 is cut short");

    put_version_3("\"codecs\": [" SHARDED("\"x\": 0") "]");
    put_bytes("a/c/0", (uint64_t[]){0, 2, 31, 2}, 32);
    FAILS(try_tensor("a", "a"), TSL_ERR_CORRUPT, "lies outside its shard");
}

Test(zarr, only_a_chunk_that_is_certainly_absent_is_filled)
{
    server s;
    start_server(&s, true);
    tsl_reader *reader = open_noting(zarr_path("v3.zarr"), OPEN_OPTIONS(.storage = &s.storage));
    const int errors[] = {EACCES, ETIMEDOUT};
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        s.refusal = errors[i];
        s.refused = "partly/c/1";
        FAILS(try_read_index(reader, "partly", NULL, NULL), TSL_ERR_IO, "partly/c/1");
        s.refused = "scalar/c";
        FAILS(try_read_index(reader, "scalar", NULL, NULL), TSL_ERR_IO, "scalar/c");
    }
    s.refused = NULL;
    SAME_TEXT(values_text(reader, "partly", NULL), "[-7, 1, -7, -7, -7, -7]");
    tsl_reader_free(reader);

    s.refused = "scalar/zarr.json";
    FAILS(try_open_noting(zarr_path("v3.zarr"), OPEN_OPTIONS(.storage = &s.storage), &reader),
          TSL_ERR_IO, "scalar/zarr.json");

    put_version_2("\"fill_value\": 0");
    cr_assert_eq(symlink("not-fetched", scratch_path("a/0")), 0);
    FAILS(try_tensor("a", "a"), TSL_ERR_NOT_FOUND, "a link to a file that is missing");
}

Test(zarr, chunks_that_cannot_be_reached_are_not_filled)
{
    const tsl_reader *reader = reader_at(copy_zarr_folder("v3.zarr", "g"));
    cr_assert_eq(rename(scratch_path("g/partly/c"), scratch_path("chunks")), 0);
    cr_assert_eq(symlink("../../mounted", scratch_path("g/partly/c")), 0);
    FAILS(try_read_index(reader, "partly", NULL, NULL), TSL_ERR_NOT_FOUND,
          "g/partly/c should be a folder of chunks");
    cr_assert_eq(rename(scratch_path("g"), scratch_path("moved")), 0);
    FAILS(try_read_index(reader, "partly", NULL, NULL), TSL_ERR_NOT_FOUND, "g/partly has gone");

    cr_assert_eq(rename(scratch_path("moved"), scratch_path("g")), 0);
    cr_assert_eq(rename(scratch_path("chunks"), scratch_path("mounted")), 0);
    SAME_TEXT(values_text(reader, "partly", NULL), "[-7, 1, -7, -7, -7, -7]");
}

Test(zarr, one_element_of_ten_million_chunks_opens_one_chunk)
{
    put_version_2("\"shape\": [10000, 2000], \"chunks\": [1, 2]");
    put_bytes("a/9876.543", (int16_t[]){5, 6}, 4);
    server s;
    start_server(&s, true);
    tsl_reader *reader = open_noting(scratch_path("a"), OPEN_OPTIONS(.storage = &s.storage));
    cr_expect_eq(tsl_tensor_piece_count(tensor_named(reader, "a")), 10000000);
    cr_expect_lt(s.opens, 20);
    s.opens = 0;
    SAME_TEXT(values_text(reader, "a", "9876, 1087"), "[6]");
    cr_expect_eq(s.opens, 1);
    tsl_reader_free(reader);
}

Test(zarr, a_shard_is_opened_once_for_all_its_chunks)
{
    put_version_3("\"shape\": [400], \"fill_value\": 3, \"codecs\": [" SHARDED("\"x\": 0") "]");
    put_bytes("a/c/199", (uint64_t[]){7, 0, 2, UINT64_MAX, UINT64_MAX}, 40);
    server s;
    start_server(&s, true);
    tsl_reader *reader = open_noting(scratch_path("a"), OPEN_OPTIONS(.storage = &s.storage));
    s.opens = 0;
    SAME_TEXT(values_text(reader, "a", "396:"), "[3, 3, 7, 3]");
    cr_expect_eq(s.opens, 2);
    /* Reading the others makes it forget those two. */
    OK(try_read_index(reader, "a", ":396", NULL));
    s.opens = 0;
    SAME_TEXT(values_text(reader, "a", "396:"), "[3, 3, 7, 3]");
    cr_expect_eq(s.opens, 2);
    tsl_reader_free(reader);
}

Test(zarr, consolidated_metadata_stands_in_for_a_listing)
{
    server s;
    start_server(&s, false);
    const tsl_open_options *options = OPEN_OPTIONS(.storage = &s.storage);
    const char *const places[][2] = {
        {"v2.zarr", "inner/nested"}, {"v3.zarr", "sharded"}, {"v2.zarr/plain", "plain"}};
    tsl_reader *reader;
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        reader = open_noting(zarr_path(places[i][0]), options);
        expect_slices(reader, places[i][1]);
        tsl_reader_free(reader);
    }
    FAILS(try_open_noting(zarr_path("v2.zarr/inner"), options, &reader), TSL_ERR_UNSUPPORTED,
          "name one of its arrays");
    put_text("g/.zmetadata", "{\"metadata\": {\"../a/.zarray\": {}}}");
    FAILS(try_open_noting(scratch_path("g"), options, &reader), TSL_ERR_CORRUPT,
          "outside its folder");
}

Test(zarr, a_cycle_of_links_is_refused)
{
    put_text("g/inner/.zgroup", "{}");
    put_text("g/.zgroup", "{}");
    cr_assert_eq(symlink("..", scratch_path("g/inner/up")), 0);
    FAILS(try_scratch("g"), TSL_ERR_CORRUPT, "g/inner/up is a link back to");
}

Test(zarr, chunks_are_counted_up_to_the_limits)
{
    put_version_3("\"shape\": [2000000000]");
    OK(try_read_index(reader_at(scratch_path("a")), "a", ":0", NULL));
    put_version_3("\"shape\": [2000000001]");
    FAILS(try_tensor("a", "a"), TSL_ERR_UNSUPPORTED, "1000000001 chunks");
    for (int extra = 0; extra <= 1; extra++) {
        char members[512];
        snprintf(
            members, sizeof members,
            "\"chunk_grid\": {\"name\": \"regular\", \"configuration\": {\"chunk_shape\": [%d]}}, "
            "\"fill_value\": 0, \"codecs\": [" SHARDED("\"x\": 0") "]",
            TSL_MAX_ZARR_CHUNKS_PER_SHARD + extra);
        put_version_3(members);
        if (extra == 0)
            OK(try_tensor("a", "a"));
        else
            FAILS(try_tensor("a", "a"), TSL_ERR_UNSUPPORTED, "16777216 chunks");
    }
}

Test(zarr, folders_nest_only_up_to_the_limit)
{
    char path[2 * TSL_MAX_ZARR_DEPTH + 4] = "g";
    char *end = path + 1;
    for (int depth = 0; depth < TSL_MAX_ZARR_DEPTH; depth++)
        end = stpcpy(end, "/a");
    put_text("g/.zgroup", "{}");
    copy_zarr_folder("v2.zarr/plain", path);
    OK(try_scratch("g"));
    memcpy(end - 1, "b/a", sizeof "b/a");
    copy_zarr_folder("v2.zarr/plain", path);
    FAILS(try_scratch("g"), TSL_ERR_LIMIT, "more than 32 deep");
}

Test(zarr, json_with_too_many_values_is_refused)
{
    /* The list is one value, and each of its zeros another. */
    static char text[2 * TSL_MAX_ZARR_JSON_VALUES + 1];
    for (size_t at = 0; at + 1 < sizeof text; at += 2)
        memcpy(text + at, (char[]){at == 0 ? '[' : ',', '0'}, 2);
    text[sizeof text - 1] = ']';
    put_bytes("a/zarr.json", text, sizeof text);
    FAILS(try_tensor("a", "a"), TSL_ERR_UNSUPPORTED, "more than 4000000 values");
}

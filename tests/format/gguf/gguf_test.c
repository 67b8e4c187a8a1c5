/* GGUF: plain and quantized tensors, metadata, split sets, and headers that lie. */
#include <stdio.h>

#include "base/bytes.h"
#include "catalog/catalog.h"
#include "format/gguf/gguf.h"
#include "support/samples.h"

static const char *metadata(const tsl_reader *reader, const char *wanted)
{
    tsl_string key, value;
    for (size_t i = 0; tsl_reader_metadata(reader, i, &key, &value); i++) {
        if (strcmp(key.data, wanted) == 0)
            return value.data;
    }
    return "";
}

Test(gguf, plain_tensors_and_metadata_are_read_in_both_byte_orders)
{
    static const char *const files[] = {"gguf/plain.gguf", "gguf/big_endian.gguf"};
    static const char *const names[] = {"int8",    "int16",   "int32",  "int64",
                                        "float16", "float32", "float64"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const tsl_reader *reader = sample_open(data_path(files[i]));
        for (size_t j = 0; j < COUNT_OF(names); j++) {
            const tsl_tensor *tensor = tensor_named(reader, names[j]);
            cr_expect_eq(tsl_tensor_dtype(tensor), tsl_dtype_from_name(names[j]));
            cr_expect_null(tsl_tensor_stored_type(tensor));
            SAMPLE_HAS(reader, names[j], "1", 3, 4, 5);
        }
        cr_expect_str_eq(metadata(reader, "general.architecture"), "llama");
        cr_expect_str_eq(metadata(reader, "signed"), "-3");
        cr_expect_str_eq(metadata(reader, "epsilon"), "1e-05");
        cr_expect_str_eq(metadata(reader, "flag"), "true");
        cr_expect_str_eq(metadata(reader, "nested"), "[[1, 2], [3]]");
        cr_expect_str_eq(metadata(reader, "words"), "[\"a\", \"é\\\"\"]");
    }
}

Test(gguf, long_arrays_are_described)
{
    const tsl_reader *reader = sample_open(data_path("gguf/quantized.gguf"));
    cr_expect_str_eq(metadata(reader, "tokens"), "(700 values of type string, left out)");
    cr_expect_str_eq(metadata(reader, "scores"), "(700 values of type float32, left out)");
    cr_expect_not_null(reader->passed_over);
}

static void expect_as_decoded(const tsl_reader *reader, const char *type, const char *index)
{
    char name[32];
    snprintf(name, sizeof name, "%s.expected", type);
    tsl_array *got, *want;
    OK(try_read_index(reader, type, index, &got));
    OK(try_read_index(sample_open(data_path("gguf/quantized.gguf")), name, index, &want));
    cr_assert_eq(tsl_array_size(got), tsl_array_size(want));
    cr_expect_arr_eq(tsl_array_data(got), tsl_array_data(want),
                     (size_t)tsl_array_size(want) * sizeof(float), "%s[%s]", type, index);
    tsl_array_free(got);
    tsl_array_free(want);
}

Test(gguf, any_slice_of_a_quantized_tensor_has_the_bits_that_the_gguf_package_gives)
{
    static const char *const types[] = {"Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0",   "IQ4_NL", "Q2_K",
                                        "Q3_K", "Q4_K", "Q5_K", "Q6_K", "IQ4_XS", "TQ2_0"};
    static const char *const indexes[] = {":", "1, 255", ":, 31:97", "::-1, ::-7", "[1, 0, 1]"};
    for (int map = 0; map < 2; map++) {
        tsl_reader *reader =
            open_noting(data_path("gguf/quantized.gguf"), OPEN_OPTIONS(.map = map));
        for (size_t i = 0; i < COUNT_OF(types); i++) {
            cr_expect_str_eq(tsl_tensor_stored_type(tensor_named(reader, types[i])), types[i]);
            for (size_t j = 0; j < COUNT_OF(indexes); j++)
                expect_as_decoded(reader, types[i], indexes[j]);
        }
        SAMPLE_HAS(reader, "bfloat16", "1", 3, 4, 5);
        tsl_reader_free(reader);
    }
}

/* A copy of plain.gguf with `size` bytes replaced, `distance` past the end of `text`. */
static const char *patched(const char *text, size_t distance, uint64_t value, size_t size)
{
    size_t file_size;
    uint8_t *bytes = load_file(data_path("gguf/plain.gguf"), &file_size);
    uint8_t *found = memmem(bytes, file_size, text, strlen(text));
    cr_assert_not_null(found);
    memcpy(found + strlen(text) + distance, &value, size);
    const char *path = sample_of_bytes("patched.gguf", bytes, file_size);
    free(bytes);
    return path;
}

/* Where the fields of a matrix's entry lie, from the end of its name. */
enum { RANK_AT = 0, ROW_AT = 4, TYPE_AT = 20, OFFSET_AT = 24 };

Test(gguf, a_type_that_we_lack_is_named_and_fails_only_its_tensor)
{
    const tsl_reader *reader = sample_open(data_path("gguf/quantized.gguf"));
    cr_expect_str_eq(tsl_tensor_stored_type(tensor_named(reader, "IQ2_XXS")), "IQ2_XXS");
    FAILS(try_read_index(reader, "IQ2_XXS", NULL, NULL), TSL_ERR_UNSUPPORTED, "as IQ2_XXS");
    reader = sample_open(data_path("gguf/big_endian.gguf"));
    FAILS(try_read_index(reader, "Q8_0", NULL, NULL), TSL_ERR_UNSUPPORTED, "big-endian");
    reader = sample_open(patched("int16", TYPE_AT, 999, 4));
    FAILS(try_read_index(reader, "int16", NULL, NULL), TSL_ERR_UNSUPPORTED, "GGUF type 999");
    SAMPLE_HAS(reader, "int32", "1", 3, 4, 5);
}

Test(gguf, a_header_that_lies_is_refused)
{
    const uint64_t huge = (uint64_t)1 << 62;
    FAILS(sample_load(patched("GGUF", 0, 1, 4)), TSL_ERR_UNSUPPORTED, "version 1");
    FAILS(sample_load(patched("GGUF", 4, huge, 8)), TSL_ERR_CORRUPT, "904 tensors");
    FAILS(sample_load(patched("GGUF", 12, huge, 8)), TSL_ERR_CORRUPT, "904 keys");
    FAILS(sample_load(patched("words", 8, huge, 8)), TSL_ERR_CORRUPT, "metadata 'words'");
    FAILS(sample_load(patched("flag", 0, 13, 4)), TSL_ERR_CORRUPT, "unknown type 13");
    FAILS(sample_load(patched("alignment", 0, 6, 4)), TSL_ERR_CORRUPT, "not an integer");
    FAILS(sample_load(patched("alignment", 4, 48, 4)), TSL_ERR_CORRUPT, "no power of two");
    FAILS(sample_load(patched("int16", RANK_AT, 65, 4)), TSL_ERR_LIMIT, "65 axes");
    FAILS(sample_load(patched("int16", ROW_AT, UINT64_MAX, 8)), TSL_ERR_CORRUPT, "negative");
    FAILS(sample_load(patched("int16", ROW_AT, huge, 8)), TSL_ERR_CORRUPT, "impossibly large");
    FAILS(sample_load(patched("int16", TYPE_AT, 8, 4)), TSL_ERR_CORRUPT, "rows of 3 values");
    FAILS(sample_load(patched("int16", OFFSET_AT, 96, 8)), TSL_ERR_CORRUPT, "alignment");
    FAILS(sample_load(patched("int16", OFFSET_AT, 0, 8)), TSL_ERR_CORRUPT, "overlap");
    FAILS(sample_load(patched("int16", OFFSET_AT, huge, 8)), TSL_ERR_CORRUPT, "pass the end");
}

Test(gguf, a_salvage_trusts_neither_of_two_tensors_that_overlap)
{
    tsl_reader *reader =
        open_noting(patched("int16", OFFSET_AT, 0, 8), OPEN_OPTIONS(.allow_damage = true));
    FAILS(try_read_index(reader, "int8", NULL, NULL), TSL_ERR_CORRUPT, "overlap");
    FAILS(try_read_index(reader, "int16", NULL, NULL), TSL_ERR_CORRUPT, "overlap");
    SAMPLE_HAS(reader, "int32", "1", 3, 4, 5);
    tsl_reader_free(reader);
}

Test(gguf, arrays_nest_only_up_to_the_limit)
{
    enum { KEY_END = 32, LEVEL_BYTES = 12, ARRAY = 9 };
    uint8_t bytes[KEY_END + 4 + (TSL_MAX_GGUF_DEPTH + 1) * LEVEL_BYTES] = "GGUF\3";
    bytes[16] = 1;
    bytes[KEY_END] = ARRAY;
    for (size_t depth = 1; depth <= TSL_MAX_GGUF_DEPTH; depth++) {
        OK(sample_load(sample_of_bytes("a", bytes, sizeof bytes)));
        uint8_t *level = bytes + KEY_END + 4 + (depth - 1) * LEVEL_BYTES;
        tsli_store32(level, ARRAY);
        tsli_store64(level + 4, 1);
    }
    FAILS(sample_load(sample_of_bytes("a", bytes, sizeof bytes)), TSL_ERR_LIMIT, "nested");
}

Test(gguf, keys_are_read_only_up_to_the_limit)
{
    /* Zeros spell an empty key whose value is one byte. */
    enum { COUNT_AT = 16, PAIR_BYTES = 13 };
    static uint8_t bytes[COUNT_AT + 8 + (TSL_MAX_GGUF_KEYS + 1) * PAIR_BYTES];
    tsli_store32(bytes, tsli_load32(TSLI_GGUF_MAGIC));
    bytes[4] = 3;
    tsli_store64(bytes + COUNT_AT, TSL_MAX_GGUF_KEYS);
    OK(sample_load(sample_of_bytes("a", bytes, sizeof bytes)));
    tsli_store64(bytes + COUNT_AT, TSL_MAX_GGUF_KEYS + 1);
    FAILS(sample_load(sample_of_bytes("a", bytes, sizeof bytes)), TSL_ERR_LIMIT, "100000 keys");
}

Test(gguf, a_file_that_is_cut_short_opens_only_for_a_salvage)
{
    size_t size;
    uint8_t *bytes = load_file(data_path("gguf/plain.gguf"), &size);
    const char *path = NULL;
    for (size_t kept = 4; kept < size - 40; kept += 7) {
        path = sample_of_bytes("cut.gguf", bytes, kept);
        FAILS(sample_load(path), TSL_ERR_CORRUPT, "cut short");
    }
    tsl_reader *reader = open_noting(path, OPEN_OPTIONS(.allow_damage = true));
    SAMPLE_HAS(reader, "float64", "1", 3, 4, 5);
    FAILS(try_read_index(reader, "Q8_0", NULL, NULL), TSL_ERR_CORRUPT, "cut short");
    tsl_reader_free(reader);
    free(bytes);
}

#define MEMBER(number) "m-0000" #number "-of-00003.gguf"

Test(gguf, any_member_or_the_folder_opens_a_split_set)
{
    static const char *const paths[] = {"gguf/split", "gguf/split/" MEMBER(1),
                                        "gguf/split/" MEMBER(3)};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        const tsl_reader *reader = sample_open(data_path(paths[i]));
        SAMPLE_HAS(reader, "a", "1", 3, 4, 5);
        SAMPLE_HAS(reader, "b", "0", 0, 1, 2);
        cr_expect_str_eq(metadata(reader, "general.architecture"), "llama");
        cr_expect_str_empty(metadata(reader, "split.count"));
    }
}

Test(gguf, later_members_have_the_alignment_that_their_size_shows)
{
    const char *path = scratch_path(MEMBER(2));
    copy_file(data_path("gguf/aligned/" MEMBER(2)), path);
    FAILS(sample_load(path), TSL_ERR_CORRUPT, "without the first file");

    copy_file(data_path("gguf/aligned/" MEMBER(1)), scratch_path(MEMBER(1)));
    copy_file(data_path("gguf/split/" MEMBER(3)), scratch_path(MEMBER(3)));
    const tsl_reader *reader = sample_open(path);
    SAMPLE_HAS(reader, "a", "1", 3, 4, 5);
    SAMPLE_HAS(reader, "b", "1", 3, 4, 5);
}

Test(gguf, a_missing_member_fails_its_tensors_and_any_copy_of_the_whole)
{
    const char *path = scratch_path(MEMBER(2));
    copy_file(data_path("gguf/split/" MEMBER(2)), path);
    copy_file(data_path("gguf/split/" MEMBER(1)), scratch_path(MEMBER(1)));
    const tsl_reader *reader = sample_open(path);
    SAMPLE_HAS(reader, "a", "1", 3, 4, 5);
    FAILS(try_read_index(reader, "b", NULL, NULL), TSL_ERR_NOT_FOUND, MEMBER(3));
    cr_expect_neq(sample_convert(path, scratch_path("copy"), NULL), TSL_SUCCESS);
    cr_expect_not_null(strstr(why.message, MEMBER(3)), "%s", why.message);
}

Test(gguf, a_member_with_the_wrong_name_is_refused)
{
    const char *second = data_path("gguf/split/" MEMBER(2));
    copy_file(second, scratch_path("renamed.gguf"));
    FAILS(sample_load(scratch_path("renamed.gguf")), TSL_ERR_CORRUPT, "-00002-of-00003.gguf");

    copy_file(second, scratch_path(MEMBER(2)));
    copy_file(second, scratch_path(MEMBER(3)));
    FAILS(sample_load(scratch_path(MEMBER(2))), TSL_ERR_CORRUPT, MEMBER(3) " has the wrong number");
    tsl_reader *reader = open_noting(scratch_path(MEMBER(2)), OPEN_OPTIONS(.allow_damage = true));
    cr_expect_eq(tsl_reader_tensor_count(reader), 1);
    tsl_reader_free(reader);

    copy_file(data_path("gguf/plain.gguf"), scratch_path(MEMBER(1)));
    sample_open(scratch_path(MEMBER(1)));
    NOTED("it is read alone");
}

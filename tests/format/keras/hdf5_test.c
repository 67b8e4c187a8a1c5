/* Reading HDF5: what h5py writes in its oldest and newest formats, what we lack, and damage. */
#include "format/keras/hdf5.h"

#include "base/bytes.h"
#include "base/shape.h"
#include "base/text.h"
#include "support/samples.h"

static const char *const feature_files[] = {"keras/features.h5", "keras/features_latest.h5"};

Test(hdf5, every_numeric_type_is_read)
{
    static const char *const names[] = {"int8",  "uint8",  "int16",   "uint16",  "int32",  "uint32",
                                        "int64", "uint64", "float16", "float32", "float64"};
    for (size_t i = 0; i < COUNT_OF(feature_files); i++) {
        const tsl_reader *reader = sample_open(data_path(feature_files[i]));
        for (size_t j = 0; j < COUNT_OF(names); j++) {
            cr_expect_eq(tsl_tensor_dtype(tensor_named(reader, names[j])),
                         tsl_dtype_from_name(names[j]), "%s", names[j]);
            SAMPLE_HAS(reader, names[j], "...", 0, 1, 2, 3, 4, 5);
        }
        cr_expect_eq(tsl_tensor_dtype(tensor_named(reader, "bool")), TSL_DTYPE_BOOL);
        SAMPLE_HAS(reader, "bool", "0", 0, 1, 1);
        cr_expect_eq(tsl_tensor_dtype(tensor_named(reader, "complex64")), TSL_DTYPE_COMPLEX64);
        cr_expect_eq(tsl_tensor_dtype(tensor_named(reader, "complex128")), TSL_DTYPE_COMPLEX128);
        SAMPLE_HAS(reader, "big_endian", ":, 1", 1, 4);
        SAMPLE_HAS(reader, "enum", "1", 3, 4, 5);
        SAMPLE_HAS(reader, "compact", "1", 3, 4, 5);
        SAMPLE_HAS(reader, "tied", "1", 3, 4, 5);
        OK(try_read_index(reader, "empty", NULL, NULL));
    }
}

Test(hdf5, a_feature_that_we_lack_is_named_and_fails_only_its_tensor)
{
    static const char *const lacking[][2] = {
        {"gzip", "compressed or filtered chunks"},
        {"text", "(variable-length,"},
        {"records", "(compound, size 8)"},
        {"null", "null shape"},
        {"soft", "soft link"},
        {"shared", "shared with other"},
    };
    for (size_t i = 0; i < COUNT_OF(feature_files); i++) {
        const tsl_reader *reader = sample_open(data_path(feature_files[i]));
        for (size_t j = 0; j < COUNT_OF(lacking); j++)
            FAILS(try_read_index(reader, lacking[j][0], NULL, NULL), TSL_ERR_UNSUPPORTED,
                  lacking[j][1]);
        FAILS(try_read_index(reader, "unwritten", NULL, NULL), TSL_ERR_CORRUPT, "never written");
        NOTED("second link to a group");
    }
}

Test(hdf5, groups_with_trees_of_several_levels_are_listed_in_full)
{
    const tsl_reader *reader = sample_open(data_path("keras/wide.h5"));
    cr_expect_eq(tsl_reader_tensor_count(reader), 1 + 300 + 1300);
    SAMPLE_HAS(reader, "tree/299", "...", 7);
    SAMPLE_HAS(reader, "heap/é1299", "...", 7);
}

Test(hdf5, ways_out_of_the_file_and_cycles_are_refused_and_a_salvage_keeps_the_rest)
{
    static const char *const cases[][2] = {
        {"keras/external_link.h5", "external_link.h5: 'bad': it is an external link"},
        {"keras/external_storage.h5", "external_storage.h5: 'bad': it has external storage"},
        {"keras/cycle.h5", "cycle.h5: 'bad': it is a link to a group that holds it"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        FAILS(sample_load(data_path(cases[i][0])), TSL_ERR_CORRUPT, cases[i][1]);
        tsl_reader *reader =
            open_noting(data_path(cases[i][0]), OPEN_OPTIONS(.allow_damage = true));
        cr_expect_eq(tsl_reader_tensor_count(reader), 1);
        SAMPLE_HAS(reader, "intact", "1", 3, 4, 5);
        tsl_reader_free(reader);
    }
}

/* A copy of a fixture with 8 bytes replaced, `distance` past the first `signature`. */
static const char *patched(const char *name, const char *signature, size_t distance, uint64_t value)
{
    size_t size;
    uint8_t *bytes = load_file(data_path(name), &size);
    uint8_t *found = memmem(bytes, size, signature, strlen(signature));
    cr_assert_not_null(found);
    tsli_store64(found + distance, value);
    const char *path = sample_of_bytes("patched.h5", bytes, size);
    free(bytes);
    return path;
}

Test(hdf5, impossible_structures_are_refused)
{
    enum { ROOT_TREE = 136 };
    const char *name = "keras/features.h5";
    FAILS(sample_load(patched(name, "HEAP", 8, UINT64_MAX / 2)), TSL_ERR_CORRUPT, "past the end");
    FAILS(sample_load(patched(name, "HEAP", 24, ROOT_TREE)), TSL_ERR_CORRUPT, "cycle");
    FAILS(sample_load(patched(name, "TREE", 32, ROOT_TREE)), TSL_ERR_CORRUPT, "malformed");
    FAILS(sample_load(patched(name, "SNOD", 8, 0)), TSL_ERR_CORRUPT, "impossible name ''");
    FAILS(sample_load(patched(name, "HDF", 7, 9)), TSL_ERR_UNSUPPORTED, "superblock version 9");
    FAILS(sample_load(patched(name, "HDF", 23, 512)), TSL_ERR_UNSUPPORTED, "addresses");
    FAILS(sample_load(patched(name, "HDF", 39, 1 << 20)), TSL_ERR_CORRUPT, "is cut short");
    FAILS(sample_load(patched("keras/wide.h5", "BTHD", 26, 1301)), TSL_ERR_CORRUPT, "checksum");
    FAILS(sample_load(sample_of_bytes("a", BYTES(TSLI_H5_MAGIC))), TSL_ERR_CORRUPT, "cut short");
}

Test(hdf5, damage_to_any_structure_gives_a_listing_or_an_error_that_names_the_file)
{
    uint64_t seed = 1;
    size_t refused = 0;
    for (size_t i = 0; i < COUNT_OF(feature_files); i++) {
        size_t size;
        uint8_t *bytes = load_file(data_path(feature_files[i]), &size);
        for (int trial = 0; trial < 1000; trial++) {
            const size_t place = (size_t)random_below(&seed, (int64_t)size);
            const uint8_t old = bytes[place];
            bytes[place] = (uint8_t)random_bits(&seed);
            const tsl_memory_file file = {"a.h5", bytes, size};
            tsl_reader *reader;
            if (tsl_reader_open_memory(&file, 1, "a.h5", NULL, &reader, &why) != TSL_SUCCESS) {
                cr_assert_not_null(strstr(why.message, "a.h5"), "%s", why.message);
                refused++;
            }
            tsl_reader_free(reader);
            bytes[place] = old;
        }
        free(bytes);
    }
    cr_expect_gt(refused, 0);
}

static void expect_same_listing(const tsl_reader *got, const tsl_reader *sound, size_t place)
{
    cr_assert_eq(tsl_reader_tensor_count(got), tsl_reader_tensor_count(sound), "byte %zu", place);
    for (size_t i = 0; i < tsl_reader_tensor_count(sound); i++) {
        const tsl_tensor *a = tsl_reader_tensor(got, i);
        const tsl_tensor *b = tsl_reader_tensor(sound, i);
        cr_assert(tsli_string_equal(tsl_tensor_name(a), tsl_tensor_name(b)) &&
                      tsl_tensor_dtype(a) == tsl_tensor_dtype(b) &&
                      tsli_shape_equal(tsl_tensor_rank(a), tsl_tensor_shape(a), tsl_tensor_rank(b),
                                       tsl_tensor_shape(b)),
                  "byte %zu changes %s", place, tsl_tensor_name(b).data);
    }
}

static void flip_bits_of(const char *name)
{
    const tsl_reader *sound = sample_open(data_path(name));
    size_t size;
    uint8_t *bytes = load_file(data_path(name), &size);
    for (size_t place = 0; place < size; place += 5) {
        const tsl_memory_file file = {"a.h5", bytes, size};
        const uint8_t bit = (uint8_t)(1 << place % 8);
        tsl_reader *reader;
        bytes[place] ^= bit;
        if (tsl_reader_open_memory(&file, 1, "a.h5", NULL, &reader, &why) == TSL_SUCCESS)
            expect_same_listing(reader, sound, place);
        tsl_reader_free(reader);
        bytes[place] ^= bit;
    }
    free(bytes);
}

Test(hdf5, no_flipped_bit_changes_a_name_or_a_shape_in_the_newer_format)
{
    flip_bits_of("keras/features_latest.h5");
    flip_bits_of("keras/twins.h5");
}

Test(hdf5, a_group_never_lists_a_block_of_another)
{
    enum { FIRST_CHILD = 17 };
    size_t size;
    uint8_t *bytes = load_file(data_path("keras/twins.h5"), &size);
    uint8_t *first = memmem(bytes, size, "FHIB", 4);
    cr_assert_not_null(first);
    uint8_t *second = memmem(first + 1, size - (size_t)(first + 1 - bytes), "FHIB", 4);
    cr_assert_not_null(second);
    const uint64_t block = tsli_load64(first + FIRST_CHILD);
    tsli_store64(first + FIRST_CHILD, tsli_load64(second + FIRST_CHILD));
    tsli_store64(second + FIRST_CHILD, block);
    FAILS(sample_load(sample_of_bytes("crossed.h5", bytes, size)), TSL_ERR_CORRUPT, "malformed");
    free(bytes);
}

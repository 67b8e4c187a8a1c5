#include "format/samples.h"

#define INDEX "model.safetensors.index.json"
#define FIRST "model-00001-of-00002.safetensors"
#define SECOND "model-00002-of-00002.safetensors"
#define MAP(entries) "{\"weight_map\": {" entries "}}"
#define BOTH "\"matrix\": \"" FIRST "\", \"vector\": \"" SECOND "\""

/* An index beside copies of the sample's shards. */
static const char *index_of(const char *json)
{
    copy_file(sample_path("sharded/" FIRST), scratch_path(FIRST));
    copy_file(sample_path("sharded/" SECOND), scratch_path(SECOND));
    return sample_of_bytes(INDEX, json, strlen(json));
}

static void expect_both(const char *path)
{
    const tsl_reader *reader = sample_open(path);
    cr_assert_eq(tsl_reader_tensor_count(reader), 2);
    sample_expect_matrix(reader, "matrix");
    SAMPLE_HAS(reader, "vector", "5:", 5, 6);
}

Test(safetensors_index, the_set_opens_by_its_index_its_folder_or_its_name)
{
    expect_both(sample_path("sharded/" INDEX));
    expect_both(sample_path("sharded"));
    expect_both(sample_path("sharded/model.safetensors"));
}

Test(safetensors_index, a_shard_opens_alone_with_a_note)
{
    cr_expect_eq(tsl_reader_tensor_count(sample_open(sample_path("sharded/" SECOND))), 1);
    cr_expect_not_null(strstr(notes_heard, INDEX));
}

Test(safetensors_index, an_index_saved_on_windows_is_read)
{
    expect_both(index_of("\xef\xbb\xbf\r\n{\r\n\t\"weight_map\": {" BOTH "}\r\n}\r\n"));
}

Test(safetensors_index, plain_metadata_is_kept_and_totals_are_not)
{
    const tsl_reader *reader = sample_open(index_of(
        "{\"metadata\": {\"total_size\": 1, \"step\": 7, \"deep\": {}}, \"weight_map\": {" BOTH
        "}}"));
    tsl_string key;
    tsl_string value;
    cr_assert(tsl_reader_metadata(reader, 0, &key, &value));
    cr_expect_str_eq(key.data, "step");
    cr_expect_str_eq(value.data, "7");
    cr_expect_not(tsl_reader_metadata(reader, 1, &key, &value));
    cr_expect_not_null(strstr(notes_heard, "'deep'"));
}

Test(safetensors_index, a_shard_must_be_inside_the_folder)
{
    const char *indexes[] = {
        MAP("\"a\": \"../a.safetensors\""),     MAP("\"a\": \"d/../../a.safetensors\""),
        MAP("\"a\": \"..\\\\a.safetensors\""),  MAP("\"a\": \"/a.safetensors\""),
        MAP("\"a\": \"a\\u0000.safetensors\""), MAP("\"a\": \"\""),
    };
    for (size_t i = 0; i < COUNT_OF(indexes); i++)
        FAILS(sample_load(index_of(indexes[i])), TSL_ERR_CORRUPT, "inside the index's folder");
}

Test(safetensors_index, malformed_indexes_name_the_cause)
{
    const char *const cases[][2] = {
        {MAP(BOTH ", \"bias\": \"" FIRST "\""), "'bias' is not in its shard"},
        {MAP(BOTH ", " BOTH), "twice"},
        {MAP("\"a\": 1"), "not a string"},
        {MAP("\"a\": \"" INDEX "\""), "not a safetensors file"},
        {MAP(BOTH ","), "invalid JSON"},
        {"{}", "no weight_map"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        FAILS(sample_load(index_of(cases[i][0])), TSL_ERR_CORRUPT, cases[i][1]);
    FAILS(sample_load(sample_of_bytes(INDEX, LITERAL("\xff\xfe{\0}\0"))), TSL_ERR_CORRUPT,
          "UTF-16");
}

Test(safetensors_index, a_missing_shard_is_noted_and_stops_a_copy)
{
    const char *path = index_of(MAP(BOTH ", \"bias\": \"gone.safetensors\""));
    expect_both(path);
    cr_expect_not_null(strstr(notes_heard, "gone.safetensors is missing"));
    FAILS(sample_convert(path, scratch_path("a.npz"), WRITING()), TSL_ERR_INCOMPLETE,
          "gone.safetensors");
}

Test(safetensors_index, the_index_chooses_between_two_shards_with_one_name)
{
    copy_file(sample_path("model.safetensors"), scratch_path("all.safetensors"));
    const tsl_reader *reader =
        sample_open(index_of(MAP("\"matrix\": \"" FIRST "\", \"half\": \"all.safetensors\"")));
    const tsl_tensor *matrix = NULL;
    OK(tsl_reader_lookup(reader, "matrix", &matrix, &why));
    cr_expect_str_eq(tsl_tensor_piece_file(matrix, 0), scratch_path(FIRST));
    cr_expect_eq(tsl_reader_tensor_count(reader), 5);
    cr_expect_not_null(strstr(notes_heard, "'matrix' in all.safetensors is left out"));
}

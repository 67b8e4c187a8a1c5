/* Lists of ids and keys in files, and the indexes that name them. */
#include "support/reading.h"

#include <stdio.h>
#include <unistd.h>

static const char *save_text(const char *text)
{
    const char *path = scratch_path("ids.txt");
    save_file(path, text, strlen(text));
    return path;
}

static void expect_list(const char *path, tsl_dtype dtype, const char *want)
{
    tsl_array *list = NULL;
    OK(tsl_list_load(path, dtype, &list, &why));
    cr_assert_eq(tsl_array_rank(list), 1);
    char got[200];
    tsl_span_format((tsl_span){dtype, tsl_array_data(list), (size_t)tsl_array_size(list)}, got,
                    sizeof got);
    cr_expect_str_eq(got, want);
    tsl_array_free(list);
}

static void expect_refused(const char *path, const char *words)
{
    tsl_array *list = NULL;
    FAILS(tsl_list_load(path, TSL_DTYPE_INT64, &list, &why), TSL_ERR_CORRUPT, words);
    cr_expect_null(list);
}

Test(list, text_gives_the_same_ids_however_it_was_saved)
{
    static const char *const forms[] = {
        "3\n10\n-2\n",
        "3\r10\r-2",
        "\ufeff3\r\n\r\n 10 \r\n-2\r\n,\r\n",
        "3, 10, -2,",
        "3;10\t-2",
        "token id\n3,\n10,\n-2,\n",
        "\ufeff\"id\"\n\"3\"\n\"+10\"\n\"-2\"",
        "# run 7\n3 # the, first\n10\n-2\n",
        "#####\n#IDS\n3 #why?\n10\n-2\n",
        "[3, 10,\n -2]\n",
        "3.0\n10.0\n-2.0\n",
        "3.000000000000000000e+00\n1.000000000000000000e+01\n-2.000000000000000000e+00\n",
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        expect_list(save_text(forms[i]), TSL_DTYPE_INT64, "[3, 10, -2]");
    expect_list(save_text("9223372036854775807 -9223372036854775808"), TSL_DTYPE_INT64,
                "[9223372036854775807, -9223372036854775808]");
}

Test(list, utf16_is_read_in_both_byte_orders)
{
    const char *path = scratch_path("wide.txt");
    save_file(path, (uint8_t[]){0xff, 0xfe, '4', 0, '\r', 0, '\n', 0, '2', 0}, 10);
    expect_list(path, TSL_DTYPE_INT64, "[4, 2]");
    save_file(path, (uint8_t[]){0xfe, 0xff, 0, 0xe9, 0, '\n', 0x65, 0xe5}, 8);
    expect_list(path, TSL_DTYPE_STRING, "[\"\u00e9\", \"\u65e5\"]");
    save_file(path, (uint8_t[]){0xff, 0xfe, '4', 0, '2'}, 5);
    expect_refused(path, "wide.txt is not valid UTF-16 at byte 4");
    save_file(path, (uint8_t[]){'4', 0, '\n', 0, '2', 0}, 6);
    expect_refused(path, "save it as .npy or as UTF-8");
}

Test(list, text_that_could_mean_other_ids_is_refused_with_its_line)
{
    static const char *const cases[][2] = {
        {"1\r\n\r\nx\r\n", "ids.txt, line 3: expected an integer in plain digits, not 'x'"},
        {"0,5\n1,7\n", "line 1 has several numbers"},
        {"7\n1,234\n", "line 2 has several numbers"},
        {"id,count\n5,7\n", "line 2 has several numbers"},
        {"\"1,234\"\n", "not '1,234'"},
        {"1.000\n", "not '1.000'"},
        {"2.5\n", "not '2.5'"},
        {"1.23457E+11\n", "not '1.23457E+11'"},
        {"9.007199254740992000e+15\n", "line 1: expected"},
        {"l2\n3\n", "not 'l2'"},
        {"NaN\n3\n", "not 'NaN'"},
        {"3\n#N/A\n", "line 2: expected"},
        {"3,#N/A,5\n", "not '#N/A'"},
        {"3\n#DIV/0!\n", "not '#DIV/0!'"},
        {"3\n #NAME?\n", "not '#NAME?'"},
        {"#NV\n3\n", "not '#NV'"},
        {",id\n0,5\n", "line 2 has several numbers"},
        {"9223372036854775808", "'9223372036854775808' is out of range"},
        {"[1, 2,\n3", "line 2: the list has no closing bracket"},
        {"[1]\n[2]", "line 2: '[2]' follows the end"},
        {"[[1, 2]]", "line 1: expected"},
        {"id\n\n", "ids.txt lists nothing"},
        {"", "ids.txt lists nothing"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_refused(save_text(cases[i][0]), cases[i][1]);
}

Test(list, strings_are_whole_lines)
{
    expect_list(save_text("\ufeffkey\r\n\r\n a, b \r\n#7"), TSL_DTYPE_STRING,
                "[\"key\", \" a, b \", \"#7\"]");
}

static const char *save_array(tsl_dtype dtype, int rank, const int64_t *shape)
{
    static int count;
    char name[32];
    snprintf(name, sizeof name, "%d.npy", count++);
    return save_counting(name, TSL_FORMAT_NPY, dtype, rank, shape);
}

Test(list, an_array_is_one_row_or_column_of_any_integers)
{
    static const tsl_dtype dtypes[] = {TSL_DTYPE_INT8,   TSL_DTYPE_UINT8, TSL_DTYPE_INT16,
                                       TSL_DTYPE_UINT16, TSL_DTYPE_INT32, TSL_DTYPE_UINT32,
                                       TSL_DTYPE_INT64,  TSL_DTYPE_UINT64};
    for (size_t i = 0; i < COUNT_OF(dtypes); i++)
        expect_list(save_array(dtypes[i], 1, SHAPE(3)), TSL_DTYPE_INT64, "[0, 1, 2]");
    expect_list(save_array(TSL_DTYPE_INT32, 2, SHAPE(2, 1)), TSL_DTYPE_INT64, "[0, 1]");
    expect_list(save_array(TSL_DTYPE_STRING, 1, SHAPE(2)), TSL_DTYPE_STRING, "[\"s0\", \"s1x\"]");
    expect_refused(save_array(TSL_DTYPE_INT32, 2, SHAPE(2, 3)), "has the shape [2, 3]");
    expect_refused(save_array(TSL_DTYPE_INT32, 1, SHAPE(0)), "lists nothing");
    expect_refused(save_array(TSL_DTYPE_FLOAT32, 1, SHAPE(3)), "float32 values, not integers");
    expect_refused(data_path("formats/stored.npz"), "arrays, and a list is one");

    const char *path = save_array(TSL_DTYPE_UINT64, 1, SHAPE(2));
    size_t size;
    uint8_t *bytes = load_file(path, &size);
    bytes[size - 1] = 0x80;
    save_file(path, bytes, size);
    free(bytes);
    expect_refused(path, "holds 9223372036854775809, which is out of range");
}

Test(list, only_the_calls_that_say_so_read_a_file)
{
    const char *path = save_text("2\n0\n");
    tsl_reader *reader = open_noting(
        save_counting("x.safetensors", TSL_FORMAT_SAFETENSORS, TSL_DTYPE_INT32, 1, SHAPE(3)), NULL);
    char text[1000];

    tsl_slice *slice = NULL;
    snprintf(text, sizeof text, "@%s", path);
    FAILS(tsl_slice_parse(text, &slice, &why), TSL_ERR_SYNTAX, "@FILE");
    OK(tsl_slice_parse_with_files(text, &slice, &why));
    int32_t values[2];
    OK(tsl_reader_read_into(reader, "x", slice, TSL_DTYPE_INT32, values, sizeof values, &why));
    cr_expect(values[0] == 2 && values[1] == 0);
    tsl_slice_free(slice);

    tsl_picks *picks = NULL;
    snprintf(text, sizeof text, "x[@%s,]", path);
    FAILS(tsl_picks_parse(reader, text, &picks, &why), TSL_ERR_SYNTAX, "@FILE");
    OK(tsl_picks_parse_with_files(reader, text, &picks, &why));
    tsl_picks_free(picks);
    /* As a glob's set of characters, this would match "x". */
    FAILS(tsl_picks_parse_with_files(reader, "*[@no.txt]", &picks, &why), TSL_ERR_IO, "no.txt");

    tsl_rules *rules = NULL;
    OK(tsl_rules_new(&rules, &why));
    const tsl_string rule = {text, (size_t)snprintf(text, sizeof text, "slice x @%s", path)};
    FAILS(tsl_rules_add(rules, rule, NULL, &why), TSL_ERR_SYNTAX, "@FILE");
    OK(tsl_rules_add_with_files(rules, rule, NULL, &why));
    tsl_rules_free(rules);
    tsl_reader_free(reader);
}

Test(list, a_file_past_the_limit_is_refused)
{
    const char *path = save_text("1\n");
    tsl_array *list;
    cr_assert_eq(truncate(path, TSL_MAX_LIST_BYTES + 1), 0);
    FAILS(tsl_list_load(path, TSL_DTYPE_INT64, &list, &why), TSL_ERR_LIMIT,
          "ids.txt has more than 1073741824 bytes");
}

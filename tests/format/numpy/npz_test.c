#include <stdlib.h>

#include "codec/zip.h"
#include "format/samples.h"

static void expect_members(const char *path)
{
    const tsl_reader *reader = sample_open(path);
    cr_assert_eq(tsl_reader_format(reader), TSL_FORMAT_NPZ);
    cr_assert_eq(tsl_reader_tensor_count(reader), 4);
    sample_expect_matrix(reader, "matrix");
    sample_expect_words(reader, "words");
    SAMPLE_HAS(reader, "layer/vector", "::3", 0, 3, 6);
    SAMPLE_HAS(reader, "scalar", "...", 42);
}

static tsl_piece_info place_of_matrix(const char *path)
{
    const tsl_tensor *matrix = NULL;
    tsl_piece_info info = {.struct_size = sizeof info};
    OK(tsl_reader_lookup(sample_open(path), "matrix", &matrix, &why));
    OK(tsl_tensor_piece_info(matrix, 0, &info, &why));
    return info;
}

static tsl_status put_matrix(const void *context, tsli_outlet *outlet, tsl_error *err)
{
    (void)context;
    size_t size;
    uint8_t *bytes = load_file(sample_path("matrix.npy"), &size);
    tsl_status status = tsli_outlet_put(outlet, bytes, size, err);
    free(bytes);
    return status;
}

/* An archive in which every member is matrix.npy. */
#define ZIP_OF(...) zip_of((const char *[]){__VA_ARGS__, NULL})
static const char *zip_of(const char *const *names)
{
    const char *path = scratch_path("a.zip");
    tsli_stage *stage = NULL;
    tsli_zip_writer zip = {0};
    OK(tsli_stage_new(path, false, &stage, &why));
    OK(tsli_stage_add(stage, &zip.sink, &why));
    for (; *names; names++)
        OK(tsli_zip_add(&zip, (tsl_string){*names, strlen(*names)}, put_matrix, NULL, &why));
    OK(tsli_zip_finish(&zip, TSL_SUCCESS, &why));
    OK(tsli_stage_publish(stage, zip.sink, path, &why));
    tsli_stage_free(stage);
    return path;
}

Test(npz, stored_and_deflated_members_are_read)
{
    expect_members(sample_path("stored.npz"));
    expect_members(sample_path("deflated.npz"));
}

Test(npz, members_are_deflated_on_request)
{
    for (int compress = 0; compress < 2; compress++) {
        const char *out = scratch_path(compress ? "small.npz" : "plain.npz");
        OK(sample_convert(sample_path("deflated.npz"), out, WRITING(.compress = compress)));
        expect_members(out);
        cr_expect_str_eq(place_of_matrix(out).compression, compress ? "deflate" : "none");
    }
}

Test(npz, a_damaged_member_fails_alone)
{
    const char *path = scratch_path("a.npz");
    copy_file(sample_path("stored.npz"), path);
    flip_bit(path, place_of_matrix(path).offset + 9);
    FAILS(sample_load(path), TSL_ERR_CORRUPT, "'matrix'");
    sample_expect_words(sample_open(path), "words");
}

Test(npz, a_damaged_name_is_found)
{
    FAILS(sample_load(sample_edited("stored.npz", "words.npy", "wordz.npy")), TSL_ERR_CORRUPT,
          "disagrees");
}

Test(npz, a_zipped_folder_is_read_without_its_clutter)
{
    const tsl_reader *reader = sample_open(ZIP_OF("d/", "d/m.npy", "__MACOSX/d/._m.npy", "d/READ"));
    cr_expect_eq(tsl_reader_tensor_count(reader), 1);
    sample_expect_matrix(reader, "d/m");
    cr_expect_not_null(strstr(notes_heard, "'d/READ'"));
    cr_expect_null(strstr(notes_heard, "MACOSX"));
}

Test(npz, other_archives_are_called_what_they_are)
{
    FAILS(sample_load(ZIP_OF("model/data.pkl", "model/data/0")), TSL_ERR_UNSUPPORTED, "PyTorch");
    FAILS(sample_load(ZIP_OF("config.json", "model.weights.h5")), TSL_ERR_UNSUPPORTED, "Keras");
    FAILS(sample_load(ZIP_OF("notes.txt")), TSL_ERR_UNSUPPORTED, "no .npy members");
}

Test(npz, a_repeated_name_is_refused)
{
    FAILS(sample_load(ZIP_OF("m.npy", "m.npy")), TSL_ERR_CONFLICT, "'m'");
}

Test(npz, names_that_a_zip_would_lose_are_not_written)
{
    tsl_array *array = NULL;
    OK(tsl_array_new(TSL_DTYPE_INT8, 0, NULL, &array, &why));
    const char *out = scratch_path("a.npz");
    FAILS(sample_write(out, "\xff", array, WRITING()), TSL_ERR_UNSUPPORTED, "UTF-8");
    FAILS(sample_write(out, "__MACOSX/a", array, WRITING()), TSL_ERR_UNSUPPORTED, "reserve");
    static char longest[TSL_MAX_NAME_BYTES + 1];
    memset(longest, 'a', TSL_MAX_NAME_BYTES);
    FAILS(sample_write(out, longest, array, WRITING()), TSL_ERR_UNSUPPORTED, "too long");
    tsl_array_free(array);
}

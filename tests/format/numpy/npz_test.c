#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/bytes.h"
#include "catalog/catalog.h"
#include "codec/zip.h"
#include "io/stage.h"
#include "support/samples.h"
#include "support/watched_storage.h"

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

static tsl_status put_sample(const void *name, tsli_encoder *encoder, tsl_error *err)
{
    const bool is_sample = access(sample_path(name), F_OK) == 0;
    size_t size;
    uint8_t *bytes = load_file(sample_path(is_sample ? name : "matrix.npy"), &size);
    tsl_status status = tsli_encoder_put(encoder, bytes, size, err);
    free(bytes);
    return status;
}

/* An archive in which each member is the sample of its name, or else matrix.npy. */
#define ZIP_OF(...) zip_of((const char *[]){__VA_ARGS__, NULL})
static const char *zip_of(const char *const *names)
{
    const char *path = scratch_path("a.zip");
    unlink(path);
    tsli_stage *stage = NULL;
    tsli_zip_writer zip = {0};
    OK(tsli_stage_new(path, false, &stage, &why));
    OK(tsli_stage_add(stage, &zip.sink, &why));
    for (; *names; names++)
        OK(tsli_zip_add(&zip, (tsl_string){*names, strlen(*names)}, put_sample, *names, &why));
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
    const char *path = sample_edited("stored.npz", "words.npy", "wordz.npy");
    FAILS(sample_load(path), TSL_ERR_CORRUPT, "disagrees");
    const tsl_reader *reader = sample_open(path);
    cr_expect_not_null(reader->flaws);
    sample_expect_matrix(reader, "matrix");
}

Test(npz, a_zipped_folder_is_read_without_its_clutter)
{
    const tsl_reader *reader = sample_open(ZIP_OF("d/", "d/m.npy", "__MACOSX/d/._m.npy", "d/READ"));
    cr_expect_eq(tsl_reader_tensor_count(reader), 1);
    sample_expect_matrix(reader, "d/m");
    cr_expect_not_null(strstr(notes_heard, "'d/READ'"));
    cr_expect_null(strstr(notes_heard, "MACOSX"));
    cr_expect_null(reader->flaws);
    cr_expect_not_null(reader->passed_over);
}

Test(npz, other_archives_are_called_what_they_are)
{
    FAILS(sample_load(ZIP_OF("notes.txt")), TSL_ERR_UNSUPPORTED, "no .npy members");
}

static tsl_reader *open_damaged(const char *path)
{
    return open_noting(path, OPEN_OPTIONS(.allow_damage = true));
}

Test(npz, damage_to_a_member_that_is_no_array_is_a_flaw)
{
    const char *path = ZIP_OF("m.npy", "notes.txt");
    tsl_reader *reader = open_damaged(path);
    cr_expect_null(reader->flaws);
    tsl_reader_free(reader);

    size_t size;
    uint8_t *bytes = load_file(path, &size);
    uint8_t *directory = memmem(bytes, size, "PK\1\2", 4);
    directory[-1] ^= 1;
    save_file(path, bytes, size);
    free(bytes);
    reader = open_damaged(path);
    cr_assert_not_null(reader->flaws);
    cr_expect_not_null(strstr(reader->flaws->message, "'notes.txt'"));
    sample_expect_matrix(reader, "m");
    tsl_reader_free(reader);
}

Test(npz, a_repeated_name_fails_alone_and_a_salvage_keeps_each)
{
    const char *path = ZIP_OF("m.npy", "m.1.npy", "m.npy");
    FAILS(sample_load(path), TSL_ERR_UNSUPPORTED, "several members");
    sample_expect_matrix(sample_open(path), "m.1");
    tsl_reader *reader = open_damaged(path);
    cr_expect_eq(tsl_reader_tensor_count(reader), 3);
    sample_expect_matrix(reader, "m");
    sample_expect_matrix(reader, "m.2");
    cr_expect_not_null(strstr(reader->flaws->message, "2 members are named 'm.npy'"));
    tsl_reader_free(reader);
}

Test(npz, an_odd_member_fails_alone)
{
    const char *samples[][2] = {{"pickled.npy", "never loaded"}, {"records.npy", "records"}};
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        const tsl_reader *reader = sample_open(ZIP_OF("m.npy", samples[i][0]));
        const tsl_tensor *odd = tsl_reader_tensor(reader, 1);
        FAILS(try_read_index(reader, tsl_tensor_name(odd).data, NULL, NULL), TSL_ERR_UNSUPPORTED,
              samples[i][1]);
        sample_expect_matrix(reader, "m");
        cr_expect_null(reader->flaws);
    }
}

Test(npz, a_broken_header_fails_alone_as_damage)
{
    const char *edits[][3] = {
        {"'<f4'", "'<M8'", "checksum"},
        {"'<f4'", "<f4  ", "malformed"},
        {"NUMPY", "NUMPZ", "does not start"},
        {"(6, 5)", "(7, 5)", "cut short"},
    };
    for (size_t i = 0; i < COUNT_OF(edits); i++) {
        const tsl_reader *reader =
            sample_open(sample_edited("stored.npz", edits[i][0], edits[i][1]));
        FAILS(try_read_index(reader, "matrix", NULL, NULL), TSL_ERR_CORRUPT, edits[i][2]);
        sample_expect_words(reader, "words");
        cr_expect_not_null(reader->flaws);
    }
}

/* How many of the four sample arrays can be read. Those that can must be right. */
static int count_intact(const char *path)
{
    tsl_reader *reader = NULL;
    if (tsl_reader_open(path, OPEN_OPTIONS(.allow_damage = true), &reader, &why) != TSL_SUCCESS)
        return 0;
    const tsl_reader *sound = sample_open(sample_path("stored.npz"));
    int count = 0;
    for (size_t i = 0; i < tsl_reader_tensor_count(sound); i++) {
        const char *name = tsl_tensor_name(tsl_reader_tensor(sound, i)).data;
        tsl_array *got = NULL;
        tsl_array *want = NULL;
        if (try_read_index(reader, name, NULL, &got) != TSL_SUCCESS)
            continue;
        bool equal = false;
        OK(try_read_index(sound, name, NULL, &want));
        OK(tsl_array_equal(got, want, &equal, &why));
        cr_assert(equal, "%s", name);
        count++;
        tsl_array_free(got);
        tsl_array_free(want);
    }
    tsl_reader_free(reader);
    return count;
}

/* Gives where each of the four members of a sample ends. */
static void find_ends(const uint8_t *bytes, size_t size, size_t *ends)
{
    for (size_t at = 1, count = 0; count < 4; at++) {
        cr_assert_lt(at + 4, size);
        if (tsli_load32(bytes + at) == TSLI_ZIP_LOCAL ||
            tsli_load32(bytes + at) == TSLI_ZIP_CENTRAL)
            ends[count++] = at;
    }
}

static const char *const archives[] = {"stored.npz", "deflated.npz", "streamed.npz"};

Test(npz, a_cut_anywhere_keeps_the_members_before_it)
{
    for (size_t i = 0; i < COUNT_OF(archives); i++) {
        size_t size;
        size_t ends[4];
        uint8_t *bytes = load_file(sample_path(archives[i]), &size);
        find_ends(bytes, size, ends);
        const char *path = scratch_path("cut.npz");
        int whole = 0;
        for (size_t kept = 4; kept < size; kept++) {
            whole += whole < 4 && ends[whole] == kept;
            save_file(path, bytes, kept);
            cr_assert_eq(count_intact(path), whole, "%s, %zu bytes", archives[i], kept);
        }
        FAILS(sample_load(path), TSL_ERR_CORRUPT, "salvage what is intact");
        free(bytes);
    }
}

Test(npz, a_wrong_byte_costs_one_member_at_most_and_none_in_the_directory)
{
    for (size_t i = 0; i < COUNT_OF(archives); i++) {
        size_t size;
        size_t ends[4];
        uint8_t *bytes = load_file(sample_path(archives[i]), &size);
        find_ends(bytes, size, ends);
        const char *path = scratch_path("flipped.npz");
        for (size_t at = 0; at < size; at++) {
            bytes[at] ^= (uint8_t)(1 << at % 8);
            save_file(path, bytes, size);
            bytes[at] ^= (uint8_t)(1 << at % 8);
            cr_assert_geq(count_intact(path), at < ends[3] ? 3 : 4, "%s, byte %zu", archives[i],
                          at);
        }
        free(bytes);
    }
}

Test(npz, added_bytes_are_a_flaw_and_cost_nothing)
{
    const size_t paddings[][2] = {{0, 1}, {0, 70000}, {9, 0}, {70000, 3}};
    for (size_t i = 0; i < COUNT_OF(archives) * COUNT_OF(paddings); i++) {
        const size_t *added = paddings[i % COUNT_OF(paddings)];
        size_t size;
        uint8_t *bytes = load_file(sample_path(archives[i / COUNT_OF(paddings)]), &size);
        uint8_t *padded = calloc(added[0] + size + added[1], 1);
        cr_assert_not_null(padded);
        memcpy(padded + added[0], bytes, size);
        const char *path = sample_of_bytes("a.npz", padded, added[0] + size + added[1]);
        cr_expect_eq(count_intact(path), 4);
        tsl_reader *reader = open_damaged(path);
        cr_expect_not_null(reader->flaws);
        if (added[1] == 1)
            cr_expect_not_null(sample_open(path)->flaws);
        else
            FAILS(sample_load(path), TSL_ERR_CORRUPT, "salvage what is intact");
        tsl_reader_free(reader);
        free(padded);
        free(bytes);
    }
}

Test(npz, the_first_of_two_joined_archives_does_not_pass_for_the_second)
{
    size_t size;
    uint8_t *first = load_file(ZIP_OF("a.npy"), &size);
    uint8_t *second = load_file(ZIP_OF("b.npy"), &size);
    uint8_t both[2048];
    cr_assert_leq(2 * size, sizeof both);
    memcpy(both, first, size);
    memcpy(both + size, second, size);
    const char *path = sample_of_bytes("both.npz", both, 2 * size);
    FAILS(sample_load(path), TSL_ERR_CORRUPT, "several zip archives");
    tsl_reader *reader = open_damaged(path);
    sample_expect_matrix(reader, "a");
    sample_expect_matrix(reader, "b");
    tsl_reader_free(reader);
    free(second);
    free(first);
}

Test(npz, a_sound_archive_has_no_flaw)
{
    for (size_t i = 0; i < COUNT_OF(archives); i++) {
        tsl_reader *reader = open_damaged(sample_path(archives[i]));
        cr_expect_null(reader->flaws, "%s", notes_heard);
        cr_expect_null(sample_open(sample_path(archives[i]))->flaws);
        tsl_reader_free(reader);
    }
}

static tsl_status write_graph(const char *name, tsl_string graph)
{
    tsl_array *array = NULL;
    OK(tsl_array_scalar(TSL_DTYPE_STRING, &graph, &array, &why));
    tsl_status status =
        sample_write(scratch_path(name), TSL_GRAPH_TENSOR, array, WRITING(.replace = true));
    tsl_array_free(array);
    return status;
}

Test(npz, an_object_graph_keeps_its_last_nul)
{
    const tsl_string graphs[] = {{"", 0}, {BYTES("\n\0\n\0")}, {BYTES("\n\2\x2a\0")}};
    for (size_t i = 0; i < COUNT_OF(graphs); i++) {
        OK(write_graph("a.npz", graphs[i]));
        sample_expect_strings(sample_open(scratch_path("a.npz")), TSL_GRAPH_TENSOR, "...",
                              &graphs[i], 1);
    }
    FAILS(write_graph("b.npz", (tsl_string){BYTES("\n\0\0")}), TSL_ERR_UNSUPPORTED, "NUL");
    FAILS(write_graph("b.npy", graphs[1]), TSL_ERR_UNSUPPORTED, "NUL");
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

Test(npz, an_archive_inside_a_cut_member_does_not_pass_for_its_members)
{
    enum { KEPT = 80 }; /* The first header, and a little of what follows. */
    size_t size;
    size_t outer_size;
    uint8_t *inner = load_file(sample_path("stored.npz"), &size);
    uint8_t *bytes = realloc(load_file(sample_path("streamed.npz"), &outer_size), KEPT + size);
    cr_assert_not_null(bytes);
    memcpy(bytes + KEPT, inner, size);
    for (size_t lost = 0; lost < 60; lost += 30) {
        const char *path = scratch_path("cut.npz");
        save_file(path, bytes, KEPT + size - lost);
        cr_expect_eq(count_intact(path), 0);
        tsl_reader *reader = open_damaged(path);
        sample_expect_matrix(reader, "at-byte-80/matrix");
        tsl_reader_free(reader);
    }
    free(bytes);
    free(inner);
}

/* A storage that counts round trips: a read is one deeper than any that ended before it began. */
static watched direct;
static atomic_int deepest_read;

static int read_slowly(void *user, void *file, uint64_t offset, void *buffer, size_t size,
                       size_t *got)
{
    const int depth = deepest_read + 1;
    usleep(50000);
    for (int known = deepest_read; known < depth;) {
        if (atomic_compare_exchange_weak(&deepest_read, &known, depth))
            break;
    }
    return direct.storage.read(user, file, offset, buffer, size, got);
}

Test(npz, the_headers_of_many_members_are_fetched_many_at_a_time)
{
    enum { COUNT = 500, LENGTH = 4096 };
    tsl_array *array = NULL;
    uint64_t seed = 1;
    OK(tsl_array_new(TSL_DTYPE_UINT64, 1, SHAPE(LENGTH), &array, &why));
    for (size_t i = 0; i < LENGTH; i++)
        ((uint64_t *)tsl_array_data(array))[i] = random_bits(&seed);
    watch(&direct);
    tsl_storage slow = direct.storage;
    slow.struct_size = sizeof slow;
    slow.read = read_slowly;
    slow.max_calls = 64;

    for (int compress = 0; compress < 2; compress++) {
        const char *path = scratch_path(compress ? "deflated.npz" : "stored.npz");
        tsl_writer *writer = NULL;
        OK(tsl_writer_open(path, WRITING(.compress = compress), &writer, &why));
        for (int i = 0; i < COUNT; i++) {
            char name[16];
            (void)snprintf(name, sizeof name, "w%d", i);
            OK(tsl_writer_add(writer, name, array, &why));
        }
        OK(tsl_writer_commit(writer, &why));
        tsl_writer_free(writer);

        tsl_reader *reader = NULL;
        const tsl_open_options options = {.struct_size = sizeof options, .storage = &slow};
        deepest_read = 0;
        OK(tsl_reader_open(path, &options, &reader, &why));
        cr_expect_eq(tsl_reader_tensor_count(reader), COUNT);
        cr_expect_leq(deepest_read, 18, "it took %d round trips", deepest_read);
        tsl_reader_free(reader);
    }
    tsl_array_free(array);
}

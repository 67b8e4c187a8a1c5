/* Distributed Checkpoints: those that PyTorch saved (tests/data/dcp), damaged ones, and our own. */
#include <glob.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/path.h"
#include "support/reading.h"
#include "support/writing.h"

#define AS_DCP .format = TSL_FORMAT_DCP
#define TRAINING data_path("dcp/training")
#define COPY scratch_path("copy")

static const char *const cut_tensors[] = {"rows", "columns", "replicated"};
static const char *const training_tensors[] = {
    "model.rows",  "model.columns",          "model.replicated",         "model.one_row",
    "model.empty", "optimizer.state.0.step", "optimizer.state.0.exp_avg"};

static const char *in_copy(const char *name)
{
    char path[100];
    snprintf(path, sizeof path, "copy/%s", name);
    return scratch_path(path);
}

static void copy_fixture(const char *name)
{
    char pattern[100];
    glob_t found;
    snprintf(pattern, sizeof pattern, "dcp/%s/*[a-z]", name);
    cr_assert_eq(glob(data_path(pattern), GLOB_PERIOD, NULL, &found), 0);
    mkdir(COPY, 0777);
    for (size_t i = 0; i < found.gl_pathc; i++)
        copy_file(found.gl_pathv[i], in_copy(tsli_path_name(found.gl_pathv[i])));
    globfree(&found);
}

static bool file_holds(const char *path, const char *text)
{
    size_t size;
    uint8_t *bytes = load_file(path, &size);
    const bool found = memmem(bytes, size, text, strlen(text)) != NULL;
    free(bytes);
    return found;
}

/* Overwrites the first `old` in a file of the copy with as many bytes. */
static void edit(const char *name, const char *old, const char *new)
{
    size_t size;
    uint8_t *bytes = load_file(in_copy(name), &size);
    uint8_t *found = memmem(bytes, size, old, strlen(old));
    cr_assert_not_null(found, "%s lacks %s", name, old);
    for (size_t i = 0; old[i]; i++)
        found[i] = (uint8_t) new[i];
    save_file(in_copy(name), bytes, size);
    free(bytes);
}

static void expect_tensors(const char *path, const char *const *names, size_t count)
{
    tsl_reader *reader = open_noting(path, NULL);
    cr_expect_eq(tsl_reader_format(reader), TSL_FORMAT_DCP);
    cr_expect_eq(tsl_reader_tensor_count(reader), count);
    for (size_t i = 0; i < count; i++)
        expect_counting(reader, names[i], NULL);
    OK(tsl_reader_verify(reader, NULL, NULL, NULL, &why));
    tsl_reader_free(reader);
}

static void expect_training(const char *path)
{
    expect_tensors(path, training_tensors, COUNT_OF(training_tensors));
}

static tsl_status try_open(const char *path)
{
    tsl_reader *reader;
    tsl_status status = try_open_noting(path, NULL, &reader);
    tsl_reader_free(reader);
    return status;
}

/* Reading */

Test(dcp, the_folder_or_any_of_its_files_opens_it)
{
    expect_training(TRAINING);
    expect_training(data_path("dcp/training/.metadata"));
    expect_training(data_path("dcp/training/__1_0.distcp"));
}

Test(dcp, empty_chunks_are_not_listed)
{
    expect_stored_boxes(TRAINING, "model.rows", "0,3:0,4 3,2:0,4");
    expect_stored_boxes(TRAINING, "model.one_row", "0,1:0,3");
}

Test(dcp, the_metadata_of_all_ranks_is_united_and_replicas_count_once)
{
    expect_tensors(data_path("dcp/rank_local"), cut_tensors, COUNT_OF(cut_tensors));
    expect_stored_boxes(data_path("dcp/rank_local"), "replicated", "0,2:0,3");
    expect_stored_boxes(data_path("dcp/rank_local/__1.metadata"), "rows", "3,2:0,4");
}

Test(dcp, a_replica_stands_in_for_a_missing_file)
{
    copy_fixture("rank_local");
    unlink(in_copy("__0_0.distcp"));
    tsl_reader *reader = open_noting(COPY, NULL);
    expect_counting(reader, "replicated", NULL);
    tsl_reader_free(reader);
}

Test(dcp, a_rank_without_metadata_is_missed)
{
    copy_fixture("rank_local");
    unlink(in_copy("__1.metadata"));
    FAILS(save_as(COPY, "out", WRITING()), TSL_ERR_INCOMPLETE, "__1.metadata is missing");
}

Test(dcp, a_salvage_does_without_a_rank_whose_metadata_is_damaged)
{
    copy_fixture("rank_local");
    cr_assert_eq(truncate(in_copy("__0.metadata"), 500), 0);
    FAILS(try_open(COPY), TSL_ERR_CORRUPT, "__0.metadata");
    tsl_reader *reader = open_noting(COPY, OPEN_OPTIONS(.allow_damage = true));
    expect_counting(reader, "rows", "3:");
    FAILS(try_read_index(reader, "rows", NULL, NULL), TSL_ERR_INCOMPLETE, "rows");
    tsl_reader_free(reader);
}

Test(dcp, ranks_must_agree_on_a_dtype)
{
    copy_fixture("rank_local");
    edit("__1.metadata", "float32", "float64");
    FAILS(try_open(COPY), TSL_ERR_CONFLICT, "but float64");
}

Test(dcp, shards_for_hugging_face_are_joined_but_one_alone_is_a_plain_file)
{
    expect_tensors(data_path("dcp/shards"), cut_tensors, COUNT_OF(cut_tensors));
    copy_fixture("shards");
    unlink(in_copy("shard-00001-model-00001-of-00001.safetensors"));
    tsl_reader *reader = open_noting(COPY, NULL);
    cr_expect_eq(tsl_reader_format(reader), TSL_FORMAT_SAFETENSORS);
    cr_expect_eq(tsl_tensor_shape(tensor_named(reader, "rows"))[0], 2);
    tsl_reader_free(reader);
}

Test(dcp, a_shard_must_say_where_its_tensors_belong)
{
    copy_fixture("shards");
    edit("shard-00002-model-00001-of-00001.safetensors", "SHARDING", "SOMETIME");
    FAILS(try_open(COPY), TSL_ERR_CORRUPT, "does not say where");
}

Test(dcp, compressed_chunks_are_read_with_any_budget)
{
    expect_tensors(data_path("dcp/zstd"), cut_tensors, 1);
    tsl_reader *reader = open_noting(data_path("dcp/zstd"), OPEN_OPTIONS(.memory_budget = 64));
    expect_counting(reader, "rows", "::-1, 1");
    tsl_reader_free(reader);
}

Test(dcp, an_unknown_transform_fails_only_reads)
{
    copy_fixture("zstd");
    edit(".metadata", "stream.zstd/1", "stream.rot/13");
    tsl_reader *reader = open_noting(COPY, NULL);
    FAILS(try_read_index(reader, "rows", NULL, NULL), TSL_ERR_UNSUPPORTED, "stream.rot/13");
    tsl_reader_free(reader);
}

Test(dcp, a_slice_needs_only_the_chunks_that_it_touches)
{
    copy_fixture("training");
    unlink(in_copy("__0_0.distcp"));
    for (int allows = 0; allows <= 1; allows++) {
        tsl_reader *reader = open_noting(COPY, OPEN_OPTIONS(.allow_missing_files = allows));
        expect_counting(reader, "model.rows", "3:, 1:3");
        FAILS(try_read_index(reader, "model.rows", "2:", NULL),
              allows ? TSL_ERR_INCOMPLETE : TSL_ERR_NOT_FOUND, "model.rows");
        tsl_reader_free(reader);
    }
}

Test(dcp, a_flipped_bit_names_the_tensor_and_the_file)
{
    copy_fixture("training");
    tsl_reader *reader = open_noting(COPY, NULL);
    tsl_piece_info info = {.struct_size = sizeof info};
    OK(tsl_tensor_piece_info(tensor_named(reader, "model.rows"), 1, &info, &why));
    tsl_reader_free(reader);
    flip_bit(in_copy("__1_0.distcp"), info.offset);
    reader = open_noting(COPY, NULL);
    expect_counting(reader, "model.rows", ":3");
    FAILS(try_read_index(reader, "model.rows", NULL, NULL), TSL_ERR_CORRUPT, "__1_0.distcp");
    cr_expect_not_null(strstr(why.message, "model.rows"));
    tsl_reader_free(reader);
}

Test(dcp, a_chunk_must_be_what_the_metadata_says)
{
    copy_fixture("training");
    edit(".metadata", "int32", "uint8");
    tsl_reader *reader = open_noting(COPY, NULL);
    FAILS(try_read_index(reader, "model.columns", NULL, NULL), TSL_ERR_CORRUPT,
          "the metadata says uint8");
    tsl_reader_free(reader);
}

Test(dcp, a_tensor_whose_chunks_hold_values_is_not_taken_for_an_empty_one)
{
    copy_fixture("training");
    size_t size;
    uint8_t *bytes = load_file(in_copy(".metadata"), &size);
    uint8_t *shape = memmem(bytes, size, "K\5K\4", 4);
    cr_assert_not_null(shape);
    shape[3] = 0;
    save_file(in_copy(".metadata"), bytes, size);
    free(bytes);
    FAILS(try_open(COPY), TSL_ERR_CORRUPT, "model.rows");
}

Test(dcp, an_unknown_dtype_spoils_only_its_tensor)
{
    copy_fixture("training");
    edit(".metadata", "int32", "bits8");
    tsl_reader *reader = open_noting(COPY, NULL);
    FAILS(try_read_index(reader, "model.columns", NULL, NULL), TSL_ERR_UNSUPPORTED, "bits8");
    expect_counting(reader, "model.rows", NULL);
    tsl_reader_free(reader);
}

Test(dcp, a_path_may_not_leave_the_folder)
{
    copy_fixture("training");
    edit(".metadata", "__0_0", "../_0");
    FAILS(try_open(COPY), TSL_ERR_CORRUPT, "outside its folder");
}

Test(dcp, lost_metadata_is_named)
{
    copy_fixture("training");
    save_file(in_copy(".metadata"), "N.", 2);
    FAILS(try_open(COPY), TSL_ERR_CORRUPT, "not a Distributed Checkpoint's metadata");
    FAILS(try_open(in_copy(".metadata")), TSL_ERR_CORRUPT, ".metadata");
    unlink(in_copy(".metadata"));
    FAILS(try_open(COPY), TSL_ERR_NOT_FOUND, "no .metadata");
    FAILS(try_open(in_copy("__0_0.distcp")), TSL_ERR_NOT_FOUND, "no .metadata");
}

Test(dcp, a_checkpoint_of_an_older_format_in_the_folder_still_opens)
{
    copy_fixture("training");
    save_counting("copy/model.safetensors", TSL_FORMAT_SAFETENSORS, TSL_DTYPE_INT8, 1, SHAPE(2));
    tsl_reader *reader = open_noting(COPY, NULL);
    cr_expect_eq(tsl_reader_format(reader), TSL_FORMAT_SAFETENSORS);
    NOTED("beside model.safetensors");
    tsl_reader_free(reader);
}

Test(dcp, the_optimizer_is_known_by_its_names)
{
    tsl_reader *reader = open_noting(TRAINING, NULL), *dropped;
    OK(tsl_transform_drop_optimizer(reader, &dropped, &why));
    OK(tsl_save(dropped, scratch_path("out"), WRITING(AS_DCP), &why));
    expect_tensors(scratch_path("out"), training_tensors, 5);
    cr_expect(file_holds(scratch_path("out/.metadata"), "epoch"));
    cr_expect_not(file_holds(scratch_path("out/.metadata"), "param_groups"));
    tsl_reader_free(dropped);
    tsl_reader_free(reader);
}

Test(dcp, a_copy_notes_a_value_that_differs_between_ranks)
{
    OK(save_as(TRAINING, "copy", WRITING(AS_DCP)));
    copy_file(in_copy("__0_0.distcp"), in_copy("__1_0.distcp"));
    cr_assert_eq(rename(in_copy(".metadata"), in_copy("__0.metadata")), 0);
    copy_file(in_copy("__0.metadata"), in_copy("__1.metadata"));
    while (file_holds(in_copy("__1.metadata"), "__0_0"))
        edit("__1.metadata", "__0_0", "__1_0");
    edit("__1_0.distcp", "\x80\x02K\x07.", "\x80\x02K\x06.");
    tsl_reader *reader = open_noting(COPY, NULL);
    OK(tsl_save(reader, scratch_path("out"), WRITING(AS_DCP), &why));
    NOTED("different values for 'epoch'");
    cr_expect_null(strstr(notes_heard, "param_groups"), "%s", notes_heard);
    tsl_reader_free(reader);
}

/* Metadata that PyTorch would not write, spelled in the opcodes of pickles */

#define TEXT(text) "<" text ">" /* save_pickle() makes an opcode and a length of the brackets. */
#define NUMBER(number) "I" number "\n"
#define PAIR(a, b) "(" NUMBER(a) NUMBER(b) "t"
#define DICT(pairs) "}(" pairs "u"
#define OBJECT(attributes) "cm\nC\n)R" DICT(attributes) "b"
#define REMEMBER "q\1"
#define RECALL "h\1"

#define ROOT(entries, places, more) \
    "\x80\2" OBJECT("<state_dict_metadata>" DICT(entries) "<storage_data>" DICT(places) "" more) "."
#define PLACE(file, length) \
    OBJECT("<relative_path>" TEXT(file) "<offset>" NUMBER("0") "<length>" NUMBER(length))
#define CHUNK(rows, columns) OBJECT("<offsets>" PAIR("0", "0") "<sizes>" PAIR(rows, columns))
#define FLOATS OBJECT("<dtype>ctorch\nfloat32\n")
#define MATRIX(rows, columns, chunks) \
    OBJECT("<properties>" FLOATS "<size>" PAIR(rows, columns) "<chunks>](" chunks "e")
#define FIRST_CHUNK_OF(name) OBJECT("<fqn>" TEXT(name) "<offset>" PAIR("0", "0"))

__attribute__((format(printf, 2, 3))) static void save_pickle(const char *name, const char *format,
                                                              ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    const int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    cr_assert_gt(size, 0);
    mkdir(COPY, 0777);
    FILE *file = fopen(in_copy(name), "wb");
    cr_assert_not_null(file);
    for (const char *at = text; *at; at++) {
        if (*at == '<') {
            const uint32_t length = (uint32_t)strcspn(at + 1, ">");
            fputc('X', file);
            fwrite(&length, sizeof length, 1, file);
        } else if (*at != '>') {
            fputc(*at, file);
        }
    }
    cr_assert_eq(fclose(file), 0);
    free(text);
}

/* Gives `first` and then `count` times `next`, to be freed. */
static char *repeated(const char *first, const char *next, size_t count)
{
    char *text = malloc(strlen(first) + count * strlen(next) + 1);
    cr_assert_not_null(text);
    for (char *end = stpcpy(text, first); count > 0; count--)
        end = stpcpy(end, next);
    return text;
}

/* Writes copy/__0_0.distcp, which is one archive of a 2 by 3 matrix, and gives its size. */
static long save_archive(void)
{
    const char *path = save_counting("x", TSL_FORMAT_TF_V2, TSL_DTYPE_FLOAT32, 2, SHAPE(2, 3));
    OK(save_as(path, "copy", WRITING(AS_DCP)));
    struct stat info;
    cr_assert_eq(stat(in_copy("__0_0.distcp"), &info), 0);
    return (long)info.st_size;
}

Test(dcp, an_archive_that_was_read_does_not_pass_for_a_chunk_of_another_shape)
{
    save_pickle(".metadata",
                ROOT(TEXT("x") MATRIX("3", "3", CHUNK("2", "3") CHUNK("3", "2")),
                     FIRST_CHUNK_OF("x") PLACE("__0_0.distcp", "%ld"), ""),
                save_archive());
    tsl_reader *reader = open_noting(COPY, NULL);
    OK(try_read_index(reader, "x", ":2, 2", NULL));
    FAILS(try_read_index(reader, "x", "2, :2", NULL), TSL_ERR_CORRUPT, "the metadata says");
    tsl_reader_free(reader);
}

Test(dcp, a_salvage_forgets_the_outline_of_a_rank_that_it_refused)
{
    copy_fixture("rank_local");
    save_pickle("__1.metadata", ROOT("", "", TEXT("tensorslice_outline") PLACE("../x", "1")));
    tsl_reader *reader = open_noting(COPY, OPEN_OPTIONS(.allow_damage = true));
    FAILS(tsl_reader_verify(reader, NULL, NULL, NULL, &why), TSL_ERR_CORRUPT, "outside its folder");
    tsl_reader_free(reader);
}

Test(dcp, metadata_may_repeat_a_long_name_only_so_often)
{
    char *name = repeated("", "n", 10000);
    for (size_t count = 10; count <= 1000; count *= 100) {
        char *chunks = repeated(CHUNK("1", "1") REMEMBER, RECALL, count);
        save_pickle(".metadata", ROOT(TEXT("%s") MATRIX("1", "1", "%s"), "", ""), name, chunks);
        free(chunks);
        if (count < TSL_MAX_DCP_EXPANSION)
            OK(try_open(COPY));
        else
            FAILS(try_open(COPY), TSL_ERR_LIMIT, "256 times its size");
    }
    free(name);
}

/* Copies a checkpoint whose one tensor has this name and these steps. */
static tsl_status copy_nested(long size, const char *name, const char *steps)
{
    save_pickle(".metadata",
                ROOT(TEXT("%s") MATRIX("2", "3", CHUNK("2", "3")),
                     FIRST_CHUNK_OF("%s") PLACE("__0_0.distcp", "%ld"),
                     TEXT("planner_data") DICT(TEXT("%s") "(%st")),
                name, name, size, name, steps);
    return save_as(COPY, "out.pt", WRITING(.replace = true));
}

Test(dcp, a_copy_takes_nesting_up_to_the_limit)
{
    const long size = save_archive();
    for (size_t depth = TSL_MAX_DCP_DEPTH; depth <= TSL_MAX_DCP_DEPTH + 1; depth++) {
        char *name = repeated("a", ".a", depth - 1), *steps = repeated("", TEXT("a"), depth);
        if (depth == TSL_MAX_DCP_DEPTH)
            OK(copy_nested(size, name, steps));
        else
            FAILS(copy_nested(size, name, steps), TSL_ERR_LIMIT, "deeper than the limit of 200");
        free(name);
        free(steps);
    }
    OK(save_as(scratch_path("out.pt"), "again", WRITING(AS_DCP)));
}

Test(dcp, a_copy_fills_the_gaps_in_lists_only_up_to_the_limit)
{
    const long size = save_archive();
    OK(copy_nested(size, "a.1000", TEXT("a") NUMBER("1000")));
    FAILS(copy_nested(size, "a.1000001", TEXT("a") NUMBER("1000001")), TSL_ERR_LIMIT, "gaps");
    FAILS(copy_nested(size, "a.600000.600000", TEXT("a") NUMBER("600000") NUMBER("600000")),
          TSL_ERR_LIMIT, "gaps");
}

Test(dcp, a_gap_that_a_later_entry_fills_does_not_count)
{
    const long size = save_archive();
    for (long last = TSL_MAX_DCP_LIST_GAPS + 1; last <= TSL_MAX_DCP_LIST_GAPS + 2; last++) {
        save_pickle(".metadata",
                    ROOT(TEXT("a.%ld") OBJECT("") TEXT("a.0") OBJECT(""),
                         OBJECT("<fqn>" TEXT("a.%ld")) PLACE("__0_0.distcp", "%ld")
                             OBJECT("<fqn>" TEXT("a.0")) PLACE("__0_0.distcp", "%ld"),
                         TEXT("planner_data") DICT(TEXT("a.%ld") "(<a>" NUMBER("%ld") "t" TEXT(
                             "a.0") "(<a>" NUMBER("0") "t")),
                    last, last, size, size, last, last);
        if (last == TSL_MAX_DCP_LIST_GAPS + 1)
            OK(save_as(COPY, "out.pt", WRITING()));
        else
            FAILS(save_as(COPY, "past.pt", WRITING()), TSL_ERR_LIMIT, "gaps");
    }
}

Test(dcp, the_values_of_a_copy_share_one_limit)
{
    save_pickle(".metadata",
                ROOT(TEXT("a") OBJECT("") TEXT("b") OBJECT(""),
                     OBJECT(TEXT("fqn") TEXT("a")) PLACE("__0_0.distcp", "%ld")
                         OBJECT(TEXT("fqn") TEXT("b")) PLACE("__0_0.distcp", "%d"),
                     ""),
                save_archive(), TSL_MAX_METADATA_BYTES);
    /* The hole takes no room on the disk. */
    cr_assert_eq(truncate(in_copy("__0_0.distcp"), TSL_MAX_METADATA_BYTES), 0);
    FAILS(save_as(COPY, "out.pt", WRITING()), TSL_ERR_LIMIT, "the value 'b'");
}

/* Writing */

Test(dcp, a_rewrite_in_place_keeps_chunks_and_values_and_no_old_file)
{
    copy_fixture("training");
    save_file(in_copy("notes.txt"), "kept", 4);
    FAILS(save_as(COPY, "copy/", WRITING()), TSL_ERR_EXISTS, "copy exists");
    OK(save_as(COPY, "copy/", WRITING(.replace = true)));
    expect_training(COPY);
    expect_stored_boxes(COPY, "model.columns", "0,3:0,3 0,3:3,2");
    cr_expect(file_holds(in_copy(".metadata"), "optimizer.param_groups.0.lr"));
    cr_expect_neq(access(in_copy("__1_0.distcp"), F_OK), 0);
    cr_expect(file_holds(in_copy("notes.txt"), "kept"));
}

Test(dcp, a_write_replaces_the_other_kinds_of_folder)
{
    copy_fixture("rank_local");
    copy_fixture("shards");
    OK(save_as(TRAINING, "copy", WRITING(AS_DCP, .replace = true)));
    expect_training(COPY);
    cr_assert_eq(unlink(in_copy(".metadata")) + unlink(in_copy("__0_0.distcp")), 0);
    cr_expect_eq(rmdir(COPY), 0);
}

Test(dcp, a_limit_on_shards_cuts_chunks)
{
    OK(save_as(TRAINING, "copy", WRITING(AS_DCP, .max_shard_size = 32)));
    expect_training(COPY);
    expect_stored_boxes(COPY, "model.rows", "0,2:0,4 2,1:0,4 3,2:0,4");
}

Test(dcp, a_damaged_value_fails_verification_and_a_copy_but_not_a_salvage)
{
    OK(save_as(TRAINING, "copy", WRITING(AS_DCP)));
    edit("__0_0.distcp", "\x80\x02K\x07.", "\x80\x02K\x06.");
    tsl_reader *reader = open_noting(COPY, OPEN_OPTIONS(.allow_damage = true));
    FAILS(tsl_reader_verify(reader, NULL, NULL, NULL, &why), TSL_ERR_CORRUPT, "the value 'epoch'");
    FAILS(save_as(COPY, "out", WRITING(AS_DCP)), TSL_ERR_CORRUPT, "the value 'epoch'");
    OK(tsl_save(reader, scratch_path("out"), WRITING(AS_DCP), &why));
    NOTED("'epoch'");
    expect_training(scratch_path("out"));
    tsl_reader_free(reader);
}

Test(dcp, float4_is_packed_in_pairs_and_cut_only_between_them)
{
    const char *path = save_counting("x", TSL_FORMAT_TF_V2, TSL_DTYPE_FLOAT32, 2, SHAPE(1, 12));
    tsl_reader *reader = open_noting(path, NULL), *cast, *cut;
    const tsl_cast_rule rule = {"x", TSL_DTYPE_FLOAT4_E2M1FN};
    OK(tsl_transform_cast(reader, &rule, 1, &cast, &why));
    OK(tsl_transform_partition(cast, CUT("x", 1, 4), &cut, &why));
    FAILS(tsl_save(cut, COPY, WRITING(AS_DCP), &why), TSL_ERR_UNSUPPORTED, "in pairs");
    tsl_reader_free(cut);
    OK(tsl_transform_partition(cast, CUT("x", 1, 3), &cut, &why));
    OK(tsl_save(cut, COPY, WRITING(AS_DCP), &why));
    OK(tsl_save(cast, scratch_path("whole.safetensors"), WRITING(), &why));
    expect_same_checkpoint(COPY, scratch_path("whole.safetensors"));
    tsl_reader_free(cut);
    tsl_reader_free(cast);
    tsl_reader_free(reader);
}

Test(dcp, shares_link_into_one_folder_only_if_all_are_there)
{
    const char *paths[] = {scratch_path("part-0"), scratch_path("part-1")};
    tsl_reader *reader = open_noting(TRAINING, NULL), *parts[2];
    for (size_t i = 0; i < 2; i++) {
        tsl_reader *share;
        OK(tsl_transform_share(reader, i, 2, &share, &why));
        OK(tsl_save(share, paths[i], WRITING(AS_DCP), &why));
        tsl_reader_free(share);
        parts[i] = open_noting(paths[i], NULL);
    }
    const tsl_reader *const *sources = (const tsl_reader *const *)parts;
    FAILS(tsl_link_merge(sources, 1, false, COPY, WRITING(AS_DCP), &why), TSL_ERR_INCOMPLETE,
          "part-1");
    FAILS(tsl_link_merge(sources, 2, false, COPY, WRITING(), &why), TSL_ERR_UNSUPPORTED, "is dcp");
    OK(tsl_link_merge(sources, 2, false, COPY, WRITING(AS_DCP), &why));
    expect_training(COPY);
    cr_expect(file_holds(in_copy(".metadata"), "optimizer.param_groups.0.lr"));
    struct stat info;
    cr_assert_eq(stat(in_copy("__1_0.distcp"), &info), 0);
    cr_expect_eq(info.st_nlink, 2);
    tsl_reader_free(parts[0]);
    tsl_reader_free(parts[1]);
    tsl_reader_free(reader);
}

Test(dcp, compressed_chunks_can_be_linked_but_shards_for_hugging_face_cannot)
{
    copy_fixture("zstd");
    tsl_reader *reader = open_noting(COPY, NULL);
    const tsl_reader *source = reader;
    OK(tsl_link_merge(&source, 1, false, scratch_path("out/"), WRITING(), &why));
    expect_tensors(scratch_path("out"), cut_tensors, 1);
    tsl_reader_free(reader);
    source = reader = open_noting(data_path("dcp/shards"), NULL);
    FAILS(tsl_link_merge(&source, 1, false, scratch_path("other/"), WRITING(), &why),
          TSL_ERR_UNSUPPORTED, "Hugging Face");
    tsl_reader_free(reader);
}

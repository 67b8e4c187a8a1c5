/* What lies beside a checkpoint: other checkpoints, other programs' files, and unreadable ones. */
#include <errno.h>
#include <stdio.h>

#include "support/crafted_table.h"
#include "support/reading.h"
#include "support/watched_storage.h"

#define REFUSED(path, status, words) \
    FAILS(try_open_noting(path, NULL, &(tsl_reader *){0}), status, words)

static const char *save_bytes(const char *name, tsl_string bytes)
{
    save_file(scratch_path(name), bytes.data, bytes.size);
    return scratch_path(name);
}

static void expect_note(const char *path, const char *words)
{
    notes_heard[0] = '\0';
    tsl_reader_free(open_noting(path, NULL));
    cr_assert_not_null(strstr(notes_heard, words), "the notes were: %s", notes_heard);
}

static const char *failing_name;
static int failing_errno;

static int open_or_fail(void *user, const char *path, void **file, uint64_t *size)
{
    watched plain;
    watch(&plain);
    return strstr(path, failing_name) ? failing_errno : plain.storage.open(user, path, file, size);
}

static tsl_status open_while_failing(const char *path, const char *name, int error)
{
    watched w;
    watch(&w);
    w.storage.open = open_or_fail;
    failing_name = name;
    failing_errno = error;
    tsl_reader *reader;
    tsl_status status = try_open_noting(path, OPEN_OPTIONS(.storage = &w.storage), &reader);
    if (status == TSL_SUCCESS)
        status = tsl_reader_verify(reader, NULL, NULL, NULL, &why);
    tsl_reader_free(reader);
    return status;
}

Test(neighbours, a_transient_error_never_leads_to_another_checkpoint)
{
    static const int errors[] = {EACCES, EIO, ESTALE, ETIMEDOUT, EMFILE, EWOULDBLOCK};
    copy_tensorflow_files("v2_basic");
    copy_file(tensorflow_path("v1_basic"), scratch_path("newer"));
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        FAILS(open_while_failing(scratch_path(""), "/newer", errors[i]), TSL_ERR_IO, "/newer");
        FAILS(open_while_failing(scratch_path("*"), "/newer", errors[i]), TSL_ERR_IO, "/newer");
        FAILS(open_while_failing(scratch_path("v2_basic"), ".data-", errors[i]), TSL_ERR_IO,
              ".data-");
    }
    save_bytes("checkpoint", TEXT("model_checkpoint_path: \"/elsewhere/v2_basic\""));
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        FAILS(open_while_failing(scratch_path(""), "/elsewhere/v2_basic", errors[i]), TSL_ERR_IO,
              "/elsewhere/v2_basic");
}

Test(neighbours, a_private_log_or_a_broken_file_is_passed_over_with_a_note)
{
    copy_tensorflow_files("v2_basic");
    save_bytes("train.log", TEXT("loss"));
    OK(open_while_failing(scratch_path(""), "train.log", EACCES));
    cr_assert_not_null(strstr(notes_heard, "train.log may not be read"));
    static const char *const others[] = {"config.json", "slurm-7.out", "events.out.tfevents.1.a"};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        save_bytes(others[i], TEXT("{}"));
        OK(open_while_failing(scratch_path(""), others[i], EACCES));
    }
    save_bytes("newer.npz", TEXT(""));
    expect_note(scratch_path(""), "newer.npz is damaged");
}

#define SHARD(number) "m.fp16-0000" #number "-of-00002.safetensors"
#define INDEX "m.safetensors.index.fp16.json"

static void save_shards(void)
{
    save_bytes(SHARD(1), TEXT("\x35\0\0\0\0\0\0\0"
                              "{\"a\":{\"dtype\":\"U8\",\"shape\":[1],\"data_offsets\":[0,1]}}\0"));
    save_bytes(SHARD(2), TEXT("\x35\0\0\0\0\0\0\0"
                              "{\"b\":{\"dtype\":\"U8\",\"shape\":[1],\"data_offsets\":[0,1]}}\0"));
}

Test(neighbours, a_variant_set_is_found_from_its_folder_its_name_or_a_shard)
{
    save_shards();
    REFUSED(scratch_path(""), TSL_ERR_CONFLICT,
            "2 shards of one safetensors set; its index is not");
    expect_note(scratch_path(SHARD(1)), "its index is not there");

    save_bytes(INDEX, TEXT("{\"weight_map\":{\"a\":\"" SHARD(1) "\",\"b\":\"" SHARD(2) "\"}}"));
    static const char *const names[] = {"", INDEX, "m.fp16.safetensors"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        tsl_reader *reader = open_noting(scratch_path(names[i]), NULL);
        expect_counting(reader, "a", NULL);
        expect_counting(reader, "b", NULL);
        tsl_reader_free(reader);
    }
    cr_assert_null(strstr(notes_heard, "ambiguous"), "the notes were: %s", notes_heard);
    expect_note(scratch_path(SHARD(2)), scratch_path(INDEX));
    copy_file(scratch_path(SHARD(1)), scratch_path("m.fp16.safetensors"));
    expect_note(scratch_path("m.fp16.safetensors"), "is ambiguous");
}

Test(neighbours, a_shard_is_sent_to_the_index_that_lists_it_whatever_its_name)
{
    save_shards();
    save_bytes(INDEX, TEXT("{\"weight_map\":{\"a\":\"other.safetensors\"}}"));
    expect_note(scratch_path(SHARD(1)), "its index is not there");
    const char *index = save_bytes("m.safetensors.fp16.index.json",
                                   TEXT("{\"weight_map\":{\"a\":\"" SHARD(1) "\"}}"));
    expect_note(scratch_path(SHARD(1)), index);
}

Test(neighbours, a_folder_with_no_checkpoint_says_what_is_wrong_with_the_nearest_thing)
{
    save_bytes("m.npz", TEXT("PK\3\4, and then it was cut short in the middle of a download"));
    REFUSED(scratch_path(""), TSL_ERR_NOT_FOUND, "zip");
}

Test(neighbours, a_broken_index_is_named)
{
    save_shards();
    save_bytes(INDEX, TEXT(""));
    REFUSED(scratch_path(""), TSL_ERR_CORRUPT, INDEX);
    REFUSED(save_bytes(INDEX, TEXT("// edited\n{}")), TSL_ERR_CORRUPT, INDEX);
    REFUSED(scratch_path(""), TSL_ERR_CORRUPT, INDEX);
}

Test(neighbours, a_file_that_an_index_hides_is_noted)
{
    const char *prefix = copy_tensorflow_files("v2_basic");
    copy_file(data_path("formats/model.safetensors"), prefix);
    expect_note(prefix, "not the safetensors file of that name");
}

Test(neighbours, other_programs_files_are_called_what_they_are)
{
    REFUSED(save_bytes("a.pb", TEXT("\x08\x01\x08\x01\x10\x01\x4a\x04\0\0\0\0")),
            TSL_ERR_UNSUPPORTED, "an ONNX tensor");
    REFUSED(save_bytes("b", TEXT("\x08\x07\x12\x07pytorch\x3a\x00")), TSL_ERR_UNSUPPORTED,
            "an ONNX model");
    REFUSED(save_bytes("c.pb", TEXT("\x0a\x09\x0a\x01x\x12\x04NoOp")), TSL_ERR_UNSUPPORTED,
            "GraphDef");
    REFUSED(save_bytes("d", TEXT("{\"format\": \"graph-model\"}")), TSL_ERR_UNSUPPORTED,
            "TensorFlow.js");
    REFUSED(save_bytes("checkpoint", TEXT("\x81\xa1w\x01")), TSL_ERR_UNSUPPORTED, "msgpack");
}

Test(neighbours, a_file_named_checkpoint_may_be_another_programs)
{
    copy_tensorflow_files("v2_basic");
    save_bytes("checkpoint", TEXT("epoch 12\n"));
    expect_note(scratch_path(""), "not TensorFlow's state file");
    save_bytes("checkpoint", TEXT("model_che"));
    REFUSED(scratch_path(""), TSL_ERR_CORRUPT, "checkpoint: line 1");
    save_bytes("checkpoint", TEXT("\0\0\0\0"));
    REFUSED(scratch_path(""), TSL_ERR_CORRUPT, "checkpoint: line 1");
}

static int refuse_to_list(void *user, const char *folder, tsl_entry_fn add, void *listing)
{
    (void)user;
    (void)folder;
    (void)add;
    (void)listing;
    return ENOTSUP;
}

/* As a web server does, which has files and no folders. */
static int open_only_files(void *user, const char *path, void **file, uint64_t *size)
{
    watched plain;
    watch(&plain);
    const int error = plain.storage.open(user, path, file, size);
    return error == EISDIR ? ENOENT : error;
}

/* Gives the name of what a folder leads to. */
static tsl_status open_unlisted(const char *folder, bool has_list, char name[static 64])
{
    watched w;
    watch(&w);
    w.storage.open = open_only_files;
    w.storage.list = has_list ? refuse_to_list : NULL;
    tsl_reader *reader;
    tsl_status status = try_open_noting(folder, OPEN_OPTIONS(.storage = &w.storage), &reader);
    if (reader)
        snprintf(name, 64, "%s", strrchr(tsl_reader_path(reader), '/') + 1);
    tsl_reader_free(reader);
    return status;
}

Test(neighbours, a_store_that_cannot_list_is_searched_by_the_usual_names)
{
    char name[64];
    OK(open_unlisted(tensorflow_path("training"), false, name));
    cr_assert_str_eq(name, "ckpt-2");
    OK(open_unlisted(tensorflow_path("saved_model"), true, name));
    cr_assert_str_eq(name, "variables");

    save_shards();
    FAILS(open_unlisted(scratch_path(""), false, name), TSL_ERR_NOT_FOUND, "cannot list folders");
    save_bytes("model.safetensors.index.json",
               TEXT("{\"weight_map\":{\"a\":\"" SHARD(1) "\",\"b\":\"" SHARD(2) "\"}}"));
    OK(open_unlisted(scratch_path(""), true, name));
    cr_assert_str_eq(name, "model.safetensors.index.json");
    copy_file(scratch_path(SHARD(1)), scratch_path("model.safetensors"));
    FAILS(open_unlisted(scratch_path(""), false, name), TSL_ERR_CONFLICT, "2 checkpoints");
}

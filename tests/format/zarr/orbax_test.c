/* Reading Orbax: items in both layouts, steps and managers, whole and damaged. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/bytes.h"
#include "codec/crc.h"
#include "codec/varint.h"
#include "format/zarr/folders.h"

#define LEAVES "note opt_state.0.mu params.kernel step"

static void expect_state(const tsl_reader *reader)
{
    cr_expect_eq(tsl_reader_format(reader), TSL_FORMAT_ORBAX);
    SAME_TEXT(names_text(reader), LEAVES);
    expect_counting(reader, "params.kernel", ":");
    expect_counting(reader, "params.kernel", "18:23, ::-3");
    expect_counting(reader, "opt_state.0.mu", ":");
    SAME_TEXT(values_text(reader, "step", NULL), "[1]");
    sample_expect_strings(reader, "note", "...", &(tsl_string){"na\xc3\xafve", 6}, 1);
    OK(tsl_reader_verify(reader, NULL, NULL, NULL, &why));
}

static void remove_scratch_file(const char *name)
{
    cr_assert_eq(unlink(scratch_path(name)), 0, "%s", name);
}

Test(orbax, every_layout_reads_with_or_without_listings)
{
    server s;
    start_server(&s, false);
    const char *names[] = {"ocdbt", "folders", "deep", "ocdbt/_METADATA"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        expect_state(reader_at(zarr_path(names[i])));
        tsl_reader *reader = open_noting(zarr_path(names[i]), OPEN_OPTIONS(.storage = &s.storage));
        expect_state(reader);
        tsl_reader_free(reader);
    }
    tsl_reader *reader = open_noting(zarr_path("run/step_9"), OPEN_OPTIONS(.storage = &s.storage));
    SAME_TEXT(names_text(reader), "notes/title state/step");
    tsl_reader_free(reader);
}

Test(orbax, only_inline_values_have_a_checksum)
{
    const tsl_reader *reader = reader_at(zarr_path("ocdbt"));
    bool checked;
    OK(tsl_tensor_verify_piece(tensor_named(reader, "step"), 0, &checked, &why));
    cr_expect(checked);
    OK(tsl_tensor_verify_piece(tensor_named(reader, "params.kernel"), 0, &checked, &why));
    cr_expect_not(checked);
}

Test(orbax, the_part_of_one_process_is_not_a_checkpoint)
{
    copy_zarr_folder("ocdbt", "a");
    FAILS(try_scratch("a/ocdbt.process_0"), TSL_ERR_INCOMPLETE, "only what one process wrote");
    FAILS(try_scratch("a/ocdbt.process_0/"), TSL_ERR_INCOMPLETE, "only what one process wrote");
}

Test(orbax, a_chunk_names_its_data_file)
{
    const tsl_reader *reader = reader_at(copy_zarr_folder("ocdbt", "a"));
    SAME_TEXT(tsl_tensor_piece_file(tensor_named(reader, "params.kernel"), 1),
              largest_file("a/ocdbt.process_0/d/*"));
}

Test(orbax, the_optimizer_can_be_dropped_but_not_a_model_inside_it)
{
    SAME_TEXT(names_text(MADE(tsl_transform_drop_optimizer, reader_at(zarr_path("ocdbt")))),
              "note params.kernel step");
    put_text("a/_strings.json", "{\"optimizer.model.w\": \"\", \"optimizer.step\": \"\", "
                                "\"params.optimizer.w\": \"\", \"x.opt_state.0\": \"\"}");
    copy_zarr_folder("ocdbt", "b");
    remove_scratch_file("b/_METADATA");
    copy_file(scratch_path("a/_strings.json"), scratch_path("b/_strings.json"));
    SAME_TEXT(names_text(MADE(tsl_transform_drop_optimizer, reader_at(scratch_path("b")))),
              "optimizer.model.w params.kernel params.optimizer.w step");
}

Test(orbax, a_manager_opens_its_latest_finished_step)
{
    const char *run = copy_zarr_folder("run", "run");
    copy_zarr_folder("run/step_9", "run/step_11.orbax-checkpoint-tmp-7");
    SAME_TEXT(values_text(reader_at(run), "step", NULL), "[10]");

    edit_text("run/step_10/_CHECKPOINT_METADATA", "\"commit_timestamp_nsecs\"", "\"other\"");
    SAME_TEXT(values_text(sample_open(run), "state/step", NULL), "[9]");
    NOTED("step_10 is not a finished step; using step_9");
    put_text("run/step_10/commit_success.txt", "");
    SAME_TEXT(values_text(reader_at(run), "step", NULL), "[10]");

    copy_zarr_folder("run/step_9", "run/best_3");
    FAILS(try_scratch("run"), TSL_ERR_CONFLICT, "such as step_10 and best_3");
}

Test(orbax, a_step_needs_no_marker_but_may_not_lose_an_item)
{
    copy_zarr_folder("run/step_9", "run/9");
    remove_scratch_file("run/9/notes/_METADATA");
    FAILS(try_scratch("run"), TSL_ERR_NOT_FOUND, "item 'notes', which is missing");
    remove_scratch_file("run/9/_CHECKPOINT_METADATA");
    SAME_TEXT(names_text(reader_at(scratch_path("run"))), "step");
    SAME_TEXT(names_text(reader_at(scratch_path("run/9"))), "step");
    put_text("bare/_CHECKPOINT_METADATA", "{}");
    FAILS(try_scratch("bare"), TSL_ERR_NOT_FOUND, "no tree of arrays");
}

Test(orbax, a_folder_of_checkpoints_is_not_read_as_zarr)
{
    copy_zarr_folder("folders", "all/first");
    FAILS(try_scratch("all"), TSL_ERR_NOT_FOUND, "holds the Orbax checkpoint");
}

Test(orbax, a_lost_chunk_is_an_error_unless_chunks_of_zeros_were_left_out)
{
    const char *path = copy_zarr_folder("folders", "a");
    remove_scratch_file("a/params.kernel/c/1/0");
    FAILS(try_tensor("a", "params.kernel"), TSL_ERR_NOT_FOUND, "params.kernel/c/1/0 is missing");
    expect_counting(reader_at(path), "params.kernel", ":20");

    edit_text("a/_METADATA", "store_array_data_equal_to_fill_value", "other");
    SAME_TEXT(values_text(sample_open(path), "params.kernel", "19:21, 0"), "[304, 0]");
    NOTED("a lost one cannot be noticed");
}

Test(orbax, a_lost_or_short_data_file_fails_only_its_tensors)
{
    copy_zarr_folder("ocdbt", "a");
    const char *data = largest_file("a/ocdbt.process_0/d/*");
    cr_assert_eq(truncate(data, 100), 0);
    FAILS(try_tensor("a", "params.kernel"), TSL_ERR_CORRUPT, "is cut short");
    cr_assert_eq(unlink(data), 0);
    FAILS(try_tensor("a", "params.kernel"), TSL_ERR_NOT_FOUND, data);
    OK(try_tensor("a", "step"));
}

Test(orbax, a_refusal_is_never_taken_for_a_missing_file)
{
    const char *refused[] = {"step_10/_CHECKPOINT_METADATA", "state/_METADATA",
                             "state/manifest.ocdbt"};
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        server s;
        start_server(&s, true);
        s.refused = refused[i];
        s.refusal = EACCES;
        tsl_reader *reader;
        FAILS(try_open_noting(zarr_path("run"), OPEN_OPTIONS(.storage = &s.storage), &reader),
              TSL_ERR_IO, refused[i]);
    }
}

Test(orbax, a_damaged_tree_of_keys_does_not_open)
{
    copy_zarr_folder("ocdbt", "a");
    flip_bit(largest_file("a/d/*"), 40);
    FAILS(try_scratch("a"), TSL_ERR_CORRUPT, "fail their checksum");
    cr_assert_eq(truncate(scratch_path("a/manifest.ocdbt"), 50), 0);
    FAILS(try_scratch("a"), TSL_ERR_CORRUPT, "manifest.ocdbt: its tree of keys is malformed");
    remove_scratch_file("a/manifest.ocdbt");
    FAILS(try_scratch("a"), TSL_ERR_NOT_FOUND, "a/manifest.ocdbt is missing");
}

/* Saves a body as a manifest or a node, and returns the size. */
static size_t put_wrapped(const char *name, const char *magic, bool is_zstd, tsl_string body)
{
    const size_t size = 14 + body.size + 4;
    uint8_t *out = calloc(size, 1);
    cr_assert_not_null(out);
    memcpy(out, magic, 4);
    tsli_store64(out + 4, size);
    out[13] = is_zstd;
    memcpy(out + 14, body.data, body.size);
    tsli_store32(out + size - 4, tsli_crc32c(0, out, size - 4));
    put_bytes(name, out, size);
    free(out);
    return size;
}

/* Opens a database whose root is all of the file `path`, of two letters. */
static tsl_status try_database(const char *path, uint8_t height, bool is_zstd, tsl_string body)
{
    enum { SETTINGS = 21, SIZE_AT = SETTINGS + 10 };
    const size_t node_size = put_wrapped("a/nn", "\x0c\xdb\x20\xde", is_zstd, body);
    /* It has one file and one version. */
    uint8_t manifest[64] = {[SETTINGS] = 1, 2, 0, (uint8_t)path[0], (uint8_t)path[1], 1, 1, height};
    tsli_varint_put(manifest + SIZE_AT, node_size);
    put_wrapped("a/manifest.ocdbt", "\x0c\xdb\x3a\x2a", false,
                (tsl_string){(char *)manifest, sizeof manifest});
    return try_scratch("a");
}

static tsl_status try_root(const char *path, uint8_t height, const char *body, size_t size)
{
    return try_database(path, height, false, (tsl_string){body, size});
}

Test(orbax, a_crafted_tree_is_refused_quickly)
{
    OK(try_root("nn", 0, BYTES("\0\0\1\1k\1\0v")));
    FAILS(try_root("..", 0, BYTES("\0\0\0")), TSL_ERR_CORRUPT, "outside its folder");
    FAILS(try_root("/n", 0, BYTES("\0\0\0")), TSL_ERR_CORRUPT, "outside its folder");
    FAILS(try_root("nn", 0, BYTES("\0\0\xff\xff\xff\xff\x7f")), TSL_ERR_CORRUPT, "count passes");
    FAILS(try_root("nn", 0, BYTES("\0\0\1\1k\x09\0v")), TSL_ERR_CORRUPT, "length passes");
    FAILS(try_root("nn", 0, BYTES("\0\0\1\1k\1\1\0\0")), TSL_ERR_CORRUPT, "does not list");
    FAILS(try_root("nn", 0, BYTES("\0\0\2\0\1\1kj\0\0\0\0")), TSL_ERR_CORRUPT, "out of order");
    FAILS(try_root("nn", 0, BYTES("\0\0\2\5\1\1kj\0\0\0\0")), TSL_ERR_CORRUPT, "shares more");
    /* Its child is itself, once and then twice. */
    FAILS(try_root("nn", 1, BYTES("\1\1\2\0nn\1\1\0k\0\0\x1f")), TSL_ERR_CORRUPT, "one level");
    FAILS(try_root("nn", 1, BYTES("\1\1\2\0nn\2\0\1\1\0\0jk\0\0\0\0\x26\x26")), TSL_ERR_CORRUPT,
          "two parents");
}

Test(orbax, a_key_may_reach_the_limit)
{
    /* A leaf with one key of zeros, whose value is empty. */
    static uint8_t leaf[TSL_MAX_OCDBT_KEY_BYTES + 16] = {0, 0, 1};
    tsli_varint_put(leaf + 3, TSL_MAX_OCDBT_KEY_BYTES);
    OK(try_root("nn", 0, (char *)leaf, sizeof leaf));
    tsli_varint_put(leaf + 3, TSL_MAX_OCDBT_KEY_BYTES + 1);
    FAILS(try_root("nn", 0, (char *)leaf, sizeof leaf), TSL_ERR_LIMIT, "nn: a key or a path");
}

/* Opens a root of zeros, which is an empty leaf, as a zstd frame whose blocks each repeat a byte.
 */
static tsl_status try_zeros(uint32_t size)
{
    enum { BLOCK_BYTES = 128 * 1024, IS_LAST = 1, REPEATS = 2 };
    char frame[8192] = "\x28\xb5\x2f\xfd\0\x38";
    size_t used = 6;
    for (; size > 0; used += 4) {
        const uint32_t block = size < BLOCK_BYTES ? size : BLOCK_BYTES;
        size -= block;
        tsli_store32(frame + used, block << 3 | REPEATS | (size == 0 ? IS_LAST : 0));
    }
    return try_database("nn", 0, true, (tsl_string){frame, used});
}

Test(orbax, a_node_may_reach_the_limit)
{
    OK(try_zeros(TSL_MAX_OCDBT_NODE_BYTES));
    FAILS(try_zeros(TSL_MAX_OCDBT_NODE_BYTES + 1), TSL_ERR_LIMIT, "nn: a node");
}

Test(orbax, the_markers_of_a_step_do_not_count_as_items)
{
    copy_zarr_folder("ocdbt", "a/state");
    put_text("a/_CHECKPOINT_METADATA", "{}");
    put_text("a/commit_success.txt", "");
    const char *file = scratch_path("a/commit_success.txt");
    for (int i = 1; i < TSL_MAX_ORBAX_ITEMS; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s%d", file, i);
        cr_assert_eq(link(file, path), 0);
    }
    OK(try_scratch("a"));
    put_text("a/more", "");
    FAILS(try_scratch("a"), TSL_ERR_LIMIT, "10000 items");
}

Test(orbax, a_leaf_that_cannot_be_read_is_listed_and_says_why)
{
    static const struct {
        const char *old, *new, *tensor;
        tsl_status status;
        const char *words;
    } cases[] = {
        {"\"key\": \"step\"", "\"key\": \"params.kernel\"", "params.kernel", TSL_ERR_CORRUPT,
         "several leaves"},
        {"\"key\": \"step\"", "\"key\": \"../a/step\"", "../a/step", TSL_ERR_CORRUPT, "outside"},
        {"\"key\": \"step\"", "\"key\": \"lost\"", "lost", TSL_ERR_CORRUPT, "metadata is missing"},
        {"\"key\": \"note\"", "\"key\": \"lost\"", "lost", TSL_ERR_CORRUPT, "_strings.json"},
        {"\"string\"", "\"Novelty\"", "note", TSL_ERR_UNSUPPORTED, "type 'Novelty'"},
        {"\"scalar\", \"skip_deserialize\": false", "\"scalar\", \"skip_deserialize\": true",
         "step", TSL_ERR_UNSUPPORTED, "msgpack"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        copy_zarr_folder("folders", "a");
        edit_text("a/_METADATA", cases[i].old, cases[i].new);
        FAILS(try_tensor("a", cases[i].tensor), cases[i].status, cases[i].words);
        OK(try_tensor("a", "opt_state.0.mu"));
    }
    put_text("a/_METADATA", "{}");
    FAILS(try_scratch("a"), TSL_ERR_CORRUPT, "_METADATA: it describes no tree");
}

Test(orbax, an_old_checkpoint_is_searched_and_its_aggregate_is_not_dropped)
{
    const char *path = copy_zarr_folder("ocdbt", "a");
    remove_scratch_file("a/_METADATA");
    expect_state(reader_at(path));

    path = copy_zarr_folder("folders", "b");
    remove_scratch_file("b/_METADATA");
    put_text("b/checkpoint", "\x81\xa1w\x01");
    SAME_TEXT(names_text(reader_at(path)), "checkpoint " LEAVES);
    FAILS(try_tensor("b", "checkpoint"), TSL_ERR_UNSUPPORTED, "msgpack");
}

#include "codec/zip.h"

#include <stdlib.h>

#include "base/bytes.h"
#include "codec/stream.h"
#include "io/stage.h"
#include "support/watched_storage.h"

/* Offsets in a directory entry, and in the end record. */
enum { FLAGS = 8, METHOD = 10, SIZE = 20, DECODED_SIZE = 24, NAME_SIZE = 28, END_COUNT = 10 };

static tsl_status put_text(const void *text, tsli_encoder *encoder, tsl_error *err)
{
    return tsli_encoder_put(encoder, text, strlen(text), err);
}

/* The archive starts after a hole of `start` bytes. */
static const char *write_zip_of(const char *text, uint64_t start, size_t count, bool deflates)
{
    const char *path = scratch_path("a.zip");
    tsli_stage *stage = NULL;
    tsli_zip_writer zip = {.deflates = deflates};
    OK(tsli_stage_new(path, false, &stage, &why));
    OK(tsli_stage_add(stage, &zip.sink, &why));
    OK(tsli_sink_write_at(zip.sink, start, "", 1, &why));
    for (size_t i = 0; i < count; i++)
        OK(tsli_zip_add(&zip, (tsl_string){"m", 1}, put_text, text, &why));
    OK(tsli_zip_finish(&zip, TSL_SUCCESS, &why));
    OK(tsli_stage_publish(stage, zip.sink, path, &why));
    tsli_stage_free(stage);
    return path;
}

static const char *write_zip(uint64_t start, size_t count, bool deflates)
{
    return write_zip_of("contents", start, count, deflates);
}

/* Reads the last member to its end. */
static tsl_status check_zip(const char *path, size_t expected_count)
{
    tsli_pool *pool = NULL;
    tsli_file *file = NULL;
    tsli_arena arena = {0};
    tsli_zip_listing listing;
    tsli_segment segment;
    tsli_stream stream = {0};
    OK(tsli_pool_new(NULL, 1, false, &pool, &why));
    OK(tsli_pool_open(pool, path, &file, &why));
    tsl_status status = tsli_zip_list(file, &arena, &listing, &why);
    if (status == TSL_SUCCESS) {
        cr_assert_eq(listing.count, expected_count);
        status = tsli_zip_locate(file, &listing.members[listing.count - 1], &segment, &why);
    }
    if (status == TSL_SUCCESS)
        status = tsli_stream_open(&stream, &segment, true, &why);
    if (status == TSL_SUCCESS)
        status = tsli_stream_finish(&stream, &why);
    tsli_stream_clear(&stream);
    tsli_arena_clear(&arena);
    tsli_pool_free(pool);
    return status;
}

/* Checks a deflated archive of one member after setting two bytes of its directory. */
static tsl_status check_edited(uint32_t signature, size_t offset, uint16_t value)
{
    size_t size;
    const char *path = write_zip(0, 1, true);
    uint8_t *bytes = load_file(path, &size);
    tsli_store16((uint8_t *)memmem(bytes, size, &signature, sizeof signature) + offset, value);
    save_file(path, bytes, size);
    free(bytes);
    return check_zip(path, 1);
}

Test(zip, more_than_65535_members_are_listed)
{
    OK(check_zip(write_zip(0, 65536, false), 65536));
}

Test(zip, a_member_past_4_gib_is_found)
{
    OK(check_zip(write_zip((uint64_t)1 << 32, 2, true), 2));
}

Test(zip, a_stream_that_outgrows_its_declared_size_is_refused)
{
    FAILS(check_edited(TSLI_ZIP_CENTRAL, DECODED_SIZE, 3), TSL_ERR_CORRUPT, "a.zip");
}

Test(zip, impossible_entries_are_refused)
{
    FAILS(check_edited(TSLI_ZIP_CENTRAL, DECODED_SIZE + 2, 9), TSL_ERR_CORRUPT, "cannot hold");
    FAILS(check_edited(TSLI_ZIP_CENTRAL, SIZE, 99), TSL_ERR_CORRUPT, "overlaps");
    FAILS(check_edited(TSLI_ZIP_CENTRAL, NAME_SIZE, 99), TSL_ERR_CORRUPT, "directory");
    FAILS(check_edited(TSLI_ZIP_END, END_COUNT, 0), TSL_ERR_CORRUPT, "directory");
    FAILS(check_edited(TSLI_ZIP_END, END_COUNT, 9), TSL_ERR_CORRUPT, "directory");
    FAILS(check_edited(TSLI_ZIP_END, 0, 0), TSL_ERR_CORRUPT, "cut short");
}

/* The same, for a field that the member's own header has too. */
static tsl_status check_recoded(size_t offset, uint16_t value)
{
    enum { EARLIER_IN_HEADER = 2 };
    size_t size;
    FAILS(check_edited(TSLI_ZIP_CENTRAL, offset, value), TSL_ERR_CORRUPT, "disagrees");
    const char *path = scratch_path("a.zip");
    uint8_t *bytes = load_file(path, &size);
    tsli_store16(bytes + 1 + offset - EARLIER_IN_HEADER, value); /* The archive starts at byte 1. */
    save_file(path, bytes, size);
    free(bytes);
    return check_zip(path, 1);
}

Test(zip, other_codings_are_refused_by_name)
{
    FAILS(check_recoded(FLAGS, 1), TSL_ERR_UNSUPPORTED, "encrypted");
    FAILS(check_recoded(METHOD, 14), TSL_ERR_UNSUPPORTED, "method 14");
}

Test(zip, an_archive_inside_a_file_has_aligned_members_and_is_read_by_its_range)
{
    enum { START = 1001, ALIGNMENT = 64 };
    static const char *const names[] = {"a", "archive/data/0", "a name of 6 and 20 letters"};
    const char *path = scratch_path("outer");
    tsli_stage *stage = NULL;
    tsli_zip_writer zip = {.alignment = ALIGNMENT, .start = START};
    OK(tsli_stage_new(path, false, &stage, &why));
    OK(tsli_stage_add(stage, &zip.sink, &why));
    OK(tsli_sink_write_at(zip.sink, START - 1, "", 1, &why));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        OK(tsli_zip_add(&zip, (tsl_string){names[i], strlen(names[i])}, put_text, names[i], &why));
    OK(tsli_zip_finish(&zip, TSL_SUCCESS, &why));
    const uint64_t size = tsli_sink_size(zip.sink) - START;
    OK(tsli_sink_write_at(zip.sink, START + size + 100000, "", 1, &why));
    OK(tsli_stage_publish(stage, zip.sink, path, &why));
    tsli_stage_free(stage);

    tsli_pool *pool = NULL;
    tsli_file *file = NULL;
    tsli_arena arena = {0};
    tsli_zip_listing listing;
    OK(tsli_pool_new(NULL, 1, false, &pool, &why));
    OK(tsli_pool_open(pool, path, &file, &why));
    OK(tsli_zip_list_range((tsli_file_range){file, START, size}, &arena, &listing, &why));
    cr_assert_eq(listing.count, COUNT_OF(names));
    cr_expect_eq(listing.stray_bytes, 0);
    for (size_t i = 0; i < listing.count; i++) {
        tsli_segment segment;
        char contents[ALIGNMENT] = "";
        OK(tsli_zip_locate(file, &listing.members[i], &segment, &why));
        OK(tsli_file_read(file, segment.offset, contents, segment.size, &why));
        cr_expect_eq((segment.offset - START) % ALIGNMENT, 0);
        cr_expect_str_eq(contents, names[i]);
    }
    FAILS(tsli_zip_list_range((tsli_file_range){file, START, size - 1}, &arena, &listing, &why),
          TSL_ERR_CORRUPT, "cut short");
    tsli_arena_clear(&arena);
    tsli_pool_free(pool);
}

/* Moves the CRC of an archive's one member from its header to a descriptor, as PyTorch writes. */
static void make_streamed(const char *path)
{
    enum { HEADER_FLAGS = 6, HEADER_CRC = 14, CRC = 16, END_OFFSET = 16, DESCRIPTOR_BYTES = 16 };
    size_t size;
    uint8_t *bytes = load_file(path, &size);
    bytes = realloc(bytes, size + DESCRIPTOR_BYTES);
    cr_assert_not_null(bytes);
    uint8_t *header = memmem(bytes, size, TSLI_ZIP_LOCAL_MAGIC, 4);
    uint8_t *end = bytes + size - TSLI_ZIP_END_BYTES;
    const uint32_t directory = tsli_load32(end + END_OFFSET);
    tsli_store32(end + END_OFFSET, directory + DESCRIPTOR_BYTES);

    uint8_t *descriptor = bytes + directory;
    uint8_t *entry = memmove(descriptor + DESCRIPTOR_BYTES, descriptor, size - directory);
    tsli_store32(descriptor, TSLI_ZIP_DESCRIPTOR);
    memcpy(descriptor + 4, entry + CRC, DESCRIPTOR_BYTES - 4);
    tsli_store32(header + HEADER_CRC, 0);
    header[HEADER_FLAGS] |= TSLI_ZIP_STREAMED;
    entry[FLAGS] |= TSLI_ZIP_STREAMED;
    save_file(path, bytes, size + DESCRIPTOR_BYTES);
    free(bytes);
}

Test(zip, recovery_does_not_read_a_streamed_member_whose_descriptor_agrees)
{
    static char text[1 << 20];
    memset(text, 'x', sizeof text - 1);
    const char *path = write_zip_of(text, 0, 1, false);
    make_streamed(path);
    OK(check_zip(path, 1));

    watched counted;
    watch(&counted);
    tsli_pool *pool = NULL;
    tsli_file *file = NULL;
    tsli_arena arena = {0};
    tsli_zip_listing listing;
    OK(tsli_pool_new(&counted.storage, 1, false, &pool, &why));
    OK(tsli_pool_open(pool, path, &file, &why));
    OK(tsli_zip_list(file, &arena, &listing, &why));
    OK(tsli_zip_recover(file, &arena, NULL, &listing, &why));
    cr_assert_eq(listing.count, 1);
    cr_expect_not(listing.members[0].is_unlisted);
    cr_expect_lt(counted.bytes, (long)sizeof text / 4);
    tsli_arena_clear(&arena);
    tsli_pool_free(pool);
}

Test(zip, the_check_of_a_large_member_can_be_cancelled)
{
    static char text[8 << 20];
    memset(text, 'x', sizeof text - 1);
    for (int deflates = 0; deflates < 2; deflates++) {
        tsli_pool *pool = NULL;
        tsli_file *file = NULL;
        tsli_arena arena = {0};
        tsli_zip_listing listing;
        tsli_segment segment;
        tsli_progress progress;
        OK(tsli_pool_new(NULL, 1, false, &pool, &why));
        OK(tsli_pool_open(pool, write_zip_of(text, 0, 1, deflates), &file, &why));
        OK(tsli_zip_list(file, &arena, &listing, &why));
        OK(tsli_zip_locate(file, listing.members, &segment, &why));
        tsli_progress_start(&progress, &(tsli_listener){.on_progress = stop_at_once}, sizeof text);
        FAILS(tsli_stream_verify(&segment, &progress, &why), TSL_ERR_CANCELLED, "cancelled");
        tsli_arena_clear(&arena);
        tsli_pool_free(pool);
    }
}

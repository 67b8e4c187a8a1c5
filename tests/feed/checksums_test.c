#include <stdio.h>

#include "support/reading.h"
#include "support/watched_storage.h"

enum { ROW_BYTES = 1024, DAMAGED_ROW = 3000 };

/* Tensor "x" with a flipped bit in DAMAGED_ROW. */
static const char *damaged_rows(tsl_format format, int64_t rows)
{
    const char *path =
        save_counting("big", format, TSL_DTYPE_FLOAT32, 2, SHAPE(rows, ROW_BYTES / 4));
    flip_bit(format == TSL_FORMAT_TF_V1 ? path : scratch_path("big.data-00000-of-00001"),
             DAMAGED_ROW * ROW_BYTES + 500);
    return path;
}

static tsl_status drain(const tsl_reader *reader, bool *checked)
{
    tsl_cursor *cursor;
    tsl_span chunk;
    tsl_status status;
    OK(tsl_cursor_open(tensor_named(reader, "x"), NULL, TSL_DTYPE_NONE, &cursor, &why));
    while ((status = tsl_cursor_next(cursor, &chunk, &why)) == TSL_SUCCESS && chunk.size > 0)
        continue;
    cr_assert_eq(tsl_cursor_next(cursor, &chunk, &why), status);
    *checked = tsl_cursor_checked(cursor);
    tsl_cursor_free(cursor);
    return status;
}

static bool read_is_checked(const tsl_reader *reader, const char *index)
{
    tsl_slice *slice;
    OK(tsl_slice_parse(index, &slice, &why));
    tsl_request request = {.struct_size = sizeof request, .name = "x", .slice = slice};
    OK(tsl_reader_read_batch(reader, &request, 1, &why));
    tsl_array_free(request.array);
    tsl_slice_free(slice);
    return request.checked;
}

Test(checksums, a_flipped_bit_in_32_mib_fails_a_stream_but_not_rows_elsewhere)
{
    tsl_reader *reader = open_noting(damaged_rows(TSL_FORMAT_TF_V2, 32768), NULL);
    bool checked;
    FAILS(drain(reader, &checked), TSL_ERR_CORRUPT, "fail their checksum");
    cr_assert(!checked && strstr(why.message, "tensor 'x'") &&
              strstr(why.message, "big.data-00000-of-00001"));
    expect_counting(reader, "x", "20000:20010");
    cr_assert_not(read_is_checked(reader, "20000:20010"));
    tsl_reader_free(reader);
}

static void expect_whole_reads_fail(tsl_format format)
{
    const char *path = damaged_rows(format, 4096);
    for (int i = 0; i < 4; i++) {
        tsl_reader *reader =
            open_noting(path, OPEN_OPTIONS(.threads = 1 + i % 2 * 2, .map = i / 2));
        FAILS(try_read_index(reader, "x", NULL, NULL), TSL_ERR_CORRUPT, "checksum");
        FAILS(try_read_index(reader, "x", "::-1, ::-1", NULL), TSL_ERR_CORRUPT, "checksum");
        FAILS(tsl_reader_verify(reader, NULL, NULL, NULL, &why), TSL_ERR_CORRUPT, "checksum");
        tsl_reader_free(reader);
    }
}

Test(checksums, a_whole_read_is_checked_in_any_order_mapped_or_threaded)
{
    expect_whole_reads_fail(TSL_FORMAT_TF_V2);
}

Test(checksums, so_is_a_large_v1_block)
{
    expect_whole_reads_fail(TSL_FORMAT_TF_V1);
}

Test(checksums, always_checks_any_read_and_never_none_but_verification)
{
    const char *path = damaged_rows(TSL_FORMAT_TF_V2, 4096);
    tsl_reader *always = open_noting(path, OPEN_OPTIONS(.checksums = TSL_CHECKSUMS_ALWAYS));
    tsl_reader *never = open_noting(path, OPEN_OPTIONS(.checksums = TSL_CHECKSUMS_NEVER));
    bool checked;
    FAILS(try_read_index(always, "x", "0, 0", NULL), TSL_ERR_CORRUPT, "checksum");
    FAILS(try_read_index(always, "x", ":, 3", NULL), TSL_ERR_CORRUPT, "checksum");
    OK(drain(never, &checked));
    cr_assert_not(checked);
    FAILS(tsl_reader_verify(never, NULL, NULL, NULL, &why), TSL_ERR_CORRUPT, "checksum");
    tsl_reader_free(always);
    tsl_reader_free(never);
}

Test(checksums, a_small_piece_is_checked_by_its_first_read_only)
{
    watched w;
    watch(&w);
    const char *path =
        save_counting("small", TSL_FORMAT_TF_V2, TSL_DTYPE_INT32, 2, SHAPE(1024, 256));
    tsl_reader *reader = open_noting(path, OPEN_OPTIONS(.storage = &w.storage));
    w.bytes = 0;
    cr_assert(read_is_checked(reader, "5"));
    cr_assert_eq(w.bytes, 1024 * ROW_BYTES);
    w.bytes = 0;
    cr_assert(read_is_checked(reader, "6"));
    cr_assert_eq(w.bytes, ROW_BYTES);
    tsl_reader_free(reader);
}

Test(checksums, rows_of_a_large_piece_cost_only_those_rows)
{
    static const tsl_format formats[] = {TSL_FORMAT_TF_V2, TSL_FORMAT_TF_V1};
    for (size_t i = 0; i < 2; i++) {
        watched w;
        watch(&w);
        const char *path = save_counting(tsl_format_name(formats[i]), formats[i], TSL_DTYPE_FLOAT32,
                                         2, SHAPE(4096, 256));
        tsl_reader *reader = open_noting(path, OPEN_OPTIONS(.storage = &w.storage));
        expect_counting(reader, "x", "[4000, 7, 900, 7]");
        cr_assert_lt(w.bytes, 8 * ROW_BYTES);
        bool checked;
        OK(drain(reader, &checked));
        cr_assert(checked && read_is_checked(reader, "7"));
        tsl_reader_free(reader);
    }
}

/* Streams part of "x" to its end, and returns the bytes that this took from the files. */
static long bytes_to_stream(const char *path, const char *index, uint64_t memory_budget)
{
    watched w;
    watch(&w);
    tsl_reader *reader = open_noting(path, OPEN_OPTIONS(.storage = &w.storage, .threads = 2,
                                                        .memory_budget = memory_budget,
                                                        .checksums = TSL_CHECKSUMS_ALWAYS));
    tsl_slice *slice;
    tsl_cursor *cursor;
    OK(tsl_slice_parse(index, &slice, &why));
    OK(tsl_cursor_open(tensor_named(reader, "x"), slice, TSL_DTYPE_NONE, &cursor, &why));
    for (tsl_span chunk = {.size = 1}; chunk.size > 0;)
        OK(tsl_cursor_next(cursor, &chunk, &why));
    cr_assert(tsl_cursor_checked(cursor));
    tsl_cursor_free(cursor);
    tsl_slice_free(slice);
    tsl_reader_free(reader);
    return w.bytes;
}

Test(checksums, a_stream_of_scattered_rows_checks_each_byte_once)
{
    enum { ROWS = 8192, BANDS = 8 };
    static char ids[8 * ROWS];
    char *end = ids;
    for (int i = 0; i < ROWS; i++)
        end += sprintf(end, "%c%d", i == 0 ? '[' : ',', i * BANDS % ROWS + i * BANDS / ROWS);
    *end = ']';
    const char *path =
        save_counting("rows", TSL_FORMAT_TF_V2, TSL_DTYPE_INT32, 2, SHAPE(ROWS, ROW_BYTES / 4));
    cr_assert_leq(bytes_to_stream(path, ids, 0), 2L * ROWS * ROW_BYTES);
}

Test(checksums, so_does_a_stream_that_restarts_its_decoder)
{
    enum { COUNT = 64, WIDTH = 32768 };
    static char text[WIDTH];
    tsl_string strings[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        strings[i] = (tsl_string){text, WIDTH};
    tsl_writer *writer;
    tsl_writer_piece *piece;
    OK(tsl_writer_open(scratch_path("wide"), NULL, &writer, &why));
    OK(tsl_writer_declare(writer, (tsl_string){"x", 1}, TSL_DTYPE_STRING, 1, SHAPE(COUNT), NULL,
                          &piece, &why));
    OK(tsl_writer_append(
        piece, (tsl_span){.data = strings, .size = COUNT, .dtype = TSL_DTYPE_STRING}, &why));
    OK(tsl_writer_commit(writer, &why));
    tsl_writer_free(writer);
    cr_assert_leq(bytes_to_stream(scratch_path("wide"), "::-1", 10L * WIDTH), 3L * COUNT * WIDTH);

    tsl_reader *reader =
        open_noting(scratch_path("wide"), OPEN_OPTIONS(.memory_budget = 10L * WIDTH));
    flip_bit(scratch_path("wide.data-00000-of-00001"), 3L * WIDTH);
    tsl_slice *backwards;
    tsl_cursor *cursor;
    tsl_status status = TSL_SUCCESS;
    OK(tsl_slice_parse("::-1", &backwards, &why));
    OK(tsl_cursor_open(tensor_named(reader, "x"), backwards, TSL_DTYPE_NONE, &cursor, &why));
    for (tsl_span chunk = {.size = 1}; status == TSL_SUCCESS && chunk.size > 0;)
        status = tsl_cursor_next(cursor, &chunk, &why);
    FAILS(status, TSL_ERR_CORRUPT, "checksum");
    tsl_cursor_free(cursor);
    tsl_slice_free(backwards);
    tsl_reader_free(reader);
}

Test(checksums, a_stream_of_varints_reads_no_further_ahead_than_its_band)
{
    enum { BUDGET = 4096, BANDS = 64 };
    watched w;
    watch(&w);
    const char *path = save_counting("v1", TSL_FORMAT_TF_V1, TSL_DTYPE_INT32, 1, SHAPE(262144));
    tsl_reader *reader =
        open_noting(path, OPEN_OPTIONS(.storage = &w.storage, .memory_budget = BUDGET));
    tsl_cursor *cursor;
    tsl_span chunk;
    OK(tsl_cursor_open(tensor_named(reader, "x"), NULL, TSL_DTYPE_NONE, &cursor, &why));
    for (int band = 0; band < BANDS; band++) {
        w.bytes = 0;
        OK(tsl_cursor_next(cursor, &chunk, &why));
        cr_assert_leq(w.bytes, BUDGET);
    }
    tsl_cursor_free(cursor);
    tsl_reader_free(reader);
}

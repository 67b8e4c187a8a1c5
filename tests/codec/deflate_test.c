/* Deflating in blocks, with zlib's own inflate as the judge. */
#include "codec/deflate.h"

#include <zlib.h>

#include "base/buffer.h"
#include "base/checked.h"
#include "support/watched_storage.h"

enum { BLOCK = TSLI_DEFLATE_BLOCK_BYTES, SIZE = 5 * BLOCK + 20000 };

static uint8_t original[SIZE];

/* Blocks of noise, of row pointers and of pruned weights, which suit different libraries. */
static void set_up(void)
{
    uint64_t seed = 1;
    uint32_t pointer = 0;
    for (size_t at = 0; at < SIZE; at += sizeof pointer) {
        const uint32_t noise = (uint32_t)random_bits(&seed);
        pointer += noise % 16;
        const uint32_t kinds[] = {noise, pointer, noise % 2 ? noise : 0};
        memcpy(original + at, &kinds[at / BLOCK % 3], sizeof pointer);
    }
}

TestSuite(deflate, .init = set_up);

static tsl_status keep(void *context, const void *data, size_t size, tsl_error *err)
{
    return tsli_buffer_append(context, data, size, err);
}

static tsli_buffer deflated(tsli_framing framing, int threads, const uint8_t *data, size_t size,
                            size_t step)
{
    tsli_buffer out = {0};
    tsli_deflater *deflater;
    OK(tsli_deflater_new(framing, threads, keep, &out, &deflater, &why));
    for (size_t done = 0; done < size; done += step)
        OK(tsli_deflater_put(deflater, data + done, TSLI_MIN(step, size - done), &why));
    OK(tsli_deflater_finish(deflater, &why));
    tsli_deflater_free(deflater);
    return out;
}

Test(deflate, zlib_reads_each_framing_as_one_stream_wherever_it_ends)
{
    static const int window_bits[] = {-MAX_WBITS, MAX_WBITS, MAX_WBITS + 16};
    static const size_t sizes[] = {0, 1, 9000, BLOCK, BLOCK + 1, (size_t)4 * BLOCK, SIZE};
    static uint8_t result[SIZE + 1];
    for (tsli_framing framing = 0; framing <= TSLI_FRAMING_GZIP; framing++) {
        for (size_t i = 0; i < TSLI_COUNT_OF(sizes); i++) {
            tsli_buffer packed = deflated(framing, 2, original, sizes[i], SIZE);
            z_stream zlib = {.next_in = packed.data,
                             .avail_in = (uInt)packed.size,
                             .next_out = result,
                             .avail_out = sizeof result};
            cr_assert_eq(inflateInit2(&zlib, window_bits[framing]), Z_OK);
            cr_expect_eq(inflate(&zlib, Z_FINISH), Z_STREAM_END, "%zu bytes", sizes[i]);
            cr_expect_eq(zlib.avail_in, 0);
            cr_expect_eq(zlib.total_out, sizes[i]);
            cr_expect_eq(memcmp(result, original, sizes[i]), 0);
            inflateEnd(&zlib);
            tsli_buffer_clear(&packed);
        }
    }
}

Test(deflate, the_bytes_depend_on_neither_the_threads_nor_the_size_of_the_puts)
{
    tsli_buffer alone = deflated(TSLI_FRAMING_GZIP, 1, original, SIZE, SIZE);
    for (int threads = 2; threads <= 32; threads *= 4) {
        tsli_buffer other =
            deflated(TSLI_FRAMING_GZIP, threads, original, SIZE, 1001 * (size_t)threads);
        cr_assert_eq(other.size, alone.size);
        cr_expect_eq(memcmp(other.data, alone.data, alone.size), 0);
        tsli_buffer_clear(&other);
    }
    tsli_buffer_clear(&alone);
}

Test(deflate, each_kind_of_data_is_within_a_tenth_of_the_size_that_zlib_gives)
{
    static uint8_t reference[2 * BLOCK];
    for (size_t kind = 0; kind < 3; kind++) {
        const uint8_t *data = original + kind * BLOCK;
        uLongf size = sizeof reference;
        cr_assert_eq(compress(reference, &size, data, BLOCK), Z_OK);
        tsli_buffer packed = deflated(TSLI_FRAMING_ZLIB, 1, data, BLOCK, BLOCK);
        cr_expect_leq(packed.size, size + size / 10, "kind %zu", kind);
        tsli_buffer_clear(&packed);
    }
}

Test(deflate, rows_that_repeat_far_apart_are_found)
{
    enum { ROW = 8192, ROWS = 3 };
    static uint8_t rows[4 * BLOCK];
    static uint8_t reference[5 * BLOCK];
    for (size_t at = 0; at < sizeof rows; at += ROW)
        memcpy(rows + at, original + at % ((size_t)ROWS * ROW), ROW);
    uLongf size = sizeof reference;
    cr_assert_eq(compress(reference, &size, rows, sizeof rows), Z_OK);
    tsli_buffer packed = deflated(TSLI_FRAMING_ZLIB, 1, rows, sizeof rows, BLOCK);
    cr_expect_leq(packed.size, size + size / 10, "%zu against %lu", packed.size, size);

    size = sizeof reference;
    cr_assert_eq(uncompress(reference, &size, packed.data, packed.size), Z_OK);
    cr_expect(size == sizeof rows && memcmp(reference, rows, size) == 0);
    tsli_buffer_clear(&packed);
}

/*
 * Deflating in blocks. Each block ends on a byte and depends only on plain bytes, so the blocks can
 * be made at once, by different libraries, and still form one ordinary stream.
 *
 * On weights, ISA-L is some 20 times as fast as zlib and packs as well. On small integers, such as
 * row pointers, its output can be twice as large, and it misses most rows that repeat. A sample of
 * each block decides between them.
 */
#include "codec/deflate.h"

#define ZLIB_CONST
#include <zlib.h>
#ifdef TSLI_HAVE_ISAL
#include <isa-l/igzip_lib.h>
#endif

#include "base/buffer.h"
#include "base/bytes.h"
#include "base/checked.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "codec/crc.h"

enum {
    BLOCKS_PER_THREAD = 2,
    MOST_BLOCKS = 16, /* Each takes about 1 MiB, with the libraries' tables. */
    SAMPLE_BYTES = 4 * TSLI_KIB,
    HISTORY_BYTES = 32 * TSLI_KIB, /* As far back as deflate can refer. */
    ISAL_LEVEL = 2,
    ZLIB_LEVEL = 5, /* Within 5% of the size at the usual level 6, in half the time. */
    ZLIB_MEMORY_LEVEL = 8
};

typedef struct block {
    tsli_buffer plain;
    tsli_buffer packed;
    tsl_string history; /* The plain bytes before it. */
    bool is_last;
    z_stream zlib; /* Its `state` is NULL until it is first needed. */
    struct isal_tables *isal;
} block;

struct tsli_deflater {
    tsli_framing framing;
    int threads;
    tsli_deflated_fn take;
    void *context;
    uint32_t checksum; /* The framing's, of the plain bytes. */
    uint64_t size;
    bool has_header;
    tsli_buffer history; /* That of the first block. */
    size_t current;      /* The block being filled. Those before it are full. */
    size_t block_count;
    block blocks[];
};

/* One block. Each library replaces what is in `packed`, which has room for the worst case. */

static size_t most_packed(size_t size)
{
    return size + size / 8 + TSLI_KIB;
}

static tsl_string history_before(const tsli_buffer *plain, size_t end)
{
    const size_t size = TSLI_MIN(end, HISTORY_BYTES);
    return (tsl_string){(const char *)plain->data + end - size, size};
}

static tsl_status pack_with_zlib(block *b, tsl_string history, const uint8_t *data, size_t size,
                                 tsl_error *err)
{
    z_stream *zlib = &b->zlib;
    const int result = zlib->state ? deflateReset(zlib)
                                   : deflateInit2(zlib, ZLIB_LEVEL, Z_DEFLATED, -MAX_WBITS,
                                                  ZLIB_MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    if (result != Z_OK)
        return tsli_no_memory(err);
    /* With room to write in and a valid state, neither call can fail. */
    if (history.size > 0)
        (void)deflateSetDictionary(zlib, (const Bytef *)history.data, (uInt)history.size);
    zlib->next_in = data;
    zlib->avail_in = (uInt)size;
    zlib->next_out = b->packed.data;
    zlib->avail_out = (uInt)most_packed(size);
    (void)deflate(zlib, b->is_last ? Z_FINISH : Z_SYNC_FLUSH);
    b->packed.size = zlib->total_out;
    return TSL_SUCCESS;
}

#ifdef TSLI_HAVE_ISAL
struct isal_tables {
    struct isal_zstream stream;
    uint8_t level[ISAL_DEF_LVL2_DEFAULT];
};

/*
 * When ISA-L starts with no history, it puts a stray address in its hash table, and its output can
 * differ from run to run. So the first few bytes are stored as they are, and serve as history.
 */
static bool pack_with_isal(block *b, const uint8_t *data, size_t size)
{
    enum { STORED = 4 };
    static const uint8_t header[] = {0, STORED, 0, UINT8_MAX - STORED, UINT8_MAX};
    const size_t start = sizeof header + STORED;
    memcpy(b->packed.data, header, sizeof header);
    memcpy(b->packed.data + sizeof header, data, STORED);

    struct isal_zstream *stream = &b->isal->stream;
    isal_deflate_init(stream);
    stream->level = ISAL_LEVEL;
    stream->level_buf = b->isal->level;
    stream->level_buf_size = sizeof b->isal->level;
    if (isal_deflate_set_dict(stream, b->packed.data + sizeof header, STORED) != COMP_OK)
        return false;
    stream->flush = SYNC_FLUSH;
    stream->end_of_stream = b->is_last;
    stream->next_in = (uint8_t *)data + STORED; /* ISA-L only reads it. */
    stream->avail_in = (uint32_t)(size - STORED);
    stream->next_out = b->packed.data + start;
    stream->avail_out = (uint32_t)(most_packed(size) - start);
    const int result = isal_deflate(stream);
    b->packed.size = start + stream->total_out;
    return result == COMP_OK && stream->avail_in == 0 &&
           stream->internal_state.state == (b->is_last ? ZSTATE_END : ZSTATE_NEW_HDR);
}

static tsl_status pack(block *b, tsl_error *err)
{
    const tsli_buffer *plain = &b->plain;
    if (plain->size <= 2 * (size_t)SAMPLE_BYTES)
        return pack_with_zlib(b, b->history, plain->data, plain->size, err);
    if (!b->isal && !(b->isal = malloc(sizeof *b->isal)))
        return tsli_no_memory(err);

    const uint8_t *sample = plain->data + plain->size / 2;
    const tsl_status status =
        pack_with_zlib(b, history_before(plain, plain->size / 2), sample, SAMPLE_BYTES, err);
    if (status != TSL_SUCCESS)
        return status;
    /* A sixteenth more is worth the speed. ISA-L's longer header counts only in so few bytes. */
    const size_t tolerable = b->packed.size + b->packed.size / 16 + 32;
    const bool suits_isal = pack_with_isal(b, sample, SAMPLE_BYTES) && b->packed.size <= tolerable;
    if (suits_isal && pack_with_isal(b, plain->data, plain->size))
        return TSL_SUCCESS;
    return pack_with_zlib(b, b->history, plain->data, plain->size, err);
}
#else
static tsl_status pack(block *b, tsl_error *err)
{
    return pack_with_zlib(b, b->history, b->plain.data, b->plain.size, err);
}
#endif

static tsl_status pack_block(void *context, size_t index, tsl_error *err)
{
    block *b = &((tsli_deflater *)context)->blocks[index];
    const tsl_status status = tsli_buffer_resize(&b->packed, most_packed(b->plain.size), err);
    return status == TSL_SUCCESS ? pack(b, err) : status;
}

/* The stream. */

static tsl_status put_header(tsli_deflater *deflater, tsl_error *err)
{
    static const uint8_t zlib[] = {0x78, 0x9c};
    static const uint8_t gzip[] = {0x1f, 0x8b, Z_DEFLATED, [9] = 3}; /* No name or date; Unix. */
    deflater->has_header = true;
    if (deflater->framing == TSLI_FRAMING_ZLIB)
        return deflater->take(deflater->context, zlib, sizeof zlib, err);
    if (deflater->framing == TSLI_FRAMING_GZIP)
        return deflater->take(deflater->context, gzip, sizeof gzip, err);
    return TSL_SUCCESS;
}

static tsl_status put_trailer(const tsli_deflater *deflater, tsl_error *err)
{
    uint8_t trailer[8];
    if (deflater->framing == TSLI_FRAMING_RAW)
        return TSL_SUCCESS;
    if (deflater->framing == TSLI_FRAMING_ZLIB) {
        tsli_store32(trailer, __builtin_bswap32(deflater->checksum));
        return deflater->take(deflater->context, trailer, 4, err);
    }
    tsli_store32(trailer, deflater->checksum);
    tsli_store32(trailer + 4, (uint32_t)deflater->size);
    return deflater->take(deflater->context, trailer, sizeof trailer, err);
}

/* Deflates the blocks up to the current one, and hands them over. */
static tsl_status flush_blocks(tsli_deflater *deflater, tsl_error *err)
{
    const size_t count = deflater->current + 1;
    deflater->current = 0;
    tsl_status status = deflater->has_header ? TSL_SUCCESS : put_header(deflater, err);
    if (status != TSL_SUCCESS)
        return status;
    block *blocks = deflater->blocks;
    blocks[0].history = (tsl_string){(const char *)deflater->history.data, deflater->history.size};
    for (size_t i = 1; i < count; i++)
        blocks[i].history = history_before(&blocks[i - 1].plain, blocks[i - 1].plain.size);
    status = tsli_parallel_for(deflater->threads, count, pack_block, deflater, err);
    if (status == TSL_SUCCESS && !blocks[count - 1].is_last) {
        const tsl_string tail = history_before(&blocks[count - 1].plain, TSLI_DEFLATE_BLOCK_BYTES);
        deflater->history.size = 0;
        status = tsli_buffer_append(&deflater->history, tail.data, tail.size, err);
    }
    for (size_t i = 0; i < count && status == TSL_SUCCESS; i++) {
        block *b = &deflater->blocks[i];
        b->plain.size = 0;
        status = deflater->take(deflater->context, b->packed.data, b->packed.size, err);
    }
    return status;
}

tsl_status tsli_deflater_new(tsli_framing framing, int threads, tsli_deflated_fn take,
                             void *context, tsli_deflater **out, tsl_error *err)
{
    const size_t count =
        threads > 1 ? (size_t)TSLI_MIN(threads * BLOCKS_PER_THREAD, MOST_BLOCKS) : 1;
    tsli_deflater *deflater = *out = tsli_alloc_items(1, sizeof **out + count * sizeof(block));
    if (!deflater)
        return tsli_no_memory(err);
    deflater->framing = framing;
    deflater->threads = threads;
    deflater->take = take;
    deflater->context = context;
    deflater->checksum = framing == TSLI_FRAMING_ZLIB ? 1 : 0; /* Adler-32 starts at 1. */
    deflater->block_count = count;
    return TSL_SUCCESS;
}

static tsl_status add_to_block(tsli_deflater *deflater, const uint8_t *data, size_t size,
                               tsl_error *err)
{
    deflater->size += size;
    if (deflater->framing == TSLI_FRAMING_ZLIB)
        deflater->checksum = (uint32_t)adler32_z(deflater->checksum, data, size);
    if (deflater->framing == TSLI_FRAMING_GZIP)
        deflater->checksum = tsli_crc(TSLI_CRC32_ZIP, deflater->checksum, data, size);
    return tsli_buffer_append(&deflater->blocks[deflater->current].plain, data, size, err);
}

tsl_status tsli_deflater_put(tsli_deflater *deflater, const void *data, size_t size, tsl_error *err)
{
    tsl_status status = TSL_SUCCESS;
    /* A full block waits for the next byte, since only that shows that it is not the last. */
    for (size_t done = 0; done < size && status == TSL_SUCCESS;) {
        const size_t held = deflater->blocks[deflater->current].plain.size;
        const size_t part = TSLI_MIN(size - done, TSLI_DEFLATE_BLOCK_BYTES - held);
        if (part > 0)
            status = add_to_block(deflater, (const uint8_t *)data + done, part, err);
        else if (deflater->current + 1 < deflater->block_count)
            deflater->current++;
        else
            status = flush_blocks(deflater, err);
        done += part;
    }
    return status;
}

tsl_status tsli_deflater_finish(tsli_deflater *deflater, tsl_error *err)
{
    deflater->blocks[deflater->current].is_last = true;
    const tsl_status status = flush_blocks(deflater, err);
    return status == TSL_SUCCESS ? put_trailer(deflater, err) : status;
}

void tsli_deflater_free(tsli_deflater *deflater)
{
    if (!deflater)
        return;
    tsli_buffer_clear(&deflater->history);
    for (size_t i = 0; i < deflater->block_count; i++) {
        block *b = &deflater->blocks[i];
        tsli_buffer_clear(&b->plain);
        tsli_buffer_clear(&b->packed);
        if (b->zlib.state)
            deflateEnd(&b->zlib);
        free(b->isal);
    }
    free(deflater);
}

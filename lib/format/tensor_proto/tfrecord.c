/* TFRecord files of TensorProtos. A record is a length, its CRC, the message, and its CRC. */
#include "format/tensor_proto/tensor_proto.h"

#include <stdio.h>

#include "base/bytes.h"
#include "base/checked.h"
#include "base/memory.h"
#include "base/text.h"
#include "codec/gunzip.h"
#include "io/path.h"

enum { LENGTH_BYTES = 8, CRC_BYTES = 4, HEAD_BYTES = LENGTH_BYTES + CRC_BYTES };

static bool starts_record(tsl_string bytes)
{
    return bytes.size >= HEAD_BYTES && tsli_crc_mask(tsli_crc32c(0, bytes.data, LENGTH_BYTES)) ==
                                           tsli_load32(bytes.data + LENGTH_BYTES);
}

/* A length can start as a compressed stream does, so its CRC is asked first. */
static bool is_compressed(tsl_string head)
{
    return !starts_record(head) && tsli_gunzip_recognizes(head);
}

/* What the start of a file shows of its first message. */
static tsl_string first_message(tsl_string head)
{
    return (tsl_string){head.data + HEAD_BYTES,
                        (size_t)TSLI_MIN(tsli_load64(head.data), head.size - HEAD_BYTES)};
}

/* Other records, such as a training folder's event log, are never candidates. */
static tsli_match match_records(tsl_string head)
{
    if (!starts_record(head))
        return TSLI_MATCH_NONE;
    tsli_match first = tsli_proto_match(first_message(head), tsli_load64(head.data));
    return first == TSLI_MATCH_FULL ? TSLI_MATCH_FULL : TSLI_MATCH_WEAK;
}

static tsl_status probe_tfrecord(const tsli_probe *probe, tsli_match *match, tsl_error *err)
{
    *match = match_records(probe->head);
    if (!is_compressed(probe->head))
        return TSL_SUCCESS;
    tsli_buffer head = {0};
    tsl_status status = tsli_gunzip_head(probe->source, TSLI_PROBE_BYTES, &head, err);
    bool is_empty = status == TSL_SUCCESS && head.size == 0;
    *match = is_empty ? TSLI_MATCH_WEAK : match_records(tsli_buffer_string(&head));
    tsli_buffer_clear(&head);
    return status == TSL_ERR_CORRUPT ? TSL_SUCCESS : status;
}

static tsl_status cut_short(size_t number, tsl_error *err)
{
    return tsli_fail(err, TSL_ERR_CORRUPT, "the file is cut short inside record %zu", number);
}

/* Lends up to `most` of the next bytes. */
static tsl_status peek(tsli_stream *file, uint64_t most, tsl_string *out, tsl_error *err)
{
    size_t size = (size_t)TSLI_MIN(most, tsli_stream_left(file));
    tsl_status status = tsli_stream_want(file, size, err);
    *out = (tsl_string){(const char *)file->at, status == TSL_SUCCESS ? size : 0};
    return status;
}

/* Leaves the stream at the message, and gives it as a segment whose CRC is not yet known. */
static tsl_status read_length(tsli_stream *file, size_t number, tsli_segment *out, tsl_error *err)
{
    tsl_string head;
    tsl_status status = peek(file, HEAD_BYTES, &head, err);
    if (status != TSL_SUCCESS)
        return status;
    if (head.size < HEAD_BYTES)
        return cut_short(number, err);
    if (!starts_record(head))
        return tsli_fail(err, TSL_ERR_CORRUPT, "the length of record %zu fails its checksum",
                         number);
    uint64_t size = tsli_load64(head.data);
    file->at += HEAD_BYTES;
    if (!tsli_range_fits(size, CRC_BYTES, tsli_stream_left(file)))
        return cut_short(number, err);
    *out = tsli_segment_plain(file->segment->source, tsli_stream_tell(file), size);
    return TSL_SUCCESS;
}

/* NULL for a TensorProto. The others are told apart by their first field. */
static const char *other_kind(tsl_string message, uint64_t size)
{
    if (tsli_proto_match(message, size) != TSLI_MATCH_NONE)
        return NULL;
    if (tsli_string_starts_with(message, "\x0a"))
        return "a tf.Example, or a message like it";
    return tsli_string_starts_with(message, "\x09") ? "a TensorBoard event" : "something else";
}

static tsl_status refuse_record(size_t number, const char *kind, tsl_error *err)
{
    return tsli_fail(err, TSL_ERR_UNSUPPORTED, "record %zu is not a TensorProto but %s", number,
                     kind);
}

/* Leaves the stream at the next record. */
static tsl_status read_crc(tsli_stream *file, tsli_segment *message, tsl_error *err)
{
    uint8_t crc[CRC_BYTES] = {0};
    tsl_status status = tsli_stream_seek(file, message->offset + message->size, err);
    if (status == TSL_SUCCESS)
        status = tsli_stream_read(file, crc, sizeof crc, err);
    message->crc = tsli_crc_unmask(tsli_load32(crc));
    message->crc_kind = TSLI_CRC32C;
    return status;
}

/* `kind` is as other_kind() gives it. */
static tsl_status add_message(tsl_reader *reader, tsli_stream *file, size_t number,
                              const char *kind, tsli_segment *message, tsl_error *err)
{
    char name[sizeof "18446744073709551615"];
    snprintf(name, sizeof name, "%zu", number);
    tsl_status status = kind ? refuse_record(number, kind, err)
                             : tsli_proto_add(reader, tsli_string_of(name), file, message, err);
    /* Whatever seems wrong with a message, damage is the truer cause if there is any. */
    if (status != TSL_SUCCESS &&
        tsli_check_finish(&(tsli_check){0}, message, NULL) == TSL_ERR_CORRUPT)
        return tsli_fail(err, TSL_ERR_CORRUPT, "record %zu fails its checksum", number);
    return status;
}

static tsl_status add_record(tsl_reader *reader, tsli_stream *file, size_t number, tsl_error *err)
{
    tsli_segment message = {0};
    tsl_string start = {0};
    tsl_status status = read_length(file, number, &message, err);
    if (status == TSL_SUCCESS)
        status = peek(file, TSLI_MIN(message.size, TSLI_PROBE_BYTES), &start, err);
    if (status != TSL_SUCCESS)
        return status;
    const char *kind = other_kind(start, message.size);
    status = read_crc(file, &message, err);
    uint64_t next = tsli_stream_tell(file);
    if (status == TSL_SUCCESS)
        status = add_message(reader, file, number, kind, &message, err);
    return status == TSL_SUCCESS ? tsli_stream_seek(file, next, err) : status;
}

static tsl_status add_records(tsl_reader *reader, tsli_source *source, tsl_error *err)
{
    tsli_segment whole = tsli_segment_plain(source, 0, tsli_source_size(source));
    tsli_stream file = {0};
    tsl_status status = tsli_stream_open(&file, &whole, false, err);
    for (size_t number = 0; status == TSL_SUCCESS && tsli_stream_left(&file) > 0; number++)
        status = add_record(reader, &file, number, err);
    tsli_stream_clear(&file);
    return status;
}

/* Once, since each read would otherwise start from the beginning; and not for a data set. */
static tsl_status inflate_records(tsl_reader *reader, tsli_source *source, tsli_source **out,
                                  tsl_error *err)
{
    tsli_buffer bytes = {0};
    tsl_status status = tsli_gunzip_head(source, TSLI_PROBE_BYTES, &bytes, err);
    tsl_string head = tsli_buffer_string(&bytes);
    const char *kind = status == TSL_SUCCESS && starts_record(head)
                           ? other_kind(first_message(head), tsli_load64(head.data))
                           : NULL;
    tsli_buffer_clear(&bytes);
    if (status != TSL_SUCCESS)
        return status;
    return kind ? refuse_record(0, kind, err)
                : tsli_gunzip(reader->pool, source, reader->settings.memory_budget, out, err);
}

static tsl_status open_tfrecord(tsl_reader *reader, tsli_source *source, tsl_error *err)
{
    char head[HEAD_BYTES];
    size_t size = (size_t)TSLI_MIN(tsli_source_size(source), sizeof head);
    tsli_source *records = source;
    tsl_status status = tsli_catalog_add_file(reader, source, err);
    if (status == TSL_SUCCESS)
        status = tsli_source_read(source, 0, head, size, err);
    if (status == TSL_SUCCESS && is_compressed((tsl_string){head, size}))
        status = inflate_records(reader, source, &records, err);
    if (status == TSL_SUCCESS)
        status = add_records(reader, records, err);
    return tsli_source_blame(source, status, err);
}

/* Ends the run of bytes that a CRC covers, and starts the next. */
static tsl_status put_crc(tsli_outlet *outlet, tsl_error *err)
{
    uint8_t bytes[CRC_BYTES];
    tsli_store32(bytes, tsli_crc_mask(outlet->crc));
    tsl_status status = tsli_outlet_put(outlet, bytes, sizeof bytes, err);
    outlet->crc = 0;
    return status;
}

static tsl_status put_length(tsli_outlet *outlet, uint64_t size, tsl_error *err)
{
    uint8_t bytes[LENGTH_BYTES];
    tsli_store64(bytes, size);
    tsl_status status = tsli_outlet_put(outlet, bytes, sizeof bytes, err);
    return status == TSL_SUCCESS ? put_crc(outlet, err) : status;
}

/* Numbers go by value and before other names, so that records named 0, 1... keep their places. */
static int compare_tensors(const void *a, const void *b)
{
    tsl_string x = (*(const tsl_tensor *const *)a)->name;
    tsl_string y = (*(const tsl_tensor *const *)b)->name;
    size_t x_digits = strspn(x.data, "0123456789") == x.size ? x.size : SIZE_MAX;
    size_t y_digits = strspn(y.data, "0123456789") == y.size ? y.size : SIZE_MAX;
    return x_digits != y_digits ? TSLI_COMPARE(x_digits, y_digits) : tsli_string_compare(x, y);
}

static tsl_status start_compression(const tsli_write_job *job, tsli_outlet *outlet, tsl_error *err)
{
    if (tsli_path_has_extension(job->path, ".zlib"))
        return tsli_outlet_deflate(outlet, TSLI_FRAMING_ZLIB, err);
    if (tsli_path_has_extension(job->path, ".gz") || job->options->compress)
        return tsli_outlet_deflate(outlet, TSLI_FRAMING_GZIP, err);
    return TSL_SUCCESS;
}

static tsl_status fill_tfrecord(const tsli_write_job *job, tsli_sink *sink, tsl_error *err)
{
    const tsl_tensor **order = tsli_alloc_items(job->count, sizeof(const tsl_tensor *));
    if (!order)
        return tsli_no_memory(err);
    for (size_t i = 0; i < job->count; i++)
        order[i] = &job->tensors[i];
    qsort(order, job->count, sizeof(const tsl_tensor *), compare_tensors);

    tsli_outlet outlet = {.sink = sink, .crc_kind = TSLI_CRC32C};
    tsl_status status = start_compression(job, &outlet, err);
    for (size_t i = 0; status == TSL_SUCCESS && i < job->count; i++) {
        status = tsli_proto_put(order[i], job->scan, put_length, &outlet, err);
        if (status == TSL_SUCCESS)
            status = put_crc(&outlet, err);
    }
    free(order);
    return tsli_outlet_finish(&outlet, status, err);
}

static tsl_status write_tfrecord(const tsli_write_job *job, tsl_error *err)
{
    return tsli_write_one_file(job, fill_tfrecord, err);
}

const tsli_format tsli_tfrecord_format = {
    .id = TSL_FORMAT_TFRECORD,
    .name = "tfrecord",
    .extensions = {".tfrecord", ".tfrecord.gz", ".tfrecord.zlib"},
    .holds = TSLI_HOLDS_MANY | TSLI_HOLDS_SPARSE | TSLI_HOLDS_DEFLATE | TSLI_HOLDS_CHECKSUMS,
    .probe = probe_tfrecord,
    .open = open_tfrecord,
    .refuses = tsli_proto_refuses,
    .write = write_tfrecord,
};

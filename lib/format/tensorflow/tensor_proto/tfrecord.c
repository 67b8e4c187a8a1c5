/* The format of TFRecord files that hold TensorProtos, plain or compressed by gzip or zlib.
 *
 *     record = 64-bit length | masked CRC32C of the length | message | masked CRC32C of the message
 *
 * There is no index, so opening walks every record. They have no names, and get their numbers. */
#include "format/tensorflow/tensor_proto/tensor_proto.h"

#include <stdio.h>

#include "base/bytes.h"
#include "base/checked.h"
#include "base/memory.h"
#include "base/text.h"
#include "codec/gunzip.h"
#include "io/path.h"

enum { LENGTH_BYTES = 8, CRC_BYTES = 4, HEAD_BYTES = LENGTH_BYTES + CRC_BYTES };

/* A file that starts with this many other messages is a data set, and is refused as a whole. */
enum { MOST_LEADING_OTHERS = 16 };

/* A walk over the records of a file. */
typedef struct walk {
    tsl_reader *reader;
    tsli_file *file; /* As the user knows it, compressed or not. */
    tsli_stream records;
    size_t number;
    bool lost_count; /* Damage hid some records, so the numbers of the later ones are unknown. */
    bool has_tensor;
    tsl_error first_failure;
} walk;

/* Recognising the format. */

/* Whether the bytes start with a length and its checksum. */
static bool starts_record(tsl_string bytes)
{
    return bytes.size >= HEAD_BYTES && tsli_crc_mask(tsli_crc32c(0, bytes.data, LENGTH_BYTES)) ==
                                           tsli_load32(bytes.data + LENGTH_BYTES);
}

/* The first bytes of a length can look like those of a compressed stream, so its CRC decides. */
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

/* Other records, such as a training folder's event log, match weakly, so no search picks them. */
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
    /* A first length that is damaged leaves only the name and the message to go by. */
    if (*match == TSLI_MATCH_NONE && probe->head.size > HEAD_BYTES &&
        probe->head.data[HEAD_BYTES] == TSLI_TAG(TSLI_PROTO_DTYPE, TSLI_WIRE_VARINT) &&
        tsli_path_has_extension(tsli_file_path(probe->file), ".tfrecord"))
        *match = TSLI_MATCH_WEAK;
    if (!is_compressed(probe->head))
        return TSL_SUCCESS;
    tsli_buffer head = {0};
    tsl_status status = tsli_gunzip_head(probe->file, TSLI_PROBE_BYTES, &head, err);
    bool is_empty = status == TSL_SUCCESS && head.size == 0;
    *match = is_empty ? TSLI_MATCH_WEAK : match_records(tsli_buffer_string(&head));
    tsli_buffer_clear(&head);
    return status == TSL_ERR_CORRUPT ? TSL_SUCCESS : status;
}

/* Reading. */

/* Shows up to `most` of the next bytes, which stay valid until the stream moves. */
static tsl_status peek(tsli_stream *records, uint64_t most, tsl_string *out, tsl_error *err)
{
    size_t size = (size_t)TSLI_MIN(most, tsli_stream_left(records));
    tsl_status status = tsli_stream_want(records, size, err);
    *out = (tsl_string){(const char *)records->at, status == TSL_SUCCESS ? size : 0};
    return status;
}

/* Says what a message is, judging by its first field, or returns NULL if it is a TensorProto. */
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

/* Describes the message of the record at `start`, and moves past the CRC that follows it. */
static tsl_status find_message(tsli_stream *records, uint64_t start, uint64_t size,
                               tsli_segment *out, tsl_error *err)
{
    *out = tsli_segment_plain(records->segment->file, start + HEAD_BYTES, size);
    tsl_status status = tsli_stream_seek(records, out->offset + size, err);
    if (status != TSL_SUCCESS)
        return status;
    uint32_t masked_crc = 0;
    status = tsli_stream_read(records, &masked_crc, CRC_BYTES, err);
    out->crc = tsli_crc_unmask(masked_crc);
    out->crc_kind = TSLI_CRC32C;
    return status;
}

static tsli_phrase record_name(const walk *w, uint64_t start)
{
    tsli_phrase name;
    if (w->lost_count)
        snprintf(name.text, sizeof name.text, "at-byte-%015" PRIu64, start);
    else
        snprintf(name.text, sizeof name.text, "%zu", w->number);
    return name;
}

/* Lists a record that gives no tensor, so that it fails alone and the others keep their numbers. */
static tsl_status add_failure(walk *w, uint64_t start, const tsl_error *cause, tsl_error *err)
{
    if (w->first_failure.status == TSL_SUCCESS)
        w->first_failure = *cause;
    const tsli_phrase name = record_name(w, start);
    return tsli_stored_add_failed(w->reader, &(tsli_stored){.name = tsli_string_of(name.text)},
                                  cause, err);
}

/* Adds the tensor of a record. `kind` is as other_kind() gives it. */
static tsl_status add_message(walk *w, uint64_t start, const char *kind, tsli_segment *message,
                              tsl_error *err)
{
    tsl_error cause;
    const tsli_phrase name = record_name(w, start);
    tsl_status status =
        kind ? refuse_record(w->number, kind, &cause)
             : tsli_proto_add(w->reader, tsli_string_of(name.text), &w->records, message, &cause);
    if (status == TSL_SUCCESS) {
        w->has_tensor = true;
        return TSL_SUCCESS;
    }
    if (tsli_is_transient(status))
        return tsli_error_forward(err, &cause);

    /* Whatever seems wrong with the message, it is better to report damage if there is any. */
    status = tsli_check_finish(&(tsli_check){0}, message, err);
    if (tsli_is_transient(status))
        return status;
    if (status == TSL_ERR_CORRUPT)
        tsli_error_set(&cause, status, "record %zu fails its checksum", w->number);
    return add_failure(w, start, &cause, err);
}

/* Adds the record at `start`, whose message has `size` bytes, and moves to the next. */
static tsl_status add_record(walk *w, uint64_t start, uint64_t size, tsl_error *err)
{
    tsli_stream *records = &w->records;
    tsl_status status = tsli_stream_seek(records, start + HEAD_BYTES, err);
    if (status != TSL_SUCCESS)
        return status;
    tsl_string head;
    status = peek(records, TSLI_MIN(size, TSLI_PROBE_BYTES), &head, err);
    if (status != TSL_SUCCESS)
        return status;
    const char *kind = other_kind(head, size);

    tsli_segment message;
    status = find_message(records, start, size, &message, err);
    if (status != TSL_SUCCESS)
        return status;
    status = add_message(w, start, kind, &message, err);
    if (status != TSL_SUCCESS)
        return status;
    return tsli_stream_seek(records, message.offset + size + CRC_BYTES, err);
}

/* Moves on, a byte at a time, to the next length that passes its checksum, or to the end. */
static tsl_status seek_record(tsli_stream *records, tsl_error *err)
{
    for (records->at++; tsli_stream_left(records) >= HEAD_BYTES; records->at++) {
        tsl_string head;
        tsl_status status = peek(records, HEAD_BYTES, &head, err);
        if (status != TSL_SUCCESS)
            return status;
        const uint64_t size = tsli_load64(head.data);
        if (size > 0 && size < tsli_stream_left(records) && starts_record(head))
            return TSL_SUCCESS;
    }
    return tsli_stream_skip(records, tsli_stream_left(records), err);
}

/* Only the length is damaged. The message has a checksum of its own, so a salvage can keep it. */
static tsl_status add_despite_length(walk *w, uint64_t start, uint64_t size, tsl_error *err)
{
    tsl_error cause;
    tsli_error_set(&cause, TSL_ERR_CORRUPT, "the length of record %zu fails its checksum",
                   w->number);
    if (!w->reader->settings.allow_damage)
        return add_failure(w, start, &cause, err);
    tsl_status status = tsli_stored_flaw(w->reader, w->file, err, "%s", cause.message);
    if (status != TSL_SUCCESS)
        return status;
    return add_record(w, start, size, err);
}

/* Gets past a length that fails its checksum. `declared` is what it says. */
static tsl_status pass_bad_length(walk *w, uint64_t declared, tsl_error *err)
{
    tsli_stream *records = &w->records;
    const uint64_t start = tsli_stream_tell(records);
    tsl_status status = seek_record(records, err);
    if (status != TSL_SUCCESS)
        return status;
    const uint64_t gap = tsli_stream_tell(records) - start;
    const bool is_at_end = tsli_stream_left(records) == 0;

    /* The gap is one record if the CRC at its end says so, or if the length itself does. */
    if (gap > HEAD_BYTES + CRC_BYTES) {
        const uint64_t size = gap - HEAD_BYTES - CRC_BYTES;
        tsli_segment message;
        status = find_message(records, start, size, &message, err);
        if (status == TSL_SUCCESS)
            status = tsli_check_finish(&(tsli_check){0}, &message, err);
        if (tsli_is_transient(status))
            return status;
        if (status == TSL_SUCCESS || declared == size)
            return add_despite_length(w, start, size, err);
    }
    w->lost_count = true;
    return tsli_stored_damage(w->reader, w->file, err,
                              "the length of record %zu fails its checksum, and no record can be "
                              "found in the %s%" PRIu64 " bytes%s",
                              w->number, is_at_end ? "last " : "next ", gap,
                              is_at_end ? "" : ", so later ones are known only by their place");
}

static tsl_status take_record(walk *w, tsl_error *err)
{
    tsli_stream *records = &w->records;
    tsl_string head;
    tsl_status status = peek(records, HEAD_BYTES, &head, err);
    if (status != TSL_SUCCESS)
        return status;
    const uint64_t left = tsli_stream_left(records);
    if (head.size == HEAD_BYTES) {
        const uint64_t size = tsli_load64(head.data);
        if (!starts_record(head))
            return pass_bad_length(w, size, err);
        if (tsli_range_fits(size, CRC_BYTES, left - HEAD_BYTES))
            return add_record(w, tsli_stream_tell(records), size, err);
    }
    status =
        tsli_stored_damage(w->reader, w->file, err, "the file is cut short inside record %zu%s",
                           w->number, head.size < HEAD_BYTES ? ", or has bytes added" : "");
    if (status != TSL_SUCCESS)
        return status;
    return tsli_stream_skip(records, left, err);
}

/* `records` is `file` itself, or what it inflates to. It fails if no record at all is a tensor. */
static tsl_status add_records(tsl_reader *reader, tsli_file *file, tsli_file *records,
                              tsl_error *err)
{
    tsli_segment whole = tsli_segment_plain(records, 0, tsli_file_size(records));
    walk w = {.reader = reader, .file = file};
    tsl_status status = tsli_stream_open(&w.records, &whole, false, err);
    for (; status == TSL_SUCCESS && tsli_stream_left(&w.records) > 0; w.number++)
        status = take_record(&w, err);
    tsli_stream_clear(&w.records);
    if (status == TSL_SUCCESS && !w.has_tensor && w.first_failure.status != TSL_SUCCESS)
        return tsli_error_forward(err, &w.first_failure);
    return status;
}

/* Refuses a file whose first records, as far as `bytes` shows them, are all other messages. */
static tsl_status check_leading_records(tsl_string bytes, tsl_error *err)
{
    const char *first_kind = NULL;
    for (int i = 0; i < MOST_LEADING_OTHERS && starts_record(bytes); i++) {
        const uint64_t size = tsli_load64(bytes.data);
        const tsl_string message = first_message(bytes);
        const char *kind = other_kind(message, size);
        if (!kind)
            return TSL_SUCCESS;
        if (!tsli_range_fits(size, CRC_BYTES, bytes.size - HEAD_BYTES))
            break;
        /* A damaged record may have been a tensor. */
        if (!tsli_crc_matches(tsli_crc_mask(tsli_crc32c(0, message.data, message.size)),
                              tsli_load32(message.data + size)))
            return TSL_SUCCESS;
        first_kind = first_kind ? first_kind : kind;
        const size_t step = HEAD_BYTES + message.size + CRC_BYTES;
        bytes = (tsl_string){bytes.data + step, bytes.size - step};
    }
    return first_kind ? refuse_record(0, first_kind, err) : TSL_SUCCESS;
}

/*
 * A data set of other messages may be huge, so it is recognised by its start, before all of it is
 * inflated or walked. The larger look is taken only if the first record is no tensor.
 */
static tsl_status refuse_data_set(tsli_file *file, bool compressed, tsl_error *err)
{
    static const size_t sizes[] = {TSLI_PROBE_BYTES, 16 * TSLI_MIB};
    tsli_buffer bytes = {0};
    tsl_status status = TSL_SUCCESS;
    for (size_t i = 0; i < TSLI_COUNT_OF(sizes); i++) {
        bytes.size = 0;
        status = compressed ? tsli_gunzip_head(file, sizes[i], &bytes, err)
                            : tsli_file_load(file, 0, TSLI_MIN(sizes[i], tsli_file_size(file)),
                                             &bytes, err);
        const tsl_string head = tsli_buffer_string(&bytes);
        if (tsli_is_transient(status) || !starts_record(head) ||
            !other_kind(first_message(head), tsli_load64(head.data)))
            break;
    }
    if (!tsli_is_transient(status))
        status = check_leading_records(tsli_buffer_string(&bytes), err);
    tsli_buffer_clear(&bytes);
    return status;
}

/* Inflates the file once and for all, since each read would otherwise start at its beginning. */
static tsl_status inflate_records(tsl_reader *reader, tsli_file *file, tsli_file **out,
                                  tsl_error *err)
{
    tsl_error damage;
    tsl_status status =
        tsli_gunzip(reader->pool, file, reader->settings.memory_budget, out, &damage, err);
    if (status != TSL_SUCCESS || damage.status == TSL_SUCCESS)
        return status;
    return tsli_stored_damage(reader, file, err, "%s", damage.message);
}

static tsl_status read_records(tsl_reader *reader, tsli_file *file, tsl_error *err)
{
    char head[HEAD_BYTES];
    const size_t size = (size_t)TSLI_MIN(tsli_file_size(file), sizeof head);
    tsl_status status = tsli_file_read(file, 0, head, size, err);
    if (status != TSL_SUCCESS)
        return status;
    const bool compressed = is_compressed((tsl_string){head, size});
    status = refuse_data_set(file, compressed, err);
    if (status != TSL_SUCCESS)
        return status;
    tsli_file *records = file;
    if (compressed) {
        status = inflate_records(reader, file, &records, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    return add_records(reader, file, records, err);
}

static tsl_status open_tfrecord(tsl_reader *reader, tsli_file *file, tsl_error *err)
{
    tsl_status status = tsli_catalog_add_file(reader, file, err);
    if (status != TSL_SUCCESS)
        return status;
    return tsli_in_file(file, read_records(reader, file, err), err);
}

/* Writing. */

/* Ends the run of bytes that a CRC covers, and starts the next. */
static tsl_status put_crc(tsli_encoder *encoder, tsl_error *err)
{
    uint8_t bytes[CRC_BYTES];
    tsli_store32(bytes, tsli_crc_mask(encoder->crc));
    tsl_status status = tsli_encoder_put(encoder, bytes, sizeof bytes, err);
    encoder->crc = 0;
    return status;
}

static tsl_status put_length(tsli_encoder *encoder, uint64_t size, tsl_error *err)
{
    uint8_t bytes[LENGTH_BYTES];
    tsli_store64(bytes, size);
    tsl_status status = tsli_encoder_put(encoder, bytes, sizeof bytes, err);
    if (status != TSL_SUCCESS)
        return status;
    return put_crc(encoder, err);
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

static tsl_status start_compression(const tsli_write_job *job, tsli_encoder *encoder,
                                    tsl_error *err)
{
    if (tsli_path_has_extension(job->path, ".zlib"))
        return tsli_encoder_deflate(encoder, TSLI_FRAMING_ZLIB, job->scan->threads, err);
    if (tsli_path_has_extension(job->path, ".gz") || job->options->compress)
        return tsli_encoder_deflate(encoder, TSLI_FRAMING_GZIP, job->scan->threads, err);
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

    tsli_encoder encoder = {.sink = sink, .crc_kind = TSLI_CRC32C};
    tsl_status status = start_compression(job, &encoder, err);
    for (size_t i = 0; status == TSL_SUCCESS && i < job->count; i++) {
        status = tsli_proto_put(order[i], job->scan, put_length, &encoder, err);
        if (status == TSL_SUCCESS)
            status = put_crc(&encoder, err);
    }
    free(order);
    return tsli_encoder_finish(&encoder, status, err);
}

static tsl_status write_tfrecord(const tsli_write_job *job, tsl_error *err)
{
    return tsli_write_one_file(job, fill_tfrecord, err);
}

static const tsli_writing writing = {
    .holds = TSLI_HOLDS_MANY | TSLI_HOLDS_SPARSE | TSLI_HOLDS_DEFLATE | TSLI_HOLDS_CHECKSUMS,
    .refuses = tsli_proto_refuses,
    .write = write_tfrecord,
};

const tsli_format tsli_tfrecord_format = {
    .id = TSL_FORMAT_TFRECORD,
    .name = "tfrecord",
    .description = "TFRecord file of TensorProtos",
    .may_be_empty = true,
    .extensions = {".tfrecord", ".tfrecord.gz", ".tfrecord.zlib"},
    .probe = probe_tfrecord,
    .open = open_tfrecord,
    .writing = &writing,
};

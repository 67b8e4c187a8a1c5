/* .npy: a header and one array, in a file of its own or in a member of an .npz. */
#include "format/numpy/numpy.h"

#include "base/shape.h"
#include "base/text.h"
#include "io/foreign.h"
#include "io/path.h"

/* How far into a file a probe looks for a start that other bytes have displaced. */
enum { MOST_DISPLACEMENT = 16 * TSLI_MIB };

/* Reads the header that a segment starts with, and gives the offset of the values after it. */
static tsl_status read_header(tsli_segment *segment, tsli_npy_header *header, uint64_t *offset,
                              tsl_error *err)
{
    tsli_stream stream;
    tsl_status status = tsli_stream_open(&stream, segment, false, err);
    if (status == TSL_SUCCESS)
        status = tsli_npy_read_header(&stream, header, err);
    *offset = tsli_stream_tell(&stream);
    tsli_stream_clear(&stream);
    return status;
}

/* A damaged header can pass for one that is not supported, so a small member is checked first. */
static tsl_status rule_out_damage(const tsl_reader *reader, tsli_segment *segment, tsl_error *err)
{
    if (segment->decoded_size > TSLI_MIB || reader->settings.checksums == TSL_CHECKSUMS_NEVER)
        return TSL_SUCCESS;
    return tsli_stream_verify(segment, NULL, err);
}

static const tsli_encoding *encoding_of(tsl_string name, const tsli_npy_header *header)
{
    if (header->dtype != TSL_DTYPE_STRING)
        return NULL;
    if (header->unicode)
        return &tsli_npy_padded_utf32;
    return tsli_npy_is_graph(name, header->dtype, header->rank) ? &tsli_npy_padded_graph
                                                                : &tsli_npy_padded_bytes;
}

tsl_status tsli_npy_add(tsl_reader *reader, tsl_string name, tsli_segment *segment, uint64_t *size,
                        tsl_error *err)
{
    tsli_npy_header header = {0};
    uint64_t offset;
    int64_t count;
    *size = 0;
    tsl_status status = read_header(segment, &header, &offset, err);
    if (status == TSL_ERR_UNSUPPORTED || status == TSL_ERR_LIMIT ||
        header.refusal.status != TSL_SUCCESS) {
        const tsl_status damage = rule_out_damage(reader, segment, err);
        if (damage != TSL_SUCCESS)
            return damage;
    }
    if (status != TSL_SUCCESS)
        return status;
    status = tsli_shape_measure(header.rank, header.shape, TSLI_MAX(header.width, 1), &count, err);
    if (status != TSL_SUCCESS)
        return status;
    tsli_stored stored = {
        .name = name, .dtype = header.dtype, .rank = header.rank, .shape = header.shape};
    if (header.dtype == TSL_DTYPE_NONE)
        return tsli_stored_add_unreadable(reader, &stored, header.refusal.message, err);

    tsli_piece piece = {
        .offset = offset,
        .size = (uint64_t)count * header.width,
        .encoding = encoding_of(name, &header),
        .parameter = header.width,
        .big_endian = header.big_endian,
    };
    if (header.column_major && header.rank > 1) {
        int64_t *strides = tsli_arena_items(&reader->arena, (size_t)header.rank, sizeof *strides);
        if (!strides)
            return tsli_no_memory(err);
        tsli_strides_column_major(header.rank, header.shape, tsl_dtype_size(header.dtype), strides);
        piece.strides = strides;
        piece.encoded_count = piece.encoding ? count : 0;
    }
    *size = offset + piece.size;
    if (*size > segment->decoded_size)
        return tsli_fail(err, TSL_ERR_CORRUPT,
                         "it is cut short: it has %" PRIu64 " of %" PRIu64 " bytes",
                         segment->decoded_size, *size);
    stored.pieces = tsli_stored_piece(reader, &piece, segment);
    return stored.pieces ? tsli_stored_add(reader, &stored, err) : tsli_no_memory(err);
}

tsl_status tsli_npy_add_broken(tsl_reader *reader, tsli_file *file, tsl_string name,
                               const tsl_error *cause, tsl_error *err)
{
    if (tsli_is_transient(cause->status))
        return tsli_error_forward(err, cause);
    tsl_status status = tsli_stored_add_failed(reader, &(tsli_stored){.name = name}, cause, err);
    if (status != TSL_SUCCESS || cause->status != TSL_ERR_CORRUPT)
        return status;
    return tsli_stored_flaw(reader, file, err, "tensor %s is damaged: %s", tsli_quote(name).text,
                            cause->message);
}

tsl_status tsli_npy_put(const tsl_tensor *tensor, tsli_scan *scan, tsli_encoder *encoder,
                        tsl_error *err)
{
    bool strings = tensor->dtype == TSL_DTYPE_STRING;
    size_t width = tsl_dtype_size(tensor->dtype);
    tsl_status status = strings ? tsli_npy_measure_strings(tensor, scan, &width, err) : TSL_SUCCESS;
    if (status != TSL_SUCCESS)
        return status;
    status = tsli_npy_put_header(tensor, width, encoder, err);
    if (status != TSL_SUCCESS)
        return status;
    return strings ? tsli_npy_put_strings(tensor, width, scan, encoder, err)
                   : tsli_put_numbers(tensor, scan, encoder, err);
}

/* Only the values can tell. If they cannot be read, the write itself will say why. */
static bool loses_strings(const tsl_tensor *tensor)
{
    if (tensor->dtype != TSL_DTYPE_STRING || tensor->sparse || !tensor->reader)
        return false;
    tsli_scan scan;
    size_t width;
    tsli_scan_start(&scan, tensor->reader, false);
    return tsli_npy_measure_strings(tensor, &scan, &width, NULL) == TSL_ERR_UNSUPPORTED;
}

const char *tsli_npy_refuses(const tsl_tensor *tensor)
{
    if (!tsli_npy_has_dtype(tensor->dtype))
        return "NumPy has no such dtype";
    return loses_strings(tensor) ? "NumPy cannot keep a string that ends in NUL, or one of 2 GiB"
                                 : NULL;
}

/* Gives the first place from `start` on that has `magic`, or `end` if none before it has. */
static tsl_status find_magic(tsli_file *file, const char *magic, uint64_t start, uint64_t end,
                             tsli_progress *progress, uint64_t *found, tsl_error *err)
{
    tsli_segment range = tsli_segment_plain(file, start, end - start);
    tsli_stream stream;
    tsl_status status = tsli_stream_open(&stream, &range, false, err);
    stream.progress = progress;
    if (status == TSL_SUCCESS)
        status = tsli_stream_find(&stream, magic, err);
    *found = start + tsli_stream_tell(&stream);
    tsli_stream_clear(&stream);
    return status;
}

tsl_status tsli_npy_probe_displaced(const tsli_probe *probe, const char *extension,
                                    const char *magic, tsli_match *match, tsl_error *err)
{
    *match = TSLI_MATCH_NONE;
    if (!tsli_path_has_extension(tsli_file_path(probe->file), extension) ||
        tsli_foreign_format(probe->head))
        return TSL_SUCCESS;
    const uint64_t end = TSLI_MIN(tsli_file_size(probe->file), MOST_DISPLACEMENT);
    uint64_t found;
    tsl_status status = find_magic(probe->file, magic, 0, end, NULL, &found, err);
    if (status == TSL_SUCCESS && found < end)
        *match = TSLI_MATCH_WEAK;
    return status;
}

static tsl_status probe_npy(const tsli_probe *probe, tsli_match *match, tsl_error *err)
{
    *match =
        tsli_string_starts_with(probe->head, TSLI_NPY_MAGIC) ? TSLI_MATCH_FULL : TSLI_MATCH_NONE;
    /* A zip archive holds the magic too, whatever it is called. */
    if (*match == TSLI_MATCH_FULL || tsli_string_starts_with(probe->head, TSLI_ZIP_LOCAL_MAGIC))
        return TSL_SUCCESS;
    return tsli_npy_probe_displaced(probe, TSLI_NPY_EXTENSION, TSLI_NPY_MAGIC, match, err);
}

/* As tsli_npy_add(), but an unknown dtype fails: the file has nothing else to be opened for. */
static tsl_status add_readable(tsl_reader *reader, tsl_string name, tsli_segment *segment,
                               uint64_t *size, tsl_error *err)
{
    tsli_npy_header header = {0};
    uint64_t offset;
    const tsl_status status = read_header(segment, &header, &offset, err);
    if (status != TSL_SUCCESS)
        return status;
    if (header.dtype == TSL_DTYPE_NONE)
        return tsli_error_forward(err, &header.refusal);
    return tsli_npy_add(reader, name, segment, size, err);
}

/* Adds the array at the start of the file, as np.load() would give it. */
static tsl_status add_first_array(tsl_reader *reader, tsli_file *file, tsl_error *err)
{
    const tsl_string name = tsli_path_stem(tsli_file_path(file));
    tsli_segment whole = tsli_segment_plain(file, 0, tsli_file_size(file));
    const uint64_t magic_end = TSLI_MIN(whole.size, strlen(TSLI_NPY_MAGIC));
    uint64_t start;
    tsl_status status = find_magic(file, TSLI_NPY_MAGIC, 0, magic_end, NULL, &start, err);
    if (status != TSL_SUCCESS)
        return status;
    if (start > 0)
        return tsli_fail(err, TSL_ERR_CORRUPT,
                         "it has other bytes before its .npy header" TSLI_SALVAGE_ADVICE);
    uint64_t size = 0;
    status = add_readable(reader, name, &whole, &size, err);
    if (status != TSL_SUCCESS || size == whole.size)
        return tsli_add_context(err, status, "tensor %s", tsli_quote(name).text);
    return tsli_stored_flaw(reader, file, err,
                            "the %" PRIu64
                            " bytes after tensor %s are not read; if they are further "
                            "arrays, " TSLI_HINT_SALVAGE,
                            whole.size - size, tsli_quote(name).text);
}

/* Adds the next array of m.npy, as m and then as m.1, m.2 and so on. Its size is 0 if unknown. */
static tsl_status add_next_array(tsl_reader *reader, tsli_file *file, uint64_t start,
                                 uint64_t *size, tsl_error *err)
{
    tsl_string name = tsli_path_stem(tsli_file_path(file));
    if (reader->count > 0) {
        const char *numbered =
            tsli_arena_printf(&reader->arena, "%.*s.%zu", (int)name.size, name.data, reader->count);
        if (!numbered)
            return tsli_no_memory(err);
        name = tsli_string_of(numbered);
    }
    tsl_error cause;
    tsli_segment rest = tsli_segment_plain(file, start, tsli_file_size(file) - start);
    if (tsli_npy_add(reader, name, &rest, size, &cause) == TSL_SUCCESS)
        return TSL_SUCCESS;
    *size = TSLI_MIN(*size, rest.size);
    return tsli_npy_add_broken(reader, file, name, &cause, err);
}

/* Adds every array in the file: np.save() appends one each time that it gets an open file. */
static tsl_status add_every_array(tsl_reader *reader, tsli_file *file, tsl_error *err)
{
    const uint64_t end = tsli_file_size(file);
    uint64_t stray_bytes = 0;
    /* After an array of unknown size, the bytes up to the next may be its values, and not stray. */
    bool knows_last_end = true;
    tsli_progress progress;
    tsli_progress_start(&progress, &reader->settings.listener, end);
    for (uint64_t place = 0; place < end;) {
        uint64_t start;
        uint64_t size = 0;
        tsl_status status = find_magic(file, TSLI_NPY_MAGIC, place, end, &progress, &start, err);
        if (status == TSL_SUCCESS && start < end)
            status = add_next_array(reader, file, start, &size, err);
        if (status != TSL_SUCCESS)
            return status;
        stray_bytes += knows_last_end ? start - place : 0;
        knows_last_end = size > 0;
        place = start + TSLI_MAX(size, 1);
    }
    tsl_status status = TSL_SUCCESS;
    if (stray_bytes > 0)
        status = tsli_stored_flaw(reader, file, err, "%" PRIu64 " of its bytes belong to no array",
                                  stray_bytes);
    if (status != TSL_SUCCESS || reader->count < 2)
        return status;
    return tsli_stored_flaw(reader, file, err,
                            "it holds %zu arrays, one after another, where an .npy file has one",
                            reader->count);
}

static tsl_status open_npy(tsl_reader *reader, tsli_file *file, tsl_error *err)
{
    tsl_status status = tsli_catalog_add_file(reader, file, err);
    if (status != TSL_SUCCESS)
        return status;
    status = reader->settings.allow_damage ? add_every_array(reader, file, err)
                                           : add_first_array(reader, file, err);
    return tsli_in_file(file, status, err);
}

/* The file keeps no name, so a reader could not tell an object graph from other strings. */
static tsl_tensor without_name(const tsl_tensor *tensor)
{
    tsl_tensor copy = *tensor;
    if (tsli_npy_is_graph(tensor->name, tensor->dtype, tensor->rank))
        copy.name = tsli_string_of("object graph");
    return copy;
}

static const char *refuses(const tsl_tensor *tensor)
{
    const tsl_tensor unnamed = without_name(tensor);
    return tsli_npy_refuses(&unnamed);
}

static tsl_status fill_npy(const tsli_write_job *job, tsli_sink *sink, tsl_error *err)
{
    return tsli_npy_put(&job->tensors[0], job->scan, &(tsli_encoder){.sink = sink}, err);
}

static tsl_status write_npy(const tsli_write_job *job, tsl_error *err)
{
    return tsli_write_one_file(job, fill_npy, err);
}

static const tsli_writing writing = {
    .refuses = refuses,
    .write = write_npy,
};

const tsli_format tsli_npy_format = {
    .id = TSL_FORMAT_NPY,
    .name = "npy",
    .description = "NumPy array",
    .extensions = {TSLI_NPY_EXTENSION},
    .probe = probe_npy,
    .open = open_npy,
    .writing = &writing,
};

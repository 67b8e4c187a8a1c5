/* .npy: a header and one array, in a file of its own or in a member of an .npz. */
#include "format/numpy/numpy.h"

#include "base/checked.h"
#include "base/text.h"
#include "io/path.h"

/* Reads the header, and finds the values after it. */
static tsl_status find_values(tsli_segment *segment, tsli_npy_header *header, tsli_piece *piece,
                              tsl_error *err)
{
    tsli_stream stream = {0};
    int64_t count = 0;
    tsl_status status = tsli_stream_open(&stream, segment, false, err);
    if (status == TSL_SUCCESS)
        status = tsli_npy_read_header(&stream, header, err);
    uint64_t offset = tsli_stream_tell(&stream);
    tsli_stream_clear(&stream);
    if (status == TSL_SUCCESS)
        status = tsli_shape_measure(header->rank, header->shape, TSLI_MAX(header->width, 1), &count,
                                    err);
    if (status != TSL_SUCCESS)
        return status;

    *piece = (tsli_piece){
        .offset = offset,
        .size = (uint64_t)count * header->width,
        .parameter = header->width,
        .big_endian = header->big_endian,
        .column_major = header->column_major && header->rank > 1,
    };
    if (header->dtype == TSL_DTYPE_STRING)
        piece->encoding = header->unicode ? &tsli_npy_padded_utf32 : &tsli_npy_padded_bytes;
    if (!tsli_range_fits(offset, piece->size, segment->decoded_size))
        return tsli_fail(err, TSL_ERR_CORRUPT,
                         "it is cut short: it has %" PRIu64 " of %" PRIu64 " bytes",
                         segment->decoded_size, offset + piece->size);
    return TSL_SUCCESS;
}

tsl_status tsli_npy_describe(tsl_reader *reader, tsl_string name, tsli_segment *segment,
                             tsl_tensor *out, tsl_error *err)
{
    tsli_npy_header header = {0};
    tsli_piece piece = {0};
    tsl_status status = find_values(segment, &header, &piece, err);
    if (status != TSL_SUCCESS)
        return tsli_add_context(err, status, "tensor %s", tsli_quote(name).text);

    uint64_t surplus = segment->decoded_size - piece.offset - piece.size;
    if (surplus > 0)
        tsli_note(&reader->settings.listener,
                  "%s: the %" PRIu64 " bytes after tensor %s are ignored; "
                  "they may be further arrays, saved into the same file",
                  tsli_source_path(segment->source), surplus, tsli_quote(name).text);
    tsli_stored stored = {
        .name = name,
        .dtype = header.dtype,
        .rank = header.rank,
        .shape = header.shape,
        .piece_count = 1,
        .pieces = tsli_stored_piece(reader, &piece, segment),
    };
    return stored.pieces ? tsli_stored_describe(reader, &stored, out, err) : tsli_no_memory(err);
}

tsl_status tsli_npy_put(const tsl_tensor *tensor, tsli_scan *scan, tsli_outlet *outlet,
                        tsl_error *err)
{
    bool strings = tensor->dtype == TSL_DTYPE_STRING;
    size_t width = tsl_dtype_size(tensor->dtype);
    tsl_status status = strings ? tsli_npy_measure_strings(tensor, scan, &width, err) : TSL_SUCCESS;
    if (status == TSL_SUCCESS)
        status = tsli_npy_put_header(tensor, width, outlet, err);
    if (status != TSL_SUCCESS)
        return status;
    return strings ? tsli_npy_put_strings(tensor, width, scan, outlet, err)
                   : tsli_put_numbers(tensor, scan, outlet, err);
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

static tsl_status probe_npy(const tsli_probe *probe, tsli_match *match, tsl_error *err)
{
    (void)err;
    *match =
        tsli_string_starts_with(probe->head, TSLI_NPY_MAGIC) ? TSLI_MATCH_FULL : TSLI_MATCH_NONE;
    return TSL_SUCCESS;
}

static tsl_status open_npy(tsl_reader *reader, tsli_source *source, tsl_error *err)
{
    const char *path = tsli_source_path(source);
    tsli_segment segment = tsli_segment_plain(source, 0, tsli_source_size(source));
    tsl_tensor tensor;
    tsl_status status = tsli_catalog_add_file(reader, source, err);
    if (status == TSL_SUCCESS)
        status = tsli_npy_describe(reader, tsli_path_stem(path), &segment, &tensor, err);
    if (status == TSL_SUCCESS)
        status = tsli_catalog_add(reader, &tensor, err);
    return tsli_source_blame(source, status, err);
}

static tsl_status fill_npy(const tsli_write_job *job, tsli_sink *sink, tsl_error *err)
{
    return tsli_npy_put(&job->tensors[0], job->scan, &(tsli_outlet){.sink = sink}, err);
}

static tsl_status write_npy(const tsli_write_job *job, tsl_error *err)
{
    return tsli_write_one_file(job, fill_npy, err);
}

const tsli_format tsli_npy_format = {
    .id = TSL_FORMAT_NPY,
    .name = "npy",
    .extensions = {TSLI_NPY_EXTENSION},
    .probe = probe_npy,
    .open = open_npy,
    .refuses = tsli_npy_refuses,
    .write = write_npy,
};

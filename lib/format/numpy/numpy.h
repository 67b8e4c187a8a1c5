/* What the files of the .npy, .npz and SciPy formats share. */
#ifndef TSLI_FORMAT_NUMPY_H
#define TSLI_FORMAT_NUMPY_H

#include "codec/zip.h"
#include "format/interchange.h"

#define TSLI_NPY_MAGIC "\x93NUMPY"
#define TSLI_NPY_EXTENSION ".npy"

/* header.c */

typedef struct tsli_npy_header {
    tsl_dtype dtype;
    uint32_t width; /* The stored bytes of an element. */
    bool unicode;   /* Strings are UTF-32, and not bytes. */
    bool big_endian;
    bool column_major;
    int rank;
    int64_t shape[TSL_MAX_RANK];
} tsli_npy_header;

/* Leaves the stream at the first value. */
tsl_status tsli_npy_read_header(tsli_stream *stream, tsli_npy_header *out, tsl_error *err);

/* Puts the bytes that NumPy would for a little-endian, row-major array. */
tsl_status tsli_npy_put_header(const tsl_tensor *tensor, size_t width, tsli_outlet *outlet,
                               tsl_error *err);

bool tsli_npy_has_dtype(tsl_dtype dtype);

/* strings.c */

/* Strings padded with NULs to a width, which is the piece's parameter. */
extern const tsli_encoding tsli_npy_padded_bytes;
extern const tsli_encoding tsli_npy_padded_utf32;

/* Finds the width that holds every string. One that no padding can keep is TSL_ERR_UNSUPPORTED. */
tsl_status tsli_npy_measure_strings(const tsl_tensor *tensor, tsli_scan *scan, size_t *width,
                                    tsl_error *err);
tsl_status tsli_npy_put_strings(const tsl_tensor *tensor, size_t width, tsli_scan *scan,
                                tsli_outlet *outlet, tsl_error *err);

/* npy.c */

/* Describes the array that a segment holds. Failures name the tensor, but not the file. */
tsl_status tsli_npy_describe(tsl_reader *reader, tsl_string name, tsli_segment *segment,
                             tsl_tensor *out, tsl_error *err);

/* Puts a dense tensor as the contents of an .npy file. */
tsl_status tsli_npy_put(const tsl_tensor *tensor, tsli_scan *scan, tsli_outlet *outlet,
                        tsl_error *err);
const char *tsli_npy_refuses(const tsl_tensor *tensor);

/* npz.c */

/* Adds a dense tensor as the member of its name. */
tsl_status tsli_npz_add(tsli_zip_writer *zip, const tsl_tensor *tensor, tsli_scan *scan,
                        tsl_error *err);
tsl_status tsli_npz_probe(const tsli_probe *probe, tsli_match *match, tsl_error *err);
tsl_status tsli_npz_open(tsl_reader *reader, tsli_source *source, tsl_error *err);

/* scipy_read.c */

/* If the tensors of a sealed reader are the members of a SciPy matrix, replaces them by it. */
tsl_status tsli_scipy_recognize(tsl_reader *reader, tsl_string name, tsl_error *err);

/* SciPy's name for a layout, such as "csr". */
const char *tsli_scipy_layout_name(tsl_sparse_layout layout);

/* Whether SciPy has that layout for arrays of that rank. */
bool tsli_scipy_layout_fits(tsl_sparse_layout layout, int rank);
bool tsli_scipy_has_dtype(tsl_dtype dtype);

/* scipy_sum.c */

/* As tsl_sparse_new() with a default of zero, except that entries at one place add up. */
tsl_status tsli_scipy_sum_entries(int rank, const int64_t *shape, const int64_t *indices,
                                  tsl_span values, tsl_array **out, tsl_error *err);

#endif

/* What the files of the .npy, .npz and SciPy formats share. */
#ifndef TSLI_FORMAT_NUMPY_H
#define TSLI_FORMAT_NUMPY_H

#include "codec/zip.h"
#include "format/format.h"
#include "format/sparse_arrays.h"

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
    tsl_error refusal; /* If the dtype is TSL_DTYPE_NONE, why no tensor has it. */
} tsli_npy_header;

/* Leaves the stream at the first value. `out` starts zeroed. */
tsl_status tsli_npy_read_header(tsli_stream *stream, tsli_npy_header *out, tsl_error *err);

/* Puts the bytes that NumPy would for a little-endian, row-major array. */
tsl_status tsli_npy_put_header(const tsl_tensor *tensor, size_t width, tsli_encoder *encoder,
                               tsl_error *err);

bool tsli_npy_has_dtype(tsl_dtype dtype);

/* strings.c */

/* Strings padded with NULs to a width, which is the piece's parameter. */
extern const tsli_encoding tsli_npy_padded_bytes;
extern const tsli_encoding tsli_npy_padded_utf32;

/* The same for TensorFlow's object graph, which keeps the NULs that belong to its message. */
extern const tsli_encoding tsli_npy_padded_graph;

/* Whether a tensor of this name, dtype and rank is stored as the object graph. */
bool tsli_npy_is_graph(tsl_string name, tsl_dtype dtype, int rank);

/* Finds the width that holds every string. One that no padding can keep is TSL_ERR_UNSUPPORTED. */
tsl_status tsli_npy_measure_strings(const tsl_tensor *tensor, tsli_scan *scan, size_t *width,
                                    tsl_error *err);
tsl_status tsli_npy_put_strings(const tsl_tensor *tensor, size_t width, tsli_scan *scan,
                                tsli_encoder *encoder, tsl_error *err);

/* npy.c */

/*
 * Adds the array that a segment starts with, and gives the bytes that it takes. One of an unknown
 * dtype is added as unreadable, and its size is 0. Messages name neither the file nor the tensor.
 */
tsl_status tsli_npy_add(tsl_reader *reader, tsl_string name, tsli_segment *segment, uint64_t *size,
                        tsl_error *err);

/*
 * Lists an array that `cause` keeps from being read. Damage is also a flaw, so that no save will
 * replace the file.
 * A transient failure is handed on instead.
 */
tsl_status tsli_npy_add_broken(tsl_reader *reader, tsli_file *file, tsl_string name,
                               const tsl_error *cause, tsl_error *err);

/* Matches weakly a file that has the extension, and has `magic` only after some other bytes. */
tsl_status tsli_npy_probe_displaced(const tsli_probe *probe, const char *extension,
                                    const char *magic, tsli_match *match, tsl_error *err);

/* Puts a dense tensor as the contents of an .npy file. */
tsl_status tsli_npy_put(const tsl_tensor *tensor, tsli_scan *scan, tsli_encoder *encoder,
                        tsl_error *err);
const char *tsli_npy_refuses(const tsl_tensor *tensor);

/* npz.c */

/* Adds a dense tensor as the member of its name. */
tsl_status tsli_npz_add(tsli_zip_writer *zip, const tsl_tensor *tensor, tsli_scan *scan,
                        tsl_error *err);

/*
 * Notes something in the file that is left out, so that no save will replace the file.
 * A NULL `what` means that memory ran out.
 */
tsl_status tsli_npz_pass_over(tsl_reader *reader, const char *what, tsl_error *err);
tsl_status tsli_npz_probe(const tsli_probe *probe, tsli_match *match, tsl_error *err);
tsl_status tsli_npz_open(tsl_reader *reader, tsli_file *file, tsl_error *err);

/* scipy_read.c */

/* How SciPy stored the entries. The first three are the layouts that can be written too. */
typedef enum tsli_scipy_storage {
    TSLI_SCIPY_COO,
    TSLI_SCIPY_CSR,
    TSLI_SCIPY_CSC,
    TSLI_SCIPY_BSR,
    TSLI_SCIPY_DIA,
    TSLI_SCIPY_UNKNOWN
} tsli_scipy_storage;

typedef struct tsli_scipy_matrix {
    tsli_sparse_info info;
    tsli_scipy_storage storage;
    int64_t shape[TSL_MAX_RANK];
    tsl_tensor data; /* BSR: [blocks, rows, columns]. DIA: [diagonals, columns]. Else a vector. */
    /* As int64. COO: `coords`, or `row` and `col`. DIA: `offsets`. Else `indptr` and `indices`. */
    tsl_tensor index[2];
    bool has_coords;
    tsli_sparse_arrays arrays; /* The same members, for all but DIA. */
} tsli_scipy_matrix;

/* The `open_entries` of a tensor whose `data` is a tsli_scipy_matrix. */
tsl_status tsli_scipy_open_entries(const tsl_tensor *tensor, const tsli_axis *axes, tsli_scan *scan,
                                   tsli_entry_feed **out, tsl_error *err);

/* Whether an aligned value is zero as a number, so that -0.0 is too. */
bool tsli_scipy_is_zero(tsl_dtype dtype, const void *value);

/* scipy_open.c */

/* If the tensors of a sealed reader are the members of a SciPy matrix, replaces them by it. */
tsl_status tsli_scipy_recognize(tsl_reader *reader, tsl_string name, tsl_error *err);

/* SciPy's name for a layout, such as "csr". */
const char *tsli_scipy_layout_name(tsl_sparse_layout layout);

/* Whether SciPy has that layout for arrays of that rank. */
bool tsli_scipy_layout_fits(tsl_sparse_layout layout, int rank);
bool tsli_scipy_has_dtype(tsl_dtype dtype);

/* scipy_write.c */

extern const tsli_format tsli_scipy_npz_format;

#endif

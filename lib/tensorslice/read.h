/** @file
 * Reading values: into new arrays, into your own memory, or as a stream.
 *
 * No read succeeds with a value that it knows to be wrong. Any can fail in these ways:
 * - TSL_ERR_NOT_FOUND    No tensor has the name, or the file that holds it is missing.
 * - TSL_ERR_RANGE        The slice does not fit the tensor.
 * - TSL_ERR_INCOMPLETE   The stored pieces leave part of the slice uncovered.
 * - TSL_ERR_CONFLICT     Stored pieces overlap within the slice.
 * - TSL_ERR_CORRUPT      The values are cut short, malformed, or fail their checksum.
 * - TSL_ERR_IO           The system failed to read them.
 * - TSL_ERR_UNSUPPORTED  It is a variant, it cannot be cast as asked, or strings go to a buffer.
 * - TSL_ERR_LIMIT        The size of the result overflows.
 * - TSL_ERR_CANCELLED    In a batch, the reader's progress callback asked to stop.
 */
#ifndef TENSORSLICE_READ_H
#define TENSORSLICE_READ_H

#include <tensorslice/array.h>
#include <tensorslice/reader.h>

TSL_BEGIN_DECLS

/**
 * Reads part of a tensor into a new array, which may outlive the reader. It is row-major, except
 * that a sparse tensor gives a sparse array, and a reader that maps its files gives a read-only
 * view of the file wherever it can.
 * @param slice  The part wanted, or NULL for the whole tensor.
 */
TSL_API tsl_status tsl_reader_read(const tsl_reader *reader, const char *name,
                                   const tsl_slice *slice, tsl_array **out, tsl_error *err);

/**
 * Reads part of a tensor of numbers or bools into your buffer of @p size bytes, dense and
 * row-major. After a failure the buffer's contents are undefined.
 * @param dtype  What the buffer holds; values are cast to it. TSL_DTYPE_NONE is the stored dtype.
 *               Values that it cannot hold are no failure; tsl_reader_read_batch() counts them.
 * @retval TSL_ERR_MISMATCH  The buffer is too short; tsl_slice_shape() tells what is needed.
 */
TSL_API tsl_status tsl_reader_read_into(const tsl_reader *reader, const char *name,
                                        const tsl_slice *slice, tsl_dtype dtype, void *buffer,
                                        size_t size, tsl_error *err);

/** One read of a batch. */
typedef struct tsl_request {
    size_t struct_size;
    const char *name;         /**< Which tensor, unless `tensor` is set. */
    const tsl_tensor *tensor; /**< One of the reader's own. */
    const tsl_slice *slice;   /**< NULL for the whole tensor. */
    tsl_dtype dtype;          /**< Casts to this; TSL_DTYPE_NONE is the stored dtype. */
    void *buffer;             /**< Your memory, or NULL to receive `array`. */
    size_t buffer_size;
    /** For `buffer`: a positive step in bytes for each axis of the result. NULL is row-major. */
    const int64_t *strides;

    /* Results, set whether or not the batch succeeds. */
    tsl_status status;
    bool checked;       /**< A checksum vouched for every value. */
    tsl_array *array;   /**< Yours to free; NULL if the read failed, or went to `buffer`. */
    uint64_t overflows; /**< Values that the cast could not hold. */
} tsl_request;

/**
 * Does many reads at once, spread over the reader's threads. One that fails does not stop the rest.
 * Their buffers must not overlap.
 * @return The status of the first request that failed, which @p err describes.
 */
TSL_API tsl_status tsl_reader_read_batch(const tsl_reader *reader, tsl_request *requests,
                                         size_t count, tsl_error *err);

/** A read of any size in bounded memory. It belongs to one thread at a time. */
typedef struct tsl_cursor tsl_cursor;

/**
 * Starts to stream part of a tensor in its dense form. The slice and the reader may then be freed.
 * @param dtype  Casts to this; TSL_DTYPE_NONE is the stored dtype.
 */
TSL_API tsl_status tsl_cursor_open(const tsl_tensor *tensor, const tsl_slice *slice,
                                   tsl_dtype dtype, tsl_cursor **out, tsl_error *err);

/**
 * Lends the next elements in row-major order, until the next call; an empty chunk is the end. A
 * large piece's checksum is known only with its last chunk, so trust nothing until the end.
 * A failure gives an empty chunk, and every later call fails too.
 */
TSL_API tsl_status tsl_cursor_next(tsl_cursor *cursor, tsl_span *chunk, tsl_error *err);

/** Tells whether the cursor has reached its end, and a checksum vouched for every value. */
TSL_API bool tsl_cursor_checked(const tsl_cursor *cursor);

/** Releases a cursor, at its end or before. */
TSL_API void tsl_cursor_free(tsl_cursor *cursor);

/**
 * A read of any number of sparse entries in bounded memory. It belongs to one thread at a time.
 * @since 0.2
 */
typedef struct tsl_entry_cursor tsl_entry_cursor;

/**
 * Starts to stream the entries of part of a sparse tensor. The slice and the reader may then be
 * freed. Entries that are out of order and pass the memory budget are sorted through `$TMPDIR`.
 * @param dtype  Casts to this; TSL_DTYPE_NONE is the stored dtype.
 * @retval TSL_ERR_UNSUPPORTED  The tensor is dense.
 * @since 0.2
 */
TSL_API tsl_status tsl_entry_cursor_open(const tsl_tensor *tensor, const tsl_slice *slice,
                                         tsl_dtype dtype, tsl_entry_cursor **out, tsl_error *err);

/**
 * Lends the next entries in row-major order, until the next call; no values is the end. As with
 * tsl_cursor_next(), trust nothing until the end, and after a failure every call fails.
 * @param indices  Receives int64 coordinates within the slice: for each value, one for each axis.
 * @since 0.2
 */
TSL_API tsl_status tsl_entry_cursor_next(tsl_entry_cursor *cursor, tsl_span *indices,
                                         tsl_span *values, tsl_error *err);

/** Lends the value of every element that has no entry, until the cursor is freed. @since 0.2 */
TSL_API const void *tsl_entry_cursor_default(const tsl_entry_cursor *cursor);

/** As tsl_cursor_checked(). @since 0.2 */
TSL_API bool tsl_entry_cursor_checked(const tsl_entry_cursor *cursor);

/** Releases a cursor, at its end or before. @since 0.2 */
TSL_API void tsl_entry_cursor_free(tsl_entry_cursor *cursor);

TSL_END_DECLS

#endif

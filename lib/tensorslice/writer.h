/** @file
 * Writing checkpoints.
 *
 * Output is staged under temporary names beside its path, and appears only once it is complete.
 * After a failure an older checkpoint at that path is intact, and no file is left; only if the
 * tidying up fails is the new one in place, and then the message says so. Any write can fail so:
 * - TSL_ERR_EXISTS       The output exists, in any format, or appears meanwhile, and `replace` is
 *                        not set.
 * - TSL_ERR_UNSUPPORTED  The format cannot hold a tensor; the message names it and the way out.
 * - TSL_ERR_CONFLICT     It would replace an input of which some part was not read, or the
 *                        variables of a SavedModel with tensors that the model cannot load.
 * - TSL_ERR_IO           The system failed to write, or the output cannot fit on the disk.
 * - TSL_ERR_CANCELLED    The progress callback asked to stop.
 *
 * Writers to one path, in any threads or processes, take turns to publish.
 */
#ifndef TENSORSLICE_WRITER_H
#define TENSORSLICE_WRITER_H

#include <tensorslice/array.h>
#include <tensorslice/reader.h>

TSL_BEGIN_DECLS

/** How SciPy or PyTorch stores a sparse matrix. */
typedef enum tsl_sparse_layout {
    TSL_LAYOUT_AUTO = 0, /**< That of the source, if it has one; otherwise COO. */
    TSL_LAYOUT_COO = 1,
    TSL_LAYOUT_CSR = 2,
    TSL_LAYOUT_CSC = 3
} tsl_sparse_layout;

/** Receives one step of a dry run as a printable line, such as a piece and the file it goes to. */
typedef void (*tsl_plan_fn)(void *user, const char *line);

/** Options of a write. A writer keeps the callbacks and `user`. */
typedef struct tsl_write_options {
    size_t struct_size;
    /** By default the path decides, as tsl_format_for_output() tells. */
    tsl_format format;
    tsl_sparse_layout sparse_layout;
    uint64_t max_shard_size; /**< Spreads the output over files of about this many bytes at most. */
    uint64_t alignment;      /**< V2: each payload starts at a multiple of this many bytes. */
    bool replace;            /**< An existing output, even the one being read, may be replaced. */
    bool no_sync;            /**< Skips fsync: faster, but a power cut may lose both old and new. */
    bool compress;           /**< Deflates, where the format can. */
    bool embed_checksums;    /**< safetensors: stores a CRC32C of each tensor in the header. */
    bool write_state;      /**< Names the output as the latest in its folder's `checkpoint` file. */
    bool skip_unsupported; /**< Leaves out, with a note, tensors that the format cannot hold. */
    /** Copies part of a large piece without reading the rest to check it, and notes that. */
    bool allow_unchecked;
    tsl_plan_fn on_plan; /**< Makes this a dry run: it gets the plan, and nothing is written. */
    tsl_note_fn on_note;
    tsl_progress_fn on_progress;
    void *user;
} tsl_write_options;

/**
 * The format that a write to `path` with these options, which may be NULL, would have.
 * @param source The format of the reader to be saved, or TSL_FORMAT_NONE for a tsl_writer.
 * @return TSL_FORMAT_NONE if the arguments are not valid.
 * @since 0.2
 */
TSL_API tsl_format tsl_format_for_output(const char *path, tsl_format source,
                                         const tsl_write_options *options);

/**
 * Writes every tensor of a reader, in bounded memory, checking all that it copies. Pieces are kept
 * where the format has them. It also fails as reads do (read.h).
 *
 * safetensors metadata that is not a plain copy of one file's gets the key `format` with the value
 * "pt", unless it has that key, since transformers would refuse the file.
 *
 * Since 0.2, a @p path that ends in `/` is a model folder. It gets the weights under their usual
 * name, by default `model.safetensors`; a source that is itself a folder keeps its format. If the
 * source came from a Hugging Face model folder, the other files of that are copied too, and
 * `config.json` follows a cast of all floats.
 * @retval TSL_ERR_INCOMPLETE  A shard of the source is missing (see `allow_missing_files`), or a
 *                             tensor has gaps and the format has no pieces.
 */
TSL_API tsl_status tsl_save(const tsl_reader *reader, const char *path,
                            const tsl_write_options *options, tsl_error *err);

/**
 * Saves tsl_transform_rank() of @p reader for each of @p count ranks, reading it only once.
 * No output appears until all has been read. It also fails as those two calls do.
 * @param path  That of each output, with `{}` for its rank.
 * @retval TSL_ERR_ARGUMENT  @p path has no `{}`, @p count is 0, or `write_state` is set.
 * @retval TSL_ERR_LIMIT     @p count passes TSL_MAX_SHARDS.
 * @since 0.2
 */
TSL_API tsl_status tsl_save_ranks(const tsl_reader *reader, const char *path, size_t count,
                                  const tsl_write_options *options, tsl_error *err);

/**
 * Joins V2 checkpoints by writing one index and hard-linking their data files; no tensor is copied.
 * Of equal pieces with the same box, one is kept.
 * @param sources     Readers of V2 checkpoints on the output's file system; not transforms.
 * @param allow_gaps  A tensor may be left incomplete; otherwise that is TSL_ERR_INCOMPLETE.
 * @retval TSL_ERR_MISMATCH  One name has two shapes or dtypes.
 * @retval TSL_ERR_CONFLICT  Pieces overlap in any other way, or one checkpoint is given twice.
 */
TSL_API tsl_status tsl_link_merge(const tsl_reader *const *sources, size_t count, bool allow_gaps,
                                  const char *path, const tsl_write_options *options,
                                  tsl_error *err);

/**
 * A checkpoint being written from your own data. It and all its pieces belong to one thread at a
 * time. Once it has failed to store values, every later call fails too.
 */
typedef struct tsl_writer tsl_writer;

/** A declared piece that takes its values in row-major order. Its writer lends it. */
typedef struct tsl_writer_piece tsl_writer_piece;

/** A sparse tensor whose entries are being appended. It belongs to its writer. @since 0.2 */
typedef struct tsl_writer_sparse tsl_writer_sparse;

/**
 * Starts a checkpoint. V2 is written as values arrive; other formats must know every tensor first,
 * so their values wait in a temporary file until the commit.
 */
TSL_API tsl_status tsl_writer_open(const char *path, const tsl_write_options *options,
                                   tsl_writer **out, tsl_error *err);

/**
 * Declares a tensor, or one piece of it. Several pieces may be filled at once, in any order.
 * @param shape  That of the full tensor.
 * @param box    The piece, or NULL for the whole tensor. An empty box stores nothing.
 * @retval TSL_ERR_RANGE     The box does not fit the shape.
 * @retval TSL_ERR_MISMATCH  The name was declared with another shape or dtype.
 */
TSL_API tsl_status tsl_writer_declare(tsl_writer *writer, tsl_string name, tsl_dtype dtype,
                                      int rank, const int64_t *shape, const tsl_extent *box,
                                      tsl_writer_piece **piece, tsl_error *err);

/**
 * Appends the next values of a piece, in chunks of any size.
 * @retval TSL_ERR_MISMATCH  The dtype differs, or the piece has no room for them; nothing is taken.
 */
TSL_API tsl_status tsl_writer_append(tsl_writer_piece *piece, tsl_span values, tsl_error *err);

/** As tsl_writer_append(), with the elements of any array or view in row-major order. */
TSL_API tsl_status tsl_writer_append_array(tsl_writer_piece *piece, const tsl_array *values,
                                           tsl_error *err);

/** Declares and fills a whole tensor. A sparse array is stored as a sparse tensor. */
TSL_API tsl_status tsl_writer_add(tsl_writer *writer, const char *name, const tsl_array *array,
                                  tsl_error *err);

/**
 * Declares a sparse tensor, whose entries are then appended. Several may be filled at once.
 * @param default_value  One element, which is copied, or NULL for zero.
 * @retval TSL_ERR_CONFLICT  The name has been declared before.
 * @since 0.2
 */
TSL_API tsl_status tsl_writer_declare_sparse(tsl_writer *writer, tsl_string name, tsl_dtype dtype,
                                             int rank, const int64_t *shape,
                                             const void *default_value, tsl_writer_sparse **sparse,
                                             tsl_error *err);

/**
 * Appends entries, in any order and in chunks of any size. Memory stays bounded: beyond a few
 * megabytes they wait in a scratch file in `$TMPDIR`, and the commit sorts them if it must.
 * @param indices  int64: the coordinates of each entry in turn.
 * @retval TSL_ERR_RANGE     An entry is outside the shape; nothing is taken.
 * @retval TSL_ERR_MISMATCH  A dtype differs, or the sizes disagree; nothing is taken.
 * @since 0.2
 */
TSL_API tsl_status tsl_writer_append_entries(tsl_writer_sparse *sparse, tsl_span indices,
                                             tsl_span values, tsl_error *err);

/**
 * Sets a key of metadata, replacing any value. Formats that have none note its loss. For
 * transformers to load a safetensors file with metadata, set the key `format` too.
 */
TSL_API tsl_status tsl_writer_set_metadata(tsl_writer *writer, tsl_string key, tsl_string value,
                                           tsl_error *err);

/**
 * Makes the checkpoint appear. Tensors may have gaps, for other workers to fill. Whatever the
 * result, the writer can then only be freed.
 * @retval TSL_ERR_INCOMPLETE  A declared piece was not filled.
 * @retval TSL_ERR_CONFLICT    Two pieces of a tensor overlap, or two entries have one place.
 */
TSL_API tsl_status tsl_writer_commit(tsl_writer *writer, tsl_error *err);

/** Releases a writer and its pieces. If it was not committed, it leaves nothing on disk. */
TSL_API void tsl_writer_free(tsl_writer *writer);

TSL_END_DECLS

#endif

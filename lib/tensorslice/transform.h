/** @file
 * Transforms: readers over readers. Values are computed only when they are read or saved.
 *
 * Each result keeps its sources alive, so they may be freed at once. A pattern is matched as in
 * tsl_reader_match(), and TSL_ERR_NOT_FOUND means that it matched nothing. A sparse tensor goes
 * through as one tensor, and equals what its dense form would give. An object graph is kept true to
 * the tensors: an edit that would leave a variable silently unrestored is TSL_ERR_UNSUPPORTED.
 * tsl_save() notes whatever else TensorFlow would not restore.
 *
 * A rule that never applies, because other rules take all that it matches, gets a note. A chain of
 * transforms may be of any length, but see TSL_MAX_TRANSFORM_DEPTH.
 */
#ifndef TENSORSLICE_TRANSFORM_H
#define TENSORSLICE_TRANSFORM_H

#include <tensorslice/slice.h>
#include <tensorslice/verify.h>

TSL_BEGIN_DECLS

/**
 * Keeps the tensors that match any of @p include (all, if there are none) and none of @p exclude.
 * The object graph stays with its variables unless it is excluded.
 * @retval TSL_ERR_UNSUPPORTED  The patterns would miss weights that Keras stored under their
 *                              optimizer, or keep only part of a hash table or of a registered
 *                              saver's tensors.
 */
TSL_API tsl_status tsl_transform_select(const tsl_reader *source, const char *const *include,
                                        size_t include_count, const char *const *exclude,
                                        size_t exclude_count, tsl_reader **out, tsl_error *err);

/** One selection to extract. */
typedef struct tsl_pick {
    const char *pattern;      /**< Which tensors, unless `tensor` is set. */
    const tsl_tensor *tensor; /**< One of the source's own. */
    const tsl_slice *slice;   /**< NULL for all of each. */
} tsl_pick;

/**
 * Keeps only the picks, each under its tensor's name, with the shape of its selection. An
 * object graph that is picked is copied unchanged.
 * @param keep_position  Each pick is instead a piece of the full tensor, which a merge puts back.
 * @retval TSL_ERR_RANGE        A slice does not fit its tensor.
 * @retval TSL_ERR_CONFLICT     Two different picks of one tensor, without @p keep_position.
 * @retval TSL_ERR_UNSUPPORTED  With @p keep_position, a slice that is not a box; or a pattern that
 *                              would miss weights that Keras stored under their optimizer.
 */
TSL_API tsl_status tsl_transform_extract(const tsl_reader *source, const tsl_pick *picks,
                                         size_t count, bool keep_position, tsl_reader **out,
                                         tsl_error *err);

/**
 * Replaces the first match of a POSIX extended regular expression; `\1` is its first group.
 *
 * Names are matched as UTF-8 in every locale, and any other byte is a character of its own. Classes
 * are ASCII. `\d`, `\s`, `\w`, `\b`, their capitals, `\<`, `\>` and back-references work too. A
 * backslash before any other letter, or before any letter in the replacement, is an error.
 */
typedef struct tsl_rename_rule {
    const char *regex;
    const char *replacement;
} tsl_rename_rule;

/**
 * Checks a rule without a checkpoint, so that a mistake in it can be reported early.
 * @retval TSL_ERR_SYNTAX  It is malformed.
 * @retval TSL_ERR_LIMIT   Its regular expression is too large (limits.h).
 * @since 0.2
 */
TSL_API tsl_status tsl_rename_rule_check(const tsl_rename_rule *rule, tsl_error *err);

/**
 * Renames each tensor by the first rule that matches its name. Objects in the graph move to match,
 * and the graph's own tensor keeps its name.
 * @retval TSL_ERR_SYNTAX    A rule is malformed.
 * @retval TSL_ERR_LIMIT     A regular expression is too large, or too slow on some name.
 * @retval TSL_ERR_CONFLICT  Two tensors land on one name.
 */
TSL_API tsl_status tsl_transform_rename(const tsl_reader *source, const tsl_rename_rule *rules,
                                        size_t count, tsl_reader **out, tsl_error *err);

/** Tensors to cast. */
typedef struct tsl_cast_rule {
    const char *pattern; /**< NULL is every float tensor. */
    tsl_dtype dtype;
} tsl_cast_rule;

/**
 * Casts each tensor once, by the last rule that matches it, as tsl_span_cast() does. tsl_save()
 * notes any overflow.
 * @retval TSL_ERR_UNSUPPORTED  A match holds strings or variants.
 */
TSL_API tsl_status tsl_transform_cast(const tsl_reader *source, const tsl_cast_rule *rules,
                                      size_t count, tsl_reader **out, tsl_error *err);

/**
 * Replaces a box of the named tensor, or all of it if @p slice is NULL, by a tensor of any reader.
 * @retval TSL_ERR_UNSUPPORTED  The slice is not a box.
 * @retval TSL_ERR_MISMATCH     @p values differs from the selection in shape or dtype.
 */
TSL_API tsl_status tsl_transform_patch(const tsl_reader *source, const char *name,
                                       const tsl_slice *slice, const tsl_tensor *values,
                                       tsl_reader **out, tsl_error *err);

/** The arguments of one tsl_transform_patch(). @since 0.2 */
typedef struct tsl_patch {
    size_t struct_size; /**< The same in each patch of a list. */
    const char *name;
    const tsl_slice *slice;
    const tsl_tensor *values;
} tsl_patch;

/**
 * Applies patches in order, as tsl_transform_patch() would one by one, but lists the source's
 * tensors only once. Where patches overlap, the last wins.
 * @since 0.2
 */
TSL_API tsl_status tsl_transform_patch_many(const tsl_reader *source, const tsl_patch *patches,
                                            size_t count, tsl_reader **out, tsl_error *err);

/** Tensors to cut into parts along an axis, as tsl_extent_part() does. */
typedef struct tsl_partition_rule {
    const char *pattern;
    int axis;      /**< A negative one counts from the end. */
    int64_t parts; /**< 1 joins. */
} tsl_partition_rule;

/**
 * Cuts each tensor by the last rule that matches it and whose axis it has. Matches with no such
 * axis stay as they are, with a note.
 * @retval TSL_ERR_RANGE       No match of a rule has its axis.
 * @retval TSL_ERR_INCOMPLETE  A match has gaps.
 */
TSL_API tsl_status tsl_transform_partition(const tsl_reader *source,
                                           const tsl_partition_rule *rules, size_t count,
                                           tsl_reader **out, tsl_error *err);

/** Makes the matching tensors sparse, with a default of zero. */
TSL_API tsl_status tsl_transform_to_sparse(const tsl_reader *source, const char *pattern,
                                           tsl_reader **out, tsl_error *err);

/**
 * Makes the matching tensors dense.
 * @retval TSL_ERR_LIMIT  A dense size overflows.
 */
TSL_API tsl_status tsl_transform_to_dense(const tsl_reader *source, const char *pattern,
                                          tsl_reader **out, tsl_error *err);

/**
 * Drops optimizers' slots and counters, and notes what went. They are known from their format, from
 * TensorFlow's object graph or, with no graph, from TensorFlow 1's names. With a graph, weights
 * that were stored under an optimizer take the name of their remaining path.
 */
TSL_API tsl_status tsl_transform_drop_optimizer(const tsl_reader *source, tsl_reader **out,
                                                tsl_error *err);

/**
 * Verifies the source now, and keeps every intact tensor and piece. An object graph forgets the
 * variables of which nothing is left.
 * @param on_loss  Receives each thing that is lost; may be NULL.
 */
TSL_API tsl_status tsl_transform_salvage(const tsl_reader *source, tsl_fault_fn on_loss, void *user,
                                         tsl_reader **out, tsl_error *err);

/**
 * Keeps share @p index of @p count: whole pieces, balanced by size. Every process computes the same
 * shares, so each can save its own with no communication, for tsl_link_merge() to join. A tensor
 * whose pieces TensorFlow could not rejoin goes to one share. Saved as V2, a share records its
 * number, so that a merge without all the others is TSL_ERR_INCOMPLETE.
 * @retval TSL_ERR_RANGE  @p index is not below @p count.
 */
TSL_API tsl_status tsl_transform_share(const tsl_reader *source, size_t index, size_t count,
                                       tsl_reader **out, tsl_error *err);

/**
 * Keeps what tensor-parallel rank @p index of @p count holds: that slice of each tensor which
 * tsl_transform_partition() has cut, as a plain tensor, and every other tensor whole. The slices
 * know where they belong, which safetensors records and tsl_transform_merge() follows.
 * @retval TSL_ERR_RANGE     @p index is not below @p count.
 * @retval TSL_ERR_MISMATCH  A tensor is cut into another number of parts.
 * @since 0.2
 */
TSL_API tsl_status tsl_transform_rank(const tsl_reader *source, size_t index, size_t count,
                                      tsl_reader **out, tsl_error *err);

/**
 * Deals the entries of a hash table to @p count ranks, for tsl_transform_rank() and
 * tsl_save_ranks(). A key goes to rank `key mod count`, which is never negative. That takes the
 * place of any cut. Edit the table first: its keys are read now, and 8 bytes are kept for each.
 * @param table  Its name, as for tsl_hash_table_find_rows().
 * @retval TSL_ERR_UNSUPPORTED  The keys are not single integers, or it is a DenseHashTable.
 * @since 0.2
 */
TSL_API tsl_status tsl_transform_deal_by_key(const tsl_reader *source, const char *table,
                                             size_t count, tsl_reader **out, tsl_error *err);

/**
 * Sets a key of metadata, replacing any value. A save to a format that has none notes its loss.
 * @since 0.2
 */
TSL_API tsl_status tsl_transform_set_metadata(const tsl_reader *source, tsl_string key,
                                              tsl_string value, tsl_reader **out, tsl_error *err);

/** What a merge does where sources hold different bits for one element, or different graphs. */
typedef enum tsl_on_conflict {
    TSL_CONFLICT_ERROR = 0,
    TSL_CONFLICT_FIRST = 1, /**< The earliest source wins. */
    TSL_CONFLICT_LAST = 2
} tsl_on_conflict;

/** Tensors that a merge concatenates, in the order of the sources. The first match wins. */
typedef struct tsl_concat_rule {
    const char *pattern;
    int axis; /**< A negative one counts from the end. */
} tsl_concat_rule;

/** The order in which a merge takes its sources. @since 0.2 */
typedef enum tsl_source_order {
    /** As given, but a concatenation refuses a shell's order, with `rank-10` before `rank-2`. */
    TSL_ORDER_CHECKED = 0,
    TSL_ORDER_GIVEN = 1,
    TSL_ORDER_NUMERIC = 2 /**< Sorted by tsl_reader_path(), with its numbers compared by value. */
} tsl_source_order;

/** Options of tsl_transform_merge(). */
typedef struct tsl_merge_options {
    size_t struct_size;
    tsl_on_conflict on_conflict;
    bool allow_gaps; /**< A tensor may be left incomplete. */
    const tsl_concat_rule *concat;
    size_t concat_count;
    tsl_source_order order; /**< @since 0.2 */
    /**
     * Hash tables whose entries are united, named as for tsl_hash_table_find_rows(). A key that
     * repeats gives one entry, and a conflict if its values differ in any bit. The keys are sorted
     * in memory now; values are never held. A DenseHashTable is TSL_ERR_UNSUPPORTED.
     * @since 0.2
     */
    const char *const *by_key;
    size_t by_key_count; /**< @since 0.2 */
} tsl_merge_options;

/**
 * Joins checkpoints, and the pieces of tensors in them. Where they overlap, values are compared
 * now; a sparse tensor's default counts as a value throughout its pieces. If a conflict between
 * object graphs is allowed, the result has the objects of all. Variables of a source with no graph
 * join the result's graph at the paths that their names spell. A merge that would part a hash
 * table's keys from their values fails. A rank's slice (tsl_transform_rank()) goes back to its
 * place, unless a concat rule matches it.
 * @retval TSL_ERR_MISMATCH    One name has two shapes, dtypes or defaults, or is sparse and dense.
 * @retval TSL_ERR_CONFLICT    Sources disagree, or one checkpoint is given twice.
 * @retval TSL_ERR_ARGUMENT    The sources are in a shell's order; see TSL_ORDER_CHECKED.
 * @retval TSL_ERR_INCOMPLETE  A tensor is left with a gap; the message names it.
 */
TSL_API tsl_status tsl_transform_merge(const tsl_reader *const *sources, size_t count,
                                       const tsl_merge_options *options, tsl_reader **out,
                                       tsl_error *err);

/**
 * Averages float and complex tensors in double precision, keeping their dtypes. Other tensors, such
 * as counters and the object graph, come from the last source. The values of a hash table
 * (`NAME-keys` and `NAME-values`) are paired by key, and come in the last source's order; the keys
 * are read now.
 * @retval TSL_ERR_MISMATCH  The sources disagree in names, shapes, dtypes or the keys of a table.
 * @retval TSL_ERR_CONFLICT  One checkpoint is given twice.
 */
TSL_API tsl_status tsl_transform_mean(const tsl_reader *const *sources, size_t count,
                                      tsl_reader **out, tsl_error *err);

/**
 * As tsl_transform_mean(), with a weight for each source. The weights are divided by their sum, and
 * may be negative. tsl_save() notes values that then overflow their dtype. As in NumPy, a NaN or an
 * infinity spoils the mean even if its weight is 0.
 * @retval TSL_ERR_ARGUMENT  A weight is not finite, or they add up to 0.
 * @since 0.2
 */
TSL_API tsl_status tsl_transform_weighted_mean(const tsl_reader *const *sources,
                                               const double *weights, size_t count,
                                               tsl_reader **out, tsl_error *err);

TSL_END_DECLS

#endif

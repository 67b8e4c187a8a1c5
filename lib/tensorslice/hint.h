/** @file
 * The ways out that the library's messages suggest.
 *
 * A message says in plain words what might be done, as in "out exists; allow it to be replaced".
 * A program that has its own spelling for that, such as a flag or a keyword, can add it there.
 * The words may change between releases, so find them with tsl_hint_find().
 */
#ifndef TENSORSLICE_HINT_H
#define TENSORSLICE_HINT_H

#include <tensorslice/core.h>

TSL_BEGIN_DECLS

/** A way out, with the option or call that takes it. Later releases may add more. @since 0.2 */
typedef enum tsl_hint {
    TSL_HINT_ALLOW_GAPS = 1,      /**< `allow_gaps`, or `allow_missing_files`. */
    TSL_HINT_SALVAGE = 2,         /**< `allow_damage`, and tsl_transform_salvage(). */
    TSL_HINT_CHECK_ALWAYS = 3,    /**< TSL_CHECKSUMS_ALWAYS. */
    TSL_HINT_REPLACE = 4,         /**< `replace`. */
    TSL_HINT_FORMAT = 5,          /**< Another `format`. */
    TSL_HINT_SKIP = 6,            /**< `skip_unsupported`. */
    TSL_HINT_SHARD_SIZE = 7,      /**< Another `max_shard_size`. */
    TSL_HINT_COO = 8,             /**< A `sparse_layout` of TSL_LAYOUT_COO. */
    TSL_HINT_NO_STATE = 9,        /**< No `write_state`. */
    TSL_HINT_INCLUDE = 10,        /**< tsl_transform_select(), with patterns to include. */
    TSL_HINT_EXCLUDE = 11,        /**< tsl_transform_select(), with patterns to exclude. */
    TSL_HINT_RENAME = 12,         /**< tsl_transform_rename(). */
    TSL_HINT_CAST = 13,           /**< tsl_transform_cast(). */
    TSL_HINT_PARTITION = 14,      /**< tsl_transform_partition(). */
    TSL_HINT_TO_DENSE = 15,       /**< tsl_transform_to_dense(). */
    TSL_HINT_TO_SPARSE = 16,      /**< tsl_transform_to_sparse(). */
    TSL_HINT_DROP_OPTIMIZER = 17, /**< tsl_transform_drop_optimizer(). */
    TSL_HINT_KEEP_POSITION = 18,  /**< `keep_position`. */
    TSL_HINT_CONCAT = 19,         /**< A rule in `concat`. */
    TSL_HINT_ON_CONFLICT = 20,    /**< Another `on_conflict`. */
    TSL_HINT_ORDER_NUMERIC = 21,  /**< A numeric `order`. */
    TSL_HINT_ORDER_GIVEN = 22,    /**< The given `order`. */
    TSL_HINT_PLAIN_MERGE = 23,    /**< tsl_transform_merge() in place of tsl_link_merge(). */
    TSL_HINT_BY_KEY = 24,         /**< A table in `by_key`. */
    TSL_HINT_STEP = 25            /**< A `step` to open. */
} tsl_hint;

/**
 * Tells whether a message suggests a way out, and where.
 * @param message  An error, a note or a fault from the library; text may be put in front of it.
 * @return The place in @p message at which the words of @p hint end, or NULL if it has none.
 * @since 0.2
 */
TSL_API const char *tsl_hint_find(const char *message, tsl_hint hint);

TSL_END_DECLS

#endif

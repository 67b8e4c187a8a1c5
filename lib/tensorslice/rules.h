/** @file
 * Rules: a small language that renames, transposes, splits, fuses and resizes tensors.
 *
 *     rename    *.gamma  *.weight
 *     transpose *.kernel
 *     split     *.qkv 0  *.q@64 *.k@16 *.v@16
 *
 * slice-convert(1) lists the verbs. Rules run in the order in which they were added, and each sees
 * the result of the one before. Every message about a rule starts with its file and line.
 */
#ifndef TENSORSLICE_RULES_H
#define TENSORSLICE_RULES_H

#include <tensorslice/limits.h>
#include <tensorslice/reader.h>

TSL_BEGIN_DECLS

/** A list of parsed rules, which can be applied to any number of checkpoints. @since 0.2 */
typedef struct tsl_rules tsl_rules;

/** Makes an empty list. @since 0.2 */
TSL_API tsl_status tsl_rules_new(tsl_rules **out, tsl_error *err);

/** Frees a list. Readers that were made with it live on. @since 0.2 */
TSL_API void tsl_rules_free(tsl_rules *rules);

/**
 * Adds the rules in @p text, one on each line. After a failure none of them has been added.
 * @param name  What messages call the text, such as its file. With NULL they quote the rule.
 * @retval TSL_ERR_SYNTAX  A rule is malformed.
 * @retval TSL_ERR_LIMIT   The text, or a regular expression in it, is too large (limits.h).
 * @since 0.2
 */
TSL_API tsl_status tsl_rules_add(tsl_rules *rules, tsl_string text, const char *name,
                                 tsl_error *err);

/**
 * Adds the rules in a local file or a pipe, as tsl_rules_add() does. They cannot name another file
 * with `@FILE`, so rules that came from someone else read nothing but the checkpoint.
 * @since 0.2
 */
TSL_API tsl_status tsl_rules_load(tsl_rules *rules, const char *path, tsl_error *err);

/**
 * Where a tensor of the result came from, or that one of the source was dropped. Later releases may
 * add members at the end.
 * @since 0.2
 */
typedef struct tsl_rules_change {
    const tsl_tensor *before; /**< The source's tensor; of several that were joined, the first. */
    const tsl_tensor *after;  /**< NULL if nothing is left of `before`. */
    size_t part_count;        /**< How many tensors `after` was last joined from, or else 1. */
} tsl_rules_change;

/** Receives one change. @since 0.2 */
typedef void (*tsl_rules_change_fn)(void *user, const tsl_rules_change *change);

/**
 * Applies rules. Like any transform it reads no dense values, and keeps its source alive.
 * @param on_change  After a success, receives each tensor of the result, changed or not, and then
 *                   each that was dropped; may be NULL.
 * @retval TSL_ERR_NOT_FOUND    A rule matches nothing, or a part of a fuse or a stack is missing.
 * @retval TSL_ERR_MISMATCH     A shape or a dtype does not fit a rule.
 * @retval TSL_ERR_RANGE        An axis or an index does not fit a tensor.
 * @retval TSL_ERR_CONFLICT     Two tensors land on one name.
 * @retval TSL_ERR_LIMIT        The rules make too many tensors, or too many changes.
 * @retval TSL_ERR_UNSUPPORTED  An object graph could not be kept true; exclude it first.
 * @since 0.2
 */
TSL_API tsl_status tsl_transform_rules(const tsl_reader *source, const tsl_rules *rules,
                                       tsl_rules_change_fn on_change, void *user, tsl_reader **out,
                                       tsl_error *err);

TSL_END_DECLS

#endif

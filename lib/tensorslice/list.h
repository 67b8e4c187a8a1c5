/** @file
 * Lists of ids or keys that people keep in files, and indexes that name them as `@FILE`.
 *
 * Only the calls here read a file that an index names. Give them what your own user typed, and give
 * text from anywhere else to the plain calls, which refuse `@FILE`.
 */
#ifndef TENSORSLICE_LIST_H
#define TENSORSLICE_LIST_H

#include <tensorslice/array.h>
#include <tensorslice/pick.h>
#include <tensorslice/rules.h>

TSL_BEGIN_DECLS

/**
 * Reads a list from a local file or a pipe, as an array of rank 1.
 *
 * The file is one row or column of an array, such as an .npy, or is text: UTF-8, or UTF-16 with a
 * byte order mark. Blank lines do not count. Strings stand one on each line, exactly as they are.
 * Integers stand one on each line, or all on one, or all in one pair of brackets; they may have
 * commas between them, a header above them, and comments that start with `#`.
 *
 * @param dtype  TSL_DTYPE_INT64, which takes an array of any integers, or TSL_DTYPE_STRING.
 * @retval TSL_ERR_NOT_FOUND  There is no such file.
 * @retval TSL_ERR_CORRUPT    It is empty, or is no such list. For text the message gives the line.
 * @retval TSL_ERR_LIMIT      It passes TSL_MAX_LIST_BYTES or TSL_MAX_LIST_LENGTH.
 * @since 0.2
 */
TSL_API tsl_status tsl_list_load(const char *path, tsl_dtype dtype, tsl_array **out,
                                 tsl_error *err);

/**
 * As tsl_slice_parse(), but an item may be `@FILE`, which becomes a TSL_SELECT_IDS of what
 * tsl_list_load() reads. The path runs to the next comma, unless it is in quotes: `@"a,b.txt"`.
 * @retval TSL_ERR_IO       A file is missing or cannot be read.
 * @retval TSL_ERR_CORRUPT  It is no list of integers.
 * @since 0.2
 */
TSL_API tsl_status tsl_slice_parse_with_files(const char *text, tsl_slice **out, tsl_error *err);

/**
 * As tsl_picks_parse(), with the index as in tsl_slice_parse_with_files(). Final brackets that
 * start with `@` are never a glob's.
 * @since 0.2
 */
TSL_API tsl_status tsl_picks_parse_with_files(const tsl_reader *reader, const char *text,
                                              tsl_picks **out, tsl_error *err);

/** As tsl_rules_add(), with indexes as in tsl_slice_parse_with_files(). @since 0.2 */
TSL_API tsl_status tsl_rules_add_with_files(tsl_rules *rules, tsl_string text, const char *name,
                                            tsl_error *err);

TSL_END_DECLS

#endif

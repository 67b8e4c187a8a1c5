/** @file
 * ReduceJoin and EditDistance, with TensorFlow's results.
 */
#ifndef TENSORSLICE_OPS_H
#define TENSORSLICE_OPS_H

#include <tensorslice/array.h>

TSL_BEGIN_DECLS

/** Options of tsl_reduce_join(). */
typedef struct tsl_join_options {
    size_t struct_size;
    /**
     * The axes to join along; the first varies fastest, and a negative one counts from the end.
     * NULL joins everything in row-major order, whereas an empty list joins nothing.
     */
    const int *axes;
    int axis_count;
    bool keep_dims;       /**< Joined axes stay, with length 1. */
    tsl_string separator; /**< Goes between neighbours. */
} tsl_join_options;

/**
 * Concatenates strings along axes, into a new array.
 * @retval TSL_ERR_UNSUPPORTED  The array does not hold strings.
 * @retval TSL_ERR_RANGE        An axis does not exist, or is given twice.
 */
TSL_API tsl_status tsl_reduce_join(const tsl_array *strings, const tsl_join_options *options,
                                   tsl_array **out, tsl_error *err);

/** Options of tsl_edit_distance(). */
typedef struct tsl_edit_distance_options {
    size_t struct_size;
    bool no_normalize; /**< Gives the plain distance, not divided by the length of the truth. */
} tsl_edit_distance_options;

/**
 * Computes the Levenshtein distances between two sparse arrays of sequences. A sequence is the
 * entries that share all coordinates but the last. The result is dense float32, one rank lower,
 * with the larger of the two lengths on each axis.
 * @retval TSL_ERR_UNSUPPORTED  An array is dense, its rank is below 2, or the result is empty.
 * @retval TSL_ERR_MISMATCH     Ranks or dtypes differ.
 */
TSL_API tsl_status tsl_edit_distance(const tsl_array *hypothesis, const tsl_array *truth,
                                     const tsl_edit_distance_options *options, tsl_array **out,
                                     tsl_error *err);

TSL_END_DECLS

#endif

/** @file
 * Statistics, differences and histograms, in bounded memory. These calls also fail as reads do
 * (read.h), and their results do not depend on the number of threads.
 *
 * Statistics and differences cover a whole reader; for less, use tsl_transform_extract() first. If
 * a file is missing, so that the reader may not list all that its checkpoint holds, both visit all
 * that is listed and then fail with TSL_ERR_INCOMPLETE. An extract passes if that file can hold
 * nothing that was picked.
 */
#ifndef TENSORSLICE_REPORT_H
#define TENSORSLICE_REPORT_H

#include <tensorslice/array.h>
#include <tensorslice/reader.h>

TSL_BEGIN_DECLS

/**
 * A summary of one tensor's stored values. Bools count as 0 and 1, and complex numbers as their
 * magnitudes. Later releases may add members at the end.
 */
typedef struct tsl_stats {
    const tsl_tensor *tensor;
    const tsl_error *error; /**< Unless NULL, why the tensor could not be read; the rest is zero. */
    uint64_t count;         /**< Of stored elements; a larger sparse tensor counts as INT64_MAX. */
    uint64_t zeros;
    uint64_t nan;
    uint64_t inf;
    /* Over the finite values; NaN if there are none. */
    double min;
    double max;
    double mean;
    double std; /**< Of the population, as NumPy's. */
    /** For integers, the exact extremes as elements of the tensor's dtype; otherwise NULL. */
    const void *integer_min;
    const void *integer_max;
    const int64_t *first_non_finite; /**< Its coordinates, or NULL if there is none. */
} tsl_stats;

/** Receives the summary of one tensor. */
typedef void (*tsl_stats_fn)(void *user, const tsl_stats *stats);

/**
 * Summarizes every tensor of numbers or bools in one pass, in the order of names, to the end.
 * @return The status of the first tensor that could not be read, which @p err describes.
 */
TSL_API tsl_status tsl_report_stats(const tsl_reader *reader, tsl_stats_fn visit, void *user,
                                    tsl_error *err);

/** Options of tsl_report_diff(). Values are equal if |a - b| <= atol + rtol * |b|, or both NaN. */
typedef struct tsl_diff_options {
    size_t struct_size;
    bool ignore_dtype; /**< Compares numbers of different dtypes by value. */
    double rtol;
    double atol;
} tsl_diff_options;

/** How two tensors of one name differ. */
typedef enum tsl_difference_kind {
    TSL_DIFF_ONLY_IN_A = 1,
    TSL_DIFF_ONLY_IN_B = 2,
    TSL_DIFF_DTYPE = 3,
    TSL_DIFF_SHAPE = 4,
    TSL_DIFF_COVER = 5, /**< One has a gap where the other has values. */
    TSL_DIFF_VALUES = 6
} tsl_difference_kind;

/** One differing tensor. Later releases may add members at the end. */
typedef struct tsl_difference {
    tsl_difference_kind kind;
    const tsl_tensor *a; /**< NULL if only B has it. */
    const tsl_tensor *b;
    /* For TSL_DIFF_VALUES. The largest are among those that differ; strings have no such places. */
    uint64_t compared;
    uint64_t differing;
    const int64_t *first_at;
    double max_absolute; /**< Infinite where only one side is NaN. */
    const int64_t *max_absolute_at;
    double max_relative; /**< Relative to B. */
    const int64_t *max_relative_at;
} tsl_difference;

/** Receives one difference. */
typedef void (*tsl_difference_fn)(void *user, const tsl_difference *difference);

/**
 * Compares names, dtypes, shapes and values, whatever the formats and pieces, and visits each
 * difference in the order of names. Finding some is still a success. It stops at the first tensor
 * whose values are damaged or missing.
 * @retval TSL_ERR_UNSUPPORTED  Two tensors of a kind that cannot be read were left uncompared.
 * @retval TSL_ERR_ARGUMENT     A tolerance is negative or not finite.
 */
TSL_API tsl_status tsl_report_diff(const tsl_reader *a, const tsl_reader *b,
                                   const tsl_diff_options *options, tsl_difference_fn visit,
                                   void *user, tsl_error *err);

/** Options of a histogram. @since 0.2 */
typedef struct tsl_histogram_options {
    size_t struct_size;
    /** 0 is 20, or one for each integer if they span at most 32. Equal values always get one. */
    size_t bins;
} tsl_histogram_options;

/**
 * Bins of equal width from the least finite value to the greatest, as numpy.histogram() makes.
 * Bools count as 0 and 1, and complex numbers as their magnitudes. Later releases may add
 * members at the end.
 * @since 0.2
 */
typedef struct tsl_histogram {
    size_t bins; /**< 0 if no value is finite; `edges` and `counts` are then NULL. */
    /** One more than the bins. A bin holds its lower edge, and the last holds its upper one too. */
    const double *edges;
    const uint64_t *counts;
    uint64_t nan;
    uint64_t inf;
    /** Each bin holds a single value, which is its lower edge. The last two edges are then equal.
     */
    bool is_discrete;
} tsl_histogram;

/**
 * Counts the values in part of a tensor. A dense one is read twice. A sparse one costs only its
 * entries, though its default counts for every other element.
 * @param slice  The part wanted, or NULL for the whole tensor.
 * @retval TSL_ERR_UNSUPPORTED  It holds strings or variants.
 * @retval TSL_ERR_LIMIT        It has more elements than a count can hold.
 * @since 0.2
 */
TSL_API tsl_status tsl_tensor_histogram(const tsl_tensor *tensor, const tsl_slice *slice,
                                        const tsl_histogram_options *options, tsl_histogram **out,
                                        tsl_error *err);

/** As tsl_tensor_histogram(), for any array or view. @since 0.2 */
TSL_API tsl_status tsl_array_histogram(const tsl_array *array, const tsl_histogram_options *options,
                                       tsl_histogram **out, tsl_error *err);

/** Releases a histogram. @since 0.2 */
TSL_API void tsl_histogram_free(tsl_histogram *histogram);

TSL_END_DECLS

#endif

/** @file
 * Sparse arrays: entries in coordinate form, and a default value for every other element.
 *
 * A sparse array is a tsl_array, so it is viewed, read, compared and freed as any other. Its
 * entries are always in range, unique and sorted. Costs follow the entries, not the dense size.
 */
#ifndef TENSORSLICE_SPARSE_H
#define TENSORSLICE_SPARSE_H

#include <tensorslice/array.h>

TSL_BEGIN_DECLS

/**
 * Makes a sparse array from a copy of the entries, which it validates and sorts.
 * @param indices        `values.size` rows of @p rank coordinates, in any order.
 * @param default_value  One element, or NULL for zero, false or the empty string.
 * @retval TSL_ERR_MISMATCH  @p indices is not int64, or not @p rank times as long as @p values.
 * @retval TSL_ERR_RANGE     A coordinate is outside its axis.
 * @retval TSL_ERR_CONFLICT  Two entries have the same coordinates.
 */
TSL_API tsl_status tsl_sparse_new(int rank, const int64_t *shape, tsl_span indices, tsl_span values,
                                  const void *default_value, tsl_array **out, tsl_error *err);

/**
 * Makes a sparse array of the elements whose bits differ from @p default_value (NULL for zero).
 * Under a NaN default every NaN is left out.
 */
TSL_API tsl_status tsl_sparse_from_dense(const tsl_array *dense, const void *default_value,
                                         tsl_array **out, tsl_error *err);

/**
 * Makes a sparse matrix from a copy of compressed rows. Fails as tsl_sparse_new().
 * @param row_starts  int64: where each row's entries begin, and then their total.
 * @param columns     int64: each entry's column, in any order within a row.
 */
TSL_API tsl_status tsl_sparse_from_csr(const int64_t shape[2], tsl_span row_starts,
                                       tsl_span columns, tsl_span values, const void *default_value,
                                       tsl_array **out, tsl_error *err);

/** Tells whether an array is sparse. */
TSL_API bool tsl_array_is_sparse(const tsl_array *array);

/** Returns the default value of a sparse array, or NULL for a dense one. */
TSL_API const void *tsl_sparse_default(const tsl_array *sparse);

/**
 * Replaces the default value. Views made earlier keep the old one.
 * @retval TSL_ERR_UNSUPPORTED  The array is dense, or a view.
 */
TSL_API tsl_status tsl_sparse_set_default(tsl_array *sparse, const void *value, tsl_error *err);

/**
 * Gives the entries of a sparse array or view in row-major order, as two contiguous, read-only
 * arrays: int64 [count, rank] and [count].
 * @retval TSL_ERR_UNSUPPORTED  The array is dense.
 */
TSL_API tsl_status tsl_sparse_entries(const tsl_array *sparse, tsl_array **indices,
                                      tsl_array **values, tsl_error *err);

/**
 * Gives a sparse matrix as the three contiguous arrays that tsl_sparse_from_csr() takes.
 * @retval TSL_ERR_UNSUPPORTED  The array is dense, or not of rank 2.
 */
TSL_API tsl_status tsl_sparse_to_csr(const tsl_array *sparse, tsl_array **row_starts,
                                     tsl_array **columns, tsl_array **values, tsl_error *err);

TSL_END_DECLS

#endif

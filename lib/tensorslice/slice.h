/** @file
 * Slices: index expressions that apply alike to dense, sparse and stored tensors.
 */
#ifndef TENSORSLICE_SLICE_H
#define TENSORSLICE_SLICE_H

#include <tensorslice/extent.h>

TSL_BEGIN_DECLS

/** What a selector does, and which of its members count. */
typedef enum tsl_selector_kind {
    TSL_SELECT_ALL = 0,       /**< `:` */
    TSL_SELECT_AT = 1,        /**< `start`; drops the axis. */
    TSL_SELECT_KEEP = 2,      /**< `keep(start)`; the axis stays, with length 1. */
    TSL_SELECT_RANGE = 3,     /**< `start:stop:step`, clamped as in NumPy; the step is not 0. */
    TSL_SELECT_EXTENT = 4,    /**< `count` positions from `start`, all of which must exist. */
    TSL_SELECT_LIST = 5,      /**< `[i,j]`: `count` of `ids`, in any order, with repeats. */
    TSL_SELECT_IDS = 6,       /**< As a list, but a negative id, such as padding, is an error. */
    TSL_SELECT_HYPERSLAB = 7, /**< `hyperslab(start,step,count,block)`: `count` runs of `block`. */
    TSL_SELECT_PART = 8,      /**< Part `start` of `count`, as tsl_extent_part() cuts the axis. */
    TSL_SELECT_NEW_AXIS = 9,  /**< `None` */
    TSL_SELECT_ELLIPSIS = 10  /**< `...` */
} tsl_selector_kind;

/** As the start or stop of a range: left out, as both are in `::-1`. */
#define TSL_OPEN_END INT64_MIN

/**
 * One item of an index expression. Selectors take axes from the left, and axes left over are kept
 * whole. In AT, KEEP, RANGE and LIST a negative position counts from the end. Several lists act on
 * their own axes independently, as with `numpy.ix_`.
 */
typedef struct tsl_selector {
    tsl_selector_kind kind;
    int64_t start;
    int64_t stop;
    int64_t step;
    int64_t count;
    int64_t block;
    const int64_t *ids;
} tsl_selector;

/** An immutable list of selectors, not tied to a shape. A NULL slice selects everything. */
typedef struct tsl_slice tsl_slice;

/**
 * Makes a slice from selectors, copying their ids.
 * @retval TSL_ERR_ARGUMENT  A step is 0, a count is negative, or there are two ellipses.
 * @retval TSL_ERR_LIMIT     There are too many selectors or ids.
 */
TSL_API tsl_status tsl_slice_new(const tsl_selector *selectors, size_t count, tsl_slice **out,
                                 tsl_error *err);

/**
 * Makes a slice from what NumPy takes between brackets, such as `10:20, ..., [1, 5]`.
 * @retval TSL_ERR_SYNTAX  The text is malformed; the message says where.
 */
TSL_API tsl_status tsl_slice_parse(const char *text, tsl_slice **out, tsl_error *err);

/** Makes a slice from a box. It applies only to tensors of that rank, and is never clamped. */
TSL_API tsl_status tsl_slice_from_box(int rank, const tsl_extent *box, tsl_slice **out,
                                      tsl_error *err);

/** Releases a slice. */
TSL_API void tsl_slice_free(tsl_slice *slice);

/**
 * Gives the shape that a slice selects from @p shape.
 * @param out_shape  Has room for TSL_MAX_RANK lengths.
 * @retval TSL_ERR_RANGE  The slice does not fit the shape.
 */
TSL_API tsl_status tsl_slice_shape(const tsl_slice *slice, int rank, const int64_t *shape,
                                   int *out_rank, int64_t *out_shape, tsl_error *err);

/**
 * Gives the box, of @p rank extents, that a slice selects from @p shape.
 * @retval TSL_ERR_RANGE        The slice does not fit the shape.
 * @retval TSL_ERR_UNSUPPORTED  It skips, repeats or reorders positions, so it is no box.
 */
TSL_API tsl_status tsl_slice_box(const tsl_slice *slice, int rank, const int64_t *shape,
                                 tsl_extent *box, tsl_error *err);

TSL_END_DECLS

#endif

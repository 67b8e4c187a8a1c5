/** @file
 * Extents, as in TensorFlow's TensorSliceProto. A box is an array of extents, one per axis.
 */
#ifndef TENSORSLICE_EXTENT_H
#define TENSORSLICE_EXTENT_H

#include <tensorslice/core.h>
#include <tensorslice/limits.h>

TSL_BEGIN_DECLS

/**
 * A run of positions on one axis. With no length it is the whole axis, which is what a zeroed
 * extent means; a length of 0 is present, and selects nothing. `{0, n, true}` covers the same
 * elements as the whole axis, but is not equal to it, and files keep the two apart.
 */
typedef struct tsl_extent {
    int64_t start;
    int64_t length; /**< Counts only if has_length is set. */
    bool has_length;
} tsl_extent;

/** Sets the length and makes it present. */
TSL_API void tsl_extent_set_length(tsl_extent *extent, int64_t length);

/** Makes the length absent, and 0. */
TSL_API void tsl_extent_clear_length(tsl_extent *extent);

/** Takes the start of @p other unless it is 0, and its length if present, as protobuf merges. */
TSL_API void tsl_extent_merge(tsl_extent *extent, tsl_extent other);

/**
 * Gives part @p index of an axis of @p length cut into @p count parts, the first ones larger where
 * the cut is uneven.
 * @retval TSL_ERR_RANGE  @p index is not in 0..count-1.
 */
TSL_API tsl_status tsl_extent_part(int64_t length, int64_t index, int64_t count, tsl_extent *out,
                                   tsl_error *err);

/**
 * Parses TensorFlow's text form, such as `0,10:-`: per axis `start,length`, or `-` for all of it.
 * @param box  Has room for TSL_MAX_RANK extents.
 * @retval TSL_ERR_SYNTAX  The text is malformed, or a number is negative or overflows.
 * @retval TSL_ERR_LIMIT   There are too many axes.
 */
TSL_API tsl_status tsl_box_parse(const char *text, int *rank, tsl_extent *box, tsl_error *err);

/**
 * Writes the text that tsl_box_parse() reads.
 * @return The length of the whole text. As in snprintf(), at most @p capacity bytes are written.
 */
TSL_API size_t tsl_box_format(int rank, const tsl_extent *box, char *text, size_t capacity);

/**
 * Parses a serialized TensorSliceProto. A start of 0 with a length of -1 is the whole axis.
 * @param box  Has room for TSL_MAX_RANK extents.
 * @retval TSL_ERR_CORRUPT  The bytes are malformed, or an extent is negative, overflows, or has a
 *                          start and no length.
 * @retval TSL_ERR_LIMIT    There are too many axes.
 */
TSL_API tsl_status tsl_box_decode(const void *bytes, size_t size, int *rank, tsl_extent *box,
                                  tsl_error *err);

/**
 * Serializes a box as a TensorSliceProto, byte for byte as TensorFlow does.
 * @return The size of the message, at most 24 bytes an axis. It is written only if it fits.
 */
TSL_API size_t tsl_box_encode(int rank, const tsl_extent *box, void *bytes, size_t capacity);

/** Tells whether two boxes are spelled the same. */
TSL_API bool tsl_box_equal(int rank, const tsl_extent *a, const tsl_extent *b);

/** Tells whether every extent is the whole axis. */
TSL_API bool tsl_box_is_whole(int rank, const tsl_extent *box);

/** Tells whether two boxes share elements, and if so gives those in @p out, which may be NULL. */
TSL_API bool tsl_box_intersect(int rank, const tsl_extent *a, const tsl_extent *b, tsl_extent *out);

/** Gives the smallest box that holds both. */
TSL_API void tsl_box_cover(int rank, const tsl_extent *a, const tsl_extent *b, tsl_extent *out);

/**
 * Gives @p inner in the coordinates of @p base.
 * @retval TSL_ERR_RANGE  @p base does not contain @p inner.
 */
TSL_API tsl_status tsl_box_relative(int rank, const tsl_extent *base, const tsl_extent *inner,
                                    tsl_extent *out, tsl_error *err);

/**
 * Gives the shape of a box within a tensor of @p shape.
 * @retval TSL_ERR_RANGE  The box does not fit; nothing is clamped.
 */
TSL_API tsl_status tsl_box_shape(int rank, const tsl_extent *box, const int64_t *shape,
                                 int64_t *out, tsl_error *err);

TSL_END_DECLS

#endif

/** @file
 * The file formats that this release knows.
 */
#ifndef TENSORSLICE_FORMAT_H
#define TENSORSLICE_FORMAT_H

#include <tensorslice/core.h>

TSL_BEGIN_DECLS

/** A file format. Later releases may add formats. */
typedef enum tsl_format {
    TSL_FORMAT_NONE = 0, /**< In write options: chosen by the path's extension. */
    TSL_FORMAT_TF_V2 = 1,
    TSL_FORMAT_TF_V1 = 2,
    TSL_FORMAT_TENSOR_PROTO = 3,
    TSL_FORMAT_TFRECORD = 4,
    TSL_FORMAT_SAFETENSORS = 5,
    TSL_FORMAT_NPY = 6,
    TSL_FORMAT_NPZ = 7,
    TSL_FORMAT_SCIPY_NPZ = 8,
    TSL_FORMAT_ZARR = 9,   /**< @since 0.2 */
    TSL_FORMAT_ORBAX = 10, /**< @since 0.2 */
    TSL_FORMAT_TORCH = 11, /**< @since 0.2 */
    TSL_FORMAT_KERAS = 12, /**< @since 0.2 */
    TSL_FORMAT_GGUF = 13,  /**< @since 0.2 */
    TSL_FORMAT_DCP = 14    /**< @since 0.2 */
} tsl_format;

/** Returns a format's name, such as "tf-v2", or "none" for what is not one. */
TSL_API const char *tsl_format_name(tsl_format format);

/** Returns the format of that name, or TSL_FORMAT_NONE. */
TSL_API tsl_format tsl_format_from_name(const char *name);

/**
 * Lists the formats of the library in use, which may be more than this header names.
 * @return The format at @p index, in the order of their values, or TSL_FORMAT_NONE past the last.
 * @since 0.2
 */
TSL_API tsl_format tsl_format_at(size_t index);

/**
 * Returns a phrase for a line of help, such as "NumPy array", or "" for what is not a format.
 * @since 0.2
 */
TSL_API const char *tsl_format_description(tsl_format format);

/**
 * Returns one of the endings of a format's files, such as ".npy", or NULL past the last. Some
 * formats have none. tsl_format_for_output() tells whether an ending chooses the format.
 * @since 0.2
 */
TSL_API const char *tsl_format_extension(tsl_format format, size_t index);

/**
 * Tells whether a format can be written. Every format can be read.
 * @since 0.2
 */
TSL_API bool tsl_format_can_write(tsl_format format);

/**
 * Tells whether an output in this format records which share of a job it is, so that a merge
 * notices a missing one (see tsl_transform_share()).
 * @since 0.2
 */
TSL_API bool tsl_format_records_shares(tsl_format format);

/**
 * Tells whether tsl_link_merge() can join checkpoints of this format.
 * @since 0.2
 */
TSL_API bool tsl_format_can_link(tsl_format format);

TSL_END_DECLS

#endif

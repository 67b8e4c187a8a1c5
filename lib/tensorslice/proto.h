/** @file
 * Arrays to and from serialized TensorProto messages in memory.
 */
#ifndef TENSORSLICE_PROTO_H
#define TENSORSLICE_PROTO_H

#include <tensorslice/array.h>

TSL_BEGIN_DECLS

/**
 * Parses a serialized TensorProto into a new array. What `tf.io.serialize_sparse` made is sparse.
 * @param max_bytes  The largest array to allocate, since a tiny message can declare a huge shape;
 *                   0 means 2 GiB, the most that a message can spell out.
 * @retval TSL_ERR_CORRUPT      The bytes are not a valid TensorProto.
 * @retval TSL_ERR_UNSUPPORTED  It holds variants or resources.
 * @retval TSL_ERR_LIMIT        The array would be larger than @p max_bytes.
 */
TSL_API tsl_status tsl_array_from_proto(const void *bytes, size_t size, uint64_t max_bytes,
                                        tsl_array **out, tsl_error *err);

/**
 * Serializes an array as `tf.io.serialize_tensor` does, a sparse one after `serialize_sparse`.
 * @param out  Receives the message, as a contiguous uint8 vector.
 * @retval TSL_ERR_UNSUPPORTED  TensorFlow has no such dtype, or a sparse default is not zero.
 * @retval TSL_ERR_LIMIT        The message would pass 2 GiB, which TensorFlow cannot parse.
 */
TSL_API tsl_status tsl_array_to_proto(const tsl_array *array, tsl_array **out, tsl_error *err);

TSL_END_DECLS

#endif

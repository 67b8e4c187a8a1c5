/* The parts that TensorFlow's messages share: dtypes, shapes, slices and versions. */
#ifndef TSLI_CODEC_MESSAGES_H
#define TSLI_CODEC_MESSAGES_H

#include <tensorslice/dtype.h>
#include <tensorslice/extent.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "proto/tensor.pb-c.h"

/* Unpacks into `arena`, so there is nothing to free. Malformed bytes are TSL_ERR_CORRUPT. */
tsl_status tsli_message_unpack(const ProtobufCMessageDescriptor *type, tsl_string bytes,
                               tsli_arena *arena, void *message_out, tsl_error *err);

/* Appends a message's bytes. */
tsl_status tsli_message_append(const ProtobufCMessage *message, tsli_buffer *out, tsl_error *err);

static inline tsl_string tsli_string_of_field(ProtobufCBinaryData field)
{
    return (tsl_string){(const char *)field.data, field.len};
}

/* Packing only reads a field, whatever protobuf-c's type says. */
static inline ProtobufCBinaryData tsli_field_of_string(tsl_string text)
{
    return (ProtobufCBinaryData){text.size, (uint8_t *)text.data};
}

/* TensorFlow's DataType number, or 0 if it has no such type. */
int32_t tsli_dtype_number(tsl_dtype dtype);
tsl_status tsli_dtype_from_number(int32_t number, tsl_dtype *out, tsl_error *err);

/* The TensorProto field that holds single values of a dtype, or 0. */
int tsli_dtype_field(tsl_dtype dtype);

/* `shape` and `box` have room for TSL_MAX_RANK. A NULL message is rank 0. */
tsl_status tsli_shape_from_message(const Tsl__Pb__Shape *message, int *rank, int64_t *shape,
                                   tsl_error *err);
tsl_status tsli_box_from_message(const Tsl__Pb__Slice *message, int *rank, tsl_extent *box,
                                 tsl_error *err);

/* Each builds a message in `arena`, or returns NULL if memory runs out. */
Tsl__Pb__Shape *tsli_shape_to_message(tsli_arena *arena, int rank, const int64_t *shape);
Tsl__Pb__Slice *tsli_box_to_message(tsli_arena *arena, int rank, const tsl_extent *box);

#define TSLI_CHECKPOINT_VERSION 1

/* Refuses a file that says that readers of our version must not read it. NULL passes. */
tsl_status tsli_version_check(const Tsl__Pb__Version *version, tsl_error *err);

#endif

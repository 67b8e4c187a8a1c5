#include "codec/messages.h"

#include "base/bytes.h"

/* protobuf-c gives a bare NULL for malformed bytes and for a failed allocation alike. */
typedef struct allocations {
    tsli_arena *arena;
    bool failed;
} allocations;

static void *allocate(void *context, size_t size)
{
    allocations *from = context;
    void *memory = tsli_arena_alloc(from->arena, size);
    from->failed |= !memory;
    return memory;
}

static void leave_to_arena(void *context, void *memory)
{
    (void)context;
    (void)memory;
}

/* protobuf-c keeps such a field if its tag is padded, and packs it again so that nothing parses. */
static bool has_field_zero(const ProtobufCMessage *message)
{
    for (unsigned i = 0; i < message->n_unknown_fields; i++) {
        if (message->unknown_fields[i].tag == 0)
            return true;
    }
    const ProtobufCFieldDescriptor *field = message->descriptor->fields;
    for (unsigned i = 0; i < message->descriptor->n_fields; i++, field++) {
        if (field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        const char *base = (const char *)message;
        const ProtobufCMessage *const *items = (const void *)(base + field->offset);
        size_t count = *items != NULL;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            memcpy(&count, base + field->quantifier_offset, sizeof count);
            items = (const void *)*items;
        }
        for (size_t k = 0; items && k < count; k++) {
            if (has_field_zero(items[k]))
                return true;
        }
    }
    return false;
}

tsl_status tsli_message_unpack(const ProtobufCMessageDescriptor *type, tsl_string bytes,
                               tsli_arena *arena, void *message_out, tsl_error *err)
{
    if (bytes.size > TSL_MAX_METADATA_BYTES)
        return tsli_fail(err, TSL_ERR_LIMIT, "a message of %zu bytes is above the limit of %d",
                         bytes.size, TSL_MAX_METADATA_BYTES);
    allocations from = {arena, false};
    ProtobufCAllocator allocator = {allocate, leave_to_arena, &from};
    void *message =
        protobuf_c_message_unpack(type, &allocator, bytes.size, (const uint8_t *)bytes.data);
    memcpy(message_out, &message, sizeof message);
    if (message && !has_field_zero(message))
        return TSL_SUCCESS;
    if (from.failed)
        return tsli_no_memory(err);
    return tsli_fail(err, TSL_ERR_CORRUPT, "malformed %s message", type->short_name);
}

tsl_status tsli_message_append(const ProtobufCMessage *message, tsli_buffer *out, tsl_error *err)
{
    size_t end = out->size;
    tsl_status status =
        tsli_buffer_resize(out, (uint64_t)end + protobuf_c_message_get_packed_size(message), err);
    if (status == TSL_SUCCESS)
        protobuf_c_message_pack(message, out->data + end);
    return status;
}

static tsl_status check_rank(size_t rank, tsl_error *err)
{
    if (rank > TSL_MAX_RANK)
        return tsli_fail(err, TSL_ERR_LIMIT, "rank %zu is above the limit of %d", rank,
                         TSL_MAX_RANK);
    return TSL_SUCCESS;
}

tsl_status tsli_shape_from_message(const Tsl__Pb__Shape *message, int *rank, int64_t *shape,
                                   tsl_error *err)
{
    size_t count = message ? message->n_dim : 0;
    bool is_known = !message || !message->unknown_rank;
    tsl_status status = check_rank(count, err);
    if (status != TSL_SUCCESS)
        return status;
    for (size_t axis = 0; axis < count; axis++) {
        shape[axis] = message->dim[axis]->size;
        is_known &= shape[axis] >= 0;
    }
    *rank = (int)count;
    return is_known ? TSL_SUCCESS : tsli_fail(err, TSL_ERR_CORRUPT, "its shape is not fully known");
}

tsl_status tsli_box_from_message(const Tsl__Pb__Slice *message, int *rank, tsl_extent *box,
                                 tsl_error *err)
{
    size_t count = message ? message->n_extent : 0;
    tsl_status status = check_rank(count, err);
    if (status != TSL_SUCCESS)
        return status;
    for (size_t axis = 0; axis < count; axis++) {
        const Tsl__Pb__Slice__Extent *extent = message->extent[axis];
        int64_t start = extent->start;
        int64_t length = extent->has_length_case ? extent->length : -1;
        if (start == 0 && length == -1)
            box[axis] = (tsl_extent){0};
        else if (start >= 0 && length >= 0 && length <= INT64_MAX - start)
            box[axis] = (tsl_extent){start, length, true};
        else
            return tsli_fail(err, TSL_ERR_CORRUPT,
                             "a slice has the impossible extent %" PRId64 ",%" PRId64, start,
                             length);
    }
    *rank = (int)count;
    return TSL_SUCCESS;
}

Tsl__Pb__Shape *tsli_shape_to_message(tsli_arena *arena, int rank, const int64_t *shape)
{
    Tsl__Pb__Shape *message = tsli_arena_alloc(arena, sizeof *message);
    Tsl__Pb__Shape__Dim *dims = tsli_arena_items(arena, (size_t)rank, sizeof *dims);
    Tsl__Pb__Shape__Dim **list = tsli_arena_items(arena, (size_t)rank, sizeof(void *));
    if (!message || !dims || !list)
        return NULL;
    tsl__pb__shape__init(message);
    message->n_dim = (size_t)rank;
    message->dim = list;
    for (int axis = 0; axis < rank; axis++) {
        tsl__pb__shape__dim__init(&dims[axis]);
        dims[axis].size = shape[axis];
        list[axis] = &dims[axis];
    }
    return message;
}

static void fill_slice(int rank, const tsl_extent *box, Tsl__Pb__Slice__Extent *extents,
                       Tsl__Pb__Slice__Extent **list, Tsl__Pb__Slice *message)
{
    tsl__pb__slice__init(message);
    message->n_extent = (size_t)rank;
    message->extent = list;
    for (int axis = 0; axis < rank; axis++) {
        tsl__pb__slice__extent__init(&extents[axis]);
        extents[axis].start = box[axis].start;
        if (box[axis].has_length) {
            extents[axis].has_length_case = TSL__PB__SLICE__EXTENT__HAS_LENGTH_LENGTH;
            extents[axis].length = box[axis].length;
        }
        list[axis] = &extents[axis];
    }
}

Tsl__Pb__Slice *tsli_box_to_message(tsli_arena *arena, int rank, const tsl_extent *box)
{
    Tsl__Pb__Slice *message = tsli_arena_alloc(arena, sizeof *message);
    Tsl__Pb__Slice__Extent *extents = tsli_arena_items(arena, (size_t)rank, sizeof *extents);
    Tsl__Pb__Slice__Extent **list = tsli_arena_items(arena, (size_t)rank, sizeof(void *));
    if (!message || !extents || !list)
        return NULL;
    fill_slice(rank, box, extents, list, message);
    return message;
}

/* A repeated field is the concatenation of its items, so any rank packs with no allocation. */
static size_t pack_extents(int rank, const tsl_extent *box, uint8_t *bytes)
{
    size_t size = 0;
    for (int axis = 0; axis < rank; axis++) {
        Tsl__Pb__Slice message;
        Tsl__Pb__Slice__Extent extent;
        Tsl__Pb__Slice__Extent *list;
        fill_slice(1, &box[axis], &extent, &list, &message);
        size += bytes ? tsl__pb__slice__pack(&message, bytes + size)
                      : tsl__pb__slice__get_packed_size(&message);
    }
    return size;
}

size_t tsl_box_encode(int rank, const tsl_extent *box, void *bytes, size_t capacity)
{
    size_t size = pack_extents(rank, box, NULL);
    return size <= capacity ? pack_extents(rank, box, bytes) : size;
}

tsl_status tsl_box_decode(const void *bytes, size_t size, int *rank, tsl_extent *box,
                          tsl_error *err)
{
    if ((size > 0 && !bytes) || !rank || !box)
        return tsli_null_argument(err);
    tsli_arena arena = {0};
    Tsl__Pb__Slice *message;
    tsl_extent parsed[TSL_MAX_RANK];
    tsl_status status = tsli_message_unpack(&tsl__pb__slice__descriptor, (tsl_string){bytes, size},
                                            &arena, &message, err);
    if (status == TSL_SUCCESS)
        status = tsli_box_from_message(message, rank, parsed, err);
    if (status == TSL_SUCCESS)
        tsli_copy_bytes(box, parsed, (size_t)*rank * sizeof *box);
    tsli_arena_clear(&arena);
    return status;
}

tsl_status tsli_version_check(const Tsl__Pb__Version *version, tsl_error *err)
{
    if (!version)
        return TSL_SUCCESS;
    bool is_refused = version->producer < 0 || version->min_consumer > TSLI_CHECKPOINT_VERSION;
    for (size_t i = 0; i < version->n_bad_consumers; i++)
        is_refused |= version->bad_consumers[i] == TSLI_CHECKPOINT_VERSION;
    if (is_refused)
        return tsli_fail(err, TSL_ERR_UNSUPPORTED,
                         "it is of format version %" PRId32
                         ", and says that readers of version %d must not read it",
                         version->producer, TSLI_CHECKPOINT_VERSION);
    return TSL_SUCCESS;
}

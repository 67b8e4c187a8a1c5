/* Finding the dtype, the shape and the values of a TensorProto, without reading the values. */
#include "format/tensorflow/tensor_proto/tensor_proto.h"

#include "base/dtype.h"
#include "base/shape.h"
#include "base/text.h"
#include "format/tensorflow/proto_values.h"
#include "format/tensorflow/strings.h"

/* Far more than TSL_MAX_RANK axes take, even with names. */
#define SHAPE_MAX_BYTES ((uint64_t)(64 * TSLI_KIB))

/* Bytes of the file. */
typedef struct range {
    uint64_t offset;
    uint64_t size;
} range;

/* Bits of `fields` besides those for the numbers 1 to TSLI_PROTO_LAST_FIELD. */
enum { WRONG_WIRE_TYPE = 1, LATER_FIELD = 1 << (TSLI_PROTO_LAST_FIELD + 1) };

/* What a walk over the fields of one TensorProto found. */
typedef struct message {
    range place;
    uint64_t dtype_number;
    tsl_dtype dtype;
    int rank;
    int64_t shape[TSL_MAX_RANK];
    int64_t count;
    range content;
    bool is_unsupported; /* It is a sound TensorProto, but has a dtype or a rank that we lack. */
    uint32_t fields;     /* Bit N is set if field N occurs. */
    /* Of the typed field for strings. */
    int64_t string_count;
    uint64_t string_bytes;
    uint64_t last_string_size;
    range first_strings[TSLI_PROTO_PARTS];
} message;

/* Appends to `bytes`, since protobuf merges a message that occurs twice. */
static tsl_status collect_shape(tsli_stream *stream, uint64_t size, tsli_buffer *bytes,
                                tsl_error *err)
{
    size_t before = bytes->size;
    if (size > SHAPE_MAX_BYTES - before)
        return tsli_fail(err, TSL_ERR_CORRUPT, "its shape is impossibly long");
    tsl_status status = tsli_buffer_resize(bytes, before + size, err);
    if (status != TSL_SUCCESS)
        return status;
    return tsli_stream_read(stream, bytes->data + before, (size_t)size, err);
}

static void count_string(message *m, range string)
{
    if (m->string_count < TSLI_PROTO_PARTS)
        m->first_strings[m->string_count] = string;
    m->string_count++;
    m->string_bytes += string.size;
    m->last_string_size = string.size;
}

static uint32_t field_bit(const tsli_field *field)
{
    const uint64_t number = tsli_field_number(field);
    const unsigned wire_type = tsli_field_wire_type(field);
    const bool needs_varint = number == TSLI_PROTO_DTYPE || number == TSLI_PROTO_VERSION;
    const bool needs_bytes = number == TSLI_PROTO_SHAPE || number == TSLI_PROTO_CONTENT;
    if ((needs_varint && wire_type != TSLI_WIRE_VARINT) ||
        (needs_bytes && wire_type != TSLI_WIRE_BYTES))
        return WRONG_WIRE_TYPE;
    return number <= TSLI_PROTO_LAST_FIELD ? 1U << number : LATER_FIELD;
}

static bool has_shape(const message *m)
{
    return m->fields & 1U << TSLI_PROTO_SHAPE;
}

static tsl_status dtype_of(uint64_t number, tsl_dtype *out, tsl_error *err)
{
    return tsli_dtype_from_number((int32_t)TSLI_MIN(number, INT32_MAX), out, err);
}

static tsl_status refuse_message(tsl_error *err)
{
    return tsli_fail(err, TSL_ERR_UNSUPPORTED, "it is a protobuf message, but no TensorProto");
}

/* Works out the dtype, the shape and the count of elements. */
static tsl_status interpret(message *m, const Tsl__Pb__Shape *shape, tsl_error *err)
{
    tsl_status status = tsli_shape_from_message(shape, &m->rank, m->shape, err);
    if (status == TSL_SUCCESS)
        status = dtype_of(m->dtype_number, &m->dtype, err);
    if (status != TSL_SUCCESS) {
        m->is_unsupported = has_shape(m) && status != TSL_ERR_CORRUPT;
        return status;
    }
    /* A scalar needs no shape, but then it may have no stray field, or an ONNX model would pass. */
    const uint32_t own = 1U << TSLI_PROTO_DTYPE | 1U << TSLI_PROTO_VERSION |
                         1U << TSLI_PROTO_CONTENT | 1U << tsli_dtype_field(m->dtype);
    if (!has_shape(m) && (m->fields & ~own) != 0)
        return refuse_message(err);
    return tsli_shape_measure(m->rank, m->shape, tsl_dtype_size(m->dtype), &m->count, err);
}

static tsl_status note_next_field(tsli_stream *stream, message *m, tsli_buffer *shape,
                                  tsl_error *err)
{
    tsli_field field;
    tsl_status status = tsli_field_read(stream, m->place.offset + m->place.size, &field, err);
    if (status != TSL_SUCCESS)
        return status;
    const range body = {tsli_stream_tell(stream), field.body.size};
    m->fields |= field_bit(&field);
    if (field.tag == TSLI_TAG(TSLI_PROTO_SHAPE, TSLI_WIRE_BYTES))
        return collect_shape(stream, body.size, shape, err);
    if (field.tag == TSLI_TAG(TSLI_PROTO_DTYPE, TSLI_WIRE_VARINT))
        m->dtype_number = field.value;
    else if (field.tag == TSLI_TAG(TSLI_PROTO_CONTENT, TSLI_WIRE_BYTES))
        m->content = body;
    else if (field.tag == TSLI_TAG(TSLI_PROTO_STRINGS, TSLI_WIRE_BYTES))
        count_string(m, body);
    return tsli_stream_skip(stream, body.size, err);
}

static tsl_status parse(tsli_stream *stream, range place, message *m, tsl_error *err)
{
    tsli_buffer shape_bytes = {0};
    tsli_arena arena = {0};
    Tsl__Pb__Shape *shape = NULL;
    *m = (message){.place = place};
    tsl_status status = tsli_stream_seek(stream, place.offset, err);
    while (status == TSL_SUCCESS && tsli_stream_tell(stream) < place.offset + place.size)
        status = note_next_field(stream, m, &shape_bytes, err);
    if (status != TSL_SUCCESS)
        goto done;
    if (m->fields & WRONG_WIRE_TYPE)
        status = refuse_message(err);
    else if (shape_bytes.size > 0)
        status = tsli_message_unpack(&tsl__pb__shape__descriptor, tsli_buffer_string(&shape_bytes),
                                     &arena, &shape, err);
    if (status != TSL_SUCCESS)
        goto done;
    status = interpret(m, shape, err);
done:
    tsli_arena_clear(&arena);
    tsli_buffer_clear(&shape_bytes);
    return status;
}

/* The last string is repeated to fill the shape, so a tiny message can stand for many bytes. */
static uint64_t typed_string_bytes(const message *m)
{
    uint64_t bytes;
    int64_t repeats = TSLI_MAX(m->count - m->string_count, 0);
    if (tsli_mul_overflows(repeats, m->last_string_size, &bytes) ||
        tsli_add_overflows(bytes, m->string_bytes, &bytes))
        return INT64_MAX;
    return TSLI_MIN(bytes, INT64_MAX);
}

static tsl_status add_dense(tsl_reader *reader, tsl_string name, const message *m,
                            tsli_segment *segment, tsl_error *err)
{
    bool typed = m->content.size == 0;
    range values = typed ? m->place : m->content;
    tsli_piece piece = {
        .segment = segment, .offset = values.offset - segment->offset, .size = values.size};
    if (typed)
        piece.encoding = &tsli_proto_padded_values;
    else if (tsli_dtype_is_bytes(m->dtype))
        piece.encoding = &tsli_proto_content_strings;
    tsli_stored stored = {
        .name = name,
        .dtype = m->dtype,
        .rank = m->rank,
        .shape = m->shape,
        .piece_count = 1,
        .pieces = tsli_arena_copy(&reader->arena, &piece, sizeof piece),
    };
    if (!stored.pieces)
        return tsli_no_memory(err);
    tsl_tensor tensor;
    tsl_status status = tsli_stored_describe(reader, &stored, &tensor, err);
    if (status != TSL_SUCCESS)
        return status;
    if (typed && m->dtype == TSL_DTYPE_STRING)
        tensor.bytes = typed_string_bytes(m);
    return tsli_catalog_add(reader, &tensor, err);
}

/* Sets `first_strings` for a vector of three. If it has no three, that is TSL_ERR_CORRUPT. */
static tsl_status find_strings(tsli_stream *stream, message *m, tsl_error *err)
{
    if (m->content.size == 0)
        return m->string_count == TSLI_PROTO_PARTS ? TSL_SUCCESS : TSL_ERR_CORRUPT;
    tsl_status status = tsli_stream_seek(stream, m->content.offset, err);
    for (int i = 0; status == TSL_SUCCESS && i < TSLI_PROTO_PARTS; i++)
        status = tsli_stream_varint(stream, &m->first_strings[i].size, err);
    uint64_t offset = tsli_stream_tell(stream);
    for (int i = 0; status == TSL_SUCCESS && i < TSLI_PROTO_PARTS; i++) {
        range *string = &m->first_strings[i];
        if (!tsli_range_fits(offset, string->size, m->content.offset + m->content.size))
            return TSL_ERR_CORRUPT;
        string->offset = offset;
        offset += string->size;
    }
    return status;
}

/* Whether three messages have the dtypes and the shapes of a sparse tensor's parts. */
static bool parts_agree(const message *parts)
{
    const message *indices = &parts[TSLI_PROTO_INDICES];
    const message *values = &parts[TSLI_PROTO_VALUES];
    const message *shape = &parts[TSLI_PROTO_DENSE_SHAPE];
    return values->rank == 1 && values->dtype != TSL_DTYPE_VARIANT &&
           shape->dtype == TSL_DTYPE_INT64 && shape->rank == 1 && shape->count <= TSL_MAX_RANK &&
           indices->dtype == TSL_DTYPE_INT64 &&
           tsli_shape_equal(indices->rank, indices->shape, 2,
                            (int64_t[]){values->count, shape->count});
}

/* Strings that are not the messages of a sparse tensor are just strings, which is no failure. */
static tsl_status find_parts(tsli_stream *stream, message *m, message *parts, bool *found,
                             tsl_error *err)
{
    *found = false;
    if (m->dtype != TSL_DTYPE_STRING || m->rank != 1 || m->count != TSLI_PROTO_PARTS)
        return TSL_SUCCESS;
    tsl_status status = find_strings(stream, m, err);
    for (int i = 0; status == TSL_SUCCESS && i < TSLI_PROTO_PARTS; i++)
        status = parse(stream, m->first_strings[i], &parts[i], err);
    *found = status == TSL_SUCCESS && parts_agree(parts);
    return tsli_is_transient(status) ? status : TSL_SUCCESS;
}

static tsl_status add_parts(tsl_reader *reader, tsl_string name, const message *parts,
                            tsli_segment *segment, tsl_error *err)
{
    static const char *const endings[TSLI_PROTO_PARTS] = {"indices", "values", "dense_shape"};
    for (int i = 0; i < TSLI_PROTO_PARTS; i++) {
        const char *part =
            tsli_arena_printf(&reader->arena, "%.*s/%s", (int)name.size, name.data, endings[i]);
        if (!part)
            return tsli_no_memory(err);
        tsl_status status = add_dense(reader, tsli_string_of(part), &parts[i], segment, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

/* What looks like an unknown dtype may be damage, so any checksum is compared first. */
static tsl_status add_unreadable(tsl_reader *reader, tsl_string name, const message *m,
                                 const tsli_segment *segment, const tsl_error *cause,
                                 tsl_error *err)
{
    tsli_segment checked = *segment;
    tsl_status status = tsli_segment_has_checksum(segment)
                            ? tsli_check_finish(&(tsli_check){0}, &checked, err)
                            : TSL_SUCCESS;
    if (status != TSL_SUCCESS)
        return status;
    const tsli_stored stored = {.name = name, .rank = m->rank, .shape = m->shape};
    return tsli_stored_add_unreadable(reader, &stored, cause->message, err);
}

tsl_status tsli_proto_add(tsl_reader *reader, tsl_string name, tsli_stream *stream,
                          const tsli_segment *segment, tsl_error *err)
{
    message whole;
    message parts[TSLI_PROTO_PARTS];
    bool is_sparse = false;
    tsl_error cause;
    tsl_status status = parse(stream, (range){segment->offset, segment->size}, &whole, &cause);
    if (whole.is_unsupported)
        return add_unreadable(reader, name, &whole, segment, &cause, err);
    status = status == TSL_SUCCESS ? find_parts(stream, &whole, parts, &is_sparse, err)
                                   : tsli_error_forward(err, &cause);
    if (status != TSL_SUCCESS)
        return tsli_add_context(err, status, "tensor %s", tsli_quote(name).text);

    tsli_segment *kept = tsli_arena_copy(&reader->arena, segment, sizeof *segment);
    if (!kept)
        return tsli_no_memory(err);
    return is_sparse ? add_parts(reader, name, parts, kept, err)
                     : add_dense(reader, name, &whole, kept, err);
}

tsl_status tsli_proto_add_file(tsl_reader *reader, tsl_string name, tsli_file *file, uint64_t size,
                               tsl_error *err)
{
    tsli_segment segment = tsli_segment_plain(file, 0, size);
    tsli_stream stream;
    tsl_status status = tsli_stream_open(&stream, &segment, false, err);
    if (status == TSL_SUCCESS)
        status = tsli_proto_add(reader, name, &stream, &segment, err);
    tsli_stream_clear(&stream);
    return status;
}

/* Finding where a message ends, in a file that may have had bytes added. */

static tsl_status skip_field(tsli_stream *stream, tsli_field *field, tsl_error *err)
{
    tsl_status status = tsli_field_read(stream, stream->segment->decoded_size, field, err);
    if (status != TSL_SUCCESS)
        return status;
    return tsli_stream_skip(stream, field->body.size, err);
}

/*
 * TensorFlow writes the dtype, the shape and one field of values, in ascending order. This moves
 * `end` past each such field, and past any from a later TensorFlow, until something else comes.
 * `run` receives the last run of packed values.
 */
static tsl_status pass_tensor(tsli_stream *stream, uint64_t *end, range *run, tsl_error *err)
{
    tsli_field field;
    tsl_status status = skip_field(stream, &field, err);
    if (status != TSL_SUCCESS || field.tag != TSLI_TAG(TSLI_PROTO_DTYPE, TSLI_WIRE_VARINT))
        return status;
    tsl_dtype dtype;
    status = dtype_of(field.value, &dtype, err);
    if (status != TSL_SUCCESS)
        return status;
    while (tsli_stream_left(stream) > 0) {
        const uint64_t previous = tsli_field_number(&field);
        status = skip_field(stream, &field, err);
        if (status != TSL_SUCCESS)
            return status;
        const uint64_t number = tsli_field_number(&field);
        const bool is_typed = number == (uint64_t)tsli_dtype_field(dtype);
        const bool belongs =
            is_typed || number <= TSLI_PROTO_CONTENT || number > TSLI_PROTO_LAST_FIELD;
        if (!belongs || number < previous || field_bit(&field) == WRONG_WIRE_TYPE)
            break;
        *end = tsli_stream_tell(stream);
        if (is_typed && tsli_field_wire_type(&field) == TSLI_WIRE_BYTES)
            *run = (range){*end - field.body.size, field.body.size};
    }
    return TSL_SUCCESS;
}

/* Missing values would be padded, so a message that is cut short must not pass for a whole one. */
static tsl_status has_all_values(tsli_stream *stream, const message *m, range run, bool *out,
                                 tsl_error *err)
{
    *out = m->content.size > 0 || m->string_count == m->count;
    if (*out || tsli_dtype_is_bytes(m->dtype))
        return TSL_SUCCESS;
    uint64_t count = run.size / tsl_dtype_size(m->dtype);
    if (!tsli_proto_values_are_plain(m->dtype)) {
        tsl_status status = tsli_stream_seek(stream, run.offset, err);
        uint64_t value;
        for (count = 0; status == TSL_SUCCESS && tsli_stream_tell(stream) < run.offset + run.size;
             count++)
            status = tsli_stream_varint(stream, &value, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    /* TensorFlow writes a tensor that is filled with one value as that value. */
    *out = count == (uint64_t)m->count || count == 1;
    return TSL_SUCCESS;
}

tsl_status tsli_proto_find_end(tsli_file *file, uint64_t *end, tsl_error *err)
{
    tsli_segment segment = tsli_segment_plain(file, 0, tsli_file_size(file));
    uint64_t tensor_end = 0;
    range run = {0};
    bool is_whole = false;
    message m;
    tsli_stream stream;
    tsl_status status = tsli_stream_open(&stream, &segment, false, err);
    if (status != TSL_SUCCESS)
        goto done;
    /* Bytes that are no fields fail the pass, and are just what it is looking for. */
    status = pass_tensor(&stream, &tensor_end, &run, err);
    if (tsli_is_transient(status) || tensor_end == 0 || tensor_end == segment.size)
        goto done;
    status = parse(&stream, (range){0, tensor_end}, &m, err);
    if (status != TSL_SUCCESS || !has_shape(&m))
        goto done;
    status = has_all_values(&stream, &m, run, &is_whole, err);
done:
    *end = is_whole ? tensor_end : segment.size;
    tsli_stream_clear(&stream);
    return tsli_is_transient(status) ? status : TSL_SUCCESS;
}

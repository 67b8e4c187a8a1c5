/* The format of a file that is one serialized TensorProto, as tf.io.serialize_tensor makes it. */
#include "format/tensorflow/tensor_proto/tensor_proto.h"

#include "io/path.h"

static tsl_status probe_proto(const tsli_probe *probe, tsli_match *match, tsl_error *err)
{
    (void)err;
    *match = tsli_proto_match(probe->head, tsli_file_size(probe->file));
    return TSL_SUCCESS;
}

/*
 * Protobuf has no end marker, so TensorFlow takes added bytes for more fields if they parse as
 * such. We do too, and call them a flaw. If they do not parse, only a salvage leaves them out.
 */
static tsl_status add_despite_excess(tsl_reader *reader, tsl_string name, tsli_file *file,
                                     uint64_t end, tsl_error *err)
{
    const uint64_t size = tsli_file_size(file);
    const bool salvaging = reader->settings.allow_damage;
    tsl_status status = tsli_proto_add_file(reader, name, file, salvaging ? end : size, err);
    if (status == TSL_SUCCESS)
        return tsli_stored_flaw(reader, file, err, "%" PRIu64 " bytes follow the tensor",
                                size - end);
    if (salvaging || tsli_is_transient(status))
        return status;
    return tsli_stored_damage(reader, file, err, "%" PRIu64 " bytes follow the tensor", size - end);
}

static tsl_status open_proto(tsl_reader *reader, tsli_file *file, tsl_error *err)
{
    const tsl_string name = tsli_path_stem(tsli_file_path(file));
    uint64_t end;
    tsl_status status = tsli_catalog_add_file(reader, file, err);
    if (status != TSL_SUCCESS)
        return status;
    status = tsli_proto_find_end(file, &end, err);
    if (status != TSL_SUCCESS)
        return status;
    status = end < tsli_file_size(file) ? add_despite_excess(reader, name, file, end, err)
                                        : tsli_proto_add_file(reader, name, file, end, err);
    return tsli_in_file(file, status, err);
}

static tsl_status fill_proto(const tsli_write_job *job, tsli_sink *sink, tsl_error *err)
{
    return tsli_proto_put(&job->tensors[0], job->scan, NULL, &(tsli_encoder){.sink = sink}, err);
}

static tsl_status write_proto(const tsli_write_job *job, tsl_error *err)
{
    return tsli_write_one_file(job, fill_proto, err);
}

static const tsli_writing writing = {
    .holds = TSLI_HOLDS_SPARSE,
    .refuses = tsli_proto_refuses,
    .write = write_proto,
};

const tsli_format tsli_tensor_proto_format = {
    .id = TSL_FORMAT_TENSOR_PROTO,
    .name = "tensor-proto",
    .description = "one serialized TensorProto",
    .is_easily_mistaken = true,
    .extensions = {".pb"},
    .probe = probe_proto,
    .open = open_proto,
    .writing = &writing,
};

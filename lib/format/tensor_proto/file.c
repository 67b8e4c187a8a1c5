/* A file that is one serialized TensorProto. */
#include "format/tensor_proto/tensor_proto.h"

#include "io/path.h"

static tsl_status probe_proto(const tsli_probe *probe, tsli_match *match, tsl_error *err)
{
    (void)err;
    *match = tsli_proto_match(probe->head, tsli_source_size(probe->source));
    return TSL_SUCCESS;
}

static tsl_status open_proto(tsl_reader *reader, tsli_source *source, tsl_error *err)
{
    const char *path = tsli_source_path(source);
    tsl_status status = tsli_catalog_add_file(reader, source, err);
    if (status == TSL_SUCCESS)
        status = tsli_proto_add_source(reader, tsli_path_stem(path), source, err);
    return tsli_source_blame(source, status, err);
}

static tsl_status fill_proto(const tsli_write_job *job, tsli_sink *sink, tsl_error *err)
{
    return tsli_proto_put(&job->tensors[0], job->scan, NULL, &(tsli_outlet){.sink = sink}, err);
}

static tsl_status write_proto(const tsli_write_job *job, tsl_error *err)
{
    return tsli_write_one_file(job, fill_proto, err);
}

const tsli_format tsli_tensor_proto_format = {
    .id = TSL_FORMAT_TENSOR_PROTO,
    .name = "tensor-proto",
    .extensions = {".pb"},
    .holds = TSLI_HOLDS_SPARSE,
    .probe = probe_proto,
    .open = open_proto,
    .refuses = tsli_proto_refuses,
    .write = write_proto,
};

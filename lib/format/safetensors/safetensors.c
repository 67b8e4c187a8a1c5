/* safetensors: one file, or an index and its shards. */
#include "format/safetensors/safetensors.h"

#include "base/checked.h"
#include "base/text.h"

static tsl_status probe_safetensors(const tsli_probe *probe, tsli_match *match, tsl_error *err)
{
    *match = tsli_st_file_match(probe->head);
    return *match == TSLI_MATCH_NONE ? tsli_st_probe_index(probe, match, err) : TSL_SUCCESS;
}

static void note_lone_shard(const tsl_reader *reader, const char *path)
{
    size_t stem = tsli_st_shard_stem(path);
    if (stem > 0 && !tsli_string_ends_with(tsli_string_of(path), "-of-00001" TSLI_ST_EXTENSION))
        tsli_note(&reader->settings.listener,
                  "%s is one shard of a set; for all of it, open "
                  "%.*s" TSLI_ST_EXTENSION TSLI_ST_INDEX_EXTENSION,
                  path, (int)stem, path);
}

static tsl_status open_safetensors(tsl_reader *reader, tsli_source *source, tsl_error *err)
{
    char head[TSLI_PROBE_BYTES];
    size_t size = (size_t)TSLI_MIN(tsli_source_size(source), sizeof head);
    tsl_status status = tsli_catalog_add_file(reader, source, err);
    if (status == TSL_SUCCESS)
        status = tsli_source_read(source, 0, head, size, err);
    if (status != TSL_SUCCESS)
        return status;

    if (tsli_st_file_match((tsl_string){head, size}) == TSLI_MATCH_NONE) {
        status = tsli_st_read_index(reader, source, err);
    } else {
        status = tsli_st_read_file(reader, source, 0, NULL, NULL, err);
        if (status == TSL_SUCCESS)
            note_lone_shard(reader, tsli_source_path(source));
    }
    return status == TSL_SUCCESS ? tsli_st_restore_graph(reader, err) : status;
}

static const char *refuses(const tsl_tensor *tensor)
{
    uint64_t size;
    if (tsli_st_is_graph(tensor))
        return NULL;
    if (!tsli_st_dtype_name(tensor->dtype))
        return tensor->dtype == TSL_DTYPE_STRING ? "it has no strings" : "it has no such dtype";
    if (!tsli_st_size(tensor->dtype, tsli_shape_count(tensor->rank, tensor->shape), &size))
        return "packed values must fill whole bytes";
    if (!tsli_is_utf8(tensor->name))
        return "its names must be UTF-8";
    if (tsli_string_equal(tensor->name, tsli_string_of(TSLI_ST_METADATA)))
        return "it reserves that name";
    return NULL;
}

const tsli_format tsli_format_safetensors = {
    .id = TSL_FORMAT_SAFETENSORS,
    .name = "safetensors",
    .extensions = {TSLI_ST_EXTENSION, TSLI_ST_EXTENSION TSLI_ST_INDEX_EXTENSION},
    .holds = TSLI_HOLDS_MANY | TSLI_HOLDS_NAMES | TSLI_HOLDS_SHARDS | TSLI_HOLDS_METADATA,
    .probe = probe_safetensors,
    .open = open_safetensors,
    .refuses = refuses,
    .shard_path = tsli_st_shard_path,
    .exists = tsli_st_exists,
    .write = tsli_st_write,
};

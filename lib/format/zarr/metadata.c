/* Interpreting an array's metadata. Whatever could change the values is understood or refused. */
#include "format/zarr/metadata.h"

#include <tensorslice/limits.h>

#include "base/shape.h"
#include "base/text.h"
#include "catalog/piece.h"
#include "format/zarr/elements.h"

typedef struct parser {
    tsli_zarr_metadata *array;
    int order[TSL_MAX_RANK]; /* The array's axis for each stored one, after the codecs so far. */
    int codec_count;
} parser;

static tsl_status malformed(const char *what, tsl_error *err)
{
    return tsli_fail(err, TSL_ERR_CORRUPT, "its %s is missing or malformed", what);
}

static tsl_status unsupported(const char *what, const char *name, tsl_error *err)
{
    if (!*name)
        return malformed(what, err);
    return tsli_fail(err, TSL_ERR_UNSUPPORTED, "its %s %s is not supported", what,
                     tsli_quote(tsli_string_of(name)).text);
}

/* Whether a value is a list of exactly `count` whole numbers, none of them below `least`. */
static bool read_numbers(const tsli_document *list, int count, int64_t least, int64_t *out)
{
    if (!list || list->kind != TSLI_JSON_ARRAY || tsli_document_count(list) != (size_t)count)
        return false;
    for (const tsli_document *item = list->first; item; item = item->next, out++) {
        const tsli_json_value value = {.kind = item->kind, .text = item->text};
        if (!tsli_json_size(&value, out) || *out < least)
            return false;
    }
    return true;
}

static tsl_status read_shape(parser *p, const tsli_document *shape, tsli_arena *arena,
                             tsl_error *err)
{
    tsli_zarr_metadata *array = p->array;
    const size_t rank = tsli_document_count(shape);
    if (rank > TSL_MAX_RANK)
        return tsli_fail(err, TSL_ERR_LIMIT, "it has %zu axes, and the limit is %d", rank,
                         TSL_MAX_RANK);
    array->shape = tsli_arena_items(arena, 3 * rank + 1, sizeof *array->shape);
    array->axes = tsli_arena_items(arena, rank + 1, sizeof *array->axes);
    if (!array->shape || !array->axes)
        return tsli_no_memory(err);
    array->chunk_shape = array->shape + rank;
    array->strides = array->chunk_shape + rank;
    if (!read_numbers(shape, (int)rank, 0, array->shape))
        return malformed("shape", err);
    array->rank = (int)rank;
    for (int axis = 0; axis < array->rank; axis++) {
        p->order[axis] = axis;
        array->axes[axis].chunks_per_shard = 1;
    }
    return TSL_SUCCESS;
}

static tsl_status read_chunk_shape(parser *p, const tsli_document *list, tsl_error *err)
{
    tsli_zarr_metadata *array = p->array;
    if (!read_numbers(list, array->rank, 0, array->chunk_shape))
        return malformed("chunk shape", err);
    for (int axis = 0; axis < array->rank; axis++) {
        if (array->chunk_shape[axis] == 0 && array->shape[axis] > 0)
            return malformed("chunk shape", err);
        /* Some writers give an empty axis empty chunks. */
        array->chunk_shape[axis] = TSLI_MAX(array->chunk_shape[axis], 1);
    }
    return TSL_SUCCESS;
}

static tsl_status read_separator(parser *p, const tsli_document *given, char usual, tsl_error *err)
{
    p->array->separator = usual;
    if (!given)
        return TSL_SUCCESS;
    if (!tsli_document_is(given, ".") && !tsli_document_is(given, "/"))
        return malformed("separator", err);
    p->array->separator = given->text.data[0];
    return TSL_SUCCESS;
}

static tsli_codec_id codec_named(const char *name, const tsli_document *settings)
{
    if (strcmp(name, "zstd") == 0)
        return tsli_document_is(tsli_document_get(settings, "checksum"), "true")
                   ? TSLI_CODEC_ZSTD_CHECKED
                   : TSLI_CODEC_ZSTD;
    if (strcmp(name, "zlib") == 0 || strcmp(name, "numcodecs.zlib") == 0)
        return TSLI_CODEC_ZLIB;
    if (strcmp(name, "gzip") == 0)
        return TSLI_CODEC_GZIP;
    if (strcmp(name, "blosc") == 0)
        return TSLI_CODEC_BLOSC;
    if (strcmp(name, "crc32c") == 0 &&
        !tsli_document_is(tsli_document_get(settings, "location"), "start"))
        return TSLI_CODEC_CRC32C;
    return TSLI_CODEC_NONE;
}

/* Metadata lists codecs as they were applied, so each is undone before the ones before it. */
static tsl_status add_codec(parser *p, const char *name, const tsli_document *settings,
                            tsl_error *err)
{
    const tsli_codec_id id = codec_named(name, settings);
    if (id == TSLI_CODEC_NONE)
        return unsupported("codec", name, err);
    if (p->codec_count++ == TSLI_MOST_CODECS)
        return tsli_fail(err, TSL_ERR_UNSUPPORTED,
                         "it has more than %d compressors and checksums, which is not supported",
                         TSLI_MOST_CODECS);
    memmove(p->array->codecs + 1, p->array->codecs, TSLI_MOST_CODECS - 1);
    p->array->codecs[0] = (uint8_t)id;
    return TSL_SUCCESS;
}

/* Version 2. */

static tsl_status read_version_2(parser *p, const tsli_document *root, tsl_error *err)
{
    tsli_zarr_metadata *array = p->array;
    const tsli_document *dtype = tsli_document_get(root, "dtype");
    if (tsli_document_first(dtype, TSLI_JSON_ARRAY))
        return tsli_fail(err, TSL_ERR_UNSUPPORTED, "its dtype has fields, which is not supported");
    array->dtype = tsli_zarr_dtype_coded(tsli_document_text(dtype), &array->big_endian);
    if (array->dtype == TSL_DTYPE_NONE)
        return unsupported("dtype", tsli_document_text(dtype), err);

    const tsli_document *filters = tsli_document_get(root, "filters");
    if (filters && (filters->first || filters->kind != TSLI_JSON_ARRAY))
        return unsupported("filter", tsli_document_text(tsli_document_get(filters->first, "id")),
                           err);
    const tsli_document *order = tsli_document_get(root, "order");
    if (tsli_document_is(order, "F")) {
        for (int axis = 0; axis < array->rank; axis++)
            p->order[axis] = array->rank - 1 - axis;
    } else if (!tsli_document_is(order, "C")) {
        return malformed("order", err);
    }

    tsl_status status = read_chunk_shape(p, tsli_document_get(root, "chunks"), err);
    if (status != TSL_SUCCESS)
        return status;
    status = read_separator(p, tsli_document_get(root, "dimension_separator"), '.', err);
    const tsli_document *compressor = tsli_document_get(root, "compressor");
    if (status != TSL_SUCCESS || !compressor)
        return status;
    return add_codec(p, tsli_document_text(tsli_document_get(compressor, "id")), compressor, err);
}

/* Version 3. Each choice is a name with settings, or just a name. */

static const char *name_of(const tsli_document *choice)
{
    const tsli_document *name = tsli_document_get(choice, "name");
    return tsli_document_text(name ? name : choice);
}

static bool is_named(const tsli_document *choice, const char *name)
{
    return strcmp(name_of(choice), name) == 0;
}

static const tsli_document *setting(const tsli_document *choice, const char *key)
{
    return tsli_document_get(tsli_document_get(choice, "configuration"), key);
}

static tsl_status read_endian(const tsli_document *codec, bool *big_endian, tsl_error *err)
{
    const tsli_document *endian = setting(codec, "endian");
    *big_endian = tsli_document_is(endian, "big");
    if (endian && !*big_endian && !tsli_document_is(endian, "little"))
        return malformed("byte order", err);
    return TSL_SUCCESS;
}

static tsl_status transpose(parser *p, const tsli_document *codec, tsl_error *err)
{
    const int rank = p->array->rank;
    int64_t axes[TSL_MAX_RANK] = {0};
    int before[TSL_MAX_RANK];
    memcpy(before, p->order, sizeof before);
    if (!read_numbers(setting(codec, "order"), rank, 0, axes))
        return malformed("order of axes", err);
    for (int i = 0; i < rank; i++) {
        if (axes[i] >= rank || before[axes[i]] < 0)
            return malformed("order of axes", err);
        p->order[i] = before[axes[i]];
        before[axes[i]] = -1;
    }
    return TSL_SUCCESS;
}

static tsl_status read_index_codecs(tsli_zarr_sharding *sharding, const tsli_document *codec,
                                    tsl_error *err)
{
    const tsli_document *location = setting(codec, "index_location");
    sharding->index_is_first = tsli_document_is(location, "start");
    if (location && !sharding->index_is_first && !tsli_document_is(location, "end"))
        return malformed("index location", err);
    const tsli_document *bytes =
        tsli_document_first(setting(codec, "index_codecs"), TSLI_JSON_ARRAY);
    if (!bytes || !is_named(bytes, "bytes"))
        return unsupported("index codec", name_of(bytes), err);
    sharding->index_has_crc = bytes->next && is_named(bytes->next, "crc32c");
    const tsli_document *other = sharding->index_has_crc ? bytes->next->next : bytes->next;
    if (other)
        return unsupported("index codec", name_of(other), err);
    return read_endian(bytes, &sharding->index_is_big_endian, err);
}

/* What were chunks so far become shards. The settings count axes as they are stored by now. */
static tsl_status divide_into_shards(parser *p, const tsli_document *codec, tsl_error *err)
{
    tsli_zarr_metadata *array = p->array;
    if (array->sharding.chunk_count > 0)
        return tsli_fail(err, TSL_ERR_UNSUPPORTED,
                         "it has shards within shards, which is not supported");
    if (codec->next)
        return unsupported("codec for whole shards", name_of(codec->next), err);
    int64_t inner[TSL_MAX_RANK] = {0};
    if (!read_numbers(setting(codec, "chunk_shape"), array->rank, 1, inner))
        return malformed("inner chunk shape", err);
    int64_t count = 1;
    for (int i = array->rank - 1; i >= 0; i--) {
        const int axis = p->order[i];
        if (inner[i] == 0 || array->chunk_shape[axis] % inner[i] != 0)
            return tsli_fail(err, TSL_ERR_CORRUPT, "its chunks do not divide its shards evenly");
        array->axes[axis].chunks_per_shard = array->chunk_shape[axis] / inner[i];
        array->axes[axis].entry_stride = count;
        array->chunk_shape[axis] = inner[i];
        if (tsli_mul_overflows(count, array->axes[axis].chunks_per_shard, &count) ||
            count > TSL_MAX_ZARR_CHUNKS_PER_SHARD)
            return tsli_fail(err, TSL_ERR_LIMIT, "its shards have more than the limit of %d chunks",
                             TSL_MAX_ZARR_CHUNKS_PER_SHARD);
    }
    array->sharding.chunk_count = (uint64_t)count;
    return read_index_codecs(&array->sharding, codec, err);
}

/* First come codecs that rearrange an array, then the one that makes bytes, then those of bytes. */
static tsl_status read_codecs(parser *p, const tsli_document *list, tsl_error *err)
{
    tsl_status status;
    const tsli_document *codec = tsli_document_first(list, TSLI_JSON_ARRAY);
    while (codec && !is_named(codec, "bytes")) {
        if (is_named(codec, "transpose")) {
            status = transpose(p, codec, err);
            codec = codec->next;
        } else if (is_named(codec, "sharding_indexed")) {
            status = divide_into_shards(p, codec, err);
            codec = tsli_document_first(setting(codec, "codecs"), TSLI_JSON_ARRAY);
        } else {
            status = unsupported("codec", name_of(codec), err);
        }
        if (status != TSL_SUCCESS)
            return status;
    }
    if (!codec)
        return malformed("list of codecs", err);
    status = read_endian(codec, &p->array->big_endian, err);
    for (codec = codec->next; codec && status == TSL_SUCCESS; codec = codec->next)
        status = add_codec(p, name_of(codec), tsli_document_get(codec, "configuration"), err);
    return status;
}

/* The specification has readers refuse a member that they do not know, unless it allows that. */
static tsl_status check_extensions(const tsli_document *root, tsl_error *err)
{
    static const char *const known[] = {
        "zarr_format",         "node_type", "shape",      "data_type",       "chunk_grid",
        "fill_value",          "codecs",    "attributes", "dimension_names", "chunk_key_encoding",
        "storage_transformers"};
    for (const tsli_document *member = root->first; member; member = member->next) {
        bool is_harmless = tsli_document_is(tsli_document_get(member, "must_understand"), "false");
        for (size_t i = 0; i < TSLI_COUNT_OF(known); i++)
            is_harmless |= strcmp(member->key.data, known[i]) == 0;
        if (!is_harmless)
            return unsupported("extension", member->key.data, err);
    }
    const tsli_document *transformers = tsli_document_get(root, "storage_transformers");
    if (transformers && transformers->first)
        return unsupported("storage transformer", name_of(transformers->first), err);
    return TSL_SUCCESS;
}

static tsl_status read_version_3(parser *p, const tsli_document *root, tsl_error *err)
{
    const char *dtype = name_of(tsli_document_get(root, "data_type"));
    p->array->dtype = tsli_zarr_dtype_named(dtype);
    if (p->array->dtype == TSL_DTYPE_NONE)
        return unsupported("dtype", dtype, err);
    tsl_status status = check_extensions(root, err);
    if (status != TSL_SUCCESS)
        return status;

    const tsli_document *grid = tsli_document_get(root, "chunk_grid");
    if (!is_named(grid, "regular"))
        return unsupported("chunk grid", name_of(grid), err);
    status = read_chunk_shape(p, setting(grid, "chunk_shape"), err);
    if (status != TSL_SUCCESS)
        return status;

    const tsli_document *keys = tsli_document_get(root, "chunk_key_encoding");
    const bool is_default = p->array->keys_start_with_c = is_named(keys, "default");
    if (!is_default && !is_named(keys, "v2"))
        return unsupported("key encoding", name_of(keys), err);
    status = read_separator(p, setting(keys, "separator"), is_default ? '/' : '.', err);
    if (status != TSL_SUCCESS)
        return status;
    return read_codecs(p, tsli_document_get(root, "codecs"), err);
}

/* Both versions. */

static tsl_status lay_out(const parser *p, tsl_error *err)
{
    tsli_zarr_metadata *array = p->array;
    const size_t width = tsl_dtype_size(array->dtype);
    int64_t count;
    tsl_status status = tsli_shape_measure(array->rank, array->shape, width, NULL, err);
    if (status != TSL_SUCCESS)
        return status;
    status = tsli_shape_measure(array->rank, array->chunk_shape, width, &count, err);
    if (status != TSL_SUCCESS)
        return tsli_add_context(err, status, "its chunks");
    array->chunk_bytes = (uint64_t)count * width;
    array->big_endian &= width > 1;
    tsli_strides_packed(array->rank, array->chunk_shape, p->order, width, array->strides);

    /* There are no more chunks than elements, so this cannot overflow. */
    int64_t chunks = 1;
    for (int axis = 0; axis < array->rank; axis++) {
        const int64_t length = array->shape[axis];
        const int64_t step = array->chunk_shape[axis];
        array->axes[axis].chunk_count = length / step + (length % step != 0);
        chunks *= array->axes[axis].chunk_count;
    }
    if (chunks > TSL_MAX_ZARR_CHUNKS)
        return tsli_fail(err, TSL_ERR_LIMIT, "it has %" PRId64 " chunks, and the limit is %d",
                         chunks, TSL_MAX_ZARR_CHUNKS);
    return TSL_SUCCESS;
}

tsl_status tsli_zarr_metadata_read(const tsli_document *document, tsli_arena *arena,
                                   tsli_zarr_metadata *out, tsl_error *err)
{
    *out = (tsli_zarr_metadata){0};
    parser p = {.array = out};
    tsl_status status = read_shape(&p, tsli_document_get(document, "shape"), arena, err);
    if (status != TSL_SUCCESS)
        return status;
    const tsli_document *version = tsli_document_get(document, "zarr_format");
    if (tsli_document_is(version, "2"))
        status = read_version_2(&p, document, err);
    else if (tsli_document_is(version, "3"))
        status = read_version_3(&p, document, err);
    else
        status = unsupported("Zarr version", version ? version->text.data : "", err);
    if (status != TSL_SUCCESS)
        return status;
    status = lay_out(&p, err);
    if (status != TSL_SUCCESS)
        return status;
    return tsli_zarr_fill_value(tsli_document_get(document, "fill_value"), out->dtype,
                                &out->fill_value, err);
}

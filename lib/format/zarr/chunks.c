/* The provider of an array's pieces: from a chunk's number to its key, and then to its bytes. */
#include "format/zarr/chunks.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "feed/stored.h"
#include "format/zarr/shards.h"
#include "io/path.h"

typedef struct chunked {
    const tsli_zarr_store *store;
    const char *prefix;
    tsli_zarr_metadata metadata;
} chunked;

/*
 * Returns the key of the object that holds a chunk, for free(), or NULL if memory runs out. If that
 * object is a shard, `entry` is the chunk's place in its index.
 */
static char *key_of(const chunked *array, size_t chunk, uint64_t *entry)
{
    enum { MOST_PER_AXIS = sizeof "/9223372036854775807" };
    const tsli_zarr_metadata *m = &array->metadata;
    int64_t place[TSL_MAX_RANK];
    *entry = 0;
    for (int i = m->rank - 1; i >= 0; i--) {
        const tsli_zarr_axis *axis = &m->axes[i];
        const int64_t position = (int64_t)chunk % axis->chunk_count;
        chunk /= (size_t)axis->chunk_count;
        place[i] = position / axis->chunks_per_shard;
        *entry += (uint64_t)(position % axis->chunks_per_shard * axis->entry_stride);
    }

    char *key = malloc(strlen(array->prefix) + (size_t)(m->rank + 1) * MOST_PER_AXIS);
    if (!key)
        return NULL;
    char *end = stpcpy(key, array->prefix);
    if (m->keys_start_with_c || m->rank == 0)
        end = stpcpy(end, m->keys_start_with_c ? "c" : "0");
    for (int i = 0; i < m->rank; i++) {
        if (i > 0 || m->keys_start_with_c)
            *end++ = m->separator;
        end += snprintf(end, MOST_PER_AXIS, "%" PRId64, place[i]);
    }
    return key;
}

static void free_file(void *file)
{
    tsli_file_free(file);
}

/* Looks for a chunk's bytes, and has `resolved` hold whatever they depend on. */
static tsl_status find_chunk(const chunked *array, const char *key, uint64_t entry, bool check,
                             tsli_resolved *resolved, tsli_zarr_object *out, tsl_error *err)
{
    const tsli_zarr_store *store = array->store;
    if (array->metadata.sharding.chunk_count == 0) {
        const tsl_status status = tsli_zarr_get_values(store, array->prefix, key, out, err);
        resolved->release = out->owns_file ? free_file : NULL;
        resolved->held = out->file;
        return status;
    }
    tsli_zarr_shard *shard;
    const tsl_status status =
        tsli_zarr_shard_hold(store, array->prefix, key, &array->metadata.sharding, &shard, err);
    resolved->release = shard ? tsli_zarr_shard_release : NULL;
    resolved->held = shard;
    if (status != TSL_SUCCESS)
        return status;
    return tsli_zarr_shard_find(shard, entry, check, out, err);
}

static tsl_status describe_chunk(const tsli_zarr_metadata *m, const tsli_zarr_object *chunk,
                                 tsli_resolved *out, tsl_error *err)
{
    out->segment = tsli_segment_plain(chunk->file, chunk->offset, chunk->size);
    out->segment.decoded_size = m->chunk_bytes;
    out->segment.verified = chunk->is_verified;
    memcpy(out->segment.codecs, m->codecs, sizeof m->codecs);
    out->piece = (tsli_piece){.segment = &out->segment,
                              .size = m->chunk_bytes,
                              .strides = m->strides,
                              .big_endian = m->big_endian};
    if (!tsli_segment_is_coded(&out->segment) && chunk->size != m->chunk_bytes)
        return tsli_fail(err, TSL_ERR_CORRUPT,
                         "its chunk has %" PRIu64 " bytes, but its shape and dtype need %" PRIu64,
                         chunk->size, m->chunk_bytes);
    return TSL_SUCCESS;
}

static tsl_status resolve_chunk(const tsl_tensor *tensor, size_t index, bool check,
                                tsli_resolved *out, tsl_error *err)
{
    const chunked *array = tensor->provider->context;
    uint64_t entry;
    char *key = key_of(array, index, &entry);
    if (!key)
        return tsli_no_memory(err);
    tsli_zarr_object chunk = {0};
    tsl_status status = find_chunk(array, key, entry, check, out, &chunk, err);
    if (status != TSL_SUCCESS)
        goto done;
    if (chunk.file)
        status = describe_chunk(&array->metadata, &chunk, out, err);
    else if (array->store->has_every_chunk)
        status = tsli_fail(err, TSL_ERR_NOT_FOUND, "the chunk %s is missing from %s", key,
                           array->store->folder);
    else
        out->piece.fill_value = &array->metadata.fill_value;
done:
    free(key);
    return status;
}

/* A store that is not a folder knows its files without opening any. */
static const char *file_of_chunk(const tsl_tensor *tensor, size_t index)
{
    const chunked *array = tensor->provider->context;
    if (!array->store->database)
        return NULL;
    uint64_t entry;
    tsli_zarr_object object = {0};
    char *key = key_of(array, index, &entry);
    /* This gives the file even if that is missing. */
    if (key)
        (void)array->store->get(array->store, key, &object, NULL);
    free(key);
    return object.file ? tsli_file_path(object.file) : NULL;
}

/* The array's own folder if it has one, and otherwise the store's. */
static const char *path_of(tsl_reader *reader, const tsli_zarr_store *store, const char *prefix)
{
    if (store->database || !*prefix)
        return store->folder;
    char *path = tsli_path_join(&reader->arena, store->folder, prefix);
    if (path)
        path[strlen(path) - 1] = '\0';
    return path;
}

tsl_status tsli_zarr_add_array(tsl_reader *reader, tsli_zarr_store *store, const char *prefix,
                               tsl_string name, const tsli_document *metadata, const char *source,
                               tsl_error *err)
{
    static const tsli_provider_ops ops = {.resolve = resolve_chunk, .file_of = file_of_chunk};
    chunked *array = tsli_arena_alloc(&reader->arena, sizeof *array);
    if (!array || !(array->prefix = tsli_arena_text(&reader->arena, tsli_string_of(prefix))))
        return tsli_no_memory(err);
    array->store = store;

    tsl_error cause;
    const tsli_zarr_metadata *m = &array->metadata;
    tsl_status status = tsli_zarr_metadata_read(metadata, &reader->arena, &array->metadata, &cause);
    if (tsli_is_transient(status))
        return tsli_error_forward(err, &cause);
    tsli_stored stored = {.name = name, .rank = m->rank, .shape = m->shape};
    if (status != TSL_SUCCESS) {
        tsli_error_prefix(&cause, status, "%s", source);
        return tsli_stored_add_failed(reader, &stored, &cause, err);
    }

    stored.dtype = m->dtype;
    stored.cell = m->chunk_shape;
    stored.ops = &ops;
    stored.context = array;
    if (!(stored.path = path_of(reader, store, prefix)))
        return tsli_no_memory(err);
    if (m->sharding.chunk_count > 0)
        status = tsli_zarr_shards_start(reader, store, err);
    return status == TSL_SUCCESS ? tsli_stored_add(reader, &stored, err) : status;
}

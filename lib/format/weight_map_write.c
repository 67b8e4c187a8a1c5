/* Publishing a set of shards with its JSON index, and finding the old set that it replaces. */
#include "format/weight_map.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "codec/json.h"
#include "format/old_files.h"
#include "io/path.h"

/* Gives the shards that an index names, or none if it is broken. */
static tsl_status list_shards(tsli_old_search *search, const char *index, tsli_weight_map *out,
                              tsl_error *err)
{
    tsli_file *file;
    tsl_status status = tsli_pool_open(search->pool, index, &file, err);
    if (status != TSL_SUCCESS)
        return status;
    status = tsli_weight_map_parse(file, &search->old->arena, NULL, out, err);
    tsli_file_rest(file);
    free(out->entries);
    *out = (tsli_weight_map){.files = out->files,
                             .file_count = status == TSL_SUCCESS ? out->file_count : 0};
    return tsli_is_transient(status) ? status : TSL_SUCCESS;
}

/* Adds a shard, and its second name if a crash has left that behind. */
static tsl_status add_old_shard(tsli_old_files *old, const char *path, tsl_error *err)
{
    tsl_status status = tsli_old_files_add(old, path, TSLI_NEVER_OPENED, err);
    if (status != TSL_SUCCESS)
        return status;
    const char *on_bridge = tsli_arena_printf(&old->arena, "%s" TSLI_BRIDGE_ENDING, path);
    return tsli_old_files_add(old, on_bridge, TSLI_NEVER_OPENED, err);
}

static tsl_status add_old_set(const char *extension, const tsli_format *format,
                              tsli_old_search *search, const char *index, tsl_error *err)
{
    tsli_old_files *old = search->old;
    const char *single = index ? tsli_weight_map_single_path(extension, &old->arena, index) : NULL;
    if (!single)
        return tsli_no_memory(err);
    /* Other formats name their indexes alike. Theirs count only if ours will take that name. */
    bool counts = search->writing == format;
    tsl_status status =
        counts ? TSL_SUCCESS : tsli_old_search_recognise(search, index, format, &counts, err);
    if (status != TSL_SUCCESS || !counts)
        return status;
    size_t before = old->count;
    status = tsli_old_files_add(old, index, TSLI_AFTER_PATH, err);
    if (status != TSL_SUCCESS || old->count == before)
        return status;

    tsli_weight_map map = {0};
    if ((status = list_shards(search, index, &map, err)) != TSL_SUCCESS)
        return status;
    for (size_t i = 0; i < map.file_count; i++) {
        /* An index may also point at another model's files. */
        if (!tsli_weight_map_is_shard_of(extension, map.files[i], single))
            continue;
        if ((status = add_old_shard(old, tsli_path_beside(&old->arena, index, map.files[i]),
                                    err)) != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

tsl_status tsli_weight_map_find_old(const char *extension, const tsli_format *format,
                                    tsli_old_search *search, tsl_error *err)
{
    tsli_arena *arena = &search->old->arena;
    const char *path = search->path;
    if (tsli_weight_map_is_path(extension, path))
        return add_old_set(extension, format, search, path, err);
    const char *plain = tsli_weight_map_path(extension, arena, path, false);
    const char *variant = tsli_weight_map_path(extension, arena, path, true);
    tsl_status status = add_old_set(extension, format, search, plain, err);
    if (status != TSL_SUCCESS || (variant && strcmp(plain, variant) == 0))
        return status;
    return add_old_set(extension, format, search, variant, err);
}

typedef struct new_set {
    const tsli_staged_shard *shards;
    uint32_t count;
    const char *index_path;
} new_set;

/* The text is that of Python's json.dumps() with an indent of 2. */
static tsl_status build_index(const new_set *set, const tsli_new_file *files, tsli_buffer *json,
                              tsl_error *err)
{
    static const char tail[] = "\n  }\n}\n";
    uint64_t total = 0;
    for (uint32_t s = 0; s < set->count; s++)
        total += set->shards[s].data_size;
    char head[128];
    snprintf(head, sizeof head,
             "{\n  \"metadata\": {\n    \"total_size\": %" PRIu64 "\n  },\n  \"weight_map\": {",
             total);
    tsl_status status = tsli_buffer_append(json, head, strlen(head), err);
    if (status != TSL_SUCCESS)
        return status;

    for (uint32_t s = 0; s < set->count; s++) {
        tsl_string file = tsli_string_of(tsli_path_name(files[s].path));
        if (!tsli_is_utf8(file))
            return tsli_fail(err, TSL_ERR_UNSUPPORTED, "an index cannot name %s: it is not UTF-8",
                             files[s].path);
        for (size_t i = 0; i < set->shards[s].count; i++) {
            const char *before = s == 0 && i == 0 ? "\n    " : ",\n    ";
            if ((status = tsli_json_append(json, before, set->shards[s].tensors[i]->name, err)) !=
                TSL_SUCCESS)
                return status;
            if ((status = tsli_json_append(json, ": ", file, err)) != TSL_SUCCESS)
                return status;
        }
    }
    if (json->size + strlen(tail) > TSL_MAX_JSON_BYTES)
        return tsli_fail(err, TSL_ERR_LIMIT, "%s would pass the limit of %d bytes", set->index_path,
                         TSL_MAX_JSON_BYTES);
    return tsli_buffer_append(json, tail, strlen(tail), err);
}

static tsl_status write_index(void *context, const tsli_new_file *files, tsli_sink *index,
                              tsl_error *err)
{
    tsli_buffer json = {0};
    tsl_status status = build_index(context, files, &json, err);
    if (status == TSL_SUCCESS)
        status = tsli_sink_append(index, json.data, json.size, err);
    tsli_buffer_clear(&json);
    return status;
}

tsl_status tsli_weight_map_publish(const char *extension, const tsli_write_job *job,
                                   const tsli_staged_shard *shards, uint32_t count, tsl_error *err)
{
    if (count == 1 && !tsli_weight_map_is_path(extension, job->path))
        return tsli_publish_file(job->stage, shards[0].sink, job->path, err);

    tsli_arena arena = {0};
    new_set set = {shards, count, tsli_weight_map_usual_path(extension, &arena, job->path)};
    const tsli_file_set files = {.parts = tsli_arena_items(&arena, count, sizeof(tsli_new_file)),
                                 .part_count = count,
                                 .commit.path = set.index_path,
                                 .precedence = TSLI_AFTER_PATH};
    bool is_named = files.parts && set.index_path;
    for (uint32_t s = 0; is_named && s < count; s++) {
        const char *path = tsli_weight_map_shard_path(extension, &arena, job->path, s, count);
        files.parts[s] = (tsli_new_file){shards[s].sink, path};
        is_named = path != NULL;
    }
    tsl_status status = is_named ? tsli_publish_indexed(job->stage, &files, write_index, &set, err)
                                 : tsli_no_memory(err);
    tsli_arena_clear(&arena);
    return status;
}

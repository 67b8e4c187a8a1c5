/* Naming the files of a safetensors output, and putting them in the place of an older one.
 *
 * A set of shards changes at the moment when its index is renamed. If the old index names files
 * that are to be overwritten, a bridge comes first: an index of second names for the new shards. */
#include "format/safetensors/safetensors.h"

#include <stdio.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/text.h"
#include "codec/json.h"
#include "io/path.h"

#define BRIDGE_EXTENSION ".bridge"

typedef struct output {
    const tsli_write_job *job;
    const tsli_st_shard *shards;
    uint32_t count;
    tsli_arena arena;
    const char *single_path; /* Where an output with no index goes. */
    const char *index_path;
    const char **paths;
    const char **old_names; /* The shards of the index that is there now. */
    bool *old_is_reused;
    size_t old_count;
    bool in_place; /* Readers of the path now see the new checkpoint. */
} output;

static size_t size_without(tsl_string text, const char *ending)
{
    return text.size - (tsli_string_ends_with(text, ending) ? strlen(ending) : 0);
}

/* An output may be named by its index. */
static tsl_string single_path_of(const char *path)
{
    bool is_index = tsli_path_has_extension(path, TSLI_ST_INDEX_EXTENSION);
    return (tsl_string){path, strlen(path) - (is_index ? strlen(TSLI_ST_INDEX_EXTENSION) : 0)};
}

static char *index_path_of(tsli_arena *arena, const char *path)
{
    return tsli_arena_printf(arena, "%.*s" TSLI_ST_INDEX_EXTENSION, (int)single_path_of(path).size,
                             path);
}

static bool needs_index(const char *path, uint32_t shard_count)
{
    return shard_count > 1 || single_path_of(path).size < strlen(path);
}

char *tsli_st_shard_path(tsli_arena *arena, const char *path, uint32_t shard, uint32_t shard_count)
{
    if (!needs_index(path, shard_count))
        return tsli_arena_text(arena, tsli_string_of(path));
    int stem = (int)size_without(single_path_of(path), TSLI_ST_EXTENSION);
    return tsli_arena_printf(arena, "%.*s-%05" PRIu32 "-of-%05" PRIu32 TSLI_ST_EXTENSION, stem,
                             path, shard + 1, shard_count);
}

/* Takes `before` and the digits that follow it off the end of `text`. */
static bool strip_number(tsl_string *text, const char *before)
{
    size_t size = text->size;
    while (text->size > 0 && text->data[text->size - 1] >= '0' && text->data[text->size - 1] <= '9')
        text->size--;
    if (text->size == size || !tsli_string_ends_with(*text, before))
        return false;
    text->size -= strlen(before);
    return true;
}

size_t tsli_st_shard_stem(const char *name)
{
    tsl_string text = {name, size_without(tsli_string_of(name), BRIDGE_EXTENSION)};
    if (!tsli_string_ends_with(text, TSLI_ST_EXTENSION))
        return 0;
    text.size -= strlen(TSLI_ST_EXTENSION);
    return strip_number(&text, "-of-") && strip_number(&text, "-") ? text.size : 0;
}

static bool is_there(const char *path)
{
    struct stat info;
    return lstat(path, &info) == 0;
}

tsl_status tsli_st_exists(const char *path, bool *exists, tsl_error *err)
{
    tsli_arena arena = {0};
    const char *single = tsli_arena_text(&arena, single_path_of(path));
    const char *index = index_path_of(&arena, path);
    tsl_status status = single && index ? TSL_SUCCESS : tsli_no_memory(err);
    *exists = status == TSL_SUCCESS && (is_there(single) || is_there(index));
    tsli_arena_clear(&arena);
    return status;
}

static tsl_status build_index(const output *out, const char *const *paths, tsli_buffer *json,
                              tsl_error *err)
{
    static const char tail[] = "\n  }\n}\n";
    uint64_t total = 0;
    for (uint32_t s = 0; s < out->count; s++)
        total += out->shards[s].data_size;
    char head[128];
    snprintf(head, sizeof head,
             "{\n  \"metadata\": {\n    \"total_size\": %" PRIu64 "\n  },\n  \"weight_map\": {",
             total);

    tsl_status status = tsli_buffer_append(json, head, strlen(head), err);
    for (uint32_t s = 0; s < out->count; s++) {
        tsl_string file = tsli_string_of(tsli_path_name(paths[s]));
        if (!tsli_is_utf8(file))
            return tsli_fail(err, TSL_ERR_UNSUPPORTED, "an index cannot name %s: it is not UTF-8",
                             paths[s]);
        for (size_t i = 0; status == TSL_SUCCESS && i < out->shards[s].count; i++) {
            const char *before = s == 0 && i == 0 ? "\n    " : ",\n    ";
            status = tsli_json_append(json, before, out->shards[s].tensors[i]->name, err);
            if (status == TSL_SUCCESS)
                status = tsli_json_append(json, ": ", file, err);
        }
    }
    if (json->size + strlen(tail) > TSL_MAX_JSON_BYTES)
        return tsli_fail(err, TSL_ERR_LIMIT, "%s would pass the limit of %d bytes", out->index_path,
                         TSL_MAX_JSON_BYTES);
    return status == TSL_SUCCESS ? tsli_buffer_append(json, tail, strlen(tail), err) : status;
}

/* An index, and the shards that it names. All are staged before any is published. */
typedef struct file_set {
    const char **paths;
    tsli_sink **sinks;
    tsli_sink *index;
} file_set;

static tsl_status stage_set(output *out, bool bridge, file_set *set, tsl_error *err)
{
    tsli_stage *stage = out->job->stage;
    set->paths = tsli_arena_items(&out->arena, out->count, sizeof *set->paths);
    set->sinks = tsli_arena_items(&out->arena, out->count, sizeof(tsli_sink *));
    tsl_status status = set->paths && set->sinks ? TSL_SUCCESS : tsli_no_memory(err);
    for (uint32_t s = 0; status == TSL_SUCCESS && s < out->count; s++) {
        set->sinks[s] = out->shards[s].sink;
        set->paths[s] =
            tsli_arena_printf(&out->arena, "%s%s", out->paths[s], bridge ? BRIDGE_EXTENSION : "");
        if (!set->paths[s])
            status = tsli_no_memory(err);
        else if (bridge)
            status = tsli_stage_duplicate(stage, out->shards[s].sink, &set->sinks[s], err);
    }

    tsli_buffer json = {0};
    if (status == TSL_SUCCESS)
        status = build_index(out, set->paths, &json, err);
    if (status == TSL_SUCCESS)
        status = tsli_stage_add(stage, &set->index, err);
    if (status == TSL_SUCCESS)
        status = tsli_sink_append(set->index, json.data, json.size, err);
    tsli_buffer_clear(&json);
    return status == TSL_SUCCESS ? tsli_sink_close(set->index, err) : status;
}

static tsl_status publish_set(output *out, const file_set *set, tsl_error *err)
{
    tsli_stage *stage = out->job->stage;
    tsl_status status = TSL_SUCCESS;
    for (uint32_t s = 0; status == TSL_SUCCESS && s < out->count; s++)
        status = tsli_stage_place(stage, set->sinks[s], set->paths[s], err);
    if (status == TSL_SUCCESS)
        status = tsli_stage_barrier(stage, err);
    if (status == TSL_SUCCESS)
        status = tsli_stage_publish(stage, set->index, out->index_path, err);
    out->in_place |= status == TSL_SUCCESS;
    return status == TSL_SUCCESS ? tsli_stage_barrier(stage, err) : status;
}

/* Marks the old shards whose names the new ones take, and tells whether there are any. */
static bool mark_reused(output *out)
{
    bool any = false;
    for (uint32_t s = 0; s < out->count && out->old_count > 0; s++) {
        const char *name = tsli_path_name(out->paths[s]);
        const char **old =
            bsearch(&name, out->old_names, out->old_count, sizeof *old, tsli_compare_c_strings);
        if (old)
            any = out->old_is_reused[old - out->old_names] = true;
    }
    return any;
}

static tsl_status publish_sharded(output *out, tsl_error *err)
{
    tsli_stage *stage = out->job->stage;
    file_set final = {0};
    file_set bridge = {0};
    bool bridged = mark_reused(out);
    tsl_status status = stage_set(out, false, &final, err);
    if (status == TSL_SUCCESS && bridged)
        status = stage_set(out, true, &bridge, err);
    if (status == TSL_SUCCESS && bridged)
        status = publish_set(out, &bridge, err);
    if (status == TSL_SUCCESS)
        status = publish_set(out, &final, err);
    for (uint32_t s = 0; status == TSL_SUCCESS && bridged && s < out->count; s++)
        status = tsli_stage_remove(stage, bridge.paths[s], err);
    return status == TSL_SUCCESS ? tsli_stage_remove(stage, out->single_path, err) : status;
}

static tsl_status publish_single(output *out, tsl_error *err)
{
    tsli_stage *stage = out->job->stage;
    tsl_status status = tsli_stage_publish(stage, out->shards[0].sink, out->single_path, err);
    out->in_place = status == TSL_SUCCESS;
    if (status != TSL_SUCCESS || !is_there(out->index_path))
        return status;
    status = tsli_stage_barrier(stage, err);
    return status == TSL_SUCCESS ? tsli_stage_remove(stage, out->index_path, err) : status;
}

/* Only files named as this output's shards: an index may also point at another model's. */
static tsl_status remove_old_shards(output *out, tsl_error *err)
{
    tsl_string stem = tsli_string_of(tsli_path_name(out->single_path));
    stem.size = size_without(stem, TSLI_ST_EXTENSION);
    tsl_status status = TSL_SUCCESS;
    for (size_t i = 0; status == TSL_SUCCESS && i < out->old_count; i++) {
        const char *name = out->old_names[i];
        tsl_string old_stem = {name, tsli_st_shard_stem(name)};
        if (out->old_is_reused[i] || old_stem.size == 0 || !tsli_string_equal(old_stem, stem))
            continue;
        const char *path = tsli_path_beside(&out->arena, out->index_path, name);
        status = path ? tsli_stage_remove(out->job->stage, path, err) : tsli_no_memory(err);
    }
    return status;
}

static tsl_status name_files(output *out, tsl_error *err)
{
    const char *path = out->job->path;
    out->single_path = tsli_arena_text(&out->arena, single_path_of(path));
    out->index_path = index_path_of(&out->arena, path);
    out->paths = tsli_arena_items(&out->arena, out->count, sizeof *out->paths);
    if (!out->single_path || !out->index_path || !out->paths)
        return tsli_no_memory(err);
    for (uint32_t s = 0; s < out->count; s++) {
        out->paths[s] = tsli_st_shard_path(&out->arena, path, s, out->count);
        if (!out->paths[s])
            return tsli_no_memory(err);
        if (!out->job->options->replace && is_there(out->paths[s]))
            return tsli_fail(err, TSL_ERR_EXISTS,
                             "%s exists; set replace (--force) to overwrite it", out->paths[s]);
    }
    tsl_status status =
        tsli_st_index_shards(out->index_path, &out->arena, &out->old_names, &out->old_count, err);
    if (status != TSL_SUCCESS)
        return status;
    out->old_is_reused = tsli_arena_items(&out->arena, out->old_count, sizeof(bool));
    return out->old_is_reused ? TSL_SUCCESS : tsli_no_memory(err);
}

tsl_status tsli_st_publish(const tsli_write_job *job, const tsli_st_shard *shards, uint32_t count,
                           tsl_error *err)
{
    output out = {.job = job, .shards = shards, .count = count};
    tsl_status status = name_files(&out, err);
    if (status == TSL_SUCCESS)
        status =
            needs_index(job->path, count) ? publish_sharded(&out, err) : publish_single(&out, err);
    if (status == TSL_SUCCESS)
        status = remove_old_shards(&out, err);
    tsli_arena_clear(&out.arena);
    return out.in_place ? tsli_add_context(err, status, TSLI_IN_PLACE " tidying up failed")
                        : status;
}

/* Keras's sharded weights: model.weights.json, and beside it model_00000.weights.h5 and so on.
 *
 * The index differs from Hugging Face's (format/weight_map.h). It maps groups and not tensors, and
 * a group may have a list of shards. The checkpoint is all that those shards hold. */
#include "format/keras/keras.h"

#include "base/checked.h"
#include "base/memory.h"
#include "base/text.h"
#include "codec/json.h"
#include "io/path.h"

typedef struct text_list {
    const char **items;
    size_t count;
    size_t capacity;
} text_list;

typedef struct shard_set {
    tsli_keras_job *job;
    tsli_file *index;
    bool has_map;
    bool is_in_map;
    text_list groups; /* Each as the names of its tensors start. */
    text_list paths;  /* Of the shards. */
} shard_set;

/* A NULL text means that memory ran out. */
static tsl_status append(text_list *list, const char *text, tsl_error *err)
{
    if (!text)
        return tsli_no_memory(err);
    const tsl_status status =
        tsli_grow(&list->items, &list->capacity, list->count + 1, sizeof *list->items, err);
    if (status == TSL_SUCCESS)
        list->items[list->count++] = text;
    return status;
}

static tsl_status add_shard_name(shard_set *set, tsl_string text, tsl_error *err)
{
    const char *name = tsli_arena_text(&set->job->arena, text);
    if (!name)
        return tsli_no_memory(err);
    if (strcspn(name, "/\\") != text.size || strspn(name, ".") == text.size)
        return tsli_fail(err, TSL_ERR_CORRUPT, "the shard %s is not a file beside the index",
                         tsli_quote(text).text);
    return append(&set->paths, tsli_path_beside(&set->job->arena, tsli_file_path(set->index), name),
                  err);
}

static tsl_status visit(void *context, const tsli_json_value *value, tsl_error *err)
{
    shard_set *set = context;
    if (value->depth == 1) {
        set->is_in_map = value->kind == TSLI_JSON_OBJECT && tsli_json_has_key(value, "weight_map");
        set->has_map |= set->is_in_map;
    }
    if (value->depth < 2 || !set->is_in_map || value->kind == TSLI_JSON_END)
        return TSL_SUCCESS;
    if (value->depth == 2) {
        const size_t root = tsli_string_starts_with(value->key, "/");
        const char *group = tsli_arena_printf(
            &set->job->arena, "%.*s/", (int)(value->key.size - root), value->key.data + root);
        const tsl_status status = append(&set->groups, group, err);
        if (status != TSL_SUCCESS || value->kind == TSLI_JSON_ARRAY)
            return status;
    }
    if (value->kind != TSLI_JSON_STRING)
        return tsli_fail(err, TSL_ERR_CORRUPT, "a shard in its weight_map is not a file's name");
    return add_shard_name(set, value->text, err);
}

static void sort_and_drop_repeats(text_list *list)
{
    if (list->count == 0)
        return;
    qsort(list->items, list->count, sizeof *list->items, tsli_compare_c_strings);
    size_t kept = 1;
    for (size_t i = 1; i < list->count; i++) {
        if (strcmp(list->items[i], list->items[kept - 1]) != 0)
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
}

static tsl_status parse_index(shard_set *set, tsl_error *err)
{
    if (tsli_file_size(set->index) > TSL_MAX_JSON_BYTES)
        return tsli_fail(err, TSL_ERR_LIMIT, "an index may have at most %d bytes",
                         TSL_MAX_JSON_BYTES);
    tsli_buffer json = {0};
    tsl_status status = tsli_file_load(set->index, 0, tsli_file_size(set->index), &json, err);
    if (status == TSL_SUCCESS)
        status = tsli_json_walk(tsli_buffer_string(&json), visit, set, err);
    tsli_buffer_clear(&json);
    if (status != TSL_SUCCESS)
        return status;
    if (!set->has_map)
        return tsli_fail(err, TSL_ERR_CORRUPT, "it has no weight_map, so it is no index of shards");
    sort_and_drop_repeats(&set->paths);
    if (set->paths.count > TSL_MAX_SHARDS)
        return tsli_fail(err, TSL_ERR_LIMIT, "it names more than %d shards", TSL_MAX_SHARDS);
    return TSL_SUCCESS;
}

static tsl_status read_shard(shard_set *set, tsli_file *file, size_t number, tsl_error *err)
{
    tsl_reader *reader = set->job->reader;
    const char *path = tsli_file_path(file);
    tsl_status status = tsli_catalog_add_file(reader, file, err);
    if (status != TSL_SUCCESS)
        return status;
    status = tsli_file_check(file, err);
    if (status == TSL_ERR_NOT_FOUND) {
        if (!reader->settings.allow_missing_files && !reader->settings.allow_damage)
            return tsli_fail(err, status, "the shard %s is missing" TSLI_SALVAGE_ADVICE, path);
        tsli_note(&reader->settings.listener, "%s is missing, so its tensors are not listed", path);
        reader->missing_shard = path;
        return TSL_SUCCESS;
    }
    if (status != TSL_SUCCESS)
        return status;
    tsl_error cause;
    const tsli_segment bytes = tsli_segment_plain(file, 0, tsli_file_size(file));
    status = tsli_keras_read_weights(set->job, &bytes, number, &cause);
    if (status == TSL_SUCCESS)
        return TSL_SUCCESS;
    if (tsli_is_transient(status) || !reader->settings.allow_damage)
        return tsli_error_forward(err, &cause);
    reader->missing_shard = path;
    return tsli_catalog_add_flaw(reader, file, cause.message, err);
}

static int compare_group(const void *group, const void *tensor)
{
    const char *start = *(const char *const *)group;
    return strncmp(start, ((const tsl_tensor *)tensor)->name.data, strlen(start));
}

/* A group that no shard has means that some shard is from another model. */
static tsl_status check_groups(const shard_set *set, tsl_error *err)
{
    tsl_reader *reader = set->job->reader;
    tsl_status status = tsli_catalog_seal(reader, err);
    for (size_t i = 0; i < set->groups.count && status == TSL_SUCCESS; i++) {
        const char **group = &set->groups.items[i];
        if (reader->count == 0 ||
            !bsearch(group, reader->tensors, reader->count, sizeof *reader->tensors, compare_group))
            status = tsli_stored_damage(reader, set->index, err, "no shard has the tensors in %s",
                                        tsli_quote(tsli_string_of(*group)).text);
    }
    return status;
}

static tsl_status read_set(shard_set *set, tsl_error *err)
{
    tsl_reader *reader = set->job->reader;
    tsl_status status = parse_index(set, err);
    if (status != TSL_SUCCESS)
        return status;
    tsli_file **files = tsli_arena_items(&set->job->arena, set->paths.count, sizeof(tsli_file *));
    if (!files)
        return tsli_no_memory(err);
    status = tsli_pool_open_many(reader->pool, set->paths.items, set->paths.count, files, err);
    for (size_t i = 0; i < set->paths.count && status == TSL_SUCCESS; i++)
        status = read_shard(set, files[i], i, err);
    return status != TSL_SUCCESS || reader->missing_shard ? status : check_groups(set, err);
}

tsl_status tsli_keras_read_shards(tsli_keras_job *job, tsli_file *index, tsl_error *err)
{
    shard_set set = {.job = job, .index = index};
    const tsl_status status = read_set(&set, err);
    free(set.groups.items);
    free(set.paths.items);
    return status;
}

tsl_status tsli_keras_note_set(tsli_search *search, const tsli_found *found, tsl_error *err)
{
    const char *pattern = "_[0-9][0-9][0-9][0-9][0-9]" TSLI_KERAS_WEIGHTS_ENDING;
    const size_t ending = strlen("_00000" TSLI_KERAS_WEIGHTS_ENDING);
    const size_t size = strlen(found->path);
    if (size < ending || !tsli_glob_matches(pattern, tsli_string_of(found->path + size - ending)))
        return TSL_SUCCESS;
    const char *path = tsli_arena_printf(&search->arena, "%.*s" TSLI_KERAS_INDEX_ENDING,
                                         (int)(size - ending), found->path);
    tsli_file *index;
    const tsl_status status = tsli_search_try(search, path, &index, err);
    if (status == TSL_SUCCESS && index)
        tsli_note(&search->reader->settings.listener,
                  "%s is one shard of a set; open %s for all of it", found->path, path);
    return status;
}

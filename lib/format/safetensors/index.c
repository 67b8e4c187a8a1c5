/* Reading the JSON index that says which shard holds each tensor. */
#include "format/safetensors/safetensors.h"

#include "base/checked.h"
#include "base/memory.h"
#include "base/text.h"
#include "codec/json.h"
#include "io/path.h"

typedef struct mapping {
    tsl_string name;
    const char *file;
    bool found;
} mapping;

typedef enum section { SECTION_OTHER, SECTION_METADATA, SECTION_MAP } section;

typedef struct shard_index {
    tsl_reader *reader; /* Takes the metadata, unless it is NULL. */
    tsli_arena *arena;
    section section;
    bool has_map;
    mapping *map; /* Sorted by name once it is read. */
    size_t count;
    size_t capacity;
    const char **files; /* Sorted, each once. */
    size_t file_count;
    const char *open_file;
} shard_index;

static section section_of(const tsli_json_value *value)
{
    if (value->kind != TSLI_JSON_OBJECT)
        return SECTION_OTHER;
    if (tsli_json_has_key(value, "weight_map"))
        return SECTION_MAP;
    return tsli_json_has_key(value, "metadata") ? SECTION_METADATA : SECTION_OTHER;
}

/* Ends the walk at the first entry of the map. PyTorch's indexes differ only in their files. */
static tsl_status find_map(void *context, const tsli_json_value *value, tsl_error *err)
{
    (void)err;
    tsli_match *match = context;
    if (*match == TSLI_MATCH_NONE) {
        if (value->depth == 1 && section_of(value) == SECTION_MAP)
            *match = TSLI_MATCH_WEAK;
        return TSL_SUCCESS;
    }
    if (value->kind == TSLI_JSON_END || tsli_string_contains(value->text, TSLI_ST_EXTENSION))
        *match = TSLI_MATCH_FULL;
    return TSL_ERR_CANCELLED;
}

tsl_status tsli_st_probe_index(const tsli_probe *probe, tsli_match *match, tsl_error *err)
{
    uint64_t size = tsli_source_size(probe->source);
    tsli_buffer json = {0};
    tsl_status status = TSL_SUCCESS;
    bool is_object = tsli_string_starts_with(tsli_json_trim(probe->head), "{");
    *match = TSLI_MATCH_NONE;
    if (is_object && size <= TSL_MAX_JSON_BYTES)
        status = tsli_source_load(probe->source, 0, size, &json, err);
    if (status == TSL_SUCCESS && tsli_string_contains(tsli_buffer_string(&json), "weight_map") &&
        tsli_json_walk(tsli_buffer_string(&json), find_map, match, NULL) == TSL_ERR_NO_MEMORY)
        status = tsli_no_memory(err);
    tsli_buffer_clear(&json);

    tsl_string path = tsli_string_of(tsli_source_path(probe->source));
    if (*match == TSLI_MATCH_NONE && tsli_string_ends_with(path, TSLI_ST_INDEX_EXTENSION))
        *match = TSLI_MATCH_WEAK;
    return status;
}

/* A backslash counts as a separator too, since the storage may be a Windows machine's. */
static bool stays_in_folder(const char *file, size_t size)
{
    if (size == 0 || strlen(file) != size || strchr("/\\", file[0]))
        return false;
    for (const char *part = file; *part; part += strspn(part, "/\\")) {
        size_t length = strcspn(part, "/\\");
        if (length == 2 && part[0] == '.' && part[1] == '.')
            return false;
        part += length;
    }
    return true;
}

static tsl_status add_mapping(shard_index *index, const tsli_json_value *value, tsl_error *err)
{
    if (value->kind != TSLI_JSON_STRING)
        return tsli_fail(err, TSL_ERR_CORRUPT, "the shard of tensor %s is not a string",
                         tsli_quote(value->key).text);
    mapping entry = {
        .name = {tsli_arena_text(index->arena, value->key), value->key.size},
        .file = tsli_arena_text(index->arena, value->text),
    };
    if (!entry.name.data || !entry.file)
        return tsli_no_memory(err);
    if (!stays_in_folder(entry.file, value->text.size))
        return tsli_fail(err, TSL_ERR_CORRUPT,
                         "the shard %s of tensor %s is not a file inside the index's folder",
                         tsli_quote(value->text).text, tsli_quote(value->key).text);
    tsl_status status =
        tsli_grow(&index->map, &index->capacity, index->count + 1, sizeof entry, err);
    if (status == TSL_SUCCESS)
        index->map[index->count++] = entry;
    return status;
}

static tsl_status add_metadata(tsl_reader *reader, const tsli_json_value *value, tsl_error *err)
{
    /* Totals describe these very tensors, and would be stale in any copy of some of them. */
    if (value->kind == TSLI_JSON_END || value->kind == TSLI_JSON_NULL ||
        tsli_json_has_key(value, "total_size") || tsli_json_has_key(value, "total_parameters"))
        return TSL_SUCCESS;
    if (value->kind != TSLI_JSON_OBJECT && value->kind != TSLI_JSON_ARRAY)
        return tsli_catalog_add_metadata(reader, value->key, value->text, err);
    tsli_note(&reader->settings.listener, "%s: the nested metadata %s is left out", reader->path,
              tsli_quote(value->key).text);
    return TSL_SUCCESS;
}

static tsl_status visit(void *context, const tsli_json_value *value, tsl_error *err)
{
    shard_index *index = context;
    if (value->depth == 1) {
        index->section = section_of(value);
        index->has_map |= index->section == SECTION_MAP;
    }
    if (value->depth == 2 && index->section == SECTION_MAP)
        return add_mapping(index, value, err);
    if (value->depth == 2 && index->section == SECTION_METADATA && index->reader)
        return add_metadata(index->reader, value, err);
    return TSL_SUCCESS;
}

static int compare_names(const void *a, const void *b)
{
    return tsli_string_compare(((const mapping *)a)->name, ((const mapping *)b)->name);
}

static int compare_files(const void *a, const void *b)
{
    return strcmp(((const mapping *)a)->file, ((const mapping *)b)->file);
}

/* Lists the files, leaves one pointer to each in the map, and sorts that by name. */
static tsl_status arrange(shard_index *index, tsl_error *err)
{
    index->files = tsli_arena_items(index->arena, index->count, sizeof *index->files);
    if (!index->files)
        return tsli_no_memory(err);
    if (index->count == 0)
        return TSL_SUCCESS;
    qsort(index->map, index->count, sizeof *index->map, compare_files);
    for (size_t i = 0; i < index->count; i++) {
        if (i == 0 || compare_files(&index->map[i - 1], &index->map[i]) != 0)
            index->files[index->file_count++] = index->map[i].file;
        index->map[i].file = index->files[index->file_count - 1];
    }
    if (index->file_count > TSL_MAX_SHARDS)
        return tsli_fail(err, TSL_ERR_LIMIT, "it names more than %d shards", TSL_MAX_SHARDS);

    qsort(index->map, index->count, sizeof *index->map, compare_names);
    for (size_t i = 1; i < index->count; i++) {
        if (compare_names(&index->map[i - 1], &index->map[i]) == 0)
            return tsli_fail(err, TSL_ERR_CORRUPT, "it lists tensor %s twice",
                             tsli_quote(index->map[i].name).text);
    }
    return TSL_SUCCESS;
}

static tsl_status parse(tsli_source *source, shard_index *index, tsl_error *err)
{
    if (tsli_source_size(source) > TSL_MAX_JSON_BYTES)
        return tsli_fail(err, TSL_ERR_LIMIT, "an index may have at most %d bytes",
                         TSL_MAX_JSON_BYTES);
    tsli_buffer json = {0};
    tsl_status status = tsli_source_load(source, 0, tsli_source_size(source), &json, err);
    tsl_string text = tsli_buffer_string(&json);
    if (status == TSL_SUCCESS && text.size > 4 && memchr(text.data, '\0', 4))
        status = tsli_fail(err, TSL_ERR_CORRUPT, "it is UTF-16 or binary; an index is UTF-8 JSON");
    if (status == TSL_SUCCESS)
        status = tsli_json_walk(text, visit, index, err);
    tsli_buffer_clear(&json);
    if (status == TSL_SUCCESS && !index->has_map)
        return tsli_fail(err, TSL_ERR_CORRUPT,
                         "it has no weight_map, so it is no safetensors index");
    return status == TSL_SUCCESS ? arrange(index, err) : status;
}

/* Where two shards hold one name, the index chooses. A tensor that it does not list is kept. */
static bool belongs_here(void *context, tsl_string name)
{
    shard_index *index = context;
    mapping *entry =
        bsearch(&(mapping){.name = name}, index->map, index->count, sizeof *entry, compare_names);
    if (!entry)
        return true;
    if (entry->file == index->open_file) {
        entry->found = true;
        return true;
    }
    tsli_note(&index->reader->settings.listener,
              "tensor %s in %s is left out, since the index takes it from %s",
              tsli_quote(name).text, index->open_file, entry->file);
    return false;
}

static tsl_status read_shard(shard_index *index, const char *index_path, size_t shard,
                             tsl_error *err)
{
    tsl_reader *reader = index->reader;
    tsli_source *source = NULL;
    const char *path = tsli_path_beside(index->arena, index_path, index->files[shard]);
    if (!path)
        return tsli_no_memory(err);
    tsl_status status = tsli_files_open(reader->pool, path, &source, err);
    if (status == TSL_SUCCESS)
        status = tsli_catalog_add_file(reader, source, err);
    if (status == TSL_SUCCESS)
        status = tsli_source_check(source, err);
    if (status == TSL_ERR_NOT_FOUND && source) {
        tsli_note(&reader->settings.listener, "%s is missing, so its tensors are not listed", path);
        if (!reader->missing_shard)
            reader->missing_shard = tsli_source_path(source);
        return TSL_SUCCESS;
    }
    index->open_file = index->files[shard];
    return status == TSL_SUCCESS
               ? tsli_st_read_file(reader, source, shard, belongs_here, index, err)
               : status;
}

static tsl_status check_all_found(const shard_index *index, const char *index_path, tsl_error *err)
{
    tsli_source *const *shards = index->reader->files + 1;
    for (const mapping *entry = index->map; entry < index->map + index->count; entry++) {
        if (entry->found)
            continue;
        const char **file = bsearch(&entry->file, index->files, index->file_count, sizeof *file,
                                    tsli_compare_c_strings);
        if (tsli_source_errno(shards[file - index->files]) == 0)
            return tsli_fail(err, TSL_ERR_CORRUPT, "%s: tensor %s is not in its shard, %s",
                             index_path, tsli_quote(entry->name).text, entry->file);
    }
    return TSL_SUCCESS;
}

tsl_status tsli_st_read_index(tsl_reader *reader, tsli_source *source, tsl_error *err)
{
    const char *path = tsli_source_path(source);
    tsli_arena arena = {0};
    shard_index index = {.reader = reader, .arena = &arena};
    tsl_status status = parse(source, &index, err);
    status = tsli_source_blame(source, status, err);
    for (size_t shard = 0; status == TSL_SUCCESS && shard < index.file_count; shard++)
        status = read_shard(&index, path, shard, err);
    if (status == TSL_SUCCESS && index.count > 0)
        status = check_all_found(&index, path, err);
    free(index.map);
    tsli_arena_clear(&arena);
    return status;
}

tsl_status tsli_st_index_shards(const char *path, tsli_arena *arena, const char ***names,
                                size_t *count, tsl_error *err)
{
    tsli_files *files = NULL;
    tsli_source *source = NULL;
    shard_index index = {.arena = arena};
    tsl_status status = tsli_files_new(NULL, 1, false, &files, err);
    if (status == TSL_SUCCESS)
        status = tsli_files_open(files, path, &source, err);
    if (status == TSL_SUCCESS)
        status = parse(source, &index, err);
    *names = index.files;
    *count = status == TSL_SUCCESS ? index.file_count : 0;
    free(index.map);
    tsli_files_free(files);
    return status == TSL_ERR_NO_MEMORY ? status : TSL_SUCCESS;
}

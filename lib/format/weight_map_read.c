/* Opening the shards that a JSON index names, and checking that they hold what it says. */
#include "format/weight_map.h"

#include <errno.h>

#include "base/checked.h"
#include "base/memory.h"
#include "base/text.h"
#include "io/path.h"

/* Where the tensor of one entry of the map turned out to be. */
typedef struct sighting {
    bool found;                  /* In the shard that the entry names. */
    const char *found_elsewhere; /* The first other shard that holds the name, if any. */
} sighting;

typedef struct shard {
    const char *file_name;
    tsli_file *file;
    bool is_read;
    bool holds_misplaced; /* It holds a tensor that the index wrongly looks for elsewhere. */
} shard;

typedef struct shard_set {
    const tsli_shard_format *format;
    tsl_reader *reader;
    tsli_file *index;
    tsli_arena arena;
    tsli_weight_map map;
    sighting *sightings;   /* One for each entry of the map. */
    shard *shards;         /* One for each of its files. */
    const char *open_file; /* The name of the shard that is being read. */
    bool is_broken;        /* Nothing is known but the files, which were found by their names. */
} shard_set;

static shard *shard_named(const shard_set *set, const char *file_name)
{
    const char **found = bsearch(&file_name, set->map.files, set->map.file_count, sizeof *found,
                                 tsli_compare_c_strings);
    return found ? &set->shards[found - set->map.files] : NULL;
}

/* Where two shards hold one name, the index chooses. A tensor that it does not list is kept. */
static bool belongs_here(void *context, tsl_string name)
{
    shard_set *set = context;
    const tsli_mapping *entry = tsli_weight_map_find(&set->map, name);
    if (!entry) {
        if (!set->is_broken)
            tsli_note(&set->reader->settings.listener,
                      "tensor %s in %s is not in the index, but is read all the same",
                      tsli_quote(name).text, set->open_file);
        return true;
    }
    sighting *seen = &set->sightings[entry - set->map.entries];
    if (entry->file_name == set->open_file) {
        seen->found = true;
        return true;
    }
    if (!seen->found_elsewhere)
        seen->found_elsewhere = set->open_file;
    return false;
}

static bool is_misplaced_here(void *context, tsl_string name)
{
    const shard_set *set = context;
    const tsli_mapping *entry = tsli_weight_map_find(&set->map, name);
    if (!entry)
        return false;
    const sighting *seen = &set->sightings[entry - set->map.entries];
    return !seen->found && seen->found_elsewhere == set->open_file &&
           shard_named(set, entry->file_name)->is_read;
}

static tsl_status read_shard(shard_set *set, shard *s, tsli_name_filter_fn filter, tsl_error *err)
{
    tsl_reader *reader = set->reader;
    const size_t count_before = reader->count;
    tsl_error cause;
    set->open_file = s->file_name;
    tsl_status status =
        set->format->read(reader, s->file, (size_t)(s - set->shards), filter, set, &cause);
    s->is_read = status == TSL_SUCCESS;
    if (s->is_read)
        return TSL_SUCCESS;
    if (tsli_is_transient(status))
        return tsli_error_forward(err, &cause);
    if (!reader->settings.allow_damage) {
        const bool advises = strstr(cause.message, TSLI_SALVAGE_ADVICE) != NULL;
        return tsli_fail(err, status, "%s%s", cause.message, advises ? "" : TSLI_SALVAGE_ADVICE);
    }
    reader->count = count_before;
    if (!reader->missing_shard)
        reader->missing_shard = tsli_file_path(s->file);
    return tsli_catalog_add_flaw(reader, s->file, cause.message, err);
}

static tsl_status add_shard(shard_set *set, shard *s, tsl_error *err)
{
    tsl_reader *reader = set->reader;
    tsl_status status = tsli_catalog_add_file(reader, s->file, err);
    if (status != TSL_SUCCESS)
        return status;
    status = tsli_file_check(s->file, err);
    if (status != TSL_ERR_NOT_FOUND)
        return status == TSL_SUCCESS ? read_shard(set, s, belongs_here, err) : status;
    const char *path = tsli_file_path(s->file);
    tsli_note(&reader->settings.listener, "%s is missing, so its tensors are not listed", path);
    if (!reader->missing_shard)
        reader->missing_shard = path;
    return TSL_SUCCESS;
}

static tsl_status add_unlisted(tsl_reader *reader, tsl_string name, tsl_error *err)
{
    tsli_unlisted *entry = tsli_arena_alloc(&reader->arena, sizeof *entry);
    name.data = tsli_arena_text(&reader->arena, name);
    if (!entry || !name.data)
        return tsli_no_memory(err);
    *entry = (tsli_unlisted){name, reader->unlisted};
    reader->unlisted = entry;
    return TSL_SUCCESS;
}

/* Compares an entry of the map with what the shards turned out to hold. */
static tsl_status check_mapping(shard_set *set, size_t number, tsl_error *err)
{
    tsl_reader *reader = set->reader;
    const tsli_mapping *entry = &set->map.entries[number];
    const sighting *seen = &set->sightings[number];
    const shard *own = shard_named(set, entry->file_name);
    shard *other = seen->found_elsewhere ? shard_named(set, seen->found_elsewhere) : NULL;
    if (own->is_read && !seen->found) {
        if (!other || !other->is_read)
            return tsli_stored_damage(reader, set->index, err, "tensor %s is not in its shard, %s",
                                      tsli_quote(entry->name).text, entry->file_name);
        other->holds_misplaced = true;
        return tsli_stored_damage(reader, set->index, err,
                                  "tensor %s is not in its shard, %s, but in %s",
                                  tsli_quote(entry->name).text, entry->file_name, other->file_name);
    }
    if (other) {
        tsli_note(&reader->settings.listener,
                  "tensor %s in %s is left out, since the index takes it from %s",
                  tsli_quote(entry->name).text, other->file_name, entry->file_name);
    }
    if (own->is_read)
        return TSL_SUCCESS;
    if (!reader->settings.allow_damage)
        return add_unlisted(reader, entry->name, err);
    /* Listing it lets a salvage say by name what is lost. */
    tsl_error remark;
    tsli_error_set(&remark, TSL_ERR_CORRUPT, "its shard, %s, is %s", entry->file_name,
                   tsli_file_errno(own->file) != 0 ? "missing" : "damaged");
    return tsli_stored_add_failed(reader, &(tsli_stored){.name = entry->name}, &remark, err);
}

/* Takes apart the name of a shard, if it gives a count that a set can have. */
static bool split_name(const shard_set *set, const char *name, tsli_shard_name *out)
{
    return tsli_weight_map_split_shard(set->format->extension, name, out) && out->count > 0 &&
           out->count <= TSL_MAX_SHARDS;
}

/* Opens files beside the index, many at a time. The list is in the set's arena. */
static tsl_status open_files(shard_set *set, const char *const *names, size_t count,
                             tsli_file ***out, tsl_error *err)
{
    const char **paths = tsli_arena_items(&set->arena, count, sizeof *paths);
    *out = tsli_arena_items(&set->arena, count, sizeof(tsli_file *));
    if (!paths || !*out)
        return tsli_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        paths[i] = tsli_path_beside(&set->arena, tsli_file_path(set->index), names[i]);
        if (!paths[i])
            return tsli_no_memory(err);
    }
    return tsli_pool_open_many(set->reader->pool, paths, count, *out, err);
}

/* Looks for shards that are numbered like those of the index, but that it never names. */
static tsl_status find_unnamed_shards(shard_set *set, tsl_error *err)
{
    tsli_weight_map *map = &set->map;
    const size_t named = map->file_count;
    tsli_shard_name series;
    if (named == 0 || !split_name(set, map->files[0], &series) || series.count <= named)
        return TSL_SUCCESS;
    const char **names = tsli_arena_items(&set->arena, named + series.count, sizeof *names);
    if (!names)
        return tsli_no_memory(err);
    map->files = memcpy(names, map->files, named * sizeof *names);
    const char **unnamed = names + named;
    size_t count = 0;
    for (uint32_t number = 1; number <= series.count; number++) {
        const char *name = tsli_shard_sibling(&set->arena, &series, number);
        if (!name)
            return tsli_no_memory(err);
        if (!bsearch(&name, names, named, sizeof *names, tsli_compare_c_strings))
            unnamed[count++] = name;
    }

    tsli_file **files;
    tsl_status status = open_files(set, unnamed, count, &files, err);
    if (status != TSL_SUCCESS)
        return status;
    const bool salvages = set->reader->settings.allow_damage;
    for (size_t i = 0; i < count; i++) {
        tsli_file_rest(files[i]);
        if (tsli_file_errno(files[i]) == ENOENT)
            continue;
        status = tsli_stored_flaw(
            set->reader, set->index, err, "it never names the shard %s%s", unnamed[i],
            salvages ? "" : ", whose tensors are left out" TSLI_SALVAGE_ADVICE);
        if (status != TSL_SUCCESS)
            return status;
        if (salvages)
            names[map->file_count++] = unnamed[i];
    }
    qsort(names, map->file_count, sizeof *names, tsli_compare_c_strings);
    return TSL_SUCCESS;
}

/* Finds the shards that are named for the index. The count is 0 unless they form one series. */
static tsl_status find_series(shard_set *set, tsli_shard_name *series, tsl_error *err)
{
    const char *extension = set->format->extension;
    const char *path = tsli_file_path(set->index);
    const char *folder = tsli_path_folder(&set->arena, path);
    const char *single = tsli_weight_map_single_path(extension, &set->arena, path);
    *series = (tsli_shard_name){0};
    if (!folder || !single)
        return tsli_no_memory(err);
    const char **names;
    size_t count;
    tsl_status status = tsli_pool_list(set->reader->pool, folder, &set->arena, &names, &count, err);
    if (status != TSL_SUCCESS)
        return tsli_is_transient(status) ? status : TSL_SUCCESS;
    for (size_t i = 0; i < count; i++) {
        tsli_shard_name name;
        if (!split_name(set, names[i], &name) ||
            !tsli_weight_map_is_shard_of(extension, names[i], single))
            continue;
        if (series->count != 0 && series->count != name.count) {
            series->count = 0;
            break;
        }
        *series = name;
    }
    return TSL_SUCCESS;
}

/* Each shard describes its own tensors, so a salvage can do without an index that is broken. */
static tsl_status replace_broken(shard_set *set, const tsl_error *cause, tsl_error *err)
{
    tsli_shard_name series;
    tsl_status status = find_series(set, &series, err);
    if (status != TSL_SUCCESS)
        return status;
    if (series.count == 0)
        return tsli_error_forward(err, cause);
    if (!set->reader->settings.allow_damage)
        return tsli_fail(err, cause->status, "%s" TSLI_SALVAGE_ADVICE, cause->message);

    tsli_weight_map *map = &set->map;
    set->is_broken = true;
    map->count = 0;
    map->file_count = series.count;
    map->files = tsli_arena_items(&set->arena, series.count, sizeof *map->files);
    if (!map->files)
        return tsli_no_memory(err);
    for (uint32_t i = 0; i < series.count; i++) {
        map->files[i] = tsli_shard_sibling(&set->arena, &series, i + 1);
        if (!map->files[i])
            return tsli_no_memory(err);
    }
    return tsli_catalog_add_flaw(set->reader, set->index, cause->message, err);
}

static tsl_status read_shards(shard_set *set, tsl_error *err)
{
    /* Few enough that what is preloaded is still in the cache when it is needed. */
    enum { PRELOADED_AT_ONCE = 256 };
    const size_t count = set->map.file_count;
    set->shards = tsli_arena_items(&set->arena, count, sizeof *set->shards);
    set->sightings = tsli_arena_items(&set->arena, set->map.count, sizeof *set->sightings);
    if (!set->shards || !set->sightings)
        return tsli_no_memory(err);
    tsli_file **files;
    tsl_status status = open_files(set, set->map.files, count, &files, err);
    if (status != TSL_SUCCESS)
        return status;

    for (size_t i = 0; i < count; i++) {
        if (set->format->preload && i % PRELOADED_AT_ONCE == 0)
            set->format->preload(files + i, TSLI_MIN(count - i, PRELOADED_AT_ONCE));
        set->shards[i] = (shard){.file_name = set->map.files[i], .file = files[i]};
        if ((status = add_shard(set, &set->shards[i], err)) != TSL_SUCCESS)
            return status;
    }
    for (size_t i = 0; i < set->map.count; i++) {
        if ((status = check_mapping(set, i, err)) != TSL_SUCCESS)
            return status;
    }
    for (size_t i = 0; i < count; i++) {
        if (!set->shards[i].holds_misplaced)
            continue;
        if ((status = read_shard(set, &set->shards[i], is_misplaced_here, err)) != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

static tsl_status list_shards(shard_set *set, tsl_error *err)
{
    tsl_error cause;
    tsl_status status =
        tsli_weight_map_parse(set->index, &set->arena, set->reader, &set->map, &cause);
    if (tsli_in_file(set->index, status, &cause) == TSL_SUCCESS)
        return find_unnamed_shards(set, err);
    if (status == TSL_ERR_CORRUPT)
        return replace_broken(set, &cause, err);
    return tsli_error_forward(err, &cause);
}

tsl_status tsli_weight_map_read(const tsli_shard_format *format, tsl_reader *reader,
                                tsli_file *index, tsl_error *err)
{
    shard_set set = {.format = format, .reader = reader, .index = index};
    tsl_status status = list_shards(&set, err);
    if (status == TSL_SUCCESS)
        status = read_shards(&set, err);
    free(set.map.entries);
    tsli_arena_clear(&set.arena);
    return status;
}

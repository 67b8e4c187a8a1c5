/* Finding TensorFlow's checkpoints.
 *
 * A V2 checkpoint goes by a prefix, and a sharded V1 checkpoint by a pattern. A training folder has
 * a state file that names its latest step, and a SavedModel keeps its variables in a subfolder. */
#include "format/tensorflow/discover.h"

#include <errno.h>

#include "base/text.h"
#include "format/tensorflow/names.h"
#include "format/tensorflow/state.h"
#include "io/path.h"

#define SAVED_MODEL_GRAPH "saved_model.pb"
#define SAVED_MODEL_PREFIX "variables/variables"
#define META_GRAPH_SUFFIX ".meta"

/* A copy of `text` without `ending`, if it has that. NULL if memory runs out. */
static char *without(tsli_arena *arena, tsl_string text, const char *ending)
{
    if (tsli_string_ends_with(text, ending))
        text.size -= strlen(ending);
    return tsli_arena_text(arena, text);
}

/* V2 prefixes */

/* Sets `out` if the prefix has an index. A NULL prefix means that memory ran out. */
static tsl_status try_prefix(tsli_search *search, const char *prefix, tsli_found *out,
                             tsl_error *err)
{
    tsli_file *index;
    search->tried = prefix ? tsli_v2_index_path(&search->arena, prefix) : NULL;
    tsl_status status = tsli_search_try(search, search->tried, &index, err);
    if (index)
        *out = tsli_found_of(tsli_format_of(TSL_FORMAT_TF_V2), index);
    return status;
}

/* An index wins over a file at its prefix, as in TensorFlow, but the file may be the newer. */
static tsl_status note_hidden_by_index(tsli_search *search, const char *prefix, const char *index,
                                       tsl_error *err)
{
    tsli_file *file;
    tsl_status status = tsli_search_open(search, prefix, &file, err);
    if (status != TSL_SUCCESS)
        return status;
    if (tsli_file_errno(file) == 0) {
        tsli_identified what;
        status = tsli_identify(file, &what, err);
        if (status != TSL_SUCCESS)
            return status;
        tsli_file_rest(file);
        if (what.match == TSLI_MATCH_FULL)
            tsli_note(&search->reader->settings.listener,
                      "%s is ambiguous: using %s, and not the %s file of that name; rename the "
                      "file to open it",
                      prefix, index, what.format->name);
    }
    /* From a server, this note would cost a round trip for each format that has such sets. */
    if (tsli_file_is_remote(file))
        return TSL_SUCCESS;
    return tsli_search_note_hidden_set(search, prefix, index, err);
}

/*
 * A signed URL is good for one file, and a bucket that may not be listed refuses every key that it
 * lacks. So a server's refusal of the index counts only if nothing is at the path itself.
 */
static tsl_status doubt_refused_index(tsli_search *search, const char *path, tsli_found *out,
                                      tsl_error *err)
{
    tsli_file *file;
    const tsl_status status = tsli_search_open(search, path, &file, err);
    if (status == TSL_SUCCESS && tsli_file_errno(file) != ENOENT)
        *out = (tsli_found){0};
    return status;
}

static bool is_data_file(const char *path, tsli_shard_name *name)
{
    return tsli_shard_name_parse(path, name) && tsli_string_ends_with(name->base, TSLI_DATA_SUFFIX);
}

static tsl_status claim_prefix(tsli_search *search, const char *path, tsli_found *out,
                               tsl_error *err)
{
    tsli_file *index;
    search->tried = tsli_v2_index_path(&search->arena, path);
    tsl_status status = tsli_search_try_with(search, search->tried, path, &index, err);
    if (status != TSL_SUCCESS)
        return status;
    if (index)
        *out = tsli_found_of(tsli_format_of(TSL_FORMAT_TF_V2), index);
    if (index && tsli_file_is_remote(index) && tsli_file_errno(index) != 0)
        return tsli_file_errno(index) == EACCES ? doubt_refused_index(search, path, out, err)
                                                : TSL_SUCCESS;
    if (index)
        return note_hidden_by_index(search, path, out->path, err);

    /* A data file has no header, so its first tensor could look like any format. */
    tsli_shard_name name;
    if (!is_data_file(path, &name))
        return TSL_SUCCESS;
    status = try_prefix(search, without(&search->arena, name.base, TSLI_DATA_SUFFIX), out, err);
    if (status != TSL_SUCCESS || out->format)
        return status;
    return tsli_fail(err, TSL_ERR_NOT_FOUND, "%s cannot be read without its index: %s is missing",
                     path, search->tried);
}

/* State files */

static bool is_state_file(const tsli_identified *what)
{
    const tsl_string head = {what->head, what->head_size};
    if (what->match == TSLI_MATCH_FULL)
        return false;
    if (tsli_state_recognise(head))
        return true;
    return strcmp(tsli_path_name(tsli_file_path(what->file)), TSLI_STATE_FILE) == 0 &&
           tsli_state_may_be_damaged(head);
}

static tsl_status read_latest(tsli_search *search, tsli_file *file, const char **latest,
                              tsl_error *err)
{
    tsli_state state;
    tsl_status status = tsli_state_load(file, &search->arena, &state, err);
    tsli_file_rest(file);
    *latest = state.latest;
    if (status == TSL_SUCCESS && (!state.latest || !*state.latest))
        return tsli_fail(err, TSL_ERR_CORRUPT, "it has no model_checkpoint_path");
    return status;
}

static bool is_forbidden(const tsli_found *found)
{
    return found->file && tsli_file_errno(found->file) == EACCES;
}

/*
 * Whether a path lies in a folder that we may not enter, as another user's home is. A file that is
 * known to be there, and merely cannot be read, is never swapped for another.
 */
static tsl_status is_out_of_reach(tsli_search *search, const char *path, bool *is_out,
                                  tsl_error *err)
{
    tsli_file *folder;
    tsl_status status =
        tsli_search_open(search, tsli_path_beside(&search->arena, path, "."), &folder, err);
    *is_out = status == TSL_SUCCESS && tsli_file_errno(folder) == EACCES;
    return status;
}

/* The last component of a path, which may have been written on Windows. */
static const char *name_in_state(const char *path)
{
    const char *name = tsli_path_name(path);
    const char *backslash = strrchr(name, '\\');
    return backslash ? backslash + 1 : name;
}

/*
 * The state file of a folder that was moved, perhaps from Windows, still names the old place, so
 * look beside it. If nothing is there either, `before` and `out` stand: the result of the old
 * place.
 */
static tsl_status follow_moved(tsli_search *search, const char *state_path, const char *latest,
                               tsl_status before, tsli_found *out, tsl_error *err)
{
    const char *name = name_in_state(latest);
    if (name == latest || !*name)
        return before;
    tsli_found moved;
    const char *beside = tsli_path_beside(&search->arena, state_path, name);
    tsl_status status = tsli_search_follow(search, beside, &moved, err);
    if (status != TSL_SUCCESS)
        return status == TSL_ERR_NOT_FOUND ? before : status;
    if (!is_forbidden(&moved))
        tsli_note(&search->reader->settings.listener, "%s names %s, which %s; using %s", state_path,
                  latest, before == TSL_SUCCESS ? "cannot be opened" : "is not there", beside);
    *out = moved;
    return TSL_SUCCESS;
}

static tsl_status follow_state_file(tsli_search *search, tsli_file *file, tsli_found *out,
                                    tsl_error *err)
{
    const char *path = tsli_file_path(file);
    const char *latest;
    tsl_status status = read_latest(search, file, &latest, err);
    if (status != TSL_SUCCESS)
        return tsli_in_file(file, status, err);
    const bool is_absolute = *latest == '/';
    const char *target = is_absolute ? latest : tsli_path_beside(&search->arena, path, latest);
    status = tsli_search_follow(search, target, out, err);
    bool was_moved = status == TSL_ERR_NOT_FOUND;
    if (status == TSL_SUCCESS && is_forbidden(out) && is_absolute)
        status = is_out_of_reach(search, latest, &was_moved, err);
    if (was_moved)
        status = follow_moved(search, path, latest, status, out, err);
    return tsli_add_context(err, status, "%s names %s", path,
                            tsli_quote(tsli_string_of(latest)).text);
}

/* Other programs name a file `checkpoint` too, so its content decides whether it is followed. */
static tsl_status claim_training_folder(tsli_search *search, const char *folder, tsli_found *out,
                                        tsl_error *err)
{
    tsli_file *file;
    tsli_identified what;
    tsl_status status = tsli_search_try(
        search, tsli_path_join(&search->arena, folder, TSLI_STATE_FILE), &file, err);
    if (!file)
        return status;
    status = tsli_identify(file, &what, err);
    if (status != TSL_SUCCESS)
        return status;
    /* Following what a failed download left in its place gives the error that explains it. */
    if (is_state_file(&what) || (what.foreign && tsli_file_placeholder(file)))
        return follow_state_file(search, file, out, err);
    if (what.match != TSLI_MATCH_FULL)
        tsli_note(&search->reader->settings.listener,
                  "%s is not TensorFlow's state file, and is not followed", tsli_file_path(file));
    return TSL_SUCCESS;
}

/* Leaves `out` empty if the folder has no state file. A damaged one must not hide its steps. */
static tsl_status load_state(tsli_search *search, const char *folder, tsli_state *out,
                             tsl_error *err)
{
    tsli_file *file;
    tsli_identified what;
    tsl_status status = tsli_search_try(
        search, tsli_path_join(&search->arena, folder, TSLI_STATE_FILE), &file, err);
    if (!file || (status = tsli_identify(file, &what, err)) != TSL_SUCCESS || !is_state_file(&what))
        return status;
    tsl_error cause;
    status = tsli_state_load(file, &search->arena, out, &cause);
    if (tsli_is_transient(status))
        return tsli_error_forward(err, &cause);
    if (status != TSL_SUCCESS) {
        *out = (tsli_state){0};
        tsli_note(&search->reader->settings.listener, "%s is not followed: %s",
                  tsli_file_path(file), cause.message);
    }
    return TSL_SUCCESS;
}

static tsl_status list_steps(tsli_search *search, const char *folder, tsli_listed_step **out,
                             size_t *count, tsl_error *err)
{
    tsli_state state = {0};
    const tsl_status status = load_state(search, folder, &state, err);
    if (status != TSL_SUCCESS || !state.latest)
        return status;
    if (!(*out = tsli_arena_items(&search->arena, state.path_count + 1, sizeof **out)))
        return tsli_no_memory(err);
    for (size_t i = 0; i <= state.path_count; i++) {
        const char *entry = i == 0 ? state.latest : state.paths[i - 1];
        const char *path = *entry == '/' ? entry : tsli_path_join(&search->arena, folder, entry);
        if (!path)
            return tsli_no_memory(err);
        (*out)[i] = (tsli_listed_step){path, name_in_state(entry)};
    }
    *count = state.path_count + 1;
    return TSL_SUCCESS;
}

/* SavedModels and graphs */

static tsl_status claim_saved_model(tsli_search *search, const char *folder, tsli_found *out,
                                    tsl_error *err)
{
    tsli_arena *arena = &search->arena;
    tsl_status status =
        try_prefix(search, tsli_path_join(arena, folder, SAVED_MODEL_PREFIX), out, err);
    if (status != TSL_SUCCESS || out->format)
        return status;
    tsli_file *graph;
    status = tsli_search_try(search, tsli_path_join(arena, folder, SAVED_MODEL_GRAPH), &graph, err);
    if (!graph)
        return status;
    return tsli_fail(err, TSL_ERR_NOT_FOUND, "%s is a SavedModel with no variables: %s is missing",
                     folder, search->tried);
}

static tsl_status claim_folder(tsli_search *search, const char *folder, tsli_found *out,
                               tsl_error *err)
{
    tsl_status status = claim_training_folder(search, folder, out, err);
    if (status != TSL_SUCCESS || out->format)
        return status;
    return claim_saved_model(search, folder, out, err);
}

/* A graph means the checkpoint that was saved with it, and a state file the latest checkpoint. */
static tsl_status claim_file(tsli_search *search, const tsli_identified *what, tsli_found *out,
                             tsl_error *err)
{
    tsli_arena *arena = &search->arena;
    const char *path = tsli_file_path(what->file);
    const tsl_string text = tsli_string_of(path);
    if (tsli_string_starts_with(tsli_string_of(tsli_path_name(path)), SAVED_MODEL_GRAPH))
        return tsli_search_follow(search, tsli_path_beside(arena, path, SAVED_MODEL_PREFIX), out,
                                  err);
    if (tsli_string_ends_with(text, META_GRAPH_SUFFIX))
        return tsli_search_follow(search, without(arena, text, META_GRAPH_SUFFIX), out, err);
    return is_state_file(what) ? follow_state_file(search, what->file, out, err) : TSL_SUCCESS;
}

/* A SavedModel's graph names its variables too, which matters to whoever renames them. */
static tsl_status look_for_saved_model(tsli_search *search, const tsli_found *found, tsl_error *err)
{
    (void)found;
    const char *prefix = search->reader->path;
    if (strcmp(tsli_path_name(prefix), tsli_path_name(SAVED_MODEL_PREFIX)) != 0)
        return TSL_SUCCESS;
    /* Only the file system knows "..", so do without it where the prefix spells out its folder. */
    const char *path;
    if (tsli_string_ends_with(tsli_string_of(prefix), SAVED_MODEL_PREFIX))
        path = tsli_arena_printf(&search->arena, "%.*s" SAVED_MODEL_GRAPH,
                                 (int)(strlen(prefix) - strlen(SAVED_MODEL_PREFIX)), prefix);
    else
        path = tsli_path_beside(&search->arena, prefix, "../" SAVED_MODEL_GRAPH);
    tsli_file *graph;
    tsl_status status = tsli_search_try(search, path, &graph, err);
    if (graph)
        tsli_file_rest(graph);
    search->reader->in_saved_model = graph != NULL;
    return status;
}

static tsli_role v2_role_of(const char *name)
{
    const tsl_string text = tsli_string_of(name);
    tsli_shard_name shard;
    /* TensorFlow writes each file under a ".tempstate" name first. */
    if (tsli_string_contains(text, ".tempstate") || tsli_string_ends_with(text, META_GRAPH_SUFFIX))
        return TSLI_ROLE_EXTRA;
    if (is_data_file(name, &shard))
        return TSLI_ROLE_DATA;
    return tsli_string_ends_with(text, TSLI_INDEX_SUFFIX) ? TSLI_ROLE_MAIN : TSLI_ROLE_NONE;
}

static char *v2_checkpoint_name(tsli_arena *arena, const char *name)
{
    return without(arena, tsli_string_of(name), TSLI_INDEX_SUFFIX);
}

static const char *const v2_usual_names[] = {"model.ckpt.index", "variables.index", NULL};

/* State files and graphs can lead to V1 checkpoints too, but need to be claimed only once. */
const tsli_finding tsli_v2_finding = {
    .claim_path = claim_prefix,
    .claim_file = claim_file,
    .claim_folder = claim_folder,
    .usual_names = v2_usual_names,
    .role_of = v2_role_of,
    .checkpoint_name = v2_checkpoint_name,
    .list_steps = list_steps,
    .look_around = look_for_saved_model,
};

/* V1 shards */

/* Finds every shard of the set that one of them, or their pattern, names. Some may be missing. */
static tsl_status find_shards(tsli_search *search, const tsli_shard_name *name, tsli_found *out,
                              tsl_error *err)
{
    tsli_arena *arena = &search->arena;
    const uint32_t count = name->count;
    if (count > TSL_MAX_SHARDS)
        return tsli_fail(err, TSL_ERR_LIMIT, "%s has %" PRIu32 " shards, above the limit of %d",
                         tsli_quote(name->base).text, count, TSL_MAX_SHARDS);
    const char *base = tsli_arena_text(arena, name->base);
    const char *pattern = base ? tsli_v1_pattern(arena, base, count) : NULL;
    tsli_file **set = tsli_arena_items(arena, count, sizeof(tsli_file *));
    const char **paths = tsli_arena_items(arena, count, sizeof *paths);
    if (!pattern || !set || !paths)
        return tsli_no_memory(err);
    for (uint32_t i = 0; i < count; i++) {
        paths[i] = tsli_v1_shard_path(arena, base, i, count);
        if (!paths[i])
            return tsli_no_memory(err);
    }
    tsl_status status = tsli_pool_open_many(search->reader->pool, paths, count, set, err);
    if (status != TSL_SUCCESS)
        return status;
    bool has_any = false;
    for (uint32_t i = 0; i < count; i++)
        has_any |= tsli_file_errno(set[i]) != ENOENT;
    if (!has_any)
        return tsli_fail(err, TSL_ERR_NOT_FOUND, "there is no checkpoint at %s: no file matches it",
                         pattern);
    *out = (tsli_found){
        .format = tsli_format_of(TSL_FORMAT_TF_V1), .path = pattern, .set = set, .set_size = count};
    return TSL_SUCCESS;
}

static tsl_status claim_pattern(tsli_search *search, const char *path, tsli_found *out,
                                tsl_error *err)
{
    tsli_shard_name name;
    if (!tsli_shard_name_parse(path, &name) || !name.is_pattern)
        return TSL_SUCCESS;
    return find_shards(search, &name, out, err);
}

static tsl_status gather_shards(tsli_search *search, tsli_found *found, tsl_error *err)
{
    tsli_shard_name name;
    if (!tsli_shard_name_parse(found->path, &name))
        return TSL_SUCCESS;
    return find_shards(search, &name, found, err);
}

static tsli_role v1_role_of(const char *name)
{
    tsli_shard_name shard;
    return tsli_shard_name_parse(name, &shard) ? TSLI_ROLE_MAIN : TSLI_ROLE_NONE;
}

static char *v1_checkpoint_name(tsli_arena *arena, const char *name)
{
    tsli_shard_name shard;
    if (!tsli_shard_name_parse(name, &shard))
        return tsli_arena_text(arena, tsli_string_of(name));
    const char *base = tsli_arena_text(arena, shard.base);
    return base ? tsli_v1_pattern(arena, base, shard.count) : NULL;
}

const tsli_finding tsli_v1_finding = {
    .claim_missing = claim_pattern,
    .role_of = v1_role_of,
    .checkpoint_name = v1_checkpoint_name,
    .gather = gather_shards,
    .joins_any_files = true,
};

/* Looking for Orbax's markers, and for the items of a step. */
#include "format/zarr/orbax/folder.h"

#include <errno.h>
#include <stdlib.h>

#include <tensorslice/limits.h>

#include "base/checked.h"
#include "base/text.h"
#include "format/zarr/document.h"
#include "format/zarr/store.h"
#include "io/path.h"

/* With more subfolders than this, a folder that nothing marks as a step is not taken for one. */
enum { MOST_UNMARKED_ITEMS = 32 };

static const char *const marker_names[TSLI_ORBAX_MARKER_COUNT] = {
    [TSLI_ORBAX_TREE] = "_METADATA",
    [TSLI_ORBAX_MANIFEST] = "manifest.ocdbt",
    [TSLI_ORBAX_SUB_MANIFEST] = "ocdbt.process_0/manifest.ocdbt",
    [TSLI_ORBAX_STRINGS] = "_strings.json",
    [TSLI_ORBAX_AGGREGATE] = "checkpoint",
    [TSLI_ORBAX_STEP] = "_CHECKPOINT_METADATA",
    [TSLI_ORBAX_COMMIT] = "commit_success.txt",
};

bool tsli_orbax_is_marker(const char *name)
{
    return strcmp(name, marker_names[TSLI_ORBAX_TREE]) == 0 ||
           strcmp(name, marker_names[TSLI_ORBAX_MANIFEST]) == 0 ||
           strcmp(name, marker_names[TSLI_ORBAX_STEP]) == 0;
}

bool tsli_orbax_is_temporary(const char *name)
{
    return strstr(name, ".orbax-checkpoint-tmp") != NULL;
}

bool tsli_orbax_has(const tsli_orbax_folder *folder, tsli_orbax_marker marker)
{
    return tsli_file_errno(folder->files[marker]) == 0;
}

bool tsli_orbax_is_item(const tsli_orbax_folder *folder)
{
    return tsli_orbax_has(folder, TSLI_ORBAX_TREE) || tsli_orbax_has(folder, TSLI_ORBAX_MANIFEST) ||
           tsli_orbax_has(folder, TSLI_ORBAX_SUB_MANIFEST) || folder->has_aggregate;
}

/* An aggregate is a msgpack map that is not empty. No text starts with such a byte. */
static tsl_status look_at_aggregate(tsli_orbax_folder *folder, tsl_error *err)
{
    enum { MAP_OF_1 = 0x81, MAP_OF_15 = 0x8f, LONG_MAP = 0xde, LONGER_MAP = 0xdf };
    tsli_file *file = folder->files[TSLI_ORBAX_AGGREGATE];
    if (!tsli_orbax_has(folder, TSLI_ORBAX_AGGREGATE) || tsli_file_size(file) == 0)
        return TSL_SUCCESS;
    uint8_t first = 0;
    const tsl_status status = tsli_file_read(file, 0, &first, 1, err);
    folder->has_aggregate =
        (first >= MAP_OF_1 && first <= MAP_OF_15) || first == LONG_MAP || first == LONGER_MAP;
    return status;
}

tsl_status tsli_orbax_look(tsli_pool *pool, const char *path, tsli_arena *arena,
                           tsli_orbax_folder *out, tsl_error *err)
{
    const char *paths[TSLI_ORBAX_MARKER_COUNT];
    *out = (tsli_orbax_folder){.path = path};
    for (size_t i = 0; i < TSLI_COUNT_OF(paths); i++) {
        if (!path || !(paths[i] = tsli_path_join(arena, path, marker_names[i])))
            return tsli_no_memory(err);
    }
    const tsl_status status =
        tsli_pool_open_many(pool, paths, TSLI_COUNT_OF(paths), out->files, err);
    if (status != TSL_SUCCESS)
        return status;
    for (size_t i = 0; i < TSLI_COUNT_OF(paths); i++) {
        const int error = tsli_file_errno(out->files[i]);
        if (error != 0 && error != ENOENT && error != EISDIR && error != ELOOP &&
            error != ENAMETOOLONG)
            return tsli_file_check(out->files[i], err);
    }
    return look_at_aggregate(out, err);
}

/* The names that a step's items may have. */
typedef struct candidates {
    const char **names;
    size_t count;
    const tsli_document *handlers; /* What saved each item, if the step says. */
} candidates;

static tsl_status list_candidates(tsli_pool *pool, const tsli_orbax_folder *step, tsli_arena *arena,
                                  candidates *out, tsl_error *err)
{
    static const char *usual[] = {"default", "items", "params", "pytree", "state"};
    const bool is_marked = tsli_orbax_has(step, TSLI_ORBAX_STEP);
    const tsli_document *description = NULL;
    tsl_status status =
        is_marked ? tsli_document_load(step->files[TSLI_ORBAX_STEP], arena, &description, err)
                  : TSL_SUCCESS;
    if (status != TSL_SUCCESS)
        return status;
    out->handlers =
        tsli_document_first(tsli_document_get(description, "item_handlers"), TSLI_JSON_OBJECT);

    status = tsli_pool_list(pool, step->path, arena, &out->names, &out->count, err);
    if (!is_marked && (status == TSL_ERR_NOT_FOUND || status == TSL_ERR_UNSUPPORTED ||
                       out->count > MOST_UNMARKED_ITEMS)) {
        out->count = 0;
        return TSL_SUCCESS;
    }
    if (status != TSL_ERR_UNSUPPORTED)
        return status;
    if (!out->handlers) {
        out->names = usual;
        out->count = TSLI_COUNT_OF(usual);
        return TSL_SUCCESS;
    }
    const size_t count = tsli_document_count(tsli_document_get(description, "item_handlers"));
    if (!(out->names = tsli_arena_items(arena, count, sizeof *out->names)))
        return tsli_no_memory(err);
    for (const tsli_document *handler = out->handlers; handler; handler = handler->next)
        out->names[out->count++] = handler->key.data;
    qsort(out->names, out->count, sizeof *out->names, tsli_compare_c_strings);
    return TSL_SUCCESS;
}

static bool may_be_item(const char *name)
{
    return !tsli_orbax_is_marker(name) && strcmp(name, marker_names[TSLI_ORBAX_COMMIT]) != 0 &&
           !tsli_orbax_is_temporary(name) && tsli_zarr_stays_inside(tsli_string_of(name));
}

static int compare_with_item(const void *name, const void *item)
{
    return strcmp(name, ((const tsli_orbax_folder *)item)->name);
}

/* A lost item would otherwise go unnoticed, and even change the names of the other's tensors. */
static tsl_status check_none_lost(const tsli_orbax_folder *step, const tsli_document *handler,
                                  const tsli_orbax_folder *items, size_t count, tsl_error *err)
{
    for (; handler; handler = handler->next) {
        const char *class = tsli_document_text(handler);
        const bool is_tree = strstr(class, ".PyTree") || strstr(class, ".StandardCheckpoint");
        if (is_tree && !bsearch(handler->key.data, items, count, sizeof *items, compare_with_item))
            return tsli_fail(err, TSL_ERR_NOT_FOUND,
                             "%s lists the item %s, which is missing; name another item's folder",
                             tsli_file_path(step->files[TSLI_ORBAX_STEP]),
                             tsli_quote(handler->key).text);
    }
    return TSL_SUCCESS;
}

tsl_status tsli_orbax_items(tsli_pool *pool, const tsli_orbax_folder *step, tsli_arena *arena,
                            tsli_orbax_folder **items, size_t *count, tsl_error *err)
{
    *count = 0;
    if (tsli_orbax_is_item(step)) {
        *count = 1;
        *items = tsli_arena_copy(arena, step, sizeof *step);
        return *items ? TSL_SUCCESS : tsli_no_memory(err);
    }
    candidates found = {0};
    tsl_status status = list_candidates(pool, step, arena, &found, err);
    if (status != TSL_SUCCESS)
        return status;
    size_t most = 0;
    for (size_t i = 0; i < found.count; i++)
        most += may_be_item(found.names[i]);
    if (most > TSL_MAX_ORBAX_ITEMS)
        return tsli_fail(err, TSL_ERR_LIMIT, "%s has more than the limit of %d items", step->path,
                         TSL_MAX_ORBAX_ITEMS);
    if (!(*items = tsli_arena_items(arena, most + 1, sizeof **items)))
        return tsli_no_memory(err);
    for (size_t i = 0; i < found.count; i++) {
        const char *name = found.names[i];
        if (!may_be_item(name))
            continue;
        tsli_orbax_folder *item = &(*items)[*count];
        status = tsli_orbax_look(pool, tsli_path_join(arena, step->path, name), arena, item, err);
        if (status != TSL_SUCCESS)
            return status;
        item->name = name;
        /* In an unmarked folder, a step of its own is another checkpoint, and no item. */
        *count += tsli_orbax_is_item(item) &&
                  (tsli_orbax_has(step, TSLI_ORBAX_STEP) || !tsli_orbax_has(item, TSLI_ORBAX_STEP));
    }
    return check_none_lost(step, found.handlers, *items, *count, err);
}

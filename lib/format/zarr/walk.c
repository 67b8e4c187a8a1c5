/*
 * Searching a folder for arrays, one level at a time so that a storage can be asked about many
 * folders at once. An array is known by the name of its metadata, and its folder is never listed.
 */
#include <sys/stat.h>

#include <tensorslice/limits.h>

#include "base/checked.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "base/text.h"
#include "format/zarr/nodes.h"
#include "io/path.h"

enum { GLANCE_DEPTH = 3, GLANCE_ENTRIES = 256 };

/* An entry of a folder. Only looking at it shows whether it is an array, a folder or a file. */
typedef struct entry {
    tsli_zarr_node node;
    const struct entry *parent;
    const char *path;
    const char **names; /* What it holds, if it is a folder but not an array. */
    size_t name_count;
    dev_t device; /* These two are 0 unless it is a local folder. */
    ino_t inode;
} entry;

typedef struct walk {
    const tsli_zarr_store *store;
    tsli_zarr_reach reach;
    tsli_arena *arena;
    bool is_local;
    entry **entries; /* All so far, level after level. */
    size_t count;
    size_t capacity;
    size_t level_start;
} walk;

static tsl_status check_no_cycle(entry *e, tsl_error *err)
{
    struct stat info;
    if (stat(e->path, &info) != 0)
        return TSL_SUCCESS;
    e->device = info.st_dev;
    e->inode = info.st_ino;
    for (const entry *above = e->parent; above; above = above->parent) {
        if (above->device == e->device && above->inode == e->inode)
            return tsli_fail(err, TSL_ERR_CORRUPT, "%s is a link back to %s, which holds it",
                             e->path, above->path);
    }
    return TSL_SUCCESS;
}

static tsl_status visit(void *context, size_t index, tsl_error *err)
{
    const walk *w = context;
    entry *e = w->entries[w->level_start + index];
    tsl_status status = tsli_zarr_node_look(w->store, &e->node, err);
    if (status != TSL_SUCCESS || e->node.is_array)
        return status;
    status =
        tsli_pool_list(w->store->pool, e->path, &e->node.arena, &e->names, &e->name_count, err);
    if (status == TSL_ERR_NOT_FOUND)
        return TSL_SUCCESS; /* It is a file. */
    return status == TSL_SUCCESS && w->is_local ? check_no_cycle(e, err) : status;
}

static tsl_status add_entry(walk *w, const entry *parent, const char *name, tsl_error *err)
{
    /* The first entry is the folder itself. */
    if (w->count > TSL_MAX_SHARDS)
        return tsli_fail(err, TSL_ERR_LIMIT,
                         "%s has more than the limit of %d files and folders outside its arrays",
                         w->store->folder, TSL_MAX_SHARDS);
    entry *e = tsli_arena_items(w->arena, 1, sizeof *e);
    if (!e)
        return tsli_no_memory(err);
    e->parent = parent;
    e->path = parent ? tsli_path_join(w->arena, parent->path, name) : w->store->folder;
    e->node.prefix = parent ? tsli_arena_printf(w->arena, "%s%s/", parent->node.prefix, name) : "";
    if (!e->path || !e->node.prefix)
        return tsli_no_memory(err);
    const tsl_status status =
        tsli_grow(&w->entries, &w->capacity, w->count + 1, sizeof(entry *), err);
    if (status == TSL_SUCCESS)
        w->entries[w->count++] = e;
    return status;
}

static bool may_be_node(const char *name)
{
    static const char *const others[] = {".zgroup", ".zattrs", ".zmetadata", "zarr.json", ".git"};
    for (size_t i = 0; i < TSLI_COUNT_OF(others); i++) {
        if (strcmp(name, others[i]) == 0)
            return false;
    }
    return tsli_zarr_stays_inside(tsli_string_of(name));
}

static tsl_status add_children(walk *w, const entry *e, tsl_error *err)
{
    for (size_t i = 0; i < e->name_count; i++) {
        const char *name = e->names[i];
        /* As plain Zarr, its lost chunks would be read as fill values. */
        if (e->parent && (strcmp(name, "_METADATA") == 0 || strcmp(name, "manifest.ocdbt") == 0 ||
                          strcmp(name, "_CHECKPOINT_METADATA") == 0))
            return tsli_fail(err, TSL_ERR_NOT_FOUND,
                             "%s is not a checkpoint, but holds the Orbax checkpoint %s; name that",
                             w->store->folder, e->path);
        if (!may_be_node(name) || (w->reach == TSLI_ZARR_GLANCE && w->count >= GLANCE_ENTRIES))
            continue;
        const tsl_status status = add_entry(w, e, name, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

/* Moves the level's arrays to `out`, and makes the next level of what its folders hold. */
static tsl_status descend(walk *w, tsli_zarr_nodes *out, tsl_error *err)
{
    for (const size_t end = w->count; w->level_start < end; w->level_start++) {
        entry *e = w->entries[w->level_start];
        const tsl_status status = e->node.is_array
                                      ? tsli_zarr_nodes_append(out, e->node.prefix, err)
                                      : add_children(w, e, err);
        if (status != TSL_SUCCESS)
            return status;
        if (e->node.is_array)
            out->list[out->count - 1] = e->node;
        else
            tsli_zarr_node_clear(&e->node);
        e->node = (tsli_zarr_node){0};
    }
    return TSL_SUCCESS;
}

static tsl_status walk_levels(walk *w, tsli_zarr_nodes *out, tsl_error *err)
{
    tsli_file *root;
    tsl_status status = tsli_pool_open(w->store->pool, w->store->folder, &root, err);
    if (status != TSL_SUCCESS)
        return status;
    w->is_local = tsli_file_is_local(root);
    status = add_entry(w, NULL, "", err);
    for (int depth = 0; status == TSL_SUCCESS && w->level_start < w->count; depth++) {
        if (w->reach == TSLI_ZARR_GLANCE && (depth > GLANCE_DEPTH || out->count > 0))
            break;
        if (depth > TSL_MAX_ZARR_DEPTH)
            return tsli_fail(err, TSL_ERR_LIMIT, "the folders in %s nest more than %d deep",
                             w->store->folder, TSL_MAX_ZARR_DEPTH);
        status = tsli_run_tasks(1, 0, w->count - w->level_start, visit, w, err);
        if (status != TSL_SUCCESS)
            return status;
        status = descend(w, out, err);
    }
    return status;
}

tsl_status tsli_zarr_nodes_find(const tsli_zarr_store *store, tsli_zarr_reach reach,
                                tsli_arena *arena, tsli_zarr_nodes *out, tsl_error *err)
{
    walk w = {.store = store, .reach = reach, .arena = arena};
    const tsl_status status = walk_levels(&w, out, err);
    for (size_t i = w.level_start; i < w.count; i++)
        tsli_zarr_node_clear(&w.entries[i]->node);
    free(w.entries);
    return status;
}

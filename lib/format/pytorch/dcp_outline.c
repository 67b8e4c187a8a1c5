/*
 * The outline of a Distributed Checkpoint: its entries, nested as they were before it was saved.
 *
 * PyTorch records only the steps to each entry, and so forgets integer keys, tuples and empty
 * dicts. Where that would matter, we also write the whole outline, with names for the entries.
 */
#include <search.h>

#include "base/checked.h"
#include "base/memory.h"
#include "base/text.h"
#include "format/pytorch/dcp.h"
#include "format/pytorch/plain.h"

/* An entry and its item. */
typedef struct named_item {
    const tsli_dcp_path *path;
    tsli_item item;
    bool is_used;     /* Our own outline has named it. */
    bool is_disputed; /* A note has said that the ranks differ. */
} named_item;

/* A dict, a list or an entry, while the outline grows. */
typedef struct branch {
    const struct branch *parent;
    tsli_dcp_step step;
    const tsli_item *item; /* NULL for a container. */
    bool is_list;
    size_t count; /* A list's includes its gaps. */
    struct branch *newest;
    struct branch *older;
} branch;

typedef struct builder {
    const tsl_reader *reader;
    tsl_reader *owner;
    tsli_arena scratch;
    tsli_pool *pool;    /* For decompressed values. The owner frees it. */
    named_item *leaves; /* One for each name, in the metadata's order. */
    size_t count;
    void *leaves_by_name;
    void *branches;
    uint64_t gaps;        /* In all lists so far. */
    size_t leaves_left;   /* To be placed after this one. Each may fill a gap. */
    uint64_t value_bytes; /* Of the values read so far, which all stay in memory. */
} builder;

/* Entries */

static void free_pool(void *pool)
{
    tsli_pool_free(pool);
}

static tsl_status read_archive(builder *self, tsli_dcp_range *range, tsli_item *out, tsl_error *err)
{
    if (!range)
        return tsli_fail(err, TSL_ERR_CORRUPT, "it is stored nowhere");
    tsli_file_range archive;
    tsl_status status =
        tsli_dcp_archive(range, self->reader->settings.memory_budget, &self->pool, &archive, err);
    if (status != TSL_SUCCESS)
        return status;
    if (archive.size > TSL_MAX_METADATA_BYTES - self->value_bytes)
        return tsli_fail(err, TSL_ERR_LIMIT,
                         "its %" PRIu64 " bytes take the values past the limit of %d in all",
                         archive.size, TSL_MAX_METADATA_BYTES);
    self->value_bytes += archive.size;
    tsli_item *item;
    if ((status = tsli_torch_outline_of_range(self->owner, archive, &item, err)) != TSL_SUCCESS)
        return status;
    char *bytes = tsli_arena_alloc(&self->owner->arena, (size_t)archive.size);
    if (!bytes)
        return tsli_no_memory(err);
    *out = *item;
    out->saved = (tsl_string){bytes, (size_t)archive.size};
    return tsli_file_read(archive.file, archive.offset, bytes, (size_t)archive.size, err);
}

/* Someone who accepts the loss of tensors accepts that of a value. */
static tsl_status read_value(builder *self, tsl_string name, tsli_dcp_range *range, tsli_item *out,
                             tsl_error *err)
{
    tsl_error cause;
    tsl_status status = read_archive(self, range, out, &cause);
    if (status == TSL_SUCCESS)
        return TSL_SUCCESS;
    if (tsli_is_transient(status))
        return tsli_error_forward(err, &cause);
    const tsli_settings *settings = &self->reader->settings;
    if (settings->allow_damage || (settings->allow_missing_files && status == TSL_ERR_NOT_FOUND)) {
        *out = (tsli_item){.kind = TSLI_ITEM_LEFT_OUT, .was = "missing or damaged"};
        return TSL_SUCCESS;
    }
    tsli_in_file(range ? range->segment.file : self->reader->files[0], status, &cause);
    return tsli_fail(err, status, "the value %s: %s" TSLI_SALVAGE_ADVICE, tsli_quote(name).text,
                     cause.message);
}

static int compare_leaves(const void *a, const void *b)
{
    return tsli_string_compare(((const named_item *)a)->path->name,
                               ((const named_item *)b)->path->name);
}

static tsl_status compare_stored(const tsli_segment *a, const tsli_segment *b, bool *equal,
                                 tsl_error *err)
{
    char first[4096], second[sizeof first];
    *equal = a->size == b->size;
    for (uint64_t at = 0; *equal && at < a->size; at += sizeof first) {
        const size_t size = (size_t)TSLI_MIN(a->size - at, sizeof first);
        tsl_status status = tsli_file_read(a->file, a->offset + at, first, size, err);
        if (status != TSL_SUCCESS)
            return status;
        if ((status = tsli_file_read(b->file, b->offset + at, second, size, err)) != TSL_SUCCESS)
            return status;
        *equal = memcmp(first, second, size) == 0;
    }
    return TSL_SUCCESS;
}

/* A rank may save a value of its own, such as its place in the data, which a copy would lose. */
static tsl_status note_difference(builder *self, named_item *kept, const tsli_dcp_path *other,
                                  tsl_error *err)
{
    if (kept->is_disputed || !kept->path->value || !other->value)
        return TSL_SUCCESS;
    bool equal;
    tsl_error cause;
    tsl_status status =
        compare_stored(&kept->path->value->segment, &other->value->segment, &equal, &cause);
    if (tsli_is_transient(status))
        return tsli_error_forward(err, &cause);
    kept->is_disputed = status == TSL_SUCCESS && !equal;
    if (kept->is_disputed)
        tsli_note(&self->reader->settings.listener,
                  "the ranks of %s saved different values for %s; only the first is kept",
                  self->reader->path, tsli_quote(other->name).text);
    return TSL_SUCCESS;
}

/* Of the ranks that list a name the first counts, unless its value was left out as lost. */
static tsl_status add_leaf(builder *self, const tsli_dcp_path *path, tsl_error *err)
{
    named_item *fresh = &self->leaves[self->count];
    fresh->path = path;
    named_item **found = tsearch(fresh, &self->leaves_by_name, compare_leaves);
    if (!found)
        return tsli_no_memory(err);
    if (*found == fresh)
        self->count++;
    else if ((*found)->item.kind != TSLI_ITEM_LEFT_OUT || (*found)->item.saved.size > 0)
        return note_difference(self, *found, path, err);
    (*found)->path = path;
    if (path->is_value)
        return read_value(self, path->name, path->value, &(*found)->item, err);
    (*found)->item = (tsli_item){.kind = TSLI_ITEM_TENSOR, .text = path->name};
    return TSL_SUCCESS;
}

/* Nesting by our own outline */

/* Puts the entries in the place of their names. Gives NULL if the names do not fit the entries. */
static tsl_status fill_in(builder *self, const tsli_item *form, size_t *used, const tsli_item **out,
                          tsl_error *err)
{
    *out = NULL;
    if (form->kind == TSLI_ITEM_TEXT) {
        const named_item key = {.path = &(tsli_dcp_path){.name = form->text}};
        named_item *const *found = tfind(&key, &self->leaves_by_name, compare_leaves);
        if (found && !(*found)->is_used) {
            (*found)->is_used = true;
            ++*used;
            *out = &(*found)->item;
        }
        return TSL_SUCCESS;
    }
    if (!tsli_item_is_container(form))
        return TSL_SUCCESS;
    tsli_item *copy = tsli_arena_copy(&self->owner->arena, form, sizeof *form);
    tsli_entry *entries = tsli_arena_items(&self->owner->arena, form->count, sizeof *entries);
    if (!copy || !entries)
        return tsli_no_memory(err);
    copy->entries = entries;
    copy->saved = (tsl_string){0};
    for (size_t i = 0; i < form->count; i++) {
        entries[i].key = form->entries[i].key;
        tsl_status status = fill_in(self, form->entries[i].item, used, &entries[i].item, err);
        if (status != TSL_SUCCESS || !entries[i].item)
            return status;
    }
    *out = copy;
    return TSL_SUCCESS;
}

/* Gives NULL if another program has changed the entries since we wrote the outline. */
static tsl_status nest_by_outline(builder *self, tsli_dcp_range *range, const tsli_item **out,
                                  tsl_error *err)
{
    tsli_item form;
    size_t used = 0;
    tsl_status status = read_value(self, tsli_string_of(TSLI_DCP_OUTLINE), range, &form, err);
    if (status != TSL_SUCCESS)
        return status;
    status = fill_in(self, &form, &used, out, err);
    if (used < self->count)
        *out = NULL;
    return status;
}

/* Nesting by steps */

static int compare_branches(const void *left, const void *right)
{
    const branch *a = left;
    const branch *b = right;
    if (a->parent != b->parent)
        return TSLI_COMPARE((uintptr_t)a->parent, (uintptr_t)b->parent);
    return tsli_string_compare(a->step.key, b->step.key);
}

static tsl_status add_branch(builder *self, branch *parent, tsli_dcp_step step, branch **out,
                             tsl_error *err)
{
    const branch key = {.parent = parent, .step = step, .older = parent->newest};
    branch *const *found = tfind(&key, &self->branches, compare_branches);
    if (found) {
        *out = *found;
        return TSL_SUCCESS;
    }
    *out = tsli_arena_copy(&self->scratch, &key, sizeof key);
    if (!*out || !tsearch(*out, &self->branches, compare_branches))
        return tsli_no_memory(err);
    parent->newest = *out;
    const size_t count =
        parent->is_list ? TSLI_MAX(parent->count, (size_t)step.position + 1) : parent->count + 1;
    self->gaps = self->gaps + (count - parent->count) - 1;
    if (self->gaps > TSL_MAX_DCP_LIST_GAPS + self->leaves_left)
        return tsli_fail(err, TSL_ERR_LIMIT, "its lists would have over the limit of %d gaps",
                         TSL_MAX_DCP_LIST_GAPS);
    parent->count = count;
    return TSL_SUCCESS;
}

static tsl_status place_leaf(builder *self, branch *root, const named_item *entry, tsl_error *err)
{
    const tsli_dcp_path *path = entry->path;
    const tsli_dcp_step whole = {path->name, -1};
    const tsli_dcp_step *steps = path->step_count > 0 ? path->steps : &whole;
    if (path->step_count > TSL_MAX_DCP_DEPTH)
        return tsli_fail(err, TSL_ERR_LIMIT, "it is nested deeper than the limit of %d",
                         TSL_MAX_DCP_DEPTH);
    branch *at = root;
    for (size_t i = 0; i < TSLI_MAX(path->step_count, 1); i++) {
        const bool is_position = steps[i].position >= 0;
        if (at->item || (at->newest && at->is_list != is_position))
            return tsli_fail(err, TSL_ERR_CORRUPT, "another entry is in the way of its steps");
        at->is_list = is_position;
        tsl_status status = add_branch(self, at, steps[i], &at, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    if (at->item || at->newest)
        return tsli_fail(err, TSL_ERR_CORRUPT, "other entries have its place");
    at->item = &entry->item;
    return TSL_SUCCESS;
}

static tsl_status make_item(builder *self, const branch *at, const tsli_item **out, tsl_error *err)
{
    static const tsli_item none = {.kind = TSLI_ITEM_NONE};
    if ((*out = at->item))
        return TSL_SUCCESS;
    tsli_arena *arena = &self->owner->arena;
    tsli_item *item = tsli_arena_alloc(arena, sizeof *item);
    tsli_entry *entries = tsli_arena_items(arena, at->count, sizeof *entries);
    if (!item || !entries)
        return tsli_no_memory(err);
    *item = (tsli_item){.kind = at->is_list ? TSLI_ITEM_LIST : TSLI_ITEM_DICT,
                        .entries = entries,
                        .count = at->count};
    for (size_t i = 0; i < at->count; i++)
        entries[i].item = &none;
    size_t left = at->count;
    for (const branch *child = at->newest; child; child = child->older) {
        tsli_entry *entry = &entries[at->is_list ? (size_t)child->step.position : --left];
        const tsli_item key = {.kind = TSLI_ITEM_TEXT, .text = child->step.key};
        if (!at->is_list && !(entry->key = tsli_arena_copy(arena, &key, sizeof key)))
            return tsli_no_memory(err);
        tsl_status status = make_item(self, child, &entry->item, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    *out = item;
    return TSL_SUCCESS;
}

static tsl_status nest_by_steps(builder *self, const tsli_item **out, tsl_error *err)
{
    branch root = {0};
    for (size_t i = 0; i < self->count; i++) {
        self->leaves_left = self->count - 1 - i;
        tsl_status status = place_leaf(self, &root, &self->leaves[i], err);
        if (status != TSL_SUCCESS)
            return tsli_add_context(err, status, "%s: entry %s", self->reader->path,
                                    tsli_quote(self->leaves[i].path->name).text);
    }
    return make_item(self, &root, out, err);
}

static tsl_status build(builder *self, const tsli_dcp *dcp, const tsli_item **out, tsl_error *err)
{
    self->leaves = tsli_arena_items(&self->owner->arena, dcp->path_count, sizeof *self->leaves);
    if (!self->leaves)
        return tsli_no_memory(err);
    tsl_status status;
    for (const tsli_dcp_path *path = dcp->paths; path; path = path->next) {
        if ((status = add_leaf(self, path, err)) != TSL_SUCCESS)
            return status;
    }
    if (dcp->outline && (status = nest_by_outline(self, dcp->outline, out, err)) != TSL_SUCCESS)
        return status;
    return *out ? TSL_SUCCESS : nest_by_steps(self, out, err);
}

tsl_status tsli_dcp_read_outline(const tsl_reader *reader, tsl_reader *owner, const tsli_item **out,
                                 tsl_error *err)
{
    *out = NULL;
    if (!reader->format_data)
        return TSL_SUCCESS;
    builder self = {.reader = reader, .owner = owner};
    tsl_status status = tsli_pool_new(NULL, 1, false, &self.pool, err);
    if (status != TSL_SUCCESS)
        return status;
    if ((status = tsli_catalog_own(owner, free_pool, self.pool, err)) != TSL_SUCCESS)
        return status;
    status = build(&self, reader->format_data, out, err);
    tsli_arena_tree_free(self.leaves_by_name);
    tsli_arena_tree_free(self.branches);
    tsli_arena_clear(&self.scratch);
    return status;
}

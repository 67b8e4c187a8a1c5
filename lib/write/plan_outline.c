/* Fitting the outlines of a write's inputs (catalog/outline.h) to the tensors that it writes.
 *
 * Names decide: the steps that lead to a tensor always spell its name, whatever renamed it. A dict
 * or a list moves with its tensors, and takes its plain values along. If it has lost all of its
 * tensors, it goes.
 *
 * Each input's outline is first surveyed, to learn what became of its tensors. Its items are then
 * put in one new tree, from which the result is built. */
#include "write/plan.h"

#include <search.h>

#include "base/checked.h"
#include "base/memory.h"
#include "base/text.h"
#include "catalog/outline.h"

/* An item of an input's outline. */
typedef struct branch {
    const tsli_item *item;
    const tsli_item *key; /* In a list, its position. */
    const struct branch *parent;
    const tsl_reader *input;
    tsl_string name;         /* A container's ends in a dot, unless it is the root. */
    struct branch *children; /* One for each entry; NULL if it is taken as a whole. */
    size_t sequence;         /* Keeps a dict in its order. */
    size_t first, end;       /* Its range of the survivors. */
    bool had_tensors;
    bool owns_tensors; /* Some survivor came from this input, and not from a namesake in another. */
    tsl_string new_name; /* While it waits to be placed by name. */
    struct branch *next; /* In that queue. */
} branch;

/* A tensor of an input's outline that is being written. */
typedef struct survivor {
    branch *leaf;
    const tsl_tensor *tensor;
} survivor;

/* An item of the new tree. */
typedef struct spot {
    struct spot *parent;
    const tsli_item *key;
    const tsli_item *item; /* A container's gives only its type. */
    const branch *from;    /* NULL for a tensor that no outline had. */
    const tsl_tensor *tensor;
    tsl_string name; /* Of a container, as a branch's. Other spots have NULL data. */
    size_t sequence;
    bool has_new_keys;
    size_t count;
    struct spot *children, *sibling;
} spot;

/* A key that a rename changed. */
typedef struct new_key {
    const tsli_item *before, *after;
} new_key;

typedef struct fitting {
    tsli_plan *plan;
    tsli_arena *arena;
    tsl_error *err;
    tsli_buffer text;
    size_t sequence;

    const tsl_tensor **by_origin; /* The planned tensors that have one, sorted by its name. */
    size_t origin_count;
    survivor *survivors;
    size_t survivor_count, survivor_capacity;
    bool *is_placed;        /* For each planned tensor. */
    const branch **leaf_of; /* For each planned tensor; may be NULL. */

    spot *root;
    branch *waiting, **waiting_end;
    void *by_key, *by_name;         /* Search trees of all spots, and of containers. */
    void *state_keys, *tensor_keys; /* Search trees of new keys. */

    tsli_name_list orphaned, unheld, left_out, made_plain, disputed, holes;
} fitting;

static const tsli_item none = {.kind = TSLI_ITEM_NONE};
static const tsli_item empty_dict = {.kind = TSLI_ITEM_DICT};

/* Names */

static bool starts_with(tsl_string text, tsl_string start)
{
    return text.size >= start.size && tsli_string_equal((tsl_string){text.data, start.size}, start);
}

static tsl_string after(tsl_string text, size_t size)
{
    size = TSLI_MIN(size, text.size);
    return (tsl_string){text.data + size, text.size - size};
}

static tsl_string without_dot(tsl_string name)
{
    name.size -= tsli_string_ends_with(name, ".");
    return name;
}

/* Gives `start`, an entry's step and `ending`, in the arena. */
static tsl_status join(fitting *self, tsl_string start, const tsli_entry *entry, size_t position,
                       const char *ending, tsl_string *out)
{
    tsli_buffer *text = &self->text;
    text->size = 0;
    tsl_status status = tsli_buffer_append(text, start.data, start.size, self->err);
    if (status != TSL_SUCCESS)
        return status;
    if ((status = tsli_entry_step(entry, position, text, self->err)) != TSL_SUCCESS)
        return status;
    if ((status = tsli_buffer_append(text, ending, strlen(ending), self->err)) != TSL_SUCCESS)
        return status;
    *out = (tsl_string){tsli_arena_text(self->arena, tsli_buffer_string(text)), text->size};
    return out->data ? TSL_SUCCESS : tsli_no_memory(self->err);
}

static void list_name(tsli_name_list *list, tsl_string name, const char *kind)
{
    tsli_name_list_add_named(list, name.size > 0 ? without_dot(name) : (tsl_string){0}, kind);
}

/* Surveying an input */

static int compare_origins(const void *a, const void *b)
{
    return tsli_string_compare((*(const tsl_tensor *const *)a)->origin->name,
                               (*(const tsl_tensor *const *)b)->origin->name);
}

/*
 * The planned tensor that an input's tensor has become, or NULL. After a merge it may be another
 * input's tensor of that name. If it was copied, the copy that kept the name is preferred.
 */
static const tsl_tensor *follow(const fitting *self, const tsl_reader *input, tsl_string name)
{
    size_t low = 0;
    for (size_t high = self->origin_count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (tsli_string_compare(self->by_origin[middle]->origin->name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    const tsl_tensor *best = NULL;
    for (int best_score = -1; low < self->origin_count; low++) {
        const tsl_tensor *tensor = self->by_origin[low];
        if (!tsli_string_equal(tensor->origin->name, name))
            break;
        const int score =
            2 * (tensor->origin->reader == input) + tsli_string_equal(tensor->name, name);
        if (score > best_score) {
            best = tensor;
            best_score = score;
        }
    }
    return best;
}

static bool is_listed_tensor(const tsli_item *item)
{
    return item->kind == TSLI_ITEM_TENSOR && !item->tensor;
}

static bool holds_tensors(const tsli_item *item)
{
    for (size_t i = 0; i < item->count; i++)
        if (holds_tensors(item->entries[i].item))
            return true;
    return is_listed_tensor(item);
}

/* Dicts can be merged key by key, but a list of plain values means something only as a whole. */
static bool is_taken_apart(const tsli_item *item)
{
    return tsli_item_is_container(item) && item->saved.size == 0 &&
           (item->kind == TSLI_ITEM_DICT || holds_tensors(item));
}

static tsl_status survey_tensor(fitting *self, branch *leaf)
{
    leaf->name = leaf->item->text;
    leaf->had_tensors = true;
    const tsl_tensor *tensor = follow(self, leaf->input, leaf->name);
    if (!tensor)
        return TSL_SUCCESS;
    tsl_status status = tsli_grow(&self->survivors, &self->survivor_capacity,
                                  self->survivor_count + 1, sizeof(survivor), self->err);
    if (status != TSL_SUCCESS)
        return status;
    self->survivors[self->survivor_count++] = (survivor){leaf, tensor};
    leaf->end = self->survivor_count;
    leaf->owns_tensors = tensor->origin->reader == leaf->input;
    const branch **known = &self->leaf_of[tensor - self->plan->planned->tensors];
    if (!*known || leaf->owns_tensors)
        *known = leaf;
    return TSL_SUCCESS;
}

static const tsli_item *new_item(fitting *self, tsli_item item)
{
    return tsli_arena_copy(self->arena, &item, sizeof item);
}

/* Completes a branch that has its item, key, parent, input and name. */
static tsl_status survey(fitting *self, branch *at)
{
    const tsli_item *item = at->item;
    at->sequence = self->sequence++;
    at->first = at->end = self->survivor_count;
    if (is_listed_tensor(item))
        return survey_tensor(self, at);
    if (!is_taken_apart(item))
        return TSL_SUCCESS;
    if (!(at->children = tsli_arena_items(self->arena, item->count + 1, sizeof(branch))))
        return tsli_no_memory(self->err);
    for (size_t i = 0; i < item->count; i++) {
        const tsli_entry *entry = &item->entries[i];
        branch *child = &at->children[i];
        *child = (branch){.item = entry->item, .key = entry->key, .parent = at, .input = at->input};
        if (!child->key)
            child->key =
                new_item(self, (tsli_item){.kind = TSLI_ITEM_INTEGER, .integer = (int64_t)i});
        if (!child->key)
            return tsli_no_memory(self->err);
        tsl_status status =
            join(self, at->name, entry, i, is_taken_apart(entry->item) ? "." : "", &child->name);
        if (status != TSL_SUCCESS)
            return status;
        if ((status = survey(self, child)) != TSL_SUCCESS)
            return status;
        at->had_tensors |= child->had_tensors;
        at->owns_tensors |= child->owns_tensors;
    }
    at->end = self->survivor_count;
    return TSL_SUCCESS;
}

/* Lists the largest parts of a branch that never held a tensor, passing over `except`. */
static void list_plain_values(const branch *at, const branch *except, tsli_name_list *list)
{
    const bool says_nothing = at->item->kind == TSLI_ITEM_NONE ||
                              (tsli_item_is_container(at->item) && at->item->count == 0);
    if (at == except || says_nothing)
        return;
    if (!at->had_tensors && (at->parent || !at->children)) {
        list_name(list, at->name, NULL);
        return;
    }
    for (size_t i = 0; at->children && i < at->item->count; i++)
        list_plain_values(&at->children[i], except, list);
}

/* Following containers */

static size_t count_starting(const fitting *self, const branch *at, tsl_string start)
{
    size_t count = 0;
    for (size_t i = at->first; i < at->end; i++)
        count += starts_with(self->survivors[i].tensor->name, start);
    return count;
}

/*
 * Gives the name of a container now. It stays at `expected` while any of its tensors does, and has
 * moved if they all have one new start. False if they have scattered, or none is left.
 */
static bool find_new_name(const fitting *self, const branch *at, tsl_string expected,
                          tsl_string *out)
{
    *out = expected;
    if (!at->had_tensors || count_starting(self, at, expected) > 0)
        return true;
    for (size_t i = at->first; i < at->end; i++) {
        const tsl_string rest = after(self->survivors[i].leaf->name, at->name.size);
        const tsl_string name = self->survivors[i].tensor->name;
        if (name.size < rest.size || !tsli_string_equal(after(name, name.size - rest.size), rest))
            continue;
        *out = (tsl_string){name.data, name.size - rest.size};
        if (out->size == 0 || tsli_string_ends_with(*out, "."))
            return count_starting(self, at, *out) == at->end - at->first;
    }
    return false;
}

/* Keeping only 'model.*' and stripping that start asks for the model's dict, with nothing else. */
static branch *find_new_root(const fitting *self, branch *root)
{
    for (branch *at = root; at->children && root->end > root->first;) {
        branch *child = at->children;
        while (child->first == child->end)
            child++;
        tsl_string name;
        if (!child->children || child->end != root->end)
            break;
        if (find_new_name(self, child, child->name, &name))
            return name.size == 0 ? child : root;
        at = child;
    }
    return root;
}

/* The new tree */

static int compare_keys(const void *left, const void *right)
{
    const spot *a = left, *b = right;
    if (a->parent != b->parent)
        return TSLI_COMPARE((uintptr_t)a->parent, (uintptr_t)b->parent);
    return tsli_item_compare(a->key, b->key);
}

static int compare_names(const void *a, const void *b)
{
    return tsli_string_compare(((const spot *)a)->name, ((const spot *)b)->name);
}

static int compare_old_keys(const void *a, const void *b)
{
    return tsli_item_compare(((const new_key *)a)->before, ((const new_key *)b)->before);
}

static spot *container_named(const fitting *self, tsl_string name)
{
    spot *const *found = tfind(&(spot){.name = name}, &self->by_name, compare_names);
    return found ? *found : NULL;
}

/* Whether a plain value lies beside tensors that are its own input's. */
static bool has_own_tensors(const branch *at)
{
    while (at->parent && !at->had_tensors)
        at = at->parent;
    return at->owns_tensors;
}

static bool is_plain(const spot *at)
{
    return !at->tensor && !at->name.data;
}

/* Decides between two spots with one key. What stays is in `held`. */
static tsl_status settle(fitting *self, spot *held, const spot *added)
{
    if (held->name.data && added->name.data)
        return TSL_SUCCESS;
    bool replaces;
    if (is_plain(held) && is_plain(added)) {
        replaces = has_own_tensors(added->from) && !has_own_tensors(held->from);
        if (tsli_item_compare(held->item, added->item) != 0) {
            const branch *winner = replaces ? added->from : held->from;
            list_name(&self->disputed, winner->name, winner->input->path);
        }
    } else if (held->item->kind == TSLI_ITEM_NONE || added->item->kind == TSLI_ITEM_NONE) {
        /* In a list, None holds the place of what another input has. */
        replaces = held->item->kind == TSLI_ITEM_NONE;
    } else {
        const spot *named = is_plain(added) ? held : added;
        const tsl_string name = named->tensor ? named->tensor->name : without_dot(named->name);
        return tsli_fail(self->err, TSL_ERR_CONFLICT,
                         "%s cannot hold %s, since a value that is not a tensor has the same name",
                         self->plan->output->path, tsli_quote(name).text);
    }
    if (replaces) {
        spot *sibling = held->sibling;
        *held = *added;
        held->sibling = sibling;
    }
    return TSL_SUCCESS;
}

/* Puts a spot in its parent, and gives the one that then has its key. */
static tsl_status add_spot(fitting *self, spot added, spot **out)
{
    spot *fresh = tsli_arena_copy(self->arena, &added, sizeof added);
    spot **found = fresh ? tsearch(fresh, &self->by_key, compare_keys) : NULL;
    if (!found)
        return tsli_no_memory(self->err);
    *out = *found;
    if (*out == fresh) {
        fresh->sibling = added.parent->children;
        added.parent->children = fresh;
        added.parent->count++;
    } else {
        tsl_status status = settle(self, *out, &added);
        if (status != TSL_SUCCESS)
            return status;
    }
    if (added.tensor)
        self->is_placed[added.tensor - self->plan->planned->tensors] = true;
    if (added.name.data && !tsearch(*out, &self->by_name, compare_names))
        return tsli_no_memory(self->err);
    return TSL_SUCCESS;
}

static void place_later(fitting *self, branch *at, tsl_string new_name)
{
    at->new_name = new_name;
    *self->waiting_end = at;
    self->waiting_end = &at->next;
}

/* For a container that is gone: some of those within it may have moved, and so live on. */
static void dissolve(fitting *self, const branch *at)
{
    for (size_t i = 0; i < at->item->count; i++) {
        branch *child = &at->children[i];
        tsl_string name;
        if (!child->had_tensors)
            list_plain_values(child, NULL, &self->orphaned);
        else if (child->children && find_new_name(self, child, child->name, &name))
            place_later(self, child, name);
        else if (child->children)
            dissolve(self, child);
    }
}

static tsl_status place_children(fitting *self, const branch *at, spot *into);

static tsl_status place_container(fitting *self, branch *at, size_t position, spot added)
{
    spot *into = added.parent;
    tsl_string expected;
    tsl_status status =
        join(self, into->name, &at->parent->item->entries[position], position, ".", &expected);
    if (status != TSL_SUCCESS)
        return status;
    if (!find_new_name(self, at, expected, &added.name)) {
        dissolve(self, at);
        return TSL_SUCCESS;
    }
    if (!tsli_string_equal(added.name, expected)) {
        place_later(self, at, added.name);
        return TSL_SUCCESS;
    }
    status = add_spot(self, added, &into);
    return status == TSL_SUCCESS ? place_children(self, at, into) : status;
}

/* A tensor keeps its key if the rest of its name is as it was. Others are placed at the end. */
static tsl_status place_tensor(fitting *self, const branch *leaf, spot added)
{
    if (leaf->first == leaf->end)
        return TSL_SUCCESS;
    added.tensor = self->survivors[leaf->first].tensor;
    const tsl_string name = added.tensor->name, start = added.parent->name;
    if (self->is_placed[added.tensor - self->plan->planned->tensors] || !starts_with(name, start) ||
        !tsli_string_equal(after(name, start.size), after(leaf->name, leaf->parent->name.size)))
        return TSL_SUCCESS;
    spot *placed;
    return add_spot(self, added, &placed);
}

static tsl_status place_children(fitting *self, const branch *at, spot *into)
{
    for (size_t i = 0; i < at->item->count; i++) {
        branch *child = &at->children[i];
        const spot added = {.parent = into,
                            .key = child->key,
                            .item = child->item,
                            .from = child,
                            .sequence = child->sequence};
        spot *placed;
        const tsl_status status = child->children      ? place_container(self, child, i, added)
                                  : child->had_tensors ? place_tensor(self, child, added)
                                                       : add_spot(self, added, &placed);
        if (status != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

static bool parse_position(tsl_string text, int64_t *out)
{
    enum { MOST_DIGITS = 18 };
    if (text.size == 0 || text.size > MOST_DIGITS || (text.size > 1 && text.data[0] == '0'))
        return false;
    *out = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] < '0' || text.data[i] > '9')
            return false;
        *out = *out * 10 + (text.data[i] - '0');
    }
    return true;
}

static bool has_integer_keys(const tsli_item *container)
{
    return container->kind != TSLI_ITEM_DICT ||
           (container->count > 0 && container->entries[0].key->kind == TSLI_ITEM_INTEGER);
}

static bool is_text(const tsli_item *item, const char *text)
{
    return item && item->kind == TSLI_ITEM_TEXT &&
           tsli_string_equal(item->text, tsli_string_of(text));
}

static tsl_status record_new_key(fitting *self, const spot *added)
{
    const branch *from = added->from;
    if (!from || !from->key || from->key->kind != TSLI_ITEM_TEXT ||
        (!added->tensor && !is_text(added->parent->key, "state")))
        return TSL_SUCCESS;
    const new_key *change =
        tsli_arena_copy(self->arena, &(new_key){from->key, added->key}, sizeof *change);
    void **tree = added->tensor ? &self->tensor_keys : &self->state_keys;
    return change && tsearch(change, tree, compare_old_keys) ? TSL_SUCCESS
                                                             : tsli_no_memory(self->err);
}

/* Puts a spot in the deepest container that starts its name. The rest of the name is its key. */
static tsl_status place_by_name(fitting *self, spot added, tsl_string name, spot **out)
{
    for (size_t size = name.size; size > 0 && !added.parent; size--)
        if (name.data[size - 1] == '.')
            added.parent = container_named(self, (tsl_string){name.data, size});
    if (!added.parent)
        added.parent = self->root;
    tsli_item key = {.kind = TSLI_ITEM_TEXT, .text = after(name, added.parent->name.size)};
    int64_t position;
    if (has_integer_keys(added.parent->item) && parse_position(key.text, &position))
        key = (tsli_item){.kind = TSLI_ITEM_INTEGER, .integer = position};
    if (!(added.key = new_item(self, key)))
        return tsli_no_memory(self->err);
    added.parent->has_new_keys = true;
    tsl_status status = record_new_key(self, &added);
    return status == TSL_SUCCESS ? add_spot(self, added, out) : status;
}

/* Those that stayed are all in the tree by now, so those that moved can find them. */
static tsl_status place_moved_containers(fitting *self)
{
    for (const branch *at = self->waiting; at; at = at->next) {
        spot *into = self->root;
        const spot added = {
            .item = at->item, .from = at, .name = at->new_name, .sequence = at->sequence};
        tsl_status status = TSL_SUCCESS;
        if (at->new_name.size > 0 && !(into = container_named(self, at->new_name)))
            status = place_by_name(self, added, without_dot(at->new_name), &into);
        if (status != TSL_SUCCESS)
            return status;
        if ((status = place_children(self, at, into)) != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

static tsl_status place_other_tensors(fitting *self)
{
    static const tsli_item plain_tensor = {.kind = TSLI_ITEM_TENSOR};
    const tsl_reader *planned = self->plan->planned;
    for (size_t i = 0; i < planned->count; i++) {
        if (self->is_placed[i])
            continue;
        const branch *leaf = self->leaf_of[i];
        const spot added = {.item = leaf ? leaf->item : &plain_tensor,
                            .from = leaf,
                            .tensor = &planned->tensors[i],
                            .sequence = leaf ? leaf->sequence : self->sequence++};
        spot *placed;
        tsl_status status = place_by_name(self, added, added.tensor->name, &placed);
        if (status != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

/* Building the result */

static void list_changes(fitting *self, const tsli_item *item, tsl_string name)
{
    if (item->kind == TSLI_ITEM_LEFT_OUT)
        list_name(&self->left_out, name, item->was);
    else if (item->was)
        list_name(&self->made_plain, name, item->was);
}

/* An optimizer's groups may list their parameters by name, and must follow a rename of those. */
static const tsli_item *renamed(const fitting *self, const tsli_item *list_key,
                                const tsli_item *item)
{
    void *const *tree = is_text(list_key, "params")        ? &self->state_keys
                        : is_text(list_key, "param_names") ? &self->tensor_keys
                                                           : NULL;
    new_key *const *found = tree ? tfind(&(new_key){item, NULL}, tree, compare_old_keys) : NULL;
    return found ? (*found)->after : item;
}

/* Copies a plain value without what is left out of it. Gives NULL if that is all of it. */
static tsl_status copy_plain(fitting *self, const tsli_entry *entry, const branch *from,
                             const tsli_item **out)
{
    const tsli_item *item = *out = entry->item;
    if (item->saved.size > 0 && from->input->format == self->plan->output->format->id)
        return TSL_SUCCESS;
    list_changes(self, item, from->name);
    if (item->kind == TSLI_ITEM_LEFT_OUT)
        *out = NULL;
    if (!tsli_item_is_container(item))
        return TSL_SUCCESS;

    tsli_entry *entries = tsli_arena_items(self->arena, item->count + 1, sizeof *entries);
    if (!entries)
        return tsli_no_memory(self->err);
    tsli_item copy = *item;
    copy.entries = entries;
    copy.count = 0;
    for (size_t i = 0; i < item->count; i++) {
        const tsli_item *key = item->entries[i].key, *kept;
        tsl_status status = copy_plain(self, &item->entries[i], from, &kept);
        if (status != TSL_SUCCESS)
            return status;
        if (kept || !key)
            entries[copy.count++] =
                (tsli_entry){key, kept ? renamed(self, entry->key, kept) : &none};
    }
    *out = new_item(self, copy);
    return *out ? TSL_SUCCESS : tsli_no_memory(self->err);
}

static int compare_sequences(const void *a, const void *b)
{
    return TSLI_COMPARE((*(const spot *const *)a)->sequence, (*(const spot *const *)b)->sequence);
}

/* A list stays one if its keys are still positions, and it gains no gap at its end. */
static bool fits_list(const spot *at, size_t *length)
{
    *length = TSLI_MAX(at->item->count, at->count);
    for (const spot *child = at->children; child; child = child->sibling)
        if (child->key->kind != TSLI_ITEM_INTEGER || (uint64_t)child->key->integer >= *length)
            return false;
    return at->item->kind != TSLI_ITEM_DICT;
}

static tsl_status build(fitting *self, const spot *at, const tsli_item **out);

static tsl_status build_list(fitting *self, const spot *at, tsli_item *list)
{
    tsli_entry *entries = tsli_arena_items(self->arena, list->count + 1, sizeof *entries);
    if (!(list->entries = entries))
        return tsli_no_memory(self->err);
    for (const spot *child = at->children; child; child = child->sibling) {
        tsl_status status = build(self, child, &entries[child->key->integer].item);
        if (status != TSL_SUCCESS)
            return status;
    }
    for (size_t i = 0; i < list->count; i++)
        if (!entries[i].item)
            entries[i].item = &none;
    if (at->count < list->count)
        list_name(&self->holes, at->name, NULL);
    return TSL_SUCCESS;
}

static tsl_status build_dict(fitting *self, const spot *at, tsli_item *dict)
{
    tsli_entry *entries = tsli_arena_items(self->arena, at->count + 1, sizeof *entries);
    const spot **ordered = tsli_arena_items(self->arena, at->count + 1, sizeof(const spot *));
    if (!entries || !ordered)
        return tsli_no_memory(self->err);
    size_t count = 0;
    for (const spot *child = at->children; child; child = child->sibling)
        ordered[count++] = child;
    qsort(ordered, count, sizeof(const spot *), compare_sequences);
    dict->kind = TSLI_ITEM_DICT;
    dict->entries = entries;
    dict->count = 0;
    /* A state dict's attribute gives each module's version by its path, which may now be wrong. */
    if (at->has_new_keys)
        dict->attributes = NULL;
    for (size_t i = 0; i < count; i++) {
        entries[dict->count].key = ordered[i]->key;
        tsl_status status = build(self, ordered[i], &entries[dict->count].item);
        if (status != TSL_SUCCESS)
            return status;
        dict->count += entries[dict->count].item != NULL;
    }
    return TSL_SUCCESS;
}

/* Gives NULL for a value that is left out. */
static tsl_status build(fitting *self, const spot *at, const tsli_item **out)
{
    if (is_plain(at))
        return copy_plain(self, &(tsli_entry){at->key, at->item}, at->from, out);
    tsli_item item = *at->item;
    list_changes(self, &item, at->tensor ? at->tensor->name : at->name);
    if (at->tensor) {
        item.tensor = at->tensor;
        item.text = at->tensor->name;
    } else {
        tsl_status status =
            fits_list(at, &item.count) ? build_list(self, at, &item) : build_dict(self, at, &item);
        if (status != TSL_SUCCESS)
            return status;
    }
    *out = new_item(self, item);
    return *out ? TSL_SUCCESS : tsli_no_memory(self->err);
}

/* The whole job */

/* Whether the input is one bare tensor or value, and the output is just that. */
static bool stays_bare(const fitting *self, const branch *root)
{
    const tsl_reader *planned = self->plan->planned;
    if (!root->had_tensors)
        return planned->count == 0;
    return planned->count == 1 && tsli_string_equal(planned->tensors->name, root->name);
}

static tsl_status place_input(fitting *self, branch *root, bool is_only)
{
    if (!root->children && is_only && stays_bare(self, root)) {
        *self->root = (spot){.item = root->item, .from = root};
        if (root->had_tensors) {
            self->root->tensor = self->plan->planned->tensors;
            self->is_placed[0] = true;
        }
        return TSL_SUCCESS;
    }
    const branch *top = root->children ? find_new_root(self, root) : NULL;
    list_plain_values(root, top, &self->orphaned);
    if (!top)
        return TSL_SUCCESS;
    if (self->root->item == &empty_dict)
        self->root->item = top->item;
    return place_children(self, top, self->root);
}

static tsl_status add_input(fitting *self, const tsl_reader *input, bool is_held, bool is_only)
{
    tsl_error cause;
    const tsli_item *item = NULL;
    tsl_status status =
        tsli_format_of(input->format)->read_outline(input, self->plan->planned, &item, &cause);
    if (status != TSL_SUCCESS && (is_held || tsli_is_transient(status)))
        return tsli_error_forward(self->err, &cause);
    /* Values that could not have been kept anyway are no reason to fail. */
    if (status != TSL_SUCCESS)
        list_name(&self->unheld, tsli_string_of(input->path), "which cannot all be read");
    if (status != TSL_SUCCESS || !item)
        return TSL_SUCCESS;

    const branch top = {.item = item, .input = input, .name = tsli_string_of("")};
    branch *root = tsli_arena_copy(self->arena, &top, sizeof top);
    if (!root)
        return tsli_no_memory(self->err);
    if ((status = survey(self, root)) != TSL_SUCCESS)
        return status;
    if (is_held)
        return place_input(self, root, is_only);
    list_changes(self, item, root->name);
    list_plain_values(root, NULL, &self->unheld);
    return TSL_SUCCESS;
}

static tsl_status start(fitting *self)
{
    const tsl_reader *planned = self->plan->planned;
    const spot root = {.item = &empty_dict, .name = tsli_string_of("")};
    self->waiting_end = &self->waiting;
    self->root = tsli_arena_copy(self->arena, &root, sizeof root);
    self->by_origin = tsli_alloc_items(planned->count, sizeof(const tsl_tensor *));
    self->leaf_of = tsli_alloc_items(planned->count, sizeof(const branch *));
    self->is_placed = tsli_alloc_items(planned->count, sizeof(bool));
    if (!self->root || !self->by_origin || !self->leaf_of || !self->is_placed)
        return tsli_no_memory(self->err);
    for (size_t i = 0; i < planned->count; i++)
        if (planned->tensors[i].origin)
            self->by_origin[self->origin_count++] = &planned->tensors[i];
    qsort(self->by_origin, self->origin_count, sizeof(const tsl_tensor *), compare_origins);
    return TSL_SUCCESS;
}

static tsl_status fit(fitting *self, const tsl_reader *const *inputs, size_t count, bool is_held)
{
    tsl_status status = start(self);
    for (size_t i = 0; status == TSL_SUCCESS && i < count; i++)
        status = add_input(self, inputs[i], is_held, count == 1);
    if (status != TSL_SUCCESS || !is_held)
        return status;
    if ((status = place_moved_containers(self)) != TSL_SUCCESS)
        return status;
    if ((status = place_other_tensors(self)) != TSL_SUCCESS)
        return status;
    status = build(self, self->root, &self->plan->outline);
    if (!self->plan->outline)
        self->plan->outline = &empty_dict;
    return status;
}

/* Notes a list. `is_loss` marks a loss that nobody asked for, so the input must be kept. */
static tsl_status note(fitting *self, const char *before, tsli_name_list *list, const char *ending,
                       bool is_loss)
{
    if (list->count == 0)
        return TSL_SUCCESS;
    const char *names = tsli_name_list_text(list);
    tsli_note(&self->plan->output->listener, "%s%s%s", before, names, ending);
    if (!is_loss || self->plan->lost_values)
        return TSL_SUCCESS;
    self->plan->lost_values = tsli_arena_text(self->arena, tsli_string_of(names));
    return self->plan->lost_values ? TSL_SUCCESS : tsli_no_memory(self->err);
}

static tsl_status note_changes(fitting *self)
{
    const tsli_output *output = self->plan->output;
    const bool is_set = output->writing->holds & TSLI_HOLDS_OUTLINE;
    const char *unheld = tsli_arena_printf(self->arena, ", as %s%s holds only tensors",
                                           output->format->name, is_set ? " in shards" : "");
    if (!unheld)
        return tsli_no_memory(self->err);
    const struct {
        const char *before;
        tsli_name_list *list;
        const char *ending;
        bool is_loss;
    } notes[] = {
        {"left out the values of ", &self->unheld, unheld, true},
        {"left out what is not plain data in ", &self->left_out, "", true},
        {"made plain data of the objects in ", &self->made_plain, "", true},
        {"left out ", &self->orphaned, ", as the tensors that they went with are gone or moved",
         false},
        {"put None in the place of the tensors that are gone from ", &self->holes, "", false},
        {"the inputs differ in plain values, so one input's was kept: ", &self->disputed, "",
         false},
    };
    tsl_status status = TSL_SUCCESS;
    for (size_t i = 0; status == TSL_SUCCESS && i < TSLI_COUNT_OF(notes); i++)
        status = note(self, notes[i].before, notes[i].list, notes[i].ending, notes[i].is_loss);
    return status;
}

tsl_status tsli_plan_outline(tsli_plan *plan, const tsl_reader *source, tsl_error *err)
{
    const tsli_writing *writing = plan->output->writing;
    const bool is_held =
        (writing->holds & TSLI_HOLDS_OUTLINE) &&
        !(writing->is_flat && writing->is_flat(plan->output->path, plan->shard_count));
    fitting self = {.plan = plan, .arena = &plan->planned->arena, .err = err};
    const tsl_reader **inputs;
    size_t lineage_count, count = 0;
    tsl_status status = tsli_catalog_lineage(source, &inputs, &lineage_count, err);
    if (status != TSL_SUCCESS)
        goto done;
    for (size_t i = 0; i < lineage_count; i++) {
        const tsli_format *format = tsli_format_of(inputs[i]->format);
        if (inputs[i]->pool && format && format->read_outline)
            inputs[count++] = inputs[i];
    }
    if (count == 0 && !is_held)
        goto done;
    if ((status = fit(&self, inputs, count, is_held)) != TSL_SUCCESS)
        goto done;
    status = note_changes(&self);
done:
    tsli_arena_tree_free(self.by_key);
    tsli_arena_tree_free(self.by_name);
    tsli_arena_tree_free(self.state_keys);
    tsli_arena_tree_free(self.tensor_keys);
    tsli_buffer_clear(&self.text);
    free(self.survivors);
    free(self.is_placed);
    free(self.leaf_of);
    free(self.by_origin);
    free(inputs);
    return status;
}

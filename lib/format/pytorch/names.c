/*
 * Naming the tensors of a pickle by the paths that lead to them, such as `state_dict.head.weight`.
 *
 * A few hundred bytes can hold 2^60 paths. So the nodes that lead to a tensor are marked first,
 * only those are walked, and the walk has a budget. A trial walk, which keeps nothing, shows
 * whether the budget will do. No pass recurses.
 */
#include "format/pytorch/read.h"

#include <search.h>
#include <stdio.h>

#include "base/bytes.h"
#include "base/checked.h"
#include "base/memory.h"
#include "base/text.h"

enum { SEEN = 1, IS_TENSOR = 2, LEADS_TO_TENSOR = 4, ON_PATH = 8 };

/* Names that are taken. */

typedef struct taken_name {
    tsl_string text;
    size_t uses; /* How often it has been wanted. */
} taken_name;

static int compare_taken(const void *a, const void *b)
{
    return tsli_string_compare(((const taken_name *)a)->text, ((const taken_name *)b)->text);
}

tsl_status tsli_torch_take_name(tsli_torch_names *names, tsl_string wanted, tsli_arena *arena,
                                tsl_string *out, tsl_error *err)
{
    enum { NUMBER_BYTES = sizeof "#18446744073709551615" };
    taken_name *name = tsli_arena_alloc(arena, sizeof *name);
    char *text = tsli_arena_items(arena, wanted.size + NUMBER_BYTES, 1);
    if (!name || !text)
        return tsli_no_memory(err);
    tsli_copy_bytes(text, wanted.data, wanted.size);
    *name = (taken_name){{text, wanted.size}, 1};
    for (taken_name *first = NULL;;) {
        taken_name *const *found = tsearch(name, &names->taken, compare_taken);
        if (!found)
            return tsli_no_memory(err);
        if (*found == name)
            break;
        if (!first)
            first = *found;
        name->text.size =
            wanted.size + (size_t)snprintf(text + wanted.size, NUMBER_BYTES, "#%zu", ++first->uses);
    }
    if (name->text.size > TSL_MAX_NAME_BYTES)
        return tsli_fail(err, TSL_ERR_LIMIT, "the name %s is longer than the limit of %d bytes",
                         tsli_quote(name->text).text, TSL_MAX_NAME_BYTES);
    *out = name->text;
    return TSL_SUCCESS;
}

/* Marking. The graph is searched from the root, and then backwards from the tensors found. */

/* An entry in a node's list of those that hold it. Lists are linked by index, and end with 0. */
typedef struct edge {
    uint32_t holder;
    uint32_t next;
} edge;

typedef struct marking {
    uint8_t *marks;
    const tsli_node **queue; /* The nodes seen, each once. */
    size_t seen;
    uint32_t *first_edge;
    edge *edges;
    size_t edge_count;
    size_t edge_capacity;
} marking;

static tsl_status follow(marking *m, const tsli_node *holder, const tsli_node *node, tsl_error *err)
{
    /* The kinds before tuples hold nothing. */
    if (!node || node->kind < TSLI_NODE_TUPLE)
        return TSL_SUCCESS;
    if (!m->marks[node->id]) {
        m->marks[node->id] = SEEN;
        m->queue[m->seen++] = node;
    }
    const tsl_status status =
        tsli_grow(&m->edges, &m->edge_capacity, m->edge_count + 2, sizeof *m->edges, err);
    if (status != TSL_SUCCESS)
        return status;
    m->edges[++m->edge_count] = (edge){holder->id, m->first_edge[node->id]};
    m->first_edge[node->id] = (uint32_t)m->edge_count;
    return TSL_SUCCESS;
}

static tsl_status follow_all(marking *m, const tsli_node *node, tsl_error *err)
{
    tsl_status status = TSL_SUCCESS;
    for (size_t i = 0; status == TSL_SUCCESS && i < node->items.count; i++)
        status = follow(m, node, node->items.at[i], err);
    for (size_t i = 1; status == TSL_SUCCESS && i < node->pairs.count; i += 2)
        status = follow(m, node, node->pairs.at[i], err);
    if (node->kind != TSLI_NODE_OBJECT)
        return status;
    const tsli_node *parts[] = {node->args, node->keywords, node->state};
    for (size_t i = 0; status == TSL_SUCCESS && i < TSLI_COUNT_OF(parts); i++)
        status = follow(m, node, parts[i], err);
    return status;
}

static tsl_status mark(const tsli_pickle *pickle, uint8_t *marks, tsl_error *err)
{
    marking m = {.marks = marks,
                 .queue = tsli_alloc_items(pickle->node_count, sizeof(tsli_node *)),
                 .first_edge = tsli_alloc_items(pickle->node_count, sizeof *m.first_edge)};
    uint32_t *leading = tsli_alloc_items(pickle->node_count, sizeof *leading);
    size_t count = 0;
    tsl_status status = TSL_SUCCESS;
    if (!m.queue || !m.first_edge || !leading) {
        status = tsli_no_memory(err);
        goto done;
    }
    marks[pickle->root->id] = SEEN;
    m.queue[m.seen++] = pickle->root;
    for (size_t i = 0; i < m.seen; i++) {
        const tsli_node *node = m.queue[i];
        if (tsli_torch_is_tensor(node)) {
            marks[node->id] |= IS_TENSOR | LEADS_TO_TENSOR;
            leading[count++] = node->id;
        } else if ((status = follow_all(&m, node, err)) != TSL_SUCCESS) {
            goto done;
        }
    }
    for (size_t i = 0; m.edges && i < count; i++) {
        for (uint32_t at = m.first_edge[leading[i]]; at != 0; at = m.edges[at].next) {
            const uint32_t holder = m.edges[at].holder;
            if (!(marks[holder] & LEADS_TO_TENSOR))
                leading[count++] = holder;
            marks[holder] |= LEADS_TO_TENSOR;
        }
    }
done:
    free(leading);
    free(m.edges);
    free(m.first_edge);
    free(m.queue);
    return status;
}

/* The children of a node, in the order in which they are named. */

typedef enum step_kind { BY_POSITION, BY_KEY, BY_ATTRIBUTE, AS_STATE } step_kind;

typedef struct group {
    step_kind kind;
    const tsli_node *const *at; /* Pairs, if the steps are keys or attributes. */
    size_t count;
} group;

enum { MOST_GROUPS = 6 };

static bool is_dict(const tsli_node *node)
{
    return tsli_node_is(node, TSLI_NODE_DICT) ||
           tsli_node_is_call(node, "collections", "OrderedDict");
}

static group group_of(step_kind kind, tsli_nodes nodes)
{
    return (group){kind, nodes.at, nodes.count};
}

/* Fills a zeroed list. */
static void list_groups(const tsli_node *node, group *out)
{
    const bool is_object = node->kind == TSLI_NODE_OBJECT;
    if (is_object)
        *out++ = group_of(BY_POSITION, node->args->items);
    if (is_object && node->keywords)
        *out++ = group_of(BY_KEY, node->keywords->pairs);
    *out++ = group_of(BY_POSITION, node->items);
    *out++ = group_of(BY_KEY, node->pairs);

    const tsli_node *state = node->state;
    const tsli_node *first = tsli_node_item(state, 0);
    const tsli_node *slots = tsli_node_item(state, 1);
    if (is_dict(state)) {
        *out = group_of(BY_ATTRIBUTE, state->pairs);
    } else if (tsli_node_is(state, TSLI_NODE_TUPLE) && state->items.count == 2 && is_dict(slots) &&
               (is_dict(first) || tsli_node_is(first, TSLI_NODE_NONE))) {
        *out++ = group_of(BY_ATTRIBUTE, first->pairs);
        *out = group_of(BY_ATTRIBUTE, slots->pairs);
    } else if (state) {
        *out = (group){AS_STATE, &node->state, 1};
    }
}

/* The walk. */

typedef struct frame {
    const tsli_node *node;
    tsli_torch_place **link; /* Where the place of its next child goes. */
    size_t name_size;        /* Of its name, with a dot after each step. */
    group groups[MOST_GROUPS];
    size_t group_index;
    size_t position;
} frame;

typedef struct walk {
    tsli_arena *arena;
    tsl_string stem;
    uint8_t *marks;
    frame *frames;
    size_t depth;
    size_t capacity;
    tsli_buffer name;
    uint64_t budget;
    bool is_trial;
    tsli_torch_place trial_place; /* Stands for every place in a trial. */
    tsli_torch_names *names;
    tsli_torch_named **link;
} walk;

static tsl_status spend(walk *w, uint64_t amount, tsl_error *err)
{
    if (amount > w->budget)
        return tsli_fail(err, TSL_ERR_LIMIT,
                         "its pickle leads to its tensors by too many paths for them to be named");
    w->budget -= amount;
    return TSL_SUCCESS;
}

/* These hold a module's parts, and its state_dict() does not name them. */
static bool adds_no_step(const tsli_node *attribute)
{
    return tsli_node_is_text(attribute, "_modules") ||
           tsli_node_is_text(attribute, "_parameters") || tsli_node_is_text(attribute, "_buffers");
}

static tsl_status add_step(walk *w, step_kind kind, const tsli_node *key, size_t position,
                           tsl_error *err)
{
    char number[sizeof "-9223372036854775808"];
    tsl_string step = {number, 0};
    if (kind == BY_ATTRIBUTE && adds_no_step(key))
        return TSL_SUCCESS;
    if (kind == AS_STATE)
        step = tsli_string_of("state");
    else if (tsli_node_is(key, TSLI_NODE_TEXT))
        step = key->text;
    else if (tsli_node_is(key, TSLI_NODE_NONE))
        step = tsli_string_of("None");
    else if (tsli_node_is(key, TSLI_NODE_BOOL))
        step = tsli_string_of(key->integer ? "True" : "False");
    else
        step.size =
            (size_t)snprintf(number, sizeof number, "%" PRId64,
                             tsli_node_is(key, TSLI_NODE_INT) ? key->integer : (int64_t)position);
    tsl_status status = spend(w, step.size, err);
    if (status != TSL_SUCCESS)
        return status;
    status = tsli_buffer_append(&w->name, step.data, step.size, err);
    return status == TSL_SUCCESS ? tsli_buffer_append(&w->name, ".", 1, err) : status;
}

static tsl_status name_tensor(walk *w, tsli_torch_place *place, tsl_error *err)
{
    const tsl_string wanted =
        w->name.size > 0 ? (tsl_string){(const char *)w->name.data, w->name.size - 1} : w->stem;
    const tsl_status status = spend(w, wanted.size, err);
    if (status != TSL_SUCCESS || w->is_trial)
        return status;
    tsli_torch_named *named = tsli_arena_alloc(w->arena, sizeof *named);
    if (!named)
        return tsli_no_memory(err);
    *named = (tsli_torch_named){.place = place, .wanted_size = wanted.size};
    *w->link = named;
    w->link = &named->next;
    w->names->count++;
    return tsli_torch_take_name(w->names, wanted, w->arena, &place->name, err);
}

/* Visits a node that has the current name. The frames may move. */
static tsl_status enter(walk *w, const tsli_node *const *slot, tsl_error *err)
{
    const tsli_node *node = *slot;
    /* A place takes memory, so there may be only one for each byte of the pickle. */
    tsl_status status = spend(w, TSL_MAX_PICKLE_EXPANSION, err);
    if (status != TSL_SUCCESS)
        return status;
    tsli_torch_place *place =
        w->is_trial ? &w->trial_place : tsli_arena_alloc(w->arena, sizeof *place);
    if (!place)
        return tsli_no_memory(err);
    *place = (tsli_torch_place){.node = node, .is_tensor = w->marks[node->id] & IS_TENSOR};
    if (w->depth == 0) {
        w->names->root = w->is_trial ? NULL : place;
    } else {
        frame *parent = &w->frames[w->depth - 1];
        place->slot = slot;
        *parent->link = place;
        parent->link = &place->next;
    }
    if (place->is_tensor)
        return name_tensor(w, place, err);

    if (w->depth == TSL_MAX_PICKLE_DEPTH)
        return tsli_fail(err, TSL_ERR_LIMIT,
                         "its pickle nests a tensor deeper than the limit of %d",
                         TSL_MAX_PICKLE_DEPTH);
    status = tsli_grow(&w->frames, &w->capacity, w->depth + 1, sizeof *w->frames, err);
    if (status != TSL_SUCCESS)
        return status;
    frame *f = &w->frames[w->depth++];
    *f = (frame){.node = node, .link = &place->children, .name_size = w->name.size};
    list_groups(node, f->groups);
    w->marks[node->id] |= ON_PATH;
    return TSL_SUCCESS;
}

/* Looks at the next child of the innermost node, or leaves that node if it has no more. */
static tsl_status advance(walk *w, tsl_error *err)
{
    frame *f = &w->frames[w->depth - 1];
    if (f->group_index == MOST_GROUPS) {
        w->marks[f->node->id] &= (uint8_t)~ON_PATH;
        w->depth--;
        return TSL_SUCCESS;
    }
    const group *g = &f->groups[f->group_index];
    const bool has_keys = g->kind == BY_KEY || g->kind == BY_ATTRIBUTE;
    const size_t position = f->position++;
    const size_t index = has_keys ? 2 * position + 1 : position;
    if (index >= g->count) {
        f->group_index++;
        f->position = 0;
        return TSL_SUCCESS;
    }
    tsl_status status = spend(w, 1, err);
    const uint8_t marks = w->marks[g->at[index]->id];
    if (status != TSL_SUCCESS || !(marks & LEADS_TO_TENSOR) || (marks & ON_PATH))
        return status;
    w->name.size = f->name_size;
    status = add_step(w, g->kind, has_keys ? g->at[index - 1] : NULL, position, err);
    return status == TSL_SUCCESS ? enter(w, &g->at[index], err) : status;
}

static tsl_status walk_all(walk *w, const tsli_pickle *pickle, bool is_trial, tsl_error *err)
{
    const uint64_t size = TSLI_MAX((uint64_t)pickle->size, (uint64_t)(64 * TSLI_KIB));
    w->budget = TSLI_MIN(TSL_MAX_PICKLE_EXPANSION * size, (uint64_t)TSL_MAX_METADATA_BYTES);
    w->is_trial = is_trial;
    w->name.size = 0;
    tsl_status status = enter(w, &pickle->root, err);
    while (status == TSL_SUCCESS && w->depth > 0)
        status = advance(w, err);
    return status;
}

tsl_status tsli_torch_name_tensors(const tsli_pickle *pickle, tsl_string stem, tsli_arena *arena,
                                   tsli_torch_names *out, tsl_error *err)
{
    *out = (tsli_torch_names){0};
    walk w = {.arena = arena,
              .stem = stem,
              .marks = tsli_alloc_items(pickle->node_count, 1),
              .names = out,
              .link = &out->first};
    if (!w.marks)
        return tsli_no_memory(err);
    tsl_status status = mark(pickle, w.marks, err);
    if (status != TSL_SUCCESS || !(w.marks[pickle->root->id] & LEADS_TO_TENSOR))
        goto done;
    status = walk_all(&w, pickle, true, err);
    if (status == TSL_SUCCESS)
        status = walk_all(&w, pickle, false, err);
done:
    tsli_buffer_clear(&w.name);
    free(w.frames);
    free(w.marks);
    return status;
}

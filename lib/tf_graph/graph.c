/* Loads an object graph: checks it, ties each tensor to its object, and finds the shortest path to
 * each object, which is what TensorFlow names its tensors after. */
#include "tf_graph/graph.h"

#include "base/checked.h"
#include "base/memory.h"
#include "base/text.h"
#include "feed/feed.h"

/* Shortest paths */

typedef struct tracer {
    tsli_graph *graph;
    tsli_routes *routes;
    tsli_buffer path;    /* The one being spelled. */
    uint64_t path_bytes; /* Of all so far. */
} tracer;

/* Records a way to `id`, whose path is the tracer's followed by `name`. */
static tsl_status arrive(tracer *self, int32_t parent, const void *via, tsl_string name, int32_t id,
                         tsl_error *err)
{
    tsl_status status = tsli_path_append(&self->path, name, err);
    if (status != TSL_SUCCESS)
        return status;
    int depth = self->routes->to[parent].depth + 1;
    if (depth > TSL_MAX_GRAPH_DEPTH)
        return tsli_fail(err, TSL_ERR_LIMIT, "objects nest more than %d deep", TSL_MAX_GRAPH_DEPTH);
    self->path_bytes += self->path.size;
    if (self->path.size > TSL_MAX_NAME_BYTES || self->path_bytes > TSL_MAX_METADATA_BYTES)
        return tsli_fail(err, TSL_ERR_LIMIT, "the paths of its objects are too long");

    const char *path = tsli_arena_text(&self->graph->arena, tsli_buffer_string(&self->path));
    if (!path)
        return tsli_no_memory(err);
    self->routes->to[id] = (tsli_route){{path, self->path.size}, via, parent, depth};
    self->routes->order[self->routes->count++] = id;
    return TSL_SUCCESS;
}

static tsl_status follow_edges(tracer *self, int32_t id, tsl_error *err)
{
    const tsli_node *node = tsli_graph_node(self->graph, id);
    for (size_t i = 0; i < node->n_children; i++) {
        const tsli_edge *edge = node->children[i];
        if (edge->node_id == TSLI_NO_NODE || tsli_routes_reach(self->routes, edge->node_id))
            continue;
        tsl_status status = tsli_name_join(&self->path, self->routes->to[id].path,
                                           id == 0 ? "" : "/", tsli_string_of(""), err);
        if (status != TSL_SUCCESS)
            return status;
        status = arrive(self, id, edge, tsli_string_of_field(edge->local_name), edge->node_id, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

/*
 * A slot is restored only when both its optimizer and its variable are. Its path is
 * `<variable>/.OPTIMIZER_SLOT/<optimizer>/<slot>`.
 */
static tsl_status follow_slots(tracer *self, int32_t optimizer, tsl_error *err)
{
    const tsli_routes *routes = self->routes;
    const tsli_node *node = tsli_graph_node(self->graph, optimizer);
    for (size_t i = 0; i < node->n_slots; i++) {
        const tsli_slot *slot = node->slots[i];
        if (!tsli_routes_reach(routes, slot->variable_node_id) ||
            tsli_routes_reach(routes, slot->slot_node_id))
            continue;
        tsl_status status = tsli_name_join(&self->path, routes->to[slot->variable_node_id].path,
                                           TSLI_SLOT_MARK, routes->to[optimizer].path, err);
        if (status != TSL_SUCCESS)
            return status;
        status = tsli_buffer_append(&self->path, "/", 1, err);
        if (status != TSL_SUCCESS)
            return status;
        status = arrive(self, optimizer, slot, tsli_string_of_field(slot->slot_name),
                        slot->slot_node_id, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

tsl_status tsli_graph_trace(tsli_graph *graph, tsli_routes *out, tsl_error *err)
{
    size_t node_count = graph->message->n_nodes;
    *out = (tsli_routes){tsli_arena_items(&graph->arena, node_count, sizeof *out->to),
                         tsli_arena_items(&graph->arena, node_count, sizeof *out->order), 1};
    if (!out->to || !out->order)
        return tsli_no_memory(err);
    out->to[0] = (tsli_route){.path = tsli_string_of(""), .parent = TSLI_NO_NODE};

    tracer self = {.graph = graph, .routes = out};
    tsl_status status = TSL_SUCCESS;
    size_t edges_done = 0;
    size_t slots_done = 0;
    while (status == TSL_SUCCESS && slots_done < out->count) {
        if (edges_done < out->count)
            status = follow_edges(&self, out->order[edges_done++], err);
        else
            status = follow_slots(&self, out->order[slots_done++], err);
    }
    tsli_buffer_clear(&self.path);
    return status;
}

/* Reading and checking the message */

const tsl_tensor *tsli_graph_tensor(const tsl_reader *reader)
{
    return tsl_reader_find(reader, tsli_string_of(TSL_GRAPH_TENSOR));
}

static tsl_status read_message(tsli_graph *graph, tsl_error *err)
{
    const tsl_tensor *tensor = graph->tensor;
    if (tensor->dtype != TSL_DTYPE_STRING || tensor->rank != 0)
        return tsli_fail(err, TSL_ERR_CORRUPT, "%s is not one string", TSL_GRAPH_TENSOR);
    if (tensor->bytes > TSL_MAX_METADATA_BYTES)
        return tsli_fail(err, TSL_ERR_LIMIT, "it has more than %d bytes", TSL_MAX_METADATA_BYTES);

    tsli_scan scan;
    tsli_scan_start(&scan, graph->reader, true);
    tsl_array *bytes = NULL;
    tsl_status status = tsli_feed_read_array(tensor, NULL, &scan, &bytes, err);
    if (status != TSL_SUCCESS)
        return status;
    status = tsli_message_unpack(&tsl__pb__object_graph__descriptor,
                                 *(const tsl_string *)tsl_array_data(bytes), &graph->arena,
                                 &graph->message, err);
    tsl_array_free(bytes);
    return status;
}

static bool is_node(const tsli_graph *graph, int32_t id)
{
    return id >= 0 && (size_t)id < graph->message->n_nodes;
}

static tsl_status refuse_id(const tsli_graph *graph, ProtobufCBinaryData name, int32_t id,
                            tsl_error *err)
{
    return tsli_fail(err, TSL_ERR_CORRUPT, "%s refers to object %" PRId32 ", but there are %zu",
                     tsli_quote(tsli_string_of_field(name)).text, id, graph->message->n_nodes);
}

static tsl_status check_node(const tsli_graph *graph, const tsli_node *node, tsl_error *err)
{
    for (size_t i = 0; i < node->n_children; i++) {
        const tsli_edge *edge = node->children[i];
        if (!is_node(graph, edge->node_id))
            return refuse_id(graph, edge->local_name, edge->node_id, err);
    }
    for (size_t i = 0; i < node->n_slots; i++) {
        const tsli_slot *slot = node->slots[i];
        if (!is_node(graph, slot->variable_node_id))
            return refuse_id(graph, slot->slot_name, slot->variable_node_id, err);
        if (!is_node(graph, slot->slot_node_id))
            return refuse_id(graph, slot->slot_name, slot->slot_node_id, err);
    }
    return TSL_SUCCESS;
}

/* Tying tensors to objects */

static tsl_string key_of(const tsli_owner *owner)
{
    return tsli_string_of_field(owner->attribute->checkpoint_key);
}

static int compare_keys(const void *a, const void *b)
{
    return tsli_string_compare(key_of(a), key_of(b));
}

/* Gives every attribute that has a key, sorted by it. */
static tsl_status list_keys(const tsli_graph *graph, tsli_owner **keys, size_t *count,
                            tsl_error *err)
{
    size_t capacity = 0;
    for (size_t id = 0; id < graph->message->n_nodes; id++) {
        const tsli_node *node = graph->message->nodes[id];
        for (size_t i = 0; i < node->n_attributes; i++) {
            if (node->attributes[i]->checkpoint_key.len == 0)
                continue;
            tsl_status status = tsli_grow(keys, &capacity, *count + 1, sizeof **keys, err);
            if (status != TSL_SUCCESS)
                return status;
            (*keys)[(*count)++] =
                (tsli_owner){.attribute = node->attributes[i], .node = (int32_t)id};
        }
    }
    if (*count > 0)
        qsort(*keys, *count, sizeof **keys, compare_keys);
    for (size_t i = 1; i < *count; i++)
        if (compare_keys(&(*keys)[i - 1], &(*keys)[i]) == 0)
            return tsli_fail(err, TSL_ERR_CORRUPT, "tensor %s belongs to two objects",
                             tsli_quote(key_of(&(*keys)[i])).text);
    return TSL_SUCCESS;
}

/* A key can be the start of several names, as a hash table's is; a variable's never is. */
static bool key_covers(tsl_string key, tsl_string name)
{
    if (name.size < key.size || memcmp(name.data, key.data, key.size) != 0)
        return false;
    return name.size == key.size || (tsli_string_contains(key, TSLI_ATTRIBUTES_MARK) &&
                                     !tsli_string_ends_with(key, TSLI_VARIABLE_SUFFIX));
}

/* Gives each tensor the longest key that covers it, in one pass over both sorted lists. */
static tsl_status find_owners(tsli_graph *graph, tsl_error *err)
{
    const tsl_reader *reader = graph->reader;
    graph->owners = tsli_arena_items(&graph->arena, reader->count, sizeof *graph->owners);
    if (!graph->owners)
        return tsli_no_memory(err);

    tsli_owner *keys = NULL;
    size_t key_count = 0;
    tsl_status status = list_keys(graph, &keys, &key_count, err);
    if (status != TSL_SUCCESS)
        goto done;
    /* The front of the list is reused as a stack of the keys that may still cover a name. */
    size_t stacked = 0;
    size_t next = 0;
    for (size_t i = 0; i < reader->count; i++) {
        tsl_string name = reader->tensors[i].name;
        while (next < key_count && tsli_string_compare(key_of(&keys[next]), name) <= 0)
            keys[stacked++] = keys[next++];
        while (stacked > 0 && !key_covers(key_of(&keys[stacked - 1]), name))
            stacked--;
        if (stacked > 0 && &reader->tensors[i] != graph->tensor)
            graph->owners[i] = keys[stacked - 1];
    }
done:
    free(keys);
    return status;
}

static int compare_savers(const void *a, const void *b)
{
    return tsli_string_compare(((const tsli_saver *)a)->object_name,
                               ((const tsli_saver *)b)->object_name);
}

static bool is_separator(char byte)
{
    return byte != '\0' && strchr("/-_.:", byte);
}

/* Tries the whole name first, and then ever less of it, cutting before each separator. */
int32_t tsli_graph_saver_of(const tsli_graph *graph, tsl_string name)
{
    for (size_t size = name.size; size > 0; size--) {
        if (size < name.size && !is_separator(name.data[size]))
            continue;
        const tsli_saver wanted = {.object_name = {name.data, size}};
        const tsli_saver *found =
            bsearch(&wanted, graph->savers, graph->saver_count, sizeof wanted, compare_savers);
        if (found)
            return found->node;
    }
    return TSLI_NO_NODE;
}

/* Lists the registered savers, and gives them the tensors that no attribute has claimed. */
static tsl_status find_savers(tsli_graph *graph, tsl_error *err)
{
    size_t count = 0;
    for (size_t id = 0; id < graph->message->n_nodes; id++)
        count += tsli_node_has_saver(graph->message->nodes[id]);
    if (count == 0)
        return TSL_SUCCESS;
    graph->savers = tsli_arena_items(&graph->arena, count, sizeof *graph->savers);
    if (!graph->savers)
        return tsli_no_memory(err);
    for (size_t id = 0; id < graph->message->n_nodes; id++) {
        const tsli_node *node = graph->message->nodes[id];
        if (tsli_node_has_saver(node))
            graph->savers[graph->saver_count++] = (tsli_saver){
                tsli_string_of_field(node->registered_saver->object_name), (int32_t)id};
    }
    qsort(graph->savers, count, sizeof *graph->savers, compare_savers);

    for (size_t i = 0; i < graph->reader->count; i++) {
        const tsl_tensor *tensor = &graph->reader->tensors[i];
        if (graph->owners[i].attribute || tensor == graph->tensor)
            continue;
        int32_t node = tsli_graph_saver_of(graph, tensor->name);
        if (node != TSLI_NO_NODE)
            graph->owners[i] = (tsli_owner){.node = node, .is_saver = true};
    }
    return TSL_SUCCESS;
}

/* Loading */

static tsl_status load(tsli_graph *graph, tsl_error *err)
{
    tsl_status status = read_message(graph, err);
    if (status != TSL_SUCCESS)
        return status;
    if (graph->message->n_nodes == 0)
        return tsli_fail(err, TSL_ERR_CORRUPT, "it has no root");
    for (size_t id = 0; id < graph->message->n_nodes; id++) {
        status = check_node(graph, graph->message->nodes[id], err);
        if (status != TSL_SUCCESS)
            return status;
    }
    status = find_owners(graph, err);
    if (status != TSL_SUCCESS)
        return status;
    status = find_savers(graph, err);
    if (status != TSL_SUCCESS)
        return status;
    return tsli_graph_trace(graph, &graph->loaded, err);
}

tsl_status tsli_graph_load(const tsl_reader *reader, tsli_graph *graph, tsl_error *err)
{
    *graph = (tsli_graph){.reader = reader, .tensor = tsli_graph_tensor(reader)};
    if (!graph->tensor)
        return tsli_fail(err, TSL_ERR_NOT_FOUND, "%s has no object graph", reader->path);
    tsl_status status = load(graph, err);
    return tsli_add_context(err, status, "object graph of %s", reader->path);
}

void tsli_graph_clear(tsli_graph *graph)
{
    tsli_arena_tree_free(graph->edge_index);
    tsli_arena_clear(&graph->arena);
    *graph = (tsli_graph){0};
}

tsl_status tsli_graph_try_load(const tsl_reader *reader, tsli_graph *graph, bool *loaded,
                               tsl_error *err)
{
    tsl_error cause;
    tsl_status status = tsli_graph_load(reader, graph, &cause);
    *loaded = status == TSL_SUCCESS;
    return tsli_is_transient(status) ? tsli_error_forward(err, &cause) : TSL_SUCCESS;
}

tsl_string tsli_graph_absent_variable(const tsli_graph *graph)
{
    for (size_t at = 0; at < graph->loaded.count; at++) {
        const tsli_node *node = tsli_graph_node(graph, graph->loaded.order[at]);
        for (size_t i = 0; i < node->n_attributes; i++) {
            tsl_string key = tsli_string_of_field(node->attributes[i]->checkpoint_key);
            if (tsli_string_ends_with(key, TSLI_VARIABLE_SUFFIX) &&
                !tsl_reader_find(graph->reader, key))
                return key;
        }
    }
    return (tsl_string){NULL, 0};
}

tsl_status tsli_graph_check_variables(const tsli_graph *graph, tsl_error *err)
{
    const tsl_reader *reader = graph->reader;
    if (reader->missing_shard || reader->settings.allow_missing_files)
        return TSL_SUCCESS;
    tsl_string absent = tsli_graph_absent_variable(graph);
    if (!absent.data)
        return TSL_SUCCESS;
    return tsli_fail(
        err, TSL_ERR_CORRUPT,
        "the object graph of %s refers to tensor %s, which is not there; " TSLI_HINT_SALVAGE
        ", or exclude %s",
        reader->path, tsli_quote(absent).text, TSL_GRAPH_TENSOR);
}

/* Reading the metadata of nodes, and making tensors of them. */
#include "format/zarr/nodes.h"

#include "base/memory.h"
#include "base/parallel.h"
#include "base/text.h"
#include "feed/stored.h"
#include "format/zarr/chunks.h"
#include "io/path.h"

tsl_status tsli_zarr_nodes_append(tsli_zarr_nodes *nodes, const char *prefix, tsl_error *err)
{
    if (!prefix)
        return tsli_no_memory(err);
    const tsl_status status =
        tsli_grow(&nodes->list, &nodes->capacity, nodes->count + 1, sizeof *nodes->list, err);
    if (status == TSL_SUCCESS)
        nodes->list[nodes->count++] = (tsli_zarr_node){.prefix = prefix};
    return status;
}

void tsli_zarr_node_clear(tsli_zarr_node *node)
{
    tsli_zarr_object_release(&node->object);
    tsli_buffer_clear(&node->text);
    tsli_arena_clear(&node->arena);
    *node = (tsli_zarr_node){0};
}

void tsli_zarr_nodes_clear(tsli_zarr_nodes *nodes)
{
    for (size_t i = 0; i < nodes->count; i++)
        tsli_zarr_node_clear(&nodes->list[i]);
    free(nodes->list);
    *nodes = (tsli_zarr_nodes){0};
}

/* Stops at the type, since the rest of a group's metadata can be long. */
static tsl_status note_group(void *is_group, const tsli_json_value *value, tsl_error *err)
{
    (void)err;
    if (value->depth != 1 || !tsli_json_has_key(value, "node_type"))
        return TSL_SUCCESS;
    *(bool *)is_group = tsli_string_equal(value->text, tsli_string_of("group"));
    return TSL_ERR_CANCELLED;
}

static tsl_status tell_if_group(tsli_zarr_node *node, tsl_error *err)
{
    tsli_buffer quoted = {0};
    tsl_status status = tsli_json_quote_non_finite(tsli_buffer_string(&node->text), &quoted, NULL);
    if (status == TSL_SUCCESS)
        status = tsli_json_walk(tsli_buffer_string(&quoted), note_group, &node->is_group, NULL);
    tsli_buffer_clear(&quoted);
    /* Bad syntax is reported when the node is added as an array. */
    return status == TSL_ERR_NO_MEMORY ? tsli_no_memory(err) : TSL_SUCCESS;
}

static tsl_status load(const tsli_zarr_store *store, tsli_zarr_node *node, const char *name,
                       tsl_error *err)
{
    const tsli_zarr_object *object = &node->object;
    if (!(node->key = tsli_arena_printf(&node->arena, "%s%s", node->prefix, name)))
        return tsli_no_memory(err);
    tsl_status status = store->get(store, node->key, &node->object, err);
    if (status != TSL_SUCCESS || !object->file)
        return status;
    status = tsli_document_read(object->file, object->offset, object->size, &node->text, err);
    if (object->owns_file)
        tsli_file_rest(object->file);
    return status;
}

tsl_status tsli_zarr_node_look(const tsli_zarr_store *store, tsli_zarr_node *node, tsl_error *err)
{
    tsl_error cause;
    tsl_status status = load(store, node, TSLI_ZARR_V3_METADATA, &cause);
    if (status == TSL_SUCCESS && node->object.file)
        status = tell_if_group(node, &cause);
    else if (status == TSL_SUCCESS)
        status = load(store, node, TSLI_ZARR_V2_METADATA, &cause);
    if (tsli_is_transient(status))
        return tsli_error_forward(err, &cause);
    node->is_array = status != TSL_SUCCESS || (node->object.file && !node->is_group);
    if (status == TSL_SUCCESS)
        return TSL_SUCCESS;
    node->failure = tsli_arena_copy(&node->arena, &cause, sizeof cause);
    return node->failure ? TSL_SUCCESS : tsli_no_memory(err);
}

typedef struct looking {
    const tsli_zarr_store *store;
    tsli_zarr_node *list;
} looking;

static tsl_status look_at_one(void *context, size_t index, tsl_error *err)
{
    const looking *job = context;
    return tsli_zarr_node_look(job->store, &job->list[index], err);
}

tsl_status tsli_zarr_nodes_look(const tsli_zarr_store *store, tsli_zarr_nodes *nodes,
                                tsl_error *err)
{
    looking job = {store, nodes->list};
    /* There is little to compute, so this gets threads only if it has to wait for a storage. */
    return tsli_run_tasks(1, 0, nodes->count, look_at_one, &job, err);
}

static void free_file(void *file)
{
    tsli_file_free(file);
}

/* Metadata that is a file of its own becomes one of the checkpoint's files. */
static tsl_status keep_file(tsl_reader *reader, tsli_zarr_object *object, tsl_error *err)
{
    if (!object->owns_file)
        return TSL_SUCCESS;
    object->owns_file = false;
    const tsl_status status = tsli_catalog_own(reader, free_file, object->file, err);
    return status == TSL_SUCCESS ? tsli_catalog_add_file(reader, object->file, err) : status;
}

tsl_status tsli_zarr_node_add(tsl_reader *reader, tsli_zarr_store *store, tsli_zarr_node *node,
                              tsl_string name, tsl_error *err)
{
    const tsli_stored unknown = {.name = name};
    store->is_local |= node->object.owns_file && tsli_file_is_local(node->object.file);
    tsl_status status = keep_file(reader, &node->object, err);
    if (status != TSL_SUCCESS)
        return status;
    if (node->failure) {
        /* The tensor exists, so its reads must not say that it was not found. */
        if (node->failure->status == TSL_ERR_NOT_FOUND)
            node->failure->status = TSL_ERR_CORRUPT;
        return tsli_stored_add_failed(reader, &unknown, node->failure, err);
    }

    const char *source = tsli_path_join(&node->arena, store->folder, node->key);
    if (!source)
        return tsli_no_memory(err);
    tsl_error cause;
    tsli_arena arena = {0};
    const tsli_document *metadata;
    status = tsli_document_parse(tsli_buffer_string(&node->text), &arena, &metadata, &cause);
    if (status == TSL_SUCCESS) {
        status = tsli_zarr_add_array(reader, store, node->prefix, name, metadata, source, err);
    } else if (tsli_is_transient(status)) {
        status = tsli_error_forward(err, &cause);
    } else {
        tsli_in_file(node->object.file, status, &cause);
        status = tsli_stored_add_failed(reader, &unknown, &cause, err);
    }
    tsli_arena_clear(&arena);
    return status;
}

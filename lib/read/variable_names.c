/* Variables' names come from the format, or else from TensorFlow's object graph. Nothing makes
 * them unique, so one that several tensors claim goes to none. */
#include "read/variable_names.h"

#include "base/memory.h"
#include "base/text.h"
#include "tf_graph/edit.h"

/* A tensor's claim to a name: its stored one, or its variable's. */
typedef struct claim {
    tsl_string name;
    tsl_tensor *tensor;
    bool is_new;
} claim;

/* The tensors of a hash table share one attribute, so each keeps what follows that one's key. */
static tsl_status name_from_graph(tsl_reader *reader, const tsli_attribute *attribute,
                                  tsl_tensor *tensor, tsl_error *err)
{
    tsl_string name = tsli_string_of_field(attribute->full_name);
    size_t key_size = attribute->checkpoint_key.len;
    if (name.size == 0 || name.size + tensor->name.size > TSL_MAX_NAME_BYTES ||
        memchr(name.data, '\0', name.size))
        return TSL_SUCCESS;
    tensor->variable_name = tsli_arena_printf(&reader->arena, "%.*s%s", (int)name.size, name.data,
                                              tensor->name.data + key_size);
    return tensor->variable_name ? TSL_SUCCESS : tsli_no_memory(err);
}

/* Also marks the optimizers' tensors, which nothing will tell apart once the graph has gone. */
static tsl_status learn_from_graph(tsl_reader *reader, tsli_graph *graph, tsl_error *err)
{
    tsl_string *kept = tsli_arena_items(&graph->arena, reader->count, sizeof *kept);
    if (!kept)
        return tsli_no_memory(err);
    for (size_t i = 0; i < reader->count; i++) {
        kept[i] = reader->tensors[i].name;
        if (!graph->owners[i].attribute)
            continue;
        tsl_status status =
            name_from_graph(reader, graph->owners[i].attribute, &reader->tensors[i], err);
        if (status != TSL_SUCCESS)
            return status;
    }
    /* If weights lie only under an optimizer, it is safer to mark nothing. */
    tsl_error cause;
    tsl_status status = tsli_graph_cut_optimizers(graph, true, &graph->arena, kept, &cause);
    if (status != TSL_SUCCESS)
        return tsli_is_transient(status) ? tsli_error_forward(err, &cause) : TSL_SUCCESS;
    for (size_t i = 0; i < reader->count; i++)
        reader->tensors[i].is_optimizer_state |= !kept[i].data;
    return TSL_SUCCESS;
}

static int compare_claims(const void *a, const void *b)
{
    return tsli_string_compare(((const claim *)a)->name, ((const claim *)b)->name);
}

/* Grants each new name that has no other claim. Returns how many those are. */
static size_t grant(const tsl_reader *reader, claim *claims, size_t count)
{
    qsort(claims, count, sizeof *claims, compare_claims);
    size_t granted = 0;
    size_t refused = 0;
    tsl_string example = {0};
    for (size_t i = 0; i < count; i++) {
        if (!claims[i].is_new)
            continue;
        if ((i > 0 && compare_claims(&claims[i - 1], &claims[i]) == 0) ||
            (i + 1 < count && compare_claims(&claims[i], &claims[i + 1]) == 0)) {
            if (refused++ == 0)
                example = claims[i].name;
        } else {
            claims[i].tensor->name = claims[i].name;
            granted++;
        }
    }
    if (refused > 0)
        tsli_note(&reader->settings.listener,
                  "%s: variables share names such as %s, so the stored name stays for %zu of them",
                  reader->path, tsli_quote(example).text, refused);
    return granted;
}

static tsl_status rename_tensors(tsl_reader *reader, size_t *renamed, tsl_error *err)
{
    claim *claims = tsli_alloc_items(reader->count, 2 * sizeof *claims);
    if (!claims)
        return tsli_no_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < reader->count; i++) {
        tsl_tensor *tensor = &reader->tensors[i];
        claims[count++] = (claim){tensor->name, tensor, false};
        if (tensor->variable_name &&
            !tsli_string_equal(tensor->name, tsli_string_of(tensor->variable_name)))
            claims[count++] = (claim){tsli_string_of(tensor->variable_name), tensor, true};
    }
    *renamed = grant(reader, claims, count);
    free(claims);
    return TSL_SUCCESS;
}

tsl_status tsli_use_variable_names(tsl_reader *reader, tsl_error *err)
{
    const tsl_tensor *graph_tensor = tsli_graph_tensor(reader);
    tsli_graph graph = {0};
    tsl_status status = graph_tensor ? tsli_graph_load(reader, &graph, err) : TSL_SUCCESS;
    if (graph_tensor && status == TSL_SUCCESS)
        status = learn_from_graph(reader, &graph, err);
    tsli_graph_clear(&graph);
    if (status != TSL_SUCCESS)
        return status;
    size_t renamed;
    if ((status = rename_tensors(reader, &renamed, err)) != TSL_SUCCESS || renamed == 0)
        return status;

    reader->unlisted = NULL;
    if (graph_tensor) {
        /* It fetches tensors by their stored names, so it would now restore nothing. */
        reader->tensors[graph_tensor - reader->tensors] = reader->tensors[reader->count - 1];
        reader->count--;
        status = tsli_catalog_pass_over(reader,
                                        "its object graph does not fit the variables' names", err);
    }
    return status == TSL_SUCCESS ? tsli_catalog_seal(reader, err) : status;
}

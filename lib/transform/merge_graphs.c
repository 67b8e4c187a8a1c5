#include "transform/merge_graphs.h"

#include "base/memory.h"
#include "graph/edges.h"
#include "transform/relabel.h"

static tsl_status graft(tsl_reader *owner, tsli_graph *graph, const tsl_reader *source,
                        tsli_graph *other, tsl_error *err)
{
    tsl_string shadowed = {0};
    tsl_status status = tsli_graph_load(source, other, err);
    if (status == TSL_SUCCESS)
        status = tsli_graph_graft(graph, other, &shadowed, err);
    if (status == TSL_SUCCESS && shadowed.data)
        tsli_note(&owner->settings.listener,
                  "some tensors of %s, such as %s, will not be restored: their variables take the "
                  "values that another input has under other names",
                  source->path, tsli_quote(shadowed).text);
    return status;
}

tsl_status tsli_merge_graphs(tsl_reader *owner, const tsli_layer *layers, size_t count,
                             tsl_tensor *out, tsl_error *err)
{
    tsli_graph *graphs = tsli_alloc_items(count, sizeof *graphs);
    if (!graphs)
        return tsli_no_memory(err);
    tsl_status status = tsli_graph_load(layers[0].source->reader, graphs, err);
    if (status == TSL_SUCCESS)
        status = tsli_graph_start_edit(graphs, err);
    for (size_t i = 1; status == TSL_SUCCESS && i < count; i++)
        status = graft(owner, graphs, layers[i].source->reader, &graphs[i], err);
    if (status == TSL_SUCCESS)
        status = tsli_tensor_of_graph(graphs, owner, out, err);
    for (size_t i = 0; i < count; i++)
        tsli_graph_clear(&graphs[i]);
    free(graphs);
    return status;
}

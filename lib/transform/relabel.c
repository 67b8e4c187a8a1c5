#include "transform/relabel.h"

#include "array/array.h"
#include "base/memory.h"
#include "base/text.h"
#include "feed/memory.h"

tsl_status tsli_relabel_start(tsli_relabeling *job, const tsl_reader *source, tsl_error *err)
{
    *job = (tsli_relabeling){.source = source,
                             .names = tsli_alloc_items(source->count, sizeof *job->names)};
    if (!job->names)
        return tsli_no_memory(err);
    for (size_t i = 0; i < source->count; i++)
        job->names[i] = source->tensors[i].name;
    return tsli_catalog_derive(source, &job->reader, err);
}

tsl_status tsli_relabel_load_graph(tsli_relabeling *job, tsl_error *err)
{
    tsl_status status = tsli_graph_load(job->source, &job->graph, err);
    return status == TSL_SUCCESS ? tsli_graph_check_variables(&job->graph, err) : status;
}

tsl_status tsli_tensor_of_graph(tsli_graph *graph, tsl_reader *owner, tsl_tensor *out,
                                tsl_error *err)
{
    tsl_array *bytes;
    tsl_status status = tsli_graph_store(graph, &bytes, err);
    if (status == TSL_SUCCESS)
        status = tsli_catalog_own(owner, tsli_array_release, bytes, err);
    if (status != TSL_SUCCESS)
        return status;
    tsli_tensor_of_array(graph->tensor->name, bytes, out);
    out->order = graph->tensor->order;
    out->reader = owner;
    return TSL_SUCCESS;
}

static tsl_status add_tensors(tsli_relabeling *job, tsl_error *err)
{
    tsl_status status = TSL_SUCCESS;
    bool changed = false;
    for (size_t i = 0; status == TSL_SUCCESS && i < job->source->count; i++) {
        tsl_tensor tensor = job->source->tensors[i];
        changed = changed || !tsli_string_equal(tensor.name, job->names[i]);
        if (!job->names[i].data)
            continue;
        tensor.name = job->names[i];
        if (&job->source->tensors[i] == job->graph.tensor)
            status = tsli_tensor_of_graph(&job->graph, job->reader, &tensor, err);
        if (status == TSL_SUCCESS)
            status = tsli_catalog_add(job->reader, &tensor, err);
    }
    if (status == TSL_SUCCESS && changed)
        tsli_note_saved_model_edit(job->reader);
    return status;
}

tsl_status tsli_relabel_finish(tsli_relabeling *job, tsl_status status, tsl_reader **out,
                               tsl_error *err)
{
    if (status == TSL_SUCCESS)
        status = add_tensors(job, err);
    tsli_graph_clear(&job->graph);
    free(job->names);
    return tsli_catalog_finish(job->reader, status, out, err);
}

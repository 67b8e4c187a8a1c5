#include "base/text.h"
#include "transform/relabel.h"
#include "transform/slot_names.h"

static tsl_status drop_by_graph(tsli_relabeling *job, tsl_error *err)
{
    tsl_status status = tsli_relabel_load_graph(job, err);
    if (status == TSL_SUCCESS)
        status = tsli_graph_cut_optimizers(&job->graph, true, &job->reader->arena, job->names, err);
    return status;
}

static void drop_by_name(tsli_relabeling *job)
{
    const tsl_reader *source = job->source;
    for (size_t i = 0; i < source->count; i++) {
        tsli_role role = tsli_role_by_name(&source->tensors[i]);
        if (role == TSLI_ROLE_STRAY_SLOT)
            tsli_note(&source->settings.listener,
                      "kept %s, which is named like a slot but has no variable",
                      tsli_quote(job->names[i]).text);
        if (role == TSLI_ROLE_OPTIMIZER || tsli_string_contains(job->names[i], TSLI_SLOT_MARK))
            job->names[i] = (tsl_string){NULL, 0};
    }
}

/* Returns whether there are any. */
static bool note_changes(const tsli_relabeling *job)
{
    const tsl_reader *source = job->source;
    const tsli_listener *listener = &source->settings.listener;
    size_t dropped = 0;
    bool changed = false;
    for (size_t i = 0; i < source->count; i++) {
        tsl_string name = source->tensors[i].name;
        dropped += !job->names[i].data;
        changed = changed || !tsli_string_equal(name, job->names[i]);
        if (!job->names[i].data)
            tsli_note(listener, "dropped %s", tsli_quote(name).text);
        else if (!tsli_string_equal(name, job->names[i]))
            tsli_note(listener, "kept the weight %s as %s", tsli_quote(name).text,
                      tsli_quote(job->names[i]).text);
    }
    if (dropped > 0)
        tsli_note(listener, "dropped %zu of %zu tensors as optimizer state", dropped,
                  source->count);
    else
        tsli_note(listener, "found no optimizer state in %s", source->path);
    return changed;
}

tsl_status tsl_transform_drop_optimizer(const tsl_reader *source, tsl_reader **out, tsl_error *err)
{
    tsl_status status = tsli_transform_begin(source, out, err);
    if (status != TSL_SUCCESS)
        return status;
    tsli_relabeling job;
    status = tsli_relabel_start(&job, source, err);
    if (status == TSL_SUCCESS && tsli_graph_tensor(source))
        status = drop_by_graph(&job, err);
    else if (status == TSL_SUCCESS)
        drop_by_name(&job);
    if (status == TSL_SUCCESS && !note_changes(&job))
        tsli_graph_clear(&job.graph); /* The stored one stays, bit for bit. */
    return tsli_relabel_finish(&job, status, out, err);
}

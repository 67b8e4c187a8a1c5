#include "base/memory.h"
#include "base/text.h"
#include "transform/relabel.h"

typedef struct patterns {
    const char *const *items;
    size_t count;
    bool *matches; /* Per tensor. */
} patterns;

typedef struct selecting {
    tsli_relabeling relabeling;
    patterns include;
    patterns exclude;
    bool *keep;
} selecting;

static tsl_status match_patterns(const tsl_reader *source, patterns *list, tsl_error *err)
{
    list->matches = tsli_alloc_items(source->count, sizeof(bool));
    tsl_status status = list->matches ? TSL_SUCCESS : tsli_no_memory(err);
    for (size_t i = 0; status == TSL_SUCCESS && i < list->count; i++)
        status = tsl_reader_match(source, list->items[i], list->matches, err);
    return status;
}

static tsl_status choose(selecting *job, const tsl_reader *source, tsl_error *err)
{
    job->keep = tsli_alloc_items(source->count, sizeof(bool));
    tsl_status status =
        job->keep ? match_patterns(source, &job->include, err) : tsli_no_memory(err);
    if (status == TSL_SUCCESS)
        status = match_patterns(source, &job->exclude, err);
    for (size_t i = 0; status == TSL_SUCCESS && i < source->count; i++)
        job->keep[i] =
            (job->include.count == 0 || job->include.matches[i]) && !job->exclude.matches[i];
    return status;
}

static bool any_matches(const patterns *list, tsl_string name)
{
    for (size_t i = 0; i < list->count; i++)
        if (tsli_glob_matches(list->items[i], name) ||
            tsli_glob_matches(list->items[i], tsli_name_as_typed(name)))
            return true;
    return false;
}

/* `bare` has each tensor's name as it would be with the optimizers gone. */
static const tsl_string *find_weight_lost_with_optimizer(const selecting *job,
                                                         const tsl_string *bare)
{
    const tsl_reader *source = job->relabeling.source;
    const tsl_string *lost = NULL;
    for (size_t i = 0; i < source->count; i++) {
        if (!bare[i].data && job->keep[i])
            return NULL;
        if (lost || !bare[i].data || job->keep[i] ||
            tsli_string_equal(bare[i], source->tensors[i].name))
            continue;
        if ((job->include.count == 0 || any_matches(&job->include, bare[i])) &&
            !any_matches(&job->exclude, bare[i]))
            lost = &bare[i];
    }
    return lost;
}

/* Keras 3 names a model's weights after their optimizer, so leaving that out takes them along. */
static tsl_status check_weights_kept(const selecting *job, tsl_error *err)
{
    const tsl_reader *source = job->relabeling.source;
    tsli_graph trial;
    tsl_status status = tsli_graph_load(source, &trial, err);
    tsl_string *bare =
        tsli_arena_copy(&trial.arena, job->relabeling.names, source->count * sizeof *bare);
    if (status == TSL_SUCCESS)
        status = bare ? tsli_graph_cut_optimizers(&trial, false, &trial.arena, bare, err)
                      : tsli_no_memory(err);
    const tsl_string *lost =
        status == TSL_SUCCESS ? find_weight_lost_with_optimizer(job, bare) : NULL;
    if (lost)
        status =
            tsli_fail(err, TSL_ERR_UNSUPPORTED,
                      "tensor %s would be left out, but is the model's own weight %s; drop "
                      "the optimizer (--drop-optimizer) in a step of its own instead",
                      tsli_quote(source->tensors[lost - bare].name).text, tsli_quote(*lost).text);
    tsli_graph_clear(&trial);
    return status;
}

static tsl_status follow_in_graph(selecting *job, size_t graph_at, tsl_error *err)
{
    const tsl_reader *source = job->relabeling.source;
    bool drops_some = false;
    for (size_t i = 0; i < source->count; i++)
        drops_some = drops_some || (!job->keep[i] && i != graph_at);
    if (!drops_some) {
        job->keep[graph_at] = true;
        return TSL_SUCCESS;
    }

    tsli_graph *graph = &job->relabeling.graph;
    tsl_status status = tsli_relabel_load_graph(&job->relabeling, err);
    if (status != TSL_SUCCESS)
        return status;
    for (size_t i = 0; i < source->count; i++)
        if (job->keep[i] && graph->owners[i].attribute)
            job->keep[graph_at] = true;
    status = check_weights_kept(job, err);
    if (status == TSL_SUCCESS)
        status = tsli_graph_check_kept(graph, job->keep, err);
    return status == TSL_SUCCESS ? tsli_graph_prune(graph, job->keep, err) : status;
}

tsl_status tsl_transform_select(const tsl_reader *source, const char *const *include,
                                size_t include_count, const char *const *exclude,
                                size_t exclude_count, tsl_reader **out, tsl_error *err)
{
    tsl_status status = tsli_transform_begin(
        source && (include || include_count == 0) && (exclude || exclude_count == 0), out, err);
    if (status != TSL_SUCCESS)
        return status;

    selecting job = {.include = {.items = include, .count = include_count},
                     .exclude = {.items = exclude, .count = exclude_count}};
    status = tsli_relabel_start(&job.relabeling, source, err);
    if (status == TSL_SUCCESS)
        status = choose(&job, source, err);
    const tsl_tensor *graph = tsli_graph_tensor(source);
    if (status == TSL_SUCCESS && graph && !job.exclude.matches[graph - source->tensors])
        status = follow_in_graph(&job, (size_t)(graph - source->tensors), err);
    for (size_t i = 0; status == TSL_SUCCESS && i < source->count; i++)
        if (!job.keep[i])
            job.relabeling.names[i] = (tsl_string){NULL, 0};
    free(job.include.matches);
    free(job.exclude.matches);
    free(job.keep);
    return tsli_relabel_finish(&job.relabeling, status, out, err);
}

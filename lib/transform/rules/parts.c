/* The verbs that make several tensors of one (copy, split, unstack), or one of several (fuse,
 * stack). An object graph has no place for the new tensors, so these refuse to work beside one. */
#include <tensorslice/graph.h>

#include "base/checked.h"
#include "base/memory.h"
#include "base/shape.h"
#include "base/text.h"
#include "transform/pad.h"
#include "transform/rules/verbs.h"
#include "transform/view.h"

static tsl_status check_no_graph(const tsli_draft *draft, const tsli_draft_item *item,
                                 tsl_error *err)
{
    if (!tsli_draft_graph(draft))
        return TSL_SUCCESS;
    return tsli_fail(err, TSL_ERR_UNSUPPORTED,
                     "the object graph would not restore what is made of tensor %s; if it need "
                     "not, first exclude %s",
                     tsli_quote(item->name).text, TSL_GRAPH_TENSOR);
}

static void select_all(const tsl_tensor *tensor, tsli_selection *out)
{
    tsli_selection_of_slice(NULL, tensor->rank, tensor->shape, NULL, out, NULL);
}

/* Dividing */

/* Adds a selection of an item, or all of it for NULL, under a name made of the latest match. */
static tsl_status add_part(tsli_draft *draft, const tsli_draft_item *item, const tsli_pattern *name,
                           const tsli_selection *selection, tsl_error *err)
{
    tsli_draft_item part = *item;
    tsl_status status = tsli_pattern_expand(name, &draft->captures, &draft->name, err);
    if (status != TSL_SUCCESS)
        return status;
    if (selection) {
        tsl_tensor view;
        status = tsli_tensor_view(draft->result, item->tensor, selection, &view, err);
        if (status != TSL_SUCCESS)
            return status;
        status = tsli_draft_set(draft, &part, &view, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    return tsli_draft_add(draft, &part, err);
}

/* The length of each part that states none: they share equally what the others leave. */
static tsl_status share_of_rest(const tsli_rule *rule, const tsl_tensor *tensor, int axis,
                                int64_t *out, tsl_error *err)
{
    int64_t stated = 0;
    int64_t sharers = 0;
    for (size_t i = 0; i < rule->name_count; i++) {
        if (rule->names[i].length < 0)
            sharers++;
        else if (tsli_add_overflows(stated, rule->names[i].length, &stated))
            stated = INT64_MAX;
    }
    const int64_t rest = tensor->shape[axis] - stated;
    const tsli_phrase shape = tsli_shape_phrase(tensor->rank, tensor->shape);
    if (rest < 0 || (rest > 0 && sharers == 0))
        return tsli_fail(err, TSL_ERR_MISMATCH,
                         "the lengths add up to %" PRId64 ", which does not fit axis %d of %s",
                         stated, axis, shape.text);
    if (sharers > 0 && rest % sharers != 0)
        return tsli_fail(err, TSL_ERR_MISMATCH,
                         "%" PRId64 " on axis %d of %s does not divide into %" PRId64
                         " equal parts",
                         rest, axis, shape.text, sharers);
    *out = rest / TSLI_MAX(sharers, 1);
    return TSL_SUCCESS;
}

static tsl_status split(tsli_draft *draft, const tsli_rule *rule, const tsli_draft_item *item,
                        int axis, tsl_error *err)
{
    tsli_selection selection;
    select_all(item->tensor, &selection);
    int64_t share = 0;
    int64_t start = 0;
    tsl_status status = share_of_rest(rule, item->tensor, axis, &share, err);
    for (size_t i = 0; status == TSL_SUCCESS && i < rule->name_count; i++) {
        const int64_t length = rule->names[i].length < 0 ? share : rule->names[i].length;
        selection.axes[axis] = tsli_axis_run(length > 0 ? start : 0, length);
        selection.result_shape[axis] = length;
        start += length;
        status = add_part(draft, item, &rule->names[i], &selection, err);
    }
    return status;
}

static tsl_status unstack(tsli_draft *draft, const tsli_rule *rule, const tsli_draft_item *item,
                          int axis, tsl_error *err)
{
    const tsl_tensor *tensor = item->tensor;
    if (tensor->shape[axis] == 0)
        return tsli_fail(err, TSL_ERR_MISMATCH, "axis %d is empty, so nothing would be left", axis);
    /* Adding the parts would find this too, but only once they had taken gigabytes. */
    if (tensor->shape[axis] >
        TSL_MAX_TENSORS - (int64_t)(draft->current.count + draft->arriving.count))
        return tsli_fail(err, TSL_ERR_LIMIT, "there would be more than %d tensors",
                         TSL_MAX_TENSORS);
    tsli_selection selection;
    select_all(tensor, &selection);
    selection.result_rank--;
    for (int place = axis; place < selection.result_rank; place++) {
        selection.source_axis[place] = place + 1;
        selection.result_shape[place] = tensor->shape[place + 1];
    }
    tsl_status status = TSL_SUCCESS;
    for (int64_t position = 0; status == TSL_SUCCESS && position < tensor->shape[axis];
         position++) {
        selection.axes[axis] = tsli_axis_run(position, 1);
        draft->captures.number = position;
        status = add_part(draft, item, rule->names, &selection, err);
    }
    return status;
}

static tsl_status divide_item(tsli_draft *draft, const tsli_rule *rule, tsli_draft_item *item,
                              void *context, tsl_error *err)
{
    (void)context;
    tsl_status status = check_no_graph(draft, item, err);
    if (status != TSL_SUCCESS)
        return status;
    if (rule->verb == TSLI_VERB_COPY)
        return add_part(draft, item, rule->names, NULL, err);
    int axis;
    status = tsli_rule_axis(rule->axis, item->tensor->rank, item->tensor, &axis, err);
    if (status != TSL_SUCCESS)
        return tsli_in_item(err, status, item);
    tsli_draft_remove(draft, item);
    status = (rule->verb == TSLI_VERB_SPLIT ? split : unstack)(draft, rule, item, axis, err);
    return tsli_in_item(err, status, item);
}

tsl_status tsli_rule_divide(tsli_draft *draft, const tsli_rule *rule, tsl_error *err)
{
    return tsli_draft_each(draft, rule, rule->globs, divide_item, NULL, err);
}

/* Joining. Matches are listed and sorted, which brings the parts of each new tensor together. */

typedef struct part {
    tsl_string whole; /* The new name. */
    int64_t number;   /* Its place in the whole: that of its glob, or what {} matched. */
    tsli_draft_item *item;
} part;

typedef struct joining {
    tsli_draft *draft;
    const tsli_rule *rule;
    size_t glob; /* The one being matched. */
    part *parts;
    size_t count;
    size_t capacity;
    tsli_arena scratch;
} joining;

static tsl_status list_part(tsli_draft *draft, const tsli_rule *rule, tsli_draft_item *item,
                            void *context, tsl_error *err)
{
    joining *job = context;
    const int64_t number =
        rule->verb == TSLI_VERB_FUSE ? (int64_t)job->glob : draft->captures.number;
    tsl_status status = check_no_graph(draft, item, err);
    if (status != TSL_SUCCESS)
        return status;
    status = tsli_grow(&job->parts, &job->capacity, job->count + 1, sizeof(part), err);
    if (status != TSL_SUCCESS)
        return status;
    status = tsli_pattern_expand(rule->names, &draft->captures, &draft->name, err);
    if (status != TSL_SUCCESS)
        return status;
    const char *whole = tsli_arena_text(&job->scratch, tsli_buffer_string(&draft->name));
    if (!whole)
        return tsli_no_memory(err);
    job->parts[job->count++] = (part){{whole, draft->name.size}, number, item};
    return TSL_SUCCESS;
}

static int compare_parts(const void *left, const void *right)
{
    const part *a = left;
    const part *b = right;
    int order = tsli_string_compare(a->whole, b->whole);
    if (order != 0)
        return order;
    return a->number != b->number ? TSLI_COMPARE(a->number, b->number)
                                  : TSLI_COMPARE(a->item, b->item);
}

static const tsli_pattern *glob_of(const tsli_rule *rule, int64_t number)
{
    return rule->verb == TSLI_VERB_FUSE ? &rule->globs[number] : rule->globs;
}

/* Spells the name of a missing part from what the stars matched in one that is there. */
static tsl_status refuse_missing(const joining *job, const part *present, int64_t number,
                                 tsl_error *err)
{
    tsli_draft *draft = job->draft;
    const tsli_pattern *matched = glob_of(job->rule, present->number);
    const tsli_pattern *missing = glob_of(job->rule, number);
    tsl_string name = missing->text;
    tsli_draft_match(draft, matched, present->item->name);
    draft->captures.number = number;
    if (missing->star_count == matched->star_count &&
        tsli_pattern_expand(missing, &draft->captures, &draft->name, NULL) == TSL_SUCCESS)
        name = tsli_buffer_string(&draft->name);
    return tsli_fail(err, TSL_ERR_NOT_FOUND, "its part %s is missing, though %s is there",
                     tsli_quote(name).text, tsli_quote(present->item->name).text);
}

static tsl_status check_complete(const joining *job, const part *parts, size_t count,
                                 tsl_error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && parts[i].number == parts[i - 1].number)
            return tsli_fail(err, TSL_ERR_CONFLICT, "%s and %s would both be its part %" PRId64,
                             tsli_quote(parts[i - 1].item->name).text,
                             tsli_quote(parts[i].item->name).text, parts[i].number);
        if (parts[i].number != (int64_t)i)
            return refuse_missing(job, &parts[i], (int64_t)i, err);
    }
    return count < job->rule->glob_count ? refuse_missing(job, parts, (int64_t)count, err)
                                         : TSL_SUCCESS;
}

static tsl_status check_fits(const tsli_rule *rule, const part *first, const part *other, int axis,
                             tsl_error *err)
{
    const tsl_tensor *a = first->item->tensor;
    const tsl_tensor *b = other->item->tensor;
    bool fits = a->dtype == b->dtype && a->rank == b->rank;
    for (int i = 0; fits && i < a->rank; i++)
        fits = a->shape[i] == b->shape[i] || (rule->verb == TSLI_VERB_FUSE && i == axis);
    if (!fits)
        return tsli_fail(
            err, TSL_ERR_MISMATCH, "its parts do not fit: %s is %s %s, but %s is %s %s",
            tsli_quote(first->item->name).text, tsl_dtype_name(a->dtype),
            tsli_shape_phrase(a->rank, a->shape).text, tsli_quote(other->item->name).text,
            tsl_dtype_name(b->dtype), tsli_shape_phrase(b->rank, b->shape).text);
    const int64_t length = glob_of(rule, other->number)->length;
    if (length >= 0 && length != b->shape[axis])
        return tsli_fail(err, TSL_ERR_MISMATCH,
                         "its part %s has the shape %s, and not %" PRId64 " on axis %d",
                         tsli_quote(other->item->name).text,
                         tsli_shape_phrase(b->rank, b->shape).text, length, axis);
    return TSL_SUCCESS;
}

/* Gives a part of a stack its new axis, of length 1. */
static tsl_status add_axis(tsli_draft *draft, tsli_draft_item *item, int axis, tsl_error *err)
{
    const tsl_tensor *tensor = item->tensor;
    if (tensor->rank == TSL_MAX_RANK)
        return tsli_fail(err, TSL_ERR_LIMIT, "it would have more than %d axes", TSL_MAX_RANK);
    tsli_selection selection;
    select_all(tensor, &selection);
    for (int place = selection.result_rank++; place > axis; place--) {
        selection.source_axis[place] = place - 1;
        selection.result_shape[place] = tensor->shape[place - 1];
    }
    selection.source_axis[axis] = TSLI_NEW_AXIS;
    selection.result_shape[axis] = 1;
    tsl_tensor view;
    tsl_status status = tsli_tensor_view(draft->result, tensor, &selection, &view, err);
    return status == TSL_SUCCESS ? tsli_draft_set(draft, item, &view, err) : status;
}

/* Gives `whole` the values of its parts. */
static tsl_status join_values(joining *job, const part *parts, size_t count, tsli_draft_item *whole,
                              tsl_error *err)
{
    tsli_draft *draft = job->draft;
    const bool stacks = job->rule->verb == TSLI_VERB_STACK;
    const tsl_tensor *first = parts->item->tensor;
    const tsl_tensor **tensors = tsli_arena_items(&job->scratch, count, sizeof(const tsl_tensor *));
    if (!tensors)
        return tsli_no_memory(err);
    int axis;
    tsl_status status = tsli_rule_axis(job->rule->axis, first->rank + stacks, first, &axis, err);
    if (status != TSL_SUCCESS)
        return status;
    for (size_t i = 0; i < count; i++) {
        tsli_draft_item item = *parts[i].item;
        status = check_fits(job->rule, parts, &parts[i], axis, err);
        if (status == TSL_SUCCESS && stacks)
            status = add_axis(draft, &item, axis, err);
        if (status != TSL_SUCCESS)
            return status;
        tensors[i] = item.tensor;
        if (i > 0)
            draft->was_joined[item.origin - draft->source->tensors] = true;
        tsli_draft_remove(draft, parts[i].item);
    }
    tsl_tensor joined;
    status = tsli_tensor_concat(draft->result, tensors, count, axis, &joined, err);
    return status == TSL_SUCCESS ? tsli_draft_set(draft, whole, &joined, err) : status;
}

static tsl_status join_one(joining *job, const part *parts, size_t count, tsl_error *err)
{
    tsli_draft *draft = job->draft;
    tsli_draft_item whole = {
        .name = parts->whole, .origin = parts->item->origin, .part_count = count};
    tsl_status status = check_complete(job, parts, count, err);
    if (status == TSL_SUCCESS)
        status = join_values(job, parts, count, &whole, err);
    if (status != TSL_SUCCESS)
        return tsli_in_item(err, status, &whole);
    draft->name.size = 0;
    status = tsli_buffer_append(&draft->name, whole.name.data, whole.name.size, err);
    return status == TSL_SUCCESS ? tsli_draft_add(draft, &whole, err) : status;
}

tsl_status tsli_rule_join(tsli_draft *draft, const tsli_rule *rule, tsl_error *err)
{
    joining job = {.draft = draft, .rule = rule};
    tsl_status status = TSL_SUCCESS;
    /* Once any part is there, a glob with no match is better reported as a missing part. So only
     * the first glob, which is tried last, may fail, and only if no other had a match. */
    tsli_rule lenient = *rule;
    for (job.glob = rule->glob_count; job.glob-- > 0;) {
        lenient.is_optional = rule->is_optional || job.count > 0 || job.glob > 0;
        status = tsli_draft_each(draft, &lenient, &rule->globs[job.glob], list_part, &job, err);
        if (status != TSL_SUCCESS)
            goto done;
    }
    if (job.count > 0)
        qsort(job.parts, job.count, sizeof *job.parts, compare_parts);
    for (size_t first = 0, end = 0; status == TSL_SUCCESS && first < job.count; first = end) {
        while (end < job.count && tsli_string_equal(job.parts[end].whole, job.parts[first].whole))
            end++;
        status = join_one(&job, job.parts + first, end - first, err);
    }
done:
    free(job.parts);
    tsli_arena_clear(&job.scratch);
    return status;
}

/* tsl_transform_mean(): checks that checkpoints match, and pairs the tensors to be averaged. The
 * values are computed in average.c. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "base/text.h"
#include "transform/average.h"
#include "transform/composite.h"
#include "transform/derive.h"
#include "transform/join_tables.h"
#include "transform/sources.h"

/* Both lists are sorted, so at the first difference the lesser name is the one that is missing. */
static tsl_status check_same_names(const tsl_reader *a, const tsl_reader *b, tsl_error *err)
{
    size_t i = 0;
    while (i < a->count && i < b->count &&
           tsli_string_equal(a->tensors[i].name, b->tensors[i].name))
        i++;
    if (i == a->count && i == b->count)
        return TSL_SUCCESS;
    bool b_lacks_it =
        i == b->count ||
        (i < a->count && tsli_string_compare(a->tensors[i].name, b->tensors[i].name) < 0);
    const tsl_reader *has = b_lacks_it ? a : b;
    const tsl_reader *lacks = b_lacks_it ? b : a;
    return tsli_fail(err, TSL_ERR_MISMATCH, "tensor %s is in %s, but not in %s",
                     tsli_quote(has->tensors[i].name).text, has->path, lacks->path);
}

/* Fails unless `tensor` holds every element that `other` does. */
static tsl_status check_holds(const tsl_tensor *tensor, const tsl_tensor *other, tsl_error *err)
{
    for (size_t i = 0; i < tsli_held_box_count(other); i++) {
        tsli_axis axes[TSL_MAX_RANK];
        tsli_held_box_axes(other, i, axes);
        if (tsli_axes_count(other->rank, axes) == 0)
            continue;
        tsl_status status = tsli_tensor_check_cover(tensor, axes, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

/* Tensors may have gaps, as one rank's shards do, if all have the same ones. */
static tsl_status check_same_elements(const tsl_tensor *a, const tsl_tensor *b, tsl_error *err)
{
    if (tsli_tensor_check_cover(a, NULL, NULL) == TSL_SUCCESS)
        return tsli_tensor_check_cover(b, NULL, err);
    tsl_status status = check_holds(a, b, err);
    if (status != TSL_SUCCESS)
        return status;
    return check_holds(b, a, err);
}

/* The quantized tensor NAME, if this is NAME followed by `ending`. Otherwise NULL. */
static const tsl_tensor *quantized_by(const tsl_tensor *tensor, const char *ending)
{
    if (!tsli_string_ends_with(tensor->name, ending))
        return NULL;
    const tsl_tensor *owner = tsl_reader_find(
        tensor->reader, (tsl_string){tensor->name.data, tensor->name.size - strlen(ending)});
    const tsl_dtype dtype = owner ? owner->dtype : TSL_DTYPE_NONE;
    return dtype == TSL_DTYPE_QINT8 || dtype == TSL_DTYPE_QUINT8 || dtype == TSL_DTYPE_QINT32
               ? owner
               : NULL;
}

/* Quantized integers come from the last source, and are right only with that source's scale. */
static bool is_averaged(const tsl_tensor *tensor)
{
    tsl_kind kind = tsl_dtype_kind(tensor->dtype);
    return (kind == TSL_KIND_FLOAT || kind == TSL_KIND_COMPLEX) &&
           !quantized_by(tensor, ".q_scale") && !quantized_by(tensor, ".q_zero_point");
}

/* Fails with TSL_ERR_MISMATCH if the keys differ, and with TSL_ERR_CONFLICT if their values do. */
static tsl_status check_same_entries(tsl_reader *owner, tsli_hash_table table, tsli_hash_table last,
                                     tsl_error *err)
{
    tsl_tensor aligned;
    tsl_status status = tsli_hash_table_align(owner, table, last, &aligned, err);
    if (status != TSL_SUCCESS)
        return status;
    const tsli_layer layers[] = {{.source = last.values}, {.source = &aligned}};
    tsl_tensor both = *last.values;
    status = tsli_composite_make(owner, layers, TSLI_COUNT_OF(layers), &both, err);
    if (status != TSL_SUCCESS)
        return status;
    tsli_scan scan;
    tsli_scan_start(&scan, owner, true);
    return tsli_composite_check_agreement(&both, TSLI_COUNT_OF(layers), &scan, err);
}

/*
 * A table with no floats comes from the last source, like a counter. But it is often a vocabulary,
 * and if that differs, the rows of the embedding that it indexes do not belong together.
 */
static tsl_status compare_with_last(tsl_reader *owner, tsli_hash_table table, tsli_hash_table last,
                                    tsl_error *err)
{
    tsl_error cause;
    tsl_status status = check_same_entries(owner, table, last, &cause);
    bool has_same_size = table.keys->shape[0] == last.keys->shape[0];
    if (tsli_is_transient(status) || (status == TSL_ERR_MISMATCH && !has_same_size))
        return tsli_error_forward(err, &cause);
    if (status == TSL_ERR_MISMATCH || status == TSL_ERR_CONFLICT)
        tsli_note(&owner->settings.listener,
                  "the hash table %s holds no floats, so it comes from %s, though %s has other "
                  "entries; if it is a vocabulary, the mean mixes the rows of different words",
                  tsli_quote(last.values->name).text, last.values->reader->path,
                  table.values->reader->path);
    return TSL_SUCCESS;
}

/* The tensor of `source` that lines up with `last`, row for row. */
static tsl_status find_term(tsl_reader *owner, const tsl_reader *source, const tsl_tensor *last,
                            const tsl_tensor **out, tsl_error *err)
{
    const tsl_tensor *own = &source->tensors[last - last->reader->tensors];
    *out = own;
    tsli_hash_table table;
    tsli_hash_table model;
    tsl_status status = tsli_hash_table_find(source, own, &table, err);
    if (status != TSL_SUCCESS)
        return status;
    status = tsli_hash_table_find(last->reader, last, &model, err);
    if (status != TSL_SUCCESS)
        return status;
    if (!table.keys || !model.keys) {
        if (is_averaged(last) && tsli_string_ends_with(last->name, "/.ATTRIBUTES/table-values"))
            return tsli_fail(err, TSL_ERR_MISMATCH,
                             "tensor %s of %s holds a hash table's values, which cannot be "
                             "averaged without a key for each row; keep its keys with it",
                             tsli_quote(last->name).text, source->path);
        return tsli_check_same_type(own, last, TSLI_NO_AXIS, err);
    }

    /* Equal tables can differ in their number of buckets, so the keys decide and not the length. */
    status = tsli_check_alike(own, last, 0, err);
    if (status != TSL_SUCCESS || own == table.keys)
        return status;
    if (!is_averaged(last))
        return compare_with_last(owner, table, model, err);
    tsl_tensor *aligned = tsli_arena_alloc(&owner->arena, sizeof *aligned);
    if (!aligned)
        return tsli_no_memory(err);
    *out = aligned;
    return tsli_hash_table_align(owner, table, model, aligned, err);
}

/* Adds the mean of the tensors at `at`. What is not averaged comes from the last source. */
static tsl_status add_mean(tsl_reader *reader, const tsl_reader *const *sources, size_t count,
                           const tsli_weights *weights, size_t at, tsl_error *err)
{
    const tsl_tensor *last = &sources[count - 1]->tensors[at];
    tsli_terms *terms =
        tsli_arena_alloc(&reader->arena, sizeof *terms + count * sizeof(const tsl_tensor *));
    if (!terms)
        return tsli_no_memory(err);
    terms->count = count;
    terms->weights = weights;
    terms->tensors[count - 1] = last;
    for (size_t i = 0; i + 1 < count; i++) {
        tsl_status status = find_term(reader, sources[i], last, &terms->tensors[i], err);
        if (status != TSL_SUCCESS)
            return status;
        if (!is_averaged(last))
            continue;
        status = check_same_elements(terms->tensors[i], last, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    if (count > 1 && last->unreadable)
        tsli_note(&reader->settings.listener, "tensor %s cannot be read, so it is not averaged: %s",
                  tsli_quote(last->name).text, last->unreadable);
    const tsl_tensor *quantized = quantized_by(last, ".q_scale");
    if (count > 1 && quantized)
        tsli_note(&reader->settings.listener,
                  "tensor %s is quantized, so it is not averaged but comes from %s",
                  tsli_quote(quantized->name).text, last->reader->path);
    if (count == 1 || !is_averaged(last))
        return tsli_catalog_add(reader, last, err);

    int depth = 0;
    for (size_t i = 0; i < count; i++)
        depth = TSLI_MAX(depth, terms->tensors[i]->depth);
    size_t other = 0;
    while (other + 1 < count && !terms->tensors[other]->sparse == !last->sparse)
        other++;
    tsl_tensor mean = *last;
    const tsl_status status = tsli_settle_form(reader, last, terms->tensors[other], &mean, err);
    if (status != TSL_SUCCESS)
        return status;
    if (last->sparse && !mean.sparse)
        mean.bytes = tsli_bytes_of_elements(&mean, tsli_tensor_held_count(&mean));
    tsli_tensor_set_computed(&mean, &tsli_mean_ops, terms, depth);
    return tsli_catalog_add(reader, &mean, err);
}

/* `given` is NULL for equal weights. */
static tsl_status make_weights(tsli_arena *arena, const double *given, size_t count,
                               const tsli_weights **out, tsl_error *err)
{
    tsli_weights *weights = tsli_arena_items(arena, 1, sizeof *weights + count * sizeof(double));
    if (!weights)
        return tsli_no_memory(err);
    *out = weights;
    double largest = 0;
    for (size_t i = 0; i < count; i++) {
        weights->each[i] = given ? given[i] : 1;
        if (!isfinite(weights->each[i]))
            return tsli_fail(err, TSL_ERR_ARGUMENT, "weight %zu is not a finite number", i);
        largest = fmax(largest, fabs(weights->each[i]));
    }
    /* Scaling by a power of two is exact, and keeps the products from overflowing. */
    int exponent = given && largest > 0 ? ilogb(largest) + 1 : 0;
    double magnitude = 0;
    for (size_t i = 0; i < count; i++) {
        weights->each[i] = ldexp(weights->each[i], -exponent);
        weights->total += weights->each[i];
        magnitude += fabs(weights->each[i]);
    }
    /* 0.1 + 0.2 - 0.3 is not quite 0 in binary, but dividing by it would give only noise. */
    if (fabs(weights->total) <= magnitude * (double)count * DBL_EPSILON)
        return tsli_fail(err, TSL_ERR_ARGUMENT,
                         "the weights add up to 0, so they cannot be divided by their sum");
    return TSL_SUCCESS;
}

static tsl_status make_mean(const tsl_reader *const *sources, const double *given, size_t count,
                            tsl_reader **out, tsl_error *err)
{
    tsl_status status = tsli_sources_check(sources, count, err);
    if (status != TSL_SUCCESS)
        return status;
    for (size_t i = 1; i < count; i++) {
        status = check_same_names(sources[0], sources[i], err);
        if (status != TSL_SUCCESS)
            return status;
    }
    tsl_reader *reader = NULL;
    const tsli_weights *weights = NULL;
    status = tsli_sources_derive(sources, count, true, &reader, err);
    if (status == TSL_SUCCESS)
        status = make_weights(&reader->arena, given, count, &weights, err);
    for (size_t at = 0; status == TSL_SUCCESS && at < sources[0]->count; at++)
        status = add_mean(reader, sources, count, weights, at, err);
    return tsli_catalog_finish(reader, status, out, err);
}

tsl_status tsl_transform_mean(const tsl_reader *const *sources, size_t count, tsl_reader **out,
                              tsl_error *err)
{
    tsl_status status = tsli_transform_begin(sources, out, err);
    return status == TSL_SUCCESS ? make_mean(sources, NULL, count, out, err) : status;
}

tsl_status tsl_transform_weighted_mean(const tsl_reader *const *sources, const double *weights,
                                       size_t count, tsl_reader **out, tsl_error *err)
{
    tsl_status status = tsli_transform_begin(sources && weights, out, err);
    return status == TSL_SUCCESS ? make_mean(sources, weights, count, out, err) : status;
}

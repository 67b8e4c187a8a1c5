/* Histograms with bins of equal width. One pass finds the range, and a second fills the bins. */
#include <tensorslice/report.h>

#include <math.h>

#include <tensorslice/read.h>
#include <tensorslice/sparse.h>

#include "base/dtype.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/shape.h"
#include "base/vector.h"
#include "feed/bands.h"
#include "feed/entry_view.h"
#include "feed/entry_walk.h"
#include "ops/bins.h"
#include "ops/tally.h"
#include "ops/widen.h"
#include "read/request.h"

enum { USUAL_BINS = 20, MOST_INTEGER_BINS = 32, NUMBERS_AT_ONCE = 1024 };

/* The values to count: part of a dense tensor, all of a sparse one, or else some in memory. */
typedef struct population {
    tsl_dtype dtype;
    const tsl_tensor *tensor;
    const tsl_slice *slice;
    tsli_progress *progress;

    tsl_span listed;
    /* A sparse array's default is counted once, with the number of its elements as the weight. */
    const void *default_value;
    uint64_t elements; /* With or without an entry. */
} population;

typedef struct counting {
    tsl_histogram result; /* First, so that the caller's pointer frees the whole. */
    tsli_number_range range;
    tsli_bins bins;
    tsli_widener widener;
} counting;

/* Takes numbers that each stand for `weight` elements. */
typedef void (*numbers_fn)(counting *sums, const double *numbers, size_t count, uint64_t weight);

static void find_range(counting *sums, const double *numbers, size_t count, uint64_t weight)
{
    tsli_number_range_add(&sums->range, numbers, count, weight, tsli_has_vectors());
}

static void fill_bins(counting *sums, const double *numbers, size_t count, uint64_t weight)
{
    tsli_bins_add(&sums->bins, numbers, count, weight, tsli_has_vectors());
}

static void visit_bytes(tsl_span values, uint64_t weight, numbers_fn visit, counting *sums)
{
    uint64_t tally[TSLI_BYTE_CODES] = {0};
    tsli_tally_bytes(values.data, values.size, tally);
    for (int code = 0; code < TSLI_BYTE_CODES; code++) {
        if (tally[code] > 0)
            visit(sums, &sums->widener.table[code], 1, weight * tally[code]);
    }
}

static void visit_span(tsl_span values, uint64_t weight, numbers_fn visit, counting *sums)
{
    if (tsl_dtype_size(values.dtype) == 1) {
        visit_bytes(values, weight, visit, sums);
        return;
    }
    double numbers[NUMBERS_AT_ONCE];
    for (size_t done = 0; done < values.size; done += NUMBERS_AT_ONCE) {
        const size_t count = TSLI_MIN(values.size - done, NUMBERS_AT_ONCE);
        const char *first = (const char *)values.data + done * tsl_dtype_size(values.dtype);
        tsli_widen(&sums->widener, first, count, tsli_has_vectors(), numbers);
        visit(sums, numbers, count, weight);
    }
}

static void visit_defaults(const population *values, const void *default_value, uint64_t entries,
                           numbers_fn visit, counting *sums)
{
    if (entries < values->elements)
        visit_span((tsl_span){values->dtype, default_value, 1}, values->elements - entries, visit,
                   sums);
}

static tsl_status visit_entries(const population *values, numbers_fn visit, counting *sums,
                                tsl_error *err)
{
    tsli_scan scan;
    tsli_scan_start(&scan, values->tensor->reader, false);
    scan.progress = values->progress;
    tsli_walk walk;
    uint64_t entries = 0;
    tsl_status status = tsli_walk_open(values->tensor, NULL, &scan, &walk, err);
    if (status != TSL_SUCCESS)
        goto done;
    do {
        status = tsli_walk_next_batch(&walk, err);
        if (status != TSL_SUCCESS)
            goto done;
        visit_span((tsl_span){values->dtype, walk.batch.values.data, walk.batch.count}, 1, visit,
                   sums);
        entries += walk.batch.count;
    } while (walk.batch.count > 0);
    visit_defaults(values, &walk.default_value, entries, visit, sums);
done:
    tsli_walk_clear(&walk);
    return status;
}

typedef struct band_visit {
    const population *values;
    numbers_fn visit;
    counting *sums;
    pthread_mutex_t lock; /* For the totals, if threads count side by side. */
} band_visit;

static tsl_status visit_band(void *context, const tsli_band *band, tsl_error *err)
{
    const band_visit *pass = context;
    const tsl_span span = {pass->values->dtype, band->data, (size_t)band->count};
    visit_span(span, 1, pass->visit, pass->sums);
    return tsli_progress_add(pass->values->progress, span.size * tsl_dtype_size(span.dtype), err);
}

/* Counts a band into totals of this thread's own, and then adds those to the shared ones. */
static tsl_status count_band_apart(void *context, const tsli_band *band, tsl_error *err)
{
    band_visit *shared = context;
    uint64_t totals[TSLI_MOST_VECTOR_BINS] = {0};
    counting own = *shared->sums;
    own.bins.totals = totals;
    band_visit pass = {.values = shared->values, .visit = fill_bins, .sums = &own};
    const tsl_status status = visit_band(&pass, band, err);
    pthread_mutex_lock(&shared->lock);
    for (size_t i = 0; i < own.bins.count; i++)
        shared->sums->bins.totals[i] += totals[i];
    pthread_mutex_unlock(&shared->lock);
    return status;
}

static tsl_status visit_bands(const population *values, numbers_fn visit, counting *sums,
                              tsl_error *err)
{
    band_visit pass = {values, visit, sums, PTHREAD_MUTEX_INITIALIZER};
    tsli_scan scan;
    tsli_scan_start(&scan, values->tensor->reader, false);
    tsli_wanted wanted;
    tsl_status status =
        tsli_wanted_start(&wanted, values->tensor, values->slice, TSL_DTYPE_NONE, err);
    if (status != TSL_SUCCESS)
        goto done;
    const tsli_axis *axes = wanted.selection.axes;
    /* Filling bins takes longer than reading, so it is worth a second thread. */
    if (visit == fill_bins && sums->bins.count <= TSLI_MOST_VECTOR_BINS)
        status =
            tsli_bands_each_unordered(wanted.tensor, axes, &scan, count_band_apart, &pass, err);
    else
        status = tsli_bands_each(wanted.tensor, axes, &scan, visit_band, &pass, err);
done:
    tsli_arena_clear(&wanted.tables);
    return status;
}

static tsl_status visit_all(const population *values, numbers_fn visit, counting *sums,
                            tsl_error *err)
{
    if (!values->tensor) {
        visit_span(values->listed, 1, visit, sums);
        visit_defaults(values, values->default_value, values->listed.size, visit, sums);
        return TSL_SUCCESS;
    }
    if (values->tensor->sparse)
        return visit_entries(values, visit, sums, err);
    return visit_bands(values, visit, sums, err);
}

static tsl_status make_bins(counting *sums, tsl_dtype dtype, size_t wanted, tsl_error *err)
{
    const tsl_kind kind = tsl_dtype_kind(dtype);
    const double range = sums->range.max - sums->range.min;
    /* Past 2^52 a double may not tell neighbouring integers apart. */
    const bool are_integers = kind != TSL_KIND_FLOAT && kind != TSL_KIND_COMPLEX;
    const bool are_rounded = are_integers && fabs(sums->range.max) >= 0x1p52;
    const bool are_few_integers = are_integers && range < MOST_INTEGER_BINS && wanted == 0;
    const bool is_discrete = !are_rounded && (range == 0 || are_few_integers);
    size_t bins = wanted > 0 ? wanted : USUAL_BINS;
    if (is_discrete || range == 0)
        bins = (size_t)range + 1;

    sums->bins.count = bins;
    sums->bins.totals = tsli_alloc_items(bins, sizeof *sums->bins.totals);
    if (!sums->bins.totals)
        return tsli_no_memory(err);
    sums->bins.edges = tsli_alloc_items(bins + 1, sizeof *sums->bins.edges);
    if (!sums->bins.edges)
        return tsli_no_memory(err);
    tsli_bins_lay_out(&sums->bins, sums->range.min, sums->range.max, is_discrete);

    sums->result.bins = bins;
    sums->result.edges = sums->bins.edges;
    sums->result.counts = sums->bins.totals;
    sums->result.is_discrete = is_discrete;
    return TSL_SUCCESS;
}

static tsl_status run_passes(const population *values, size_t bins, counting *sums, tsl_error *err)
{
    tsli_widener_start(&sums->widener, values->dtype);
    sums->range.min = INFINITY;
    sums->range.max = -INFINITY;
    tsl_status status = visit_all(values, find_range, sums, err);
    sums->result.nan = sums->range.nan;
    sums->result.inf = sums->range.inf;
    const bool has_finite = sums->range.min <= sums->range.max;
    if (status != TSL_SUCCESS || !has_finite)
        return status;
    status = make_bins(sums, values->dtype, bins, err);
    if (status != TSL_SUCCESS)
        return status;
    return visit_all(values, fill_bins, sums, err);
}

static tsl_status count_values(const population *values, const tsl_histogram_options *given,
                               tsl_histogram **out, tsl_error *err)
{
    tsl_histogram_options options;
    tsl_status status = tsli_options_read(&options, sizeof options, given, err);
    if (status != TSL_SUCCESS)
        return status;
    counting *sums = tsli_alloc_items(1, sizeof *sums);
    if (!sums)
        return tsli_no_memory(err);
    status = run_passes(values, options.bins, sums, err);
    if (status != TSL_SUCCESS) {
        tsl_histogram_free(&sums->result);
        return status;
    }
    *out = &sums->result;
    return TSL_SUCCESS;
}

static tsl_status check_numbers(tsl_dtype dtype, tsl_error *err)
{
    if (tsli_dtype_is_bytes(dtype))
        return tsli_fail(err, TSL_ERR_UNSUPPORTED, "a histogram needs numbers, not %ss",
                         tsl_dtype_name(dtype));
    return TSL_SUCCESS;
}

/* Only a sparse shape can have more elements than a count holds. */
static tsl_status count_elements(int rank, const int64_t *shape, uint64_t *out, tsl_error *err)
{
    *out = 1;
    for (int axis = 0; axis < rank; axis++) {
        if (tsli_mul_overflows(*out, shape[axis], out))
            *out = UINT64_MAX;
    }
    if (*out == UINT64_MAX)
        return tsli_fail(err, TSL_ERR_LIMIT, "the shape %s has too many elements to count",
                         tsli_shape_phrase(rank, shape).text);
    return TSL_SUCCESS;
}

tsl_status tsl_array_histogram(const tsl_array *array, const tsl_histogram_options *options,
                               tsl_histogram **out, tsl_error *err)
{
    if (out)
        *out = NULL;
    if (!array || !out)
        return tsli_null_argument(err);
    population values = {.dtype = tsl_array_dtype(array)};
    tsl_status status = check_numbers(values.dtype, err);
    if (status != TSL_SUCCESS)
        return status;
    status = count_elements(tsl_array_rank(array), tsl_array_shape(array), &values.elements, err);
    if (status != TSL_SUCCESS)
        return status;

    tsl_array *indices = NULL;
    tsl_array *gathered = NULL;
    if (tsl_array_is_sparse(array))
        status = tsl_sparse_entries(array, &indices, &gathered, err);
    else if (!tsl_array_data(array))
        status = tsl_array_to_dense(array, &gathered, err);
    if (status != TSL_SUCCESS)
        return status;

    const tsl_array *listed = gathered ? gathered : array;
    values.listed =
        (tsl_span){values.dtype, tsl_array_data(listed), (size_t)tsl_array_size(listed)};
    values.default_value = tsl_sparse_default(array);
    status = count_values(&values, options, out, err);
    tsl_array_free(indices);
    tsl_array_free(gathered);
    return status;
}

static tsl_status count_selected(const tsl_tensor *tensor, const tsli_selection *selection,
                                 const tsl_histogram_options *options, tsl_histogram **out,
                                 tsl_error *err)
{
    tsli_view view = tsli_view_of(tensor, selection);
    const tsl_tensor selected = tsli_sparse_view(&view, selection->result_shape);
    tsli_progress progress;
    tsli_progress_start(&progress, &tensor->reader->settings.listener, 2 * tensor->bytes);
    population values = {tensor->dtype, &selected, .progress = &progress};
    const tsl_status status = count_elements(selected.rank, selected.shape, &values.elements, err);
    if (status != TSL_SUCCESS)
        return tsli_in_tensor(err, status, tensor);
    return count_values(&values, options, out, err);
}

static tsl_status count_sparse(const tsl_tensor *tensor, const tsl_slice *slice,
                               const tsl_histogram_options *options, tsl_histogram **out,
                               tsl_error *err)
{
    tsli_wanted wanted;
    tsl_status status = tsli_wanted_start(&wanted, tensor, slice, TSL_DTYPE_NONE, err);
    if (status != TSL_SUCCESS)
        goto done;
    status = tsli_wanted_check_cover(&wanted, err);
    if (status != TSL_SUCCESS)
        goto done;
    status = count_selected(tensor, &wanted.selection, options, out, err);
done:
    tsli_arena_clear(&wanted.tables);
    return status;
}

/* The bytes that one pass reads, or 0 if the slice does not fit, which the read will report. */
static uint64_t selected_bytes(const tsl_tensor *tensor, const tsl_slice *slice)
{
    int rank;
    int64_t shape[TSL_MAX_RANK];
    if (tsl_slice_shape(slice, tensor->rank, tensor->shape, &rank, shape, NULL) != TSL_SUCCESS)
        return 0;
    return (uint64_t)tsli_shape_count(rank, shape) * tsl_dtype_size(tensor->dtype);
}

tsl_status tsl_tensor_histogram(const tsl_tensor *tensor, const tsl_slice *slice,
                                const tsl_histogram_options *options, tsl_histogram **out,
                                tsl_error *err)
{
    if (out)
        *out = NULL;
    if (!tensor || !out)
        return tsli_null_argument(err);
    tsl_status status = tsli_tensor_check_readable(tensor, err);
    if (status != TSL_SUCCESS)
        return status;
    status = check_numbers(tensor->dtype, err);
    if (status != TSL_SUCCESS)
        return tsli_in_tensor(err, status, tensor);
    if (tsl_tensor_is_sparse(tensor))
        return count_sparse(tensor, slice, options, out, err);

    tsli_progress progress;
    tsli_progress_start(&progress, &tensor->reader->settings.listener,
                        2 * selected_bytes(tensor, slice));
    const population values = {tensor->dtype, tensor, slice, .progress = &progress};
    return count_values(&values, options, out, err);
}

void tsl_histogram_free(tsl_histogram *histogram)
{
    counting *sums = (counting *)histogram;
    if (!sums)
        return;
    free(sums->bins.edges);
    free(sums->bins.totals);
    free(sums);
}

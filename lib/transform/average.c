/* Computes the element-wise mean of dense or sparse tensors, summing in double precision. */
#include "transform/average.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "array/cast.h"
#include "array/value.h"
#include "base/checked.h"
#include "base/memory.h"
#include "base/vector.h"
#include "feed/entry_walk.h"
#include "ops/widen.h"
#include "slice/band_walk.h"

/* The mean of several runs of values */

/* Real numbers at a time. A fixed length lets compilers make vector code, and the sums stay in
 * cache. */
enum { BLOCK = 512 };

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* The values of each term at the same places, one run after another. */
typedef struct runs {
    const tsl_tensor *mean;
    tsli_scan *scan;
    tsli_widener widener;
    tsli_buffer values;
    size_t stride; /* The bytes from one run to the next. */
} runs;

static void start_runs(runs *self, const tsl_tensor *mean, tsli_scan *scan)
{
    self->mean = mean;
    self->scan = scan;
    tsli_widener_start(&self->widener, tsli_part_dtype(mean->dtype));
}

static tsl_status make_room(runs *self, size_t count, tsl_error *err)
{
    const tsli_terms *terms = self->mean->data;
    self->stride = count * tsl_dtype_size(self->mean->dtype);
    return tsli_buffer_resize(&self->values, (uint64_t)terms->count * self->stride, err);
}

static uint8_t *run_of(const runs *self, size_t term)
{
    return self->values.data + term * self->stride;
}

/* Sums `count` numbers from `offset` in each run, with the weights times `scale`. */
ALWAYS_INLINE void sum_block(const runs *self, size_t offset, size_t count, double scale,
                             double *restrict sums)
{
    const tsli_terms *terms = self->mean->data;
    _Alignas(64) double wide[BLOCK];
    memset(wide + count, 0, (BLOCK - count) * sizeof *wide);
    /* The first run is assigned, since adding to 0 would lose the sign of -0. */
    const double first_weight = terms->weights->each[0] * scale;
    tsli_widen(&self->widener, run_of(self, 0) + offset, count, tsli_has_vectors(), wide);
    for (size_t i = 0; i < BLOCK; i++)
        sums[i] = wide[i] * first_weight;
    for (size_t term = 1; term < terms->count; term++) {
        const double weight = terms->weights->each[term] * scale;
        tsli_widen(&self->widener, run_of(self, term) + offset, count, tsli_has_vectors(), wide);
        for (size_t i = 0; i < BLOCK; i++)
            sums[i] += wide[i] * weight;
    }
}

/* Doubles half of a mean. Rounding may take a finite one just past the largest double. */
static double from_half(double half)
{
    return fabs(half) <= DBL_MAX * 0.5000000001 ? fmax(-DBL_MAX, fmin(2 * half, DBL_MAX))
                                                : 2 * half;
}

/*
 * A sum of doubles can overflow where their mean does not, so such sums are taken again at a scale
 * at which none can. Returns how many values truly overflow, as negative weights allow.
 */
static uint64_t mend_overflows(const runs *self, size_t offset, size_t count, double *means)
{
    size_t first = 0;
    while (first < count && isfinite(means[first]))
        first++;
    if (first == count)
        return 0;
    const tsli_terms *terms = self->mean->data;
    const size_t parts = self->mean->dtype == TSL_DTYPE_COMPLEX128 ? 2 : 1;
    double scaled[BLOCK];
    sum_block(self, offset, count, 0.5 / (double)terms->count, scaled);
    uint64_t overflows = 0;
    for (size_t start = first - first % parts; start < count; start += parts) {
        bool has_overflowed = false;
        for (size_t i = start; i < start + parts; i++) {
            if (!isfinite(means[i]))
                means[i] = from_half(scaled[i] * ((double)terms->count / terms->weights->total));
            has_overflowed |= isfinite(scaled[i]) && !isfinite(means[i]);
        }
        overflows += has_overflowed;
    }
    return overflows;
}

/* Gives the means their dtype, and returns how many values overflowed it. */
static uint64_t store_means(const runs *self, size_t offset, size_t count, double *means, char *out)
{
    const tsl_dtype part = self->widener.dtype;
    uint64_t overflows = part == TSL_DTYPE_FLOAT64 ? mend_overflows(self, offset, count, means) : 0;
    overflows += tsli_cast(TSL_DTYPE_FLOAT64, means, part, out, count);
    /* A complex number counts once, even if both of its parts overflow. */
    if (overflows > 0 && self->mean->dtype == TSL_DTYPE_COMPLEX64)
        return tsli_cast(TSL_DTYPE_COMPLEX128, means, TSL_DTYPE_COMPLEX64, out, count / 2);
    return overflows;
}

ALWAYS_INLINE void average_blocks(const runs *self, size_t size, char *out)
{
    const size_t width = tsl_dtype_size(self->widener.dtype);
    const double total = ((const tsli_terms *)self->mean->data)->weights->total;
    /* Dividing is slow, and for a power of two, multiplying gives the same bits. */
    const bool can_multiply = fabs(frexp(total, &(int){0})) == 0.5;
    const double inverse = 1 / total;
    for (size_t offset = 0; offset < size; offset += BLOCK * width) {
        const size_t count = TSLI_MIN((size - offset) / width, BLOCK);
        _Alignas(64) double means[BLOCK];
        sum_block(self, offset, count, 1, means);
        for (size_t i = 0; can_multiply && i < BLOCK; i++)
            means[i] *= inverse;
        for (size_t i = 0; !can_multiply && i < BLOCK; i++)
            means[i] /= total;
        tsli_scan_count_overflows(self->scan, self->mean,
                                  store_means(self, offset, count, means, out + offset));
    }
}

TSLI_WIDE static void average_widely(const runs *self, size_t size, char *out)
{
    average_blocks(self, size, out);
}

/* Writes the means of the first `count` values of the runs. `out` may be the first run. */
static void average(const runs *self, size_t count, void *out)
{
    const size_t size = count * tsl_dtype_size(self->mean->dtype);
    if (tsli_has_vectors())
        average_widely(self, size, out);
    else
        average_blocks(self, size, out);
}

/* Dense tensors */

/* The runs of all terms together stay in cache, unless that would make their reads very short. */
enum { RUNS_BYTES = 256 * TSLI_KIB, LEAST_RUN_BYTES = 16 * TSLI_KIB };

typedef struct mean_feed {
    tsli_feed base;
    runs runs;
    size_t count;
    tsli_feed *terms[];
} mean_feed;

static tsl_status fill_band(mean_feed *self, const tsli_window *window, int64_t count,
                            tsl_error *err)
{
    const size_t width = tsl_dtype_size(self->runs.mean->dtype);
    tsl_status status = make_room(&self->runs, (size_t)count, err);
    if (status != TSL_SUCCESS)
        return status;
    tsli_window packed;
    tsli_window_packed(window->to.rank, window->axes, NULL, width, &packed);
    for (size_t i = 0; i < self->count; i++) {
        packed.to.data = (char *)run_of(&self->runs, i);
        status = tsli_feed_fill(self->terms[i], &packed, NULL, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    packed.to.data = (char *)run_of(&self->runs, 0);
    char *target = tsli_layout_contiguous(&window->to, width);
    average(&self->runs, (size_t)count, target ? target : packed.to.data);
    if (!target)
        tsli_layout_copy(&window->to, &packed.to, width);
    return TSL_SUCCESS;
}

static tsl_status fill(tsli_feed *feed, const tsli_window *window, tsli_arena *strings,
                       tsl_error *err)
{
    (void)strings;
    mean_feed *self = (mean_feed *)feed;
    const size_t most = TSLI_MAX(RUNS_BYTES / self->count, LEAST_RUN_BYTES) /
                        tsl_dtype_size(self->runs.mean->dtype);
    int rank = window->to.rank;
    tsli_band_walk bands;
    tsli_band_walk_start(&bands, rank, window->axes);
    while (!bands.done) {
        tsli_axis band[TSL_MAX_RANK];
        int64_t first[TSL_MAX_RANK];
        int64_t count = tsli_band_walk_next(&bands, (int64_t)most, band, first);
        tsli_window part;
        tsli_window_assign(&part, window);
        for (int axis = 0; axis < rank; axis++)
            tsli_window_narrow(&part, axis, first[axis], band[axis].count);
        tsl_status status = fill_band(self, &part, count, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

static tsl_status finish(tsli_feed *feed, tsl_error *err)
{
    mean_feed *self = (mean_feed *)feed;
    tsl_status status = TSL_SUCCESS;
    for (size_t i = 0; status == TSL_SUCCESS && i < self->count; i++)
        status = tsli_feed_finish(self->terms[i], err);
    return status;
}

static void free_feed(tsli_feed *feed)
{
    mean_feed *self = (mean_feed *)feed;
    for (size_t i = 0; i < self->count; i++)
        tsli_feed_free(self->terms[i]);
    tsli_buffer_clear(&self->runs.values);
    free(self);
}

static tsl_status open_mean(const tsl_tensor *tensor, const tsli_axis *axes, tsli_scan *scan,
                            tsli_feed **out, tsl_error *err)
{
    static const tsli_feed_ops ops = {fill, finish, free_feed};
    const tsli_terms *terms = tensor->data;
    mean_feed *self = tsli_alloc_items(1, sizeof *self + terms->count * sizeof(tsli_feed *));
    if (!self)
        return tsli_feed_opened(NULL, tsli_no_memory(err), out);
    self->base.ops = &ops;
    start_runs(&self->runs, tensor, scan);
    self->count = terms->count;
    tsl_status status = TSL_SUCCESS;
    for (size_t i = 0; status == TSL_SUCCESS && i < terms->count; i++)
        status = tsli_feed_open(terms->tensors[i], axes, scan, &self->terms[i], err);
    return tsli_feed_opened(&self->base, status, out);
}

/* Sparse tensors. The mean has an entry wherever any term has one. */

typedef struct mean_entries {
    tsli_entry_feed base;
    runs runs;
    bool has_started;
    size_t count;
    tsli_walk terms[];
} mean_entries;

/* Takes each term's value at the batch's last place. */
static tsl_status take_values(mean_entries *self, const tsli_entries *batch, tsl_error *err)
{
    const size_t place = batch->count - 1;
    const int64_t *index = tsli_entries_index(batch, place);
    for (size_t i = 0; i < self->count; i++) {
        tsli_walk *term = &self->terms[i];
        const bool is_here = tsli_walk_is_at(term, index);
        memcpy(run_of(&self->runs, i) + place * batch->width,
               is_here ? term->value : &term->default_value, batch->width);
        const tsl_status status = is_here ? tsli_walk_step(term, err) : TSL_SUCCESS;
        if (status != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

static tsl_status next_mean(tsli_entry_feed *feed, size_t most_bytes, tsli_entries *batch,
                            tsl_error *err)
{
    mean_entries *self = (mean_entries *)feed;
    const size_t all_terms = self->count * tsl_dtype_size(batch->dtype);
    const size_t most = most_bytes / (all_terms + (size_t)batch->rank * sizeof(int64_t)) + 1;
    tsl_status status = make_room(&self->runs, most, err);
    for (size_t i = 0; status == TSL_SUCCESS && !self->has_started && i < self->count; i++)
        status = tsli_walk_step(&self->terms[i], err);
    self->has_started = true;
    while (status == TSL_SUCCESS && batch->count < most) {
        const int64_t *index = tsli_walks_least(self->terms, self->count);
        feed->has_ended = !index;
        if (!index)
            break;
        if ((status = tsli_entries_append(batch, index, &feed->default_value, err)) != TSL_SUCCESS)
            return status;
        status = take_values(self, batch, err);
    }
    if (status == TSL_SUCCESS)
        average(&self->runs, batch->count, batch->values.data);
    return status;
}

static void free_mean_entries(tsli_entry_feed *feed)
{
    mean_entries *self = (mean_entries *)feed;
    for (size_t i = 0; i < self->count; i++)
        tsli_walk_clear(&self->terms[i]);
    tsli_buffer_clear(&self->runs.values);
    free(self);
}

static tsl_status open_terms(mean_entries *self, const tsli_axis *axes, tsl_error *err)
{
    const tsli_terms *terms = self->runs.mean->data;
    tsl_status status = make_room(&self->runs, 1, err);
    for (size_t i = 0; status == TSL_SUCCESS && i < self->count; i++) {
        status = tsli_walk_open(terms->tensors[i], axes, self->runs.scan, &self->terms[i], err);
        memcpy(run_of(&self->runs, i), &self->terms[i].default_value, self->runs.stride);
    }
    if (status == TSL_SUCCESS)
        average(&self->runs, 1, &self->base.default_value);
    return status;
}

static tsl_status open_mean_entries(const tsl_tensor *tensor, const tsli_axis *axes,
                                    tsli_scan *scan, tsli_entry_feed **out, tsl_error *err)
{
    static const tsli_entry_feed_ops ops = {next_mean, free_mean_entries};
    const tsli_terms *terms = tensor->data;
    mean_entries *self = tsli_alloc_items(1, sizeof *self + terms->count * sizeof(tsli_walk));
    if (!self)
        return tsli_entry_feed_opened(NULL, tsli_no_memory(err), out);
    self->base.ops = &ops;
    start_runs(&self->runs, tensor, scan);
    self->count = terms->count;
    return tsli_entry_feed_opened(&self->base, open_terms(self, axes, err), out);
}

const tsli_tensor_ops tsli_mean_ops = {.open = open_mean, .open_entries = open_mean_entries};

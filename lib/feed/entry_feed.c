/* The entry feeds of an array in memory and of a dense tensor. */
#include "feed/entry_feed.h"

#include <string.h>

#include "base/memory.h"
#include "feed/bands.h"

tsl_status tsli_entry_feed_opened(tsli_entry_feed *feed, tsl_status status, tsli_entry_feed **out)
{
    if (status != TSL_SUCCESS)
        tsli_entry_feed_free(feed);
    *out = status == TSL_SUCCESS ? feed : NULL;
    return status;
}

void tsli_entry_feed_free(tsli_entry_feed *feed)
{
    if (feed)
        feed->ops->free(feed);
}

/* An array. */

typedef struct array_entries {
    tsli_entry_feed base;
    tsl_array *sparse;
    tsl_array *indices;
    tsl_array *values;
    size_t next;
    size_t end;
} array_entries;

static tsl_status next_of_array(tsli_entry_feed *feed, size_t most_bytes, tsli_entries *batch,
                                tsl_error *err)
{
    array_entries *self = (array_entries *)feed;
    const int64_t *indices = tsl_array_data(self->indices);
    const char *values = tsl_array_data(self->values);
    const size_t width = tsl_dtype_size(batch->dtype);
    for (; self->next < self->end && tsli_entries_bytes(batch) < most_bytes; self->next++) {
        const tsl_status status = tsli_entries_append(
            batch, indices + self->next * (size_t)batch->rank, values + self->next * width, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    feed->has_ended = self->next == self->end;
    return TSL_SUCCESS;
}

static void free_array_entries(tsli_entry_feed *feed)
{
    array_entries *self = (array_entries *)feed;
    tsl_array_free(self->values);
    tsl_array_free(self->indices);
    tsl_array_free(self->sparse);
    free(self);
}

static size_t count_before_row(const tsl_array *indices, int64_t row)
{
    const int64_t *all = tsl_array_data(indices);
    const size_t rank = (size_t)tsl_array_shape(indices)[1];
    size_t low = 0;
    for (size_t high = (size_t)tsl_array_shape(indices)[0]; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (all[middle * rank] < row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

tsl_status tsli_entry_feed_of_array(tsl_array *sparse, const tsli_axis *axes, tsli_entry_feed **out,
                                    tsl_error *err)
{
    static const tsli_entry_feed_ops ops = {next_of_array, free_array_entries};
    array_entries *self = malloc(sizeof *self);
    if (!self) {
        tsl_array_free(sparse);
        return tsli_entry_feed_opened(NULL, tsli_no_memory(err), out);
    }
    *self = (array_entries){.base.ops = &ops, .sparse = sparse};
    memcpy(&self->base.default_value, tsl_sparse_default(sparse),
           tsl_dtype_size(tsl_array_dtype(sparse)));
    const tsl_status status = tsl_sparse_entries(sparse, &self->indices, &self->values, err);
    if (status != TSL_SUCCESS)
        return tsli_entry_feed_opened(&self->base, status, out);
    self->end = (size_t)tsl_array_size(self->values);
    if (tsl_array_rank(sparse) > 0 && axes[0].count > 0) {
        self->next = count_before_row(self->indices, tsli_axis_at(&axes[0], 0));
        self->end = count_before_row(self->indices, tsli_axis_at(&axes[0], axes[0].count - 1) + 1);
    }
    *out = &self->base;
    return TSL_SUCCESS;
}

/* A dense tensor. */

typedef struct dense_entries {
    tsli_entry_feed base;
    tsli_bands *bands;
    tsli_band band;
    int64_t next; /* In the band. */
} dense_entries;

static inline int64_t find_other_number(const char *values, int64_t at, int64_t end,
                                        const void *number, size_t width)
{
    while (at < end && memcmp(values + (size_t)at * width, number, width) == 0)
        at++;
    return at;
}

/* The next element of the band that is not the default, or else the band's count. */
static int64_t find_entry(const dense_entries *self, tsl_dtype dtype, size_t width)
{
    const char *values = self->band.data;
    const tsli_value *usual = &self->base.default_value;
    const int64_t end = self->band.count;
    int64_t at = self->next;
    /* With a constant width, each comparison is one instruction. */
    switch (width) {
    case 1:
        return find_other_number(values, at, end, usual, 1);
    case 2:
        return find_other_number(values, at, end, usual, 2);
    case 4:
        return find_other_number(values, at, end, usual, 4);
    case 8:
        return find_other_number(values, at, end, usual, 8);
    default:
        while (at < end && tsli_same_value(dtype, values + (size_t)at * width, usual))
            at++;
        return at;
    }
}

static tsl_status next_of_dense(tsli_entry_feed *feed, size_t most_bytes, tsli_entries *batch,
                                tsl_error *err)
{
    dense_entries *self = (dense_entries *)feed;
    if (self->next == self->band.count) {
        self->next = 0;
        const tsl_status status = tsli_bands_next(self->bands, &self->band, err);
        feed->has_ended = self->band.count == 0;
        if (status != TSL_SUCCESS)
            return status;
    }
    const size_t width = tsl_dtype_size(batch->dtype);
    while (tsli_entries_bytes(batch) < most_bytes) {
        self->next = find_entry(self, batch->dtype, width);
        if (self->next == self->band.count)
            break;
        int64_t index[TSL_MAX_RANK];
        tsli_coordinates_of(batch->rank, self->band.axes, self->next, index);
        const char *value = (const char *)self->band.data + (size_t)self->next++ * width;
        const tsl_status status = tsli_entries_append(batch, index, value, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

static void free_dense_entries(tsli_entry_feed *feed)
{
    tsli_bands_free(((dense_entries *)feed)->bands);
    free(feed);
}

tsl_status tsli_entry_feed_of_dense(const tsl_tensor *dense, const tsli_axis *axes,
                                    const tsli_value *default_value, tsli_scan *scan,
                                    tsli_entry_feed **out, tsl_error *err)
{
    static const tsli_entry_feed_ops ops = {next_of_dense, free_dense_entries};
    dense_entries *self = tsli_alloc_items(1, sizeof *self);
    if (!self)
        return tsli_entry_feed_opened(NULL, tsli_no_memory(err), out);
    self->base = (tsli_entry_feed){.ops = &ops, .default_value = *default_value};
    return tsli_entry_feed_opened(&self->base,
                                  tsli_bands_open(dense, axes, scan, &self->bands, err), out);
}

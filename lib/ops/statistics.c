/* Summarizing values a block at a time, and merging the summaries of the blocks. */
#include "ops/statistics.h"

#include <math.h>

#include "array/cast.h"
#include "base/bytes.h"
#include "base/checked.h"
#include "base/dtype.h"
#include "base/vector.h"
#include "ops/sums.h"

/* Between these magnitudes, a block's squares neither overflow nor vanish. */
static const double SMALLEST_SAFE = 0x1p-400;
static const double LARGEST_SAFE = 0x1p400;

void tsli_statistics_start(tsli_statistics *statistics, tsl_dtype dtype)
{
    /* Clearing the arrays would cost more than summarizing a small tensor. */
    memset(statistics, 0, offsetof(tsli_statistics, levels));
    statistics->dtype = dtype;
    statistics->vectorized = tsli_has_vectors();
    statistics->min = INFINITY;
    statistics->max = -INFINITY;
    statistics->wide_min = UINT64_MAX;
    statistics->first_non_finite = -1;
    statistics->waiting = 0;
    tsli_widener_start(&statistics->widener, dtype);
    if (tsl_dtype_size(dtype) == 1)
        memset(statistics->tally, 0, sizeof statistics->tally);
}

static tsli_moments merge_moments(tsli_moments a, tsli_moments b)
{
    double weight = a.weight + b.weight;
    double share_a = a.weight / weight;
    double share_b = b.weight / weight;
    double within = hypot(sqrt(share_a) * a.deviation, sqrt(share_b) * b.deviation);
    /* Means of opposite signs can be further apart than a double can tell. */
    double half_gap = b.mean / 2 - a.mean / 2;
    double between = 2 * sqrt(share_a * share_b) * half_gap;
    /* Starting from the mean that has more values keeps the correction, and its error, small. */
    double mean =
        share_a >= share_b ? a.mean + 2 * share_b * half_gap : b.mean - 2 * share_a * half_gap;
    return (tsli_moments){weight, mean, hypot(within, between)};
}

/* Merges summaries as a binary counter carries, so that only those of equal size are merged. */
static void push_moments(tsli_statistics *statistics, tsli_moments moments)
{
    int level = 0;
    for (; statistics->blocks >> level & 1; level++)
        moments = merge_moments(statistics->levels[level], moments);
    statistics->levels[level] = moments;
    statistics->blocks++;
}

/* Counts and removes the block's NaNs and infinities, and returns how many values are left. */
static size_t keep_finite(tsli_statistics *statistics, size_t count, uint64_t times)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        double value = statistics->block[i];
        if (isfinite(value)) {
            statistics->block[kept++] = value;
            continue;
        }
        *(isnan(value) ? &statistics->nan : &statistics->inf) += times;
        if (statistics->first_non_finite < 0)
            statistics->first_non_finite = (int64_t)(statistics->count + i);
    }
    return kept;
}

/* The values are finite, and may be changed. */
static tsli_moments measure(double *values, size_t count, tsli_sums sums, bool vectorized)
{
    if (sums.min == sums.max)
        return (tsli_moments){(double)count, sums.min, 0};
    int exponent = 0;
    double magnitude = TSLI_MAX(-sums.min, sums.max);
    if (magnitude < SMALLEST_SAFE || magnitude > LARGEST_SAFE) {
        exponent = ilogb(magnitude);
        for (size_t i = 0; i < count; i++)
            values[i] = ldexp(values[i], -exponent);
        sums = tsli_sum_values(values, count, vectorized);
    }
    double mean = fmin(fmax(sums.sum / (double)count, sums.min), sums.max);
    double deviation = sqrt(tsli_sum_squares(values, count, mean, vectorized) / (double)count);
    return (tsli_moments){(double)count, ldexp(mean, exponent), ldexp(deviation, exponent)};
}

/* Summarizes the waiting values, each counted `times` times. */
static void flush(tsli_statistics *statistics, uint64_t times)
{
    size_t count = statistics->waiting;
    tsli_sums sums = tsli_sum_values(statistics->block, count, statistics->vectorized);
    if (!isfinite(sums.sum)) {
        count = keep_finite(statistics, count, times);
        sums = tsli_sum_values(statistics->block, count, statistics->vectorized);
    }
    statistics->count += statistics->waiting * times;
    statistics->waiting = 0;
    if (count == 0)
        return;
    statistics->zeros += sums.zeros * times;
    statistics->min = TSLI_MIN(statistics->min, sums.min);
    statistics->max = TSLI_MAX(statistics->max, sums.max);
    tsli_moments moments = measure(statistics->block, count, sums, statistics->vectorized);
    moments.weight *= (double)times;
    push_moments(statistics, moments);
}

/* Flipping this bit makes a 64-bit integer sort as unsigned. */
static uint64_t sign_bit(tsl_dtype dtype)
{
    return dtype == TSL_DTYPE_INT64 ? UINT64_C(1) << 63 : 0;
}

static void track_wide_extremes(tsli_statistics *statistics, const char *values, size_t count)
{
    uint64_t sign = sign_bit(statistics->dtype);
    uint64_t min = statistics->wide_min;
    uint64_t max = statistics->wide_max;
    for (size_t i = 0; i < count; i++) {
        uint64_t value = tsli_load64(values + i * sizeof value) ^ sign;
        min = TSLI_MIN(min, value);
        max = TSLI_MAX(max, value);
    }
    statistics->wide_min = min;
    statistics->wide_max = max;
}

/* The caller makes sure that the block has room for the values. */
static void enqueue(tsli_statistics *statistics, const char *values, size_t count)
{
    double *room = statistics->block + statistics->waiting;
    tsli_widen(&statistics->widener, values, count, statistics->vectorized, room);
    if (tsli_dtype_is_wide_integer(statistics->dtype))
        track_wide_extremes(statistics, values, count);
    statistics->waiting += count;
}

static uint64_t tallied_non_finite(const tsli_statistics *statistics)
{
    uint64_t count = 0;
    for (int code = 0; code < TSLI_BYTE_CODES; code++)
        count += isfinite(statistics->widener.table[code]) ? 0 : statistics->tally[code];
    return count;
}

static void add_bytes(tsli_statistics *statistics, const uint8_t *codes, size_t count)
{
    const uint64_t before = tallied_non_finite(statistics);
    tsli_tally_bytes(codes, count, statistics->tally);
    if (statistics->first_non_finite < 0 && tallied_non_finite(statistics) > before) {
        size_t first = 0;
        while (isfinite(statistics->widener.table[codes[first]]))
            first++;
        statistics->first_non_finite = (int64_t)(statistics->count + first);
    }
    statistics->count += count;
}

/* No value of one byte is so large or so small that these plain sums could fail. */
static void summarize_tally(tsli_statistics *statistics)
{
    const double *values = statistics->widener.table;
    uint64_t *tally = statistics->tally;
    tsli_moments moments = {0};
    for (int code = 0; code < TSLI_BYTE_CODES; code++) {
        if (!isfinite(values[code])) {
            *(isnan(values[code]) ? &statistics->nan : &statistics->inf) += tally[code];
            tally[code] = 0;
        }
        if (tally[code] == 0)
            continue;
        statistics->zeros += values[code] == 0 ? tally[code] : 0;
        statistics->min = TSLI_MIN(statistics->min, values[code]);
        statistics->max = TSLI_MAX(statistics->max, values[code]);
        moments.weight += (double)tally[code];
        moments.mean += values[code] * (double)tally[code];
    }
    if (moments.weight == 0)
        return;
    moments.mean /= moments.weight;
    double squares = 0;
    for (int code = 0; code < TSLI_BYTE_CODES; code++) {
        const double distance = values[code] - moments.mean;
        squares += tally[code] > 0 ? distance * distance * (double)tally[code] : 0;
    }
    moments.deviation = sqrt(squares / moments.weight);
    push_moments(statistics, moments);
}

void tsli_statistics_add(tsli_statistics *statistics, const void *values, size_t count)
{
    size_t width = tsl_dtype_size(statistics->dtype);
    if (width == 1) {
        add_bytes(statistics, values, count);
        return;
    }
    for (size_t done = 0; done < count;) {
        size_t taken = TSLI_MIN(count - done, TSLI_STATISTICS_BLOCK - statistics->waiting);
        enqueue(statistics, (const char *)values + done * width, taken);
        if (statistics->waiting == TSLI_STATISTICS_BLOCK)
            flush(statistics, 1);
        done += taken;
    }
}

void tsli_statistics_repeat(tsli_statistics *statistics, const void *value, uint64_t times)
{
    flush(statistics, 1);
    enqueue(statistics, value, 1);
    flush(statistics, times);
}

int64_t tsli_statistics_take_non_finite(tsli_statistics *statistics)
{
    flush(statistics, 1);
    int64_t place = statistics->first_non_finite;
    statistics->first_non_finite = -1;
    return place;
}

static void give_integer_extremes(const tsli_statistics *statistics, uint64_t integers[2],
                                  tsl_stats *out)
{
    tsl_dtype dtype = statistics->dtype;
    if (tsli_dtype_is_wide_integer(dtype)) {
        integers[0] = statistics->wide_min ^ sign_bit(dtype);
        integers[1] = statistics->wide_max ^ sign_bit(dtype);
    } else {
        tsli_cast(TSL_DTYPE_FLOAT64, &statistics->min, dtype, &integers[0], 1);
        tsli_cast(TSL_DTYPE_FLOAT64, &statistics->max, dtype, &integers[1], 1);
    }
    out->integer_min = &integers[0];
    out->integer_max = &integers[1];
}

void tsli_statistics_finish(tsli_statistics *statistics, uint64_t integers[2], tsl_stats *out)
{
    flush(statistics, 1);
    if (tsl_dtype_size(statistics->dtype) == 1)
        summarize_tally(statistics);
    out->count = statistics->count;
    out->zeros = statistics->zeros;
    out->nan = statistics->nan;
    out->inf = statistics->inf;
    out->min = out->max = out->mean = out->std = NAN;
    out->integer_min = out->integer_max = NULL;
    if (statistics->blocks == 0)
        return;

    uint64_t left = statistics->blocks;
    tsli_moments total = statistics->levels[__builtin_ctzll(left)];
    while ((left &= left - 1) != 0)
        total = merge_moments(statistics->levels[__builtin_ctzll(left)], total);
    out->min = statistics->min;
    out->max = statistics->max;
    out->mean = total.mean;
    out->std = total.deviation;
    tsl_kind kind = tsl_dtype_kind(statistics->dtype);
    if (kind == TSL_KIND_SIGNED || kind == TSL_KIND_UNSIGNED)
        give_integer_extremes(statistics, integers, out);
}

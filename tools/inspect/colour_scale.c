#include "inspect/colour_scale.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_SAMPLES = 1 << 14,
    ONE_SATURATES_IN = 200,
    OUTLIER_REACHES = 4 /* How many times the reach from white an outlier is, at least. */
};

static const colour nan_colour = {0, 200, 0};
static const colour infinity_colour = {0, 0, 0};
static const colour negative_ramp[] = {{250, 250, 250}, {110, 165, 215}, {20, 60, 150}};
static const colour positive_ramp[] = {{250, 250, 250}, {240, 145, 100}, {165, 15, 35}};

static int compare_descending(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a < b) - (a > b);
}

/* A high percentile, since one outlier at the end of the scale would leave all the rest white. */
static double choose_reach(const double *numbers, size_t count, double white)
{
    double *distances = cli_allocate(count, sizeof *distances);
    size_t coloured = 0;
    for (size_t i = 0; i < count; i++)
        if (isfinite(numbers[i]) && numbers[i] != white)
            distances[coloured++] = fabs(numbers[i] - white);

    size_t samples = coloured < MOST_SAMPLES ? coloured : MOST_SAMPLES;
    for (size_t i = 0; i < samples; i++)
        distances[i] = distances[(uint64_t)i * coloured / samples];
    qsort(distances, samples, sizeof *distances, compare_descending);
    double reach = samples > 0 ? distances[samples / ONE_SATURATES_IN] : 0;
    free(distances);
    return reach;
}

colour_scale colour_scale_fit(const double *numbers, size_t count)
{
    colour_scale scale = {.min = INFINITY, .max = -INFINITY};
    for (size_t i = 0; i < count; i++) {
        scale.has_nan |= isnan(numbers[i]) != 0;
        scale.has_infinity |= isinf(numbers[i]) != 0;
        if (isfinite(numbers[i])) {
            scale.min = fmin(scale.min, numbers[i]);
            scale.max = fmax(scale.max, numbers[i]);
        }
    }
    scale.white = scale.min > 0 ? scale.min : scale.max < 0 ? scale.max : 0;
    scale.reach = choose_reach(numbers, count, scale.white);
    return scale;
}

static uint8_t blend(uint8_t from, uint8_t to, double share)
{
    return (uint8_t)lround(from + (to - from) * share);
}

colour colour_scale_apply(const colour_scale *scale, double number)
{
    if (!isfinite(number))
        return isnan(number) ? nan_colour : infinity_colour;
    const colour *ramp = number < scale->white ? negative_ramp : positive_ramp;
    double share = scale->reach > 0 ? 2 * fmin(fabs(number - scale->white) / scale->reach, 1) : 0;
    if (share > 1) {
        ramp++;
        share--;
    }
    return (colour){blend(ramp[0].red, ramp[1].red, share),
                    blend(ramp[0].green, ramp[1].green, share),
                    blend(ramp[0].blue, ramp[1].blue, share)};
}

bool colour_scale_is_outlier(const colour_scale *scale, double number)
{
    return fabs(number - scale->white) > OUTLIER_REACHES * scale->reach;
}

static void add_ramp(const colour_scale *scale, const char *label, double end, text_buffer *text)
{
    double distance = end - scale->white;
    text_add_format(text, "\n  %s %.6g", label, end);
    if (fabs(distance) > scale->reach)
        text_add_format(text, ", deepest from %.3g",
                        scale->white + copysign(scale->reach, distance));
    if (colour_scale_is_outlier(scale, end))
        text_add(text, "; outliers are marked");
}

void colour_scale_add_key(const colour_scale *scale, text_buffer *text)
{
    if (scale->min < scale->white)
        add_ramp(scale, "blue   down to", scale->min, text);
    if (scale->min <= scale->max)
        text_add_format(text, "\n  white  %.6g", scale->white);
    if (scale->max > scale->white)
        add_ramp(scale, "red    up to", scale->max, text);
    text_add(text, scale->has_nan ? "\n  green  nan" : "");
    text_add(text, scale->has_infinity ? "\n  black  inf" : "");
}

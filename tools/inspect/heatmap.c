/*
 * --heatmap: a picture of a matrix, in one pass. A cell stands for a block of elements and shows
 * the most extreme of them, so that one outlier or NaN is seen however large the matrix.
 */
#include <math.h>
#include <stdlib.h>

#include "inspect/describe.h"
#include "inspect/numbers.h"
#include "inspect/picture.h"

enum { MOST_CELLS = 1024, USUAL_PIXELS = 512, FEWEST_PIXELS = 32 }; /* Along one side. */

static const colour nan_colour = {0, 220, 0};
static const colour infinity_colour = {0, 0, 0};
static const colour negative_ramp[] = {{250, 250, 250}, {110, 165, 215}, {20, 60, 150}};
static const colour positive_ramp[] = {{250, 250, 250}, {240, 145, 100}, {165, 15, 35}};

typedef struct map_axis {
    int64_t length;
    int64_t block; /* Elements in a cell. */
    int64_t cells;
    int64_t zoom; /* Pixels in a cell. */
} map_axis;

typedef struct heatmap {
    map_axis down;
    map_axis across;
    double *cells;
    int64_t row; /* Of the next element streamed. */
    int64_t column;
} heatmap;

static int64_t divide_up(int64_t a, int64_t b)
{
    return a / b + (a % b != 0);
}

static int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static map_axis plan_axis(int64_t length, int64_t other_length)
{
    map_axis axis = {length, .block = divide_up(length, MOST_CELLS)};
    axis.cells = divide_up(length, axis.block);
    axis.zoom = USUAL_PIXELS / (length > other_length ? length : other_length);
    if (axis.zoom * axis.cells < FEWEST_PIXELS)
        axis.zoom = divide_up(FEWEST_PIXELS, axis.cells);
    return axis;
}

static void keep_extreme(double *cell, double number)
{
    if (isnan(number) || fabs(number) > fabs(*cell))
        *cell = number;
}

static size_t cell_of(const heatmap *map, int64_t row, int64_t column)
{
    return (size_t)(row / map->down.block * map->across.cells + column / map->across.block);
}

static void add_dense(void *user, const double *numbers, size_t count)
{
    heatmap *map = user;
    while (count > 0) {
        int64_t in_cell = map->across.block - map->column % map->across.block;
        int64_t run = smaller(smaller(in_cell, map->across.length - map->column), (int64_t)count);
        double *cell = &map->cells[cell_of(map, map->row, map->column)];
        for (int64_t i = 0; i < run; i++)
            keep_extreme(cell, *numbers++);
        count -= (size_t)run;
        map->column += run;
        if (map->column == map->across.length) {
            map->column = 0;
            map->row++;
        }
    }
}

static double cell_length(const map_axis *axis, int64_t cell)
{
    return (double)smaller(axis->block, axis->length - cell * axis->block);
}

static void add_sparse(heatmap *map, const subject *values)
{
    sparse_entries entries = sparse_entries_read(values);
    size_t cell_count = (size_t)(map->down.cells * map->across.cells);
    double *stored = cli_allocate(cell_count, sizeof *stored);
    const char *value = entries.values.data;
    for (size_t i = 0; i < entries.values.size; i++, value += tsl_dtype_size(values->dtype)) {
        size_t cell = cell_of(map, entries.indices[2 * i], entries.indices[2 * i + 1]);
        keep_extreme(&map->cells[cell], number_of(values->dtype, value));
        stored[cell]++;
    }
    double otherwise = number_of(values->dtype, entries.default_value);
    for (int64_t cell = 0; cell < (int64_t)cell_count; cell++)
        if (stored[cell] < cell_length(&map->down, cell / map->across.cells) *
                               cell_length(&map->across, cell % map->across.cells))
            keep_extreme(&map->cells[cell], otherwise);
    free(stored);
    sparse_entries_free(&entries);
}

/* White is 0 if there are both signs, and otherwise the value nearest to it. */
typedef struct colour_scale {
    double min;
    double max;
    double white;
    double reach; /* From white to the deepest colour. */
    bool has_nan;
    bool has_infinity;
} colour_scale;

static colour_scale fit_scale(const heatmap *map)
{
    colour_scale scale = {.min = INFINITY, .max = -INFINITY};
    for (int64_t i = 0; i < map->down.cells * map->across.cells; i++) {
        double number = map->cells[i];
        scale.has_nan |= isnan(number) != 0;
        scale.has_infinity |= isinf(number) != 0;
        if (isfinite(number)) {
            scale.min = fmin(scale.min, number);
            scale.max = fmax(scale.max, number);
        }
    }
    scale.white = scale.min > 0 ? scale.min : scale.max < 0 ? scale.max : 0;
    scale.reach = fmax(scale.max - scale.white, scale.white - scale.min);
    return scale;
}

static uint8_t blend(uint8_t from, uint8_t to, double share)
{
    return (uint8_t)lround(from + (to - from) * share);
}

static colour colour_of(const colour_scale *scale, double number)
{
    if (!isfinite(number))
        return isnan(number) ? nan_colour : infinity_colour;
    const colour *ramp = number < scale->white ? negative_ramp : positive_ramp;
    double share = scale->reach > 0 ? fabs(number - scale->white) / scale->reach * 2 : 0;
    if (share > 1) {
        ramp++;
        share--;
    }
    return (colour){blend(ramp[0].red, ramp[1].red, share),
                    blend(ramp[0].green, ramp[1].green, share),
                    blend(ramp[0].blue, ramp[1].blue, share)};
}

static void paint(const heatmap *map, const colour_scale *scale, const char *path)
{
    int64_t width = map->across.cells * map->across.zoom;
    int64_t height = map->down.cells * map->down.zoom;
    colour *pixels = cli_allocate((size_t)(width * height), sizeof *pixels);
    for (int64_t y = 0; y < height; y++) {
        const double *row = &map->cells[y / map->down.zoom * map->across.cells];
        for (int64_t x = 0; x < width; x++)
            pixels[y * width + x] = colour_of(scale, row[x / map->across.zoom]);
    }
    picture_write(path, (uint32_t)width, (uint32_t)height, pixels);
    free(pixels);
}

static void print_legend(const heatmap *map, const colour_scale *scale, const subject *values,
                         const char *path)
{
    text_buffer text = {0};
    subject_add_heading(&text, values);
    text_add(&text, "  drawn in ");
    text_add_escaped(&text, text_of(path));
    if (map->down.block > 1 || map->across.block > 1)
        text_add_format(&text, "\n  each pixel is the most extreme of %s x %s values",
                        text_count((uint64_t)map->down.block).text,
                        text_count((uint64_t)map->across.block).text);
    if (scale->min < scale->white)
        text_add_format(&text, "\n  blue   down to %.6g", scale->min);
    if (scale->min <= scale->max)
        text_add_format(&text, "\n  white  %.6g", scale->white);
    if (scale->max > scale->white)
        text_add_format(&text, "\n  red    up to %.6g", scale->max);
    text_add(&text, scale->has_nan ? "\n  green  nan" : "");
    text_add(&text, scale->has_infinity ? "\n  black  inf" : "");
    print_line(&text);
    text_free(&text);
}

static void require_matrix(const subject *values)
{
    if (values->rank == 2 && count_elements(2, values->shape) > 0)
        return;
    text_buffer text = {0};
    add_label(&text, values->pick.tensor, values->index);
    text_add(&text, " has shape ");
    text_add_shape(&text, values->rank, values->shape);
    cli_fail("--heatmap needs a 2-D selection with values in it, but %s%s", text.data,
             values->rank > 2    ? "; fix the other axes, as in NAME[0, :, :]"
             : values->rank == 1 ? "; NAME[None] makes it a row"
                                 : "");
}

int show_heatmap(const inspect_job *job)
{
    const char *path = job->request->heatmap_path;
    if (!job->request->truth)
        require_numbers(job->picks.items[0].tensor, "--heatmap");
    subject values = subject_open(job, 0);
    require_matrix(&values);
    picture_check_path(path);

    heatmap map = {.down = plan_axis(values.shape[0], values.shape[1]),
                   .across = plan_axis(values.shape[1], values.shape[0])};
    map.cells = cli_allocate((size_t)(map.down.cells * map.across.cells), sizeof *map.cells);
    if (subject_is_sparse(&values))
        add_sparse(&map, &values);
    else
        each_number_in_subject(&values, add_dense, &map);

    colour_scale scale = fit_scale(&map);
    paint(&map, &scale, path);
    print_legend(&map, &scale, &values, path);
    free(map.cells);
    subject_close(&values);
    return EXIT_SUCCESS;
}

/*
 * --heatmap: a picture of a matrix, in one pass. A cell stands for a block of elements and shows
 * the most extreme of them, so that one outlier or NaN is seen however large the matrix.
 */
#include "inspect/heatmap.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/describe.h"
#include "inspect/subject.h"

enum { MOST_PNG_CELLS = 1024 }; /* Along one side. */

static map_axis plan_axis(int64_t origin, int64_t length, int64_t most_cells)
{
    const int64_t block = divide_up(length, most_cells);
    return (map_axis){origin, length, block, .cells = divide_up(length, block)};
}

int64_t map_axis_step(const map_axis *axis, int64_t most)
{
    const int64_t least = divide_up(axis->length, larger(most, 2));
    int64_t power = 1;
    while (divide_up(least, 5) > power)
        power *= 10;
    return least <= power ? power : least <= 2 * power ? 2 * power : 5 * power;
}

int64_t map_axis_first_tick(const map_axis *axis, int64_t step)
{
    return (step - axis->origin % step) % step;
}

int64_t map_axis_next_tick(const map_axis *axis, int64_t step, int64_t position)
{
    return position + smaller(step, axis->length - position);
}

short_text map_axis_label(const map_axis *axis, int64_t position)
{
    return text_count((uint64_t)(axis->origin + position));
}

int64_t map_axis_label_size(const map_axis *axis)
{
    return (int64_t)strlen(map_axis_label(axis, axis->length - 1).text);
}

void heatmap_add_block(const heatmap *map, text_buffer *text)
{
    text_add(text, "");
    if (map->down.block > 1 || map->across.block > 1)
        text_add_format(text, "each cell is the most extreme of %s x %s values",
                        text_count((uint64_t)map->down.block).text,
                        text_count((uint64_t)map->across.block).text);
}

/* Bools are 0 and 1, and complex numbers magnitudes. `numbers` has room for two a value. */
static void to_numbers(tsl_span values, double *numbers)
{
    bool is_complex = tsl_dtype_kind(values.dtype) == TSL_KIND_COMPLEX;
    tsl_dtype wide = is_complex ? TSL_DTYPE_COMPLEX128 : TSL_DTYPE_FLOAT64;
    tsl_error err;
    cli_require(tsl_span_cast(values, wide, numbers, NULL, &err), &err);
    for (size_t i = 0; is_complex && i < values.size; i++) {
        double real = numbers[2 * i];
        double imaginary = numbers[2 * i + 1];
        /* To hypot() an infinity outweighs a NaN; to --stats and numpy.isnan() it does not. */
        numbers[i] = isunordered(real, imaginary) ? NAN : hypot(real, imaginary);
    }
}

static double number_of(tsl_dtype dtype, const void *value)
{
    double numbers[2];
    to_numbers((tsl_span){dtype, value, 1}, numbers);
    return numbers[0];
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

/* Adds numbers that lie in one row, from `column` on. */
static void add_to_row(heatmap *map, int64_t row, int64_t column, const double *numbers,
                       int64_t count)
{
    double *cell = &map->cells[cell_of(map, row, column)];
    int64_t left_in_cell = map->across.block - column % map->across.block;
    for (int64_t i = 0; i < count; i++) {
        keep_extreme(cell, numbers[i]);
        if (--left_in_cell == 0) {
            left_in_cell = map->across.block;
            cell++;
        }
    }
}

/* `next` is the row and column of the first number, and moves past the last. */
static void add_numbers(heatmap *map, int64_t next[2], const double *numbers, size_t count)
{
    while (count > 0) {
        const int64_t run = smaller(map->across.length - next[1], (int64_t)count);
        add_to_row(map, next[0], next[1], numbers, run);
        numbers += run;
        count -= (size_t)run;
        next[1] += run;
        if (next[1] == map->across.length) {
            next[1] = 0;
            next[0]++;
        }
    }
}

static void add_dense(heatmap *map, const subject *values)
{
    enum { AT_ONCE = 1024 };
    double numbers[2 * AT_ONCE];
    int64_t next[2] = {0, 0};
    value_stream stream = stream_open(values, NULL, false);
    for (tsl_span chunk; (chunk = stream_next(&stream)).size > 0;) {
        for (size_t done = 0; done < chunk.size; done += AT_ONCE) {
            size_t count = chunk.size - done < AT_ONCE ? chunk.size - done : AT_ONCE;
            const char *first = (const char *)chunk.data + done * tsl_dtype_size(chunk.dtype);
            to_numbers((tsl_span){chunk.dtype, first, count}, numbers);
            add_numbers(map, next, numbers, count);
        }
    }
    stream_close(&stream);
}

static double cell_length(const map_axis *axis, int64_t cell)
{
    return (double)smaller(axis->block, axis->length - cell * axis->block);
}

static void add_sparse(heatmap *map, const subject *values)
{
    size_t cell_count = (size_t)(map->down.cells * map->across.cells);
    double *stored = cli_allocate(cell_count, sizeof *stored);
    entry_stream stream = entries_open(values, false);
    while (entries_next(&stream)) {
        for (size_t i = 0; i < stream.values.size; i++) {
            const int64_t *place = entries_place(&stream, i);
            size_t cell = cell_of(map, place[0], place[1]);
            keep_extreme(&map->cells[cell], number_of(values->dtype, value_at(stream.values, i)));
            stored[cell]++;
        }
    }
    double otherwise = number_of(values->dtype, entries_default(&stream));
    for (int64_t cell = 0; cell < (int64_t)cell_count; cell++)
        if (stored[cell] < cell_length(&map->down, cell / map->across.cells) *
                               cell_length(&map->across, cell % map->across.cells))
            keep_extreme(&map->cells[cell], otherwise);
    free(stored);
    entries_close(&stream);
}

/* Positions are labelled as the tensor's own if the selection is a box of it, and else from 0. */
static heatmap plan_map(const subject *values, bool is_text)
{
    const tsl_tensor *tensor = values->pick.tensor;
    tsl_extent box[TSL_MAX_RANK];
    const bool is_box =
        !values->array && values->pick.slice && tsl_tensor_rank(tensor) == 2 &&
        tsl_slice_box(values->pick.slice, 2, tsl_tensor_shape(tensor), box, NULL) == TSL_SUCCESS;
    int64_t origin[2] = {0, 0};
    for (int axis = 0; is_box && axis < 2; axis++)
        if (box[axis].has_length && box[axis].length == values->shape[axis])
            origin[axis] = box[axis].start;

    heatmap map = {0};
    map.down = plan_axis(origin[0], values->shape[0], is_text ? MOST_TEXT_ROWS : MOST_PNG_CELLS);
    map.across = plan_axis(origin[1], values->shape[1],
                           is_text ? heatmap_text_columns(&map.down) : MOST_PNG_CELLS);
    return map;
}

static void draw_as_text(const heatmap *map, const subject *values)
{
    text_buffer text = {0};
    subject_add_heading(&text, values);
    print_line(&text);
    text_free(&text);
    heatmap_print(map);
}

static void draw_as_png(const heatmap *map, const subject *values, const char *path)
{
    text_buffer text = {0};
    add_label(&text, values->pick.tensor, values->index);
    text_add_format(&text, "  %s  ", tsl_dtype_name(values->dtype));
    text_add_shape(&text, values->rank, values->shape);
    heatmap_write_png(map, text.data, path);

    text_truncate(&text, 0);
    subject_add_heading(&text, values);
    text_add(&text, "  drawn in ");
    text_add_escaped(&text, text_of(path));
    text_add(&text, map->down.block > 1 || map->across.block > 1 ? "\n  " : "");
    heatmap_add_block(map, &text);
    colour_scale_add_key(&map->scale, &text);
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
    if (values->rank > 2)
        text_add(&text, "; fix the other axes, as in NAME[0, :, :]");
    if (values->rank == 1)
        text_add(&text, "; NAME[None] makes it a row");
    cli_fail("--heatmap needs a 2-D selection with values in it, but %s", text.data);
}

int show_heatmap(const inspect_job *job)
{
    const char *path = job->request->heatmap_path;
    if (!job->request->truth)
        require_numbers(job->picks.items[0].tensor, "--heatmap");
    subject values = subject_open(job, 0);
    require_matrix(&values);
    const bool is_text = strcmp(path, "-") == 0;
    if (!is_text)
        picture_check_path(path);

    heatmap map = plan_map(&values, is_text);
    size_t cell_count = (size_t)(map.down.cells * map.across.cells);
    map.cells = cli_allocate(cell_count, sizeof *map.cells);
    if (subject_is_sparse(&values))
        add_sparse(&map, &values);
    else
        add_dense(&map, &values);

    map.scale = colour_scale_fit(map.cells, cell_count);
    if (is_text)
        draw_as_text(&map, &values);
    else
        draw_as_png(&map, &values, path);
    free(map.cells);
    subject_close(&values);
    return EXIT_SUCCESS;
}

#include "inspect/grid.h"

#include <stdio.h>

#include "inspect/describe.h"
#include "inspect/words.h"

/* NumPy's defaults. */
enum { LINE_WIDTH = 75, MOST_UNELIDED = 1000, EDGE = 3 };

typedef struct grid {
    const subject *values;
    bool is_elided;
    word_format format;
    value_stream stream;
    tsl_span chunk; /* What is left of the latest one. */
    text_buffer word;
    size_t column;
    size_t owed; /* Spaces wait for text to follow them, so that no line ends in any. */
} grid;

static bool is_cut(const grid *layout, int axis)
{
    return layout->is_elided && layout->values->shape[axis] > 2 * EDGE;
}

/* Returns NULL if the edges are everything. */
static tsl_slice *select_edges(const grid *layout)
{
    int64_t ids[TSL_MAX_RANK][2 * EDGE];
    tsl_selector selectors[TSL_MAX_RANK] = {0};
    bool has_cut = false;
    for (int axis = 0; axis < layout->values->rank; axis++) {
        if (!is_cut(layout, axis))
            continue;
        for (int i = 0; i < 2 * EDGE; i++)
            ids[axis][i] = i < EDGE ? i : i - 2 * EDGE;
        selectors[axis] = (tsl_selector){TSL_SELECT_LIST, .count = 2 * EDGE, .ids = ids[axis]};
        has_cut = true;
    }
    tsl_slice *edges = NULL;
    tsl_error err;
    if (has_cut)
        cli_require(tsl_slice_new(selectors, (size_t)layout->values->rank, &edges, &err), &err);
    return edges;
}

/* This pass also finds any damage before a value is printed. */
static void measure(grid *layout, const tsl_slice *part)
{
    value_stream stream = stream_open(layout->values, part, false);
    for (tsl_span chunk; (chunk = stream_next(&stream)).size > 0;)
        words_measure(&layout->format, chunk);
    stream_close(&stream);
    words_settle(&layout->format);
}

static const void *next_value(grid *layout)
{
    if (layout->chunk.size == 0)
        layout->chunk = stream_next(&layout->stream);
    const void *value = layout->chunk.data;
    layout->chunk.data = (const char *)value + tsl_dtype_size(layout->chunk.dtype);
    layout->chunk.size--;
    return value;
}

static void put(grid *layout, tsl_string text)
{
    size_t visible = text.size;
    while (text.data[visible - 1] == ' ')
        visible--;
    for (; layout->owed > 0; layout->owed--)
        putchar_unlocked(' ');
    fwrite_unlocked(text.data, 1, visible, stdout);
    layout->owed = text.size - visible;
    layout->column += text_width(text);
}

static void break_line(grid *layout, int newlines, int indent)
{
    while (newlines-- > 0)
        putchar_unlocked('\n');
    layout->column = layout->owed = (size_t)indent;
}

static void put_in_row(grid *layout, tsl_string word, bool is_first)
{
    int rank = layout->values->rank;
    if (!is_first) {
        layout->owed++;
        layout->column++;
        /* Every line leaves room for the closing brackets. */
        if (layout->column + text_width(word) + (size_t)rank > LINE_WIDTH)
            break_line(layout, 1, rank);
    }
    put(layout, word);
}

static void print_row(grid *layout, int axis)
{
    int64_t count = is_cut(layout, axis) ? 2 * EDGE : layout->values->shape[axis];
    for (int64_t i = 0; i < count; i++) {
        if (i == EDGE && is_cut(layout, axis))
            put_in_row(layout, text_of("..."), false);
        text_truncate(&layout->word, 0);
        words_add(&layout->format, next_value(layout), &layout->word);
        put_in_row(layout, (tsl_string){layout->word.data, layout->word.size}, i == 0);
    }
}

static void print_axis(grid *layout, int axis)
{
    int inner_axes = layout->values->rank - 1 - axis;
    int64_t count = is_cut(layout, axis) ? 2 * EDGE : layout->values->shape[axis];
    put(layout, text_of("["));
    if (inner_axes == 0)
        print_row(layout, axis);
    for (int64_t i = 0; inner_axes > 0 && i < count; i++) {
        if (i > 0)
            break_line(layout, inner_axes, axis + 1);
        if (i == EDGE && is_cut(layout, axis)) {
            put(layout, text_of("..."));
            break_line(layout, inner_axes, axis + 1);
        }
        print_axis(layout, axis + 1);
    }
    put(layout, text_of("]"));
}

bool grid_print(const subject *values, bool prints_all)
{
    uint64_t count = count_elements(values->rank, values->shape);
    grid layout = {values, .is_elided = !prints_all && count > MOST_UNELIDED,
                   .format = words_start(values->dtype, !prints_all)};
    tsl_slice *edges = select_edges(&layout);
    measure(&layout, edges);

    layout.stream = stream_open(values, edges, true);
    if (count == 0) {
        fputs("[]", stdout);
    } else if (values->rank == 0) {
        words_add_alone(&layout.format, next_value(&layout), &layout.word);
        fputs(layout.word.data, stdout);
    } else {
        print_axis(&layout, 0);
    }
    putchar('\n');
    stream_next(&layout.stream); /* Its end confirms this reading too. */

    bool is_elided = edges != NULL;
    stream_close(&layout.stream);
    text_free(&layout.word);
    tsl_slice_free(edges);
    return is_elided;
}

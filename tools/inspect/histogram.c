/* --histogram: bins of equal width, as numpy.histogram() makes, in two passes. */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "common/table.h"
#include "inspect/describe.h"
#include "inspect/numbers.h"

enum { USUAL_BINS = 20, MOST_INTEGER_BINS = 32, BAR_CELLS = 40 };

typedef struct histogram {
    uint64_t weight; /* How many elements each visited number stands for. */
    double min;
    double max;
    uint64_t finite;
    uint64_t nan;
    uint64_t inf;
    bool is_discrete; /* Each bin is one value. */
    size_t bins;
    double *edges; /* One more than the bins. A bin holds its lower edge; the last holds both. */
    uint64_t *counts;
} histogram;

static void find_range(void *user, const double *numbers, size_t count)
{
    histogram *chart = user;
    for (size_t i = 0; i < count; i++) {
        double number = numbers[i];
        if (isfinite(number)) {
            chart->min = number < chart->min ? number : chart->min;
            chart->max = number > chart->max ? number : chart->max;
            chart->finite += chart->weight;
        } else {
            *(isnan(number) ? &chart->nan : &chart->inf) += chart->weight;
        }
    }
}

static void make_bins(histogram *chart, tsl_dtype dtype, int wanted)
{
    tsl_kind kind = tsl_dtype_kind(dtype);
    double range = chart->max - chart->min;
    bool are_few_integers = kind != TSL_KIND_FLOAT && kind != TSL_KIND_COMPLEX && wanted == 0 &&
                            range < MOST_INTEGER_BINS && fabs(chart->max) < 0x1p52;
    chart->is_discrete = range == 0 || are_few_integers;
    chart->bins = chart->is_discrete ? (size_t)range + 1 : wanted > 0 ? (size_t)wanted : USUAL_BINS;
    chart->counts = cli_allocate(chart->bins, sizeof *chart->counts);
    chart->edges = cli_allocate(chart->bins + 1, sizeof *chart->edges);

    /* In halves, since the range of float64s can overflow. */
    double half_step = chart->is_discrete ? 0.5 : (chart->max / 2 - chart->min / 2) / chart->bins;
    for (size_t i = 0; i < chart->bins; i++)
        chart->edges[i] = 2 * (chart->min / 2 + half_step * i);
    chart->edges[0] = chart->min;
    chart->edges[chart->bins] = chart->max;
}

static void fill_bins(void *user, const double *numbers, size_t count)
{
    histogram *chart = user;
    size_t last = chart->bins - 1;
    double scale = chart->bins / (chart->max - chart->min);
    for (size_t i = 0; i < count; i++) {
        double number = numbers[i];
        if (!isfinite(number))
            continue;
        /* The estimate is nearly always right, and the edges have the last word. */
        double estimate = (number - chart->min) * scale;
        size_t bin = estimate >= 0 && estimate < last ? (size_t)estimate : last;
        while (bin > 0 && number < chart->edges[bin])
            bin--;
        while (bin < last && number >= chart->edges[bin + 1])
            bin++;
        chart->counts[bin] += chart->weight;
    }
}

/* A sparse subject costs its entries, however large its dense form. */
static void run_pass(histogram *chart, const subject *values, const sparse_entries *entries,
                     numbers_fn visit)
{
    chart->weight = 1;
    if (!subject_is_sparse(values)) {
        each_number_in_subject(values, visit, chart);
        return;
    }
    each_number_in_span(entries->values, visit, chart);
    chart->weight = count_elements(values->rank, values->shape) - entries->values.size;
    if (chart->weight > 0)
        each_number_in_span((tsl_span){values->dtype, entries->default_value, 1}, visit, chart);
}

static histogram count_values(const subject *values, int bins)
{
    if (count_elements(values->rank, values->shape) == UINT64_MAX)
        cli_fail("%s has too many elements to count", tsl_tensor_name(values->pick.tensor).data);
    histogram chart = {.min = INFINITY, .max = -INFINITY};
    sparse_entries entries = {0};
    if (subject_is_sparse(values))
        entries = sparse_entries_read(values);
    run_pass(&chart, values, &entries, find_range);
    if (chart.finite > 0) {
        make_bins(&chart, values->dtype, bins);
        run_pass(&chart, values, &entries, fill_bins);
    }
    sparse_entries_free(&entries);
    return chart;
}

static void write_histogram(json_writer *json, const subject *values, const histogram *chart)
{
    subject_open_json(json, values);
    json_open_array(json, "edges");
    for (size_t i = 0; chart->bins > 0 && i <= chart->bins; i++)
        json_double(json, NULL, chart->edges[i]);
    json_close(json);
    json_open_array(json, "counts");
    for (size_t i = 0; i < chart->bins; i++)
        json_count(json, NULL, chart->counts[i]);
    json_close(json);
    json_count(json, "nan", chart->nan);
    json_count(json, "inf", chart->inf);
    json_close(json);
}

/* Every edge gets the same decimals: enough to show a bin's width to two digits. */
static void add_edge(text_buffer *cell, const histogram *chart, double edge)
{
    if (chart->is_discrete) {
        text_add_format(cell, edge == floor(edge) ? "%.17g" : "%.7g", edge);
        return;
    }
    double largest = fmax(fabs(chart->min), fabs(chart->max));
    double width = fmax(chart->edges[1] - chart->edges[0], largest * 1e-15);
    int finest = (int)floor(log10(fmin(fmax(width, DBL_TRUE_MIN), DBL_MAX))) - 1;
    if (largest >= 1e-3 && largest < 1e12)
        text_add_format(cell, "%.*f", finest < 0 ? -finest : 0, edge);
    else
        text_add_format(cell, "%.*e", abs((int)floor(log10(largest)) - finest), edge);
}

static void add_count(table *rows, uint64_t count, uint64_t tallest)
{
    static const char *const partial[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    /* Rounded up, so that one outlier among millions still shows. */
    int eighths = (int)ceil((double)count / (double)tallest * BAR_CELLS * 8);
    table_add(rows, text_count(count).text);
    text_buffer *bar = table_cell(rows);
    for (; eighths >= 8; eighths -= 8)
        text_add(bar, "█");
    text_add(bar, partial[eighths]);
}

static void add_non_finite(table *rows, const char *label, uint64_t count, uint64_t tallest)
{
    if (count == 0)
        return;
    table_add(rows, label);
    table_cell(rows);
    add_count(rows, count, tallest);
    table_restyle(rows, STYLE_BAD);
}

static void print_histogram(const subject *values, const histogram *chart)
{
    text_buffer heading = {0};
    subject_add_heading(&heading, values);
    print_line(&heading);
    text_free(&heading);

    uint64_t tallest = chart->nan > chart->inf ? chart->nan : chart->inf;
    for (size_t i = 0; i < chart->bins; i++)
        tallest = chart->counts[i] > tallest ? chart->counts[i] : tallest;

    const table_column columns[] = {
        {chart->is_discrete ? "value" : "from", .is_numeric = true},
        {"to", .is_numeric = true},
        {"count", .is_numeric = true},
        {"", .style = STYLE_ACCENT},
    };
    table *rows = table_new(columns, CLI_COUNT(columns));
    for (size_t i = 0; i < chart->bins; i++) {
        add_edge(table_cell(rows), chart, chart->edges[i]);
        text_buffer *upper = table_cell(rows);
        if (!chart->is_discrete)
            add_edge(upper, chart, chart->edges[i + 1]);
        add_count(rows, chart->counts[i], tallest);
    }
    add_non_finite(rows, "inf", chart->inf, tallest);
    add_non_finite(rows, "nan", chart->nan, tallest);
    table_finish(rows);
}

int show_histogram(const inspect_job *job)
{
    const inspect_request *request = job->request;
    json_writer json = {0};
    if (request->json) {
        open_json_document(&json, job->reader);
        json_open_lines(&json, "tensors");
    }
    for (size_t i = 0, shown = 0; i < job->picks.count; i++) {
        const tsl_tensor *tensor = job->picks.items[i].tensor;
        if (!request->truth && !holds_numbers(tensor)) {
            if (job->picks.origins[i].is_named)
                require_numbers(tensor, "--histogram");
            continue;
        }
        subject values = subject_open(job, i);
        histogram chart = count_values(&values, request->bins);
        if (request->json) {
            write_histogram(&json, &values, &chart);
        } else {
            fputs(shown++ > 0 ? "\n" : "", stdout);
            print_histogram(&values, &chart);
        }
        free(chart.edges);
        free(chart.counts);
        subject_close(&values);
    }
    while (json.depth > 0)
        json_close(&json);
    return EXIT_SUCCESS;
}

/* --steps: the steps of a training folder, and with --stats where a NaN first appeared. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <tensorslice/report.h>
#include <tensorslice/steps.h>
#include <tensorslice/text.h>

#include "common/csv.h"
#include "common/table.h"
#include "inspect/describe.h"
#include "inspect/job.h"

/* What is known of one step. */
typedef struct summary {
    int64_t step;
    const char *path;
    const char *index; /* Of the selection being summarized. */
    uint64_t tensors;
    uint64_t nan;
    uint64_t inf;
    uint64_t non_finite_tensors;
    /* Over the finite values of floats. A counter such as the step itself would drown them. */
    double count;
    double norm; /* The root of the sum of squares, which itself would overflow sooner. */
    double largest;
    /* The first tensor by name that has a NaN or an infinity, and the first place in it. */
    text_buffer name;
    text_buffer index_of_first;
    int rank;
    int64_t place[TSL_MAX_RANK];
    text_buffer error; /* The first reason why it could not be read whole. */
} summary;

typedef struct steps_view {
    const inspect_request *request;
    json_writer json;
    csv_writer csv; /* In use if it has a separator. */
    table *rows;    /* NULL for JSON and CSV. */
    uint64_t count;
    uint64_t damaged;
    bool is_first_in_doubt; /* Something up to `first` could not be read. */
    summary first;          /* With a NaN or an infinity, if its name has data. */
} steps_view;

/* Reading a step */

static void take_error(summary *sum, const char *message)
{
    if (sum->error.data)
        return;
    cli_error("step %" PRId64 ": %s", sum->step, message);
    text_add(&sum->error, cli_with_flags(message).text);
}

static void take_non_finite(summary *sum, const tsl_stats *stats)
{
    const tsl_string name = tsl_tensor_name(stats->tensor);
    sum->nan += stats->nan;
    sum->inf += stats->inf;
    sum->non_finite_tensors++;
    if (sum->name.data &&
        tsl_text_compare_naturally((tsl_string){sum->name.data, sum->name.size}, name) <= 0)
        return;
    text_truncate(&sum->name, 0);
    text_add_bytes(&sum->name, name.data, name.size);
    text_free(&sum->index_of_first);
    if (sum->index)
        text_add(&sum->index_of_first, sum->index);
    sum->rank = tsl_tensor_rank(stats->tensor);
    for (int axis = 0; axis < sum->rank; axis++)
        sum->place[axis] = stats->first_non_finite[axis];
}

static void take_stats(void *user, const tsl_stats *stats)
{
    summary *sum = user;
    if (stats->error) {
        take_error(sum, stats->error->message);
        return;
    }
    short_text lead;
    snprintf(lead.text, sizeof lead.text, "step %" PRId64 ": ", sum->step);
    note_gaps(lead.text, stats, sum->index);
    sum->tensors++;
    if (stats->nan > 0 || stats->inf > 0)
        take_non_finite(sum, stats);
    if (stats->integer_min || isnan(stats->mean))
        return;
    const double count = (double)(stats->count - stats->nan - stats->inf);
    sum->count += count;
    sum->norm = hypot(sum->norm, sqrt(count) * hypot(stats->mean, stats->std));
    sum->largest = fmax(sum->largest, fmax(fabs(stats->min), fabs(stats->max)));
}

static void summarize(summary *sum, const tsl_reader *reader)
{
    tsl_error err;
    if (tsl_report_stats(reader, take_stats, sum, &err) != TSL_SUCCESS)
        take_error(sum, err.message);
}

/* Unlike other reports, this goes on if a step lacks a tensor, since the next may have it. */
static void summarize_selected(summary *sum, const tsl_reader *reader, const cli_selector *selector)
{
    cli_picks picks = {0};
    tsl_reader *part = NULL;
    tsl_error err;
    tsl_status status = cli_picks_add(&picks, reader, selector, &err);
    if (status == TSL_ERR_SYNTAX)
        cli_fail_usage("%s: %s", selector->text, err.message);
    if (status == TSL_SUCCESS)
        status =
            cli_picks_try_extract(reader, &picks, cli_missing_file(reader), false, &part, &err);
    if (status == TSL_SUCCESS) {
        sum->index = picks.origins->index;
        summarize(sum, part);
    } else {
        take_error(sum, err.message);
    }
    tsl_reader_free(part);
    cli_picks_free(&picks);
}

static void read_step(summary *sum, const cli_arguments *arguments)
{
    /* A listed URL has lost its login, so it is opened through the folder as that was typed. */
    const bool is_url = strstr(arguments->paths[0], "://");
    tsl_open_options options = arguments->open;
    options.step = is_url ? &sum->step : NULL;
    tsl_reader *reader;
    tsl_error err;
    if (tsl_reader_open(is_url ? arguments->paths[0] : sum->path, &options, &reader, &err) !=
        TSL_SUCCESS) {
        take_error(sum, err.message);
        return;
    }
    if (arguments->selector_count == 0)
        summarize(sum, reader);
    for (size_t i = 0; i < arguments->selector_count; i++)
        summarize_selected(sum, reader, &arguments->selectors[i]);
    tsl_reader_free(reader);
}

/* Printing it */

static double root_mean_square(const summary *sum)
{
    return sum->count > 0 ? sum->norm / sqrt(sum->count) : NAN;
}

static void write_json_place(json_writer *json, const char *key, const summary *sum)
{
    if (!sum->name.data) {
        json_null(json, key);
        return;
    }
    json_open_object(json, key);
    json_count(json, "step", (uint64_t)sum->step);
    json_bytes(json, "name", (tsl_string){sum->name.data, sum->name.size});
    if (sum->index_of_first.data)
        json_text(json, "index", sum->index_of_first.data);
    json_shape(json, "at", sum->rank, sum->place);
    json_close(json);
}

static void write_json(json_writer *json, const summary *sum, bool has_stats)
{
    json_open_object(json, NULL);
    json_count(json, "step", (uint64_t)sum->step);
    json_text(json, "path", sum->path);
    if (has_stats) {
        json_count(json, "tensors", sum->tensors);
        json_double(json, "max_absolute", sum->largest);
        json_double(json, "rms", root_mean_square(sum));
        json_count(json, "nan", sum->nan);
        json_count(json, "inf", sum->inf);
        json_count(json, "non_finite_tensors", sum->non_finite_tensors);
        write_json_place(json, "first_non_finite", sum);
    }
    if (sum->error.data)
        json_text(json, "error", sum->error.data);
    json_close(json);
}

static void write_csv(csv_writer *csv, const summary *sum, bool has_stats)
{
    csv_count(csv, (uint64_t)sum->step);
    csv_text(csv, sum->path);
    if (has_stats) {
        csv_count(csv, sum->tensors);
        csv_figure(csv, sum->largest);
        csv_figure(csv, root_mean_square(sum));
        csv_count(csv, sum->nan);
        csv_count(csv, sum->inf);
        csv_bytes(csv, (tsl_string){sum->name.data ? sum->name.data : "", sum->name.size});
        csv_text(csv, sum->error.data ? sum->error.data : "");
    }
    csv_end_row(csv);
}

static void add_figure(table *rows, double value)
{
    if (isnan(value))
        table_add(rows, "-");
    else
        text_add_format(table_cell(rows), "%.6g", value);
}

static void add_tally(table *rows, const summary *sum, uint64_t count)
{
    table_add(rows, sum->error.data && count == 0 ? "-" : text_count(count).text);
    table_restyle(rows, count > 0 ? STYLE_BAD : STYLE_DIM);
}

static void add_culprit(text_buffer *text, const summary *sum)
{
    add_indexed(text, (tsl_string){sum->name.data, sum->name.size}, sum->index_of_first.data);
}

static void add_row(table *rows, const summary *sum, bool has_stats)
{
    text_add_format(table_cell(rows), "%" PRId64, sum->step);
    if (!has_stats) {
        text_add_escaped(table_cell(rows), text_of(sum->path));
        return;
    }
    table_add(rows, text_count(sum->tensors).text);
    add_figure(rows, sum->largest);
    add_figure(rows, root_mean_square(sum));
    add_tally(rows, sum, sum->nan);
    add_tally(rows, sum, sum->inf);
    text_buffer *culprits = table_cell(rows);
    if (sum->name.data)
        add_culprit(culprits, sum);
    if (sum->non_finite_tensors > 1)
        text_add_format(culprits, " and %s more", text_count(sum->non_finite_tensors - 1).text);
    table_add(rows, sum->error.data ? "failed" : "");
}

static void summary_free(summary *sum)
{
    text_free(&sum->name);
    text_free(&sum->index_of_first);
    text_free(&sum->error);
}

static void show_step(steps_view *view, int64_t step, const char *path)
{
    const bool has_stats = view->request->mode == MODE_STATS;
    summary sum = {.step = step, .path = path, .largest = NAN};
    if (has_stats)
        read_step(&sum, &view->request->arguments);
    if (view->rows)
        add_row(view->rows, &sum, has_stats);
    else if (view->csv.separator)
        write_csv(&view->csv, &sum, has_stats);
    else
        write_json(&view->json, &sum, has_stats);
    cli_check_output();

    view->count++;
    view->damaged += sum.error.data != NULL;
    if (sum.name.data && !view->first.name.data) {
        view->is_first_in_doubt = view->damaged > 0;
        view->first = sum;
    } else {
        summary_free(&sum);
    }
}

static void print_totals(const steps_view *view)
{
    const summary *first = &view->first;
    text_buffer line = {0};
    text_add(&line, "\n");
    add_quantity(&line, view->count, "step");
    if (view->damaged > 0)
        text_add_format(&line, ", of which %s could not be read in full",
                        text_count(view->damaged).text);
    if (first->name.data) {
        text_add_format(&line, "\nThe first NaN or infinity%s is in step %" PRId64 ": ",
                        view->is_first_in_doubt ? " that could be read" : "", first->step);
        add_culprit(&line, first);
        text_add(&line, " at ");
        text_add_shape(&line, first->rank, first->place);
    } else if (view->request->mode == MODE_STATS && view->damaged < view->count) {
        text_add(&line, view->damaged > 0 ? "; the rest are finite" : ", all finite");
    }
    print_line(&line);
    text_free(&line);
}

static void start_view(steps_view *view)
{
    static const table_column list_columns[] = {{"step", .is_numeric = true}, {.title = "path"}};
    static const table_column stats_columns[] = {
        {"step", .is_numeric = true},       {"tensors", .is_numeric = true},
        {"max abs", .is_numeric = true},    {"rms", .is_numeric = true},
        {"nan", .is_numeric = true},        {"inf", .is_numeric = true},
        {"non-finite", .style = STYLE_BAD}, {"reading", .style = STYLE_BAD},
    };
    const bool has_stats = view->request->mode == MODE_STATS;
    if (view->request->json) {
        json_open_object(&view->json, NULL);
        json_open_lines(&view->json, "steps");
    } else if (view->csv.separator) {
        csv_header(&view->csv,
                   has_stats ? "step,path,tensors,max_absolute,rms,nan,inf,first_non_finite,error"
                             : "step,path");
    } else {
        view->rows = has_stats ? table_new(stats_columns, CLI_COUNT(stats_columns))
                               : table_new(list_columns, CLI_COUNT(list_columns));
    }
}

static void finish_view(steps_view *view)
{
    if (view->rows) {
        table_finish(view->rows);
        print_totals(view);
    } else if (view->request->json) {
        json_close(&view->json);
        if (view->request->mode == MODE_STATS)
            write_json_place(&view->json, "first_non_finite", &view->first);
        json_close(&view->json);
    }
    csv_free(&view->csv);
    summary_free(&view->first);
}

static void check_usage(const inspect_request *request)
{
    if (request->arguments.steps)
        cli_fail_usage("--steps and --step cannot be used together");
    if (request->mode != MODE_DEFAULT && request->mode != MODE_STATS)
        cli_fail_usage("--steps and %s cannot be used together", request->mode_flag);
    if (request->all || request->dense || request->entries || request->join || request->truth ||
        request->lookup)
        cli_fail_usage("--steps prints no values; choose one step with --step=N");
    if (request->mode != MODE_STATS && request->arguments.selector_count > 0)
        cli_fail_usage("--steps takes selectors only with --stats");
}

int show_steps(const inspect_request *request)
{
    check_usage(request);
    tsl_steps *steps;
    tsl_error err;
    cli_require(tsl_steps_list(request->arguments.paths[0], &request->arguments.open, &steps, &err),
                &err);
    steps_view view = {.request = request, .csv.separator = request->csv_separator};
    start_view(&view);
    for (size_t i = 0; i < tsl_steps_count(steps); i++) {
        int64_t step = 0;
        const char *path = tsl_steps_at(steps, i, &step);
        show_step(&view, step, path);
    }
    finish_view(&view);
    tsl_steps_free(steps);
    return view.damaged > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

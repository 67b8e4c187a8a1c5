/* The values of each selection, as text or JSON. */
#include <stdio.h>
#include <stdlib.h>

#include "inspect/describe.h"
#include "inspect/grid.h"
#include "inspect/words.h"

enum { EDGE_ENTRIES = 20 }; /* Shown at each end of a long sparse tensor. */

static const void *value_at(tsl_span values, size_t index)
{
    return (const char *)values.data + index * tsl_dtype_size(values.dtype);
}

static const int64_t *place_of(const sparse_entries *entries, int rank, size_t entry)
{
    return rank > 0 ? entries->indices + entry * (size_t)rank : NULL;
}

static void write_span(json_writer *json, tsl_span values)
{
    for (size_t i = 0; i < values.size; i++)
        json_value(json, NULL, values.dtype, value_at(values, i));
}

static void write_dense(json_writer *json, const subject *values)
{
    value_stream stream = stream_open(values, NULL, true);
    json_open_array(json, "values");
    for (tsl_span chunk; (chunk = stream_next(&stream)).size > 0;)
        write_span(json, chunk);
    json_close(json);
    stream_close(&stream);
}

static void write_sparse(json_writer *json, const subject *values)
{
    sparse_entries entries = sparse_entries_read(values);
    json_open_array(json, "values");
    write_span(json, entries.values);
    json_close(json);
    json_open_array(json, "indices");
    for (size_t i = 0; i < entries.values.size; i++)
        json_shape(json, NULL, values->rank, place_of(&entries, values->rank, i));
    json_close(json);
    json_value(json, "default", values->dtype, entries.default_value);
    sparse_entries_free(&entries);
}

static size_t next_shown(size_t entry, size_t skipped)
{
    return entry + 1 + (entry + 1 == EDGE_ENTRIES ? skipped : 0);
}

/* A line for each entry but the `skipped` ones in the middle: its coordinates, then its value. */
static void print_entries(const sparse_entries *entries, int rank, size_t skipped,
                          word_format *format, text_buffer *line)
{
    tsl_span stored = entries->values;
    size_t width = 0;
    for (size_t i = 0; i < stored.size; i = next_shown(i, skipped)) {
        words_measure(format, (tsl_span){stored.dtype, value_at(stored, i), 1});
        text_add_shape(line, rank, place_of(entries, rank, i));
        width = line->size > width ? line->size : width;
        text_truncate(line, 0);
    }
    words_settle(format);

    for (size_t i = 0; i < stored.size; i = next_shown(i, skipped)) {
        if (skipped > 0 && i == EDGE_ENTRIES + skipped)
            puts("...");
        text_add_shape(line, rank, place_of(entries, rank, i));
        while (line->size < width + 2)
            text_add(line, " ");
        words_add(format, value_at(stored, i), line);
        while (line->data[line->size - 1] == ' ')
            text_truncate(line, line->size - 1);
        print_line(line);
    }
}

static bool print_sparse(const subject *values, bool prints_all, text_buffer *line)
{
    sparse_entries entries = sparse_entries_read(values);
    word_format format = words_start(values->dtype, !prints_all);
    size_t count = entries.values.size;
    size_t skipped = !prints_all && count > 2 * EDGE_ENTRIES ? count - 2 * EDGE_ENTRIES : 0;

    subject_add_heading(line, values);
    text_add_format(line, "  sparse, %s %s, default ", text_count(count).text,
                    count == 1 ? "entry" : "entries");
    words_add_alone(&format, entries.default_value, line);
    print_line(line);
    print_entries(&entries, values->rank, skipped, &format, line);
    sparse_entries_free(&entries);
    return skipped > 0;
}

static bool stays_sparse(const subject *values, const inspect_request *request)
{
    return subject_is_sparse(values) && !request->dense;
}

static void print_subject(const subject *values, const inspect_request *request, bool is_alone)
{
    text_buffer line = {0};
    bool is_elided;
    if (stays_sparse(values, request)) {
        is_elided = print_sparse(values, request->all, &line);
    } else {
        if (!is_alone) {
            subject_add_heading(&line, values);
            print_line(&line);
        }
        is_elided = grid_print(values, request->all);
    }
    if (is_elided && is_alone) {
        text_add_shape(&line, values->rank, values->shape);
        cli_note("these are the edges of %s %s; --all prints everything",
                 tsl_dtype_name(values->dtype), line.data);
    }
    text_free(&line);
}

static void write_subject(json_writer *json, const subject *values, const inspect_request *request)
{
    subject_open_json(json, values);
    if (stays_sparse(values, request))
        write_sparse(json, values);
    else
        write_dense(json, values);
    json_close(json);
}

/* A glob passes over what cannot be shown, whereas naming it is an error. */
static bool is_passed_over(const inspect_job *job, size_t pick)
{
    const tsl_tensor *tensor = job->picks.items[pick].tensor;
    tsl_dtype dtype = tsl_tensor_dtype(tensor);
    if (job->picks.origins[pick].is_named || dtype != TSL_DTYPE_VARIANT)
        return false;
    cli_note("%s is left out: a variant has no values to print", tsl_tensor_name(tensor).data);
    return true;
}

int show_values(const inspect_job *job)
{
    const inspect_request *request = job->request;
    bool is_alone = job->picks.count == 1 && (job->picks.origins[0].is_named || request->truth);
    json_writer json = {0};
    if (request->json && !is_alone) {
        open_json_document(&json, job->reader);
        json_open_lines(&json, "tensors");
    }
    for (size_t i = 0, shown = 0; i < job->picks.count; i++) {
        if (is_passed_over(job, i))
            continue;
        subject values = subject_open(job, i);
        if (request->json) {
            write_subject(&json, &values, request);
        } else {
            fputs(shown++ > 0 ? "\n" : "", stdout);
            print_subject(&values, request, is_alone);
        }
        subject_close(&values);
    }
    while (json.depth > 0)
        json_close(&json);
    return EXIT_SUCCESS;
}

/* The values that a view shows: a selection of a stored tensor, or an array computed from one. */
#ifndef TOOLS_INSPECT_SUBJECT_H
#define TOOLS_INSPECT_SUBJECT_H

#include <tensorslice/read.h>

#include "inspect/job.h"

typedef struct subject {
    const tsl_reader *reader;
    tsl_pick pick;
    const char *index;
    tsl_array *array; /* Unless NULL, the values: dense and contiguous. */
    tsl_dtype dtype;
    int rank;
    int64_t shape[TSL_MAX_RANK];
} subject;

/* Takes one of the job's picks, and applies --join or --edit-distance to it. */
subject subject_open(const inspect_job *job, size_t pick);
void subject_close(subject *values);

bool subject_is_sparse(const subject *values);

/* Adds `name[index]  dtype  [shape]`. */
void subject_add_heading(text_buffer *text, const subject *values);

/* Opens an object with "name", "dtype" and "shape". */
void subject_open_json(json_writer *json, const subject *values);

bool holds_numbers(const tsl_tensor *tensor);

/* Fails unless the tensor holds numbers, which `flag` needs. */
void require_numbers(const tsl_tensor *tensor, const char *flag);

/* The entries of a sparse subject, in row-major order. */
typedef struct sparse_entries {
    const int64_t *indices;
    tsl_span values;
    const void *default_value;
    tsl_array *arrays[3];
} sparse_entries;

sparse_entries sparse_entries_read(const subject *values);
void sparse_entries_free(sparse_entries *entries);

/* The dense form of a subject, in row-major order and bounded memory. A failure ends the tool. */
typedef struct value_stream {
    tsl_cursor *cursor;
    tsl_array *array;
    tsl_span pending;
    bool shows_progress;
    uint64_t bytes_done;
    uint64_t bytes_total;
} value_stream;

/*
 * `part`, unless NULL, selects from the subject, and only that is read. Pass `is_printed` if the
 * values go to stdout as they come, where a progress bar would be in their way on a terminal.
 */
value_stream stream_open(const subject *values, const tsl_slice *part, bool is_printed);

/* Lends the next values. An empty chunk is the end, and only then are they known to be sound. */
tsl_span stream_next(value_stream *stream);
void stream_close(value_stream *stream);

#endif

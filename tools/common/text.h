/* Names, numbers, sizes and shapes as text for people. */
#ifndef TOOLS_COMMON_TEXT_H
#define TOOLS_COMMON_TEXT_H

#include <tensorslice/dtype.h>
#include <tensorslice/extent.h>

#include "common/process.h"

/* Room for anything that tsl_box_format() writes. */
#define TEXT_EXTENT_BYTES (TSL_MAX_RANK * sizeof "9223372036854775807,9223372036854775807:")

/* Returned by value, so that a call can be an argument: `puts(text_size(n).text)`. */
typedef struct short_text {
    char text[32];
} short_text;

short_text text_integer(uint64_t number); /* 1234567 */
short_text text_count(uint64_t number);   /* 1,234,567 */
short_text text_size(uint64_t bytes);     /* 12 B, 1.2 MiB */

/* The ending of a regular noun: "" for 1, otherwise "s". */
const char *text_plural(uint64_t count);

tsl_string text_of(const char *text);
bool text_is_utf8(tsl_string text);

/* At most the first `size` bytes, cut between characters. */
tsl_string text_start(tsl_string text, size_t size);

/* The terminal columns that escaped text takes. */
size_t text_width(tsl_string text);

/*
 * Writes `text` with control characters and invalid UTF-8 as \xHH, and returns the bytes written.
 * `out` has room for four times as many bytes as `text`.
 */
size_t text_escape(tsl_string text, char *out);

/* Text that grows. Zero it to start; `data` ends in a NUL once anything has been added. */
typedef struct text_buffer {
    char *data;
    size_t size;
    size_t capacity;
} text_buffer;

void text_add(text_buffer *buffer, const char *text);
void text_add_bytes(text_buffer *buffer, const void *bytes, size_t size);
void text_add_format(text_buffer *buffer, const char *format, ...) CLI_PRINTF(2, 3);

/* For every name, path or string that came from a file or from the user. */
void text_add_escaped(text_buffer *buffer, tsl_string text);

/* A shape or coordinates, as `[2, 3]`. */
void text_add_shape(text_buffer *buffer, int rank, const int64_t *shape);

/* A box as the index that selects it, such as `[0:10, :]`. */
void text_add_box(text_buffer *buffer, int rank, const tsl_extent *box);

/* One element, as tsl_value_format() writes it. */
void text_add_value(text_buffer *buffer, tsl_dtype dtype, const void *value);

/* Keeps the first `size` bytes, and the memory. */
void text_truncate(text_buffer *buffer, size_t size);
void text_free(text_buffer *buffer);

#endif

/*
 * One JSON document, streamed to stdout. It stays valid whatever happens: if the tool fails midway,
 * the open objects gain an "error" member and everything is closed.
 *
 * Each call takes the `key` of the member that it writes, which is NULL inside an array.
 */
#ifndef TOOLS_COMMON_JSON_H
#define TOOLS_COMMON_JSON_H

#include <tensorslice/span.h>

#include "common/text.h"

/* Zero it to start. The document ends, with a newline, when its outermost value is closed. */
typedef struct json_writer {
    struct json_level {
        char closer;
        bool has_items;
        bool is_lines;
    } levels[16];
    int depth;
    text_buffer scratch;
} json_writer;

void json_open_object(json_writer *json, const char *key);
void json_open_array(json_writer *json, const char *key);

/* An array with each item on a line of its own, for long lists of objects. */
void json_open_lines(json_writer *json, const char *key);

/* Closes the innermost object or array. */
void json_close(json_writer *json);

/* A string if the bytes are UTF-8, otherwise {"base64": "..."}. */
void json_bytes(json_writer *json, const char *key, tsl_string bytes);

/* As json_bytes(); NULL is null. */
void json_text(json_writer *json, const char *key, const char *text);

void json_null(json_writer *json, const char *key);
void json_bool(json_writer *json, const char *key, bool value);
void json_count(json_writer *json, const char *key, uint64_t value);

/* With the fewest digits that round-trip, or "nan", "inf" or "-inf". */
void json_double(json_writer *json, const char *key, double value);

/* A shape or coordinates; null if `shape` is NULL and `rank` is not 0. */
void json_shape(json_writer *json, const char *key, int rank, const int64_t *shape);

/* A box as a string, in the spelling of --extent. */
void json_extent(json_writer *json, const char *key, int rank, const tsl_extent *box);

/* One element of a tensor. Floats are as json_double(), in their own dtype; complex is [re, im]. */
void json_value(json_writer *json, const char *key, tsl_dtype dtype, const void *value);

#endif

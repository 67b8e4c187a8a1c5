/* Elements of any dtype as NumPy prints them, padded to one width. */
#ifndef TOOLS_INSPECT_WORDS_H
#define TOOLS_INSPECT_WORDS_H

#include <tensorslice/span.h>

#include "inspect/float_column.h"

/* Measure all the values, settle, and then add each. */
typedef struct word_format {
    tsl_dtype dtype;
    bool cuts_strings;
    size_t integer_width;
    float_column real;
    float_column imaginary;
} word_format;

/* With `cuts_strings`, a very long string shows only its start and its length. */
word_format words_start(tsl_dtype dtype, bool cuts_strings);
void words_measure(word_format *format, tsl_span values);
void words_settle(word_format *format);
void words_add(const word_format *format, const void *value, text_buffer *text);

/* A value on its own, as NumPy prints a scalar. It needs no measuring. */
void words_add_alone(const word_format *format, const void *value, text_buffer *text);

#endif

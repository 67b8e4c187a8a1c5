/* --raw: the bytes of one selection. */
#include <endian.h>
#include <stdio.h>
#include <stdlib.h>

#include "inspect/subject.h"

static void write_strings(tsl_span chunk)
{
    const tsl_string *strings = chunk.data;
    for (size_t i = 0; i < chunk.size; i++) {
        uint64_t length = htole64(strings[i].size);
        fwrite_unlocked(&length, sizeof length, 1, stdout);
        if (strings[i].size > 0)
            fwrite_unlocked(strings[i].data, 1, strings[i].size, stdout);
    }
}

static void write_numbers(tsl_span chunk)
{
    size_t element = tsl_dtype_size(chunk.dtype);
    if (BYTE_ORDER == LITTLE_ENDIAN) {
        fwrite_unlocked(chunk.data, element, chunk.size, stdout);
        return;
    }
    size_t word = tsl_dtype_kind(chunk.dtype) == TSL_KIND_COMPLEX ? element / 2 : element;
    const unsigned char *bytes = chunk.data;
    for (size_t at = 0; at < chunk.size * element; at++)
        putchar_unlocked(bytes[at ^ (word - 1)]);
}

int show_raw(const inspect_job *job)
{
    subject values = subject_open(job, 0);
    value_stream stream = stream_open(&values, NULL, true);
    for (tsl_span chunk; (chunk = stream_next(&stream)).size > 0;) {
        if (chunk.dtype == TSL_DTYPE_STRING)
            write_strings(chunk);
        else
            write_numbers(chunk);
    }
    stream_close(&stream);
    subject_close(&values);
    return EXIT_SUCCESS;
}

/* --raw: the bytes of one selection. The library builds only on little-endian machines. */
#include <stdio.h>
#include <stdlib.h>

#include "inspect/subject.h"

static void write_strings(tsl_span chunk)
{
    const tsl_string *strings = chunk.data;
    for (size_t i = 0; i < chunk.size; i++) {
        uint64_t length = strings[i].size;
        fwrite_unlocked(&length, sizeof length, 1, stdout);
        if (strings[i].size > 0)
            fwrite_unlocked(strings[i].data, 1, strings[i].size, stdout);
    }
}

int show_raw(const inspect_job *job)
{
    subject values = subject_open(job, 0);
    value_stream stream = stream_open(&values, NULL, true);
    for (tsl_span chunk; (chunk = stream_next(&stream)).size > 0;) {
        if (chunk.dtype == TSL_DTYPE_STRING)
            write_strings(chunk);
        else
            fwrite_unlocked(chunk.data, tsl_dtype_size(chunk.dtype), chunk.size, stdout);
    }
    stream_close(&stream);
    subject_close(&values);
    return EXIT_SUCCESS;
}

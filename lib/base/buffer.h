/* A growing run of bytes. A zeroed one is empty. */
#ifndef TSLI_BASE_BUFFER_H
#define TSLI_BASE_BUFFER_H

#include <tensorslice/core.h>

typedef struct tsli_buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
} tsli_buffer;

/* Keeps the contents; new bytes are uninitialized. Afterwards `data` is not NULL. */
tsl_status tsli_buffer_resize(tsli_buffer *buffer, uint64_t size, tsl_error *err);
tsl_status tsli_buffer_append(tsli_buffer *buffer, const void *data, size_t size, tsl_error *err);
void tsli_buffer_clear(tsli_buffer *buffer);

static inline tsl_string tsli_buffer_string(const tsli_buffer *buffer)
{
    return (tsl_string){(const char *)buffer->data, buffer->size};
}

#endif

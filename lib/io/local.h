/* The file system, as a storage. A handle is a file descriptor. */
#ifndef TSLI_IO_LOCAL_H
#define TSLI_IO_LOCAL_H

#include "io/pool.h"

extern const tsl_storage tsli_local_storage;

/* Stands in for the storage's open(), because it also tells which file it found. */
int tsli_local_open(const char *path, void **handle, uint64_t *size, tsli_identity *identity);
void *tsli_local_handle(int fd);

/* NULL if the file cannot be mapped; it can still be read. */
const uint8_t *tsli_local_map(void *handle, uint64_t size);
void tsli_local_unmap(const uint8_t *bytes, uint64_t size);
bool tsli_local_is_cold(void *handle, uint64_t offset);
void tsli_local_prefetch(void *handle, uint64_t offset, uint64_t size);

#endif

/* The inside of sources and their pool, shared by the files of this folder. */
#ifndef TSLI_IO_POOL_H
#define TSLI_IO_POOL_H

#include <pthread.h>

#include "io/source.h"

/* Tells one file from another, and from a later file of the same name. */
typedef struct tsli_identity {
    uint64_t device;
    uint64_t inode;
    uint64_t modified;
} tsli_identity;

struct tsli_source {
    tsli_files *files;
    tsli_source *older; /* All the pool's sources form a list. */
    const char *path;
    uint64_t size;
    int error;
    tsli_identity identity;
    const uint8_t *bytes;
    bool is_mapped;
    bool owns_bytes;
    bool is_adopted; /* It has no path to open again, so it stays open. */

    /* Under the pool's lock. Sources that are open but not being read queue to be closed. */
    bool is_open;
    void *handle;
    int readers;
    tsli_source *idle_before;
    tsli_source *idle_after;
};

struct tsli_files {
    tsli_arena arena;
    tsl_storage storage;
    bool is_local;
    bool map;
    tsl_memory_file *in_memory; /* Sorted by path; if set, the storage is unused. */
    size_t in_memory_count;
    tsli_source *newest;

    pthread_mutex_t lock;
    int max_open;
    int open_count;
    tsli_source idle; /* The head of a ring: after it comes the longest idle. */
};

/* Borrows a source's handle, opening the file again if it was closed to make room. */
tsl_status tsli_pool_acquire(tsli_source *source, void **handle, tsl_error *err);
void tsli_pool_release(tsli_source *source);

/* The storage that reads a source: an adopted file is local, whatever the pool's storage. */
const tsl_storage *tsli_pool_storage(const tsli_source *source);

#endif

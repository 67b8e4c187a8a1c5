/* The file system as a storage that counts what is done to it, and can misbehave. */
#ifndef TESTS_SUPPORT_WATCHED_STORAGE_H
#define TESTS_SUPPORT_WATCHED_STORAGE_H

#include <stdatomic.h>

#include "support/support.h"

typedef struct watched {
    tsl_storage storage;
    atomic_long reads;
    atomic_long bytes;
    atomic_long open_files;
    atomic_long most_open_files;
    long failing_read; /* The read, from 1, that fails with EIO. */
    bool stutters;     /* Reads give a few bytes at a time, and every other one is interrupted. */
} watched;

void watch(watched *w);

#endif

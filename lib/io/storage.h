/*
 * Calling a storage that the program supplied.
 *
 * This hides the differences between the two sets of callbacks that tsl_storage has, repeats
 * interrupted calls, and keeps the number of calls under way within what the storage allows.
 * Any thread may make these calls, but none may hold a lock meanwhile.
 */
#ifndef TSLI_IO_STORAGE_H
#define TSLI_IO_STORAGE_H

#include <pthread.h>

#include <tensorslice/storage.h>

/* What reading from a storage costs, and so how ranges are best merged and cut. */
typedef struct tsli_costs {
    uint64_t gap;       /* Unwanted bytes that are cheaper to read than to skip. */
    uint64_t read_size; /* The most for one call. */
    int calls;          /* To have under way at once; 0 for files that need no waiting. */
    bool reads_ahead;   /* It pays to ask for bytes that may never be wanted. */
} tsli_costs;

typedef struct tsli_storage {
    tsl_storage callbacks;
    tsli_costs costs;
    pthread_mutex_t lock;
    pthread_cond_t call_ended;
    int calls_under_way;
} tsli_storage;

/* The costs of the file system and of memory. */
extern const tsli_costs tsli_local_costs;

/* Checks and copies the program's storage. Needs no clean-up. */
tsl_status tsli_storage_start(tsli_storage *storage, const tsl_storage *theirs, tsl_error *err);

/* Gives the number of calls at once to a storage that names none itself. */
void tsli_storage_set_threads(tsli_storage *storage, int threads);

/*
 * Each returns 0 or an errno value, and leaves in `call` what else the storage said. The value for
 * a transient failure is never one that says what is at the path, such as ENOENT.
 */
int tsli_storage_open(tsli_storage *storage, tsl_storage_call *call, const char *path,
                      void **handle, uint64_t *size);
int tsli_storage_read(tsli_storage *storage, tsl_storage_call *call, void *handle, uint64_t offset,
                      void *buffer, size_t size, size_t *got);
/* After EINTR the listing is not repeated, since the caller must first forget what was added. */
int tsli_storage_list(tsli_storage *storage, tsl_storage_call *call, const char *folder,
                      tsl_entry_fn add, void *listing);
void tsli_storage_close(const tsli_storage *storage, void *handle);

/* Fails with "cannot <action> <path>: <cause>". Without a `cause`, `error` is spelled out. */
tsl_status tsli_storage_fail(int error, const char *cause, const char *action, const char *path,
                             tsl_error *err);

#endif

/* The calls to a program's storage. */
#include "io/storage.h"

#include <errno.h>

#include "base/checked.h"
#include "base/options.h"
#include "base/parallel.h"

const tsli_costs tsli_local_costs = {
    .gap = TSLI_STEP_BYTES,     /* Copying this much costs about as much as a system call. */
    .read_size = 256 * TSLI_KIB /* Still in the processor's cache for the CRC and the copy. */
};

tsl_status tsli_storage_start(tsli_storage *storage, const tsl_storage *theirs, tsl_error *err)
{
    *storage = (tsli_storage){.costs = tsli_local_costs,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .call_ended = PTHREAD_COND_INITIALIZER};
    tsl_storage *ours = &storage->callbacks;
    const tsl_status status = tsli_options_read(ours, sizeof *ours, theirs, err);
    if (status != TSL_SUCCESS)
        return status;
    if (!(ours->open || ours->open_file) || !(ours->read || ours->read_range) || !ours->close)
        return tsli_fail(err, TSL_ERR_ARGUMENT, "a storage needs open, read and close");

    /* Beyond this, sums of sizes could overflow, and no storage gains from it. */
    const uint64_t largest = 256 * TSLI_MIB;
    if (ours->max_gap > 0)
        storage->costs.gap = TSLI_MIN(ours->max_gap, largest);
    if (ours->max_read_size > 0)
        storage->costs.read_size = TSLI_MIN(ours->max_read_size, largest);
    storage->costs.calls = (int)TSLI_MIN(TSLI_MAX(ours->max_calls, 1), TSLI_MAX_CALLS);
    storage->costs.reads_ahead =
        ours->max_gap > 0 || ours->max_read_size > 0 || ours->max_calls > 0;
    return TSL_SUCCESS;
}

void tsli_storage_set_threads(tsli_storage *storage, int threads)
{
    if (storage->callbacks.max_calls == 0)
        storage->costs.calls = threads;
}

static bool is_cancelled(tsl_storage_call *call)
{
    (void)call;
    return tsli_parallel_is_cancelled();
}

static void begin_call(tsli_storage *storage, tsl_storage_call *call)
{
    *call = (tsl_storage_call){
        .struct_size = sizeof *call, .user = storage->callbacks.user, .is_cancelled = is_cancelled};
    tsli_parallel_will_wait(storage->costs.calls);
    if (storage->callbacks.max_calls == 0)
        return;
    pthread_mutex_lock(&storage->lock);
    while (storage->calls_under_way == storage->costs.calls)
        pthread_cond_wait(&storage->call_ended, &storage->lock);
    storage->calls_under_way++;
    pthread_mutex_unlock(&storage->lock);
}

static int end_call(tsli_storage *storage, tsl_storage_call *call, int error)
{
    if (storage->callbacks.max_calls > 0) {
        pthread_mutex_lock(&storage->lock);
        storage->calls_under_way--;
        pthread_cond_signal(&storage->call_ended);
        pthread_mutex_unlock(&storage->lock);
    }
    call->version[sizeof call->version - 1] = '\0';
    call->message[sizeof call->message - 1] = '\0';
    /* These values would have the file taken for missing or changed, which it may not be. */
    const bool is_verdict = error == ENOENT || error == ENOTDIR || error == EISDIR ||
                            error == ESPIPE || error == ESTALE || error == ENOTSUP;
    return call->is_transient && is_verdict ? EAGAIN : error;
}

int tsli_storage_open(tsli_storage *storage, tsl_storage_call *call, const char *path,
                      void **handle, uint64_t *size)
{
    const tsl_storage *callbacks = &storage->callbacks;
    int error;
    do {
        begin_call(storage, call);
        error = callbacks->open_file ? callbacks->open_file(call, path, handle, size)
                                     : callbacks->open(callbacks->user, path, handle, size);
        error = end_call(storage, call, error);
    } while (error == EINTR);
    return error;
}

int tsli_storage_read(tsli_storage *storage, tsl_storage_call *call, void *handle, uint64_t offset,
                      void *buffer, size_t size, size_t *got)
{
    const tsl_storage *callbacks = &storage->callbacks;
    size = (size_t)TSLI_MIN(size, storage->costs.read_size);
    int error;
    do {
        *got = 0;
        begin_call(storage, call);
        error = callbacks->read_range
                    ? callbacks->read_range(call, handle, offset, buffer, size, got)
                    : callbacks->read(callbacks->user, handle, offset, buffer, size, got);
        error = end_call(storage, call, error);
    } while (error == EINTR);
    return error;
}

int tsli_storage_list(tsli_storage *storage, tsl_storage_call *call, const char *folder,
                      tsl_entry_fn add, void *listing)
{
    const tsl_storage *callbacks = &storage->callbacks;
    if (!callbacks->list_folder && !callbacks->list)
        return ENOTSUP;
    begin_call(storage, call);
    const int error = callbacks->list_folder
                          ? callbacks->list_folder(call, folder, add, listing)
                          : callbacks->list(callbacks->user, folder, add, listing);
    return end_call(storage, call, error);
}

void tsli_storage_close(const tsli_storage *storage, void *handle)
{
    storage->callbacks.close(storage->callbacks.user, handle);
}

tsl_status tsli_storage_fail(int error, const char *cause, const char *action, const char *path,
                             tsl_error *err)
{
    if (error == ECANCELED && tsli_parallel_is_cancelled())
        return tsli_fail(err, TSL_ERR_CANCELLED, "cancelled");
    if (cause && *cause)
        return tsli_fail(err, TSL_ERR_IO, "cannot %s %s: %s", action, path, cause);
    return tsli_fail_errno(err, TSL_ERR_IO, error, action, path);
}

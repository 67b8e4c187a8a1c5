/* Making sources, and keeping few of their files open. */
#include "io/pool.h"

#include <errno.h>

#include "base/memory.h"
#include "base/options.h"
#include "base/text.h"
#include "io/local.h"
#include "io/memory_files.h"

tsl_status tsli_files_new(const tsl_storage *storage, int max_open, bool map, tsli_files **out,
                          tsl_error *err)
{
    *out = NULL;
    tsl_storage chosen;
    tsl_status status =
        tsli_options_read(&chosen, sizeof chosen, storage ? storage : &tsli_local_storage, err);
    if (status != TSL_SUCCESS)
        return status;
    if (storage && (!chosen.open || !chosen.read || !chosen.close))
        return tsli_fail(err, TSL_ERR_ARGUMENT, "a storage needs open, read and close");

    tsli_files *files = malloc(sizeof *files);
    if (!files)
        return tsli_no_memory(err);
    *files = (tsli_files){.storage = chosen,
                          .is_local = !storage,
                          .map = map && !storage,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .max_open = max_open};
    files->idle.idle_before = files->idle.idle_after = &files->idle;
    *out = files;
    return TSL_SUCCESS;
}

tsl_status tsli_files_in_memory(const tsl_memory_file *list, size_t count, tsli_files **out,
                                tsl_error *err)
{
    tsl_status status = tsli_files_new(NULL, 0, false, out, err);
    if (status != TSL_SUCCESS)
        return status;
    (*out)->is_local = false;
    status = tsli_memory_files_set(*out, list, count, err);
    if (status != TSL_SUCCESS) {
        tsli_files_free(*out);
        *out = NULL;
    }
    return status;
}

const tsl_storage *tsli_pool_storage(const tsli_source *source)
{
    return source->is_adopted ? &tsli_local_storage : &source->files->storage;
}

static void close_handle(const tsli_source *source, void *handle)
{
    const tsl_storage *storage = tsli_pool_storage(source);
    storage->close(storage->user, handle);
}

void tsli_files_free(tsli_files *files)
{
    if (!files)
        return;
    for (tsli_source *source = files->newest; source; source = source->older) {
        if (source->is_open)
            close_handle(source, source->handle);
        if (source->is_mapped)
            tsli_local_unmap(source->bytes, source->size);
        if (source->owns_bytes)
            free((void *)source->bytes);
    }
    tsli_arena_clear(&files->arena);
    free(files);
}

static void leave_queue(tsli_source *source)
{
    source->idle_before->idle_after = source->idle_after;
    source->idle_after->idle_before = source->idle_before;
}

static void close_idle(tsli_source *source)
{
    leave_queue(source);
    close_handle(source, source->handle);
    source->is_open = false;
    source->files->open_count--;
}

static bool close_longest_idle(tsli_files *files)
{
    if (files->idle.idle_after == &files->idle)
        return false;
    close_idle(files->idle.idle_after);
    return true;
}

static void join_queue(tsli_source *source)
{
    tsli_files *files = source->files;
    source->idle_before = files->idle.idle_before;
    source->idle_after = &files->idle;
    source->idle_before->idle_after = files->idle.idle_before = source;
    while (files->open_count > files->max_open && close_longest_idle(files))
        continue;
}

static int open_handle(tsli_source *source, uint64_t *size, tsli_identity *identity)
{
    tsli_files *files = source->files;
    int error;
    do {
        error = files->is_local
                    ? tsli_local_open(source->path, &source->handle, size, identity)
                    : files->storage.open(files->storage.user, source->path, &source->handle, size);
    } while ((error == EMFILE || error == ENFILE) && close_longest_idle(files));
    return error;
}

static tsl_status open_again(tsli_source *source, tsl_error *err)
{
    uint64_t size;
    tsli_identity identity = source->identity;
    int error = open_handle(source, &size, &identity);
    if (error != 0)
        return tsli_fail_errno(err, TSL_ERR_IO, error, "open again", source->path);
    if (size != source->size || memcmp(&identity, &source->identity, sizeof identity) != 0) {
        close_handle(source, source->handle);
        return tsli_fail(err, TSL_ERR_IO, "%s has changed since the checkpoint was opened",
                         source->path);
    }
    source->is_open = true;
    source->files->open_count++;
    return TSL_SUCCESS;
}

tsl_status tsli_pool_acquire(tsli_source *source, void **handle, tsl_error *err)
{
    tsl_status status = TSL_SUCCESS;
    pthread_mutex_lock(&source->files->lock);
    if (!source->is_open)
        status = open_again(source, err);
    else if (source->readers == 0)
        leave_queue(source);
    source->readers += status == TSL_SUCCESS;
    *handle = source->handle;
    pthread_mutex_unlock(&source->files->lock);
    return status;
}

void tsli_pool_release(tsli_source *source)
{
    pthread_mutex_lock(&source->files->lock);
    if (--source->readers == 0)
        join_queue(source);
    pthread_mutex_unlock(&source->files->lock);
}

void tsli_source_rest(tsli_source *source)
{
    pthread_mutex_lock(&source->files->lock);
    if (source->is_open && source->readers == 0)
        close_idle(source);
    pthread_mutex_unlock(&source->files->lock);
}

static tsli_source *add_source(tsli_files *files, const char *path)
{
    tsli_source *source = tsli_arena_alloc(&files->arena, sizeof *source);
    const char *copy = tsli_arena_text(&files->arena, tsli_string_of(path));
    if (!source || !copy)
        return NULL;
    *source = (tsli_source){.files = files, .older = files->newest, .path = copy};
    return files->newest = source;
}

static void open_in_memory(tsli_source *source)
{
    const tsl_memory_file *file;
    source->error = tsli_memory_files_open(source->files, source->path, &file);
    if (source->error == 0) {
        source->bytes = file->size > 0 ? file->data : (const void *)"";
        source->size = file->size;
        source->identity.inode = (uintptr_t)file->data;
    }
}

static void open_in_storage(tsli_source *source)
{
    tsli_files *files = source->files;
    uint64_t size = 0;
    source->identity.device = (uintptr_t)files->storage.user;
    source->error = open_handle(source, &size, &source->identity);
    if (source->error != 0)
        return;
    source->size = size;
    source->bytes = files->map ? tsli_local_map(source->handle, size) : NULL;
    source->is_mapped = source->bytes != NULL;
    if (source->is_mapped) {
        close_handle(source, source->handle);
        return;
    }
    source->is_open = true;
    files->open_count++;
    join_queue(source);
}

tsl_status tsli_files_open(tsli_files *files, const char *path, tsli_source **out, tsl_error *err)
{
    *out = add_source(files, path);
    if (!*out)
        return tsli_no_memory(err);
    if (files->in_memory)
        open_in_memory(*out);
    else
        open_in_storage(*out);
    return TSL_SUCCESS;
}

tsl_status tsli_files_adopt(tsli_files *files, const char *label, int fd, uint64_t size,
                            tsli_source **out, tsl_error *err)
{
    tsli_source *source = *out = add_source(files, label);
    if (!source) {
        tsli_local_storage.close(NULL, tsli_local_handle(fd));
        return tsli_no_memory(err);
    }
    source->size = size;
    source->identity.inode = (uintptr_t)source;
    source->handle = tsli_local_handle(fd);
    source->is_adopted = source->is_open = true;
    source->readers = 1; /* So it is never idle. */
    return TSL_SUCCESS;
}

tsl_status tsli_files_adopt_buffer(tsli_files *files, const char *label, tsli_buffer *bytes,
                                   tsli_source **out, tsl_error *err)
{
    tsli_source *source = *out = add_source(files, label);
    if (!source) {
        tsli_buffer_clear(bytes);
        return tsli_no_memory(err);
    }
    source->size = bytes->size;
    source->identity.inode = (uintptr_t)source;
    source->owns_bytes = bytes->data != NULL;
    source->bytes = bytes->data ? bytes->data : (const void *)"";
    *bytes = (tsli_buffer){0};
    return TSL_SUCCESS;
}

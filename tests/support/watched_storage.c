#include "support/watched_storage.h"

#include <errno.h>

#include "io/local.h"

static int open_file(void *user, const char *path, void **file, uint64_t *size)
{
    watched *w = user;
    tsli_identity identity;
    int error = tsli_local_open(path, file, size, &identity);
    if (error == 0 && ++w->open_files > w->most_open_files)
        w->most_open_files = w->open_files;
    return error;
}

static int read_file(void *user, void *file, uint64_t offset, void *buffer, size_t size,
                     size_t *got)
{
    watched *w = user;
    const long number = ++w->reads;
    if (number == w->failing_read)
        return EIO;
    if (w->stutters && number % 2 == 1)
        return EINTR;
    int error = tsli_local_storage.read(NULL, file, offset, buffer,
                                        w->stutters && size > 7 ? 7 : size, got);
    w->bytes += (long)*got;
    return error;
}

static void close_file(void *user, void *file)
{
    ((watched *)user)->open_files--;
    tsli_local_storage.close(NULL, file);
}

void watch(watched *w)
{
    *w = (watched){.storage = {sizeof w->storage, w, open_file, read_file, close_file,
                               tsli_local_storage.list}};
}

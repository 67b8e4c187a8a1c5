#include "io/local.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

void *tsli_local_handle(int fd)
{
    return (void *)(intptr_t)fd; // NOLINT(performance-no-int-to-ptr): never dereferenced
}

static int fd_of(void *handle)
{
    return (int)(intptr_t)handle;
}

int tsli_local_open(const char *path, void **handle, uint64_t *size, tsli_identity *identity)
{
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
    int fd = (int)TEMP_FAILURE_RETRY(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (fd < 0)
        return errno;
    struct stat info;
    int error = fstat(fd, &info) != 0 ? errno : 0;
    if (error == 0 && !S_ISREG(info.st_mode))
        error = S_ISDIR(info.st_mode) ? EISDIR : ESPIPE;
    if (error != 0) {
        close(fd);
        return error;
    }
    *handle = tsli_local_handle(fd);
    *size = (uint64_t)info.st_size;
    *identity = (tsli_identity){info.st_dev, info.st_ino,
                                (uint64_t)info.st_mtim.tv_sec * 1000000000 +
                                    (uint64_t)info.st_mtim.tv_nsec};
    return 0;
}

static int read_file(void *user, void *handle, uint64_t offset, void *buffer, size_t size,
                     size_t *got)
{
    (void)user;
    ssize_t result = pread(fd_of(handle), buffer, size, (off_t)offset);
    *got = result < 0 ? 0 : (size_t)result;
    return result < 0 ? errno : 0;
}

static void close_file(void *user, void *handle)
{
    (void)user;
    close(fd_of(handle));
}

static int list_folder(void *user, const char *path, tsl_entry_fn add, void *listing)
{
    (void)user;
    DIR *folder = opendir(path);
    if (!folder)
        return errno;
    int error = 0;
    while (error == 0) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry) {
            error = errno;
            break;
        }
        error = add(listing, entry->d_name);
    }
    closedir(folder);
    return error;
}

const tsl_storage tsli_local_storage = {.struct_size = sizeof(tsl_storage),
                                        .read = read_file,
                                        .close = close_file,
                                        .list = list_folder};

const uint8_t *tsli_local_map(void *handle, uint64_t size)
{
    if (size > PTRDIFF_MAX)
        return NULL;
    void *bytes = mmap(NULL, (size_t)size, PROT_READ, MAP_SHARED, fd_of(handle), 0);
    return bytes == MAP_FAILED ? NULL : bytes;
}

void tsli_local_unmap(const uint8_t *bytes, uint64_t size)
{
    munmap((void *)bytes, (size_t)size);
}

bool tsli_local_is_cold(void *handle, uint64_t offset)
{
    char byte;
    const struct iovec into = {&byte, 1};
    return preadv2(fd_of(handle), &into, 1, (off_t)offset, RWF_NOWAIT) < 0 && errno == EAGAIN;
}

void tsli_local_prefetch(void *handle, uint64_t offset, uint64_t size)
{
    (void)posix_fadvise(fd_of(handle), (off_t)offset, (off_t)size, POSIX_FADV_WILLNEED);
}

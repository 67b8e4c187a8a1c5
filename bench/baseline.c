/* The same work with bare system calls on a data file, and no index: the machine's limit. */
#include <fcntl.h>
#include <isa-l/crc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "driver.h"

enum { CHUNK = 256 * 1024, MAX_THREADS = 8, KEPT_BYTES = FIRST_COLUMNS * 4 };

/* One thread's bytes of a file. */
typedef struct file_share {
    pthread_t thread;
    int fd;
    size_t begin;
    size_t end;
    const uint8_t *mapped;
    uint8_t *out;
    uint32_t crc;
} file_share;

static file_share open_file(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    must_os(fd >= 0, path);
    return (file_share){.fd = fd, .end = (size_t)lseek(fd, 0, SEEK_END)};
}

static void read_at(int fd, void *buffer, size_t size, size_t offset)
{
    must_os(pread(fd, buffer, size, (off_t)offset) == (ssize_t)size, "pread");
}

static size_t chunk_at(const file_share *share, size_t offset)
{
    return share->end - offset < CHUNK ? share->end - offset : CHUNK;
}

/* With as many threads as the library uses by default. */
static void in_parallel(file_share file, void *(*run)(void *))
{
    size_t cores = (size_t)sysconf(_SC_NPROCESSORS_ONLN);
    size_t count = cores < MAX_THREADS ? cores : MAX_THREADS;
    file_share shares[MAX_THREADS];
    for (size_t i = 0; i < count; i++) {
        shares[i] = file;
        shares[i].begin = file.end / CHUNK * i / count * CHUNK;
        if (i + 1 < count)
            shares[i].end = file.end / CHUNK * (i + 1) / count * CHUNK;
        must_os(pthread_create(&shares[i].thread, NULL, run, &shares[i]) == 0, "pthread_create");
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(shares[i].thread, NULL);
}

static void *read_and_checksum(void *argument)
{
    file_share *share = argument;
    _Alignas(4096) uint8_t scratch[CHUNK];
    for (size_t at = share->begin; at < share->end; at += CHUNK) {
        uint8_t *chunk = share->out ? share->out + at : scratch;
        read_at(share->fd, chunk, chunk_at(share, at), at);
        share->crc = crc32_iscsi(chunk, (int)chunk_at(share, at), share->crc);
    }
    return NULL;
}

static void *keep_columns(void *argument)
{
    file_share *share = argument;
    _Alignas(4096) uint8_t scratch[CHUNK];
    for (size_t at = share->begin; at < share->end; at += CHUNK) {
        const uint8_t *chunk = share->mapped ? share->mapped + at : scratch;
        if (!share->mapped)
            read_at(share->fd, scratch, chunk_at(share, at), at);
        for (size_t row = 0; row < chunk_at(share, at); row += ROW_BYTES)
            memcpy(share->out + (at + row) / ROW_BYTES * KEPT_BYTES, chunk + row, KEPT_BYTES);
    }
    return NULL;
}

static void finish(bench_trial *trial, file_share file, size_t size)
{
    close(file.fd);
    stop_clock(trial);
    digest(trial, file.out, size);
    munmap(file.out, size);
}

static void load(bench_trial *trial)
{
    start_clock(trial);
    file_share file = open_file(trial->path);
    file.out = huge_pages(file.end);
    in_parallel(file, read_and_checksum);
    finish(trial, file, file.end);
}

static void verify(bench_trial *trial)
{
    start_clock(trial);
    file_share file = open_file(trial->path);
    in_parallel(file, read_and_checksum);
    close(file.fd);
    stop_clock(trial);
}

static void read_columns(bench_trial *trial, bool map)
{
    size_t size = (size_t)trial->size * KEPT_BYTES;
    start_clock(trial);
    file_share file = open_file(trial->path);
    file.out = huge_pages(size);
    if (map) {
        file.mapped = mmap(NULL, file.end, PROT_READ, MAP_SHARED, file.fd, 0);
        must_os(file.mapped != MAP_FAILED, "mmap");
    }
    in_parallel(file, keep_columns);
    if (map)
        munmap((void *)file.mapped, file.end);
    finish(trial, file, size);
}

static void columns(bench_trial *trial)
{
    read_columns(trial, false);
}

static void columns_mapped(bench_trial *trial)
{
    read_columns(trial, true);
}

/* `count` reads of `size` bytes, each from the row that `row_of` gives. */
static void read_rows(bench_trial *trial, size_t count, size_t size,
                      int64_t (*row_of)(int64_t, int64_t))
{
    start_clock(trial);
    file_share file = open_file(trial->path);
    uint8_t *out = malloc(count * size);
    must_os(out, "malloc");
    for (size_t i = 0; i < count; i++)
        read_at(file.fd, out + i * size, size, (size_t)row_of((int64_t)i, trial->size) * ROW_BYTES);
    close(file.fd);
    stop_clock(trial);
    digest(trial, out, count * size);
    free(out);
}

static int64_t middle(int64_t i, int64_t rows)
{
    return rows / 2 + i;
}

static void rows(bench_trial *trial)
{
    read_rows(trial, 1, ROWS_READ * ROW_BYTES, middle);
}

static void gather(bench_trial *trial)
{
    read_rows(trial, ROWS_GATHERED, ROW_BYTES, scattered);
}

static void write_model(bench_trial *trial)
{
    size_t size = (size_t)trial->size / TENSORS * ROW_BYTES;
    uint8_t *values = (uint8_t *)new_elements((size_t)trial->size * COLUMNS);
    start_clock(trial);
    int fd = open(trial->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    must_os(fd >= 0, trial->path);
    for (size_t i = 0; i < TENSORS; i++)
        must_os(write(fd, values + i * size, size) == (ssize_t)size, "write");
    close(fd);
    stop_clock(trial);
    munmap(values, TENSORS * size);
}

/* The second half of a matrix. */
static void copy_memory(bench_trial *trial)
{
    size_t size = (size_t)trial->size * ROW_BYTES;
    float *source = new_elements(size / sizeof(float));
    float *target = new_elements(size / sizeof(float));
    start_clock(trial);
    memcpy(target, source + trial->size / 2 * COLUMNS, size / 2);
    stop_clock(trial);
    digest(trial, target, size / 2);
    munmap(source, size);
    munmap(target, size);
}

const bench_work baseline_work[] = {
    {"bare-load", load},
    {"bare-verify", verify},
    {"bare-rows", rows},
    {"bare-columns", columns},
    {"bare-columns-mapped", columns_mapped},
    {"bare-gather", gather},
    {"bare-write", write_model},
    {"memcpy", copy_memory},
    {NULL, NULL},
};

/*
 * Verifies a checkpoint inside a tar archive without unpacking it, by giving the library a
 * tsl_storage in place of the file system. It knows plain archives only: no compression, names of
 * under 100 bytes, and files of under 8 GiB.
 *
 *     cc tar_storage.c -o tar_storage $(pkg-config --cflags --libs tensorslice)
 *     tar -cf data.tar data
 *     ./tar_storage data.tar data/model.ckpt
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* For pread() under -std=c11. */
#endif
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <tensorslice/tensorslice.h>

/* In an archive, each file is a header of one block, and then its bytes padded to whole blocks. */
enum { BLOCK = 512, NAME_BYTES = 100, SIZE_DIGITS = 11 };
enum { SIZE_AT = 124, TYPE_AT = 156, LONG_NAME_AT = 345 };

typedef struct member {
    uint64_t start, size;
} member;

/* "./data" and "data" are one name. */
static const char *without_dot(const char *name)
{
    return strncmp(name, "./", 2) == 0 ? name + 2 : name;
}

/* The library also asks for files that may not be there, so ENOENT must mean just that. */
static int find_member(int archive, const char *path, member *found)
{
    path = without_dot(path);
    const size_t length = strlen(path);
    if (length >= NAME_BYTES)
        return ENAMETOOLONG;
    int result = ENOENT;
    for (uint64_t at = 0;;) {
        char header[BLOCK + 1] = {0}, *end;
        if (pread(archive, header, BLOCK, (off_t)at) != BLOCK)
            return EIO;
        if (header[0] == '\0')
            return result;
        const uint64_t size = strtoull(header + SIZE_AT, &end, 8);
        if (end != header + SIZE_AT + SIZE_DIGITS || size >> 33)
            return EIO;
        if (header[LONG_NAME_AT] != '\0')
            return ENAMETOOLONG;
        const char *name = without_dot(header);
        const bool is_file = header[TYPE_AT] == '0' || header[TYPE_AT] == '\0';
        /* The search goes on after a match, since a later file replaces one of the same name. */
        if (strcmp(name, path) == 0 && is_file) {
            *found = (member){at + BLOCK, size};
            result = 0;
        } else if (strncmp(name, path, length) == 0 && name[length] == '/') {
            result = EISDIR;
        }
        at += BLOCK + (size + BLOCK - 1) / BLOCK * BLOCK;
    }
}

static int open_member(void *archive, const char *path, void **file, uint64_t *size)
{
    member found = {0};
    const int error = find_member(*(const int *)archive, path, &found);
    if (error)
        return error;
    *file = malloc(sizeof found);
    if (!*file)
        return ENOMEM;
    *(member *)*file = found;
    *size = found.size;
    return 0;
}

/* Several threads may call this at once, which pread() allows and fseek() would not. */
static int read_member(void *archive, void *file, uint64_t offset, void *buffer, size_t size,
                       size_t *got)
{
    const member *in = file;
    const uint64_t left = offset < in->size ? in->size - offset : 0;
    const ssize_t count = pread(*(const int *)archive, buffer, size < left ? size : (size_t)left,
                                (off_t)(in->start + offset));
    if (count < 0)
        return errno;
    *got = (size_t)count;
    return 0;
}

static void close_member(void *archive, void *file)
{
    (void)archive;
    free(file);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: %s ARCHIVE.tar CHECKPOINT\n", argv[0]);
        return 2;
    }
    int archive = open(argv[1], O_RDONLY);
    if (archive < 0) {
        perror(argv[1]);
        return 1;
    }
    /* With no `list` callback, a folder is searched for the names that checkpoints usually have. */
    const tsl_storage storage = {.struct_size = sizeof storage,
                                 .user = &archive,
                                 .open = open_member,
                                 .read = read_member,
                                 .close = close_member};
    const tsl_open_options options = {.struct_size = sizeof options, .storage = &storage};
    tsl_reader *reader = NULL;
    tsl_error err;

    tsl_status status = tsl_reader_open(argv[2], &options, &reader, &err);
    if (status == TSL_SUCCESS)
        status = tsl_reader_verify(reader, NULL, NULL, NULL, &err);
    if (status == TSL_SUCCESS)
        printf("%zu tensors, and no damage was found\n", tsl_reader_tensor_count(reader));
    else
        fprintf(stderr, "%s\n", err.message);

    tsl_reader_free(reader); /* The storage must last until here. */
    close(archive);
    return status == TSL_SUCCESS ? 0 : 1;
}

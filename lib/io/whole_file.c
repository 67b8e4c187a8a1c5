/* The file may be a pipe, which has no size and can be read only once. */
#include "io/whole_file.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/checked.h"
#include "base/error.h"

tsl_status tsli_read_whole_file(const char *path, size_t most_bytes, const char *purpose,
                                tsli_buffer *out, tsl_error *err)
{
    FILE *file = fopen(path, "rbe");
    if (!file) {
        const int code = errno;
        return tsli_fail_errno(err, code == ENOENT ? TSL_ERR_NOT_FOUND : TSL_ERR_IO, code, "open",
                               path);
    }
    /* A size that is known spares reading up to the limit before a refusal. */
    struct stat info;
    const bool is_too_large = fstat(fileno(file), &info) == 0 && S_ISREG(info.st_mode) &&
                              (uint64_t)info.st_size > most_bytes;
    tsl_status status;
    do {
        char block[16 * TSLI_KIB];
        const size_t size = fread(block, 1, sizeof block, file);
        if (ferror(file))
            status = tsli_fail_errno(err, TSL_ERR_IO, errno, "read", path);
        else if (is_too_large || out->size + size > most_bytes)
            status = tsli_fail(err, TSL_ERR_LIMIT, "%s has more than %zu bytes, too many for %s",
                               path, most_bytes, purpose);
        else
            status = tsli_buffer_append(out, block, size, err);
    } while (status == TSL_SUCCESS && !feof(file));
    fclose(file);
    return status;
}

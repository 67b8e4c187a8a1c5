#include "io/foreign.h"

#include <strings.h>

#include "base/checked.h"
#include "base/text.h"

static const char *placeholder(tsl_string head)
{
    if (tsli_string_starts_with(head, "version https://git-lfs"))
        return "a Git LFS pointer, not the file itself; run \"git lfs pull\"";

    static const char *const page_starts[] = {"<!doctype html", "<html", "<head", "<body"};
    size_t skipped = tsli_string_starts_with(head, "\xef\xbb\xbf") ? 3 : 0;
    while (skipped < head.size && head.data[skipped] && strchr(" \t\r\n", head.data[skipped]))
        skipped++;
    for (size_t i = 0; i < TSLI_COUNT_OF(page_starts); i++) {
        size_t length = strlen(page_starts[i]);
        if (head.size - skipped >= length &&
            strncasecmp(head.data + skipped, page_starts[i], length) == 0)
            return "an HTML page, not the file itself; download it again from its direct link";
    }
    return NULL;
}

const char *tsli_foreign_format(tsl_string head)
{
    static const struct {
        size_t offset;
        const char *magic;
        const char *phrase;
    } known[] = {
        {0, "\x89HDF\r\n", "an HDF5 file, such as Keras saves as .h5, which is not supported"},
        {0, "GGUF", "a GGUF file, which is not supported"},
        {0, "\x80\x02\x8a\x0a", "a PyTorch pickle, which is never run; save it as safetensors"},
        {0, "\x80\x02}", "a Python pickle, which is never run"},
        {0,
         "\x80\x02"
         "c",
         "a Python pickle, which is never run"},
        {0, "\x80\x03", "a Python pickle, which is never run"},
        {0, "\x80\x04\x95", "a Python pickle, which is never run"},
        {0, "\x80\x05\x95", "a Python pickle, which is never run"},
        {4, "TFL3", "a TensorFlow Lite model, which is not supported"},
        {257, "ustar", "a tar archive; unpack it first"},
        {0, "\x1f\x8b\x08", "compressed with gzip; unpack it first"},
        {0, "\x28\xb5\x2f\xfd", "compressed with zstd; unpack it first"},
        {0,
         "\xfd"
         "7zXZ",
         "compressed with xz; unpack it first"},
    };
    for (size_t i = 0; i < TSLI_COUNT_OF(known); i++) {
        size_t offset = known[i].offset;
        if (head.size > offset &&
            tsli_string_starts_with((tsl_string){head.data + offset, head.size - offset},
                                    known[i].magic))
            return known[i].phrase;
    }
    return placeholder(head);
}

const char *tsli_foreign_placeholder(tsli_source *source)
{
    char head[64];
    size_t size = (size_t)TSLI_MIN(tsli_source_size(source), sizeof head);
    if (tsli_source_read(source, 0, head, size, NULL) != TSL_SUCCESS)
        return NULL;
    return placeholder((tsl_string){head, size});
}

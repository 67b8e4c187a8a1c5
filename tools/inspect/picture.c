#include "inspect/picture.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include <png.h>

#include "common/process.h"

void picture_check_path(const char *path)
{
    struct stat old;
    if (stat(path, &old) != 0 || !S_ISREG(old.st_mode) || old.st_size == 0)
        return;
    png_byte signature[8] = {0};
    FILE *file = fopen(path, "rb");
    bool is_picture = file && fread(signature, sizeof signature, 1, file) == 1 &&
                      png_sig_cmp(signature, 0, sizeof signature) == 0;
    if (file)
        fclose(file);
    if (!is_picture)
        cli_fail("%s exists and is not a PNG picture, so it is left alone", path);
}

void picture_write(const char *path, uint32_t width, uint32_t height, const colour *pixels)
{
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = width,
                       .height = height,
                       .format = PNG_FORMAT_RGB,
                       .flags = PNG_IMAGE_FLAG_FAST};
    FILE *file = fopen(path, "wb");
    if (!file)
        cli_fail("cannot write %s: %s", path, strerror(errno));
    bool is_written = png_image_write_to_stdio(&image, file, 0, pixels, 0, NULL);
    if (fclose(file) == 0 && is_written)
        return;

    const char *cause = strerror(errno);
    struct stat partial;
    if (lstat(path, &partial) == 0 && S_ISREG(partial.st_mode))
        remove(path);
    cli_fail("cannot write %s: %s", path, cause);
}

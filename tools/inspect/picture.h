/* PNG files. */
#ifndef TOOLS_INSPECT_PICTURE_H
#define TOOLS_INSPECT_PICTURE_H

#include <stdint.h>

typedef struct colour {
    uint8_t red;
    uint8_t green;
    uint8_t blue;
} colour;

/* Fails if writing `path` would destroy anything but an older picture. */
void picture_check_path(const char *path);

/* Writes rows of pixels, from the top, or fails and leaves no file. */
void picture_write(const char *path, uint32_t width, uint32_t height, const colour *pixels);

#endif

#include "common/text.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include <tensorslice/span.h>

/* By hand, because printf would take most of the time of a long listing. */
static short_text write_digits(uint64_t number, bool is_grouped)
{
    short_text result;
    char *end = result.text + sizeof result.text;
    char *start = end;
    *--start = '\0';
    int digits = 0;
    do {
        if (is_grouped && digits > 0 && digits % 3 == 0)
            *--start = ',';
        *--start = (char)('0' + number % 10);
        digits++;
    } while ((number /= 10) > 0);
    memmove(result.text, start, (size_t)(end - start));
    return result;
}

short_text text_integer(uint64_t number)
{
    return write_digits(number, false);
}

short_text text_count(uint64_t number)
{
    return write_digits(number, true);
}

short_text text_size(uint64_t bytes)
{
    static const char *const units[] = {" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1023.95; unit++)
        amount /= 1024;

    uint64_t tenths = (uint64_t)(amount * 10 + 0.5);
    short_text result = text_integer(tenths / 10);
    char *end = strchr(result.text, '\0');
    if (unit > 0) {
        *end++ = '.';
        *end++ = (char)('0' + tenths % 10);
    }
    stpcpy(end, units[unit]);
    return result;
}

const char *text_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

tsl_string text_of(const char *text)
{
    return (tsl_string){text, strlen(text)};
}

static size_t decode_multibyte(tsl_string text, size_t at, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text.data + at;
    size_t size = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || size > text.size - at)
        return 0;
    uint32_t code = bytes[0] & (0x7fu >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    *character = code;
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < smallest[size] || code > 0x10ffff || is_surrogate ? 0 : size;
}

/* Returns the bytes in the character at `at`, or 0 if it is not well-formed UTF-8. */
static inline size_t decode(tsl_string text, size_t at, uint32_t *character)
{
    *character = (uint8_t)text.data[at];
    return *character < 0x80 ? 1 : decode_multibyte(text, at, character);
}

bool text_is_utf8(tsl_string text)
{
    uint32_t character;
    for (size_t at = 0, size; at < text.size; at += size)
        if ((size = decode(text, at, &character)) == 0)
            return false;
    return true;
}

tsl_string text_start(tsl_string text, size_t size)
{
    if (text.size <= size)
        return text;
    for (int step = 0; step < 3 && size > 0 && (text.data[size] & 0xc0) == 0x80; step++)
        size--;
    return (tsl_string){text.data, size};
}

/* The locale is borrowed, and not set, so that plain text never pays for loading it. */
static size_t character_width(uint32_t character)
{
    static locale_t unicode;
    if (!unicode)
        unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t previous = uselocale(unicode);
    int width = wcwidth((wchar_t)character);
    uselocale(previous);
    return width < 0 ? 1 : (size_t)width;
}

size_t text_width(tsl_string text)
{
    size_t width = 0;
    for (size_t at = 0; at < text.size;) {
        uint32_t character;
        size_t size = decode(text, at, &character);
        width += size > 1 ? character_width(character) : 1;
        at += size > 1 ? size : 1;
    }
    return width;
}

static bool is_control(uint32_t character)
{
    bool reorders_text = (character >= 0x202a && character <= 0x202e) ||
                         (character >= 0x2066 && character <= 0x2069);
    return character < 0x20 || (character >= 0x7f && character < 0xa0) || reorders_text;
}

size_t text_escape(tsl_string text, char *out)
{
    char *end = out;
    for (size_t at = 0; at < text.size;) {
        uint32_t character;
        size_t size = decode(text, at, &character);
        if (size == 0 || is_control(character)) {
            uint8_t byte = (uint8_t)text.data[at++];
            end = stpcpy(end, "\\x");
            *end++ = "0123456789abcdef"[byte >> 4];
            *end++ = "0123456789abcdef"[byte & 15];
        } else {
            while (size-- > 0)
                *end++ = text.data[at++];
        }
    }
    return (size_t)(end - out);
}

/* Returns the end of the text, with room after it for `size` bytes and a NUL. */
static char *reserve(text_buffer *buffer, size_t size)
{
    if (buffer->capacity - buffer->size <= size) {
        buffer->data = cli_resize(buffer->data, buffer->size + size + 32, 2);
        buffer->capacity = (buffer->size + size + 32) * 2;
    }
    return buffer->data + buffer->size;
}

static void extend(text_buffer *buffer, size_t size)
{
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
}

void text_add(text_buffer *buffer, const char *text)
{
    text_add_bytes(buffer, text, strlen(text));
}

void text_add_bytes(text_buffer *buffer, const void *bytes, size_t size)
{
    char *end = reserve(buffer, size);
    if (size > 0)
        memcpy(end, bytes, size);
    extend(buffer, size);
}

void text_add_format(text_buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0)
        cli_fail("out of memory");
    text_add_bytes(buffer, text, (size_t)size);
    free(text);
}

void text_add_escaped(text_buffer *buffer, tsl_string text)
{
    extend(buffer, text_escape(text, reserve(buffer, 4 * text.size)));
}

void text_add_shape(text_buffer *buffer, int rank, const int64_t *shape)
{
    text_add(buffer, "[");
    for (int axis = 0; axis < rank; axis++) {
        if (axis > 0)
            text_add(buffer, ", ");
        text_add(buffer, text_integer((uint64_t)shape[axis]).text);
    }
    text_add(buffer, "]");
}

void text_add_box(text_buffer *buffer, int rank, const tsl_extent *box)
{
    text_add(buffer, "[");
    for (int axis = 0; axis < rank; axis++) {
        uint64_t start = (uint64_t)box[axis].start;
        if (axis > 0)
            text_add(buffer, ", ");
        if (box[axis].has_length)
            text_add(buffer, text_integer(start).text);
        text_add(buffer, ":");
        if (box[axis].has_length)
            text_add(buffer, text_integer(start + (uint64_t)box[axis].length).text);
    }
    text_add(buffer, "]");
}

void text_add_value(text_buffer *buffer, tsl_dtype dtype, const void *value)
{
    enum { USUAL_BYTES = 64 };
    size_t size = tsl_value_format(dtype, value, reserve(buffer, USUAL_BYTES), USUAL_BYTES + 1);
    if (size > USUAL_BYTES)
        tsl_value_format(dtype, value, reserve(buffer, size), size + 1);
    extend(buffer, size);
}

void text_truncate(text_buffer *buffer, size_t size)
{
    buffer->size = size;
    *reserve(buffer, 0) = '\0';
}

void text_free(text_buffer *buffer)
{
    free(buffer->data);
    *buffer = (text_buffer){0};
}

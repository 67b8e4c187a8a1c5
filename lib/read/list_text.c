/* Lists in text, as people, spreadsheets and NumPy write them.
 *
 * A wrong id selects a wrong row with no error later, so whatever could mean two things is refused:
 * a table of several columns, "1.000", or a number that a spreadsheet has rounded. */
#include "read/list_text.h"

#include <strings.h>

#include <tensorslice/limits.h>

#include "base/checked.h"
#include "base/error.h"
#include "base/text.h"

#define SEPARATORS " \t,;"

typedef struct parser {
    tsli_buffer *out;
    size_t line;
    size_t lines_with_ids;
    size_t crowded_line; /* The first that has several ids, or 0. */
    tsl_string header; /* Its whole line. pandas starts that with a comma if it adds row numbers. */
    enum { NO_BRACKETS, IN_BRACKETS, AFTER_BRACKETS } brackets;
    tsl_error *err;
} parser;

static tsl_status add_item(tsli_buffer *out, const void *item, size_t size, tsl_error *err)
{
    if (out->size == (uint64_t)TSL_MAX_LIST_LENGTH * size)
        return tsli_fail(err, TSL_ERR_LIMIT, "it has more than %d items", TSL_MAX_LIST_LENGTH);
    return tsli_buffer_append(out, item, size, err);
}

static bool starts_with_any(tsl_string text, const char *characters)
{
    return text.size > 0 && *text.data && strchr(characters, *text.data);
}

static bool has_any(tsl_string text, const char *characters)
{
    for (; *characters; characters++) {
        if (memchr(text.data, *characters, text.size))
            return true;
    }
    return false;
}

static tsl_string take_bytes(tsl_string *text, size_t size)
{
    const tsl_string taken = {text->data, size};
    *text = (tsl_string){text->data + size, text->size - size};
    return taken;
}

static bool take(tsl_string *text, const char *token)
{
    if (!tsli_string_starts_with(*text, token))
        return false;
    take_bytes(text, strlen(token));
    return true;
}

static tsl_string take_until(tsl_string *text, const char *ends)
{
    size_t size = 0;
    while (size < text->size && !starts_with_any((tsl_string){text->data + size, 1}, ends))
        size++;
    return take_bytes(text, size);
}

static tsl_string take_digits(tsl_string *text)
{
    size_t size = 0;
    while (size < text->size && text->data[size] >= '0' && text->data[size] <= '9')
        size++;
    return take_bytes(text, size);
}

/* Files that were joined with `cat` have a byte order mark on later lines too. */
static tsl_string take_line(tsl_string *text)
{
    take(text, "\ufeff");
    const tsl_string line = take_until(text, "\r\n");
    take(text, "\r");
    take(text, "\n");
    return line;
}

static void skip_separators(tsl_string *text)
{
    while (starts_with_any(*text, SEPARATORS))
        take_bytes(text, 1);
}

/* Numbers */

static bool append_digits(tsl_string digits, uint64_t *value)
{
    for (size_t i = 0; i < digits.size; i++) {
        if (tsli_mul_overflows(*value, 10, value) ||
            tsli_add_overflows(*value, digits.data[i] - '0', value))
            return false;
    }
    return true;
}

/*
 * Goes on from the point of a number such as "7.0" or "1.500000e+01", which is how pandas and
 * numpy.savetxt() write integers. Every digit of the integer must be written out.
 */
static bool append_fraction(tsl_string text, uint64_t *value)
{
    tsl_string fraction = take_digits(&text);
    uint64_t exponent = 0;
    if (take(&text, "e+") || take(&text, "E+")) {
        const tsl_string digits = take_digits(&text);
        if (digits.size == 0 || !append_digits(digits, &exponent))
            return false;
    } else if (fraction.size == 3) {
        return false; /* Much of the world writes a thousand as 1.000. */
    }
    uint64_t rest = 0;
    return text.size == 0 && exponent <= fraction.size &&
           append_digits(take_bytes(&fraction, exponent), value) &&
           append_digits(fraction, &rest) && rest == 0 &&
           *value < UINT64_C(1) << 53; /* From there on, a double has rounded it. */
}

static tsl_status add_integer(parser *p, tsl_string word)
{
    tsl_string text = word;
    const bool is_negative = take(&text, "-");
    if (!is_negative)
        take(&text, "+");
    const tsl_string digits = take_digits(&text);
    uint64_t size = 0;
    if (!append_digits(digits, &size) || size > (uint64_t)INT64_MAX + is_negative)
        return tsli_fail(p->err, TSL_ERR_CORRUPT, "line %zu: %s is out of range for int64", p->line,
                         tsli_quote(word).text);
    if (digits.size == 0 || (text.size > 0 && !(take(&text, ".") && append_fraction(text, &size))))
        return tsli_fail(p->err, TSL_ERR_CORRUPT,
                         "line %zu: expected an integer in plain digits, not %s", p->line,
                         tsli_quote(word).text);
    const int64_t value = (int64_t)(is_negative ? -size : size);
    return add_item(p->out, &value, sizeof value, p->err);
}

/* Lines */

/* A header is words. With a digit it may be a mistyped id, and "NaN" is an id that was lost. */
static bool is_header(tsl_string line)
{
    static const char *const lost[] = {"nan", "na", "n/a", "none", "null", "inf"};
    if (has_any(line, "0123456789[]"))
        return false;
    take(&line, "\"");
    const tsl_string word = take_until(&line, SEPARATORS "\"");
    for (size_t i = 0; i < TSLI_COUNT_OF(lost); i++) {
        if (word.size == strlen(lost[i]) && strncasecmp(word.data, lost[i], word.size) == 0)
            return false;
    }
    return word.size > 0 && (uint8_t)*word.data >= 'A';
}

static tsl_string take_word(tsl_string *line)
{
    tsl_string rest = *line;
    if (take(&rest, "\"")) {
        const tsl_string word = take_until(&rest, "\"");
        if (take(&rest, "\"")) {
            *line = rest;
            return word;
        }
    }
    const tsl_string word = take_until(line, SEPARATORS "]");
    return word.size > 0 ? word : take_bytes(line, 1);
}

/* Several ids on a line are a list only if nothing suggests that they are a row of a table. */
static tsl_status check_not_table(const parser *p)
{
    if (p->crowded_line == 0 || p->brackets != NO_BRACKETS ||
        (p->lines_with_ids == 1 && !has_any(p->header, SEPARATORS)))
        return TSL_SUCCESS;
    return tsli_fail(p->err, TSL_ERR_CORRUPT,
                     "line %zu has several numbers, as a table's row does; put one id on each "
                     "line, or all on one",
                     p->crowded_line);
}

/* Where a value is lost, spreadsheets write #N/A, #DIV/0!, #NAME? or a translation. */
static bool is_spreadsheet_error(tsl_string word)
{
    if (tsli_string_starts_with(word, "#N/") || tsli_string_equal(word, tsli_string_of("#NV")))
        return true;
    for (size_t i = 0; i < word.size; i++) {
        if (word.data[i] >= 'a' && word.data[i] <= 'z')
            return false;
    }
    return tsli_string_ends_with(word, "!") || tsli_string_ends_with(word, "?");
}

/* An error of a spreadsheet stays, to be refused: as a comment it would shift every later id. */
static tsl_string without_comment(tsl_string line)
{
    tsl_string rest = line;
    const tsl_string before = take_until(&rest, "#");
    return is_spreadsheet_error(take_until(&rest, SEPARATORS)) ? line : before;
}

static tsl_status parse_line(parser *p, tsl_string whole)
{
    whole = without_comment(whole);
    tsl_string line = whole;
    skip_separators(&line);
    if (p->out->size == 0 && p->brackets == NO_BRACKETS) {
        if (p->header.size == 0 && is_header(line)) {
            p->header = whole;
            return TSL_SUCCESS;
        }
        if (take(&line, "["))
            p->brackets = IN_BRACKETS;
    }
    size_t count = 0;
    for (skip_separators(&line); line.size > 0; skip_separators(&line)) {
        if (p->brackets == AFTER_BRACKETS)
            return tsli_fail(p->err, TSL_ERR_CORRUPT, "line %zu: %s follows the end of the list",
                             p->line, tsli_quote(line).text);
        if (p->brackets == IN_BRACKETS && take(&line, "]")) {
            p->brackets = AFTER_BRACKETS;
            continue;
        }
        const tsl_status status = add_integer(p, take_word(&line));
        if (status != TSL_SUCCESS)
            return status;
        count++;
    }
    p->lines_with_ids += count > 0;
    if (count > 1 && p->crowded_line == 0)
        p->crowded_line = p->line;
    return check_not_table(p);
}

tsl_status tsli_list_parse_integers(tsl_string text, tsli_buffer *out, tsl_error *err)
{
    parser p = {.out = out, .header = {"", 0}, .err = err};
    while (text.size > 0) {
        p.line++;
        const tsl_status status = parse_line(&p, take_line(&text));
        if (status != TSL_SUCCESS)
            return status;
    }
    if (p.brackets == IN_BRACKETS)
        return tsli_fail(err, TSL_ERR_CORRUPT, "line %zu: the list has no closing bracket", p.line);
    return TSL_SUCCESS;
}

tsl_status tsli_list_parse_strings(tsl_string text, tsli_buffer *out, tsl_error *err)
{
    while (text.size > 0) {
        const tsl_string line = take_line(&text);
        const tsl_status status =
            line.size > 0 ? add_item(out, &line, sizeof line, err) : TSL_SUCCESS;
        if (status != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

/* Turns the text of rules into a tsl_rules. Mistakes that need no checkpoint are caught here. */
#include <stdio.h>

#include <tensorslice/list.h>

#include "base/checked.h"
#include "base/memory.h"
#include "base/text.h"
#include "io/whole_file.h"
#include "transform/rules/replace.h"
#include "transform/rules/rule.h"

/* One line, while it is parsed. */
typedef struct parser {
    tsl_rules *rules;
    tsli_rule *rule;
    char **words; /* The first is the verb. */
    size_t count;
    size_t capacity;
    bool reads_files; /* An index may hold @FILE. */
    tsl_error *err;
} parser;

static tsli_phrase quoted(const char *word)
{
    return tsli_quote(tsli_string_of(word));
}

/* Words */

/*
 * The bytes of the space that `text` starts with, or 0. Text that is pasted from a web page has
 * Unicode's other spaces, such as the non-breaking one, which nobody can tell from a plain one.
 */
static size_t space_size(const char *text)
{
    if (*text == ' ' || *text == '\t')
        return 1;
    if ((uint8_t)*text < 0x80)
        return 0;
    size_t size;
    const int32_t code = tsli_regex_character((tsl_string){text, strnlen(text, 4)}, &size);
    const bool is_space = code == 0xa0 || (code >= 0x2000 && code <= 0x200a) || code == 0x202f ||
                          code == 0x205f || code == 0x3000;
    return is_space ? size : 0;
}

static char *past_spaces(char *at)
{
    while (space_size(at) > 0)
        at += space_size(at);
    return at;
}

/* A word processor turns quotes into these, which would silently become a part of a new name. */
static bool is_curly_quote(const char *text)
{
    return strncmp(text, "\u2018", 3) == 0 || strncmp(text, "\u201c", 3) == 0;
}

/* Cuts a line into words where it lies. A quote counts only at the start of a word. */
static tsl_status split_words(parser *self, char *at)
{
    self->count = 0;
    for (at = past_spaces(at); *at && *at != '#'; at = past_spaces(at)) {
        char *word = at;
        if (is_curly_quote(at))
            return tsli_fail(self->err, TSL_ERR_SYNTAX,
                             "a word starts with a curly quote; quote it with ' or \"");
        if (*at == '\'' || *at == '"') {
            char *close = strchr(at + 1, *at);
            if (!close)
                return tsli_fail(self->err, TSL_ERR_SYNTAX, "a quote is not closed");
            /* Move the text over its closing quote, to join what follows: 'a b'@4 is one word. */
            memmove(at + 2, at + 1, (size_t)(close - at - 1));
            word = at + 2;
            at = close + 1;
        }
        for (; *at && space_size(at) == 0; at++)
            if (strncmp(at, "\u200b", 3) == 0)
                return tsli_fail(self->err, TSL_ERR_SYNTAX,
                                 "a word has an invisible zero-width space (U+200B); delete it, or "
                                 "quote the word");
        const size_t gap = space_size(at);
        *at = '\0';
        at += gap;
        tsl_status status =
            tsli_grow(&self->words, &self->capacity, self->count + 1, sizeof word, self->err);
        if (status != TSL_SUCCESS)
            return status;
        self->words[self->count++] = word;
    }
    return TSL_SUCCESS;
}

/* Joins the words from `first` on, since people put spaces in a list or an index. */
static const char *rest_of_line(const parser *self, size_t first)
{
    char *end = strchr(self->words[first], '\0');
    for (size_t i = first + 1; i < self->count; i++) {
        size_t size = strlen(self->words[i]);
        *end++ = ' ';
        memmove(end, self->words[i], size + 1);
        end += size;
    }
    return self->words[first];
}

static bool take_character(tsl_string *text, char wanted)
{
    if (text->size == 0 || *text->data != wanted)
        return false;
    text->data++;
    text->size--;
    return true;
}

static void skip_spaces(tsl_string *text)
{
    while (take_character(text, ' '))
        continue;
}

static bool take_integer(tsl_string *text, int64_t *out)
{
    bool is_negative = take_character(text, '-');
    int64_t size = tsli_take_digits(text);
    *out = is_negative ? -size : size;
    return size >= 0 && size < INT64_MAX;
}

static bool is_integer(const char *word, int64_t *out)
{
    tsl_string text = tsli_string_of(word);
    return take_integer(&text, out) && text.size == 0;
}

/* Reads `2,3`, also as Python or slice-inspect would print it. */
static tsl_status parse_numbers(parser *self, const char *list, const char *expected)
{
    tsli_rule *rule = self->rule;
    int64_t numbers[TSL_MAX_RANK];
    tsl_string text = tsli_string_of(list);
    char close = take_character(&text, '(') ? ')' : '\0';
    if (!close && take_character(&text, '['))
        close = ']';
    bool is_valid = true;
    for (skip_spaces(&text); is_valid && *text.data != close; skip_spaces(&text)) {
        is_valid = rule->number_count < TSL_MAX_RANK &&
                   take_integer(&text, &numbers[rule->number_count++]);
        skip_spaces(&text);
        is_valid = is_valid && (take_character(&text, ',') || *text.data == close);
    }
    if (!is_valid || text.size != (close ? 1 : 0))
        return tsli_fail(self->err, TSL_ERR_SYNTAX, "expected %s, not %s", expected,
                         quoted(list).text);
    rule->numbers =
        tsli_arena_copy(&self->rules->arena, numbers, (size_t)rule->number_count * sizeof *numbers);
    return rule->numbers ? TSL_SUCCESS : tsli_no_memory(self->err);
}

/* Patterns */

/* What the words of a rule may hold beyond a glob. */
typedef enum extra { NOTHING, LENGTH, NUMBER } extra;

static tsl_status parse_pattern(parser *self, char *word, extra allowed, tsli_pattern *out)
{
    int64_t length = -1;
    char *mark = allowed == LENGTH ? strrchr(word, '@') : NULL;
    if (mark && is_integer(mark + 1, &length)) {
        if (length < 0)
            return tsli_fail(self->err, TSL_ERR_SYNTAX, "the length in %s is negative",
                             quoted(word).text);
        *mark = '\0';
    } else {
        length = -1;
    }
    if (allowed == NUMBER && !strstr(word, TSLI_NUMBER_MARK))
        return tsli_fail(self->err, TSL_ERR_SYNTAX, "%s needs {} where the number goes",
                         quoted(word).text);
    if (allowed == NUMBER && self->rule->verb == TSLI_VERB_STACK &&
        strstr(strstr(word, TSLI_NUMBER_MARK) + 1, TSLI_NUMBER_MARK))
        return tsli_fail(self->err, TSL_ERR_SYNTAX,
                         "%s has {} twice, but a stack follows one number; use * for the other",
                         quoted(word).text);
    if (strlen(word) > TSL_MAX_NAME_BYTES)
        return tsli_fail(self->err, TSL_ERR_LIMIT, "a word has more than %d bytes",
                         TSL_MAX_NAME_BYTES);
    tsl_status status =
        tsli_pattern_compile(&self->rules->arena, word, allowed == NUMBER, out, self->err);
    out->length = length;
    self->rules->most_stars = TSLI_MAX(self->rules->most_stars, out->star_count);
    return status;
}

static tsl_status parse_patterns(parser *self, size_t first, size_t count, extra allowed,
                                 tsli_pattern **out)
{
    *out = tsli_arena_items(&self->rules->arena, count, sizeof **out);
    if (!*out)
        return tsli_no_memory(self->err);
    for (size_t i = 0; i < count; i++) {
        tsl_status status = parse_pattern(self, self->words[first + i], allowed, *out + i);
        if (status != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

static tsl_status parse_globs(parser *self, size_t first, size_t count, extra allowed)
{
    self->rule->glob_count = count;
    return parse_patterns(self, first, count, allowed, &self->rule->globs);
}

/* Follows parse_globs(), since a new name can use only the stars that every glob has. */
static tsl_status parse_names(parser *self, size_t first, size_t count, extra allowed)
{
    tsli_rule *rule = self->rule;
    rule->name_count = count;
    tsl_status status = parse_patterns(self, first, count, allowed, &rule->names);
    if (status != TSL_SUCCESS)
        return status;
    for (const tsli_pattern *name = rule->names; name < rule->names + count; name++)
        for (const tsli_pattern *glob = rule->globs; glob < rule->globs + rule->glob_count; glob++)
            if (name->star_count > glob->star_count)
                return tsli_fail(self->err, TSL_ERR_SYNTAX,
                                 "the new name %s has more stars than the pattern %s",
                                 tsli_quote(name->text).text, tsli_quote(glob->text).text);
    return TSL_SUCCESS;
}

/* Verbs. Each of these is called with a number of words that its row of the table allows. */

static tsl_status parse_only_globs(parser *self)
{
    return parse_globs(self, 1, self->count - 1, NOTHING);
}

static tsl_status parse_new_name(parser *self)
{
    return parse_names(self, 2, 1, NOTHING);
}

static tsl_status parse_replace(parser *self)
{
    tsli_rule *rule = self->rule;
    rule->replacement = self->words[2];
    tsl_status status = tsli_regex_compile(&rule->regex, self->words[1], self->err);
    if (status != TSL_SUCCESS)
        return status;
    /* A short expression can have very many items, so the size of the text does not bound them. */
    int64_t items = self->rules->regex_items + rule->regex.size;
    if (items > TSL_MAX_RULES_REGEX_ITEMS)
        return tsli_fail(self->err, TSL_ERR_LIMIT,
                         "the regular expressions so far have more than %d items in all",
                         TSL_MAX_RULES_REGEX_ITEMS);
    self->rules->regex_items = items;
    return tsli_replacement_check(&rule->regex, rule->replacement, self->err);
}

static tsl_status parse_transpose(parser *self)
{
    if (self->count == 2)
        return TSL_SUCCESS;
    return parse_numbers(self, rest_of_line(self, 2), "axes such as 3,2,0,1");
}

static tsl_status parse_reshape(parser *self)
{
    const char *shape = rest_of_line(self, 2);
    tsl_status status = parse_numbers(self, shape, "a shape such as -1,768");
    if (status != TSL_SUCCESS)
        return status;
    int unknown = 0;
    for (int axis = 0; axis < self->rule->number_count; axis++) {
        int64_t length = self->rule->numbers[axis];
        if (length < -1 || (length == -1 && ++unknown > 1))
            return tsli_fail(self->err, TSL_ERR_SYNTAX,
                             "the shape %s may have one -1, and no other negative length",
                             quoted(shape).text);
    }
    return TSL_SUCCESS;
}

static tsl_status parse_slice(parser *self)
{
    const char *index = rest_of_line(self, 2);
    if (self->reads_files)
        return tsl_slice_parse_with_files(index, &self->rule->slice, self->err);
    return tsl_slice_parse(index, &self->rule->slice, self->err);
}

static tsl_status parse_pad(parser *self)
{
    tsli_rule *rule = self->rule;
    const char *length = self->words[3];
    const char *filling = self->count > 4 ? self->words[4] : "zero";
    rule->is_growth = *length == '+';
    if (!is_integer(length + rule->is_growth, &rule->length) || rule->length < 0)
        return tsli_fail(self->err, TSL_ERR_SYNTAX, "expected a length such as 32064 or +8, not %s",
                         quoted(length).text);
    rule->pads_with_mean = strcmp(filling, "mean") == 0;
    if (!rule->pads_with_mean && strcmp(filling, "zero") != 0)
        return tsli_fail(self->err, TSL_ERR_SYNTAX, "expected zero or mean, not %s",
                         quoted(filling).text);
    return TSL_SUCCESS;
}

static tsl_status parse_parts(parser *self)
{
    return parse_names(self, 3, self->count - 3,
                       self->rule->verb == TSLI_VERB_SPLIT ? LENGTH : NUMBER);
}

static tsl_status parse_join(parser *self)
{
    extra allowed = self->rule->verb == TSLI_VERB_FUSE ? LENGTH : NUMBER;
    tsl_status status = parse_globs(self, 3, self->count - 3, allowed);
    if (status != TSL_SUCCESS)
        return status;
    return parse_names(self, 1, 1, NOTHING);
}

static tsl_status parse_cast(parser *self)
{
    tsl_dtype dtype = self->rule->dtype = tsl_dtype_from_name(self->words[2]);
    if (dtype == TSL_DTYPE_NONE || dtype == TSL_DTYPE_STRING || dtype == TSL_DTYPE_VARIANT)
        return tsli_fail(self->err, TSL_ERR_SYNTAX,
                         "expected a numeric dtype such as float16, bfloat16 or int32, not %s",
                         quoted(self->words[2]).text);
    return TSL_SUCCESS;
}

#define ANY SIZE_MAX

/* If the usage starts with "GLOB ", or has an AXIS, those words are parsed before `parse` runs. */
static const struct verb_syntax {
    const char *name;
    const char *usage;
    size_t least; /* Words after the verb. */
    size_t most;
    tsl_status (*parse)(parser *self);
} verbs[] = {
    [TSLI_VERB_INCLUDE] = {"include", "GLOB...", 1, ANY, parse_only_globs},
    [TSLI_VERB_EXCLUDE] = {"exclude", "GLOB...", 1, ANY, parse_only_globs},
    [TSLI_VERB_RENAME] = {"rename", "GLOB NEW", 2, 2, parse_new_name},
    [TSLI_VERB_REPLACE] = {"replace", "REGEX NEW", 2, 2, parse_replace},
    [TSLI_VERB_COPY] = {"copy", "GLOB NEW", 2, 2, parse_new_name},
    [TSLI_VERB_TRANSPOSE] = {"transpose", "GLOB [AXES]", 1, ANY, parse_transpose},
    [TSLI_VERB_RESHAPE] = {"reshape", "GLOB SHAPE", 2, ANY, parse_reshape},
    [TSLI_VERB_SQUEEZE] = {"squeeze", "GLOB", 1, 1, parse_only_globs},
    [TSLI_VERB_SLICE] = {"slice", "GLOB INDEX", 2, ANY, parse_slice},
    [TSLI_VERB_PAD] = {"pad", "GLOB AXIS LENGTH [zero|mean]", 3, 4, parse_pad},
    [TSLI_VERB_SPLIT] = {"split", "GLOB AXIS NEW...", 3, ANY, parse_parts},
    [TSLI_VERB_FUSE] = {"fuse", "NEW AXIS GLOB...", 3, ANY, parse_join},
    [TSLI_VERB_UNSTACK] = {"unstack", "GLOB AXIS NEW", 3, 3, parse_parts},
    [TSLI_VERB_STACK] = {"stack", "NEW AXIS GLOB", 3, 3, parse_join},
    [TSLI_VERB_CAST] = {"cast", "GLOB DTYPE", 2, 2, parse_cast},
};

static tsl_status refuse_verb(const parser *self)
{
    tsli_phrase known = {""};
    char *end = known.text;
    for (size_t i = 0; i < TSLI_COUNT_OF(verbs); i++)
        end = stpcpy(stpcpy(end, i > 0 ? ", " : ""), verbs[i].name);
    return tsli_fail(self->err, TSL_ERR_SYNTAX, "%s is not a verb; the verbs are %s",
                     quoted(self->words[0]).text, known.text);
}

static tsl_status parse_words(parser *self)
{
    tsli_rule *rule = self->rule;
    tsl_string word = tsli_string_of(self->words[0]);
    rule->is_optional = tsli_string_ends_with(word, "?");
    word.size -= rule->is_optional;
    const struct verb_syntax *verb = verbs;
    while (!tsli_string_equal(word, tsli_string_of(verb->name)))
        if (++verb == verbs + TSLI_COUNT_OF(verbs))
            return refuse_verb(self);
    rule->verb = (tsli_verb)(verb - verbs);

    if (self->count - 1 < verb->least || self->count - 1 > verb->most)
        return tsli_fail(self->err, TSL_ERR_SYNTAX, "expected '%s %s'", verb->name, verb->usage);
    if (strstr(verb->usage, " AXIS ") && !is_integer(self->words[2], &rule->axis))
        return tsli_fail(self->err, TSL_ERR_SYNTAX, "expected '%s %s', but %s is not an axis",
                         verb->name, verb->usage, quoted(self->words[2]).text);
    if (tsli_string_starts_with(tsli_string_of(verb->usage), "GLOB ")) {
        tsl_status status = parse_globs(self, 1, 1, NOTHING);
        if (status != TSL_SUCCESS)
            return status;
    }
    return verb->parse(self);
}

/* Lines */

static tsl_status add_rule(parser *self, const char *place)
{
    tsl_rules *rules = self->rules;
    tsl_status status =
        tsli_grow(&rules->items, &rules->capacity, rules->count + 1, sizeof(tsli_rule), self->err);
    if (status != TSL_SUCCESS)
        return status;
    self->rule = &rules->items[rules->count++];
    *self->rule = (tsli_rule){.place = place};
    return parse_words(self);
}

static tsl_status parse_line(parser *self, tsl_string line, const char *name, size_t number)
{
    if (line.size == 0)
        return TSL_SUCCESS;
    tsli_arena *arena = &self->rules->arena;
    char *words = tsli_arena_text(arena, line);
    const char *place = name ? tsli_arena_printf(arena, "%s, line %zu", name, number)
                             : tsli_arena_printf(arena, "rule %s", tsli_quote(line).text);
    if (!words || !place)
        return tsli_no_memory(self->err);
    if (strlen(words) < line.size)
        return tsli_fail(self->err, TSL_ERR_SYNTAX,
                         "%s: this is not UTF-8 text; it may be UTF-16, or not rules at all",
                         place);
    tsl_status status = split_words(self, words);
    if (status == TSL_SUCCESS && self->count > 0)
        status = add_rule(self, place);
    return tsli_add_context(self->err, status, "%s", place);
}

/* Takes a line that ends in LF, CRLF or CR, less any byte order mark. */
static tsl_string take_line(tsl_string *text)
{
    static const char mark[] = "\xef\xbb\xbf";
    tsl_string line = {text->data, 0};
    while (line.size < text->size && line.data[line.size] != '\n' && line.data[line.size] != '\r')
        line.size++;
    text->data += line.size;
    text->size -= line.size;
    take_character(text, '\r');
    take_character(text, '\n');
    if (tsli_string_starts_with(line, mark))
        return (tsl_string){line.data + strlen(mark), line.size - strlen(mark)};
    return line;
}

static void keep_first(tsl_rules *rules, size_t count)
{
    while (rules->count > count) {
        tsli_rule *rule = &rules->items[--rules->count];
        tsli_regex_clear(&rule->regex);
        tsl_slice_free(rule->slice);
    }
}

static tsl_status add_text(tsl_rules *rules, tsl_string text, const char *name, bool reads_files,
                           tsl_error *err)
{
    if (!rules || (!text.data && text.size > 0))
        return tsli_null_argument(err);
    if (text.size > TSL_MAX_RULES_BYTES)
        return tsli_fail(err, TSL_ERR_LIMIT, "%s has more than %d bytes, too many for rules",
                         name ? name : "the text", TSL_MAX_RULES_BYTES);
    const size_t count_before = rules->count;
    const int64_t items_before = rules->regex_items;
    parser self = {.rules = rules, .reads_files = reads_files, .err = err};
    tsl_status status = TSL_SUCCESS;
    for (size_t number = 1; status == TSL_SUCCESS && text.size > 0; number++)
        status = parse_line(&self, take_line(&text), name, number);
    if (status != TSL_SUCCESS) {
        keep_first(rules, count_before);
        rules->regex_items = items_before;
    }
    free(self.words);
    return status;
}

tsl_status tsl_rules_add(tsl_rules *rules, tsl_string text, const char *name, tsl_error *err)
{
    return add_text(rules, text, name, false, err);
}

tsl_status tsl_rules_add_with_files(tsl_rules *rules, tsl_string text, const char *name,
                                    tsl_error *err)
{
    return add_text(rules, text, name, true, err);
}

tsl_status tsl_rules_load(tsl_rules *rules, const char *path, tsl_error *err)
{
    if (!rules || !path)
        return tsli_null_argument(err);
    tsli_buffer text = {0};
    tsl_status status = tsli_read_whole_file(path, TSL_MAX_RULES_BYTES, "rules", &text, err);
    if (status == TSL_SUCCESS)
        status = tsl_rules_add(rules, tsli_buffer_string(&text), path, err);
    tsli_buffer_clear(&text);
    return status;
}

tsl_status tsl_rules_new(tsl_rules **out, tsl_error *err)
{
    if (!out)
        return tsli_null_argument(err);
    *out = tsli_alloc_items(1, sizeof **out);
    return *out ? TSL_SUCCESS : tsli_no_memory(err);
}

void tsl_rules_free(tsl_rules *rules)
{
    if (!rules)
        return;
    keep_first(rules, 0);
    free(rules->items);
    tsli_arena_clear(&rules->arena);
    free(rules);
}

/* Runs a compiled regular expression, by trying its paths in order of preference.
 *
 * A choice that was already tried at a position can lead to nothing new, so it is not tried again,
 * and time grows only as the pattern's size times the text's. Back-references spoil that argument;
 * with them, only the limit on steps bounds the search. */
#include <tensorslice/limits.h>

#include "base/checked.h"
#include "base/error.h"
#include "base/text.h"
#include "transform/regex.h"

enum {
    FIRST_STRAY_BYTE = 0x110000,
    GROUP_SLOTS = 2 * TSLI_REGEX_GROUPS,
    MOST_TRIED_BYTES = 16 * TSLI_MIB,
    UNSET = -1
};

/* What to do when a path fails: resume at an instruction, or give a slot its old position back. */
typedef struct fallback {
    int32_t target; /* An instruction, or `-1 - slot`. */
    int32_t position;
} fallback;

typedef struct search {
    const tsli_regex *regex;
    tsl_string text;
    tsli_regex_match *match;
    /* Positions on this path: each group's start and end, then where each choice was last met. */
    int32_t *slots;
    uint8_t *tried; /* A bit for each choice at each position, or NULL. */
    int32_t next;   /* The instruction to run. */
    int32_t position;
    int64_t steps;
    tsl_status status;
    tsl_error *err;
} search;

int32_t tsli_regex_character(tsl_string text, size_t *size)
{
    const uint8_t *bytes = (const uint8_t *)text.data;
    *size = 1;
    if (bytes[0] < 0x80)
        return bytes[0];
    size_t length = tsli_utf8_length(text);
    if (length == 0)
        return FIRST_STRAY_BYTE + bytes[0];
    int32_t character = bytes[0] & (0x7f >> length);
    for (; *size < length; ++*size)
        character = character << 6 | (bytes[*size] & 0x3f);
    return character;
}

/* False at the end of the text. */
static bool take_character(search *s, int32_t *character)
{
    size_t at = (size_t)s->position;
    size_t size;
    if (at == s->text.size)
        return false;
    *character = tsli_regex_character((tsl_string){s->text.data + at, s->text.size - at}, &size);
    s->position += (int32_t)size;
    return true;
}

static bool set_holds(search *s, const tsli_regex_instruction *set, int32_t character)
{
    s->steps += set->count;
    for (int32_t i = set->value; i < set->value + set->count; i++)
        if (s->regex->ranges[i].first <= character && character <= s->regex->ranges[i].last)
            return true;
    return false;
}

static tsl_string group_text(const search *s, size_t group)
{
    int32_t start = s->slots[2 * group];
    int32_t end = s->slots[2 * group + 1];
    if (end < start || end == UNSET)
        return (tsl_string){NULL, 0};
    return (tsl_string){s->text.data + start, (size_t)(end - start)};
}

static bool take_same_text(search *s, size_t group)
{
    tsl_string wanted = group_text(s, group);
    if (!wanted.data)
        return false;
    while (wanted.size > 0) {
        int32_t character;
        size_t size;
        if (!take_character(s, &character) || character != tsli_regex_character(wanted, &size))
            return false;
        wanted.data += size;
        wanted.size -= size;
        s->steps++;
    }
    return true;
}

static bool is_word_at(tsl_string text, int32_t position)
{
    if (position < 0 || (size_t)position >= text.size)
        return false;
    char c = text.data[position];
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

static bool assertion_holds(const search *s, int32_t kind)
{
    bool after_word = is_word_at(s->text, s->position - 1);
    bool before_word = is_word_at(s->text, s->position);
    switch (kind) {
    case '^':
        return s->position == 0;
    case '$':
        return (size_t)s->position == s->text.size;
    case '<':
        return !after_word && before_word;
    case '>':
        return after_word && !before_word;
    default:
        return (after_word != before_word) == (kind == 'b');
    }
}

static bool add_fallback(search *s, int32_t target, int32_t position)
{
    fallback added = {target, position};
    s->status = tsli_buffer_append(&s->match->pending, &added, sizeof added, s->err);
    return s->status == TSL_SUCCESS;
}

/* Records the position in a slot, in such a way that falling back undoes it. */
static bool mark(search *s, int32_t slot)
{
    int32_t old = s->slots[slot];
    s->slots[slot] = s->position;
    return add_fallback(s, -1 - slot, old);
}

/*
 * Whether a choice has not been met at this position before. With no table of tried choices only
 * the present path is known, but that is enough to end a loop that takes no text.
 */
static bool is_new_choice(search *s, int32_t choice)
{
    if (!s->tried)
        return s->slots[GROUP_SLOTS + choice] != s->position && mark(s, GROUP_SLOTS + choice);
    size_t bit = (size_t)s->position * (size_t)s->regex->choice_count + (size_t)choice;
    uint8_t mask = (uint8_t)(1U << (bit % 8));
    bool is_new = (s->tried[bit / 8] & mask) == 0;
    s->tried[bit / 8] |= mask;
    return is_new;
}

/* Runs one instruction. False if the path fails there. */
static bool step(search *s)
{
    int32_t at = s->next++;
    const tsli_regex_instruction *instruction = &s->regex->code[at];
    int32_t character;
    switch (instruction->op) {
    case TSLI_REGEX_CHARACTER:
        return take_character(s, &character) && character == instruction->value;
    case TSLI_REGEX_IN_SET:
        return take_character(s, &character) && set_holds(s, instruction, character);
    case TSLI_REGEX_NOT_IN_SET:
        return take_character(s, &character) && !set_holds(s, instruction, character);
    case TSLI_REGEX_SAME_TEXT:
        return take_same_text(s, (size_t)instruction->value);
    case TSLI_REGEX_ASSERT:
        return assertion_holds(s, instruction->value);
    case TSLI_REGEX_MARK:
        return mark(s, instruction->value);
    case TSLI_REGEX_JUMP:
        s->next = at + instruction->value;
        return true;
    case TSLI_REGEX_CHOICE:
        return is_new_choice(s, instruction->count) &&
               add_fallback(s, at + instruction->value, s->position);
    }
    return false;
}

/* Goes back to the latest choice. False if none is left. */
static bool fall_back(search *s)
{
    tsli_buffer *pending = &s->match->pending;
    while (pending->size > 0) {
        fallback latest;
        pending->size -= sizeof latest;
        memcpy(&latest, pending->data + pending->size, sizeof latest);
        if (latest.target >= 0) {
            s->next = latest.target;
            s->position = latest.position;
            return true;
        }
        s->slots[-1 - latest.target] = latest.position;
    }
    return false;
}

/* Among matches of one length, the first that is found gives the groups. */
static void keep_if_longer(search *s)
{
    tsli_regex_match *match = s->match;
    if (match->found && group_text(s, 0).size <= match->groups[0].size)
        return;
    match->found = true;
    for (size_t group = 0; group < TSLI_REGEX_GROUPS; group++)
        match->groups[group] = group_text(s, group);
}

static tsl_status match_from(search *s, int32_t start)
{
    s->next = 0;
    s->position = start;
    while (++s->steps <= TSL_MAX_REGEX_STEPS) {
        if (s->next == s->regex->size) {
            keep_if_longer(s);
            if ((size_t)s->position == s->text.size)
                return TSL_SUCCESS;
        } else if (step(s)) {
            continue;
        }
        if (s->status != TSL_SUCCESS || !fall_back(s))
            return s->status;
    }
    return tsli_fail(s->err, TSL_ERR_LIMIT,
                     "the regular expression %s takes more than %d steps to match against %s",
                     tsli_quote(tsli_string_of(s->regex->pattern)).text, TSL_MAX_REGEX_STEPS,
                     tsli_quote(s->text).text);
}

static tsl_status prepare(search *s)
{
    tsli_regex_match *match = s->match;
    size_t choices = (size_t)s->regex->choice_count;
    match->found = false;
    match->pending.size = 0;
    tsl_status status =
        tsli_buffer_resize(&match->slots, (GROUP_SLOTS + choices) * sizeof *s->slots, s->err);
    if (status != TSL_SUCCESS)
        return status;
    s->slots = memset(match->slots.data, UNSET, match->slots.size);
    s->steps += (int64_t)(match->slots.size / TSLI_KIB); /* Clearing takes time too. */

    uint64_t tried_bytes = (uint64_t)choices * (s->text.size + 1) / 8 + 1;
    if (s->regex->has_back_reference || tried_bytes > MOST_TRIED_BYTES)
        return TSL_SUCCESS;
    status = tsli_buffer_resize(&match->tried, tried_bytes, s->err);
    if (status != TSL_SUCCESS)
        return status;
    s->tried = memset(match->tried.data, 0, match->tried.size);
    s->steps += (int64_t)(tried_bytes / TSLI_KIB);
    return TSL_SUCCESS;
}

tsl_status tsli_regex_search(const tsli_regex *regex, tsl_string text, tsli_regex_match *match,
                             tsl_error *err)
{
    return tsli_regex_search_from(regex, text, 0, match, err);
}

tsl_status tsli_regex_search_from(const tsli_regex *regex, tsl_string text, size_t from,
                                  tsli_regex_match *match, tsl_error *err)
{
    search s = {.regex = regex,
                .text = text,
                .position = (int32_t)from,
                .steps = from > 0 ? match->steps : 0,
                .match = match,
                .err = err};
    tsl_status status = prepare(&s);
    if (status != TSL_SUCCESS)
        return status;
    int32_t skipped;
    do {
        int32_t start = s.position;
        status = match_from(&s, start);
        s.position = start;
    } while (status == TSL_SUCCESS && !match->found && take_character(&s, &skipped));
    match->steps = s.steps;
    return status;
}

void tsli_regex_match_clear(tsli_regex_match *match)
{
    tsli_buffer_clear(&match->slots);
    tsli_buffer_clear(&match->tried);
    tsli_buffer_clear(&match->pending);
}

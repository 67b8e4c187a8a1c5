/* POSIX extended regular expressions over UTF-8, compiled to a small program.
 *
 * The C library's cannot serve: what they match depends on the locale, and a short pattern can make
 * them crash, loop for ever or take gigabytes. Here classes such as \w are always ASCII, a byte
 * that is not UTF-8 is a character of its own, and limits.h bounds both time and memory. */
#ifndef TSLI_TRANSFORM_REGEX_H
#define TSLI_TRANSFORM_REGEX_H

#include "base/buffer.h"

enum { TSLI_REGEX_GROUPS = 10 }; /* \0, which is the whole match, and \1 to \9. */

typedef enum tsli_regex_op {
    TSLI_REGEX_CHARACTER,  /* Takes the character `value`. */
    TSLI_REGEX_IN_SET,     /* Takes a character of the `count` ranges from range `value` on. */
    TSLI_REGEX_NOT_IN_SET, /* Takes any other character. */
    TSLI_REGEX_SAME_TEXT,  /* Takes what group `value` matched. */
    TSLI_REGEX_ASSERT,     /* Checks the position; `value` is one of ^ $ b B < >. */
    TSLI_REGEX_MARK,       /* Group `value / 2` starts here, or ends if `value` is odd. */
    TSLI_REGEX_JUMP,       /* Moves on by `value` instructions. */
    TSLI_REGEX_CHOICE      /* Tries the next instruction first, and then a jump. */
} tsli_regex_op;

/* Jumps are relative, so a run of instructions can be moved or repeated as it is. */
typedef struct tsli_regex_instruction {
    tsli_regex_op op;
    int32_t value;
    int32_t count; /* For a choice, its number among the choices. */
} tsli_regex_instruction;

typedef struct tsli_regex_range {
    int32_t first;
    int32_t last;
} tsli_regex_range;

/* A text matches if some path through the instructions runs off their end. */
typedef struct tsli_regex {
    const char *pattern;
    tsli_regex_instruction *code;
    int32_t size;
    tsli_regex_range *ranges;
    int32_t choice_count;
    int group_count;
    bool has_back_reference;
    bool looks_lazy; /* It has `*?` or `+?`, which in other dialects match as little as they can. */
    bool escapes_in_brackets; /* It has `\-` or `\]` there, where POSIX takes `\` as itself. */
} tsli_regex;

/* Keeps `pattern`. Whatever the result, the caller clears the regex. */
tsl_status tsli_regex_compile(tsli_regex *regex, const char *pattern, tsl_error *err);
void tsli_regex_clear(tsli_regex *regex);

/* The code point that starts a text that is not empty. A stray byte gets a number past them all. */
int32_t tsli_regex_character(tsl_string text, size_t *size);

/* The result of a search, and memory that the next one reuses. A zeroed one is ready. */
typedef struct tsli_regex_match {
    bool found;
    tsl_string groups[TSLI_REGEX_GROUPS]; /* Empty for a group that took no part. */
    int64_t steps;                        /* Taken on this text so far. */
    tsli_buffer slots;
    tsli_buffer tried;
    tsli_buffer pending;
} tsli_regex_match;

/* Finds the leftmost match, and of those the longest. Too many steps are TSL_ERR_LIMIT. */
tsl_status tsli_regex_search(const tsli_regex *regex, tsl_string text, tsli_regex_match *match,
                             tsl_error *err);

/*
 * The same among the matches that start at byte `from` or later. `^` is still the text's start.
 * A `from` above 0 continues the last search, whose steps still count toward the limit.
 */
tsl_status tsli_regex_search_from(const tsli_regex *regex, tsl_string text, size_t from,
                                  tsli_regex_match *match, tsl_error *err);
void tsli_regex_match_clear(tsli_regex_match *match);

#endif

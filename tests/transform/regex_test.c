/* The regular expressions of renames, against the C library's where that can be trusted. */
#include <locale.h>
#include <regex.h>
#include <stdio.h>

#include "support/transforms.h"

#define RULE(regex, replacement) \
    &(const tsl_rename_rule)     \
    {                            \
        regex, replacement       \
    }

static const tsl_reader *named(const char *name)
{
    return reader_holding("in", name, VECTOR(INT8, 1), NULL);
}

/* The new name, or "no match". */
static const char *renamed(const char *name, const char *regex, const char *replacement)
{
    tsl_status status =
        tsl_transform_rename(named(name), RULE(regex, replacement), 1, &transformed, &why);
    if (status == TSL_ERR_NOT_FOUND)
        return "no match";
    return tsl_tensor_name(tsl_reader_tensor(take_transformed(status, regex), 0)).data;
}

static void append_one_of(char *text, uint64_t *seed, const char *const *choices, size_t count)
{
    const char *choice = choices[random_below(seed, (int64_t)count)];
    memcpy(text + strlen(text), choice, strlen(choice) + 1);
}

Test(regex, matches_and_groups_are_those_of_the_c_library)
{
    /* No group can be empty, since glibc may loop for ever on a repeat of one. */
    static const char *const atoms[] = {"a",      "b",    ".",     "[ab]",
                                        "[^a]",   "\\w",  "\\.",   "[[:digit:]]",
                                        "(a|ab)", "(b+)", "(.a?)", "([0-9]|b{2})"};
    static const char *const repeats[] = {"",  "",    "",      "*",    "+",
                                          "?", "{2}", "{1,2}", "{,2}", "{2,}"};
    static const char *const letters[] = {"a", "a", "b", "b", "1", "."};
    uint64_t seed = 1;
    for (int round = 0; round < 3000; round++) {
        char pattern[256] = "";
        char name[16] = "";
        append_one_of(pattern, &seed, PATTERNS("(", "(", "^("));
        for (int item = 0; item < 4; item++) {
            append_one_of(pattern, &seed, atoms, COUNT_OF(atoms));
            append_one_of(pattern, &seed, repeats, COUNT_OF(repeats));
            if (item == 1)
                append_one_of(pattern, &seed, PATTERNS(")", ")", ")", ")|"));
        }
        append_one_of(pattern, &seed, PATTERNS("", "", "$"));
        for (int64_t left = 1 + random_below(&seed, 10); left > 0; left--)
            append_one_of(name, &seed, letters, COUNT_OF(letters));

        regex_t theirs;
        regmatch_t at[2];
        char wanted[64] = "no match";
        cr_assert_eq(regcomp(&theirs, pattern, REG_EXTENDED), 0, "%s", pattern);
        if (regexec(&theirs, name, 2, at, 0) == 0)
            snprintf(wanted, sizeof wanted, "%.*s<%.*s>%s", at[0].rm_so, name,
                     at[1].rm_eo - at[1].rm_so, at[1].rm_so < 0 ? "" : name + at[1].rm_so,
                     name + at[0].rm_eo);
        regfree(&theirs);
        const char *got = renamed(name, pattern, "<\\1>");
        cr_assert_str_eq(got, wanted, "%s on %s gives %s, not %s", pattern, name, got, wanted);
    }
}

Test(regex, common_escapes_work_in_and_out_of_brackets)
{
    SAME_TEXT(renamed("model.12.w", "\\d+", "N"), "model.N.w");
    SAME_TEXT(renamed("model.12.w", "[\\d.]+", "_"), "model_w");
    SAME_TEXT(renamed("model.12.w", "[^\\D]", "N"), "model.N2.w");
    SAME_TEXT(renamed("a_1 b", "\\w+\\s\\S", "x"), "x");
    SAME_TEXT(renamed("wa w", "\\bw\\b", "x"), "wa x");
    SAME_TEXT(renamed("aw wa w", "\\<w\\>", "x"), "aw wa x");
    SAME_TEXT(renamed("a/dense/dense/w", "(\\w+)/\\1", "\\1"), "a/dense/w");
    SAME_TEXT(renamed("a\\.]-b", "[]\\\\.-]+", "\\/"), "a/b");
    SAME_TEXT(renamed("a)b}", ")b}", ""), "a");
}

Test(regex, an_escape_is_never_taken_for_its_letter)
{
    FAILS(tsl_rename_rule_check(RULE("\\Amodel", "x"), &why), TSL_ERR_SYNTAX, "\\A has no meaning");
    FAILS(tsl_rename_rule_check(RULE("[\\t]", "x"), &why), TSL_ERR_SYNTAX, "\\t has no meaning");
    FAILS(tsl_rename_rule_check(RULE("(a)", "\\g<1>"), &why), TSL_ERR_SYNTAX, "\\g has no meaning");
}

Test(regex, malformed_patterns_are_refused)
{
    static const char *const patterns[] = {"[",     "[a-",    "[^",  "[\\",    "[[.", "[[:x:]]",
                                           "[z-a]", "a{",     "a{}", "a{2,1}", "*a",  "^*",
                                           "(?:a)", "(a\\1)", "\\0", "a\\"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        FAILS(tsl_rename_rule_check(RULE(patterns[i], "x"), &why), TSL_ERR_SYNTAX,
              "is not a regular expression");
}

Test(regex, habits_of_other_dialects_get_a_note)
{
    SAME_TEXT(renamed("a/b/c", "(.*?)/", "$1"), "$1c");
    NOTED("as much as they can");
    NOTED("the first group is \\1");
    SAME_TEXT(renamed("-m", "[a\\-z]", "x"), "-x");
    SAME_TEXT(renamed("ab]", "[^\\]]", "x"), "ax");
    NOTED("put the ] first and the - last");
}

Test(regex, characters_are_whole_in_every_locale)
{
    static const char *const locales[] = {"C", "C.UTF-8"};
    for (size_t i = 0; i < COUNT_OF(locales); i++) {
        setlocale(LC_ALL, locales[i]);
        SAME_TEXT(renamed("café/w", "[éè]", "e"), "cafe/w");
        SAME_TEXT(renamed("café/w", "[à-ü]", "e"), "cafe/w");
        SAME_TEXT(renamed("é層😀z", "^.{3}", "x"), "xz");
        SAME_TEXT(renamed("ééz", "é+", "x"), "xz");
        SAME_TEXT(renamed("é", "\xa9", "x"), "no match");
        SAME_TEXT(renamed("\xe9\xffz", "^.\xff", "x"), "xz");
    }
}

Test(regex, nested_repeats_do_not_multiply_the_work)
{
    static char name[TSL_MAX_NAME_BYTES + 1];
    memset(name, 'a', TSL_MAX_NAME_BYTES);
    SAME_TEXT(renamed(name, "((a*)*|(a|aa)+)*b", "x"), "no match");
    SAME_TEXT(renamed(name, "(.*)(.*)(.)", "\\2\\3x"), "ax");
    SAME_TEXT(renamed("a", "(|)(\\1\\1)*", "x"), "xa");
    SAME_TEXT(renamed("a", "(^|$|\\b|){200}", "x"), "xa");
}

Test(regex, what_would_cost_too_much_is_refused)
{
    static char deep[TSL_MAX_REGEX_DEPTH + 2];
    memset(deep, '(', TSL_MAX_REGEX_DEPTH + 1);
    FAILS(tsl_rename_rule_check(RULE(deep, "x"), &why), TSL_ERR_LIMIT, "within one another");
    FAILS(tsl_rename_rule_check(RULE("((a{255}){255}){255}", "x"), &why), TSL_ERR_LIMIT, "items");
    OK(tsl_rename_rule_check(RULE("a{99998}", "x"), &why));
    FAILS(tsl_rename_rule_check(RULE("a{99999}", "x"), &why), TSL_ERR_LIMIT, "items");
    FAILS(tsl_rename_rule_check(RULE("a{99999999999}", "x"), &why), TSL_ERR_LIMIT, "items");
    REFUSED(TSL_ERR_LIMIT, "steps", tsl_transform_rename,
            named("aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"), RULE("(a*)*\\1b", "x"), 1);
}

/* The text of rules: the ways in which people write it, and their mistakes. */
#include "applying.h"

static const tsl_reader *sample(void)
{
    return reader_holding("in", "a b", int32_ramp(SHAPED(2, 3)), "c#", VECTOR(FLOAT32, 1), NULL);
}

Test(rules_text, editors_marks_line_ends_quotes_and_comments_are_understood)
{
    const tsl_reader *result = MADE(with_rules, sample(),
                                    "\xef\xbb\xbf# Port\r\n\r\n\trename\t'a b'  \"it's\" # why\r\n"
                                    "reshape it's (3, -1,)\rtranspose it's 1, 0\nrename c# d\\");
    SAME_TEXT(names_text(result), "d\\ it's");
    SAME_TEXT(values_text(result, "it's", NULL), "[0, 2, 4, 1, 3, 5]");
}

Test(rules_text, unicode_spaces_separate_words_unless_they_are_quoted)
{
    const char *text = "\u00a0"
                       "exclude?\u3000none\u00a0c#\u202f\nrename\u2003'a b'\u00a0'\u00e0\u00a0z'";
    SAME_TEXT(names_text(MADE(with_rules, sample(), text)), "\u00e0\u00a0z");
    SAME_TEXT(names_text(MADE(with_rules, sample(), "rename c# \u00e0z")), "a b \u00e0z");
}

Test(rules_text, a_mistake_gives_its_file_and_line)
{
    static const char *const cases[][2] = {
        {"\r\n\n# x\nflip a", "port.rules, line 4: 'flip' is not a verb"},
        {"rename a", "expected 'rename GLOB NEW'"},
        {"rename 'a b", "quote is not closed"},
        {"rename a *", "more stars"},
        {"transpose a 0;1", "expected axes"},
        {"transpose a [0,1", "expected axes"},
        {"reshape a -1,-1", "one -1"},
        {"pad a 0 many", "expected a length"},
        {"pad a 0 4 one", "zero or mean"},
        {"split a x b c", "'x' is not an axis"},
        {"split a 0 b@-1 c", "negative"},
        {"unstack a 0 b", "needs {}"},
        {"stack a 0 b", "needs {}"},
        {"stack a 0 b.{}.{}", "has {} twice"},
        {"rename a \u201cb\u201d", "curly quote"},
        {"replace a b\\", "line 1"},
        {"rename a b\u200b", "zero-width space"},
        {"cast a string", "numeric dtype"},
        {"replace (a) {\\1*2}", "arithmetic"},
        {"replace a \\1", "uses group 1"},
        {"slice a 1:2:3:4", "line 1"},
    };
    const tsl_reader *source = sample();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        REFUSED(TSL_ERR_SYNTAX, cases[i][1], with_rules, source, cases[i][0]);
}

Test(rules_text, a_file_that_fails_adds_no_rule)
{
    static const char text[] = "exclude c#\nr\0e\0";
    tsl_rules *rules;
    OK(tsl_rules_new(&rules, &why));
    FAILS(tsl_rules_load(rules, scratch_path("r"), &why), TSL_ERR_NOT_FOUND, "cannot open");
    save_file(scratch_path("r"), text, sizeof text - 1);
    FAILS(tsl_rules_load(rules, scratch_path("r"), &why), TSL_ERR_SYNTAX, "UTF-16");
    SAME_TEXT(names_text(MADE(tsl_transform_rules, sample(), rules, NULL, NULL)), "a b c#");
    tsl_rules_free(rules);
}

Test(rules_text, a_file_may_reach_the_limit)
{
    static char comment[TSL_MAX_RULES_BYTES + 1];
    memset(comment, '#', sizeof comment);
    const char *path = scratch_path("port.rules");
    tsl_rules *rules;
    OK(tsl_rules_new(&rules, &why));
    save_file(path, comment, TSL_MAX_RULES_BYTES);
    OK(tsl_rules_load(rules, path, &why));
    save_file(path, comment, sizeof comment);
    FAILS(tsl_rules_load(rules, path, &why), TSL_ERR_LIMIT, "port.rules has more than");
    FAILS(tsl_rules_add(rules, (tsl_string){comment, sizeof comment}, NULL, &why), TSL_ERR_LIMIT,
          "the text has more than");
    tsl_rules_free(rules);
}

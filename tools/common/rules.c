#include "common/rules.h"

#include <ctype.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>

#include "common/options.h"
#include "common/process.h"

char *cli_split_rule(const char *form, const char *text, const char **right)
{
    const char *equals = strrchr(text, '=');
    if (!equals || equals == text || !equals[1])
        cli_fail_usage("expected %s, not '%s'", form, text);
    *right = equals + 1;
    return cli_copy(text, (size_t)(equals - text));
}

int cli_parse_axis(const char *option, const char *text)
{
    return (int)cli_parse_integer(option, text, -TSL_MAX_RANK, TSL_MAX_RANK - 1);
}

/* Copies up to the first `=` that is not escaped, and leaves *text there or at the end. */
static char *take_side(const char **text)
{
    const char *at = *text;
    char *side = cli_allocate(strlen(at) + 1, 1);
    for (char *to = side; *at && *at != '=';) {
        if (at[0] == '\\' && at[1] == '=')
            at++;
        else if (at[0] == '\\' && at[1])
            *to++ = *at++;
        *to++ = *at++;
    }
    *text = at;
    return side;
}

/* The library would find the same faults, but only once the checkpoint is open. */
static void check_rule(tsl_rename_rule rule)
{
    regex_t compiled;
    int code = regcomp(&compiled, rule.regex, REG_EXTENDED);
    if (code != 0) {
        char cause[128];
        regerror(code, &compiled, cause, sizeof cause);
        cli_fail_usage("--rename: '%s' is no regular expression: %s", rule.regex, cause);
    }
    for (const char *at = rule.replacement; (at = strchr(at, '\\')) && at[1]; at += 2) {
        if (isdigit((unsigned char)at[1]) && (size_t)(at[1] - '0') > compiled.re_nsub)
            cli_fail_usage("--rename: '%s' has no group \\%c", rule.regex, at[1]);
    }
    regfree(&compiled);
}

void cli_renames_add(cli_renames *renames, const char *text)
{
    const char *at = text;
    tsl_rename_rule rule = {.regex = take_side(&at)};
    if (*at++ != '=' || !*rule.regex)
        cli_fail_usage("expected --rename=REGEX=REPLACEMENT, not '%s'", text);
    rule.replacement = take_side(&at);
    if (*at)
        cli_fail_usage("--rename: '%s' has several '='; write those within a name as '\\='", text);
    check_rule(rule);
    renames->rules = cli_grow(renames->rules, renames->count, sizeof rule);
    renames->rules[renames->count++] = rule;
}

void cli_renames_free(cli_renames *renames)
{
    for (size_t i = 0; i < renames->count; i++) {
        free((char *)renames->rules[i].regex);
        free((char *)renames->rules[i].replacement);
    }
    free(renames->rules);
}

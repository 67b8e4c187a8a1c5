#include "transform/rewriter.h"

#include <regex.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"

enum { GROUPS = 10 }; /* \0 to \9 */

typedef struct tsli_rewrite_rule {
    tsl_rename_rule text;
    regex_t regex;
    bool used;
} rule;

/* The group that a backslash and a digit at `at` name, or -1. */
static int group_at(const char *at)
{
    return at[0] == '\\' && at[1] >= '0' && at[1] <= '9' ? at[1] - '0' : -1;
}

static tsl_status check_replacement(const rule *self, tsl_error *err)
{
    tsl_string replacement = tsli_string_of(self->text.replacement);
    for (const char *at = strchr(replacement.data, '\\'); at; at = strchr(at + 2, '\\')) {
        if (at[1] == '\0')
            return tsli_fail(err, TSL_ERR_SYNTAX, "the replacement %s ends in a backslash",
                             tsli_quote(replacement).text);
        if (group_at(at) > 0 && (size_t)group_at(at) > self->regex.re_nsub)
            return tsli_fail(err, TSL_ERR_SYNTAX,
                             "the replacement %s uses group %c, which %s lacks",
                             tsli_quote(replacement).text, at[1],
                             tsli_quote(tsli_string_of(self->text.regex)).text);
    }
    return TSL_SUCCESS;
}

static tsl_status add_rule(tsli_rewriter *rewriter, tsl_rename_rule text, tsl_error *err)
{
    if (!text.regex || !text.replacement)
        return tsli_fail(err, TSL_ERR_ARGUMENT, "a rename rule needs a regex and a replacement");
    rule *added = &rewriter->rules[rewriter->count];
    int code = regcomp(&added->regex, text.regex, REG_EXTENDED);
    if (code == REG_ESPACE)
        return tsli_no_memory(err);
    if (code != 0) {
        char cause[128];
        regerror(code, &added->regex, cause, sizeof cause);
        return tsli_fail(err, TSL_ERR_SYNTAX, "%s is not a regular expression: %s",
                         tsli_quote(tsli_string_of(text.regex)).text, cause);
    }
    added->text = text;
    rewriter->count++;
    return check_replacement(added, err);
}

tsl_status tsli_rewriter_start(tsli_rewriter *rewriter, const tsl_rename_rule *rules, size_t count,
                               tsl_error *err)
{
    *rewriter = (tsli_rewriter){.rules = tsli_alloc_items(count, sizeof(rule))};
    tsl_status status = rewriter->rules ? TSL_SUCCESS : tsli_no_memory(err);
    for (size_t i = 0; status == TSL_SUCCESS && i < count; i++)
        status = add_rule(rewriter, rules[i], err);
    return status;
}

void tsli_rewriter_clear(tsli_rewriter *rewriter)
{
    for (size_t i = 0; i < rewriter->count; i++)
        regfree(&rewriter->rules[i].regex);
    free(rewriter->rules);
    tsli_buffer_clear(&rewriter->result);
}

static tsl_status append_group(tsli_buffer *to, tsl_string text, regmatch_t group, tsl_error *err)
{
    if (group.rm_so < 0)
        return TSL_SUCCESS;
    return tsli_buffer_append(to, text.data + group.rm_so, (size_t)(group.rm_eo - group.rm_so),
                              err);
}

static tsl_status substitute(tsli_buffer *to, tsl_string text, const regmatch_t *groups,
                             const char *replacement, tsl_error *err)
{
    to->size = 0;
    tsl_status status = append_group(to, text, (regmatch_t){0, groups[0].rm_so}, err);
    for (const char *at = replacement; status == TSL_SUCCESS && *at; at++) {
        int group = group_at(at);
        at += *at == '\\';
        status = group >= 0 ? append_group(to, text, groups[group], err)
                            : tsli_buffer_append(to, at, 1, err);
    }
    if (status == TSL_SUCCESS)
        status = append_group(to, text, (regmatch_t){groups[0].rm_eo, (regoff_t)text.size}, err);
    return status;
}

tsl_status tsli_rewrite(void *rewriter, tsl_string text, tsl_string *out, tsl_error *err)
{
    tsli_rewriter *self = rewriter;
    tsl_status status = TSL_SUCCESS;
    bool done = false;
    *out = text;
    for (rule *each = self->rules; status == TSL_SUCCESS && each < self->rules + self->count;
         each++) {
        if (done && each->used)
            continue;
        regmatch_t groups[GROUPS] = {{0, (regoff_t)text.size}}; /* A name may hold a NUL. */
        int code = regexec(&each->regex, text.data, GROUPS, groups, REG_STARTEND);
        if (code == REG_NOMATCH)
            continue;
        if (code != 0)
            return tsli_no_memory(err);
        if (!done) {
            status = substitute(&self->result, text, groups, each->text.replacement, err);
            *out = tsli_buffer_string(&self->result);
        }
        done = each->used = true;
    }
    return status;
}

const char *tsli_rewriter_unused(const tsli_rewriter *rewriter)
{
    for (size_t i = 0; i < rewriter->count; i++)
        if (!rewriter->rules[i].used)
            return rewriter->rules[i].text.regex;
    return NULL;
}

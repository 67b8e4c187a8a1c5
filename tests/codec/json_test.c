#include "codec/json.h"

#include <stdio.h>

#include "base/text.h"
#include "support/support.h"

static char trace[4096];

static tsl_status record(void *context, const tsli_json_value *value, tsl_error *err)
{
    (void)context;
    (void)err;
    size_t used = strlen(trace);
    snprintf(trace + used, sizeof trace - used, "%d%c%.*s=%.*s ", value->depth,
             "0b#s{[."[value->kind], (int)value -> key.size, value->key.size ? value->key.data : "",
             (int)value->text.size, value->text.size ? value->text.data : "");
    return TSL_SUCCESS;
}

Test(json, values_come_with_their_depth_and_key)
{
    OK(tsli_json_walk(tsli_string_of("{\"a\\/\": \"\\u0062\", \"c\": [1e3, true, null]}"), record,
                      NULL, &why));
    cr_expect_str_eq(trace, "0{= 1sa/=b 1[c= 2#=1e3 2b=true 20= 1.= 0.= ");
}

Test(json, bad_syntax_and_deep_nesting_are_refused)
{
    FAILS(tsli_json_walk(tsli_string_of("[1, 2] 3"), record, NULL, &why), TSL_ERR_CORRUPT,
          "byte 8");
    char deep[TSL_MAX_JSON_DEPTH + 1];
    memset(deep, '[', sizeof deep);
    FAILS(tsli_json_walk((tsl_string){deep, sizeof deep}, record, NULL, &why), TSL_ERR_LIMIT,
          "64 levels");
}

static tsl_status compare_text(void *expected, const tsli_json_value *value, tsl_error *err)
{
    (void)err;
    return tsli_string_equal(value->text, *(tsl_string *)expected) ? TSL_SUCCESS : TSL_ERR_MISMATCH;
}

Test(json, a_long_string_of_every_ascii_byte_survives)
{
    char bytes[10000];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)(i % 128);
    tsl_string text = {bytes, sizeof bytes};
    tsli_buffer json = {0};
    OK(tsli_json_append(&json, " ", text, &why));
    OK(tsli_json_walk(tsli_buffer_string(&json), compare_text, &text, &why));
    tsli_buffer_clear(&json);
}

/* Gathers rules from the command line, and shows what they would do. */
#include "common/rules.h"

#include <tensorslice/list.h>

#include "common/table.h"

enum { OPTION_RULES = 1 << 14 };

const cli_option cli_rules_options[] = {
    {.help = "Rules (these may repeat, and run in the order given, after the options above)"},
    {"rules", OPTION_RULES, "=FILE", "apply the rules in FILE, one on each line"},
    {"rule", 'e', "=RULE",
     "apply one rule: include, exclude, rename, replace, copy, transpose, reshape, squeeze, slice, "
     "pad, split, fuse, unstack, stack or cast"},
    {0},
};

bool cli_rules_take(tsl_rules **rules, int id, const char *value)
{
    if (id != OPTION_RULES && id != 'e')
        return false;
    tsl_error err;
    if (!*rules)
        cli_require(tsl_rules_new(rules, &err), &err);
    tsl_status status = id == 'e' ? tsl_rules_add_with_files(*rules, text_of(value), NULL, &err)
                                  : tsl_rules_load(*rules, value, &err);
    if (status == TSL_ERR_SYNTAX)
        cli_fail_usage("%s", err.message);
    cli_require(status, &err);
    return true;
}

static void add_change(void *rows, const tsl_rules_change *change)
{
    text_buffer *name = table_cell(rows);
    text_add_escaped(name, tsl_tensor_name(change->before));
    if (change->part_count > 1)
        text_add_format(name, " and %zu more", change->part_count - 1);
    text_add_type(table_cell(rows), change->before);
    if (change->after) {
        text_add_escaped(table_cell(rows), tsl_tensor_name(change->after));
        text_add_type(table_cell(rows), change->after);
    } else {
        table_add(rows, "(dropped)");
        table_add(rows, "");
    }
}

tsl_status cli_rules_show(const tsl_reader *source, const tsl_rules *rules, tsl_reader **out,
                          tsl_error *err)
{
    static const table_column columns[] = {
        {.title = "old name"}, {.title = "old type"}, {.title = "new name"}, {.title = "new type"}};
    table *rows = table_new(columns, CLI_COUNT(columns));
    tsl_status status = tsl_transform_rules(source, rules, add_change, rows, out, err);
    table_finish(rows);
    return status;
}

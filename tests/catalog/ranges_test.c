#include "catalog/ranges.h"

#include <stdio.h>

#include "support/support.h"

static tsl_status describe(void *text, const tsli_range *range, tsl_error *err)
{
    (void)err;
    snprintf(strchr(text, '\0'), 40, "%d+%d%s ", (int)range->offset, (int)range->size,
             range->target ? "" : "*");
    return TSL_SUCCESS;
}

/* The ranges for a selection of bytes [100, 10]. A star marks one that needs a copy. */
static const char *plan(tsli_axis rows, tsli_axis columns, int64_t most_gap, int64_t most_size)
{
    static char text[1000];
    char out[1000];
    const tsli_axis axes[] = {rows, columns};
    tsli_layout to;
    tsli_layout from;
    tsli_layout_packed(out, 1, 2, axes, &to);
    tsli_ranges_layout(2, SHAPE(100, 10), axes, 1, &from);
    text[0] = '\0';
    OK(tsli_ranges_each(&to, &from, &(tsli_range_rules){1, most_gap, most_size}, describe, text,
                        &why));
    return text;
}

Test(ranges, whole_rows_are_one_range_of_any_size)
{
    cr_assert_str_eq(plan(tsli_axis_run(20, 50), tsli_axis_run(0, 10), 0, 16), "200+500 ");
}

Test(ranges, near_items_share_a_range_up_to_its_size)
{
    cr_assert_str_eq(plan(tsli_axis_run(0, 5), tsli_axis_run(2, 4), 6, 30), "2+24* 32+14* ");
}

Test(ranges, far_items_go_straight_to_their_places)
{
    cr_assert_str_eq(plan(tsli_axis_run(0, 3), tsli_axis_run(2, 4), 5, 30), "2+4 12+4 22+4 ");
}

Test(ranges, a_list_is_grouped_where_its_ids_are_near)
{
    const tsli_axis ids = {4, 0, 1, SHAPE(1, 3, 50, 99)};
    cr_assert_str_eq(plan(ids, tsli_axis_run(0, 10), 10, 100), "10+30* 500+10 990+10 ");
}

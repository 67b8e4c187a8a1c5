/* The table of formats, as programs see it. */
#include "format/format.h"

#include "support/support.h"

Test(format, every_row_is_listed_named_and_described)
{
    size_t i = 0;
    for (; tsli_format_at(i); i++) {
        const tsl_format format = tsl_format_at(i);
        cr_assert_not_null(tsli_format_of(format), "no row has the value %d", format);
        cr_expect_eq(tsl_format_from_name(tsl_format_name(format)), format);
        cr_expect_str_not_empty(tsl_format_description(format), "%s", tsl_format_name(format));
    }
    cr_expect_eq(tsl_format_at(i), TSL_FORMAT_NONE);
}

static tsl_format chosen_for(const char *path)
{
    return tsl_format_for_output(path, TSL_FORMAT_NONE, NULL);
}

Test(format, an_ending_chooses_the_format_that_it_chose_in_release_0_1)
{
    cr_expect_str_eq(tsl_format_extension(TSL_FORMAT_TFRECORD, 1), ".tfrecord.gz");
    tsl_format format;
    for (size_t i = 0; (format = tsl_format_at(i)) != TSL_FORMAT_NONE; i++) {
        const bool was_released = format <= TSL_FORMAT_SCIPY_NPZ;
        const char *extension;
        for (size_t j = 0; (extension = tsl_format_extension(format, j)); j++)
            cr_expect_eq(chosen_for(extension), was_released ? format : TSL_FORMAT_TF_V2, "%s",
                         extension);
    }
    cr_expect_eq(chosen_for("out"), TSL_FORMAT_TF_V2);
    cr_expect_eq(chosen_for("m.safetensors.index.v2.json"), TSL_FORMAT_SAFETENSORS);
}

Test(format, a_format_tells_what_it_holds)
{
    cr_expect(tsl_format_can_write(TSL_FORMAT_TF_V1));
    cr_expect(tsl_format_can_link(TSL_FORMAT_TF_V2) && tsl_format_records_shares(TSL_FORMAT_DCP));
    cr_expect_not(tsl_format_can_link(TSL_FORMAT_NPZ) || tsl_format_records_shares(TSL_FORMAT_NPZ));
}

Test(format, what_is_no_format_has_no_properties)
{
    cr_expect_str_eq(tsl_format_name(TSL_FORMAT_NONE), "none");
    cr_expect_str_empty(tsl_format_description(TSL_FORMAT_NONE));
    cr_expect_null(tsl_format_extension(TSL_FORMAT_NONE, 0));
    cr_expect_not(tsl_format_can_write(TSL_FORMAT_NONE));
}

#include "common/unnamed.h"

#include <tensorslice/transform.h>

#include "common/process.h"
#include "common/text.h"

static bool is_unnamed(const tsl_reader *reader)
{
    tsl_format format = tsl_reader_format(reader);
    return format == TSL_FORMAT_NPY || format == TSL_FORMAT_TENSOR_PROTO ||
           format == TSL_FORMAT_SCIPY_NPZ;
}

/* Once renamed, a file that is given twice could no longer be recognized and refused. */
static bool repeats_earlier(tsl_reader *const *readers, size_t at)
{
    for (size_t i = 0; i < at; i++)
        if (tsl_reader_shares_files(readers[i], readers[at]))
            return true;
    return false;
}

void cli_pair_unnamed(tsl_reader **readers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!is_unnamed(readers[i]) || repeats_earlier(readers, i))
            return;

    text_buffer replacement = {0};
    for (const char *at = tsl_tensor_name(tsl_reader_tensor(readers[0], 0)).data; *at; at++)
        text_add_format(&replacement, "%s%c", *at == '\\' ? "\\" : "", *at);
    const tsl_rename_rule rule = {".*", replacement.data};
    for (size_t i = 1; i < count; i++) {
        tsl_reader *renamed;
        tsl_error err;
        cli_require(tsl_transform_rename(readers[i], &rule, 1, &renamed, &err), &err);
        tsl_reader_free(readers[i]);
        readers[i] = renamed;
    }
    text_free(&replacement);
}

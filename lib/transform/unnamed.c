/* Giving one name to arrays that are named only after their files, so that they pair up. */
#include <tensorslice/pick.h>

#include "base/memory.h"
#include "catalog/catalog.h"
#include "format/format.h"
#include "format/writing.h"

static bool is_unnamed(const tsl_reader *reader)
{
    const tsli_format *format = tsli_format_of(tsl_reader_format(reader));
    return format && format->writing && !(format->writing->holds & TSLI_HOLDS_MANY) &&
           tsl_reader_tensor_count(reader) == 1;
}

static bool can_pair(const tsl_reader *const *sources, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!is_unnamed(sources[i]))
            return false;
        /* Once renamed, a file that is given twice could no longer be recognized and refused. */
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (tsl_reader_shares_files(sources[earlier], sources[i]))
                return false;
        }
    }
    return true;
}

static tsl_status rename_after(const tsl_reader *source, const tsl_reader *first, tsl_reader **out,
                               tsl_error *err)
{
    tsl_string name = tsl_tensor_name(tsl_reader_tensor(first, 0));
    char *replacement = tsli_alloc_items(name.size + 1, 2);
    if (!replacement)
        return tsli_no_memory(err);
    /* In a replacement, a backslash stands for itself only if it is doubled. */
    char *end = replacement;
    for (size_t i = 0; i < name.size; i++) {
        if (name.data[i] == '\\')
            *end++ = '\\';
        *end++ = name.data[i];
    }
    const tsl_rename_rule rule = {".*", replacement};
    tsl_status status = tsl_transform_rename(source, &rule, 1, out, err);
    free(replacement);
    return status;
}

tsl_status tsl_transform_pair_unnamed(const tsl_reader *const *sources, size_t count,
                                      tsl_reader **out, tsl_error *err)
{
    for (size_t i = 0; out && i < count; i++)
        out[i] = NULL;
    if (!sources || !out)
        return tsli_null_argument(err);
    for (size_t i = 0; i < count; i++) {
        if (!sources[i])
            return tsli_null_argument(err);
    }

    const bool pairs = can_pair(sources, count);
    tsl_status status = TSL_SUCCESS;
    for (size_t i = 0; i < count && status == TSL_SUCCESS; i++) {
        if (pairs && i > 0)
            status = rename_after(sources[i], sources[0], &out[i], err);
        else
            out[i] = tsli_catalog_retain(sources[i]);
    }
    for (size_t i = 0; i < count && status != TSL_SUCCESS; i++) {
        tsl_reader_free(out[i]);
        out[i] = NULL;
    }
    return status;
}

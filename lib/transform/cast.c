#include "array/cast.h"
#include "base/memory.h"
#include "feed/cast.h"
#include "transform/derive.h"

static tsl_status apply_rule(const tsl_reader *source, tsl_cast_rule rule, tsl_dtype *dtypes,
                             tsl_error *err)
{
    if (tsl_dtype_size(rule.dtype) == 0)
        return tsli_fail(err, TSL_ERR_ARGUMENT, "a cast rule has no dtype");
    bool *matches = NULL;
    tsl_status status =
        rule.pattern ? tsli_match_values(source, rule.pattern, &matches, err) : TSL_SUCCESS;
    for (size_t i = 0; status == TSL_SUCCESS && i < source->count; i++)
        if (matches ? matches[i] : tsl_dtype_kind(source->tensors[i].dtype) == TSL_KIND_FLOAT)
            dtypes[i] = rule.dtype;
    free(matches);
    return status;
}

static tsl_status cast_tensor(void *dtypes, tsl_reader *owner, const tsl_tensor *tensor,
                              tsl_tensor *edited, tsl_error *err)
{
    tsl_dtype dtype = ((const tsl_dtype *)dtypes)[tensor - tensor->reader->tensors];
    if (dtype == TSL_DTYPE_NONE || dtype == tensor->dtype)
        return TSL_SUCCESS;
    tsl_status status = tsli_cast_check(tensor->dtype, dtype, err);
    if (status != TSL_SUCCESS)
        return tsli_in_tensor(err, status, tensor);
    tsli_note_saved_model_edit(owner);
    return tsli_tensor_cast(tensor, dtype, edited, err);
}

tsl_status tsl_transform_cast(const tsl_reader *source, const tsl_cast_rule *rules, size_t count,
                              tsl_reader **out, tsl_error *err)
{
    tsl_status status = tsli_transform_begin(source && (rules || count == 0), out, err);
    if (status != TSL_SUCCESS)
        return status;
    tsl_dtype *dtypes = tsli_alloc_items(source->count, sizeof *dtypes);
    if (!dtypes)
        return tsli_no_memory(err);
    for (size_t i = 0; status == TSL_SUCCESS && i < count; i++)
        status = apply_rule(source, rules[i], dtypes, err);
    if (status == TSL_SUCCESS)
        status = tsli_derive_edited(source, NULL, cast_tensor, dtypes, out, err);
    free(dtypes);
    return status;
}

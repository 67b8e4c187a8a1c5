#include "read/wanted.h"

#include "feed/cast.h"

tsl_status tsli_wanted_start(tsli_wanted *wanted, const tsl_tensor *tensor, const tsl_slice *slice,
                             tsl_dtype dtype, tsl_error *err)
{
    wanted->tensor = tensor;
    wanted->tables = (tsli_arena){0};
    if (tensor->unreadable)
        return tsli_tensor_check_readable(tensor, err);
    if (tensor->dtype == TSL_DTYPE_VARIANT)
        return tsli_fail(err, TSL_ERR_UNSUPPORTED,
                         "tensor %s in %s is a variant, which can be copied but not read",
                         tsli_quote(tensor->name).text, tensor->reader->path);
    tsl_status status = tsli_selection_resolve(slice, tensor->rank, tensor->shape, &wanted->tables,
                                               &wanted->selection, err);
    if (status != TSL_SUCCESS)
        return tsli_in_tensor(err, status, tensor);
    if (dtype == TSL_DTYPE_NONE || dtype == tensor->dtype)
        return TSL_SUCCESS;
    wanted->tensor = &wanted->cast;
    return tsli_tensor_cast(tensor, dtype, &wanted->cast, err);
}

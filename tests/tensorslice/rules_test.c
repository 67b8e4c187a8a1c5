/* The rules that tensorslice.h states for every call. */
#include "support/support.h"

/* `call` names `out`, a handle that starts as garbage. */
#define CLEARS(type, call)                           \
    do {                                             \
        __typeof__(type) *out = (void *)&why;        \
        cr_expect_eq(call, TSL_ERR_ARGUMENT, #call); \
        cr_expect_null(out, #call);                  \
    } while (0)

Test(rules, a_null_argument_yields_no_reader)
{
    CLEARS(tsl_reader, tsl_reader_open(NULL, NULL, &out, NULL));
    CLEARS(tsl_reader, tsl_transform_drop_optimizer(NULL, &out, NULL));
    CLEARS(tsl_reader, tsl_transform_merge(NULL, 1, NULL, &out, NULL));
}

Test(rules, a_null_argument_yields_no_tensor)
{
    CLEARS(const tsl_tensor, tsl_reader_lookup(NULL, "x", &out, NULL));
}

Test(rules, a_null_argument_yields_no_array)
{
    CLEARS(tsl_array, tsl_reader_read(NULL, "x", NULL, &out, NULL));
    CLEARS(tsl_array, tsl_array_from_proto(NULL, 1, 0, &out, NULL));
    CLEARS(tsl_array, tsl_array_to_proto(NULL, &out, NULL));
}

Test(rules, a_null_argument_yields_none_of_several_arrays)
{
    CLEARS(tsl_array, tsl_sparse_entries(NULL, &out, NULL, NULL));
    CLEARS(tsl_array, tsl_sparse_entries(NULL, NULL, &out, NULL));
    CLEARS(tsl_array, tsl_sparse_to_csr(NULL, &out, NULL, NULL, NULL));
    CLEARS(tsl_array, tsl_sparse_to_csr(NULL, NULL, &out, NULL, NULL));
    CLEARS(tsl_array, tsl_sparse_to_csr(NULL, NULL, NULL, &out, NULL));
}

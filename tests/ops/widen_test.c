/* Turning each dtype into doubles. */
#include "support/support.h"

#include <math.h>

#include "array/cast.h"
#include "base/dtype.h"
#include "base/vector.h"
#include "ops/widen.h"

Test(widen, every_real_dtype_gives_what_a_cast_does)
{
    enum { COUNT = 1003 };
    uint64_t seed = 5;
    for (tsl_dtype dtype = TSL_DTYPE_BOOL; dtype < TSLI_DTYPE_END; dtype++) {
        if (tsli_dtype_is_bytes(dtype) || tsl_dtype_kind(dtype) == TSL_KIND_COMPLEX)
            continue;
        uint64_t bits[COUNT + 1];
        for (size_t i = 0; i < COUNT_OF(bits); i++)
            bits[i] = random_bits(&seed);
        const char *unaligned = (const char *)bits + 1;
        double want[COUNT];
        tsli_cast(dtype, unaligned, TSL_DTYPE_FLOAT64, want, COUNT);

        tsli_widener widener;
        tsli_widener_start(&widener, dtype);
        for (int vectorized = 0; vectorized <= (int)tsli_has_vectors(); vectorized++) {
            double got[COUNT];
            tsli_widen(&widener, unaligned, COUNT, vectorized, got);
            size_t wrong = 0;
            for (size_t i = 0; i < COUNT; i++)
                wrong += isnan(want[i]) ? !isnan(got[i]) : got[i] != want[i];
            cr_expect_eq(wrong, 0, "%s", tsl_dtype_name(dtype));
        }
    }
}

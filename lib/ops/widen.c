/* The loops that turn each dtype into doubles. */
#include "ops/widen.h"

#include <math.h>

#include "array/cast.h"
#include "base/bytes.h"
#include "base/checked.h"
#include "base/vector.h"

void tsli_widener_start(tsli_widener *widener, tsl_dtype dtype)
{
    widener->dtype = dtype;
    if (tsl_dtype_size(dtype) != 1)
        return;
    uint8_t codes[TSLI_COUNT_OF(widener->table)];
    for (size_t i = 0; i < sizeof codes; i++)
        codes[i] = (uint8_t)i;
    tsli_cast(dtype, codes, TSL_DTYPE_FLOAT64, widener->table, sizeof codes);
}

#ifdef TSLI_AVX
/* Converts four values at a time, from `at`, for as long as there are that many. */
#define WIDEN_FOURS(width, conversion)                                             \
    for (const char *at = values; count - done >= 4; done += 4, at += 4 * (width)) \
    _mm256_storeu_pd(out + done, conversion)

/* Returns how many values it took. */
TSLI_AVX static size_t widen_avx(tsl_dtype dtype, const char *values, size_t count, double *out)
{
    const __m128i zero = _mm_setzero_si128();
    size_t done = 0;
    if (dtype == TSL_DTYPE_FLOAT32)
        WIDEN_FOURS(4, _mm256_cvtps_pd(_mm_loadu_ps((const void *)at)));
    else if (dtype == TSL_DTYPE_FLOAT16)
        WIDEN_FOURS(2, _mm256_cvtps_pd(_mm_cvtph_ps(_mm_loadu_si64(at))));
    else if (dtype == TSL_DTYPE_BFLOAT16)
        WIDEN_FOURS(
            2, _mm256_cvtps_pd(_mm_castsi128_ps(_mm_unpacklo_epi16(zero, _mm_loadu_si64(at)))));
    else if (dtype == TSL_DTYPE_INT32)
        WIDEN_FOURS(4, _mm256_cvtepi32_pd(_mm_loadu_si128((const void *)at)));
    else if (dtype == TSL_DTYPE_INT16)
        WIDEN_FOURS(2, _mm256_cvtepi32_pd(_mm_cvtepi16_epi32(_mm_loadu_si64(at))));
    else if (dtype == TSL_DTYPE_UINT16)
        WIDEN_FOURS(2, _mm256_cvtepi32_pd(_mm_cvtepu16_epi32(_mm_loadu_si64(at))));
    return done;
}
#else
#define widen_avx(...) 0
#endif

static void take_magnitudes(tsl_dtype dtype, const char *values, size_t count, double *out)
{
    if (dtype == TSL_DTYPE_COMPLEX64) {
        for (size_t i = 0; i < count; i++) {
            float z[2];
            memcpy(z, values + i * sizeof z, sizeof z);
            out[i] = sqrt((double)z[0] * z[0] + (double)z[1] * z[1]);
        }
        return;
    }
    for (size_t i = 0; i < count; i++) {
        double z[2];
        memcpy(z, values + i * sizeof z, sizeof z);
        /* To hypot() an infinity outweighs a NaN; to numpy.isnan() it does not. */
        out[i] = isunordered(z[0], z[1]) ? NAN : hypot(z[0], z[1]);
    }
}

void tsli_widen(const tsli_widener *widener, const void *values, size_t count, bool vectorized,
                double *out)
{
    const uint8_t *bytes = values;
    size_t width = tsl_dtype_size(widener->dtype);
    if (width == 1) {
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++)
            out[i] = widener->table[bytes[i]];
    } else if (tsl_dtype_kind(widener->dtype) == TSL_KIND_COMPLEX) {
        take_magnitudes(widener->dtype, values, count, out);
    } else if (widener->dtype == TSL_DTYPE_INT64) {
        for (size_t i = 0; i < count; i++)
            out[i] = (double)(int64_t)tsli_load64(bytes + i * width);
    } else {
        size_t done = vectorized ? widen_avx(widener->dtype, values, count, out) : 0;
        tsli_cast(widener->dtype, bytes + done * width, TSL_DTYPE_FLOAT64, out + done,
                  count - done);
    }
}

/* Casts between floats, eight values at a time, by way of float32. */
#include "array/cast.h"

#include <math.h>

#include "array/minifloat.h"
#include "base/vector.h"

#ifdef TSLI_AVX

enum { LANES = 8, CODES = 256, SINGLE_FRACTION_BITS = 23, SINGLE_BIAS = 127 };

/* The least magnitudes that round to infinity. */
#define FLOAT16_OVERFLOW 0x1.ffep15F
#define BFLOAT16_OVERFLOW 0x1.ffp127F

/* These two return a bit for each lane that qualifies. */

TSLI_AVX static inline int finite_and_at_least(__m256 values, float least)
{
    __m256 magnitudes = _mm256_andnot_ps(_mm256_set1_ps(-0.0F), values);
    return _mm256_movemask_ps(
        _mm256_and_ps(_mm256_cmp_ps(magnitudes, _mm256_set1_ps(least), _CMP_GE_OQ),
                      _mm256_cmp_ps(magnitudes, _mm256_set1_ps(INFINITY), _CMP_LT_OQ)));
}

TSLI_AVX static inline int too_large_for_float32(__m256d values)
{
    __m256d magnitudes = _mm256_andnot_pd(_mm256_set1_pd(-0.0), values);
    return _mm256_movemask_pd(
        _mm256_and_pd(_mm256_cmp_pd(magnitudes, _mm256_set1_pd(0x1.ffffffp127), _CMP_GE_OQ),
                      _mm256_cmp_pd(magnitudes, _mm256_set1_pd(INFINITY), _CMP_LT_OQ)));
}

/* Loading. */

/*
 * Rounding to float32 and then to float16 could make a tie of a value that was just beside one. So
 * this drops the bits for which float32 has no room, and sets the last kept bit if any was set.
 */
TSLI_AVX static inline __m256d round_to_odd(__m256d values)
{
    const __m256i dropped = _mm256_set1_epi64x((1 << 29) - 1);
    const __m256i bits = _mm256_castpd_si256(values);
    const __m256i carry = _mm256_add_epi64(_mm256_and_si256(bits, dropped), dropped);
    return _mm256_castsi256_pd(_mm256_andnot_si256(dropped, _mm256_or_si256(bits, carry)));
}

/* NumPy rounds a double to float16 at once; ml_dtypes rounds to float32 on the way to its types. */
TSLI_AVX static inline __m128 load_doubles(const char *at, tsl_dtype to, int *overflowed)
{
    __m256d values = _mm256_loadu_pd((const void *)at);
    if (to == TSL_DTYPE_FLOAT16)
        values = round_to_odd(values);
    *overflowed = too_large_for_float32(values);
    return _mm256_cvtpd_ps(values);
}

/* `decoded` has the value of each code, if the dtype takes one byte. */
TSLI_AVX static inline __m256 load(tsl_dtype dtype, const float *decoded, const char *at,
                                   tsl_dtype to, int *overflowed)
{
    if (dtype == TSL_DTYPE_FLOAT32)
        return _mm256_loadu_ps((const void *)at);
    if (dtype == TSL_DTYPE_FLOAT64) {
        int in_high;
        __m128 low = load_doubles(at, to, overflowed);
        __m128 high = load_doubles(at + sizeof(__m256d), to, &in_high);
        *overflowed |= in_high << LANES / 2;
        return _mm256_set_m128(high, low);
    }
    if (decoded) {
        const uint8_t *code = (const uint8_t *)at;
        return _mm256_setr_ps(decoded[code[0]], decoded[code[1]], decoded[code[2]],
                              decoded[code[3]], decoded[code[4]], decoded[code[5]],
                              decoded[code[6]], decoded[code[7]]);
    }
    __m128i codes = _mm_loadu_si128((const void *)at);
    if (dtype == TSL_DTYPE_FLOAT16)
        return _mm256_cvtph_ps(codes);
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(codes), 16));
}

/* Floats of one byte. */

/* Something for each sign of a value. */
typedef struct by_sign {
    __m256i positive;
    __m256i negative;
} by_sign;

/* What rounding to one such format needs, in every lane. The special codes are the portable ones.
 */
typedef struct byte_format {
    __m128i dropped_bits;
    __m256i below_half;
    __m256i always_odd; /* With no fraction, the last bit that is kept is the leading 1. */
    __m256i rebias;
    __m256 least_normal;
    __m256 subnormal_scale;
    by_sign largest; /* No negative value fits a format with no sign. */
    by_sign sign;
    by_sign zero;
    by_sign overflow;
    by_sign nan;
    __m256i loses_zero;
    __m256i loses_infinity;
    __m256i loses_nan;
} byte_format;

TSLI_AVX static by_sign codes_for(const tsli_minifloat *format, double value, __m256i *is_lost)
{
    uint64_t losses = 0;
    const by_sign codes = {_mm256_set1_epi32((int)tsli_minifloat_encode(format, value, &losses)),
                           _mm256_set1_epi32((int)tsli_minifloat_encode(format, -value, &losses))};
    *is_lost = _mm256_set1_epi32(losses > 0 ? -1 : 0);
    return codes;
}

TSLI_AVX static void describe(const tsli_minifloat *format, byte_format *out)
{
    const int fraction_bits = format->fraction_bits;
    const int dropped_bits = SINGLE_FRACTION_BITS - fraction_bits;
    const bool has_sign = fraction_bits > 0;
    const int largest = (int)tsli_minifloat_largest(format);
    *out = (byte_format){
        .dropped_bits = _mm_cvtsi32_si128(dropped_bits),
        .below_half = _mm256_set1_epi32((1 << (dropped_bits - 1)) - 1),
        .always_odd = _mm256_set1_epi32(fraction_bits == 0),
        .rebias = _mm256_set1_epi32((SINGLE_BIAS - format->bias) << fraction_bits),
        .least_normal = _mm256_set1_ps(ldexpf(1, 1 - format->bias)),
        .subnormal_scale = _mm256_set1_ps(ldexpf(1, format->bias - 1 + fraction_bits)),
        .largest = {_mm256_set1_epi32(largest), _mm256_set1_epi32(has_sign ? largest : -1)},
        .sign.negative = _mm256_set1_epi32(1 << (format->exponent_bits + fraction_bits))};
    out->zero = codes_for(format, 0, &out->loses_zero);
    out->overflow = codes_for(format, INFINITY, &out->loses_infinity);
    out->nan = codes_for(format, NAN, &out->loses_nan);
}

/* Takes `chosen` where the top bit of a lane of `where` is set. */
TSLI_AVX static inline __m256i choose(__m256i usual, __m256i chosen, __m256 where)
{
    return _mm256_castps_si256(
        _mm256_blendv_ps(_mm256_castsi256_ps(usual), _mm256_castsi256_ps(chosen), where));
}

TSLI_AVX static inline __m256i for_sign(const by_sign *choice, __m256 values)
{
    return choose(choice->positive, choice->negative, values);
}

/* The nearest codes, which may overflow the format. */
TSLI_AVX static inline __m256i nearest_codes(const byte_format *format, __m256 magnitudes)
{
    const __m256i bits = _mm256_castps_si256(magnitudes);
    const __m256i odd = _mm256_or_si256(
        _mm256_and_si256(_mm256_srl_epi32(bits, format->dropped_bits), _mm256_set1_epi32(1)),
        format->always_odd);
    const __m256i rounded = _mm256_srl_epi32(
        _mm256_add_epi32(bits, _mm256_add_epi32(odd, format->below_half)), format->dropped_bits);
    const __m256i subnormal =
        _mm256_cvtps_epi32(_mm256_mul_ps(magnitudes, format->subnormal_scale));
    return choose(_mm256_sub_epi32(rounded, format->rebias), subnormal,
                  _mm256_cmp_ps(magnitudes, format->least_normal, _CMP_LT_OQ));
}

TSLI_AVX static inline __m256i round_to_bytes(const byte_format *format, __m256 values,
                                              int *overflowed)
{
    const __m256 magnitudes = _mm256_andnot_ps(_mm256_set1_ps(-0.0F), values);
    const __m256i nearest = nearest_codes(format, magnitudes);
    const __m256i none = _mm256_setzero_si256();
    __m256i codes = _mm256_or_si256(nearest, for_sign(&format->sign, values));
    /* A format with no zero has a number for its first code, and so only 0 itself is special. */
    const __m256 is_zero = _mm256_castsi256_ps(_mm256_cmpeq_epi32(
        _mm256_blendv_epi8(nearest, _mm256_castps_si256(magnitudes), format->loses_zero), none));
    codes = choose(codes, for_sign(&format->zero, values), is_zero);

    /* This finds infinities and NaNs too, since their bits are larger than any number's. */
    __m256i lost = _mm256_cmpgt_epi32(nearest, for_sign(&format->largest, values));
    if (!_mm256_testz_si256(lost, lost)) {
        const __m256 is_infinite = _mm256_cmp_ps(magnitudes, _mm256_set1_ps(INFINITY), _CMP_EQ_OQ);
        const __m256 is_nan = _mm256_cmp_ps(values, values, _CMP_UNORD_Q);
        codes = choose(codes, for_sign(&format->overflow, values), _mm256_castsi256_ps(lost));
        codes = choose(codes, for_sign(&format->nan, values), is_nan);
        lost = choose(choose(lost, format->loses_infinity, is_infinite), format->loses_nan, is_nan);
    }
    *overflowed |=
        _mm256_movemask_ps(_mm256_castsi256_ps(choose(lost, format->loses_zero, is_zero)));
    return codes;
}

/* Storing. */

/* Matches the portable code, so that a result does not depend on the processor. */
TSLI_AVX static inline __m256 without_nan_payloads(__m256 values)
{
    __m256 plain = _mm256_or_ps(_mm256_and_ps(values, _mm256_set1_ps(-0.0F)), _mm256_set1_ps(NAN));
    return _mm256_blendv_ps(values, plain, _mm256_cmp_ps(values, values, _CMP_UNORD_Q));
}

TSLI_AVX static inline __m128i low_halves(__m256i codes)
{
    return _mm_packus_epi32(_mm256_castsi256_si128(codes), _mm256_extracti128_si256(codes, 1));
}

TSLI_AVX static inline __m128i round_to_bfloat16(__m256 values)
{
    __m256i bits = _mm256_castps_si256(values);
    __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
    __m256i nudge = _mm256_add_epi32(odd, _mm256_set1_epi32(0x7fff));
    return low_halves(_mm256_srli_epi32(_mm256_add_epi32(bits, nudge), 16));
}

TSLI_AVX static inline void store(tsl_dtype dtype, __m256 values, char *at, int *overflowed)
{
    if (dtype == TSL_DTYPE_FLOAT32) {
        _mm256_storeu_ps((void *)at, values);
    } else if (dtype == TSL_DTYPE_FLOAT64) {
        _mm256_storeu_pd((void *)at, _mm256_cvtps_pd(_mm256_castps256_ps128(values)));
        _mm256_storeu_pd((void *)(at + sizeof(__m256d)),
                         _mm256_cvtps_pd(_mm256_extractf128_ps(values, 1)));
    } else if (dtype == TSL_DTYPE_FLOAT16) {
        *overflowed |= finite_and_at_least(values, FLOAT16_OVERFLOW);
        _mm_storeu_si128((void *)at, _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
    } else {
        *overflowed |= finite_and_at_least(values, BFLOAT16_OVERFLOW);
        _mm_storeu_si128((void *)at, round_to_bfloat16(values));
    }
}

TSLI_AVX static inline __attribute__((always_inline)) uint64_t
convert_any(tsl_dtype from, const float *decoded, const char *values, tsl_dtype to, char *out,
            size_t count)
{
    size_t from_width = tsl_dtype_size(from);
    size_t to_width = tsl_dtype_size(to);
    byte_format format = {0};
    if (to_width == 1)
        describe(tsli_minifloat_of(to), &format);
    uint64_t overflows = 0;
    for (size_t i = 0; i < count; i += LANES) {
        int overflowed = 0;
        __m256 singles = load(from, decoded, values + i * from_width, to, &overflowed);
        if (to_width == 1) {
            const __m128i codes = low_halves(round_to_bytes(&format, singles, &overflowed));
            _mm_storeu_si64(out + i, _mm_packus_epi16(codes, codes));
        } else {
            store(to, without_nan_payloads(singles), out + i * to_width, &overflowed);
        }
        overflows += (uint64_t)__builtin_popcount((unsigned)overflowed);
    }
    return overflows;
}

/* Stops before the first values that are not finite in bfloat16, and returns how many it took. */
TSLI_AVX static size_t narrow_ordinary_doubles(const char *values, char *out, size_t count)
{
    size_t done = 0;
    for (; done < count; done += LANES) {
        const char *at = values + done * sizeof(double);
        const __m256 singles =
            _mm256_set_m128(_mm256_cvtpd_ps(_mm256_loadu_pd((const void *)(at + sizeof(__m256d)))),
                            _mm256_cvtpd_ps(_mm256_loadu_pd((const void *)at)));
        const __m256 magnitudes = _mm256_andnot_ps(_mm256_set1_ps(-0.0F), singles);
        if (_mm256_movemask_ps(
                _mm256_cmp_ps(magnitudes, _mm256_set1_ps(BFLOAT16_OVERFLOW), _CMP_NLT_UQ)))
            break;
        _mm_storeu_si128((void *)(out + done * sizeof(uint16_t)), round_to_bfloat16(singles));
    }
    return done;
}

/* Loading and averaging bfloat16 are so common that each gets a loop of its own. */
TSLI_AVX static uint64_t convert(tsl_dtype from, const float *decoded, const char *values,
                                 tsl_dtype to, char *out, size_t count)
{
    if (from == TSL_DTYPE_BFLOAT16 && to == TSL_DTYPE_FLOAT32)
        return convert_any(TSL_DTYPE_BFLOAT16, NULL, values, TSL_DTYPE_FLOAT32, out, count);
    const size_t done = from == TSL_DTYPE_FLOAT64 && to == TSL_DTYPE_BFLOAT16
                            ? narrow_ordinary_doubles(values, out, count)
                            : 0;
    return convert_any(from, decoded, values + done * tsl_dtype_size(from), to,
                       out + done * tsl_dtype_size(to), count - done);
}

size_t tsli_cast_vectors(tsl_dtype from, const void *values, tsl_dtype to, void *out, size_t count,
                         uint64_t *overflows)
{
    const bool needs_table = tsl_dtype_size(from) == 1;
    if (from == to || tsl_dtype_kind(from) != TSL_KIND_FLOAT ||
        tsl_dtype_kind(to) != TSL_KIND_FLOAT || count < (needs_table ? CODES : LANES) ||
        !tsli_has_vectors())
        return 0;
    float decoded[CODES];
    for (uint32_t code = 0; needs_table && code < CODES; code++)
        decoded[code] = (float)tsli_minifloat_decode(tsli_minifloat_of(from), code);
    count -= count % LANES;
    *overflows += convert(from, needs_table ? decoded : NULL, values, to, out, count);
    return count;
}

#else

size_t tsli_cast_vectors(tsl_dtype from, const void *values, tsl_dtype to, void *out, size_t count,
                         uint64_t *overflows)
{
    (void)from, (void)values, (void)to, (void)out, (void)count, (void)overflows;
    return 0;
}

#endif

/** @file
 * Spans: borrowed, read-only runs of elements.
 */
#ifndef TENSORSLICE_SPAN_H
#define TENSORSLICE_SPAN_H

#include <tensorslice/dtype.h>

TSL_BEGIN_DECLS

/**
 * `size` elements at `data`, passed by value; it must not outlive them. Make one with an
 * initializer: `(tsl_span){TSL_DTYPE_INT32, values, 3}`.
 */
typedef struct tsl_span {
    tsl_dtype dtype;
    const void *data;
    size_t size;
} tsl_span;

/**
 * Makes the span from @p begin up to @p end.
 * @retval TSL_ERR_RANGE  @p end is before @p begin, or not a whole number of elements after it.
 */
TSL_API tsl_status tsl_span_between(tsl_dtype dtype, const void *begin, const void *end,
                                    tsl_span *out, tsl_error *err);

/** Returns the address just past the last element. */
TSL_API const void *tsl_span_end(tsl_span span);

/**
 * Copies element @p index to @p value, which has room for one. The front is element 0.
 * @retval TSL_ERR_RANGE  There is no such element.
 */
TSL_API tsl_status tsl_span_at(tsl_span span, size_t index, void *value, tsl_error *err);

/**
 * Copies the last element to @p value.
 * @retval TSL_ERR_RANGE  The span is empty.
 */
TSL_API tsl_status tsl_span_back(tsl_span span, void *value, tsl_error *err);

/** As the count of tsl_span_slice(): all the elements that remain. */
#define TSL_SPAN_REST SIZE_MAX

/**
 * Gives @p count elements from @p start.
 * @retval TSL_ERR_RANGE  They pass the end; nothing is clamped.
 */
TSL_API tsl_status tsl_span_slice(tsl_span span, size_t start, size_t count, tsl_span *out,
                                  tsl_error *err);

/** Tells whether dtypes, sizes and all values are equal. NaN is unequal to itself; -0 equals 0. */
TSL_API bool tsl_span_equal(tsl_span a, tsl_span b);

/**
 * Writes a span as `[1, 2, 3]`, each element as tsl_value_format() does.
 * @return The length of the whole text. As in snprintf(), at most @p capacity bytes are written.
 */
TSL_API size_t tsl_span_format(tsl_span span, char *text, size_t capacity);

/**
 * Writes one element as text, whatever the locale. A float has the fewest digits that read back as
 * the same value of its dtype (of float32, for floats of 8 bits and fewer), as in `1`, `-0`, `0.25`
 * and `1e-05`, or is `nan`, `inf` or `-inf`. A complex number is `1+2j`, and a bool `true` or
 * `false`. A string is in double quotes, with control bytes and invalid UTF-8 as `\xHH`, and a
 * backslash before a quote or a backslash.
 * @return As tsl_span_format().
 */
TSL_API size_t tsl_value_format(tsl_dtype dtype, const void *value, char *text, size_t capacity);

/**
 * Converts numbers or bools to @p dtype, into @p out, which has room for them and does not overlap
 * them. Floats round to nearest even, and become integers by truncation, as in NumPy. An
 * integer that does not fit wraps round; NaN and floats beyond 64-bit integers become 0.
 * @param overflows  Unless NULL, receives the number of values that @p dtype could not hold: those
 *                   out of its range, and those that lost an imaginary part.
 * @retval TSL_ERR_UNSUPPORTED  One of the dtypes is string or variant.
 */
TSL_API tsl_status tsl_span_cast(tsl_span span, tsl_dtype dtype, void *out, uint64_t *overflows,
                                 tsl_error *err);

TSL_END_DECLS

#endif

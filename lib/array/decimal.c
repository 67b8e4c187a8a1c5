/* The value and the two ends of its rounding interval are scaled, exactly, to 64-bit integers in
 * one decimal unit. The unit then grows tenfold for as long as the interval holds a multiple. */
#include "array/decimal.h"

#include <math.h>

#include "base/checked.h"

#define LOG10_OF_2 0.30102999566398120

/* The largest number met, 2^55 * 5^325, has 810 bits. */
enum { LIMB_BITS = 32, MOST_LIMBS = 28, FIVES_PER_LIMB = 13, TWOS_PER_LIMB = 31 };

typedef struct big {
    int count;
    uint32_t limbs[MOST_LIMBS];
} big;

static void multiply(big *number, uint32_t factor)
{
    uint64_t carry = 0;
    for (int i = 0; i < number->count; i++) {
        carry += (uint64_t)number->limbs[i] * factor;
        number->limbs[i] = (uint32_t)carry;
        carry >>= LIMB_BITS;
    }
    if (carry > 0)
        number->limbs[number->count++] = (uint32_t)carry;
}

/* Returns whether there was no remainder. */
static bool divide(big *number, uint32_t divisor)
{
    uint64_t rest = 0;
    for (int i = number->count - 1; i >= 0; i--) {
        rest = rest << LIMB_BITS | number->limbs[i];
        number->limbs[i] = (uint32_t)(rest / divisor);
        rest %= divisor;
    }
    if (number->count > 2 && number->limbs[number->count - 1] == 0)
        number->count--;
    return rest == 0;
}

static uint32_t power_of_five(int exponent)
{
    uint32_t power = 1;
    while (exponent-- > 0)
        power *= 5;
    return power;
}

/* The whole part of n * 2^twos * 5^fives, which fits 64 bits, and whether that is all of it. */
static uint64_t scale(uint64_t n, int twos, int fives, bool *exact)
{
    big number = {2, {(uint32_t)n, (uint32_t)(n >> LIMB_BITS)}};
    for (int left = fives; left > 0; left -= FIVES_PER_LIMB)
        multiply(&number, power_of_five(TSLI_MIN(left, FIVES_PER_LIMB)));
    for (int left = twos; left > 0; left -= TWOS_PER_LIMB)
        multiply(&number, 1U << TSLI_MIN(left, TWOS_PER_LIMB));

    *exact = true;
    for (int left = -fives; left > 0; left -= FIVES_PER_LIMB)
        *exact &= divide(&number, power_of_five(TSLI_MIN(left, FIVES_PER_LIMB)));
    for (int left = -twos; left > 0; left -= TWOS_PER_LIMB)
        *exact &= divide(&number, 1U << TSLI_MIN(left, TWOS_PER_LIMB));
    return (uint64_t)number.limbs[1] << LIMB_BITS | number.limbs[0];
}

tsli_decimal tsli_shortest_decimal(double value, int precision, int min_exponent)
{
    int top;
    bool gap_below_is_half = frexp(value, &top) == 0.5 && top > min_exponent;
    /* Count in quarters of the gap to the next float, which makes both ends whole numbers. */
    int twos = TSLI_MAX(top, min_exponent) - precision - 2;
    uint64_t quarters = (uint64_t)ldexp(value, -twos);
    bool ends_read_back = quarters / 4 % 2 == 0; /* A tie goes to the even neighbour. */

    /* A quarter is 10 to 100 of these units, so at least one digit is dropped below. */
    int tens = (int)floor(twos * LOG10_OF_2) - 1;
    bool exact;
    uint64_t low = scale(quarters - (gap_below_is_half ? 1 : 2), twos - tens, -tens, &exact);
    low += !(exact && ends_read_back);
    uint64_t high = scale(quarters + 2, twos - tens, -tens, &exact);
    high -= exact && !ends_read_back;
    uint64_t digits = scale(quarters, twos - tens, -tens, &exact);

    uint64_t dropped = 0;
    for (; (low + 9) / 10 <= high / 10 && digits >= 10; tens++) {
        exact &= dropped == 0;
        dropped = digits % 10;
        digits /= 10;
        low = (low + 9) / 10;
        high /= 10;
    }
    digits += dropped > 5 || (dropped == 5 && (!exact || digits % 2 == 1));
    digits = TSLI_MIN(TSLI_MAX(digits, low), high);
    return digits == 10 ? (tsli_decimal){1, tens + 1} : (tsli_decimal){digits, tens};
}

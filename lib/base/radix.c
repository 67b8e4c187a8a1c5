/* A radix sort: one pass for each byte in which the keys differ, from the lowest up. */
#include "base/radix.h"

#include <stdbool.h>

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

static size_t digit_of(int64_t key, int shift)
{
    return (size_t)(key >> shift) & (DIGITS - 1);
}

static void sort_by_digit(const tsli_keyed *items, size_t count, int shift, tsli_keyed *out)
{
    size_t starts[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[digit_of(items[i].key, shift) + 1]++;
    for (int digit = 1; digit < DIGITS; digit++)
        starts[digit] += starts[digit - 1];
    for (size_t i = 0; i < count; i++)
        out[starts[digit_of(items[i].key, shift)]++] = items[i];
}

tsli_keyed *tsli_radix_sort(tsli_keyed *items, tsli_keyed *spare, size_t count)
{
    int64_t differing_bits = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++) {
        differing_bits |= items[i - 1].key ^ items[i].key;
        is_sorted &= items[i - 1].key <= items[i].key;
    }
    for (int shift = 0; !is_sorted && shift < 64; shift += DIGIT_BITS) {
        if (digit_of(differing_bits, shift) == 0)
            continue;
        sort_by_digit(items, count, shift, spare);
        tsli_keyed *sorted = spare;
        spare = items;
        items = sorted;
    }
    return items;
}

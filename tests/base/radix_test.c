/* The radix sort, with qsort() as the judge. */
#include "base/radix.h"

#include "base/checked.h"
#include "support/support.h"

static int compare(const void *left, const void *right)
{
    const tsli_keyed *a = left, *b = right;
    return a->key != b->key ? TSLI_COMPARE(a->key, b->key) : TSLI_COMPARE(a->item, b->item);
}

Test(radix, sorts_by_any_bytes_of_the_key_and_keeps_equal_keys_in_order)
{
    enum { COUNT = 1000 };
    static const int64_t masks[] = {0, 3, 0x1ff, 0x10000ff0000, INT64_MAX};
    static tsli_keyed items[COUNT], spare[COUNT], want[COUNT];
    uint64_t seed = 1;
    for (size_t m = 0; m < COUNT_OF(masks); m++) {
        for (int64_t i = 0; i < COUNT; i++)
            want[i] = items[i] = (tsli_keyed){(int64_t)(random_bits(&seed) >> 1) & masks[m], i};
        qsort(want, COUNT, sizeof *want, compare);
        cr_expect_arr_eq(tsli_radix_sort(items, spare, COUNT), want, sizeof want, "mask %zu", m);
    }
}

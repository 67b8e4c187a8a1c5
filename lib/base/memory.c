#include "base/memory.h"

#include <string.h>
#include <sys/mman.h>

#include "base/checked.h"
#include "base/error.h"

#define HUGE_PAGE ((size_t)(2 * TSLI_MIB))

void *tsli_alloc_items(size_t count, size_t item_size)
{
    size_t size;
    if (tsli_mul_overflows(count, item_size, &size) || size > PTRDIFF_MAX)
        return NULL;
    return calloc(1, TSLI_MAX(size, 1));
}

void *tsli_alloc_values(uint64_t size)
{
    if (size > PTRDIFF_MAX - HUGE_PAGE)
        return NULL;
    if (size < HUGE_PAGE)
        return malloc(TSLI_MAX((size_t)size, 1));

    void *values;
    if (posix_memalign(&values, HUGE_PAGE, (size_t)size) != 0)
        return NULL;
#ifdef MADV_HUGEPAGE
    /* Faulting in small pages takes longer than reading the file does. Only a hint. */
    (void)madvise(values, (size_t)size, MADV_HUGEPAGE);
#endif
    return values;
}

tsl_status tsli_grow(void *items, size_t *capacity, size_t needed, size_t item_size, tsl_error *err)
{
    if (needed <= *capacity)
        return TSL_SUCCESS;
    size_t count = TSLI_MAX(needed, TSLI_MAX(2 * *capacity, 8));
    size_t size;
    if (tsli_mul_overflows(count, item_size, &size) || size > PTRDIFF_MAX)
        return tsli_no_memory(err);

    void *block;
    memcpy(&block, items, sizeof block);
    block = realloc(block, size);
    if (!block)
        return tsli_no_memory(err);
    memcpy(items, &block, sizeof block);
    *capacity = count;
    return TSL_SUCCESS;
}

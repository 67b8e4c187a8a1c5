#include "catalog/shares.h"

#include "base/checked.h"
#include "base/memory.h"

static int compare_shares(const void *left, const void *right)
{
    tsli_share a = (*(const tsl_reader *const *)left)->share;
    tsli_share b = (*(const tsl_reader *const *)right)->share;
    return a.count != b.count ? TSLI_COMPARE(a.count, b.count) : TSLI_COMPARE(a.index, b.index);
}

static tsl_status check_sorted(const tsl_reader *const *sorted, size_t count, tsl_error *err)
{
    for (size_t at = 0; at < count;) {
        const tsl_reader *first = sorted[at];
        uint64_t wanted = 0;
        for (; at < count && sorted[at]->share.count == first->share.count; at++)
            wanted += sorted[at]->share.index == wanted;
        if (wanted < first->share.count)
            return tsli_fail(err, TSL_ERR_INCOMPLETE,
                             "%s is one of %" PRIu64 " shares, and part-%" PRIu64
                             " is not among the inputs; add it, or go on without it (--allow-gaps)",
                             first->path, first->share.count, wanted);
    }
    return TSL_SUCCESS;
}

tsl_status tsli_shares_check(const tsl_reader *const *sources, size_t count, tsl_error *err)
{
    const tsl_reader **sorted = tsli_alloc_items(count, sizeof(tsl_reader *));
    if (!sorted)
        return tsli_no_memory(err);
    for (size_t i = 0; i < count; i++)
        sorted[i] = sources[i];
    qsort(sorted, count, sizeof(tsl_reader *), compare_shares);
    tsl_status status = check_sorted(sorted, count, err);
    free(sorted);
    return status;
}

#include "report/entries.h"

#include <string.h>

#include "array/entries.h"
#include "base/checked.h"

/* A load may bring along entries that lie in the tensor's gaps. */
static tsl_status drop_strays(tsli_entry_list *entries, const tsli_boxes *boxes, tsl_error *err)
{
    size_t row = (size_t)entries->rank * sizeof(int64_t);
    size_t width = entries->width;
    char *indices = tsli_arena_items(&entries->kept, entries->count, row);
    char *values = tsli_arena_items(&entries->kept, entries->count, width);
    if (!indices || !values)
        return tsli_no_memory(err);
    size_t kept = 0;
    for (size_t i = 0; i < entries->count; i++) {
        if (!tsli_boxes_find(boxes, tsli_entry_index(entries, i), NULL))
            continue;
        memcpy(indices + kept * row, tsli_entry_index(entries, i), row);
        memcpy(values + kept * width, entries->values + i * width, width);
        kept++;
    }
    entries->count = kept;
    entries->indices = (const void *)indices;
    entries->values = values;
    return TSL_SUCCESS;
}

tsl_status tsli_entries_load(const tsl_tensor *tensor, tsli_scan *scan, tsli_entry_list *out,
                             tsl_error *err)
{
    tsl_extent whole[TSL_MAX_RANK];
    tsli_box_whole(tensor->rank, tensor->shape, whole);
    tsl_status status = tsli_entry_list_load(tensor, whole, scan, out, err);
    if (status != TSL_SUCCESS)
        return tsli_in_tensor(err, status, tensor);
    return tsli_tensor_is_whole(tensor) ? TSL_SUCCESS : drop_strays(out, tensor->boxes, err);
}

static bool has_entry(const tsli_entry_list *entries, const int64_t *at)
{
    size_t low = 0;
    size_t high = entries->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int order = tsli_index_compare(entries->rank, tsli_entry_index(entries, middle), at);
        if (order == 0)
            return true;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return false;
}

typedef struct default_search {
    const tsli_entry_list *lists;
    size_t count;
    tsli_place *first;
} default_search;

/* Each step passes an entry, so all regions together take no more steps than there are entries. */
static tsl_status search_region(void *context, const tsli_axis *axes, tsl_error *err)
{
    (void)err;
    const default_search *search = context;
    int rank = search->lists->rank;
    int64_t size = tsli_axes_count(rank, axes);
    for (int64_t ordinal = 0; ordinal < size; ordinal++) {
        int64_t at[TSL_MAX_RANK];
        tsli_coordinates_of(rank, axes, ordinal, at);
        bool taken = false;
        for (size_t i = 0; i < search->count && !taken; i++)
            taken = has_entry(&search->lists[i], at);
        if (!taken) {
            tsli_place_keep_first(search->first, rank, at);
            break;
        }
    }
    return TSL_SUCCESS;
}

tsl_status tsli_entries_first_default(const tsl_tensor *tensor, const tsli_entry_list *lists,
                                      size_t count, tsli_place *out, tsl_error *err)
{
    default_search search = {lists, count, out};
    out->found = false;
    return tsli_regions_each(tensor, search_region, &search, err);
}

/* Entries are appended as they come, and sorted once at the end if they were out of order. */
#include "array/entries.h"

#include "array/cast.h"
#include "array/handle.h"
#include "array/value.h"
#include "base/bytes.h"
#include "base/checked.h"
#include "base/memory.h"
#include "base/radix.h"

tsl_status tsli_entry_outside(int rank, const int64_t *shape, const int64_t *index, tsl_error *err)
{
    return tsli_fail(err, TSL_ERR_RANGE, "the entry at %s is outside shape %s",
                     tsli_shape_phrase(rank, index).text, tsli_shape_phrase(rank, shape).text);
}

tsl_status tsli_entry_repeated(int rank, const int64_t *index, tsl_error *err)
{
    return tsli_fail(err, TSL_ERR_CONFLICT, "two entries have the coordinates %s",
                     tsli_shape_phrase(rank, index).text);
}

static size_t index_bytes(const tsli_entries *entries)
{
    return (size_t)entries->rank * sizeof(int64_t);
}

static tsl_status reserve(tsli_buffer *buffer, uint64_t count, size_t item_size, tsl_error *err)
{
    uint64_t size;
    if (tsli_mul_overflows(count, item_size, &size) || size > PTRDIFF_MAX)
        return tsli_fail(err, TSL_ERR_LIMIT, "there are too many entries: their size overflows");
    return buffer->data && size <= buffer->size ? TSL_SUCCESS
                                                : tsli_buffer_resize(buffer, size, err);
}

tsl_status tsli_entries_reserve(tsli_entries *entries, uint64_t count, tsl_error *err)
{
    tsl_status status = reserve(&entries->indices, count, index_bytes(entries), err);
    if (status != TSL_SUCCESS)
        return status;
    entries->width = tsl_dtype_size(entries->dtype);
    return reserve(&entries->values, count, entries->width, err);
}

/* Takes copies of the bytes of the strings from entry `first` on. */
static tsl_status keep_strings(tsli_entries *entries, size_t first, tsl_error *err)
{
    tsl_string *strings = tsli_entries_value(entries, first);
    const size_t count = entries->count - first;
    for (size_t i = 0; i < count; i++)
        entries->string_bytes += strings[i].size;
    return tsli_values_keep(entries->dtype, strings, count, &entries->strings, err);
}

tsl_status tsli_entries_append(tsli_entries *entries, const int64_t *index, const void *value,
                               tsl_error *err)
{
    const size_t entry = entries->count;
    if (entry * entries->width >= entries->values.size) {
        const tsl_status status = tsli_entries_reserve(entries, entry + entry / 8 + 1, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    int64_t *kept = (int64_t *)tsli_entries_index(entries, entry);
    for (int axis = 0; axis < entries->rank; axis++)
        kept[axis] = index[axis];
    tsli_copy_small(tsli_entries_value(entries, entries->count++), value, entries->width);
    return entries->dtype == TSL_DTYPE_STRING ? keep_strings(entries, entry, err) : TSL_SUCCESS;
}

tsl_status tsli_entries_add(tsli_entries *entries, const int64_t *index, const void *value,
                            tsl_error *err)
{
    const tsl_status status = tsli_entry_check(entries->rank, entries->shape, index, err);
    return status == TSL_SUCCESS ? tsli_entries_append(entries, index, value, err) : status;
}

tsl_status tsli_entries_append_all(tsli_entries *entries, const tsli_entries *more, tsl_error *err)
{
    const size_t first = entries->count;
    const tsl_status status = tsli_entries_reserve(entries, first + more->count, err);
    if (status != TSL_SUCCESS)
        return status;
    tsli_copy_bytes((void *)tsli_entries_index(entries, first), more->indices.data,
                    more->count * index_bytes(entries));
    tsli_copy_bytes(tsli_entries_value(entries, first), more->values.data,
                    more->count * entries->width);
    entries->count += more->count;
    return entries->dtype == TSL_DTYPE_STRING ? keep_strings(entries, first, err) : TSL_SUCCESS;
}

void tsli_entries_move(tsli_entries *entries, size_t from, size_t to)
{
    if (from == to)
        return;
    tsli_copy_small((void *)tsli_entries_index(entries, to), tsli_entries_index(entries, from),
                    index_bytes(entries));
    tsli_copy_small(tsli_entries_value(entries, to), tsli_entries_value(entries, from),
                    entries->width);
}

/* The first entry that does not come after the one before it, or else the count. */
static size_t first_out_of_order(const tsli_entries *entries)
{
    for (size_t i = 1; i < entries->count; i++) {
        if (tsli_index_compare(entries->rank, tsli_entries_index(entries, i - 1),
                               tsli_entries_index(entries, i)) >= 0)
            return i;
    }
    return entries->count;
}

/* Sorts by the last axis first, since each sort keeps the order of the one before among equals. */
static const tsli_keyed *find_order(const tsli_entries *entries, tsli_keyed *room)
{
    const size_t count = entries->count;
    tsli_keyed *order = room;
    for (size_t i = 0; i < count; i++)
        order[i].item = (int64_t)i;
    for (int axis = entries->rank - 1; axis >= 0; axis--) {
        for (size_t i = 0; i < count; i++)
            order[i].key = tsli_entries_index(entries, (size_t)order[i].item)[axis];
        order = tsli_radix_sort(order, order == room ? room + count : room, count);
    }
    return order;
}

static tsl_status reorder(tsli_buffer *items, size_t item_size, const tsli_keyed *order,
                          size_t count, tsl_error *err)
{
    tsli_buffer sorted = {0};
    tsl_status status = tsli_buffer_resize(&sorted, count * item_size, err);
    if (status != TSL_SUCCESS)
        return status;
    for (size_t i = 0; i < count; i++)
        tsli_copy_small(sorted.data + i * item_size,
                        items->data + (size_t)order[i].item * item_size, item_size);
    tsli_buffer_clear(items);
    *items = sorted;
    return TSL_SUCCESS;
}

tsl_status tsli_entries_sort(tsli_entries *entries, tsl_error *err)
{
    size_t count = entries->count;
    if (first_out_of_order(entries) == count)
        return TSL_SUCCESS;
    tsli_keyed *room = tsli_alloc_items(count, 2 * sizeof *room);
    if (!room)
        return tsli_no_memory(err);
    const tsli_keyed *order = find_order(entries, room);
    tsl_status status = reorder(&entries->indices, index_bytes(entries), order, count, err);
    if (status == TSL_SUCCESS)
        status = reorder(&entries->values, tsl_dtype_size(entries->dtype), order, count, err);
    free(room);
    return status;
}

void tsli_value_add(tsl_dtype dtype, void *sum, const void *value)
{
    size_t width = tsl_dtype_size(dtype);
    if (dtype == TSL_DTYPE_FLOAT32 || dtype == TSL_DTYPE_COMPLEX64) {
        for (size_t i = 0; i < width / sizeof(float); i++)
            ((float *)sum)[i] += ((const float *)value)[i];
    } else if (dtype == TSL_DTYPE_FLOAT64 || dtype == TSL_DTYPE_COMPLEX128) {
        for (size_t i = 0; i < width / sizeof(double); i++)
            ((double *)sum)[i] += ((const double *)value)[i];
    } else if (tsl_dtype_kind(dtype) == TSL_KIND_FLOAT) {
        const double total = tsli_float_value(dtype, sum) + tsli_float_value(dtype, value);
        tsli_cast(TSL_DTYPE_FLOAT64, &total, dtype, sum, 1);
    } else {
        uint64_t a = 0;
        uint64_t b = 0;
        memcpy(&a, sum, width);
        memcpy(&b, value, width);
        a = dtype == TSL_DTYPE_BOOL ? a | b : a + b;
        memcpy(sum, &a, width);
    }
}

tsl_status tsli_entries_add_up(tsli_entries *entries, tsl_error *err)
{
    const tsl_status status = tsli_entries_sort(entries, err);
    if (status != TSL_SUCCESS || entries->count == 0)
        return status;
    size_t last = 0;
    for (size_t i = 1; i < entries->count; i++) {
        if (tsli_index_compare(entries->rank, tsli_entries_index(entries, last),
                               tsli_entries_index(entries, i)) == 0)
            tsli_value_add(entries->dtype, tsli_entries_value(entries, last),
                           tsli_entries_value(entries, i));
        else
            tsli_entries_move(entries, i, ++last);
    }
    entries->count = last + 1;
    return TSL_SUCCESS;
}

static tsl_status move_to_array(tsli_buffer *buffer, tsl_dtype dtype, int rank,
                                const int64_t *shape, tsl_array **out, tsl_error *err)
{
    tsl_status status =
        tsli_array_borrow(dtype, rank, shape, buffer->data, free, buffer->data, out, err);
    if (status == TSL_SUCCESS)
        *buffer = (tsli_buffer){0};
    return status;
}

tsl_status tsli_entries_finish(tsli_entries *entries, const void *default_value, tsl_array **out,
                               tsl_error *err)
{
    *out = NULL;
    tsl_status status = tsli_entries_sort(entries, err);
    if (status != TSL_SUCCESS)
        return status;
    /* After sorting, only an entry that equals the one before it can be out of order. */
    const size_t repeated = first_out_of_order(entries);
    if (repeated < entries->count)
        return tsli_entry_repeated(entries->rank, tsli_entries_index(entries, repeated), err);

    const tsli_value zero = {0};
    const int64_t shape[] = {(int64_t)entries->count, entries->rank};
    tsli_coo coo = {0};
    status = tsl_array_scalar(entries->dtype, default_value ? default_value : &zero,
                              &coo.default_value, err);
    if (status != TSL_SUCCESS)
        goto done;
    status = move_to_array(&entries->indices, TSL_DTYPE_INT64, 2, shape, &coo.indices, err);
    if (status != TSL_SUCCESS)
        goto done;
    status = move_to_array(&entries->values, entries->dtype, 1, shape, &coo.values, err);
    if (status != TSL_SUCCESS)
        goto done;
    *tsli_array_strings(coo.values) = entries->strings;
    entries->strings = (tsli_arena){0};
    status = tsli_handle_of_coo(entries->rank, entries->shape, &coo, NULL, out, err);
done:
    tsli_coo_clear(&coo);
    return status;
}

void tsli_entries_reset(tsli_entries *entries)
{
    tsli_arena_reset(&entries->strings);
    entries->count = 0;
    entries->string_bytes = 0;
}

void tsli_entries_clear(tsli_entries *entries)
{
    tsli_buffer_clear(&entries->indices);
    tsli_buffer_clear(&entries->values);
    tsli_arena_clear(&entries->strings);
    tsli_entries_reset(entries);
}

/* Recognizes TensorFlow's hash tables, sorts their keys, and searches buckets as it does. */
#include "tf_graph/hash_table.h"

#include <stdio.h>

#include "base/checked.h"
#include "base/memory.h"
#include "base/text.h"
#include "feed/feed.h"
#include "tf_graph/key.h"

/* Recognizing tables */

/* What an object-based checkpoint puts between a table's path and the ending of each half. */
#define TABLE_ATTRIBUTE "/.ATTRIBUTES/table"

tsl_status tsli_hash_table_halves(const tsl_reader *reader, tsl_string name, tsli_hash_table *out,
                                  tsl_error *err)
{
    *out = (tsli_hash_table){0};
    bool is_keys = tsli_string_ends_with(name, TSLI_KEYS_ENDING);
    if (!is_keys && !tsli_string_ends_with(name, TSLI_VALUES_ENDING))
        return TSL_SUCCESS;
    tsl_string stem = {name.data,
                       name.size - strlen(is_keys ? TSLI_KEYS_ENDING : TSLI_VALUES_ENDING)};
    tsli_buffer other_name = {0};
    tsl_status status =
        tsli_name_join(&other_name, stem, is_keys ? TSLI_VALUES_ENDING : TSLI_KEYS_ENDING,
                       tsli_string_of(""), err);
    if (status != TSL_SUCCESS)
        return status;
    const tsl_tensor *named = tsl_reader_find(reader, name);
    const tsl_tensor *other = tsl_reader_find(reader, tsli_buffer_string(&other_name));
    tsli_buffer_clear(&other_name);
    *out = is_keys ? (tsli_hash_table){named, other} : (tsli_hash_table){other, named};
    return TSL_SUCCESS;
}

bool tsli_is_hash_table(tsli_hash_table table)
{
    const tsl_tensor *keys = table.keys;
    if (!keys || !table.values || table.values->rank == 0)
        return false;
    bool has_key_dtype = keys->dtype == TSL_DTYPE_INT32 || keys->dtype == TSL_DTYPE_INT64 ||
                         keys->dtype == TSL_DTYPE_STRING;
    bool has_key_shape = keys->rank == 1 || (keys->rank == 2 && keys->shape[1] > 0);
    return has_key_dtype && has_key_shape && keys->shape[0] == table.values->shape[0];
}

tsl_status tsli_hash_table_find(const tsl_reader *reader, const tsl_tensor *half,
                                tsli_hash_table *out, tsl_error *err)
{
    tsl_status status = tsli_hash_table_halves(reader, half->name, out, err);
    if (!tsli_is_hash_table(*out))
        *out = (tsli_hash_table){0};
    return status;
}

tsl_status tsli_hash_table_refuse(tsli_hash_table table, tsl_error *err)
{
    const tsl_tensor *keys = table.keys;
    const tsl_tensor *values = table.values;
    const tsl_tensor *half = keys ? keys : values;
    if (!keys || !values)
        return tsli_fail(err, TSL_ERR_MISMATCH, "%s has tensor %s without the %s of its hash table",
                         half->reader->path, tsli_quote(half->name).text, keys ? "values" : "keys");
    return tsli_fail(err, TSL_ERR_MISMATCH,
                     "tensor %s in %s is %s %s and its values are %s, but a hash table has a row "
                     "of values for each key, which is an int32, an int64 or a string",
                     tsli_quote(keys->name).text, keys->reader->path, tsl_dtype_name(keys->dtype),
                     tsli_shape_phrase(keys->rank, keys->shape).text,
                     tsli_shape_phrase(values->rank, values->shape).text);
}

static tsl_string without_ending(tsl_string name, const char *ending)
{
    if (tsli_string_ends_with(name, ending))
        name.size -= strlen(ending);
    return name;
}

tsl_string tsli_hash_table_name(tsli_hash_table table)
{
    return without_ending(without_ending(table.keys->name, TSLI_KEYS_ENDING), TABLE_ATTRIBUTE);
}

/* The listing shows only the halves, so the message names a table as it is to be typed. */
static tsl_status fail_for_name(const tsl_reader *reader, const char *name, tsl_error *err)
{
    const tsli_phrase wanted = tsli_quote(tsli_string_of(name));
    for (size_t i = 0; i < reader->count; i++) {
        tsli_hash_table other;
        tsl_status status = tsli_hash_table_find(reader, &reader->tensors[i], &other, err);
        if (status != TSL_SUCCESS)
            return status;
        if (other.keys)
            return tsli_fail(err, TSL_ERR_NOT_FOUND, "%s has no hash table %s, but it has %s",
                             reader->path, wanted.text,
                             tsli_quote(tsli_hash_table_name(other)).text);
    }
    return tsli_fail(err, TSL_ERR_NOT_FOUND,
                     "%s has no hash table %s, nor any two tensors NAME" TSLI_KEYS_ENDING
                     " and NAME" TSLI_VALUES_ENDING " that make one",
                     reader->path, wanted.text);
}

tsl_status tsli_hash_table_named(const tsl_reader *reader, const char *name, tsli_hash_table *out,
                                 tsl_error *err)
{
    static const char *const endings[] = {TSLI_KEYS_ENDING, TABLE_ATTRIBUTE TSLI_KEYS_ENDING, ""};
    tsli_hash_table broken = {0};
    for (size_t i = 0; i < TSLI_COUNT_OF(endings); i++) {
        tsli_buffer half = {0};
        tsl_status status =
            tsli_name_join(&half, tsli_string_of(name), endings[i], tsli_string_of(""), err);
        if (status == TSL_SUCCESS)
            status = tsli_hash_table_halves(reader, tsli_buffer_string(&half), out, err);
        tsli_buffer_clear(&half);
        if (status != TSL_SUCCESS || tsli_is_hash_table(*out))
            return status;
        if (out->keys || out->values)
            broken = *out;
    }
    return broken.keys || broken.values ? tsli_hash_table_refuse(broken, err)
                                        : fail_for_name(reader, name, err);
}

/* The keys of one table, in memory and sorted */

static const void *element_at(const tsli_keys *keys, int64_t row, size_t column)
{
    return keys->data + ((size_t)row * keys->length + column) * keys->width;
}

static tsl_string string_at(const tsli_keys *keys, int64_t row, size_t column)
{
    return *(const tsl_string *)element_at(keys, row, column);
}

static int64_t integer_at(const tsli_keys *keys, int64_t row, size_t column)
{
    const void *element = element_at(keys, row, column);
    return keys->tensor->dtype == TSL_DTYPE_INT32 ? *(const int32_t *)element
                                                  : *(const int64_t *)element;
}

int64_t tsli_keys_integer(const tsli_keys *keys, int64_t row)
{
    return integer_at(keys, row, 0);
}

int tsli_keys_compare(const tsli_keys *a, int64_t a_row, const tsli_keys *b, int64_t b_row)
{
    for (size_t i = 0; i < a->length; i++) {
        int order = a->tensor->dtype == TSL_DTYPE_STRING
                        ? tsli_string_compare(string_at(a, a_row, i), string_at(b, b_row, i))
                        : TSLI_COMPARE(integer_at(a, a_row, i), integer_at(b, b_row, i));
        if (order != 0)
            return order;
    }
    return 0;
}

static int compare_rows(const void *left, const void *right, void *keys)
{
    const int64_t a = *(const int64_t *)left;
    const int64_t b = *(const int64_t *)right;
    const int order = tsli_keys_compare(keys, a, keys, b);
    return order != 0 ? order : TSLI_COMPARE(a, b);
}

/* Sorts words by their upper halves, stably. tsli_radix_sort() would take twice the memory. */
static void sort_words(uint64_t *words, uint64_t *spare, size_t count)
{
    for (int shift = 32; shift < 64; shift += 8) {
        size_t starts[257] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(words[i] >> shift & 255) + 1]++;
        for (int digit = 1; digit < 256; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            spare[starts[words[i] >> shift & 255]++] = words[i];
        uint64_t *sorted = spare; /* The passes are even in number, so they end in `words`. */
        spare = words;
        words = sorted;
    }
}

/*
 * Comparing rows misses the cache at every step. So each row is packed under the leading 32 bits
 * of its key for a radix sort, and only those rows that share these bits are then compared.
 */
static tsl_status sort_integers(tsli_keys *keys, tsl_error *err)
{
    int64_t least = INT64_MAX;
    int64_t most = INT64_MIN;
    for (int64_t row = 0; row < (int64_t)keys->count; row++) {
        least = TSLI_MIN(least, integer_at(keys, row, 0));
        most = TSLI_MAX(most, integer_at(keys, row, 0));
    }
    int dropped_bits = 0;
    while (((uint64_t)most - (uint64_t)least) >> dropped_bits > UINT32_MAX)
        dropped_bits++;
    uint64_t *words = (uint64_t *)keys->sorted;
    for (size_t row = 0; row < keys->count; row++) {
        const uint64_t distance = (uint64_t)integer_at(keys, (int64_t)row, 0) - (uint64_t)least;
        words[row] = distance >> dropped_bits << 32 | row;
    }
    uint64_t *spare = tsli_alloc_values(keys->count * sizeof *spare);
    if (!spare)
        return tsli_no_memory(err);
    sort_words(words, spare, keys->count);
    free(spare);

    for (size_t first = 0, end = 0; first < keys->count; first = end) {
        const uint64_t leading = words[first] >> 32;
        for (; end < keys->count && words[end] >> 32 == leading; end++)
            words[end] &= UINT32_MAX;
        if (end - first > 1)
            qsort_r(words + first, end - first, sizeof *words, compare_rows, keys);
    }
    return TSL_SUCCESS;
}

tsl_status tsli_keys_load(const tsl_tensor *tensor, tsli_keys *keys, tsl_error *err)
{
    *keys = (tsli_keys){.tensor = tensor,
                        .count = (size_t)tensor->shape[0],
                        .length = tensor->rank > 1 ? (size_t)tensor->shape[1] : 1,
                        .width = tsl_dtype_size(tensor->dtype)};
    tsli_scan scan;
    tsli_scan_start(&scan, tensor->reader, true);
    tsl_status status = tsli_feed_read_array(tensor, NULL, &scan, &keys->array, err);
    if (status != TSL_SUCCESS)
        return status;
    keys->data = tsl_array_data(keys->array);
    keys->sorted = tsli_alloc_items(keys->count, sizeof *keys->sorted);
    if (!keys->sorted)
        return tsli_no_memory(err);
    if (tensor->dtype != TSL_DTYPE_STRING && keys->count <= UINT32_MAX)
        return sort_integers(keys, err);
    for (size_t row = 0; row < keys->count; row++)
        keys->sorted[row] = (int64_t)row;
    qsort_r(keys->sorted, keys->count, sizeof *keys->sorted, compare_rows, keys);
    return TSL_SUCCESS;
}

void tsli_keys_clear(tsli_keys *keys)
{
    tsl_array_free(keys->array);
    free(keys->sorted);
}

size_t tsli_keys_repeats(const tsli_keys *keys, size_t at)
{
    size_t end = at + 1;
    while (end < keys->count &&
           tsli_keys_compare(keys, keys->sorted[at], keys, keys->sorted[end]) == 0)
        end++;
    return end - at;
}

tsli_phrase tsli_keys_phrase(const tsli_keys *keys, int64_t row)
{
    tsli_phrase phrase;
    if (keys->length > 1)
        tsl_span_format((tsl_span){keys->tensor->dtype, element_at(keys, row, 0), keys->length},
                        phrase.text, sizeof phrase.text);
    else if (keys->tensor->dtype == TSL_DTYPE_STRING)
        phrase = tsli_quote(string_at(keys, row, 0));
    else
        snprintf(phrase.text, sizeof phrase.text, "%" PRId64, integer_at(keys, row, 0));
    return phrase;
}

/* Searching the buckets of a DenseHashTable, as TensorFlow does */

/* Searches in a real table average a few steps. This bounds the time that a crafted one takes. */
enum { MOST_MEAN_STEPS = 1000 };

bool tsli_keys_are_buckets(const tsl_tensor *tensor)
{
    int64_t rows = tensor->shape[0];
    return tensor->rank == 2 && rows >= 4 && (rows & (rows - 1)) == 0;
}

/* MurmurHash64A, with TensorFlow's seed. */
static uint64_t hash_string(tsl_string text)
{
    const uint64_t multiplier = 0xc6a4a7935bd1e995;
    uint64_t hash = 0xdecafcaffe ^ (text.size * multiplier);
    for (size_t at = 0; at < text.size; at += 8) {
        size_t size = TSLI_MIN(text.size - at, 8);
        uint64_t word = 0;
        for (size_t i = 0; i < size; i++)
            word |= (uint64_t)(uint8_t)text.data[at + i] << (8 * i);
        if (size == 8) {
            word *= multiplier;
            word = (word ^ (word >> 47)) * multiplier;
        }
        hash = (hash ^ word) * multiplier;
    }
    hash = (hash ^ (hash >> 47)) * multiplier;
    return hash ^ (hash >> 47);
}

static uint64_t hash_key(const tsli_keys *keys, int64_t row)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < keys->length; i++) {
        uint64_t part = keys->tensor->dtype == TSL_DTYPE_STRING
                            ? hash_string(string_at(keys, row, i))
                            : (uint64_t)integer_at(keys, row, i);
        if (keys->length == 1)
            return part;
        hash ^= part + 0x9e3779b97f4a7800 + (hash << 10) + (hash >> 4);
    }
    return hash;
}

/*
 * Follows TensorFlow's search for the key in `row`, and tells whether it meets the key in
 * `empty_row` first. Steps of 1, 2, 3 and so on visit each of a power of two of buckets once.
 */
static bool search_fails(const tsli_keys *keys, int64_t row, int64_t empty_row, uint64_t *steps)
{
    uint64_t mask = keys->count - 1;
    uint64_t bucket = hash_key(keys, row) & mask;
    for (uint64_t step = 1; bucket != (uint64_t)row; step++, ++*steps) {
        if (tsli_keys_compare(keys, (int64_t)bucket, keys, empty_row) == 0)
            return true;
        bucket = (bucket + step) & mask;
    }
    return false;
}

bool tsli_keys_search_misses_only(const tsli_keys *keys, int64_t row, int64_t empty_row)
{
    uint64_t steps = 0;
    for (int64_t other = 0; other < (int64_t)keys->count; other++) {
        if (tsli_keys_compare(keys, other, keys, empty_row) == 0)
            continue;
        if (search_fails(keys, other, empty_row, &steps) != (other == row))
            return false;
        if (steps / keys->count > MOST_MEAN_STEPS)
            return false;
    }
    return true;
}

/* Finding a reader's tensors by name. */
#include "base/checked.h"
#include "base/text.h"
#include "catalog/suggest.h"

/* Compares a name with `stem` followed by `ending`. */
static int compare_joined(tsl_string name, tsl_string stem, tsl_string ending)
{
    size_t head = TSLI_MIN(name.size, stem.size);
    int order = tsli_string_compare((tsl_string){name.data, head}, stem);
    if (order != 0)
        return order;
    return tsli_string_compare((tsl_string){name.data + head, name.size - head}, ending);
}

static const tsl_tensor *find_listed(const tsl_reader *reader, tsl_string stem, const char *ending)
{
    size_t low = 0;
    size_t high = reader->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int order = compare_joined(reader->tensors[middle].name, stem, tsli_string_of(ending));
        if (order == 0)
            return &reader->tensors[middle];
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

static const tsl_tensor *find_part(const tsl_reader *reader, tsl_string name)
{
    const char *slash = name.size > 0 ? memrchr(name.data, '/', name.size) : NULL;
    const tsl_tensor *whole =
        slash ? find_listed(reader, (tsl_string){name.data, (size_t)(slash - name.data)}, "")
              : NULL;
    const tsl_tensor *part = NULL;
    for (size_t i = 0; whole && (part = tsl_tensor_part(whole, i)); i++) {
        if (tsli_string_equal(part->name, name))
            break;
    }
    return part;
}

const tsl_tensor *tsl_reader_find(const tsl_reader *reader, tsl_string name)
{
    const tsl_tensor *tensor = find_listed(reader, name, "");
    return tensor ? tensor : find_part(reader, name);
}

tsl_status tsl_reader_lookup(const tsl_reader *reader, const char *name, const tsl_tensor **out,
                             tsl_error *err)
{
    if (out)
        *out = NULL;
    if (!reader || !name || !out)
        return tsli_null_argument(err);
    tsl_string typed = tsli_string_of(name);
    *out = tsl_reader_find(reader, typed);
    if (!*out)
        *out = find_listed(reader, typed, TSLI_VARIABLE_SUFFIX);
    if (*out)
        return TSL_SUCCESS;
    if (!err)
        return TSL_ERR_NOT_FOUND;
    if (reader->missing_shard)
        return tsli_fail(err, TSL_ERR_NOT_FOUND, "%s has no tensor %s, but %s is missing%s",
                         reader->path, tsli_quote(typed).text, reader->missing_shard,
                         tsli_suggest_names(reader, typed).text);
    return tsli_fail(err, TSL_ERR_NOT_FOUND, "%s has no tensor %s%s", reader->path,
                     tsli_quote(typed).text, tsli_suggest_names(reader, typed).text);
}

static bool mark_glob(const tsl_reader *reader, const char *glob, bool *matches)
{
    bool any = false;
    for (size_t i = 0; i < reader->count; i++) {
        tsl_string name = reader->tensors[i].name;
        tsl_string typed = tsli_name_as_typed(name);
        if (tsli_glob_matches(glob, name) ||
            (typed.size < name.size && tsli_glob_matches(glob, typed)))
            any = matches[i] = true;
    }
    return any;
}

tsl_status tsl_reader_match(const tsl_reader *reader, const char *pattern, bool *matches,
                            tsl_error *err)
{
    if (!reader || !pattern || (!matches && reader->count > 0))
        return tsli_null_argument(err);
    tsl_string typed = tsli_string_of(pattern);
    const tsl_tensor *named = find_listed(reader, typed, "");
    if (!named)
        named = find_listed(reader, typed, TSLI_VARIABLE_SUFFIX);
    if (named)
        matches[named - reader->tensors] = true;
    if (named || mark_glob(reader, pattern, matches))
        return TSL_SUCCESS;
    if (!err)
        return TSL_ERR_NOT_FOUND;
    if (find_part(reader, typed))
        return tsli_fail(err, TSL_ERR_NOT_FOUND,
                         "%s: %s is only a part of a sparse tensor; name the whole of it",
                         reader->path, tsli_quote(typed).text);
    return tsli_fail(err, TSL_ERR_NOT_FOUND, "%s has no tensor that matches %s%s", reader->path,
                     tsli_quote(typed).text, tsli_suggest_names(reader, typed).text);
}

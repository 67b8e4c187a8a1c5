/* Building a tree from the values that the JSON reader visits. */
#include "format/zarr/document.h"

#include <tensorslice/limits.h>

#include "base/text.h"

typedef struct builder {
    tsli_arena *arena;
    tsli_document **links[TSL_MAX_JSON_DEPTH + 2]; /* Where the next value of each depth goes. */
    int deepest; /* Values deeper than this lie in something that is left empty. */
    size_t count;
} builder;

static bool is_attributes(const tsli_json_value *value)
{
    /* Consolidated metadata has nodes' names as keys, but deeper than these. */
    if (value->depth == 1)
        return tsli_json_has_key(value, "attributes") ||
               tsli_json_has_key(value, "custom_metadata");
    return value->depth == 2 && tsli_string_ends_with(value->key, ".zattrs");
}

static bool keep_text(tsli_arena *arena, tsl_string text, tsl_string *out)
{
    *out = (tsl_string){text.size > 0 ? tsli_arena_text(arena, text) : "", text.size};
    return out->data != NULL;
}

static tsl_status add_value(void *context, const tsli_json_value *value, tsl_error *err)
{
    builder *b = context;
    if (value->kind == TSLI_JSON_END || value->depth > b->deepest)
        return TSL_SUCCESS;
    if (++b->count > TSL_MAX_ZARR_JSON_VALUES)
        return tsli_fail(err, TSL_ERR_LIMIT, "its JSON has more than %d values",
                         TSL_MAX_ZARR_JSON_VALUES);
    tsli_document *node = tsli_arena_items(b->arena, 1, sizeof *node);
    if (!node || !keep_text(b->arena, value->key, &node->key) ||
        !keep_text(b->arena, value->text, &node->text))
        return tsli_no_memory(err);
    node->kind = value->kind;
    *b->links[value->depth] = node;
    b->links[value->depth] = &node->next;
    b->links[value->depth + 1] = &node->first;
    b->deepest = is_attributes(value) ? value->depth : TSL_MAX_JSON_DEPTH;
    return TSL_SUCCESS;
}

tsl_status tsli_document_parse(tsl_string text, tsli_arena *arena, const tsli_document **out,
                               tsl_error *err)
{
    tsli_document *root = NULL;
    builder b = {.arena = arena, .links = {&root}};
    tsli_buffer quoted = {0};
    tsl_status status = text.size > 0 ? tsli_json_quote_non_finite(text, &quoted, err)
                                      : tsli_fail(err, TSL_ERR_CORRUPT, "it is empty");
    if (status == TSL_SUCCESS)
        status = tsli_json_walk(tsli_buffer_string(&quoted), add_value, &b, err);
    tsli_buffer_clear(&quoted);
    *out = root;
    if (status == TSL_SUCCESS && (!root || root->kind != TSLI_JSON_OBJECT))
        return tsli_fail(err, TSL_ERR_CORRUPT, "its JSON is not an object");
    return status;
}

tsl_status tsli_document_read(tsli_file *file, uint64_t offset, uint64_t size, tsli_buffer *out,
                              tsl_error *err)
{
    if (size > TSL_MAX_JSON_BYTES)
        return tsli_fail(err, TSL_ERR_LIMIT, "%s has more JSON than the limit of %d bytes",
                         tsli_file_path(file), TSL_MAX_JSON_BYTES);
    return tsli_file_load(file, offset, size, out, err);
}

tsl_status tsli_document_load(tsli_file *file, tsli_arena *arena, const tsli_document **out,
                              tsl_error *err)
{
    tsli_buffer text = {0};
    *out = NULL;
    tsl_status status = tsli_document_read(file, 0, tsli_file_size(file), &text, err);
    if (status == TSL_SUCCESS)
        status = tsli_document_parse(tsli_buffer_string(&text), arena, out, err);
    tsli_buffer_clear(&text);
    return tsli_in_file(file, status, err);
}

const tsli_document *tsli_document_first(const tsli_document *value, tsli_json_kind kind)
{
    return value && value->kind == kind ? value->first : NULL;
}

const tsli_document *tsli_document_get(const tsli_document *object, const char *key)
{
    /* The last of a repeated key wins, as it does in the programs that own these files. */
    const tsli_document *found = NULL;
    for (const tsli_document *member = tsli_document_first(object, TSLI_JSON_OBJECT); member;
         member = member->next) {
        if (tsli_string_equal(member->key, tsli_string_of(key)))
            found = member;
    }
    return found && found->kind != TSLI_JSON_NULL ? found : NULL;
}

size_t tsli_document_count(const tsli_document *value)
{
    size_t count = 0;
    for (const tsli_document *item = value ? value->first : NULL; item; item = item->next)
        count++;
    return count;
}

const char *tsli_document_text(const tsli_document *value)
{
    const bool is_text =
        value && value->kind == TSLI_JSON_STRING && strlen(value->text.data) == value->text.size;
    return is_text ? value->text.data : "";
}

bool tsli_document_is(const tsli_document *value, const char *text)
{
    return value && tsli_string_equal(value->text, tsli_string_of(text));
}

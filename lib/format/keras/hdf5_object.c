/* The headers of HDF5 objects, in both versions, and the attributes among their messages. */
#include "format/keras/hdf5.h"

#include "base/checked.h"
#include "base/text.h"

enum {
    MESSAGE_SHAPE = 0x01,
    MESSAGE_LINK_INFO = 0x02,
    MESSAGE_TYPE = 0x03,
    MESSAGE_LINK = 0x06,
    MESSAGE_EXTERNAL_STORAGE = 0x07,
    MESSAGE_LAYOUT = 0x08,
    MESSAGE_FILTERS = 0x0b,
    MESSAGE_ATTRIBUTE = 0x0c,
    MESSAGE_CONTINUATION = 0x10,
    MESSAGE_SYMBOL_TABLE = 0x11
};

enum { MESSAGE_IS_SHARED = 2 };

/* The flags of a header of version 2. */
enum { WIDTH_OF_SIZE = 3, HAS_ORDER = 4, HAS_THRESHOLDS = 16, HAS_TIMES = 32 };

typedef struct header {
    tsli_h5 *h5;
    tsli_h5_object *object;
    bool is_old; /* Version 1. */
    uint64_t flags;
    tsli_h5_message *continuations; /* Those that have yet to be followed. */
} header;

static tsl_status push(header *h, tsli_h5_message **list, tsli_h5_bytes body, tsl_error *err)
{
    const tsli_h5_message message = {body, *list};
    *list = tsli_arena_copy(&h->h5->arena, &message, sizeof message);
    return *list ? TSL_SUCCESS : tsli_no_memory(err);
}

static tsl_status keep_message(header *h, uint64_t kind, tsli_h5_bytes body, tsl_error *err)
{
    tsli_h5_object *object = h->object;
    switch (kind) {
    case MESSAGE_CONTINUATION:
        return push(h, &h->continuations, body, err);
    case MESSAGE_LINK:
        return push(h, &object->links, body, err);
    case MESSAGE_ATTRIBUTE:
        return push(h, &object->attributes, body, err);
    case MESSAGE_SHAPE:
        object->shape = body;
        break;
    case MESSAGE_TYPE:
        object->type = body;
        break;
    case MESSAGE_LAYOUT:
        object->layout = body;
        break;
    case MESSAGE_FILTERS:
        object->filters = body;
        break;
    case MESSAGE_SYMBOL_TABLE:
        object->symbol_table = body;
        break;
    case MESSAGE_LINK_INFO:
        object->link_info = body;
        break;
    case MESSAGE_EXTERNAL_STORAGE:
        object->has_external_storage = true;
        break;
    default:
        break;
    }
    return TSL_SUCCESS;
}

static tsl_status read_messages(header *h, tsli_h5_bytes block, tsl_error *err)
{
    const size_t kind_bytes = h->is_old ? 2 : 1;
    const size_t spare_bytes = h->is_old ? 3 : (h->flags & HAS_ORDER) ? 2 : 0;
    /* A block may end with a gap that is too small for a message. */
    while (block.left >= kind_bytes + 3 + spare_bytes) {
        const uint64_t kind = tsli_h5_number(&block, kind_bytes);
        const uint64_t size = tsli_h5_number(&block, 2);
        const bool is_shared = tsli_h5_number(&block, 1) & MESSAGE_IS_SHARED;
        tsli_h5_take(&block, spare_bytes);
        const tsli_h5_bytes body = tsli_h5_take(&block, size);
        if (block.is_short)
            return tsli_h5_malformed(err, "header");
        if (is_shared) {
            h->object->has_shared_message |= kind == MESSAGE_SHAPE || kind == MESSAGE_TYPE;
            continue;
        }
        const tsl_status status = keep_message(h, kind, body, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

static tsl_status follow_continuation(header *h, tsl_error *err)
{
    tsli_h5_bytes body = h->continuations->body;
    h->continuations = h->continuations->next;
    const uint64_t address = tsli_h5_number(&body, 8);
    const uint64_t size = tsli_h5_number(&body, 8);
    if (body.is_short)
        return tsli_h5_malformed(err, "header");
    tsli_h5_part *part;
    tsl_status status = tsli_h5_load(h->h5, address, size, &part, err);
    if (status != TSL_SUCCESS)
        return status;
    tsli_h5_bytes block = part->bytes;
    if (h->is_old)
        return read_messages(h, block, err);
    if ((status = tsli_h5_drop_checksum(&block, err)) != TSL_SUCCESS)
        return status;
    if (!tsli_h5_signature(&block, "OCHK"))
        return tsli_h5_malformed(err, "header");
    return read_messages(h, block, err);
}

/* Loads a header's first block, and gives the messages in it. */
static tsl_status load_first_block(header *h, uint64_t address, tsli_h5_part **part,
                                   tsli_h5_bytes *messages, tsl_error *err)
{
    enum { MOST_PREFIX_BYTES = 34 };
    uint8_t room[MOST_PREFIX_BYTES];
    tsli_h5_bytes prefix;
    tsl_status status = tsli_h5_peek(h->h5, address, room, sizeof room, &prefix, err);
    if (status != TSL_SUCCESS)
        return status;
    uint64_t size;
    h->is_old = room[0] == 1;
    if (h->is_old) {
        tsli_h5_take(&prefix, 8);
        size = tsli_h5_number(&prefix, 4);
        tsli_h5_take(&prefix, 4);
    } else {
        if (!tsli_h5_signature(&prefix, "OHDR") || tsli_h5_number(&prefix, 1) != 2)
            return tsli_h5_malformed(err, "header");
        h->flags = tsli_h5_number(&prefix, 1);
        tsli_h5_take(&prefix, (h->flags & HAS_TIMES) ? 16 : 0);
        tsli_h5_take(&prefix, (h->flags & HAS_THRESHOLDS) ? 4 : 0);
        size = tsli_h5_number(&prefix, (size_t)1 << (h->flags & WIDTH_OF_SIZE));
    }
    const size_t prefix_bytes = sizeof room - prefix.left;
    const size_t other_bytes = prefix_bytes + (h->is_old ? 0 : TSLI_H5_CHECKSUM_BYTES);
    if (size > UINT64_MAX - other_bytes)
        return tsli_h5_malformed(err, "header");
    status = tsli_h5_load(h->h5, address, other_bytes + size, part, err);
    if (status != TSL_SUCCESS)
        return status;
    *messages = (*part)->bytes;
    if (!h->is_old)
        status = tsli_h5_drop_checksum(messages, err);
    tsli_h5_take(messages, prefix_bytes);
    return status;
}

tsl_status tsli_h5_object_at(tsli_h5 *h5, uint64_t address, tsli_h5_object **out, tsl_error *err)
{
    tsli_h5_part *part = tsli_h5_loaded(h5, address);
    if (part && part->object) {
        *out = part->object;
        return TSL_SUCCESS;
    }
    header h = {.h5 = h5, .object = tsli_arena_items(&h5->arena, 1, sizeof *h.object)};
    if (!h.object)
        return tsli_no_memory(err);
    tsli_h5_bytes messages;
    tsl_status status = load_first_block(&h, address, &part, &messages, err);
    if (status != TSL_SUCCESS)
        return status;
    status = read_messages(&h, messages, err);
    while (status == TSL_SUCCESS && h.continuations)
        status = follow_continuation(&h, err);
    if (status != TSL_SUCCESS)
        return status;
    *out = part->object = h.object;
    return TSL_SUCCESS;
}

/* Attributes. */

static uint64_t padded(uint64_t size, uint64_t unit)
{
    return (size + unit - 1) / unit * unit;
}

static bool find_attribute(const tsli_h5_object *object, const char *name, tsli_h5_bytes *type,
                           tsli_h5_bytes *value)
{
    for (const tsli_h5_message *message = object->attributes; message; message = message->next) {
        *value = message->body;
        const uint64_t version = tsli_h5_number(value, 1);
        const uint64_t unit = version == 1 ? 8 : 1;
        tsli_h5_take(value, 1);
        const uint64_t name_bytes = padded(tsli_h5_number(value, 2), unit);
        const uint64_t type_bytes = padded(tsli_h5_number(value, 2), unit);
        const uint64_t shape_bytes = padded(tsli_h5_number(value, 2), unit);
        tsli_h5_take(value, version >= 3 ? 1 : 0); /* The name's character set. */
        tsli_h5_bytes own_name = tsli_h5_take(value, name_bytes);
        *type = tsli_h5_take(value, type_bytes);
        tsli_h5_take(value, shape_bytes);
        if (!value->is_short && tsli_string_equal(tsli_h5_text(&own_name, 1), tsli_string_of(name)))
            return true;
    }
    return false;
}

bool tsli_h5_has_attribute(const tsli_h5_object *object, const char *name)
{
    tsli_h5_bytes type, value;
    return find_attribute(object, name, &type, &value);
}

/*
 * A string attribute's text lies in a "global heap collection", which many attributes share. Each
 * look-up scans the collection, so one that is far larger than names need is treated as empty.
 */
static tsl_status load_collection(tsli_h5 *h5, uint64_t address, tsli_h5_bytes *out, tsl_error *err)
{
    enum { PREFIX_BYTES = 16, MOST_BYTES = 128 * TSLI_KIB };
    tsli_h5_part *part = tsli_h5_loaded(h5, address);
    uint8_t room[PREFIX_BYTES];
    tsli_h5_bytes prefix;
    *out = (tsli_h5_bytes){0};
    if (!part) {
        tsl_status status = tsli_h5_peek(h5, address, room, sizeof room, &prefix, err);
        if (status != TSL_SUCCESS)
            return status;
        if (!tsli_h5_signature(&prefix, "GCOL"))
            return tsli_h5_malformed(err, "attribute");
        tsli_h5_take(&prefix, 4);
        const uint64_t size = tsli_h5_number(&prefix, 8);
        if (size > MOST_BYTES)
            return TSL_SUCCESS;
        status = tsli_h5_load(h5, address, size, &part, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    if (part->bytes.left <= MOST_BYTES)
        *out = part->bytes;
    tsli_h5_take(out, PREFIX_BYTES);
    return TSL_SUCCESS;
}

tsl_status tsli_h5_text_attribute(tsli_h5 *h5, const tsli_h5_object *object, const char *name,
                                  tsl_string *out, tsl_error *err)
{
    enum { CLASS_BITS = 0x0f, CLASS_VARIABLE = 9 };
    tsli_h5_bytes type, value, items;
    *out = (tsl_string){0};
    if (!find_attribute(object, name, &type, &value) ||
        (tsli_h5_number(&type, 1) & CLASS_BITS) != CLASS_VARIABLE)
        return TSL_SUCCESS;
    const uint64_t length = tsli_h5_number(&value, 4);
    const uint64_t address = tsli_h5_number(&value, 8);
    const uint64_t wanted = tsli_h5_number(&value, 4);
    if (length == 0)
        return TSL_SUCCESS;
    const tsl_status status = load_collection(h5, address, &items, err);
    if (status != TSL_SUCCESS)
        return status;
    while (items.left > 0) {
        const uint64_t number = tsli_h5_number(&items, 2);
        tsli_h5_take(&items, 6);
        const tsli_h5_bytes item = tsli_h5_take(&items, tsli_h5_number(&items, 8));
        tsli_h5_take(&items, padded(item.left, 8) - item.left);
        if (number == wanted && item.left == length) {
            *out = (tsl_string){(const char *)item.at, item.left};
            break;
        }
    }
    return TSL_SUCCESS;
}

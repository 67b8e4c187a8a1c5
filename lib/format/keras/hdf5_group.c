/* Listing the links of an HDF5 group. They are stored in one of three ways:
 *
 *   - usually in a symbol table, which is a B-tree whose names lie in a local heap;
 *   - as messages of the group's header, once a name is not ASCII, or in the newer file format;
 *   - as the same messages in a fractal heap with a B-tree of its own, past eight such links. */
#include "format/keras/hdf5.h"

#include "base/bytes.h"
#include "base/checked.h"

#define LINKS "list of members"

typedef struct listing {
    tsli_h5 *h5;
    tsli_h5_link_fn visit;
    void *context;
} listing;

/* Symbol tables. */

static tsl_status load_names(tsli_h5 *h5, uint64_t address, tsli_h5_bytes *out, tsl_error *err)
{
    uint8_t room[32];
    tsli_h5_bytes heap;
    tsl_status status = tsli_h5_peek(h5, address, room, sizeof room, &heap, err);
    if (status != TSL_SUCCESS)
        return status;
    if (!tsli_h5_signature(&heap, "HEAP"))
        return tsli_h5_malformed(err, LINKS);
    tsli_h5_take(&heap, 4);
    const uint64_t size = tsli_h5_number(&heap, 8);
    tsli_h5_take(&heap, 8);
    tsli_h5_part *part;
    status = tsli_h5_load(h5, tsli_h5_number(&heap, 8), size, &part, err);
    if (status == TSL_SUCCESS)
        *out = part->bytes;
    return status;
}

/* The nodes of a symbol table start alike: a signature, a byte, a level and a count of entries. */
typedef struct node {
    int level;
    tsli_h5_bytes entries;
} node;

static tsl_status load_node(tsli_h5 *h5, uint64_t address, const char *signature,
                            size_t prefix_bytes, size_t entry_bytes, node *out, tsl_error *err)
{
    uint8_t room[8];
    tsli_h5_bytes prefix;
    tsl_status status = tsli_h5_peek(h5, address, room, sizeof room, &prefix, err);
    if (status != TSL_SUCCESS)
        return status;
    if (!tsli_h5_signature(&prefix, signature))
        return tsli_h5_malformed(err, LINKS);
    tsli_h5_take(&prefix, 1);
    out->level = (int)tsli_h5_number(&prefix, 1);
    const uint64_t count = tsli_h5_number(&prefix, 2);
    tsli_h5_part *part;
    status = tsli_h5_load(h5, address, prefix_bytes + count * entry_bytes, &part, err);
    if (status != TSL_SUCCESS)
        return status;
    out->entries = part->bytes;
    tsli_h5_take(&out->entries, prefix_bytes);
    return TSL_SUCCESS;
}

static tsl_status list_symbols(const listing *l, uint64_t address, const tsli_h5_bytes *names,
                               tsl_error *err)
{
    enum { PREFIX_BYTES = 8, ENTRY_BYTES = 40, CACHED_SOFT_LINK = 2 };
    node leaf;
    tsl_status status = load_node(l->h5, address, "SNOD", PREFIX_BYTES, ENTRY_BYTES, &leaf, err);
    while (status == TSL_SUCCESS && leaf.entries.left > 0) {
        tsli_h5_bytes entry = tsli_h5_take(&leaf.entries, ENTRY_BYTES);
        tsli_h5_bytes name = *names;
        tsli_h5_take(&name, tsli_h5_number(&entry, 8));
        tsli_h5_link link = {.name = tsli_h5_text(&name, 1), .address = tsli_h5_number(&entry, 8)};
        if (tsli_h5_number(&entry, 4) == CACHED_SOFT_LINK)
            link.kind = TSLI_H5_SOFT_LINK;
        if (name.is_short)
            return tsli_h5_malformed(err, LINKS);
        status = l->visit(l->context, &link, err);
    }
    return status;
}

/* Levels fall on the way down, which bounds the recursion. */
static tsl_status list_tree(const listing *l, uint64_t address, int level_above,
                            const tsli_h5_bytes *names, tsl_error *err)
{
    enum { PREFIX_BYTES = 24, ENTRY_BYTES = 16 };
    node tree;
    tsl_status status = load_node(l->h5, address, "TREE", PREFIX_BYTES, ENTRY_BYTES, &tree, err);
    if (status == TSL_SUCCESS && tree.level >= level_above)
        return tsli_h5_malformed(err, LINKS);
    while (status == TSL_SUCCESS && tree.entries.left > 0) {
        tsli_h5_take(&tree.entries, 8); /* The key. */
        const uint64_t child = tsli_h5_number(&tree.entries, 8);
        status = tree.level > 0 ? list_tree(l, child, tree.level, names, err)
                                : list_symbols(l, child, names, err);
    }
    return status;
}

static tsl_status list_symbol_table(const listing *l, tsli_h5_bytes message, tsl_error *err)
{
    enum { MOST_LEVELS = 32 };
    const uint64_t tree = tsli_h5_number(&message, 8);
    tsli_h5_bytes names;
    const tsl_status status = load_names(l->h5, tsli_h5_number(&message, 8), &names, err);
    return status == TSL_SUCCESS ? list_tree(l, tree, MOST_LEVELS, &names, err) : status;
}

/* Link messages. */

static tsl_status list_message(const listing *l, tsli_h5_bytes message, tsl_error *err)
{
    enum { LENGTH_WIDTH = 3, HAS_ORDER = 4, HAS_KIND = 8, HAS_CHARACTER_SET = 16 };
    const uint64_t version = tsli_h5_number(&message, 1);
    const uint64_t flags = tsli_h5_number(&message, 1);
    tsli_h5_link link = {.kind = (unsigned)tsli_h5_number(&message, (flags & HAS_KIND) ? 1 : 0)};
    tsli_h5_take(&message, (flags & HAS_ORDER) ? 8 : 0);
    tsli_h5_take(&message, (flags & HAS_CHARACTER_SET) ? 1 : 0);
    const uint64_t length = tsli_h5_number(&message, (size_t)1 << (flags & LENGTH_WIDTH));
    const tsli_h5_bytes name = tsli_h5_take(&message, length);
    link.name = (tsl_string){(const char *)name.at, name.left};
    if (link.kind == TSLI_H5_HARD_LINK)
        link.address = tsli_h5_number(&message, 8);
    if (version != 1 || message.is_short)
        return tsli_h5_malformed(err, LINKS);
    return l->visit(l->context, &link, err);
}

/*
 * Fractal heaps. A heap's space is laid out in rows of `width` blocks, which double in size from
 * the third row on. A block larger than `most_direct` is itself laid out in that way.
 */

enum { MOST_INDEX_DEPTH = 8, OFFSET_BYTES = 4, RECORD_BYTES = 11, NODE_OVERHEAD = 10 };

typedef struct dense_group {
    const listing *listing;
    uint64_t heap; /* Its address. */
    uint64_t width;
    uint64_t first_size;
    uint64_t most_direct;
    uint64_t root;
    bool has_rows; /* Otherwise the root is the only block. */
    bool has_checksums;
    uint64_t unlisted_bytes; /* Of the blocks loaded so far. It bounds what records may repeat. */

    /* For the B-tree that lists what the heap holds. */
    size_t count_bytes;                   /* A pointer's count of the records in its node... */
    size_t total_bytes[MOST_INDEX_DEPTH]; /* ...and in all below it, by the node's depth. */
    uint64_t listed;
} dense_group;

/* Loads `size` bytes, and compares the checksum that follows them. */
static tsl_status load_checked(const dense_group *g, uint64_t address, uint64_t size,
                               tsli_h5_bytes *out, tsl_error *err)
{
    tsli_h5_part *part;
    const tsl_status status =
        tsli_h5_load(g->listing->h5, address, size + TSLI_H5_CHECKSUM_BYTES, &part, err);
    if (status != TSL_SUCCESS)
        return status;
    *out = part->bytes;
    return tsli_h5_drop_checksum(out, err);
}

static tsl_status open_heap(dense_group *g, tsl_error *err)
{
    enum { HEADER_BYTES = 142, STATISTICS_BYTES = 100, HAS_CHECKSUMS = 2 };
    tsli_h5_part *part;
    const tsl_status status =
        tsli_h5_load(g->listing->h5, g->heap, HEADER_BYTES + TSLI_H5_CHECKSUM_BYTES, &part, err);
    if (status != TSL_SUCCESS)
        return status;
    tsli_h5_bytes heap = part->bytes;
    const bool is_heap = tsli_h5_signature(&heap, "FRHP");
    tsli_h5_take(&heap, 3);
    const bool is_filtered = tsli_h5_number(&heap, 2) != 0;
    g->has_checksums = tsli_h5_number(&heap, 1) & HAS_CHECKSUMS;
    tsli_h5_take(&heap, STATISTICS_BYTES);
    g->width = tsli_h5_number(&heap, 2);
    g->first_size = tsli_h5_number(&heap, 8);
    g->most_direct = tsli_h5_number(&heap, 8);
    const uint64_t offset_bits = tsli_h5_number(&heap, 2);
    tsli_h5_take(&heap, 2);
    g->root = tsli_h5_number(&heap, 8);
    g->has_rows = tsli_h5_number(&heap, 2) > 0;
    if (!is_heap || g->width == 0 || g->first_size == 0 || g->first_size > g->most_direct ||
        offset_bits != 8 * (uint64_t)OFFSET_BYTES)
        return tsli_h5_malformed(err, LINKS);
    /* Such a header is longer, so its checksum is elsewhere. */
    if (is_filtered)
        return tsli_fail(err, TSL_ERR_UNSUPPORTED, "its " LINKS " is compressed");
    heap = part->bytes;
    return tsli_h5_drop_checksum(&heap, err);
}

/* A block starts with a signature, a version, its heap's address and its offset in the heap. */
enum { BLOCK_PREFIX_BYTES = 13 + OFFSET_BYTES };

/* The place of a byte in a block that holds links. */
typedef struct place {
    uint64_t block;
    uint64_t block_size;
    uint64_t offset;
} place;

/* Finds the place of an offset in the heap. Each step down at least halves the offset. */
static tsl_status locate(const dense_group *g, uint64_t offset, place *out, tsl_error *err)
{
    uint64_t size = g->first_size;
    uint64_t block = g->root;
    for (bool has_rows = g->has_rows; has_rows;) {
        uint64_t row = 0;
        size = g->first_size;
        while (offset / size >= g->width) {
            offset -= g->width * size;
            size *= ++row > 1 ? 2 : 1;
        }
        const uint64_t entry = row * g->width + offset / size;
        uint8_t room[8];
        tsli_h5_bytes child;
        const tsl_status status = tsli_h5_peek(
            g->listing->h5, block + BLOCK_PREFIX_BYTES + 8 * entry, room, sizeof room, &child, err);
        if (status != TSL_SUCCESS)
            return status;
        block = tsli_h5_number(&child, 8);
        if (block == TSLI_H5_NO_ADDRESS)
            return tsli_h5_malformed(err, LINKS);
        offset %= size;
        has_rows = size > g->most_direct;
    }
    *out = (place){block, size, offset};
    return TSL_SUCCESS;
}

/* A block's checksum follows its prefix, and covers the whole block with zeros in its own place. */
static tsl_status load_block(dense_group *g, place where, tsli_h5_part **out, tsl_error *err)
{
    if (where.block_size < BLOCK_PREFIX_BYTES + TSLI_H5_CHECKSUM_BYTES)
        return tsli_h5_malformed(err, LINKS);
    const tsl_status status = tsli_h5_load(g->listing->h5, where.block, where.block_size, out, err);
    g->unlisted_bytes += where.block_size;
    if (status != TSL_SUCCESS || !g->has_checksums)
        return status;
    uint8_t *checksum = (*out)->data + BLOCK_PREFIX_BYTES;
    const uint32_t stored = tsli_load32(checksum);
    tsli_store32(checksum, 0);
    return tsli_h5_compare_checksum((*out)->bytes, stored, err);
}

static tsl_status take_from_heap(dense_group *g, uint64_t offset, uint64_t size, tsli_h5_bytes *out,
                                 tsl_error *err)
{
    place where;
    tsl_status status = locate(g, offset, &where, err);
    if (status != TSL_SUCCESS)
        return status;
    tsli_h5_part *part = tsli_h5_loaded(g->listing->h5, where.block);
    if (!part && (status = load_block(g, where, &part, err)) != TSL_SUCCESS)
        return status;

    /* The blocks above it are not checked. Damage to them shows here, as the wrong block. */
    tsli_h5_bytes prefix = part->bytes;
    const bool is_block = tsli_h5_signature(&prefix, "FHDB");
    tsli_h5_take(&prefix, 1);
    const uint64_t own_heap = tsli_h5_number(&prefix, 8);
    const uint64_t own_offset = tsli_h5_number(&prefix, OFFSET_BYTES);
    if (!is_block || own_heap != g->heap || own_offset != offset - where.offset ||
        size > g->unlisted_bytes)
        return tsli_h5_malformed(err, LINKS);
    g->unlisted_bytes -= size;
    tsli_h5_bytes rest = part->bytes;
    tsli_h5_take(&rest, where.offset);
    *out = tsli_h5_take(&rest, size);
    return TSL_SUCCESS;
}

static tsl_status list_record(dense_group *g, tsli_h5_bytes record, tsl_error *err)
{
    tsli_h5_take(&record, 4); /* The hash of the name. */
    if (tsli_h5_number(&record, 1) != 0)
        return tsli_fail(err, TSL_ERR_UNSUPPORTED,
                         "its " LINKS " has a name of thousands of bytes, stored apart");
    const uint64_t offset = tsli_h5_number(&record, OFFSET_BYTES);
    tsli_h5_bytes message;
    const tsl_status status = take_from_heap(g, offset, tsli_h5_number(&record, 2), &message, err);
    if (status != TSL_SUCCESS)
        return status;
    g->listed++;
    return list_message(g->listing, message, err);
}

static size_t pointer_bytes(const dense_group *g, uint64_t depth)
{
    return depth > 0 ? 8 + g->count_bytes + g->total_bytes[depth - 1] : 0;
}

static tsl_status list_index_node(dense_group *g, uint64_t address, uint64_t depth, uint64_t count,
                                  tsl_error *err)
{
    enum { PREFIX_BYTES = 6 };
    const uint64_t size =
        PREFIX_BYTES + count * RECORD_BYTES + (count + 1) * pointer_bytes(g, depth);
    tsli_h5_bytes rest;
    tsl_status status = load_checked(g, address, size, &rest, err);
    if (status != TSL_SUCCESS)
        return status;
    if (!tsli_h5_signature(&rest, depth > 0 ? "BTIN" : "BTLF"))
        return tsli_h5_malformed(err, LINKS);
    tsli_h5_take(&rest, 2);
    for (uint64_t i = 0; status == TSL_SUCCESS && i < count; i++)
        status = list_record(g, tsli_h5_take(&rest, RECORD_BYTES), err);
    while (status == TSL_SUCCESS && depth > 0 && rest.left > 0) {
        tsli_h5_bytes pointer = tsli_h5_take(&rest, pointer_bytes(g, depth));
        const uint64_t child = tsli_h5_number(&pointer, 8);
        status =
            list_index_node(g, child, depth - 1, tsli_h5_number(&pointer, g->count_bytes), err);
    }
    return status;
}

static size_t bytes_to_hold(uint64_t number)
{
    size_t size = 1;
    while (number >>= 8)
        size++;
    return size;
}

/* A count takes as many bytes as the largest that a tree of full nodes would have in its place. */
static void size_pointers(dense_group *g, uint64_t node_bytes)
{
    uint64_t most_below = (node_bytes - NODE_OVERHEAD) / RECORD_BYTES;
    g->count_bytes = bytes_to_hold(most_below);
    for (uint64_t depth = 1; depth < MOST_INDEX_DEPTH; depth++) {
        const size_t pointer = pointer_bytes(g, depth);
        const uint64_t most = (node_bytes - NODE_OVERHEAD - pointer) / (RECORD_BYTES + pointer);
        most_below = (most + 1) * most_below + most;
        g->total_bytes[depth] = bytes_to_hold(most_below);
    }
}

static tsl_status list_dense(const listing *l, uint64_t heap, uint64_t index, tsl_error *err)
{
    enum { HEADER_BYTES = 34, LEAST_NODE_BYTES = 64 };
    dense_group g = {.listing = l, .heap = heap};
    tsl_status status = open_heap(&g, err);
    if (status != TSL_SUCCESS)
        return status;
    tsli_h5_bytes tree;
    status = load_checked(&g, index, HEADER_BYTES, &tree, err);
    if (status != TSL_SUCCESS)
        return status;
    const bool is_tree = tsli_h5_signature(&tree, "BTHD");
    tsli_h5_take(&tree, 2);
    const uint64_t node_bytes = tsli_h5_number(&tree, 4);
    const uint64_t record_bytes = tsli_h5_number(&tree, 2);
    const uint64_t depth = tsli_h5_number(&tree, 2);
    tsli_h5_take(&tree, 2);
    const uint64_t root = tsli_h5_number(&tree, 8);
    const uint64_t root_count = tsli_h5_number(&tree, 2);
    const uint64_t total = tsli_h5_number(&tree, 8);
    if (!is_tree || node_bytes < LEAST_NODE_BYTES || record_bytes != RECORD_BYTES ||
        depth >= MOST_INDEX_DEPTH)
        return tsli_h5_malformed(err, LINKS);
    size_pointers(&g, node_bytes);
    if (root != TSLI_H5_NO_ADDRESS)
        status = list_index_node(&g, root, depth, root_count, err);
    return status == TSL_SUCCESS && g.listed != total ? tsli_h5_malformed(err, LINKS) : status;
}

tsl_status tsli_h5_each_link(tsli_h5 *h5, const tsli_h5_object *group, tsli_h5_link_fn visit,
                             void *context, tsl_error *err)
{
    enum { HAS_ORDER = 1 };
    const listing l = {h5, visit, context};
    if (!group->link_info.at)
        return list_symbol_table(&l, group->symbol_table, err);

    tsli_h5_bytes info = group->link_info;
    tsli_h5_take(&info, 1);
    tsli_h5_take(&info, (tsli_h5_number(&info, 1) & HAS_ORDER) ? 8 : 0);
    const uint64_t heap = tsli_h5_number(&info, 8);
    if (heap != TSLI_H5_NO_ADDRESS)
        return list_dense(&l, heap, tsli_h5_number(&info, 8), err);
    for (const tsli_h5_message *message = group->links; message; message = message->next) {
        const tsl_status status = list_message(&l, message->body, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

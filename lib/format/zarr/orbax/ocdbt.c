/*
 * Reading an OCDBT tree into a sorted list of keys. It is read one level at a time, so that the
 * nodes of a level can be fetched together.
 *
 * Numbers are varints, and tables are stored column by column. Small values lie in the leaves,
 * under their checksum. Others are ranges of data files, and have none.
 */
#include "format/zarr/orbax/ocdbt.h"

#include <search.h>

#include <tensorslice/limits.h>

#include "base/bytes.h"
#include "base/checked.h"
#include "base/memory.h"
#include "base/text.h"
#include "codec/stream.h"
#include "codec/unpack.h"
#include "codec/varint.h"
#include "io/path.h"

#define MANIFEST_MAGIC "\x0c\xdb\x3a\x2a"
#define NODE_MAGIC "\x0c\xdb\x20\xde"

/* A manifest or node is a magic number, its size, a version, a compression, a body and a CRC. */
enum { SIZE_AT = 4, VERSION_AT = 12, COMPRESSION_AT = 13, BODY_AT = 14, CRC_BYTES = 4 };
enum { UNCOMPRESSED, ZSTD_COMPRESSED };
enum { INLINE_VALUE, INDIRECT_VALUE };

typedef struct data_file {
    const char *path;
    tsli_file *file; /* NULL until its level of the tree has been read. */
} data_file;

typedef struct place {
    data_file *file;
    uint64_t offset;
    uint64_t size;
} place;

typedef struct record {
    tsl_string key;
    place value;
    bool is_inline;
} record;

typedef struct database {
    record *records;
    size_t count;
} database;

/* A node that is still to be read, and what it inherits. */
typedef struct node {
    place place;
    tsl_string base;       /* Goes before the paths in its table of files. */
    tsl_string key_prefix; /* Goes before its keys. */
} node;

typedef struct level {
    node *nodes;
    size_t count;
    size_t capacity;
} level;

typedef struct loader {
    tsl_reader *reader;
    const char *folder;
    database *database;
    size_t capacity;    /* Of the database. */
    uint64_t allowance; /* Bytes that may still be spent. A few stored ones can stand for many. */
    tsli_arena arena;   /* Lasts for the whole tree. */
    tsli_arena columns; /* Lasts for one node. */
    void *known_files;  /* A tree of tsearch(). */
    data_file **unopened;
    size_t unopened_count;
    size_t unopened_capacity;
    size_t file_count;
    level below;

    /* The body that is being parsed. After a failure, every take_ function gives zeros or NULL. */
    const uint8_t *at;
    const uint8_t *end;
    tsl_status status;
    tsl_error *err;
} loader;

/* Taking things off the front of a body. */

static bool has_failed(const loader *l)
{
    return l->status != TSL_SUCCESS;
}

static bool require(loader *l, bool condition, const char *fault)
{
    if (!condition && !has_failed(l))
        l->status = tsli_fail(l->err, TSL_ERR_CORRUPT, "its tree of keys is malformed: %s", fault);
    return !has_failed(l);
}

static bool within(loader *l, uint64_t size, int limit, const char *what)
{
    if (size > (uint64_t)limit && !has_failed(l))
        l->status = tsli_fail(l->err, TSL_ERR_LIMIT,
                              "%s in its tree is larger than the limit of %d bytes", what, limit);
    return !has_failed(l);
}

static bool spend(loader *l, uint64_t bytes)
{
    if (bytes > l->allowance && !has_failed(l))
        l->status = tsli_fail(l->err, TSL_ERR_LIMIT,
                              "its tree of keys needs more than the limit of %d bytes",
                              TSL_MAX_METADATA_BYTES);
    l->allowance -= TSLI_MIN(bytes, l->allowance);
    return !has_failed(l);
}

static void *allocate(loader *l, tsli_arena *arena, uint64_t count, size_t item_size)
{
    if (!spend(l, count * item_size))
        return NULL;
    void *items = tsli_arena_items(arena, (size_t)TSLI_MAX(count, 1), item_size);
    if (!items)
        l->status = tsli_no_memory(l->err);
    return items;
}

static const uint8_t *take_bytes(loader *l, uint64_t size)
{
    if (!require(l, size <= (uint64_t)(l->end - l->at), "a length passes its end"))
        return NULL;
    l->at += size;
    return l->at - size;
}

static uint64_t take_number(loader *l)
{
    uint64_t number = 0;
    return require(l, tsli_varint_get(&l->at, l->end, &number), "a number is cut short") ? number
                                                                                         : 0;
}

/* The number of rows in a table, each of which takes at least a byte. */
static size_t take_count(loader *l)
{
    const uint64_t count = take_number(l);
    return require(l, count <= (uint64_t)(l->end - l->at), "a count passes its end") ? (size_t)count
                                                                                     : 0;
}

static uint64_t *take_column(loader *l, size_t count)
{
    uint64_t *column = allocate(l, &l->columns, count, sizeof *column);
    for (size_t i = 0; column && i < count; i++)
        column[i] = take_number(l);
    return has_failed(l) ? NULL : column;
}

/*
 * Takes strings that each share a start with the one before, and puts `prefix` before them all.
 * Unless `heads` is NULL, a further column marks off a head of each, which includes the prefix.
 */
static tsl_string *take_strings(loader *l, size_t count, tsl_string prefix, tsli_arena *arena,
                                uint64_t **heads)
{
    const uint64_t *shared = take_column(l, count > 0 ? count - 1 : 0);
    const uint64_t *added = take_column(l, count);
    uint64_t *lengths = take_column(l, heads ? count : 0);
    tsl_string *strings = allocate(l, &l->columns, count, sizeof *strings);
    if (!shared || !added || !lengths || !strings)
        return NULL;
    /* They are measured before any is spelled out, so that a refusal takes no memory. */
    const uint8_t *suffix = l->at;
    uint64_t total = 0;
    for (size_t i = 0, last_size = 0; i < count; i++) {
        const uint64_t reused = i > 0 ? shared[i - 1] : 0;
        take_bytes(l, added[i]);
        if (!require(l, reused <= last_size, "a key shares more than there is") ||
            !require(l, !heads || lengths[i] <= reused + added[i], "a prefix is too long"))
            return NULL;
        last_size = (size_t)(reused + added[i]);
        strings[i].size = prefix.size + last_size;
        if (!within(l, strings[i].size, TSL_MAX_OCDBT_KEY_BYTES, "a key or a path"))
            return NULL;
        total += strings[i].size + 1;
    }
    char *text = allocate(l, arena, total, 1);
    if (!text)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        const size_t kept = strings[i].size - (size_t)added[i];
        tsli_copy_bytes(text, i > 0 ? strings[i - 1].data : prefix.data, kept);
        tsli_copy_bytes(text + kept, suffix, (size_t)added[i]);
        strings[i].data = text;
        text += strings[i].size + 1;
        suffix += added[i];
        if (heads)
            lengths[i] += prefix.size;
    }
    if (heads)
        *heads = lengths;
    return strings;
}

/* The files that a manifest or a node refers to. */

typedef struct file_table {
    size_t count;
    tsl_string *paths; /* Within the database's folder. */
    uint64_t *base_sizes;
    data_file **files; /* Each is NULL until something refers to it. */
} file_table;

static file_table take_file_table(loader *l, tsl_string base)
{
    file_table table = {.count = take_count(l)};
    table.paths = take_strings(l, table.count, base, &l->arena, &table.base_sizes);
    table.files = allocate(l, &l->columns, table.count, sizeof(data_file *));
    return has_failed(l) ? (file_table){0} : table;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const data_file *)a)->path, ((const data_file *)b)->path);
}

/* Gives the one description of a file, however many nodes name it. */
static tsl_status intern_file(loader *l, tsl_string name, data_file **out, tsl_error *err)
{
    if (name.size == 0 || !tsli_zarr_stays_inside(name))
        return tsli_fail(err, TSL_ERR_CORRUPT, "it refers to %s, which is outside its folder",
                         tsli_quote(name).text);
    data_file wanted = {.path = tsli_path_join(&l->columns, l->folder, name.data)};
    if (!wanted.path)
        return tsli_no_memory(err);
    data_file *const *known = tfind(&wanted, &l->known_files, compare_paths);
    if (known) {
        *out = *known;
        return TSL_SUCCESS;
    }
    if (l->file_count++ == TSL_MAX_SHARDS)
        return tsli_fail(err, TSL_ERR_LIMIT, "it refers to more than the limit of %d files",
                         TSL_MAX_SHARDS);
    wanted.path = tsli_arena_text(&l->reader->arena, tsli_string_of(wanted.path));
    *out = wanted.path ? tsli_arena_copy(&l->reader->arena, &wanted, sizeof wanted) : NULL;
    if (!*out || !tsearch(*out, &l->known_files, compare_paths))
        return tsli_no_memory(err);
    const tsl_status status = tsli_grow(&l->unopened, &l->unopened_capacity, l->unopened_count + 1,
                                        sizeof(data_file *), err);
    if (status == TSL_SUCCESS)
        l->unopened[l->unopened_count++] = *out;
    return status;
}

static data_file *file_at(loader *l, const file_table *table, uint64_t index)
{
    if (!require(l, index < table->count, "it refers to a file that it does not list") ||
        !table->files)
        return NULL;
    if (!table->files[index])
        l->status = intern_file(l, table->paths[index], &table->files[index], l->err);
    return has_failed(l) ? NULL : table->files[index];
}

/* A file that is missing fails only what needs it. */
static tsl_status open_new_files(loader *l, tsl_error *err)
{
    const size_t count = l->unopened_count;
    const char **paths = tsli_arena_items(&l->arena, count + 1, sizeof *paths);
    tsli_file **files = tsli_arena_items(&l->arena, count + 1, sizeof(tsli_file *));
    if (!paths || !files)
        return tsli_no_memory(err);
    for (size_t i = 0; i < count; i++)
        paths[i] = l->unopened[i]->path;
    tsl_status status = tsli_pool_open_many(l->reader->pool, paths, count, files, err);
    for (size_t i = 0; i < count && status == TSL_SUCCESS; i++) {
        l->unopened[i]->file = files[i];
        status = tsli_catalog_add_file(l->reader, files[i], err);
    }
    l->unopened_count = 0;
    return status;
}

/* Manifests and nodes. */

static tsl_status decompress(loader *l, tsli_segment *segment, tsli_buffer *out, tsl_error *err)
{
    enum { FIRST_STEP = 4 * TSLI_KIB };
    segment->decoded_size = TSLI_SIZE_UNKNOWN;
    segment->codecs[0] = TSLI_CODEC_ZSTD;
    tsli_unpacker *unpacker;
    tsl_status status = tsli_unpacker_new(segment, false, &unpacker, err);
    for (size_t wanted = 0; status == TSL_SUCCESS && out->size == wanted;) {
        const size_t step = TSLI_MIN(wanted + FIRST_STEP, (size_t)TSLI_MIB);
        wanted += step;
        status = tsli_unpacker_append(unpacker, step, out, err);
        if (status == TSL_SUCCESS && !within(l, out->size, TSL_MAX_OCDBT_NODE_BYTES, "a node"))
            status = l->status;
    }
    tsli_unpacker_free(unpacker);
    return status == TSL_SUCCESS && !spend(l, out->size) ? l->status : status;
}

/* Checks what surrounds a body, and gives the body. */
static tsl_status load_body(loader *l, place where, const char *magic, tsli_buffer *body,
                            tsl_error *err)
{
    tsli_file *file = where.file->file;
    uint8_t head[BODY_AT];
    uint8_t crc[CRC_BYTES];
    tsl_status status =
        tsli_file_check_range(file, where.offset, TSLI_MAX(where.size, BODY_AT + CRC_BYTES), err);
    if (status == TSL_SUCCESS)
        status = tsli_file_read(file, where.offset, head, sizeof head, err);
    if (status != TSL_SUCCESS)
        return status;
    if (!require(l, memcmp(head, magic, SIZE_AT) == 0, "a magic number is wrong") ||
        !require(l, where.size >= BODY_AT + CRC_BYTES && tsli_load64(head + SIZE_AT) == where.size,
                 "it is cut short, or a size is wrong") ||
        !within(l, where.size - BODY_AT - CRC_BYTES, TSL_MAX_OCDBT_NODE_BYTES, "a node") ||
        !spend(l, where.size))
        return l->status;

    tsli_segment covered = tsli_segment_plain(file, where.offset, where.size - CRC_BYTES);
    status = tsli_file_read(file, covered.offset + covered.size, crc, sizeof crc, err);
    if (status != TSL_SUCCESS)
        return status;
    covered.crc_kind = TSLI_CRC32C;
    covered.crc = tsli_load32(crc);
    status = tsli_stream_verify(&covered, NULL, err);
    if (status != TSL_SUCCESS)
        return status;

    if (head[VERSION_AT] != 0 || head[COMPRESSION_AT] > ZSTD_COMPRESSED)
        return tsli_fail(err, TSL_ERR_UNSUPPORTED,
                         "OCDBT version %d with compression %d is not supported", head[VERSION_AT],
                         head[COMPRESSION_AT]);
    tsli_segment stored = tsli_segment_plain(file, where.offset + BODY_AT, covered.size - BODY_AT);
    status = head[COMPRESSION_AT] == ZSTD_COMPRESSED
                 ? decompress(l, &stored, body, err)
                 : tsli_file_load(file, stored.offset, stored.size, body, err);
    if (status != TSL_SUCCESS)
        return status;
    l->at = body->data;
    l->end = body->data + body->size;
    tsli_arena_reset(&l->columns);
    return TSL_SUCCESS;
}

static void add_child(loader *l, const file_table *table, uint64_t file, place where,
                      tsl_string key_prefix)
{
    level *below = &l->below;
    where.file = file_at(l, table, file);
    if (!where.file || !spend(l, sizeof(node)))
        return;
    l->status = tsli_grow(&below->nodes, &below->capacity, below->count + 1, sizeof(node), l->err);
    const tsl_string base = {table->paths[file].data, (size_t)table->base_sizes[file]};
    if (!has_failed(l))
        below->nodes[below->count++] = (node){where, base, key_prefix};
}

/* Makes the root of the latest version the level below, and gives its height. */
static int parse_manifest(loader *l)
{
    enum { UUID_BYTES = 16, LEVEL_BYTES = 4 };
    take_bytes(l, UUID_BYTES);
    if (take_number(l) != 0)
        l->status = tsli_fail(l->err, TSL_ERR_UNSUPPORTED,
                              "an OCDBT database with numbered manifests is not supported");
    take_column(l, 2); /* The limits on inline values and on nodes. */
    take_bytes(l, 1);  /* The arity of the tree of older versions. */
    if (take_number(l) == ZSTD_COMPRESSED)
        take_bytes(l, LEVEL_BYTES);

    const file_table table = take_file_table(l, tsli_string_of(""));
    const size_t count = take_count(l);
    take_column(l, count); /* Generations. */
    const uint8_t *heights = take_bytes(l, count);
    const uint64_t *files = take_column(l, count);
    const uint64_t *offsets = take_column(l, count);
    const uint64_t *sizes = take_column(l, count);
    if (!require(l, count > 0, "it has no versions") || !heights || !files || !offsets || !sizes)
        return 0;
    const size_t last = count - 1;
    const bool is_empty = offsets[last] == UINT64_MAX && sizes[last] == UINT64_MAX;
    if (!is_empty)
        add_child(l, &table, files[last], (place){NULL, offsets[last], sizes[last]},
                  tsli_string_of(""));
    return heights[last];
}

static void parse_interior(loader *l, const node *self, const file_table *table, size_t count)
{
    uint64_t *common = NULL;
    const tsl_string *keys = take_strings(l, count, self->key_prefix, &l->arena, &common);
    const uint64_t *files = take_column(l, count);
    const uint64_t *offsets = take_column(l, count);
    const uint64_t *sizes = take_column(l, count);
    if (!keys || !common || !files || !offsets || !sizes)
        return;
    for (size_t i = 0; i < count && !has_failed(l); i++)
        add_child(l, table, files[i], (place){NULL, offsets[i], sizes[i]},
                  (tsl_string){keys[i].data, (size_t)common[i]});
}

static void add_record(loader *l, record added)
{
    database *db = l->database;
    const bool is_in_order =
        db->count == 0 || tsli_string_compare(db->records[db->count - 1].key, added.key) < 0;
    if (!require(l, is_in_order, "its keys are out of order") || !spend(l, sizeof added))
        return;
    l->status = tsli_grow(&db->records, &l->capacity, db->count + 1, sizeof added, l->err);
    if (!has_failed(l))
        db->records[db->count++] = added;
}

/* The inline values end a leaf. They become a file in memory, under the path of the leaf's own. */
static data_file *keep_inline_values(loader *l, const node *self)
{
    data_file *kept = allocate(l, &l->reader->arena, 1, sizeof *kept);
    if (!kept)
        return NULL;
    tsli_buffer values = {0};
    kept->path = self->place.file->path;
    l->status = tsli_buffer_append(&values, l->at, (size_t)(l->end - l->at), l->err);
    if (!has_failed(l))
        l->status =
            tsli_pool_adopt_buffer(l->reader->pool, kept->path, &values, &kept->file, l->err);
    return kept;
}

static void parse_leaf(loader *l, const node *self, const file_table *table, size_t count)
{
    const tsl_string *keys = take_strings(l, count, self->key_prefix, &l->reader->arena, NULL);
    const uint64_t *sizes = take_column(l, count);
    const uint64_t *kinds = take_column(l, count);
    size_t indirect_count = 0;
    for (size_t i = 0; kinds && i < count; i++) {
        require(l, kinds[i] <= INDIRECT_VALUE, "a value is of no known kind");
        indirect_count += kinds[i] == INDIRECT_VALUE;
    }
    const uint64_t *files = take_column(l, indirect_count);
    const uint64_t *offsets = take_column(l, indirect_count);
    data_file *inline_values = keep_inline_values(l, self);
    if (!keys || !sizes || !kinds || !files || !offsets)
        return;
    const uint8_t *first_value = l->at;
    for (size_t i = 0; i < count && !has_failed(l); i++) {
        record added = {keys[i], {.size = sizes[i]}, kinds[i] == INLINE_VALUE};
        if (added.is_inline) {
            added.value.file = inline_values;
            added.value.offset = (uint64_t)(l->at - first_value);
            take_bytes(l, sizes[i]);
        } else {
            added.value.file = file_at(l, table, *files++);
            added.value.offset = *offsets++;
        }
        add_record(l, added);
    }
}

static tsl_status read_node(loader *l, const node *self, int height, tsl_error *err)
{
    tsli_buffer body = {0};
    l->status = load_body(l, self->place, NODE_MAGIC, &body, err);
    if (has_failed(l))
        goto done;
    /* Each node must be lower than its parent, which rules out cycles. */
    const uint8_t *stated = take_bytes(l, 1);
    require(l, stated && *stated == height, "a node is not one level below its parent");
    const file_table table = take_file_table(l, self->base);
    const size_t count = take_count(l);
    if (height > 0)
        parse_interior(l, self, &table, count);
    else
        parse_leaf(l, self, &table, count);
done:
    tsli_buffer_clear(&body);
    return tsli_in_file(self->place.file->file, l->status, err);
}

static int compare_ranges(const void *left, const void *right)
{
    const tsli_file_range *a = left;
    const tsli_file_range *b = right;
    const int order = tsli_file_compare(a->file, b->file);
    return order != 0 ? order : TSLI_COMPARE(a->offset, b->offset);
}

/* Fetches a level together. With nodes that share children, a tiny tree could have no end. */
static tsl_status prepare_level(loader *l, const level *nodes, tsl_error *err)
{
    tsli_file_range *ranges = tsli_arena_items(&l->arena, nodes->count, sizeof *ranges);
    if (!ranges)
        return tsli_no_memory(err);
    for (size_t i = 0; i < nodes->count; i++) {
        const place *where = &nodes->nodes[i].place;
        ranges[i] = (tsli_file_range){where->file->file, where->offset, where->size};
        const tsl_status status =
            tsli_file_check_range(ranges[i].file, where->offset, where->size, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    qsort(ranges, nodes->count, sizeof *ranges, compare_ranges);
    for (size_t i = 1; i < nodes->count; i++) {
        if (!require(l, compare_ranges(&ranges[i - 1], &ranges[i]) != 0, "a node has two parents"))
            return tsli_in_file(ranges[i].file, l->status, err);
    }
    tsli_preload(ranges, nodes->count);
    return TSL_SUCCESS;
}

static tsl_status read_level(loader *l, int height, tsl_error *err)
{
    const level current = l->below;
    l->below = (level){0};
    tsl_status status = prepare_level(l, &current, err);
    for (size_t i = 0; i < current.count && status == TSL_SUCCESS; i++)
        status = read_node(l, &current.nodes[i], height, err);
    free(current.nodes);
    return status;
}

static tsl_status read_tree(loader *l, tsli_file *manifest, tsl_error *err)
{
    data_file file = {tsli_file_path(manifest), manifest};
    tsli_buffer body = {0};
    l->status =
        load_body(l, (place){&file, 0, tsli_file_size(manifest)}, MANIFEST_MAGIC, &body, err);
    int height = has_failed(l) ? 0 : parse_manifest(l);
    tsli_buffer_clear(&body);
    if (has_failed(l))
        return tsli_in_file(manifest, l->status, err);
    for (;; height--) {
        tsl_status status = open_new_files(l, err);
        if (status != TSL_SUCCESS || l->below.count == 0)
            return status;
        status = read_level(l, height, err);
        if (status != TSL_SUCCESS)
            return status;
    }
}

/* The database as a store. */

static int compare_with_record(const void *key, const void *candidate)
{
    return tsli_string_compare(*(const tsl_string *)key, ((const record *)candidate)->key);
}

static tsl_status get_value(const tsli_zarr_store *store, const char *key, tsli_zarr_object *out,
                            tsl_error *err)
{
    const database *db = store->database;
    const tsl_string wanted = tsli_string_of(key);
    const record *found =
        db->count > 0 ? bsearch(&wanted, db->records, db->count, sizeof *found, compare_with_record)
                      : NULL;
    if (!found)
        return TSL_SUCCESS;
    *out = (tsli_zarr_object){.file = found->value.file->file,
                              .offset = found->value.offset,
                              .size = found->value.size,
                              .is_verified = found->is_inline};
    return tsli_file_check_range(out->file, out->offset, out->size, err);
}

static void clear_database(void *db)
{
    free(((database *)db)->records);
}

tsl_status tsli_ocdbt_open(tsl_reader *reader, tsli_file *manifest, tsli_zarr_store *store,
                           tsl_error *err)
{
    loader l = {.reader = reader,
                .folder = store->folder,
                .database = tsli_arena_items(&reader->arena, 1, sizeof(database)),
                .allowance = TSL_MAX_METADATA_BYTES,
                .err = err};
    if (!l.database)
        return tsli_no_memory(err);
    store->get = get_value;
    store->database = l.database;
    tsl_status status = tsli_catalog_own(reader, clear_database, l.database, err);
    if (status != TSL_SUCCESS)
        return status;
    status = tsli_catalog_add_file(reader, manifest, err);
    if (status != TSL_SUCCESS)
        return status;
    status = read_tree(&l, manifest, err);
    free(l.below.nodes);
    free(l.unopened);
    tsli_arena_tree_free(l.known_files);
    tsli_arena_clear(&l.columns);
    tsli_arena_clear(&l.arena);
    return status;
}

tsl_string tsli_ocdbt_key(const tsli_zarr_store *store, size_t index)
{
    const database *db = store->database;
    return index < db->count ? db->records[index].key : (tsl_string){0};
}

/*
 * Listing a Distributed Checkpoint from its metadata, without reading any data file.
 *
 * Objects are known by their attributes, since PyTorch has moved their classes, and other programs
 * substitute their own.
 */
#include <stdio.h>

#include "base/checked.h"
#include "base/memory.h"
#include "base/text.h"
#include "catalog/shares.h"
#include "codec/unpack.h"
#include "format/pytorch/dcp.h"
#include "format/pytorch/torch.h"
#include "io/path.h"

/* The `rank` of a record that is not a chunk's, and so has no offsets. */
enum { VALUE_RANK = -1, OUTLINE_RANK = -2 };

/* A pair of `storage_data`: where one chunk or value is. */
typedef struct record {
    tsl_string name;
    int rank;
    const int64_t *offsets;
    tsl_string file_name;
    tsli_dcp_range *range;
    size_t shard;
} record;

/* A pair of `planner_data`: the keys and positions that led to an entry in the saved state. */
typedef struct route {
    tsl_string name;
    const tsli_node *steps;
} route;

typedef struct lister {
    tsl_reader *reader;
    tsli_dcp *dcp;
    tsli_dcp_offers offers;

    /* The rest is for one file of metadata. */
    tsli_file *file;
    tsli_arena arena;
    uint64_t allowance; /* The bytes that listing it may still take. */
    record *records;
    size_t record_count;
    route *routes;
    size_t route_count;
} lister;

static tsl_status malformed(const char *what, tsl_error *err)
{
    return tsli_fail(err, TSL_ERR_CORRUPT, "its %s is missing or malformed", what);
}

/* A pickle can use one long name or list many times, at two bytes for each. */
static tsl_status spend(lister *self, uint64_t bytes, tsl_error *err)
{
    if (bytes > self->allowance)
        return tsli_fail(err, TSL_ERR_LIMIT,
                         "it repeats its names or chunks until they pass the limit of %d times "
                         "its size",
                         TSL_MAX_DCP_EXPANSION);
    self->allowance -= bytes;
    return TSL_SUCCESS;
}

/* Where things are stored */

static tsl_status read_transforms(lister *self, const tsli_node *list, tsli_dcp_range *range,
                                  tsl_error *err)
{
    if (!list || tsli_node_is(list, TSLI_NODE_NONE))
        return TSL_SUCCESS;
    if (!tsli_node_is(list, TSLI_NODE_LIST) && !tsli_node_is(list, TSLI_NODE_TUPLE))
        return malformed("list of transforms", err);
    for (size_t i = 0; i < list->items.count; i++) {
        const tsli_node *name = list->items.at[i];
        if (!tsli_node_is(name, TSLI_NODE_TEXT))
            return malformed("list of transforms", err);
        if (i == TSLI_MOST_CODECS || !tsli_node_is_text(name, TSLI_DCP_ZSTD)) {
            range->unknown =
                tsli_arena_printf(&self->reader->arena, "%s", tsli_quote(name->text).text);
            return range->unknown ? TSL_SUCCESS : tsli_no_memory(err);
        }
        range->segment.codecs[i] = TSLI_CODEC_ZSTD;
        range->segment.decoded_size = TSLI_SIZE_UNKNOWN;
    }
    return TSL_SUCCESS;
}

/* Fills in all of a record but its key and its file. */
static tsl_status read_place(lister *self, const tsli_node *info, record *out, tsl_error *err)
{
    const tsli_node *path = tsli_node_attribute(info, "relative_path");
    int64_t offset, length;
    if (!tsli_node_is(path, TSLI_NODE_TEXT) ||
        !tsli_node_integer(tsli_node_attribute(info, "offset"), &offset) || offset < 0 ||
        !tsli_node_integer(tsli_node_attribute(info, "length"), &length) || length < 0)
        return malformed("place in a data file", err);
    tsl_status status = spend(self, sizeof *out + sizeof *out->range + path->text.size, err);
    if (status != TSL_SUCCESS)
        return status;
    out->file_name = path->text;
    out->range = tsli_arena_items(&self->reader->arena, 1, sizeof *out->range);
    if (!out->range)
        return tsli_no_memory(err);
    out->range->segment = tsli_segment_plain(NULL, (uint64_t)offset, (uint64_t)length);
    return read_transforms(self, tsli_node_attribute(info, "transform_descriptors"), out->range,
                           err);
}

static tsl_status read_record(lister *self, const tsli_node *key, const tsli_node *info,
                              record *out, tsl_error *err)
{
    const tsli_node *name = tsli_node_attribute(key, "fqn");
    const tsli_node *offsets = tsli_node_attribute(key, "offset");
    if (!tsli_node_is(name, TSLI_NODE_TEXT))
        return tsli_fail(err, TSL_ERR_CORRUPT, "a key of its storage_data has no name");
    int64_t starts[TSL_MAX_RANK];
    *out = (record){.name = name->text, .rank = VALUE_RANK};
    /* Offsets that make no sense match no chunk, and so spoil only their tensor. */
    if (tsli_node_sizes(offsets, &out->rank, starts)) {
        out->offsets = tsli_arena_copy(&self->arena, starts, (size_t)out->rank * sizeof *starts);
        if (!out->offsets)
            return tsli_no_memory(err);
    }
    tsl_status status =
        spend(self, name->text.size + (size_t)(out->rank + 1) * sizeof *starts, err);
    if (status != TSL_SUCCESS)
        return status;
    status = read_place(self, info, out, err);
    return tsli_add_context(err, status, "entry %s", tsli_quote(name->text).text);
}

static int compare_file_names(const void *a, const void *b)
{
    return tsli_string_compare(((const record *)a)->file_name, ((const record *)b)->file_name);
}

static tsl_status path_of_file(lister *self, const record *first, const char **out, tsl_error *err)
{
    const char *name = tsli_arena_text(&self->arena, first->file_name);
    if (!name)
        return tsli_no_memory(err);
    if (!tsli_path_stays_in_folder((tsl_string){name, first->file_name.size}))
        return tsli_fail(err, TSL_ERR_CORRUPT, "it puts %s in %s, which is outside its folder",
                         tsli_quote(first->name).text, tsli_quote(first->file_name).text);
    *out = tsli_path_beside(&self->arena, tsli_file_path(self->file), name);
    return *out ? TSL_SUCCESS : tsli_no_memory(err);
}

/* Gives each record its file. That sorts them by the files' names. */
static tsl_status open_files(lister *self, tsl_error *err)
{
    tsl_reader *reader = self->reader;
    record *records = self->records;
    const char **paths = tsli_arena_items(&self->arena, self->record_count, sizeof *paths);
    tsli_file **files = tsli_arena_items(&self->arena, self->record_count, sizeof(tsli_file *));
    if (!paths || !files)
        return tsli_no_memory(err);
    qsort(records, self->record_count, sizeof *records, compare_file_names);
    tsl_status status;
    size_t count = 0;
    for (size_t i = 0; i < self->record_count; i++) {
        const bool is_new = i == 0 || compare_file_names(&records[i - 1], &records[i]) != 0;
        if (is_new &&
            (status = path_of_file(self, &records[i], &paths[count++], err)) != TSL_SUCCESS)
            return status;
        records[i].shard = count - 1;
    }
    if (reader->file_count + count > TSL_MAX_SHARDS + 1)
        return tsli_fail(err, TSL_ERR_LIMIT, "it names more than the limit of %d files",
                         TSL_MAX_SHARDS);
    if ((status = tsli_pool_open_many(reader->pool, paths, count, files, err)) != TSL_SUCCESS)
        return status;
    for (size_t i = 0; i < self->record_count; i++) {
        records[i].range->segment.file = files[records[i].shard];
        records[i].shard += reader->file_count;
    }
    for (size_t i = 0; i < count; i++) {
        if ((status = tsli_catalog_add_file(reader, files[i], err)) != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

static int compare_keys(const void *left, const void *right)
{
    const record *a = left;
    const record *b = right;
    int order = tsli_string_compare(a->name, b->name);
    if (order == 0)
        order = TSLI_COMPARE(a->rank, b->rank);
    for (int axis = 0; order == 0 && axis < a->rank; axis++)
        order = TSLI_COMPARE(a->offsets[axis], b->offsets[axis]);
    return order;
}

static tsl_status read_records(lister *self, const tsli_node *root, tsl_error *err)
{
    const tsli_node *storage = tsli_node_attribute(root, "storage_data");
    const tsli_node *outline = tsli_node_attribute(root, TSLI_DCP_OUTLINE);
    if (!tsli_node_is(storage, TSLI_NODE_DICT))
        return malformed("storage_data", err);
    const tsli_nodes pairs = storage->pairs;
    self->records = tsli_arena_items(&self->arena, pairs.count / 2 + 1, sizeof *self->records);
    if (!self->records)
        return tsli_no_memory(err);
    tsl_status status;
    self->record_count = pairs.count / 2;
    for (size_t i = 0; i < self->record_count; i++) {
        status = read_record(self, pairs.at[2 * i], pairs.at[2 * i + 1], &self->records[i], err);
        if (status != TSL_SUCCESS)
            return status;
    }
    tsli_dcp_range *outline_range = NULL;
    if (outline) {
        record *extra = &self->records[self->record_count++];
        *extra = (record){.name = tsli_string_of(TSLI_DCP_OUTLINE), .rank = OUTLINE_RANK};
        if ((status = read_place(self, outline, extra, err)) != TSL_SUCCESS)
            return status;
        outline_range = extra->range;
    }
    if ((status = open_files(self, err)) != TSL_SUCCESS)
        return status;
    /* A salvage goes on after a failure above, and must not find a range that has no file. */
    if (outline_range)
        self->dcp->outline = outline_range;
    qsort(self->records, self->record_count, sizeof *self->records, compare_keys);
    return TSL_SUCCESS;
}

static const record *find_record(const lister *self, tsl_string name, int rank,
                                 const int64_t *offsets)
{
    const record key = {.name = name, .rank = rank, .offsets = offsets};
    return bsearch(&key, self->records, self->record_count, sizeof key, compare_keys);
}

/* Where things were in the saved state */

static int compare_routes(const void *a, const void *b)
{
    return tsli_string_compare(((const route *)a)->name, ((const route *)b)->name);
}

/* A planner may keep anything it likes here. Only the default one's form is understood. */
static tsl_status read_routes(lister *self, const tsli_node *planner, tsl_error *err)
{
    const tsli_nodes pairs = planner ? planner->pairs : (tsli_nodes){0};
    self->routes = tsli_arena_items(&self->arena, pairs.count / 2, sizeof *self->routes);
    if (!self->routes)
        return tsli_no_memory(err);
    self->route_count = 0;
    for (size_t i = 0; i + 1 < pairs.count; i += 2) {
        if (!tsli_node_is(pairs.at[i], TSLI_NODE_TEXT))
            continue;
        tsl_status status = spend(self, pairs.at[i]->text.size, err);
        if (status != TSL_SUCCESS)
            return status;
        self->routes[self->route_count++] = (route){pairs.at[i]->text, pairs.at[i + 1]};
    }
    qsort(self->routes, self->route_count, sizeof *self->routes, compare_routes);
    return TSL_SUCCESS;
}

/* Cuts a name into these steps. False unless they spell it. */
static bool cut_into_steps(tsl_string name, tsli_nodes nodes, tsli_dcp_step *steps)
{
    size_t at = 0;
    for (size_t i = 0; i < nodes.count; i++) {
        char digits[24];
        tsl_string text = {digits, 0};
        int64_t position = -1;
        if (tsli_node_is(nodes.at[i], TSLI_NODE_TEXT))
            text = nodes.at[i]->text;
        else if (i > 0 && tsli_node_integer(nodes.at[i], &position) && position >= 0)
            text.size = (size_t)snprintf(digits, sizeof digits, "%" PRId64, position);
        else
            return false;
        if (i > 0 && (at == name.size || name.data[at++] != '.'))
            return false;
        steps[i] = (tsli_dcp_step){{name.data + at, text.size}, position};
        if (text.size > name.size - at || !tsli_string_equal(steps[i].key, text))
            return false;
        at += text.size;
    }
    return at == name.size;
}

static tsli_nodes steps_of(const lister *self, tsl_string name)
{
    const route *found = bsearch(&(route){.name = name}, self->routes, self->route_count,
                                 sizeof *self->routes, compare_routes);
    return tsli_node_sequence(found ? found->steps : NULL);
}

static tsl_status add_path(lister *self, tsl_string name, bool is_value, tsl_error *err)
{
    tsli_arena *arena = &self->reader->arena;
    const tsli_nodes nodes = steps_of(self, name);
    tsli_dcp_path *path = tsli_arena_alloc(arena, sizeof *path);
    tsli_dcp_step *steps = tsli_arena_items(arena, nodes.count, sizeof *steps);
    name.data = tsli_arena_text(arena, name);
    if (!path || !steps || !name.data)
        return tsli_no_memory(err);
    const record *place = is_value ? find_record(self, name, VALUE_RANK, NULL) : NULL;
    *path = (tsli_dcp_path){.name = name,
                            .steps = steps,
                            .step_count = cut_into_steps(name, nodes, steps) ? nodes.count : 0,
                            .is_value = is_value,
                            .value = place ? place->range : NULL};
    tsli_dcp *dcp = self->dcp;
    if (dcp->last_path)
        dcp->last_path->next = path;
    else
        dcp->paths = path;
    dcp->last_path = path;
    dcp->path_count++;
    return TSL_SUCCESS;
}

/* Tensors */

/* Reads a shape or offsets. PyTorch counts float4 values in pairs on the last axis. */
static bool read_sizes(const tsli_node *node, tsl_dtype dtype, int *rank, int64_t *out)
{
    if (!tsli_node_sizes(node, rank, out))
        return false;
    if (dtype != TSL_DTYPE_FLOAT4_E2M1FN)
        return true;
    if (*rank == 0 || out[*rank - 1] > INT64_MAX / 2)
        return false;
    out[*rank - 1] *= 2;
    return true;
}

/* The properties were a plain record before PyTorch 2.2, and we write them as a call. */
static const tsli_node *dtype_node(const tsli_node *properties)
{
    const tsli_node *dtype = tsli_node_attribute(properties, "dtype");
    if (!dtype && properties)
        dtype = tsli_node_item(properties->state, 0);
    return dtype ? dtype : tsli_node_argument(properties, 0);
}

static tsl_status describe_entry(lister *self, const tsli_node *node, tsli_dcp_entry *entry,
                                 tsl_error *err)
{
    const tsli_node *dtype = dtype_node(tsli_node_attribute(node, "properties"));
    const tsli_node *size = tsli_node_attribute(node, "size");
    int64_t shape[TSL_MAX_RANK];
    entry->dtype = tsli_torch_dtype_of(dtype);
    if (tsli_node_sequence(size).count > TSL_MAX_RANK)
        return tsli_fail(err, TSL_ERR_UNSUPPORTED, "it has more than %d axes", TSL_MAX_RANK);
    if (!read_sizes(size, entry->dtype, &entry->rank, shape))
        return malformed("shape", err);
    entry->shape = tsli_arena_copy(&self->offers.arena, shape, (size_t)entry->rank * sizeof *shape);
    if (!entry->shape)
        return tsli_no_memory(err);
    if (!tsli_node_is(dtype, TSLI_NODE_GLOBAL))
        return malformed("dtype", err);
    if (entry->dtype == TSL_DTYPE_NONE)
        return tsli_fail(err, TSL_ERR_UNSUPPORTED, "unknown dtype %s",
                         tsli_quote(dtype->text).text);
    return TSL_SUCCESS;
}

/* A chunk that is stored nowhere leaves a gap. */
static tsl_status offer_chunk(lister *self, const tsli_dcp_entry *entry, const tsli_node *chunk,
                              tsl_error *err)
{
    const tsli_node *offsets = tsli_node_attribute(chunk, "offsets");
    int64_t key[TSL_MAX_RANK], starts[TSL_MAX_RANK], lengths[TSL_MAX_RANK];
    int rank, length_count;
    if (!tsli_node_sizes(offsets, &rank, key) ||
        !read_sizes(offsets, entry->dtype, &rank, starts) ||
        !read_sizes(tsli_node_attribute(chunk, "sizes"), entry->dtype, &length_count, lengths) ||
        rank != entry->rank || length_count != rank)
        return malformed("list of chunks", err);
    const record *place = find_record(self, entry->name, rank, key);
    if (!place)
        return TSL_SUCCESS;
    tsl_extent *box = tsli_arena_alloc(&self->offers.arena, (size_t)rank * sizeof *box);
    if (!box)
        return tsli_no_memory(err);
    for (int axis = 0; axis < rank; axis++)
        box[axis] = (tsl_extent){starts[axis], lengths[axis], true};
    tsli_segment *segment = &place->range->segment;
    const tsli_dcp_offer offer = {
        .entry = entry,
        .box = box,
        .piece = {.segment = segment, .size = segment->size, .parameter = TSLI_DCP_IN_ARCHIVE},
        .shard = place->shard};
    return tsli_dcp_offer_add(&self->offers, &offer, err);
}

static tsl_status offer_chunks(lister *self, const tsli_node *node, tsli_dcp_entry *entry,
                               tsl_error *err)
{
    const tsli_nodes chunks = tsli_node_sequence(tsli_node_attribute(node, "chunks"));
    tsl_status status = describe_entry(self, node, entry, err);
    for (size_t i = 0; i < chunks.count && status == TSL_SUCCESS; i++)
        status = offer_chunk(self, entry, chunks.at[i], err);
    return status;
}

static tsl_status offer_tensor(lister *self, tsl_string name, const tsli_node *node, tsl_error *err)
{
    tsli_arena *arena = &self->offers.arena;
    tsli_dcp_entry *entry = tsli_arena_alloc(arena, sizeof *entry);
    if (!entry)
        return tsli_no_memory(err);
    *entry = (tsli_dcp_entry){.name = name, .file = self->file};
    const size_t count_before = self->offers.count;
    tsl_error cause;
    tsl_status status = offer_chunks(self, node, entry, &cause);
    if (status == TSL_SUCCESS && self->offers.count > count_before)
        return TSL_SUCCESS;
    if (status != TSL_SUCCESS) {
        /* An unsupported entry spoils only its tensor. In a salvage, so does a damaged one. */
        const bool is_damage = status == TSL_ERR_CORRUPT;
        if (status != TSL_ERR_UNSUPPORTED && !(is_damage && self->reader->settings.allow_damage))
            return tsli_fail(err, status, "tensor %s: %s%s", tsli_quote(name).text, cause.message,
                             is_damage ? TSLI_SALVAGE_ADVICE : "");
        if ((status = spend(self, sizeof cause, err)) != TSL_SUCCESS)
            return status;
        if (!(entry->problem = tsli_arena_copy(arena, &cause, sizeof cause)))
            return tsli_no_memory(err);
    }
    return tsli_dcp_offer_add(&self->offers, &(tsli_dcp_offer){.entry = entry}, err);
}

/* One file of metadata */

/* Pays for the paths and chunks of all entries before any is made, so a refusal takes no memory. */
static tsl_status spend_on_entries(lister *self, const tsli_node *entries, tsl_error *err)
{
    for (size_t i = 0; i + 1 < entries->pairs.count; i += 2) {
        const tsli_node *name = entries->pairs.at[i];
        const tsli_node *node = entries->pairs.at[i + 1];
        if (!tsli_node_is(name, TSLI_NODE_TEXT) || !tsli_node_is(node, TSLI_NODE_OBJECT))
            return malformed("state_dict_metadata", err);
        const uint64_t rank = tsli_node_sequence(tsli_node_attribute(node, "size")).count;
        const uint64_t chunks = tsli_node_sequence(tsli_node_attribute(node, "chunks")).count;
        const uint64_t chunk_bytes =
            sizeof(tsli_dcp_offer) + rank * sizeof(tsl_extent) + name->text.size;
        const uint64_t path_bytes = sizeof(tsli_dcp_path) + name->text.size +
                                    steps_of(self, name->text).count * sizeof(tsli_dcp_step);
        const tsl_status status = spend(self, path_bytes + chunks * chunk_bytes, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

static tsl_status read_entries(lister *self, const tsli_node *entries, tsl_error *err)
{
    for (size_t i = 0; i + 1 < entries->pairs.count; i += 2) {
        const tsli_node *name = entries->pairs.at[i];
        const tsli_node *node = entries->pairs.at[i + 1];
        /* A value's entry has no attributes, so a tensor that lost one of its own is noticed. */
        const bool is_value =
            !tsli_node_attribute(node, "chunks") && !tsli_node_attribute(node, "size");
        tsl_status status = add_path(self, name->text, is_value, err);
        if (status == TSL_SUCCESS && !is_value)
            status = offer_tensor(self, self->dcp->last_path->name, node, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

static tsl_status read_share(lister *self, const tsli_node *share, tsl_error *err)
{
    const tsli_nodes items = tsli_node_sequence(share);
    if (items.count < 2)
        return share ? malformed(TSLI_DCP_SHARE, err) : TSL_SUCCESS;
    uint64_t *numbers = tsli_arena_items(&self->arena, items.count, sizeof *numbers);
    if (!numbers)
        return tsli_no_memory(err);
    for (size_t i = 0; i < items.count; i++) {
        int64_t number;
        if (!tsli_node_integer(items.at[i], &number) || number < 0 ||
            (i > 0 && (uint64_t)number >= numbers[0]))
            return malformed(TSLI_DCP_SHARE, err);
        numbers[i] = (uint64_t)number;
    }
    return tsli_share_set(self->reader, numbers[0], numbers[1], numbers + 2, items.count - 2, err);
}

static tsl_status read_root(lister *self, const tsli_node *root, tsl_error *err)
{
    const tsli_node *entries = tsli_node_attribute(root, "state_dict_metadata");
    if (!tsli_node_is(entries, TSLI_NODE_DICT) && !tsli_node_is_call(entries, NULL, "OrderedDict"))
        return tsli_fail(err, TSL_ERR_CORRUPT, "it is not a Distributed Checkpoint's metadata");
    tsl_status status = read_records(self, root, err);
    if (status != TSL_SUCCESS)
        return status;
    if ((status = read_routes(self, tsli_node_attribute(root, "planner_data"), err)) != TSL_SUCCESS)
        return status;
    if ((status = spend_on_entries(self, entries, err)) != TSL_SUCCESS)
        return status;
    if ((status = read_entries(self, entries, err)) != TSL_SUCCESS)
        return status;
    return read_share(self, tsli_node_attribute(root, TSLI_DCP_SHARE), err);
}

static tsl_status read_file(void *context, tsli_file *file, tsl_error *err)
{
    lister *self = context;
    const uint64_t size = tsli_file_size(file);
    if (size > TSL_MAX_METADATA_BYTES)
        return tsli_fail(err, TSL_ERR_LIMIT, "its %" PRIu64 " bytes pass the limit of %d", size,
                         TSL_MAX_METADATA_BYTES);
    self->file = file;
    self->allowance = size * TSL_MAX_DCP_EXPANSION;
    tsli_buffer bytes = {0};
    tsli_pickle pickle;
    tsl_status status = tsli_file_load(file, 0, size, &bytes, err);
    if (status != TSL_SUCCESS)
        goto done;
    status = tsli_pickle_parse(tsli_buffer_string(&bytes), &self->arena, &pickle, err);
    if (status != TSL_SUCCESS)
        goto done;
    status = read_root(self, pickle.root, err);
done:
    tsli_arena_clear(&self->arena);
    tsli_buffer_clear(&bytes);
    return status;
}

static tsl_status read_files(lister *self, tsli_file *const *files, size_t count, tsl_error *err)
{
    if (count == 1)
        return tsli_in_file(files[0], read_file(self, files[0], err), err);
    for (size_t i = 0; i < count; i++) {
        tsl_status status =
            tsli_dcp_read_member(self->reader, files[i], read_file, self, &self->offers, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

tsl_status tsli_dcp_read_metadata(tsl_reader *reader, tsli_file *const *files, size_t count,
                                  tsl_error *err)
{
    lister self = {.reader = reader, .dcp = tsli_arena_items(&reader->arena, 1, sizeof *self.dcp)};
    if (!self.dcp)
        return tsli_no_memory(err);
    tsl_status status = tsli_catalog_own(reader, tsli_dcp_release, self.dcp, err);
    if (status != TSL_SUCCESS)
        return status;
    reader->format_data = self.dcp;
    status = read_files(&self, files, count, err);
    if (status == TSL_SUCCESS)
        status = tsli_dcp_unite(reader, &self.offers, &tsli_dcp_chunk_ops, self.dcp, err);
    tsli_dcp_offers_clear(&self.offers);
    return status;
}

/* Walking the groups of an HDF5 file, and making a tensor of each dataset.
 *
 * Headers lie scattered among the values. The walk goes a level at a time, so that a storage can be
 * asked for many of them at once. */
#include "format/keras/keras.h"

#include "base/checked.h"
#include "base/memory.h"
#include "base/text.h"
#include "format/keras/hdf5.h"

/* A link that has been found. The first is the root, whose path is empty. */
typedef struct entry {
    tsl_string path;
    unsigned kind;
    int depth;
    uint64_t address;
    size_t parent;
} entry;

typedef struct walk {
    tsli_keras_job *job;
    tsli_h5 h5;
    tsli_segment *segment; /* All of the file, which its tensors share. */
    size_t shard;
    entry *entries;
    size_t count;
    size_t capacity;
    size_t current;
} walk;

tsl_status tsli_keras_count_name(tsli_keras_job *job, size_t size, tsl_error *err)
{
    job->name_bytes += size;
    if (job->name_bytes > TSL_MAX_METADATA_BYTES)
        return tsli_fail(err, TSL_ERR_LIMIT, "the names add up to more than the limit of %d bytes",
                         TSL_MAX_METADATA_BYTES);
    return TSL_SUCCESS;
}

static tsl_status check_limits(const walk *w, const entry *next, tsl_error *err)
{
    if (next->depth > TSL_MAX_HDF5_DEPTH)
        return tsli_fail(err, TSL_ERR_LIMIT, "groups are nested deeper than the limit of %d",
                         TSL_MAX_HDF5_DEPTH);
    if (next->path.size > TSL_MAX_NAME_BYTES)
        return tsli_fail(err, TSL_ERR_LIMIT, "a path is longer than the limit of %d bytes",
                         TSL_MAX_NAME_BYTES);
    return tsli_keras_count_name(w->job, next->path.size, err);
}

static tsl_status append(walk *w, const entry *next, tsl_error *err)
{
    const tsl_status status = tsli_grow(&w->entries, &w->capacity, w->count + 1, sizeof *next, err);
    if (status == TSL_SUCCESS)
        w->entries[w->count++] = *next;
    return status;
}

static tsl_status add_link(void *context, const tsli_h5_link *link, tsl_error *err)
{
    walk *w = context;
    const entry *parent = &w->entries[w->current];
    const tsl_string name = link->name;
    if (name.size == 0 || memchr(name.data, '/', name.size) || memchr(name.data, 0, name.size))
        return tsli_fail(err, TSL_ERR_CORRUPT, "it has a member with the impossible name %s",
                         tsli_quote(name).text);
    const char *slash = parent->depth > 0 ? "/" : "";
    entry next = {.path.size = parent->path.size + strlen(slash) + name.size,
                  .kind = link->kind,
                  .depth = parent->depth + 1,
                  .address = link->address,
                  .parent = w->current};
    const tsl_status status = check_limits(w, &next, err);
    if (status != TSL_SUCCESS)
        return status;
    next.path.data = tsli_arena_printf(&w->h5.arena, "%s%s%.*s", parent->path.data, slash,
                                       (int)name.size, name.data);
    return next.path.data ? append(w, &next, err) : tsli_no_memory(err);
}

static tsl_status add_layer(tsli_keras_job *job, tsl_string path, tsl_string name, tsl_error *err)
{
    tsl_status status = tsli_keras_count_name(job, path.size + name.size, err);
    if (status != TSL_SUCCESS)
        return status;
    path.data = tsli_arena_text(&job->arena, path);
    name.data = tsli_arena_text(&job->arena, name);
    if (!path.data || !name.data)
        return tsli_no_memory(err);
    status = tsli_grow(&job->layers, &job->layer_capacity, job->layer_count + 1,
                       sizeof *job->layers, err);
    if (status == TSL_SUCCESS)
        job->layers[job->layer_count++] = (tsli_keras_layer){path, name};
    return status;
}

/* Records a group if its attributes show it to be a layer's. */
static tsl_status look_for_layer(walk *w, const entry *e, const tsli_h5_object *group,
                                 tsl_error *err)
{
    /* A long list of names is cut into numbered attributes. */
    if (tsli_h5_has_attribute(group, "weight_names") ||
        tsli_h5_has_attribute(group, "weight_names0"))
        return add_layer(w->job, e->path, tsli_string_of(""), err);
    if (strcmp(e->path.data, "vars") != 0 && !tsli_string_ends_with(e->path, "/vars"))
        return TSL_SUCCESS;
    tsl_string name;
    const tsl_status status = tsli_h5_text_attribute(&w->h5, group, "name", &name, err);
    /* The weights can be read without the name, so damage to it is no failure. */
    if (status != TSL_SUCCESS)
        return tsli_is_transient(status) ? status : TSL_SUCCESS;
    if (name.size == 0 || memchr(name.data, 0, name.size))
        return TSL_SUCCESS;
    return add_layer(w->job, w->entries[e->parent].path, name, err);
}

static tsl_status enter_group(walk *w, const entry *e, tsli_h5_object *group, tsl_error *err)
{
    if (group->is_listed) {
        for (const entry *above = e; above->depth > 0;) {
            above = &w->entries[above->parent];
            if (above->address == e->address)
                return tsli_fail(err, TSL_ERR_CORRUPT,
                                 "it is a link to a group that holds it, which makes a cycle");
        }
        return tsli_stored_add_unreadable(
            w->job->reader, &(tsli_stored){.name = e->path, .shard = w->shard},
            "it is a second link to a group, whose tensors are listed under the first", err);
    }
    group->is_listed = true;
    const tsl_status status = look_for_layer(w, e, group, err);
    return status == TSL_SUCCESS ? tsli_h5_each_link(&w->h5, group, add_link, w, err) : status;
}

static tsl_status add_dataset(walk *w, const entry *e, const tsli_h5_object *object, tsl_error *err)
{
    tsl_reader *reader = w->job->reader;
    tsli_h5_dataset dataset;
    tsl_error cause;
    const tsl_status status = tsli_h5_describe(&w->h5, object, &dataset, &cause);
    tsli_stored stored = {
        .name = e->path, .rank = dataset.rank, .shape = dataset.shape, .shard = w->shard};
    if (status != TSL_SUCCESS)
        return tsli_stored_add_failed(reader, &stored, &cause, err);
    const tsli_piece piece = {.segment = w->segment,
                              .offset = dataset.address,
                              .size = dataset.size,
                              .big_endian = dataset.big_endian,
                              .is_view = true,
                              .is_costly_to_check = true};
    stored.dtype = dataset.dtype;
    stored.pieces = tsli_arena_copy(&reader->arena, &piece, sizeof piece);
    return stored.pieces ? tsli_stored_add(reader, &stored, err) : tsli_no_memory(err);
}

/* What leads out of the file counts as damage, since a checkpoint should never do that. */
static tsl_status visit(walk *w, const entry *e, tsl_error *err)
{
    if (e->kind == TSLI_H5_SOFT_LINK)
        return tsli_stored_add_unreadable(w->job->reader,
                                          &(tsli_stored){.name = e->path, .shard = w->shard},
                                          "it is a soft link, which is not followed", err);
    if (e->kind != TSLI_H5_HARD_LINK)
        return tsli_fail(err, TSL_ERR_CORRUPT,
                         "it is an external link, to another file, which is never followed");
    tsli_h5_object *object;
    const tsl_status status = tsli_h5_object_at(&w->h5, e->address, &object, err);
    if (status != TSL_SUCCESS)
        return status;
    if (object->has_external_storage)
        return tsli_fail(err, TSL_ERR_CORRUPT,
                         "it has external storage, in another file, which is never opened");
    if (tsli_h5_is_group(object))
        return enter_group(w, e, object, err);
    if (e->depth == 0 || (!object->type.at && !object->layout.at))
        return tsli_h5_malformed(err, "header");
    /* What has only a type is a name for that type, and holds no values. */
    return object->layout.at || object->shape.at ? add_dataset(w, e, object, err) : TSL_SUCCESS;
}

/* A broken object may be a group, and hide any number of tensors. Only a salvage goes past it. */
static tsl_status visit_current(walk *w, tsl_error *err)
{
    const entry e = w->entries[w->current]; /* The list moves as it grows. */
    tsl_error cause;
    const tsl_status status = visit(w, &e, &cause);
    if (status == TSL_SUCCESS)
        return TSL_SUCCESS;
    if (status != TSL_ERR_CORRUPT && status != TSL_ERR_UNSUPPORTED)
        return tsli_error_forward(err, &cause);
    if (e.depth == 0)
        return tsli_fail(err, status, "the root group: %s", cause.message);
    if (status == TSL_ERR_UNSUPPORTED)
        return tsli_stored_add_failed(
            w->job->reader, &(tsli_stored){.name = e.path, .shard = w->shard}, &cause, err);
    return tsli_stored_damage(w->job->reader, w->segment->file, err, "%s: %s",
                              tsli_quote(e.path).text, cause.message);
}

/* Preloads the headers of the next entries, and returns how many. */
static size_t preload(const walk *w)
{
    /* A new group's tree and names follow its header, and often the groups inside it do too. */
    enum { AT_ONCE = 256, NEARBY_BYTES = 4 * TSLI_KIB };
    const tsli_file_range whole = w->h5.range;
    const size_t count = TSLI_MIN(w->count - w->current, AT_ONCE);
    tsli_file_range ranges[AT_ONCE];
    for (size_t i = 0; i < count; i++) {
        const uint64_t address = TSLI_MIN(w->entries[w->current + i].address, whole.size);
        ranges[i] = (tsli_file_range){whole.file, whole.offset + address,
                                      TSLI_MIN(whole.size - address, NEARBY_BYTES)};
    }
    return tsli_preload(ranges, count);
}

static tsl_status walk_file(walk *w, tsl_error *err)
{
    const tsli_segment *bytes = w->segment;
    tsl_status status =
        tsli_h5_open(&w->h5, (tsli_file_range){bytes->file, bytes->offset, bytes->size}, err);
    if (status != TSL_SUCCESS)
        return status;
    if (w->h5.declared_size > bytes->size)
        status = tsli_stored_damage(w->job->reader, bytes->file, err,
                                    "it is cut short: its weights have %" PRIu64
                                    " bytes, and should have %" PRIu64,
                                    bytes->size, w->h5.declared_size);
    if (status != TSL_SUCCESS)
        return status;
    status = append(w, &(entry){.path = tsli_string_of(""), .address = w->h5.root}, err);
    for (size_t preloaded = 0; status == TSL_SUCCESS && w->current < w->count; w->current++) {
        if (w->current == preloaded)
            preloaded += preload(w);
        status = visit_current(w, err);
    }
    return status;
}

tsl_status tsli_keras_read_weights(tsli_keras_job *job, const tsli_segment *bytes, size_t shard,
                                   tsl_error *err)
{
    walk w = {.job = job,
              .segment = tsli_arena_copy(&job->reader->arena, bytes, sizeof *bytes),
              .shard = shard};
    if (!w.segment)
        return tsli_no_memory(err);
    const tsl_status status = walk_file(&w, err);
    tsli_h5_clear(&w.h5);
    free(w.entries);
    return tsli_in_file(bytes->file, status, err);
}

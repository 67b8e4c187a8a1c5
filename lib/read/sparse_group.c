/* Finding the plain tensors that store a sparse one, by their names, dtypes and shapes. */
#include "read/sparse_group.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "base/shape.h"
#include "base/text.h"
#include "feed/feed.h"
#include "read/sparse_parts.h"

const char *const tsli_part_suffixes[TSLI_PART_COUNT] = {
    [TSLI_PART_INDICES] = "/indices",         [TSLI_PART_VALUES] = "/values",
    [TSLI_PART_DENSE_SHAPE] = "/dense_shape", [TSLI_PART_DEFAULT_VALUE] = "/default_value",
    [TSLI_PART_EXTENTS] = "/extents",
};

/* The reader's list stays as it is, and so searchable, until every group has been found. */
typedef struct grouping {
    tsl_reader *reader;
    tsli_buffer name;
    tsli_buffer found; /* Of tsl_tensor. */
    bool *is_part;     /* Per tensor; NULL until a group is found. */
} grouping;

static int compare_name(const void *name, const void *tensor)
{
    return tsli_string_compare(*(const tsl_string *)name, ((const tsl_tensor *)tensor)->name);
}

static const tsl_tensor *find(const tsl_reader *reader, tsl_string name)
{
    return bsearch(&name, reader->tensors, reader->count, sizeof(tsl_tensor), compare_name);
}

static tsl_status find_parts(grouping *job, tsl_string name, tsli_sparse_parts *parts,
                             tsl_error *err)
{
    tsl_status status = TSL_SUCCESS;
    for (int i = 0; status == TSL_SUCCESS && i < TSLI_PART_COUNT; i++) {
        job->name.size = 0;
        status = tsli_buffer_append(&job->name, name.data, name.size, err);
        if (status == TSL_SUCCESS)
            status = tsli_buffer_append(&job->name, tsli_part_suffixes[i],
                                        strlen(tsli_part_suffixes[i]), err);
        if (status == TSL_SUCCESS)
            parts->part[i] = find(job->reader, tsli_buffer_string(&job->name));
    }
    return status;
}

static bool is_plain(const tsl_tensor *part, tsl_dtype dtype, int rank)
{
    return part && !part->sparse && part->dtype == dtype && part->rank == rank;
}

static bool parts_agree(const tsli_sparse_parts *parts)
{
    const tsl_tensor *indices = parts->part[TSLI_PART_INDICES];
    const tsl_tensor *values = parts->part[TSLI_PART_VALUES];
    const tsl_tensor *shape = parts->part[TSLI_PART_DENSE_SHAPE];
    const tsl_tensor *default_value = parts->part[TSLI_PART_DEFAULT_VALUE];
    const tsl_tensor *extents = parts->part[TSLI_PART_EXTENTS];
    if (!values || values->dtype == TSL_DTYPE_VARIANT || !is_plain(values, values->dtype, 1) ||
        !is_plain(indices, TSL_DTYPE_INT64, 2) || !is_plain(shape, TSL_DTYPE_INT64, 1))
        return false;
    int64_t rank = shape->shape[0];
    if (rank > TSL_MAX_RANK || indices->shape[0] != values->shape[0] || indices->shape[1] != rank)
        return false;
    if (default_value && !is_plain(default_value, values->dtype, 0))
        return false;
    return !extents ||
           (is_plain(extents, TSL_DTYPE_INT64, 3) && extents->shape[0] <= TSL_MAX_TENSORS &&
            extents->shape[1] == rank && extents->shape[2] == 2);
}

static tsl_status read_part(const tsl_tensor *part, tsl_array **out, tsl_error *err)
{
    tsli_scan scan;
    tsli_scan_start(&scan, part->reader, true);
    return tsli_feed_read_array(part, NULL, &scan, out, err);
}

static tsl_status read_shape(tsli_arena *arena, tsli_sparse_parts *parts, tsl_error *err)
{
    tsl_array *lengths;
    tsl_status status = read_part(parts->part[TSLI_PART_DENSE_SHAPE], &lengths, err);
    if (status != TSL_SUCCESS)
        return status;
    parts->rank = (int)tsl_array_size(lengths);
    parts->shape =
        tsli_arena_copy(arena, tsl_array_data(lengths), (size_t)parts->rank * sizeof(int64_t));
    tsl_array_free(lengths);
    return parts->shape ? tsli_shape_check(parts->rank, parts->shape, err) : tsli_no_memory(err);
}

static tsl_status read_boxes(tsli_arena *arena, tsli_sparse_parts *parts, tsl_error *err)
{
    tsl_array *stored;
    tsl_status status = read_part(parts->part[TSLI_PART_EXTENTS], &stored, err);
    if (status != TSL_SUCCESS)
        return status;
    size_t count = (size_t)tsl_array_shape(stored)[0];
    size_t rank = (size_t)parts->rank;
    const int64_t *pairs = tsl_array_data(stored);
    tsl_extent *extents = tsli_arena_items(arena, count, rank * sizeof *extents);
    for (size_t i = 0; extents && i < count * rank; i++)
        extents[i] =
            (tsl_extent){.start = pairs[2 * i], .length = pairs[2 * i + 1], .has_length = true};
    tsl_array_free(stored);
    if (!extents)
        return tsli_no_memory(err);

    for (tsl_extent *box = extents; status == TSL_SUCCESS && box < extents + count * rank;
         box += rank)
        status = tsli_box_resolve(parts->rank, box, parts->shape, box, err);
    if (status == TSL_SUCCESS)
        status = tsli_boxes_new(arena, parts->rank, extents, count, &parts->boxes, err);
    return status;
}

/* Where a rank's slice belongs, if its file says so and that fits its shape; else NULL. */
static const tsli_placement *find_placement(const tsli_sparse_parts *parts, tsli_placement *room)
{
    const tsli_placement *given = tsli_tensor_placement(parts->part[TSLI_PART_DENSE_SHAPE]);
    if (!given || !given->of_sparse)
        return NULL;
    *room = *given->of_sparse;
    room->shape = parts->shape;
    for (int axis = 0; axis < parts->rank; axis++) {
        if (room->origin[axis] > room->full_shape[axis] - parts->shape[axis])
            return NULL;
    }
    return room;
}

/* All that a sparse entry points to, in one piece of the reader's arena. */
typedef struct group {
    tsli_sparse_parts parts;
    atomic_bool is_found_sorted;
    tsli_sparse_info info;
    tsli_placement placement;
    tsl_tensor tensors[TSLI_PART_COUNT];
} group;

static tsl_status add_group(grouping *job, tsl_string name, const tsli_sparse_parts *parts,
                            tsl_error *err)
{
    tsl_reader *reader = job->reader;
    if (!job->is_part)
        job->is_part = tsli_alloc_items(reader->count, sizeof *job->is_part);
    group *kept = tsli_arena_alloc(&reader->arena, sizeof *kept);
    name.data = tsli_arena_text(&reader->arena, name);
    if (!job->is_part || !kept || !name.data)
        return tsli_no_memory(err);

    const tsl_tensor *values = parts->part[TSLI_PART_VALUES];
    kept->parts = *parts;
    atomic_init(&kept->is_found_sorted, false);
    kept->parts.is_found_sorted = &kept->is_found_sorted;
    kept->info = (tsli_sparse_info){.entry_count = values->shape[0], .parts = kept->tensors};
    tsl_tensor whole = {.name = name,
                        .dtype = values->dtype,
                        .rank = parts->rank,
                        .shape = parts->shape,
                        .boxes = parts->boxes,
                        .order = parts->part[TSLI_PART_INDICES]->order,
                        .ops = &tsli_sparse_parts_ops,
                        .data = &kept->parts,
                        .placement = find_placement(parts, &kept->placement),
                        .sparse = &kept->info,
                        .reader = reader};
    for (int i = 0; i < TSLI_PART_COUNT; i++) {
        const tsl_tensor *part = parts->part[i];
        if (!part)
            continue;
        job->is_part[part - reader->tensors] = true;
        kept->tensors[kept->info.part_count] = *part;
        kept->parts.part[i] = &kept->tensors[kept->info.part_count++];
        if (tsli_add_overflows(whole.bytes, part->bytes, &whole.bytes))
            whole.bytes = UINT64_MAX;
    }
    return tsli_buffer_append(&job->found, &whole, sizeof whole, err);
}

static tsl_status try_group(grouping *job, tsl_string name, tsl_error *err)
{
    tsli_sparse_parts parts = {0};
    tsl_status status = find_parts(job, name, &parts, err);
    if (status != TSL_SUCCESS || !parts_agree(&parts) || find(job->reader, name))
        return status;

    tsl_error failure;
    status = read_shape(&job->reader->arena, &parts, &failure);
    if (status == TSL_SUCCESS && parts.part[TSLI_PART_EXTENTS])
        status = read_boxes(&job->reader->arena, &parts, &failure);
    /* These may pass, and then the parts would be read as if they were tensors of their own. */
    if (tsli_is_transient(status))
        return tsli_error_forward(err, &failure);
    /* Otherwise the parts stay plain, so that a damaged checkpoint can be listed and verified. */
    return status == TSL_SUCCESS ? add_group(job, name, &parts, err) : TSL_SUCCESS;
}

/* Each group has at least three parts, so the list only shrinks. */
static tsl_status replace_parts(const grouping *job, tsl_error *err)
{
    tsl_reader *reader = job->reader;
    size_t kept = 0;
    for (size_t i = 0; i < reader->count; i++) {
        if (!job->is_part[i])
            reader->tensors[kept++] = reader->tensors[i];
    }
    memcpy(reader->tensors + kept, job->found.data, job->found.size);
    reader->count = kept + job->found.size / sizeof(tsl_tensor);
    return tsli_catalog_seal(reader, err);
}

tsl_status tsli_group_sparse_parts(tsl_reader *reader, tsl_error *err)
{
    const char *telltale = tsli_part_suffixes[TSLI_PART_DENSE_SHAPE];
    grouping job = {.reader = reader};
    tsl_status status = TSL_SUCCESS;
    for (size_t i = 0; status == TSL_SUCCESS && i < reader->count; i++) {
        tsl_string name = reader->tensors[i].name;
        if (name.size > strlen(telltale) && tsli_string_ends_with(name, telltale))
            status = try_group(&job, (tsl_string){name.data, name.size - strlen(telltale)}, err);
    }
    if (status == TSL_SUCCESS && job.is_part)
        status = replace_parts(&job, err);
    tsli_buffer_clear(&job.name);
    tsli_buffer_clear(&job.found);
    free(job.is_part);
    return status;
}

/* Reading what scipy.sparse.save_npz writes: an .npz whose members are one sparse array. */
#include "format/numpy/numpy.h"

#include "base/checked.h"
#include "base/memory.h"
#include "base/text.h"
#include "feed/cast.h"

typedef struct matrix {
    tsli_sparse_info info;
    int64_t shape[TSL_MAX_RANK];
    tsl_tensor data;
    /* As int64. COO: `coords`, or `row` and `col`. Otherwise `indptr` and `indices`. */
    tsl_tensor index[2];
    bool has_coords;
} matrix;

/* Entries as they are stored: a run of the values, and their coordinates. */
typedef struct entries {
    int64_t first;
    int64_t count;
    int64_t *indices;
} entries;

const char *tsli_scipy_layout_name(tsl_sparse_layout layout)
{
    return layout == TSL_LAYOUT_CSR ? "csr" : layout == TSL_LAYOUT_CSC ? "csc" : "coo";
}

bool tsli_scipy_layout_fits(tsl_sparse_layout layout, int rank)
{
    return rank == 2 || (rank == 1 && layout != TSL_LAYOUT_CSC) ||
           (rank > 2 && layout == TSL_LAYOUT_COO);
}

bool tsli_scipy_has_dtype(tsl_dtype dtype)
{
    return tsli_npy_has_dtype(dtype) && dtype != TSL_DTYPE_FLOAT16 && dtype != TSL_DTYPE_STRING;
}

static tsl_status read_run(const tsl_tensor *vector, int64_t first, int64_t count, tsli_scan *scan,
                           tsl_array **out, tsl_error *err)
{
    tsli_axis axis = tsli_axis_run(first, count);
    tsli_selection selection;
    tsli_selection_of_axes(1, &axis, &selection);
    return tsli_feed_read_array(vector, &selection, scan, out, err);
}

/* Reads one coordinate of each entry from a vector, or all of them from `coords`. */
static tsl_status read_coordinates(const tsl_tensor *member, int rank, int axis, tsli_scan *scan,
                                   entries *list, tsl_error *err)
{
    if (list->count == 0)
        return TSL_SUCCESS;
    const int64_t width = sizeof *list->indices;
    tsli_window window = {.to = {.data = (char *)(list->indices + axis), .rank = member->rank}};
    if (member->rank == 2) {
        window.axes[0] = tsli_axis_run(0, rank);
        window.to.axes[0] = (tsli_axis){.count = rank, .step = width};
    }
    window.axes[member->rank - 1] = tsli_axis_run(list->first, list->count);
    window.to.axes[member->rank - 1] = (tsli_axis){.count = list->count, .step = rank * width};
    return tsli_feed_read(member, &window, scan, NULL, err);
}

static tsl_status make_room(entries *list, int rank, tsl_error *err)
{
    if ((uint64_t)list->count <= SIZE_MAX)
        list->indices = tsli_alloc_items((size_t)list->count, (size_t)rank * sizeof *list->indices);
    return list->indices ? TSL_SUCCESS : tsli_no_memory(err);
}

static tsl_status read_coo(const matrix *m, int rank, tsli_scan *scan, entries *list,
                           tsl_error *err)
{
    list->count = m->data.shape[0];
    tsl_status status = make_room(list, rank, err);
    for (int i = 0; status == TSL_SUCCESS && i < (m->has_coords ? 1 : 2); i++)
        status = read_coordinates(&m->index[i], rank, i, scan, list, err);
    return status;
}

static bool starts_are_valid(const int64_t *starts, tsl_extent lines, int64_t entry_count)
{
    for (int64_t i = 0; i < lines.length; i++) {
        if (starts[i] > starts[i + 1])
            return false;
    }
    return (lines.start == 0 ? starts[0] == 0 : starts[0] >= 0) &&
           starts[lines.length] <= entry_count;
}

/* Reads only the rows, or for CSC the columns, that the box spans. A vector is one row. */
static tsl_status read_compressed(const matrix *m, int rank, const tsl_extent *box, tsli_scan *scan,
                                  entries *list, tsl_error *err)
{
    int major = m->info.layout == TSL_LAYOUT_CSC ? 1 : 0;
    tsl_extent lines = rank == 2 ? box[major] : (tsl_extent){.length = 1};
    tsl_array *indptr = NULL;
    tsl_status status = read_run(&m->index[0], lines.start, lines.length + 1, scan, &indptr, err);
    if (status != TSL_SUCCESS)
        return status;
    const int64_t *starts = tsl_array_data(indptr);
    if (!starts_are_valid(starts, lines, m->data.shape[0])) {
        status =
            tsli_fail(err, TSL_ERR_CORRUPT, "its indptr does not ascend from 0 within its data");
        goto done;
    }
    list->first = starts[0];
    list->count = starts[lines.length] - starts[0];
    status = make_room(list, rank, err);
    for (int64_t line = 0; status == TSL_SUCCESS && rank == 2 && line < lines.length; line++) {
        for (int64_t i = starts[line]; i < starts[line + 1]; i++)
            list->indices[2 * (i - list->first) + major] = lines.start + line;
    }
    if (status == TSL_SUCCESS)
        status = read_coordinates(&m->index[1], rank, rank - 1 - major, scan, list, err);
done:
    tsl_array_free(indptr);
    return status;
}

static tsl_status load(const tsl_tensor *tensor, const tsl_extent *box, tsli_scan *scan,
                       tsl_array **out, tsl_error *err)
{
    const matrix *m = tensor->data;
    int rank = tensor->rank;
    entries list = {0};
    tsl_array *values = NULL;
    tsl_status status = m->info.layout == TSL_LAYOUT_COO
                            ? read_coo(m, rank, scan, &list, err)
                            : read_compressed(m, rank, box, scan, &list, err);
    if (status == TSL_SUCCESS)
        status = read_run(&m->data, list.first, list.count, scan, &values, err);
    if (status == TSL_SUCCESS) {
        tsl_span span = {m->data.dtype, tsl_array_data(values), (size_t)list.count};
        status = tsli_scipy_sum_entries(rank, m->shape, list.indices, span, out, err);
    }
    tsl_array_free(values);
    free(list.indices);
    if (status == TSL_ERR_RANGE)
        status = TSL_ERR_CORRUPT;
    return tsli_add_context(err, status, "%s: tensor %s", m->data.reader->path,
                            tsli_quote(tensor->name).text);
}

static const tsl_tensor *member(const tsl_reader *reader, const char *name)
{
    return tsl_reader_find(reader, tsli_string_of(name));
}

/* Takes a member that must be integers of this shape. */
static tsl_status take_integers(tsl_reader *reader, const char *name, int rank,
                                const int64_t *shape, tsl_tensor *out, tsl_error *err)
{
    const tsl_tensor *found = member(reader, name);
    tsl_kind kind = found ? tsl_dtype_kind(found->dtype) : TSL_KIND_NONE;
    if ((kind != TSL_KIND_SIGNED && kind != TSL_KIND_UNSIGNED) ||
        !tsli_shape_equal(found->rank, found->shape, rank, shape))
        return tsli_fail(err, TSL_ERR_CORRUPT,
                         "this SciPy matrix needs a member '%s' of integers, with shape %s", name,
                         tsli_shape_phrase(rank, shape).text);
    const tsl_tensor *kept = tsli_arena_copy(&reader->arena, found, sizeof *found);
    return kept ? tsli_tensor_cast(kept, TSL_DTYPE_INT64, out, err) : tsli_no_memory(err);
}

static tsl_status take_indices(tsl_reader *reader, int rank, matrix *m, tsl_error *err)
{
    const int64_t *count = m->data.shape;
    bool is_coo = m->info.layout == TSL_LAYOUT_COO;
    m->has_coords = is_coo && (rank != 2 || member(reader, "coords"));
    if (m->has_coords)
        return take_integers(reader, "coords", 2, (int64_t[]){rank, *count}, &m->index[0], err);

    int64_t lines = rank == 1 ? 1 : m->shape[m->info.layout == TSL_LAYOUT_CSC ? 1 : 0];
    int64_t starts = lines < INT64_MAX ? lines + 1 : lines;
    tsl_status status = is_coo ? take_integers(reader, "row", 1, count, &m->index[0], err)
                               : take_integers(reader, "indptr", 1, &starts, &m->index[0], err);
    if (status != TSL_SUCCESS)
        return status;
    return take_integers(reader, is_coo ? "col" : "indices", 1, count, &m->index[1], err);
}

static tsl_status take_shape(tsl_reader *reader, tsli_scan *scan, matrix *m, int *rank,
                             tsl_error *err)
{
    int64_t length = member(reader, "shape")->shape[0];
    if (length > TSL_MAX_RANK || !tsli_scipy_layout_fits(m->info.layout, (int)length))
        return tsli_fail(err, TSL_ERR_CORRUPT, "a SciPy %s array cannot have %" PRId64 " axes",
                         tsli_scipy_layout_name(m->info.layout), length);
    *rank = (int)length;
    tsl_tensor shape;
    tsli_axis all = tsli_axis_run(0, length);
    tsli_window window;
    tsli_window_packed(1, &all, m->shape, sizeof *m->shape, &window);
    tsl_status status = take_integers(reader, "shape", 1, &length, &shape, err);
    if (status == TSL_SUCCESS)
        status = tsli_feed_read(&shape, &window, scan, NULL, err);
    return status == TSL_SUCCESS ? tsli_shape_check(*rank, m->shape, err) : status;
}

/* Leaves TSL_LAYOUT_AUTO if the member names no format of SciPy's. */
static tsl_status read_layout(const tsl_tensor *format, tsli_scan *scan, tsl_sparse_layout *out,
                              tsl_error *err)
{
    tsl_array *array = NULL;
    tsl_status status = tsli_feed_read_array(format, NULL, scan, &array, err);
    if (status != TSL_SUCCESS)
        return status;
    tsl_string name = *(const tsl_string *)tsl_array_data(array);
    for (tsl_sparse_layout layout = TSL_LAYOUT_COO; layout <= TSL_LAYOUT_CSC; layout++) {
        if (tsli_string_equal(name, tsli_string_of(tsli_scipy_layout_name(layout))))
            *out = layout;
    }
    if (tsli_string_equal(name, tsli_string_of("bsr")) ||
        tsli_string_equal(name, tsli_string_of("dia")))
        status =
            tsli_fail(err, TSL_ERR_UNSUPPORTED,
                      "it is a SciPy matrix in the %.3s format; save it after .tocsr()", name.data);
    tsl_array_free(array);
    return status;
}

static void note_other_members(const tsl_reader *reader)
{
    static const char *const known[] = {"format", "shape",  "data",    "row",      "col",
                                        "coords", "indptr", "indices", "_is_array"};
    size_t others = reader->count;
    for (size_t i = 0; i < TSLI_COUNT_OF(known); i++)
        others -= member(reader, known[i]) != NULL;
    if (others > 0)
        tsli_note(&reader->settings.listener,
                  "%s: %zu of its arrays are no part of the SciPy matrix, and are left out",
                  reader->path, others);
}

static tsl_status replace_members(tsl_reader *reader, tsl_string name, tsl_sparse_layout layout,
                                  tsli_scan *scan, tsl_error *err)
{
    static const tsli_tensor_ops ops = {.load = load};
    matrix *m = tsli_arena_items(&reader->arena, 1, sizeof *m);
    name.data = tsli_arena_text(&reader->arena, name);
    if (!m || !name.data)
        return tsli_no_memory(err);
    /* Entries may add up, so only loading can count them. */
    m->info = (tsli_sparse_info){.entry_count = -1, .layout = layout};
    m->data = *member(reader, "data");
    if (m->data.rank != 1 || !tsli_scipy_has_dtype(m->data.dtype))
        return tsli_fail(err, TSL_ERR_CORRUPT, "a SciPy matrix cannot have data of %s %s",
                         tsl_dtype_name(m->data.dtype),
                         tsli_shape_phrase(m->data.rank, m->data.shape).text);

    tsl_tensor tensor = {.name = name,
                         .dtype = m->data.dtype,
                         .shape = m->shape,
                         .ops = &ops,
                         .data = m,
                         .sparse = &m->info};
    tsl_status status = take_shape(reader, scan, m, &tensor.rank, err);
    if (status == TSL_SUCCESS)
        status = take_indices(reader, tensor.rank, m, err);
    if (status != TSL_SUCCESS)
        return status;
    tensor.bytes = m->data.bytes + m->index[0].bytes + m->index[1].bytes;
    note_other_members(reader);
    reader->count = 0;
    reader->format = TSL_FORMAT_SCIPY_NPZ;
    return tsli_catalog_add(reader, &tensor, err);
}

tsl_status tsli_scipy_recognize(tsl_reader *reader, tsl_string name, tsl_error *err)
{
    const tsl_tensor *format = member(reader, "format");
    const tsl_tensor *shape = member(reader, "shape");
    if (!format || format->dtype != TSL_DTYPE_STRING || format->rank != 0 || !shape ||
        shape->rank != 1 || !member(reader, "data"))
        return TSL_SUCCESS;

    tsli_scan scan;
    tsl_sparse_layout layout = TSL_LAYOUT_AUTO;
    tsli_scan_start(&scan, reader, true);
    tsl_status status = read_layout(format, &scan, &layout, err);
    if (status != TSL_SUCCESS || layout == TSL_LAYOUT_AUTO)
        return status;
    return replace_members(reader, name, layout, &scan, err);
}

/* Recognizing what scipy.sparse.save_npz writes: an .npz whose members are one sparse array. */
#include "base/checked.h"
#include "base/shape.h"
#include "base/text.h"
#include "feed/feed.h"
#include "format/numpy/numpy.h"

static const struct {
    const char *name;
    tsl_sparse_layout layout;
    int data_rank;
} storages[] = {
    [TSLI_SCIPY_COO] = {"coo", TSL_LAYOUT_COO, 1},  [TSLI_SCIPY_CSR] = {"csr", TSL_LAYOUT_CSR, 1},
    [TSLI_SCIPY_CSC] = {"csc", TSL_LAYOUT_CSC, 1},  [TSLI_SCIPY_BSR] = {"bsr", TSL_LAYOUT_AUTO, 3},
    [TSLI_SCIPY_DIA] = {"dia", TSL_LAYOUT_AUTO, 2},
};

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

static const tsl_tensor *member(const tsl_reader *reader, const char *name)
{
    return tsl_reader_find(reader, tsli_string_of(name));
}

/* Takes a member that must be integers of this shape. */
static tsl_status take_integers(tsl_reader *reader, const char *name, int rank,
                                const int64_t *shape, tsl_tensor *out, tsl_error *err)
{
    const tsl_tensor *found = member(reader, name);
    if (found && found->unreadable)
        return tsli_fail(err, TSL_ERR_CORRUPT, "the member '%s' of this SciPy matrix is lost: %s",
                         name, found->unreadable);
    tsl_kind kind = found ? tsl_dtype_kind(found->dtype) : TSL_KIND_NONE;
    if ((kind != TSL_KIND_SIGNED && kind != TSL_KIND_UNSIGNED) ||
        !tsli_shape_equal(found->rank, found->shape, rank, shape))
        return tsli_fail(err, TSL_ERR_CORRUPT,
                         "this SciPy matrix needs a member '%s' of integers, with shape %s", name,
                         tsli_shape_phrase(rank, shape).text);
    const tsl_tensor *kept = tsli_arena_copy(&reader->arena, found, sizeof *found);
    return kept ? tsli_tensor_cast(kept, TSL_DTYPE_INT64, out, err) : tsli_no_memory(err);
}

static tsl_status check_block_size(const tsli_scipy_matrix *m, tsl_error *err)
{
    const int64_t *block = m->data.shape + 1;
    if (block[0] > 0 && block[1] > 0 && m->shape[0] % block[0] == 0 && m->shape[1] % block[1] == 0)
        return TSL_SUCCESS;
    return tsli_fail(err, TSL_ERR_CORRUPT, "blocks of %s do not fill a SciPy matrix of %s",
                     tsli_shape_phrase(2, block).text, tsli_shape_phrase(2, m->shape).text);
}

static tsl_status take_indices(tsl_reader *reader, int rank, tsli_scipy_matrix *m, tsl_error *err)
{
    const int64_t *count = m->data.shape;
    if (m->storage == TSLI_SCIPY_DIA)
        return take_integers(reader, "offsets", 1, count, &m->index[0], err);
    bool is_coo = m->storage == TSLI_SCIPY_COO;
    m->has_coords = is_coo && (rank != 2 || member(reader, "coords"));
    if (m->has_coords)
        return take_integers(reader, "coords", 2, (int64_t[]){rank, *count}, &m->index[0], err);

    tsl_status status = m->storage == TSLI_SCIPY_BSR ? check_block_size(m, err) : TSL_SUCCESS;
    if (status != TSL_SUCCESS)
        return status;
    int64_t lines = rank == 1 ? 1 : m->shape[m->storage == TSLI_SCIPY_CSC ? 1 : 0];
    if (m->storage == TSLI_SCIPY_BSR)
        lines /= m->data.shape[1];
    int64_t starts = lines < INT64_MAX ? lines + 1 : lines;
    status = is_coo ? take_integers(reader, "row", 1, count, &m->index[0], err)
                    : take_integers(reader, "indptr", 1, &starts, &m->index[0], err);
    if (status != TSL_SUCCESS)
        return status;
    return take_integers(reader, is_coo ? "col" : "indices", 1, count, &m->index[1], err);
}

static void describe_arrays(tsli_scipy_matrix *m, int rank)
{
    tsli_sparse_arrays *arrays = &m->arrays;
    arrays->values = &m->data;
    if (m->storage == TSLI_SCIPY_COO) {
        arrays->indices[0] = &m->index[0];
        arrays->indices[1] = m->has_coords ? NULL : &m->index[1];
        return;
    }
    arrays->starts = &m->index[0];
    arrays->indices[0] = &m->index[1];
    arrays->line_axis = rank == 1 ? -1 : m->storage == TSLI_SCIPY_CSC;
    arrays->bad_starts = "its indptr does not ascend from 0 within its data";
    arrays->has_spare_values = true;
    /* The zeros in a block are entries, as in SciPy. */
    arrays->blocks_are_cells = m->storage == TSLI_SCIPY_BSR;
}

static tsl_status take_shape(tsl_reader *reader, tsli_scan *scan, tsli_scipy_matrix *m, int *rank,
                             tsl_error *err)
{
    int64_t length = member(reader, "shape")->shape[0];
    if (length > TSL_MAX_RANK || !tsli_scipy_layout_fits(m->info.layout, (int)length))
        return tsli_fail(err, TSL_ERR_CORRUPT, "a SciPy %s array cannot have %" PRId64 " axes",
                         storages[m->storage].name, length);
    *rank = (int)length;
    tsl_tensor shape;
    tsli_axis all = tsli_axis_run(0, length);
    tsli_window window;
    tsli_window_packed(1, &all, m->shape, sizeof *m->shape, &window);
    tsl_status status = take_integers(reader, "shape", 1, &length, &shape, err);
    if (status != TSL_SUCCESS)
        return status;
    status = tsli_feed_read(&shape, &window, scan, NULL, err);
    if (status != TSL_SUCCESS)
        return status;
    return tsli_shape_check(*rank, m->shape, err);
}

static tsl_status read_storage(const tsl_tensor *format, tsli_scan *scan, tsli_scipy_storage *out,
                               tsl_error *err)
{
    tsl_array *array = NULL;
    tsl_status status = tsli_feed_read_array(format, NULL, scan, &array, err);
    if (status != TSL_SUCCESS)
        return status;
    const tsl_string *name = tsl_array_data(array);
    *out = TSLI_SCIPY_COO;
    while (*out < TSLI_SCIPY_UNKNOWN &&
           !tsli_string_equal(*name, tsli_string_of(storages[*out].name)))
        ++*out;
    tsl_array_free(array);
    return TSL_SUCCESS;
}

/* SciPy loads a matrix unless `_is_array` is true, and itself writes no other value there. */
static tsl_status read_is_matrix(tsl_reader *reader, tsli_scan *scan, bool *is_matrix,
                                 tsl_error *err)
{
    const tsl_tensor *flag = member(reader, "_is_array");
    *is_matrix = !flag;
    if (!flag || flag->rank != 0 || !tsli_scipy_has_dtype(flag->dtype))
        return TSL_SUCCESS;
    tsl_error cause;
    tsl_array *array = NULL;
    tsl_status status = tsli_feed_read_array(flag, NULL, scan, &array, &cause);
    if (status == TSL_SUCCESS)
        *is_matrix = tsli_scipy_is_zero(flag->dtype, tsl_array_data(array));
    else if (!tsli_is_transient(status) && reader->settings.allow_damage)
        return tsli_stored_flaw(reader, reader->files[0], err, "%s", cause.message);
    tsl_array_free(array);
    return status == TSL_SUCCESS ? TSL_SUCCESS : tsli_error_forward(err, &cause);
}

static tsl_status pass_over_others(tsl_reader *reader, tsl_error *err)
{
    static const char *const known[] = {"format", "shape",  "data",    "row",     "col",
                                        "coords", "indptr", "indices", "offsets", "_is_array"};
    size_t others = reader->count;
    for (size_t i = 0; i < TSLI_COUNT_OF(known); i++)
        others -= member(reader, known[i]) != NULL;
    if (others == 0)
        return TSL_SUCCESS;
    return tsli_npz_pass_over(
        reader,
        tsli_arena_printf(&reader->arena,
                          "%zu of its arrays are no part of the SciPy matrix, and are left out",
                          others),
        err);
}

/* Makes the one tensor that the members stand for. It is unreadable if their `data` is. */
static tsl_status describe(tsl_reader *reader, tsli_scipy_matrix *m, tsli_scan *scan,
                           tsl_tensor *out, tsl_error *err)
{
    static const tsli_tensor_ops ops = {.open_entries = tsli_scipy_open_entries};
    /* Entries may add up, so only reading can count them. */
    m->info = (tsli_sparse_info){.entry_count = -1, .layout = storages[m->storage].layout};
    m->data = *member(reader, "data");
    *out = (tsl_tensor){
        .dtype = m->data.dtype, .shape = m->shape, .ops = &ops, .data = m, .sparse = &m->info};
    if (!m->data.unreadable &&
        (m->data.rank != storages[m->storage].data_rank || !tsli_scipy_has_dtype(m->data.dtype)))
        return tsli_fail(err, TSL_ERR_CORRUPT, "a SciPy matrix cannot have data of %s %s",
                         tsl_dtype_name(m->data.dtype),
                         tsli_shape_phrase(m->data.rank, m->data.shape).text);
    tsl_status status = take_shape(reader, scan, m, &out->rank, err);
    if (status != TSL_SUCCESS || m->data.unreadable)
        return status;
    status = take_indices(reader, out->rank, m, err);
    if (status != TSL_SUCCESS)
        return status;
    if (m->storage != TSLI_SCIPY_DIA)
        describe_arrays(m, out->rank);
    out->bytes = m->data.bytes + m->index[0].bytes + m->index[1].bytes;
    return read_is_matrix(reader, scan, &out->is_scipy_matrix, err);
}

static tsl_status replace_members(tsl_reader *reader, tsl_string name, tsl_error *err)
{
    tsli_scipy_matrix *m = tsli_arena_items(&reader->arena, 1, sizeof *m);
    name.data = tsli_arena_text(&reader->arena, name);
    if (!m || !name.data)
        return tsli_no_memory(err);
    tsli_scan scan;
    tsli_scan_start(&scan, reader, true);
    tsl_status status = read_storage(member(reader, "format"), &scan, &m->storage, err);
    if (status != TSL_SUCCESS || m->storage == TSLI_SCIPY_UNKNOWN)
        return status;
    tsl_tensor tensor;
    status = describe(reader, m, &scan, &tensor, err);
    /* A salvage keeps the members that are whole, as plain arrays. */
    if (status != TSL_SUCCESS || (m->data.unreadable && reader->settings.allow_damage))
        return status;

    status = pass_over_others(reader, err);
    if (status != TSL_SUCCESS)
        return status;
    reader->count = 0;
    reader->format = TSL_FORMAT_SCIPY_NPZ;
    tensor.name = name;
    if (!m->data.unreadable)
        return tsli_catalog_add(reader, &tensor, err);
    const tsli_stored stored = {.name = name, .rank = tensor.rank, .shape = m->shape};
    return tsli_stored_add_unreadable(reader, &stored, m->data.unreadable, err);
}

/* Damage to one member, even to its name, must not make the others pass for plain arrays. */
static tsl_status check_undamaged(const tsl_reader *reader, tsl_error *err)
{
    const int common =
        !!member(reader, "format") + !!member(reader, "shape") + !!member(reader, "data");
    const bool has_index = member(reader, "indptr") || member(reader, "row") ||
                           member(reader, "coords") || member(reader, "offsets");
    if (common + has_index < 3 || reader->settings.allow_damage)
        return TSL_SUCCESS;
    for (size_t i = 0; i < reader->count; i++) {
        const tsl_tensor *tensor = &reader->tensors[i];
        if (tensor->is_damaged)
            return tsli_fail(
                err, TSL_ERR_CORRUPT,
                "the member %s of this SciPy matrix is damaged: %s" TSLI_SALVAGE_ADVICE,
                tsli_quote(tensor->name).text, tensor->unreadable);
    }
    return TSL_SUCCESS;
}

tsl_status tsli_scipy_recognize(tsl_reader *reader, tsl_string name, tsl_error *err)
{
    tsl_status status = check_undamaged(reader, err);
    if (status != TSL_SUCCESS)
        return status;
    const tsl_tensor *format = member(reader, "format");
    const tsl_tensor *shape = member(reader, "shape");
    if (!format || format->dtype != TSL_DTYPE_STRING || format->rank != 0 || !shape ||
        shape->rank != 1 || !member(reader, "data"))
        return TSL_SUCCESS;

    tsl_error cause;
    status = replace_members(reader, name, &cause);
    if (status == TSL_SUCCESS)
        return TSL_SUCCESS;
    if (status != TSL_ERR_CORRUPT)
        return tsli_error_forward(err, &cause);
    if (reader->settings.allow_damage)
        return tsli_stored_flaw(reader, reader->files[0], err,
                                "%s; its members are listed as plain arrays", cause.message);
    return tsli_fail(err, status, "%s" TSLI_SALVAGE_ADVICE, cause.message);
}

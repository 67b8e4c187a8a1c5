/* V1's row in the table of formats: what it can hold, and what its files are called. */
#include "format/tensorflow/v1/v1.h"

#include "base/checked.h"
#include "base/text.h"
#include "format/old_files.h"
#include "format/tensorflow/discover.h"
#include "format/tensorflow/names.h"
#include "format/tensorflow/probe.h"
#include "format/tensorflow/slices.h"
#include "format/tensorflow/state.h"
#include "format/tensorflow/table.h"

static tsl_status probe_file(const tsli_probe *probe, tsli_match *match, tsl_error *err)
{
    return tsli_tf_probe(probe, TSLI_V1_LEAD, match, err);
}

/* Checks each shard's list of tensors. Opening has done so, unless it was told never to. */
static tsl_status verify(const tsl_reader *reader, tsli_report_fn report, void *context,
                         tsl_error *err)
{
    if (reader->settings.checksums != TSL_CHECKSUMS_NEVER)
        return TSL_SUCCESS;
    for (size_t i = 0; i < reader->file_count; i++) {
        if (tsli_file_errno(reader->files[i]) != 0)
            continue; /* The caller reports the files that cannot be opened. */
        tsl_error fault;
        tsl_status status = tsli_table_check(reader->files[i], true, &fault);
        if (tsli_is_transient(status))
            return tsli_error_forward(err, &fault);
        if (status != TSL_SUCCESS)
            report(context, reader->files[i], &fault);
    }
    return TSL_SUCCESS;
}

/* What it can hold. */

/*
 * The most bytes that TensorFlow reckons with for an element when it checks that a record stays
 * under 2 GiB, or 0 if it cannot read the dtype from V1.
 */
static int64_t element_allowance(tsl_dtype dtype)
{
    switch (dtype) {
    case TSL_DTYPE_BOOL:
    case TSL_DTYPE_FLOAT32:
    case TSL_DTYPE_FLOAT64:
    case TSL_DTYPE_COMPLEX64:
    case TSL_DTYPE_COMPLEX128:
        return (int64_t)tsl_dtype_size(dtype);
    case TSL_DTYPE_UINT8:
    case TSL_DTYPE_QUINT8:
        return 2;
    case TSL_DTYPE_UINT16:
    case TSL_DTYPE_FLOAT16:
        return 3;
    case TSL_DTYPE_INT8:
    case TSL_DTYPE_INT16:
    case TSL_DTYPE_INT32:
    case TSL_DTYPE_INT64:
    case TSL_DTYPE_UINT32:
    case TSL_DTYPE_UINT64:
    case TSL_DTYPE_QINT8:
    case TSL_DTYPE_QINT32:
    case TSL_DTYPE_STRING:
        return 10;
    default:
        return 0;
    }
}

static const char *refuses(const tsl_tensor *tensor)
{
    if (element_allowance(tensor->dtype) == 0)
        return "it has no such dtype";
    if (tensor->rank > TSLI_TF_MAX_SLICED_RANK)
        return "TensorFlow cannot read more than 8 axes from it";
    return tsli_is_utf8(tensor->name) ? NULL : "its names must be UTF-8";
}

static int64_t piece_limit(const tsl_tensor *tensor)
{
    enum { OVERHEAD = 1024, BOX_BYTES_PER_AXIS = 24 };
    int64_t room =
        INT32_MAX - OVERHEAD - BOX_BYTES_PER_AXIS * tensor->rank - (int64_t)tensor->name.size;
    int64_t allowance = TSLI_MAX(element_allowance(tensor->dtype), 1);
    if (tensor->dtype != TSL_DTYPE_STRING)
        return room / allowance;
    /* Only the mean length of the strings is known, so if they must be cut, leave a wide margin. */
    int64_t count = TSLI_MAX(tsli_tensor_held_count(tensor), 1);
    int64_t most = room / (allowance + (int64_t)(tensor->bytes / (uint64_t)count) + 1);
    return most >= count ? most : TSLI_MAX(most / 4, 1);
}

static uint64_t least_size(const tsl_tensor *tensor)
{
    /* Whatever does not keep its width is a varint, which can be a single byte. */
    uint64_t width = tsl_dtype_size(tensor->dtype);
    bool is_fixed = (uint64_t)element_allowance(tensor->dtype) == width;
    return (uint64_t)tsli_tensor_held_count(tensor) * (is_fixed ? width : 1);
}

/* What its files are called. */

static char *output_path(tsli_arena *arena, const char *path)
{
    tsli_shard_name name;
    bool is_pattern = tsli_shard_name_parse(path, &name) && name.is_pattern;
    return tsli_arena_text(arena, is_pattern ? name.base : tsli_string_of(path));
}

/* A lone shard has the path itself. */
static char *file_path(tsli_arena *arena, const char *path, uint32_t shard, uint32_t shard_count)
{
    return shard_count == 1 ? tsli_arena_text(arena, tsli_string_of(path))
                            : tsli_v1_shard_path(arena, path, shard, shard_count);
}

/* What TensorFlow is given to restore the checkpoint. */
static char *restore_path(tsli_arena *arena, const char *path, uint32_t shard_count)
{
    return shard_count == 1 ? tsli_arena_text(arena, tsli_string_of(path))
                            : tsli_v1_pattern(arena, path, shard_count);
}

static tsl_status find_old(tsli_old_search *search, tsl_error *err)
{
    /* Old shards cannot hide a new x.npy from readers, so such a write need not list the folder. */
    if (tsli_format_has_extension(search->writing, search->path))
        return TSL_SUCCESS;
    const char **endings;
    size_t count;
    tsl_status status = tsli_old_search_endings(search, &endings, &count, err);
    for (size_t i = 0; status == TSL_SUCCESS && i < count; i++) {
        tsli_shard_name name;
        if (!tsli_shard_name_parse(endings[i], &name) || name.is_pattern || name.base.size > 0)
            continue;
        /* Shards of TFRecords have such names too. */
        bool is_v1;
        const char *path = tsli_arena_printf(&search->old->arena, "%s%s", search->path, endings[i]);
        status = tsli_old_search_recognise(search, path, &tsli_v1_format, &is_v1, err);
        if (status == TSL_SUCCESS && is_v1)
            status = tsli_old_files_add(search->old, path, TSLI_BY_PATTERN, err);
    }
    return status;
}

static tsl_status write_state(const tsli_write_job *job, tsl_error *err)
{
    tsli_arena arena = {0};
    const char *path = restore_path(&arena, job->path, job->shard_count);
    tsl_status status =
        path ? tsli_state_file_update(path, !job->options->no_sync, err) : tsli_no_memory(err);
    tsli_arena_clear(&arena);
    return status;
}

static const tsli_writing writing = {
    .holds = TSLI_HOLDS_MANY | TSLI_HOLDS_NAMES | TSLI_HOLDS_PIECES | TSLI_HOLDS_SHARDS |
             TSLI_HOLDS_CHECKSUMS,
    .refuses = refuses,
    .piece_limit = piece_limit,
    .output_path = output_path,
    .shard_path = file_path,
    .least_size = least_size,
    .find_old = find_old,
    .check_state = tsli_state_file_check,
    .write_state = write_state,
    .write = tsli_v1_write,
};

const tsli_format tsli_v1_format = {
    .id = TSL_FORMAT_TF_V1,
    .name = "tf-v1",
    .description = "TensorFlow checkpoint of the older, V1 kind",
    .probe = probe_file,
    .open = tsli_v1_open,
    .open_set = tsli_v1_open_set,
    .verify = verify,
    .finding = &tsli_v1_finding,
    .writing = &writing,
};

/* Reading a list of ids or keys from a file, which is either text or a stored array. */
#include <tensorslice/list.h>

#include <errno.h>
#include <iconv.h>
#include <sys/stat.h>

#include <tensorslice/read.h>

#include "base/checked.h"
#include "base/text.h"
#include "io/whole_file.h"
#include "read/list_text.h"
#include "slice/slice.h"

/* Text */

static bool is_utf16(tsl_string bytes)
{
    return tsli_string_starts_with(bytes, "\xff\xfe") || tsli_string_starts_with(bytes, "\xfe\xff");
}

static tsl_status convert_utf16(const char *path, tsli_buffer *bytes, tsl_error *err)
{
    tsli_buffer text = {0};
    tsl_status status = tsli_buffer_resize(&text, bytes->size / 2 * 3, err);
    if (status != TSL_SUCCESS)
        return status;
    char *from = (char *)bytes->data;
    char *to = (char *)text.data;
    size_t left = bytes->size;
    size_t room = text.size;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1) {
        status = tsli_fail_errno(err, TSL_ERR_IO, errno, "convert the UTF-16 of", path);
    } else {
        if (iconv(converter, &from, &left, &to, &room) == (size_t)-1)
            status = tsli_fail(err, TSL_ERR_CORRUPT, "%s is not valid UTF-16 at byte %zu", path,
                               bytes->size - left);
        iconv_close(converter);
    }
    text.size -= room;
    tsli_buffer_clear(bytes);
    *bytes = text;
    return status;
}

static tsl_status load_text(const char *path, tsl_string text, tsl_dtype dtype, tsl_array **out,
                            tsl_error *err)
{
    tsli_buffer items = {0};
    tsl_error cause;
    tsl_status status = dtype == TSL_DTYPE_STRING ? tsli_list_parse_strings(text, &items, &cause)
                                                  : tsli_list_parse_integers(text, &items, &cause);
    const tsl_span span = {dtype, items.data, items.size / tsl_dtype_size(dtype)};
    if (status == TSL_SUCCESS)
        status = tsl_array_vector(span, out, err);
    else
        status = tsli_fail(err, status, "%s, %s", path, cause.message);
    tsli_buffer_clear(&items);
    return status;
}

/* Arrays */

static bool is_integer(tsl_dtype dtype)
{
    const tsl_string name = tsli_string_of(tsl_dtype_name(dtype));
    return tsli_string_starts_with(name, "int") || tsli_string_starts_with(name, "uint");
}

static tsl_status check_is_list(const char *path, const tsl_reader *reader, tsl_dtype dtype,
                                tsl_error *err)
{
    if (tsl_reader_tensor_count(reader) != 1)
        return tsli_fail(err, TSL_ERR_CORRUPT, "%s holds %zu arrays, and a list is one", path,
                         tsl_reader_tensor_count(reader));
    const tsl_tensor *tensor = tsl_reader_tensor(reader, 0);
    const tsl_dtype stored = tsl_tensor_dtype(tensor);
    if (dtype == TSL_DTYPE_STRING ? stored != dtype : !is_integer(stored))
        return tsli_fail(err, TSL_ERR_CORRUPT, "%s holds %s values, not %s", path,
                         tsl_dtype_name(stored),
                         dtype == TSL_DTYPE_STRING ? "strings" : "integers");
    const int rank = tsl_tensor_rank(tensor);
    const int64_t *shape = tsl_tensor_shape(tensor);
    int long_axes = 0;
    for (int axis = 0; axis < rank; axis++) {
        if (shape[axis] > TSL_MAX_LIST_LENGTH)
            return tsli_fail(err, TSL_ERR_LIMIT, "%s has more than %d items", path,
                             TSL_MAX_LIST_LENGTH);
        long_axes += shape[axis] > 1;
    }
    if (long_axes > 1)
        return tsli_fail(err, TSL_ERR_CORRUPT,
                         "%s has the shape %s, and a list is one row or one column", path,
                         tsli_shape_phrase(rank, shape).text);
    return TSL_SUCCESS;
}

/* Only a uint64 can be too large, and the cast has wrapped it round to a negative number. */
static tsl_status refuse_overflow(const char *path, const tsl_array *cast, tsl_error *err)
{
    const int64_t *value = tsl_array_data(cast);
    while (*value >= 0)
        value++;
    return tsli_fail(err, TSL_ERR_CORRUPT, "%s holds %" PRIu64 ", which is out of range for int64",
                     path, (uint64_t)*value);
}

static tsl_status load_array(const char *path, tsl_string bytes, tsl_dtype dtype, tsl_array **out,
                             tsl_error *err)
{
    const tsl_memory_file file = {path, bytes.data, bytes.size};
    tsl_reader *reader;
    tsl_array *stored = NULL;
    tsl_array *dense = NULL;
    tsl_array *cast = NULL;
    uint64_t overflows = 0;
    tsl_status status = tsl_reader_open_memory(&file, 1, path, NULL, &reader, err);
    if (status == TSL_ERR_UNSUPPORTED)
        return tsli_fail(err, TSL_ERR_CORRUPT,
                         "%s is neither an array that can be read nor text; save it as .npy or as "
                         "UTF-8",
                         path);
    if (status != TSL_SUCCESS)
        return status;
    if ((status = check_is_list(path, reader, dtype, err)) != TSL_SUCCESS)
        goto done;
    const char *name = tsl_tensor_name(tsl_reader_tensor(reader, 0)).data;
    if ((status = tsl_reader_read(reader, name, NULL, &stored, err)) != TSL_SUCCESS ||
        (status = tsl_array_to_dense(stored, &dense, err)) != TSL_SUCCESS)
        goto done;
    /* Each copy may take gigabytes. */
    tsl_array_free(stored);
    stored = NULL;
    if ((status = tsl_array_cast(dense, dtype, &cast, &overflows, err)) != TSL_SUCCESS)
        goto done;
    const int64_t count = tsl_array_size(cast);
    status = overflows > 0 ? refuse_overflow(path, cast, err)
                           : tsl_array_reshape(cast, 1, &count, out, err);
done:
    tsl_array_free(cast);
    tsl_array_free(dense);
    tsl_array_free(stored);
    tsl_reader_free(reader);
    return status;
}

static tsl_status load(const char *path, tsli_buffer *bytes, tsl_dtype dtype, tsl_array **out,
                       tsl_error *err)
{
    tsl_status status = tsli_read_whole_file(path, TSL_MAX_LIST_BYTES, "a list", bytes, err);
    if (status != TSL_SUCCESS)
        return status;
    if (is_utf16(tsli_buffer_string(bytes)) &&
        (status = convert_utf16(path, bytes, err)) != TSL_SUCCESS)
        return status;
    /* The header of a stored array has a zero byte, and text has none. */
    if (bytes->size > 0 && memchr(bytes->data, 0, bytes->size))
        return load_array(path, tsli_buffer_string(bytes), dtype, out, err);
    return load_text(path, tsli_buffer_string(bytes), dtype, out, err);
}

tsl_status tsl_list_load(const char *path, tsl_dtype dtype, tsl_array **out, tsl_error *err)
{
    if (out)
        *out = NULL;
    if (!path || !out)
        return tsli_null_argument(err);
    if (dtype != TSL_DTYPE_INT64 && dtype != TSL_DTYPE_STRING)
        return tsli_fail(err, TSL_ERR_ARGUMENT, "a list is read as int64 or as strings");
    tsli_buffer bytes = {0};
    const tsl_status status = load(path, &bytes, dtype, out, err);
    tsli_buffer_clear(&bytes);
    if (status != TSL_SUCCESS || tsl_array_size(*out) > 0)
        return status;
    /* This is what a failed command leaves, and what a pipe gives when it is read again. */
    tsl_array_free(*out);
    *out = NULL;
    struct stat file;
    const bool is_pipe = stat(path, &file) == 0 && S_ISFIFO(file.st_mode);
    return tsli_fail(err, TSL_ERR_CORRUPT, "%s lists nothing%s", path,
                     is_pipe ? "; a pipe can be read only once, so a file may be needed" : "");
}

static tsl_status load_ids(const char *path, tsli_arena *arena, tsl_selector *out, tsl_error *err)
{
    tsl_array *ids;
    const tsl_status status = tsl_list_load(path, TSL_DTYPE_INT64, &ids, err);
    /* To those who pick tensors, "not found" means that no tensor matches. */
    if (status == TSL_ERR_NOT_FOUND)
        return tsli_fail_errno(err, TSL_ERR_IO, ENOENT, "open", path);
    if (status != TSL_SUCCESS)
        return status;
    *out = (tsl_selector){.kind = TSL_SELECT_IDS, .count = tsl_array_size(ids)};
    out->ids = tsli_arena_copy(arena, tsl_array_data(ids), (size_t)out->count * sizeof *out->ids);
    tsl_array_free(ids);
    return out->ids ? TSL_SUCCESS : tsli_no_memory(err);
}

tsl_status tsl_slice_parse_with_files(const char *text, tsl_slice **out, tsl_error *err)
{
    return tsli_slice_parse(text, load_ids, out, err);
}

/* .npz: a zip archive of .npy files. */
#include "format/numpy/numpy.h"

#include "base/bytes.h"
#include "base/text.h"
#include "io/path.h"

enum { EXTENSION_BYTES = sizeof TSLI_NPY_EXTENSION - 1 };

/* What archivers add when a person zips a folder of arrays. */
static bool is_clutter(tsl_string name)
{
    return tsli_string_ends_with(name, "/") || tsli_string_starts_with(name, "__MACOSX/");
}

static bool is_array(tsl_string name)
{
    return tsli_string_ends_with(name, TSLI_NPY_EXTENSION) && !is_clutter(name);
}

tsl_status tsli_npz_probe(const tsli_probe *probe, tsli_match *match, tsl_error *err)
{
    (void)err;
    uint32_t signature = probe->head.size >= sizeof signature ? tsli_load32(probe->head.data) : 0;
    if (is_array(tsli_zip_first_name(probe->head)))
        *match = TSLI_MATCH_FULL;
    else if (signature == TSLI_ZIP_LOCAL || signature == TSLI_ZIP_END)
        *match = TSLI_MATCH_WEAK;
    else
        *match = TSLI_MATCH_NONE;
    return TSL_SUCCESS;
}

static tsl_status check_is_npz(const tsli_zip_member *members, size_t count, tsl_error *err)
{
    const char *what = "a zip archive with no .npy members";
    for (size_t i = 0; i < count; i++) {
        if (is_array(members[i].name))
            return TSL_SUCCESS;
        if (tsli_string_ends_with(members[i].name, "data.pkl"))
            what = "a PyTorch checkpoint, a pickle that is never loaded; save it as safetensors";
        else if (tsli_string_ends_with(members[i].name, ".weights.h5"))
            what = "a Keras archive, whose weights are HDF5; save them with tf.train.Checkpoint";
    }
    return count == 0 ? TSL_SUCCESS : tsli_fail(err, TSL_ERR_UNSUPPORTED, "it is %s", what);
}

static tsl_status add_member(tsl_reader *reader, tsli_source *source, const tsli_zip_member *member,
                             tsl_error *err)
{
    tsl_string name = {member->name.data, member->name.size - EXTENSION_BYTES};
    tsli_segment segment;
    tsl_tensor tensor;
    tsl_status status = tsli_zip_locate(source, member, &segment, err);
    status = tsli_add_context(err, status, "member %s", tsli_quote(member->name).text);
    if (status == TSL_SUCCESS)
        status = tsli_npy_describe(reader, name, &segment, &tensor, err);
    return status == TSL_SUCCESS ? tsli_catalog_add(reader, &tensor, err) : status;
}

/* It is located all the same, since it may be an array whose name is damaged. */
static tsl_status leave_out(const tsl_reader *reader, tsli_source *source,
                            const tsli_zip_member *member, tsl_error *err)
{
    tsli_segment segment;
    tsl_status status = tsli_zip_locate(source, member, &segment, err);
    if (status != TSL_SUCCESS && status != TSL_ERR_UNSUPPORTED)
        return tsli_add_context(err, status, "member %s", tsli_quote(member->name).text);
    tsli_note(&reader->settings.listener, "%s: the member %s is no array, and is left out",
              tsli_source_path(source), tsli_quote(member->name).text);
    return TSL_SUCCESS;
}

static tsl_status add_members(tsl_reader *reader, tsli_source *source, tsl_error *err)
{
    tsli_arena arena = {0};
    tsli_zip_member *members = NULL;
    size_t count = 0;
    tsl_status status = tsli_zip_list(source, &arena, &members, &count, err);
    if (status == TSL_SUCCESS)
        status = check_is_npz(members, count, err);
    for (size_t i = 0; status == TSL_SUCCESS && i < count; i++) {
        if (is_array(members[i].name))
            status = add_member(reader, source, &members[i], err);
        else if (!is_clutter(members[i].name))
            status = leave_out(reader, source, &members[i], err);
    }
    tsli_arena_clear(&arena);
    return status;
}

tsl_status tsli_npz_open(tsl_reader *reader, tsli_source *source, tsl_error *err)
{
    const char *path = tsli_source_path(source);
    reader->format = TSL_FORMAT_NPZ;
    tsl_status status = tsli_catalog_add_file(reader, source, err);
    if (status == TSL_SUCCESS)
        status = add_members(reader, source, err);
    if (status == TSL_SUCCESS)
        status = tsli_catalog_seal(reader, err);
    if (status == TSL_SUCCESS)
        status = tsli_scipy_recognize(reader, tsli_path_stem(path), err);
    return tsli_source_blame(source, status, err);
}

typedef struct member_source {
    const tsl_tensor *tensor;
    tsli_scan *scan;
} member_source;

static tsl_status fill_member(const void *context, tsli_outlet *outlet, tsl_error *err)
{
    const member_source *from = context;
    return tsli_npy_put(from->tensor, from->scan, outlet, err);
}

tsl_status tsli_npz_add(tsli_zip_writer *zip, const tsl_tensor *tensor, tsli_scan *scan,
                        tsl_error *err)
{
    tsli_buffer name = {0};
    member_source from = {tensor, scan};
    tsl_status status = tsli_buffer_append(&name, tensor->name.data, tensor->name.size, err);
    if (status == TSL_SUCCESS)
        status = tsli_buffer_append(&name, TSLI_NPY_EXTENSION, EXTENSION_BYTES, err);
    if (status == TSL_SUCCESS)
        status = tsli_zip_add(zip, tsli_buffer_string(&name), fill_member, &from, err);
    tsli_buffer_clear(&name);
    return status;
}

static tsl_status fill_npz(const tsli_write_job *job, tsli_sink *sink, tsl_error *err)
{
    tsli_zip_writer zip = {.sink = sink, .deflates = job->options->compress};
    tsl_status status = TSL_SUCCESS;
    for (size_t i = 0; status == TSL_SUCCESS && i < job->count; i++)
        status = tsli_npz_add(&zip, &job->tensors[i], job->scan, err);
    return tsli_zip_finish(&zip, status, err);
}

static tsl_status write_npz(const tsli_write_job *job, tsl_error *err)
{
    return tsli_write_one_file(job, fill_npz, err);
}

static const char *refuses(const tsl_tensor *tensor)
{
    tsl_string name = tensor->name;
    if (!tsli_is_utf8(name) || memchr(name.data, 0, name.size))
        return "its names must be UTF-8, with no NUL";
    if (name.size > UINT16_MAX - EXTENSION_BYTES)
        return "the name is too long for a zip member";
    if (tsli_string_starts_with(name, "__MACOSX/"))
        return "archivers reserve that name";
    return tsli_npy_refuses(tensor);
}

const tsli_format tsli_npz_format = {
    .id = TSL_FORMAT_NPZ,
    .name = "npz",
    .extensions = {".npz"},
    .holds = TSLI_HOLDS_MANY | TSLI_HOLDS_NAMES | TSLI_HOLDS_DEFLATE | TSLI_HOLDS_CHECKSUMS,
    .probe = tsli_npz_probe,
    .open = tsli_npz_open,
    .refuses = refuses,
    .write = write_npz,
};

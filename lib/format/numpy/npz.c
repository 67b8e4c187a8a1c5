/* .npz: a zip archive of .npy files. */
#include "format/numpy/numpy.h"

#include <stdlib.h>

#include "base/bytes.h"
#include "base/checked.h"
#include "base/text.h"
#include "codec/stream.h"
#include "io/path.h"

enum {
    EXTENSION_BYTES = sizeof TSLI_NPY_EXTENSION - 1,
    HEADER_READ_BYTES = 1024 /* What a stream reads of a member to parse a usual .npy header. */
};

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
    uint32_t signature = probe->head.size >= sizeof signature ? tsli_load32(probe->head.data) : 0;
    if (is_array(tsli_zip_first_name(probe->head)))
        *match = TSLI_MATCH_FULL;
    else if (signature == TSLI_ZIP_LOCAL || signature == TSLI_ZIP_END)
        *match = TSLI_MATCH_WEAK;
    else
        return tsli_npy_probe_displaced(probe, ".npz", TSLI_ZIP_LOCAL_MAGIC, match, err);
    return TSL_SUCCESS;
}

static tsl_status check_is_npz(const tsli_zip_member *members, size_t count, tsl_error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (is_array(members[i].name))
            return TSL_SUCCESS;
    }
    if (count == 0)
        return TSL_SUCCESS;
    return tsli_fail(err, TSL_ERR_UNSUPPORTED,
                     "it is a zip archive with no .npy members; if it holds a checkpoint, unpack "
                     "it first");
}

typedef struct archive {
    tsl_reader *reader;
    tsli_file *file;
    tsli_arena arena;
    tsli_zip_listing listing;
    uint64_t stray_bytes; /* Those that belong to no member and no record. */
} archive;

static tsl_string tensor_name(tsl_string member_name)
{
    if (is_array(member_name))
        member_name.size -= EXTENSION_BYTES;
    return member_name;
}

static int compare_names(const void *a, const void *b)
{
    return tsli_string_compare(((const tsli_zip_member *)a)->name,
                               ((const tsli_zip_member *)b)->name);
}

/* Of the members of one name, the one that NumPy loads comes last. */
static int compare_members(const void *a, const void *b)
{
    const tsli_zip_member *first = a;
    const tsli_zip_member *second = b;
    int order = compare_names(a, b);
    if (order == 0)
        order = TSLI_COMPARE(second->is_unlisted, first->is_unlisted);
    return order != 0 ? order : TSLI_COMPARE(first->offset, second->offset);
}

static tsl_status locate(archive *in, const tsli_zip_member *member, tsli_segment *out,
                         tsl_error *cause)
{
    tsl_status status = tsli_zip_locate(in->file, member, out, cause);
    if (status == TSL_SUCCESS || status == TSL_ERR_UNSUPPORTED)
        in->stray_bytes += tsli_zip_bytes_after(member, out);
    return status;
}

static tsl_status add_array(archive *in, const tsli_zip_member *member, tsl_string name,
                            tsl_error *err)
{
    tsl_error cause;
    tsli_segment segment;
    uint64_t size;
    if (locate(in, member, &segment, &cause) != TSL_SUCCESS ||
        tsli_npy_add(in->reader, name, &segment, &size, &cause) != TSL_SUCCESS)
        return tsli_npy_add_broken(in->reader, in->file, name, &cause, err);
    if (size == 0 || size == segment.decoded_size)
        return TSL_SUCCESS;
    return tsli_stored_flaw(in->reader, in->file, err,
                            "the %" PRIu64 " bytes after tensor %s, in its member, are not read",
                            segment.decoded_size - size, tsli_quote(name).text);
}

tsl_status tsli_npz_pass_over(tsl_reader *reader, const char *what, tsl_error *err)
{
    const char *message =
        what ? tsli_arena_printf(&reader->arena, "%s: %s", reader->path, what) : NULL;
    if (!message)
        return tsli_no_memory(err);
    tsli_note(&reader->settings.listener, "%s", message);
    return tsli_catalog_pass_over(reader, message, err);
}

/* No read of a tensor covers this member, so a reader that looks for damage checks it here. */
static tsl_status check_other_member(archive *in, const tsli_zip_member *member,
                                     tsli_segment *segment, tsl_error *err)
{
    tsl_error cause;
    tsli_progress progress;
    tsli_progress_start(&progress, &in->reader->settings.listener, segment->decoded_size);
    const tsl_status status = tsli_stream_verify(segment, &progress, &cause);
    if (tsli_is_transient(status))
        return tsli_error_forward(err, &cause);
    if (status == TSL_SUCCESS)
        return status;
    return tsli_stored_flaw(in->reader, in->file, err, "member %s: %s",
                            tsli_quote(member->name).text, cause.message);
}

/* Leaves out a member that is no array. Its header is checked, since its name may be damaged. */
static tsl_status leave_out(archive *in, const tsli_zip_member *member, tsl_error *err)
{
    tsl_error cause;
    tsli_segment segment;
    tsl_status status = locate(in, member, &segment, &cause);
    if (status != TSL_SUCCESS && status != TSL_ERR_UNSUPPORTED) {
        /* Under its bare name, it could collide with an array. */
        const char *name = tsli_arena_printf(&in->arena, "%.*s (at byte %" PRIu64 ")",
                                             (int)TSLI_MIN(member->name.size, UINT8_MAX),
                                             member->name.data, member->offset);
        return name ? tsli_npy_add_broken(in->reader, in->file, tsli_string_of(name), &cause, err)
                    : tsli_no_memory(err);
    }
    if (status == TSL_SUCCESS && in->reader->settings.allow_damage) {
        status = check_other_member(in, member, &segment, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    if (is_clutter(member->name))
        return TSL_SUCCESS;
    return tsli_npz_pass_over(in->reader,
                              tsli_arena_printf(&in->arena,
                                                "the member %s is no array, and is left out",
                                                tsli_quote(member->name).text),
                              err);
}

/* Names an earlier member m.npy as m.1, m.2 and so on, past any that the archive has already. */
static tsl_status add_earlier_array(archive *in, const tsli_zip_member *member, size_t *number,
                                    tsl_error *err)
{
    const tsl_string stem = tensor_name(member->name);
    tsli_zip_member key;
    do {
        const char *name = tsli_arena_printf(&in->arena, "%.*s.%zu" TSLI_NPY_EXTENSION,
                                             (int)stem.size, stem.data, ++*number);
        if (!name)
            return tsli_no_memory(err);
        key.name = tsli_string_of(name);
    } while (bsearch(&key, in->listing.members, in->listing.count, sizeof key, compare_names));
    return add_array(in, member, tensor_name(key.name), err);
}

/* Appending to an archive leaves the old member of a name beside the new one. */
static tsl_status add_namesakes(archive *in, const tsli_zip_member *members, size_t count,
                                tsl_error *err)
{
    const tsl_string name = tensor_name(members->name);
    tsl_status status = tsli_stored_flaw(in->reader, in->file, err, "%zu members are named %s",
                                         count, tsli_quote(members->name).text);
    if (status != TSL_SUCCESS)
        return status;
    if (!in->reader->settings.allow_damage)
        return tsli_stored_add_unreadable(
            in->reader, &(tsli_stored){.name = name},
            "several members have its name; " TSLI_HINT_SALVAGE " to keep them all", err);
    for (size_t i = 0, number = 0; i + 1 < count; i++) {
        status = add_earlier_array(in, &members[i], &number, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    return add_array(in, &members[count - 1], name, err);
}

static tsl_status add_members(archive *in, tsl_error *err)
{
    tsli_zip_member *members = in->listing.members;
    const size_t count = in->listing.count;
    qsort(members, count, sizeof *members, compare_members);
    size_t preloaded = 0;
    for (size_t first = 0, end; first < count; first = end) {
        const tsli_zip_member *member = &members[first];
        if (first >= preloaded)
            preloaded =
                first + tsli_zip_preload(in->file, member, count - first, HEADER_READ_BYTES);
        end = first + 1;
        while (end < count && is_array(member->name) && compare_names(member, &members[end]) == 0)
            end++;
        tsl_status status;
        if (!is_array(member->name))
            status = leave_out(in, member, err);
        else if (end - first > 1)
            status = add_namesakes(in, member, end - first, err);
        else
            status = add_array(in, member, tensor_name(member->name), err);
        if (status != TSL_SUCCESS)
            return status;
    }
    if (in->stray_bytes == 0)
        return TSL_SUCCESS;
    return tsli_stored_flaw(in->reader, in->file, err,
                            "%" PRIu64
                            " of its bytes belong to no member that its zip directory lists",
                            in->stray_bytes);
}

/* `lost` is why the directory could not be read, or NULL if it could. */
static tsl_status recover_members(archive *in, const tsl_error *lost, tsl_error *err)
{
    tsli_progress progress;
    tsli_progress_start(&progress, &in->reader->settings.listener, tsli_file_size(in->file));
    tsl_status status = tsli_zip_recover(in->file, &in->arena, &progress, &in->listing, err);
    if (status != TSL_SUCCESS)
        return status;
    if (lost && in->listing.count == 0)
        return tsli_error_forward(err, lost);
    if (lost)
        status = tsli_stored_flaw(in->reader, in->file, err,
                                  "%s; %zu members were found by their own headers, and any others "
                                  "are lost",
                                  lost->message, in->listing.count);
    for (size_t i = 0; i < in->listing.count && status == TSL_SUCCESS; i++) {
        const tsli_zip_member *member = &in->listing.members[i];
        if (member->is_doubtful)
            status = tsli_stored_flaw(
                in->reader, in->file, err,
                "the member %s may be no more than the contents of a broken one before it",
                tsli_quote(member->name).text);
        else if (member->is_unlisted && !lost)
            status = tsli_stored_flaw(in->reader, in->file, err,
                                      "its zip directory omits the member %s, or is wrong about it",
                                      tsli_quote(member->name).text);
    }
    return status;
}

static tsl_status list_members(archive *in, tsl_error *err)
{
    tsl_error cause;
    const tsli_zip_listing *listing = &in->listing;
    const bool allow_damage = in->reader->settings.allow_damage;
    tsl_status status = tsli_zip_list(in->file, &in->arena, &in->listing, &cause);
    if (status == TSL_ERR_CORRUPT && allow_damage)
        return recover_members(in, &cause, err);
    if (status == TSL_ERR_CORRUPT)
        return tsli_fail(err, status, "%s" TSLI_SALVAGE_ADVICE, cause.message);
    if (status != TSL_SUCCESS)
        return tsli_error_forward(err, &cause);
    in->stray_bytes =
        listing->stray_bytes + (listing->count > 0
                                    ? TSLI_MIN(listing->members->offset, listing->directory_offset)
                                    : listing->directory_offset);
    return allow_damage ? recover_members(in, NULL, err) : TSL_SUCCESS;
}

static tsl_status add_arrays(tsl_reader *reader, tsli_file *file, tsl_error *err)
{
    archive in = {.reader = reader, .file = file};
    tsl_status status = list_members(&in, err);
    if (status != TSL_SUCCESS)
        goto done;
    status = check_is_npz(in.listing.members, in.listing.count, err);
    if (status != TSL_SUCCESS)
        goto done;
    status = add_members(&in, err);
done:
    tsli_arena_clear(&in.arena);
    return status;
}

tsl_status tsli_npz_open(tsl_reader *reader, tsli_file *file, tsl_error *err)
{
    const char *path = tsli_file_path(file);
    reader->format = TSL_FORMAT_NPZ;
    tsl_status status = tsli_catalog_add_file(reader, file, err);
    if (status != TSL_SUCCESS)
        goto done;
    status = add_arrays(reader, file, err);
    if (status != TSL_SUCCESS)
        goto done;
    status = tsli_catalog_seal(reader, err);
    if (status != TSL_SUCCESS)
        goto done;
    status = tsli_scipy_recognize(reader, tsli_path_stem(path), err);
done:
    return tsli_in_file(file, status, err);
}

/* Writing. */

typedef struct member_values {
    const tsl_tensor *tensor;
    tsli_scan *scan;
} member_values;

static tsl_status fill_member(const void *context, tsli_encoder *encoder, tsl_error *err)
{
    const member_values *from = context;
    return tsli_npy_put(from->tensor, from->scan, encoder, err);
}

tsl_status tsli_npz_add(tsli_zip_writer *zip, const tsl_tensor *tensor, tsli_scan *scan,
                        tsl_error *err)
{
    tsli_buffer name = {0};
    member_values from = {tensor, scan};
    tsl_status status = tsli_buffer_append(&name, tensor->name.data, tensor->name.size, err);
    if (status != TSL_SUCCESS)
        goto done;
    status = tsli_buffer_append(&name, TSLI_NPY_EXTENSION, EXTENSION_BYTES, err);
    if (status != TSL_SUCCESS)
        goto done;
    status = tsli_zip_add(zip, tsli_buffer_string(&name), fill_member, &from, err);
done:
    tsli_buffer_clear(&name);
    return status;
}

static tsl_status fill_npz(const tsli_write_job *job, tsli_sink *sink, tsl_error *err)
{
    tsli_zip_writer zip = {
        .sink = sink, .deflates = job->options->compress, .threads = job->scan->threads};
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

static const tsli_writing writing = {
    .holds = TSLI_HOLDS_MANY | TSLI_HOLDS_NAMES | TSLI_HOLDS_DEFLATE | TSLI_HOLDS_CHECKSUMS,
    .with_layouts = &tsli_scipy_npz_format,
    .refuses = refuses,
    .write = write_npz,
};

const tsli_format tsli_npz_format = {
    .id = TSL_FORMAT_NPZ,
    .name = "npz",
    .description = "NumPy archive of named arrays",
    .extensions = {".npz"},
    .probe = tsli_npz_probe,
    .open = tsli_npz_open,
    .writing = &writing,
};

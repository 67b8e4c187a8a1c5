/* A .keras file: a zip archive with a model's configuration, and its weights as one member. */
#include "format/keras/keras.h"

#include "base/bytes.h"
#include "base/text.h"
#include "codec/unpack.h"
#include "codec/zip.h"
#include "io/path.h"

static bool is_named(tsl_string name, const char *text)
{
    return tsli_string_equal(name, tsli_string_of(text));
}

/* Python takes the last of several members that have one name. */
static const tsli_zip_member *find_member(const tsli_zip_listing *listing, const char *name)
{
    for (size_t i = listing->count; i > 0; i--) {
        if (is_named(listing->members[i - 1].name, name))
            return &listing->members[i - 1];
    }
    return NULL;
}

tsl_status tsli_keras_probe_archive(const tsli_probe *probe, tsli_match *match, tsl_error *err)
{
    const tsl_string first = tsli_zip_first_name(probe->head);
    if (!is_named(first, "metadata.json") && !is_named(first, "config.json") &&
        !is_named(first, TSLI_KERAS_WEIGHTS) && !tsli_string_starts_with(first, "assets/") &&
        !tsli_path_has_extension(tsli_file_path(probe->file), ".keras"))
        return TSL_SUCCESS;
    tsli_arena arena = {0};
    tsli_zip_listing listing;
    const tsl_status status = tsli_zip_list(probe->file, &arena, &listing, err);
    const bool has_weights = status == TSL_SUCCESS && find_member(&listing, TSLI_KERAS_WEIGHTS);
    *match = has_weights ? TSLI_MATCH_FULL : TSLI_MATCH_WEAK;
    tsli_arena_clear(&arena);
    return tsli_is_transient(status) ? status : TSL_SUCCESS;
}

static tsl_status list_members(tsli_keras_job *job, tsli_file *file, tsli_zip_listing *out,
                               tsl_error *err)
{
    tsl_error cause;
    tsl_status status = tsli_zip_list(file, &job->arena, out, &cause);
    if (status != TSL_ERR_CORRUPT)
        return status == TSL_SUCCESS ? TSL_SUCCESS : tsli_error_forward(err, &cause);
    status = tsli_stored_damage(job->reader, file, err, "%s", cause.message);
    if (status != TSL_SUCCESS)
        return status;
    tsli_progress progress;
    tsli_progress_start(&progress, &job->reader->settings.listener, tsli_file_size(file));
    *out = (tsli_zip_listing){0};
    return tsli_zip_recover(file, &job->arena, &progress, out, err);
}

/* Gives what is left of a member in an archive that was cut short, as by a broken download. */
static tsl_status locate_cut(tsli_file *file, const tsli_zip_member *member, tsli_segment *out,
                             tsl_error *err)
{
    enum { METHOD_AT = 8, NAME_SIZE_AT = 26, EXTRA_SIZE_AT = 28 };
    uint8_t header[TSLI_ZIP_LOCAL_BYTES];
    const tsl_status status = tsli_file_read(file, member->offset, header, sizeof header, err);
    if (status != TSL_SUCCESS)
        return status;
    const uint64_t start = member->offset + sizeof header + tsli_load16(header + NAME_SIZE_AT) +
                           tsli_load16(header + EXTRA_SIZE_AT);
    if (tsli_load16(header + METHOD_AT) != TSLI_ZIP_STORED || start > tsli_file_size(file))
        return tsli_zip_locate(file, member, out, err);
    *out = tsli_segment_plain(file, start, tsli_file_size(file) - start);
    return TSL_SUCCESS;
}

/* HDF5 is read in any order, so a member that was compressed is inflated once. */
static tsl_status read_deflated(tsli_keras_job *job, tsli_segment *member, tsl_error *err)
{
    tsl_reader *reader = job->reader;
    tsli_file *inflated;
    tsl_error damage;
    const tsl_status status = tsli_unpack_to_file(
        reader->pool, member, reader->settings.memory_budget, &inflated, &damage, err);
    if (status != TSL_SUCCESS)
        return status;
    /* Wrong bytes may come long before the place where inflating fails, so nothing can be kept. */
    if (damage.status != TSL_SUCCESS)
        return tsli_error_forward(err, &damage);
    tsli_segment bytes = tsli_segment_plain(inflated, 0, tsli_file_size(inflated));
    bytes.crc = member->crc;
    bytes.crc_kind = member->crc_kind;
    bytes.verified = true;
    return tsli_keras_read_weights(job, &bytes, 0, err);
}

tsl_status tsli_keras_read_archive(tsli_keras_job *job, tsli_file *file, tsl_error *err)
{
    tsli_zip_listing listing;
    tsl_status status = list_members(job, file, &listing, err);
    if (status != TSL_SUCCESS)
        return status;
    const tsli_zip_member *member = find_member(&listing, TSLI_KERAS_WEIGHTS);
    if (!member && find_member(&listing, "model.weights.npz"))
        return tsli_fail(err, TSL_ERR_UNSUPPORTED,
                         "its weights are pickles in an .npz, which are never run; save the model "
                         "with Keras's default weights_format");
    if (!member)
        return tsli_fail(err, TSL_ERR_CORRUPT, "the archive has no " TSLI_KERAS_WEIGHTS);
    tsli_segment bytes;
    status = member->is_cut ? locate_cut(file, member, &bytes, err)
                            : tsli_zip_locate(file, member, &bytes, err);
    if (status != TSL_SUCCESS)
        return status;
    const char *rest = tsli_arena_printf(&job->arena, "%s also holds the model's configuration",
                                         tsli_file_path(file));
    status = rest ? tsli_catalog_pass_over(job->reader, rest, err) : tsli_no_memory(err);
    if (status != TSL_SUCCESS)
        return status;
    return tsli_segment_is_coded(&bytes) ? read_deflated(job, &bytes, err)
                                         : tsli_keras_read_weights(job, &bytes, 0, err);
}

/* The weights are checked with their tensors, which leaves the other members. */
tsl_status tsli_keras_verify_archive(tsli_file *file, tsli_report_fn report, void *context,
                                     tsl_error *err)
{
    tsli_arena arena = {0};
    tsli_zip_listing listing;
    tsl_error fault;
    tsl_status status = tsli_zip_list(file, &arena, &listing, &fault);
    const size_t count = status == TSL_SUCCESS ? listing.count : 0;
    for (size_t i = 0; i < count && !tsli_is_transient(status); i++) {
        const tsli_zip_member *member = &listing.members[i];
        if (is_named(member->name, TSLI_KERAS_WEIGHTS))
            continue;
        tsli_segment bytes;
        status = tsli_zip_locate(file, member, &bytes, &fault);
        if (status == TSL_SUCCESS)
            status = tsli_stream_verify(&bytes, NULL, &fault);
        if (status != TSL_ERR_CORRUPT)
            continue;
        tsli_error_prefix(&fault, status, "the member %s", tsli_quote(member->name).text);
        tsli_in_file(file, status, &fault);
        report(context, file, &fault);
    }
    tsli_arena_clear(&arena);
    return tsli_is_transient(status) ? tsli_error_forward(err, &fault) : TSL_SUCCESS;
}

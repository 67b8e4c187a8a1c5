/* The order in which the meanings of a path are tried. The formats supply the meanings. */
#include "read/find.h"

#include <errno.h>
#include <string.h>

#include "io/path.h"
#include "read/steps.h"
#include "read/survey.h"

typedef enum question { ANY_PATH, FOLDER, TREE, MISSING_PATH } question;

static tsli_claim_fn claim_for(const tsli_finding *finding, question asked)
{
    if (asked == ANY_PATH)
        return finding->claim_path;
    if (asked == TREE)
        return finding->claim_tree;
    return asked == FOLDER ? finding->claim_folder : finding->claim_missing;
}

/* Asks each format until one claims the path. If none does, `out` still has no format. */
static tsl_status ask_formats(tsli_search *search, question asked, const char *path,
                              tsli_found *out, tsl_error *err)
{
    const tsli_format *format;
    for (size_t i = 0; (format = tsli_format_at(i)); i++) {
        const tsli_claim_fn claim = claim_for(tsli_finding_of(format), asked);
        tsl_status status = claim ? claim(search, path, out, err) : TSL_SUCCESS;
        if (status != TSL_SUCCESS || out->format)
            return status;
    }
    return TSL_SUCCESS;
}

static tsl_status ask_about_file(tsli_search *search, const tsli_identified *what, tsli_found *out,
                                 tsl_error *err)
{
    const tsli_format *format;
    for (size_t i = 0; (format = tsli_format_at(i)); i++) {
        const tsli_finding *finding = tsli_finding_of(format);
        if (!finding->claim_file)
            continue;
        tsl_status status = finding->claim_file(search, what, out, err);
        if (status != TSL_SUCCESS || out->format)
            return status;
    }
    return TSL_SUCCESS;
}

static tsl_status find_from_file(tsli_search *search, tsli_file *file, tsli_found *out,
                                 tsl_error *err)
{
    const char *path = tsli_file_path(file);
    tsli_identified what;
    tsl_status status = tsli_identify(file, &what, err);
    if (status != TSL_SUCCESS)
        return status;
    if (what.match != TSLI_MATCH_FULL && !search->is_following) {
        status = ask_about_file(search, &what, out, err);
        if (status != TSL_SUCCESS || out->format)
            return status;
    }
    if (tsli_file_size(file) == 0) {
        what.format = tsli_format_by_extension(path);
        if (!what.format || !what.format->may_be_empty)
            return tsli_fail(err, TSL_ERR_CORRUPT, "%s is empty", path);
    }
    /* After a weak match, opening says what is wrong, unless a download plainly failed. */
    if (!what.format || (what.foreign && tsli_file_placeholder(file)))
        return tsli_fail(err, TSL_ERR_UNSUPPORTED, "%s is %s", path,
                         what.foreign ? what.foreign
                                      : "not a checkpoint in any format that can be read");
    *out = tsli_found_of(what.format, file);
    return TSL_SUCCESS;
}

static tsl_status find_in_folder(tsli_search *search, const char *folder, tsli_found *out,
                                 tsl_error *err)
{
    tsl_status status = ask_formats(search, FOLDER, folder, out, err);
    if (status != TSL_SUCCESS || out->format)
        return status;
    tsl_error none;
    status = tsli_survey_folder(search, folder, out, &none);
    if (status != TSL_ERR_NOT_FOUND && status != TSL_ERR_CONFLICT)
        return status == TSL_SUCCESS ? status : tsli_error_forward(err, &none);
    *out = (tsli_found){0};
    status =
        status == TSL_ERR_NOT_FOUND ? ask_formats(search, TREE, folder, out, err) : TSL_SUCCESS;
    if (status != TSL_SUCCESS || out->format)
        return status;
    if (!search->is_in_step)
        status = tsli_steps_find_latest(search, folder, out, err);
    return status != TSL_SUCCESS || out->format ? status : tsli_error_forward(err, &none);
}

/* A path at which there is nothing may be the name of a set of shards, or a glob. */
static tsl_status find_from_name(tsli_search *search, const char *path, tsli_found *out,
                                 tsl_error *err)
{
    const char *tried = search->tried;
    tsl_status status = ask_formats(search, MISSING_PATH, path, out, err);
    if (status != TSL_SUCCESS || out->format)
        return status;
    bool can_list;
    status = tsli_survey_shards(search, path, &can_list, out, err);
    if (status != TSL_ERR_NOT_FOUND)
        return status;
    /* A store that cannot list, such as a web server, may not know its folders either. */
    if (!can_list && !search->is_following)
        return find_in_folder(search, path, out, err);
    if (can_list && strpbrk(tsli_path_name(path), "*?[")) {
        status = tsli_survey_glob(search, path, out, err);
        if (status != TSL_ERR_NOT_FOUND)
            return status;
    }
    return tsli_fail(err, TSL_ERR_NOT_FOUND,
                     "there is no checkpoint at %s: looked for that file%s%s and for shards of "
                     "that name",
                     path, tried ? ", for " : "", tried ? tried : "");
}

/* In a bucket, a folder that may not be listed looks like nothing at all, so that is asked last. */
static tsl_status find_from_remote_name(tsli_search *search, const char *path, tsli_found *out,
                                        tsl_error *err)
{
    const tsl_status status = find_from_name(search, path, out, err);
    if (status != TSL_ERR_NOT_FOUND)
        return status;
    const char **names;
    size_t count;
    tsl_error cause;
    const tsl_status listed = tsli_search_list(search, path, &names, &count, &cause);
    return tsli_is_transient(listed) ? tsli_error_forward(err, &cause) : status;
}

tsl_status tsli_find(tsli_search *search, const char *path, tsli_found *out, tsl_error *err)
{
    *out = (tsli_found){0};
    tsl_status status = ask_formats(search, ANY_PATH, path, out, err);
    if (status != TSL_SUCCESS || out->format)
        return status;
    tsli_file *file;
    status = tsli_search_open(search, path, &file, err);
    if (status != TSL_SUCCESS)
        return status;
    if (tsli_may_be_file(file))
        return find_from_file(search, file, out, err);
    if (tsli_file_errno(file) == ENOENT && tsli_file_is_remote(file) && !search->is_following)
        return find_from_remote_name(search, path, out, err);
    /* A file that named its own folder would otherwise be followed for ever. */
    if (tsli_file_errno(file) == ENOENT || search->is_following)
        return find_from_name(search, path, out, err);
    return find_in_folder(search, path, out, err);
}

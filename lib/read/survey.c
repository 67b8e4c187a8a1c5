/* Surveying the files of a folder, and counting the checkpoints that they make up.
 *
 * Opening the wrong checkpoint is worse than opening none. So a file that cannot be read, or that
 * is damaged but named as a checkpoint is, is never passed over in favour of another. */
#include "read/survey.h"

#include <errno.h>
#include <stdlib.h>

#include "base/checked.h"
#include "base/text.h"
#include "format/shard_index.h"
#include "format/shard_name.h"
#include "io/fetch.h"
#include "io/path.h"

enum {
    LEAST_FILES_AT_ONCE = 32, /* Few enough to stay open until each has been probed. */
    MOST_FILES_AT_ONCE = 256,
    PROBED_BYTES = 16 * TSLI_KIB /* Most probes read no further from either end of a file. */
};

/* A file that a format would open. */
typedef struct candidate {
    const tsli_format *format;
    tsli_file *file;
    const char *name; /* What to type for its checkpoint. */
} candidate;

typedef struct survey {
    tsli_search *search;
    const char *subject;   /* What the user named. */
    const char *neighbour; /* A path in the folder, spelled as the user would. */
    const char *glob;      /* If set, only the names that match it count. */
    const char *base;      /* If set, only the names of its shards count. */
    bool cannot_list;
    candidate *found; /* In the order of their files' names, until they are folded. */
    size_t count;

    /* What to say about the files that are no candidates. */
    const char *remark; /* On the first that might have been meant. */
    candidate weak;     /* That file, if its format can say what is wrong with it. */
    const char *broken; /* A file that has a format's extension, but is not in that format. */
} survey;

/* Gathering the candidates */

static bool is_wanted(const survey *s, const char *name)
{
    tsli_shard_name shard;
    if (s->base)
        return tsli_shard_name_parse(name, &shard) &&
               tsli_string_equal(shard.base, tsli_string_of(s->base));
    /*
     * Dot files include our own staged ones, and those that macOS adds to an archive. A format that
     * marks its folders with one has already claimed them.
     */
    return name[0] != '.' && (!s->glob || tsli_glob_matches(s->glob, tsli_string_of(name)));
}

static tsl_status remark_on(survey *s, const char *name, const char *what, tsl_error *err)
{
    if (!s->remark)
        s->remark = tsli_arena_printf(&s->search->arena, "; %s is %s", name, what);
    return s->remark ? TSL_SUCCESS : tsli_no_memory(err);
}

/* Whether a file is named as the logs, settings and plots beside a checkpoint are. */
static bool is_named_as_other(const char *name)
{
    static const char *const endings[] = {
        ".txt", ".md",  ".log",  ".out",   ".err",  ".py",    ".sh",  ".ipynb", ".yaml", ".yml",
        ".ini", ".cfg", ".toml", ".jinja", ".json", ".jsonl", ".csv", ".tsv",   ".png",  ".jpg"};
    for (size_t i = 0; i < TSLI_COUNT_OF(endings); i++) {
        if (tsli_path_has_extension(name, endings[i]))
            return true;
    }
    return tsli_string_starts_with(tsli_string_of(name), "events.out.tfevents.");
}

/* Identifies a file of the folder. What is no file, such as a broken link, matches nothing. */
static tsl_status examine(const survey *s, tsli_file *file, tsli_role role, tsli_identified *what,
                          tsl_error *err)
{
    const char *path = tsli_file_path(file);
    const int error = tsli_file_errno(file);
    *what = (tsli_identified){.file = file};
    if (error == ENOENT || error == ESPIPE || error == ELOOP)
        return TSL_SUCCESS;
    if (error == EACCES && role == TSLI_ROLE_NONE && is_named_as_other(tsli_path_name(path))) {
        tsli_note(&s->search->reader->settings.listener,
                  "%s may not be read, and by its name is no checkpoint", path);
        return TSL_SUCCESS;
    }
    tsl_status status = tsli_identify(file, what, err);
    tsli_file_rest(file);
    return tsli_add_context(err, status, "cannot tell which checkpoint %s means", s->subject);
}

/* Remembers a file that is no candidate, if there is something to say about it. */
static tsl_status pass_over(survey *s, const char *name, tsli_role role,
                            const tsli_identified *what, tsl_error *err)
{
    const tsli_format *named = tsli_format_by_extension(name);
    /* A damaged shard is for its index to report. */
    const bool is_broken = named && !named->is_easily_mistaken && role != TSLI_ROLE_SHARD;
    if (is_broken)
        s->broken = name;
    if (what->foreign)
        return remark_on(s, name, what->foreign, err);
    if (!what->format && !is_broken)
        return TSL_SUCCESS;
    if (!s->remark)
        s->weak = (candidate){.format = what->format, .file = what->file};
    return remark_on(s, name, "damaged, or something else", err);
}

static tsl_status add_candidate(survey *s, const tsli_format *format, tsli_file *file,
                                const char *name, tsl_error *err)
{
    const tsli_finding *finding = tsli_finding_of(format);
    if (finding->checkpoint_name)
        name = finding->checkpoint_name(&s->search->arena, name);
    if (!name)
        return tsli_no_memory(err);
    s->found[s->count++] = (candidate){format, file, name};
    return TSL_SUCCESS;
}

static tsl_status consider(survey *s, tsli_file *file, tsl_error *err)
{
    const char *name = tsli_path_name(tsli_file_path(file));
    const tsli_format *named;
    const tsli_role role = tsli_role_of(name, &named);
    if (tsli_file_errno(file) == EISDIR || (s->cannot_list && tsli_file_errno(file) == ENOENT))
        return TSL_SUCCESS;
    tsli_identified what;
    tsl_status status = examine(s, file, role, &what, err);
    if (status != TSL_SUCCESS)
        return status;
    if (what.match == TSLI_MATCH_FULL)
        return add_candidate(s, what.format, file, name, err);
    if (role == TSLI_ROLE_MAIN)
        return add_candidate(s, named, file, name, err);
    return pass_over(s, name, role, &what, err);
}

/* A storage is slow to answer, so it is asked for several files at once. */
static tsl_status consider_several(survey *s, const char *const *paths, size_t count,
                                   tsl_error *err)
{
    tsli_file *files[MOST_FILES_AT_ONCE];
    tsli_file_range ends[2 * MOST_FILES_AT_ONCE];
    tsl_status status = tsli_pool_open_many(s->search->reader->pool, paths, count, files, err);
    if (status != TSL_SUCCESS)
        return status;
    for (size_t i = 0; i < count; i++) {
        const uint64_t size = tsli_file_size(files[i]);
        const uint64_t probed = TSLI_MIN(size, PROBED_BYTES);
        ends[2 * i] = (tsli_file_range){files[i], 0, probed};
        ends[2 * i + 1] = (tsli_file_range){files[i], size - probed, probed};
    }
    tsli_preload(ends, 2 * count);
    for (size_t i = 0; i < count; i++) {
        status = consider(s, files[i], err);
        if (status != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

/* Counts the names that formats usually give their files, and stores them unless `out` is NULL. */
static size_t usual_names(const char **out)
{
    size_t count = 0;
    const tsli_format *format;
    for (size_t i = 0; (format = tsli_format_at(i)); i++) {
        const char *const *names = tsli_finding_of(format)->usual_names;
        for (; names && *names; names++, count++) {
            if (out)
                out[count] = *names;
        }
    }
    return count;
}

/* Gives the folder's names, sorted. For a store that cannot list, they are guesses. */
static tsl_status list_names(survey *s, const char ***names, size_t *count, tsl_error *err)
{
    tsli_arena *arena = &s->search->arena;
    tsl_status status =
        tsli_search_list(s->search, tsli_path_folder(arena, s->neighbour), names, count, err);
    if (status != TSL_ERR_UNSUPPORTED)
        return status;
    s->cannot_list = true;
    *names = tsli_arena_items(arena, usual_names(NULL), sizeof **names);
    if (!*names)
        return tsli_no_memory(err);
    *count = usual_names(*names);
    qsort(*names, *count, sizeof **names, tsli_compare_c_strings);
    return TSL_SUCCESS;
}

/* Replaces a list of names by the paths of those that are worth opening. */
static tsl_status keep_wanted(survey *s, const char **list, size_t *count, tsl_error *err)
{
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        const tsli_format *named;
        const tsli_role role = tsli_role_of(list[i], &named);
        if (!is_wanted(s, list[i]) || role == TSLI_ROLE_EXTRA)
            continue;
        if (role == TSLI_ROLE_DATA) {
            tsl_status status = remark_on(s, list[i], "a data file whose index is not there", err);
            if (status != TSL_SUCCESS)
                return status;
            continue;
        }
        const char *path = tsli_path_beside(&s->search->arena, s->neighbour, list[i]);
        if (!path)
            return tsli_no_memory(err);
        list[kept++] = path;
    }
    *count = kept;
    return TSL_SUCCESS;
}

/* Drops the candidates of formats that give way, unless there are no others. */
static void drop_those_that_give_way(survey *s)
{
    size_t kept = 0;
    for (size_t i = 0; i < s->count; i++) {
        if (!tsli_finding_of(s->found[i].format)->gives_way)
            s->found[kept++] = s->found[i];
    }
    if (kept > 0)
        s->count = kept;
}

static tsl_status gather(survey *s, tsl_error *err)
{
    const char **list;
    size_t count;
    tsl_status status = list_names(s, &list, &count, err);
    if (status != TSL_SUCCESS)
        return status;
    status = keep_wanted(s, list, &count, err);
    if (status != TSL_SUCCESS)
        return status;
    s->found = tsli_arena_items(&s->search->arena, count, sizeof *s->found);
    if (!s->found)
        return tsli_no_memory(err);
    const size_t room = (size_t)tsli_pool_max_open(s->search->reader->pool) / 2;
    const size_t at_once = TSLI_MIN(TSLI_MAX(room, LEAST_FILES_AT_ONCE), MOST_FILES_AT_ONCE);
    for (size_t first = 0; first < count; first += at_once) {
        status = consider_several(s, list + first, TSLI_MIN(count - first, at_once), err);
        if (status != TSL_SUCCESS)
            return status;
    }
    drop_those_that_give_way(s);
    return TSL_SUCCESS;
}

/* Folding the files of each checkpoint into one candidate */

static int compare_path(const void *path, const void *other)
{
    return strcmp(tsli_path_name(path),
                  tsli_path_name(tsli_file_path(((const candidate *)other)->file)));
}

/* Opens a file without notes, and strikes out the other candidates that it lists. */
static tsl_status try_to_open(survey *s, const candidate *index, tsl_error *err)
{
    tsl_reader *trial;
    tsli_settings quiet = s->search->reader->settings;
    quiet.listener = (tsli_listener){0};
    tsl_status status = tsli_catalog_new(&quiet, &trial, err);
    if (status != TSL_SUCCESS)
        return status;
    trial->pool = s->search->reader->pool;
    trial->path = tsli_file_path(index->file);
    status = index->format->open(trial, index->file, err);
    for (size_t i = 1; i < trial->file_count; i++) {
        candidate *listed = bsearch(tsli_file_path(trial->files[i]), s->found, s->count,
                                    sizeof *listed, compare_path);
        /* A file of the same name in a folder below is another file. */
        if (listed && listed != index && tsli_file_compare(listed->file, trial->files[i]) == 0)
            listed->format = NULL;
        tsli_file_rest(trial->files[i]);
    }
    trial->pool = NULL; /* It was only lent. */
    tsl_reader_free(trial);
    return status;
}

static bool is_index(const candidate *c)
{
    const char *ending = c->format ? tsli_finding_of(c->format)->index_ending : NULL;
    return ending && tsli_string_ends_with(tsli_string_of(c->name), ending);
}

static bool in_same_set(const candidate *a, const candidate *b)
{
    return a->format == b->format && tsli_finding_of(a->format)->gather &&
           strcmp(a->name, b->name) == 0;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const candidate *)a)->name, ((const candidate *)b)->name);
}

static tsl_status fold(survey *s, tsl_error *err)
{
    if (s->count < 2)
        return TSL_SUCCESS;
    for (size_t i = 0; i < s->count; i++) {
        tsl_status status =
            is_index(&s->found[i]) ? try_to_open(s, &s->found[i], err) : TSL_SUCCESS;
        if (status != TSL_SUCCESS)
            return status;
    }
    qsort(s->found, s->count, sizeof *s->found, compare_names);
    size_t kept = 0;
    for (size_t i = 0; i < s->count; i++) {
        if (s->found[i].format && (kept == 0 || !in_same_set(&s->found[kept - 1], &s->found[i])))
            s->found[kept++] = s->found[i];
    }
    s->count = kept;
    return TSL_SUCCESS;
}

/* Choosing one, or saying why not */

/* Whether the candidates are all shards of one set, which no index among them lists. */
static bool are_loose_shards(const survey *s)
{
    const tsli_format *format;
    tsli_shard_name first;
    if (tsli_role_of(s->found->name, &format) != TSLI_ROLE_SHARD || format != s->found->format)
        return false;
    tsli_shard_name_split(s->found->name, &first);
    for (size_t i = 1; i < s->count; i++) {
        tsli_shard_name next;
        if (!tsli_shard_name_split(s->found[i].name, &next) || next.count != first.count ||
            !tsli_string_equal(next.base, first.base) || strcmp(next.ending, first.ending) != 0)
            return false;
    }
    return true;
}

static tsl_status refuse_loose_shards(const survey *s, tsl_error *err)
{
    const tsli_format *format = s->found->format;
    const char *advice;
    tsl_status status =
        tsli_shard_index_advise(s->search, format, tsli_file_path(s->found->file), &advice, err);
    if (status != TSL_SUCCESS)
        return status;
    return tsli_fail(err, TSL_ERR_CONFLICT, "%s has %zu shards of one %s set; %s", s->subject,
                     s->count, format->name, advice);
}

static tsl_status refuse_several(const survey *s, tsl_error *err)
{
    enum { MOST_NAMED = 8 };
    const char *list = s->found->name;
    for (size_t i = 1; list && i < TSLI_MIN(s->count, MOST_NAMED); i++)
        list = tsli_arena_printf(&s->search->arena, "%s, %s", list, s->found[i].name);
    if (!list)
        return tsli_no_memory(err);
    return tsli_fail(err, TSL_ERR_CONFLICT, "%s has %zu checkpoints; name one of them: %s%s",
                     s->subject, s->count, list, s->count > MOST_NAMED ? ", ..." : "");
}

static tsl_status refuse_none(survey *s, tsl_error *err)
{
    tsl_error cause;
    const tsl_status status = s->weak.format ? try_to_open(s, &s->weak, &cause) : TSL_SUCCESS;
    if (tsli_is_transient(status))
        return tsli_error_forward(err, &cause);
    if (status != TSL_SUCCESS)
        return tsli_fail(err, TSL_ERR_NOT_FOUND, "there is no checkpoint in %s; %s", s->subject,
                         cause.message);
    if (s->cannot_list && !s->remark)
        return tsli_fail(err, TSL_ERR_NOT_FOUND,
                         "found no checkpoint at %s, and its storage cannot list folders; name "
                         "one of the checkpoint's files",
                         s->subject);
    return tsli_fail(err, TSL_ERR_NOT_FOUND, "there is no checkpoint in %s%s", s->subject,
                     s->remark ? s->remark : "");
}

/* Finds the whole checkpoint that the first candidate belongs to. */
static tsl_status take_first(const survey *s, tsli_found *out, tsl_error *err)
{
    const tsli_finding *finding = tsli_finding_of(s->found->format);
    *out = tsli_found_of(s->found->format, s->found->file);
    return finding->gather ? finding->gather(s->search, out, err) : TSL_SUCCESS;
}

static tsl_status choose(survey *s, tsli_found *out, tsl_error *err)
{
    tsl_status status = fold(s, err);
    if (status != TSL_SUCCESS)
        return status;
    if (s->count == 0)
        return refuse_none(s, err);
    if (s->count > 1)
        return are_loose_shards(s) ? refuse_loose_shards(s, err) : refuse_several(s, err);
    if (s->broken)
        tsli_note(&s->search->reader->settings.listener,
                  "in %s, %s is damaged or something else; using %s", s->subject, s->broken,
                  s->found->name);
    return take_first(s, out, err);
}

tsl_status tsli_survey_folder(tsli_search *search, const char *folder, tsli_found *out,
                              tsl_error *err)
{
    survey s = {.search = search,
                .subject = folder,
                .neighbour = tsli_path_join(&search->arena, folder, "*")};
    tsl_status status = s.neighbour ? gather(&s, err) : tsli_no_memory(err);
    return status == TSL_SUCCESS ? choose(&s, out, err) : status;
}

tsl_status tsli_survey_shards(tsli_search *search, const char *base, bool *can_list,
                              tsli_found *out, tsl_error *err)
{
    survey s = {.search = search, .subject = base, .neighbour = base, .base = tsli_path_name(base)};
    tsl_status status = gather(&s, err);
    *can_list = !s.cannot_list;
    return status == TSL_SUCCESS ? choose(&s, out, err) : status;
}

/* Globs, which can pick some files of a checkpoint */

static bool can_join_all(const survey *s)
{
    for (size_t i = 1; i < s->count; i++) {
        if (s->found[i].format != s->found->format)
            return false;
    }
    return s->count > 0 && tsli_finding_of(s->found->format)->joins_any_files;
}

/* Whether the glob matches just one set, and would match any of its shards that are missing. */
static tsl_status matches_whole_set(const survey *s, bool *matches, tsl_error *err)
{
    *matches = false;
    for (size_t i = 0; i < s->count; i++) {
        if (!in_same_set(s->found, &s->found[i]))
            return TSL_SUCCESS;
    }
    tsli_found whole;
    tsl_status status = take_first(s, &whole, err);
    if (status != TSL_SUCCESS)
        return status;
    *matches = whole.set_size > 0;
    for (size_t i = 0; i < whole.set_size; i++) {
        tsli_file_rest(whole.set[i]);
        *matches &= is_wanted(s, tsli_path_name(tsli_file_path(whole.set[i])));
    }
    return TSL_SUCCESS;
}

tsl_status tsli_survey_glob(tsli_search *search, const char *glob, tsli_found *out, tsl_error *err)
{
    survey s = {.search = search, .subject = glob, .neighbour = glob, .glob = tsli_path_name(glob)};
    tsl_status status = gather(&s, err);
    if (status != TSL_SUCCESS)
        return status;
    if (!can_join_all(&s))
        return choose(&s, out, err);
    bool is_whole_set;
    status = matches_whole_set(&s, &is_whole_set, err);
    if (status != TSL_SUCCESS)
        return status;
    if (is_whole_set)
        return choose(&s, out, err);

    tsli_file **set = tsli_arena_items(&search->arena, s.count, sizeof(tsli_file *));
    if (!set)
        return tsli_no_memory(err);
    for (size_t i = 0; i < s.count; i++)
        set[i] = s.found[i].file;
    *out = (tsli_found){.format = s.found->format, .path = glob, .set = set, .set_size = s.count};
    return TSL_SUCCESS;
}

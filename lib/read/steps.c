/* The steps of a training folder.
 *
 * Names say which entries form a series (step_names.c), and the formats say which of those are
 * checkpoints. That takes a look inside each, so no more are judged than the question needs. */
#include "read/steps.h"

#include <errno.h>
#include <stdio.h>

#include "base/checked.h"
#include "base/memory.h"
#include "base/text.h"
#include "format/shard_name.h"
#include "io/path.h"
#include "read/step_names.h"

/* A series of other things, such as plots, is given up after this many of the highest. */
enum { MOST_TRIED = 16 };

struct tsl_steps {
    tsli_arena arena;
    struct numbered_path {
        int64_t number;
        const char *path;
    } * items;
    size_t count;
};

typedef struct run {
    tsli_search *search;
    const char *subject; /* What the user named. */
    const char *folder;
    const char *glob; /* If set, only the names that match it count. */
    tsli_step *entries;
    size_t entry_count;
    tsli_step *steps; /* The series that was chosen among the entries, or NULL. */
    size_t count;
} run;

typedef struct verdict {
    enum { UNFINISHED, DAMAGED, UNREADABLE, CHECKPOINT } kind;
    const char *path;
    const tsli_file *file; /* Its main file, if it has one. */
    tsl_error cause;       /* Why it is unreadable. */
} verdict;

/* Gathering the entries */

static tsl_status add_entry(run *r, const char *name, tsli_step entry, tsl_error *err)
{
    tsli_arena *arena = &r->search->arena;
    if (r->glob && !tsli_glob_matches(r->glob, tsli_string_of(name)))
        return TSL_SUCCESS;
    const tsli_format *format;
    const tsli_role role = tsli_role_of(name, &format);
    if (*name == '.' || (role != TSLI_ROLE_NONE && role != TSLI_ROLE_MAIN) ||
        (!entry.listed_path && tsli_is_temporary_name(name)))
        return TSL_SUCCESS;
    if (role == TSLI_ROLE_MAIN && tsli_finding_of(format)->checkpoint_name &&
        !(name = tsli_finding_of(format)->checkpoint_name(arena, name)))
        return tsli_no_memory(err);

    tsli_shard_name shard;
    entry.path = tsli_path_join(arena, r->folder, name);
    entry.name = name;
    if (tsli_shard_name_split(name, &shard))
        entry.name =
            tsli_arena_printf(arena, "%.*s%s", (int)shard.base.size, shard.base.data, shard.ending);
    if (!entry.path || !entry.name)
        return tsli_no_memory(err);
    r->entries[r->entry_count++] = entry;
    return TSL_SUCCESS;
}

static int compare_names(const void *left, const void *right)
{
    const tsli_step *a = left;
    const tsli_step *b = right;
    const int order = strcmp(a->name, b->name);
    return order != 0 ? order : strcmp(a->path, b->path);
}

/* One checkpoint may have several files, and be listed as well. */
static void fold_entries(run *r)
{
    qsort(r->entries, r->entry_count, sizeof *r->entries, compare_names);
    size_t kept = 0;
    for (size_t i = 0; i < r->entry_count; i++) {
        const tsli_step *next = &r->entries[i];
        if (kept == 0 || strcmp(r->entries[kept - 1].name, next->name) != 0) {
            r->entries[kept++] = *next;
            continue;
        }
        tsli_step *same = &r->entries[kept - 1];
        if (next->listed_path && !same->is_current)
            *same = *next;
    }
    r->entry_count = kept;
}

static tsl_status ask_for_lists(const run *r, tsli_listed_step **listed, size_t *count,
                                tsl_error *err)
{
    const tsli_format *format;
    *count = 0;
    for (size_t i = 0; *count == 0 && (format = tsli_format_at(i)); i++) {
        const tsli_finding *finding = tsli_finding_of(format);
        const tsl_status status =
            finding->list_steps ? finding->list_steps(r->search, r->folder, listed, count, err)
                                : TSL_SUCCESS;
        if (status != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

static tsl_status gather(run *r, const tsli_listed_step *listed, size_t listed_count,
                         tsl_error *err)
{
    const char **names = NULL;
    size_t count = 0;
    tsl_status status = tsli_search_list(r->search, r->folder, &names, &count, err);
    if (status != TSL_SUCCESS && (status != TSL_ERR_UNSUPPORTED || listed_count == 0))
        return status;
    r->entries = tsli_arena_items(&r->search->arena, listed_count + count + 1, sizeof *r->entries);
    if (!r->entries)
        return tsli_no_memory(err);
    for (size_t i = 0; i < listed_count; i++) {
        const tsli_step entry = {.listed_path = listed[i].path, .is_current = i == 0};
        if ((status = add_entry(r, listed[i].name, entry, err)) != TSL_SUCCESS)
            return status;
    }
    for (size_t i = 0; i < count; i++) {
        if ((status = add_entry(r, names[i], (tsli_step){0}, err)) != TSL_SUCCESS)
            return status;
    }
    fold_entries(r);
    return tsli_number_steps(&r->search->arena, r->entries, r->entry_count, err);
}

/* Judging one entry */

/* A folder in which no checkpoint was found is damaged if a file in it is named as one. */
static tsl_status judge_remains(tsli_search *trial, verdict *out, tsl_error *err)
{
    const char **names = NULL;
    size_t count = 0;
    const tsl_status status = tsli_search_list(trial, out->path, &names, &count, err);
    out->kind = UNFINISHED;
    for (size_t i = 0; i < count; i++) {
        const tsli_format *named = tsli_format_by_extension(names[i]);
        const tsli_format *knower;
        if (named && !named->is_easily_mistaken &&
            tsli_role_of(names[i], &knower) == TSLI_ROLE_NONE)
            out->kind = DAMAGED;
    }
    return tsli_is_transient(status) ? status : TSL_SUCCESS;
}

static tsl_status judge_found(tsli_search *trial, const tsli_found *found, verdict *out,
                              tsl_error *err)
{
    const tsli_finding *finding = tsli_finding_of(found->format);
    tsli_identified what = {.match = TSLI_MATCH_FULL};
    /* A set's index is written last, so until then its folder leads to a lone shard. */
    const tsli_format *knower;
    bool is_unfinished = tsli_role_of(tsli_path_name(found->path), &knower) == TSLI_ROLE_SHARD;
    tsl_status status = TSL_SUCCESS;
    out->file = found->file;
    if (found->file) {
        status = tsli_identify(found->file, &what, err);
        tsli_file_rest(found->file);
    }
    if (status == TSL_SUCCESS && finding->is_unfinished)
        status = finding->is_unfinished(trial, found, &is_unfinished, err);
    if (is_unfinished)
        out->kind = UNFINISHED;
    else
        out->kind = what.match == TSLI_MATCH_FULL ? CHECKPOINT : DAMAGED;
    return status;
}

static tsl_status judge_path(const run *r, const char *path, verdict *out, tsl_error *err)
{
    tsli_search trial = {.reader = r->search->reader, .find = r->search->find, .is_in_step = true};
    tsli_listener *listener = &trial.reader->settings.listener;
    const tsl_note_fn on_note = listener->on_note;
    tsli_found found;
    tsl_error *cause = &out->cause;
    *out = (verdict){.path = path};
    listener->on_note = NULL;
    tsl_status status = trial.find(&trial, path, &found, cause);
    if (status == TSL_SUCCESS)
        status = judge_found(&trial, &found, out, cause);
    else if (status == TSL_ERR_NOT_FOUND)
        status = judge_remains(&trial, out, cause);
    listener->on_note = on_note;
    tsli_arena_clear(&trial.arena);

    if (status == TSL_ERR_NO_MEMORY || status == TSL_ERR_CANCELLED)
        return tsli_error_forward(err, cause);
    if (status == TSL_ERR_CONFLICT)
        out->kind = CHECKPOINT; /* It holds several files, and opening it says which. */
    else if (status != TSL_SUCCESS)
        out->kind = status == TSL_ERR_IO ? UNREADABLE : DAMAGED;
    return TSL_SUCCESS;
}

/* As when the folder itself is opened, a listed path wins unless the folder has been moved. */
static tsl_status judge(const run *r, const tsli_step *step, verdict *out, tsl_error *err)
{
    if (step->listed_path && strcmp(step->listed_path, step->path) != 0) {
        const tsl_status status = judge_path(r, step->listed_path, out, err);
        if (status != TSL_SUCCESS ||
            (out->kind != UNFINISHED && !(out->file && tsli_file_errno(out->file) != 0)))
            return status;
    }
    return judge_path(r, step->path, out, err);
}

/* Choosing the series */

/* Gives a member that is certainly a checkpoint, or NULL. Fails if it cannot tell. */
static tsl_status find_checkpoint(const run *r, const tsli_step *steps, size_t count,
                                  const tsli_step **out, tsl_error *err)
{
    tsl_status doubt = TSL_SUCCESS;
    *out = NULL;
    for (size_t tried = 1; !*out && tried <= TSLI_MIN(count, MOST_TRIED); tried++) {
        verdict judged;
        const tsl_status status = judge(r, &steps[count - tried], &judged, err);
        if (status != TSL_SUCCESS)
            return status;
        if (judged.kind == CHECKPOINT)
            *out = &steps[count - tried];
        if (judged.kind == UNREADABLE)
            doubt = tsli_error_forward(err, &judged.cause);
    }
    return *out ? TSL_SUCCESS : doubt;
}

static bool choose_current_series(run *r)
{
    tsli_step *const end = r->entries + r->entry_count;
    size_t length;
    for (tsli_step *first = r->entries; first < end; first += length) {
        length = tsli_series_length(first, end);
        for (size_t i = 0; first->number >= 0 && i < length; i++) {
            if (first[i].is_current) {
                r->steps = first;
                r->count = length;
                return true;
            }
        }
    }
    return false;
}

/* Chooses among the series that are plainly of steps, or else among the rest. There may be none. */
static tsl_status choose_series(run *r, bool is_of_steps, tsl_error *err)
{
    tsli_step *const end = r->entries + r->entry_count;
    const tsli_step *chosen = NULL;
    size_t length;
    for (tsli_step *first = r->entries; first < end; first += length) {
        length = tsli_series_length(first, end);
        if (first->number < 0 || tsli_series_is_of_steps(first, length) != is_of_steps)
            continue;
        const tsli_step *member;
        const tsl_status status = find_checkpoint(r, first, length, &member, err);
        if (status != TSL_SUCCESS)
            return status;
        if (!member)
            continue;
        if (chosen)
            return tsli_fail(err, TSL_ERR_CONFLICT,
                             "%s has steps of several series, such as %s and %s; name one "
                             "checkpoint, or " TSLI_HINT_STEP
                             " with a glob that matches one series",
                             r->subject, chosen->name, member->name);
        const tsli_step *restart = tsli_series_find_restart(first, length);
        if (restart)
            return tsli_fail(err, TSL_ERR_CONFLICT,
                             "in %s, the steps start again between %s and %s; name one "
                             "checkpoint, or " TSLI_HINT_STEP " with a glob that matches one epoch",
                             r->subject, restart[1].name, restart->name);
        chosen = member;
        r->steps = first;
        r->count = length;
    }
    return TSL_SUCCESS;
}

/* Sets the folder, and the glob if the subject ends in one. */
static tsl_status split_subject(run *r, tsl_error *err)
{
    if (!*r->subject)
        return tsli_fail(err, TSL_ERR_NOT_FOUND, "the path of the training folder is empty");
    tsli_file *file;
    const tsl_status status = tsli_search_open(r->search, r->subject, &file, err);
    if (status != TSL_SUCCESS)
        return status;
    r->folder = r->subject;
    if (tsli_file_errno(file) == 0 && !tsli_file_is_remote(file))
        return tsli_fail(err, TSL_ERR_NOT_FOUND, "%s has no steps: it is a file, not a folder",
                         r->subject);
    if (tsli_file_errno(file) != ENOENT || !strpbrk(tsli_path_name(r->subject), "*?["))
        return TSL_SUCCESS;
    r->glob = tsli_path_name(r->subject);
    r->folder = tsli_path_folder(&r->search->arena, r->subject);
    return r->folder ? TSL_SUCCESS : tsli_no_memory(err);
}

static tsl_status refuse_none(const run *r, tsl_error *err)
{
    return tsli_fail(err, TSL_ERR_NOT_FOUND,
                     "%s has no steps: no finished checkpoint there has a number in its name",
                     r->subject);
}

/* For a caller who says that there are steps, so that any series of checkpoints will do. */
static tsl_status find_series(run *r, tsl_error *err)
{
    tsli_listed_step *listed = NULL;
    size_t count;
    tsl_status status;
    if ((status = split_subject(r, err)) != TSL_SUCCESS ||
        (status = ask_for_lists(r, &listed, &count, err)) != TSL_SUCCESS)
        return status;
    status = gather(r, listed, count, err);
    if (status == TSL_ERR_NOT_FOUND)
        return tsli_fail(err, status, "%s has no steps: it is not a folder", r->subject);
    if (status != TSL_SUCCESS || choose_current_series(r))
        return status;
    if ((status = choose_series(r, true, err)) != TSL_SUCCESS ||
        (!r->steps && (status = choose_series(r, false, err)) != TSL_SUCCESS))
        return status;
    return r->steps ? TSL_SUCCESS : refuse_none(r, err);
}

/* Judges the members that have the number of `first`. Two finished ones are an error. */
static tsl_status judge_number(const run *r, const tsli_step *first, verdict *out, tsl_error *err)
{
    const tsli_step *finished = NULL;
    *out = (verdict){.kind = UNFINISHED};
    for (const tsli_step *step = first; step < r->steps + r->count && step->number == first->number;
         step++) {
        verdict judged;
        const tsl_status status = judge(r, step, &judged, err);
        if (status != TSL_SUCCESS)
            return status;
        if (judged.kind == UNFINISHED)
            continue;
        if (finished)
            return tsli_fail(err, TSL_ERR_CONFLICT,
                             "in %s, %s and %s are both step %" PRId64 "; name one of them",
                             r->subject, finished->name, step->name, step->number);
        finished = step;
        *out = judged;
    }
    return TSL_SUCCESS;
}

static bool repeats_number(const run *r, size_t index)
{
    return index > 0 && r->steps[index - 1].number == r->steps[index].number;
}

static void note_unfinished(const run *r, const tsli_step *step)
{
    tsli_note(&r->search->reader->settings.listener, "in %s, %s is %s", r->subject, step->name,
              step->listed_path ? "listed, but is not there" : "not a finished step");
}

/* Listing */

static tsl_status list_finished(const run *r, tsl_steps *list, tsl_error *err)
{
    list->items = tsli_arena_items(&list->arena, r->count, sizeof *list->items);
    if (!list->items)
        return tsli_no_memory(err);
    for (size_t i = 0; i < r->count; i++) {
        if (repeats_number(r, i))
            continue;
        verdict judged;
        const tsl_status status = judge_number(r, &r->steps[i], &judged, err);
        if (status != TSL_SUCCESS)
            return status;
        if (judged.kind == UNFINISHED) {
            note_unfinished(r, &r->steps[i]);
            continue;
        }
        const char *path = tsli_arena_text(&list->arena, tsli_string_of(judged.path));
        if (!path)
            return tsli_no_memory(err);
        list->items[list->count++] = (struct numbered_path){r->steps[i].number, path};
    }
    return list->count > 0 ? TSL_SUCCESS : refuse_none(r, err);
}

tsl_status tsli_steps_list(tsli_search *search, const char *folder, tsl_steps **out, tsl_error *err)
{
    run r = {.search = search, .subject = folder};
    tsl_status status = find_series(&r, err);
    if (status != TSL_SUCCESS)
        return status;
    tsl_steps *list = tsli_alloc_items(1, sizeof *list);
    status = list ? list_finished(&r, list, err) : tsli_no_memory(err);
    if (status == TSL_SUCCESS)
        *out = list;
    else
        tsl_steps_free(list);
    return status;
}

size_t tsl_steps_count(const tsl_steps *steps)
{
    return steps ? steps->count : 0;
}

const char *tsl_steps_at(const tsl_steps *steps, size_t index, int64_t *number)
{
    if (index >= tsl_steps_count(steps))
        return NULL;
    if (number)
        *number = steps->items[index].number;
    return steps->items[index].path;
}

void tsl_steps_free(tsl_steps *steps)
{
    if (!steps)
        return;
    tsli_arena_clear(&steps->arena);
    free(steps);
}

/* Choosing one */

/* Of a long list, the first, the last, and those around `wanted`. */
static tsli_phrase numbers_phrase(const tsl_steps *list, int64_t wanted)
{
    enum { MOST_WHOLE = 16, EACH_SIDE = 3 };
    size_t place = 0;
    while (place < list->count && list->items[place].number < wanted)
        place++;
    tsli_phrase phrase = {""};
    size_t used = 0;
    bool was_shown = true;
    for (size_t i = 0; i < list->count; i++) {
        const bool is_shown = list->count <= MOST_WHOLE || i == 0 || i + 1 == list->count ||
                              (i + EACH_SIDE >= place && i < place + EACH_SIDE);
        if (is_shown)
            used += (size_t)snprintf(phrase.text + used, sizeof phrase.text - used, "%s%s%" PRId64,
                                     i > 0 ? ", " : "", was_shown ? "" : "..., ",
                                     list->items[i].number);
        was_shown = is_shown;
    }
    return phrase;
}

static tsl_status refuse_absent(const run *r, int64_t number, tsl_error *err)
{
    tsl_steps list = {0};
    tsl_status status = list_finished(r, &list, err);
    if (status == TSL_SUCCESS)
        status = tsli_fail(err, TSL_ERR_NOT_FOUND, "%s has no step %" PRId64 "; it has %s",
                           r->subject, number, numbers_phrase(&list, number).text);
    tsli_arena_clear(&list.arena);
    return status;
}

static tsl_status find_judged(const run *r, const verdict *judged, tsli_found *out, tsl_error *err)
{
    r->search->is_in_step = true;
    return r->search->find(r->search, judged->path, out, err);
}

tsl_status tsli_steps_find(tsli_search *search, const char *folder, int64_t number, tsli_found *out,
                           tsl_error *err)
{
    run r = {.search = search, .subject = folder};
    tsl_status status = find_series(&r, err);
    if (status != TSL_SUCCESS)
        return status;
    size_t i = 0;
    while (i < r.count && r.steps[i].number != number)
        i++;
    verdict judged = {.kind = UNFINISHED};
    if (i < r.count && (status = judge_number(&r, &r.steps[i], &judged, err)) != TSL_SUCCESS)
        return status;
    if (judged.kind == UNFINISHED)
        return refuse_absent(&r, number, err);
    return find_judged(&r, &judged, out, err);
}

/* A `best` or `final` beside the steps may be what was meant, unless it links to the latest. */
static tsl_status check_only_steps(const run *r, const verdict *latest, tsl_error *err)
{
    for (const tsli_step *entry = r->entries; entry < r->entries + r->entry_count; entry++) {
        if (entry >= r->steps && entry < r->steps + r->count)
            continue;
        verdict other;
        const tsl_status status = judge(r, entry, &other, err);
        if (status != TSL_SUCCESS)
            return status;
        if (other.kind != CHECKPOINT ||
            (other.file && latest->file && tsli_file_compare(other.file, latest->file) == 0))
            continue;
        return tsli_fail(err, TSL_ERR_CONFLICT,
                         "%s has steps up to %s, and also %s; name one of them, or " TSLI_HINT_STEP,
                         r->subject, tsli_path_name(latest->path), entry->name);
    }
    return TSL_SUCCESS;
}

tsl_status tsli_steps_find_latest(tsli_search *search, const char *folder, tsli_found *out,
                                  tsl_error *err)
{
    run r = {.search = search, .subject = folder, .folder = folder};
    tsl_status status = gather(&r, NULL, 0, err);
    if (status != TSL_SUCCESS)
        return tsli_is_transient(status) ? status : TSL_SUCCESS;
    if ((status = choose_series(&r, true, err)) != TSL_SUCCESS)
        return status;
    for (size_t i = r.count; i-- > 0;) {
        if (repeats_number(&r, i))
            continue;
        verdict judged;
        if ((status = judge_number(&r, &r.steps[i], &judged, err)) != TSL_SUCCESS)
            return status;
        if (judged.kind == UNFINISHED) {
            note_unfinished(&r, &r.steps[i]);
            continue;
        }
        if ((status = check_only_steps(&r, &judged, err)) != TSL_SUCCESS)
            return status;
        tsli_note(&search->reader->settings.listener, "using %s, the latest step in %s",
                  tsli_path_name(judged.path), folder);
        return find_judged(&r, &judged, out, err);
    }
    return TSL_SUCCESS;
}

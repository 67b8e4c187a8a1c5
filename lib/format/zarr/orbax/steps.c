/* Choosing among the steps of a manager, which are folders named N or PREFIX_N. */
#include "format/zarr/orbax/steps.h"

#include <stdlib.h>

#include "base/checked.h"
#include "base/text.h"
#include "format/zarr/document.h"
#include "format/zarr/orbax/folder.h"
#include "io/path.h"

/* A folder of numbered things that are not Orbax's is given up after this many of the highest. */
enum { MOST_TRIED = 16 };

typedef struct step {
    const char *name;
    tsl_string prefix;
    uint64_t number;
} step;

typedef enum step_state { NOT_A_STEP, UNFINISHED, FINISHED } step_state;

static bool parse_name(const char *name, step *out)
{
    enum { MOST_DIGITS = 19 };
    const char *underscore = strrchr(name, '_');
    const char *digits = underscore ? underscore + 1 : name;
    const size_t count = strspn(digits, "0123456789");
    if (count == 0 || count > MOST_DIGITS || digits[count] || tsli_orbax_is_temporary(name))
        return false;
    *out = (step){name, {name, (size_t)(digits - name)}, strtoull(digits, NULL, 10)};
    return true;
}

static int compare_latest_first(const void *left, const void *right)
{
    const step *a = left;
    const step *b = right;
    return a->number != b->number ? TSLI_COMPARE(b->number, a->number) : strcmp(a->name, b->name);
}

/* Gives what is named as a step is, the latest first. A folder that cannot be listed has none. */
static tsl_status list_steps(tsli_search *search, const char *folder, step **steps, size_t *count,
                             tsl_error *err)
{
    const char **names;
    size_t name_count;
    *count = 0;
    const tsl_status status = tsli_search_list(search, folder, &names, &name_count, err);
    if (status != TSL_SUCCESS)
        return tsli_is_transient(status) ? status : TSL_SUCCESS;
    if (!(*steps = tsli_arena_items(&search->arena, name_count + 1, sizeof **steps)))
        return tsli_no_memory(err);
    for (size_t i = 0; i < name_count; i++)
        *count += parse_name(names[i], &(*steps)[*count]);
    qsort(*steps, *count, sizeof **steps, compare_latest_first);
    return TSL_SUCCESS;
}

/*
 * On a disk, a step gets its name once it is finished. An object store cannot rename, so there a
 * step is written in place, and is given a time of commit and a marker at the end.
 */
static tsl_status judge_marked(tsli_search *search, const tsli_orbax_folder *folder,
                               step_state *out, tsl_error *err)
{
    *out = FINISHED;
    if (tsli_orbax_has(folder, TSLI_ORBAX_COMMIT))
        return TSL_SUCCESS;
    const tsli_document *description;
    const tsl_status status =
        tsli_document_load(folder->files[TSLI_ORBAX_STEP], &search->arena, &description, err);
    if (status == TSL_SUCCESS && tsli_document_get(description, "init_timestamp_nsecs") &&
        !tsli_document_get(description, "commit_timestamp_nsecs"))
        *out = UNFINISHED;
    return status;
}

static tsl_status judge(tsli_search *search, const char *path, step_state *out, tsl_error *err)
{
    tsli_pool *pool = search->reader->pool;
    tsli_orbax_folder folder;
    *out = NOT_A_STEP;
    tsl_status status = tsli_orbax_look(pool, path, &search->arena, &folder, err);
    if (status != TSL_SUCCESS)
        return status;
    if (tsli_orbax_has(&folder, TSLI_ORBAX_STEP))
        return judge_marked(search, &folder, out, err);
    tsli_orbax_folder *items;
    size_t count;
    status = tsli_orbax_items(pool, &folder, &search->arena, &items, &count, err);
    if (count > 0)
        *out = FINISHED;
    return status;
}

tsl_status tsli_orbax_is_unfinished(tsli_search *search, const tsli_found *found, bool *out,
                                    tsl_error *err)
{
    step_state state;
    const tsl_status status = judge(search, found->path, &state, err);
    *out = status == TSL_SUCCESS && state == UNFINISHED;
    return status;
}

/* Numbers say which is later only within one series. */
static tsl_status check_no_rival(tsli_search *search, const char *folder, const step *chosen,
                                 const step *end, tsl_error *err)
{
    int tried = 0;
    for (const step *other = chosen + 1; other < end && tried < MOST_TRIED; other++) {
        if (other->number != chosen->number && tsli_string_equal(other->prefix, chosen->prefix))
            continue;
        tried++;
        step_state state;
        const tsl_status status =
            judge(search, tsli_path_join(&search->arena, folder, other->name), &state, err);
        if (status != TSL_SUCCESS)
            return status;
        if (state == FINISHED)
            return tsli_fail(err, TSL_ERR_CONFLICT,
                             "%s has steps of several series, such as %s and %s; name one of them",
                             folder, chosen->name, other->name);
    }
    return TSL_SUCCESS;
}

tsl_status tsli_orbax_choose_step(tsli_search *search, const char *folder, const char **out,
                                  tsl_error *err)
{
    step *steps = NULL;
    size_t count;
    *out = NULL;
    tsl_status status = list_steps(search, folder, &steps, &count, err);
    if (status != TSL_SUCCESS)
        return status;
    for (size_t i = 0; i < TSLI_MIN(count, MOST_TRIED); i++) {
        const char *path = tsli_path_join(&search->arena, folder, steps[i].name);
        step_state state;
        status = judge(search, path, &state, err);
        if (status != TSL_SUCCESS)
            return status;
        if (state != FINISHED)
            continue;
        if (i > 0)
            tsli_note(&search->reader->settings.listener,
                      "in %s, %s is not a finished step; using %s", folder, steps->name,
                      steps[i].name);
        *out = path;
        return check_no_rival(search, folder, &steps[i], steps + count, err);
    }
    return TSL_SUCCESS;
}

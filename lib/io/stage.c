#include "io/stage.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/checked.h"
#include "base/memory.h"
#include "base/text.h"
#include "io/path.h"

typedef struct tsli_new_folder {
    struct tsli_new_folder *outer;
    const char *path;
} new_folder;

static tsl_status sync_folder(const tsli_stage *stage, const char *folder, tsl_error *err)
{
    if (!stage->sync)
        return TSL_SUCCESS;
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC, 0);
    /* EINVAL comes from file systems that have nothing to sync for a folder. */
    int code = fd < 0 || (fsync(fd) != 0 && errno != EINVAL) ? errno : 0;
    if (fd >= 0)
        close(fd);
    return code ? tsli_fail_errno(err, TSL_ERR_IO, code, "sync the folder", folder) : TSL_SUCCESS;
}

static tsl_status make_folder(tsli_stage *stage, tsl_string path, tsl_error *err)
{
    new_folder *made = tsli_arena_alloc(&stage->arena, sizeof *made);
    const char *folder = tsli_arena_text(&stage->arena, path);
    const char *parent = folder ? tsli_path_folder(&stage->arena, folder) : NULL;
    if (!made || !parent)
        return tsli_no_memory(err);
    if (access(folder, F_OK) == 0)
        return TSL_SUCCESS;
    /* Workers that share an output race to create its folder. */
    if (mkdir(folder, 0777) != 0)
        return errno == EEXIST
                   ? TSL_SUCCESS
                   : tsli_fail_errno(err, TSL_ERR_IO, errno, "create the folder", folder);
    *made = (new_folder){stage->new_folders, folder};
    stage->new_folders = made;
    return sync_folder(stage, parent, err);
}

static tsl_status make_folders(tsli_stage *stage, tsl_error *err)
{
    tsl_status status = TSL_SUCCESS;
    for (size_t end = 1; status == TSL_SUCCESS && stage->path[end - 1]; end++) {
        if (stage->path[end] == '/')
            status = make_folder(stage, (tsl_string){stage->path, end}, err);
    }
    return status;
}

tsl_status tsli_stage_new(const char *path, bool sync, tsli_stage **out, tsl_error *err)
{
    *out = NULL;
    tsli_stage *stage = tsli_alloc_items(1, sizeof *stage);
    if (!stage)
        return tsli_no_memory(err);
    stage->sync = sync;
    stage->mode = DEFFILEMODE;
    stage->path = tsli_arena_text(&stage->arena, tsli_string_of(path));
    stage->folder = tsli_path_folder(&stage->arena, path);

    tsl_status status;
    if (!stage->path || !stage->folder)
        status = tsli_no_memory(err);
    else if (getentropy(&stage->token, sizeof stage->token) != 0)
        status = tsli_fail_errno(err, TSL_ERR_IO, errno, "name a temporary file for", path);
    else
        status = make_folders(stage, err);
    if (status == TSL_SUCCESS)
        *out = stage;
    else
        tsli_stage_free(stage);
    return status;
}

void tsli_stage_free(tsli_stage *stage)
{
    if (!stage)
        return;
    for (size_t i = 0; i < TSLI_OPEN_SINKS; i++) {
        if (stage->slots[i].sink)
            close(stage->slots[i].fd);
        free(stage->slots[i].run);
    }
    for (const tsli_sink *sink = stage->newest; sink; sink = sink->older) {
        if (sink->created && !sink->published && !sink->home)
            unlink(sink->path);
    }
    for (const tsli_sink *sink = stage->pending; sink; sink = sink->pending_before) {
        if (sink->home)
            (void)rename(sink->path, sink->home);
    }
    for (const new_folder *folder = stage->new_folders; folder; folder = folder->outer)
        rmdir(folder->path); /* One that holds the output stays. */
    tsli_arena_clear(&stage->arena);
    free(stage);
}

/* The name is hidden and unlike the output's, so that no pattern for shards matches it. */
static tsl_status name_sink(tsli_stage *stage, tsli_sink **out, tsl_error *err)
{
    tsli_sink *sink = tsli_arena_alloc(&stage->arena, sizeof *sink);
    const char *path = tsli_arena_printf(&stage->arena, "%s/.tensorslice-%016" PRIx64 "-%zu.tmp",
                                         stage->folder, stage->token, stage->sink_count++);
    if (!sink || !path)
        return tsli_no_memory(err);
    *sink = (tsli_sink){.stage = stage, .older = stage->newest, .path = path};
    *out = stage->newest = sink;
    return TSL_SUCCESS;
}

tsl_status tsli_stage_add(tsli_stage *stage, tsli_sink **out, tsl_error *err)
{
    tsl_status status = name_sink(stage, out, err);
    return status == TSL_SUCCESS ? tsli_sink_create(*out, err) : status;
}

tsl_status tsli_stage_link(tsli_stage *stage, const char *path, tsli_sink **out, tsl_error *err)
{
    tsl_status status = name_sink(stage, out, err);
    if (status != TSL_SUCCESS)
        return status;
    /* A link to a relative symbolic link would dangle in another folder. */
    if (linkat(AT_FDCWD, path, AT_FDCWD, (*out)->path, AT_SYMLINK_FOLLOW) != 0) {
        int code = errno;
        bool impossible =
            code == EXDEV || code == EPERM || code == EMLINK || code == ENOTSUP || code == ENOSYS;
        status = impossible ? TSL_ERR_UNSUPPORTED : TSL_ERR_IO;
        return tsli_fail_errno(err, status, code, "make a hard link to", path);
    }
    (*out)->created = (*out)->closed = (*out)->foreign = true;
    return TSL_SUCCESS;
}

static tsl_status copy_sink(tsli_sink *from, tsli_sink *to, tsl_error *err)
{
    tsli_buffer chunk = {0};
    tsl_status status = tsli_buffer_resize(&chunk, TSLI_MIB, err);
    while (status == TSL_SUCCESS && to->size < from->size) {
        size_t size = (size_t)TSLI_MIN(chunk.size, from->size - to->size);
        status = tsli_sink_read_at(from, to->size, chunk.data, size, err);
        if (status == TSL_SUCCESS)
            status = tsli_sink_append(to, chunk.data, size, err);
    }
    tsli_buffer_clear(&chunk);
    return status == TSL_SUCCESS ? tsli_sink_close(to, err) : status;
}

tsl_status tsli_stage_duplicate(tsli_stage *stage, tsli_sink *sink, tsli_sink **out, tsl_error *err)
{
    tsl_status status = tsli_stage_link(stage, sink->path, out, err);
    if (status == TSL_SUCCESS) {
        (*out)->size = sink->size;
        (*out)->foreign = sink->foreign;
    }
    /* The size of a foreign file is unknown, so it cannot be copied. */
    if (status != TSL_ERR_UNSUPPORTED || sink->foreign)
        return status;
    status = tsli_stage_add(stage, out, err);
    return status == TSL_SUCCESS ? copy_sink(sink, *out, err) : status;
}

void tsli_stage_ask_first(tsli_stage *stage, const tsli_progress *progress)
{
    stage->unasked = progress;
}

static tsl_status move_file(tsli_stage *stage, const char *from, const char *to, const char *named,
                            tsl_error *err)
{
    const tsli_progress *work = stage->unasked;
    stage->unasked = NULL;
    if (work && work->total > 0 && work->listener.on_progress &&
        !work->listener.on_progress(work->listener.user, work->total, work->total))
        return tsli_fail(err, TSL_ERR_CANCELLED, "cancelled");
    return rename(from, to) == 0 ? TSL_SUCCESS
                                 : tsli_fail_errno(err, TSL_ERR_IO, errno, "write", named);
}

tsl_status tsli_stage_place(tsli_stage *stage, tsli_sink *sink, const char *path, tsl_error *err)
{
    const char *kept = tsli_arena_text(&stage->arena, tsli_string_of(path));
    tsl_status status = kept ? tsli_sink_close(sink, err) : tsli_no_memory(err);
    if (status == TSL_SUCCESS)
        status = move_file(stage, sink->path, path, path, err);
    if (status != TSL_SUCCESS)
        return status;
    /* Renaming one link of a file over another leaves both. */
    if (sink->foreign)
        unlink(sink->path);
    sink->path = kept;
    sink->pending_before = stage->pending;
    stage->pending = sink;
    return TSL_SUCCESS;
}

tsl_status tsli_stage_withdraw(tsli_stage *stage, const char *path, tsl_error *err)
{
    tsli_sink *sink;
    const char *home = tsli_arena_text(&stage->arena, tsli_string_of(path));
    tsl_status status = home ? name_sink(stage, &sink, err) : tsli_no_memory(err);
    if (status == TSL_SUCCESS)
        status = move_file(stage, path, sink->path, path, err);
    if (status != TSL_SUCCESS)
        return status;
    sink->created = true;
    sink->home = home;
    sink->pending_before = stage->pending;
    stage->pending = sink;
    return TSL_SUCCESS;
}

void tsli_stage_keep(tsli_stage *stage)
{
    for (; stage->pending; stage->pending = stage->pending->pending_before) {
        stage->pending->published = !stage->pending->home;
        stage->pending->home = NULL;
    }
}

tsl_status tsli_stage_publish(tsli_stage *stage, tsli_sink *sink, const char *path, tsl_error *err)
{
    tsl_status status = tsli_stage_place(stage, sink, path, err);
    if (status == TSL_SUCCESS)
        tsli_stage_keep(stage);
    return status;
}

tsl_status tsli_stage_remove(tsli_stage *stage, const char *path, tsl_error *err)
{
    (void)stage;
    if (unlink(path) != 0 && errno != ENOENT)
        return tsli_fail_errno(err, TSL_ERR_IO, errno, "remove", path);
    return TSL_SUCCESS;
}

tsl_status tsli_stage_barrier(tsli_stage *stage, tsl_error *err)
{
    return sync_folder(stage, stage->folder, err);
}

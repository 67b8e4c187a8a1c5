/*
 * Transposing a tensor that is larger than the memory budget, in time that follows its size.
 *
 * A band of the result's rows takes a few bytes from every row of the source, and the larger the
 * tensor, the fewer. So the source is instead read once, in its own order, which also lets its
 * checksums be compared as usual. It is read in slabs of half the budget, and each is transposed
 * and spilled, that is, written to a scratch file. A band then takes one long run of bytes from
 * each slab. Both steps use all threads.
 *
 * The scratch file is skipped if each window takes long runs of the source anyway, or if there is
 * no room for it. Windows are then filled from the source, through a buffer if its rows are long.
 */
#include "feed/transpose.h"

#include <string.h>
#include <unistd.h>

#include "base/checked.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "catalog/ranges.h"
#include "io/spill.h"
#include "slice/band_walk.h"

enum {
    LONG_RUN_BYTES = 4 * TSLI_KIB, /* Copying this much costs about as much as a system call. */
    CACHED_BYTES = 256 * TSLI_KIB, /* This much stays in a core's cache between two copies. */
    MOST_PASSES = 3,               /* Going over the source this often is as cheap as a spill. */
    MOST_GAP_BYTES = TSLI_KIB,
    LONG_ROW_BYTES = 4 * TSLI_KIB,
    CACHE_LINE_BYTES = 64
};

/*
 * Slabs are counted in items of the announced axes, not in positions, so that only what is wanted
 * is spilled. They lie in the file one after another, each row-major.
 */
typedef struct transposing_feed {
    tsli_feed base;
    tsli_transposing how;
    tsli_scan *scan;
    tsli_feed *direct; /* NULL once the values are spilled. */
    int64_t unread;    /* Elements that were announced, less those that have been filled. */
    int file;
    atomic_bool has_no_room;
    tsli_buffer boxes;  /* `rank` extents for each slab. */
    tsli_buffer starts; /* Its offset in the file, as a uint64_t. */
    size_t slab_count;
    tsli_buffer rows; /* Of the source, on their way to a window. */
    tsli_axis axes[];
} transposing_feed;

static tsl_extent part_of(int64_t count, size_t index, size_t parts)
{
    tsl_extent part;
    tsl_extent_part(count, (int64_t)index, (int64_t)parts, &part, NULL);
    return part;
}

/* Writing the slabs */

typedef struct slab {
    transposing_feed *feed;
    tsli_window values; /* As they were read, in the source's order. */
    uint64_t start;
    int axis; /* Tasks each take a part of this one, the first that has several items. */
    size_t task_count;
} slab;

/* Transposes a part of the slab, and writes it while it is still in the cache. */
static tsl_status write_part(void *context, size_t index, tsl_error *err)
{
    const slab *job = context;
    const int rank = job->feed->how.rank;
    const size_t width = job->feed->how.width;
    const tsli_layout *whole = &job->values.to;
    const tsl_extent part = part_of(whole->axes[job->axis].count, index, job->task_count);
    const int64_t item_size = tsli_axes_count(rank - job->axis - 1, whole->axes + job->axis + 1);
    uint64_t offset = job->start + (uint64_t)(part.start * item_size) * width;

    /* A layout's axes can be cut into bands just as positions can. */
    tsli_layout mine = *whole;
    tsli_layout from = *whole;
    tsli_layout to;
    tsli_band_walk bands;
    mine.axes[job->axis] = tsli_axis_part(&whole->axes[job->axis], part.start, part.length);
    tsli_band_walk_start(&bands, rank, mine.axes);
    char *room = malloc(CACHED_BYTES + TSLI_PLACING_BYTES);
    tsl_status status = room ? TSL_SUCCESS : tsli_no_memory(err);
    while (status == TSL_SUCCESS && !bands.done) {
        /* The kernel takes a write in larger pages, and so faster, if it starts at a round offset.
         */
        const int64_t most = (int64_t)TSLI_MAX((CACHED_BYTES - offset % CACHED_BYTES) / width, 1);
        const size_t size = (size_t)tsli_band_walk_next(&bands, most, from.axes, NULL) * width;
        tsli_layout_packed(tsli_place_buffer(room, offset), width, rank, from.axes, &to);
        tsli_layout_copy(&to, &from, width);
        status = tsli_scratch_write(job->feed->file, offset, to.data, size, err);
        offset += size;
    }
    if (status == TSL_ERR_IO)
        job->feed->has_no_room = true;
    free(room);
    return status;
}

static tsl_status write_slab(slab *job, uint64_t bytes, tsl_error *err)
{
    const int threads = job->feed->scan->threads;
    const tsli_axis *axes = job->values.axes;
    for (job->axis = 0; job->axis < job->feed->how.rank - 1 && axes[job->axis].count == 1;)
        job->axis++;
    job->task_count =
        (size_t)TSLI_MIN((int64_t)tsli_task_count(threads, bytes), axes[job->axis].count);
    return tsli_run_tasks(threads, bytes, job->task_count, write_part, job, err);
}

/* Starts to cut `axes` into bands in the source's order. `ordered` must outlive the walk. */
static void start_bands(const tsli_transposing *how, const tsli_axis *axes, tsli_axis *ordered,
                        tsli_band_walk *bands)
{
    for (int place = 0; place < how->rank; place++)
        ordered[place] = axes[how->order[place]];
    tsli_band_walk_start(bands, how->rank, ordered);
}

/* Makes the window that puts such a band in `room`, still in the source's order. */
static void window_of_band(const tsli_transposing *how, const tsli_axis *band, void *room,
                           tsli_window *out)
{
    tsli_layout packed;
    tsli_layout_packed(room, how->width, how->rank, band, &packed);
    out->to.data = room;
    out->to.rank = how->rank;
    for (int place = 0; place < how->rank; place++) {
        out->axes[how->order[place]] = band[place];
        out->to.axes[how->order[place]] = packed.axes[place];
    }
}

/* Records the slab that such a band makes, and sets the window that reads it. */
static tsl_status add_slab(slab *job, const tsli_axis *band, const int64_t *first, void *room,
                           tsl_error *err)
{
    transposing_feed *self = job->feed;
    const int rank = self->how.rank;
    tsl_extent box[TSL_MAX_RANK];
    window_of_band(&self->how, band, room, &job->values);
    for (int place = 0; place < rank; place++)
        box[self->how.order[place]] = (tsl_extent){first[place], band[place].count, true};
    self->slab_count++;
    tsl_status status = tsli_buffer_append(&self->boxes, box, (size_t)rank * sizeof *box, err);
    if (status != TSL_SUCCESS)
        return status;
    return tsli_buffer_append(&self->starts, &job->start, sizeof job->start, err);
}

/* The most elements that fit `bytes` and make a power of two of rows, so that offsets are round. */
static int64_t slab_elements(const transposing_feed *self, uint64_t bytes)
{
    const int64_t most = (int64_t)(bytes / self->how.width);
    int64_t count =
        tsli_axes_count(self->how.rank, self->axes) / self->axes[self->how.order[0]].count;
    while (count <= most / 2)
        count *= 2;
    return TSLI_MIN(count, most);
}

static tsl_status write_slabs(transposing_feed *self, tsli_feed *source, tsl_error *err)
{
    const size_t width = self->how.width;
    const uint64_t slab_bytes = TSLI_MAX(self->scan->memory_budget / 2, CACHED_BYTES);
    const int64_t most = slab_elements(self, slab_bytes);
    tsli_axis ordered[TSL_MAX_RANK];
    tsli_band_walk bands;
    start_bands(&self->how, self->axes, ordered, &bands);
    slab job = {.feed = self};
    void *room = tsli_alloc_values(slab_bytes + TSLI_PLACING_BYTES);
    if (!room)
        return tsli_no_memory(err);
    tsl_status status = TSL_SUCCESS;
    while (!bands.done) {
        tsli_axis band[TSL_MAX_RANK];
        int64_t first[TSL_MAX_RANK];
        const int64_t count = tsli_band_walk_next(&bands, most, band, first);
        status = add_slab(&job, band, first, tsli_place_buffer(room, 0), err);
        if (status != TSL_SUCCESS)
            goto done;
        status = tsli_feed_fill(source, &job.values, NULL, err);
        if (status != TSL_SUCCESS)
            goto done;
        status = write_slab(&job, (uint64_t)count * width, err);
        if (status != TSL_SUCCESS)
            goto done;
        job.start += (uint64_t)count * width;
    }
    status = tsli_feed_finish(source, err);
done:
    free(room);
    return status;
}

static void close_file(transposing_feed *self)
{
    if (self->file >= 0)
        close(self->file);
    self->file = -1;
}

/* Spills through a feed of its own, so that the direct one can go on if there is no room. */
static tsl_status spill(transposing_feed *self, tsl_error *err)
{
    const uint64_t bytes = (uint64_t)tsli_axes_count(self->how.rank, self->axes) * self->how.width;
    tsl_error failure;
    tsli_feed *source = NULL;
    tsl_status status = tsli_scratch_open(&self->file, &failure);
    self->has_no_room =
        status == TSL_ERR_IO || (status == TSL_SUCCESS && !tsli_scratch_reserve(self->file, bytes));
    if (status != TSL_SUCCESS || self->has_no_room)
        goto done;
    status = self->how.open(self->how.context, self->axes, self->scan, &source, &failure);
    if (status != TSL_SUCCESS)
        goto done;
    status = write_slabs(self, source, &failure);
    if (status != TSL_SUCCESS)
        goto done;
    tsli_feed_free(self->direct);
    self->direct = NULL;
done:
    tsli_feed_free(source);
    if (self->direct)
        close_file(self);
    return status == TSL_SUCCESS || self->has_no_room ? TSL_SUCCESS
                                                      : tsli_error_forward(err, &failure);
}

/* Reading them back */

typedef struct gathering {
    const transposing_feed *feed;
    tsli_window items; /* The window, with items of the announced axes in place of positions. */
    size_t task_count;
} gathering;

typedef struct slab_reader {
    const transposing_feed *feed;
    uint64_t start;
    tsli_buffer room;
} slab_reader;

static tsl_status read_range(void *context, const tsli_range *range, tsl_error *err)
{
    slab_reader *reader = context;
    const uint64_t offset = reader->start + (uint64_t)range->offset;
    const size_t size = (size_t)range->size;
    if (range->target)
        return tsli_scratch_read(reader->feed->file, offset, range->target, size, err);
    tsl_status status = tsli_buffer_resize(&reader->room, size + TSLI_PLACING_BYTES, err);
    if (status != TSL_SUCCESS)
        return status;
    void *bytes = tsli_place_buffer(reader->room.data, offset);
    status = tsli_scratch_read(reader->feed->file, offset, bytes, size, err);
    if (status == TSL_SUCCESS)
        tsli_range_copy(range, bytes, reader->feed->how.width);
    return status;
}

static tsl_status read_slab(slab_reader *reader, size_t number, const tsli_window *items,
                            tsl_error *err)
{
    const transposing_feed *self = reader->feed;
    const int rank = self->how.rank;
    const tsl_extent *box =
        (const tsl_extent *)(const void *)self->boxes.data + number * (size_t)rank;
    tsli_window part;
    if (!tsli_window_clip(items, box, &part))
        return TSL_SUCCESS;
    for (int axis = 0; axis < rank; axis++)
        part.axes[axis].start -= box[axis].start;
    int64_t shape[TSL_MAX_RANK];
    tsli_layout from;
    tsli_box_lengths(rank, box, shape);
    tsli_ranges_layout(rank, shape, part.axes, self->how.width, &from);
    memcpy(&reader->start, self->starts.data + number * sizeof reader->start, sizeof reader->start);
    const tsli_range_rules rules = {self->how.width, MOST_GAP_BYTES, CACHED_BYTES};
    return tsli_ranges_each(&part.to, &from, &rules, read_range, reader, err);
}

static tsl_status read_slabs(void *context, size_t index, tsl_error *err)
{
    const gathering *job = context;
    const tsl_extent part = part_of((int64_t)job->feed->slab_count, index, job->task_count);
    slab_reader reader = {.feed = job->feed};
    tsl_status status = TSL_SUCCESS;
    for (int64_t k = 0; status == TSL_SUCCESS && k < part.length; k++)
        status = read_slab(&reader, (size_t)(part.start + k), &job->items, err);
    tsli_buffer_clear(&reader.room);
    return status;
}

/* Finds which items of `announced` the positions `wanted` are. False if memory runs out. */
static bool find_items(const tsli_axis *announced, const tsli_axis *wanted, tsli_arena *tables,
                       tsli_axis *out)
{
    const int64_t count = wanted->count;
    const int64_t first = tsli_axis_count_below(announced, tsli_axis_at(wanted, 0));
    const int64_t last = tsli_axis_count_below(announced, tsli_axis_at(wanted, count - 1));
    *out = tsli_axis_run(first, count);
    if (last - first == count - 1)
        return true;
    int64_t *table = tsli_arena_items(tables, (size_t)count, sizeof *table);
    for (int64_t k = 0; table && k < count; k++)
        table[k] = tsli_axis_count_below(announced, tsli_axis_at(wanted, k));
    *out = (tsli_axis){count, 0, 1, table};
    return table != NULL;
}

static tsl_status read_spilled(const transposing_feed *self, const tsli_window *window,
                               tsl_error *err)
{
    const int threads = self->scan->threads;
    const uint64_t bytes =
        (uint64_t)tsli_axes_count(self->how.rank, window->axes) * self->how.width;
    gathering job = {.feed = self,
                     .task_count = TSLI_MIN(tsli_task_count(threads, bytes), self->slab_count)};
    tsli_arena tables = {0};
    bool has_items = true;
    tsli_window_assign(&job.items, window);
    for (int axis = 0; has_items && axis < self->how.rank; axis++)
        has_items =
            find_items(&self->axes[axis], &window->axes[axis], &tables, &job.items.axes[axis]);
    tsl_status status = has_items
                            ? tsli_run_tasks(threads, bytes, job.task_count, read_slabs, &job, err)
                            : tsli_no_memory(err);
    tsli_arena_clear(&tables);
    return status;
}

/* Without the scratch file */

/*
 * A read that takes only a row or two of the source puts each value on another cache line of the
 * window, which is ten times as slow as transposing many rows together.
 */
static bool reads_few_rows(const transposing_feed *self, const tsli_window *window)
{
    const int last = self->how.order[self->how.rank - 1];
    const int64_t width = (int64_t)self->how.width;
    return self->axes[last].count > LONG_ROW_BYTES / width &&
           llabs(window->to.axes[last].step) >= CACHE_LINE_BYTES &&
           tsli_axes_count(self->how.rank, window->axes) >= CACHED_BYTES / width;
}

typedef struct flipping {
    tsli_window part; /* Of the caller's window. */
    tsli_window rows; /* The same positions, as they were read. */
    int axis;         /* Tasks each take a part of this one. */
    size_t width;
    size_t task_count;
} flipping;

static tsl_status flip_part(void *context, size_t index, tsl_error *err)
{
    (void)err;
    const flipping *job = context;
    tsli_layout to = job->part.to;
    tsli_layout from = job->rows.to;
    const tsl_extent part = part_of(to.axes[job->axis].count, index, job->task_count);
    to.axes[job->axis] = tsli_axis_part(&to.axes[job->axis], part.start, part.length);
    from.axes[job->axis] = tsli_axis_part(&from.axes[job->axis], part.start, part.length);
    tsli_layout_copy(&to, &from, job->width);
    return TSL_SUCCESS;
}

static tsl_status fill_through_buffer(transposing_feed *self, const tsli_window *window,
                                      tsl_error *err)
{
    const tsli_transposing *how = &self->how;
    const int threads = self->scan->threads;
    const uint64_t most_bytes = TSLI_MAX(self->scan->memory_budget / 8, CACHED_BYTES);
    flipping job = {.axis = how->order[how->rank - 1], .width = how->width};
    tsli_axis ordered[TSL_MAX_RANK];
    tsli_band_walk bands;
    start_bands(how, window->axes, ordered, &bands);
    tsl_status status = TSL_SUCCESS;
    while (status == TSL_SUCCESS && !bands.done) {
        tsli_axis band[TSL_MAX_RANK];
        int64_t first[TSL_MAX_RANK];
        const int64_t count =
            tsli_band_walk_next(&bands, (int64_t)(most_bytes / how->width), band, first);
        const uint64_t bytes = (uint64_t)count * how->width;
        status = tsli_buffer_resize(&self->rows, bytes + TSLI_PLACING_BYTES, err);
        if (status != TSL_SUCCESS)
            return status;
        window_of_band(how, band, tsli_place_buffer(self->rows.data, 0), &job.rows);
        status = tsli_feed_fill(self->direct, &job.rows, NULL, err);
        if (status != TSL_SUCCESS)
            return status;
        tsli_window_assign(&job.part, window);
        for (int place = 0; place < how->rank; place++)
            tsli_window_narrow(&job.part, how->order[place], first[place], band[place].count);
        job.task_count = (size_t)TSLI_MIN((int64_t)tsli_task_count(threads, bytes),
                                          job.part.axes[job.axis].count);
        status = tsli_run_tasks(threads, bytes, job.task_count, flip_part, &job, err);
    }
    return status;
}

/* The feed */

/* Whether a window takes many short runs of the source, and many more such windows will follow. */
static bool is_worth_spilling(const transposing_feed *self, const tsli_window *window)
{
    const int64_t width = (int64_t)self->how.width;
    const int64_t count = tsli_axes_count(self->how.rank, window->axes);
    int64_t run = 1;
    for (int place = self->how.rank - 1; place >= 0; place--) {
        const int axis = self->how.order[place];
        run *= window->axes[axis].count;
        if (window->axes[axis].count < self->axes[axis].count)
            break;
    }
    return run < count && run < LONG_RUN_BYTES / width && self->unread / MOST_PASSES > count &&
           self->unread >= CACHED_BYTES / width;
}

static tsl_status fill(tsli_feed *feed, const tsli_window *window, tsli_arena *strings,
                       tsl_error *err)
{
    transposing_feed *self = (transposing_feed *)feed;
    if (self->direct && !self->has_no_room && is_worth_spilling(self, window)) {
        tsl_status status = spill(self, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    if (!self->direct)
        return read_spilled(self, window, err);
    self->unread -= TSLI_MIN(self->unread, tsli_axes_count(self->how.rank, window->axes));
    if (reads_few_rows(self, window))
        return fill_through_buffer(self, window, err);
    return tsli_feed_fill(self->direct, window, strings, err);
}

static tsl_status finish(tsli_feed *feed, tsl_error *err)
{
    transposing_feed *self = (transposing_feed *)feed;
    return self->direct ? tsli_feed_finish(self->direct, err) : TSL_SUCCESS;
}

static void free_feed(tsli_feed *feed)
{
    transposing_feed *self = (transposing_feed *)feed;
    tsli_feed_free(self->direct);
    close_file(self);
    tsli_buffer_clear(&self->boxes);
    tsli_buffer_clear(&self->starts);
    tsli_buffer_clear(&self->rows);
    free(self);
}

tsl_status tsli_transposing_feed_open(const tsli_transposing *how, const tsli_axis *axes,
                                      tsli_scan *scan, tsli_feed **out, tsl_error *err)
{
    static const tsli_feed_ops ops = {fill, finish, free_feed};
    const size_t axes_size = (size_t)how->rank * sizeof *axes;
    transposing_feed *self = malloc(sizeof *self + axes_size);
    if (!self)
        return tsli_feed_opened(NULL, tsli_no_memory(err), out);
    *self = (transposing_feed){.base = {&ops},
                               .how = *how,
                               .scan = scan,
                               .unread = tsli_axes_count(how->rank, axes),
                               .file = -1};
    memcpy(self->axes, axes, axes_size);
    scan->wants_large_bands = true;
    tsl_status status = how->open(how->context, self->axes, scan, &self->direct, err);
    return tsli_feed_opened(&self->base, status, out);
}

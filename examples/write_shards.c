/*
 * Workers each write their rows of one matrix, and then one process joins the parts with no copy.
 *
 *     write_shards PREFIX
 *
 * The workers are threads here. They share only the folder, so they could as well be MPI ranks.
 */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include <tensorslice/tensorslice.h>

enum { WORKERS = 3, ROWS = 1000, COLUMNS = 16 };

typedef struct worker {
    int index;
    char prefix[4096];
    tsl_status status;
    tsl_error err;
} worker;

static const tsl_write_options replacing = {.struct_size = sizeof replacing, .replace = true};

/* Row by row, so the worker never holds its whole slice. */
static tsl_status append_rows(tsl_writer_piece *piece, tsl_extent rows, tsl_error *err)
{
    tsl_status status = TSL_SUCCESS;
    for (int64_t row = rows.start; status == TSL_SUCCESS && row < rows.start + rows.length; row++) {
        float values[COLUMNS];
        for (int column = 0; column < COLUMNS; column++)
            values[column] = (float)(row * COLUMNS + column);
        status = tsl_writer_append(piece, (tsl_span){TSL_DTYPE_FLOAT32, values, COLUMNS}, err);
    }
    return status;
}

static void *write_part(void *argument)
{
    worker *self = argument;
    const tsl_string name = {"embedding", strlen("embedding")};
    const int64_t shape[] = {ROWS, COLUMNS};
    tsl_extent box[2] = {{0}}; /* A zeroed extent is the whole axis. */
    tsl_writer *writer = NULL;
    tsl_writer_piece *piece = NULL;
    tsl_error *err = &self->err;

    tsl_status status = tsl_extent_part(ROWS, self->index, WORKERS, &box[0], err);
    if (status == TSL_SUCCESS)
        status = tsl_writer_open(self->prefix, &replacing, &writer, err);
    if (status == TSL_SUCCESS)
        status = tsl_writer_declare(writer, name, TSL_DTYPE_FLOAT32, 2, shape, box, &piece, err);
    if (status == TSL_SUCCESS)
        status = append_rows(piece, box[0], err);
    if (status == TSL_SUCCESS)
        status = tsl_writer_commit(writer, err);
    tsl_writer_free(writer);
    self->status = status;
    return NULL;
}

static tsl_status join_parts(const worker *workers, const char *prefix, tsl_error *err)
{
    tsl_reader *parts[WORKERS] = {NULL};
    tsl_status status = TSL_SUCCESS;
    for (int i = 0; status == TSL_SUCCESS && i < WORKERS; i++)
        status = tsl_reader_open(workers[i].prefix, NULL, &parts[i], err);
    if (status == TSL_SUCCESS)
        status = tsl_link_merge((const tsl_reader *const *)parts, WORKERS, false, prefix,
                                &replacing, err);
    for (int i = 0; i < WORKERS; i++)
        tsl_reader_free(parts[i]);
    return status;
}

static int fail(const char *message)
{
    fprintf(stderr, "write_shards: %s\n", message);
    return 1;
}

int main(int argc, char **argv)
{
    static worker workers[WORKERS];
    pthread_t threads[WORKERS];
    if (argc != 2) {
        fputs("usage: write_shards PREFIX\n", stderr);
        return 2;
    }
    for (int i = 0; i < WORKERS; i++) {
        workers[i].index = i;
        snprintf(workers[i].prefix, sizeof workers[i].prefix, "%s.part-%d", argv[1], i);
        if (pthread_create(&threads[i], NULL, write_part, &workers[i]) != 0)
            return fail("cannot start a worker");
    }
    for (int i = 0; i < WORKERS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < WORKERS; i++) {
        if (workers[i].status != TSL_SUCCESS)
            return fail(workers[i].err.message);
    }

    tsl_error err;
    if (join_parts(workers, argv[1], &err) != TSL_SUCCESS)
        return fail(err.message);
    printf("joined %d parts as %s\n", WORKERS, argv[1]);
    return 0;
}

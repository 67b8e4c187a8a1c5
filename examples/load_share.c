/*
 * Loads one rank's part of a model into the program's own float32 buffers: some of the rows of
 * each matrix, and every smaller tensor whole. Only that part is read from the files.
 *
 *     cc load_share.c -o load_share $(pkg-config --cflags --libs tensorslice)
 *     for rank in 0 1 2 3; do ./load_share data $rank 4; done
 */
#include <stdio.h>
#include <stdlib.h>

#include <tensorslice/tensorslice.h>

static tsl_status prepare(const tsl_tensor *tensor, const tsl_slice *rows, tsl_request *request,
                          tsl_error *err)
{
    *request = (tsl_request){.struct_size = sizeof *request,
                             .tensor = tensor,
                             .slice = tsl_tensor_rank(tensor) >= 2 ? rows : NULL,
                             .dtype = TSL_DTYPE_FLOAT32,
                             .buffer_size = sizeof(float)};
    int rank;
    int64_t shape[TSL_MAX_RANK];
    tsl_status status = tsl_slice_shape(request->slice, tsl_tensor_rank(tensor),
                                        tsl_tensor_shape(tensor), &rank, shape, err);
    if (status != TSL_SUCCESS)
        return status;
    for (int axis = 0; axis < rank; axis++)
        request->buffer_size *= (size_t)shape[axis];
    request->buffer = malloc(request->buffer_size + 1);
    return request->buffer ? TSL_SUCCESS : TSL_ERR_NO_MEMORY;
}

static void describe(const tsl_request *request)
{
    const float *values = request->buffer;
    const size_t count = request->buffer_size / sizeof *values;
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    printf("%s: %zu values, sum %.4f\n", tsl_tensor_name(request->tensor).data, count, sum);
}

static tsl_status load(const tsl_reader *reader, const tsl_slice *rows, tsl_error *err)
{
    const size_t total = tsl_reader_tensor_count(reader);
    tsl_request *requests = calloc(total + 1, sizeof *requests);
    tsl_status status = requests ? TSL_SUCCESS : TSL_ERR_NO_MEMORY;
    size_t count = 0;
    for (size_t i = 0; i < total && status == TSL_SUCCESS; i++) {
        const tsl_tensor *tensor = tsl_reader_tensor(reader, i);
        if (tsl_dtype_kind(tsl_tensor_dtype(tensor)) == TSL_KIND_FLOAT)
            status = prepare(tensor, rows, &requests[count++], err);
    }
    if (status == TSL_SUCCESS)
        status = tsl_reader_read_batch(reader, requests, count, err);
    for (size_t i = 0; i < count; i++) {
        if (status == TSL_SUCCESS)
            describe(&requests[i]);
        free(requests[i].buffer);
    }
    free(requests);
    return status;
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fprintf(stderr, "usage: %s CHECKPOINT RANK RANKS\n", argv[0]);
        return 2;
    }
    const tsl_selector part = {.kind = TSL_SELECT_PART,
                               .start = strtol(argv[2], NULL, 10),
                               .count = strtol(argv[3], NULL, 10)};
    tsl_reader *reader = NULL;
    tsl_slice *rows = NULL;
    tsl_error err = {.message = "out of memory"};

    tsl_status status = tsl_reader_open(argv[1], NULL, &reader, &err);
    if (status == TSL_SUCCESS)
        status = tsl_slice_new(&part, 1, &rows, &err);
    if (status == TSL_SUCCESS)
        status = load(reader, rows, &err);
    if (status != TSL_SUCCESS)
        fprintf(stderr, "%s\n", err.message);

    tsl_slice_free(rows);
    tsl_reader_free(reader);
    return status == TSL_SUCCESS ? 0 : 1;
}

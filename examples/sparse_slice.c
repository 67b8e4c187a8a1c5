/* Slices a sparse matrix of a billion rows and columns, and prints the entries that remain. */
#include <inttypes.h>
#include <stdio.h>

#include <tensorslice/tensorslice.h>

static void print_entries(const tsl_array *indices, const tsl_array *values)
{
    const int64_t *index = tsl_array_data(indices);
    const float *value = tsl_array_data(values);
    for (int64_t i = 0; i < tsl_array_size(values); i++)
        printf("(%" PRId64 ", %" PRId64 ") = %g\n", index[2 * i], index[2 * i + 1], value[i]);
}

int main(void)
{
    const int64_t shape[] = {1000000000, 1000000000};
    const int64_t places[3][2] = {{0, 5}, {7, 7}, {500000000, 999999999}};
    const float weights[3] = {0.5F, 1.5F, 2.5F};
    tsl_array *matrix = NULL, *view = NULL, *indices = NULL, *values = NULL;
    tsl_slice *slice = NULL;
    tsl_error err;

    /* Success is 0, so the first call that fails ends the chain. */
    bool failed = tsl_sparse_new(2, shape, (tsl_span){TSL_DTYPE_INT64, places, 6},
                                 (tsl_span){TSL_DTYPE_FLOAT32, weights, 3}, NULL, &matrix, &err) ||
                  tsl_slice_parse("::2, ::-1", &slice, &err) ||
                  tsl_array_view(matrix, slice, &view, &err) ||
                  tsl_sparse_entries(view, &indices, &values, &err);
    if (failed)
        fprintf(stderr, "%s\n", err.message);
    else
        print_entries(indices, values);

    tsl_array_free(indices);
    tsl_array_free(values);
    tsl_array_free(view);
    tsl_array_free(matrix);
    tsl_slice_free(slice);
    return failed;
}

/* Takes a view of a C array, writes through it, and prints it. */
#include <stdio.h>

#include <tensorslice/tensorslice.h>

static bool print_row(void *user, const int64_t *index, tsl_array *row)
{
    (void)user, (void)index;
    float value;
    for (int64_t i = 0; tsl_array_get(row, &i, 1, &value, NULL) == TSL_SUCCESS; i++)
        printf("%4g", value);
    return putchar('\n') != EOF;
}

int main(void)
{
    float values[3][4] = {{0, 1, 2, 3}, {4, 5, 6, 7}, {8, 9, 10, 11}};
    tsl_array *matrix = NULL, *view = NULL;
    tsl_slice *slice = NULL;
    tsl_error err;

    /* Success is 0, so the first call that fails ends the chain. */
    bool failed = tsl_array_wrap(TSL_DTYPE_FLOAT32, 2, (int64_t[]){3, 4}, values, sizeof values,
                                 NULL, NULL, &matrix, &err) ||
                  tsl_slice_parse("::-1, [0, -1]", &slice, &err) ||
                  tsl_array_view(matrix, slice, &view, &err) ||
                  tsl_array_set(view, (int64_t[]){0, 1}, 2, &(float){99}, &err) ||
                  tsl_array_each_subarray(view, 0, print_row, NULL, &err);
    if (failed)
        fprintf(stderr, "%s\n", err.message);
    else
        printf("values[2][3] is now %g\n", values[2][3]);

    tsl_array_free(view);
    tsl_array_free(matrix);
    tsl_slice_free(slice);
    return failed;
}

/*
 * Prints a slice of a tensor, a row to a line.
 *
 *     cc read_slice.c -o read_slice $(pkg-config --cflags --libs tensorslice)
 *     ./read_slice data embedding '62:66, :4'
 */
#include <stdio.h>

#include <tensorslice/tensorslice.h>

static bool print_element(void *array, const int64_t *index, const void *value)
{
    const int last = tsl_array_rank(array) - 1;
    const bool ends_row = last < 0 || index[last] + 1 == tsl_array_shape(array)[last];
    char text[256];
    tsl_value_format(tsl_array_dtype(array), value, text, sizeof text);
    return printf("%s%c", text, ends_row ? '\n' : ' ') > 0;
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fprintf(stderr, "usage: %s CHECKPOINT TENSOR INDEX\n", argv[0]);
        return 2;
    }
    tsl_reader *reader = NULL;
    tsl_slice *slice = NULL;
    tsl_array *array = NULL;
    tsl_error err;

    tsl_status status = tsl_reader_open(argv[1], NULL, &reader, &err);
    if (status == TSL_SUCCESS)
        status = tsl_slice_parse(argv[3], &slice, &err);
    if (status == TSL_SUCCESS)
        status = tsl_reader_read(reader, argv[2], slice, &array, &err);
    if (status == TSL_SUCCESS)
        status = tsl_array_each(array, print_element, array, &err);
    if (status != TSL_SUCCESS)
        fprintf(stderr, "%s\n", err.message);

    tsl_array_free(array);
    tsl_slice_free(slice);
    tsl_reader_free(reader);
    return status == TSL_SUCCESS ? 0 : 1;
}

/* Runs the cases that NumPy and TensorFlow recorded, a JSON object a line, on the public API.
 *
 * Usage: run_vectors FOLDER, which holds a NAME.jsonl for each of the suites below. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tensorslice/tensorslice.h>

#include "vectors/tree.h"

static tsl_error why;

/* What the current case has made. */
static tsl_array *arrays[64];
static size_t array_count;

static _Noreturn void give_up(const char *problem, const char *subject)
{
    fprintf(stderr, "run_vectors: %s %s\n", problem, subject);
    exit(2);
}

/* For calls that set a case up, whose failure must not pass for an expected one. */
static void must(tsl_status status)
{
    if (status != TSL_SUCCESS)
        give_up("cannot set up a case:", why.message);
}

static tsl_array **slot(void)
{
    if (array_count == sizeof arrays / sizeof *arrays)
        give_up("a case makes too many", "arrays");
    return &arrays[array_count++];
}

static const tree *member(const tree *object, const char *key)
{
    const tree *found = tree_member(object, key);
    if (!found)
        give_up("a case lacks", key);
    return found;
}

static bool flag(const tree *object, const char *key)
{
    const tree *found = tree_member(object, key);
    return found && found->text[0] == '1';
}

static void store_value(const tree *item, tsl_dtype dtype, void *out)
{
    if (dtype == TSL_DTYPE_STRING) {
        *(tsl_string *)out = (tsl_string){item->text, item->size};
        return;
    }
    double real = strtod(item->text, NULL);
    int64_t integer = strtoll(item->text, NULL, 10);
    tsl_span value = tsl_dtype_kind(dtype) == TSL_KIND_FLOAT
                         ? (tsl_span){TSL_DTYPE_FLOAT64, &real, 1}
                         : (tsl_span){TSL_DTYPE_INT64, &integer, 1};
    must(tsl_span_cast(value, dtype, out, NULL, &why));
}

/* Flattens `depth` levels of lists into `out`, unless that is NULL. Returns the number of items. */
static size_t flatten(const tree *node, int depth, tsl_dtype dtype, char *out)
{
    if (depth == 0) {
        if (out)
            store_value(node, dtype, out);
        return 1;
    }
    size_t count = 0;
    for (const tree *item = node->first; item; item = item->next)
        count += flatten(item, depth - 1, dtype, out ? out + count * tsl_dtype_size(dtype) : NULL);
    return count;
}

static tsl_span span_of(const tree *node, int depth, tsl_dtype dtype)
{
    int64_t count = (int64_t)flatten(node, depth, dtype, NULL);
    tsl_array **room = slot();
    must(tsl_array_new(dtype, 1, &count, room, &why));
    void *data = tsl_array_data(*room);
    return (tsl_span){dtype, data, flatten(node, depth, dtype, data)};
}

static tsl_span shape_of(const tree *object)
{
    return span_of(member(object, "shape"), 1, TSL_DTYPE_INT64);
}

static tsl_array *dense_of(const tree *object, tsl_dtype dtype)
{
    tsl_span shape = shape_of(object), values = span_of(member(object, "values"), 1, dtype);
    tsl_array **out = slot();
    must(tsl_array_from_span(values, (int)shape.size, shape.data, out, &why));
    return *out;
}

static tsl_status make_sparse(const tree *object, tsl_dtype dtype, const void *default_value,
                              tsl_array **out)
{
    tsl_span shape = shape_of(object);
    tsl_span indices = span_of(member(object, "indices"), 2, TSL_DTYPE_INT64);
    tsl_span values = span_of(member(object, "values"), 1, dtype);
    return tsl_sparse_new((int)shape.size, shape.data, indices, values, default_value, out, &why);
}

static tsl_status apply_indexes(const tree *indexes, tsl_array *array, tsl_array **out)
{
    tsl_status status = TSL_SUCCESS;
    for (const tree *index = indexes->first; index && status == TSL_SUCCESS; index = index->next) {
        tsl_slice *slice;
        tsl_array **view = slot();
        status = tsl_slice_parse(index->text, &slice, &why);
        if (status == TSL_SUCCESS)
            status = tsl_array_view(array, slice, view, &why);
        tsl_slice_free(slice);
        array = *view;
    }
    *out = array;
    return status;
}

static tsl_status run_indexing(const tree *test, tsl_array **result)
{
    tsl_span shape = shape_of(test);
    tsl_array **array = slot();
    must(tsl_array_new(TSL_DTYPE_INT64, (int)shape.size, shape.data, array, &why));
    int64_t *values = tsl_array_data(*array);
    for (int64_t i = 0; i < tsl_array_size(*array); i++)
        values[i] = i;
    return apply_indexes(member(test, "index"), *array, result);
}

static tsl_status run_sparse(const tree *test, tsl_array **result)
{
    const tree *input = member(test, "input");
    tsl_span default_value = span_of(member(input, "default"), 0, TSL_DTYPE_INT64);
    tsl_array **array = slot();
    must(make_sparse(input, TSL_DTYPE_INT64, default_value.data, array));
    return apply_indexes(member(test, "index"), *array, result);
}

static tsl_status run_reduce_join(const tree *test, tsl_array **result)
{
    const tree *axes = tree_member(test, "axes"), *separator = member(test, "separator");
    tsl_join_options options = {.struct_size = sizeof options,
                                .axes = axes ? span_of(axes, 1, TSL_DTYPE_INT32).data : NULL,
                                .axis_count = axes ? (int)axes->count : 0,
                                .keep_dims = flag(test, "keep_dims"),
                                .separator = {separator->text, separator->size}};
    tsl_array **out = slot();
    tsl_status status =
        tsl_reduce_join(dense_of(member(test, "input"), TSL_DTYPE_STRING), &options, out, &why);
    *result = *out;
    return status;
}

static tsl_status run_edit_distance(const tree *test, tsl_array **result)
{
    tsl_dtype dtype = tsl_dtype_from_name(member(test, "dtype")->text);
    tsl_edit_distance_options options = {sizeof options, .no_normalize = !flag(test, "normalize")};
    tsl_array **hypothesis = slot(), **truth = slot(), **out = slot();
    tsl_status status = make_sparse(member(test, "hypothesis"), dtype, NULL, hypothesis);
    if (status == TSL_SUCCESS)
        status = make_sparse(member(test, "truth"), dtype, NULL, truth);
    if (status == TSL_SUCCESS)
        status = tsl_edit_distance(*hypothesis, *truth, &options, out, &why);
    *result = *out;
    return status;
}

typedef struct suite {
    const char *name;
    tsl_status (*run)(const tree *test, tsl_array **result);
    tsl_dtype result_dtype;
} suite;

static const suite suites[] = {{"indexing", run_indexing, TSL_DTYPE_INT64},
                               {"sparse", run_sparse, TSL_DTYPE_INT64},
                               {"reduce_join", run_reduce_join, TSL_DTYPE_STRING},
                               {"edit_distance", run_edit_distance, TSL_DTYPE_FLOAT32}};

static tsl_array *expected_of(const suite *s, const tree *test)
{
    const tree *expected = member(test, "expected");
    if (!tree_member(expected, "indices"))
        return dense_of(expected, s->result_dtype);
    tsl_span default_value = span_of(member(member(test, "input"), "default"), 0, s->result_dtype);
    tsl_array **out = slot();
    must(make_sparse(expected, s->result_dtype, default_value.data, out));
    return *out;
}

/* Returns what is wrong, or NULL. */
static const char *judge(const suite *s, const tree *test)
{
    tsl_array *result = NULL;
    tsl_status status = s->run(test, &result);
    if (flag(test, "error"))
        return status == TSL_SUCCESS ? "it should have failed" : NULL;
    /* TensorFlow's results for malformed indices mean nothing. We sort them, or refuse them. */
    if (flag(test, "malformed"))
        return !status || status == TSL_ERR_RANGE || status == TSL_ERR_CONFLICT ? NULL
                                                                                : why.message;
    if (status != TSL_SUCCESS)
        return why.message;
    const tsl_array *expected = expected_of(s, test);
    bool equal;
    must(tsl_array_equal(result, expected, &equal, &why));
    return equal && tsl_array_is_sparse(result) == tsl_array_is_sparse(expected)
               ? NULL
               : "the result differs";
}

static bool run_line(const suite *s, const char *line, size_t size)
{
    tree *test = tree_parse(line, size);
    if (!test)
        give_up("malformed JSON:", line);
    const char *problem = judge(s, test);
    if (problem)
        printf("%s, case %s: %s\n", s->name, member(test, "id")->text, problem);
    for (; array_count > 0; arrays[array_count] = NULL)
        tsl_array_free(arrays[--array_count]);
    tree_free(test);
    return !problem;
}

static bool run_suite(const suite *s, const char *folder)
{
    char path[4096], *line = NULL;
    snprintf(path, sizeof path, "%s/%s.jsonl", folder, s->name);
    FILE *file = fopen(path, "r");
    if (!file)
        give_up("cannot open", path);
    size_t capacity = 0, cases = 0, passed = 0;
    for (ssize_t size; (size = getline(&line, &capacity, file)) > 0; cases++)
        passed += run_line(s, line, (size_t)size);
    free(line);
    fclose(file);
    printf("%s: %zu of %zu cases pass\n", s->name, passed, cases);
    return cases > 0 && passed == cases;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        give_up("usage:", "run_vectors FOLDER");
    bool passed = true;
    for (size_t i = 0; i < sizeof suites / sizeof *suites; i++)
        passed &= run_suite(&suites[i], argv[1]);
    return !passed;
}

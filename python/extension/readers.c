/* Making readers, by opening or by a transform, and asking what they hold. */
#include "extension.h"

#define READER "tensorslice.reader"

int to_reader(PyObject *capsule, void *reader)
{
    *(tsl_reader **)reader = PyCapsule_GetPointer(capsule, READER);
    return *(tsl_reader **)reader != NULL;
}

/* A call that is under way holds the capsule in its arguments, so this never runs beneath one. */
static void free_reader(PyObject *capsule)
{
    tsl_reader_free(PyCapsule_GetPointer(capsule, READER));
}

/* Takes a reader. If it is not wanted, because an exception has been raised, it is only freed. */
static PyObject *wrap_reader(tsl_reader *reader, bool is_wanted)
{
    PyObject *capsule = is_wanted ? PyCapsule_New(reader, READER, free_reader) : NULL;
    if (!capsule)
        tsl_reader_free(reader);
    return capsule;
}

static PyObject *end_with_reader(call *self, tsl_status status, tsl_reader *reader)
{
    return wrap_reader(reader, call_end(self, status));
}

FUNCTION(open_path)
{
    const char *path;
    int checksums, map, allow_gaps, variable_names;
    long long memory;
    PyObject *step;
    tsl_open_options options = {sizeof options, .on_note = on_note, .on_progress = on_progress};
    if (!PyArg_ParseTuple(args, "yiiLpppO", &path, &checksums, &options.threads, &memory, &map,
                          &allow_gaps, &variable_names, &step))
        return NULL;
    if (memory < 0)
        return PyErr_Format(PyExc_ValueError, "memory cannot be negative");
    const int64_t number = step == Py_None ? 0 : PyLong_AsLongLong(step);
    if (PyErr_Occurred())
        return NULL;
    options.step = step == Py_None ? NULL : &number;
    options.checksums = (tsl_checksums)checksums;
    options.memory_budget = (uint64_t)memory;
    options.map = map;
    options.variable_names = variable_names;
    options.allow_missing_files = allow_gaps;
    tsl_reader *reader = NULL;
    call self;
    call_begin(&self, Py_None);
    const tsl_status status = tsl_reader_open(path, &options, &reader, &self.err);
    return end_with_reader(&self, status, reader);
}

FUNCTION(list_steps)
{
    const char *folder;
    if (!PyArg_ParseTuple(args, "y", &folder))
        return NULL;
    const tsl_open_options options = {sizeof options, .on_note = on_note,
                                      .on_progress = on_progress};
    tsl_steps *steps = NULL;
    call self;
    call_begin(&self, Py_None);
    const tsl_status status = tsl_steps_list(folder, &options, &steps, &self.err);
    PyObject *list = call_end(&self, status) ? PyList_New(0) : NULL;
    const char *path;
    int64_t number;
    for (size_t i = 0; list && (path = tsl_steps_at(steps, i, &number)); i++) {
        if (!append_new(list, Py_BuildValue("Ly", (long long)number, path)))
            Py_CLEAR(list);
    }
    tsl_steps_free(steps);
    return list;
}

/* The rules are text or, if `is_path`, in a file. */
FUNCTION(apply_rules)
{
    tsl_reader *source, *result = NULL;
    const char *text;
    int is_path;
    if (!PyArg_ParseTuple(args, "O&yp", to_reader, &source, &text, &is_path))
        return NULL;
    tsl_rules *rules = NULL;
    call self;
    call_begin(&self, Py_None);
    tsl_status status = tsl_rules_new(&rules, &self.err);
    if (status != TSL_SUCCESS)
        goto done;
    status = is_path ? tsl_rules_load(rules, text, &self.err)
                     : tsl_rules_add(rules, (tsl_string){text, strlen(text)}, NULL, &self.err);
    if (status != TSL_SUCCESS)
        goto done;
    self.seeks_tensors = true;
    status = tsl_transform_rules(source, rules, NULL, NULL, &result, &self.err);
done:
    tsl_rules_free(rules);
    return end_with_reader(&self, status, result);
}

FUNCTION(drop_optimizer)
{
    tsl_reader *source, *result = NULL;
    if (!PyArg_ParseTuple(args, "O&", to_reader, &source))
        return NULL;
    call self;
    call_begin(&self, Py_None);
    const tsl_status status = tsl_transform_drop_optimizer(source, &result, &self.err);
    return end_with_reader(&self, status, result);
}

FUNCTION(deal_by_key)
{
    tsl_reader *source, *result = NULL;
    const char *table;
    Py_ssize_t count;
    PyObject *progress;
    if (!PyArg_ParseTuple(args, "O&ynO&", to_reader, &source, &table, &count, to_progress,
                          &progress))
        return NULL;
    call self;
    call_begin(&self, progress);
    self.seeks_tensors = true;
    const tsl_status status =
        tsl_transform_deal_by_key(source, table, (size_t)count, &result, &self.err);
    return end_with_reader(&self, status, result);
}

FUNCTION(set_metadata)
{
    tsl_reader *source, *result = NULL;
    const char *key, *value;
    Py_ssize_t key_size, value_size;
    if (!PyArg_ParseTuple(args, "O&s#s#", to_reader, &source, &key, &key_size, &value, &value_size))
        return NULL;
    call self;
    call_begin(&self, Py_None);
    const tsl_status status =
        tsl_transform_set_metadata(source, (tsl_string){key, (size_t)key_size},
                                   (tsl_string){value, (size_t)value_size}, &result, &self.err);
    return end_with_reader(&self, status, result);
}

/* The readers of a tuple, for PyMem_Free(). */
static const tsl_reader **readers_of(PyObject *tuple)
{
    const tsl_reader **readers = PyMem_Calloc((size_t)PyTuple_Size(tuple), sizeof(tsl_reader *));
    if (!readers) {
        PyErr_NoMemory();
        return NULL;
    }
    for (Py_ssize_t i = 0; i < PyTuple_Size(tuple); i++) {
        if (!to_reader(PyTuple_GetItem(tuple, i), &readers[i])) {
            PyMem_Free(readers);
            return NULL;
        }
    }
    return readers;
}

FUNCTION(pair_unnamed)
{
    PyObject *sources, *result = NULL;
    if (!PyArg_ParseTuple(args, "O!", &PyTuple_Type, &sources))
        return NULL;
    const Py_ssize_t count = PyTuple_Size(sources);
    tsl_reader **paired = PyMem_Calloc((size_t)count, sizeof(tsl_reader *));
    if (!paired)
        return PyErr_NoMemory();
    const tsl_reader **readers = readers_of(sources);
    if (readers) {
        call self;
        call_begin(&self, Py_None);
        if (call_end(&self, tsl_transform_pair_unnamed(readers, (size_t)count, paired, &self.err)))
            result = PyTuple_New(count);
    }
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *capsule = wrap_reader(paired[i], result != NULL);
        if (!capsule || PyTuple_SetItem(result, i, capsule) < 0)
            Py_CLEAR(result);
    }
    PyMem_Free(readers);
    PyMem_Free(paired);
    return result;
}

FUNCTION(merge)
{
    PyObject *sources, *rules, *tables, *progress;
    int on_conflict, order, allow_gaps;
    if (!PyArg_ParseTuple(args, "O!O!O!iipO&", &PyTuple_Type, &sources, &PyTuple_Type, &rules,
                          &PyTuple_Type, &tables, &on_conflict, &order, &allow_gaps, to_progress,
                          &progress))
        return NULL;
    const Py_ssize_t rule_count = PyTuple_Size(rules);
    tsl_concat_rule *concat = PyMem_Calloc((size_t)rule_count, sizeof *concat);
    const Py_ssize_t table_count = PyTuple_Size(tables);
    const char **by_key = PyMem_Calloc((size_t)table_count, sizeof *by_key);
    PyObject *result = concat && by_key ? NULL : PyErr_NoMemory();
    const tsl_reader **readers = concat && by_key ? readers_of(sources) : NULL;
    if (!readers)
        goto done;
    for (Py_ssize_t i = 0; i < table_count; i++) {
        if (!PyArg_Parse(PyTuple_GetItem(tables, i), "y", &by_key[i]))
            goto done;
    }
    for (Py_ssize_t i = 0; i < rule_count; i++) {
        if (!PyArg_ParseTuple(PyTuple_GetItem(rules, i), "yi", &concat[i].pattern, &concat[i].axis))
            goto done;
    }
    const tsl_merge_options options = {.struct_size = sizeof options,
                                       .on_conflict = (tsl_on_conflict)on_conflict,
                                       .allow_gaps = allow_gaps,
                                       .concat = concat,
                                       .concat_count = (size_t)rule_count,
                                       .order = (tsl_source_order)order,
                                       .by_key = by_key,
                                       .by_key_count = (size_t)table_count};
    const size_t count = (size_t)PyTuple_Size(sources);
    tsl_reader *merged = NULL;
    call self;
    call_begin(&self, progress);
    self.seeks_tensors = rule_count > 0 || table_count > 0;
    const tsl_status status = tsl_transform_merge(readers, count, &options, &merged, &self.err);
    result = end_with_reader(&self, status, merged);
done:
    PyMem_Free(readers);
    PyMem_Free(concat);
    PyMem_Free(by_key);
    return result;
}

/* The weights are the bytes of a double for each source, or None. */
FUNCTION(mean)
{
    PyObject *sources, *progress;
    const void *weights;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "O!z#O&", &PyTuple_Type, &sources, &weights, &size, to_progress,
                          &progress))
        return NULL;
    const size_t count = (size_t)PyTuple_Size(sources);
    if (weights && (size_t)size != count * sizeof(double))
        return PyErr_Format(PyExc_ValueError, "there must be one weight for each source");
    const tsl_reader **readers = readers_of(sources);
    if (!readers)
        return NULL;
    tsl_reader *result = NULL;
    call self;
    call_begin(&self, progress);
    const tsl_status status =
        weights ? tsl_transform_weighted_mean(readers, weights, count, &result, &self.err)
                : tsl_transform_mean(readers, count, &result, &self.err);
    PyObject *capsule = end_with_reader(&self, status, result);
    PyMem_Free(readers);
    return capsule;
}

FUNCTION(describe_reader)
{
    tsl_reader *reader;
    if (!PyArg_ParseTuple(args, "O&", to_reader, &reader))
        return NULL;
    return Py_BuildValue("syn", tsl_format_name(tsl_reader_format(reader)), tsl_reader_path(reader),
                         (Py_ssize_t)tsl_reader_tensor_count(reader));
}

FUNCTION(names)
{
    tsl_reader *reader;
    if (!PyArg_ParseTuple(args, "O&", to_reader, &reader))
        return NULL;
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < tsl_reader_tensor_count(reader); i++) {
        if (!append_new(list, from_name(tsl_tensor_name(tsl_reader_tensor(reader, i)))))
            Py_CLEAR(list);
    }
    return list;
}

FUNCTION(metadata)
{
    tsl_reader *reader;
    if (!PyArg_ParseTuple(args, "O&", to_reader, &reader))
        return NULL;
    PyObject *list = PyList_New(0);
    tsl_string key, value;
    for (size_t i = 0; list && tsl_reader_metadata(reader, i, &key, &value); i++) {
        if (!append_new(list, Py_BuildValue("NN", from_name(key), from_name(value))))
            Py_CLEAR(list);
    }
    return list;
}

const tsl_tensor *find_tensor(const tsl_reader *reader, const char *name, Py_ssize_t size)
{
    const tsl_tensor *tensor = tsl_reader_find(reader, (tsl_string){name, (size_t)size});
    if (tensor)
        return tensor;
    tsl_error err = {TSL_ERR_NOT_FOUND, "no tensor has that name, which holds a NUL"};
    if (strlen(name) == (size_t)size &&
        tsl_reader_lookup(reader, name, &tensor, &err) == TSL_SUCCESS)
        return tensor;
    raise_failure(&err, true);
    return NULL;
}

static const tsl_tensor *tensor_argument(PyObject *args)
{
    tsl_reader *reader;
    const char *name;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "O&y#", to_reader, &reader, &name, &size))
        return NULL;
    return find_tensor(reader, name, size);
}

FUNCTION(describe_tensor)
{
    const tsl_tensor *tensor = tensor_argument(args);
    if (!tensor)
        return NULL;
    return Py_BuildValue(
        "NsNKNzz", from_name(tsl_tensor_name(tensor)), tsl_dtype_name(tsl_tensor_dtype(tensor)),
        from_lengths(tsl_tensor_rank(tensor), tsl_tensor_shape(tensor)),
        (unsigned long long)tsl_tensor_bytes(tensor), PyBool_FromLong(tsl_tensor_is_sparse(tensor)),
        tsl_tensor_stored_type(tensor), tsl_tensor_why_unreadable(tensor));
}

FUNCTION(pieces)
{
    const tsl_tensor *tensor = tensor_argument(args);
    PyObject *list = tensor ? PyList_New(0) : NULL;
    for (size_t i = 0; list && i < tsl_tensor_piece_count(tensor); i++) {
        tsl_extent box[TSL_MAX_RANK];
        tsl_tensor_piece_box(tensor, i, box);
        if (!append_new(list, Py_BuildValue("Ny", from_box(tsl_tensor_rank(tensor), box),
                                            tsl_tensor_piece_file(tensor, i))))
            Py_CLEAR(list);
    }
    return list;
}

FUNCTION(escape)
{
    const char *data;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "y#", &data, &size))
        return NULL;
    const tsl_string text = {data, (size_t)size};
    const size_t capacity = tsl_text_escape(text, NULL, 0) + 1;
    char *escaped = PyMem_Malloc(capacity);
    if (!escaped)
        return PyErr_NoMemory();
    tsl_text_escape(text, escaped, capacity);
    PyObject *result = PyUnicode_FromString(escaped);
    PyMem_Free(escaped);
    return result;
}

PyMethodDef reader_functions[] = {
    ENTRY(open_path),
    ENTRY(list_steps),
    ENTRY(apply_rules),
    ENTRY(drop_optimizer),
    ENTRY(deal_by_key),
    ENTRY(set_metadata),
    ENTRY(pair_unnamed),
    ENTRY(merge),
    ENTRY(mean),
    ENTRY(describe_reader),
    ENTRY(names),
    ENTRY(metadata),
    ENTRY(describe_tensor),
    ENTRY(pieces),
    ENTRY(escape),
    {0},
};

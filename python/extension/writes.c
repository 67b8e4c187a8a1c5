/* Saving a reader, and writing arrays through a tsl_writer. */
#include "extension.h"

#define WRITER "tensorslice.writer"

/* Takes the members of WriteOptions in _write.py, in their order. */
static int to_write_options(PyObject *tuple, void *out)
{
    const char *format;
    long long max_shard_size;
    int layout, force, no_sync, compress, embed_checksums, write_state, skip_unsupported;
    if (!PyArg_ParseTuple(tuple, "zLipppppp", &format, &max_shard_size, &layout, &force, &no_sync,
                          &compress, &embed_checksums, &write_state, &skip_unsupported))
        return 0;
    if (format && !tsl_format_from_name(format)) {
        PyErr_Format(PyExc_ValueError, "there is no format '%s'", format);
        return 0;
    }
    if (max_shard_size < 0) {
        PyErr_SetString(PyExc_ValueError, "max_shard_size cannot be negative");
        return 0;
    }
    *(tsl_write_options *)out = (tsl_write_options){
        .struct_size = sizeof(tsl_write_options),
        .format = format ? tsl_format_from_name(format) : TSL_FORMAT_NONE,
        .max_shard_size = (uint64_t)max_shard_size,
        .sparse_layout = (tsl_sparse_layout)layout,
        .replace = force,
        .no_sync = no_sync,
        .compress = compress,
        .embed_checksums = embed_checksums,
        .write_state = write_state,
        .skip_unsupported = skip_unsupported,
        .on_note = on_note,
        .on_progress = on_progress,
    };
    return 1;
}

static PyObject *end_with_none(call *self, tsl_status status)
{
    return call_end(self, status) ? Py_NewRef(Py_None) : NULL;
}

FUNCTION(save)
{
    tsl_reader *reader;
    const char *path;
    tsl_write_options options;
    PyObject *progress;
    if (!PyArg_ParseTuple(args, "O&yO&O&", to_reader, &reader, &path, to_write_options, &options,
                          to_progress, &progress))
        return NULL;
    call self;
    call_begin(&self, progress);
    return end_with_none(&self, tsl_save(reader, path, &options, &self.err));
}

FUNCTION(save_ranks)
{
    tsl_reader *reader;
    Py_ssize_t count;
    const char *pattern;
    tsl_write_options options;
    PyObject *progress;
    if (!PyArg_ParseTuple(args, "O&nyO&O&", to_reader, &reader, &count, &pattern, to_write_options,
                          &options, to_progress, &progress))
        return NULL;
    call self;
    call_begin(&self, progress);
    return end_with_none(&self,
                         tsl_save_ranks(reader, pattern, (size_t)count, &options, &self.err));
}

/* A writer is used only within one tsl.save(), and so by one thread. Its capsule holds a pointer
 * to it, so that it can be freed at once after a failure, whatever a traceback keeps alive. */

static void free_writer(PyObject *capsule)
{
    tsl_writer **writer = PyCapsule_GetPointer(capsule, WRITER);
    tsl_writer_free(*writer);
    PyMem_Free(writer);
}

static int to_writer(PyObject *capsule, void *writer)
{
    *(tsl_writer ***)writer = PyCapsule_GetPointer(capsule, WRITER);
    return *(tsl_writer ***)writer != NULL;
}

FUNCTION(writer_open)
{
    const char *path;
    tsl_write_options options;
    if (!PyArg_ParseTuple(args, "yO&", &path, to_write_options, &options))
        return NULL;
    tsl_writer **writer = PyMem_Calloc(1, sizeof(tsl_writer *));
    PyObject *capsule = writer ? PyCapsule_New(writer, WRITER, free_writer) : PyErr_NoMemory();
    if (!capsule) {
        PyMem_Free(writer);
        return NULL;
    }
    call self;
    call_begin(&self, Py_None);
    if (!call_end(&self, tsl_writer_open(path, &options, writer, &self.err)))
        Py_CLEAR(capsule);
    return capsule;
}

FUNCTION(writer_add)
{
    tsl_writer **writer;
    const char *name;
    tsl_array *array;
    if (!PyArg_ParseTuple(args, "O&yO&", to_writer, &writer, &name, to_array, &array))
        return NULL;
    call self;
    call_begin(&self, Py_None);
    return end_with_none(&self, tsl_writer_add(*writer, name, array, &self.err));
}

FUNCTION(writer_add_slice)
{
    tsl_writer **writer;
    const char *name;
    tsl_array *array;
    PyObject *lengths, *corner;
    if (!PyArg_ParseTuple(args, "O&yO&OO", to_writer, &writer, &name, to_array, &array, &lengths,
                          &corner))
        return NULL;
    int64_t shape[TSL_MAX_RANK], start[TSL_MAX_RANK];
    const int rank = to_lengths(lengths, shape);
    const int start_rank = rank < 0 ? -1 : to_lengths(corner, start);
    if (start_rank < 0)
        return NULL;
    if (start_rank != rank || tsl_array_rank(array) != rank)
        return PyErr_Format(PyExc_ValueError,
                            "the values, the start and the shape of a slice of '%s' differ in rank",
                            name);
    /* TensorFlow restores a slice only if a whole axis is spelled as such. */
    tsl_extent box[TSL_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        const int64_t length = tsl_array_shape(array)[axis];
        box[axis] = (tsl_extent){start[axis], length, start[axis] != 0 || length != shape[axis]};
    }
    tsl_writer_piece *piece;
    call self;
    call_begin(&self, Py_None);
    tsl_status status =
        tsl_writer_declare(*writer, (tsl_string){name, strlen(name)}, tsl_array_dtype(array), rank,
                           shape, box, &piece, &self.err);
    if (status == TSL_SUCCESS)
        status = tsl_writer_append_array(piece, array, &self.err);
    return end_with_none(&self, status);
}

FUNCTION(writer_set_metadata)
{
    tsl_writer **writer;
    const char *key, *value;
    Py_ssize_t key_size, value_size;
    if (!PyArg_ParseTuple(args, "O&s#s#", to_writer, &writer, &key, &key_size, &value, &value_size))
        return NULL;
    call self;
    call_begin(&self, Py_None);
    return end_with_none(
        &self, tsl_writer_set_metadata(*writer, (tsl_string){key, (size_t)key_size},
                                       (tsl_string){value, (size_t)value_size}, &self.err));
}

FUNCTION(writer_commit)
{
    tsl_writer **writer;
    PyObject *progress;
    if (!PyArg_ParseTuple(args, "O&O&", to_writer, &writer, to_progress, &progress))
        return NULL;
    call self;
    call_begin(&self, progress);
    return end_with_none(&self, tsl_writer_commit(*writer, &self.err));
}

FUNCTION(writer_close)
{
    tsl_writer **writer;
    if (!PyArg_ParseTuple(args, "O&", to_writer, &writer))
        return NULL;
    call self;
    call_begin(&self, Py_None);
    tsl_writer_free(*writer);
    *writer = NULL;
    return end_with_none(&self, TSL_SUCCESS);
}

PyMethodDef write_functions[] = {
    ENTRY(save),          ENTRY(save_ranks),       ENTRY(writer_open),
    ENTRY(writer_add),    ENTRY(writer_add_slice), ENTRY(writer_set_metadata),
    ENTRY(writer_commit), ENTRY(writer_close),     {0},
};

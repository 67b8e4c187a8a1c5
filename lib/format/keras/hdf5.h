/* As much of HDF5 as it takes to find the arrays that Keras and h5py write, where they lie.
 *
 * A file is a graph of objects. Each has a header made of messages: those of a group lead to its
 * links, and those of a dataset give its shape, its type and the place of its values.
 *
 * Messages about faults do not name the file, and call the object "it". */
#ifndef TSLI_FORMAT_KERAS_HDF5_H
#define TSLI_FORMAT_KERAS_HDF5_H

#include <tensorslice/dtype.h>
#include <tensorslice/limits.h>

#include "io/file.h"

#define TSLI_H5_MAGIC "\x89HDF\r\n\x1a\n"
#define TSLI_H5_NO_ADDRESS UINT64_MAX

/* hdf5_file.c: the superblock, and access to the bytes. */

/* Bytes that are taken from the front. Taking too many gives zeros, and sets `is_short`. */
typedef struct tsli_h5_bytes {
    const uint8_t *at; /* NULL for a message that an object lacks. */
    size_t left;
    uint64_t address; /* Of `at`. */
    bool is_short;
} tsli_h5_bytes;

tsli_h5_bytes tsli_h5_take(tsli_h5_bytes *bytes, uint64_t size);

/* A little-endian number of up to 8 bytes. */
uint64_t tsli_h5_number(tsli_h5_bytes *bytes, size_t size);

/* Text that ends with a NUL, and is then padded to a multiple of `unit` bytes. */
tsl_string tsli_h5_text(tsli_h5_bytes *bytes, size_t unit);

/* Takes the four letters that start a structure, and tells whether they are these. */
bool tsli_h5_signature(tsli_h5_bytes *bytes, const char *letters);

/* An open file. Addresses count from the start of `range`. */
typedef struct tsli_h5 {
    tsli_file_range range;
    uint64_t declared_size;
    uint64_t root;    /* The address of the root group. */
    tsli_arena arena; /* Holds all that the calls below give. */
    void *parts;      /* A tree of what has been loaded, by address. */
    uint64_t loaded;  /* Its bytes. */
} tsli_h5;

/* A structure that has been loaded. */
typedef struct tsli_h5_part {
    tsli_h5_bytes bytes;
    struct tsli_h5_object *object; /* If it is the start of an object's header. */
    uint8_t data[];
} tsli_h5_part;

/* Clear it whatever the result. */
tsl_status tsli_h5_open(tsli_h5 *h5, tsli_file_range range, tsl_error *err);
void tsli_h5_clear(tsli_h5 *h5);

/* Reads a few bytes into `room`, such as those that give a structure's size. */
tsl_status tsli_h5_peek(tsli_h5 *h5, uint64_t address, void *room, size_t size, tsli_h5_bytes *out,
                        tsl_error *err);

/*
 * Loads a structure. In a sound file each has one owner and none overlap, so a second load of an
 * address fails, and so do loads that add up to more than the file. That ends every cycle.
 */
tsl_status tsli_h5_load(tsli_h5 *h5, uint64_t address, uint64_t size, tsli_h5_part **out,
                        tsl_error *err);

/* What was loaded from an address, or NULL. */
tsli_h5_part *tsli_h5_loaded(const tsli_h5 *h5, uint64_t address);

#define tsli_h5_malformed(err, what) tsli_fail(err, TSL_ERR_CORRUPT, "its %s is malformed", what)

/* hdf5_checksum.c. Only the structures of the newer file format have checksums. */

enum { TSLI_H5_CHECKSUM_BYTES = 4 };

tsl_status tsli_h5_compare_checksum(tsli_h5_bytes bytes, uint32_t stored, tsl_error *err);

/* Compares the checksum at the end of a structure, and leaves the bytes before it. */
tsl_status tsli_h5_drop_checksum(tsli_h5_bytes *bytes, tsl_error *err);

/* hdf5_object.c: headers and attributes. */

typedef struct tsli_h5_message {
    tsli_h5_bytes body;
    struct tsli_h5_message *next;
} tsli_h5_message;

/* The messages of a header that matter to us. */
typedef struct tsli_h5_object {
    tsli_h5_bytes shape, type, layout, filters; /* Of a dataset. */
    tsli_h5_bytes symbol_table, link_info;      /* A group has one or the other. */
    tsli_h5_message *links;
    tsli_h5_message *attributes;
    bool has_external_storage;
    bool has_shared_message; /* Its shape or type is kept in another object. */
    bool is_listed;          /* For the caller, to mark the groups that it has entered. */
} tsli_h5_object;

/* Every link to an object gives the same one. */
tsl_status tsli_h5_object_at(tsli_h5 *h5, uint64_t address, tsli_h5_object **out, tsl_error *err);

bool tsli_h5_has_attribute(const tsli_h5_object *object, const char *name);

/* Gives an attribute that is one short string. `out` is empty if there is no such attribute. */
tsl_status tsli_h5_text_attribute(tsli_h5 *h5, const tsli_h5_object *object, const char *name,
                                  tsl_string *out, tsl_error *err);

/* hdf5_group.c */

/* Any other kind leads out of the file. */
enum { TSLI_H5_HARD_LINK = 0, TSLI_H5_SOFT_LINK = 1 };

typedef struct tsli_h5_link {
    tsl_string name;
    unsigned kind;
    uint64_t address; /* Of a hard link's object. */
} tsli_h5_link;

typedef tsl_status (*tsli_h5_link_fn)(void *context, const tsli_h5_link *link, tsl_error *err);

static inline bool tsli_h5_is_group(const tsli_h5_object *object)
{
    return object->symbol_table.at || object->link_info.at;
}

/* Visits a group's links. It can be called only once for each group. */
tsl_status tsli_h5_each_link(tsli_h5 *h5, const tsli_h5_object *group, tsli_h5_link_fn visit,
                             void *context, tsl_error *err);

/* hdf5_dataset.c */

typedef struct tsli_h5_dataset {
    int rank;
    int64_t shape[TSL_MAX_RANK];
    tsl_dtype dtype;
    bool big_endian;
    uint64_t address; /* Of its values, which are row-major and lie within the file. */
    uint64_t size;
} tsli_h5_dataset;

/* TSL_ERR_UNSUPPORTED names the feature that we lack. A failure still gives the shape if it can. */
tsl_status tsli_h5_describe(const tsli_h5 *h5, const tsli_h5_object *object, tsli_h5_dataset *out,
                            tsl_error *err);

#endif

/* The files of an older TensorFlow checkpoint at an output's path. V1 and V2 share that path, so
 * writing either replaces both. */
#ifndef TSLI_FORMAT_TF_OLD_OUTPUT_H
#define TSLI_FORMAT_TF_OLD_OUTPUT_H

#include "base/arena.h"
#include "io/sink.h"

typedef enum tsli_tf_role {
    TSLI_TF_INDEX,   /* P.index */
    TSLI_TF_DATA,    /* P.data-00000-of-00002 */
    TSLI_TF_V1_FILE, /* P */
    TSLI_TF_V1_SHARD /* P-00000-of-00002 */
} tsli_tf_role;

typedef struct tsli_tf_file {
    const char *path;
    tsli_tf_role role;
    uint32_t shard_count; /* 0 unless it is a shard. */
    bool kept;            /* It is no checkpoint's, or the new one has taken its name. */
} tsli_tf_file;

/* A zeroed one is empty. */
typedef struct tsli_old_output {
    tsli_arena arena;
    tsli_tf_file *files;
    size_t count;
    size_t capacity;
} tsli_old_output;

/* Finds them by their exact names. */
tsl_status tsli_old_output_find(tsli_old_output *old, const char *path, tsl_error *err);
void tsli_old_output_clear(tsli_old_output *old);

/* As a format's `exists`: whether any of them is a checkpoint's. */
tsl_status tsli_old_output_exists(const char *path, bool *exists, tsl_error *err);

/* The first such file, or NULL. */
const tsli_tf_file *tsli_old_output_file(const tsli_old_output *old, tsli_tf_role role,
                                         uint32_t shard_count);
void tsli_old_output_keep(tsli_old_output *old, tsli_tf_role role, uint32_t shard_count);

/*
 * Ends a write whose checkpoint is in place: removes the files that are not kept. `status` tells
 * how the steps since then went. A failure says that the new checkpoint is there all the same.
 */
tsl_status tsli_old_output_sweep(const tsli_old_output *old, tsli_stage *stage, tsl_status status,
                                 tsl_error *err);

#endif

#include "format/tf_old_output.h"

#include "base/memory.h"
#include "base/text.h"
#include "codec/table.h"
#include "format/format.h"
#include "format/tf_names.h"
#include "io/path.h"

/* `ending` is what follows the output's own name in a file's. */
static bool classify(const char *ending, tsli_tf_file *out)
{
    tsli_shard_name shard;
    *out = (tsli_tf_file){.role = *ending == '\0' ? TSLI_TF_V1_FILE : TSLI_TF_INDEX};
    if (*ending == '\0' || strcmp(ending, TSLI_INDEX_SUFFIX) == 0)
        return true;
    if (!tsli_shard_name_parse(ending, &shard) || shard.is_pattern)
        return false;
    out->role = shard.base.size == 0 ? TSLI_TF_V1_SHARD : TSLI_TF_DATA;
    out->shard_count = shard.count;
    return shard.base.size == 0 || tsli_string_equal(shard.base, tsli_string_of(TSLI_DATA_SUFFIX));
}

static tsl_status add_file(tsli_old_output *old, tsli_files *files, tsli_tf_file file,
                           tsl_error *err)
{
    tsl_status status = file.path ? TSL_SUCCESS : tsli_no_memory(err);
    /* The state file and shards of TFRecords have such names too. */
    if (status == TSL_SUCCESS && (file.role == TSLI_TF_V1_FILE || file.role == TSLI_TF_V1_SHARD)) {
        tsli_source *source;
        bool is_table = false;
        status = tsli_files_open(files, file.path, &source, err);
        if (status == TSL_SUCCESS && tsli_source_errno(source) == 0)
            status = tsli_table_recognise(source, &is_table, err);
        file.kept = !is_table;
    }
    if (status == TSL_SUCCESS)
        status = tsli_grow(&old->files, &old->capacity, old->count + 1, sizeof file, err);
    if (status == TSL_SUCCESS)
        old->files[old->count++] = file;
    return status;
}

tsl_status tsli_old_output_find(tsli_old_output *old, const char *path, tsl_error *err)
{
    tsli_files *files = NULL;
    const char **names = NULL;
    size_t count = 0;
    const char *folder = tsli_path_folder(&old->arena, path);
    tsl_status status = folder ? tsli_files_new(NULL, 0, false, &files, err) : tsli_no_memory(err);
    if (status == TSL_SUCCESS)
        status = tsli_files_list(files, folder, &old->arena, &names, &count, err);

    const char *own = tsli_path_name(path);
    for (size_t i = 0; status == TSL_SUCCESS && i < count; i++) {
        tsli_tf_file file;
        if (tsli_string_starts_with(tsli_string_of(names[i]), own) &&
            classify(names[i] + strlen(own), &file)) {
            file.path = tsli_path_beside(&old->arena, path, names[i]);
            status = add_file(old, files, file, err);
        }
    }
    tsli_files_free(files);
    return status == TSL_ERR_NOT_FOUND ? TSL_SUCCESS : status;
}

void tsli_old_output_clear(tsli_old_output *old)
{
    free(old->files);
    tsli_arena_clear(&old->arena);
}

tsl_status tsli_old_output_exists(const char *path, bool *exists, tsl_error *err)
{
    tsli_old_output old = {0};
    tsl_status status = tsli_old_output_find(&old, path, err);
    *exists = false;
    for (size_t i = 0; i < old.count; i++)
        *exists |= !old.files[i].kept;
    tsli_old_output_clear(&old);
    return status;
}

const tsli_tf_file *tsli_old_output_file(const tsli_old_output *old, tsli_tf_role role,
                                         uint32_t shard_count)
{
    for (size_t i = 0; i < old->count; i++) {
        if (old->files[i].role == role && old->files[i].shard_count == shard_count)
            return &old->files[i];
    }
    return NULL;
}

void tsli_old_output_keep(tsli_old_output *old, tsli_tf_role role, uint32_t shard_count)
{
    for (size_t i = 0; i < old->count; i++)
        old->files[i].kept |=
            old->files[i].role == role && old->files[i].shard_count == shard_count;
}

tsl_status tsli_old_output_sweep(const tsli_old_output *old, tsli_stage *stage, tsl_status status,
                                 tsl_error *err)
{
    /* The old files stay unless the new checkpoint is known to be on the disk. */
    tsl_status synced = tsli_stage_barrier(stage, status == TSL_SUCCESS ? err : NULL);
    status = status == TSL_SUCCESS ? synced : status;
    for (size_t i = 0; synced == TSL_SUCCESS && i < old->count; i++) {
        if (old->files[i].kept)
            continue;
        tsl_status removed =
            tsli_stage_remove(stage, old->files[i].path, status == TSL_SUCCESS ? err : NULL);
        status = status == TSL_SUCCESS ? removed : status;
    }
    return tsli_add_context(err, status, TSLI_IN_PLACE " tidying up failed");
}

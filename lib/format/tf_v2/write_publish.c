/* Making a staged bundle appear. Readers go through the index, so renaming one is the commit. */
#include "format/tf_v2/bundle.h"

#include "format/tf_names.h"
#include "format/tf_old_output.h"

/* Data files, and the index that counts them. */
typedef struct edition {
    uint32_t count;
    tsli_sink **data;
    tsli_sink *index;
} edition;

static tsl_status stage_final(tsli_bundle *bundle, edition *final, tsl_error *err)
{
    tsl_status status =
        bundle->shard_count == 0 ? tsli_bundle_add_shard(bundle, NULL, err) : TSL_SUCCESS;
    final->count = bundle->shard_count;
    final->data = tsli_arena_items(&bundle->arena, final->count, sizeof(tsli_sink *));
    if (!final->data)
        return tsli_no_memory(err);
    for (uint32_t i = 0; status == TSL_SUCCESS && i < final->count; i++) {
        final->data[i] = bundle->shards[i].sink;
        status = tsli_sink_close(final->data[i], err);
    }
    return status == TSL_SUCCESS ? tsli_bundle_stage_index(bundle, final->count, &final->index, err)
                                 : status;
}

/* The same checkpoint with empty shards added, so that no file of it has a name in use. */
static tsl_status stage_bridge(tsli_bundle *bundle, const tsli_old_output *old,
                               const edition *final, edition *bridge, tsl_error *err)
{
    bridge->count = final->count + 1;
    while (tsli_old_output_file(old, TSLI_TF_DATA, bridge->count))
        bridge->count++;
    bridge->data = tsli_arena_items(&bundle->arena, bridge->count, sizeof(tsli_sink *));
    tsl_status status = bridge->data ? TSL_SUCCESS : tsli_no_memory(err);
    for (uint32_t i = 0; status == TSL_SUCCESS && i < bridge->count; i++) {
        status = i < final->count
                     ? tsli_stage_duplicate(bundle->stage, final->data[i], &bridge->data[i], err)
                     : tsli_stage_add(bundle->stage, &bridge->data[i], err);
        if (status == TSL_SUCCESS)
            status = tsli_sink_close(bridge->data[i], err);
    }
    return status == TSL_SUCCESS
               ? tsli_bundle_stage_index(bundle, bridge->count, &bridge->index, err)
               : status;
}

static tsl_status switch_to(tsli_bundle *bundle, const edition *next, tsl_error *err)
{
    const char *index = tsli_v2_index_path(&bundle->arena, bundle->prefix);
    tsl_status status = index ? TSL_SUCCESS : tsli_no_memory(err);
    for (uint32_t i = 0; status == TSL_SUCCESS && i < next->count; i++) {
        const char *path = tsli_v2_data_path(&bundle->arena, bundle->prefix, i, next->count);
        status =
            path ? tsli_stage_place(bundle->stage, next->data[i], path, err) : tsli_no_memory(err);
    }
    if (status == TSL_SUCCESS)
        status = tsli_stage_barrier(bundle->stage, err);
    return status == TSL_SUCCESS ? tsli_stage_publish(bundle->stage, next->index, index, err)
                                 : status;
}

/* Removes every file of the prefix but those of the edition that is live. */
static tsl_status sweep(tsli_bundle *bundle, const edition *live, tsl_status status, tsl_error *err)
{
    tsli_old_output present = {0};
    tsl_status listed =
        tsli_old_output_find(&present, bundle->prefix, status == TSL_SUCCESS ? err : NULL);
    tsli_old_output_keep(&present, TSLI_TF_INDEX, 0);
    tsli_old_output_keep(&present, TSLI_TF_DATA, live->count);
    status = tsli_old_output_sweep(&present, bundle->stage, status == TSL_SUCCESS ? listed : status,
                                   err);
    tsli_old_output_clear(&present);
    return status;
}

/* The old index names the very files that are to be replaced, so a bridge takes over meanwhile. */
static tsl_status cross_bridge(tsli_bundle *bundle, const tsli_old_output *old,
                               const edition *final, tsl_error *err)
{
    edition bridge;
    tsl_status status = stage_bridge(bundle, old, final, &bridge, err);
    if (status == TSL_SUCCESS)
        status = switch_to(bundle, &bridge, err);
    if (status != TSL_SUCCESS)
        return status;

    status = tsli_stage_barrier(bundle->stage, err);
    if (status == TSL_SUCCESS)
        status = switch_to(bundle, final, err);
    return sweep(bundle, status == TSL_SUCCESS ? final : &bridge, status, err);
}

tsl_status tsli_bundle_publish(tsli_bundle *bundle, tsl_error *err)
{
    edition final;
    tsli_old_output old = {0};
    tsl_status status = stage_final(bundle, &final, err);
    if (status == TSL_SUCCESS)
        status = tsli_old_output_find(&old, bundle->prefix, err);
    if (status != TSL_SUCCESS)
        goto done;

    if (tsli_old_output_file(&old, TSLI_TF_DATA, final.count)) {
        status = cross_bridge(bundle, &old, &final, err);
    } else {
        status = switch_to(bundle, &final, err);
        if (status == TSL_SUCCESS)
            status = sweep(bundle, &final, status, err);
    }
done:
    tsli_old_output_clear(&old);
    return status;
}

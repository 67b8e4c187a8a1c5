/* tsl_save(): plans a write, checks that it does no harm, and has the format carry it out. */
#include "write/save.h"

#include <tensorslice/transform.h>

#include "base/checked.h"
#include "base/dtype.h"
#include "base/text.h"
#include "io/path.h"
#include "write/inputs.h"

/* The fewest bytes that a tensor can take. Of strings and sparse tensors, too little is known. */
static uint64_t least_size(const tsli_output *output, const tsl_tensor *tensor)
{
    const tsli_writing *writing = output->writing;
    if (tensor->sparse || tsli_dtype_is_bytes(tensor->dtype))
        return 0;
    uint64_t size = writing->least_size
                        ? writing->least_size(tensor)
                        : (uint64_t)tsli_tensor_held_count(tensor) * tsl_dtype_size(tensor->dtype);
    bool deflates = (writing->holds & TSLI_HOLDS_DEFLATE) &&
                    (output->options.compress || tsli_path_has_extension(output->path, ".gz") ||
                     tsli_path_has_extension(output->path, ".zlib"));
    return deflates ? size / TSLI_BEST_DEFLATE_RATIO : size;
}

static tsl_status check_room(const tsli_output *output, const tsli_write_job *job, tsl_error *err)
{
    uint64_t total = 0;
    for (size_t i = 0; i < job->count; i++)
        total += TSLI_MIN(least_size(output, &job->tensors[i]), UINT64_MAX - total);
    /* Some file is at least as large as the mean. */
    uint64_t largest = total / TSLI_MAX(job->shard_count, 1);
    return tsli_stage_check_room(job->stage, total, largest, err);
}

static void note_what_reading_found(const tsli_listener *listener, const tsli_scan *scan)
{
    uint64_t overflows = scan->overflows;
    const tsl_tensor *first = scan->overflowed;
    if (first)
        tsli_note(listener, "%" PRIu64 " %s the range of the dtype, first in tensor %s", overflows,
                  overflows == 1 ? "value overflowed" : "values overflowed",
                  tsli_quote(first->name).text);
    if (scan->checksums == TSL_CHECKSUMS_NEVER)
        tsli_note(listener, "checksums are off, so the values were copied unchecked");
    else if (scan->skipped_check)
        tsli_note(listener,
                  "part of a large stored slice was copied unchecked, as its checksum covers "
                  "all of it; " TSLI_HINT_CHECK_ALWAYS);
}

static void start_scan(tsli_saving *saving, const tsl_reader *reader)
{
    tsli_output *output = saving->output;
    const tsl_write_options *options = &output->options;
    tsli_scan *scan = &saving->scan;
    tsli_scan_start(scan, reader, !options->allow_unchecked);
    /* Damage must not gain a fresh checksum, even from a reader that checks nothing. */
    bool gets_checksums =
        (output->writing->holds & TSLI_HOLDS_CHECKSUMS) || options->embed_checksums;
    if (scan->checksums == TSL_CHECKSUMS_NEVER && gets_checksums)
        scan->checksums = options->allow_unchecked ? TSL_CHECKSUMS_AUTO : TSL_CHECKSUMS_ALWAYS;
    /* Planning can be stopped too, but what it reads is no part of the total. */
    tsli_progress_start(&saving->planning, &output->listener, output->progress.total);
    saving->planning.done = saving->planning.reported = output->progress.total;
    scan->progress = &saving->planning;
}

/* transformers refuses weights whose metadata does not say which framework they are for. */
static tsl_status label_weights(tsli_saving *saving, const tsl_reader *reader, tsl_error *err)
{
    const tsl_string key = tsli_string_of("format");
    if (!(saving->output->writing->holds & TSLI_HOLDS_METADATA))
        return TSL_SUCCESS;
    for (size_t i = 0; i < reader->metadata_count; i++)
        if (tsli_string_equal(reader->metadata[i].key, key))
            return TSL_SUCCESS;
    return tsl_transform_set_metadata(reader, key, tsli_string_of("pt"), &saving->labelled, err);
}

void tsli_saving_start(tsli_saving *saving, const tsl_reader *reader, tsli_output *output)
{
    *saving = (tsli_saving){.output = output, .plan = {.output = output, .scan = &saving->scan}};
    start_scan(saving, reader);
}

tsl_status tsli_saving_plan(tsli_saving *saving, const tsl_reader *reader, tsl_error *err)
{
    tsli_plan *plan = &saving->plan;
    tsli_output *output = saving->output;
    tsl_status status = output->model_folder ? label_weights(saving, reader, err) : TSL_SUCCESS;
    if (status != TSL_SUCCESS)
        return status;
    if (saving->labelled)
        reader = saving->labelled;
    if ((status = tsli_plan_make(plan, reader, err)) != TSL_SUCCESS)
        return status;
    tsli_write_job *job = &saving->job;
    *job = tsli_output_job(output, reader);
    job->tensors = plan->planned->tensors;
    job->count = plan->planned->count;
    job->outline = plan->outline;
    job->shards = plan->shards;
    job->shard_count = plan->shard_count;
    job->scan = plan->scan;

    const char *skipped = plan->skipped.count > 0 ? tsli_name_list_text(&plan->skipped) : NULL;
    status = tsli_check_inputs_survive(output, reader, plan->shard_count, skipped,
                                       plan->lost_values, err);
    if (status != TSL_SUCCESS)
        return status;
    status = tsli_output_check_companions(output, reader, true, skipped, err);
    if (status != TSL_SUCCESS || !output->model_folder)
        return status;
    return tsli_model_folder_plan(&saving->folder, output, reader, err);
}

tsl_status tsli_saving_show(tsli_saving *saving, tsl_error *err)
{
    tsl_status status =
        tsli_output_show(saving->output, "write", &saving->job, &saving->planning, err);
    if (status == TSL_SUCCESS)
        tsli_model_folder_show(&saving->folder);
    return status;
}

tsl_status tsli_saving_stage(tsli_saving *saving, tsl_error *err)
{
    tsli_output *output = saving->output;
    tsl_status status = tsli_output_stage(output, err);
    if (status != TSL_SUCCESS)
        return status;
    saving->job.stage = output->stage;
    if ((status = check_room(output, &saving->job, err)) != TSL_SUCCESS)
        return status;
    return tsli_model_folder_stage(&saving->folder, err);
}

tsl_status tsli_saving_finish(tsli_saving *saving, tsl_error *err)
{
    note_what_reading_found(&saving->output->listener, &saving->scan);
    tsl_status status = tsli_model_folder_publish(&saving->folder, err);
    return status == TSL_SUCCESS ? tsli_output_finish(saving->output, &saving->job, err) : status;
}

tsl_status tsli_saving_write(tsli_saving *saving, tsl_error *err)
{
    tsli_output *output = saving->output;
    tsl_status status = tsli_saving_stage(saving, err);
    if (status != TSL_SUCCESS)
        return status;
    output->progress.total += saving->plan.bytes;
    saving->scan.progress = &output->progress;
    if ((status = output->writing->write(&saving->job, err)) != TSL_SUCCESS)
        return status;
    return tsli_saving_finish(saving, err);
}

void tsli_saving_clear(tsli_saving *saving)
{
    tsli_model_folder_clear(&saving->folder);
    tsli_plan_clear(&saving->plan);
    tsl_reader_free(saving->labelled);
}

tsl_status tsli_save(const tsl_reader *reader, tsli_output *output, tsl_error *err)
{
    tsli_saving saving;
    tsli_saving_start(&saving, reader, output);
    tsl_status status = tsli_saving_plan(&saving, reader, err);
    if (status == TSL_SUCCESS)
        status = output->options.on_plan ? tsli_saving_show(&saving, err)
                                         : tsli_saving_write(&saving, err);
    tsli_saving_clear(&saving);
    return status;
}

tsl_status tsl_save(const tsl_reader *reader, const char *path, const tsl_write_options *options,
                    tsl_error *err)
{
    if (!reader || !path)
        return tsli_null_argument(err);
    tsli_output output;
    tsl_status status = tsli_output_open(&output, path, reader->format, options, err);
    if (status == TSL_SUCCESS)
        status = tsli_save(reader, &output, err);
    tsli_output_clear(&output);
    return status;
}

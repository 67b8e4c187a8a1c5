/* Each allocation and each read of a job fails in turn. The sanitizers' build also finds leaks. */
#include <stdio.h>

#include "support/digest.h"
#include "support/watched_storage.h"
#include "write/injection.h"

static watched files;

static tsl_status open_data(const char *path, tsl_reader **out)
{
    const tsl_open_options options = {
        .struct_size = sizeof options, .threads = 1, .storage = &files.storage};
    return tsl_reader_open(path, &options, out, &why);
}

/* What is done with an open checkpoint. */
typedef tsl_status (*job_fn)(const tsl_reader *reader, uint32_t *digest);

static tsl_status run(job_fn job, const char *path, uint32_t *digest)
{
    tsl_reader *reader;
    *digest = 0;
    why = (tsl_error){0};
    tsl_status status = open_data(path, &reader);
    if (status == TSL_SUCCESS)
        status = job(reader, digest);
    tsl_reader_free(reader);
    return status;
}

static void expect_clean(tsl_status status, tsl_status cause, bool is_right, const char *path,
                         long step)
{
    cr_assert(status == TSL_SUCCESS ? is_right : status == cause && why.status == cause,
              "%s, step %ld: %s: %s", path, step, tsl_status_name(status), why.message);
    cr_assert_eq(files.open_files, 0, "%s, step %ld: a file stays open", path, step);
}

static void fail_each_step_at(job_fn job, const char *path)
{
    uint32_t expected;
    uint32_t got;
    watch(&files);
    OK(run(job, path, &expected));
    const long reads = files.reads;
    for (long step = 1; step <= reads; step++) {
        watch(&files);
        files.failing_read = step;
        tsl_status status = run(job, path, &got);
        expect_clean(status, TSL_ERR_IO, got == expected, path, step);
    }
    watch(&files);
    injection plan = {.struck = true};
    for (long step = 0; plan.struck; step++) {
        plan = (injection){.kind = EXHAUST_MEMORY, .step = step};
        inject(&plan);
        tsl_status status = run(job, path, &got);
        inject(NULL);
        expect_clean(status, TSL_ERR_NO_MEMORY, got == expected, path, step);
    }
}

static void fail_each_step(job_fn job, const char *name)
{
    fail_each_step_at(job, data_path(name));
}

static tsl_status read_and_verify(const tsl_reader *reader, uint32_t *digest)
{
    tsl_status status = digest_reader(reader, digest);
    return status == TSL_SUCCESS ? tsl_reader_verify(reader, NULL, NULL, NULL, &why) : status;
}

Test(read_faults, tensorflow_checkpoints)
{
    static const char *const names[] = {
        "tensorflow/v1_snappy",      "tensorflow/v1_sharded",           "tensorflow/v1_sharded*",
        "tensorflow/v2_partitioned", "tensorflow/v2_iterator",          "tensorflow/v2_sparse",
        "tensorflow/training",       "tensorflow/saved_model/variables"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        fail_each_step(read_and_verify, names[i]);
}

Test(read_faults, other_formats)
{
    static const char *const names[] = {"formats/model.safetensors",
                                        "formats/sharded",
                                        "formats/unicode_fortran.npy",
                                        "formats/deflated.npz",
                                        "formats/csr.npz",
                                        "formats/coo_cube.npz",
                                        "formats/csc.npz",
                                        "formats/bsr_blocks.npz",
                                        "formats/dia.npz",
                                        "formats/repeated.pb",
                                        "formats/words.pb",
                                        "formats/sparse.pb",
                                        "formats/tensors.tfrecord",
                                        "formats/tensors.tfrecord.gz"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        fail_each_step(read_and_verify, names[i]);
}

Test(read_faults, pytorch_checkpoints)
{
    static const char *const names[] = {
        "torch/views.pt",    "torch/legacy.pt",    "torch/objects.pt", "torch/protocol5.pt",
        "torch/repacked.pt", "torch/protocol1.pt", "torch/set",        "dcp/training",
        "dcp/rank_local",    "dcp/zstd",           "dcp/shards"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        fail_each_step(read_and_verify, names[i]);
}

Test(read_faults, keras_and_gguf_files)
{
    static const char *const names[] = {
        "keras/model.keras",    "keras/deflated.keras", "keras/sharded", "keras/legacy.h5",
        "keras/gan.weights.h5", "gguf/plain.gguf",      "gguf/aligned",  "gguf/split"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        fail_each_step(read_and_verify, names[i]);
}

Test(read_faults, zarr_and_orbax_folders)
{
    static const char *const names[] = {"zarr/v2.zarr/inner", "zarr/v2.zarr/fortran",
                                        "zarr/v3.zarr",       "zarr/folders",
                                        "zarr/ocdbt",         "zarr/deep"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        fail_each_step(read_and_verify, names[i]);
#ifdef TSLI_HAVE_BLOSC
    fail_each_step(read_and_verify, "zarr/v2.zarr");
#endif
}

/* Reads what a transform made, and frees it. */
static tsl_status digest_result(tsl_status status, tsl_reader **result, uint32_t *digest)
{
    if (status == TSL_SUCCESS)
        status = digest_reader(*result, digest);
    tsl_reader_free(*result);
    *result = NULL;
    return status;
}

#define THEN(call) (status = status == TSL_SUCCESS ? (call) : status)
#define THEN_READ(call) THEN(digest_result(call, &made, digest))

static tsl_status edit_graph(const tsl_reader *reader, uint32_t *digest)
{
    tsl_reader *made = NULL;
    tsl_status status = TSL_SUCCESS;
    THEN_READ(tsl_transform_drop_optimizer(reader, &made, &why));
    THEN_READ(tsl_transform_rename(reader, &(tsl_rename_rule){"^model/", "net/"}, 1, &made, &why));
    THEN_READ(tsl_transform_select(reader, (const char *[]){"model/*"}, 1, NULL, 0, &made, &why));
    return status;
}

Test(read_faults, edits_of_an_object_graph)
{
    fail_each_step(edit_graph, "tensorflow/training");
}

static tsl_status cut_and_join(const tsl_reader *reader, uint32_t *digest)
{
    static const tsl_merge_options last_wins = {.struct_size = sizeof last_wins,
                                                .on_conflict = TSL_CONFLICT_LAST};
    const tsl_tensor *first = tsl_reader_tensor(reader, 0);
    const char *name = tsl_tensor_name(first).data;
    const tsl_concat_rule rule = {name, 1};
    const tsl_merge_options concat = {
        .struct_size = sizeof concat, .concat = &rule, .concat_count = 1};
    tsl_slice *slice = NULL;
    tsl_reader *made = NULL;
    tsl_reader *part = NULL;
    tsl_reader *copy = NULL;
    tsl_status status = tsl_slice_parse("1:3", &slice, &why);
    const tsl_pick pick = {.tensor = first, .slice = slice};
    THEN(tsl_transform_extract(reader, &pick, 1, true, &part, &why));
    THEN(tsl_transform_cast(reader, &(tsl_cast_rule){name, tsl_tensor_dtype(first)}, 1, &copy,
                            &why));
    THEN_READ(tsl_transform_extract(reader, &pick, 1, false, &made, &why));
    THEN_READ(tsl_transform_merge((const tsl_reader *[]){part, copy}, 2, NULL, &made, &why));
    THEN_READ(tsl_transform_merge((const tsl_reader *[]){copy, part}, 2, &last_wins, &made, &why));
    THEN_READ(tsl_transform_merge((const tsl_reader *[]){reader, copy}, 2, &concat, &made, &why));
    THEN_READ(tsl_transform_mean((const tsl_reader *[]){reader, copy}, 2, &made, &why));
    THEN_READ(tsl_transform_patch(reader, name, NULL, tsl_reader_tensor(copy, 0), &made, &why));
    THEN_READ(
        tsl_transform_cast(reader, &(tsl_cast_rule){NULL, TSL_DTYPE_FLOAT16}, 1, &made, &why));
    THEN_READ(tsl_transform_partition(reader, CUT(name, 1, 2), &made, &why));
    THEN_READ(tsl_transform_to_sparse(reader, name, &made, &why));
    THEN_READ(tsl_transform_to_dense(reader, name, &made, &why));
    THEN_READ(tsl_transform_share(reader, 0, 1, &made, &why));
    tsl_reader_free(copy);
    tsl_reader_free(part);
    tsl_slice_free(slice);
    return status;
}

Test(read_faults, transforms_of_dense_and_sparse_tensors)
{
    fail_each_step(cut_and_join, "formats/matrix.npy");
    fail_each_step(cut_and_join, "tensorflow/v2_sparse");
}

static void count_stats(void *digest, const tsl_stats *stats)
{
    *(uint32_t *)digest += (uint32_t)(stats->count + stats->zeros);
}

static void count_difference(void *digest, const tsl_difference *difference)
{
    *(uint32_t *)digest += difference->kind;
}

static tsl_status make_reports(const tsl_reader *reader, uint32_t *digest)
{
    tsl_status status = tsl_report_stats(reader, count_stats, digest, &why);
    return THEN(tsl_report_diff(reader, reader, NULL, count_difference, digest, &why));
}

Test(read_faults, reports)
{
    fail_each_step(make_reports, "tensorflow/v2_basic");
    fail_each_step(make_reports, "tensorflow/v2_sparse");
}

static tsl_status count_picked(const tsl_reader *reader, uint32_t *digest)
{
    tsl_picks *picks = NULL;
    tsl_status status = tsl_picks_parse(reader, "*[...]", &picks, &why);
    for (size_t i = 0; status == TSL_SUCCESS && i < tsl_picks_count(picks); i++) {
        const tsl_pick *pick = &tsl_picks_items(picks)[i];
        tsl_histogram *histogram = NULL;
        if (tsl_tensor_dtype(pick->tensor) != TSL_DTYPE_STRING)
            status = tsl_tensor_histogram(pick->tensor, pick->slice, NULL, &histogram, &why);
        if (histogram && histogram->bins > 0)
            *digest += (uint32_t)histogram->counts[0];
        tsl_histogram_free(histogram);
    }
    tsl_picks_free(picks);
    return status;
}

Test(read_faults, picks_and_histograms)
{
    fail_each_step(count_picked, "tensorflow/v2_basic");
    fail_each_step(count_picked, "tensorflow/v2_sparse");
}

static tsl_format saving_format;
static const char *saving_path;

static tsl_status save_and_read(const tsl_reader *reader, uint32_t *digest)
{
    const tsl_write_options options = {.struct_size = sizeof options,
                                       .format = saving_format,
                                       .compress = true,
                                       .embed_checksums = saving_format == TSL_FORMAT_SAFETENSORS};
    tsl_reader *made = NULL;
    tsl_status status = tsl_save(reader, saving_path, &options, &why);
    cr_assert_eq(scratch_file_count(), status == TSL_SUCCESS, "%s", why.message);
    THEN_READ(open_data(saving_path, &made));
    remove(saving_path);
    return status;
}

Test(read_faults, a_save_in_any_format_leaves_a_whole_file_or_none)
{
    saving_path = scratch_path("out");
    for (saving_format = TSL_FORMAT_TF_V1; saving_format <= TSL_FORMAT_SCIPY_NPZ; saving_format++) {
        if (saving_format != TSL_FORMAT_SCIPY_NPZ)
            fail_each_step(save_and_read, "formats/matrix.npy");
        if (saving_format != TSL_FORMAT_NPY)
            fail_each_step(save_and_read, "tensorflow/v2_sparse");
    }
}

Test(read_faults, a_save_of_a_pytorch_file_leaves_a_whole_file_or_none)
{
    saving_path = scratch_path("out");
    saving_format = TSL_FORMAT_TORCH;
    fail_each_step(save_and_read, "torch/views.pt");
    fail_each_step(save_and_read, "tensorflow/v2_sparse");
}

static const char *training_folder;

static tsl_status open_each_step(const tsl_reader *latest, uint32_t *digest)
{
    tsl_open_options options = {
        .struct_size = sizeof options, .threads = 1, .storage = &files.storage};
    tsl_steps *steps = NULL;
    tsl_reader *made = NULL;
    int64_t number;
    *digest = (uint32_t)strlen(tsl_reader_path(latest));
    tsl_status status = tsl_steps_list(training_folder, &options, &steps, &why);
    options.step = &number;
    for (size_t i = 0; status == TSL_SUCCESS && tsl_steps_at(steps, i, &number); i++)
        THEN_READ(tsl_reader_open(training_folder, &options, &made, &why));
    tsl_steps_free(steps);
    return status;
}

Test(read_faults, the_steps_of_training_folders)
{
    copy_file(data_path("formats/matrix.npy"), scratch_path("step_9.npy"));
    copy_file(data_path("formats/matrix.npy"), scratch_path("step_10.npy"));
    save_file(scratch_path("step_10.txt"), "loss", 4);
    const char *const folders[] = {scratch_path(""), data_path("tensorflow/training"),
                                   data_path("zarr/run")};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        training_folder = folders[i];
        fail_each_step_at(open_each_step, training_folder);
    }
}

static const char *index_with_files;

static tsl_status read_listed_rows(const tsl_reader *reader, uint32_t *digest)
{
    tsl_picks *picks = NULL;
    tsl_reader *made = NULL;
    tsl_status status = tsl_picks_parse_with_files(reader, index_with_files, &picks, &why);
    THEN_READ(tsl_transform_extract(reader, tsl_picks_items(picks), 1, false, &made, &why));
    tsl_picks_free(picks);
    return status;
}

Test(read_faults, lists_of_ids)
{
    const char *text = scratch_path("ids.txt");
    const char *array = scratch_path("ids.npy");
    save_file(text, "id\n1\n0\n", 7);
    static const char header[] = "\x93NUMPY\1\0\x37\0"
                                 "{'descr': '|u1', 'fortran_order': False, 'shape': (2,)}\1";
    save_file(array, header, sizeof header);
    char index[1000];
    snprintf(index, sizeof index, "matrix[@%s, @%s]", text, array);
    index_with_files = index;
    fail_each_step(read_listed_rows, "formats/matrix.npy");
}

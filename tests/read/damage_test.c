/* Files that are cut, or have a bit flipped, at random: each tensor is right, or an error. */
#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>

#include "base/shape.h"
#include "io/local.h"
#include "support/digest.h"

enum { MOST_FILES = 32 };

/* What a flipped bit can change unnoticed, where a format has no checksum for it. NAMES
 * includes the shapes of tensors that have no values. */
typedef enum leeway { NOTHING, NAMES, ANYTHING } leeway;

typedef struct checkpoint {
    const char *name;      /* A glob for its files or its folder. The last match is opened. */
    const char *unguarded; /* A glob for the files in which a flip has leeway. */
    leeway leeway;
} checkpoint;

typedef struct loaded {
    tsl_memory_file files[MOST_FILES];
    size_t count;
    const char *path;
    tsl_reader *sound;
} loaded;

static void load(loaded *into, const char *path);

typedef struct folder {
    loaded *into;
    const char *path;
} folder;

static int load_entry(void *context, const char *name)
{
    const folder *in = context;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", in->path, name);
    if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
        load(in->into, path);
    return 0;
}

static void load(loaded *into, const char *path)
{
    if (tsli_local_list(path, load_entry, &(folder){into, path}) != ENOTDIR)
        return;
    cr_assert_lt(into->count, MOST_FILES);
    tsl_memory_file *file = &into->files[into->count++];
    file->path = strdup(path);
    file->data = load_file(path, &file->size);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const tsl_memory_file *)a)->path, ((const tsl_memory_file *)b)->path);
}

static bool is_empty(const tsl_tensor *tensor)
{
    return tsli_shape_count(tsl_tensor_rank(tensor), tsl_tensor_shape(tensor)) == 0;
}

/* Returns whether the damage was noticed. */
static bool expect_right_or_refused(const loaded *files, leeway allowed, const char *damage)
{
    const tsl_reader *sound = files->sound;
    tsl_reader *reader;
    if (tsl_reader_open_memory(files->files, files->count, files->path, NULL, &reader, &why) !=
        TSL_SUCCESS) {
        cr_assert_not_null(strstr(why.message, files->path), "%s: %s", damage, why.message);
        return true;
    }
    /* These hold more than tensors, such as pickles. Damage to that may look like a feature that we
     * lack, or be met only by verifying. */
    const tsl_format format = tsl_reader_format(sound);
    const bool holds_more =
        format == TSL_FORMAT_TORCH || format == TSL_FORMAT_DCP || format == TSL_FORMAT_KERAS;
    bool noticed = false;
    for (size_t i = 0; i < tsl_reader_tensor_count(reader); i++) {
        const tsl_tensor *tensor = tsl_reader_tensor(reader, i);
        const tsl_tensor *original = tsl_reader_find(sound, tsl_tensor_name(tensor));
        uint32_t got = 0;
        uint32_t expected = 0;
        if (digest_tensor(reader, tensor, &got) != TSL_SUCCESS) {
            cr_assert(why.status == TSL_ERR_CORRUPT || holds_more || allowed != NOTHING, "%s: %s",
                      damage, why.message);
            noticed = true;
            continue;
        }
        cr_assert(original || allowed != NOTHING, "%s: a tensor has a new name", damage);
        if (!original || allowed == ANYTHING || (allowed == NAMES && is_empty(original)))
            continue;
        OK(digest_tensor(sound, original, &expected));
        cr_assert_eq(got, expected, "%s: %s is wrong", damage, tsl_tensor_name(tensor).data);
    }
    const bool fails_to_verify = tsl_reader_verify(reader, NULL, NULL, NULL, NULL) != TSL_SUCCESS;
    cr_assert(fails_to_verify || !noticed || allowed != NOTHING, "%s: verifying misses it", damage);
    cr_assert(noticed || !fails_to_verify || holds_more, "%s: reading misses it", damage);
    /* Only a TFRecord file can be cut so that a whole, shorter one is left. */
    cr_assert(noticed || allowed != NOTHING || format == TSL_FORMAT_TFRECORD ||
                  tsl_reader_tensor_count(reader) == tsl_reader_tensor_count(sound),
              "%s: a tensor is gone", damage);
    tsl_reader_free(reader);
    return noticed || fails_to_verify;
}

/* Returns whether the damage was noticed. */
static bool damage_once(const checkpoint *subject, loaded *files, bool cuts, uint64_t *seed)
{
    tsl_memory_file *file = &files->files[random_below(seed, (int64_t)files->count)];
    const size_t size = file->size;
    const size_t place = (size_t)random_below(seed, (int64_t)size);
    const uint8_t bit = cuts ? 0 : (uint8_t)(1 << random_below(seed, 8));
    const bool has_leeway =
        !cuts && subject->unguarded && fnmatch(subject->unguarded, file->path, FNM_EXTMATCH) == 0;
    char damage[PATH_MAX];
    snprintf(damage, sizeof damage, "%s, %s byte %zu", file->path, cuts ? "cut at" : "flipped in",
             place);
    ((uint8_t *)file->data)[place] ^= bit;
    file->size = cuts ? place : size;
    const bool noticed =
        expect_right_or_refused(files, has_leeway ? subject->leeway : NOTHING, damage);
    ((uint8_t *)file->data)[place] ^= bit;
    file->size = size;
    return noticed;
}

static void damage_at_random(const checkpoint *subjects, size_t count, int trials)
{
    for (const checkpoint *subject = subjects; subject < subjects + count; subject++) {
        loaded files = {0};
        glob_t found;
        cr_assert_eq(glob(data_path(subject->name), 0, NULL, &found), 0, "%s", subject->name);
        for (size_t i = 0; i < found.gl_pathc; i++)
            load(&files, files.path = found.gl_pathv[i]);
        qsort(files.files, files.count, sizeof *files.files, compare_paths);
        OK(tsl_reader_open(files.path, NULL, &files.sound, &why));

        uint64_t seed = (uint64_t)(subject - subjects);
        int noticed_flips = 0;
        cr_assert_not(expect_right_or_refused(&files, NOTHING, subject->name), "%s", why.message);
        for (int trial = 0; trial < trials; trial++) {
            const bool cuts = trial % 4 == 0;
            noticed_flips += damage_once(subject, &files, cuts, &seed) && !cuts;
        }
        cr_assert_gt(noticed_flips, subject->unguarded ? 0 : trials / 4, "%s", subject->name);

        tsl_reader_free(files.sound);
        globfree(&found);
        for (size_t i = 0; i < files.count; i++) {
            free((void *)files.files[i].path);
            free((void *)files.files[i].data);
        }
    }
}

Test(damage, tensorflow_and_numpy_never_give_a_wrong_value)
{
    static const checkpoint subjects[] = {{.name = "tensorflow/v1_dtypes"},
                                          {.name = "tensorflow/v1_partitioned"},
                                          {.name = "tensorflow/v1_snappy"},
                                          {.name = "tensorflow/v2_dtypes.*"},
                                          {.name = "tensorflow/v2_partitioned.*"},
                                          {.name = "tensorflow/v2_snappy.*"},
                                          {.name = "tensorflow/v2_iterator.*"},
                                          {.name = "tensorflow/v2_sparse.*"},
                                          {.name = "formats/stored.npz"},
                                          {.name = "formats/deflated.npz"},
                                          {.name = "formats/csr.npz"},
                                          {.name = "formats/tensors.tfrecord"},
                                          {.name = "formats/tensors.tfrecord.gz"}};
    damage_at_random(subjects, COUNT_OF(subjects), 1000);
}

Test(damage, pytorch_gives_no_wrong_value_where_it_has_checksums)
{
    static const checkpoint subjects[] = {{.name = "torch/views.pt"},
                                          {.name = "torch/protocol5.pt"},
                                          {.name = "torch/repacked.pt"},
                                          {.name = "torch/objects.pt"},
                                          {.name = "torch/set"},
                                          {"torch/legacy.pt", "*", ANYTHING},
                                          {"dcp/training", "*metadata", NAMES},
                                          {"dcp/rank_local", "*metadata", NAMES},
                                          {"dcp/zstd", "*metadata", NAMES},
                                          {"dcp/shards", "*", ANYTHING}};
    damage_at_random(subjects, COUNT_OF(subjects), 400);
}

Test(damage, keras_and_gguf_give_no_wrong_value_where_they_have_checksums)
{
    static const checkpoint subjects[] = {
        {.name = "keras/model.keras"},      {.name = "keras/deflated.keras"},
        {"keras/sharded", "*", ANYTHING},   {"keras/legacy.h5", "*", ANYTHING},
        {"gguf/plain.gguf", "*", ANYTHING}, {"gguf/split", "*", ANYTHING}};
    damage_at_random(subjects, COUNT_OF(subjects), 400);
}

Test(damage, zarr_and_orbax_give_no_wrong_value_where_they_have_checksums)
{
    static const checkpoint subjects[] = {
        {"zarr/v3.zarr/checked", "*.json", ANYTHING},
        {"zarr/v3.zarr/sharded", "*", ANYTHING},
        {"zarr/v2.zarr/inner", "*", ANYTHING},
#ifdef TSLI_HAVE_BLOSC
        {"zarr/v2.zarr", "*", ANYTHING},
#endif
        {"zarr/folders", "*", ANYTHING},
        {"zarr/ocdbt", "!(*/manifest.ocdbt|*/ocdbt/d/*)", ANYTHING},
        {"zarr/deep", "!(*/manifest.ocdbt)", ANYTHING}};
    damage_at_random(subjects, COUNT_OF(subjects), 400);
}

/* Files with checksums, cut or with a bit flipped at random: each tensor is right, or an error. */
#include <stdio.h>

#include "support/digest.h"

enum { TRIALS_PER_CHECKPOINT = 1000, MOST_FILES = 4 };

static const char *const checkpoints[][MOST_FILES] = {
    {"tensorflow/v1_dtypes"},
    {"tensorflow/v1_partitioned"},
    {"tensorflow/v1_snappy"},
    {"tensorflow/v2_dtypes.index", "tensorflow/v2_dtypes.data-00000-of-00001"},
    {"tensorflow/v2_partitioned.index", "tensorflow/v2_partitioned.data-00000-of-00001"},
    {"tensorflow/v2_snappy.index", "tensorflow/v2_snappy.data-00000-of-00001"},
    {"tensorflow/v2_iterator.index", "tensorflow/v2_iterator.data-00000-of-00001"},
    {"tensorflow/v2_sparse.index", "tensorflow/v2_sparse.data-00000-of-00001"},
    {"formats/stored.npz"},
    {"formats/deflated.npz"},
    {"formats/csr.npz"},
    {"formats/tensors.tfrecord"},
    {"formats/tensors.tfrecord.gz"},
};

/* Returns whether the damage was noticed. */
static bool expect_right_or_refused(const tsl_memory_file *files, size_t count,
                                    const tsl_reader *sound, const char *damage)
{
    tsl_reader *reader;
    if (tsl_reader_open_memory(files, count, files->path, NULL, &reader, &why) != TSL_SUCCESS) {
        cr_assert_not_null(strstr(why.message, files->path), "%s: %s", damage, why.message);
        return true;
    }
    bool noticed = false;
    for (size_t i = 0; i < tsl_reader_tensor_count(reader); i++) {
        const tsl_tensor *tensor = tsl_reader_tensor(reader, i);
        const tsl_tensor *original = tsl_reader_find(sound, tsl_tensor_name(tensor));
        uint32_t got = 0;
        uint32_t expected = 0;
        if (digest_tensor(reader, tensor, &got) != TSL_SUCCESS) {
            cr_assert_eq(why.status, TSL_ERR_CORRUPT, "%s: %s", damage, why.message);
            noticed = true;
            continue;
        }
        cr_assert_not_null(original, "%s: a tensor has a new name", damage);
        OK(digest_tensor(sound, original, &expected));
        cr_assert_eq(got, expected, "%s: %s is wrong", damage, tsl_tensor_name(tensor).data);
    }
    const bool fails_to_verify = tsl_reader_verify(reader, NULL, NULL, NULL, NULL) != TSL_SUCCESS;
    cr_assert_eq(fails_to_verify, noticed, "%s: verifying and reading disagree", damage);
    /* Only a TFRecord file can be cut so that a whole, shorter one is left. */
    cr_assert(noticed || tsl_reader_format(sound) == TSL_FORMAT_TFRECORD ||
                  tsl_reader_tensor_count(reader) == tsl_reader_tensor_count(sound),
              "%s: a tensor is gone", damage);
    tsl_reader_free(reader);
    return noticed;
}

static void damage_at_random(const char *const *names, uint64_t seed)
{
    tsl_memory_file files[MOST_FILES];
    size_t count = 0;
    for (; count < MOST_FILES && names[count]; count++) {
        files[count].path = names[count];
        files[count].data = load_file(data_path(names[count]), &files[count].size);
    }
    tsl_reader *sound;
    OK(tsl_reader_open(data_path(names[0]), NULL, &sound, &why));

    int noticed = 0;
    for (int trial = 0; trial < TRIALS_PER_CHECKPOINT; trial++) {
        tsl_memory_file *file = &files[random_below(&seed, (int64_t)count)];
        const size_t size = file->size;
        const size_t place = (size_t)random_below(&seed, (int64_t)size);
        const uint8_t bit = trial % 4 == 0 ? 0 : (uint8_t)(1 << random_below(&seed, 8));
        char damage[200];
        snprintf(damage, sizeof damage, "%s, %s byte %zu", file->path,
                 bit ? "flipped in" : "cut at", place);
        ((uint8_t *)file->data)[place] ^= bit;
        file->size = bit ? size : place;
        noticed += expect_right_or_refused(files, count, sound, damage);
        ((uint8_t *)file->data)[place] ^= bit;
        file->size = size;
    }
    cr_assert_gt(noticed, TRIALS_PER_CHECKPOINT / 2, "%s", names[0]);
    tsl_reader_free(sound);
    for (size_t i = 0; i < count; i++)
        free((void *)files[i].data);
}

Test(damage, random_cuts_and_flips_never_give_a_wrong_value)
{
    for (size_t i = 0; i < COUNT_OF(checkpoints); i++)
        damage_at_random(checkpoints[i], i);
}

/* The checksum of HDF5's newer structures, which is Bob Jenkins's lookup3 hash. */
#include "format/keras/hdf5.h"

#include "base/checked.h"
#include "codec/crc.h"

/* The state is three words, and the rounds of a mix take turns at changing them. */
enum { WORDS = 3, STATE_BYTES = WORDS * sizeof(uint32_t) };

static uint32_t rotate(uint32_t word, int bits)
{
    return word << bits | word >> (32 - bits);
}

static void mix(uint32_t *state)
{
    static const int rotations[] = {4, 6, 8, 16, 19, 4};
    for (size_t round = 0; round < TSLI_COUNT_OF(rotations); round++) {
        uint32_t *word = &state[round % WORDS];
        uint32_t *previous = &state[(round + 2) % WORDS];
        *word = (*word - *previous) ^ rotate(*previous, rotations[round]);
        *previous += state[(round + 1) % WORDS];
    }
}

static void mix_finally(uint32_t *state)
{
    static const int rotations[] = {14, 11, 25, 16, 4, 14, 24};
    for (size_t round = 0; round < TSLI_COUNT_OF(rotations); round++) {
        uint32_t *word = &state[(round + 2) % WORDS];
        const uint32_t previous = state[(round + 1) % WORDS];
        *word = (*word ^ previous) - rotate(previous, rotations[round]);
    }
}

static uint32_t lookup3(tsli_h5_bytes bytes)
{
    const uint32_t seed = 0xdeadbeefU + (uint32_t)bytes.left;
    uint32_t state[WORDS] = {seed, seed, seed};
    while (bytes.left > 0) {
        tsli_h5_bytes block = tsli_h5_take(&bytes, TSLI_MIN(bytes.left, STATE_BYTES));
        for (size_t i = 0; i < WORDS; i++)
            state[i] += (uint32_t)tsli_h5_number(&block, TSLI_MIN(block.left, sizeof *state));
        if (bytes.left > 0)
            mix(state);
        else
            mix_finally(state);
    }
    return state[WORDS - 1];
}

tsl_status tsli_h5_compare_checksum(tsli_h5_bytes bytes, uint32_t stored, tsl_error *err)
{
    if (tsli_crc_matches(lookup3(bytes), stored))
        return TSL_SUCCESS;
    return tsli_fail(err, TSL_ERR_CORRUPT,
                     "its structure at byte %" PRIu64 " does not match its checksum",
                     bytes.address);
}

tsl_status tsli_h5_drop_checksum(tsli_h5_bytes *bytes, tsl_error *err)
{
    tsli_h5_bytes rest = *bytes;
    *bytes = tsli_h5_take(&rest, rest.left - TSLI_MIN(rest.left, TSLI_H5_CHECKSUM_BYTES));
    return tsli_h5_compare_checksum(*bytes, (uint32_t)tsli_h5_number(&rest, rest.left), err);
}

/* The loop that counts bytes. */
#include "ops/tally.h"

#include "base/bytes.h"

/* Neighbours are often equal, and would wait for each other's count. So each lane has its own. */
enum { LANES = 8, LEAST_FOR_LANES = 4096 };

/* Returns how many codes it took. */
static size_t tally_in_lanes(const uint8_t *codes, size_t count, uint64_t *counts)
{
    uint64_t lanes[TSLI_BYTE_CODES][LANES] = {0};
    size_t done = 0;
    for (; count - done >= LANES; done += LANES) {
        const uint64_t word = tsli_load64(codes + done);
#pragma GCC unroll 8
        for (int lane = 0; lane < LANES; lane++)
            lanes[(uint8_t)(word >> 8 * lane)][lane]++;
    }
    for (int code = 0; code < TSLI_BYTE_CODES; code++)
        for (int lane = 0; lane < LANES; lane++)
            counts[code] += lanes[code][lane];
    return done;
}

void tsli_tally_bytes(const uint8_t *codes, size_t count, uint64_t counts[TSLI_BYTE_CODES])
{
    for (size_t i = count >= LEAST_FOR_LANES ? tally_in_lanes(codes, count, counts) : 0; i < count;
         i++)
        counts[codes[i]]++;
}

/* Packing elements with byte shuffles, which need SSSE3. */
#include "slice/gather.h"

#include <stdlib.h>
#include <string.h>

#include "base/vector.h"

#ifdef TSLI_AVX

/* Where the loads for one vector of the result begin, relative to its first element. */
static int64_t first_load(const tsli_gather *gather)
{
    return gather->step > 0 ? 0 : gather->width - (int64_t)gather->loads * TSLI_GATHER_BYTES;
}

bool tsli_gather_plan(int64_t width, int64_t step, tsli_gather *out)
{
    if (width > 4 || TSLI_GATHER_BYTES % width != 0 || step == 0 || step % width != 0 ||
        llabs(step) > width * TSLI_GATHER_MOST_LOADS || !__builtin_cpu_supports("ssse3"))
        return false;
    *out = (tsli_gather){.loads = (int)(llabs(step) / width), .width = width, .step = step};
    memset(out->shuffles, 0x80, sizeof out->shuffles); /* Gives a zero byte. */
    for (int64_t byte = 0; byte < TSLI_GATHER_BYTES; byte++) {
        int64_t source = byte / width * step + byte % width - first_load(out);
        out->shuffles[source / TSLI_GATHER_BYTES][byte] = (uint8_t)(source % TSLI_GATHER_BYTES);
    }
    return true;
}

__attribute__((target("ssse3"))) int64_t tsli_gather_run(const tsli_gather *gather, char *to,
                                                         const char *from, int64_t count)
{
    __m128i shuffles[TSLI_GATHER_MOST_LOADS];
    memcpy(shuffles, gather->shuffles, sizeof shuffles);
    const int loads = gather->loads;
    const int64_t batch = TSLI_GATHER_BYTES / gather->width;
    const int64_t advance = batch * gather->step;

    /* The loads reach up to the element after the batch, so the last batch is not done here. */
    int64_t batches = (count - 1) / batch;
    for (int64_t i = 0, offset = first_load(gather); i < batches; i++, offset += advance) {
        const __m128i_u *source = (const __m128i_u *)(from + offset);
        __m128i packed = _mm_shuffle_epi8(_mm_loadu_si128(source), shuffles[0]);
        for (int load = 1; load < loads; load++)
            packed |= _mm_shuffle_epi8(_mm_loadu_si128(source + load), shuffles[load]);
        _mm_storeu_si128((__m128i_u *)to + i, packed);
    }
    return batches * batch;
}

#else

bool tsli_gather_plan(int64_t width, int64_t step, tsli_gather *out)
{
    (void)width, (void)step, (void)out;
    return false;
}

int64_t tsli_gather_run(const tsli_gather *gather, char *to, const char *from, int64_t count)
{
    (void)gather, (void)to, (void)from, (void)count;
    return 0;
}

#endif

/* Vector code is compiled beside the portable code, and chosen at run time. */
#ifndef TSLI_OPS_VECTOR_H
#define TSLI_OPS_VECTOR_H

#include <stdbool.h>

#ifdef __x86_64__
#include <immintrin.h>
#define TSLI_AVX __attribute__((target("avx")))
#endif

static inline bool tsli_has_vectors(void)
{
#ifdef TSLI_AVX
    return __builtin_cpu_supports("avx");
#else
    return false;
#endif
}

#endif

/* Vector code is compiled beside the portable code, and chosen at run time. */
#ifndef TSLI_BASE_VECTOR_H
#define TSLI_BASE_VECTOR_H

#include <stdbool.h>

/* TSLI_PORTABLE leaves it all out, so that the code for other processors can be tested here. */
#if defined __x86_64__ && !defined TSLI_PORTABLE
#include <immintrin.h>
#define TSLI_AVX __attribute__((target("avx2,f16c,popcnt")))
#define TSLI_WIDE TSLI_AVX /* For plain loops, which the compiler then gives wider vectors. */
#else
#define TSLI_WIDE
#endif

static inline bool tsli_has_vectors(void)
{
#ifdef TSLI_AVX
    /* Every processor with AVX2 has the other two, and Clang cannot ask about F16C. */
    return __builtin_cpu_supports("avx2");
#else
    return false;
#endif
}

#endif

/* Choices that look random to a file, yet are the same on every run. */
#ifndef TSLI_BASE_RANDOM_H
#define TSLI_BASE_RANDOM_H

#include <stddef.h>
#include <stdint.h>

/* A number below `bound`, which is not 0. `state` may start at any value. */
static inline size_t tsli_pick(uint64_t *state, size_t bound)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)((*state >> 24) % bound);
}

#endif

/* Many small allocations, released together. A zeroed arena is empty. */
#ifndef TSLI_BASE_ARENA_H
#define TSLI_BASE_ARENA_H

#include "base/error.h"

typedef struct tsli_arena {
    struct tsli_arena_block *blocks;
    char *next;
    size_t left;
} tsli_arena;

/* Each returns NULL if memory runs out. Results are aligned to 8 bytes. */
void *tsli_arena_alloc(tsli_arena *arena, size_t size);
void *tsli_arena_items(tsli_arena *arena, size_t count, size_t item_size); /* zeroed */
void *tsli_arena_copy(tsli_arena *arena, const void *data, size_t size);
char *tsli_arena_text(tsli_arena *arena, tsl_string text); /* adds a NUL */
char *tsli_arena_printf(tsli_arena *arena, const char *format, ...) TSLI_PRINTF(2);

/* Forgets every allocation, but keeps a block for the next ones. */
void tsli_arena_reset(tsli_arena *arena);
void tsli_arena_clear(tsli_arena *arena);

/* Frees a tree of tsearch() whose keys belong to an arena. */
void tsli_arena_tree_free(void *root);

#endif

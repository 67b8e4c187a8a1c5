#include "support/support.h"

#include <stdlib.h>

#include "array/array.h"
#include "slice/gather.h"
#include "slice/layout.h"

enum { MOST_RANK = 3, LONGEST = 150 };

/* A layout over exactly the memory that it reaches, so that a sanitizer sees any stray access. */
typedef struct side {
    tsli_layout layout;
    int64_t tables[MOST_RANK][LONGEST];
    size_t size;
} side;

static tsli_axis draw_axis(int64_t count, int64_t step, int64_t *table, uint64_t *seed)
{
    int64_t choice = random_below(seed, 8);
    if (choice == 0)
        return (tsli_axis){count, (count - 1) * step, -step, NULL};
    for (int64_t k = 0; choice == 1 && k < count; k++) {
        int64_t other = random_below(seed, k + 1);
        table[k] = other < k ? table[other] : k;
        table[other] = k;
    }
    return (tsli_axis){count, 0, step, choice == 1 ? table : NULL};
}

/* Row-major or transposed, each axis perhaps spread out, flipped or shuffled. */
static void draw_side(side *s, int rank, const int64_t *shape, size_t width, uint64_t *seed)
{
    bool transposed = random_below(seed, 4) == 0;
    int64_t step = (int64_t)width;
    s->layout.rank = rank;
    s->size = width;
    for (int i = 0; i < rank; i++) {
        int axis = transposed ? i : rank - 1 - i;
        step *= random_below(seed, 3) == 0 ? 1 + random_below(seed, 5) : 1;
        s->layout.axes[axis] = draw_axis(shape[axis], step, s->tables[axis], seed);
        s->size += (size_t)((shape[axis] - 1) * step);
        step *= shape[axis];
    }
    s->layout.data = malloc(s->size);
    memset(s->layout.data, 0x5a, s->size);
}

static int64_t offset_of(const tsli_layout *layout, const int64_t *index)
{
    int64_t offset = 0;
    for (int axis = 0; axis < layout->rank; axis++)
        offset += tsli_axis_at(&layout->axes[axis], index[axis]);
    return offset;
}

static void fill_randomly(char *bytes, size_t size, uint64_t *seed)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)random_bits(seed);
}

/* Lines that are short, wide or far apart take the portable loops; the others, vector code. */
Test(copy_engine, moves_what_a_loop_over_elements_does_and_nothing_else)
{
    const size_t widths[] = {1, 2, 3, 4, 4, 8, 16};
    uint64_t seed = 7;
    for (int round = 0; round < 3000; round++) {
        int rank = round % (MOST_RANK + 1);
        int64_t shape[MOST_RANK], index[MOST_RANK] = {0};
        int64_t long_axis = random_below(&seed, MOST_RANK);
        for (int axis = 0; axis < MOST_RANK; axis++)
            shape[axis] = 1 + random_below(&seed, axis == long_axis ? LONGEST : rank == 2 ? 40 : 4);
        size_t width = widths[random_below(&seed, COUNT_OF(widths))];
        side to = {0}, from = {0};
        draw_side(&to, rank, shape, width, &seed);
        draw_side(&from, rank, shape, width, &seed);

        char *want = memcpy(malloc(to.size), to.layout.data, to.size);
        do {
            char *element = from.layout.data + offset_of(&from.layout, index);
            fill_randomly(element, width, &seed);
            memcpy(want + offset_of(&to.layout, index), element, width);
        } while (tsli_index_advance(rank, shape, index));
        tsli_layout_copy(&to.layout, &from.layout, width);
        cr_assert_eq(memcmp(to.layout.data, want, to.size), 0, "round %d", round);
        free(want);
        free(to.layout.data);
        free(from.layout.data);
    }
}

static void expect_packed(int64_t width, int64_t apart, int64_t count, uint64_t *seed)
{
    int64_t step = apart * width, reach = (count - 1) * llabs(step);
    char *source = malloc((size_t)(reach + width)), *got = malloc((size_t)(count * width));
    fill_randomly(source, (size_t)(reach + width), seed);
    tsli_layout to, from = {source, 1, {{count, step < 0 ? reach : 0, step, NULL}}};
    tsli_layout_row_major(got, (size_t)width, 1, &count, &to);
    tsli_layout_copy(&to, &from, (size_t)width);
    for (int64_t k = 0; k < count; k++) {
        if (memcmp(got + k * width, source + tsli_axis_at(from.axes, k), (size_t)width) != 0)
            cr_assert_fail("width %d, step %d, count %d", (int)width, (int)step, (int)count);
    }
    free(source);
    free(got);
}

Test(copy_engine, packs_every_small_stride_at_every_length)
{
    uint64_t seed = 8;
    for (int64_t width = 1; width <= 8; width *= 2) {
        for (int64_t apart = -TSLI_GATHER_MOST_LOADS - 1; apart <= TSLI_GATHER_MOST_LOADS + 1;
             apart++) {
            for (int64_t count = 1; count <= 100; count++)
                expect_packed(width, apart, count, &seed);
        }
    }
}

Test(copy_engine, fills_only_the_layout)
{
    char bytes[] = "............";
    tsli_layout_fill(&(tsli_layout){bytes, 2, {{2, 0, 6, NULL}, {2, 0, 2, NULL}}}, "ab", 2);
    tsli_layout_fill(&(tsli_layout){bytes, 2, {{2, 0, 6, NULL}, {0, 0, 2, NULL}}}, "xx", 2);
    cr_assert_str_eq(bytes, "abab..abab..");
}

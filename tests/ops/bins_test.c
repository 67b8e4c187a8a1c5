/* Ranges and bins, with vector code and without, against a search through the edges. */
#include "ops/bins.h"

#include <float.h>
#include <math.h>

#include "base/checked.h"
#include "base/vector.h"
#include "support/watched_storage.h"

enum { MOST_BINS = 300, COUNT = 4 * MOST_BINS + 3, WEIGHT = 3 };

/* Each edge and its neighbours, among random numbers and some that are not finite. */
static void make_numbers(const tsli_bins *bins, double *numbers)
{
    uint64_t seed = 1;
    const double min = bins->edges[0];
    const double max = bins->edges[bins->count];
    for (size_t i = 0; i < COUNT; i++) {
        const double edge = bins->edges[i / 4 % (bins->count + 1)];
        const double share = (double)(random_bits(&seed) % 1000) / 1000;
        const double kinds[] = {edge, nextafter(edge, min), nextafter(edge, max),
                                min * share + max * (1 - share)};
        numbers[i] = kinds[i % 4];
    }
    numbers[3] = NAN;
    numbers[7] = INFINITY;
    numbers[11] = -INFINITY;
}

static void expect_exact_counts(double min, double max, size_t count, bool is_discrete)
{
    for (int vectorized = 0; vectorized <= tsli_has_vectors(); vectorized++) {
        double edges[MOST_BINS + 1];
        double numbers[COUNT];
        uint64_t totals[MOST_BINS] = {0};
        uint64_t expected[MOST_BINS] = {0};
        tsli_bins bins = {.count = count, .edges = edges, .totals = totals};
        tsli_bins_lay_out(&bins, min, max, is_discrete);
        make_numbers(&bins, numbers);
        for (size_t i = 0; i < COUNT; i++) {
            size_t bin = count - 1;
            while (bin > 0 && numbers[i] < edges[bin])
                bin--;
            expected[bin] += isfinite(numbers[i]) ? WEIGHT : 0;
        }
        tsli_bins_add(&bins, numbers, COUNT, WEIGHT, vectorized);
        cr_expect_eq(memcmp(totals, expected, sizeof totals), 0, "%g to %g in %zu bins", min, max,
                     count);
    }
}

Test(bins, numbers_on_and_beside_edges_are_counted_exactly)
{
    static const double ranges[][2] = {{0, 1},
                                       {-0.113, 0.097},
                                       {-DBL_MAX, DBL_MAX},
                                       {0, DBL_MAX},
                                       {1, 1 + 9 * DBL_EPSILON},
                                       {1e15, 1e15 + 77},
                                       {3 * DBL_TRUE_MIN, 999 * DBL_TRUE_MIN},
                                       {0, DBL_TRUE_MIN}};
    static const size_t counts[] = {1, 2, 7, 20, 256, 257, MOST_BINS};
    for (size_t i = 0; i < TSLI_COUNT_OF(ranges); i++) {
        for (size_t j = 0; j < TSLI_COUNT_OF(counts); j++)
            expect_exact_counts(ranges[i][0], ranges[i][1], counts[j], false);
    }
    expect_exact_counts(-3, 17, 21, true);
    expect_exact_counts(2.5, 2.5, 1, true);
}

Test(bins, the_range_is_found_wherever_its_bounds_and_non_finite_numbers_lie)
{
    enum { FEW = 37 };
    for (int vectorized = 0; vectorized <= tsli_has_vectors(); vectorized++) {
        for (size_t at = 0; at + 1 < FEW; at++) {
            double numbers[FEW];
            for (size_t i = 0; i < FEW; i++)
                numbers[i] = 5;
            tsli_number_range range = {.min = INFINITY, .max = -INFINITY};
            numbers[at] = 1;
            numbers[at + 1] = 9;
            tsli_number_range_add(&range, numbers, FEW, WEIGHT, vectorized);
            cr_expect(range.min == 1 && range.max == 9);

            numbers[at] = -0.0;
            numbers[at + 1] = 0.0;
            tsli_number_range_add(&range, numbers, FEW, WEIGHT, vectorized);
            cr_expect(range.min == 0 && signbit(range.min));

            numbers[at] = NAN;
            numbers[at + 1] = -INFINITY;
            tsli_number_range_add(&range, numbers, FEW, WEIGHT, vectorized);
            cr_expect(range.min == 0 && range.max == 9);
            cr_expect(range.nan == WEIGHT && range.inf == WEIGHT);
        }
    }
}

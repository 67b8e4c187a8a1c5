/* Dealing the entries of a hash table to ranks by key. */
#include <stdio.h>

#include "catalog/catalog.h"
#include "support/arrays.h"
#include "support/transforms.h"
#include "support/writing.h"

static const tsl_reader *table(const tsl_array *keys, const tsl_array *values)
{
    return reader_holding("model", "t-keys", keys, "t-values", values, "w",
                          VECTOR(FLOAT32, 1, 2, 3), NULL);
}

Test(deal_tables, a_key_goes_to_its_remainder_which_is_never_negative)
{
    const tsl_array *keys = array_of(INT64S(4, -1, INT64_MIN, 2, -3, INT64_MAX), SHAPED(6));
    const tsl_reader *dealt =
        MADE(tsl_transform_deal_by_key, table(keys, VECTOR(FLOAT32, 0, 1, 2, 3, 4, 5)), "t", 3);
    static const char *const rows[] = {"[4]", "[0, 2, 5]", "[1, 3]"};
    for (size_t i = 0; i < 3; i++) {
        const tsl_reader *rank = MADE(tsl_transform_rank, dealt, i, 3);
        SAME_TEXT(values_text(rank, "t-values", NULL), rows[i]);
        SAME_TEXT(values_text(rank, "w", NULL), "[1, 2, 3]");
    }
    SAME_TEXT(values_text(MADE(tsl_transform_rank, dealt, 2, 3), "t-keys", NULL), "[-1, 2]");
    SAME_TEXT(values_text(dealt, "t-values", NULL), "[0, 1, 2, 3, 4, 5]");
}

Test(deal_tables, it_takes_the_place_of_a_cut)
{
    const tsl_reader *cut =
        MADE(tsl_transform_partition, table(VECTOR(INT32, 1, 3, -5), VECTOR(FLOAT32, 7, 8, 9)),
             CUT("*", 0, 2));
    OK(tsl_save_ranks(MADE(tsl_transform_deal_by_key, cut, "t", 2), scratch_path("{}.safetensors"),
                      2, WRITING(), &why));
    const tsl_reader *odd = reader_at(scratch_path("1.safetensors"));
    SAME_TEXT(values_text(odd, "t-values", NULL), "[7, 8, 9]");
    SAME_TEXT(values_text(odd, "w", NULL), "[3]");
    SAME_TEXT(values_text(reader_at(scratch_path("0.safetensors")), "t-keys", NULL), "[]");
}

Test(deal_tables, keys_with_no_rank_are_refused)
{
    const tsl_reader *tables = fixture_reader("graph/tables_a");
    REFUSED(TSL_ERR_UNSUPPORTED, "keys that are strings", tsl_transform_deal_by_key, tables,
            "words", 2);
    REFUSED(TSL_ERR_UNSUPPORTED, "DenseHashTable", tsl_transform_deal_by_key, tables, "dense", 2);
    REFUSED(TSL_ERR_UNSUPPORTED, "several elements", tsl_transform_deal_by_key,
            table(array_of(INT64S(1, 2), SHAPED(1, 2)), VECTOR(FLOAT32, 1)), "t", 2);
    REFUSED(TSL_ERR_NOT_FOUND, "no hash table 'x'", tsl_transform_deal_by_key, tables, "x", 2);
    REFUSED(TSL_ERR_ARGUMENT, "not 0", tsl_transform_deal_by_key, tables, "plain", 0);
}

Test(deal_tables, a_deal_that_no_longer_fits_is_refused)
{
    const tsl_reader *dealt =
        MADE(tsl_transform_deal_by_key, table(VECTOR(INT64, 0, 1), VECTOR(FLOAT32, 7, 8)), "t", 2);
    REFUSED(TSL_ERR_MISMATCH, "to 2 ranks, not 3", tsl_transform_rank, dealt, 0, 3);
    const tsl_reader *turned = MADE(tsl_transform_extract, dealt,
                                    LIST(tsl_pick, {"t-*", .slice = parsed_slice("::-1")}), false);
    REFUSED(TSL_ERR_MISMATCH, "rearranged", tsl_transform_rank, turned, 0, 2);
}

/* Rows of 300 elements take several bands each. */
Test(deal_tables, one_pass_writes_what_each_rank_holds_with_a_tiny_budget)
{
    static const char *const endings[] = {"", ".safetensors", ".npz"};
    uint64_t seed = 4;
    for (int round = 0; round < 18; round++) {
        int64_t keys[100];
        const int64_t size = round == 1 ? 0 : random_below(&seed, COUNT_OF(keys));
        for (int64_t i = 0; i < size; i++)
            keys[i] = (int64_t)random_bits(&seed);
        const size_t count = 1 + (size_t)random_below(&seed, 6);
        const tsl_dtype dtype = round % 6 == 3 ? TSL_DTYPE_STRING : TSL_DTYPE_INT32;
        const tsl_reader *source = resaved(
            table(array_of((tsl_span){TSL_DTYPE_INT64, keys, (size_t)size}, SHAPED(size)),
                  free_later(counting_array(dtype, SHAPED(size, round % 4 ? round % 4 : 300)))));
        ((tsl_reader *)source)->settings.memory_budget = 512;
        const tsl_reader *dealt = MADE(tsl_transform_deal_by_key, source, "t", count);

        char name[40];
        snprintf(name, sizeof name, "%d-{}%s", round, endings[round % 3]);
        OK(tsl_save_ranks(dealt, scratch_path(name), count, WRITING(), &why));
        for (size_t i = 0; i < count; i++) {
            OK(tsl_save(MADE(tsl_transform_rank, dealt, i, count), scratch_path("alone"),
                        WRITING(.replace = true), &why));
            snprintf(name, sizeof name, "%d-%zu%s", round, i, endings[round % 3]);
            expect_same_checkpoint(scratch_path(name), scratch_path("alone"));
        }
    }
    cr_expect_null(strstr(notes_heard, "no tensor is cut"));
}

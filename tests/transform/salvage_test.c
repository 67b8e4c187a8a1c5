#include <stdio.h>

#include "slice/boxes.h"
#include "transform/readers.h"

static char losses[1024];

static void list_loss(void *user, const tsl_fault *fault)
{
    (void)user;
    size_t used = strlen(losses);
    if (fault->tensor)
        snprintf(losses + used, sizeof losses - used, "%s[%s] ",
                 tsl_tensor_name(fault->tensor).data,
                 tsli_box_phrase(tsl_tensor_rank(fault->tensor), fault->box).text);
    else
        snprintf(losses + used, sizeof losses - used, "%s ", strrchr(fault->file, '/') + 1);
}

static const tsl_reader *salvaged(const tsl_reader *source)
{
    return resaved(MADE(tsl_transform_salvage, source, list_loss, NULL));
}

/* A copy with one bit flipped in a piece. */
static const tsl_reader *damaged(const tsl_reader *source, const char *name, size_t piece)
{
    const tsl_reader *copy = resaved(source);
    const tsl_tensor *tensor = tensor_named(copy, name);
    tsl_piece_info info = {.struct_size = sizeof info};
    OK(tsl_tensor_piece_info(tensor, piece, &info, &why));
    flip_bit(tsl_tensor_piece_file(tensor, piece), info.offset + info.size - 1);
    return reader_at(tsl_reader_path(copy));
}

Test(salvage, loses_only_the_damaged_slice)
{
    const tsl_reader *rest =
        salvaged(damaged(fixture_reader("tensorflow/v2_partitioned"), "rows", 1));
    SAME_TEXT(losses, "rows[3,3:-] ");
    SAME_TEXT(names_text(rest), "columns cube grid pinwheel rows words");
    SAME_TEXT(pieces_text(rest, "rows"), "0,3:- 6,4:-");
    SAME_TEXT(values_text(rest, "rows", "[2, 6], 0"), "[12, 36]");
}

Test(salvage, loses_nothing_of_a_sound_checkpoint_even_with_a_gap)
{
    SAME_TEXT(names_text(salvaged(fixture_reader("tensorflow/v2_gap"))), "intact rows");
    SAME_TEXT(names_text(salvaged(fixture_reader("tensorflow/v2_sparse"))), "x");
    cr_expect_eq(tsl_reader_tensor_count(salvaged(fixture_reader("tensorflow/v2_iterator"))),
                 tsl_reader_tensor_count(fixture_reader("tensorflow/v2_iterator")));
    SAME_TEXT(losses, "");
}

Test(salvage, a_sparse_tensor_is_lost_as_one)
{
    SAME_TEXT(names_text(salvaged(damaged(fixture_reader("tensorflow/v2_sparse"), "x/values", 0))),
              "");
    SAME_TEXT(losses, "x[-:-] ");
}

Test(salvage, slices_that_overlap_are_both_lost)
{
    SAME_TEXT(names_text(salvaged(fixture_reader("tensorflow/v2_overlap"))), "intact");
    SAME_TEXT(losses, "rows[0,6:-] rows[4,6:-] ");
}

Test(salvage, lists_a_missing_shard_and_the_gap_that_it_leaves)
{
    copy_file(data_path("tensorflow/v1_sharded-00000-of-00003"), scratch_path("m-00000-of-00003"));
    copy_file(data_path("tensorflow/v1_sharded-00002-of-00003"), scratch_path("m-00002-of-00003"));
    SAME_TEXT(names_text(salvaged(reader_at(scratch_path("m")))), "only0 only2 rows");
    SAME_TEXT(losses, "m-00001-of-00003 rows[3,3:0,6] ");
}

Test(salvage, the_graph_forgets_a_lost_variable)
{
    const tsl_reader *rest = salvaged(damaged(fixture_reader("graph/module"), "step", 0));
    SAME_TEXT(key_at_path(rest, "step"), "");
    SAME_TEXT(key_at_path(rest, "model/dense/bias"), VARIABLE("model/dense/bias"));
}

Test(salvage, variables_outlast_a_damaged_graph)
{
    SAME_TEXT(names_text(salvaged(damaged(fixture_reader("graph/head"), TSL_GRAPH_TENSOR, 0))),
              "model/head");
}

static const tsl_reader *without_shard(const tsl_reader *whole, size_t shard)
{
    cr_assert_eq(remove(tsl_reader_file(whole, 1 + shard, NULL)), 0);
    tsl_open_options options = {.struct_size = sizeof options, .allow_missing_files = true};
    return MADE(tsl_reader_open, tsl_reader_path(whole), &options);
}

static const tsl_reader *with_a_shard_each(const tsl_reader *source)
{
    tsl_write_options options = {
        .struct_size = sizeof options, .max_shard_size = 1, .no_sync = true};
    OK(tsl_save(source, scratch_path("m"), &options, &why));
    return reader_at(scratch_path("m"));
}

Test(salvage, lists_the_tensors_that_opening_left_out)
{
    const tsl_array *one = VECTOR(INT8, 1);
    const tsl_reader *whole = with_a_shard_each(reader_holding("in", "a", one, "b", one, NULL));
    SAME_TEXT(names_text(salvaged(without_shard(whole, 1))), "a");
    SAME_TEXT(losses, "m.data-00001-of-00002 b[-] ");
}

Test(salvage, a_sparse_tensor_does_not_outlast_its_default)
{
    const tsl_array *sparse = sparse_form(VECTOR(INT8, 5, 1), &(int8_t){5});
    const tsl_reader *whole = with_a_shard_each(reader_holding("in", "x", sparse, NULL));
    const char *file = tsl_tensor_piece_file(tensor_named(whole, "x/default_value"), 0);
    size_t shard = 0;
    while (strcmp(tsl_reader_file(whole, 1 + shard, NULL), file) != 0)
        shard++;
    SAME_TEXT(names_text(salvaged(without_shard(whole, shard))), "x/indices x/values");
}

Test(salvage, a_sparse_slice_does_not_pass_for_the_whole_without_its_extents)
{
    const tsl_reader *row =
        resaved(slice_in_place(fixture_reader("tensorflow/v2_sparse"), "x", "1"));
    SAME_TEXT(names_text(salvaged(damaged(row, "x/extents", 0))), "x/indices x/values");
}

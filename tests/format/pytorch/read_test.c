#include <stdio.h>
#include <stdlib.h>

#include "format/pytorch/torch.h"
#include "support/samples.h"

static const char *fixture(const char *name)
{
    char path[128];
    snprintf(path, sizeof path, "torch/%s", name);
    return data_path(path);
}

/* A copy with the first `old` replaced by as many bytes of `new`, and without its last bytes. */
static const char *spoiled(const char *name, const char *old, size_t size, const char *new,
                           size_t lost)
{
    size_t total;
    uint8_t *bytes = load_file(fixture(name), &total);
    uint8_t *at = memmem(bytes, total, old, size);
    cr_assert_not_null(at);
    memcpy(at, new, size);
    const char *path = sample_of_bytes("bad.pt", bytes, total - lost);
    free(bytes);
    return path;
}

Test(torch_read, views_read_alike_from_every_container)
{
    const char *names[] = {"views.pt", "legacy.pt", "protocol1.pt", "repacked.pt", "no_crc.pt"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const tsl_reader *reader = sample_open(fixture(names[i]));
        cr_expect_eq(tsl_reader_format(reader), TSL_FORMAT_TORCH);
        cr_expect_eq(tsl_reader_tensor_count(reader), 6);
        SAMPLE_HAS(reader, "matrix", "2", 8, 9, 10, 11);
        SAMPLE_HAS(reader, "turned", "1", 1, 5, 9);
        SAMPLE_HAS(reader, "corner", "...", 6, 7, 10, 11);
        SAMPLE_HAS(reader, "repeated", "...", 4, 5, 4, 5);
        SAMPLE_HAS(reader, "nested.0.7", "...", 5, 6);
    }
}

Test(torch_read, flags_and_packed_types_give_the_values_that_pytorch_shows)
{
    const tsl_reader *reader = sample_open(fixture("kinds.pt"));
    SAMPLE_HAS(reader, "neg", "1:", -5, -6, -7);
    SAMPLE_HAS(reader, "uint16", "...", 8, 9, 10, 11);
    SAMPLE_HAS(reader, "float4", "...", 3, 4, 2, 1);
    tsl_array *conj;
    OK(try_read_index(reader, "conj", "1", &conj));
    cr_expect_arr_eq(tsl_array_data(conj), ((float[]){1, -5}), 2 * sizeof(float));
    tsl_array_free(conj);
}

Test(torch_read, sparse_layouts_are_one_tensor_and_repeats_add_up)
{
    const tsl_reader *reader = sample_open(fixture("kinds.pt"));
    SAMPLE_HAS(reader, "coo", "...", 2, 4, 0);
    const char *names[] = {"hybrid", "csr", "csc"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        SAMPLE_HAS(reader, names[i], "...", 0, 1, 0, 2, 0, 3);
        SAMPLE_HAS(reader, names[i], "1:, 1:", 0, 3);
    }
}

Test(torch_read, quantized_tensors_come_with_their_parameters)
{
    const tsl_reader *reader = sample_open(fixture("kinds.pt"));
    SAMPLE_HAS(reader, "q", "...", 3, 4, 5, 6);
    SAMPLE_HAS(reader, "q.q_zero_point", "...", 3);
    SAMPLE_HAS(reader, "channels.q_scale", "...", 1, 2, 4);
    SAMPLE_HAS(reader, "channels.q_axis", "...", 0);
}

Test(torch_read, what_cannot_be_read_is_said)
{
    const tsl_reader *reader = sample_open(fixture("kinds.pt"));
    NOTED("tensor 'bits' is left out");
    NOTED("tensor 'bsr' is left out");
    FAILS(try_read_index(reader, "meta", NULL, NULL), TSL_ERR_UNSUPPORTED, "meta device");
    FAILS(sample_load(fixture("partial.pt")), TSL_ERR_UNSUPPORTED, "placement");
}

Test(torch_read, objects_are_searched_and_cycles_skipped)
{
    const char *names[] = {"objects.pt", "protocol5.pt"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const tsl_reader *reader = sample_open(fixture(names[i]));
        cr_expect_eq(tsl_reader_tensor_count(reader), 8);
        SAMPLE_HAS(reader, "model.0.weight", "...", 4);
        SAMPLE_HAS(reader, "args.prior", "...", 0, 1, 2, 3);
        SAMPLE_HAS(reader, "args.prior#2", "...", 4, 5, 6, 7);
        SAMPLE_HAS(reader, "fortran", "1", 4, 5, 6, 7);
        SAMPLE_HAS(reader, "permuted", "...", 0, 1, 4, 5, 2, 3, 6, 7);
    }
}

Test(torch_read, only_an_optimizers_state_is_dropped)
{
    tsl_reader *dropped;
    OK(tsl_transform_drop_optimizer(sample_open(fixture("objects.pt")), &dropped, &why));
    cr_expect_eq(tsl_reader_tensor_count(dropped), 5);
    tsl_reader_free(dropped);
    cr_expect(tsli_torch_is_optimizer_state((tsl_string){BYTES("state.0.exp_avg")}));
    cr_expect_not(tsli_torch_is_optimizer_state((tsl_string){BYTES("model.optimizer.weight")}));
    cr_expect_not(tsli_torch_is_optimizer_state((tsl_string){BYTES("state.encoder.bias")}));
}

Test(torch_read, a_ranks_file_holds_its_box_of_the_whole)
{
    const tsl_reader *reader = sample_open(fixture("rank1.pt"));
    SAMPLE_HAS(reader, "rows", "2", 8, 9, 10, 11);
    SAMPLE_HAS(reader, "columns", "0, 2:", 2, 3);
    SAMPLE_HAS(reader, "copies", "0", 0, 1, 2, 3);
    FAILS(try_read_index(reader, "rows", "1", NULL), TSL_ERR_INCOMPLETE, "rows");
    FAILS(try_read_index(reader, "one_row", NULL, NULL), TSL_ERR_INCOMPLETE, "one_row");
}

Test(torch_read, a_trainers_folder_opens_as_its_set_unless_it_has_safetensors)
{
    SAMPLE_HAS(sample_open(fixture("set")), "b", "...", 4, 5, 6, 7);
    copy_file(fixture("views.pt"), scratch_path("pytorch_model.bin"));
    copy_file(sample_path("model.safetensors"), scratch_path("model.safetensors"));
    cr_expect_eq(tsl_reader_format(sample_open(scratch_path("."))), TSL_FORMAT_SAFETENSORS);
}

Test(torch_read, damage_is_an_error_that_names_its_place)
{
    FAILS(sample_load(spoiled("views.pt", BYTES("\0\0\xa0\x40\0\0\xc0\x40"),
                              "\1\0\xa0\x40\0\0\xc0\x40", 0)),
          TSL_ERR_CORRUPT, "checksum");
    FAILS(sample_load(spoiled("views.pt", BYTES("turned"), "burned", 0)), TSL_ERR_CORRUPT,
          "data.pkl");
    FAILS(sample_load(spoiled("no_crc.pt", BYTES("QK\6"), "QK\7", 0)), TSL_ERR_CORRUPT,
          "tensor 'corner': it ends at element 13");
    FAILS(sample_load(spoiled("legacy.pt", BYTES("\x0c\0\0\0\0\0\0\0"), "\x0b\0\0\0\0\0\0\0", 0)),
          TSL_ERR_CORRUPT, "11 elements");
    FAILS(sample_load(spoiled("legacy.pt", BYTES("c"), "c", 1)), TSL_ERR_CORRUPT, "cut short");
}

Test(torch_read, a_salvage_does_without_the_zip_directory)
{
    const char *path = spoiled("views.pt", BYTES("PK"), "PK", 200);
    FAILS(sample_load(path), TSL_ERR_CORRUPT, "salvage");
    tsl_reader *reader = open_noting(path, OPEN_OPTIONS(.allow_damage = true));
    SAMPLE_HAS(reader, "corner", "...", 6, 7, 10, 11);
    SAMPLE_HAS(reader, "nested.0.7", "...", 5, 6);
    tsl_reader_free(reader);
}

Test(torch_read, a_salvage_keeps_a_file_without_checksums_whole)
{
    tsl_reader *reader = open_noting(fixture("no_crc.pt"), OPEN_OPTIONS(.allow_damage = true));
    cr_expect_eq(tsl_reader_tensor_count(reader), 6);
    SAMPLE_HAS(reader, "corner", "...", 6, 7, 10, 11);
    SAMPLE_HAS(reader, "nested.0.7", "...", 5, 6);
    tsl_reader_free(reader);
}

Test(torch_read, an_empty_tensor_does_not_count_as_unchecked)
{
    const char *paths[] = {
        save_counting("empty.pt", TSL_FORMAT_TORCH, TSL_DTYPE_FLOAT32, 2, SHAPE(0, 3)),
        fixture("repacked_empty.pt")};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        tsl_verify_summary summary = {.struct_size = sizeof summary};
        OK(tsl_reader_verify(sample_open(paths[i]), NULL, NULL, &summary, &why));
        cr_expect_eq(summary.unchecked_pieces, 0, "%s", paths[i]);
    }
}

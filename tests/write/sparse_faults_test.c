/* A write of sparse tensors that runs out of memory or disk fails, and leaves nothing behind. */
#include "support/arrays.h"
#include "support/transforms.h"
#include "support/writing.h"
#include "write/injection.h"

static tsl_status append_entries(const tsl_reader *unused)
{
    (void)unused;
    tsl_writer *writer;
    tsl_writer_sparse *sparse;
    tsl_status status =
        tsl_writer_open(scratch_path("out"), WRITING(.replace = true), &writer, &why);
    if (status != TSL_SUCCESS)
        return status;
    status = tsl_writer_declare_sparse(writer, (tsl_string)LITERAL("x"), TSL_DTYPE_STRING, 1,
                                       SHAPE(9), &(tsl_string)LITERAL("none"), &sparse, &why);
    if (status != TSL_SUCCESS)
        goto done;
    status = tsl_writer_append_entries(sparse, INT64S(5, 2), STRINGS({"a", 1}, {"bc", 2}), &why);
    if (status == TSL_SUCCESS)
        status = tsl_writer_commit(writer, &why);
done:
    tsl_writer_free(writer);
    return status;
}

static tsl_status save_columns(const tsl_reader *cut)
{
    return tsl_save(cut, scratch_path("out.npz"),
                    WRITING(.replace = true, .sparse_layout = TSL_LAYOUT_CSC), &why);
}

static tsl_status save_ranks(const tsl_reader *cut)
{
    return tsl_save_ranks(cut, scratch_path("out-{}.safetensors"), 2, WRITING(.replace = true),
                          &why);
}

static void fail_at_every_step(tsl_status (*write)(const tsl_reader *), fault_kind kind,
                               long stride)
{
    const tsl_array *sparse =
        sparse_array_of(SHAPED(4, 4), INT64S(0, 3, 1, 0, 3, 2), FLOATS(1, 2, 3), NULL);
    const tsl_reader *cut =
        MADE(tsl_transform_partition, reader_holding("m", "x", sparse, NULL), CUT("x", 1, 2));
    injection fault = {.struck = true};
    long step = 0;
    for (; fault.struck; step += stride) {
        const size_t files = scratch_file_count();
        fault = (injection){.kind = kind, .step = step};
        inject(&fault);
        const tsl_status status = write(cut);
        inject(NULL);
        if (status == TSL_SUCCESS)
            continue;
        cr_assert(fault.struck, "%s", why.message);
        cr_assert_eq(status, kind == FILL_DISK ? TSL_ERR_IO : TSL_ERR_NO_MEMORY, "%s", why.message);
        if (!strstr(why.message, "only the ranks below"))
            cr_assert_eq(scratch_file_count(), files, "after: %s", why.message);
    }
    cr_assert_gt(step, stride, "no fault was injected");
}

Test(sparse_faults, an_appending_writer_survives_any_failed_allocation)
{
    fail_at_every_step(append_entries, EXHAUST_MEMORY, 1);
}

Test(sparse_faults, a_change_of_layout_survives_any_failed_allocation)
{
    fail_at_every_step(save_columns, EXHAUST_MEMORY, 1);
}

Test(sparse_faults, ranks_survive_any_failed_allocation)
{
    fail_at_every_step(save_ranks, EXHAUST_MEMORY, 1);
}

Test(sparse_faults, a_full_disk_leaves_nothing_of_appended_entries)
{
    fail_at_every_step(append_entries, FILL_DISK, 7);
}

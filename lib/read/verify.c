/* Checking a whole checkpoint. Pieces are checked side by side in rounds, and reported in order. */
#include <tensorslice/verify.h>

#include "base/checked.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/parallel.h"
#include "feed/piece.h"
#include "format/format.h"

/* A round's results are held until all are known, which takes a message's room for each piece. */
enum { ROUND_PIECES = 256 };

/* One piece to check, and what came of it. */
typedef struct entry {
    const tsl_tensor *tensor;
    size_t piece;
    bool checked;
    tsl_status status;
    tsl_error failure;
} entry;

typedef struct audit {
    const tsl_reader *reader;
    tsl_fault_fn on_fault;
    void *user;
    tsl_verify_summary summary;
    tsli_progress progress;
    tsl_error first;
    const tsl_tensor *covered; /* The tensor whose cover is being walked. */
    uint64_t round_bytes;
    size_t count;
    entry round[ROUND_PIECES];
} audit;

static void report(audit *a, tsl_fault fault, const tsl_error *failure)
{
    if (a->summary.faults++ == 0)
        a->first = *failure;
    fault.status = failure->status;
    fault.message = failure->message;
    if (a->on_fault)
        a->on_fault(a->user, &fault);
}

static tsl_status check_entry(void *context, size_t index, tsl_error *err)
{
    audit *a = context;
    entry *e = &a->round[index];
    e->status = tsli_verify_piece(e->tensor, e->piece, &a->progress, &e->checked, &e->failure);
    if (tsli_is_transient(e->status))
        return tsli_error_forward(err, &e->failure);
    return TSL_SUCCESS;
}

static tsl_status run_round(audit *a, tsl_error *err)
{
    tsl_status status =
        tsli_run_tasks(a->reader->settings.threads, a->round_bytes, a->count, check_entry, a, err);
    /* Tasks start in order, so all those before one that ends the call have run. */
    for (const entry *e = a->round; e < a->round + a->count && !tsli_is_transient(e->status); e++) {
        a->summary.pieces++;
        if (e->status == TSL_SUCCESS) {
            if (!e->checked)
                a->summary.unchecked_pieces++;
            continue;
        }
        tsl_extent box[TSL_MAX_RANK];
        tsl_tensor_piece_box(e->tensor, e->piece, box);
        report(a,
               (tsl_fault){.tensor = e->tensor,
                           .box = box,
                           .file = tsl_tensor_piece_file(e->tensor, e->piece)},
               &e->failure);
    }
    a->count = 0;
    a->round_bytes = 0;
    return status;
}

static tsl_status add_pieces(audit *a, const tsl_tensor *tensor, tsl_error *err)
{
    /* One load reads all the entries of a sparse tensor, however many pieces it has. */
    const size_t count = tensor->sparse ? TSLI_MIN(tsl_tensor_piece_count(tensor), 1)
                                        : tsl_tensor_piece_count(tensor);
    const uint64_t each = tensor->bytes / TSLI_MAX(count, 1);
    for (size_t piece = 0; piece < count; piece++) {
        entry *e = &a->round[a->count++];
        e->tensor = tensor;
        e->piece = piece;
        if (tsli_add_overflows(a->round_bytes, each, &a->round_bytes))
            a->round_bytes = UINT64_MAX;
        tsl_status status = a->count == ROUND_PIECES ? run_round(a, err) : TSL_SUCCESS;
        if (status != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

static bool report_cover(void *user, tsl_cover_fault fault, const tsl_extent *box)
{
    audit *a = user;
    const tsl_tensor *tensor = a->covered;
    tsl_error failure;
    tsli_tensor_cover_failure(tensor, fault, box, &failure);
    report(a, (tsl_fault){.tensor = tensor, .box = box}, &failure);
    return true;
}

static tsl_status check_tensor(audit *a, const tsl_tensor *tensor, tsl_error *err)
{
    tsl_status status = add_pieces(a, tensor, err);
    if (status != TSL_SUCCESS || tsli_tensor_check_cover(tensor, NULL, NULL) == TSL_SUCCESS)
        return status;
    /* The faults of its pieces are reported before its gaps and overlaps. */
    a->covered = tensor;
    status = run_round(a, err);
    return status == TSL_SUCCESS ? tsl_tensor_cover_faults(tensor, report_cover, a, err) : status;
}

static void report_file(void *context, const tsli_file *file, const tsl_error *fault)
{
    report(context, (tsl_fault){.file = tsli_file_path(file)}, fault);
}

static tsl_status check_files(audit *a, tsl_error *err)
{
    const tsl_reader *reader = a->reader;
    tsl_error fault;
    for (size_t i = 0; i < reader->file_count; i++) {
        const tsl_status status = tsli_file_check(reader->files[i], &fault);
        if (tsli_is_transient(status))
            return tsli_error_forward(err, &fault);
        if (status != TSL_SUCCESS)
            report_file(a, reader->files[i], &fault);
    }
    for (const tsli_flaw *flaw = reader->flaws; flaw; flaw = flaw->next) {
        tsli_error_set(&fault, TSL_ERR_CORRUPT, "%s", flaw->message);
        report_file(a, flaw->file, &fault);
    }
    /* A transform has its source's format, but no files. */
    const tsli_format *format = tsli_format_of(reader->format);
    if (reader->file_count == 0 || !format || !format->verify)
        return TSL_SUCCESS;
    return format->verify(reader, report_file, a, err);
}

static tsl_status check_all(audit *a, tsl_error *err)
{
    const tsl_reader *reader = a->reader;
    for (size_t i = 0; i < reader->count; i++) {
        if (tsli_add_overflows(a->summary.bytes, reader->tensors[i].bytes, &a->summary.bytes))
            a->summary.bytes = UINT64_MAX;
    }
    tsli_progress_start(&a->progress, &reader->settings.listener, a->summary.bytes);
    tsli_progress *const watched = tsli_parallel_watch(&a->progress);
    tsl_status status = check_files(a, err);
    tsli_parallel_watch(watched);
    for (size_t i = 0; i < reader->count && status == TSL_SUCCESS; i++)
        status = check_tensor(a, &reader->tensors[i], err);
    if (status != TSL_SUCCESS)
        return status;
    status = run_round(a, err);
    if (status != TSL_SUCCESS || a->summary.faults == 0)
        return status;
    return tsli_error_forward(err, &a->first);
}

tsl_status tsl_reader_verify(const tsl_reader *reader, tsl_fault_fn on_fault, void *user,
                             tsl_verify_summary *summary, tsl_error *err)
{
    if (!reader)
        return tsli_null_argument(err);
    tsl_status status = summary ? tsli_results_check(summary, err) : TSL_SUCCESS;
    if (status != TSL_SUCCESS)
        return status;
    audit *a = tsli_alloc_items(1, sizeof *a);
    if (!a)
        return tsli_no_memory(err);
    a->reader = reader;
    a->on_fault = on_fault;
    a->user = user;
    status = check_all(a, err);
    if (summary)
        tsli_results_write(summary, &a->summary, sizeof a->summary);
    free(a);
    return status;
}

tsl_status tsl_tensor_verify_piece(const tsl_tensor *tensor, size_t index, bool *checked,
                                   tsl_error *err)
{
    if (!tensor)
        return tsli_null_argument(err);
    tsl_status status = tsli_tensor_check_piece(tensor, index, err);
    if (status != TSL_SUCCESS)
        return status;
    bool is_checked;
    status = tsli_verify_piece(tensor, index, NULL, &is_checked, err);
    if (status == TSL_SUCCESS && checked)
        *checked = is_checked;
    return status;
}

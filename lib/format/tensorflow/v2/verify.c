/* Verifying what reading every tensor of a V2 checkpoint would not: the checksums of the index, and
 * that nothing was added to the end of a data file.
 *
 * Bytes after a file's last payload (the values of one piece) can be harmless in two ways.
 * TensorFlow's C++ writer can pad each payload with zeros to an alignment. And a merge by links
 * lists only one of two equal payloads, which leaves its twin unlisted in the other file. Telling
 * these from damage takes reads of the data files, which is why opening does not do it. */
#include "format/tensorflow/v2/read.h"

#include <string.h>

#include "base/checked.h"
#include "base/memory.h"
#include "format/tensorflow/table.h"
#include "format/tensorflow/v2/entry.h"

enum { ENDING_BYTES = 32, MOST_PADDING_BYTES = 64 * TSLI_KIB };

typedef struct payload {
    size_t shard;
    uint64_t offset;
    uint64_t size;
    bool has_ending;
    uint8_t ending[ENDING_BYTES]; /* Its last bytes, read when they are first needed. */
} payload;

typedef struct shard_use {
    uint64_t end;     /* Of its last payload. */
    uint64_t divisor; /* The greatest common divisor of the offsets of its payloads. */
} shard_use;

/* Where the index places every payload. */
typedef struct layout {
    tsli_file *const *files; /* The data files. */
    shard_use *uses;
    size_t shard_count;
    payload *payloads;
    size_t count;
    size_t capacity;
} layout;

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    while (b != 0) {
        const uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static tsl_status add_payload(void *context, tsl_string key, tsl_string value, bool *stop,
                              tsl_error *err)
{
    layout *l = context;
    tsli_v2_entry entry;
    *stop = false;
    if (key.size == 0)
        return TSL_SUCCESS;
    tsl_status status = tsli_v2_entry_parse(value, &entry, err);
    if (status != TSL_SUCCESS || entry.size == 0)
        return status;
    if (entry.shard < 0 || (size_t)entry.shard >= l->shard_count || entry.offset < 0 ||
        entry.size < 0)
        return tsli_fail(err, TSL_ERR_CORRUPT, "an entry has an impossible place");
    status = tsli_grow(&l->payloads, &l->capacity, l->count + 1, sizeof(payload), err);
    if (status != TSL_SUCCESS)
        return status;
    const payload found = {.shard = (size_t)entry.shard,
                           .offset = (uint64_t)entry.offset,
                           .size = (uint64_t)entry.size};
    l->payloads[l->count++] = found;
    shard_use *use = &l->uses[found.shard];
    use->end = TSLI_MAX(use->end, found.offset + found.size);
    use->divisor = common_divisor(use->divisor, found.offset);
    return TSL_SUCCESS;
}

/*
 * The largest alignment that the file could have been written with. If its only offset is 0, that
 * is taken to be the largest power of two that divides its size.
 */
static uint64_t alignment_of(const shard_use *use, uint64_t file_size)
{
    return use->divisor > 0 ? common_divisor(use->divisor, file_size) : file_size & (0 - file_size);
}

/* Sets `is_twin` if `tail`, less up to `padding` bytes, ends as a payload of another file does. */
static tsl_status ends_as_a_twin(layout *l, size_t shard, const tsli_buffer *tail, size_t padding,
                                 bool *is_twin, tsl_error *err)
{
    const uint64_t excess = tsli_file_size(l->files[shard]) - l->uses[shard].end;
    for (size_t i = 0; i < l->count && !*is_twin; i++) {
        payload *p = &l->payloads[i];
        if (p->shard == shard || p->size > excess)
            continue;
        const size_t size = (size_t)TSLI_MIN(p->size, ENDING_BYTES);
        if (!p->has_ending) {
            tsl_status status = tsli_file_read(l->files[p->shard], p->offset + p->size - size,
                                               p->ending, size, err);
            if (tsli_is_transient(status))
                return status;
            p->has_ending = status == TSL_SUCCESS;
        }
        for (size_t cut = 0; p->has_ending && cut <= padding && cut + size <= tail->size; cut++)
            *is_twin |= memcmp(tail->data + tail->size - cut - size, p->ending, size) == 0;
    }
    return TSL_SUCCESS;
}

/* Tells whether the bytes after the last payload of a shard are padding or a twin. */
static tsl_status explain_excess(layout *l, size_t shard, bool *is_harmless, tsl_error *err)
{
    const uint64_t size = tsli_file_size(l->files[shard]);
    const uint64_t excess = size - l->uses[shard].end;
    const uint64_t alignment = alignment_of(&l->uses[shard], size);
    const uint64_t looked_at = TSLI_MIN(excess, MOST_PADDING_BYTES);
    tsli_buffer tail = {0};
    tsl_status status = tsli_file_load(l->files[shard], size - looked_at, looked_at, &tail, err);
    if (status != TSL_SUCCESS)
        goto done;
    size_t padding = 0;
    while (padding < tail.size && padding + 1 < alignment &&
           tail.data[tail.size - 1 - padding] == 0)
        padding++;
    *is_harmless = padding == tail.size && excess < alignment;
    status = ends_as_a_twin(l, shard, &tail, padding, is_harmless, err);
done:
    tsli_buffer_clear(&tail);
    return status;
}

static tsl_status report_excess(layout *l, size_t shard, tsli_report_fn report, void *context,
                                tsl_error *err)
{
    const tsli_file *file = l->files[shard];
    if (tsli_file_size(file) <= l->uses[shard].end)
        return TSL_SUCCESS;
    bool is_harmless;
    tsl_status status = explain_excess(l, shard, &is_harmless, err);
    if (status != TSL_SUCCESS || is_harmless)
        return status;
    tsl_error fault;
    tsli_error_set(&fault, TSL_ERR_CORRUPT,
                   "%s: %" PRIu64 " bytes follow its last tensor, and belong to none",
                   tsli_file_path(file), tsli_file_size(file) - l->uses[shard].end);
    report(context, file, &fault);
    return TSL_SUCCESS;
}

/* A damaged index cannot tell where the payloads end, so then nothing is reported. */
static tsl_status check_data_files(const tsl_reader *reader, tsli_report_fn report, void *context,
                                   tsl_error *err)
{
    layout l = {.files = reader->files + 1, .shard_count = reader->file_count - 1};
    l.uses = tsli_alloc_items(l.shard_count, sizeof *l.uses);
    if (!l.uses)
        return tsli_no_memory(err);
    tsl_error cause;
    tsl_status status = tsli_table_each_in_file(reader->files[0], true, add_payload, &l, &cause);
    for (size_t shard = 0; status == TSL_SUCCESS && shard < l.shard_count; shard++)
        status = report_excess(&l, shard, report, context, &cause);
    free(l.payloads);
    free(l.uses);
    return tsli_is_transient(status) ? tsli_error_forward(err, &cause) : TSL_SUCCESS;
}

tsl_status tsli_v2_verify(const tsl_reader *reader, tsli_report_fn report, void *context,
                          tsl_error *err)
{
    /* Opening has checked the index, unless it was told never to and was no salvage. */
    if (reader->settings.checksums == TSL_CHECKSUMS_NEVER && !reader->settings.allow_damage) {
        tsl_error fault;
        tsl_status status = tsli_table_check(reader->files[0], false, &fault);
        if (tsli_is_transient(status))
            return tsli_error_forward(err, &fault);
        if (status != TSL_SUCCESS)
            report(context, reader->files[0], &fault);
    }
    return check_data_files(reader, report, context, err);
}

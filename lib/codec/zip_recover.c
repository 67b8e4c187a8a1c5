/*
 * Finding the members of a zip archive whose directory is lost or wrong.
 *
 * Each member has a header of its own, which repeats what the directory says. The entries of the
 * directory that prove right are kept, and the bytes between them are searched for such headers.
 *
 * A member can itself hold a zip archive, whose headers look the same. So a header that may lie
 * inside a broken member is doubtful, unless the directory of the outer archive confirms it.
 */
#include "codec/zip.h"

#include "base/bytes.h"
#include "base/checked.h"
#include "base/memory.h"
#include "base/text.h"
#include "codec/stream.h"

/* False headers can each send the search over the same bytes, so it gives up at some point. */
enum { MOST_WASTED_PASSES = 8 };

typedef struct recovery {
    tsli_file *file;
    tsli_arena *arena;
    tsli_stream stream;    /* Over the whole file. */
    uint64_t wasted;       /* Bytes that were read for members that proved broken. */
    uint64_t broken_start; /* A header after this and before `broken_end` is doubtful. */
    uint64_t broken_end;
    tsli_zip_member *members;
    size_t count;
    size_t capacity;
} recovery;

/* What a local header tells. */
typedef struct local_header {
    tsli_zip_member member;
    uint64_t data_offset;
    bool has_wide_sizes;
} local_header;

static tsl_status keep(recovery *r, const tsli_zip_member *member, tsl_error *err)
{
    tsl_status status = tsli_grow(&r->members, &r->capacity, r->count + 1, sizeof *member, err);
    if (status != TSL_SUCCESS)
        return status;
    r->members[r->count++] = *member;
    return TSL_SUCCESS;
}

/* Puts up to `size` bytes from `offset` at hand. */
static tsl_status look_at(recovery *r, uint64_t offset, size_t size, tsl_error *err)
{
    tsl_status status = tsli_stream_seek(&r->stream, offset, err);
    return status == TSL_SUCCESS ? tsli_stream_want(&r->stream, size, err) : status;
}

/* Gives the first place from `*place` on where `text` starts, or the end of the file. */
static tsl_status find_from(recovery *r, const char *text, uint64_t *place, tsl_error *err)
{
    tsl_status status = tsli_stream_seek(&r->stream, *place, err);
    if (status != TSL_SUCCESS)
        return status;
    status = tsli_stream_find(&r->stream, text, err);
    *place = tsli_stream_tell(&r->stream);
    return status;
}

/* The name is empty if there is no header there, and else lasts until the stream moves. */
static tsl_status read_header(recovery *r, uint64_t offset, local_header *out, tsl_error *err)
{
    const tsli_stream *stream = &r->stream;
    *out = (local_header){0};
    tsl_status status = look_at(r, offset, TSLI_ZIP_LOCAL_BYTES, err);
    if (status != TSL_SUCCESS || tsli_stream_left(stream) < TSLI_ZIP_LOCAL_BYTES ||
        tsli_load32(stream->at) != TSLI_ZIP_LOCAL)
        return status;
    const size_t name_size = tsli_load16(stream->at + 26);
    const size_t extra_size = tsli_load16(stream->at + 28);
    const size_t size = TSLI_ZIP_LOCAL_BYTES + name_size + extra_size;
    status = look_at(r, offset, size, err);
    if (status != TSL_SUCCESS || tsli_stream_left(stream) < TSLI_ZIP_LOCAL_BYTES + name_size)
        return status;

    const uint8_t *name = stream->at + TSLI_ZIP_LOCAL_BYTES;
    out->member = (tsli_zip_member){.name = {(const char *)name, name_size},
                                    .offset = offset,
                                    .flags = tsli_load16(stream->at + 6),
                                    .method = tsli_load16(stream->at + 8),
                                    .crc = tsli_load32(stream->at + 14),
                                    .size = tsli_load32(stream->at + 18),
                                    .decoded_size = tsli_load32(stream->at + 22),
                                    .is_unlisted = true};
    out->data_offset = offset + size;
    out->has_wide_sizes = out->member.size == UINT32_MAX || extra_size >= 20;
    out->member.is_cut = tsli_stream_left(stream) < size ||
                         !tsli_zip_widen(&out->member, name + name_size, extra_size);
    return TSL_SUCCESS;
}

/*
 * Takes a descriptor that lies from `data_end` to `end`, if it gives the size of the bytes before
 * it. Its fields are a CRC and two sizes, each of `width` bytes.
 */
static void take_descriptor(local_header *header, const uint8_t *fields, size_t width,
                            uint64_t data_end, uint64_t end)
{
    uint64_t size = 0;
    memcpy(&size, fields + 4, width);
    if (size != data_end - header->data_offset)
        return;
    tsli_zip_member *member = &header->member;
    member->crc = tsli_load32(fields);
    member->size = size;
    member->decoded_size = 0;
    memcpy(&member->decoded_size, fields + 4 + width, width);
    member->limit = end;
    member->is_cut = false;
}

/*
 * Tries a place where a record may start, or the file ends. A descriptor either has a signature
 * and starts there, or has none and ends there. Its sizes take 8 bytes each, or 4.
 */
static tsl_status try_descriptor(recovery *r, local_header *header, uint64_t place, tsl_error *err)
{
    const size_t before =
        (size_t)TSLI_MIN(place - header->data_offset, TSLI_ZIP_MOST_DESCRIPTOR_BYTES);
    tsl_status status = look_at(r, place - before, before + TSLI_ZIP_MOST_DESCRIPTOR_BYTES, err);
    if (status != TSL_SUCCESS)
        return status;
    const uint8_t *at = r->stream.at + before;
    const uint64_t after = tsli_stream_left(&r->stream) - before;
    const uint32_t signature = after >= 4 ? tsli_load32(at) : 0;
    const bool follows = after < 4 || signature == TSLI_ZIP_LOCAL || signature == TSLI_ZIP_CENTRAL;
    /* The narrow sizes of an empty member would pass for one wide size. */
    const bool may_be_wide = header->has_wide_sizes || before == TSLI_ZIP_MOST_DESCRIPTOR_BYTES;

    for (size_t width = may_be_wide ? 8 : 4; width >= 4 && header->member.is_cut; width -= 4) {
        const size_t size = 4 + 2 * width;
        if (signature == TSLI_ZIP_DESCRIPTOR && after >= 4 + size)
            take_descriptor(header, at + 4, width, place, place + 4 + size);
        else if (follows && before >= size)
            take_descriptor(header, at - size, width, place - size, place);
    }
    return TSL_SUCCESS;
}

/* Completes the header of a streamed member, or marks it as cut. */
static tsl_status find_descriptor(recovery *r, local_header *header, uint64_t end, tsl_error *err)
{
    header->member.is_cut = true;
    for (uint64_t place = header->data_offset; place < end && header->member.is_cut; place++) {
        tsl_status status = find_from(r, "PK", &place, err);
        if (status != TSL_SUCCESS)
            return status;
        place = TSLI_MIN(place, end);
        status = try_descriptor(r, header, place, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

/* Whether a member's bytes are where it says, and pass its checksum. */
static tsl_status prove(recovery *r, const tsli_zip_member *member, bool *is_right, tsl_error *err)
{
    tsl_error cause;
    tsli_segment segment;
    tsl_status status = tsli_zip_locate(r->file, member, &segment, &cause);
    if (status == TSL_SUCCESS)
        status = tsli_stream_verify(&segment, r->stream.progress, &cause);
    *is_right = status == TSL_SUCCESS;
    return tsli_is_transient(status) ? tsli_error_forward(err, &cause) : TSL_SUCCESS;
}

/* Another record right after a member shows that its size is right, without reading it. */
static tsl_status check_size(recovery *r, const tsli_zip_member *member, bool *is_right,
                             tsl_error *err)
{
    tsl_status status = look_at(r, member->limit, 4, err);
    if (status != TSL_SUCCESS)
        return status;
    const uint32_t next = tsli_stream_left(&r->stream) >= 4 ? tsli_load32(r->stream.at) : 0;
    *is_right = next == TSLI_ZIP_LOCAL || next == TSLI_ZIP_CENTRAL;
    /* A writer that dies leaves zeros for the size and the CRC, which would prove each other. */
    return *is_right || member->size == 0 ? TSL_SUCCESS : prove(r, member, is_right, err);
}

/* Notes bytes that may be the contents of a broken member. */
static void suspect(recovery *r, uint64_t start, uint64_t end)
{
    if (start >= r->broken_end)
        r->broken_start = start;
    r->broken_end = TSLI_MAX(r->broken_end, end);
}

/* Keeps the member of a header that the search met, and gives the place to go on from. */
static tsl_status take_member(recovery *r, local_header *header, uint64_t end, uint64_t *next,
                              tsl_error *err)
{
    tsli_zip_member *member = &header->member;
    member->name.data = tsli_arena_text(r->arena, member->name);
    if (!member->name.data)
        return tsli_no_memory(err);

    member->is_doubtful = member->offset > r->broken_start && member->offset < r->broken_end;
    tsl_status status = TSL_SUCCESS;
    bool is_right = false;
    if (member->is_cut || header->data_offset > end) {
        member->is_cut = true;
    } else if (member->flags & TSLI_ZIP_STREAMED) {
        status = find_descriptor(r, header, end, err);
        is_right = !member->is_cut;
    } else if (tsli_range_fits(header->data_offset, member->size, end)) {
        member->limit = header->data_offset + member->size;
        status = check_size(r, member, &is_right, err);
    } else {
        member->is_cut = true;
        /* Two sizes that agree are right, and then any header in the rest is just its contents. */
        is_right = member->method == TSLI_ZIP_STORED && member->size == member->decoded_size;
    }
    if (status != TSL_SUCCESS)
        return status;
    if (member->is_cut)
        member->limit = end;
    if (!is_right) {
        r->wasted += member->limit - member->offset;
        suspect(r, member->offset, member->size > 0 ? member->limit : end);
    }
    *next = is_right ? member->limit : member->offset + 1;
    return keep(r, member, err);
}

/* Keeps every member that has a header from `place` up to `end`. */
static tsl_status search(recovery *r, uint64_t place, uint64_t end, tsl_error *err)
{
    while (place < end && r->wasted / MOST_WASTED_PASSES <= tsli_file_size(r->file)) {
        tsl_status status = find_from(r, TSLI_ZIP_LOCAL_MAGIC, &place, err);
        if (status != TSL_SUCCESS || place >= end)
            return status;

        local_header header;
        status = read_header(r, place++, &header, err);
        if (status != TSL_SUCCESS)
            return status;
        const tsl_string name = header.member.name;
        /* Four bytes of any array can pass for a signature, but seldom with a name after them. */
        if (name.size == 0 || memchr(name.data, 0, name.size))
            continue;
        status = take_member(r, &header, end, &place, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

/*
 * Gives where a listed member's bytes end, or 0 if its entry is wrong. An entry is right if the
 * member's own header and descriptor say the same, or else if the checksum bears it out.
 */
static tsl_status check_entry(recovery *r, const tsli_zip_member *entry, uint64_t *end,
                              tsl_error *err)
{
    local_header header;
    const tsli_zip_member *own = &header.member;
    *end = 0;
    if (entry->offset >= entry->limit)
        return TSL_SUCCESS;
    tsl_status status = read_header(r, entry->offset, &header, err);
    if (status != TSL_SUCCESS || !own->name.data || !tsli_string_equal(own->name, entry->name) ||
        !tsli_range_fits(header.data_offset, entry->size, entry->limit))
        return status;
    /* A descriptor with a signature, as most writers give it, spares reading the member. */
    if (own->flags & TSLI_ZIP_STREAMED) {
        header.member.is_cut = true; /* Until its descriptor is found. */
        status = try_descriptor(r, &header, header.data_offset + entry->size, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    bool is_right = own->flags == entry->flags && own->method == entry->method &&
                    own->crc == entry->crc && own->size == entry->size &&
                    own->decoded_size == entry->decoded_size;
    if (!is_right)
        status = prove(r, entry, &is_right, err);
    if (is_right)
        *end = header.data_offset + entry->size;
    return status;
}

static int compare_names(const void *a, const void *b)
{
    return tsli_string_compare(((const tsli_zip_member *)a)->name,
                               ((const tsli_zip_member *)b)->name);
}

static int compare_contents(const void *a, const void *b)
{
    const int order = compare_names(a, b);
    if (order != 0)
        return order;
    return TSLI_COMPARE(((const tsli_zip_member *)a)->crc, ((const tsli_zip_member *)b)->crc);
}

/* The entry that has a member's name and CRC, in a listing that is sorted by them. */
static const tsli_zip_member *entry_for(const tsli_zip_member *member,
                                        const tsli_zip_listing *sorted)
{
    if (sorted->count == 0)
        return NULL;
    return bsearch(member, sorted->members, sorted->count, sizeof *member, compare_contents);
}

/*
 * Trusts the doubtful members that the directory at the end of the file lists, and puts the others
 * in a folder that is named for their place. A directory that lists nothing but doubtful members
 * is that of an inner archive, and confirms none.
 */
static tsl_status settle_doubts(recovery *r, tsl_error *err)
{
    if (r->broken_end == 0)
        return TSL_SUCCESS;
    tsl_error cause;
    tsli_zip_listing last;
    if (tsli_is_transient(tsli_zip_list_displaced(r->file, r->arena, &last, &cause)))
        return tsli_error_forward(err, &cause);
    if (last.count > 0)
        qsort(last.members, last.count, sizeof *last.members, compare_contents);
    size_t listed = 0;
    for (size_t i = 0; i < r->count; i++)
        listed += r->members[i].is_doubtful && entry_for(&r->members[i], &last);

    for (size_t i = 0; i < r->count; i++) {
        tsli_zip_member *member = &r->members[i];
        if (listed < last.count && entry_for(member, &last))
            member->is_doubtful = false;
        if (!member->is_doubtful)
            continue;
        const char *name = tsli_arena_printf(r->arena, "at-byte-%" PRIu64 "/%s", member->offset,
                                             member->name.data);
        if (!name)
            return tsli_no_memory(err);
        member->name = tsli_string_of(name);
    }
    return TSL_SUCCESS;
}

/* Keeps the wrong entries whose members were not found, so that their loss is told by name. */
static tsl_status keep_lost(recovery *r, const tsli_zip_member *wrong, size_t count, tsl_error *err)
{
    const size_t found = r->count;
    if (found > 0)
        qsort(r->members, found, sizeof *r->members, compare_names);
    for (size_t i = 0; i < count; i++) {
        if (found > 0 && bsearch(&wrong[i], r->members, found, sizeof *wrong, compare_names))
            continue;
        tsl_status status = keep(r, &wrong[i], err);
        if (status != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

/* The wrong entries gather at the front of the listing. */
static tsl_status find_members(recovery *r, tsli_zip_listing *listing, tsl_error *err)
{
    uint64_t searched = 0;
    size_t wrong_count = 0;
    for (size_t i = 0; i < listing->count; i++) {
        const tsli_zip_member entry = listing->members[i];
        uint64_t end;
        tsl_status status = check_entry(r, &entry, &end, err);
        if (status != TSL_SUCCESS)
            return status;
        if (end == 0) {
            listing->members[wrong_count++] = entry;
            suspect(r, entry.offset, entry.limit);
            continue;
        }
        status = search(r, searched, entry.offset, err);
        if (status != TSL_SUCCESS)
            return status;
        status = keep(r, &entry, err);
        if (status != TSL_SUCCESS)
            return status;
        searched = end;
    }
    tsl_status status = search(r, searched, tsli_file_size(r->file), err);
    if (status != TSL_SUCCESS)
        return status;
    status = settle_doubts(r, err);
    if (status != TSL_SUCCESS)
        return status;
    return keep_lost(r, listing->members, wrong_count, err);
}

tsl_status tsli_zip_recover(tsli_file *file, tsli_arena *arena, tsli_progress *progress,
                            tsli_zip_listing *listing, tsl_error *err)
{
    recovery r = {.file = file, .arena = arena};
    tsli_segment whole = tsli_segment_plain(file, 0, tsli_file_size(file));
    tsl_status status = tsli_stream_open(&r.stream, &whole, false, err);
    if (status != TSL_SUCCESS)
        goto done;
    r.stream.progress = progress;
    status = find_members(&r, listing, err);
    if (status != TSL_SUCCESS)
        goto done;
    listing->members = tsli_arena_copy(arena, r.members, r.count * sizeof *r.members);
    listing->count = r.count;
    if (!listing->members)
        status = tsli_no_memory(err);
done:
    tsli_stream_clear(&r.stream);
    free(r.members);
    return status;
}

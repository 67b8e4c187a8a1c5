/* An HDF5 file's superblock, and checked access to the structures that it leads to. */
#include "format/keras/hdf5.h"

#include <search.h>

#include "base/bytes.h"
#include "base/checked.h"
#include "base/text.h"

tsli_h5_bytes tsli_h5_take(tsli_h5_bytes *bytes, uint64_t size)
{
    if (size > bytes->left) {
        bytes->is_short = true;
        bytes->left = 0;
        return *bytes;
    }
    const tsli_h5_bytes taken = {bytes->at, (size_t)size, bytes->address, bytes->is_short};
    if (size > 0)
        bytes->at += size;
    bytes->left -= (size_t)size;
    bytes->address += size;
    return taken;
}

uint64_t tsli_h5_number(tsli_h5_bytes *bytes, size_t size)
{
    const tsli_h5_bytes taken = tsli_h5_take(bytes, size);
    uint64_t number = 0;
    tsli_copy_bytes(&number, taken.at, TSLI_MIN(taken.left, sizeof number));
    return number;
}

tsl_string tsli_h5_text(tsli_h5_bytes *bytes, size_t unit)
{
    const char *start = (const char *)bytes->at;
    const size_t size = bytes->left > 0 ? strnlen(start, bytes->left) : 0;
    tsli_h5_take(bytes, (size / unit + 1) * unit);
    return (tsl_string){start, size};
}

bool tsli_h5_signature(tsli_h5_bytes *bytes, const char *letters)
{
    return tsli_h5_number(bytes, 4) == tsli_load32(letters);
}

static tsl_status check_range(const tsli_h5 *h5, uint64_t address, uint64_t size, tsl_error *err)
{
    if (tsli_range_fits(address, size, h5->range.size))
        return TSL_SUCCESS;
    return tsli_fail(err, TSL_ERR_CORRUPT,
                     "it refers to %" PRIu64 " bytes at byte %" PRIu64 ", past the end of the file",
                     size, address);
}

tsl_status tsli_h5_peek(tsli_h5 *h5, uint64_t address, void *room, size_t size, tsli_h5_bytes *out,
                        tsl_error *err)
{
    *out = (tsli_h5_bytes){.at = room, .left = size, .address = address};
    const tsl_status status = check_range(h5, address, size, err);
    if (status != TSL_SUCCESS)
        return status;
    return tsli_file_read(h5->range.file, h5->range.offset + address, room, size, err);
}

static int compare_parts(const void *a, const void *b)
{
    return TSLI_COMPARE(((const tsli_h5_part *)a)->bytes.address,
                        ((const tsli_h5_part *)b)->bytes.address);
}

tsli_h5_part *tsli_h5_loaded(const tsli_h5 *h5, uint64_t address)
{
    const tsli_h5_part key = {.bytes.address = address};
    tsli_h5_part *const *found = tfind(&key, &h5->parts, compare_parts);
    return found ? *found : NULL;
}

tsl_status tsli_h5_load(tsli_h5 *h5, uint64_t address, uint64_t size, tsli_h5_part **out,
                        tsl_error *err)
{
    tsl_status status = check_range(h5, address, size, err);
    if (status != TSL_SUCCESS)
        return status;
    if (tsli_h5_loaded(h5, address) || size > h5->range.size - h5->loaded)
        return tsli_fail(
            err, TSL_ERR_CORRUPT,
            "its structure at byte %" PRIu64 " is part of a cycle, or overlaps another", address);
    if (h5->loaded + size > TSL_MAX_METADATA_BYTES)
        return tsli_fail(err, TSL_ERR_LIMIT, "the headers pass the limit of %d bytes",
                         TSL_MAX_METADATA_BYTES);
    tsli_h5_part *part = tsli_arena_alloc(&h5->arena, sizeof *part + (size_t)size);
    if (!part)
        return tsli_no_memory(err);
    part->object = NULL;
    status = tsli_h5_peek(h5, address, part->data, (size_t)size, &part->bytes, err);
    if (status != TSL_SUCCESS)
        return status;
    h5->loaded += size;
    *out = part;
    return tsearch(part, &h5->parts, compare_parts) ? TSL_SUCCESS : tsli_no_memory(err);
}

tsl_status tsli_h5_open(tsli_h5 *h5, tsli_file_range range, tsl_error *err)
{
    enum { SUPERBLOCK_BYTES = 76, NEWEST_VERSION = 3 };
    uint8_t room[SUPERBLOCK_BYTES];
    tsli_h5_bytes block;
    *h5 = (tsli_h5){.range = range};
    if (range.size < sizeof room)
        return tsli_fail(err, TSL_ERR_CORRUPT, "it is cut short, within its HDF5 superblock");
    const tsl_status status = tsli_h5_peek(h5, 0, room, sizeof room, &block, err);
    if (status != TSL_SUCCESS)
        return status;
    if (tsli_h5_number(&block, 8) != tsli_load64(TSLI_H5_MAGIC))
        return tsli_fail(err, TSL_ERR_CORRUPT, "its weights do not start as an HDF5 file does");
    const uint64_t version = tsli_h5_number(&block, 1);
    if (version > NEWEST_VERSION)
        return tsli_fail(err, TSL_ERR_UNSUPPORTED,
                         "HDF5 superblock version %" PRIu64 " is not supported", version);

    const bool is_old = version < 2;
    tsli_h5_take(&block, is_old ? 4 : 0); /* The versions of other structures. */
    const uint64_t address_bytes = tsli_h5_number(&block, 1);
    const uint64_t length_bytes = tsli_h5_number(&block, 1);
    tsli_h5_take(&block, is_old ? 9 + 4 * version : 1); /* The widths of trees, and flags. */
    const uint64_t base = tsli_h5_number(&block, 8);
    if (address_bytes != 8 || length_bytes != 8 || base != 0)
        return tsli_fail(err, TSL_ERR_UNSUPPORTED,
                         "HDF5 addresses must take 8 bytes, and count from the file's start");
    tsli_h5_take(&block, 8);
    h5->declared_size = tsli_h5_number(&block, 8);
    tsli_h5_take(&block, is_old ? 16 : 0); /* The driver's block, and the root's name. */
    h5->root = tsli_h5_number(&block, 8);
    if (is_old)
        return TSL_SUCCESS;
    const tsli_h5_bytes checked = {.at = room, .left = sizeof room - block.left};
    return tsli_h5_compare_checksum(checked,
                                    (uint32_t)tsli_h5_number(&block, TSLI_H5_CHECKSUM_BYTES), err);
}

void tsli_h5_clear(tsli_h5 *h5)
{
    tsli_arena_tree_free(h5->parts);
    tsli_arena_clear(&h5->arena);
}

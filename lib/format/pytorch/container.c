/*
 * The two containers of torch.save(): finding the pickle and the storages in each.
 *
 * Since PyTorch 1.6 it is a zip archive, whose one folder holds `data.pkl` and a member `data/KEY`
 * for each storage. Before that, five pickles were followed by the storages, with no checksums.
 */
#include "format/pytorch/read.h"

#include <stdlib.h>

#include "base/bytes.h"
#include "base/checked.h"
#include "base/text.h"
#include "codec/zip.h"

#define PICKLE_MEMBER "data.pkl"
#define STORAGE_FOLDER "data/"

/* Storages. */

static size_t storage_width(const tsli_node *type)
{
    if (tsli_node_is_global(type, NULL, "UntypedStorage") ||
        tsli_node_is_global(type, NULL, "QUInt4x2Storage") ||
        tsli_node_is_global(type, NULL, "QUInt2x4Storage"))
        return 1;
    return tsl_dtype_size(tsli_torch_dtype_of(type));
}

bool tsli_torch_storage_id_of(const tsli_node *node, tsli_torch_storage_id *out)
{
    enum { TAG, TYPE, KEY, DEVICE, COUNT, VIEW };
    const tsli_node *id = tsli_node_is(node, TSLI_NODE_PERSISTENT) ? node->args : NULL;
    const tsli_node *key = tsli_node_item(id, KEY);
    if (!tsli_node_is_text(tsli_node_item(id, TAG), "storage") ||
        !tsli_node_is(key, TSLI_NODE_TEXT) || key->text.size > UINT8_MAX)
        return false;
    *out = (tsli_torch_storage_id){.key = key->text, .type = tsli_node_item(id, TYPE)};
    out->width = storage_width(out->type);
    const tsli_node *view = tsli_node_item(id, VIEW);
    if (!tsli_node_integer(tsli_node_item(id, COUNT), &out->whole_count))
        return false;
    out->count = out->whole_count;
    if (tsli_node_is(view, TSLI_NODE_TUPLE) &&
        !(tsli_node_integer(tsli_node_item(view, 1), &out->first) &&
          tsli_node_integer(tsli_node_item(view, 2), &out->count)))
        return false;
    return out->first >= 0 && out->count >= 0;
}

/* Orders any structs that start with a key. */
static int compare_keys(const void *a, const void *b)
{
    return tsli_string_compare(*(const tsl_string *)a, *(const tsl_string *)b);
}

/* Adds a storage that lies in `segment`, or else one that `cause` keeps from being read. */
static tsl_status add_storage(tsli_torch_file *file, tsl_string key, const tsli_segment *segment,
                              const tsl_error *cause, tsl_error *err)
{
    tsli_torch_storage *storage = &file->storages[file->storage_count++];
    *storage = (tsli_torch_storage){.key = key};
    if (segment) {
        storage->segment = tsli_arena_copy(file->kept, segment, sizeof *segment);
    } else {
        storage->status = cause->status;
        storage->problem = tsli_arena_text(file->scratch, tsli_string_of(cause->message));
    }
    return storage->segment || storage->problem ? TSL_SUCCESS : tsli_no_memory(err);
}

static tsl_status sort_storages(tsli_torch_file *file, tsl_error *err)
{
    qsort(file->storages, file->storage_count, sizeof *file->storages, compare_keys);
    for (size_t i = 1; i < file->storage_count; i++) {
        if (compare_keys(&file->storages[i - 1], &file->storages[i]) == 0)
            return tsli_fail(err, TSL_ERR_CORRUPT, "it has two storages named %s",
                             tsli_quote(file->storages[i].key).text);
    }
    return TSL_SUCCESS;
}

tsl_status tsli_torch_file_storage(const tsli_torch_file *file, tsl_string key, tsli_segment **out,
                                   tsl_error *err)
{
    const tsli_torch_storage *storage =
        bsearch(&key, file->storages, file->storage_count, sizeof *storage, compare_keys);
    if (!storage)
        return tsli_fail(err, TSL_ERR_CORRUPT, "its storage %s is missing", tsli_quote(key).text);
    if (!storage->segment)
        return tsli_fail(err, storage->status, "its storage %s: %s", tsli_quote(key).text,
                         storage->problem);
    *out = storage->segment;
    return TSL_SUCCESS;
}

static bool allows_damage(const tsli_torch_file *file)
{
    return file->reader && file->reader->settings.allow_damage;
}

static tsl_status note_stray_bytes(const tsli_torch_file *file, uint64_t count, tsl_error *err)
{
    if (!file->reader || count == 0)
        return TSL_SUCCESS;
    return tsli_stored_flaw(file->reader, file->range.file, err,
                            "%" PRIu64 " of its bytes are no part of the checkpoint", count);
}

static tsl_status too_large(tsl_error *err)
{
    return tsli_fail(err, TSL_ERR_LIMIT, "its pickle passes the limit of %d bytes",
                     TSL_MAX_METADATA_BYTES);
}

/* The zip container. */

/* A member's name within the top folder, which is named after whatever the file once was. */
static tsl_string inner_name(tsl_string name)
{
    const char *slash = name.size > 0 ? memchr(name.data, '/', name.size) : NULL;
    const size_t skipped = slash ? (size_t)(slash - name.data) + 1 : name.size;
    return skipped > 0 ? (tsl_string){name.data + skipped, name.size - skipped} : name;
}

static bool is_named(tsl_string name, const char *inner)
{
    return tsli_string_equal(inner_name(name), tsli_string_of(inner));
}

static bool is_in(tsl_string name, const char *folder)
{
    name = inner_name(name);
    return name.size > strlen(folder) && tsli_string_starts_with(name, folder);
}

tsl_status tsli_torch_probe_zip(const tsli_probe *probe, bool *is_torch, tsl_error *err)
{
    const tsl_string first = tsli_zip_first_name(probe->head);
    *is_torch = is_named(first, PICKLE_MEMBER);
    if (*is_torch || first.size == 0 || !memchr(first.data, '/', first.size))
        return TSL_SUCCESS;

    /* TorchScript, and any tool that packs the archive again, put other members first. */
    tsli_arena arena = {0};
    tsli_zip_listing listing;
    tsl_error cause;
    const tsl_status status = tsli_zip_list(probe->file, &arena, &listing, &cause);
    bool has_arrays = false;
    for (size_t i = 0; i < listing.count; i++) {
        *is_torch |= is_named(listing.members[i].name, PICKLE_MEMBER);
        has_arrays |= tsli_string_ends_with(listing.members[i].name, ".npy");
    }
    *is_torch &= !has_arrays;
    tsli_arena_clear(&arena);
    return tsli_is_transient(status) ? tsli_error_forward(err, &cause) : TSL_SUCCESS;
}

static tsl_status locate(tsli_file *file, const tsli_zip_member *member, tsli_segment *out,
                         tsl_error *err)
{
    const tsl_status status = tsli_zip_locate(file, member, out, err);
    /* PyTorch can be told to compute no checksums, and then writes zeros. That is also the true CRC
     * of no bytes. */
    if (status == TSL_SUCCESS && out->crc == 0 && out->decoded_size > 0)
        out->crc_kind = TSLI_CRC_NONE;
    return status;
}

static tsl_status load_member(tsli_torch_file *file, const tsli_zip_member *member, tsl_string *out,
                              tsl_error *err)
{
    tsli_segment segment;
    tsli_stream stream = {0};
    tsl_status status = locate(file->range.file, member, &segment, err);
    if (status != TSL_SUCCESS)
        goto done;
    status = tsli_stream_open(&stream, &segment, file->check, err);
    if (status != TSL_SUCCESS)
        goto done;
    status = tsli_stream_string(&stream, segment.decoded_size, file->scratch, out, err);
    if (status != TSL_SUCCESS)
        goto done;
    status = tsli_stream_finish(&stream, err);
done:
    tsli_stream_clear(&stream);
    return tsli_add_context(err, status, "member %s", tsli_quote(member->name).text);
}

static tsl_status read_pickle(tsli_torch_file *file, const tsli_zip_member *member, tsl_error *err)
{
    tsl_string bytes;
    if (file->pickle.root)
        return tsli_fail(err, TSL_ERR_CORRUPT, "it has two members named " PICKLE_MEMBER);
    if (member->decoded_size > TSL_MAX_METADATA_BYTES)
        return too_large(err);
    const tsl_status status = load_member(file, member, &bytes, err);
    if (status != TSL_SUCCESS)
        return status;
    file->is_pickle_checked = file->check && member->crc != 0;
    return tsli_pickle_parse(bytes, file->scratch, &file->pickle, err);
}

static tsl_status read_byte_order(tsli_torch_file *file, const tsli_zip_member *member,
                                  tsl_error *err)
{
    tsl_string order = {0};
    if (member->decoded_size <= strlen("little")) {
        const tsl_status status = load_member(file, member, &order, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    file->big_endian = tsli_string_equal(order, tsli_string_of("big"));
    if (!file->big_endian && !tsli_string_equal(order, tsli_string_of("little")))
        return tsli_fail(err, TSL_ERR_CORRUPT, "its byte order is neither little nor big");
    return TSL_SUCCESS;
}

static tsl_status find_storage(tsli_torch_file *file, const tsli_zip_member *member, tsl_error *err)
{
    const tsl_string name = inner_name(member->name);
    const tsl_string key = {name.data + strlen(STORAGE_FOLDER), name.size - strlen(STORAGE_FOLDER)};
    tsli_segment segment;
    tsl_error cause;
    const tsl_status status = locate(file->range.file, member, &segment, &cause);
    if (tsli_is_transient(status))
        return tsli_error_forward(err, &cause);
    return add_storage(file, key, status == TSL_SUCCESS ? &segment : NULL, &cause, err);
}

/* A TorchScript archive is a program too, so a copy of its weights must not replace it. */
static tsl_status pass_over_program(const tsli_torch_file *file, tsl_error *err)
{
    if (!file->reader)
        return TSL_SUCCESS;
    const char *message =
        tsli_arena_printf(file->kept, "%s: its TorchScript code, with any constants, is left out",
                          tsli_file_path(file->range.file));
    if (!message)
        return tsli_no_memory(err);
    tsli_note(&file->reader->settings.listener, "%s", message);
    return tsli_catalog_pass_over(file->reader, message, err);
}

static tsl_status read_member(tsli_torch_file *file, const tsli_zip_member *member, tsl_error *err)
{
    if (is_in(member->name, STORAGE_FOLDER))
        return find_storage(file, member, err);
    if (is_named(member->name, PICKLE_MEMBER))
        return read_pickle(file, member, err);
    if (is_named(member->name, "byteorder"))
        return read_byte_order(file, member, err);
    if (is_named(member->name, "constants.pkl"))
        return pass_over_program(file, err);
    /* A member of the length of "byteorder" may be that one, with its name damaged. */
    tsli_segment segment;
    if (inner_name(member->name).size == strlen("byteorder"))
        return locate(file->range.file, member, &segment, err);
    return TSL_SUCCESS;
}

static tsl_status list_members(tsli_torch_file *file, tsli_zip_listing *out, tsl_error *err)
{
    tsl_error cause;
    tsl_status status = tsli_zip_list_range(file->range, file->scratch, out, &cause);
    if (status == TSL_SUCCESS)
        status = note_stray_bytes(file, out->stray_bytes, err);
    else if (status == TSL_ERR_CORRUPT && file->reader)
        status = tsli_stored_damage(file->reader, file->range.file, err, "%s", cause.message);
    else
        return tsli_error_forward(err, &cause);
    if (status != TSL_SUCCESS || !allows_damage(file))
        return status;
    tsli_progress progress;
    tsli_progress_start(&progress, &file->reader->settings.listener, file->range.size);
    return tsli_zip_recover(file->range.file, file->scratch, &progress, out, err);
}

static tsl_status open_zip(tsli_torch_file *file, tsl_error *err)
{
    tsli_zip_listing listing;
    tsl_status status = list_members(file, &listing, err);
    if (status != TSL_SUCCESS)
        return status;
    file->storages = tsli_arena_items(file->scratch, listing.count, sizeof *file->storages);
    if (!file->storages)
        return tsli_no_memory(err);
    for (size_t i = 0, preloaded = 0; i < listing.count; i++) {
        if (i == preloaded)
            preloaded +=
                tsli_zip_preload(file->range.file, &listing.members[i], listing.count - i, 0);
        status = read_member(file, &listing.members[i], err);
        if (status != TSL_SUCCESS)
            return status;
    }
    if (!file->pickle.root)
        return tsli_fail(err, TSL_ERR_CORRUPT, "its zip archive has no member " PICKLE_MEMBER);
    return TSL_SUCCESS;
}

static tsl_status verify_member(tsli_file *file, const tsli_zip_member *member, tsl_error *err)
{
    tsli_segment segment;
    tsl_status status = locate(file, member, &segment, err);
    if (status == TSL_SUCCESS)
        status = tsli_stream_verify(&segment, NULL, err);
    status = tsli_add_context(err, status, "member %s", tsli_quote(member->name).text);
    return tsli_in_file(file, status, err);
}

static tsl_status verify_file(tsli_file *file, tsli_report_fn report, void *context, tsl_error *err)
{
    char magic[sizeof TSLI_ZIP_LOCAL_MAGIC] = "";
    tsli_arena arena = {0};
    tsli_zip_listing listing = {0};
    tsl_error fault;
    /* Opening has reported whatever keeps the members from being listed. */
    tsl_status status = tsli_file_read(file, 0, magic, sizeof magic - 1, &fault);
    if (strcmp(magic, TSLI_ZIP_LOCAL_MAGIC) == 0)
        status = tsli_zip_list(file, &arena, &listing, &fault);
    for (size_t i = 0; i < listing.count && !tsli_is_transient(status); i++) {
        if (is_in(listing.members[i].name, STORAGE_FOLDER))
            continue;
        status = verify_member(file, &listing.members[i], &fault);
        if (status == TSL_ERR_CORRUPT)
            report(context, file, &fault);
    }
    tsli_arena_clear(&arena);
    return tsli_is_transient(status) ? tsli_error_forward(err, &fault) : TSL_SUCCESS;
}

tsl_status tsli_torch_verify(const tsl_reader *reader, tsli_report_fn report, void *context,
                             tsl_error *err)
{
    for (size_t i = 0; i < reader->file_count; i++) {
        if (tsli_file_errno(reader->files[i]) != 0)
            continue;
        const tsl_status status = verify_file(reader->files[i], report, context, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    return TSL_SUCCESS;
}

/* The legacy container. */

enum { LEGACY_MAGIC, LEGACY_VERSION, LEGACY_WRITER, LEGACY_OBJECT, LEGACY_KEYS, LEGACY_PICKLES };

tsl_status tsli_torch_probe_legacy(tsl_string head, bool *is_legacy, tsl_error *err)
{
    static const char magic[] = "\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
    tsli_arena arena = {0};
    tsli_pickle first;
    const tsl_status status = tsli_pickle_parse(head, &arena, &first, NULL);
    *is_legacy = tsli_node_is(first.root, TSLI_NODE_BIG_INT) &&
                 tsli_string_equal(first.root->text, tsli_string_of(magic));
    tsli_arena_clear(&arena);
    return status == TSL_ERR_NO_MEMORY ? tsli_no_memory(err) : TSL_SUCCESS;
}

/* Only parsing finds a pickle's end, so this parses ever more of the file until that is enough. */
static tsl_status parse_at(tsli_torch_file *file, uint64_t offset, tsli_pickle *out, tsl_error *err)
{
    const uint64_t left = file->range.size - offset;
    for (uint64_t wanted = 4 * TSLI_KIB;; wanted *= 8) {
        const size_t size = (size_t)TSLI_MIN(TSLI_MIN(wanted, left), TSL_MAX_METADATA_BYTES);
        char *bytes = tsli_arena_alloc(file->scratch, size);
        if (!bytes)
            return tsli_no_memory(err);
        tsl_status status =
            tsli_file_read(file->range.file, file->range.offset + offset, bytes, size, err);
        if (status != TSL_SUCCESS)
            return status;
        status = tsli_pickle_parse((tsl_string){bytes, size}, file->scratch, out, err);
        if (status == TSL_SUCCESS || out->needed == 0 || out->needed > left)
            return status;
        if (out->needed > TSL_MAX_METADATA_BYTES)
            return too_large(err);
    }
}

/* Lists what the pickle says of its storages, by key. */
static tsl_status sort_ids(tsli_torch_file *file, tsli_torch_storage_id **ids, size_t *count,
                           tsl_error *err)
{
    const tsli_nodes nodes = file->pickle.persistent;
    *count = 0;
    *ids = tsli_arena_items(file->scratch, nodes.count, sizeof **ids);
    if (!*ids)
        return tsli_no_memory(err);
    for (size_t i = 0; i < nodes.count; i++)
        *count += tsli_torch_storage_id_of(nodes.at[i], &(*ids)[*count]);
    qsort(*ids, *count, sizeof **ids, compare_keys);
    return TSL_SUCCESS;
}

/* A storage is a count of elements and then those. Moves `offset` past it. */
static tsl_status locate_legacy(const tsli_torch_file *file, const tsli_torch_storage_id *id,
                                uint64_t *offset, tsli_segment *out, tsl_error *err)
{
    uint64_t count;
    uint64_t size;
    if (!id || id->width == 0)
        return tsli_fail(err, TSL_ERR_CORRUPT, "the type of a storage is unknown");
    if (!tsli_range_fits(*offset, sizeof count, file->range.size))
        return tsli_fail(err, TSL_ERR_CORRUPT, "the file is cut short");
    const tsl_status status =
        tsli_file_read(file->range.file, file->range.offset + *offset, &count, sizeof count, err);
    if (status != TSL_SUCCESS)
        return status;
    /* A wrong count would shift every later storage, and there is no checksum to show that. */
    if (count != (uint64_t)id->whole_count)
        return tsli_fail(err, TSL_ERR_CORRUPT,
                         "storage %s has %" PRIu64 " elements, but the pickle gives it %" PRId64,
                         tsli_quote(id->key).text, count, id->whole_count);
    *offset += sizeof count;
    if (tsli_mul_overflows(count, id->width, &size) ||
        !tsli_range_fits(*offset, size, file->range.size))
        return tsli_fail(err, TSL_ERR_CORRUPT, "the file is cut short");
    *out = tsli_segment_plain(file->range.file, file->range.offset + *offset, size);
    *offset += size;
    return TSL_SUCCESS;
}

static tsl_status find_legacy_storages(tsli_torch_file *file, tsli_nodes keys, uint64_t offset,
                                       tsl_error *err)
{
    tsli_torch_storage_id *ids;
    size_t id_count;
    tsl_status status = sort_ids(file, &ids, &id_count, err);
    if (status != TSL_SUCCESS)
        return status;
    file->storages = tsli_arena_items(file->scratch, keys.count, sizeof *file->storages);
    if (!file->storages)
        return tsli_no_memory(err);

    /* Each storage starts where the last one ends, so after one failure the rest are lost too. */
    tsl_error cause;
    tsl_status found = TSL_SUCCESS;
    for (size_t i = 0; i < keys.count; i++) {
        if (!tsli_node_is(keys.at[i], TSLI_NODE_TEXT) || keys.at[i]->text.size > UINT8_MAX)
            return tsli_fail(err, TSL_ERR_CORRUPT, "its list of storages is damaged");
        const tsl_string key = keys.at[i]->text;
        tsli_segment segment;
        if (found == TSL_SUCCESS)
            found = locate_legacy(file, bsearch(&key, ids, id_count, sizeof *ids, compare_keys),
                                  &offset, &segment, &cause);
        status = add_storage(file, key, found == TSL_SUCCESS ? &segment : NULL, &cause, err);
        if (status != TSL_SUCCESS)
            return status;
    }
    if (found == TSL_SUCCESS)
        return note_stray_bytes(file, file->range.size - offset, err);
    if (found == TSL_ERR_CORRUPT && file->reader)
        return tsli_stored_damage(file->reader, file->range.file, err, "%s", cause.message);
    return tsli_error_forward(err, &cause);
}

static tsl_status open_legacy(tsli_torch_file *file, tsl_error *err)
{
    enum { ONLY_VERSION = 1001 };
    tsli_pickle pickles[LEGACY_PICKLES];
    uint64_t offset = 0;
    for (int i = 0; i < LEGACY_PICKLES; i++) {
        const tsl_status status = parse_at(file, offset, &pickles[i], err);
        if (status != TSL_SUCCESS)
            return status;
        offset += pickles[i].size;
    }
    int64_t version;
    if (!tsli_node_integer(pickles[LEGACY_VERSION].root, &version) || version != ONLY_VERSION)
        return tsli_fail(err, TSL_ERR_UNSUPPORTED, "its version is not %d", ONLY_VERSION);
    file->pickle = pickles[LEGACY_OBJECT];
    return find_legacy_storages(file, tsli_node_sequence(pickles[LEGACY_KEYS].root), offset, err);
}

tsl_status tsli_torch_file_open(tsli_torch_file *file, tsl_error *err)
{
    char head[64];
    const size_t size = (size_t)TSLI_MIN(file->range.size, sizeof head);
    bool is_legacy;
    tsl_status status = tsli_file_read(file->range.file, file->range.offset, head, size, err);
    if (status != TSL_SUCCESS)
        return status;
    status = tsli_torch_probe_legacy((tsl_string){head, size}, &is_legacy, err);
    if (status != TSL_SUCCESS)
        return status;
    status = is_legacy ? open_legacy(file, err) : open_zip(file, err);
    return status == TSL_SUCCESS ? sort_storages(file, err) : status;
}

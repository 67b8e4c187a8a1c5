/* The GGUF format: one file, or a set that is split as NAME-00001-of-00003.gguf and so on.
 *
 * A set has no index. Each member is a whole file that gives its number and the count, so any of
 * them opens all. */
#include "format/gguf/gguf.h"

#include "base/text.h"
#include "format/shard_name.h"

static tsl_status probe_gguf(const tsli_probe *probe, tsli_match *match, tsl_error *err)
{
    (void)err;
    if (tsli_string_starts_with(probe->head, TSLI_GGUF_MAGIC))
        *match = TSLI_MATCH_FULL;
    return TSL_SUCCESS;
}

static bool is_member_name(const char *path, tsli_shard_name *out)
{
    return tsli_shard_name_split(path, out) && !out->is_pattern && out->count > 1 &&
           out->shard >= 1 && out->shard <= out->count;
}

/* A set whose members are being added, in order. */
typedef struct split_set {
    tsl_reader *reader;
    tsli_gguf_header *named;  /* Of the member that the user named. */
    uint64_t first_alignment; /* 0 unless the first member has been read. */
} split_set;

/*
 * Only the first member states an alignment. The gguf package pads the others to that one too,
 * though by the format's rules they have the default. A member's size tells which was done.
 */
static tsl_status settle_alignment(const split_set *set, tsli_gguf_header *member, tsl_error *err)
{
    const uint64_t size_by_default = tsli_gguf_padded_size(member);
    const uint64_t size = tsli_file_size(member->file);
    if (member->states_alignment || size == size_by_default)
        return TSL_SUCCESS;
    if (set->first_alignment > 0)
        member->alignment = set->first_alignment;
    else if (size_by_default > 0 && size > size_by_default)
        return tsli_fail(err, TSL_ERR_CORRUPT,
                         "%s cannot be read without the first file of its set, which gives the "
                         "alignment of its tensors",
                         tsli_file_path(member->file));
    return TSL_SUCCESS;
}

static tsl_status add_parsed(split_set *set, tsli_gguf_header *member, tsl_error *err)
{
    if (member->split_number == 0)
        set->first_alignment = member->alignment;
    const tsl_status status = settle_alignment(set, member, err);
    if (status != TSL_SUCCESS)
        return status;
    return tsli_gguf_add(set->reader, member, (size_t)member->split_number, err);
}

static tsl_status read_member(split_set *set, tsli_file *file, uint32_t number, tsl_error *err)
{
    const tsli_gguf_header *named = set->named;
    tsli_arena arena = {0};
    tsli_gguf_header header;
    tsl_status status = tsli_gguf_parse(file, &arena, &header, err);
    if (status != TSL_SUCCESS)
        goto done;
    if (header.split_number != number || header.split_count != named->split_count ||
        header.split_tensors != named->split_tensors) {
        status = tsli_fail(err, TSL_ERR_CORRUPT,
                           "%s has the wrong number, or is from another set than %s",
                           tsli_file_path(file), tsli_file_path(named->file));
        goto done;
    }
    status = add_parsed(set, &header, err);
done:
    tsli_arena_clear(&arena);
    return status;
}

/* A member that is missing leaves the others readable. In a salvage, so does a broken one. */
static tsl_status add_member(split_set *set, uint32_t number, tsl_error *err)
{
    if (number == set->named->split_number)
        return add_parsed(set, set->named, err);
    tsl_reader *reader = set->reader;
    tsli_file *file = reader->files[number];
    const char *path = tsli_file_path(file);
    tsl_error cause;
    tsl_status status = tsli_file_check(file, &cause);
    if (status == TSL_SUCCESS)
        status = read_member(set, file, number, &cause);
    if (status == TSL_SUCCESS)
        return TSL_SUCCESS;
    if (tsli_is_transient(status) ||
        (status != TSL_ERR_NOT_FOUND && !reader->settings.allow_damage))
        return tsli_error_forward(err, &cause);
    if (!reader->missing_shard)
        reader->missing_shard = path;
    if (status != TSL_ERR_NOT_FOUND)
        return tsli_catalog_add_flaw(reader, file, cause.message, err);
    tsli_note(&reader->settings.listener, "%s is missing, so its tensors are not listed", path);
    return TSL_SUCCESS;
}

/* The member that was named is open already, and stands in for its path. */
static tsl_status open_members(tsl_reader *reader, const tsli_gguf_header *named,
                               const tsli_shard_name *name, tsli_arena *arena, tsl_error *err)
{
    const char **paths = tsli_arena_items(arena, name->count, sizeof *paths);
    tsli_file **files = tsli_arena_items(arena, name->count, sizeof(tsli_file *));
    if (!paths || !files)
        return tsli_no_memory(err);
    for (uint32_t i = 0; i < name->count; i++) {
        paths[i] = tsli_shard_sibling(arena, name, i + 1);
        if (!paths[i])
            return tsli_no_memory(err);
    }
    tsl_status status = tsli_pool_open_many(reader->pool, paths, name->count, files, err);
    files[named->split_number] = named->file;
    for (uint32_t i = 0; i < name->count && status == TSL_SUCCESS; i++)
        status = tsli_catalog_add_file(reader, files[i], err);
    return status;
}

static tsl_status add_set(tsl_reader *reader, tsli_gguf_header *named, tsli_arena *arena,
                          tsl_error *err)
{
    const char *path = tsli_file_path(named->file);
    tsli_shard_name name;
    if (named->split_count > TSL_MAX_SHARDS)
        return tsli_fail(err, TSL_ERR_LIMIT, "%s is split into more than the limit of %d files",
                         path, TSL_MAX_SHARDS);
    if (!is_member_name(path, &name) || name.count != named->split_count ||
        name.shard != named->split_number + 1)
        return tsli_fail(err, TSL_ERR_CORRUPT,
                         "%s is one file of a split set, whose others can be found only if its "
                         "name ends in -%05" PRIu64 "-of-%05" PRIu64 ".gguf",
                         path, named->split_number + 1, named->split_count);
    split_set set = {.reader = reader, .named = named};
    tsl_status status = open_members(reader, named, &name, arena, err);
    for (uint32_t i = 0; i < name.count && status == TSL_SUCCESS; i++)
        status = add_member(&set, i, err);
    if (status != TSL_SUCCESS || reader->missing_shard || named->split_tensors == UINT64_MAX ||
        named->split_tensors == reader->count)
        return status;
    return tsli_stored_damage(reader, named->file, err,
                              "its set should have %" PRIu64 " tensors, but has %zu",
                              named->split_tensors, reader->count);
}

static tsl_status add_single(tsl_reader *reader, tsli_gguf_header *header, tsl_error *err)
{
    const char *path = tsli_file_path(header->file);
    tsli_shard_name name;
    if (is_member_name(path, &name))
        tsli_note(&reader->settings.listener,
                  "%s is named as one file of a set, but does not say that it is; it is read alone",
                  path);
    const tsl_status status = tsli_catalog_add_file(reader, header->file, err);
    return status == TSL_SUCCESS ? tsli_gguf_add(reader, header, 0, err) : status;
}

static tsl_status open_gguf(tsl_reader *reader, tsli_file *file, tsl_error *err)
{
    tsli_arena arena = {0};
    tsli_gguf_header header;
    tsl_status status = tsli_gguf_parse(file, &arena, &header, err);
    if (status == TSL_SUCCESS)
        status = header.split_count > 1 ? add_set(reader, &header, &arena, err)
                                        : add_single(reader, &header, err);
    tsli_arena_clear(&arena);
    return status;
}

/* A set goes by the name of its first member. */
static char *checkpoint_name(tsli_arena *arena, const char *file_name)
{
    tsli_shard_name name;
    return is_member_name(file_name, &name) ? tsli_shard_sibling(arena, &name, 1)
                                            : tsli_arena_text(arena, tsli_string_of(file_name));
}

/* Only a member's header says whether there is a set, so open_gguf() finds the other files. */
static tsl_status gather(tsli_search *search, tsli_found *found, tsl_error *err)
{
    (void)search;
    (void)found;
    (void)err;
    return TSL_SUCCESS;
}

static const tsli_finding finding = {
    .checkpoint_name = checkpoint_name, .gather = gather, .gives_way = true};

const tsli_format tsli_gguf_format = {
    .id = TSL_FORMAT_GGUF,
    .name = "gguf",
    .description = "GGUF file or split set, as llama.cpp reads",
    .extensions = {".gguf"},
    .probe = probe_gguf,
    .open = open_gguf,
    .finding = &finding,
};

/* The callbacks of a tsl_storage, in terms of requests to a service. */
#include "remote/remote.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <zlib.h>

#include "base/checked.h"
#include "base/text.h"
#include "io/path.h"
#include "remote/listing.h"

enum {
    HEAD_BYTES = 64 * TSLI_KIB,      /* Fetched by the request that opens a file. */
    MOST_HEAD_BYTES = 32 * TSLI_MIB, /* Of all open files together. */
    GAP_BYTES = 256 * TSLI_KIB,      /* A few milliseconds' worth, where a request takes tens. */
    READ_BYTES = 2 * TSLI_MIB,
    MOST_KNOWN_FOLDERS = 64,
    MOST_KNOWN_ENTRIES = 10000 /* In each. */
};

typedef struct remote {
    tsli_service service;
    atomic_size_t head_bytes;
    pthread_mutex_t lock; /* For the known folders, and each file's location. */
    /*
     * Complete listings, sorted, which never change once they are counted. A search for a
     * checkpoint tries many names in one folder, and each miss would cost two round trips.
     */
    tsli_listing known[MOST_KNOWN_FOLDERS];
    atomic_size_t known_count;
} remote;

typedef struct remote_file {
    char *key;
    tsli_identity identity;
    char *location; /* Where the file's URL last redirected to, or NULL. */
    size_t head_size;
    char head[];
} remote_file;

static bool can_list(const remote *r)
{
    return r->service.scheme != TSLI_SCHEME_HTTP && r->service.scheme != TSLI_SCHEME_HTTPS;
}

/* The key of a path, with `ending` added unless it is the root's. */
static int key_of(const remote *r, tsli_arena *arena, const char *path, const char *ending,
                  char **key)
{
    const size_t length = strlen(r->service.root) - 1;
    if (strncmp(path, r->service.root, length) != 0 || (path[length] && path[length] != '/'))
        return ENOENT;
    const char *rest = path + length + (path[length] == '/');
    *key = tsli_arena_printf(arena, "%s%s", rest, *tsli_path_name(rest) ? ending : "");
    if (!*key)
        return ENOMEM;
    return tsli_url_resolve_dots(*key) ? 0 : ENOENT;
}

/* Folders. */

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const tsli_entry *)a)->name, ((const tsli_entry *)b)->name);
}

/* In a bucket a file and a folder can have one name. The file wins, as it does in open_key(). */
static void sort_entries(tsli_listing *listing)
{
    if (listing->count == 0)
        return;
    tsli_entry *entries = listing->entries;
    qsort(entries, listing->count, sizeof *entries, compare_names);
    size_t last = 0;
    for (size_t i = 1; i < listing->count; i++) {
        if (compare_names(&entries[last], &entries[i]) == 0)
            entries[last].is_folder &= entries[i].is_folder;
        else
            entries[++last] = entries[i];
    }
    listing->count = last + 1;
}

/* Takes a sorted listing, and keeps it if it is complete and there is room. */
static void remember(remote *r, tsli_listing *listing)
{
    pthread_mutex_lock(&r->lock);
    const bool is_kept = listing->exists && !listing->next &&
                         listing->count <= MOST_KNOWN_ENTRIES &&
                         r->known_count < MOST_KNOWN_FOLDERS;
    if (is_kept) {
        r->known[r->known_count] = *listing;
        r->known_count++;
    }
    pthread_mutex_unlock(&r->lock);
    if (!is_kept)
        tsli_listing_clear(listing);
}

/* ENOENT or EISDIR if a known folder shows that no file has this key; else 0. */
static int recall(const remote *r, tsli_arena *arena, const char *key)
{
    for (size_t i = 0; i < r->known_count; i++) {
        const tsli_listing *listing = &r->known[i];
        if (!tsli_string_starts_with(tsli_string_of(key), listing->folder))
            continue;
        const char *below = key + strlen(listing->folder);
        const size_t size = strcspn(below, "/");
        const tsli_entry wanted = {.name = tsli_arena_text(arena, (tsl_string){below, size})};
        if (!wanted.name)
            return ENOMEM;
        const tsli_entry *entry =
            listing->count == 0
                ? NULL
                : bsearch(&wanted, listing->entries, listing->count, sizeof wanted, compare_names);
        if (!entry && size > 0)
            return ENOENT;
        if (entry && entry->is_folder && !below[size])
            return EISDIR;
    }
    return 0;
}

/* Lists a folder, or only as far as shows that it exists. Clears the listing if it fails. */
static int fetch_listing(remote *r, tsl_storage_call *call, const char *key, const char *ending,
                         bool is_all_wanted, tsli_listing *listing)
{
    *listing = (tsli_listing){0};
    listing->folder = tsli_arena_printf(&listing->arena, "%s%s", key, ending);
    if (!listing->folder)
        return ENOMEM;
    int error;
    do {
        error = tsli_listing_continue(listing, &r->service, call);
    } while (error == 0 && listing->next && (is_all_wanted || !listing->exists));
    if (error == 0 && !listing->exists && *key)
        error = ENOENT;
    if (error != 0)
        tsli_listing_clear(listing);
    else
        sort_entries(listing);
    return error;
}

/* No file has this key, and only a listing can tell whether a folder does. */
static int look_for_folder(remote *r, tsl_storage_call *call, const char *key)
{
    tsli_listing listing;
    const int error = fetch_listing(r, call, key, "/", false, &listing);
    /* The server has said that there is no such file, which holds even if it will not list. */
    if (error != 0)
        return error == EACCES ? ENOENT : error;
    remember(r, &listing);
    return EISDIR;
}

static int add_entries(const tsli_listing *listing, tsl_entry_fn add, void *names)
{
    int error = 0;
    for (size_t i = 0; error == 0 && i < listing->count; i++)
        error = add(names, listing->entries[i].name);
    return error;
}

static int list_key(remote *r, tsl_storage_call *call, const char *key, tsl_entry_fn add,
                    void *names)
{
    for (size_t i = 0; i < r->known_count; i++) {
        if (strcmp(r->known[i].folder, key) == 0)
            return add_entries(&r->known[i], add, names);
    }
    tsli_listing listing;
    int error = fetch_listing(r, call, key, "", true, &listing);
    if (error != 0)
        return error;
    error = add_entries(&listing, add, names);
    remember(r, &listing);
    return error;
}

static int list_folder(tsl_storage_call *call, const char *folder, tsl_entry_fn add, void *names)
{
    remote *r = call->user;
    tsli_arena arena = {0};
    char *key;
    int error = key_of(r, &arena, folder, "/", &key);
    if (error == 0)
        error = can_list(r) ? list_key(r, call, key, add, names) : ENOTSUP;
    tsli_arena_clear(&arena);
    return error;
}

/* Files. */

static void close_file(void *user, void *handle)
{
    remote *r = user;
    remote_file *file = handle;
    r->head_bytes -= file->head_size;
    free(file->key);
    free(file->location);
    free(file);
}

/* Without the memory to note it, the redirect is merely followed again. */
static void set_location(remote *r, remote_file *file, const char *location)
{
    pthread_mutex_lock(&r->lock);
    free(file->location);
    file->location = location ? strdup(location) : NULL;
    pthread_mutex_unlock(&r->lock);
}

static int new_file(remote *r, const char *key, const tsli_request *request, void **out)
{
    remote_file *file = malloc(sizeof *file + request->got);
    if (!file)
        return ENOMEM;
    *file =
        (remote_file){.key = strdup(key), .identity = request->identity, .head_size = request->got};
    memcpy(file->head, request->buffer, request->got);
    r->head_bytes += file->head_size;
    if (!file->key) {
        close_file(r, file);
        return ENOMEM;
    }
    set_location(r, file, request->moved_to);
    *out = file;
    return 0;
}

/* One request gives a file's size, its version and its first bytes. */
static int open_key(remote *r, tsl_storage_call *call, tsli_arena *arena, const char *key,
                    void **out, uint64_t *size)
{
    if (!*tsli_path_name(key))
        return EISDIR;
    int error = recall(r, arena, key);
    if (error != 0)
        return error;
    tsli_request request = {.arena = arena,
                            .size = r->head_bytes < MOST_HEAD_BYTES ? HEAD_BYTES : 1};
    request.buffer = tsli_arena_alloc(arena, request.size);
    if (!request.buffer)
        return ENOMEM;
    error = tsli_service_get(&r->service, call, (tsli_target){.key = key}, &request);
    /* Some servers keep real folders, and give each as an empty file. */
    const bool may_be_folder = error == ENOENT || (error == 0 && request.identity.size == 0);
    if (may_be_folder && can_list(r)) {
        const int found = look_for_folder(r, call, key);
        if (found != ENOENT)
            return found;
    }
    if (error != 0)
        return error;
    *size = request.identity.size;
    memcpy(call->version, request.identity.version, sizeof call->version);
    return new_file(r, key, &request, out);
}

static int open_file(tsl_storage_call *call, const char *path, void **out, uint64_t *size)
{
    tsli_arena arena = {0};
    char *key;
    int error = key_of(call->user, &arena, path, "", &key);
    if (error == 0)
        error = open_key(call->user, call, &arena, key, out, size);
    tsli_arena_clear(&arena);
    return error;
}

static int fetch_range(remote *r, tsl_storage_call *call, remote_file *file, tsli_request *request)
{
    pthread_mutex_lock(&r->lock);
    if (file->location)
        request->url = tsli_arena_text(request->arena, tsli_string_of(file->location));
    /* Without the memory for that copy, the request goes home, which may have other ETags. */
    request->is_conditional = request->url || !file->location;
    pthread_mutex_unlock(&r->lock);

    const tsli_target target = {.key = file->key};
    int error = tsli_service_get(&r->service, call, target, request);
    /* A redirect often leads to a signed URL, which expires. The file's own gives a new one. */
    const bool has_expired =
        request->url && request->reply.status / 100 == 4 && !call->is_transient;
    if (has_expired) {
        request->url = NULL;
        request->is_conditional = false;
        error = tsli_service_get(&r->service, call, target, request);
    }
    if (error == 0 && (has_expired || request->moved_to))
        set_location(r, file, request->moved_to);
    /* A file that was opened and is now gone has changed, and must not count as never saved. */
    return error == ENOENT || error == EISDIR ? ESTALE : error;
}

static int read_range(tsl_storage_call *call, void *handle, uint64_t offset, void *buffer,
                      size_t size, size_t *got)
{
    remote_file *file = handle;
    if (offset < file->head_size) {
        *got = TSLI_MIN(size, file->head_size - (size_t)offset);
        memcpy(buffer, file->head + offset, *got);
        return 0;
    }
    tsli_arena arena = {0};
    tsli_request request = {.arena = &arena,
                            .buffer = buffer,
                            .offset = offset,
                            .size = size,
                            .identity = file->identity};
    const int error = fetch_range(call->user, call, file, &request);
    tsli_arena_clear(&arena);
    if (error != 0)
        return error;
    *got = request.got;
    memcpy(call->version, file->identity.version, sizeof call->version);
    return 0;
}

/* Pools. */

static void free_remote(void *user)
{
    remote *r = user;
    for (size_t i = 0; i < r->known_count; i++)
        tsli_listing_clear(&r->known[i]);
    tsli_service_clear(&r->service);
    free(r);
}

/* A path leaves out the endpoint and the query, though they too decide which file it means. */
static uint64_t device_of(const tsli_service *service)
{
    const char *rest = service->endpoint ? service->endpoint : service->query;
    return UINT64_C(1) << 63 | crc32(0, (const Bytef *)rest, (uInt)strlen(rest));
}

bool tsli_is_url(const char *path)
{
    return tsli_url_split(path).scheme != TSLI_SCHEME_NONE;
}

tsl_status tsli_remote_pool_new(const char *url, const tsl_remote_options *options, int max_open,
                                tsli_pool **out, const char **path, tsl_error *err)
{
    *out = NULL;
    remote *r = malloc(sizeof *r);
    if (!r)
        return tsli_no_memory(err);
    *r = (remote){.lock = PTHREAD_MUTEX_INITIALIZER};
    tsl_status status = tsli_service_start(&r->service, url, options, err);
    if (status != TSL_SUCCESS)
        goto failed;
    const tsl_storage storage = {.struct_size = sizeof storage,
                                 .user = r,
                                 .open_file = open_file,
                                 .read_range = read_range,
                                 .close = close_file,
                                 .list_folder = list_folder,
                                 .max_gap = GAP_BYTES,
                                 .max_read_size = READ_BYTES,
                                 .max_calls = (uint64_t)r->service.connections};
    status = tsli_pool_new(&storage, max_open, false, out, err);
    if (status != TSL_SUCCESS)
        goto failed;
    tsli_pool_set_remote(*out, device_of(&r->service), free_remote);
    *path = r->service.path;
    return TSL_SUCCESS;
failed:
    free_remote(r);
    const tsli_url parts = tsli_url_split(url);
    return tsli_add_context(err, status, "cannot open %s", tsli_url_phrase(&parts).text);
}

tsl_status tsli_check_output_is_local(const char *path, tsl_error *err)
{
    const tsli_url url = tsli_url_split(path);
    if (url.scheme == TSLI_SCHEME_NONE)
        return TSL_SUCCESS;
    return tsli_fail(err, TSL_ERR_UNSUPPORTED,
                     "cannot write %s, as a URL can only be read; write to a local path, and "
                     "upload that",
                     tsli_url_phrase(&url).text);
}

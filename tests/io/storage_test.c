/* What a storage can say about a call: versions, causes, transient failures and cancellation. */
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/parallel.h"
#include "io/file.h"
#include "io/pool.h"
#include "support/support.h"

enum { FILE_BYTES = 1 << 20 };

/* Every path of this storage leads to a file whose bytes are all `content`. */
static struct {
    char content;
    bool is_emptied;
    uint64_t size;
    const char *version;
    int error;
    bool is_transient;
    bool waits_for_cancellation;
    atomic_int opens;
    atomic_int reads;
    atomic_int open_files;
} store = {.content = 'a', .size = FILE_BYTES, .version = "1"};

static int answer(tsl_storage_call *call)
{
    while (store.waits_for_cancellation) {
        if (call->is_cancelled(call))
            return ECANCELED;
    }
    snprintf(call->version, sizeof call->version, "%s", store.version);
    if (store.error != 0)
        snprintf(call->message, sizeof call->message, "the server said no");
    call->is_transient = store.is_transient;
    return store.error;
}

static int open_file(tsl_storage_call *call, const char *path, void **file, uint64_t *size)
{
    (void)path;
    *file = &store;
    *size = store.size;
    store.opens++;
    const int error = answer(call);
    store.open_files += error == 0;
    return error;
}

static int read_range(tsl_storage_call *call, void *file, uint64_t offset, void *buffer,
                      size_t size, size_t *got)
{
    (void)file;
    (void)offset;
    memset(buffer, store.content, size);
    *got = store.is_emptied ? 0 : size;
    store.reads++;
    return answer(call);
}

static int list_folder(tsl_storage_call *call, const char *folder, tsl_entry_fn add, void *listing)
{
    (void)folder;
    const int error = answer(call);
    return error != 0 ? error : add(listing, "f");
}

static void close_file(void *user, void *file)
{
    (void)user;
    (void)file;
    store.open_files--;
}

static tsli_pool *pool;

static tsli_file *open_first(int max_open)
{
    const tsl_storage storage = {.struct_size = sizeof storage,
                                 .close = close_file,
                                 .open_file = open_file,
                                 .read_range = read_range,
                                 .list_folder = list_folder,
                                 .max_calls = 8};
    tsli_file *file;
    OK(tsli_pool_new(&storage, max_open, false, &pool, &why));
    OK(tsli_pool_open(pool, "f", &file, &why));
    return file;
}

static void free_pool(void)
{
    tsli_pool_free(pool);
    cr_assert_eq(store.open_files, 0);
}

TestSuite(storage, .fini = free_pool, .timeout = 60);

static char byte;

Test(storage, a_version_that_changes_between_reads_is_an_error)
{
    tsli_file *file = open_first(1);
    OK(tsli_file_read(file, 0, &byte, 1, &why));
    store.version = "2";
    FAILS(tsli_file_read(file, FILE_BYTES - 1, &byte, 1, &why), TSL_ERR_IO, "f has changed");
    cr_assert_eq(tsli_pool_replaced(pool), file);
}

Test(storage, a_read_that_says_the_file_is_stale_is_an_error)
{
    tsli_file *file = open_first(1);
    store.error = ESTALE;
    FAILS(tsli_file_read(file, 0, &byte, 1, &why), TSL_ERR_IO, "f has changed");
}

Test(storage, a_version_replaces_the_sample_when_a_file_is_opened_again)
{
    tsli_file *file = open_first(0);
    OK(tsli_file_read(file, 0, &byte, 1, &why));
    cr_assert(store.opens == 2 && store.reads == 1);
    store.version = "2";
    FAILS(tsli_file_read(file, FILE_BYTES - 1, &byte, 1, &why), TSL_ERR_IO, "f has changed");
    cr_assert_eq(store.reads, 1);
}

Test(storage, without_a_version_the_content_is_sampled)
{
    store.version = "";
    tsli_file *file = open_first(0);
    store.content = 'b';
    FAILS(tsli_file_read(file, 0, &byte, 1, &why), TSL_ERR_IO, "f has changed");
}

Test(storage, a_file_that_could_not_be_sampled_is_never_taken_for_its_successor)
{
    store.version = "";
    tsli_file *file = open_first(1);
    store.error = ETIMEDOUT;
    tsli_pool_close(file);
    bool is_current;
    FAILS(tsli_file_is_current(file, &is_current, &why), TSL_ERR_IO, "cannot read f");
    store.error = 0;
    OK(tsli_file_read(file, 0, &byte, 1, &why));
    cr_assert_eq(store.opens, 1, "it must still be read through its first handle");
}

Test(storage, a_file_that_shrinks_before_it_is_sampled_counts_as_replaced)
{
    store.version = "";
    tsli_file *file = open_first(1);
    store.is_emptied = true;
    bool is_current;
    OK(tsli_file_is_current(file, &is_current, &why));
    cr_expect_not(is_current);
}

Test(storage, only_a_read_after_the_last_open_shows_that_files_belong_together)
{
    tsli_file *files[2] = {open_first(2)};
    const tsli_file *replaced;
    OK(tsli_file_read(files[0], 0, &byte, 1, &why));
    store.version = "2";
    OK(tsli_pool_open(pool, "g", &files[1], &why));
    OK(tsli_file_read(files[1], 0, &byte, 1, &why));
    OK(tsli_files_find_replaced(files, 2, &replaced, &why));
    cr_assert_eq(replaced, files[0]);
    cr_assert_eq(store.opens, 3);
}

Test(storage, a_failure_is_told_in_the_words_of_the_storage)
{
    tsli_file *file = open_first(1);
    store.error = EACCES;
    FAILS(tsli_file_read(file, 0, &byte, 1, &why), TSL_ERR_IO, "cannot read f: the server said no");
    OK(tsli_pool_open(pool, "g", &file, &why));
    FAILS(tsli_file_check(file, &why), TSL_ERR_IO, "cannot open g: the server said no");
}

Test(storage, a_transient_failure_is_never_a_missing_file)
{
    store.error = ENOENT;
    tsli_file *file = open_first(1);
    FAILS(tsli_file_check(file, &why), TSL_ERR_NOT_FOUND, "f is missing");
    store.is_transient = true;
    OK(tsli_pool_open(pool, "f", &file, &why));
    cr_assert_neq(tsli_file_errno(file), ENOENT);
    FAILS(tsli_file_check(file, &why), TSL_ERR_IO, "the server said no");
}

Test(storage, a_transient_failure_is_never_a_storage_that_cannot_list)
{
    tsli_arena arena = {0};
    const char **names;
    size_t count;
    open_first(1);
    store.error = ENOTSUP;
    FAILS(tsli_pool_list(pool, "d", &arena, &names, &count, &why), TSL_ERR_UNSUPPORTED, "search d");
    store.is_transient = true;
    FAILS(tsli_pool_list(pool, "d", &arena, &names, &count, &why), TSL_ERR_IO, "server said no");
    tsli_arena_clear(&arena);
}

static bool stop_at_third_call(void *calls, uint64_t done, uint64_t total)
{
    (void)done;
    (void)total;
    return ++*(int *)calls < 3;
}

Test(storage, long_calls_on_any_thread_notice_a_cancellation)
{
    static char bytes[FILE_BYTES];
    tsli_file *file = open_first(1);
    int calls = 0;
    tsli_progress progress;
    tsli_progress_start(&progress, &(tsli_listener){NULL, stop_at_third_call, &calls}, 1);
    tsli_parallel_watch(&progress);
    store.waits_for_cancellation = true;
    FAILS(tsli_file_read(file, 0, bytes, sizeof bytes, &why), TSL_ERR_CANCELLED, "cancelled");
    tsli_parallel_watch(NULL);
}

Test(storage, small_reads_and_streams_take_few_calls)
{
    tsli_file *file = open_first(1);
    char bytes[64];
    for (uint64_t offset = 0; offset < FILE_BYTES; offset += sizeof bytes)
        OK(tsli_file_read(file, offset, bytes, sizeof bytes, &why));
    cr_assert_leq(store.reads, 10);
}

Test(storage, a_small_file_is_fetched_whole)
{
    store.size = 50000;
    tsli_file *file = open_first(1);
    OK(tsli_file_read(file, store.size - 1, &byte, 1, &why));
    OK(tsli_file_read(file, 0, &byte, 1, &why));
    cr_assert_eq(store.reads, 1);
}

Test(storage, a_preload_stops_where_the_cache_is_full)
{
    enum { RANGES = 8, SIZE = 16384 };
    tsli_file *file = open_first(1);
    tsli_pool_set_limits(pool, 1, 6L * SIZE);
    tsli_file_range ranges[RANGES];
    for (uint64_t i = 0; i < RANGES; i++)
        ranges[i] = (tsli_file_range){file, i * 4 * SIZE, SIZE};
    cr_assert_eq(tsli_preload(ranges, RANGES), 3);
    for (size_t i = 0; i < 3; i++)
        OK(tsli_file_read(file, ranges[i].offset + SIZE - 1, &byte, 1, &why));
    cr_assert_eq(store.reads, 3);
}

Test(storage, a_temporary_file_never_gets_the_cached_bytes_of_an_earlier_one)
{
    open_first(1);
    for (store.content = 'a'; store.content < 'e'; store.content++) {
        tsli_file *file;
        OK(tsli_pool_open_temporary(pool, "chunk", &file, &why));
        OK(tsli_file_read(file, 0, &byte, 1, &why));
        cr_assert_eq(byte, store.content);
        tsli_file_free(file);
    }
}

static tsl_status read_a_chunk(void *context, size_t index, tsl_error *err)
{
    (void)context;
    char value;
    tsli_file *file;
    tsl_status status = tsli_pool_open_temporary(pool, "chunk", &file, err);
    if (status == TSL_SUCCESS)
        status = tsli_file_read(file, index, &value, 1, err);
    tsli_file_free(file);
    return status;
}

Test(storage, files_are_made_and_freed_on_any_thread)
{
    open_first(2);
    OK(tsli_parallel_for(8, 5000, read_a_chunk, NULL, &why));
    cr_assert_geq(store.reads, 5000);
    cr_assert_leq(store.open_files, 1);
}

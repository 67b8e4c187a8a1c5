/* The helpers that most unit tests need. */
#include "support/support.h"

#include <dirent.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/arena.h"

tsl_error why;
char notes_heard[1 << 16];

void hear_note(void *user, const char *message)
{
    (void)user;
    size_t used = strlen(notes_heard);
    snprintf(notes_heard + used, sizeof notes_heard - used, "%s\n", message);
}

static tsli_arena paths;
static char *scratch;

void expect_failure(tsl_status got, tsl_status want, const char *words, const char *call,
                    const char *file, int line)
{
    cr_assert_eq(got, want, "%s:%d: %s gave %s, not %s: %s", file, line, call, tsl_status_name(got),
                 tsl_status_name(want), got == TSL_SUCCESS ? "" : why.message);
    cr_assert_eq(why.status, want, "%s:%d: the error holds another status", file, line);
    cr_assert_not_null(strstr(why.message, words), "%s:%d: \"%s\" lacks \"%s\"", file, line,
                       why.message, words);
}

const char *data_path(const char *name)
{
    return tsli_arena_printf(&paths, "%s/%s", TEST_DATA_DIR, name);
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    (void)info;
    (void)type;
    (void)walk;
    return remove(path);
}

static void remove_scratch(void)
{
    nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_path(const char *name)
{
    if (!scratch) {
        const char *root = getenv("TMPDIR");
        scratch = tsli_arena_printf(&paths, "%s/tsl-test-XXXXXX", root ? root : "/tmp");
        cr_assert_not_null(mkdtemp(scratch));
        atexit(remove_scratch);
    }
    return tsli_arena_printf(&paths, "%s/%s", scratch, name);
}

size_t scratch_file_count(void)
{
    DIR *folder = opendir(scratch_path(""));
    cr_assert_not_null(folder);
    size_t entries = 0;
    while (readdir(folder))
        entries++;
    closedir(folder);
    return entries - 2;
}

uint8_t *load_file(const char *path, size_t *size)
{
    FILE *file = fopen(path, "rb");
    cr_assert_not_null(file, "cannot open %s", path);
    cr_assert_eq(fseek(file, 0, SEEK_END), 0);
    *size = (size_t)ftell(file);
    rewind(file);
    uint8_t *data = calloc(*size + 1, 1);
    cr_assert_eq(fread(data, 1, *size, file), *size);
    fclose(file);
    return data;
}

void save_file(const char *path, const void *data, size_t size)
{
    FILE *file = fopen(path, "wb");
    cr_assert_not_null(file, "cannot create %s", path);
    cr_assert(size == 0 || fwrite(data, 1, size, file) == size);
    cr_assert_eq(fclose(file), 0);
}

void copy_file(const char *from, const char *to)
{
    size_t size;
    uint8_t *data = load_file(from, &size);
    save_file(to, data, size);
    free(data);
}

void flip_bit(const char *path, uint64_t offset)
{
    size_t size;
    uint8_t *data = load_file(path, &size);
    cr_assert_lt(offset, size);
    data[offset] ^= 1;
    save_file(path, data, size);
    free(data);
}

uint64_t random_bits(uint64_t *state)
{
    /* SplitMix64 */
    uint64_t bits = *state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

int64_t random_below(uint64_t *state, int64_t bound)
{
    return (int64_t)(random_bits(state) % (uint64_t)bound);
}

tsli_phrase extents_of(int rank, const tsl_extent *box)
{
    tsli_phrase phrase = {"(scalar)"};
    if (rank > 0)
        tsl_box_format(rank, box, phrase.text, sizeof phrase.text);
    return phrase;
}

bool stop_at_once(void *user, uint64_t done, uint64_t total)
{
    (void)user;
    (void)done;
    (void)total;
    return false;
}

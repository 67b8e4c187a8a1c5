/* What most unit tests need. A helper that fails ends the test with the library's message. */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include <criterion/criterion.h>
#include <string.h>

#include <tensorslice/tensorslice.h>

#include "base/error.h"

/* Each test runs in its own process, so one error serves all its calls: pass &why. */
extern tsl_error why;

#define OK(call) cr_assert_eq((call), TSL_SUCCESS, "%s: %s", #call, why.message)

/* The call fails with this status, and its message holds these words. */
#define FAILS(call, status, words) expect_failure((call), status, words, #call, __FILE__, __LINE__)
void expect_failure(tsl_status got, tsl_status want, const char *words, const char *call,
                    const char *file, int line);

/* Every note that went to hear_note(), a line each. A test may empty it. */
extern char notes_heard[1 << 16];
void hear_note(void *user, const char *message);
#define NOTED(words) cr_assert_not_null(strstr(notes_heard, words), "notes: %s", notes_heard)

#define SHAPE(...) ((const int64_t[]){__VA_ARGS__})
/* The rules of tsl_transform_partition(), when there is one. */
#define CUT(pattern, axis, parts) &(const tsl_partition_rule){pattern, axis, parts}, 1
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Paths last until the test ends. The scratch folder starts empty, and is then removed. */
const char *data_path(const char *name);
const char *scratch_path(const char *name);
size_t scratch_file_count(void);

/* The contents of a file, for free(). */
uint8_t *load_file(const char *path, size_t *size);
void save_file(const char *path, const void *data, size_t size);
void copy_file(const char *from, const char *to);
void flip_bit(const char *path, uint64_t offset);

/* A seeded generator: every run sees the same cases. */
uint64_t random_bits(uint64_t *state);
int64_t random_below(uint64_t *state, int64_t bound);

/* A box as TensorFlow spells it, such as "0,10:-", which is short enough to list many. */
tsli_phrase extents_of(int rank, const tsl_extent *box);

/* A progress callback that cancels. */
bool stop_at_once(void *user, uint64_t done, uint64_t total);

#endif

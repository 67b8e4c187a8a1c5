/* The fuzz targets. Each has a folder of the same name in fuzz/corpus. */
#ifndef FUZZ_TARGETS_H
#define FUZZ_TARGETS_H

#include <tensorslice/tensorslice.h>

/* Splits one input into the several files that some targets take. */
#define FUZZ_SEPARATOR "\n--FILE--\n"
#define FUZZ_MAX_FILES 6

typedef struct fuzz_target {
    const char *name;
    /* Returns whether the input was accepted. Aborts if the library breaks a promise. */
    bool (*run)(const tsl_memory_file *files, size_t count);
    const char *paths[FUZZ_MAX_FILES]; /* Names for the parts of an input. */
} fuzz_target;

/* NULL past the last. */
const fuzz_target *fuzz_target_at(size_t index);

bool fuzz_run(const fuzz_target *target, const uint8_t *data, size_t size);

#endif

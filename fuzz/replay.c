/* Replays the corpus with any compiler. Each input named seed-* must also be accepted, or fuzzing
 * from it would never reach the parser that it is meant for. */
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "targets.h"

static bool replay(const fuzz_target *target, const char *path)
{
    static uint8_t data[1 << 20];
    FILE *file = fopen(path, "rbe");
    if (!file) {
        perror(path);
        return false;
    }
    size_t size = fread(data, 1, sizeof data, file);
    bool whole = feof(file);
    fclose(file);

    fprintf(stderr, "%s\n", path);
    bool is_seed = strncmp(strrchr(path, '/'), "/seed-", strlen("/seed-")) == 0;
    if (whole && (fuzz_run(target, data, size) || !is_seed))
        return true;
    fprintf(stderr, "FAILED: %s was refused\n", path);
    return false;
}

int main(void)
{
    const char *source = getenv("TSL_SOURCE_DIR");
    bool passed = true;
    const fuzz_target *target;
    for (size_t i = 0; (target = fuzz_target_at(i)); i++) {
        char pattern[PATH_MAX];
        snprintf(pattern, sizeof pattern, "%s/fuzz/corpus/%s/*", source ? source : ".",
                 target->name);
        glob_t inputs;
        if (glob(pattern, 0, NULL, &inputs) != 0) {
            fprintf(stderr, "FAILED: nothing matches %s\n", pattern);
            return EXIT_FAILURE;
        }
        for (size_t j = 0; j < inputs.gl_pathc; j++)
            passed &= replay(target, inputs.gl_pathv[j]);
        globfree(&inputs);
    }
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* libFuzzer's entry points. TSL_FUZZ_TARGET names the target. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "targets.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const fuzz_target *chosen;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    const char *name = getenv("TSL_FUZZ_TARGET");
    for (size_t i = 0; name && (chosen = fuzz_target_at(i)); i++) {
        if (strcmp(chosen->name, name) == 0)
            return 0;
    }
    fputs("Set TSL_FUZZ_TARGET to the name of a folder in fuzz/corpus.\n", stderr);
    exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_run(chosen, data, size);
    return 0;
}

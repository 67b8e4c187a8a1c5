#include "merge/shares.h"

#include <stdlib.h>
#include <string.h>

#include "common/process.h"

/* Returns I for a path that is `stem`, ".part-" and I; otherwise SIZE_MAX. */
static size_t share_number(const char *path, tsl_string stem)
{
    static const char infix[] = ".part-";
    if (strncmp(path, stem.data, stem.size) != 0 ||
        strncmp(path + stem.size, infix, strlen(infix)) != 0)
        return SIZE_MAX;
    const char *digits = path + stem.size + strlen(infix);
    return *digits && !digits[strspn(digits, "0123456789")] ? strtoul(digits, NULL, 10) : SIZE_MAX;
}

void require_every_share(const tsl_reader *const *sources, size_t count)
{
    const char *first = tsl_reader_path(sources[0]);
    const char *dot = strrchr(first, '.');
    tsl_string stem = {first, dot ? (size_t)(dot - first) : 0};
    bool *is_given = cli_allocate(count + 1, sizeof *is_given);
    size_t shares = 0;
    bool has_later = false;
    for (size_t i = 0; i < count; i++) {
        size_t number = share_number(tsl_reader_path(sources[i]), stem);
        shares += number != SIZE_MAX;
        has_later |= number >= count;
        is_given[number < count ? number : count] = true;
    }
    size_t missing = 0;
    while (missing < count && is_given[missing])
        missing++;
    free(is_given);
    if (shares == count && has_later)
        cli_fail("the share %.*s.part-%zu is not among the inputs; --allow-gaps goes on without it",
                 (int)stem.size, stem.data, missing);
}

#include "catalog/suggest.h"

#include <ctype.h>
#include <stdio.h>

#include "base/checked.h"
#include "base/text.h"

enum { MOST_EDITS = 3, BAND = 2 * MOST_EDITS + 1, FAR = 1000, MOST_SUGGESTIONS = 3 };

/* Edits from one text to the other, ignoring case, or FAR. Only a band of the table is filled. */
static int edit_distance(tsl_string a, tsl_string b, int most)
{
    if (TSLI_MAX(a.size, b.size) - TSLI_MIN(a.size, b.size) > (size_t)most)
        return FAR;
    /* In row i, cell k stands for the first i + k - MOST_EDITS bytes of `b`. */
    int row[BAND + 1];
    for (int k = 0; k <= BAND; k++)
        row[k] = k >= MOST_EDITS && k < BAND ? k - MOST_EDITS : FAR;
    for (size_t i = 1; i <= a.size; i++) {
        int least = FAR;
        for (int k = 0; k < BAND; k++) {
            size_t j = i + (size_t)k - MOST_EDITS;
            int edits = TSLI_MIN(row[k + 1], k > 0 ? row[k - 1] : FAR) + 1;
            if (j >= 1 && j <= b.size)
                edits = TSLI_MIN(edits, row[k] + (tolower((uint8_t)a.data[i - 1]) !=
                                                  tolower((uint8_t)b.data[j - 1])));
            row[k] = j <= b.size ? edits : FAR;
            least = TSLI_MIN(least, row[k]);
        }
        if (least > most)
            return FAR;
    }
    int edits = row[b.size + MOST_EDITS - a.size];
    return edits <= most ? edits : FAR;
}

/* A slip of the fingers ranks before a name that only holds what was typed. */
static int remoteness(tsl_string typed, tsl_string name)
{
    int edits = edit_distance(typed, name, (int)TSLI_MIN(typed.size / 3 + 1, MOST_EDITS));
    if (edits == FAR && typed.size > 1 && memmem(name.data, name.size, typed.data, typed.size))
        return MOST_EDITS + 1;
    return edits;
}

tsli_phrase tsli_suggest_names(const tsl_reader *reader, tsl_string typed)
{
    tsl_string best[MOST_SUGGESTIONS];
    int best_remoteness = FAR;
    size_t count = 0;
    for (size_t i = 0; i < reader->count; i++) {
        tsl_string name = tsli_name_as_typed(reader->tensors[i].name);
        int far = remoteness(tsli_name_as_typed(typed), name);
        if (far < best_remoteness) {
            best_remoteness = far;
            count = 0;
        }
        if (far == best_remoteness && far < FAR && count < MOST_SUGGESTIONS)
            best[count++] = name;
    }

    tsli_phrase phrase = {""};
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        const char *lead = i == 0 ? "; did you mean " : i + 1 < count ? ", " : " or ";
        size_t room = sizeof phrase.text - used - 1;
        size_t size =
            (size_t)snprintf(phrase.text + used, room, "%s%s", lead, tsli_quote(best[i]).text);
        if (size >= room)
            break;
        used += size;
    }
    memcpy(phrase.text + used, used > 0 ? "?" : "", used > 0 ? 2 : 1);
    return phrase;
}

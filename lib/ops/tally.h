/*
 * Counting how often each code occurs in values of one byte. Such a dtype has only 256 values, so
 * statistics and histograms then need their arithmetic once for each, and not for each element.
 */
#ifndef TSLI_OPS_TALLY_H
#define TSLI_OPS_TALLY_H

#include <stddef.h>
#include <stdint.h>

enum { TSLI_BYTE_CODES = 256 };

/* Adds to `counts`. */
void tsli_tally_bytes(const uint8_t *codes, size_t count, uint64_t counts[TSLI_BYTE_CODES]);

#endif

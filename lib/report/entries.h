/* The entries of a sparse tensor, so that a report costs what they do and not the dense size. */
#ifndef TSLI_REPORT_ENTRIES_H
#define TSLI_REPORT_ENTRIES_H

#include "report/places.h"
#include "transform/entry_list.h"

/* Loads those within the tensor's pieces, as tsli_entry_list_load() does. */
tsl_status tsli_entries_load(const tsl_tensor *tensor, tsli_scan *scan, tsli_entry_list *out,
                             tsl_error *err);

/* Finds the first element of a tensor's pieces that has an entry in none of the `count` lists. */
tsl_status tsli_entries_first_default(const tsl_tensor *tensor, const tsli_entry_list *lists,
                                      size_t count, tsli_place *out, tsl_error *err);

#endif

/* The tensors of a link-merge: the stored pieces of all its sources, gathered by name. */
#ifndef TSLI_WRITE_LINK_TENSORS_H
#define TSLI_WRITE_LINK_TENSORS_H

#include "catalog/catalog.h"

/* Ends the message of a failure that copying the tensors would avoid. */
#define TSLI_OR_MERGE "; a plain merge (without --link) can do it"

/*
 * Gives a list of descriptions with `pieces`, which borrow from the sources and cannot be read.
 * Sparse tensors come as their parts. Free it even after a failure.
 */
tsl_status tsli_link_tensors(const tsl_reader *const *sources, size_t count, bool allow_gaps,
                             tsl_reader **out, tsl_error *err);

#endif

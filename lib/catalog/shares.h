/* A share that is left out of a merge may take whole tensors with it, and so leave no gap. */
#ifndef TSLI_CATALOG_SHARES_H
#define TSLI_CATALOG_SHARES_H

#include "catalog/catalog.h"

/* Fails with TSL_ERR_INCOMPLETE if the sources hold some shares of a job, but not all. */
tsl_status tsli_shares_check(const tsl_reader *const *sources, size_t count, tsl_error *err);

#endif

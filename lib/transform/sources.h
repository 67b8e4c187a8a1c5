/* What transforms of several readers have in common. */
#ifndef TSLI_TRANSFORM_SOURCES_H
#define TSLI_TRANSFORM_SOURCES_H

#include "catalog/catalog.h"

/*
 * An empty reader that keeps all the sources, and has the metadata of all. Refuses a checkpoint
 * that is given twice. Whatever the result, tsli_catalog_finish() follows.
 */
tsl_status tsli_sources_derive(const tsl_reader *const *sources, size_t count, bool last_wins,
                               tsl_reader **out, tsl_error *err);

#define TSLI_NO_AXIS (-1)

/* Fails unless two tensors agree in dtype, sparseness, rank and every length but `free_axis`. */
tsl_status tsli_check_alike(const tsl_tensor *a, const tsl_tensor *b, int free_axis,
                            tsl_error *err);

#endif

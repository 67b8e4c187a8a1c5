/* Inputs that slice-convert --part wrote, as OUT.part-0, OUT.part-1 and so on. */
#ifndef TOOLS_MERGE_SHARES_H
#define TOOLS_MERGE_SHARES_H

#include <tensorslice/reader.h>

/*
 * Fails if the sources are shares of one job and skip a number. A share may hold only whole
 * tensors, whose loss would leave no gap to notice.
 */
void require_every_share(const tsl_reader *const *sources, size_t count);

#endif

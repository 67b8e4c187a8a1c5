/* Files of one array, whose name is only the stem of the file's. */
#ifndef TOOLS_COMMON_UNNAMED_H
#define TOOLS_COMMON_UNNAMED_H

#include <tensorslice/reader.h>

/* If all the readers are such files, replaces them so that each array has the first one's name. */
void cli_pair_unnamed(tsl_reader **readers, size_t count);

#endif

/* The work of tsl_save(), for an output that is already open. */
#ifndef TSLI_WRITE_SAVE_H
#define TSLI_WRITE_SAVE_H

#include "write/output.h"

tsl_status tsli_save(const tsl_reader *reader, tsli_output *output, tsl_error *err);

#endif

/* Updating the `checkpoint` file by which TensorFlow finds the latest checkpoint in a folder. */
#ifndef TSLI_WRITE_STATE_FILE_H
#define TSLI_WRITE_STATE_FILE_H

#include "io/sink.h"

/* Fails if the state file beside `output` could not be updated, before any work is spent. */
tsl_status tsli_state_file_check(const char *output, tsl_error *err);

/* Makes `latest` the newest entry of the state file beside it, and keeps the older ones. */
tsl_status tsli_state_file_update(tsli_stage *stage, const char *latest, tsl_error *err);

#endif

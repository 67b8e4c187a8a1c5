/* Carrying out one read. */
#ifndef TSLI_READ_REQUEST_H
#define TSLI_READ_REQUEST_H

#include <tensorslice/read.h>

#include "feed/feed.h"

/* The tensor that a request names. */
tsl_status tsli_request_tensor(const tsl_reader *reader, const tsl_request *request,
                               const tsl_tensor **out, tsl_error *err);

/* Sets every result of the request. `progress` may be NULL. */
tsl_status tsli_request_run(const tsl_reader *reader, tsl_request *request, tsli_progress *progress,
                            tsl_error *err);

#endif

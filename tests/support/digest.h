/* A CRC of all that a tensor or a checkpoint holds, for tests that compare many reads. */
#ifndef TESTS_SUPPORT_DIGEST_H
#define TESTS_SUPPORT_DIGEST_H

#include "support/support.h"

/* Each continues `*digest`, and on failure leaves the cause in `why`. */

/* Reads it whole, and then streams it backwards. A variant is only verified. */
tsl_status digest_tensor(const tsl_reader *reader, const tsl_tensor *tensor, uint32_t *digest);
tsl_status digest_reader(const tsl_reader *reader, uint32_t *digest);

#endif

/* Base64, in the standard alphabet and with padding. Each call replaces the contents of `out`. */
#ifndef TSLI_CODEC_BASE64_H
#define TSLI_CODEC_BASE64_H

#include "base/buffer.h"

tsl_status tsli_base64_encode(tsl_string bytes, tsli_buffer *out, tsl_error *err);

/* Malformed text is TSL_ERR_CORRUPT. */
tsl_status tsli_base64_decode(tsl_string text, tsli_buffer *out, tsl_error *err);

#endif

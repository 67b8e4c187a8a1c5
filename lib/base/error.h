/* Filling in a tsl_error. Every function here accepts a NULL error. */
#ifndef TSLI_BASE_ERROR_H
#define TSLI_BASE_ERROR_H

#include <inttypes.h>

#include <tensorslice/core.h>

#include "base/hints.h"

#define TSLI_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

void tsli_error_set(tsl_error *err, tsl_status status, const char *format, ...) TSLI_PRINTF(3);
void tsli_error_prefix(tsl_error *err, tsl_status status, const char *format, ...) TSLI_PRINTF(3);
void tsli_error_set_errno(tsl_error *err, tsl_status status, int code, const char *action,
                          const char *path);

/* These are macros so that compilers and analyzers see which status comes back. */

/* Records a failure and yields its status. Unprintable bytes in the message are escaped. */
#define tsli_fail(err, status, ...) (tsli_error_set(err, status, __VA_ARGS__), (tsl_status)(status))

/* Yields the variable `status`, having put "context: " before the message if it is a failure. */
#define tsli_add_context(err, status, ...) \
    ((status) == TSL_SUCCESS ? TSL_SUCCESS \
                             : (tsli_error_prefix(err, status, __VA_ARGS__), (status)))

/* "cannot <action> <path>: <strerror>" */
#define tsli_fail_errno(err, status, code, action, path) \
    (tsli_error_set_errno(err, status, code, action, path), (tsl_status)(status))

#define tsli_no_memory(err) tsli_fail(err, TSL_ERR_NO_MEMORY, "out of memory")
#define tsli_null_argument(err) tsli_fail(err, TSL_ERR_ARGUMENT, "%s: NULL argument", __func__)

/*
 * Whether a failure says nothing about the checkpoint, since another try might succeed: a time-out,
 * a permission, a lack of memory. Such a failure ends the call, and never counts as damage.
 */
static inline bool tsli_is_transient(tsl_status status)
{
    return status == TSL_ERR_IO || status == TSL_ERR_NO_MEMORY || status == TSL_ERR_CANCELLED;
}

/* Hands a failure recorded elsewhere, as on another thread, to the caller. */
static inline tsl_status tsli_error_forward(tsl_error *err, const tsl_error *failure)
{
    if (err)
        *err = *failure;
    return failure->status;
}

/* Text for a message, returned by value: pass `tsli_quote(name).text` straight to a "%s". */
typedef struct tsli_phrase {
    char text[512];
} tsli_phrase;

/* A name in single quotes, escaped, with its middle left out if it is very long. */
tsli_phrase tsli_quote(tsl_string name);

/* A shape or coordinates, as "[2, 3]". */
tsli_phrase tsli_shape_phrase(int rank, const int64_t *shape);

#endif

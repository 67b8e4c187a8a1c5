/** @file
 * Statuses, errors, counted strings, callbacks and the version.
 */
#ifndef TENSORSLICE_CORE_H
#define TENSORSLICE_CORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define TSL_BEGIN_DECLS extern "C" {
#define TSL_END_DECLS }
#else
#define TSL_BEGIN_DECLS
#define TSL_END_DECLS
#endif

#ifdef __GNUC__
#define TSL_API __attribute__((visibility("default")))
#else
#define TSL_API
#endif

/** The version of these headers; tsl_version() gives that of the library in use. */
#define TSL_VERSION "0.2.0"
#define TSL_VERSION_MAJOR 0
#define TSL_VERSION_MINOR 2
#define TSL_VERSION_PATCH 0

TSL_BEGIN_DECLS

/** The outcome of a call. Later releases may add failures. */
typedef enum tsl_status {
    TSL_SUCCESS = 0,
    TSL_ERR_ARGUMENT = 1,    /**< The call makes no sense, whatever the data. */
    TSL_ERR_NO_MEMORY = 2,   /**< An allocation failed. */
    TSL_ERR_IO = 3,          /**< The system failed to open, read or write a file. */
    TSL_ERR_NOT_FOUND = 4,   /**< No such file or tensor, or a pattern that matches nothing. */
    TSL_ERR_EXISTS = 5,      /**< The output exists, and replacing it was not asked for. */
    TSL_ERR_CORRUPT = 6,     /**< A file is damaged: cut short, malformed, or failing a checksum. */
    TSL_ERR_UNSUPPORTED = 7, /**< A format, dtype or operation cannot do what was asked. */
    TSL_ERR_SYNTAX = 8,      /**< An index, extent or regular expression does not parse. */
    TSL_ERR_RANGE = 9,       /**< An index, axis or extent lies outside the shape. */
    TSL_ERR_MISMATCH = 10,   /**< Shapes, dtypes, names or sizes that must agree do not. */
    TSL_ERR_INCOMPLETE = 11, /**< Some of the elements needed are not there. */
    TSL_ERR_CONFLICT = 12,   /**< Two values, tensors or checkpoints claim one place. */
    TSL_ERR_LIMIT = 13,      /**< A size overflows, or passes a limit in limits.h. */
    TSL_ERR_CANCELLED = 14   /**< A callback asked to stop. */
} tsl_status;

/** The details of a failure. It belongs to the caller, and needs no set-up or clean-up. */
typedef struct tsl_error {
    tsl_status status;
    /** One line of UTF-8 that names the file, the tensor and the cause. Safe to print. */
    char message[2044];
} tsl_error;

/** Borrowed bytes: a name, or an element of a string tensor. Any may be NUL; none need follow. */
typedef struct tsl_string {
    const char *data;
    size_t size;
} tsl_string;

/** Receives a remark that is not a failure, such as a missing shard, as one printable line. */
typedef void (*tsl_note_fn)(void *user, const char *message);

/**
 * Receives the bytes done so far in a long call, about once per MiB. It may run on any of the
 * call's threads, but on one at a time.
 * @return true to go on, false to end the call with TSL_ERR_CANCELLED.
 */
typedef bool (*tsl_progress_fn)(void *user, uint64_t done, uint64_t total);

/** Returns the library's version, such as "0.2.0". */
TSL_API const char *tsl_version(void);

/** Returns a status as it is spelled above, such as "TSL_ERR_RANGE". */
TSL_API const char *tsl_status_name(tsl_status status);

TSL_END_DECLS

#endif

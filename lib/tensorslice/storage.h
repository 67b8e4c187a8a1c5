/** @file
 * Reading from somewhere other than the file system.
 */
#ifndef TENSORSLICE_STORAGE_H
#define TENSORSLICE_STORAGE_H

#include <tensorslice/core.h>

TSL_BEGIN_DECLS

/** Takes the name of one entry of a folder; returns 0, or an errno value that ends the listing. */
typedef int (*tsl_entry_fn)(void *listing, const char *name);

/**
 * One call of a storage's open_file(), read_range() or list_folder(). The library makes it, with
 * its results empty, and the callback may fill them in. It is lent until the callback returns.
 * @since 0.2
 */
typedef struct tsl_storage_call {
    size_t struct_size;
    void *user; /**< The storage's. */
    /**
     * Whether the program has asked to stop. A call that takes long should ask several times a
     * second, on the thread that it was called on, and return ECANCELED once this is true.
     */
    bool (*is_cancelled)(struct tsl_storage_call *call);
    /**
     * Result: text that differs for each content that the path has had, such as an ETag or a hash
     * of one. If open_file() gives one, any other that is given later for that file is an error.
     * read_range() gives one only if it has just seen that version at the path.
     */
    char version[128];
    /** Result: the cause of a failure, which messages show in place of the errno value's text. */
    char message[512];
    /**
     * Result: the failure may go away, as a time-out does. Whatever the errno value, it is then
     * never taken for a missing file. The library does not wait and try again; a storage may.
     */
    bool is_transient;
} tsl_storage_call;

/**
 * Callbacks that stand in for the file system. Each returns 0 or an errno value. They may run on
 * several threads at once, also for one file, until the last reader that uses them is freed.
 */
typedef struct tsl_storage {
    size_t struct_size;
    void *user;
    /**
     * Opens a file. Returns ENOENT if there is none, and EISDIR for a folder. EINTR is tried again,
     * and any other value means that the file may be there.
     */
    int (*open)(void *user, const char *path, void **file, uint64_t *size);
    /**
     * Reads up to @p size bytes. A short read or EINTR is tried again; 0 bytes means the end.
     * ESTALE means that the file has changed since it was opened.
     */
    int (*read)(void *user, void *file, uint64_t offset, void *buffer, size_t size, size_t *got);
    /** Should not wait for a server, since files are closed one at a time. */
    void (*close)(void *user, void *file);
    /**
     * Passes each name in a folder to @p add. If it is NULL or returns ENOTSUP, folders and
     * patterns cannot be searched.
     */
    int (*list)(void *user, const char *folder, tsl_entry_fn add, void *listing);

    /** If set, it is used in place of `open`, which may then be NULL. @since 0.2 */
    int (*open_file)(tsl_storage_call *call, const char *path, void **file, uint64_t *size);
    /** The same for `read`. @since 0.2 */
    int (*read_range)(tsl_storage_call *call, void *file, uint64_t offset, void *buffer,
                      size_t size, size_t *got);
    /** The same for `list`. @since 0.2 */
    int (*list_folder)(tsl_storage_call *call, const char *folder, tsl_entry_fn add, void *listing);

    /* The costs. If any is set, small reads are cached and streams are read ahead. */

    /** Unwanted bytes that are cheaper to read than another call is; 0 is 4 KiB. @since 0.2 */
    uint64_t max_gap;
    /** The most that one read asks for; 0 is 256 KiB. @since 0.2 */
    uint64_t max_read_size;
    /**
     * How many calls a reader may have under way at once, up to 256. It starts that many threads
     * to wait for them, whatever its `threads`, and unless `max_open_files` is set it keeps 16
     * times as many files open. With 0, each use of the reader makes up to `threads` calls at once.
     * @since 0.2
     */
    uint64_t max_calls;
} tsl_storage;

/**
 * How URLs are read. Everything is copied. A member that is 0 or NULL is taken from the environment
 * variable that is named beside it, if that is set.
 * @since 0.2
 */
typedef struct tsl_remote_options {
    size_t struct_size;
    /** Another server for the scheme: AWS_ENDPOINT_URL, STORAGE_EMULATOR_HOST or HF_ENDPOINT. */
    const char *endpoint;
    const char *region;            /**< For s3://: AWS_REGION, or else us-east-1. */
    const char *access_key_id;     /**< For s3://: AWS_ACCESS_KEY_ID. */
    const char *secret_access_key; /**< For s3://: AWS_SECRET_ACCESS_KEY. */
    const char *session_token;     /**< AWS_SESSION_TOKEN, if the key is the environment's too. */
    /** For all but s3://: GCS_OAUTH_TOKEN for gs://, and HF_TOKEN or the token file for hf://. */
    const char *bearer_token;
    const char *ca_file; /**< The certificates to trust: CURL_CA_BUNDLE or SSL_CERT_FILE. */
    int timeout_ms;      /**< How long a request may stall: TENSORSLICE_TIMEOUT_MS, or 30,000. */
    int attempts;        /**< For a failure that may pass: TENSORSLICE_ATTEMPTS, or 6. */
    int first_wait_ms;   /**< Doubles with each attempt: TENSORSLICE_FIRST_WAIT_MS, or 250. */
    int connections;     /**< Requests at once, up to 256: TENSORSLICE_CONNECTIONS, or 64. */
    bool anonymous;      /**< Sends no credentials, from wherever they come. */
} tsl_remote_options;

/** A file's name and contents, for tsl_reader_open_memory(). */
typedef struct tsl_memory_file {
    const char *path;
    const void *data;
    size_t size;
} tsl_memory_file;

TSL_END_DECLS

#endif

/* The rules of HTTP for ranges, redirects and retries. */
#include "remote/http.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

#include "base/checked.h"
#include "base/random.h"
#include "base/text.h"
#include "remote/url.h"

enum {
    MOST_REDIRECTS = 10,
    MOST_DOCUMENT_BYTES = 32 * TSLI_MIB,
    MOST_BYTES_WITHOUT_RANGES = 8 * TSLI_MIB, /* Such a file is sent whole for every read. */
    LEAST_PROGRESS_BYTES = 4 * TSLI_KIB,      /* An attempt that brings this much is not counted. */
    MOST_WAIT_MS = 60000,
    NAP_MS = 50
};

/* Receiving one body. */

typedef struct body {
    tsl_storage_call *call;
    tsli_request *request;
    bool is_whole_file;
    uint64_t position; /* In the file, of the next byte to come. */
    uint64_t end;      /* Where the headers say that it ends, or UINT64_MAX. */
} body;

/* Takes `before` and then a number that is at most INT64_MAX. */
static bool take_number(const char **text, const char *before, uint64_t *out)
{
    if (strncasecmp(*text, before, strlen(before)) != 0)
        return false;
    const char *digits = *text + strlen(before);
    char *end;
    *out = strtoull(digits, &end, 10);
    *text = end;
    return *digits >= '0' && *digits <= '9' && *out <= INT64_MAX;
}

static int fail_as_changed(tsl_storage_call *call)
{
    return tsli_call_fail(call, ESTALE, "it changed while it was being read");
}

static int fail_without_ranges(tsl_storage_call *call)
{
    return tsli_call_fail(call, EIO,
                          "the server ignores requests for a range, and the file is over %d MiB; "
                          "download it first",
                          (int)(MOST_BYTES_WITHOUT_RANGES / TSLI_MIB));
}

/* Learns the file's identity from a reply, or compares it with the one that is known. */
static int check_identity(tsl_storage_call *call, tsli_identity *known, const tsli_reply *reply,
                          uint64_t size)
{
    tsli_identity seen = {.is_known = true, .size = size};
    const char *version = reply->etag[0] ? reply->etag : reply->last_modified;
    const size_t length = strlen(version);
    if (length < sizeof seen.version) {
        memcpy(seen.version, version, length);
        seen.is_strong_etag = reply->etag[0] == '"';
    } else {
        snprintf(seen.version, sizeof seen.version, "%.100s %lx", version,
                 crc32(0, (const Bytef *)version, (uInt)length));
    }
    if (!known->is_known)
        *known = seen;
    return known->size == size && strcmp(known->version, seen.version) == 0 ? 0
                                                                            : fail_as_changed(call);
}

static int begin_range(body *b, const tsli_reply *reply)
{
    tsli_request *request = b->request;
    const char *text = reply->content_range;
    uint64_t last;
    uint64_t size;
    if (!take_number(&text, "bytes ", &b->position) || !take_number(&text, "-", &last) ||
        !take_number(&text, "/", &size) || *text || last < b->position || last >= size)
        return tsli_call_fail(b->call, EIO,
                              "the server did not say which range it sent, of how many bytes");
    const int error = check_identity(b->call, &request->identity, reply, size);
    if (error != 0)
        return error;
    b->end = last + 1;
    if (b->position != request->offset + request->got || b->end > request->offset + request->size)
        return tsli_call_fail(b->call, EIO, "the server sent a range that was not asked for");
    return 0;
}

static int begin_whole_file(body *b, const tsli_reply *reply)
{
    const char *text = reply->content_length;
    b->is_whole_file = true;
    if (strcasecmp(reply->transfer_encoding, "chunked") == 0)
        return 0;
    if (!take_number(&text, "", &b->end))
        return tsli_call_fail(b->call, EIO,
                              "the server ignores requests for a range, and gives no length");
    const int error = check_identity(b->call, &b->request->identity, reply, b->end);
    if (error != 0)
        return error;
    return b->end <= MOST_BYTES_WITHOUT_RANGES ? 0 : fail_without_ranges(b->call);
}

static int on_headers(void *context, const tsli_reply *reply)
{
    body *b = context;
    if (reply->content_encoding[0] && strcasecmp(reply->content_encoding, "identity") != 0)
        return tsli_call_fail(b->call, EIO,
                              "the server compressed it (%s), so parts of it cannot be read",
                              reply->content_encoding);
    if (reply->status == 200 && b->request->document) {
        b->request->document->size = 0;
        return 0;
    }
    if (reply->status == 200)
        return begin_whole_file(b, reply);
    if (reply->status == 206 && !b->request->document)
        return begin_range(b, reply);
    return tsli_call_fail(b->call, EIO, "the server answered %d, and sent no file", reply->status);
}

static int on_document_bytes(void *context, const char *bytes, size_t size)
{
    body *b = context;
    tsli_buffer *document = b->request->document;
    if (size > MOST_DOCUMENT_BYTES - document->size)
        return tsli_call_fail(b->call, EIO, "a page of the server's listing is over %d MiB",
                              (int)(MOST_DOCUMENT_BYTES / TSLI_MIB));
    return tsli_buffer_append(document, bytes, size, NULL) == TSL_SUCCESS ? 0 : ENOMEM;
}

static int on_file_bytes(void *context, const char *bytes, size_t size)
{
    body *b = context;
    tsli_request *request = b->request;
    if (size > b->end - b->position)
        return tsli_call_fail(b->call, EIO, "the server sent more bytes than it announced");
    if (b->is_whole_file && b->position + size > MOST_BYTES_WITHOUT_RANGES)
        return fail_without_ranges(b->call);
    /* What earlier replies brought is left alone, since this one may be of another version. */
    const uint64_t start = TSLI_MAX(b->position, request->offset + request->got);
    const uint64_t end = TSLI_MIN(b->position + size, request->offset + request->size);
    if (start < end)
        memcpy(request->buffer + (start - request->offset), bytes + (start - b->position),
               (size_t)(end - start));
    b->position += size;
    /* The bytes of a whole file count only at its end, when its identity is certain. */
    if (!b->is_whole_file)
        request->got += size;
    return 0;
}

static int end_file(const body *b)
{
    tsli_request *request = b->request;
    if (b->end != UINT64_MAX && b->position != b->end) {
        b->call->is_transient = true;
        return tsli_call_fail(b->call, EIO, "the server's reply was cut short");
    }
    if (!b->is_whole_file)
        return 0;
    const uint64_t available = b->position - TSLI_MIN(request->offset, b->position);
    request->got = (size_t)TSLI_MIN(available, request->size);
    return check_identity(b->call, &request->identity, &request->reply, b->position);
}

/* Asking one server. */

static int explain_refusal(tsl_storage_call *call, const tsli_reply *reply)
{
    static const struct {
        int status;
        int error;
        bool is_transient;
        const char *meaning;
    } refusals[] = {
        {401, EACCES, false, "credentials are missing or wrong"},
        {403, EACCES, false, "access is denied"},
        {404, ENOENT, false, "not found"},
        {407, EIO, false, "the proxy wants credentials"},
        {408, ETIMEDOUT, true, "the request timed out"},
        {412, ESTALE, false, "the file has changed"},
        {429, EIO, true, "too many requests"},
        {500, EIO, true, "internal error"},
        {502, EIO, true, "bad gateway"},
        {503, EIO, true, "the service is unavailable"},
        {504, ETIMEDOUT, true, "a gateway timed out"},
    };
    int error = EIO;
    const char *meaning = "the request was refused";
    for (size_t i = 0; i < TSLI_COUNT_OF(refusals); i++) {
        if (refusals[i].status != reply->status)
            continue;
        error = refusals[i].error;
        meaning = refusals[i].meaning;
        call->is_transient = refusals[i].is_transient;
    }
    return tsli_call_fail(call, error, "the server answered %d (%s%s%s)", reply->status, meaning,
                          reply->error_code[0] ? ": " : "", reply->error_code);
}

/*
 * The server says that the range starts past the end. A first request starts at byte 0, so the file
 * is empty. A later one asks only for bytes that the file had, so it has shrunk.
 */
static int accept_no_range(tsl_storage_call *call, tsli_request *request)
{
    if (request->identity.is_known)
        return fail_as_changed(call);
    const char *text = request->reply.content_range;
    uint64_t size;
    if (take_number(&text, "bytes */", &size) && size > 0)
        return explain_refusal(call, &request->reply);
    return check_identity(call, &request->identity, &request->reply, 0);
}

/* Succeeds with the bytes, or with a reply that has a location. */
static int ask(tsli_http *http, tsl_storage_call *call, tsli_request *request, const char *url,
               bool is_conditional)
{
    const tsli_url home = tsli_url_split(request->home);
    const tsli_url here = tsli_url_split(url);
    request->has_left_home = !tsli_url_same_origin(&home, &here);
    char range[48];
    snprintf(range, sizeof range, "%" PRIu64 "-%" PRIu64, request->offset + request->got,
             request->offset + request->size - 1);
    body b = {.call = call, .request = request, .end = UINT64_MAX};
    const tsli_identity *identity = &request->identity;
    const tsli_exchange exchange = {
        .url = url,
        .credentials = request->has_left_home ? NULL : &http->credentials,
        .region = request->region,
        .range = request->document ? NULL : range,
        .if_match = is_conditional && identity->is_strong_etag ? identity->version : NULL,
        .on_headers = on_headers,
        .on_bytes = request->document ? on_document_bytes : on_file_bytes,
        .context = &b};

    tsli_reply reply;
    const int error = tsli_connections_exchange(&http->connections, call, &exchange, &reply);
    /* Only home is believed about the commit and the region, so they outlast a redirect. */
    if (request->has_left_home || !reply.commit[0])
        memcpy(reply.commit, request->reply.commit, sizeof reply.commit);
    if (request->has_left_home || !reply.region[0])
        memcpy(reply.region, request->reply.region, sizeof reply.region);
    request->reply = reply;
    if (error != 0 || reply.location)
        return error;
    if (reply.status / 100 == 2)
        return request->document ? 0 : end_file(&b);
    if (reply.status == 416 && !request->document)
        return accept_no_range(call, request);
    return explain_refusal(call, &reply);
}

/* Following redirects. libcurl would pass some of S3's credentials on to another host. */

static int check_redirect(tsl_storage_call *call, const char *url, const char *location)
{
    const tsli_url from = tsli_url_split(url);
    const tsli_url to = tsli_url_split(location);
    if (!tsli_url_is_web(&to))
        return tsli_call_fail(call, EIO, "the server redirects to something other than HTTP");
    if (tsli_url_adds_slash(&from, &to))
        return EISDIR;
    if (from.scheme == TSLI_SCHEME_HTTPS && to.scheme == TSLI_SCHEME_HTTP)
        return tsli_call_fail(call, EIO, "the server redirects from HTTPS to plain HTTP");
    return 0;
}

static int follow(tsli_http *http, tsl_storage_call *call, tsli_request *request)
{
    const char *url = request->url ? request->url : request->home;
    request->moved_to = NULL;
    for (int hop = 0; hop <= MOST_REDIRECTS; hop++) {
        int error = ask(http, call, request, url, request->is_conditional && hop == 0);
        char *location = request->reply.location;
        if (!location)
            return error;
        error = check_redirect(call, url, location);
        url = request->moved_to = tsli_arena_text(request->arena, tsli_string_of(location));
        request->reply.location = NULL;
        free(location);
        if (error != 0)
            return error;
        if (!url)
            return ENOMEM;
    }
    return tsli_call_fail(call, EIO, "the server redirects in a loop, or more than %d times",
                          MOST_REDIRECTS);
}

/* Trying again. */

static int64_t choose_wait(const tsli_http *http, const tsli_reply *reply, int failures)
{
    const int64_t doubled = (int64_t)http->first_wait_ms << TSLI_MIN(failures - 1, 16);
    const int64_t wait = TSLI_MIN(doubled, MOST_WAIT_MS);
    /* Threads and ranks that failed together should not come back together. */
    uint64_t seed = (uintptr_t)reply ^ (uint64_t)getpid() << 32 ^ (uint64_t)tsli_milliseconds();
    const int64_t jittered = wait - (int64_t)tsli_pick(&seed, (size_t)wait / 2 + 1);
    return TSLI_MAX(jittered, TSLI_MIN(reply->retry_after, MOST_WAIT_MS / 1000) * 1000);
}

/* False if the caller cancels meanwhile. */
static bool pause_for(tsl_storage_call *call, int64_t wait_ms)
{
    const int64_t end = tsli_milliseconds() + wait_ms;
    while (!call->is_cancelled(call)) {
        const int64_t left = end - tsli_milliseconds();
        if (left <= 0)
            return true;
        nanosleep(&(struct timespec){.tv_nsec = (long)TSLI_MIN(left, NAP_MS) * 1000000}, NULL);
    }
    return false;
}

static bool is_complete(const tsli_request *request)
{
    return request->got == request->size ||
           (request->identity.is_known && request->offset + request->got >= request->identity.size);
}

int tsli_http_get(tsli_http *http, tsl_storage_call *call, tsli_request *request)
{
    request->got = 0;
    request->reply = (tsli_reply){0};
    for (int failures = 0;;) {
        const size_t before = request->got;
        call->is_transient = false;
        call->message[0] = '\0';
        const int error = follow(http, call, request);
        if (error == 0 && (request->document || is_complete(request)))
            return 0;
        if (error != 0 && !call->is_transient)
            return error;
        /* A reply that failed after its last byte is suspect, so its bytes are asked for again. */
        if (error != 0 && is_complete(request))
            request->got = before;

        const bool has_progressed = error == 0 || request->got - before >= LEAST_PROGRESS_BYTES;
        failures = has_progressed ? 0 : failures + 1;
        if (failures == http->attempts) {
            const size_t used = strlen(call->message);
            if (failures > 1)
                snprintf(call->message + used, sizeof call->message - used, ", after %d attempts",
                         failures);
            return error;
        }
        if (!pause_for(call, failures > 0 ? choose_wait(http, &request->reply, failures) : 0))
            return ECANCELED;
    }
}

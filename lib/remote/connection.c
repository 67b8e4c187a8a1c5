/* Driving libcurl through one exchange, while watching for a stall and for the caller's cancel. */
#include "remote/connection.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/checked.h"
#include "base/text.h"
#include "remote/libcurl.h"

enum {
    POLL_MS = 100,
    LEAST_BYTES_PER_TIMEOUT = 1024, /* A trickle counts as a stall. */
    MOST_IGNORED_BYTES = 64 * TSLI_KIB,
    RECEIVE_BYTES = 256 * TSLI_KIB,
    MOST_IDLE_CONNECTIONS = 128
};

/*
 * The multi handle holds the socket between requests. It also lets us choose how long to wait,
 * where curl_easy_perform() would notice a cancel only once a second.
 */
typedef struct tsli_connection {
    CURL *easy;
    CURLM *multi;
    struct tsli_connection *next;
} tsli_connection;

/* A connection holds three descriptors. Their limit is the process's, and so is this count. */
static atomic_int idle_in_process;

int tsli_call_fail(tsl_storage_call *call, int error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(call->message, sizeof call->message, format, arguments);
    va_end(arguments);
    return error;
}

int64_t tsli_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Keeping connections. */

tsl_status tsli_connections_start(tsli_connections *connections, tsl_error *err)
{
    *connections = (tsli_connections){.lock = PTHREAD_MUTEX_INITIALIZER};
    return tsli_libcurl_get(&connections->curl, err);
}

static void close_connection(const tsli_libcurl *curl, tsli_connection *connection)
{
    curl->easy_cleanup(connection->easy);
    curl->multi_cleanup(connection->multi);
    free(connection);
}

/*
 * After fork() the sockets are still the parent's. Even closing one would end its TLS session, so
 * the child forgets them.
 */
static void forget_if_inherited(tsli_connections *connections)
{
    const pid_t process = getpid();
    for (; connections->owner != process && connections->idle; idle_in_process--)
        connections->idle = connections->idle->next;
    connections->owner = process;
}

static tsli_connection *take_idle(tsli_connections *connections)
{
    pthread_mutex_lock(&connections->lock);
    forget_if_inherited(connections);
    tsli_connection *connection = connections->idle;
    if (connection) {
        connections->idle = connection->next;
        idle_in_process--;
    }
    pthread_mutex_unlock(&connections->lock);
    return connection;
}

void tsli_connections_clear(tsli_connections *connections)
{
    for (tsli_connection *connection; (connection = take_idle(connections));)
        close_connection(connections->curl, connection);
}

static tsli_connection *take_connection(tsli_connections *connections)
{
    tsli_connection *connection = take_idle(connections);
    if (connection)
        return connection;
    connection = malloc(sizeof *connection);
    if (!connection)
        return NULL;
    const tsli_libcurl *curl = connections->curl;
    *connection = (tsli_connection){.easy = curl->easy_init(), .multi = curl->multi_init()};
    if (connection->easy && connection->multi)
        return connection;
    close_connection(curl, connection);
    return NULL;
}

static void give_back(tsli_connections *connections, tsli_connection *connection)
{
    /* This forgets the credentials and the callbacks, and keeps the socket. */
    connections->curl->easy_reset(connection->easy);
    if (++idle_in_process > MOST_IDLE_CONNECTIONS) {
        idle_in_process--;
        close_connection(connections->curl, connection);
        return;
    }
    pthread_mutex_lock(&connections->lock);
    connection->next = connections->idle;
    connections->idle = connection;
    pthread_mutex_unlock(&connections->lock);
}

/* libcurl's callbacks. */

typedef struct transfer {
    const tsli_connections *connections;
    tsli_connection *connection;
    tsl_storage_call *call;
    const tsli_exchange *exchange;
    tsli_reply *reply;
    int error; /* Why a callback ended it. */
    bool has_headers;
    uint64_t received;
    char failure_text[512]; /* The start of a body that is not the one asked for. */
    char detail[CURL_ERROR_SIZE];
} transfer;

bool tsli_is_metadata_address(const struct sockaddr *address)
{
    static const char *const addresses[] = {"169.254.169.254", "169.254.170.2", "169.254.170.23",
                                            "100.100.100.200", "fd00:ec2::254", "fd00:ec2::23",
                                            "fd20:ce::254"};
    char text[INET6_ADDRSTRLEN] = "";
    if (address->sa_family == AF_INET)
        inet_ntop(AF_INET, &((const struct sockaddr_in *)address)->sin_addr, text, sizeof text);
    if (address->sa_family == AF_INET6)
        inet_ntop(AF_INET6, &((const struct sockaddr_in6 *)address)->sin6_addr, text, sizeof text);
    /* IPv6 can spell an IPv4 address, as "::ffff:1.2.3.4". */
    const char *plain = strchr(text, '.') && strchr(text, ':') ? strrchr(text, ':') + 1 : text;
    for (size_t i = 0; i < TSLI_COUNT_OF(addresses); i++) {
        if (strcmp(plain, addresses[i]) == 0)
            return true;
    }
    return false;
}

/* The address is checked here, after any redirect and any look-up of a name. */
static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *to)
{
    (void)purpose;
    transfer *t = context;
    if (!tsli_is_metadata_address(&to->addr))
        return socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
    t->error = tsli_call_fail(t->call, EPERM, "it leads to an instance metadata service");
    return CURL_SOCKET_BAD;
}

static tsl_string trimmed(const char *start, const char *end)
{
    while (start < end && (unsigned char)*start <= ' ')
        start++;
    while (start < end && (unsigned char)end[-1] <= ' ')
        end--;
    return (tsl_string){start, (size_t)(end - start)};
}

#define HEADER(name, member)                                                \
    {                                                                       \
        name, offsetof(tsli_reply, member), sizeof((tsli_reply *)0)->member \
    }

static void keep_header(tsli_reply *reply, tsl_string name, tsl_string value)
{
    static const struct {
        const char *name;
        size_t offset;
        size_t capacity;
    } headers[] = {
        HEADER("content-length", content_length),
        HEADER("content-range", content_range),
        HEADER("content-encoding", content_encoding),
        HEADER("transfer-encoding", transfer_encoding),
        HEADER("etag", etag),
        HEADER("last-modified", last_modified),
        HEADER("link", link),
        HEADER("x-error-code", error_code),
        HEADER("x-amz-bucket-region", region),
        HEADER("x-repo-commit", commit),
    };
    for (size_t i = 0; i < TSLI_COUNT_OF(headers); i++) {
        if (strlen(headers[i].name) != name.size ||
            strncasecmp(headers[i].name, name.data, name.size) != 0)
            continue;
        /* A header that is repeated is a list, unless it only says the same again. */
        char *kept = (char *)reply + headers[i].offset;
        const size_t used = strlen(kept);
        if (!tsli_string_equal((tsl_string){kept, used}, value))
            snprintf(kept + used, headers[i].capacity - used, "%s%.*s", used > 0 ? ", " : "",
                     (int)value.size, value.data);
    }
}

static bool is_success(const tsli_reply *reply)
{
    return reply->status / 100 == 2;
}

static void end_headers(transfer *t)
{
    long status = 0;
    t->connections->curl->easy_getinfo(t->connection->easy, CURLINFO_RESPONSE_CODE, &status);
    if (status < 200) {
        *t->reply = (tsli_reply){0}; /* The real reply is still to come. */
        return;
    }
    t->reply->status = (int)status;
    t->has_headers = true;
    if (is_success(t->reply))
        t->error = t->exchange->on_headers(t->exchange->context, t->reply);
}

static size_t on_header_line(char *line, size_t one, size_t size, void *context)
{
    (void)one;
    transfer *t = context;
    if (t->has_headers)
        return size; /* It is a trailer. */
    const char *colon = memchr(line, ':', size);
    if (colon)
        keep_header(t->reply, trimmed(line, colon), trimmed(colon + 1, line + size));
    else if (trimmed(line, line + size).size == 0)
        end_headers(t);
    return t->error == 0 ? size : 0;
}

static size_t on_body(char *bytes, size_t one, size_t size, void *context)
{
    (void)one;
    transfer *t = context;
    t->received += size;
    if (is_success(t->reply)) {
        t->error = t->exchange->on_bytes(t->exchange->context, bytes, size);
        return t->error == 0 ? size : 0;
    }
    /* A short body is read to its end, so that the connection can be used again. */
    const size_t used = strlen(t->failure_text);
    memcpy(t->failure_text + used, bytes, TSLI_MIN(size, sizeof t->failure_text - 1 - used));
    return t->received <= MOST_IGNORED_BYTES ? size : 0;
}

/* Making the request. */

static bool add_header(const tsli_libcurl *curl, struct curl_slist **list, const char *start,
                       const char *value)
{
    if (!value)
        return true;
    tsli_arena arena = {0};
    const char *line = tsli_arena_printf(&arena, "%s%s", start, value);
    struct curl_slist *longer = line ? curl->slist_append(*list, line) : NULL;
    tsli_arena_clear(&arena);
    if (longer)
        *list = longer;
    return longer != NULL;
}

static bool make_headers(const tsli_libcurl *curl, const tsli_exchange *exchange,
                         const tsli_credentials *credentials, struct curl_slist **list)
{
    /* S3 requires the last of these, which older versions of libcurl leave out. */
    const bool is_signed = exchange->region && credentials->user;
    return add_header(curl, list, "Accept-Encoding: ", "identity") &&
           add_header(curl, list, "If-Match: ", exchange->if_match) &&
           add_header(curl, list, "Authorization: Bearer ", credentials->bearer_token) &&
           add_header(curl, list, "x-amz-security-token: ", credentials->session_token) &&
           add_header(curl, list, "x-amz-content-sha256: ", is_signed ? "UNSIGNED-PAYLOAD" : NULL);
}

static CURLcode set_options(transfer *t, struct curl_slist **headers)
{
    static const tsli_credentials anonymous = {0};
    const tsli_libcurl *curl = t->connections->curl;
    const tsli_exchange *exchange = t->exchange;
    const tsli_credentials *credentials =
        exchange->credentials ? exchange->credentials : &anonymous;
    if (!make_headers(curl, exchange, credentials, headers))
        return CURLE_OUT_OF_MEMORY;

    CURL *easy = t->connection->easy;
    curl->easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    /* HTTP/2 gains nothing, since a connection carries one request at a time. */
    curl->easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl->easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)RECEIVE_BYTES);
    curl->easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl->easy_setopt(easy, CURLOPT_HTTPHEADER, *headers);
    curl->easy_setopt(easy, CURLOPT_ERRORBUFFER, t->detail);
    curl->easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl->easy_setopt(easy, CURLOPT_OPENSOCKETDATA, t);
    curl->easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header_line);
    curl->easy_setopt(easy, CURLOPT_HEADERDATA, t);
    curl->easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl->easy_setopt(easy, CURLOPT_WRITEDATA, t);

    char signing[128];
    const bool is_signed = exchange->region && credentials->user;
    snprintf(signing, sizeof signing, "aws:amz:%s:s3", is_signed ? exchange->region : "");
    const struct {
        CURLoption option;
        const char *text;
    } texts[] = {
        {CURLOPT_URL, exchange->url},
        {CURLOPT_RANGE, exchange->range},
        {CURLOPT_USERAGENT, "libtensorslice"},
        {CURLOPT_CAINFO, t->connections->ca_file},
        {CURLOPT_PROXY_CAINFO, t->connections->ca_file},
        {CURLOPT_CAPATH, t->connections->ca_folder},
        {CURLOPT_USERNAME, credentials->user},
        {CURLOPT_PASSWORD, credentials->password},
        {CURLOPT_AWS_SIGV4, is_signed ? signing : NULL},
    };
    for (size_t i = 0; i < TSLI_COUNT_OF(texts); i++) {
        const CURLcode code =
            texts[i].text ? curl->easy_setopt(easy, texts[i].option, texts[i].text) : CURLE_OK;
        if (code != CURLE_OK)
            return code;
    }
    return CURLE_OK;
}

/* Waiting for the reply. */

static CURLcode wait_for_end(transfer *t)
{
    const tsli_libcurl *curl = t->connections->curl;
    CURLM *multi = t->connection->multi;
    int64_t moved_at = tsli_milliseconds();
    int64_t asked_at = moved_at;
    uint64_t received_then = 0;
    for (;;) {
        int count;
        if (curl->multi_perform(multi, &count) != CURLM_OK)
            return CURLE_OUT_OF_MEMORY;
        const CURLMsg *end = curl->multi_info_read(multi, &count);
        if (end)
            return end->data.result;
        const int64_t now = tsli_milliseconds();
        if (t->received - received_then >= LEAST_BYTES_PER_TIMEOUT) {
            received_then = t->received;
            moved_at = now;
        }
        if (now - moved_at >= t->connections->timeout_ms)
            return CURLE_OPERATION_TIMEDOUT;
        if (now - asked_at >= POLL_MS) {
            asked_at = now;
            if (t->call->is_cancelled(t->call))
                return CURLE_ABORTED_BY_CALLBACK;
        }
        if (curl->multi_poll(multi, NULL, 0, POLL_MS, NULL) != CURLM_OK)
            return CURLE_OUT_OF_MEMORY;
    }
}

static CURLcode perform(transfer *t)
{
    const tsli_libcurl *curl = t->connections->curl;
    const tsli_connection *connection = t->connection;
    if (curl->multi_add_handle(connection->multi, connection->easy) != CURLM_OK)
        return CURLE_OUT_OF_MEMORY;
    const CURLcode code = wait_for_end(t);
    curl->multi_remove_handle(connection->multi, connection->easy);
    return code;
}

/* libcurl's own details are shown only for certificates, since others can quote a proxy's login. */
static int explain(const transfer *t, CURLcode code)
{
    tsl_storage_call *call = t->call;
    const char *cause = t->connections->curl->easy_strerror(code);
    switch (code) {
    case CURLE_OUT_OF_MEMORY:
        return ENOMEM;
    case CURLE_ABORTED_BY_CALLBACK:
        return ECANCELED;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        return tsli_call_fail(call, EIO, "the server's certificate could not be verified (%s)",
                              t->detail[0] ? t->detail : cause);
    case CURLE_OPERATION_TIMEDOUT:
        call->is_transient = true;
        return tsli_call_fail(call, ETIMEDOUT, "the server stalled for %g s",
                              t->connections->timeout_ms / 1000.0);
    case CURLE_PARTIAL_FILE:
        call->is_transient = true;
        return tsli_call_fail(call, EIO, "the server's reply was cut short");
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
        call->is_transient = true;
        return tsli_call_fail(call, EIO, "the connection failed (%s)", cause);
    default:
        return tsli_call_fail(call, EIO, "the request failed (%s)", cause);
    }
}

/* Completes a reply that is a redirect or a refusal. */
static int finish_other_reply(const transfer *t)
{
    const tsli_libcurl *curl = t->connections->curl;
    tsli_reply *reply = t->reply;
    /* Only the code is taken from S3's explanation, since the rest can quote credentials. */
    const char *code = strstr(t->failure_text, "<Code>");
    if (code)
        sscanf(code, "<Code>%63[A-Za-z]", reply->error_code);
    curl_off_t seconds = 0;
    curl->easy_getinfo(t->connection->easy, CURLINFO_RETRY_AFTER, &seconds);
    reply->retry_after = seconds;
    char *location = NULL;
    curl->easy_getinfo(t->connection->easy, CURLINFO_REDIRECT_URL, &location);
    return location && !(reply->location = strdup(location)) ? ENOMEM : 0;
}

static int conclude(const transfer *t, CURLcode code)
{
    if (t->error != 0)
        return t->error;
    /* A refusal stands even if its body was lost. */
    if (t->reply->status >= 400 && code != CURLE_ABORTED_BY_CALLBACK)
        return finish_other_reply(t);
    if (code == CURLE_OK && !t->has_headers)
        return explain(t, CURLE_PARTIAL_FILE);
    if (code != CURLE_OK)
        return explain(t, code);
    return is_success(t->reply) ? 0 : finish_other_reply(t);
}

int tsli_connections_exchange(tsli_connections *connections, tsl_storage_call *call,
                              const tsli_exchange *exchange, tsli_reply *reply)
{
    *reply = (tsli_reply){0};
    transfer t = {.connections = connections,
                  .connection = take_connection(connections),
                  .call = call,
                  .exchange = exchange,
                  .reply = reply};
    if (!t.connection)
        return ENOMEM;
    struct curl_slist *headers = NULL;
    const CURLcode code = set_options(&t, &headers);
    const int error = conclude(&t, code == CURLE_OK ? perform(&t) : code);
    give_back(connections, t.connection);
    connections->curl->slist_free_all(headers);
    return error;
}

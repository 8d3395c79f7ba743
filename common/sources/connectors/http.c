#include "common/sources/connectors/http.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <string.h>
#include <unistd.h>

#include "common/base/dynamic_loader.h"
#include "common/base/error.h"
#include "common/sources/connectors/concurrency_limiter.h"

#undef curl_easy_setopt
#undef curl_easy_getinfo
/* clang-format off */
#define FUNCTIONS(X) \
    X(curl_easy_init) X(curl_easy_cleanup) X(curl_easy_setopt) X(curl_easy_getinfo) \
    X(curl_easy_perform) X(curl_easy_header) X(curl_getdate) X(curl_slist_append) \
    X(curl_slist_free_all)
/* clang-format on */
LIBRARY_DEFINE(curl, "libcurl.so.4", "libcurl4", FUNCTIONS);

enum { MAX_REDIRECTS = 5, CONNECT_TIMEOUT_S = 10, ETAG_RESOLUTION_S = 2, HTML_SNIFF_BYTES = 4096 };
enum { STATUS_OK = 200, STATUS_NOT_MODIFIED = 304, STATUS_FAULT = 500 };

typedef struct {
    const SourceRequest *source_request;
    HttpRequest *request;
    CURL *handle;
    struct curl_slist *headers;
    TextCopy body_copy;
    GError *error;
    bool needs_refetch; /* Whether the request must be repeated without the If-None-Match header. */
    char error_buffer[CURL_ERROR_SIZE];
} Transfer;

static bool is_https_url(const char *address)
{
    return g_ascii_strncasecmp(address, "https://", strlen("https://")) == 0;
}

bool http_is_address(const char *address)
{
    return is_https_url(address) || g_ascii_strncasecmp(address, "http://", strlen("http://")) == 0;
}

static bool is_loopback(const char *address)
{
    return g_regex_match_simple(
        "^http://([^/@?#]*@)?(localhost|127(\\.\\d+){3}|\\[::1\\])(:\\d+)?([/?]|$)", address,
        G_REGEX_CASELESS, 0);
}

bool http_is_confidential_url(const char *address)
{
    return is_https_url(address) || is_loopback(address);
}

static size_t on_body_data(char *bytes, [[maybe_unused]] size_t element_size, size_t size,
                           void *context)
{
    Transfer *transfer = context;
    return text_copy_write(&transfer->body_copy, bytes, size, &transfer->error) ? size : 0;
}

static int on_progress(void *context, [[maybe_unused]] curl_off_t download_total_bytes,
                       [[maybe_unused]] curl_off_t downloaded_bytes,
                       [[maybe_unused]] curl_off_t upload_total_bytes,
                       [[maybe_unused]] curl_off_t uploaded_bytes)
{
    return !source_request_check(((Transfer *)context)->source_request, nullptr);
}

static void add_header(Transfer *transfer, const char *name, const char *value)
{
    g_autofree char *line = g_strconcat(name, ": ", value, nullptr);
    transfer->headers = curl.curl_slist_append(transfer->headers, line);
}

/* Sets the options that downloads and posts share. */
static void configure_connection(Transfer *transfer)
{
    const SourceConnectionConfig *endpoint = transfer->source_request->endpoint;
    CURL *handle = transfer->handle;
    curl.curl_easy_setopt(handle, CURLOPT_URL, endpoint->address);
    curl.curl_easy_setopt(handle, CURLOPT_USERAGENT, "fedmine");
    curl.curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl.curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
    curl.curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
    curl.curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, transfer->error_buffer);
    curl.curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    curl.curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl.curl_easy_setopt(handle, CURLOPT_XFERINFODATA, transfer);
    if (is_loopback(endpoint->address))
        curl.curl_easy_setopt(handle, CURLOPT_PROXY, "");
    if (endpoint->ca_file != nullptr) {
        curl.curl_easy_setopt(handle, CURLOPT_CAINFO, endpoint->ca_file);
        /*
         * Unless CURLOPT_CAPATH is cleared, the CAs in libcurl's default directory are trusted in
         * addition to `ca_file`.
         */
        curl.curl_easy_setopt(handle, CURLOPT_CAPATH, nullptr);
    }
}

static void configure_transfer(Transfer *transfer, const char *password)
{
    const SourceConnectionConfig *endpoint = transfer->source_request->endpoint;
    const HttpRequest *request = transfer->request;
    CURL *handle = transfer->handle;
    configure_connection(transfer);
    curl.curl_easy_setopt(handle, CURLOPT_FOLLOWLOCATION, (long)(request->soap_body == nullptr));
    curl.curl_easy_setopt(handle, CURLOPT_MAXREDIRS, (long)MAX_REDIRECTS);
    curl.curl_easy_setopt(handle, CURLOPT_REDIR_PROTOCOLS_STR,
                          is_https_url(endpoint->address) ? "https" : "http,https");
    curl.curl_easy_setopt(handle, CURLOPT_USERNAME, endpoint->user);
    curl.curl_easy_setopt(handle, CURLOPT_PASSWORD, password);
    curl.curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_body_data);
    curl.curl_easy_setopt(handle, CURLOPT_WRITEDATA, transfer);
    /* The body is decompressed like any gzip file, under the same limits. */
    add_header(transfer, "Accept-Encoding", "gzip");
    add_header(transfer, "Cache-Control", "no-cache");
    if (request->etag != nullptr) {
        g_autofree char *etag = g_strndup(request->etag, strcspn(request->etag, "\n"));
        add_header(transfer, "If-None-Match", etag);
    }
    if (request->soap_body != nullptr) {
        add_header(transfer, "Content-Type", "text/xml; charset=utf-8");
        add_header(transfer, "SOAPAction", request->soap_action);
        curl.curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request->soap_body);
    }
    curl.curl_easy_setopt(handle, CURLOPT_HTTPHEADER, transfer->headers);
}

static const char *get_header(const Transfer *transfer, const char *name)
{
    struct curl_header *field = nullptr;
    return curl.curl_easy_header(transfer->handle, name, 0, CURLH_HEADER, -1, &field) == CURLHE_OK
               ? field->value
               : "";
}

static const char *get_final_url(const Transfer *transfer)
{
    const char *url = nullptr;
    curl.curl_easy_getinfo(transfer->handle, CURLINFO_EFFECTIVE_URL, &url);
    return url != nullptr ? url : "";
}

/* Returns whether a Link header (RFC 8288) marks the response as one page of a paginated result. */
static bool is_paginated(const Transfer *transfer)
{
    struct curl_header *link = nullptr;
    for (size_t i = 0;
         curl.curl_easy_header(transfer->handle, "Link", i, CURLH_HEADER, -1, &link) == CURLHE_OK;
         i++) {
        /*
         * The pattern skips link targets and the quoted values of other parameters, which may
         * contain arbitrary text.
         */
        if (g_regex_match_simple(
                "(<[^>]*>|\"[^\"]*\")(*SKIP)(*FAIL)|"
                ";\\s*rel\\s*=\\s*(\"([^\"]*\\s)?)?(next|prev|previous)([\\s\",;]|$)",
                link->value, G_REGEX_CASELESS | G_REGEX_RAW, 0))
            return true;
    }
    return false;
}

/* Fails if a successful GET returned a body that is not the complete data file. */
static bool validate_download(const Transfer *transfer, const TextFile *file, GError **error)
{
    if (is_paginated(transfer))
        return source_request_set_error(
            transfer->source_request, ERROR_BAD_DATA,
            "the response is one page of several (Link header); use a URL that "
            "returns all the data",
            nullptr, error);
    g_autoptr(GString) head = text_file_peek(file, file->begin, HTML_SNIFF_BYTES, error);
    if (head == nullptr)
        return false;
    if (g_regex_match_simple(
            "^(\\s|<\\?xml[^>]*>|<!--.*?-->)*+<(!doctype\\s+html|html|head|body)[\\s>]", head->str,
            G_REGEX_CASELESS | G_REGEX_DOTALL | G_REGEX_RAW, 0))
        return source_request_set_error(transfer->source_request, ERROR_IO,
                                        "the server returned an HTML page instead of data", nullptr,
                                        error);
    return transfer->request->allows_html_content_type ||
           !g_regex_match_simple("^(text/html|application/xhtml)",
                                 get_header(transfer, "Content-Type"),
                                 G_REGEX_CASELESS | G_REGEX_RAW, 0) ||
           source_request_set_error(transfer->source_request, ERROR_IO,
                                    "the server returned an HTML Content-Type; if the body is "
                                    "data, specify --source-format",
                                    nullptr, error);
}

/*
 * Returns the response's strong ETag and final URL, or nullptr if there is no strong ETag or the
 * file was just modified. Many servers derive the ETag from the size and the modification time in
 * seconds, so a rewrite within one second may leave the ETag unchanged.
 */
static char *get_stable_etag(const Transfer *transfer)
{
    time_t modified_time = curl.curl_getdate(get_header(transfer, "Last-Modified"), nullptr);
    time_t server_time = curl.curl_getdate(get_header(transfer, "Date"), nullptr);
    const char *etag = get_header(transfer, "ETag");
    return *etag == '"' && (modified_time < 0 || server_time - modified_time >= ETAG_RESOLUTION_S)
               ? g_strconcat(etag, "\n", get_final_url(transfer), nullptr)
               : nullptr;
}

static bool perform_transfer(Transfer *transfer, GError **error)
{
    HttpRequest *request = transfer->request;
    if (curl.curl_easy_perform(transfer->handle) != CURLE_OK) {
        if (transfer->error == nullptr)
            return source_request_set_error(transfer->source_request, ERROR_IO,
                                            "the transfer failed", transfer->error_buffer, error);
        g_propagate_error(error, g_steal_pointer(&transfer->error));
        return false;
    }
    long status = 0;
    curl.curl_easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &status);
    if (status == STATUS_NOT_MODIFIED && request->etag != nullptr) {
        /*
         * An ETag identifies a version of one URL only, and a redirect may now lead to a different
         * URL.
         */
        request->is_unchanged =
            g_str_equal(strchr(request->etag, '\n') + 1, get_final_url(transfer));
        transfer->needs_refetch = !request->is_unchanged;
        return false;
    }
    bool is_soap_fault = status == STATUS_FAULT && request->soap_body != nullptr &&
                         strstr(get_header(transfer, "Content-Type"), "xml") != nullptr;
    if (status != STATUS_OK && !is_soap_fault) {
        g_autofree char *cause =
            g_strdup_printf("the server responded with HTTP status %ld", status);
        return source_request_set_error(transfer->source_request, ERROR_IO, cause, nullptr, error);
    }
    g_free(request->etag);
    request->etag = get_stable_etag(transfer);
    return true;
}

static TextFile *run_transfer(Transfer *transfer, const char *password, GError **error)
{
    const SourceRequest *source_request = transfer->source_request;
    const HttpRequest *request = transfer->request;
    const char *name = source_request->endpoint->name;
    if (!text_copy_start(&transfer->body_copy, name, request->text_options.max_bytes,
                         source_request->budget, error))
        return nullptr;
    transfer->handle = curl.curl_easy_init();
    configure_transfer(transfer, password);
    TextFile *file = nullptr;
    if (perform_transfer(transfer, error))
        file = text_file_from_fd(transfer->body_copy.fd, name, request->text_options,
                                 source_request->budget, error);
    else
        close(transfer->body_copy.fd);
    if (file != nullptr && request->soap_body == nullptr &&
        !validate_download(transfer, file, error))
        g_clear_pointer(&file, text_file_free);
    curl.curl_easy_cleanup(transfer->handle);
    curl.curl_slist_free_all(transfer->headers);
    return file;
}

TextFile *http_fetch(const SourceRequest *source_request, HttpRequest *request, GError **error)
{
    const SourceConnectionConfig *endpoint = source_request->endpoint;
    g_autofree char *password = nullptr;
    if (!dynamic_loader_load(&curl_library, error) ||
        !source_request_get_password(source_request, &password, error))
        return nullptr;
    if (password != nullptr && !http_is_confidential_url(endpoint->address)) {
        source_request_set_error(source_request, ERROR_BAD_CONFIG,
                                 "a password may be sent only over https or loopback", nullptr,
                                 error);
        return nullptr;
    }
    g_autoptr(ConcurrencyPermit) permit = concurrency_limiter_acquire(source_request, error);
    Transfer transfer = {.source_request = source_request, .request = request};
    TextFile *file = permit != nullptr ? run_transfer(&transfer, password, error) : nullptr;
    if (!transfer.needs_refetch)
        return file;
    g_clear_pointer(&request->etag, g_free);
    return run_transfer(&(Transfer){.source_request = source_request, .request = request}, password,
                        error);
}

static size_t discard_body_data([[maybe_unused]] char *bytes, [[maybe_unused]] size_t element_size,
                                size_t size, [[maybe_unused]] void *context)
{
    return size;
}

bool http_post(const SourceRequest *source_request, const HttpHeader *headers, const char *body,
               GError **error)
{
    if (!dynamic_loader_load(&curl_library, error))
        return false;
    Transfer transfer = {.source_request = source_request, .handle = curl.curl_easy_init()};
    configure_connection(&transfer);
    for (const HttpHeader *header = headers; header->name != nullptr; header++)
        add_header(&transfer, header->name, header->value);
    curl.curl_easy_setopt(transfer.handle, CURLOPT_HTTPHEADER, transfer.headers);
    curl.curl_easy_setopt(transfer.handle, CURLOPT_POSTFIELDS, body);
    curl.curl_easy_setopt(transfer.handle, CURLOPT_WRITEFUNCTION, discard_body_data);
    CURLcode result_code = curl.curl_easy_perform(transfer.handle);
    long status = 0;
    curl.curl_easy_getinfo(transfer.handle, CURLINFO_RESPONSE_CODE, &status);
    curl.curl_easy_cleanup(transfer.handle);
    curl.curl_slist_free_all(transfer.headers);
    if (result_code != CURLE_OK)
        return source_request_set_error(source_request, ERROR_IO, "the transfer failed",
                                        transfer.error_buffer, error);
    return status / 100 == STATUS_OK / 100 ||
           error_set(error, ERROR_IO, "%s: the server responded with HTTP status %ld",
                     source_request->endpoint->name, status);
}

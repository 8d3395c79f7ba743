#include "common/soap/http_get.h"

#include "common/base/memory_pool.h"
#include "common/soap/http_status.h"

#define ALLOW_HEADER "Allow: GET, HEAD, POST, OPTIONS"

/* The CSP allows only resources that the daemon serves, and forbids framing. */
static const char security_headers[] =
    "Content-Security-Policy: default-src 'self'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'\r\n"
    "X-Content-Type-Options: nosniff\r\n"
    "Cache-Control: no-cache";

static void send_response(struct soap *soap, int http_status, const char *headers, Page page)
{
    size_t body_size = soap->status == SOAP_HEAD ? 0 : page.size;
    soap->status = SOAP_FILE + http_status;
    soap->http_content = page.content_type;
    soap->http_extra_header = headers;
    if (soap_begin_send(soap) != SOAP_OK ||
        soap->fresponse(soap, soap->status, page.size) != SOAP_OK ||
        soap_send_raw(soap, page.bytes, body_size) != SOAP_OK || soap_end_send(soap) != SOAP_OK)
        soap->keep_alive = 0;
}

static void send_text(struct soap *soap, int http_status, const char *type, const char *text)
{
    send_response(soap, http_status, security_headers, (Page){type, text, strlen(text)});
}

static void send_metrics(const ServerState *server_state, struct soap *soap)
{
    g_autoptr(GString) text = g_string_new(nullptr);
    metrics_write(server_state->metrics, text);
    metrics_add(text, "fedmine_connections", "Open connections.",
                connections_count(server_state->connections));
    metrics_add(text, "fedmine_calls_running", "Calls in progress.", server_state->n_active_calls);
    metrics_add(text, "fedmine_memory_used_bytes", "Memory that counts against max-memory.",
                (double)memory_pool_get_used_bytes());
    metrics_add(text, "fedmine_draining", "1 while the daemon is stopping.",
                server_state->is_draining);
    metrics_add(text, "fedmine_audit_lost_total", "Audit entries that could not be stored.",
                (double)audit_get_dropped_count(server_state->service->audit));
    server_state->service->write_metrics(server_state->service->context, text);
    send_text(soap, HTTP_STATUS_OK, "text/plain; version=0.0.4; charset=utf-8", text->str);
}

const char *http_get_select_allow_header(const ServerState *server_state)
{
    return server_state->service->put_operation != nullptr ? ALLOW_HEADER ", PUT" : ALLOW_HEADER;
}

void http_get_serve(const ServerState *server_state, const RequestRoute *route, struct soap *soap)
{
    if (soap->status == SOAP_OPTIONS) {
        send_response(soap, HTTP_STATUS_OK, http_get_select_allow_header(server_state),
                      (Page){"text/plain", "", 0});
        return;
    }
    const Service *service = server_state->service;
    const char *path_start = soap->path + strspn(soap->path, "/");
    const char *query_string = strchrnul(path_start, '?');
    g_autofree char *path = g_strndup(path_start, (size_t)(query_string - path_start));
    g_autofree char *url = request_route_get_service_url(route);
    g_autofree char *wsdl = soap_types_render_wsdl(
        g_ascii_strcasecmp(query_string, "?wsdl") == 0 ? service->wsdl : path, url);
    Page page = {0};
    if (wsdl != nullptr)
        send_text(soap, HTTP_STATUS_OK, "text/xml; charset=utf-8", wsdl);
    else if (strcmp(path, "healthz") == 0 && server_state->is_draining)
        send_response(soap, HTTP_STATUS_SERVICE_UNAVAILABLE,
                      "Cache-Control: no-cache\r\nRetry-After: 1",
                      (Page){"text/plain", "draining\n", strlen("draining\n")});
    else if (strcmp(path, "healthz") == 0)
        send_text(soap, HTTP_STATUS_OK, "text/plain", "ok\n");
    else if (strcmp(path, "metrics") == 0 && service->write_metrics != nullptr)
        send_metrics(server_state, soap);
    else if (service->find_page != nullptr && service->find_page(service->context, path, &page))
        send_response(soap, HTTP_STATUS_OK, security_headers, page);
    else
        send_text(soap, HTTP_STATUS_NOT_FOUND, "text/plain",
                  "Page not found. The WSDL is at /?wsdl\n");
}

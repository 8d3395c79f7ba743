#include "common/soap/request_head.h"

static bool is_interpreted_field(const char *line)
{
    static const char *const name_prefixes[] = {
        "Authorization:", "Connection:", "Content-",   "Forwarded:", "Host:",        "Origin:",
        "Sec-Fetch-",     "Transfer-",   "X-Real-IP:", "Via:",       "X-Forwarded-",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(name_prefixes); i++) {
        if (g_ascii_strncasecmp(line, name_prefixes[i], strlen(name_prefixes[i])) == 0)
            return true;
    }
    return false;
}

static bool fill_buffer(struct soap *soap)
{
    size_t capacity = sizeof soap->buf - soap->buflen;
    size_t size = capacity > 0 ? soap->frecv(soap, soap->buf + soap->buflen, capacity) : 0;
    soap->buflen += size;
    return size > 0;
}

/*
 * Returns the length of the line at `offset`, including the line feed, or 0 if the whole line
 * cannot be buffered.
 */
static size_t buffer_line(struct soap *soap, size_t offset)
{
    size_t search_offset = offset;
    do {
        const char *line_feed =
            memchr(soap->buf + search_offset, '\n', soap->buflen - search_offset);
        if (line_feed != nullptr)
            return (size_t)(line_feed + 1 - (soap->buf + offset));
        search_offset = soap->buflen;
    } while (fill_buffer(soap));
    return 0;
}

void request_head_prefetch(struct soap *soap)
{
    size_t offset = soap->bufidx + buffer_line(soap, soap->bufidx);
    size_t length = 0;
    while ((length = buffer_line(soap, offset)) > 0) {
        char *line = soap->buf + offset;
        if (*line == '\r' || *line == '\n')
            return;
        if (length < SOAP_HDRLEN || g_ascii_isspace(*line) || is_interpreted_field(line)) {
            offset += length;
        } else {
            soap->buflen -= length;
            memmove(line, line + length, soap->buflen - offset);
        }
    }
}

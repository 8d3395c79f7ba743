#include "proxy/soap/page_stream.h"

#include "common/base/memory_pool.h"
#include "common/formats/soap_markup.h"
#include "xml/pattern_codec.h"

constexpr size_t CHUNK_ROW_COUNT = 256;

typedef struct {
    struct soap *soap;
    const QueryResult *result;
    Buffer buffered_rows;               /* The XML of the rows before `first_streamed_row`. */
    size_t first_streamed_row, end_row; /* The range of the rows that are streamed. */
    size_t streamed_bytes;
    Buffer chunk, labels;
    MemoryLease *page_lease, *result_lease;
    /*
     * The placeholder string that gSOAP sends. The send filter identifies the string by its address
     * and substitutes the page's XML.
     */
    char placeholder[2];
} PageStream;

static void page_stream_free(void *pointer)
{
    g_autofree PageStream *stream = pointer;
    stream->soap->ffiltersend = nullptr;
    stream->soap->data[0] = nullptr;
    buffer_clear(&stream->buffered_rows);
    buffer_clear(&stream->chunk);
    buffer_clear(&stream->labels);
    memory_lease_free(stream->page_lease);
    memory_lease_free(stream->result_lease);
}

/* Appends the chunk of rows at `*row` to `out`, and advances `*row`. */
static void write_row_chunk(const PageStream *stream, size_t *row, Buffer *out)
{
    size_t count = MIN(CHUNK_ROW_COUNT, stream->end_row - *row);
    stream->result->query->type->payload_type->xml_codec->put_soap_elements(out, stream->result,
                                                                            *row, count);
    *row += count;
}

static bool send_buffer(struct soap *soap, const Buffer *buffer)
{
    return !budget_is_stopped(buffer->budget) &&
           soap_send_raw(soap, (const char *)buffer->data, buffer->size) == SOAP_OK;
}

static int expand_placeholder(struct soap *soap, const char **bytes, size_t *size)
{
    PageStream *stream = soap->data[0];
    if (*bytes != stream->placeholder)
        return SOAP_OK;
    *size = 0;
    if ((soap->mode & SOAP_IO_LENGTH) != 0) {
        soap->count += stream->buffered_rows.size + stream->streamed_bytes + stream->labels.size;
        return SOAP_OK;
    }
    bool is_sent = send_buffer(soap, &stream->buffered_rows);
    buffer_clear(&stream->buffered_rows);
    for (size_t row = stream->first_streamed_row; is_sent && row < stream->end_row;) {
        stream->chunk.size = 0;
        write_row_chunk(stream, &row, &stream->chunk);
        is_sent = send_buffer(soap, &stream->chunk);
    }
    return is_sent && send_buffer(soap, &stream->labels) ? SOAP_OK : SOAP_EOF;
}

static bool can_buffer_more_rows(const Buffer *buffered_rows)
{
    size_t capacity_bytes = memory_pool_get_capacity();
    return buffered_rows->size < capacity_bytes / 256 &&
           memory_pool_get_used_bytes() < capacity_bytes / 2;
}

char *page_stream_attach(ServerCall *call, const QueryResult *result, size_t offset, size_t count,
                         Budget *budget)
{
    PageStream *stream = server_call_take_ownership(call, g_new(PageStream, 1), page_stream_free);
    *stream = (PageStream){.soap = call->soap,
                           .result = result,
                           .buffered_rows.budget = budget,
                           .first_streamed_row = offset,
                           .end_row = offset + count,
                           .chunk.budget = budget,
                           .labels.budget = budget,
                           .page_lease = memory_lease_new(budget, false),
                           .result_lease = memory_lease_new(result->budget, false),
                           .placeholder = " "};
    while (stream->first_streamed_row < stream->end_row &&
           can_buffer_more_rows(&stream->buffered_rows) && !budget_is_stopped(budget))
        write_row_chunk(stream, &stream->first_streamed_row, &stream->buffered_rows);
    for (size_t row = stream->first_streamed_row;
         row < stream->end_row && !budget_is_stopped(budget);) {
        stream->chunk.size = 0;
        write_row_chunk(stream, &row, &stream->chunk);
        stream->streamed_bytes += stream->chunk.size;
    }
    soap_markup_put_labels(&stream->labels, result, offset, count);
    call->soap->data[0] = stream;
    call->soap->ffiltersend = expand_placeholder;
    return stream->placeholder;
}

#include "xml/push_parser.h"

#include <inttypes.h>
#include <pthread.h>

#include "common/base/error.h"
#include "common/text/libxml_api.h"
#include "common/text/rows.h"

/* The tag size is limited because libxml2 takes quadratic time in the number of attributes. */
enum { FEED_CHUNK_BYTES = 16 << 10, MAX_TAG_BYTES = 64 << 10 };

void push_parser_fail_at(PushParser *parser, uint64_t line, GError *error)
{
    if (parser->error != nullptr) {
        g_error_free(error);
        return;
    }
    parser->error = error;
    g_prefix_error(&parser->error, "%s, line %" PRIu64 ": ", parser->file->name, line);
    /*
     * Stop parsing through these flags, because xmlStopParser() would free the input buffer that
     * libxml2 is still reading.
     */
    parser->context->disableSAX = 1;
    parser->context->wellFormed = 0;
}

void push_parser_fail(PushParser *parser, GError *error)
{
    push_parser_fail_at(parser, (uint64_t)libxml.xmlSAX2GetLineNumber(parser->context), error);
}

void push_parser_reject(PushParser *parser, const char *cause, const char *caption,
                        const char *quoted_text)
{
    GError *error = g_error_new_literal(FEDMINE_ERROR, ERROR_BAD_DATA, cause);
    if (quoted_text != nullptr)
        error_append_cell(&error, caption, cell_from_string(quoted_text));
    push_parser_fail(parser, error);
}

static const char *describe_xml_error(const xmlError *xml_error)
{
    switch (xml_error->code) {
    case XML_ERR_ATTRIBUTE_NOT_STARTED:
        return "an attribute's value is missing its quotes; write id=\"1\", not id=1";
    case XML_ERR_TAG_NAME_MISMATCH:
        return "an end tag does not match its start tag";
    case XML_ERR_DOCUMENT_END:
    case XML_ERR_TAG_NOT_FINISHED:
        return "the document is truncated, or has content after its root element";
    case XML_ERR_DOCUMENT_EMPTY:
        return "the document does not start with an element";
    case XML_ERR_ENTITYREF_SEMICOL_MISSING:
    case XML_ERR_NAME_REQUIRED:
        return "a name is missing; in text, write & as &amp; and < as &lt;";
    case XML_ERR_UNDECLARED_ENTITY:
    case XML_WAR_UNDECLARED_ENTITY:
        return "unknown entity; replace it with the literal character";
    case XML_ERR_INVALID_CHAR:
    case XML_ERR_INVALID_ENCODING:
        return "a character is not allowed in XML, or is not in the declared encoding";
    default:
        return "the XML is not well-formed";
    }
}

static void on_xml_error(void *parser, xmlError *xml_error)
{
    /* Namespace errors are ignored, because only local names are used. */
    if (xml_error->level >= XML_ERR_ERROR && xml_error->domain != XML_FROM_NAMESPACE)
        push_parser_reject(parser, describe_xml_error(xml_error), "parser", xml_error->message);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libxml2 requires this signature */
static void on_entity(void *parser, const xmlChar *name, [[maybe_unused]] int type,
                      [[maybe_unused]] const xmlChar *public_id,
                      [[maybe_unused]] const xmlChar *system_id, [[maybe_unused]] xmlChar *content)
{
    push_parser_reject(
        parser, "entity declarations are not accepted; replace each entity with its literal text",
        "entity", (const char *)name);
}

static void on_start(void *context, const xmlChar *name, [[maybe_unused]] const xmlChar *prefix,
                     [[maybe_unused]] const xmlChar *uri, [[maybe_unused]] int n_namespaces,
                     [[maybe_unused]] const xmlChar **namespaces, int n_attributes,
                     [[maybe_unused]] int n_defaulted, const xmlChar **attributes)
{
    PushParser *parser = context;
    if (parser->error == nullptr)
        parser->handlers.on_start(parser, &(Tag){(const char *)name, attributes, n_attributes});
}

static void on_end(void *context, const xmlChar *name, [[maybe_unused]] const xmlChar *prefix,
                   [[maybe_unused]] const xmlChar *uri)
{
    PushParser *parser = context;
    if (parser->error == nullptr)
        parser->handlers.on_end(parser, (const char *)name);
}

static void on_text(void *context, const xmlChar *text, int length)
{
    PushParser *parser = context;
    if (parser->error == nullptr)
        parser->handlers.on_text(parser, (Cell){(const char *)text, (size_t)length});
}

static void on_instruction(void *context, const xmlChar *target,
                           [[maybe_unused]] const xmlChar *data)
{
    PushParser *parser = context;
    if (parser->error == nullptr && parser->handlers.on_instruction != nullptr)
        parser->handlers.on_instruction(parser, (const char *)target);
}

void push_parser_init(PushParser *parser, PushHandlers handlers, const TextFile *file,
                      Budget *budget)
{
    *parser = (PushParser){nullptr, handlers, file, budget, nullptr};
    if (!dynamic_loader_load(&libxml_library, &parser->error))
        return;
    static pthread_once_t init_once = PTHREAD_ONCE_INIT;
    pthread_once(&init_once, libxml.xmlInitParser);
    xmlSAXHandler sax_handler = {.initialized = XML_SAX2_MAGIC,
                                 .startElementNs = on_start,
                                 .endElementNs = on_end,
                                 .characters = on_text,
                                 .ignorableWhitespace = on_text,
                                 .cdataBlock = on_text,
                                 .processingInstruction = on_instruction,
                                 .entityDecl = on_entity,
                                 .serror = on_xml_error};
    parser->context = libxml.xmlCreatePushParserCtxt(&sax_handler, parser, nullptr, 0, nullptr);
    if (parser->context == nullptr)
        error_set(&parser->error, ERROR_MEMORY_LIMIT, "out of memory while creating an XML parser");
    else
        libxml.xmlCtxtUseOptions(parser->context,
                                 XML_PARSE_NONET | XML_PARSE_NOENT |
                                     (file->is_transcoded ? XML_PARSE_IGNORE_ENC : 0));
}

void push_parser_clear(PushParser *parser)
{
    if (parser->context != nullptr)
        libxml.xmlFreeDoc(parser->context->myDoc);
    g_clear_pointer(&parser->context, libxml.xmlFreeParserCtxt);
    g_clear_error(&parser->error);
}

static bool parse_chunk(PushParser *parser, const char *bytes, size_t size, bool is_last_chunk)
{
    if (parser->error != nullptr)
        return false;
    xmlParserCtxt *context = parser->context;
    /*
     * libxml2 reports character decoding errors only to the global error handler, so install
     * on_xml_error() there during the call.
     */
    libxml.xmlSetStructuredErrorFunc(parser, on_xml_error);
    int status = libxml.xmlParseChunk(context, bytes, (int)size, is_last_chunk);
    libxml.xmlSetStructuredErrorFunc(nullptr, nullptr);
    if (status != 0 && !context->wellFormed)
        push_parser_reject(parser, "the XML is not well-formed", nullptr, nullptr);
    else if (context->instate == XML_PARSER_EOF && !is_last_chunk)
        push_parser_reject(parser, "the text is not in the declared encoding", nullptr, nullptr);
    else if (context->instate == XML_PARSER_START_TAG &&
             context->input->end - context->input->cur > MAX_TAG_BYTES)
        push_parser_reject(parser, "a tag exceeds the limit of 64 KiB", nullptr, nullptr);
    return parser->error == nullptr && budget_check(parser->budget, &parser->error);
}

bool push_parser_feed(PushParser *parser, uint64_t begin, uint64_t end)
{
    g_autofree char *chunk = g_malloc(FEED_CHUNK_BYTES);
    for (; begin < end && parser->error == nullptr; begin += FEED_CHUNK_BYTES) {
        size_t size = MIN(FEED_CHUNK_BYTES, end - begin);
        if (text_file_read(parser->file, begin, chunk, size, &parser->error))
            parse_chunk(parser, chunk, size, false);
    }
    return parser->error == nullptr;
}

bool push_parser_feed_bytes(PushParser *parser, const char *bytes, size_t size)
{
    for (size_t offset = 0; offset < size; offset += FEED_CHUNK_BYTES)
        parse_chunk(parser, bytes + offset, MIN(FEED_CHUNK_BYTES, size - offset), false);
    return parser->error == nullptr;
}

bool push_parser_finish(PushParser *parser)
{
    return parse_chunk(parser, nullptr, 0, true);
}

bool push_parser_read(PushParser *parser, GError **error)
{
    if (push_parser_feed(parser, parser->file->begin, parser->file->end) &&
        push_parser_finish(parser))
        return true;
    g_propagate_error(error, g_steal_pointer(&parser->error));
    return false;
}

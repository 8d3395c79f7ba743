#include "common/knowledge/xpath_worker.h"

#include <malloc.h>
#include <stdio.h>
#include <unistd.h>

#include "common/formats/data_table.h"
#include "common/text/libxml_api.h"

/*
 * The worker process exits after sending its reply, so it frees only the allocations that would
 * otherwise accumulate during the evaluation.
 */

enum { BLOCK_OVERHEAD_BYTES = 8 };

static Budget *budget;
static size_t memory_limit_bytes, xml_allocated_bytes;

static G_NORETURN void send_reply_and_exit(int status, const Buffer *reply)
{
    if (budget_is_stopped(budget))
        _exit(XPATH_WORKER_OUT_OF_MEMORY);
    bool is_sent =
        fwrite(reply->data, 1, reply->size, stdout) == reply->size && fflush(stdout) == 0;
    _exit(is_sent ? status : EXIT_FAILURE);
}

static size_t get_allocation_size(void *block)
{
    return block != nullptr ? malloc_usable_size(block) + BLOCK_OVERHEAD_BYTES : 0;
}

static void *realloc_with_limit(void *block, size_t size)
{
    xml_allocated_bytes -= get_allocation_size(block);
    bool is_within_limit =
        size <= memory_limit_bytes && xml_allocated_bytes + size <= memory_limit_bytes;
    void *resized_block = is_within_limit ? realloc(block, MAX(size, 1)) : nullptr;
    if (resized_block == nullptr)
        _exit(XPATH_WORKER_OUT_OF_MEMORY);
    xml_allocated_bytes += get_allocation_size(resized_block);
    return resized_block;
}

static void *malloc_with_limit(size_t size)
{
    return realloc_with_limit(nullptr, size);
}

static void free_and_update_usage(void *block)
{
    xml_allocated_bytes -= get_allocation_size(block);
    free(block);
}

static char *strdup_with_limit(const char *text)
{
    return memcpy(malloc_with_limit(strlen(text) + 1), text, strlen(text) + 1);
}

static G_NORETURN void reject_expression(const char *reason)
{
    g_autofree char *valid_utf8 = g_utf8_make_valid(reason, -1);
    Buffer reply = {.budget = budget};
    buffer_put_string(&reply, g_strstrip(valid_utf8));
    send_reply_and_exit(XPATH_WORKER_REJECTED, &reply);
}

static void on_xml_error([[maybe_unused]] void *context, xmlError *error)
{
    if (error->level < XML_ERR_ERROR)
        return;
    if (error->code == XML_ERR_NO_MEMORY)
        reject_expression("a step exceeds the limit of 10 million selected nodes; use a more "
                          "selective XPath expression");
    reject_expression(error->message != nullptr ? error->message : "invalid XPath expression");
}

static void ignore_message([[maybe_unused]] void *context, [[maybe_unused]] const char *format, ...)
{
}

/* Strips namespaces from the document, so that expressions need no prefixes. */
static void start_element_without_namespace(void *context, const xmlChar *name,
                                            [[maybe_unused]] const xmlChar *prefix,
                                            [[maybe_unused]] const xmlChar *uri,
                                            [[maybe_unused]] int n_namespaces,
                                            [[maybe_unused]] const xmlChar **namespaces,
                                            int n_attributes, int n_defaulted,
                                            const xmlChar **attributes)
{
    libxml.xmlSAX2StartElementNs(context, name, nullptr, nullptr, 0, nullptr, n_attributes,
                                 n_defaulted, attributes);
}

static xmlDoc *read_document(void)
{
    xmlParserCtxt *parser = libxml.xmlNewParserCtxt();
    parser->sax->startElementNs = start_element_without_namespace;
    xmlDoc *document = libxml.xmlCtxtReadFd(parser, STDIN_FILENO, nullptr, nullptr,
                                            XML_PARSE_NONET | XML_PARSE_NOBLANKS |
                                                XML_PARSE_COMPACT | XML_PARSE_HUGE);
    if (document == nullptr)
        _exit(EXIT_FAILURE);
    libxml.xmlXPathOrderDocElems(document);
    return document;
}

static bool is_element(const xmlNode *node, const char *name)
{
    return node->type == XML_ELEMENT_NODE && libxml.xmlStrEqual(node->name, (const xmlChar *)name);
}

static void add_cell_and_free(DataTable *table, xmlChar *text)
{
    data_table_add_text(table, (const char *)text);
    free_and_update_usage(text);
}

static void add_location_cells(DataTable *table, const xmlNode *node, const char *root_path)
{
    g_autoptr(GString) path = g_string_new(nullptr);
    xmlChar *version_number = nullptr;
    for (; node != nullptr && node->type != XML_NAMESPACE_DECL; node = node->parent) {
        if (is_element(node, "version"))
            version_number = libxml.xmlGetProp(node, (const xmlChar *)"number");
        if (!is_element(node, "container") || node->parent->type != XML_ELEMENT_NODE)
            continue;
        xmlChar *name = libxml.xmlGetProp(node, (const xmlChar *)"name");
        g_string_prepend_c(g_string_prepend(path, (const char *)name), '/');
        free_and_update_usage(name);
    }
    g_string_prepend(path, root_path);
    data_table_add_text(table, path->str + (path->str[0] == '/'));
    add_cell_and_free(table, version_number);
}

/*
 * Adds the value of `node`. An element that has child elements, or only attributes, is serialized
 * as XML.
 */
static void add_value_cell(DataTable *table, xmlNode *node)
{
    if (node->type != XML_ELEMENT_NODE ||
        (node->children != nullptr ? node->children->type != XML_ELEMENT_NODE
                                   : node->properties == nullptr)) {
        add_cell_and_free(table, libxml.xmlXPathCastNodeToString(node));
        return;
    }
    xmlBuffer *text = libxml.xmlBufferCreate();
    libxml.xmlNodeDump(text, node->doc, node, 0, 0);
    data_table_add_text(table, (const char *)libxml.xmlBufferContent(text));
    libxml.xmlBufferFree(text);
}

static DataTable *build_match_table(xmlXPathObject *result, const char *root_path)
{
    static const DataTableColumn columns[] = {
        {"path", CELL_TYPE_TEXT}, {"version", CELL_TYPE_NUMBER}, {"value", CELL_TYPE_TEXT}, {0}};
    DataTable *table = data_table_new("matches", columns, budget);
    if (result->type != XPATH_NODESET) {
        add_location_cells(table, nullptr, root_path);
        add_cell_and_free(table, libxml.xmlXPathCastToString(result));
        return table;
    }
    const xmlNodeSet *nodes = result->nodesetval;
    for (int i = 0; nodes != nullptr && i < nodes->nodeNr && !budget_is_stopped(budget); i++) {
        add_location_cells(table, nodes->nodeTab[i], root_path);
        add_value_cell(table, nodes->nodeTab[i]);
    }
    return table;
}

void xpath_worker_run_if_requested(int argc, char **argv)
{
    const char *expression = g_getenv(XPATH_WORKER_EXPRESSION);
    const char *root_path = g_getenv(XPATH_WORKER_PATH);
    if (argc != 4 || !g_str_equal(argv[1], XPATH_WORKER_ARGUMENT) || expression == nullptr ||
        root_path == nullptr)
        return;
    alarm((unsigned)MIN(g_ascii_strtoull(argv[2], nullptr, 10), INT32_MAX));
    memory_limit_bytes = g_ascii_strtoull(argv[3], nullptr, 10);
    budget = budget_new(memory_limit_bytes, 0);
    GError *error = nullptr;
    if (!dynamic_loader_load(&libxml_library, &error))
        reject_expression(error->message);
    libxml.xmlMemSetup(free_and_update_usage, malloc_with_limit, realloc_with_limit,
                       strdup_with_limit);
    libxml.xmlSetGenericErrorFunc(nullptr, ignore_message);
    libxml.xmlSetStructuredErrorFunc(nullptr, on_xml_error);

    xmlXPathContext *context = libxml.xmlXPathNewContext(nullptr);
    xmlXPathCompExpr *compiled_expression =
        libxml.xmlXPathCtxtCompile(context, (const xmlChar *)expression);
    context->doc = read_document();
    context->node = libxml.xmlDocGetRootElement(context->doc);
    xmlXPathObject *result = compiled_expression != nullptr
                                 ? libxml.xmlXPathCompiledEval(compiled_expression, context)
                                 : nullptr;
    if (result == nullptr)
        reject_expression("invalid XPath expression");
    /* Limit the reply to the memory that remains after the parsed XML document. */
    budget->memory_limit_bytes -= MIN(xml_allocated_bytes, memory_limit_bytes);
    Buffer reply = {.budget = budget};
    data_table_pack(build_match_table(result, root_path), &reply);
    send_reply_and_exit(EXIT_SUCCESS, &reply);
}

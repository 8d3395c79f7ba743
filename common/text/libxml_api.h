/*
 * common/text/libxml_api.h: the functions of libxml2, which is loaded at its first use. With ICU
 * and the C++ runtime, linking libxml2 would add two milliseconds to every process start.
 */
#pragma once

#include <libxml/SAX2.h>
#include <libxml/parser.h>
#include <libxml/xpath.h>

#include "common/base/dynamic_loader.h"

#define LIBXML_FUNCTIONS(X)                                                                        \
    X(xmlBufferContent)                                                                            \
    X(xmlBufferCreate)                                                                             \
    X(xmlBufferFree)                                                                               \
    X(xmlCreatePushParserCtxt)                                                                     \
    X(xmlCtxtReadFd)                                                                               \
    X(xmlCtxtUseOptions)                                                                           \
    X(xmlDocGetRootElement)                                                                        \
    X(xmlFreeDoc)                                                                                  \
    X(xmlFreeParserCtxt)                                                                           \
    X(xmlGetProp)                                                                                  \
    X(xmlInitParser)                                                                               \
    X(xmlMemSetup)                                                                                 \
    X(xmlNewParserCtxt)                                                                            \
    X(xmlNodeDump)                                                                                 \
    X(xmlParseChunk)                                                                               \
    X(xmlSAX2GetLineNumber)                                                                        \
    X(xmlSAX2StartElementNs)                                                                       \
    X(xmlSetGenericErrorFunc)                                                                      \
    X(xmlSetStructuredErrorFunc)                                                                   \
    X(xmlStrEqual)                                                                                 \
    X(xmlXPathCastNodeToString)                                                                    \
    X(xmlXPathCastToString)                                                                        \
    X(xmlXPathCompiledEval)                                                                        \
    X(xmlXPathCtxtCompile)                                                                         \
    X(xmlXPathNewContext)                                                                          \
    X(xmlXPathOrderDocElems)

/* Call dynamic_loader_load() on `libxml_library` before using `libxml`. */
LIBRARY_DECLARE_SHARED(libxml, LIBXML_FUNCTIONS);

/* common/mining/graphs/graph_xml.h: reads and writes graph patterns as XML elements. */
#pragma once

#include "xml/pattern_codec.h"

extern const PatternXmlCodec graph_xml_codec;

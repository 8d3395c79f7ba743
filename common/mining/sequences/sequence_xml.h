/* common/mining/sequences/sequence_xml.h: reads and writes sequential patterns as XML elements. */
#pragma once

#include "xml/pattern_codec.h"

extern const PatternXmlCodec sequence_xml_codec;

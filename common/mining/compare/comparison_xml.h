/* common/mining/compare/comparison_xml.h: the XML and SOAP elements of compared patterns. */
#pragma once

#include "xml/pattern_codec.h"

extern const PatternXmlCodec comparison_xml_codec;

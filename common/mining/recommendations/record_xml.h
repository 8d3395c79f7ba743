/* common/mining/recommendations/record_xml.h: the XML elements of a ResultRecord. */
#pragma once

#include "xml/pattern_codec.h"

extern const PatternXmlCodec record_xml_codec;

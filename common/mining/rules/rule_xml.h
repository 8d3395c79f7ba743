/* common/mining/rules/rule_xml.h: reads and writes association rules as XML elements. */
#pragma once

#include "xml/pattern_codec.h"

extern const PatternXmlCodec rule_xml_codec;

/*
 * Derives the antecedent and consequent counts in `counts` from its joint count and the confidence
 * and lift of `tag`. The derived counts are exact, because measures are written with full
 * precision. If `allows_large_union` is set, as for estimates and sequential rules, the sum of both
 * sides minus the joint count may exceed the basket count.
 */
bool rule_xml_read_counts(RuleCounts *counts, bool allows_large_union, const Tag *tag,
                          GError **error);

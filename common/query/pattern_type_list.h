/* common/query/pattern_type_list.h: the registry of pattern types. */
#pragma once

/*
 * `X` receives the QueryKind of each type, its PatternType, its operation in fedmine.wsdl and
 * `argument`. The QueryKind values are persisted and sent over the network, so append new types.
 */
#define PATTERN_TYPE_LIST(X, argument)                                                             \
    X(QUERY_KIND_ITEMSETS, pattern_type_itemsets, MineItemsets, argument)                          \
    X(QUERY_KIND_RULES, pattern_type_rules, MineRules, argument)                                   \
    X(QUERY_KIND_RECOMMEND, pattern_type_recommend, Recommend, argument)                           \
    X(QUERY_KIND_COUNT, pattern_type_count, CountItemsets, argument)                               \
    X(QUERY_KIND_CONTRAST, pattern_type_contrast, ContrastSites, argument)                         \
    X(QUERY_KIND_GRAPHS, pattern_type_graphs, MineGraphs, argument)                                \
    X(QUERY_KIND_PLUGIN, pattern_type_plugin, RunPlugin, argument)                                 \
    X(QUERY_KIND_SEQUENCES, pattern_type_sequences, MineSequences, argument)                       \
    X(QUERY_KIND_COMPARE, pattern_type_compare, ComparePatterns, argument)                         \
    X(QUERY_KIND_EVALUATE, pattern_type_evaluate, Evaluate, argument)

/* common/protocol/execution_context.h: the resources that PatternType.execute may use. */
#pragma once

#include "common/protocol/round.h"
#include "common/query/miner.h"

/* The arguments of PatternType.execute. All members are borrowed for the duration of the call. */
typedef struct ExecutionContext {
    SiteGroup *group;
    Miner *miner; /* The miner that searches and counts itemsets at the sites of `group`. */
    /*
     * The item or label hierarchy; may be nullptr. For basket data, it is set only when all
     * hierarchy levels are mined, like SearchSpec.hierarchy.
     */
    const Hierarchy *hierarchy;
    /* Optional. A sink that may receive the patterns instead of the QueryResult. */
    TreeSink *stream;
    const struct Plugin *plugin;
    /* The miner of each ComparisonSide. Set only if PatternType.compares_sides is true. */
    Miner *side_miners[N_COMPARISON_SIDES];
} ExecutionContext;

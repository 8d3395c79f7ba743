/* common/engine/pattern_types.c: the array of all pattern types, indexed by QueryKind. */
#include "common/query/pattern_type.h"

#define PATTERN_TYPE_ENTRY(query_kind, pattern_type, ...) [query_kind] = &(pattern_type),
const PatternType *const pattern_types[N_QUERY_KINDS] = {PATTERN_TYPE_LIST(PATTERN_TYPE_ENTRY, )};

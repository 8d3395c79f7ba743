/* common/query/legacy_note.h: the warning for adjusted p-values that version 0.1.0 stored. */
#pragma once

#include "common/query/query_result.h"

/*
 * Adds a warning to `result->notes`, at most once, if `result` shows adjusted p-values stored by
 * version 0.1.0.
 */
void legacy_note_add(QueryResult *result);

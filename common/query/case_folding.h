/*
 * common/query/case_folding.h: case-folds query items to match a dataset that was read with case
 * folding.
 */
#pragma once

#include "common/query/query.h"

/* Returns `item` case-folded. Free the result with g_free(). */
char *fold_item_case(const char *item);

/* Returns a new list of the case-folded `items`, sorted and without duplicates. */
GStrv fold_items_case(GStrv items);

/* Case-folds every item that `query` names. */
void fold_query_items(Query *query);

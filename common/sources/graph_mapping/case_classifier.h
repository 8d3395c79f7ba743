/*
 * common/sources/graph_mapping/case_classifier.h: evaluates the measures of each case (business
 * transaction graph), in order to filter the case and assign its category.
 */
#pragma once

#include "common/sources/graph_mapping/cases.h"

#define BUSINESS_CASE_EXCLUDED UINT32_MAX
#define BUSINESS_CASE_NO_CATEGORY (UINT32_MAX - 1)

/*
 * Returns, for each case, BUSINESS_CASE_EXCLUDED, BUSINESS_CASE_NO_CATEGORY or a category index.
 * Free the array with budget_free().
 */
uint32_t *case_classifier_classify(const BusinessCases *business_cases, GError **error);

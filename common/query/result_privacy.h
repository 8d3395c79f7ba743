/*
 * common/query/result_privacy.h: the guarantee and the standard errors of a result whose counts are
 * differentially private estimates.
 */
#pragma once

#include <stdint.h>

typedef struct ResultPrivacy {
    double epsilon, delta; /* The cost of the release from which the result is derived. */
    uint32_t release_number;
    int64_t released_us; /* The Unix time of the release, in microseconds. */
    uint32_t min_count;  /* The threshold below which the release contains no itemset. */
    float baskets_error; /* The standard error of QueryResult.baskets. */
    bool is_per_person;  /* Whether the protected unit is a person instead of a basket. */
} ResultPrivacy;

/* The standard errors of one pattern's counts. Only a rule has an antecedent and a consequent. */
typedef struct StandardErrors {
    float count, antecedent, consequent;
} StandardErrors;

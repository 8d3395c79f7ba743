/*
 * proxy/releases/release_builder.h: the adaptive algorithm that spends a privacy budget on a
 * release. It sees only noisy totals, so it affects the accuracy but not the privacy guarantee.
 */
#pragma once

#include "proxy/releases/noisy_rounds.h"
#include "proxy/releases/release.h"

/* The default and the maximum rank around which a release is most accurate. */
constexpr uint32_t RELEASE_DEFAULT_TOP = 100;
constexpr uint32_t RELEASE_MAX_TOP = 10000;

/*
 * Spends `release->rho` at `sites`, and fills in the basket count, the threshold, the items and the
 * itemsets of `release`. The estimates are most accurate around rank `top`. The threshold is at
 * least `release->floor`.
 */
[[nodiscard]] bool release_builder_run(ReleaseSites *sites, uint32_t top, Release *release,
                                       GError **error);

#include "proxy/releases/noisy_rounds.h"

#include <math.h>

#include "common/base/error.h"
#include "common/crypto/digest.h"
#include "common/mining/itemsets/masked_rounds.h"
#include "common/protocol/masked_vector.h"
#include "common/protocol/noisy_steps.h"

static bool check_catalogs(ReleaseSites *sites)
{
    const Site *first_site = sites->groups[0]->sites[0];
    Digest first_digest = {};
    for (uint32_t i = 0; i < sites->group_count; i++) {
        SiteGroup *group = sites->groups[i];
        g_auto(Round) round;
        round_init(&round, group);
        round_begin(&round, STEP_DESCRIBE_CATALOG);
        if (!round_run(&round))
            return false;
        for (uint32_t site = 0; site < group->n_sites; site++) {
            sites->catalog_size = byte_reader_read_bounded(&round.readers[site], INT32_MAX);
            const uint8_t *digest = byte_reader_read_bytes(&round.readers[site], DIGEST_BYTES);
            if (!round_check_replies(&round))
                return false;
            if (group->sites[site] == first_site)
                memcpy(first_digest.bytes, digest, DIGEST_BYTES);
            if (memcmp(first_digest.bytes, digest, DIGEST_BYTES) != 0)
                return budget_stop(
                    sites->budget,
                    g_error_new(
                        FEDMINE_ERROR, ERROR_BAD_CONFIG,
                        "the catalogues of sites %s and %s differ; configure the same items "
                        "and the same fold-case at every differentially private site",
                        first_site->name, group->sites[site]->name));
        }
    }
    return true;
}

bool noisy_rounds_open(ReleaseSites *sites, Rho rho)
{
    bool is_open = check_catalogs(sites);
    for (uint32_t i = 0; i < sites->group_count && is_open; i++) {
        g_auto(Round) round;
        round_init(&round, sites->groups[i]);
        buffer_put_varint(round_begin(&round, STEP_RESERVE_RHO), rho);
        is_open = round_run(&round);
    }
    return is_open;
}

Dictionary *noisy_rounds_fetch_names(const ReleaseSites *sites, const uint32_t *catalog_indexes,
                                     uint32_t index_count)
{
    g_auto(Round) round;
    round_init(&round, sites->groups[0]);
    return masked_rounds_fetch_item_names(&round, catalog_indexes, index_count);
}

/* Adds to `totals` the sum of the noisy vectors of `length` values in the replies of `round`. */
static bool add_replies(Round *round, size_t length, double *totals)
{
    Budget *budget = round->group->budget;
    size_t size = (length + 1) * sizeof(uint64_t);
    budget_auto uint64_t *sums = budget_alloc0(budget, length + 1, sizeof *sums);
    for (uint32_t site = 0; site < round->group->n_sites && sums != nullptr; site++) {
        if (round->replies[site].size != size)
            byte_reader_set_failed(&round->readers[site]);
        else
            masked_vector_combine((uint8_t *)sums, round->replies[site].data, size, sizeof *sums,
                                  false);
    }
    if (!round_check_replies(round) || sums == nullptr)
        return false;
    for (size_t i = 0; i < length; i++) {
        sums[i] = GUINT64_FROM_LE(sums[i]);
        totals[i] += (double)(int64_t)sums[i] / (double)NOISY_WEIGHT_SCALE;
    }
    return noisy_steps_compute_checksum(sums, length) == GUINT64_FROM_LE(sums[length]) ||
           budget_stop(budget, g_error_new(FEDMINE_ERROR, ERROR_PROTOCOL,
                                           "the sum of the replies to %s does not match its "
                                           "checksum, so one site's reply is corrupt",
                                           step_get_type(round->code)->name));
}

bool noisy_rounds_sum(const ReleaseSites *sites, NoisyStep step, size_t length, double *totals)
{
    memset(totals, 0, length * sizeof *totals);
    for (uint32_t i = 0; i < sites->group_count; i++) {
        g_auto(Round) round;
        round_init(&round, sites->groups[i]);
        Buffer *fields = round_begin(&round, step.code);
        buffer_put_varint(fields, step.rho);
        buffer_put_varint(fields, step.bin_count_or_bound);
        if (step.candidate_list != nullptr)
            buffer_append(fields, step.candidate_list->data, step.candidate_list->size);
        if (!round_run(&round) || !add_replies(&round, length, totals))
            return false;
    }
    return true;
}

double noisy_rounds_get_variance(const ReleaseSites *sites, Rho rho, uint32_t squared_bound)
{
    double variance = 0;
    for (uint32_t i = 0; i < sites->group_count; i++) {
        const SiteGroup *group = sites->groups[i];
        uint32_t scale = zcdp_compute_share_scale(
            noisy_steps_get_squared_sensitivity(squared_bound), rho,
            noisy_steps_count_honest_sites(group->is_masked ? group->n_sites : 0));
        variance += scale > 0 ? group->n_sites * pow(scale / (double)NOISY_WEIGHT_SCALE, 2)
                              : (double)INFINITY;
    }
    return variance;
}

/*
 * Audits the steps of a release on neighboring datasets, from the position of a proxy that chooses
 * the steps and colludes with one site. rho-zCDP limits the Kullback-Leibler divergence of the
 * outcome of every distinguishing test to rho, and the audit bounds that divergence from below.
 */
#include <math.h>
#include <openssl/rand.h>

#include "common/base/error.h"
#include "common/protocol/noisy_steps.h"
#include "proxy/releases/release_builder.h"
#include "tests/unit/noisy_sites_fixture.h"
#include "tests/unit/suite.h"

/* This program compiles the sampler under another name and with a seeded generator, to wrap it. */
static int generate_seeded_bytes(uint8_t *bytes, size_t size);
#define RAND_priv_bytes generate_seeded_bytes
#define discrete_gaussian_add_noise add_specified_noise
#include "common/privacy/discrete_gaussian.c" /* NOLINT(bugprone-suspicious-include) */
#undef discrete_gaussian_add_noise
bool discrete_gaussian_add_noise(uint64_t *values, size_t length, uint32_t scale, GError **error);

constexpr uint32_t ROSTER_SIZE = 3;
constexpr uint32_t ITEM_COUNT = 6;
constexpr uint32_t TRIAL_COUNT = 1500;
constexpr Rho STEP_RHO = RHO_SCALE / 2;

/* The modifications that discrete_gaussian_add_noise() applies. */
static struct {
    uint32_t scale_divisor;
    bool has_colluding_site;
    uint32_t call_count;
} noise_settings;

/* The recording of a release, which a second release on a neighboring dataset repeats. */
static struct {
    GArray *values; /* Each vector before and after its noise, or nullptr if nothing is recorded. */
    bool is_replaying;
    size_t offset;
    double rho; /* The exact cost of the replayed vectors. */
} recording;

static int generate_seeded_bytes(uint8_t *bytes, size_t size)
{
    static uint64_t counter;
    for (size_t i = 0; i < size; i += sizeof counter) {
        uint64_t value = counter += 0x9e3779b97f4a7c15;
        value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
        value = (value ^ value >> 27) * 0x94d049bb133111eb;
        memcpy(bytes + i, &(uint64_t){value ^ value >> 31}, sizeof value);
    }
    return 1;
}

/* Adds the cost of the difference of `values` from the recording, and repeats the noisy values. */
static void replay_noise(uint64_t *values, size_t length, uint32_t scale)
{
    g_assert_cmpuint(recording.offset + 2 * length, <=, recording.values->len);
    const uint64_t *exact_values = &g_array_index(recording.values, uint64_t, recording.offset);
    for (size_t i = 0; i < length; i++) {
        double score = (double)(int64_t)(values[i] - exact_values[i]) / scale;
        recording.rho += score * score / (2 * (ROSTER_SIZE - 1));
        values[i] = exact_values[length + i];
    }
    recording.offset += 2 * length;
}

/* The proxy can subtract the share of a colluding site, so that site adds no noise. */
bool discrete_gaussian_add_noise(uint64_t *values, size_t length, uint32_t scale, GError **error)
{
    if (recording.is_replaying) {
        replay_noise(values, length, scale / noise_settings.scale_divisor);
        return true;
    }
    if (recording.values != nullptr) {
        g_array_append_vals(recording.values, values, (guint)length);
        bool has_noise = add_specified_noise(values, length, scale, error);
        g_array_append_vals(recording.values, values, (guint)length);
        return has_noise;
    }
    return (noise_settings.has_colluding_site && noise_settings.call_count++ % ROSTER_SIZE == 0) ||
           add_specified_noise(values, length, scale / noise_settings.scale_divisor, error);
}

typedef struct {
    StepCode code;
    uint32_t bin_count_or_bound;
    bool is_roster, is_centered;
    uint32_t basket_weight;
    uint32_t basket_count; /* The number of baskets of the added unit, each with every item. */
} AuditCase;

/* Returns `basket_count` baskets with every item. If `is_person`, they form one unit. */
static Snapshot *create_snapshot(uint32_t basket_count, bool is_person)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(SegmentBuilder) builder = segment_builder_new(nullptr, budget);
    for (uint32_t basket = 0; basket < basket_count; basket++) {
        for (uint32_t item = 0; item < ITEM_COUNT; item++)
            segment_builder_add_item(builder, &(char){(char)('a' + item)}, 1, nullptr);
        if (is_person)
            segment_builder_set_person(builder, 1, nullptr);
        segment_builder_end_basket(builder, nullptr);
    }
    g_autoptr(Segment) segment = segment_builder_finish(builder, nullptr);
    return snapshot_new(&segment, 1, budget, nullptr);
}

/* Opens a release whose last site has `basket_count` baskets, and whose other sites are empty. */
static NoisySites *open_sites(bool is_roster, uint32_t basket_count)
{
    g_autoptr(Snapshot) catalog = create_snapshot(1, false);
    g_autoptr(Snapshot) empty_snapshot = create_snapshot(0, false);
    g_autoptr(Snapshot) snapshot = create_snapshot(basket_count, basket_count > 1);
    Snapshot *snapshots[ROSTER_SIZE] = {empty_snapshot, empty_snapshot, snapshot};
    uint32_t site_count = is_roster ? ROSTER_SIZE : 1;
    noise_settings.has_colluding_site = is_roster;
    return noisy_sites_open(snapshots + ROSTER_SIZE - site_count, site_count, catalog, is_roster);
}

/* Returns the fraction of trials in which the proxy concludes that the unit is present. */
static double measure_detection_rate(const AuditCase *audit_case, bool is_unit_present)
{
    g_autoptr(NoisySites) sites =
        open_sites(audit_case->is_roster, is_unit_present ? audit_case->basket_count : 0);
    CU_ASSERT(noisy_rounds_open(&sites->release_sites, TRIAL_COUNT * STEP_RHO));
    uint8_t list_bytes[] = {CANDIDATES_CATALOG, audit_case->is_centered,
                            (uint8_t)audit_case->basket_weight};
    NoisyStep step = {audit_case->code, STEP_RHO, audit_case->bin_count_or_bound,
                      &(Buffer){.data = list_bytes, .size = sizeof list_bytes}};
    bool is_histogram = step.code == STEP_NOISY_NORMS;
    double detection_count = 0;
    for (uint32_t trial = 0; trial < TRIAL_COUNT; trial++) {
        double totals[ITEM_COUNT + 1] = {};
        size_t length = is_histogram ? step.bin_count_or_bound : ITEM_COUNT + 1;
        g_assert_true(noisy_rounds_sum(&sites->release_sites, step, length, totals));
        step.candidate_list = nullptr;
        /* The most powerful test projects the totals on the direction of the unit's term. */
        double projection = audit_case->basket_weight * totals[ITEM_COUNT];
        for (uint32_t item = 0; item < ITEM_COUNT; item++)
            projection += totals[item];
        projection /= sqrt(ITEM_COUNT + pow(audit_case->basket_weight, 2));
        detection_count += is_histogram ? totals[length - 1] > 0.5
                                        : projection > sqrt(step.bin_count_or_bound) / 2;
    }
    return detection_count / TRIAL_COUNT;
}

/* Returns a lower bound of three standard errors on the step's cost, relative to STEP_RHO. */
static double measure_relative_loss(const AuditCase *audit_case, uint32_t scale_divisor)
{
    noise_settings.scale_divisor = scale_divisor;
    double margin = 3 * sqrt(0.25 / TRIAL_COUNT);
    double true_rate = measure_detection_rate(audit_case, true) - margin;
    double false_rate = measure_detection_rate(audit_case, false) + margin;
    double divergence = true_rate * log(true_rate / false_rate) +
                        (1 - true_rate) * log((1 - true_rate) / (1 - false_rate));
    return divergence * (double)RHO_SCALE / (double)STEP_RHO;
}

static const AuditCase audit_cases[] = {
    {STEP_NOISY_COUNTS, ITEM_COUNT, .is_roster = true, .basket_count = 1},
    {STEP_NOISY_COUNTS, 1, .basket_count = 1},
    {STEP_NOISY_COUNTS, 2, .is_centered = true, .basket_weight = 9, .basket_count = 1},
    {STEP_NOISY_COUNTS, 8, .is_roster = true, .is_centered = true, .basket_count = 20},
    {STEP_NOISY_COUNTS, ITEM_COUNT, .basket_count = 20},
    {STEP_NOISY_NORMS, 3, .is_roster = true, .basket_count = 20},
};

static void test_loss_is_within_claim(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(audit_cases); i++) {
        double relative_loss = measure_relative_loss(&audit_cases[i], 1);
        CU_ASSERT(relative_loss > 0.25 && relative_loss < 1);
    }
}

static void test_halved_noise_is_detected(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(audit_cases); i++)
        CU_ASSERT(measure_relative_loss(&audit_cases[i], 2) > 1);
}

/* Runs a release on a roster whose last site has `basket_count` baskets with every item. */
static void run_release(uint32_t basket_count)
{
    g_autoptr(Snapshot) catalog = create_snapshot(1, false);
    g_autoptr(Snapshot) snapshot = create_snapshot(basket_count, false);
    g_autoptr(NoisySites) sites =
        noisy_sites_open((Snapshot *[]){catalog, catalog, snapshot}, ROSTER_SIZE, catalog, true);
    g_autoptr(Release) release = release_new();
    release->rho = STEP_RHO;
    CU_ASSERT(release_builder_run(&sites->release_sites, 20, release, nullptr));
    CU_ASSERT_EQUAL(sites->charged_rho, ROSTER_SIZE * STEP_RHO);
}

static void test_release_cost_is_within_charge(void)
{
    g_autoptr(GArray) values = recording.values = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    run_release(1000);
    recording.is_replaying = true;
    for (uint32_t divisor = 1; divisor <= 2; divisor++) {
        noise_settings.scale_divisor = divisor;
        recording.rho = 0;
        recording.offset = 0;
        run_release(1001);
        CU_ASSERT_EQUAL(recording.offset, values->len);
        double relative_loss = recording.rho * (double)RHO_SCALE / (double)STEP_RHO;
        CU_ASSERT(divisor == 1 ? relative_loss > 0.9 && relative_loss <= 1 : relative_loss > 1);
    }
    recording = (typeof(recording)){};
}

static void test_invalid_steps_are_rejected(void)
{
    static const struct {
        Rho reserved_rho, step_rho;
        uint32_t squared_bound;
        uint8_t list[12];
        size_t list_size;
        ErrorCode expected_code;
    } cases[] = {
        {0, STEP_RHO, 1, {CANDIDATES_CATALOG}, 3, ERROR_FORBIDDEN},
        {NOISY_SITES_MAX_RHO + 1, STEP_RHO, 1, {CANDIDATES_CATALOG}, 3, ERROR_FORBIDDEN},
        {STEP_RHO, STEP_RHO + 1, 1, {CANDIDATES_CATALOG}, 3, ERROR_FORBIDDEN},
        {STEP_RHO, 0, 1, {CANDIDATES_CATALOG}, 3, ERROR_BAD_REQUEST},
        {STEP_RHO, STEP_RHO, 0, {CANDIDATES_CATALOG}, 3, ERROR_PROTOCOL},
        /* These lists repeat an item, repeat an itemset, and repeat an item within an itemset. */
        {STEP_RHO, STEP_RHO, 1, {CANDIDATES_LISTED, 0, 0, 2, 4, 4, 0}, 7, ERROR_PROTOCOL},
        {STEP_RHO, STEP_RHO, 1, {CANDIDATES_LISTED, 0, 0, 1, 4, 2, 1, 0, 1, 0}, 10, ERROR_PROTOCOL},
        {STEP_RHO, STEP_RHO, 1, {CANDIDATES_LISTED, 0, 0, 2, 3, 4, 1, 2, 1, 1}, 10, ERROR_PROTOCOL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(NoisySites) sites = open_sites(false, 1);
        NoisyStep step = {STEP_NOISY_COUNTS, cases[i].step_rho, cases[i].squared_bound,
                          &(Buffer){.data = (uint8_t *)cases[i].list, .size = cases[i].list_size}};
        double totals[ITEM_COUNT + 1];
        CU_ASSERT(!((cases[i].reserved_rho == 0 ||
                     noisy_rounds_open(&sites->release_sites, cases[i].reserved_rho)) &&
                    noisy_rounds_sum(&sites->release_sites, step, ITEM_COUNT + 1, totals)));
        g_autoptr(GError) error = nullptr;
        budget_check(sites->release_sites.budget, &error);
        CU_ASSERT(g_error_matches(error, FEDMINE_ERROR, (int)cases[i].expected_code));
        CU_ASSERT_EQUAL(sites->charged_rho, cases[i].reserved_rho == STEP_RHO ? STEP_RHO : 0);
    }
}

int main(void)
{
    static const CU_TestInfo tests[] = {
        {"the loss is within the claim", test_loss_is_within_claim},
        {"halved noise is detected", test_halved_noise_is_detected},
        {"a release costs at most its charge", test_release_cost_is_within_charge},
        {"invalid steps are rejected", test_invalid_steps_are_rejected},
        CU_TEST_INFO_NULL,
    };
    return suite_run("release_audit", tests);
}

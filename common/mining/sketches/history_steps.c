#include "common/mining/sketches/history_steps.h"

#include "common/base/error.h"

Buffer *history_steps_begin_step(Round *round, SiteGroup *group, HistoryStep step)
{
    round_init(round, group);
    if (round->group->is_masked)
        budget_stop(round->group->budget,
                    g_error_new(FEDMINE_ERROR, ERROR_FORBIDDEN,
                                "a private dataset does not support watches or summaries, which "
                                "require per-site counts"));
    Buffer *fields = round_begin(round, STEP_HISTORY);
    buffer_put_varint(fields, step);
    return fields;
}

static Buffer *begin_history_step(Round *round, Federation *federation, HistoryStep step)
{
    return history_steps_begin_step(round, federation_get_group(federation), step);
}

void history_steps_add_traffic(SiteGroup *group, const SiteGroup *subgroup)
{
    group->n_rounds += subgroup->n_rounds;
    group->wire_bytes += subgroup->wire_bytes;
}

static void init_delta(WindowDelta *delta, Federation *federation)
{
    *delta = (WindowDelta){federation,
                           true,
                           {federation_get_miner(federation)->n_baskets},
                           WINDOW_PART_ALL,
                           .changed_sites = g_ptr_array_new(),
                           .permits_delta_steps = true};
}

void history_steps_clear_delta(WindowDelta *delta)
{
    g_clear_pointer(&delta->changed_sites, g_ptr_array_unref);
}

/* Adds the change that `site` reports in `in` to `delta`. Returns the site's stream position. */
static uint64_t read_site_change(WindowDelta *delta, Site *site, ByteReader *in)
{
    uint32_t *basket_counts = delta->basket_counts;
    delta->has_bookmark &= byte_reader_read_bounded(in, 1) == 1;
    uint32_t n_added_baskets = byte_reader_read_bounded(in, site->state.n_baskets);
    uint32_t n_expired_baskets =
        byte_reader_read_bounded(in, INT32_MAX - basket_counts[WINDOW_PART_EXPIRED]);
    uint64_t position = byte_reader_read_varint(in);
    delta->permits_delta_steps &=
        byte_reader_get_remaining(in) > 0 && byte_reader_read_bounded(in, 1) == 1;
    basket_counts[WINDOW_PART_ADDED] += n_added_baskets;
    basket_counts[WINDOW_PART_EXPIRED] += n_expired_baskets;
    if (n_added_baskets > 0 || n_expired_baskets > 0)
        g_ptr_array_add(delta->changed_sites, site);
    return position;
}

bool history_steps_advance_bookmark(WindowDelta *delta, Federation *federation,
                                    const char *bookmark_name, uint64_t serial_number,
                                    uint64_t *positions)
{
    init_delta(delta, federation);
    delta->positions = positions;
    delta->permits_part_selection = true;
    g_auto(Round) round;
    Buffer *step = begin_history_step(&round, federation, HISTORY_ADVANCE_WINDOW);
    buffer_put_string(step, bookmark_name);
    buffer_put_varint(step, serial_number);
    if (!round_run(&round))
        return false;
    for (uint32_t i = 0; i < round.group->n_sites; i++)
        positions[i] = read_site_change(delta, round.group->sites[i], &round.readers[i]);
    return round_check_replies(&round);
}

bool history_steps_retain_versions(Federation *federation, const char *itemsets_hash)
{
    g_auto(Round) round;
    buffer_put_string(begin_history_step(&round, federation, HISTORY_RETAIN_VERSION),
                      itemsets_hash);
    return round_run(&round);
}

bool history_steps_compare_versions(WindowDelta *delta, Federation *federation,
                                    const ResultSite *previous_sites, const char *itemsets_hash)
{
    init_delta(delta, federation);
    SiteGroup *group = federation_get_group(federation);
    uint64_t n_previous_baskets = 0;
    for (uint32_t i = 0; i < group->n_sites && delta->has_bookmark; i++) {
        n_previous_baskets += previous_sites[i].baskets;
        if (g_str_equal(previous_sites[i].version, group->sites[i]->state.version))
            continue;
        SiteGroup single_site = {group->sites + i, 1, .budget = group->budget};
        g_auto(Round) round;
        Buffer *step = history_steps_begin_step(&round, &single_site, HISTORY_COMPARE_VERSION);
        buffer_put_string(step, previous_sites[i].version);
        buffer_put_string(step, itemsets_hash);
        if (round_run(&round))
            read_site_change(delta, group->sites[i], &round.readers[0]);
        if (!round_check_replies(&round))
            return false;
        history_steps_add_traffic(group, &single_site);
    }
    delta->has_bookmark &=
        n_previous_baskets + delta->basket_counts[WINDOW_PART_ADDED] ==
        (uint64_t)delta->basket_counts[WINDOW_PART_ALL] + delta->basket_counts[WINDOW_PART_EXPIRED];
    return true;
}

/* Runs a step that changes the sites' selected baskets, and updates the basket counts. */
static bool run_selection_round(Round *round, Federation *federation)
{
    if (!round_run(round))
        return false;
    uint32_t total = 0;
    for (uint32_t i = 0; i < round->group->n_sites; i++) {
        uint32_t n_baskets = byte_reader_read_bounded(&round->readers[i], INT32_MAX - total);
        round->group->sites[i]->state.n_baskets = n_baskets;
        total += n_baskets;
    }
    federation_get_miner(federation)->n_baskets = round->group->n_baskets = total;
    return round_check_replies(round);
}

Miner *history_steps_select_part(WindowDelta *delta, WindowPart part)
{
    if (delta->selected_part != part) {
        g_auto(Round) round;
        buffer_put_varint(begin_history_step(&round, delta->federation, HISTORY_SELECT_PART), part);
        if (!run_selection_round(&round, delta->federation))
            return nullptr;
        delta->selected_part = part;
    }
    return federation_get_miner(delta->federation);
}

/*
 * A stream position discloses the length of a site's stream, so each site receives only its own
 * position.
 */
bool history_steps_find_unprocessed(WindowDelta *delta, const uint64_t *positions)
{
    const SiteGroup *group = federation_get_group(delta->federation);
    for (uint32_t i = 0; i < group->n_sites; i++) {
        SiteGroup single_site = {group->sites + i, 1, .budget = group->budget};
        g_auto(Round) round;
        Buffer *step =
            history_steps_begin_step(&round, &single_site, HISTORY_SELECT_AFTER_POSITION);
        buffer_put_varint(step, positions[i]);
        if (!round_run(&round))
            return false;
    }
    delta->selected_part = N_WINDOW_PARTS;
    const Miner *unprocessed_miner = history_steps_select_part(delta, WINDOW_PART_UNPROCESSED);
    delta->basket_counts[WINDOW_PART_UNPROCESSED] =
        unprocessed_miner != nullptr ? unprocessed_miner->n_baskets : 0;
    return unprocessed_miner != nullptr;
}

bool history_steps_sum_counters(Federation *federation, LossyCounter **sums, size_t n_sums)
{
    g_auto(Round) round;
    buffer_put_varint(begin_history_step(&round, federation, HISTORY_GET_COUNTERS), n_sums > 1);
    if (!round_run(&round))
        return false;
    Budget *budget = round.group->budget;
    for (LossyCounter **sum = sums; sum < sums + n_sums; sum++) {
        *sum = lossy_counter_new(0, 0, budget);
        for (uint32_t i = 0; *sum != nullptr && i < round.group->n_sites; i++) {
            g_autoptr(LossyCounter) site_counter = lossy_counter_unpack(&round.readers[i], budget);
            g_autoptr(LossyCounter) previous_sum = *sum;
            *sum = site_counter != nullptr
                       ? lossy_counter_sum(previous_sum, site_counter, SIZE_MAX, budget)
                       : nullptr;
        }
    }
    return round_check_replies(&round);
}

bool history_steps_select_sample(Federation *federation, uint64_t *n_history_baskets)
{
    g_auto(Round) round;
    begin_history_step(&round, federation, HISTORY_GET_SIZE);
    if (!round_run(&round))
        return false;
    uint64_t numerator = 1;
    uint64_t denominator = 1;
    *n_history_baskets = 0;
    for (uint32_t i = 0; i < round.group->n_sites; i++) {
        uint64_t n_site_history_baskets = byte_reader_read_varint(&round.readers[i]);
        uint64_t n_sampled_baskets =
            byte_reader_read_bounded(&round.readers[i], n_site_history_baskets);
        *n_history_baskets += n_site_history_baskets;
        if ((unsigned __int128)n_sampled_baskets * denominator <
            (unsigned __int128)numerator * n_site_history_baskets) {
            numerator = n_sampled_baskets;
            denominator = n_site_history_baskets;
        }
    }
    if (!round_check_replies(&round))
        return false;
    Buffer *step = round_begin(&round, STEP_HISTORY);
    buffer_put_varint(step, HISTORY_SELECT_SAMPLE);
    buffer_put_varint(step, numerator);
    buffer_put_varint(step, denominator);
    return run_selection_round(&round, federation);
}

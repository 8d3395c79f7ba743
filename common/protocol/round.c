#include "common/protocol/round.h"

#include "common/base/error.h"
#include "common/protocol/masked_vector.h"

void round_init(Round *round, SiteGroup *group)
{
    *round = (Round){group,
                     {.budget = group->budget},
                     g_new0(Buffer, group->n_sites),
                     g_new0(ByteReader, group->n_sites),
                     .calls = g_new0(SiteCall *, group->n_sites)};
    for (uint32_t i = 0; i < group->n_sites; i++)
        round->replies[i].budget = group->budget;
}

void round_clear(Round *round)
{
    buffer_clear(&round->step);
    for (uint32_t i = 0; i < round->group->n_sites; i++)
        buffer_clear(&round->replies[i]);
    g_free(round->replies);
    g_free(round->readers);
    g_free(round->calls);
}

Buffer *round_begin(Round *round, StepCode code)
{
    round->step.size = 0;
    round->code = code;
    if (round->group->is_masked) {
        round->masked_width = masked_vector_get_width(round->group->n_baskets);
        buffer_put_varint(&round->step, STEP_MASKED);
        buffer_put_varint(&round->step, round->masked_width);
        buffer_put_varint(&round->step, round->group->next_serial_number++);
    }
    buffer_put_varint(&round->step, code);
    return &round->step;
}

void round_set_max_total_count(Round *round, uint32_t max_count)
{
    static_assert(STEP_MASKED < 0x80);
    round->masked_width = masked_vector_get_width(max_count);
    if (round->group->is_masked && !round->step.has_failed)
        round->step.data[1] = (uint8_t)round->masked_width;
}

static void stop_with_site_error(SiteGroup *group, const Site *site, GError *error)
{
    error_set_site(&error, site->name);
    budget_stop(group->budget, error);
}

bool site_group_require_capability(SiteGroup *group, Capability capability)
{
    for (uint32_t i = 0; i < group->n_sites; i++) {
        if (!site_has_capability(group->sites[i], capability)) {
            stop_with_site_error(group, group->sites[i], capability_create_error(capability));
            return false;
        }
    }
    return true;
}

bool round_run(Round *round)
{
    SiteGroup *group = round->group;
    if (!site_group_require_capability(group, step_get_type(round->code)->required_capability))
        return false;
    int64_t start_us = g_get_monotonic_time();
    uint32_t n_sent_steps = 0;
    while (n_sent_steps < group->n_sites && !budget_is_stopped(group->budget)) {
        Site *site = group->sites[n_sent_steps];
        GError *error = nullptr;
        round->calls[n_sent_steps] =
            site->class->send(site, round->step.data, round->step.size, &error);
        if (round->calls[n_sent_steps] != nullptr)
            n_sent_steps++;
        else
            stop_with_site_error(group, site, error);
    }
    for (uint32_t i = 0; i < n_sent_steps; i++) {
        Site *site = group->sites[i];
        Buffer *reply = &round->replies[i];
        GError *error = nullptr;
        reply->size = 0;
        if (!site->class->receive(site, round->calls[i], reply, &error))
            stop_with_site_error(group, site, error);
        round->readers[i] = byte_reader_from_bytes(reply->data, reply->size);
        group->wire_bytes += round->step.size + reply->size;
    }
    group->budget->round_count = ++group->n_rounds;
    int64_t elapsed_us = g_get_monotonic_time() - start_us;
    if (elapsed_us < group->min_round_trip_us)
        group->min_round_trip_us = elapsed_us;
    return !budget_is_stopped(group->budget);
}

bool round_check_replies(Round *round)
{
    SiteGroup *group = round->group;
    for (uint32_t i = 0; i < group->n_sites; i++) {
        GError *error = nullptr;
        if (round->readers[i].has_failed &&
            !byte_reader_check_complete(&round->readers[i], &error, ERROR_PROTOCOL, "reply to %s",
                                        step_get_type(round->code)->name))
            stop_with_site_error(group, group->sites[i], error);
    }
    return !budget_is_stopped(group->budget);
}

/*
 * Sets `sums` to the decoded sum of the masked replies. The masked sum is accumulated in the first
 * site's reply buffer.
 */
static bool sum_masked_replies(Round *round, size_t length, CountVector *sums)
{
    unsigned width = round->masked_width;
    size_t size = masked_vector_get_size(length, width);
    uint8_t *sum = nullptr;
    for (uint32_t i = 0; i < round->group->n_sites; i++) {
        ByteReader *in = &round->readers[i];
        if (byte_reader_read_varint(in) != length || byte_reader_get_remaining(in) != size)
            byte_reader_set_failed(in);
        else if (sum == nullptr)
            sum = round->replies[i].data + round->replies[i].size - size;
        else
            masked_vector_add(sum, in->cursor, length, width);
    }
    sums->length = 0;
    if (!round_check_replies(round) || sum == nullptr ||
        count_vector_extend(sums, length) == nullptr)
        return false;
    return masked_vector_decode(sum, length, width, sums->counts) ||
           budget_stop(round->group->budget,
                       g_error_new(FEDMINE_ERROR, ERROR_PROTOCOL,
                                   "the sites' masks do not cancel, so one reply is wrong or "
                                   "corrupt; masked replies cannot identify the site"));
}

bool round_sum(Round *round, size_t length, CountVector *sums)
{
    if (round->group->is_masked)
        return sum_masked_replies(round, length, sums);
    if (!count_vector_reset(sums, length))
        return false;
    for (uint32_t i = 0; i < round->group->n_sites; i++)
        count_vector_add(sums, &round->readers[i],
                         (uint32_t)round->group->sites[i]->state.n_baskets);
    return round_check_replies(round);
}

bool round_sum_with_sizes(Round *round, size_t length, const GArray *size_indexes,
                          CountVector *sums)
{
    g_auto(CountVector) site_counts = {.budget = sums->budget};
    if (!count_vector_reset(sums, length))
        return false;
    for (uint32_t i = 0; i < round->group->n_sites && count_vector_reset(&site_counts, length);
         i++) {
        count_vector_add(&site_counts, &round->readers[i], UINT32_MAX);
        for (guint p = 0; p < size_indexes->len; p++) {
            size_t index = g_array_index(size_indexes, size_t, p);
            sums->counts[index] += site_counts.counts[index];
            site_counts.counts[index] = 0;
        }
        uint32_t max_count = (uint32_t)round->group->sites[i]->state.n_baskets;
        uint32_t exceeds_max_count = 0;
        uint32_t *restrict totals = sums->counts;
        for (size_t c = 0; c < length; c++) {
            exceeds_max_count |= site_counts.counts[c] > max_count;
            totals[c] += site_counts.counts[c];
        }
        if (exceeds_max_count != 0)
            byte_reader_set_failed(&round->readers[i]);
    }
    return round_check_replies(round);
}

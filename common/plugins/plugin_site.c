#include "common/plugins/plugin_site.h"

#include "common/base/sort.h"

struct PluginSite {
    Plugin *plugin;
    PluginProcess process;
    bool is_started;
};

PluginSite *plugin_site_new(const Plugin *plugin)
{
    PluginSite *site = g_new0(PluginSite, 1);
    site->plugin = plugin_copy(plugin);
    return site;
}

void plugin_site_free(PluginSite *site)
{
    if (site == nullptr)
        return;
    plugin_process_clear(&site->process);
    plugin_free(site->plugin);
    g_free(site);
}

/*
 * Returns an array that maps each item of `snapshot` to the item's id in the job, or to
 * DICTIONARY_NONE if the job omits the item.
 */
static uint32_t *read_job_item_ids(const Snapshot *snapshot, ByteReader *step, Budget *budget)
{
    for (uint32_t n_remaining = byte_reader_read_length(step); n_remaining > 0; n_remaining--)
        byte_reader_read_string(step);
    for (int n_skipped_fields = 0; n_skipped_fields < 3; n_skipped_fields++)
        byte_reader_read_varint(step);
    g_autoptr(Dictionary) items = dictionary_unpack(step, budget);
    byte_reader_read_bytes(step, byte_reader_get_remaining(step));
    uint32_t n_local_items = dictionary_get_size(snapshot->items);
    uint32_t *job_item_ids =
        items != nullptr ? budget_alloc(budget, n_local_items, sizeof *job_item_ids) : nullptr;
    for (uint32_t i = 0; job_item_ids != nullptr && i < n_local_items; i++)
        job_item_ids[i] = dictionary_find(items, dictionary_get_text(snapshot->items, i),
                                          dictionary_get_length(snapshot->items, i));
    return job_item_ids;
}

static void send_baskets(PluginProcess *process, const Snapshot *snapshot,
                         const uint32_t *job_item_ids, Budget *budget)
{
    size_t n_basket_offsets = (size_t)snapshot->n_baskets + 1;
    budget_auto uint32_t *basket_offsets =
        budget_alloc0(budget, n_basket_offsets, sizeof *basket_offsets);
    budget_auto uint32_t *entries = budget_alloc(budget, snapshot->n_entries, sizeof *entries);
    if (basket_offsets == nullptr || entries == nullptr)
        return;
    uint32_t *start = basket_offsets;
    for (size_t p = 0; p < snapshot->n_parts; p++) {
        const SnapshotPart *part = &snapshot->parts[p];
        const Segment *segment = part->segment;
        for (uint32_t b = 0; b < segment->n_baskets; b++, start++) {
            uint32_t end = *start;
            for (uint32_t position = segment->starts[b]; position < segment->starts[b + 1];
                 position++) {
                entries[end] = job_item_ids[part->items[segment->entries[position]]];
                end += entries[end] != DICTIONARY_NONE;
            }
            sort_uint32_array(entries + *start, end - *start);
            start[1] = end;
        }
    }
    if (plugin_process_send(process, basket_offsets, n_basket_offsets * sizeof *basket_offsets))
        plugin_process_send(process, entries, *start * sizeof *entries);
}

void plugin_site_start(PluginSite *site, const Snapshot *snapshot, ByteReader *step, Budget *budget)
{
    const ByteReader job = *step;
    budget_auto uint32_t *job_item_ids = read_job_item_ids(snapshot, step, budget);
    if (site == nullptr || site->is_started || job_item_ids == nullptr ||
        snapshot->n_entries > UINT32_MAX) {
        byte_reader_set_failed(step);
        return;
    }
    site->is_started = true;
    if (plugin_process_start(&site->process, site->plugin, PLUGIN_ROLE_SITE, budget) &&
        plugin_process_send(&site->process, job.cursor, byte_reader_get_remaining(&job)) &&
        plugin_process_expect_message(&site->process, PLUGIN_MESSAGE_READY))
        send_baskets(&site->process, snapshot, job_item_ids, budget);
}

void plugin_site_handle_request(PluginSite *site, ByteReader *step, Buffer *reply)
{
    size_t size = byte_reader_get_remaining(step);
    const uint8_t *request = byte_reader_read_bytes(step, size);
    if (site == nullptr || !site->is_started)
        byte_reader_set_failed(step);
    else if (plugin_process_send(&site->process, request, size) &&
             plugin_process_expect_message(&site->process, PLUGIN_MESSAGE_REPLY))
        buffer_append(reply, site->process.in.cursor, byte_reader_get_remaining(&site->process.in));
}

#include "proxy/watches/watch_progress.h"

static bool unpack_progress(WatchProgress *progress, GBytes *packed)
{
    ByteReader in =
        byte_reader_from_bytes(g_bytes_get_data(packed, nullptr), g_bytes_get_size(packed));
    progress->unreported_basket_count = byte_reader_read_varint(&in);
    progress->site_names = g_strdup(byte_reader_read_string(&in));
    for (uint32_t n_remaining = byte_reader_read_length(&in); n_remaining > 0; n_remaining--)
        g_array_append_vals(progress->site_offsets, &(uint64_t){byte_reader_read_varint(&in)}, 1);
    drift_unpack(progress->drift, progress->site_offsets->len, &in);
    return !in.has_failed;
}

WatchProgress *watch_progress_new(DriftMonitor *drift, GBytes *packed)
{
    WatchProgress *progress = g_new(WatchProgress, 1);
    *progress = (WatchProgress){.drift = drift,
                                .site_offsets = g_array_new(false, false, sizeof(uint64_t))};
    if (packed != nullptr && !unpack_progress(progress, packed))
        g_clear_pointer(&progress->site_names, g_free);
    return progress;
}

void watch_progress_free(WatchProgress *progress)
{
    if (progress == nullptr)
        return;
    drift_free(progress->drift);
    g_free(progress->site_names);
    g_array_unref(progress->site_offsets);
    g_free(progress);
}

static char *join_site_names(const GPtrArray *sites)
{
    GString *names = g_string_new(nullptr);
    for (guint i = 0; i < sites->len; i++)
        g_string_append_printf(names, "%s\n", ((const Site *)sites->pdata[i])->name);
    return g_string_free(names, FALSE);
}

bool watch_progress_advance(WatchProgress *progress, const WindowPatterns *patterns,
                            WindowDelta *window_delta, bool is_contiguous, GArray *site_drifts)
{
    const GPtrArray *sites = federation_get_sites(window_delta->federation);
    g_autofree char *previous_names = progress->site_names;
    progress->site_names = join_site_names(sites);
    bool has_same_sites = g_strcmp0(previous_names, progress->site_names) == 0 &&
                          progress->site_offsets->len == sites->len;
    if (!has_same_sites)
        drift_reset(progress->drift, sites->len);
    else if (!is_contiguous &&
             !history_steps_find_unprocessed(window_delta,
                                             &g_array_index(progress->site_offsets, uint64_t, 0)))
        return false;
    WindowPart entered_part = is_contiguous ? WINDOW_PART_ADDED : WINDOW_PART_UNPROCESSED;
    progress->unreported_basket_count +=
        has_same_sites ? window_delta->basket_counts[entered_part] : 0;
    g_array_append_vals(g_array_set_size(progress->site_offsets, 0), window_delta->positions,
                        sites->len);
    return drift_update(progress->drift, patterns, window_delta,
                        has_same_sites ? &entered_part : nullptr, site_drifts);
}

GBytes *watch_progress_pack(const WatchProgress *progress, Budget *budget)
{
    g_auto(Buffer) out = {.budget = budget};
    buffer_put_varint(&out, progress->unreported_basket_count);
    buffer_put_string(&out, progress->site_names);
    buffer_put_varint(&out, progress->site_offsets->len);
    for (guint i = 0; i < progress->site_offsets->len; i++)
        buffer_put_varint(&out, g_array_index(progress->site_offsets, uint64_t, i));
    drift_pack(progress->drift, &out);
    return !out.has_failed ? g_bytes_new(out.data, out.size) : nullptr;
}

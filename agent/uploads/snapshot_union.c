#include "agent/uploads/snapshot_union.h"

#include "common/base/error.h"
#include "common/protocol/shared_bins.h"

enum { MAX_NOTES = 20 };

typedef struct {
    GPtrArray *segments, *notes;
    SharedBins *bins;
    GChecksum *version_checksum;
    unsigned n_omitted_notes;
    const Snapshot *first_nonempty_snapshot; /* The first snapshot that contains any item. */
} UnionBuilder;

static bool has_graphs(const Snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->n_parts; i++) {
        if (snapshot->parts[i].segment->graphs != nullptr)
            return true;
    }
    return false;
}

static bool check_snapshot_compatible(UnionBuilder *builder, const char *name,
                                      const Snapshot *snapshot, GError **error)
{
    if (snapshot->n_entries == 0)
        return true;
    builder->first_nonempty_snapshot =
        builder->first_nonempty_snapshot != nullptr ? builder->first_nonempty_snapshot : snapshot;
    if (has_graphs(snapshot) != has_graphs(builder->first_nonempty_snapshot))
        return error_set(error, ERROR_BAD_DATA, "%s contains %s, unlike the rest of the dataset",
                         name, has_graphs(snapshot) ? "graphs" : "baskets");
    return snapshot->is_case_folded == builder->first_nonempty_snapshot->is_case_folded ||
           error_set(error, ERROR_BAD_DATA,
                     "%s is read %s fold-case, unlike the rest of the dataset", name,
                     snapshot->is_case_folded ? "with" : "without");
}

static bool add_snapshot(UnionBuilder *builder, const char *name, const Snapshot *snapshot,
                         const char *version, GError **error)
{
    for (size_t i = 0; i < snapshot->n_parts; i++)
        g_ptr_array_add(builder->segments, snapshot->parts[i].segment);
    for (guint i = 0; i < snapshot->notes->len; i++) {
        if (builder->notes->len < MAX_NOTES)
            g_ptr_array_add(builder->notes,
                            g_strconcat(name, ": ", snapshot->notes->pdata[i], nullptr));
        else
            builder->n_omitted_notes++;
    }
    g_checksum_update(builder->version_checksum, (const guchar *)version, -1);
    g_auto(GStrv) bins = snapshot_copy_strings(snapshot->bins);
    return check_snapshot_compatible(builder, name, snapshot, error) &&
           shared_bins_add(builder->bins, name, bins, error);
}

bool snapshot_union_has_same_layout(const Snapshot *snapshot, const Snapshot *member)
{
    g_auto(GStrv) bins = snapshot_copy_strings(snapshot->bins);
    g_auto(GStrv) member_bins = snapshot_copy_strings(member->bins);
    return member->n_entries > 0 && has_graphs(snapshot) == has_graphs(member) &&
           snapshot->is_case_folded == member->is_case_folded &&
           g_strv_equal((const char *const *)bins, (const char *const *)member_bins);
}

bool snapshot_union_pin(const SourcePin *base_pin, const GPtrArray *uploads, Budget *budget,
                        SourcePin *pin, GError **error)
{
    g_autoptr(GPtrArray) segments = g_ptr_array_new();
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(SharedBins) bins = shared_bins_new();
    g_autoptr(GChecksum) version_checksum = g_checksum_new(G_CHECKSUM_SHA256);
    UnionBuilder builder = {segments, notes, bins, version_checksum, 0, nullptr};
    if (base_pin->snapshot != nullptr &&
        !add_snapshot(&builder, "the source", base_pin->snapshot, base_pin->version, error))
        return false;
    for (guint i = 0; i < uploads->len; i++) {
        const Upload *upload = uploads->pdata[i];
        g_autofree char *name = g_strconcat("upload ", upload->request->file_name, nullptr);
        if (!add_snapshot(&builder, name, upload->snapshot, upload->version, error))
            return false;
    }
    if (builder.n_omitted_notes > 0)
        g_ptr_array_add(notes, g_strdup_printf("%u more notes are omitted; see `fedmine uploads`",
                                               builder.n_omitted_notes));
    pin->snapshot = snapshot_new((Segment **)segments->pdata, segments->len, budget, error);
    if (pin->snapshot == nullptr)
        return false;
    g_ptr_array_extend_and_steal(pin->snapshot->notes, g_steal_pointer(&notes));
    shared_bins_copy_entries(bins, pin->snapshot->bins);
    /* The checksum requires no HMAC key, because the input versions are already keyed hashes. */
    pin->version = g_strndup(g_checksum_get_string(version_checksum), SNAPSHOT_VERSION_DIGITS);
    return true;
}

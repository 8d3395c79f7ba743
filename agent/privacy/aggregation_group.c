#include "agent/privacy/aggregation_group.h"

#include <openssl/crypto.h>

#include "common/base/error.h"
#include "common/privacy/item_catalog.h"

typedef struct {
    char *key_path, *catalog_path, *unknown_item_mode;
    GStrv members;
    uint64_t max_masked_bytes;
} GroupSettings;

#define FIELD(type, member) SETTING_RELOADABLE | SETTING_##type, offsetof(GroupSettings, member)

const Setting group_settings[] = {
    {"key", FIELD(PATH, key_path), .default_value = nullptr},
    {"member", FIELD(LIST, members), .default_value = nullptr},
    {"catalogue", FIELD(PATH, catalog_path), .default_value = SETTING_REQUIRED},
    {"outside-catalogue", FIELD(TEXT, unknown_item_mode), .default_value = "refuse"},
    {"max-masked", FIELD(BYTES, max_masked_bytes), .default_value = "1G"},
    {0},
};

static void group_settings_clear(GroupSettings *settings)
{
    settings_clear(group_settings, settings);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GroupSettings, group_settings_clear)

static int compare_members(const void *a, const void *b)
{
    return strcmp(((const GroupMember *)a)->pinned_key.site,
                  ((const GroupMember *)b)->pinned_key.site);
}

static bool add_member(AggregationGroup *group, const char *line, GError **error)
{
    PinnedKey *new_key = &group->members[group->n_members].pinned_key;
    if (!mask_key_parse(line, new_key, error))
        return false;
    group->n_members++;
    for (uint32_t i = 0; i + 1 < group->n_members; i++) {
        const PinnedKey *existing_key = &group->members[i].pinned_key;
        if (strcmp(existing_key->site, new_key->site) == 0)
            return error_set(error, ERROR_BAD_CONFIG, "member \"%s\" is listed twice",
                             new_key->site);
        if (memcmp(existing_key->key, new_key->key, MASK_KEY_BYTES) == 0)
            return error_set(
                error, ERROR_BAD_CONFIG,
                "members \"%s\" and \"%s\" have the same key; each site must generate its own",
                existing_key->site, new_key->site);
    }
    return true;
}

static bool read_members(AggregationGroup *group, const ConfigSection *section, GError **error)
{
    group->members = g_new0(GroupMember, section->entries->len);
    for (guint i = 0; i < section->entries->len; i++) {
        const ConfigEntry *entry = section->entries->pdata[i];
        if (strcmp(entry->key, "member") == 0 && !add_member(group, entry->value, error))
            return config_add_line_context(section->path, entry->line, error);
    }
    qsort(group->members, group->n_members, sizeof *group->members, compare_members);
    return true;
}

static bool derive_shared_secrets(AggregationGroup *group, const char *key_path, GError **error)
{
    if (group->n_members < GROUP_MIN_MEMBERS)
        return error_set(error, ERROR_BAD_CONFIG,
                         "a private dataset requires at least %d members, this site included: with "
                         "two, each could subtract its own counts from the totals",
                         GROUP_MIN_MEMBERS);
    if (key_path == nullptr)
        return error_set(error, ERROR_BAD_CONFIG,
                         "[private] requires key, the file that `fedmine-agent make-key` wrote");
    g_autoptr(MaskKey) key = mask_key_read(key_path, error);
    if (key == nullptr)
        return false;
    group->self_index = group->n_members;
    digest_add_text(&group->member_list_digest, group->dataset);
    for (uint32_t i = 0; i < group->n_members; i++) {
        GroupMember *member = &group->members[i];
        digest_add_text(&group->member_list_digest, member->pinned_key.site);
        digest_add(&group->member_list_digest, member->pinned_key.key, MASK_KEY_BYTES);
        if (mask_key_matches(key, &member->pinned_key))
            group->self_index = i;
        else if (!mask_key_derive_secret(key, &member->pinned_key, &member->secret, error))
            return false;
    }
    return group->self_index < group->n_members ||
           error_set(error, ERROR_BAD_CONFIG,
                     "no member has the key %s; add the member line that `fedmine-agent make-key` "
                     "prints for this site",
                     key_path);
}

static bool read_catalog(AggregationGroup *group, const GroupSettings *settings, Budget *budget,
                         GError **error)
{
    group->ignores_unknown_items = strcmp(settings->unknown_item_mode, "ignore") == 0;
    if (!group->ignores_unknown_items && strcmp(settings->unknown_item_mode, "refuse") != 0)
        return error_set(error, ERROR_BAD_CONFIG,
                         "outside-catalogue: expected refuse or ignore, not \"%s\"",
                         settings->unknown_item_mode);
    group->catalog =
        item_catalog_read(settings->catalog_path, group->is_case_folded, budget, error);
    if (group->catalog == nullptr)
        return false;
    g_auto(Buffer) packed = {.budget = budget};
    buffer_put_varint(&packed, group->is_case_folded);
    dictionary_pack(group->catalog->items, &packed);
    digest_add(&group->catalog_digest, packed.data, packed.size);
    return budget_check(budget, error);
}

AggregationGroup *aggregation_group_read(const ConfigSection *section, bool fold_case,
                                         bool allows_lone_site, Budget *budget, GError **error)
{
    g_auto(GroupSettings) settings = {0};
    g_autoptr(AggregationGroup) group = g_atomic_rc_box_new0(AggregationGroup);
    if (!settings_read(group_settings, section, &settings, error) ||
        !read_members(group, section, error))
        return nullptr;
    group->dataset = g_strdup(section->name);
    group->is_case_folded = fold_case;
    group->max_masked_bytes = settings.max_masked_bytes;
    bool is_lone_site = allows_lone_site && group->n_members == 0 && settings.key_path == nullptr;
    if ((is_lone_site || derive_shared_secrets(group, settings.key_path, error)) &&
        read_catalog(group, &settings, budget, error))
        return g_steal_pointer(&group);
    config_add_line_context(section->path, section->line, error);
    return nullptr;
}

char *aggregation_group_compute_version(const AggregationGroup *group, const char *data_version)
{
    Digest digest = group->member_list_digest;
    digest_add(&digest, &group->catalog_digest, sizeof(Digest));
    digest_add_text(&digest, data_version);
    char *text = g_compute_checksum_for_data(G_CHECKSUM_SHA256, digest.bytes, DIGEST_BYTES);
    text[SNAPSHOT_VERSION_DIGITS] = '\0';
    return text;
}

AggregationGroup *aggregation_group_ref(AggregationGroup *group)
{
    return g_atomic_rc_box_acquire(group);
}

static void group_clear(void *pointer)
{
    AggregationGroup *group = pointer;
    for (uint32_t i = 0; i < group->n_members; i++) {
        g_free(group->members[i].pinned_key.site);
        OPENSSL_cleanse(&group->members[i].secret, sizeof(Digest));
    }
    g_free(group->members);
    g_free(group->dataset);
    snapshot_unref(group->catalog);
}

void aggregation_group_unref(AggregationGroup *group)
{
    if (group != nullptr)
        g_atomic_rc_box_release_full(group, group_clear);
}

#include "proxy/releases/release.h"

#include "common/base/double_codec.h"
#include "common/protocol/noisy_steps.h"

Release *release_new(void)
{
    Release *release = g_atomic_rc_box_new0(Release);
    release->budget = budget_new(0, 0);
    release->itemsets = itemset_list_new(release->budget);
    return release;
}

Release *release_ref(Release *release)
{
    return g_atomic_rc_box_acquire(release);
}

static void clear_release(void *pointer)
{
    Release *release = pointer;
    itemset_index_free(release->index);
    budget_free(release->standard_errors);
    itemset_list_free(release->itemsets);
    dictionary_free(release->items);
    g_strfreev(release->site_names);
    budget_unref(release->budget);
}

void release_unref(Release *release)
{
    if (release != nullptr)
        g_atomic_rc_box_release_full(release, clear_release);
}

bool release_build_index(Release *release, GError **error)
{
    release->index = itemset_index_new(release->itemsets, dictionary_get_size(release->items));
    return (release->index != nullptr && itemset_index_update(release->index, 1)) ||
           budget_check(release->budget, error);
}

const IndexSlot *release_find_itemset(const Release *release, const Dictionary *items,
                                      Itemset itemset)
{
    uint32_t release_ids[NOISY_MAX_ITEMSET_SIZE];
    if (itemset.size > NOISY_MAX_ITEMSET_SIZE || release->itemsets->length == 0)
        return nullptr;
    for (uint32_t i = 0; i < itemset.size; i++) {
        release_ids[i] =
            dictionary_find(release->items, dictionary_get_text(items, itemset.items[i]),
                            dictionary_get_length(items, itemset.items[i]));
        if (release_ids[i] == DICTIONARY_NONE)
            return nullptr;
    }
    return itemset_index_find(release->index,
                              itemset_index_hash(release->index, release_ids, itemset.size),
                              release_ids, itemset.size);
}

void release_pack(const Release *release, Buffer *out)
{
    const uint64_t header_fields[] = {(uint64_t)release->created_us,
                                      release->rho,
                                      release->is_per_person,
                                      release->is_case_folded,
                                      release->floor,
                                      release->basket_count,
                                      release->min_count,
                                      g_strv_length(release->site_names)};
    for (size_t i = 0; i < G_N_ELEMENTS(header_fields); i++)
        buffer_put_varint(out, header_fields[i]);
    for (GStrv name = release->site_names; *name != nullptr; name++)
        buffer_put_string(out, *name);
    buffer_put_double(out, release->delta);
    buffer_put_double(out, release->basket_count_error);
    dictionary_pack(release->items, out);
    buffer_put_varint(out, release->itemsets->length);
    for (size_t i = 0; i < release->itemsets->length; i++) {
        itemset_write(&release->itemsets->sets[i], out);
        buffer_put_varint(out, release->itemsets->sets[i].count);
        buffer_put_double(out, release->standard_errors[i]);
    }
}

static void read_itemsets(Release *release, ByteReader *in)
{
    uint32_t itemset_count = byte_reader_read_length(in);
    release->standard_errors = budget_alloc(release->budget, itemset_count, sizeof(float));
    for (uint32_t i = 0; i < itemset_count && release->standard_errors != nullptr; i++) {
        itemset_list_read(release->itemsets, in, dictionary_get_size(release->items),
                          NOISY_MAX_ITEMSET_SIZE);
        if (in->has_failed)
            return;
        release->itemsets->sets[i].count = byte_reader_read_bounded(in, release->basket_count);
        release->standard_errors[i] = (float)byte_reader_read_double(in);
    }
}

Release *release_unpack(const void *bytes, size_t size, GError **error)
{
    ByteReader in = byte_reader_from_bytes(bytes, size);
    g_autoptr(Release) release = release_new();
    release->created_us = (int64_t)byte_reader_read_varint(&in);
    release->rho = byte_reader_read_varint(&in);
    release->is_per_person = byte_reader_read_bounded(&in, 1);
    release->is_case_folded = byte_reader_read_bounded(&in, 1);
    release->floor = byte_reader_read_bounded(&in, INT32_MAX);
    release->basket_count = byte_reader_read_bounded(&in, INT32_MAX);
    release->min_count = byte_reader_read_bounded(&in, UINT32_MAX);
    uint32_t site_count = byte_reader_read_length(&in);
    release->site_names = g_new0(char *, (size_t)site_count + 1);
    for (uint32_t i = 0; i < site_count; i++)
        release->site_names[i] = g_strdup(byte_reader_read_string(&in));
    release->delta = byte_reader_read_double(&in);
    release->basket_count_error = (float)byte_reader_read_double(&in);
    release->items = dictionary_unpack(&in, release->budget);
    if (release->items == nullptr)
        byte_reader_set_failed(&in);
    else
        read_itemsets(release, &in);
    return budget_check(release->budget, error) &&
                   byte_reader_check_complete(&in, error, ERROR_BAD_DATA, "stored release") &&
                   release_build_index(release, error)
               ? g_steal_pointer(&release)
               : nullptr;
}

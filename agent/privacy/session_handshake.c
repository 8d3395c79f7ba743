#include "agent/privacy/session_handshake.h"

#include "common/base/error.h"
#include "common/protocol/steps.h"

typedef struct {
    Digest nonce, member_list_digest, catalog_digest;
} HandshakeMessage;

static_assert(sizeof(HandshakeMessage) == STEP_HANDSHAKE_BYTES);

void session_handshake_write(const AggregationGroup *group, const Digest *nonce, Buffer *reply)
{
    HandshakeMessage message = {*nonce, group->member_list_digest, group->catalog_digest};
    buffer_put_varint(reply, group->max_masked_bytes);
    buffer_put_string(reply, group->members[group->self_index].pinned_key.site);
    buffer_append(reply, &message, sizeof message);
}

static bool digests_differ(const Digest *a, const Digest *b)
{
    return memcmp(a, b, sizeof *a) != 0;
}

static bool check_member_message(const AggregationGroup *group, const Digest *nonce,
                                 ByteReader *step, bool *is_member_seen, GError **error)
{
    const char *site = byte_reader_read_string(step);
    const HandshakeMessage *message =
        (const HandshakeMessage *)byte_reader_read_bytes(step, sizeof *message);
    if (message == nullptr)
        return byte_reader_check_complete(step, error, ERROR_PROTOCOL,
                                          "handshake in STEP_AGREE_KEYS");
    uint32_t member_index = 0;
    while (member_index < group->n_members &&
           strcmp(group->members[member_index].pinned_key.site, site) != 0)
        member_index++;
    if (member_index == group->n_members ||
        digests_differ(&message->member_list_digest, &group->member_list_digest))
        return error_set(error, ERROR_BAD_CONFIG,
                         "the member list differs from that of site %s; configure the same member "
                         "lines at every site",
                         site);
    if (digests_differ(&message->catalog_digest, &group->catalog_digest))
        return error_set(error, ERROR_BAD_CONFIG,
                         "the item catalogue differs from that of site %s; configure the same "
                         "items and the same fold-case at every site",
                         site);
    if (is_member_seen[member_index] ||
        (member_index == group->self_index && digests_differ(&message->nonce, nonce)))
        return error_set(
            error, ERROR_FORBIDDEN,
            "the handshake message of site %s is a duplicate or belongs to another job", site);
    is_member_seen[member_index] = true;
    return true;
}

bool session_handshake_verify_members(const AggregationGroup *group, const Digest *nonce,
                                      ByteReader *step, GError **error)
{
    g_autofree bool *is_member_seen = g_new0(bool, group->n_members);
    while (byte_reader_get_remaining(step) > 0) {
        if (!check_member_message(group, nonce, step, is_member_seen, error))
            return false;
    }
    for (uint32_t i = 0; i < group->n_members; i++) {
        if (!is_member_seen[i])
            return error_set(error, ERROR_FORBIDDEN,
                             "the job omits site %s, but all sites of a private dataset must "
                             "participate; list it in the proxy's [dataset] section",
                             group->members[i].pinned_key.site);
    }
    return true;
}

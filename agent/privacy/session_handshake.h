/*
 * agent/privacy/session_handshake.h: the handshake by which the sites of a job verify that they
 * share the same member list and catalog.
 */
#pragma once

#include "agent/privacy/aggregation_group.h"

/* Writes the reply to STEP_HANDSHAKE. */
void session_handshake_write(const AggregationGroup *group, const Digest *nonce, Buffer *reply);

/*
 * Validates the remaining fields of the STEP_AGREE_KEYS in `step`. The fields must contain exactly
 * one handshake message from each member, each with this site's member list and catalog digests,
 * and this site's message must contain `nonce`.
 */
bool session_handshake_verify_members(const AggregationGroup *group, const Digest *nonce,
                                      ByteReader *step, GError **error);

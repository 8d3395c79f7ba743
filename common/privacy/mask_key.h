/*
 * common/privacy/mask_key.h: a site's X25519 key, and the configuration line with which other sites
 * pin the public key.
 */
#pragma once

#include <glib.h>

#include "common/crypto/digest.h"

enum { MASK_KEY_BYTES = 32 };

/*
 * The minimum number of sites in a private dataset. With only two sites, each site could subtract
 * its own counts from the totals to obtain the other site's counts.
 */
enum { GROUP_MIN_MEMBERS = 3 };

typedef struct evp_pkey_st MaskKey;

typedef struct {
    char *site;
    uint8_t key[MASK_KEY_BYTES];
} PinnedKey;

/* Reads the private key at `path`. Fails if other users can read the file. */
MaskKey *mask_key_read(const char *path, GError **error);
void mask_key_free(MaskKey *key);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MaskKey, mask_key_free)

/*
 * Generates a key at `path` if none exists. Returns the line "SITE PUBLIC-KEY", to be freed with
 * g_free().
 */
char *mask_key_create_if_missing(const char *path, const char *site, GError **error);

/* Parses a "SITE PUBLIC-KEY" line. The caller frees `pinned_key->site`. */
bool mask_key_parse(const char *line, PinnedKey *pinned_key, GError **error);

bool mask_key_matches(const MaskKey *key, const PinnedKey *pinned_key);

/* Derives the Diffie-Hellman shared secret of `key` and `peer_key`. */
bool mask_key_derive_secret(MaskKey *key, const PinnedKey *peer_key, Digest *secret,
                            GError **error);

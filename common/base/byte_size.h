/* common/base/byte_size.h: parsing of byte sizes with unit suffixes. */
#pragma once

#include <stdint.h>

/*
 * Parses a size such as "4096", "512M", "8GB" or "1TiB". All units are powers of 1024. Rejects
 * zero.
 */
bool byte_size_parse(const char *text, uint64_t *bytes);

/*
 * common/soap/utf16_reader.h: transcodes a UTF-16 message body to UTF-8 as it arrives.
 *
 * XML 1.0 and the WS-I Basic Profile require receivers to accept UTF-16, which gSOAP rejects.
 */
#pragma once

#include "common/soap/soap_types.h"

typedef struct Utf16Reader Utf16Reader;

/*
 * Returns whether the body whose HTTP header `soap` has just parsed is in UTF-16. Consumes no
 * input.
 */
bool utf16_reader_detect(struct soap *soap);

/*
 * Creates a reader that takes control of the buffered input, the chunked decoding and the `frecv`
 * callback of `soap`. The caller must then set `frecv` to a callback that calls
 * utf16_reader_read(). Returns nullptr if allocation fails.
 */
[[nodiscard]] Utf16Reader *utf16_reader_new(struct soap *soap);
void utf16_reader_free(Utf16Reader *reader);

/*
 * Reads up to `capacity` bytes of UTF-8 into `bytes`. Returns the byte count, or 0 at the end of
 * input or at an unpaired surrogate.
 */
size_t utf16_reader_read(Utf16Reader *reader, char *bytes, size_t capacity);

/* Consumes the remaining chunks of a chunked body. */
void utf16_reader_finish(Utf16Reader *reader);

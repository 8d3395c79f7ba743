/* common/knowledge/reply.h: the reply to a knowledge base request. */
#pragma once

#include "common/storage/page_index.h"
#include "xml/container.h"

/*
 * The reply to a knowledge base request. Exactly one of content.result, content.table and
 * `document` is set.
 */
typedef struct {
    ContainerContent content; /* A query result or a table. */
    Buffer document;          /* An XML container document. */
    /*
     * For a VERB_SHOW request with a page range, the position of content.result in the saved
     * result. `page.result` is unused.
     */
    ResultPage page;
    /* For VERB_SHOW, the version's name as PATH@NUMBER, and its id, which is never reused. */
    char *version_name;
    int64_t version_id;
} Reply;

void reply_clear(Reply *reply);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reply, reply_clear)

/*
 * reply_pack() serializes a reply for transfer between fedmine programs, and reply_unpack()
 * deserializes it. Both functions may take ownership of their input buffer.
 */
bool reply_pack(Reply *reply, Buffer *out, GError **error);
bool reply_unpack(Buffer *packed, Reply *reply, GError **error);

#include "common/knowledge/reply.h"

#include "common/base/error.h"
#include "common/query/result_codec.h"

/*
 * The type tag is the last byte of a serialized reply, so that the tag can be appended without
 * moving the document.
 */
enum { REPLY_TAG_RESULT, REPLY_TAG_TABLE, REPLY_TAG_DOCUMENT };

void reply_clear(Reply *reply)
{
    content_clear(&reply->content);
    buffer_clear(&reply->document);
    g_clear_pointer(&reply->version_name, g_free);
}

static void move_buffer(Buffer *source, Buffer *destination)
{
    *destination = *source;
    *source = (Buffer){.budget = source->budget};
}

bool reply_pack(Reply *reply, Buffer *out, GError **error)
{
    const ContainerContent *content = &reply->content;
    if (content->result != nullptr && !result_pack(content->result, out, error))
        return false;
    if (content->table != nullptr)
        data_table_pack(content->table, out);
    else if (content->result == nullptr)
        move_buffer(&reply->document, out);
    buffer_put_varint(out, content->result != nullptr  ? REPLY_TAG_RESULT
                           : content->table != nullptr ? REPLY_TAG_TABLE
                                                       : REPLY_TAG_DOCUMENT);
    return budget_check(out->budget, error);
}

bool reply_unpack(Buffer *packed, Reply *reply, GError **error)
{
    if (packed->size == 0)
        return error_set(error, ERROR_PROTOCOL, "the proxy's reply is empty");
    uint8_t type_tag = packed->data[--packed->size];
    ByteReader in = byte_reader_from_bytes(packed->data, packed->size);
    if (type_tag == REPLY_TAG_RESULT)
        reply->content.result = result_unpack(packed->data, packed->size, packed->budget, error);
    else if (type_tag == REPLY_TAG_TABLE)
        reply->content.table = data_table_unpack(&in, packed->budget, error);
    else
        move_buffer(packed, &reply->document);
    return type_tag > REPLY_TAG_TABLE || reply->content.result != nullptr ||
           reply->content.table != nullptr;
}

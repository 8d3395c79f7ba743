/* xml/transaction_sink.h: the types that both readers of transaction XML share. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "xml/tag.h"

/*
 * The local names of the transaction and item elements, matched case-insensitively. nullptr selects
 * the default name, "transaction" or "item".
 */
typedef struct {
    const char *transaction;
    const char *item;
    /* The attribute that contains an item's name, or nullptr to use the item element's text. */
    const char *item_attribute;
} TransactionNames;

typedef struct {
    bool (*on_item)(void *context, const char *text, size_t length, GError **error);
    /* Called at the end of a transaction. */
    bool (*on_transaction_end)(void *context, GError **error);
    void *context;
    /* Set by the reader to the number of unrecognized leaf elements that it skipped. */
    uint64_t n_other_elements;
    /* Optional. Receives the start tag of a transaction that has an attribute besides "id". */
    bool (*on_attributes)(void *context, const Tag *tag, GError **error);
} TransactionSink;

/* common/soap/fault.h: sends an error as a SOAP 1.1 or 1.2 fault with its HTTP status. */
#pragma once

#include "common/soap/channel.h"

/* The properties of a request that determine the format and HTTP status of the SOAP fault. */
typedef struct {
    /* The HTTP status if the request was rejected at the HTTP level; otherwise 0. */
    int http_status;
    const char *http_header;   /* An additional response header line, or nullptr. */
    const char *security_code; /* A WS-Security fault code, or nullptr. */
    bool is_put;
    /* Whether the request contains data to store, which makes ERROR_BAD_DATA a Sender fault. */
    bool has_data_payload;
    /*
     * Whether the request is from a browser, where a Basic challenge would open a password dialog.
     */
    bool is_from_browser;
} FaultContext;

/*
 * Sends `error` as a SOAP fault, and returns whether the fault was sent. Must be called before the
 * gSOAP error of `channel` is reset.
 */
bool fault_send(Channel *channel, const FaultContext *context, const GError *error);

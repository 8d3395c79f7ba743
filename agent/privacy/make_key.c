#include "agent/privacy/make_key.h"

#include <stdio.h>
#include <string.h>

#include "common/base/error.h"
#include "common/base/item.h"
#include "common/privacy/mask_key.h"

static bool is_valid_site_name(const char *text)
{
    g_autofree char *normalized = item_normalize(text, strlen(text), false, nullptr);
    return g_strcmp0(normalized, text) == 0 && *text != '\0' && strchr("-\"", *text) == nullptr &&
           strpbrk(text, "\r\n") == nullptr;
}

static bool run_generate_key(const Invocation *invocation, GError **error)
{
    const char *site = invocation->operands[0];
    if (!is_valid_site_name(site))
        return error_set(error, ERROR_BAD_REQUEST, "SITE must be the site's name at the proxy");
    g_autofree char *line = mask_key_create_if_missing(invocation->operands[1], site, error);
    if (line != nullptr)
        printf("member = %s\n", line);
    return line != nullptr;
}

const Command generate_key_command = {
    .name = "make-key",
    .summary = "Print the site's member line for [private], generating its key if there is none",
    .usage = "SITE FILE",
    .examples = "  fedmine-agent make-key north north/mask.key\n",
    .min_operands = 2,
    .max_operands = 2,
    .invoke = run_generate_key,
    .directory_operand_number = 2,
};

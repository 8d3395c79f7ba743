#include "common/base/byte_size.h"

#include <glib.h>
#include <string.h>

bool byte_size_parse(const char *text, uint64_t *bytes)
{
    static const char units[] = "KMGT";
    g_autofree char *digits = g_strndup(text, strspn(text, "0123456789"));
    const char *suffix = text + strlen(digits);
    const char *unit = *suffix != '\0' ? strchr(units, g_ascii_toupper(*suffix)) : nullptr;
    unsigned shift = unit != nullptr ? 10 * (unsigned)(unit - units + 1) : 0;
    if (!g_strv_contains((const char *[]){"", "B", "iB", nullptr}, suffix + (unit != nullptr)) ||
        !g_ascii_string_to_unsigned(digits, 10, 1, INT64_MAX >> shift, bytes, nullptr))
        return false;
    *bytes <<= shift;
    return true;
}

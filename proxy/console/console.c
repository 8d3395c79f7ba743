#include "proxy/console/console.h"

#include "proxy/console/option_module.h"

/* The build generates an entry with the URL path and an #embed for each file. */
static const struct {
    const char *path;
    const unsigned char *text;
} embedded_files[] = {
#include "console_files.inc"
};

static const char *get_content_type(const char *path)
{
    if (g_str_has_suffix(path, ".js"))
        return "text/javascript; charset=utf-8";
    if (g_str_has_suffix(path, ".css"))
        return "text/css; charset=utf-8";
    return g_str_has_suffix(path, ".svg") ? "image/svg+xml" : "text/html; charset=utf-8";
}

bool console_get_page([[maybe_unused]] void *context, const char *path, Page *page)
{
    const char *file_path = *path == '\0' ? "console/index.html" : path;
    const char *text =
        g_str_equal(path, "console/query/option-table.js") ? option_module_get_text() : nullptr;
    for (size_t i = 0; text == nullptr && i < G_N_ELEMENTS(embedded_files); i++) {
        if (strcmp(embedded_files[i].path, file_path) == 0)
            text = (const char *)embedded_files[i].text;
    }
    if (text != nullptr)
        *page = (Page){get_content_type(file_path), text, strlen(text)};
    return text != nullptr;
}

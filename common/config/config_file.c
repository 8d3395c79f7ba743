#include "common/config/config_file.h"

#include <errno.h>
#include <ini.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/error.h"

enum { MAX_LINE_BYTES = 1 << 16 };

typedef struct {
    ConfigFile *file;
    FILE *stream;
    ConfigSection *section;
    unsigned line;
    const char *error_message;
} ConfigParser;

static void entry_free(void *pointer)
{
    ConfigEntry *entry = pointer;
    g_free(entry->key);
    g_free(entry->value);
    g_free(entry);
}

static void section_free(void *pointer)
{
    ConfigSection *section = pointer;
    g_free(section->kind);
    g_free(section->name);
    g_ptr_array_unref(section->entries);
    g_string_free(section->text, TRUE);
    g_free(section);
}

ConfigFile *config_file_new(const char *path)
{
    ConfigFile *file = g_new0(ConfigFile, 1);
    file->path = g_canonicalize_filename(path, nullptr);
    file->preamble = g_string_new(nullptr);
    file->sections = g_ptr_array_new_with_free_func(section_free);
    return file;
}

void config_file_free(ConfigFile *file)
{
    if (file == nullptr)
        return;
    g_ptr_array_unref(file->sections);
    g_string_free(file->preamble, TRUE);
    g_free(file->path);
    g_free(file);
}

static ConfigSection *append_section(ConfigFile *file, const char *kind, const char *name,
                                     unsigned line)
{
    ConfigSection *section = g_new0(ConfigSection, 1);
    *section = (ConfigSection){.path = file->path,
                               .kind = g_strdup(kind),
                               .name = g_strdup(name),
                               .line = line,
                               .entries = g_ptr_array_new_with_free_func(entry_free),
                               .text = g_string_new(nullptr)};
    g_ptr_array_add(file->sections, section);
    return section;
}

static void append_entry(ConfigSection *section, const char *key, const char *value, unsigned line)
{
    ConfigEntry *entry = g_new0(ConfigEntry, 1);
    *entry = (ConfigEntry){g_strdup(key), g_strdup(value), line};
    g_ptr_array_add(section->entries, entry);
}

static char *unquote_value(const char *text)
{
    if (!g_regex_match_simple("^\"([^\"\\\\]++|\\\\.)*+\"$", text, G_REGEX_RAW, 0))
        return g_strdup(text);
    g_autofree char *content = g_strndup(text + 1, strlen(text) - 2);
    return g_strcompress(content);
}

static char *quote_value(const char *text)
{
    if (!g_regex_match_simple("^$|^[\" ]| $|[\\x01-\\x1f]", text, G_REGEX_RAW, 0))
        return g_strdup(text);
    g_autofree char *escaped_text = g_strescape(text, nullptr);
    return g_strconcat("\"", escaped_text, "\"", nullptr);
}

/*
 * Parses the section header `line`. inih is bypassed, because it truncates long headers and never
 * reports an empty section.
 */
static void parse_section_header(ConfigParser *parser, const char *line)
{
    const char *end = strrchr(line, ']');
    if (end == nullptr)
        return;
    g_autofree char *header = g_strstrip(g_strndup(line + 1, (size_t)(end - line) - 1));
    char *space = strchr(header, ' ');
    g_autofree char *name = space != nullptr ? unquote_value(g_strchug(space + 1)) : nullptr;
    if (space != nullptr)
        *space = '\0';
    if (config_file_find(parser->file, header, name) != nullptr)
        parser->error_message = "duplicate section";
    parser->section = append_section(parser->file, header, name, parser->line);
}

/*
 * Reads a line like fgets(), but also accepts a CR without LF as the line terminator. Returns the
 * line's length.
 */
static size_t read_raw_line(char *line, size_t size, FILE *stream)
{
    size_t length = 0;
    for (int byte = 0; byte != '\n' && length + 1 < size && (byte = getc(stream)) != EOF;) {
        if (byte == '\r' && ungetc(getc(stream), stream) != '\n')
            byte = '\n';
        line[length++] = (char)byte;
    }
    line[length] = '\0';
    return length;
}

static char *read_line(char *line, int size, void *context)
{
    ConfigParser *parser = context;
    size_t length =
        parser->error_message == nullptr ? read_raw_line(line, (size_t)size, parser->stream) : 0;
    if (length == 0)
        return nullptr;
    parser->line++;
    if (strlen(line) < length) {
        parser->error_message =
            "the line contains a NUL byte, which suggests UTF-16; save the file as UTF-8";
        return nullptr;
    }
    if (length == (size_t)size - 1)
        parser->error_message = "the line exceeds the limit of 64 KiB";
    const char *start = g_str_has_prefix(line, "\xEF\xBB\xBF") ? line + 3 : line;
    start += strspn(start, " \t");
    if (*start == '[')
        parse_section_header(parser, start);
    g_string_append(parser->section != nullptr ? parser->section->text : parser->file->preamble,
                    line);
    return line;
}

static int read_entry(void *context, [[maybe_unused]] const char *header, const char *key,
                      const char *value)
{
    ConfigParser *parser = context;
    g_autofree char *unquoted_value = unquote_value(value);
    if (parser->section != nullptr)
        append_entry(parser->section, key, unquoted_value, parser->line);
    else
        parser->error_message = "a setting precedes the first [section] header";
    return 1;
}

ConfigFile *config_file_read(const char *path, GError **error)
{
    g_autoptr(ConfigFile) file = config_file_new(path);
    ConfigParser parser = {.file = file, .stream = fopen(path, "re")};
    if (parser.stream == nullptr) {
        error_set(error, ERROR_BAD_CONFIG, "cannot read %s: %s", path, g_strerror(errno));
        return nullptr;
    }
    /*
     * Inline comments and continuation lines are disabled: SQL may contain a semicolon, and
     * settings may be indented.
     */
    ini_allow_inline_comments = ini_allow_multiline = ini_use_stack = ini_allow_realloc = false;
    ini_initial_alloc = ini_max_line = MAX_LINE_BYTES;
    int error_line = ini_parse_stream(read_line, &parser, read_entry, &parser);
    if (ferror(parser.stream))
        parser.error_message = g_strerror(errno);
    (void)fclose(parser.stream);
    if (error_line == 0 && parser.error_message == nullptr)
        return g_steal_pointer(&file);
    error_set(error, ERROR_BAD_CONFIG, "%s",
              error_line != 0 ? "expected [section] or name = value" : parser.error_message);
    config_add_line_context(path, error_line != 0 ? (unsigned)error_line : parser.line, error);
    return nullptr;
}

bool config_save_private_file(const char *path, const char *text, GError **error)
{
    g_autoptr(GError) cause = nullptr;
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, &cause) ||
           error_set(error, ERROR_IO, "%s", cause->message);
}

bool config_file_save(const ConfigFile *file, GError **error)
{
    g_autoptr(GString) text = g_string_new(file->preamble->str);
    for (guint i = 0; i < file->sections->len; i++) {
        const ConfigSection *section = file->sections->pdata[i];
        while (text->len > 0 && !g_str_has_suffix(text->str, "\n\n"))
            g_string_append_c(text, '\n');
        g_string_append(text, section->text->str);
    }
    return config_save_private_file(file->path, text->str, error);
}

bool config_check_file_permissions(const char *path, GError **error)
{
    struct stat file_stat;
    if (stat(path, &file_stat) != 0)
        return error_set(error, ERROR_BAD_CONFIG, "cannot read %s: %s", path, g_strerror(errno));
    return (file_stat.st_mode & (S_IRWXG | S_IRWXO)) == 0 ||
           error_set(error, ERROR_BAD_CONFIG,
                     "%s is accessible to other users; run chmod 600 on it", path);
}

ConfigSection *config_file_find(const ConfigFile *file, const char *kind, const char *name)
{
    for (guint i = 0; i < file->sections->len; i++) {
        ConfigSection *section = file->sections->pdata[i];
        if (strcmp(section->kind, kind) == 0 && g_strcmp0(section->name, name) == 0)
            return section;
    }
    return nullptr;
}

bool config_file_remove(ConfigFile *file, const char *kind, const char *name)
{
    return g_ptr_array_remove(file->sections, config_file_find(file, kind, name));
}

ConfigSection *config_file_add(ConfigFile *file, const char *kind, const char *name)
{
    config_file_remove(file, kind, name);
    ConfigSection *section = append_section(file, kind, name, 0);
    g_autofree char *quoted_text = name != nullptr ? quote_value(name) : g_strdup("");
    g_string_printf(section->text, "[%s%s%s]\n", kind, name != nullptr ? " " : "", quoted_text);
    return section;
}

void config_section_add(ConfigSection *section, const char *key, const char *value)
{
    g_autofree char *quoted_text = quote_value(value);
    g_string_append_printf(section->text, "%s = %s\n", key, quoted_text);
    append_entry(section, key, value, 0);
}

void config_file_set(ConfigFile *file, const char *kind, const char *key, const char *value)
{
    ConfigSection *section = config_file_find(file, kind, nullptr);
    if (section == nullptr)
        section = config_file_add(file, kind, nullptr);
    for (guint i = section->entries->len; i-- > 0;) {
        if (strcmp(((const ConfigEntry *)section->entries->pdata[i])->key, key) == 0)
            g_ptr_array_remove_index(section->entries, i);
    }
    g_autofree char *pattern = g_strconcat("^[ \t]*", key, "[ \t]*[=:].*\n?", nullptr);
    g_autoptr(GRegex) key_regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, nullptr);
    g_autofree char *remaining_text =
        g_regex_replace_literal(key_regex, section->text->str, -1, 0, "", 0, nullptr);
    g_string_printf(section->text, "%s\n", g_strchomp(remaining_text));
    config_section_add(section, key, value);
}

const char *config_section_get(const ConfigSection *section, const char *key)
{
    for (guint i = 0; i < section->entries->len; i++) {
        const ConfigEntry *entry = section->entries->pdata[i];
        if (strcmp(entry->key, key) == 0)
            return entry->value;
    }
    return nullptr;
}

char *config_section_resolve_path(const ConfigSection *section, const char *value)
{
    g_autofree char *directory = g_path_get_dirname(section->path);
    return g_canonicalize_filename(value, g_path_is_absolute(value) ? nullptr : directory);
}

bool config_add_line_context(const char *path, unsigned line, GError **error)
{
    if (error == nullptr)
        return false;
    g_autoptr(GError) cause = g_steal_pointer(error);
    if (line == 0)
        return error_set(error, ERROR_BAD_CONFIG, "%s: %s", path, cause->message);
    return error_set(error, ERROR_BAD_CONFIG, "%s:%u: %s", path, line, cause->message);
}

#include "common/sources/graph_mapping/mapping_reader.h"

#include "common/base/error.h"
#include "common/config/settings.h"
#include "common/sources/graph_mapping/formula_parser.h"
#include "common/sources/graph_mapping/scanner.h"

static const SectionKind sections[] = {
    {"database", true, nullptr}, {"class", true, nullptr},       {"measures", false, nullptr},
    {"graphs", false, nullptr},  {"categories", false, nullptr}, {0},
};

/* Class kind names, in the order of ClassKind. */
static const char *const kinds[] = {"master", "transactional", "relation", "ignored"};

static const char *const class_settings[] = {"database", "schema", "table", "sql",  "kind",
                                             "key",      "label",  "group", "link", "business-key",
                                             "same-as",  "hidden", nullptr};

typedef bool (*EntryReader)(Mapping *mapping, MappingClass *class, const ConfigEntry *entry,
                            GError **error);

static const ConfigEntry *find_entry(const ConfigSection *section, const char *key)
{
    for (guint i = 0; i < section->entries->len; i++) {
        const ConfigEntry *entry = section->entries->pdata[i];
        if (strcmp(entry->key, key) == 0)
            return entry;
    }
    return nullptr;
}

/*
 * Calls `read_entry` for each entry of `section` named `key`, or for every entry if `key` is
 * nullptr. `section` may be nullptr.
 */
static bool read_entries(Mapping *mapping, const ConfigSection *section, MappingClass *class,
                         const char *key, EntryReader read_entry, GError **error)
{
    for (guint i = 0; section != nullptr && i < section->entries->len; i++) {
        const ConfigEntry *entry = section->entries->pdata[i];
        if (key != nullptr && strcmp(entry->key, key) != 0)
            continue;
        bool is_repeatable = class != nullptr &&
                             (g_str_equal(entry->key, "link") || g_str_equal(entry->key, "group"));
        if (!is_repeatable && find_entry(section, entry->key) != entry)
            error_set(error, ERROR_BAD_CONFIG, "%s is set twice", entry->key);
        else if (!g_utf8_validate(entry->key, -1, nullptr) ||
                 !g_utf8_validate(entry->value, -1, nullptr))
            error_set(error, ERROR_BAD_CONFIG, "the line is not UTF-8; save the file as UTF-8");
        else if (read_entry(mapping, class, entry, error))
            continue;
        return config_add_line_context(mapping->file->path, entry->line, error);
    }
    return true;
}

static bool read_setting(Mapping *mapping, MappingClass *class, const char *key,
                         EntryReader read_entry, GError **error)
{
    return read_entries(mapping, class->section, class, key, read_entry, error);
}

static bool check_entry([[maybe_unused]] Mapping *mapping, [[maybe_unused]] MappingClass *class,
                        const ConfigEntry *entry, GError **error)
{
    if (!g_strv_contains(class_settings, entry->key))
        return error_set(error, ERROR_BAD_CONFIG, "unknown setting in [class]: \"%s\"", entry->key);
    return *entry->value != '\0' ||
           error_set(error, ERROR_BAD_CONFIG, "%s requires a value", entry->key);
}

static bool report_invalid_kind(const MappingClass *class, GError **error)
{
    return error_set(error, ERROR_BAD_CONFIG,
                     "mark %s with kind = master, transactional, relation or ignored", class->name);
}

static bool read_kind([[maybe_unused]] Mapping *mapping, MappingClass *class,
                      const ConfigEntry *entry, GError **error)
{
    for (class->kind = 0; class->kind < G_N_ELEMENTS(kinds); class->kind++) {
        if (g_ascii_strcasecmp(entry->value, kinds[class->kind]) == 0)
            return true;
    }
    return report_invalid_kind(class, error);
}

static bool read_database(Mapping *mapping, MappingClass *class, const ConfigEntry *entry,
                          GError **error)
{
    guint index = 0;
    if (!g_ptr_array_find(mapping->databases,
                          config_file_find(mapping->file, "database", entry->value), &index))
        return error_set(error, ERROR_BAD_CONFIG, "[database %s] not found", entry->value);
    class->database_index = index;
    return true;
}

static bool read_hidden_setting([[maybe_unused]] Mapping *mapping, MappingClass *class,
                                const ConfigEntry *entry, GError **error)
{
    class->is_hidden = g_str_equal(entry->value, "true");
    return class->is_hidden || g_str_equal(entry->value, "false") ||
           error_set(error, ERROR_BAD_CONFIG, "hidden must be true or false");
}

static bool read_row_source(const Mapping *mapping, MappingClass *class, GError **error)
{
    const ConfigSection *section = class->section;
    const ConfigEntry *table = find_entry(section, "table");
    const ConfigEntry *sql = find_entry(section, "sql");
    class->schema = config_section_get(section, "schema");
    class->table = table != nullptr ? table->value : class->name;
    class->sql = sql != nullptr ? sql->value : nullptr;
    class->source_line = sql != nullptr     ? sql->line
                         : table != nullptr ? table->line
                                            : section->line;
    if (find_entry(section, "kind") == nullptr)
        report_invalid_kind(class, error);
    else if (sql != nullptr && (table != nullptr || class->schema != nullptr))
        error_set(error, ERROR_BAD_CONFIG, "set either table or sql for %s, not both", class->name);
    else if (mapping->databases->len != 1 && find_entry(section, "database") == nullptr)
        error_set(error, ERROR_BAD_CONFIG,
                  "specify which [database] contains %s, with database = NAME", class->name);
    else
        return true;
    return config_add_line_context(section->path, section->line, error);
}

static ClassKey *read_columns(Mapping *mapping, MappingClass *class, Scanner *scanner,
                              unsigned line, GError **error)
{
    g_autoptr(GArray) columns = g_array_new(false, false, sizeof(size_t));
    do {
        g_autofree char *name = scanner_read_name(scanner, error);
        if (name == nullptr)
            return nullptr;
        size_t column = mapping_intern_column(class, name, line);
        g_array_append_val(columns, column);
    } while (scanner_accept(scanner, ","));
    return mapping_intern_key(mapping, class, g_steal_pointer(&columns), line);
}

static ClassKey *parse_key_entry(Mapping *mapping, MappingClass *class, const ConfigEntry *entry,
                                 GError **error)
{
    Scanner scanner = {entry->value};
    ClassKey *key = read_columns(mapping, class, &scanner, entry->line, error);
    return key != nullptr && scanner_expect_end(&scanner, error) ? key : nullptr;
}

static bool read_key(Mapping *mapping, MappingClass *class, const ConfigEntry *entry,
                     GError **error)
{
    return parse_key_entry(mapping, class, entry, error) != nullptr;
}

static bool read_business_key(Mapping *mapping, MappingClass *class, const ConfigEntry *entry,
                              GError **error)
{
    if (class->kind != CLASS_MASTER_DATA)
        return error_set(error, ERROR_BAD_CONFIG,
                         "business-key applies only to classes with kind = master");
    class->business_key = parse_key_entry(mapping, class, entry, error);
    return class->business_key != nullptr;
}

static void clear_part(void *part)
{
    g_free(((LabelPart *)part)->text);
}

static GArray *add_label_level(MappingClass *class)
{
    GArray *parts = g_array_new(false, false, sizeof(LabelPart));
    g_array_set_clear_func(parts, clear_part);
    g_ptr_array_add(class->label_levels, parts);
    return parts;
}

static bool read_label_level([[maybe_unused]] Mapping *mapping, MappingClass *class,
                             const ConfigEntry *entry, GError **error)
{
    if (class->kind == CLASS_RELATION && g_str_equal(entry->key, "group"))
        return error_set(error, ERROR_BAD_CONFIG,
                         "group applies only to vertices; mark %s as transactional", class->name);
    GArray *parts = add_label_level(class);
    for (const char *cursor = entry->value; *cursor != '\0';) {
        const char *opening_brace = strchrnul(cursor, '{');
        const char *closing_brace = strchrnul(opening_brace, '}');
        if (*opening_brace != '\0' && *closing_brace == '\0')
            return error_set(error, ERROR_BAD_CONFIG, "expected } after the column's name");
        LabelPart part = {g_strndup(cursor, (size_t)(opening_brace - cursor)), NO_COLUMN};
        if (*opening_brace != '\0') {
            g_autofree char *name =
                g_strndup(opening_brace + 1, (size_t)(closing_brace - opening_brace) - 1);
            part.column = mapping_intern_column(class, name, entry->line);
        }
        g_array_append_val(parts, part);
        cursor = closing_brace + (*closing_brace != '\0');
    }
    return true;
}

/* Reads the settings of `class` that do not depend on other classes. */
static bool read_class(Mapping *mapping, MappingClass *class, GError **error)
{
    if (!read_setting(mapping, class, nullptr, check_entry, error) ||
        !read_setting(mapping, class, "kind", read_kind, error))
        return false;
    if (class->kind == CLASS_IGNORED)
        return true;
    if (find_entry(class->section, "label") == nullptr)
        g_array_append_vals(add_label_level(class), &(LabelPart){g_strdup(class->name), NO_COLUMN},
                            1);
    return read_row_source(mapping, class, error) &&
           read_setting(mapping, class, "database", read_database, error) &&
           read_setting(mapping, class, "hidden", read_hidden_setting, error) &&
           read_setting(mapping, class, "key", read_key, error) &&
           read_setting(mapping, class, "business-key", read_business_key, error) &&
           read_setting(mapping, class, "label", read_label_level, error) &&
           read_setting(mapping, class, "group", read_label_level, error);
}

static bool read_same_as_setting(Mapping *mapping, MappingClass *class, const ConfigEntry *entry,
                                 GError **error)
{
    const MappingClass *original_class = mapping_find_class(mapping, entry->value, error);
    if (original_class == nullptr)
        return false;
    if (class->business_key == nullptr || original_class->business_key == nullptr)
        return error_set(error, ERROR_BAD_CONFIG,
                         "same-as requires %s and %s to be master data with a business-key",
                         class->name, original_class->name);
    if (find_entry(original_class->section, "same-as") != nullptr)
        return error_set(error, ERROR_BAD_CONFIG,
                         "%s is itself a copy; set same-as to the original class",
                         original_class->name);
    if (class->business_key->columns->len != original_class->business_key->columns->len)
        return error_set(error, ERROR_BAD_CONFIG,
                         "the business keys of %s and %s differ in their number of columns",
                         class->name, original_class->name);
    class->original_class = original_class;
    class->is_hidden |= original_class->is_hidden;
    return true;
}

static ClassKey *read_target_key(Mapping *mapping, MappingClass *target, Scanner *scanner,
                                 unsigned line, GError **error)
{
    if (scanner_accept(scanner, "(")) {
        ClassKey *key = read_columns(mapping, target, scanner, line, error);
        return key != nullptr && scanner_expect(scanner, ")", error) ? key : nullptr;
    }
    const ConfigEntry *entry = find_entry(target->section, "key");
    if (entry != nullptr)
        return parse_key_entry(mapping, target, entry, error);
    error_set(error, ERROR_BAD_CONFIG, "%s has no key; set one, or link to %s(column)",
              target->name, target->name);
    return nullptr;
}

/* Parses a link: COLUMN, ... -> CLASS [(COLUMN, ...)] [as LABEL] */
static bool read_link(Mapping *mapping, MappingClass *class, const ConfigEntry *entry,
                      GError **error)
{
    Scanner scanner = {entry->value};
    const ClassKey *key = read_columns(mapping, class, &scanner, entry->line, error);
    g_autofree char *name = key != nullptr && scanner_expect(&scanner, "->", error)
                                ? scanner_read_name(&scanner, error)
                                : nullptr;
    MappingClass *target = name != nullptr ? mapping_find_class(mapping, name, error) : nullptr;
    if (target == nullptr || target->kind == CLASS_IGNORED)
        return target != nullptr;
    if (target->kind == CLASS_RELATION)
        return error_set(
            error, ERROR_BAD_CONFIG,
            "a link cannot reference %s, whose rows are edges; mark it as transactional", name);
    ClassKey *target_key = read_target_key(mapping, target, &scanner, entry->line, error);
    if (target_key == nullptr)
        return false;
    if (target_key->columns->len != key->columns->len)
        return error_set(error, ERROR_BAD_CONFIG,
                         "the link has %u columns, but the key of %s has %u", key->columns->len,
                         name, target_key->columns->len);
    g_autofree char *label = scanner_accept(&scanner, "as") ? scanner_read_name(&scanner, error)
                                                            : mapping_format_key(class, key);
    if (label == nullptr || !scanner_expect_end(&scanner, error))
        return false;
    target_key->is_target = true;
    ClassLink link = {class, target, key, target_key, g_steal_pointer(&label), entry->line};
    g_ptr_array_add(mapping->links, g_memdup2(&link, sizeof link));
    class->n_links++;
    return true;
}

static size_t count_entries(const ConfigSection *section, const char *key)
{
    size_t count = 0;
    for (guint i = 0; i < section->entries->len; i++)
        count += g_str_equal(((ConfigEntry *)section->entries->pdata[i])->key, key);
    return count;
}

static bool read_references(Mapping *mapping, MappingClass *class, GError **error)
{
    if (class->kind == CLASS_IGNORED)
        return true;
    class->first_link = mapping->links->len;
    if (!read_setting(mapping, class, "same-as", read_same_as_setting, error) ||
        !read_setting(mapping, class, "link", read_link, error))
        return false;
    if (class->kind != CLASS_RELATION || class->n_links == 2)
        return true;
    /* One of the relation's two links targets an ignored class, so the relation is ignored too. */
    if (count_entries(class->section, "link") == 2) {
        g_ptr_array_set_size(mapping->links, (int)class->first_link);
        class->kind = CLASS_IGNORED;
        class->n_links = 0;
        return true;
    }
    error_set(error, ERROR_BAD_CONFIG, "the relation %s requires two links, and has %zu",
              class->name, class->n_links);
    return config_add_line_context(mapping->file->path, class->section->line, error);
}

static bool read_measure(Mapping *mapping, [[maybe_unused]] MappingClass *class,
                         const ConfigEntry *entry, GError **error)
{
    GraphMeasure measure = {.kind = GRAPH_MEASURE_DERIVED,
                            .name = entry->key,
                            .value = formula_read(mapping, entry, error),
                            .line = entry->line};
    if (measure.value != nullptr)
        g_ptr_array_add(mapping->measures, g_memdup2(&measure, sizeof measure));
    return measure.value != nullptr;
}

static bool read_filter(Mapping *mapping, [[maybe_unused]] MappingClass *class,
                        const ConfigEntry *entry, GError **error)
{
    if (!g_str_equal(entry->key, "keep"))
        return error_set(error, ERROR_BAD_CONFIG, "unknown setting in [graphs]: \"%s\"",
                         entry->key);
    mapping->graph_filter = formula_read(mapping, entry, error);
    return mapping->graph_filter != nullptr;
}

static bool read_category(Mapping *mapping, [[maybe_unused]] MappingClass *class,
                          const ConfigEntry *entry, GError **error)
{
    if (*entry->key == '\0')
        return error_set(error, ERROR_BAD_CONFIG, "a category requires a name");
    CategoryRule rule = {entry->key, formula_read(mapping, entry, error)};
    if (rule.condition != nullptr)
        g_ptr_array_add(mapping->categories, g_memdup2(&rule, sizeof rule));
    return rule.condition != nullptr;
}

static bool read_formulas(Mapping *mapping, const char *kind, EntryReader read_entry,
                          GError **error)
{
    return read_entries(mapping, config_file_find(mapping->file, kind, nullptr), nullptr, nullptr,
                        read_entry, error);
}

static bool read_sections(Mapping *mapping, GError **error)
{
    const ConfigFile *file = mapping->file;
    bool ok = settings_check_sections(file, sections, error);
    for (guint i = 0; ok && i < file->sections->len; i++) {
        ConfigSection *section = file->sections->pdata[i];
        if (g_str_equal(section->kind, "database"))
            g_ptr_array_add(mapping->databases, section);
        if (g_str_equal(section->kind, "class"))
            mapping_add_class(mapping, section);
    }
    bool has_transactions = false;
    for (guint i = 0; ok && i < mapping->classes->len; i++) {
        MappingClass *class = mapping->classes->pdata[i];
        ok = read_class(mapping, class, error);
        has_transactions |= class->kind == CLASS_TRANSACTIONAL;
    }
    if (ok && !has_transactions)
        return error_set(error, ERROR_BAD_CONFIG,
                         "%s: no class has kind = transactional, so the mapping produces no graphs",
                         file->path);
    for (guint i = 0; ok && i < mapping->classes->len; i++)
        ok = read_references(mapping, mapping->classes->pdata[i], error);
    return ok && read_formulas(mapping, "measures", read_measure, error) &&
           read_formulas(mapping, "graphs", read_filter, error) &&
           read_formulas(mapping, "categories", read_category, error);
}

Mapping *mapping_read(const char *path, const char *name, GError **error)
{
    g_autofree char *absolute_path = g_canonicalize_filename(path, nullptr);
    g_autoptr(GError) cause = nullptr;
    ConfigFile *file = config_file_read(absolute_path, &cause);
    g_autoptr(Mapping) mapping = file != nullptr ? mapping_new(file, name) : nullptr;
    if (mapping != nullptr && read_sections(mapping, &cause))
        return g_steal_pointer(&mapping);
    /*
     * The error message may be sent to the proxy, so it must not contain the site's directory
     * paths.
     */
    g_autoptr(GString) message = g_string_new(cause->message);
    g_string_replace(message, absolute_path, name, 0);
    error_set(error, ERROR_BAD_CONFIG, "%s", message->str);
    return nullptr;
}

#include "common/sources/graph_mapping/table_loader.h"

#include <math.h>

#include "common/base/error.h"

typedef struct {
    MappedRows *mapped_rows;
    const MappingClass *class;
    ClassRows *rows;
    const Database *database;
    GString *select_list; /* The quoted column list of the SELECT statement. */
    Buffer text;          /* Scratch buffer for building the text of a key or label path. */
    bool has_varying_labels;
    uint32_t label;      /* The label path id of the most recent row. */
    unsigned error_line; /* The mapping line to report if the query fails. */
} ClassReader;

static Buffer *new_buffers(size_t count, Budget *budget)
{
    Buffer *buffers = g_new0(Buffer, count + 1);
    for (size_t i = 0; i < count; i++)
        buffers[i].budget = budget;
    return buffers;
}

static void free_buffers(Buffer *buffers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_clear(&buffers[i]);
    g_free(buffers);
}

MappedRows *mapped_rows_new(const Mapping *mapping, Budget *budget)
{
    MappedRows rows = {mapping, budget, g_new0(ClassRows, mapping->classes->len),
                       new_buffers(mapping->n_keys, budget),
                       new_buffers(mapping->measures->len, budget)};
    for (guint i = 0; i < mapping->classes->len; i++)
        rows.classes[i] = (ClassRows){0, dictionary_new(budget), {.budget = budget}};
    return g_memdup2(&rows, sizeof rows);
}

void mapped_rows_free(MappedRows *rows)
{
    if (rows == nullptr)
        return;
    for (guint i = 0; i < rows->mapping->classes->len; i++) {
        dictionary_free(rows->classes[i].label_paths);
        buffer_clear(&rows->classes[i].labels);
    }
    g_free(rows->classes);
    free_buffers(rows->keys, rows->mapping->n_keys);
    free_buffers(rows->measures, rows->mapping->measures->len);
    g_free(rows);
}

/*
 * Appends `size` bytes to `buffer`. Unlike buffer_append(), this function is inlined, so the copy
 * size is a compile-time constant.
 */
static inline void append_bytes(Buffer *buffer, const void *value, size_t size)
{
    uint8_t *out = buffer_reserve(buffer, size);
    if (out != nullptr) {
        memcpy(out, value, size);
        buffer->size += size;
    }
}

/*
 * Normalizes 7.0, as formatted by a REAL or DECIMAL column, to 7. A value such as 1.10 is
 * unchanged, because the codes 1.10 and 1.1 are distinct.
 */
static inline Cell strip_zero_fraction(Cell cell)
{
    size_t decimal_point_index = cell.length;
    while (decimal_point_index > 0 && cell.text[decimal_point_index - 1] == '0')
        decimal_point_index--;
    if (decimal_point_index == cell.length || decimal_point_index < 2 ||
        cell.text[--decimal_point_index] != '.')
        return cell;
    for (size_t i = decimal_point_index > 1 && cell.text[0] == '-'; i < decimal_point_index; i++) {
        if (!g_ascii_isdigit(cell.text[i]))
            return cell;
    }
    return (Cell){cell.text, decimal_point_index};
}

static TextKey compute_row_key(const ClassKey *key, Row row, Buffer *text)
{
    text->size = 0;
    for (guint i = 0; i < key->columns->len; i++) {
        Cell cell = strip_zero_fraction(row_get_cell(row, g_array_index(key->columns, size_t, i)));
        if (cell.length == 0)
            return (TextKey){0};
        if (key->columns->len == 1)
            return text_key_from_text(cell.text, cell.length);
        buffer_put_varint(text, cell.length);
        append_bytes(text, cell.text, cell.length);
    }
    return text->size > 0 ? text_key_from_text((const char *)text->data, text->size) : (TextKey){0};
}

/*
 * Appends one label level to `text`. Returns false if the level has columns and all of them are
 * empty.
 */
static bool append_label_level(const GArray *parts, Row row, Buffer *text)
{
    bool has_columns = false;
    bool has_values = false;
    for (guint i = 0; i < parts->len; i++) {
        const LabelPart *part = &g_array_index(parts, LabelPart, i);
        Cell cell = row_get_cell(row, part->column);
        /* A NUL in a value would be mistaken for the level separator. */
        const char *end = memchr(cell.text, '\0', cell.length);
        append_bytes(text, part->text, strlen(part->text));
        append_bytes(text, cell.text, end != nullptr ? (size_t)(end - cell.text) : cell.length);
        if (end != nullptr)
            /* Like NUL, the byte 0x01 is invalid in a label, so validation rejects the value. */
            append_bytes(text, "\x01", 1);
        has_columns |= part->column != NO_COLUMN;
        has_values |= cell.length > 0;
    }
    return has_values || !has_columns;
}

/*
 * Returns the label path id of `row`. A level that is empty or equal to the previous level is
 * skipped.
 */
static uint32_t intern_label_path(ClassReader *reader, Row row)
{
    Buffer *text = &reader->text;
    size_t previous_level_start = 0;
    text->size = 0;
    for (guint i = 0; i < reader->class->label_levels->len; i++) {
        size_t start = text->size;
        bool is_nonempty = append_label_level(reader->class->label_levels->pdata[i], row, text);
        append_bytes(text, "", 1);
        if (text->has_failed)
            return DICTIONARY_NONE;
        const char *data = (const char *)text->data;
        if (is_nonempty && (start == 0 || strcmp(data + previous_level_start, data + start) != 0))
            previous_level_start = start;
        else
            text->size = start;
    }
    Cell label_path = text->size > 0 ? (Cell){(const char *)text->data, text->size - 1}
                                     : cell_from_string(reader->class->name);
    return dictionary_add(reader->rows->label_paths, label_path.text, label_path.length);
}

static bool add_measures(ClassReader *reader, Row row, GError **error)
{
    const GPtrArray *measures = reader->mapped_rows->mapping->measures;
    FormulaScope scope = {.row = row};
    for (guint i = 0; i < measures->len; i++) {
        const GraphMeasure *measure = measures->pdata[i];
        if (measure->class != reader->class)
            continue;
        double value = formula_is_true(measure->condition, &scope)
                           ? formula_evaluate(measure->value, &scope)
                           : NAN;
        if (scope.failure != nullptr) {
            reader->error_line = measure->line;
            g_propagate_error(error, scope.failure);
            return false;
        }
        append_bytes(&reader->mapped_rows->measures[i], &value, sizeof value);
    }
    return true;
}

static bool add_class_row(void *context, Row row, GError **error)
{
    ClassReader *reader = context;
    const GPtrArray *keys = reader->class->keys;
    if (reader->rows->n_rows == INT32_MAX)
        return error_set(error, ERROR_BAD_DATA, "the table exceeds the limit of %d rows",
                         INT32_MAX);
    for (guint i = 0; i < keys->len; i++) {
        const ClassKey *key = keys->pdata[i];
        TextKey value = compute_row_key(key, row, &reader->text);
        append_bytes(&reader->mapped_rows->keys[key->index], &value, sizeof value);
    }
    if (reader->rows->n_rows++ == 0 || reader->has_varying_labels)
        reader->label = intern_label_path(reader, row);
    append_bytes(&reader->rows->labels, &reader->label, sizeof reader->label);
    return add_measures(reader, row, error);
}

/*
 * Builds the select list from the result column `names`. Only column names returned by the database
 * itself are interpolated into the query.
 */
static bool select_columns(void *context, Row names, GError **error)
{
    ClassReader *reader = context;
    for (guint i = 0; i < reader->class->columns->len; i++) {
        const ClassColumn *column = &g_array_index(reader->class->columns, ClassColumn, i);
        size_t column_index = column_find(names, column->name, error);
        if (column_index == NO_COLUMN) {
            reader->error_line = column->line;
            if (error != nullptr)
                (*error)->code = ERROR_BAD_CONFIG;
            return false;
        }
        g_autofree char *name =
            g_strndup(names.cells[column_index].text, names.cells[column_index].length);
        g_autofree char *quoted_name = database_quote_identifier(reader->database, name);
        g_string_append_printf(reader->select_list, "%s%s", i > 0 ? ", " : "", quoted_name);
    }
    return true;
}

static char *build_select(const MappingClass *class, const Database *database,
                          const char *select_list)
{
    g_autofree char *table =
        class->sql != nullptr ? driver_format_subquery(class->sql)
                              : database_format_table_name(database, class->schema, class->table);
    return g_strdup_printf("SELECT %s FROM %s", select_list, table);
}

char *table_loader_build_sql(const MappingClass *class, const Database *database)
{
    return build_select(class, database, "*");
}

static bool has_varying_labels(const MappingClass *class)
{
    bool has_column = false;
    for (guint i = 0; i < class->label_levels->len; i++) {
        const GArray *parts = class->label_levels->pdata[i];
        has_column |= g_array_index(parts, LabelPart, 0).column != NO_COLUMN;
    }
    return has_column;
}

static bool read_class(MappedRows *rows, const MappingClass *class, Database *database,
                       const SourceRequest *request, GError **error)
{
    g_autoptr(GString) select_list = g_string_new(class->columns->len > 0 ? "" : "1");
    ClassReader reader = {.mapped_rows = rows,
                          .class = class,
                          .rows = &rows->classes[class->index],
                          .database = database,
                          .select_list = select_list,
                          .text = {.budget = rows->budget},
                          .has_varying_labels = has_varying_labels(class),
                          .error_line = class->source_line};
    g_autofree char *select_all_sql = table_loader_build_sql(class, database);
    g_autofree char *probe_sql = g_strconcat(select_all_sql, " WHERE 1 = 0", nullptr);
    bool ok = database_query(database, request, probe_sql,
                             &(RowSink){select_columns, driver_ignore_row, &reader}, error);
    g_autofree char *sql = build_select(class, database, select_list->str);
    ok = ok && database_query(database, request, sql,
                              &(RowSink){driver_ignore_row, add_class_row, &reader}, error);
    buffer_clear(&reader.text);
    if (ok)
        return budget_check(rows->budget, error);
    if (class->sql != nullptr)
        g_prefix_error(error, "the query of %s in ", class->name);
    else
        g_prefix_error(error, "table \"%s\" in ", class->table);
    return mapping_add_error_context(rows->mapping, reader.error_line, error);
}

bool mapped_rows_read(MappedRows *rows, size_t index, Database *database,
                      const SourceRequest *request, GError **error)
{
    const Mapping *mapping = rows->mapping;
    bool is_in_transaction = false;
    bool ok = true;
    for (guint i = 0; ok && i < mapping->classes->len; i++) {
        const MappingClass *class = mapping->classes->pdata[i];
        if (class->kind == CLASS_IGNORED || class->database_index != index)
            continue;
        if (!is_in_transaction && !database_begin_snapshot(database, request, error))
            return mapping_add_error_context(
                mapping, ((ConfigSection *)mapping->databases->pdata[index])->line, error);
        is_in_transaction = true;
        ok = read_class(rows, class, database, request, error);
    }
    database_end_snapshot(database, request);
    return ok;
}

#include "common/sources/category_file.h"

#include "common/base/error.h"
#include "common/dataset/graph_store.h"
#include "common/text/csv_sample.h"

typedef struct {
    Buffer names; /* The NUL-terminated class name of each line, concatenated. */
    size_t n_lines;
    bool may_have_header; /* True if the first line could be a header. */
} ClassList;

static bool add_class_row(void *context, Row row, GError **error)
{
    static const char *const header_names[] = {"class", "classes", "category", "categories",
                                               "label", "labels",  "target",   "outcome",
                                               "y",     nullptr};
    ClassList *classes = context;
    if (row_get_used_column_count(row) > 1) {
        error_set(error, ERROR_BAD_DATA,
                  "a line must contain only the class of one graph; remove other columns, and "
                  "quote a class that contains a comma");
        return error_append_row(error, "row", row);
    }
    Cell name = row_get_cell(row, 0);
    if (!g_utf8_validate_len(name.text, name.length, nullptr))
        return error_set(error, ERROR_BAD_DATA, "a class is not UTF-8; save the file as UTF-8");
    classes->may_have_header |= classes->n_lines++ == 0 && cell_matches_keyword(name, header_names);
    buffer_append(&classes->names, name.text, name.length);
    buffer_append(&classes->names, "", 1);
    return budget_check(classes->names.budget, error);
}

static bool read_classes(const char *path, const char *name, ClassList *classes, GError **error)
{
    Budget *budget = classes->names.budget;
    g_autoptr(TextFile) file = text_file_open(path, name, (TextOptions){0}, budget, error);
    g_autoptr(CsvSample) sample =
        file != nullptr ? csv_sample_new(file, 0, nullptr, budget, error) : nullptr;
    return sample != nullptr &&
           csv_sample_scan_from(sample, row_list_count_comments(sample->rows, sample->n_rows), file,
                                &(RowSink){.on_row = add_class_row, .context = classes}, budget,
                                error);
}

static bool assign_categories(const Snapshot *snapshot, const char **next_name, Budget *budget,
                              GError **error)
{
    for (size_t p = 0; p < snapshot->n_parts; p++) {
        const Segment *segment = snapshot->parts[p].segment;
        for (uint32_t graph = 0; graph < segment->n_baskets; graph++) {
            size_t length = strlen(*next_name);
            if (!graph_store_set_category(segment->graphs, graph, *next_name, length,
                                          segment->is_case_folded, budget, error))
                return false;
            *next_name += length + 1;
        }
    }
    return true;
}

static bool distribute_classes(const ClassList *classes, Snapshot *const *snapshots,
                               size_t n_snapshots, GError **error)
{
    size_t n_graphs = 0;
    for (size_t s = 0; s < n_snapshots; s++) {
        for (size_t p = 0; p < snapshots[s]->n_parts; p++) {
            const Segment *segment = snapshots[s]->parts[p].segment;
            if (segment->graphs == nullptr && segment->n_baskets > 0)
                return error_set(
                    error, ERROR_BAD_REQUEST,
                    "categories apply only to graphs, but the source contains baskets");
            n_graphs += segment->n_baskets;
        }
    }
    /*
     * A header name such as "y" may also be a class name, so the first line is a header only if no
     * later line has the same text.
     */
    const char *next_name = (const char *)classes->names.data;
    bool has_header = classes->may_have_header;
    for (size_t line = 1, offset = 0; has_header && line < classes->n_lines; line++) {
        offset += strlen(next_name + offset) + 1;
        has_header = strcmp(next_name + offset, next_name) != 0;
    }
    if (classes->n_lines - has_header != n_graphs)
        return error_set(error, ERROR_BAD_DATA,
                         "the file has %zu classes for %zu graphs; provide one non-blank line per "
                         "graph, in the order of the graphs",
                         classes->n_lines - has_header, n_graphs);
    if (has_header)
        next_name += strlen(next_name) + 1;
    for (size_t s = 0; s < n_snapshots; s++) {
        if (!assign_categories(snapshots[s], &next_name, classes->names.budget, error))
            return false;
    }
    return true;
}

bool category_file_apply(const char *path, Snapshot *const *snapshots, size_t n_snapshots,
                         Budget *budget, GError **error)
{
    g_autofree char *name = g_filename_display_basename(path);
    ClassList classes = {.names = {.budget = budget}};
    bool ok = read_classes(path, name, &classes, error);
    if (ok && !(ok = distribute_classes(&classes, snapshots, n_snapshots, error)))
        g_prefix_error(error, "%s: ", name);
    buffer_clear(&classes.names);
    return ok;
}

#include "tests/unit/sources.h"

#include <glib/gstdio.h>
#include <sqlite3.h>

static char *temporary_directory;

static void remove_directory(void)
{
    g_autoptr(GDir) files = g_dir_open(temporary_directory, 0, nullptr);
    for (const char *name = nullptr; (name = g_dir_read_name(files)) != nullptr;)
        g_remove(sources_get_path(name));
    g_rmdir(temporary_directory);
}

const char *sources_get_path(const char *name)
{
    if (temporary_directory == nullptr) {
        temporary_directory = g_dir_make_tmp("fedmine-test-XXXXXX", nullptr);
        atexit(remove_directory);
    }
    g_autofree char *path = g_build_filename(temporary_directory, name, nullptr);
    return g_intern_string(path);
}

const char *sources_write(const char *name, const void *content, gssize size)
{
    FILE *file = fopen(sources_get_path(name), "w");
    CU_ASSERT_FATAL(file != nullptr);
    fwrite(content, 1, size < 0 ? strlen(content) : (size_t)size, file);
    CU_ASSERT(fclose(file) == 0);
    return sources_get_path(name);
}

SourceSpec *sources_create_spec(const char *name, const char *options)
{
    SourceSpec *spec = source_spec_new();
    g_auto(GStrv) settings = g_strsplit(options, "&", -1);
    CU_ASSERT(source_spec_set(spec, "source", sources_get_path(name), nullptr));
    for (char **setting = settings; *setting != nullptr; setting++) {
        g_auto(GStrv) pair = g_strsplit(*setting, "=", 2);
        const char *value =
            source_spec_is_path(pair[0], pair[1]) ? sources_get_path(pair[1]) : pair[1];
        CU_ASSERT(source_spec_set(spec, pair[0], value, nullptr));
    }
    return spec;
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Sorts `texts`, joins the elements with `separator`, and frees `texts`. */
static char *join_sorted_strings(GPtrArray *texts, const char *separator)
{
    g_ptr_array_sort(texts, compare_strings);
    g_ptr_array_add(texts, nullptr);
    char *joined_text = g_strjoinv(separator, (char **)texts->pdata);
    g_ptr_array_unref(texts);
    return joined_text;
}

char *sources_format_snapshot(const Snapshot *snapshot)
{
    GPtrArray *baskets = g_ptr_array_new_with_free_func(g_free);
    g_autofree uint32_t *counts = g_new0(uint32_t, dictionary_get_size(snapshot->items));
    for (const SnapshotPart *part = snapshot->parts;
         part != nullptr && part < snapshot->parts + snapshot->n_parts; part++) {
        const Segment *segment = part->segment;
        for (uint32_t basket = 0; basket < segment->n_baskets; basket++) {
            GPtrArray *items = g_ptr_array_new();
            for (uint32_t position = segment->starts[basket];
                 position < segment->starts[basket + 1]; position++) {
                uint32_t item = part->items[segment->entries[position]];
                counts[item]++;
                g_ptr_array_add(items, (char *)dictionary_get_text(snapshot->items, item));
            }
            g_ptr_array_add(baskets, join_sorted_strings(items, "+"));
        }
    }
    for (uint32_t item = 0; item < dictionary_get_size(snapshot->items); item++)
        CU_ASSERT(counts[item] > 0 && counts[item] == snapshot->item_counts[item]);
    CU_ASSERT_EQUAL(baskets->len, snapshot->n_baskets);
    g_autofree char *joined_text = join_sorted_strings(baskets, "|");
    GString *formatted_text = g_string_new(joined_text);
    for (unsigned i = 0; i < snapshot->notes->len; i++)
        g_string_append_printf(formatted_text, " # %s", (char *)snapshot->notes->pdata[i]);
    return g_string_free(formatted_text, false);
}

char *sources_read(const char *name, const char *options, unsigned thread_count)
{
    g_autoptr(SourceSpec) spec = sources_create_spec(name, options);
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(GError) error = nullptr;
    g_autoptr(GPtrArray) parts = source_read(spec, thread_count, budget, &error);
    if (parts == nullptr)
        return g_strconcat("! ", error->message, nullptr);
    GString *formatted_text = g_string_new(nullptr);
    for (unsigned i = 0; i < parts->len; i++) {
        const SourcePart *part = parts->pdata[i];
        g_autofree char *baskets = sources_format_snapshot(part->snapshot);
        if (part->site != nullptr)
            g_string_append_printf(formatted_text, "%s: %s; ", part->site, baskets);
        else
            g_string_append(formatted_text, baskets);
    }
    return g_string_free(formatted_text, false);
}

void sources_assert_matches(char *actual, const char *pattern)
{
    bool matches = g_pattern_match_simple(pattern, actual);
    CU_ASSERT(matches);
    if (!matches)
        printf("\n    expected: %.300s\n    but read: %.300s\n", pattern, actual);
    g_free(actual);
}

void sources_check_cases(const SourceTestCase *cases, size_t n_cases)
{
    for (const SourceTestCase *test_case = cases; test_case < cases + n_cases; test_case++) {
        if (test_case->content != nullptr)
            sources_write(test_case->file, test_case->content, -1);
        sources_assert_matches(sources_read(test_case->file, test_case->options, 2),
                               test_case->expected);
    }
}

void sources_execute_sql(const char *name, const char *sql)
{
    sqlite3 *db = nullptr;
    sqlite3_open(sources_get_path(name), &db);
    CU_ASSERT_EQUAL(sqlite3_exec(db, sql, nullptr, nullptr, nullptr), SQLITE_OK);
    sqlite3_close(db);
}

const Snapshot *sources_get_single_snapshot(const GPtrArray *parts)
{
    bool has_single_part = parts != nullptr && parts->len == 1;
    CU_ASSERT_FATAL(has_single_part);
    return has_single_part ? ((SourcePart *)parts->pdata[0])->snapshot : nullptr;
}

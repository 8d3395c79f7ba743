/*
 * Benchmarks reading a source: `readers fedmine|xml|csv|sqlite|postgresql SOURCE [SQL]`.
 *
 * Every mode except fedmine is a single-threaded baseline that only visits each value with one
 * library.
 */
#include <csv.h>
#include <libxml/parser.h>
#include <postgresql/libpq-fe.h>
#include <sqlite3.h>

#include "common/sources/source.h"

enum { CHUNK_BYTES = 64 << 10, THREAD_COUNT = 2 };

static size_t n_bytes;

static bool read_with_fedmine(const char *source, const char *sql)
{
    g_autoptr(SourceSpec) spec = source_spec_new();
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(GError) error = nullptr;
    g_autoptr(GPtrArray) parts = nullptr;
    if (source_spec_set(spec, "source", source, &error) &&
        (sql == nullptr || source_spec_set(spec, "sql", sql, &error)))
        parts = source_read(spec, THREAD_COUNT, budget, &error);
    if (parts == nullptr)
        fprintf(stderr, "%s\n", error->message);
    else
        n_bytes = ((SourcePart *)parts->pdata[0])->snapshot->n_entries * sizeof(uint32_t);
    return parts != nullptr;
}

static void on_text([[maybe_unused]] void *context, [[maybe_unused]] const xmlChar *text,
                    int length)
{
    n_bytes += length;
}

/* Without an element callback, libxml2 would fall back to SAX1. */
static void on_element_end([[maybe_unused]] void *context, [[maybe_unused]] const xmlChar *name,
                           [[maybe_unused]] const xmlChar *prefix,
                           [[maybe_unused]] const xmlChar *uri)
{
}

static bool read_with_libxml2(FILE *file)
{
    static char chunk[CHUNK_BYTES];
    xmlSAXHandler handler = {.initialized = XML_SAX2_MAGIC,
                             .characters = on_text,
                             .ignorableWhitespace = on_text,
                             .endElementNs = on_element_end};
    xmlParserCtxt *parser = xmlCreatePushParserCtxt(&handler, nullptr, nullptr, 0, nullptr);

    while (!feof(file) && !ferror(file))
        xmlParseChunk(parser, chunk, (int)fread(chunk, 1, sizeof chunk, file), false);
    xmlParseChunk(parser, chunk, 0, true);
    bool ok = parser->wellFormed;
    xmlFreeParserCtxt(parser);
    return ok;
}

static void on_cell([[maybe_unused]] void *text, size_t length, [[maybe_unused]] void *context)
{
    n_bytes += length;
}

static bool read_with_libcsv(FILE *file)
{
    static char chunk[CHUNK_BYTES];
    struct csv_parser parser;
    csv_init(&parser, 0);
    while (!feof(file) && !ferror(file))
        csv_parse(&parser, chunk, fread(chunk, 1, sizeof chunk, file), on_cell, nullptr, nullptr);
    bool ok = csv_fini(&parser, on_cell, nullptr, nullptr) == 0;
    csv_free(&parser);
    return ok;
}

static bool read_with_sqlite(const char *path, const char *sql)
{
    sqlite3 *db = nullptr;
    sqlite3_stmt *statement = nullptr;
    sqlite3_open_v2(path, &db, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, nullptr);
    sqlite3_prepare_v2(db, sql, -1, &statement, nullptr);
    int n_columns = sqlite3_column_count(statement);
    while (sqlite3_step(statement) == SQLITE_ROW) {
        for (int i = 0; i < n_columns; i++)
            n_bytes += sqlite3_column_text(statement, i) != nullptr;
    }
    bool ok = sqlite3_finalize(statement) == SQLITE_OK;
    sqlite3_close(db);
    return ok;
}

static bool read_with_libpq(const char *address, const char *sql)
{
    PGconn *connection = PQconnectdb(address);
    PGresult *result = PQexec(connection, sql);
    for (int row = 0; row < PQntuples(result); row++) {
        for (int column = 0; column < PQnfields(result); column++)
            n_bytes += PQgetlength(result, row, column);
    }
    PQclear(result);
    PQfinish(connection);
    return true;
}

static bool read_file(const char *path, bool (*read_function)(FILE *))
{
    FILE *file = fopen(path, "rb");
    if (file == nullptr)
        return false;
    bool ok = read_function(file);
    return fclose(file) == 0 && ok;
}

int main(int argc, char **argv)
{
    const char *reader_name = argc >= 3 ? argv[1] : "";
    bool ok = false;
    if (strcmp(reader_name, "fedmine") == 0)
        ok = read_with_fedmine(argv[2], argv[3]);
    else if (strcmp(reader_name, "xml") == 0 || strcmp(reader_name, "csv") == 0)
        ok = read_file(argv[2], reader_name[0] == 'x' ? read_with_libxml2 : read_with_libcsv);
    else if (argc == 4)
        ok = (strcmp(reader_name, "sqlite") == 0 ? read_with_sqlite : read_with_libpq)(argv[2],
                                                                                       argv[3]);
    return ok && n_bytes > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

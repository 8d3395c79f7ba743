#include "common/sources/connectors/postgres_catalog.h"

/*
 * The query reads pg_class through the snapshot, whereas pg_relation_filenode() and
 * pg_identify_object() read the current catalog.
 */
const char postgres_rewritten_relations_sql[] =
    "SELECT 1 FROM pg_locks l LEFT JOIN pg_class c ON c.oid = l.relation "
    "WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation' AND (c.oid IS NULL "
    "OR (c.relfilenode <> 0 AND c.relfilenode <> pg_relation_filenode(c.oid)) "
    "OR quote_ident(c.relname) <> (pg_identify_object(c.tableoid, c.oid, 0)).name) LIMIT 1";

const char postgres_rewritten_relations_cause[] =
    "a table was truncated or replaced during the read";

/* A domain has the output function of its base type, so the function identifies the text format. */
char *postgres_build_types_query(const char *oid_array)
{
    return g_strdup_printf(
        "SELECT coalesce(e.typoutput, t.typoutput)::text, e.typdelim::text "
        "FROM unnest((%s)::oid[]) WITH ORDINALITY AS c(type_oid, column_number) "
        "LEFT JOIN pg_type t ON t.oid = c.type_oid LEFT JOIN pg_type b ON b.oid = t.typbasetype "
        "LEFT JOIN pg_type e ON t.typoutput::text = 'array_out' "
        "AND e.oid = coalesce(b.typelem, t.typelem) ORDER BY c.column_number",
        oid_array);
}

ColumnType postgres_parse_type(Cell output_function, Cell array_delimiter)
{
    static const struct {
        const char *output_function;
        ValueKind kind;
    } kinds[] = {{"boolout", VALUE_BOOLEAN},
                 {"numeric_out", VALUE_DECIMAL},
                 {"float4out", VALUE_FLOAT32},
                 {"float8out", VALUE_FLOAT64}};
    ColumnType type = {VALUE_TEXT};
    if (array_delimiter.length > 0)
        type.array_delimiter = array_delimiter.text[0];
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (cell_equal(output_function, cell_from_string(kinds[i].output_function)))
            type.kind = kinds[i].kind;
    }
    return type;
}

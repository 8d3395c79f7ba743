/* The numbers passed to the thrift functions are the field ids of parquet.thrift. */
#include "common/formats/parquet_metadata.h"

#include "common/formats/thrift_writer.h"

typedef enum { FIELD_REQUIRED, FIELD_OPTIONAL, FIELD_REPEATED } Repetition;
enum { PAGE_TYPE_DATA = 0, PAGE_TYPE_DICTIONARY = 2 };
enum { CONVERTED_TYPE_UTF8 = 0, CONVERTED_TYPE_LIST = 3 };
enum { LOGICAL_TYPE_STRING = 1, LOGICAL_TYPE_LIST = 3 };
enum { CODEC_UNCOMPRESSED = 0, FORMAT_VERSION = 2 };

GArray *parquet_list_leaves(const GArray *flat_columns)
{
    GArray *leaves = g_array_new(FALSE, FALSE, sizeof(ParquetLeaf));
    for (guint i = 0; i < flat_columns->len; i++) {
        const FlatColumn *flat_column = &g_array_index(flat_columns, FlatColumn, i);
        ColumnKind kind = flat_column->column.kind;
        const ParquetLeaf edge_leaves[] = {{flat_column, i, PARQUET_INT32, "from", 0, 3},
                                           {flat_column, i, PARQUET_INT32, "to", 1, 3},
                                           {flat_column, i, PARQUET_BYTE_ARRAY, "label", 2, 3}};
        ParquetType type = kind >= COLUMN_MEASURE ? PARQUET_DOUBLE
                           : kind >= COLUMN_COUNT ? PARQUET_INT64
                                                  : PARQUET_BYTE_ARRAY;
        if (kind == COLUMN_EDGES)
            g_array_append_vals(leaves, edge_leaves, G_N_ELEMENTS(edge_leaves));
        else
            g_array_append_vals(leaves, &(ParquetLeaf){flat_column, i, type, nullptr, 0, 1}, 1);
    }
    return leaves;
}

static ThriftStruct begin_page_header(Buffer *out, uint32_t page_type, uint32_t page_bytes)
{
    ThriftStruct header = {out, 0};
    thrift_put_int32(&header, 1, page_type);
    thrift_put_int32(&header, 2, page_bytes);
    thrift_put_int32(&header, 3, page_bytes);
    return header;
}

void parquet_put_dictionary_page_header(Buffer *out, uint32_t page_bytes, uint32_t n_entries)
{
    ThriftStruct header = begin_page_header(out, PAGE_TYPE_DICTIONARY, page_bytes);
    ThriftStruct dictionary_header = thrift_begin_struct(&header, 7);
    thrift_put_int32(&dictionary_header, 1, n_entries);
    thrift_put_int32(&dictionary_header, 2, PARQUET_PLAIN);
    thrift_end_struct(&dictionary_header);
    thrift_end_struct(&header);
}

void parquet_put_data_page_header(Buffer *out, uint32_t page_bytes, uint32_t n_values,
                                  ParquetEncoding encoding)
{
    ThriftStruct header = begin_page_header(out, PAGE_TYPE_DATA, page_bytes);
    ThriftStruct data_header = thrift_begin_struct(&header, 5);
    thrift_put_int32(&data_header, 1, n_values);
    thrift_put_int32(&data_header, 2, encoding);
    thrift_put_int32(&data_header, 3, PARQUET_RLE);
    thrift_put_int32(&data_header, 4, PARQUET_RLE);
    thrift_end_struct(&data_header);
    thrift_end_struct(&header);
}

/* Appends to `out` the ColumnChunk struct of `chunk`, which starts at file offset `offset`. */
static void put_column_chunk(Buffer *out, const ParquetLeaf *leaf, const ParquetChunk *chunk,
                             size_t offset)
{
    static const ParquetEncoding encodings[] = {PARQUET_PLAIN, PARQUET_RLE, PARQUET_RLE_DICTIONARY};
    size_t n_encodings = G_N_ELEMENTS(encodings) - (chunk->dictionary_page_bytes == 0);
    const char *path[] = {leaf->flat_column->heading, "list", "element",
                          leaf->member_name != nullptr ? leaf->member_name : "list", "element"};
    size_t list_depth = column_is_list(&leaf->flat_column->column) + parquet_leaf_is_nested(leaf);
    size_t path_length = 1 + 2 * list_depth + (leaf->member_name != nullptr);
    ThriftStruct column_chunk = {out, 0};
    thrift_put_int64(&column_chunk, 2, 0);
    ThriftStruct metadata = thrift_begin_struct(&column_chunk, 3);
    thrift_put_int32(&metadata, 1, leaf->type);
    thrift_begin_list(&metadata, 2, THRIFT_INT32, n_encodings);
    for (size_t i = 0; i < n_encodings; i++)
        thrift_append_integer(out, encodings[i]);
    thrift_begin_list(&metadata, 3, THRIFT_STRING, path_length);
    for (size_t i = 0; i < path_length; i++)
        thrift_append_string(out, path[i]);
    thrift_put_int32(&metadata, 4, CODEC_UNCOMPRESSED);
    thrift_put_int64(&metadata, 5, chunk->n_values);
    thrift_put_int64(&metadata, 6, chunk->total_bytes);
    thrift_put_int64(&metadata, 7, chunk->total_bytes);
    thrift_put_int64(&metadata, 9, offset + chunk->dictionary_page_bytes);
    if (chunk->dictionary_page_bytes > 0)
        thrift_put_int64(&metadata, 11, offset);
    thrift_end_struct(&metadata);
    thrift_end_struct(&column_chunk);
}

void parquet_add_row_group(ParquetRowGroups *row_groups, const GArray *leaves,
                           const ParquetChunk *chunks, size_t n_rows)
{
    size_t previous_bytes = row_groups->data_bytes;
    ThriftStruct row_group = {&row_groups->metadata, 0};
    thrift_begin_list(&row_group, 1, THRIFT_STRUCT, leaves->len);
    for (guint i = 0; i < leaves->len; i++) {
        put_column_chunk(row_group.out, &g_array_index(leaves, ParquetLeaf, i), &chunks[i],
                         strlen(PARQUET_MAGIC) + row_groups->data_bytes);
        row_groups->data_bytes += chunks[i].total_bytes;
    }
    thrift_put_int64(&row_group, 2, row_groups->data_bytes - previous_bytes);
    thrift_put_int64(&row_group, 3, n_rows);
    thrift_end_struct(&row_group);
    row_groups->n_row_groups++;
    row_groups->n_rows += n_rows;
}

/* The encoded SchemaElement structs, in depth-first order. */
typedef struct {
    Buffer elements;
    size_t n_elements;
} Schema;

static void put_annotation(ThriftStruct *element, uint32_t converted_type, unsigned logical_type)
{
    thrift_put_int32(element, 6, converted_type);
    ThriftStruct type_union = thrift_begin_struct(element, 10);
    ThriftStruct type_parameters = thrift_begin_struct(&type_union, logical_type);
    thrift_end_struct(&type_parameters);
    thrift_end_struct(&type_union);
}

static void add_group(Schema *schema, const char *name, Repetition repetition, uint32_t n_children,
                      bool is_list)
{
    ThriftStruct element = {&schema->elements, 0};
    thrift_put_int32(&element, 3, repetition);
    thrift_put_string(&element, 4, name);
    thrift_put_int32(&element, 5, n_children);
    if (is_list)
        put_annotation(&element, CONVERTED_TYPE_LIST, LOGICAL_TYPE_LIST);
    thrift_end_struct(&element);
    schema->n_elements++;
}

/* Adds `leaf` to `schema`, preceded by the groups of a list whose first leaf it is. */
static void add_leaf(Schema *schema, const ParquetLeaf *leaf)
{
    const char *name = leaf->flat_column->heading;
    if (column_is_list(&leaf->flat_column->column)) {
        if (leaf->member_index == 0) {
            add_group(schema, name, FIELD_REQUIRED, 1, true);
            add_group(schema, "list", FIELD_REPEATED, 1, false);
        }
        if (parquet_leaf_is_nested(leaf)) {
            add_group(schema, "element", FIELD_REQUIRED, 1, true);
            add_group(schema, "list", FIELD_REPEATED, 1, false);
        }
        if (leaf->member_index == 0 && leaf->member_name != nullptr)
            add_group(schema, "element", FIELD_REQUIRED, leaf->n_members, false);
        name = leaf->member_name != nullptr ? leaf->member_name : "element";
    }
    ThriftStruct element = {&schema->elements, 0};
    thrift_put_int32(&element, 1, leaf->type);
    thrift_put_int32(&element, 3, leaf->type == PARQUET_DOUBLE ? FIELD_OPTIONAL : FIELD_REQUIRED);
    thrift_put_string(&element, 4, name);
    if (leaf->type == PARQUET_BYTE_ARRAY)
        put_annotation(&element, CONVERTED_TYPE_UTF8, LOGICAL_TYPE_STRING);
    thrift_end_struct(&element);
    schema->n_elements++;
}

void parquet_put_footer(Buffer *out, const GArray *leaves, const ParquetRowGroups *row_groups,
                        const char *metadata_json)
{
    /* pandas loads the value of PANDAS_ATTRS into DataFrame.attrs. */
    static const char *const metadata_keys[] = {"fedmine", "PANDAS_ATTRS"};
    Schema schema = {.elements = {.budget = out->budget}};
    add_group(&schema, "schema", FIELD_REQUIRED,
              g_array_index(leaves, ParquetLeaf, leaves->len - 1).column_index + 1, false);
    for (guint i = 0; i < leaves->len; i++)
        add_leaf(&schema, &g_array_index(leaves, ParquetLeaf, i));

    ThriftStruct file = {out, 0};
    thrift_put_int32(&file, 1, FORMAT_VERSION);
    thrift_begin_list(&file, 2, THRIFT_STRUCT, schema.n_elements);
    buffer_append(out, schema.elements.data, schema.elements.size);
    buffer_clear(&schema.elements);
    thrift_put_int64(&file, 3, row_groups->n_rows);
    thrift_begin_list(&file, 4, THRIFT_STRUCT, row_groups->n_row_groups);
    buffer_append(out, row_groups->metadata.data, row_groups->metadata.size);
    thrift_begin_list(&file, 5, THRIFT_STRUCT, G_N_ELEMENTS(metadata_keys));
    for (size_t i = 0; i < G_N_ELEMENTS(metadata_keys); i++) {
        ThriftStruct key_value = {out, 0};
        thrift_put_string(&key_value, 1, metadata_keys[i]);
        thrift_put_string(&key_value, 2, metadata_json);
        thrift_end_struct(&key_value);
    }
    thrift_put_string(&file, 6, "fedmine version " FEDMINE_VERSION);
    thrift_end_struct(&file);
    buffer_append(out, &(uint32_t){GUINT32_TO_LE(out->size)}, sizeof(uint32_t));
    buffer_append(out, PARQUET_MAGIC, strlen(PARQUET_MAGIC));
}

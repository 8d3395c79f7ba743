/* Passes a decoded result or table through the output writers. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/formats/csv_writer.h"
#include "common/formats/data_table_writer.h"
#include "common/formats/fimi_writer.h"
#include "common/formats/json_writer.h"
#include "common/formats/table_writer.h"
#include "common/mining/graphs/dot_writer.h"
#include "common/mining/graphs/graphml_writer.h"
#include "common/mining/graphs/gspan_writer.h"
#include "common/mining/sequences/spmf_writer.h"
#include "common/query/result_codec.h"
#include "tests/fuzz/target.h"
#include "xml/pmml.h"
#include "xml/result_writer.h"

/*
 * Returns the descriptor of an in-memory file that is limited to 64 KiB, because a few input bytes
 * can encode 2^50 itemsets.
 */
static int get_bounded_output_fd(void)
{
    static int fd = -1;
    if (fd < 0) {
        fd = memfd_create("output", MFD_ALLOW_SEALING);
        require(ftruncate(fd, 64 << 10) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_GROW) == 0);
    }
    lseek(fd, 0, SEEK_SET);
    return fd;
}

bool target_check_result_outputs(QueryResult *result, GError **error)
{
    if (result == nullptr)
        return false;
    bool has_graphs = result->query->type->id == QUERY_KIND_GRAPHS;
    bool has_sequences = result->query->type->id == QUERY_KIND_SEQUENCES;
    g_auto(Buffer) out = {.budget = result->budget};
    ByteSink sink = byte_sink_from_buffer(&out);
    bool has_item_lists = !result->query->type->payload_type->lacks_pattern_keys;
    return (!has_item_lists ||
            (has_graphs      ? gspan_write_result
             : has_sequences ? spmf_write_result
                             : fimi_write_result)(result, get_bounded_output_fd(), error)) &&
           query_result_rank(result, error) && result_pack(result, &out, error) &&
           table_writer_write(result, sink, error) && csv_writer_write(result, sink, error) &&
           json_writer_write(result, sink, error) &&
           result_writer_write_document(result, sink, error) &&
           (has_graphs ? graphml_write(result, sink, error) && dot_writer_write(result, sink, error)
                       : has_sequences || !has_item_lists || pmml_write(result, sink, error));
}

bool target_check_table_outputs(const DataTable *table, Budget *budget, GError **error)
{
    g_auto(Buffer) out = {.budget = budget};
    ByteSink sink = byte_sink_from_buffer(&out);
    return table != nullptr && data_table_write_aligned(table, sink, error) &&
           data_table_write_csv(table, sink, error) && data_table_write_json(table, sink, error);
}

#include "common/query/legacy_note.h"

void legacy_note_add(QueryResult *result)
{
    static constexpr char note[] = "adjusted_p was computed by version 0.1.0, and understates the "
                                   "family-wise error; mine the result again";
    bool has_adjusted_p_column = query_result_get_categories(result) != nullptr ||
                                 (result->query->measures >> MEASURE_ADJUSTED_P & 1);
    if (has_adjusted_p_column && query_result_has_legacy_correction(result) &&
        query_result_get_size(result) > 0 &&
        !g_ptr_array_find_with_equal_func(result->notes, note, g_str_equal, nullptr))
        query_result_add_note(result, "%s", note);
}

#include "common/formats/soap_markup.h"

#include "common/formats/columns.h"
#include "common/query/estimate.h"

void soap_markup_put_site_counts(Buffer *out, const QueryResult *result, size_t index)
{
    const uint32_t *counts = query_result_get_site_counts(result, index);
    for (uint32_t site = 0; counts != nullptr && site < result->n_sites; site++) {
        if (result->sites[site].missing_reason != nullptr)
            continue;
        soap_markup_put_text(out, FIRST_CHILD_TAGS("siteCount", "site"), result->sites[site].name);
        soap_markup_put_integer(out, LAST_CHILD_TAGS("siteCount", "count"), counts[site]);
    }
}

void soap_markup_put_intervals(Buffer *out, const QueryResult *result, size_t index)
{
    PatternRecord record;
    columns_load_record(result, index, &record);
    NoisyCounts counts = estimate_get_noisy_counts(result, index, &record.rule.counts);
    Interval interval = estimate_compute_interval(&counts, MEASURE_COUNT);
    soap_markup_put_integer(out, FIRST_CHILD_TAGS("interval", "countLow"), (uint64_t)interval.low);
    soap_markup_put_integer(out, ELEMENT_TAGS("countHigh"), (uint64_t)interval.high);
    interval = estimate_compute_interval(&counts, MEASURE_SUPPORT);
    soap_markup_put_double(out, ELEMENT_TAGS("supportLow"), interval.low);
    soap_markup_put_double(out, ELEMENT_TAGS("supportHigh"), interval.high);
    if (query_result_has_consequent(result)) {
        interval = estimate_compute_interval(&counts, MEASURE_CONFIDENCE);
        soap_markup_put_double(out, ELEMENT_TAGS("confidenceLow"), interval.low);
        soap_markup_put_double(out, ELEMENT_TAGS("confidenceHigh"), interval.high);
    }
    soap_markup_put_markup(out, CLOSE_TAG("interval"));
}

void soap_markup_put_labels(Buffer *out, const QueryResult *result, size_t offset, size_t count)
{
    if (result->query->type->payload_type->new_list_formatter != nullptr)
        return;
    g_autoptr(GPtrArray) item_label_pairs =
        columns_collect_labels(result, offset, count, out->budget);
    for (guint i = 0; i < item_label_pairs->len; i += 2) {
        soap_markup_put_text(out, FIRST_CHILD_TAGS("label", "item"), item_label_pairs->pdata[i]);
        soap_markup_put_text(out, LAST_CHILD_TAGS("label", "text"), item_label_pairs->pdata[i + 1]);
    }
}

#include "common/text/csv_sample.h"

#include "common/base/error.h"

enum { MIN_SPLIT_RATIO = 3 };

static const char candidate_delimiters[] = ",;\t|";
enum { N_CANDIDATE_DELIMITERS = sizeof candidate_delimiters - 1 };

typedef struct {
    CsvSample *sample;
    CsvScan scan;
} Sampler;

/* The result of parsing the sample with one candidate delimiter. */
typedef struct {
    CsvSample *sample;
    GError *error;
    size_t n_multi_cell_rows; /* Number of rows with more than one cell. */
    size_t n_uniform_rows;    /* Number of rows with as many cells as the table's first row. */
    /* True if at least 90% of the rows have as many cells as the table's first row. */
    bool has_uniform_width;
} DelimiterTrial;

static bool store_row(void *context, Row row, GError **error)
{
    Sampler *sampler = context;
    CsvSample *sample = sampler->sample;
    sample->row_offsets[sample->n_rows] = sampler->scan.row_begin;
    if (sample->n_rows == CSV_SAMPLE_ROWS ||
        (sample->n_rows > 2 &&
         sampler->scan.row_begin - sample->row_offsets[0] > SAMPLE_MAX_BYTES)) {
        sampler->scan.is_done = true;
        return true;
    }
    if (!row_copy(row, sampler->scan.budget, &sample->rows[sample->n_rows], error))
        return false;
    sample->n_rows++;
    return true;
}

/* Samples `file` with `delimiter`. After a parse error, the sample contains the preceding rows. */
static DelimiterTrial evaluate_delimiter(const TextFile *file, uint64_t begin, char delimiter,
                                         Budget *budget)
{
    CsvSample *sample = g_new0(CsvSample, 1);
    DelimiterTrial delimiter_trial = {.sample = sample};
    Sampler sampler = {.sample = sample};
    sampler.scan = (CsvScan){.file = file,
                             .delimiter = delimiter,
                             .begin = begin,
                             .end = file->end,
                             .handler = store_row,
                             .context = &sampler,
                             .budget = budget};
    sample->delimiter = delimiter;
    csv_records_scan(&sampler.scan, &delimiter_trial.error);
    if (!sampler.scan.is_done)
        sample->row_offsets[sample->n_rows] = file->end;

    size_t first_row = csv_sample_find_table_start(sample);
    for (size_t i = 0; i < sample->n_rows; i++) {
        size_t width = sample->rows[i].n_cells;
        delimiter_trial.n_multi_cell_rows += width > 1;
        delimiter_trial.n_uniform_rows +=
            width > 1 && i >= first_row && width == sample->rows[first_row].n_cells;
    }
    delimiter_trial.has_uniform_width =
        delimiter_trial.n_uniform_rows > 0 &&
        10 * delimiter_trial.n_uniform_rows >= 9 * (sample->n_rows - first_row);
    return delimiter_trial;
}

static bool has_higher_trial_score(const DelimiterTrial *delimiter_trial,
                                   const DelimiterTrial *other_trial)
{
    /* A wrong delimiter causes a parse error at the first quoted cell. */
    if (other_trial->error != nullptr &&
        delimiter_trial->n_multi_cell_rows > other_trial->n_multi_cell_rows)
        return true;
    return delimiter_trial->n_multi_cell_rows >= MIN_SPLIT_RATIO * other_trial->n_multi_cell_rows ||
           (delimiter_trial->has_uniform_width &&
            delimiter_trial->n_uniform_rows > other_trial->n_uniform_rows);
}

static DelimiterTrial *select_best_trial(DelimiterTrial *delimiter_trials,
                                         const char *item_separator)
{
    for (DelimiterTrial *delimiter_trial = delimiter_trials;
         item_separator != nullptr && delimiter_trial < delimiter_trials + N_CANDIDATE_DELIMITERS;
         delimiter_trial++) {
        const char *matching_candidate =
            *item_separator != '\0' ? strchr(candidate_delimiters, *item_separator) : nullptr;
        if (matching_candidate != nullptr && delimiter_trial->has_uniform_width &&
            delimiter_trial->error == nullptr &&
            delimiter_trial->sample->delimiter != *matching_candidate)
            delimiter_trials[matching_candidate - candidate_delimiters].n_multi_cell_rows =
                delimiter_trials[matching_candidate - candidate_delimiters].n_uniform_rows = 0;
    }
    for (DelimiterTrial *delimiter_trial = delimiter_trials;
         delimiter_trial < delimiter_trials + N_CANDIDATE_DELIMITERS; delimiter_trial++) {
        bool has_highest_score = true;
        for (const DelimiterTrial *other_trial = delimiter_trials;
             other_trial < delimiter_trials + N_CANDIDATE_DELIMITERS; other_trial++)
            has_highest_score &= other_trial == delimiter_trial ||
                                 has_higher_trial_score(delimiter_trial, other_trial);
        if (has_highest_score)
            return delimiter_trial;
    }
    return nullptr;
}

static CsvSample *steal_sample(DelimiterTrial *delimiter_trial, GError **error)
{
    if (delimiter_trial->error == nullptr)
        return g_steal_pointer(&delimiter_trial->sample);
    g_propagate_error(error, g_steal_pointer(&delimiter_trial->error));
    g_clear_pointer(&delimiter_trial->sample, csv_sample_free);
    return nullptr;
}

static CsvSample *infer_delimiter(const TextFile *file, const char *item_separator, Budget *budget,
                                  GError **error)
{
    DelimiterTrial delimiter_trials[N_CANDIDATE_DELIMITERS];
    for (size_t i = 0; i < N_CANDIDATE_DELIMITERS; i++)
        delimiter_trials[i] =
            evaluate_delimiter(file, file->begin, candidate_delimiters[i], budget);
    DelimiterTrial *best_trial = select_best_trial(delimiter_trials, item_separator);
    CsvSample *sample = best_trial != nullptr ? steal_sample(best_trial, error) : nullptr;
    if (best_trial == nullptr) {
        error_set(
            error, ERROR_BAD_DATA,
            "%s: ambiguous delimiter: more than one of , ; | and tab matches; specify --delimiter",
            file->name);
        DelimiterTrial single_column_trial = evaluate_delimiter(file, file->begin, '\x1f', budget);
        csv_sample_append_to_error(single_column_trial.sample, error);
        csv_sample_free(steal_sample(&single_column_trial, nullptr));
    }
    for (size_t i = 0; i < N_CANDIDATE_DELIMITERS; i++)
        csv_sample_free(steal_sample(&delimiter_trials[i], nullptr));
    return sample;
}

CsvSample *csv_sample_new(const TextFile *file, char delimiter, const char *item_separator,
                          Budget *budget, GError **error)
{
    g_autoptr(GString) prefix = text_file_peek(file, file->begin, strlen("sep=;\n"), error);
    if (prefix == nullptr)
        return nullptr;
    uint64_t begin = file->begin;
    /* Excel declares the delimiter in a leading "sep=" line. */
    if (g_ascii_strncasecmp(prefix->str, "sep=", 4) == 0 && prefix->len == 6 &&
        strchr(candidate_delimiters, prefix->str[4]) != nullptr &&
        g_ascii_isspace(prefix->str[5])) {
        begin += prefix->len;
        if (delimiter == '\0')
            delimiter = prefix->str[4];
    }
    if (delimiter == '\0')
        return infer_delimiter(file, item_separator, budget, error);
    DelimiterTrial delimiter_trial = evaluate_delimiter(file, begin, delimiter, budget);
    return steal_sample(&delimiter_trial, error);
}

void csv_sample_free(CsvSample *sample)
{
    for (size_t i = 0; sample != nullptr && i < sample->n_rows; i++)
        budget_free((void *)sample->rows[i].cells);
    g_free(sample);
}

size_t csv_sample_find_table_start(const CsvSample *sample)
{
    return row_list_find_table_start(sample->rows, sample->n_rows);
}

bool csv_sample_append_to_error(const CsvSample *sample, GError **error)
{
    return row_list_append_to_error(sample->rows, sample->n_rows, error);
}

bool csv_sample_scan_from(const CsvSample *sample, size_t first_row, const TextFile *file,
                          const RowSink *sink, Budget *budget, GError **error)
{
    CsvScan scan = {.file = file,
                    .delimiter = sample->delimiter,
                    .begin = sample->row_offsets[first_row],
                    .end = file->end,
                    .handler = sink->on_row,
                    .context = sink->context,
                    .budget = budget};
    return csv_records_scan(&scan, error);
}

#include "proxy/watches/watch.h"

#include "common/base/error.h"
#include "common/base/scoped_lock.h"
#include "common/query/query_line.h"

enum { MAX_NAME_BYTES = 64, MAX_NAMED_PATTERNS = 1000 };

/*
 * The `part` value of a watch's progress row in the SQL table "memory". Lower `part` values are
 * WatchStateSlot values.
 */
enum { PROGRESS_SLOT_INDEX = N_WATCH_STATE_SLOTS };

static bool check_name(const char *name, GError **error)
{
    size_t length = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.");
    return (g_ascii_isalnum(*name) && name[length] == '\0' && length <= MAX_NAME_BYTES) ||
           error_set(error, ERROR_BAD_REQUEST,
                     "a watch's name must start with a letter or digit and have at most %d "
                     "letters, digits, dots, dashes and underscores",
                     MAX_NAME_BYTES);
}

static bool check_query(const Query *query, GError **error)
{
    const struct {
        bool is_violated;
        const char *message;
    } restrictions[] = {
        {!query->type->supports_watch, "a watch supports only itemsets, rules or count"},
        {query->plugin.name != nullptr, "a watch does not support plug-ins"},
        {query->allows_missing_sites, "allow-missing: a watch does not support this option, "
                                      "because a missing site would be reported as a change"},
        {query->has_per_site_counts, "per-site: a watch reports totals; for one site, use --sites"},
        {query->value.is_shown, "show-value, min-value, sort value: a watch reports only counts"},
        {query->level != nullptr, "level: a watch does not support hierarchy levels"},
        {query->bypasses_cache || query->max_age_s > 0,
         "refresh, max-age: a watch does not support these options, because its result is always "
         "current"},
        {query->save_target.period_start != nullptr || query->save_target.period_end != nullptr,
         "period-start, period-end: a watch does not support these options, because its saved "
         "versions have no single period"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(restrictions); i++) {
        if (restrictions[i].is_violated)
            return error_set(error, ERROR_BAD_REQUEST, "%s", restrictions[i].message);
    }
    return query->itemsets_to_count->len <= MAX_NAMED_PATTERNS ||
           error_set(error, ERROR_BAD_REQUEST,
                     "itemset: a watch supports at most %d itemsets; use several watches",
                     MAX_NAMED_PATTERNS);
}

static bool parse_fraction(const char *option, const char *text, Fraction *fraction, GError **error)
{
    if (text == nullptr)
        return true;
    bool ok = fraction_parse(text, fraction, nullptr) && fraction->numerator > 0 &&
              (fraction->numerator < fraction->denominator ||
               (fraction->numerator == fraction->denominator && strpbrk(text, ".%") != nullptr));
    return ok ||
           error_set(error, ERROR_BAD_REQUEST,
                     "%s: '%s' is not a fraction above 0 and up to 100%%, such as 5%% or 0.05",
                     option, text);
}

static bool check_thresholds(const Watch *watch, GError **error)
{
    if (watch->report_interval < 0)
        return error_set(error, ERROR_BAD_REQUEST,
                         "every: must be a non-negative number of baskets");
    if (!fraction_is_set(watch->lower_threshold))
        return true;
    if (!watch->query->type->has_explicit_patterns)
        return error_set(error, ERROR_BAD_REQUEST,
                         "below: requires a count watch with --itemset; other watches report a "
                         "pattern as faded when it falls below the threshold");
    return !fraction_is_set(watch->upper_threshold) ||
           fraction_to_double(watch->lower_threshold) <=
               fraction_to_double(watch->upper_threshold) ||
           error_set(error, ERROR_BAD_REQUEST,
                     "--below must not exceed --above, or every count would raise an alert");
}

Watch *watch_new(const WatchSpec *spec, GError **error)
{
    g_autoptr(Watch) watch = g_atomic_rc_box_new(Watch);
    *watch = (Watch){.user = g_strdup(spec->user),
                     .name = g_strdup(spec->name),
                     .dataset = g_strdup(spec->dataset),
                     .query = query_copy(spec->query),
                     .report_interval = spec->report_interval,
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .update_condition = PTHREAD_COND_INITIALIZER};
    const char *false_alarm_rate =
        spec->false_alarm_rate != nullptr ? spec->false_alarm_rate : "0.0001";
    bool is_valid =
        check_name(spec->name, error) && check_query(spec->query, error) &&
        parse_fraction("above", spec->upper_threshold, &watch->upper_threshold, error) &&
        parse_fraction("below", spec->lower_threshold, &watch->lower_threshold, error) &&
        parse_fraction("false-alarms", false_alarm_rate, &watch->false_alarm_rate, error) &&
        check_thresholds(watch, error);
    return is_valid ? g_steal_pointer(&watch) : nullptr;
}

Watch *watch_ref(Watch *watch)
{
    return g_atomic_rc_box_acquire(watch);
}

unsigned watch_get_epoch(Watch *watch)
{
    MUTEX_LOCK_SCOPED(&watch->lock);
    return watch->epoch;
}

void watch_reset_state(Watch *watch)
{
    g_clear_pointer(&watch->current_patterns, window_patterns_unref);
    for (WatchStateSlot slot = 0; slot < N_WATCH_STATE_SLOTS; slot++)
        g_clear_pointer(&watch->state_slots[slot], window_patterns_unref);
    g_clear_pointer(&watch->packed_progress, g_bytes_unref);
    watch->epoch++;
}

static void watch_clear(void *pointer)
{
    Watch *watch = pointer;
    watch_reset_state(watch);
    g_clear_error(&watch->failure);
    query_free(watch->query);
    g_free(watch->user);
    g_free(watch->name);
    g_free(watch->dataset);
}

void watch_unref(Watch *watch)
{
    if (watch != nullptr)
        g_atomic_rc_box_release_full(watch, watch_clear);
}

static char *format_fraction(Fraction fraction)
{
    if (!fraction_is_set(fraction))
        return nullptr;
    return fraction.numerator == fraction.denominator ? g_strdup("100%")
                                                      : fraction_format(fraction);
}

static void add_fraction_option(GString *line, const char *name, Fraction fraction)
{
    g_autofree char *text = format_fraction(fraction);
    if (text != nullptr)
        query_line_append_option(line, name, text);
}

char *watch_format_line(const Watch *watch)
{
    g_autofree char *query_text = query_to_line(watch->query);
    GString *line = g_string_new(query_text);
    if (watch->report_interval > 0)
        g_string_append_printf(line, " --every %" G_GINT64_FORMAT, watch->report_interval);
    add_fraction_option(line, "above", watch->upper_threshold);
    add_fraction_option(line, "below", watch->lower_threshold);
    add_fraction_option(line, "false-alarms", watch->false_alarm_rate);
    return g_string_free(line, FALSE);
}

static void read_state(Transaction *transaction, Watch *watch)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    sqlite3_stmt *rows = store_query(
        transaction, "SELECT part, patterns FROM memory WHERE watch = ?", "i", watch->id);
    while (store_next_row(transaction, rows)) {
        unsigned part = (unsigned)sqlite3_column_int(rows, 0);
        const void *bytes = sqlite3_column_blob(rows, 1);
        ByteReader in = byte_reader_from_bytes(bytes, (size_t)sqlite3_column_bytes(rows, 1));
        if (part == PROGRESS_SLOT_INDEX)
            watch->packed_progress = g_bytes_new(bytes, byte_reader_get_remaining(&in));
        else if (part > PROGRESS_SLOT_INDEX ||
                 (watch->state_slots[part] = window_patterns_unpack(&in, budget)) == nullptr)
            store_record_status(transaction, SQLITE_CORRUPT);
    }
}

bool watch_read_all(Transaction *transaction, GPtrArray *watches, GError **error)
{
    sqlite3_stmt *rows =
        store_query(transaction,
                    "SELECT id, user, name, dataset, question, every, above, below,"
                    " false_alarms FROM watch ORDER BY id",
                    "");
    while (store_next_row(transaction, rows)) {
        g_autoptr(Query) query = query_line_parse(store_get_text(rows, 4), error);
        WatchSpec spec = {store_get_text(rows, 1),       store_get_text(rows, 2),
                          store_get_text(rows, 3),       query,
                          sqlite3_column_int64(rows, 5), store_get_text(rows, 6),
                          store_get_text(rows, 7),       store_get_text(rows, 8)};
        Watch *watch = query != nullptr ? watch_new(&spec, error) : nullptr;
        if (watch == nullptr) {
            g_prefix_error(error, "watches.db: watch %s: ", spec.name);
            return false;
        }
        watch->id = sqlite3_column_int64(rows, 0);
        read_state(transaction, watch);
        g_ptr_array_add(watches, watch);
    }
    return store_check_status(transaction, error);
}

void watch_insert(Transaction *transaction, Watch *watch)
{
    g_autofree char *query_text = query_to_line(watch->query);
    g_autofree char *upper_threshold = format_fraction(watch->upper_threshold);
    g_autofree char *lower_threshold = format_fraction(watch->lower_threshold);
    g_autofree char *false_alarm_rate = format_fraction(watch->false_alarm_rate);
    watch->id = store_execute_sql(
        transaction, "INSERT INTO watch VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
        "ttttittt", watch->user, watch->name, watch->dataset, query_text, watch->report_interval,
        upper_threshold, lower_threshold, false_alarm_rate);
}

void watch_delete(Transaction *transaction, const Watch *watch)
{
    store_execute_sql(transaction, "DELETE FROM memory WHERE watch = ?", "i", watch->id);
    store_execute_sql(transaction, "DELETE FROM watch WHERE id = ?", "i", watch->id);
}

void watch_write_state(Transaction *transaction, const Watch *watch, WatchStateSlot slot,
                       const WindowPatterns *patterns)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_auto(Buffer) packed = {.budget = budget};
    window_patterns_pack(patterns, &packed);
    if (packed.has_failed)
        store_record_status(transaction, SQLITE_NOMEM);
    store_execute_sql(transaction, "REPLACE INTO memory VALUES (?, ?, ?)", "iib", watch->id,
                      (int64_t)slot, packed.data, packed.size);
}

void watch_write_progress(Transaction *transaction, const Watch *watch, GBytes *packed_progress)
{
    store_execute_sql(transaction, "REPLACE INTO memory VALUES (?, ?, ?)", "iib", watch->id,
                      (int64_t)PROGRESS_SLOT_INDEX, g_bytes_get_data(packed_progress, nullptr),
                      g_bytes_get_size(packed_progress));
}

void watch_write_report(Transaction *transaction, const Watch *watch,
                        const WindowPatterns *patterns)
{
    store_execute_sql(transaction,
                      "UPDATE OR REPLACE memory SET part = ? WHERE watch = ? AND part = ?", "iii",
                      (int64_t)WATCH_STATE_PREVIOUS, watch->id, (int64_t)WATCH_STATE_REPORTED);
    watch_write_state(transaction, watch, WATCH_STATE_REPORTED, patterns);
}

void watch_erase_dataset_state(Transaction *transaction, const char *dataset)
{
    store_execute_sql(transaction,
                      "DELETE FROM memory WHERE watch IN (SELECT id FROM watch WHERE dataset = ?)",
                      "t", dataset);
}

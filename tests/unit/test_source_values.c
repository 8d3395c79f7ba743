#include <math.h>

#include "common/dataset/time_range.h"
#include "common/text/number.h"
#include "common/text/timestamp.h"
#include "tests/unit/sources.h"

static void test_text_keys_are_unique(void)
{
    char text[40];
    memset(text, 'a', sizeof text);
    for (size_t length = 1; length < sizeof text; length++) {
        TextKey key = text_key_from_text(text, length);
        CU_ASSERT(!text_key_equal(key, text_key_from_text(text, length + 1)));
        for (size_t position = 0; position < length; text[position++] = 'a') {
            text[position] = 'b';
            CU_ASSERT(!text_key_equal(key, text_key_from_text(text, length)));
        }
    }
}

static void test_parses_numbers(void)
{
    const struct {
        const char *text;
        DecimalMark mark;
        double value;
    } cases[] = {
        {"-3", 0, -3},
        {"2.5e3", 0, 2500},
        {"2,5", 0, 2.5},
        {"\u22121\u00a0200", 0, -1200},
        {"0,500", 0, 0.5},
        {"1.500", 0, 1.5},
        {"1,234.5", 0, 1234.5},
        {"1.234,5", 0, 1234.5},
        {"1 234 567", 0, 1234567},
        {"1,234,567", 0, 1234567},
        {"1,500", DECIMAL_POINT, 1500},
        {"1,500", DECIMAL_COMMA, 1.5},
        {"1,500", 0, NAN},
        {"1.500", DECIMAL_UNKNOWN, NAN},
        {"1,5", DECIMAL_POINT, NAN},
        {"1.2.3", 0, NAN},
        {"nan", 0, NAN},
        {"0x1", 0, NAN},
        {"-", 0, NAN},
        {"", 0, NAN},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        double value = 0;
        bool ok = number_parse(cell_from_string(cases[i].text), cases[i].mark, &value, nullptr);
        CU_ASSERT(ok ? value == cases[i].value : isnan(cases[i].value));
    }
}

static char *parse_and_format_time(const char *text, DateOrder order)
{
    int64_t time_us = 0;
    if (!timestamp_parse(cell_from_string(text), &(DateStyle){.order = order}, &time_us, nullptr))
        return g_strdup("refused");
    g_autoptr(GDateTime) epoch = g_date_time_new_from_unix_utc(0);
    g_autoptr(GDateTime) time = g_date_time_add(epoch, time_us);
    return g_date_time_format_iso8601(time);
}

static void test_parses_dates(void)
{
    const char *const equivalent_times[] = {"2024-03-14 20:30",
                                            "2024-03-14T21:30:00+01:00",
                                            "2024-03-14 15:30:00-05",
                                            "20240314T203000Z",
                                            "20240314203000",
                                            "2024/3/14 20:30:00.000",
                                            "14.3.2024 20:30",
                                            "14/03/2024 20:30",
                                            "3/14/2024 8:30 PM",
                                            "Thu, 14 Mar 2024 20:30:00 GMT",
                                            "March 14th, 2024, 8:30pm",
                                            "14-Mar-24 20:30",
                                            "1710448200",
                                            "1710448200000"};
    const char *const invalid_times[] = {
        "2024-02-30", "13/13/2024", "01/02/03", "2024-03-14 25:00", "2024-03-14 20:30 CET", "45365",
        "45365.5",    "soon",       "14/03"};
    for (size_t i = 0; i < G_N_ELEMENTS(equivalent_times); i++)
        sources_assert_matches(parse_and_format_time(equivalent_times[i], DATE_ORDER_UNKNOWN),
                               "2024-03-14T20:30:00Z");
    for (size_t i = 0; i < G_N_ELEMENTS(invalid_times); i++)
        sources_assert_matches(parse_and_format_time(invalid_times[i], DATE_ORDER_UNKNOWN),
                               "refused");
    sources_assert_matches(parse_and_format_time("01/02/03 12:00:00.25 AM", DATE_ORDER_MDY),
                           "2003-01-02T00:00:00.250000Z");
    sources_assert_matches(parse_and_format_time("01/02/03", DATE_ORDER_YMD),
                           "2001-02-03T00:00:00Z");
}

/* Returns the formatted baskets of February 2024. */
static char *read_february_baskets(const char *rows, const char *options)
{
    g_autofree char *content = g_strconcat("order,item,day,hour\n", rows, nullptr);
    sources_write("t.csv", content, -1);
    g_autoptr(SourceSpec) spec = sources_create_spec("t.csv", options);
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(GError) error = nullptr;
    g_autoptr(GPtrArray) parts = source_read(spec, 1, budget, &error);
    int64_t start_us = 1706745600 * G_TIME_SPAN_SECOND;
    g_autoptr(Snapshot) range_snapshot =
        parts == nullptr
            ? nullptr
            : snapshot_select_time_range(sources_get_single_snapshot(parts), start_us,
                                         start_us + 29 * G_TIME_SPAN_DAY, budget, &error);
    return range_snapshot != nullptr ? sources_format_snapshot(range_snapshot)
                                     : g_strconcat("! ", error->message, nullptr);
}

static void test_selects_time_ranges(void)
{
    const char *boundary_rows =
        "1,first,2024-02-01,00:00\n2,straddles,2024-02-01,00:01\n3,last,2024-02-29,"
        "23:59:59\n4,after,2024-03-01,\n2,x,2024-01-31,23:59\n5,undated,,\n";
    sources_assert_matches(read_february_baskets(boundary_rows, "time-column=day&time-column=hour"),
                           "first|last # 1 row had no time*");
    sources_assert_matches(read_february_baskets(boundary_rows, ""), "! *requires a time-column*");
    const char *day_option = "time-column=day";
    sources_assert_matches(
        read_february_baskets("1,a,01/02/2024,\n2,b,02/01/2024,\n3,c,13/01/2024,\n", day_option),
        "a");
    sources_assert_matches(
        read_february_baskets("1,a,01/02/2024,\n2,b,02/01/2024,\n3,c,01/13/2024,\n", day_option),
        "b");
    sources_assert_matches(read_february_baskets("1,a,01/02/2024,\n", day_option),
                           "! *--date-order*1/2/2024");
    sources_assert_matches(
        read_february_baskets("1,a,01/02/2024,\n", "time-column=day&date-order=dmy"), "a");
    sources_assert_matches(read_february_baskets("1,a,13/02/2024,\n2,b,02/13/2024,\n", day_option),
                           "! *some dates have the day first*");
    sources_assert_matches(read_february_baskets("1,a,never,\n", day_option),
                           "! *line 2: column 3: *value: never");
}

static void test_sorts_labels_by_frequency(void)
{
    sources_write("t.csv", "order,sku,name\n1,7,Tee\n2,7,Tea\n3,7, Tea\n1,8,\n1,7,Chai\n", -1);
    g_autoptr(SourceSpec) spec = sources_create_spec("t.csv", "label-column=name");
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(GPtrArray) parts = source_read(spec, 1, budget, nullptr);
    const Snapshot *snapshot = sources_get_single_snapshot(parts);
    g_autoptr(GArray) labels = snapshot_get_labels(snapshot, "7");
    g_autoptr(GArray) missing_labels = snapshot_get_labels(snapshot, "8");
    GString *formatted_text = g_string_new(nullptr);
    for (unsigned i = 0; i < labels->len; i++) {
        LabelCount label = g_array_index(labels, LabelCount, i);
        g_string_append_printf(formatted_text, "%s %d,", label.label, (int)label.count);
    }
    sources_assert_matches(g_string_free(formatted_text, false), "Tea 2,Chai 1,Tee 1,");
    CU_ASSERT_EQUAL(missing_labels->len, 0);
}

int main(void)
{
    const CU_TestInfo tests[] = {
        {"distinct strings have distinct keys", test_text_keys_are_unique},
        {"numbers", test_parses_numbers},
        {"dates", test_parses_dates},
        {"time ranges", test_selects_time_ranges},
        {"labels are sorted by descending frequency", test_sorts_labels_by_frequency},
        CU_TEST_INFO_NULL,
    };
    return suite_run("values in tables", tests);
}

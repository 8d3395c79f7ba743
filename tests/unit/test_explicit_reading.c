/* Tests that no basket changes how another is read if inference is disabled. */
#include "tests/unit/sources.h"

#define CSV_BASKETS "layout=baskets&header=no&delimiter=,"

static void check_cases(const SourceTestCase *cases, size_t case_count)
{
    for (const SourceTestCase *test_case = cases; test_case < cases + case_count; test_case++) {
        sources_write(test_case->file, test_case->content, -1);
        g_autoptr(SourceSpec) spec = sources_create_spec(test_case->file, test_case->options);
        source_spec_disable_inference(spec);
        g_autoptr(Budget) budget = budget_new(0, 0);
        g_autoptr(GError) error = nullptr;
        g_autoptr(GPtrArray) parts = source_read(spec, 1, budget, &error);
        sources_assert_matches(parts != nullptr
                                   ? sources_format_snapshot(sources_get_single_snapshot(parts))
                                   : g_strconcat("! ", error->message, nullptr),
                               test_case->expected);
    }
}

/* With inference, most of these files are rejected, or are read differently without one row. */
static void test_rows_are_read_independently(void)
{
    const SourceTestCase cases[] = {
        {"t.dat", "1 0 1\n0 0 1\n1 1 0\n", "", "0+1|0+1|0+1"},
        {"t.dat", "x,y\nz\n", "", "x,y|z*"},
        {"t.dat", "title\n1\n2\n3\n4\n", "", "1|2|3|4|title"},
        {"t.dat", "# a\nb\n", "", "#+a|b"},
        {"t.dat", "```\na\n```\n", "", "```|```|a"},
        {"t.xml", "<transactions><transaction><item>a</item></transaction></transactions>", "",
         "a"},
        {"t.dat", "a a A\n", "fold-case=true", "a"},
        {"t.csv", "2,a,b\n1,c\n3,a,c,d\n2,b,d\n", CSV_BASKETS, "1+c|2+a+b|2+b+d|3+a+c+d"},
        {"t.csv", "a,0,0\nb,c,0\nc,0,0\n", CSV_BASKETS, "0+a|0+b+c|0+c"},
        {"t.csv", "7,a\n8,b,c\n7,d\n", CSV_BASKETS "&basket-column=1", "a+d|b+c"},
        {"t.csv", "order_id,item\n1,{a}\n2,{b}\n", "delimiter=,&header=yes", "{a}|{b}"},
        {"t.csv", "o,i\n1,\"{a,b}\"\n", "basket-column=o&item-column=i&item-syntax=list", "a+b"},
        {"t.csv", "o,i\n1,a\n,b\n2,c\n,d\n", "basket-column=o&item-column=i", "a|c # 2 rows*"},
        {"t.csv", "o,i\n1,a\nAll,b\n", "basket-column=o&item-column=i", "a|b"},
        {"t.csv", "a,b\n1,0\n1,1\n0,1\n2,2\n", "layout=onehot&delimiter=,", "a|a+b|a+b|b"},
        {"t.csv", "id,x\n1,EU\n2,NA\n3,US\n", "layout=attributes&delimiter=,",
         "id=1+x=EU|id=2|id=3+x=US*"},
        {"t.csv", "o,i\n", "basket-column=o&item-column=i", " # *no baskets"},
    };
    check_cases(cases, G_N_ELEMENTS(cases));
}

static void test_undetermined_reading_is_rejected(void)
{
    const SourceTestCase cases[] = {
        {"t.txt", "a b\n", "", "! *specify --source-format;*"},
        {"t.json", "[[\"a\"]]", "", "! *does not support the JSON format*"},
        {"t.csv", "a,b\nc\n", "", "! *specify --delimiter;*"},
        {"t.csv", "a,b\nc\n", "delimiter=,", "! *specify --header;*"},
        {"t.tsv", "a\tb\nc\n", "header=no", "! *specify --layout;*"},
        {"t.tsv", "a\tb\nc\n", "layout=baskets", "! *specify --header;*"},
        {"t.tsv", "1\t0\n", "layout=onehot&header=no", "! *does not support --header no*"},
        {"t.csv", "o,i\n1,a\n,b\n", "basket-column=o&item-column=i&blank-ids=fill",
         "! *does not support --blank-ids fill*"},
        {"t.csv", "o,i,day\n1,a,13/02/2024\n", "basket-column=o&item-column=i&where=day>2024-01-01",
         "! *"},
    };
    check_cases(cases, G_N_ELEMENTS(cases));
}

static void test_query_rows_keep_their_persons(void)
{
    sources_execute_sql("t.sqlite", "CREATE TABLE t (visit, code, who);"
                                    "INSERT INTO t VALUES (1, 'a', 7), (1, 'b', 7), (1, 'c', 8)");
    g_autoptr(SourceSpec) spec =
        sources_create_spec("t.sqlite", "sql=SELECT * FROM t&person-column=who");
    source_spec_disable_inference(spec);
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(GPtrArray) parts = source_read(spec, 1, budget, nullptr);
    const Snapshot *snapshot = sources_get_single_snapshot(parts);
    sources_assert_matches(sources_format_snapshot(snapshot), "a+b|c");
    const uint64_t *person_hashes = snapshot->parts[0].segment->person_hashes;
    CU_ASSERT(person_hashes != nullptr && person_hashes[0] != person_hashes[1]);
}

int main(void)
{
    static const CU_TestInfo tests[] = {
        {"rows are read independently", test_rows_are_read_independently},
        {"an undetermined reading is rejected", test_undetermined_reading_is_rejected},
        {"a query's rows keep their persons", test_query_rows_keep_their_persons},
        CU_TEST_INFO_NULL,
    };
    return suite_run("explicit_reading", tests);
}

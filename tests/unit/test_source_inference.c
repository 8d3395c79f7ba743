#include "common/query/hierarchy_file.h"
#include "common/sources/reading_choices.h"
#include "tests/unit/sources.h"

#define SIZED_ROWS "2,a,b,\n1,c,,\n3,a,c,d\n2,b,d,\n"
#define SIZED_BASKETS "a+b|a+c+d|b+d|c"

static void test_excludes_basket_metadata(void)
{
    const SourceTestCase cases[] = {
        {"t.csv", "Order,Item 1,Item 2,Item 3\n" SIZED_ROWS, "", SIZED_BASKETS},
        {"t.csv", "Count,Item 1,Item 2,Item 3\n" SIZED_ROWS, "", SIZED_BASKETS},
        {"t.csv", "n,first,second,third\n" SIZED_ROWS, "layout=baskets", SIZED_BASKETS},
        {"t.csv", "2,a,b\n1,c\n3,a,c,d\n2,b,d\n", "", SIZED_BASKETS},
        {"t.csv", "Item 1,Item 2,Size\na,b,2\nc,,1\n", "", "a+b|c"},
        {"t.csv", "T1,a,b\nT2,a\nT3,b,c,d\n", "", "a|a+b|b+c+d"},
        {"t.csv", "907,a,b\n15,a,\n332,b,c\n", "layout=baskets", "a|a+b|b+c"},
        {"t.csv", "907,a\n15,a\n332,b\n", "layout=baskets&keep-column=1", "15+a|332+b|907+a"},
        {"t.csv", ",0,1\n0,a,b\n1,b,\n2,c,a\n", "", "a+b|a+c|b"},
        {"t.csv", "id,Item 1,Item 2\n1,a,b\n2,c,\nTotal,2,1\n", "",
         "a+b|c # 1 row contained a total*"},
        {"t.csv", "Order,Item 1,Item 2\n5,a,b\n7,c,\n5,d,\n", "",
         "! *--basket-column 1 or --ignore-column 1*"},
        {"t.csv", "Shop,Item 1,Item 2\nx,a,b\nx,c,\n", "layout=baskets",
         "! *column 1 may not contain items*"},
        {"t.csv", "Unnamed: 0,who,what\n0,1,a\n1,1,b\n", "layout=long", "a+b"},
        {"t.csv", "a,b,x\nb,,x\na,,x\nb,,y\n", "", "! *column 3 may not contain items*"},
        {"t.csv", "a,b,x\n,b,x\na,,x\na,,x\na,,x\n", "layout=baskets", "a+b+x|a+x|a+x|a+x|b+x"},
        {"t.csv", "a,b,x\n,b,x\na,,x\na,,x\na,,x\n", "", "! *cannot detect the table layout*"},
        {"t.csv", "order,item\n1,a\n2,b\nTotal,2\n", "", "a|b # 1 row contained a total*"},
    };
    sources_check_cases(cases, G_N_ELEMENTS(cases));
}

static void test_excludes_onehot_metadata(void)
{
    const SourceTestCase cases[] = {
        {"t.csv", ",invoice,a,b\n0,71,True,False\n1,72,True,True\n", "", "a|a+b"},
        {"t.csv", ",invoice,a,b\n0,71,True,False\n1,72,True,True\n", "layout=onehot", "a|a+b"},
        {"t.csv", "Unnamed: 0,a,b,customer_id\n0,1,0,44\n1,1,1,19\n", "layout=onehot", "a|a+b"},
        {"t.csv", "order,a,b,All\n71,1,0,1\n72,1,1,2\nAll,2,1,3\n", "",
         "a|a+b # 1 row contained a total*"},
        {"t.csv", "order,a,b,All\n71,2,0,2\n72,1,1,2\nAll,3,1,4\n", "layout=onehot",
         "a|a+b # 1 row contained a total*"},
        {"t.csv", "a,b,Insgesamt\n1,0,1\n1,1,2\n0,1,1\n1,1,2\n", "layout=onehot", "a|a+b|a+b|b"},
        {"t.csv", "a,b\n1,0\n1,1\n0,1\n2,2\n", "layout=onehot",
         "a|a+b|b # 1 row contained a total*"},
        {"t.csv", "a,b\n1,0\n1,1\n0,1\n2,3\n", "layout=onehot", "a|a+b|a+b|b"},
        {"t.csv", "ticket,a,All\n1,0,0\n1,1,1\n0,1,0\n", "", "All+a+ticket|a|ticket"},
        {"t.csv", "a,b,age\n1,0,34\n1,1,70\n0,1,34\n", "layout=onehot",
         "! *column 3 may not contain items*--ignore-column age*--keep-column age"},
        {"t.csv", "a,b,age\n1,0,34\n1,1,70\n0,1,34\n", "layout=onehot&keep-column=age",
         "a+age|a+age+b|age+b"},
        {"t.csv", "1,0,0\n0,1,1\n", "", "1|2+3"},
        {"t.txt", "1.00e+00 0.00e+00 0.00e+00\n0.00e+00 1.00e+00 1.00e+00\n", "", "1|2+3"},
        {"t.csv", "a,b,c,remark\n1,0,0,new\n1,1,0,old\n", "",
         "! *one-hot table, but column 4 contains text*"},
        {"t.csv", "\"a\",\"b\"\n\"1\",1,0\n\"2\",1,1\n\"3\",0,1\n", "", "a|a+b|b"},
        {"t.tab", "a\tb\tname\nd\td\ts\n\t\tmeta\n1\t\tx\n1\t1\ty\n", "",
         "a|a+b # 2 rows preceded*"},
        {"t.tab", "a\tb\nd\td\n\t\n1\t\n1\t1\n", "", "a|a+b # 1 row preceded*"},
    };
    sources_check_cases(cases, G_N_ELEMENTS(cases));
}

static void test_parses_list_syntax(void)
{
    const char *const lists[][2] = {
        {"{a,\"b c\"}", "{a}"},
        {"{a,\"b c\",NULL}", "{a}"},
        {"[a, b c]", "[a]"},
        {"WrappedArray(a, b c)", "WrappedArray(a)"},
        {"ARRAY['a','b c']", "ARRAY['a']"},
        {"['a', 'b c']", "['a']"},
        {"['a' 'b c']", "['a']"},
        {"[\"a\", \"b\\u0020c\"]", "[\"a\"]"},
        {"('a', 'b c')", "('a',)"},
        {"frozenset({'a', 'b c'})", "frozenset({'a'})"},
        {"c(\"a\", \"b c\", NA)", "a"},
        {"array(['a', 'b c'], dtype=object)", "[u'a']"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        g_autoptr(GString) rows = g_string_new(nullptr);
        g_string_printf(rows, "1,~%s~\n2,~%s~\n", lists[i][0], lists[i][1]);
        g_string_replace(rows, "\"", "\"\"", 0);
        g_string_replace(rows, "~", "\"", 0);
        for (const char *const *header =
                 (const char *[]){"order,items\n", "who,what\n", "", nullptr};
             *header != nullptr; header++) {
            g_autofree char *content = g_strconcat(*header, rows->str, nullptr);
            if (**header != '\0' || lists[i][1][0] != 'a')
                sources_check_cases(&(SourceTestCase){"t.csv", content, "",
                                                      strchr(content, 'N') != nullptr
                                                          ? "a|a+b c # 1 cell*"
                                                          : "a|a+b c"},
                                    1);
        }
    }
    const SourceTestCase cases[] = {
        {"t.csv", "{a,b}\n{a}\n{}\n", "", "|a|a+b"},
        {"t.csv", "order,items\n1,{a,b}\n2,{a}\n", "", "a|a+b"},
        {"t.csv", "order,items\n1,[1 2]\n2,[1]\n", "", "1|1+2"},
        {"t.csv", "order,items\n1,\"{a,b}\"\n2,{a}\n", "item-separator=,", "a|a+b"},
        {"t.csv", "order,items\n1,{a}\n", "item-syntax=text", "{a}"},
        {"t.csv", "order,item\n1,[none]\n1,a\n", "", "[none]+a"},
        {"t.csv", "tags,age\n\"{a,b}\",\"[1,5]\"\n", "layout=attributes",
         "age=[1,5]+tags=a+tags=b"},
        {"t.csv", "order,items\n1,\"{'a': 2}\"\n", "", "! *line 2: *records instead of items*"},
        {"t.csv", "order,items\n1,\"['a', ...]\"\n", "", "! *line 2: *abbreviated*"},
        {"t.csv", "order,items\n1,\"['a',\u00a0 'b']\"\n", "", "a+b"},
        {"t.csv", "'a','b c'\n'a'\n", "", "a|a+b c"},
        {"t.csv", "'a',b\n'a'\n", "", "'a'|'a'+b"},
        {"t.basket", "a=2, b\nb=1.5, c=0\n", "", "a+b|b"},
        {"t.csv", "a=2,b\na\n", "", "a|a+b"},
        {"t.csv", "b,a=2\nb\n", "", "! *--item-syntax text\n*--item-syntax quantity"},
        {"t.csv", "b,a=2\nb\n", "item-syntax=text", "a=2+b|b"},
        {"t.dat", "age=2 sex=m\nage=2\n", "", "age=2|age=2+sex=m"},
    };
    sources_check_cases(cases, G_N_ELEMENTS(cases));
}

static void test_applies_missing_value_rule(void)
{
    const SourceTestCase cases[] = {
        {"t.csv", "\"\",\"V1\",\"V2\",\"V3\"\n\"1\",\"a\",NA,NA\n\"2\",\"NA\",\"a\",\"b\"\n", "",
         "NA+a+b|a # 2 cells marked a missing value*"},
        {"t.csv", "a,nan,nan\nb,a,c\n", "layout=baskets", "a|a+b+c # 2 cells*"},
        {"t.dat", "1 2 0 0\n3 0 0 0\n1 2 3 4\n", "", "1+2|1+2+3+4|3 # 5 cells*"},
        {"t.csv", "a,NA\nNA\nb,a,NA\n", "", "NA|NA+a|NA+a+b"},
        {"t.csv", "order,item\n1,NA\n1,a\n", "", "NA+a"},
        {"t.csv", "order,item\n1,NA\n1,a\n", "missing-value=NA", "a # 1 cell marked*"},
        {"t.csv", "a,b\nt,?\nt,t\n", "", "a|a+b # 1 cell marked*"},
        {"t.csv", "a,b\n2,NA\n", "layout=onehot", "a # 1 cell marked*"},
        {"t.csv", "x,y\nNone,?\nb,NA\nb,\n", "layout=attributes", "x=None|x=b|x=b # 2 cells*"},
        {"t.csv", "x,y\na,?\n", "layout=attributes&literal-value=?", "x=a+y=?"},
        {"t.csv", "region,y\nEU,NA\nNA,1\n", "layout=attributes",
         "region=EU|region=NA+y=1 # 1 cell*"},
        {"t.csv", "Sales Region,y\nNA,NA\n", "layout=attributes", "sales region=NA # 1 cell*"},
        {"t.csv", "desk\nEU\nNA\n", "layout=attributes",
         "! *NA in column 1*--literal-value NA*--literal-value NA*--missing-value NA"},
        {"t.csv", "desk\nEU\nNA\n", "layout=attributes&literal-value=NA", "desk=EU|desk=NA"},
        {"t.csv", "region\nnorth\nNA\n", "layout=attributes", "! *NA in column 1*"},
        {"t.arff", "@relation r\n@attribute x {EU,NA}\n@data\nEU\nNA\n", "", "x=EU|x=NA"},
        {"t.csv", "x,age\na,NA\na,-99\na,20\n", "bins=age=18&missing-value=-99",
         "age=[18,inf)+x=a|x=a|x=a # 2 cells*"},
        {"t.csv", "order,item\nNA,a\n", "literal-value=NA", "a"},
        {"t.csv", "order,item,n\n1,a,NA\n1,b,2\n", "where=n>0", "b # 1 row did not pass*"},
        {"t.csv", "order,item,day\n1,a,NaT\n", "time-column=day", "a # 1 row had no time*"},
        {"t.dat", "a ? b\na\n", "missing-value=?", "a|a+b # 1 cell marked*"},
        {"t.csv", "order,item\n1,oat\u00a0milk\n2,oat milk\n2,a\n", "", "a+oat milk|oat milk"},
    };
    sources_check_cases(cases, G_N_ELEMENTS(cases));
}

static void test_fills_blank_ids(void)
{
    sources_write("t.csv",
                  "order,item,shop,kind\n1,a,x,sale\n,b,,\n2,a,y,sale\n,c,,\n3,d,y,return\n,e,,\n",
                  -1);
    const SourceTestCase cases[] = {
        {"t.csv", nullptr, "", "! *--blank-ids fill or skip*--blank-ids fill*--blank-ids skip"},
        {"t.csv", nullptr, "blank-ids=fill", "a+b|a+c|d+e"},
        {"t.csv", nullptr, "blank-ids=skip", "a|a|d # 3 rows had no basket id*"},
        {"t.csv", nullptr, "blank-ids=fill&site-column=shop&where=kind=sale",
         "x: a+b; y: a+c # 2 rows*"},
    };
    sources_check_cases(cases, G_N_ELEMENTS(cases));
}

static void test_reads_space_separated_tables(void)
{
    const SourceTestCase cases[] = {
        {"t.txt", "\"oat milk\" rye\n'oat milk'  \"12 eggs\"\n", "",
         "12 eggs+oat milk|oat milk+rye"},
        {"t.txt", "\"a b\" \"c\"\n\"c\"\n", "layout=baskets", "a b+c|c"},
        {"t.txt", "1 0 1\n0 0 1\n", "", "1+3|3"},
        {"t.txt", "a b\n1 0\n1 1\n", "", "a|a+b"},
        {"t.txt", "a b\n2 0\n1 1\n", "layout=onehot", "a|a+b"},
        {"t.dat", "1 0 1\n0 0 1\n", "layout=baskets", "0+1|0+1"},
        {"t.data", "  1   1   2  7  8\n  2   2   1  7\n  3   3   2  8  9\n", "", "7|7+8|8+9"},
        {"t.data", "1 1 2 7 8\n2 2 1 7\n3 3 2 8 9\n", "layout=baskets", "7|7+8|8+9"},
        {"t.data", " 1 1 7\n 1 1 8\n 2 2 7\n 2 2 9\n", "", "! *--basket-column 2 --item-column 3"},
        {"t.data", " 1 1 7\n 1 1 8\n 2 2 7\n 2 2 9\n", "basket-column=2&item-column=3", "7+8|7+9"},
        {"t.dat", "1 a b\n2 a\n3 b\n4 c\n5 a\n", "", "a|a|a+b|b|c"},
        {"t.dat", "1 2\n1 3\n2 4\n", "", "1+2|1+3|2+4"},
        {"t.dat", "1 2\n1 3\n2 4\n", "layout=long", "2+3|4"},
        {"t.txt", "order item\n1 a\n1 b\n", "", "a+b"},
        {"t.dat", "1 9\n2 1 9\n3 1\n4 1\n5 2\n6 2\n7 1\n8 1 2\n9 1\n10 2\n", "",
         "! *column 1 may not contain items*"},
    };
    sources_check_cases(cases, G_N_ELEMENTS(cases));
}

static void test_lists_ambiguous_readings(void)
{
    sources_write("t.csv", "who,sex,what\n1,f,a\n1,f,b\n2,m,a\n2,m,c\n", -1);
    g_autofree char *message = sources_read("t.csv", "", 1);
    sources_assert_matches(g_strndup(message, strcspn(message, "\n")), "! *--layout*");
    CU_ASSERT(strstr(message, "who") > strchr(message, '\n'));
    sources_assert_matches(
        reading_choices_format_commands(message, (const char *[]){"fedmine", "a b", nullptr}),
        "*\n    fedmine 'a b' --layout long --header yes --basket-column who --item-column what\n*"
        "\n    fedmine 'a b' --layout attributes");
    sources_assert_matches(reading_choices_format_settings(message),
                           "*\n    basket-column = who\n    item-column = what\n*");
    sources_check_cases(
        &(SourceTestCase){"t.csv", "a;b\nc,d\n", "", "! *--delimiter ,*--delimiter ';'"}, 1);
}

static void test_suggests_composite_basket_id(void)
{
    sources_check_cases(
        &(SourceTestCase){"t.csv", "who,day,item\n1,mo,a\n1,tu,b\n2,mo,a\n2,mo,c\n", "",
                          "! *--basket-column who --basket-column day --item-column item*"},
        1);
}

static void test_verifies_rows_after_sample(void)
{
    g_autoptr(GString) sized_rows = g_string_new(nullptr);
    g_autoptr(GString) indexed_rows = g_string_new(nullptr);
    for (int i = 0; i < 600; i++) {
        g_string_append(sized_rows, "2,a,b\n1,c\n");
        g_string_append_printf(indexed_rows, "%d,a,b\n%d,c\n", 2 * i, 2 * i + 1);
    }
    const SourceTestCase cases[] = {
        {"t.csv", g_string_append(sized_rows, "7,8\n")->str, "",
         "! *line 1201: column 1 contains the basket size in the first rows*"},
        {"t.csv", g_string_append(indexed_rows, "a,b\n")->str, "",
         "! *line 1201: column 1 contains the row index in the first rows*"},
    };
    sources_check_cases(cases, G_N_ELEMENTS(cases));
}

static void test_skips_code_fence(void)
{
    const SourceTestCase cases[] = {
        {"t.csv", "```csv\na,b\na\n```\n", "", "a|a+b"},
        {"t.csv", "```\r\norder,item\r\n1,a\r\n```", "", "a"},
        {"t.txt", "```text\n1 2\n2\n```\n\n", "", "1+2|2"},
        {"t.json", "```json\n[[\"a\", \"b\"], [\"a\"]]\n```\n", "", "a|a+b"},
        {"t.csv", "```\norder,item\n1,a,b\n```\n", "layout=long", "! *line 3: *"},
    };
    sources_check_cases(cases, G_N_ELEMENTS(cases));
}

static char *read_with_legacy_rules(const char *name, const char *content, const char *options)
{
    sources_write(name, content, -1);
    g_autoptr(SourceSpec) spec = sources_create_spec(name, options);
    source_spec_set_legacy_rules(spec);
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(GPtrArray) parts = source_read(spec, 1, budget, nullptr);
    return sources_format_snapshot(sources_get_single_snapshot(parts));
}

static void test_keeps_legacy_content(void)
{
    const SourceTestCase cases[] = {
        {"t.csv", "Order,Item 1,Item 2\n2,a,b\n1,c,\n2,a,d\n", "", "a+b+d|c"},
        {"t.csv", "x,y\na,?\n", "layout=attributes", "x=a+y=?"},
        {"t.csv", "order,item\n1,a\n,b\n?,a\n,c\n", "", "a|a # 2 rows*"},
        {"t.csv", "order,item\n1,{a}\n", "", "{a}"},
        {"t.txt", "1 0 1\n0 0 1\n", "", "0+1|0+1"},
        {"t.txt", "\"a b\"\n", "", "\"a+b\""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        sources_assert_matches(
            read_with_legacy_rules(cases[i].file, cases[i].content, cases[i].options),
            cases[i].expected);
}

static void test_prefers_hierarchy_ids_to_names(void)
{
    const char *path =
        sources_write("h.csv", "id,name,aisle\n1,3,dairy\n2,Rye,bakery\n3,1,fruit\n", -1);
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(Hierarchy) hierarchy = hierarchy_read(path, budget, nullptr);
    CU_ASSERT_FATAL(hierarchy != nullptr);
    CU_ASSERT_STRING_EQUAL(hierarchy_get_group(hierarchy, "1", 0), "aisle:dairy");
    CU_ASSERT_STRING_EQUAL(hierarchy_get_group(hierarchy, "3", 0), "aisle:fruit");
    CU_ASSERT_STRING_EQUAL(hierarchy_get_group(hierarchy, "Rye", 0), "aisle:bakery");
}

int main(void)
{
    const CU_TestInfo tests[] = {
        {"ids, sizes and totals beside baskets", test_excludes_basket_metadata},
        {"ids and totals in one-hot tables", test_excludes_onehot_metadata},
        {"list syntax", test_parses_list_syntax},
        {"missing values", test_applies_missing_value_rule},
        {"blank ids", test_fills_blank_ids},
        {"space-separated tables", test_reads_space_separated_tables},
        {"ambiguous files list their readings", test_lists_ambiguous_readings},
        {"composite basket ids", test_suggests_composite_basket_id},
        {"rows after the sample", test_verifies_rows_after_sample},
        {"Markdown code fences", test_skips_code_fence},
        {"legacy rules", test_keeps_legacy_content},
        {"hierarchy ids take precedence over names", test_prefers_hierarchy_ids_to_names},
        CU_TEST_INFO_NULL,
    };
    return suite_run("inference", tests);
}

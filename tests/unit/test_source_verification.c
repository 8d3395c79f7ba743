/* Tests that comments, padding, lists and quantities are recognized wherever they first occur. */
#include "tests/unit/sources.h"

static void test_skips_comments(void)
{
    const SourceTestCase cases[] = {
        {"t.dat", "1 2\n# week 2\n2\n#\n## 3\n", "", "1+2|2*"},
        {"t.txt", "a b\n# north, south\na\n", "", "a|a+b # 1 row contained a comment*"},
        {"t.dat", "a #1\n#1 b\n", "", "#1+a|#1+b"},
        {"t.dat", "a b\n# a\n", "literal-value=#", "#+a|a+b*"},
        {"t.dat", "# a\na b\n", "literal-value=#", "#+a|a+b*"},
        {"t.dat", "1 2 # week 2\n2\n", "", "! *could start a comment*--literal-value '#'"},
        {"t.csv", "a,b\n# north, south\na\n", "", "a|a+b # 1 row contained a comment*"},
        {"t.csv", "T1,a,b\n# x\nT2,a\nT3,b,c,d\n", "", "a|a+b|b+c+d # 1 row*"},
        {"t.csv", "Sales\n# x\norder,item\n# y\n1,a\n# z,\n1,b\n", "",
         "a+b # 2 rows preceded* # 2 rows contained a comment*"},
        {"t.csv", "a,b\n1,0\n# x\n1,1\n", "", "a|a+b # 1 row contained a comment*"},
        {"t.csv", "order,item\n1,a\n2,b\nTotal,2\n# end\n", "", "a|b # *comment* # *total*"},
        {"t.csv", "#,order,item\n1,7,a\n2,7,b\n", "", "a+b"},
        {"t.csv", "order,item\n1,a\n# 1,b\n", "", "! *line 3: *a comment or data*"},
        {"t.csv", "order,item\n# 1,a\n# 1,b\n", "literal-value=#", "a+b"},
    };
    sources_check_cases(cases, G_N_ELEMENTS(cases));
}

static void test_verifies_small_sites(void)
{
    const SourceTestCase cases[] = {
        {"t.csv", "a,b,NA\nb,a,c\n", "layout=baskets",
         "! *--missing-value NA\n*--literal-value NA"},
        {"t.csv", "a,b,NA\nb,a,c\n", "layout=baskets&missing-value=NA", "a+b|a+b+c # *"},
        {"t.csv", "a,b,NA\nb,a,c\n", "layout=baskets&literal-value=NA", "NA+a+b|a+b+c"},
        {"t.dat", "1 2 0\n1 2 3\n", "", "! *0 at the end of a row could be padding*"},
        {"t.dat", "1 2 0\n1 2 3\n", "literal-value=0", "0+1+2|1+2+3"},
        {"t.dat", "0 1 2\n1 2 0\n", "", "0+1+2|0+1+2"},
        {"t.dat", "a NA\nNA b\n", "", "NA+a|NA+b"},
        {"t.csv", "order,item\n1,a\n2,\"[a, b]\"\n", "",
         "! *--item-syntax text\n*--item-syntax list"},
        {"t.csv", "order,item\n1,a\n2,[a]\n", "", "! *a list of items*"},
        {"t.csv", "order,item\n1,a\n2,\"[a, b]\"\n", "item-syntax=list", "a|a+b"},
        {"t.csv", "order,item\n1,a\n2,a=2\n", "", "! *an item with a quantity*"},
    };
    sources_check_cases(cases, G_N_ELEMENTS(cases));
}

static void test_verifies_rows_after_sample(void)
{
    const struct {
        const char *file, *header, *repeated_rows, *last_rows, *expected;
    } cases[] = {
        {"t.dat", "", "1 2\n2\n", "# 7 8\n3\n", "1+2|*|2|3 # 1 row contained a comment*"},
        {"t.csv", "", "a,b\nb\n", "# x,y\nc\n", "a+b|*|b|c # 1 row contained a comment*"},
        {"t.dat", "", "1 2 3\n2 3 4\n", "5 0 0\n", "1+2+3|*|2+3+4|5 # 2 cells*"},
        {"t.dat", "", "1 2 3\n2 3 4\n", "5 6 -1\n", "! *-1 at the end of a row*"},
        {"t.dat", "", "1 2 3\n2 0 0\n", "0 5 6\n", "! *0 at the end of a row*"},
        {"t.csv", "", "a,b,c\nb,c,d\n", "e,NA,NA\n", "a+b+c|*|b+c+d|e # 2 cells*"},
        {"t.csv", "", "a,b\nb\n", "e,nan,nan,nan\n", "a+b|*|b|e # 3 cells*"},
        {"t.csv", "V1,V2,V3\n", "a,b,c\nb,NA,NA\n", "e,nan,nan\n", "! *nan at the end of a row*"},
        {"t.csv", "Item 1,Item 2\n", "a,b\nb,c\n", "e,NULL\n", "a+b|*|b+c|e # 1 cell*"},
        {"t.csv", "", "a,b\nb\n", "c,NA\n", "NA+c|a+b|*|b"},
        {"t.csv", "", "a,b\nb\n", "c=3,b=2\n", "a+b|*|b|b+c"},
        {"t.dat", "", "a b\nb\n", "c=3 b=2\n", "a+b|*|b|b+c"},
        {"t.dat", "", "a b\nb\n", "c=3\n", "! *an item with a quantity*"},
        {"t.csv", "order,item\n", "1,a\n1,b\n", "2,\"['c', 'd']\"\n", "a+b|c+d"},
        {"t.csv", "order,item\n", "1,a\n1,b\n", "2,\"{c,d}\"\n", "! *a list of items*"},
        {"t.csv", "", "a,b\nb\n", "a,b,\"['c', 'd']\"\n", "! *a list of items*"},
        {"t.csv", "", "a,b\nb\n", "['c', 'd']\n", "! *a list that the delimiter splits*"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GString) content = g_string_new(cases[i].header);
        for (int repetition = 0; repetition < 600; repetition++)
            g_string_append(content, cases[i].repeated_rows);
        g_string_append(content, cases[i].last_rows);
        sources_check_cases(&(SourceTestCase){cases[i].file, content->str, "", cases[i].expected},
                            1);
    }
}

static void test_rejects_ambiguous_structure(void)
{
    sources_write("map.csv", "item,code\ntea,1\n", -1);
    const SourceTestCase cases[] = {
        {"t.txt", "a b\nb c\na c\nb 1,5\n", "", "! *--source-format fimi\n*--source-format csv"},
        {"t.txt", "a b\nb c\na c\nb 1,5\n", "source-format=fimi", "1,5+b|a+b|a+c|b+c"},
        {"t.txt", "a b\nb c\na c\nb c,d\n", "source-format=csv", "a b|a c|b c|b c+d*"},
        {"t.csv", "a,b\n-,-\n1,0\n1,1\n", "", "! *a row of units or a basket*"},
        {"t.csv", "a,b\n-,-\n1,0\n1,1\n", "missing-value=-", "|a|a+b # 2 cells*"},
        {"t.csv", "a,b\n-,-\n1,-\n1,1\n", "", "|a|a+b # 3 cells*"},
        {"t.csv", "a,b,x\nb,,x\na,,x\nb,,x\na,b,x,c\n", "", "! *column 3 may not contain items*"},
        {"t.dat", "1\n", "code-map=map.csv", "1 # code-map matches no item*"},
    };
    sources_check_cases(cases, G_N_ELEMENTS(cases));
}

int main(void)
{
    const CU_TestInfo tests[] = {
        {"comments", test_skips_comments},
        {"padding and syntax at small sites", test_verifies_small_sites},
        {"padding and syntax after the sample", test_verifies_rows_after_sample},
        {"ambiguous separators, rows and columns", test_rejects_ambiguous_structure},
        CU_TEST_INFO_NULL,
    };
    return suite_run("verification", tests);
}

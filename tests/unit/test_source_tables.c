#include "common/query/hierarchy_file.h"
#include "tests/unit/sources.h"

static void test_parses_basket_rows(void)
{
    const SourceTestCase cases[] = {
        {"t.csv", "a,b,c\na,,\nb,,\n", "", "a|a+b+c|b"},
        {"t.csv", "a,a,b\na,c\nb\n", "", "a+b|a+c|b"},
        {"t.csv", "007\n7\n007\nNA", "", "007|007|7|NA"},
        {"t.csv", "whole milk\nbread, whole milk \n\n,,\ntea\n", "",
         "bread+whole milk|tea|whole milk"},
        {"t.csv", "\"a,b\"\n\"a,b\"\n", "", "a,b|a,b # *item-separator"},
        {"t.csv", "\"a,b\"\n\"a,b\"\n", "item-separator=,", "a+b|a+b"},
        {"t.csv", "a,b\na,b\n", "", "a+b|a+b"},
        {"t.csv", "a,b\nb,c\na,c\n", "", "a+b|a+c|b+c"},
        {"t.csv", "Item 1,Item 2\na,b\nc,\n", "", "a+b|c"},
        {"t.csv", "0,1\na,b\nc,\n", "", "a+b|c"},
        {"t.csv", "Products\n\"a,b\"\nc\n", "item-separator=,", "a+b|c"},
        {"t.csv", "tid,item1,item2\n1,a,b\n2,c,\n", "", "a+b|c"},
        {"t.csv", "1,a,b\n2,c\n3\n", "layout=baskets&basket-column=1", "|a+b|c"},
        {"t.csv", "x,y\na,b\nc\n", "layout=baskets&header=yes", "a+b|c"},
        {"t.csv", "who,what\n1,a;b\n2,c;a\n", "item-column=what&item-separator=;", "a+b|a+c"},
        {"t.csv", "12\" pizza,tea\ntea\n\"say \"\"hi\"\"\",\"two\nlines\"\n", "",
         "12\" pizza+tea|say \"hi\"+two\nlines|tea # *line breaks*"},
        {"t.csv", "Milk,milk\nbag\nmilk,bag\n", "fold-case&ignore-item=BAG", "|milk|milk"},
        {"t.csv", "# Exported, today\na,b\nb\n", "", "a+b|b # 1 row preceded*"},
        {"t.csv", "", "", " # *no baskets"},
    };
    sources_check_cases(cases, G_N_ELEMENTS(cases));
}

static void test_parses_long_tables(void)
{
    const SourceTestCase cases[] = {
        {"t.csv", "Order ID,Product\n1,a\n2,a\n1,b\n1,a\n", "", "a|a+b"},
        {"t.csv", "Product,Order ID\na,1\nb,1\n", "", "a+b"},
        {"t.csv", "order,item\n1,a\n,b\n2,a\n", "", "a|a # 1 row had no basket id; skipped"},
        {"t.csv", "order,item\n1,\n2,a\n2,b\n3,bag\n", "ignore-item=bag", "||a+b"},
        {"t.csv", "1,čaj\n2,čaj\n2,茶\n", "layout=long", "čaj|čaj+茶"},
        {"t.csv", "Rechnung,Ware\n1,a\n1,b\n", "basket-column=1&item-column=2", "a+b"},
        {"t.csv", "ann,a\nann,b\n", "layout=long", "a+b"},
        {"t.csv", "shop,order,item\nx,1,a\ny,1,b\nx,1,c\n",
         "basket-column=shop&basket-column=order&item-column=item", "a+c|b"},
        {"t.csv", "order,item\n01,a\n1,b\n 1 ,c\n", "", "a|b+c"},
        {"t.csv", "order,item\n", "", " # *no baskets"},
        {"t.csv", "order,item,n\n1,a,2\nTotal,,2\n", "", "a # 1 row contained a total; skipped"},
        {"t.csv", "order,item\n9,a\n10,b\n9,c\n", "", "a+c|b"},
        {"t.csv", "order,item,n\n1,a,2\nSumme,,2\n", "", "a # 1 row contained a total; skipped"},
        {"t.csv", "0,1\nTrue,False\nTrue,True\n", "", "0|0+1"},
        {"t.csv", "0,1\n0,1\n1,1\n0,1\n", "layout=onehot", "0+1|1|1"},
        {"t.csv", "0,1\n0,1\n1,0\n1,5\n", "layout=long&header=yes", "0+5|1"},
        {"t.csv", "0,1\n7,a\n0,1\n8,b\n", "layout=long&header=yes", "a|b # *repeated the header*"},
        {"t.csv", "7,8\n0,1\n7,8\n1,0\n", "layout=onehot", "7|8 # *repeated the header*"},
        {"t.csv", "order,item\n1,a\n\ufeffOrder,ITEM\n2,b\n", "", "a|b # *repeated the header*"},
        {"t.csv", "order,item\n1,a\nitem,order\nb,2\n", "", "! *line 3: a second header*"},
        {"t.csv", "order,item\n1,a\nNULL,b\n\\N,c\nNA,d\n", "", "a # 3 rows had no basket id*"},
        {"t.csv", "order,item\n-,\n1,a\nn/a,b\n#REF!,c\n#1001,d\nNan,e\n", "",
         "a|d|e # 3 rows had no basket id*"},
        {"t.csv", "shop,order,item\nNA,1,a\nx,NULL,b\nx,NULL,c\n,2,d\nNA,NA,e\n",
         "basket-column=shop&basket-column=order", "a # 4 rows had no basket id*"},
        {"t.csv", "shop,order,item\nx,1.23E+15,a\n", "basket-column=shop&basket-column=order",
         "! *line 2: *a spreadsheet has rounded it*"},
        {"t.csv", "order,item\n1.23E+15,a\n", "", "! *line 2: *a spreadsheet has rounded it*"},
        {"t.csv", "order,item\n1,4.00638E+12\n", "", "4.00638E+12 # *rounded long codes*"},
        {"t.csv", "order,item\n1,NULL\n1,NA\n", "", "NA+NULL # NULL or *--missing-value"},
        {"t.csv", "order,item\n1,=\"007\"\n", "", "=\"007\" # *with those characters*"},
        {"t.csv", "order,item\n1,['a']\n", "item-syntax=text", "['a'] # *list syntax*"},
    };
    sources_check_cases(cases, G_N_ELEMENTS(cases));
}

static void test_parses_csv_dialects(void)
{
    const SourceTestCase cases[] = {
        {"t.csv", "order;item;price\n1;a;1,5\n1;é;2,5\n2;a;1,5\n", "", "a|a+é"},
        {"t.csv", "order\titem\n1\ta\n1\té\n2\ta", "", "a|a+é"},
        {"t.csv", "order|item\r1|a\r1|e\u0301\r2|a\r", "", "a|a+é"},
        {"t.csv", "\ufefforder,item\r\n1,a\r\n\r\n1,é\r\n,\r\n2,a\r\n", "", "a|a+é"},
        {"t.csv", "sep=;\r\norder;item\r\n1;a\r\n1;é\r\n2;a\r\n", "", "a|a+é"},
        {"t.csv", "\"order\", \"item\"\n\"1\",\" a\u00a0\"\n1 , \"é\" \n2,a\n", "", "a|a+é"},
        {"t.csv", " ORDER , Item ,\n1,a,\n1,é,\n2,a,\n", "basket-column=order&item-column=item",
         "a|a+é"},
        {"t.csv", "Sales, March\n\norder,item,n\n1,a,1\n1,é,1\n2,a,1\n",
         "basket-column=order&item-column=item", "a|a+é # 1 row preceded the table; skipped"},
        {"t.csv", "Sales,,\norder,item,n\n1,a,1\n1,é,1\n2,a,1\n", "", "a|a+é # 1 row preceded*"},
        {"t.csv", "order,item\n1,a\n1,é\norder,item\n2,a\n", "",
         "a|a+é # 1 row repeated the header; skipped"},
        {"t.csv",
         "order,item\n1,a\n1,\xe9"
         "\n2,a\n",
         "encoding=windows-1252", "a|a+é"},
    };
    sources_check_cases(cases, G_N_ELEMENTS(cases));
}

static void test_rejects_ambiguous_or_malformed(void)
{
    const SourceTestCase cases[] = {
        {"t.csv", "smoker,diabetic\nyes,no\nno,yes\n", "",
         "! *t.csv: cannot detect the table layout*--layout*row 2: yes | no*"},
        {"t.csv", "1,a\n1,b\n2,a\n", "", "! *cannot detect the table layout*"},
        {"t.csv", "1,5\n1,2\n2,5\n", "", "! *cannot detect the table layout*"},
        {"t.csv", "a;b\nc,d\n", "", "! *--delimiter*"},
        {"t.csv", "who,what\nann,a\nann,b\n", "layout=long", "! *--header yes or no*"},
        {"t.csv", "order,item\n1,a\r\n2,b,c\n", "",
         "! *t.csv, line 3: the row has 3 cells, but the table has 2 columns*"},
        {"t.csv", "order,item,n\n1,\"a\nb\",1\n2,b\n", "", "! *line 4: the row has 2 cells*"},
        {"t.csv", "order,item\n1,a\n2,\"b\n3,c\n", "", "! *line 3: unterminated quotation mark"},
        {"t.csv", "order,item\n1,\"a\"b\n3,\"c\"\n", "",
         "! *line 2: text follows a closing quotation mark*"},
        {"t.csv", "order,item\n1,a\n2,\xe9\n", "", "! *line 3: *not valid UTF-8*encoding*"},
        {"t.csv", "order,thing\n1,a\n", "basket-column=order&item-column=item",
         "! *item-column: column \"item\" not found*order | thing"},
        {"t.csv", "order,item,Item \n1,a,b\n", "item-column=ITEM", "! *2 columns are named*"},
        {"t.csv", "order,item\n1,a\n", "bins=item=1&layout=long", "! *bins does not apply*"},
    };
    sources_check_cases(cases, G_N_ELEMENTS(cases));
}

static void test_parses_onehot_tables(void)
{
    const SourceTestCase cases[] = {
        {"t.csv", "a,b\n3,2\n0,1\n", "layout=onehot", "a+b|b"},
        {"t.csv", "a,b\n1,1\n0,0\nFALSE,True\n", "", "|a+b|b"},
        {"t.csv", ",a,b\n0,1,0\n1,1,1\n", "", "a|a+b"},
        {"t.csv", "tid,a,b\n7,1,0\n8,0,1\n7,0,1\n", "", "a+b|b"},
        {"t.csv", "a;b;never\nyes;-1;\nn;0,5;0\n", "layout=onehot",
         "a|b # 1 row had a negative quantity*"},
        {"t.csv", "a,b\n1,some\n", "layout=onehot",
         "! *line 2: column 2: a one-hot cell*value: some"},
        {"t.csv", "a,a\n1,1\n", "layout=onehot", "! *column 2 has a duplicate name*"},
        {"t.csv", "who,a\n1,1\n2,0\n3,1\n4,1\n5,1\n", "layout=onehot", "! *--basket-column 1*"},
    };
    sources_check_cases(cases, G_N_ELEMENTS(cases));
}

static void test_parses_attribute_tables(void)
{
    const SourceTestCase cases[] = {
        {"t.csv", "Smoker,diabetic\nyes,no\nno,\n", "layout=attributes",
         "diabetic=no+smoker=yes|smoker=no"},
        {"t.csv", "age\n17\n18\n64.5\n65\n", "bins=Age=18,65.0",
         "age=(-inf,18)|age=[18,65)|age=[18,65)|age=[65,inf)"},
        {"t.csv", "w;x\n1,5;a\n", "bins=w=2", "w=(-inf,2)+x=a"},
        {"t.csv", "w;x\n1.500;a\n", "bins=w=2", "! *line 2: column 1: *--decimal-mark*"},
        {"t.csv", "w;x\n1.500;a\n", "bins=w=2&decimal-mark=comma", "w=[2,inf)+x=a"},
        {"t.csv", "a,b\ntotal,1\nx,1\nTotal,2\n", "layout=attributes",
         "a=total+b=1|a=x+b=1 # 1 row contained a total*"},
        {"t.csv", "age\nold\n", "bins=age=1", "! *not a number*"},
        {"t.csv", "age\n1\n", "bins=age=2,1", "! *ascending edges*"},
        {"t.csv", "patient,sex\np0,f\np1,f\np2,f\np3,f\np4,f\np5,f\np6,f\np7,f\np8,f\np9,f\n",
         "layout=attributes",
         "! *column 1 has a different value in nearly every row*name: patient"},
        {"t.csv", "patient,sex\np0,f\np1,f\np2,f\np3,f\np4,f\np5,f\np6,f\np7,f\np8,f\np9,f\n",
         "layout=attributes&ignore-column=patient", "sex=f|sex=f|*"},
        {"t.csv", "patient,sex\np0,f\np1,f\np2,f\np3,f\np4,f\np5,f\np6,f\np7,f\np8,f\np9,f\n",
         "keep-column=patient", "patient=p0+sex=f|*"},
        {"t.csv", "Patient No,sex\n1,f\n2,m\n", "layout=attributes", "! *nearly every row*"},
    };
    sources_check_cases(cases, G_N_ELEMENTS(cases));
}

static void test_applies_row_filters(void)
{
    sources_write("t.csv",
                  "order,item,qty,day\n1,a,1,2024-01-05\n1,b,2,2024-01-05\nC2,c,-1,2024-01-06\n3,d,"
                  "10,1 Feb 2024\n4,e,,\n",
                  -1);
    const SourceTestCase cases[] = {
        {"t.csv", nullptr, "where=qty>0", "a+b|d # * did not pass the row filters"},
        {"t.csv", nullptr, "where=order!^=C&where=qty != 2.0",
         "a|d|e # * did not pass the row filters"},
        {"t.csv", nullptr, "where=item = 'b'", "b # * did not pass the row filters"},
        {"t.csv", nullptr, "where=day>=2024-02-01", "d # * did not pass the row filters"},
        {"t.csv", nullptr, "where=qty<=-1", "c # * did not pass the row filters"},
        {"t.csv", nullptr, "where=order~C", "c # * did not pass the row filters"},
        {"t.csv", nullptr, "where=qty=", "e # * did not pass the row filters"},
        {"t.csv", nullptr, "where=qty>0 and qty<5", "! *one condition per --where option*"},
        {"t.csv", nullptr, "where=qty", "! *one of = !=*"},
        {"t.csv", nullptr, "where=item>0", "! *line 2: column 2: a value is not a number*"},
    };
    sources_check_cases(cases, G_N_ELEMENTS(cases));
}

static void test_splits_by_site_column(void)
{
    const SourceTestCase cases[] = {
        {"t.csv", "order,item,shop\n1,a,south\n1,b,north\n1,c, north\n", "site-column=shop",
         "north: b+c; south: a; "},
        {"t.csv", "order,item,shop\n1,a,south\n1,b,north\n1,c, north\n",
         "site-column=shop&site-value=north", "north: b+c; "},
        {"t.csv", "order,item,shop\n1,a,south\n1,b,north\n1,c, north\n",
         "site-column=shop&site-value=east", "east: * # no row has*"},
        {"t.csv", "order,item,shop\n1,a,south\n1,b,north\n1,c, north\n2,d,\n", "site-column=shop",
         "! *line 5: the row has no site*"},
        {"t.csv", "order,item,shop\n1,a,south\n1,b,north\n1,c, north\n2,d,\n",
         "site-column=shop&where=3!=",
         "north: b+c # outside any site*1 row*; south: a # outside any site*"},
        {"t.csv", "order,item,shop\n1,a,south\n1,b,north\n1,c, north\n", "site-value=north",
         "! *requires site-column"},
    };
    sources_check_cases(cases, G_N_ELEMENTS(cases));
}

static void test_applies_code_maps(void)
{
    sources_write("map.csv", "Common;Local;Remark\nb;a;new\nc;b\n", -1);
    sources_write("bad.csv", "a,b\na,c\n", -1);
    const SourceTestCase cases[] = {
        {"t.dat", "a b\nc x\nb\n", "code-map=map.csv", "b+c|c|c+x"},
        {"t.dat", "a b x\n", "code-map=map.csv&ignore-item=c", "b+x"},
        {"odd.csv", "", "code-map=odd.csv", "! odd.csv is empty*"},
        {"odd.csv", "caf\xe9,coffee\n", "code-map=odd.csv",
         "! odd.csv, line 1: *convert the file to UTF-8*"},
        {"t.dat", "a\n", "code-map=bad.csv", "! bad.csv, line 2: *two different*"},
    };
    sources_check_cases(cases, G_N_ELEMENTS(cases));
}

int main(void)
{
    const CU_TestInfo tests[] = {
        {"baskets per row", test_parses_basket_rows},
        {"long tables", test_parses_long_tables},
        {"CSV dialects and encodings", test_parses_csv_dialects},
        {"ambiguous and malformed tables are reported", test_rejects_ambiguous_or_malformed},
        {"onehot tables", test_parses_onehot_tables},
        {"attribute tables", test_parses_attribute_tables},
        {"row filters", test_applies_row_filters},
        {"sites from a column", test_splits_by_site_column},
        {"code maps", test_applies_code_maps},
        CU_TEST_INFO_NULL,
    };
    return suite_run("tables", tests);
}

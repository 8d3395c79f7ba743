#include <glib/gstdio.h>
#include <unistd.h>
#include <zlib.h>

#include "common/base/error.h"
#include "common/sources/upload_file.h"
#include "tests/unit/sources.h"

static void test_parses_fimi(void)
{
    const SourceTestCase cases[] = {
        {"t.dat", "a a b\na c\nb", "", "a+b|a+c|b"},
        {"t.dat", "\ufeff007 \r\n\r\n 7\t007\r\n  \n", "", "007|007+7"},
        {"t.dat", "abcdefg abcdefgh abcdefghi\nabcdefgh\r", "",
         "abcdefg+abcdefgh+abcdefghi|abcdefgh # *title*"},
        {"t.dat", "bag\ne\u0301 é bag\n", "ignore-item=bag", "|é"},
        {"t.dat", "a\nb\u00a0c\n", "", "! *t.dat, line 2: a no-break space could*"},
        {"t.dat", "'a b' c\n1\u202f2\n", "", "! *t.dat, line 2: a no-break space could*"},
        {"t.dat", "a\u00a0 d\n\"b\u00a0c\" d\n", "", "a+d|b c+d"},
        {"t.dat", "1,2\n2\n", "", "1+2|2"},
        {"t.dat", "# from\r\n# today\r\n#1 a\n", "", "#1+a # *comment*"},
        {"t.dat", "a b\n", "layout=baskets", "a+b"},
        {"t.dat", "", "", " # *no baskets"},
        {"t.dat", "a\n\nb \x01\n", "", "! *t.dat, line 3: *control character*"},
        {"t.dat", "a b\n", "where=x=1", "! *where does not apply to a FIMI file*"},
    };
    sources_check_cases(cases, G_N_ELEMENTS(cases));
}

#define NINE_BASKETS "a\na\na\na\na\na\na\na\na\n"

static void test_detects_title_rows(void)
{
    const SourceTestCase cases[] = {
        {"t.dat", "Sales of week 2\r\n\r\n1 2\r\n2\r\n3\r\n", "", "1+2|2|3 # *title*skipped"},
        {"t.dat", "# today\nSales\n1 2\n2\n3\n", "", "1+2|2|3 # *title*skipped"},
        {"t.csv", "Sales of March\n7,2\n2\n3,7,2\n", "", "2|2+3+7|2+7 # 1 row preceded*"},
        {"t.csv", "Sales, March\n1,2\n2\n3,1,2\n", "layout=baskets",
         "1+2|1+2+3|2 # 1 row preceded*"},
        {"t.dat", "March sales\na b\na\n", "", "! *a title or a basket*fimi --header no"},
        {"t.dat", "March sales\na b\na\n", "header=no", "March+sales|a|a+b"},
        {"t.csv", "Sales\na,b\na\nb,a,c\n", "", "! *a title or a basket*--header no"},
        {"t.dat", "Umsatz Nord\na b\na\n", "", "! *a title or a basket*"},
        {"t.dat", "Umsatz im Mai\nA b\n" NINE_BASKETS, "", "! *a title or a basket*"},
        {"t.csv", "Umsatz im Mai\nA,b\n" NINE_BASKETS, "", "! *a title or a basket*"},
        {"t.dat", "Tea Jam\ntea jam\ntea\n", "", "Jam+Tea|jam+tea|tea # *"},
        {"t.csv", "Sales\na,b\na\nb,a,c\n", "header=no", "Sales|a|a+b|a+b+c"},
        {"t.csv", "Rechnung;Ware\n", "", "! *the only row*--layout baskets*--layout onehot"},
        {"t.csv", "tea,jam\n", "layout=baskets", "jam+tea"},
        {"t.csv", "tea,jam\n", "layout=onehot", " # *no baskets"},
        {"t.csv", "tea,jam\n", "header=no", "jam+tea"},
        {"t.dat", "March sales\r\n\r\na b\r\n" NINE_BASKETS, "", "a|*a|a+b # *title*skipped"},
        {"t.csv", "March sales,\n,\na,b\n" NINE_BASKETS, "", "a|*a|a+b # 1 row preceded*"},
        {"t.dat", "March sales\nNorth shop\n\na b\n" NINE_BASKETS, "", "a|*a|a+b # *title*skipped"},
        {"t.csv", "March sales\nNorth\n\na,b\n" NINE_BASKETS, "", "a|*a|a+b # 2 rows preceded*"},
        {"t.dat", "p q\n\na b\n\n" NINE_BASKETS, "", "a|*a+b|p+q # *if it is a title*"},
        {"t.dat", "p b\n\na b\n" NINE_BASKETS, "", "a|*a+b|b+p"},
        {"t.dat", "2024-03\n1 2\n2\n", "", "1+2|2|2024-03 # *if it is a title*"},
        {"t.dat", "Week 1 2\n1 2\n2\n3\n", "", "1+2|1+2+Week|2|3 # *if it is a title*"},
        {"t.dat", "85123A 1\n1 2\n2\n3\n", "", "1+2|1+85123A|2|3"},
        {"t.dat", "7 8\n1 2\n2\n3\n", "", "1+2|2|3|7+8"},
        {"t.dat", "tea\ntea 2\n2\n3\n", "", "2|2+tea|3|tea"},
    };
    sources_check_cases(cases, G_N_ELEMENTS(cases));
}

static void test_parses_transaction_xml(void)
{
    const SourceTestCase cases[] = {
        {"t.xml",
         "<transactions><transaction id='1'><items><item> "
         "i1</item><item>i2</item><item>i1</item></items></transaction><transaction/"
         "><transaction><item/><item>i2</item></transaction></transactions>",
         "", "|i1+i2|i2"},
        {"t.xml",
         "<t:Transactions xmlns:t='urn:x'><!-- c --><t:TRANSACTION><Item><![CDATA[a<]]>&amp;<!-- c "
         "-->&#233;</Item></t:TRANSACTION></t:Transactions>",
         "", "a<&é"},
        {"t.xml",
         "<?xml version='1.0' "
         "encoding='ISO-8859-1'?><transactions><transaction><item>\xe9</item></transaction></"
         "transactions>",
         "", "é"},
        {"t.xml",
         "\n<?xml version='1.0'?><!DOCTYPE transactions SYSTEM "
         "'absent.dtd'><transactions><transaction><item>a</item></transaction></transactions>",
         "", "a"},
        {"t.xml", "<o><day><sale><line><sku>a</sku><n>2</n></line></sale></day></o>",
         "transaction-element=sale&item-element=sku", "a # 1 element was neither*"},
        {"t.xml", "<transactions><transaction><item sku='a&amp;b'/></transaction></transactions>",
         "item-attribute=sku", "a&b"},
        {"t.xml", "<transactions></transactions>", "", " # *no baskets"},
        {"t.xml", "", "", "! *t.xml is empty"},
    };
    sources_check_cases(cases, G_N_ELEMENTS(cases));
}

static void test_rejects_malformed_xml(void)
{
    const SourceTestCase cases[] = {
        {"t.xml", "<transactions>\n<transaction id=1>\n</transaction></transactions>", "",
         "! *t.xml, line 2: *missing its quotes*"},
        {"t.xml", "<transactions>\n<transaction><item>a</item></transaction>\n", "",
         "! *truncated*"},
        {"t.xml", "<transactions><transaction><item>a & b</item></transaction></transactions>", "",
         "! *&amp;*"},
        {"t.xml", "<transactions><transaction><item>a</itme></transaction></transactions>", "",
         "! *end tag does not match*"},
        {"t.xml", "<transactions><transaction><items>a b</items></transaction></transactions>", "",
         "! *text outside any item*"},
        {"t.xml", "<transactions><transaction><item sku='a'/></transaction></transactions>", "",
         "! *--item-attribute*"},
        {"t.xml",
         "<transactions><transaction><item><name>a</name></item></transaction></transactions>", "",
         "! *--item-element*"},
        {"t.xml", "<transactions><transaction><sku>a</sku></transaction></transactions>", "",
         "! *no <item> element*"},
        {"t.xml", "<transactions><sale><item>a</item></sale></transactions>", "",
         "! *--transaction-element*"},
        {"t.xml", "<transactions><sale><sku>a</sku></sale></transactions>", "",
         "! *no <transaction> element*"},
        {"t.xml", "<transactions><transaction><item>\xe9</item></transaction></transactions>", "",
         "! *line 1: *encoding*"},
        {"t.xml",
         "<?xml version='1.0' "
         "encoding='windows-1252'?><transactions><transaction><item>\x81</item></transaction></"
         "transactions>",
         "", "! *"},
        {"t.xml",
         "<!DOCTYPE t [<!ENTITY x SYSTEM "
         "'t.dat'>]><transactions><transaction><item>&x;</item></transaction></transactions>",
         "", "! *entity declarations are not accepted*"},
        {"t.xml",
         "<!DOCTYPE t SYSTEM "
         "'absent.dtd'><transactions><transaction><item>a&x;</item></transaction></transactions>",
         "", "! *unknown entity*"},
        {"t.xml", "", "", "! *t.xml*"},
    };
    sources_check_cases(cases, G_N_ELEMENTS(cases));
}

static void assert_repeated_content_result(const char *name, const char *prefix,
                                           const char *repeated_text, size_t repeat_count,
                                           const char *pattern)
{
    g_autoptr(GString) text = g_string_new(prefix);
    while (repeat_count-- > 0)
        g_string_append(text, repeated_text);
    sources_write(name, text->str, -1);
    sources_assert_matches(sources_read(name, "max-source-mib=20", 2), pattern);
}

static void test_enforces_size_limits(void)
{
    assert_repeated_content_result("t.xml", "", "<a>", 200, "! *nesting exceeds the limit*");
    assert_repeated_content_result("t.xml", "<t><transaction><item>", "x", 100000,
                                   "! *limit of 4096 bytes");
    assert_repeated_content_result("t.xml", "<t><transaction ", "a='' ", 100000,
                                   "! *limit of 64 KiB");
    assert_repeated_content_result("t.dat", "a\n", "x", 5000, "! *line 2: *limit of 4096 bytes");
    assert_repeated_content_result("t.dat", "a\n", "x", 500000, "! *line 2: *limit of 4096 bytes");
    assert_repeated_content_result("t.dat", "", "a b ", 100000, "a+b");
    assert_repeated_content_result("t.csv", "", "a,\"b\",", 100000, "a+b");
    assert_repeated_content_result("t.csv", "a\n\"", "0123456789abcde\n", 1100000,
                                   "! *line 2: *limit of 16 MiB*");
    assert_repeated_content_result("t.dat", "", "0123456789abcde\n", 1400000,
                                   "! *(max-source-mib)");
}

static void test_reads_gzip_and_utf16(void)
{
    gzFile gzip_file = gzopen(sources_get_path("t.csv.gz"), "wb");
    gzputs(gzip_file, "order,item\n1,a\n1,b\n");
    gzclose(gzip_file);
    sources_assert_matches(sources_read("t.csv.gz", "", 1), "a+b");
    const char *const trailing_data_cases[][3] = {
        {"ab", "2,c\n", "a+b|c"}, {"abT", "3,d\n", "! *gzip data is followed by trailing data"}};
    for (size_t i = 0; i < G_N_ELEMENTS(trailing_data_cases); i++) {
        gzip_file = gzopen(sources_get_path("t.csv.gz"), trailing_data_cases[i][0]);
        gzputs(gzip_file, trailing_data_cases[i][1]);
        gzclose(gzip_file);
        sources_assert_matches(sources_read("t.csv.gz", "", 1), trailing_data_cases[i][2]);
        GStatBuf file_stat;
        CU_ASSERT(g_stat(sources_get_path("t.csv.gz"), &file_stat) == 0 &&
                  truncate(sources_get_path("t.csv.gz"), file_stat.st_size + 100000) == 0);
        sources_assert_matches(sources_read("t.csv.gz", "", 1), trailing_data_cases[i][2]);
    }
    CU_ASSERT(truncate(sources_get_path("t.csv.gz"), 30) == 0);
    sources_assert_matches(sources_read("t.csv.gz", "", 1), "! *gzip data is truncated");

    gsize size = 0;
    g_autofree char *utf16_text = g_convert(
        "<?xml version='1.0' encoding='UTF-16'?><t><transaction><item>茶</item></transaction></t>",
        -1, "UTF-16", "UTF-8", nullptr, &size, nullptr);
    sources_write("wide", utf16_text, (gssize)size);
    sources_assert_matches(sources_read("wide", "", 1), "茶");
    sources_assert_matches(sources_read("absent.csv", "", 1),
                           "! cannot read *absent.csv: No such file*");
}

static void test_reads_from_pipe(void)
{
    int pipe_fds[2];
    CU_ASSERT_FATAL(pipe(pipe_fds) == 0);
    CU_ASSERT(write(pipe_fds[1], "a b\nc\n", 6) == 6);
    close(pipe_fds[1]);
    g_autoptr(SourceSpec) spec = source_spec_new();
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(Snapshot) snapshot =
        upload_file_read(pipe_fds[0], "upload", spec, nullptr, 2, budget, nullptr);
    sources_assert_matches(sources_format_snapshot(snapshot), "a+b|c");
}

static const char *const source_file_names[] = {"r.dat", "r.xml", "r.csv", "long.csv"};

/*
 * Writes the same random baskets in each format. If `has_false_boundaries` is true, comments and
 * quoted cells contain text that resembles the start of a record.
 */
static void write_random_sources(GRand *random, bool has_false_boundaries)
{
    GString *texts[] = {g_string_new(nullptr),
                        g_string_new("<?xml version='1.0'?>\n<transactions>"),
                        g_string_new(nullptr), g_string_new("order,item,remark\n")};
    g_autoptr(GString) deferred_rows = g_string_new(nullptr);
    for (int basket = 0; basket < 12000; basket++) {
        g_string_append(texts[1], basket % 700 == 699 ? "<transaction id='odd'>" : "<transaction>");
        for (int n_remaining = g_rand_int_range(random, 1, 9); n_remaining > 0; n_remaining--) {
            g_autofree char *item = g_strdup_printf("%0*d", g_rand_int_range(random, 1, 12),
                                                    g_rand_int_range(random, 0, 900));
            g_string_append_printf(texts[0], "%s%c", item, n_remaining > 1 ? ' ' : '\n');
            g_string_append_printf(texts[1], "<item>%s</item>", item);
            g_string_append_printf(texts[2], n_remaining % 3 == 0 ? "\"%s\"%s" : "%s%s", item,
                                   n_remaining > 1 ? "," : "\r\n");
            g_string_append_printf(g_rand_boolean(random) ? texts[3] : deferred_rows, "%d,%s,%s\n",
                                   basket, item,
                                   has_false_boundaries ? "\"\n0,trap,\n0,trap,\n\"" : "");
        }
        g_string_append(texts[1],
                        has_false_boundaries && basket % 50 > 0
                            ? "</transaction><!--<transaction><item>trap</item></transaction>-->"
                            : "</transaction>\n");
    }
    g_string_append(texts[1], "</transactions>");
    g_string_append(texts[3], deferred_rows->str);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        sources_write(source_file_names[i], texts[i]->str, -1);
        g_string_free(texts[i], true);
    }
}

static void test_result_ignores_format_and_threads(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int has_false_boundaries = 0; has_false_boundaries < 2; has_false_boundaries++) {
        write_random_sources(random, has_false_boundaries);
        g_autofree char *expected = sources_read(source_file_names[0], "", 1);
        CU_ASSERT(expected[0] != '!');
        for (size_t i = 0; i < G_N_ELEMENTS(source_file_names); i++) {
            for (unsigned thread_count = 1; thread_count <= 5; thread_count += 2)
                sources_assert_matches(sources_read(source_file_names[i], "", thread_count),
                                       expected);
        }
    }
}

/*
 * Corrupts simple XML at random, and compares the fast path with libxml2. Adding a space to each
 * end tag disables the fast path, so only libxml2 parses the modified text.
 */
static void test_fast_path_matches_libxml2(void)
{
    const char *const fragments[] = {"<",       ">",       "&",        "&amp;",   "]]>", "\"",
                                     "\r",      "\f",      "\xe9",     "é",       " ",   "<item>",
                                     "</item>", "<items>", "</items>", "<!---->", "/"};
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int round = 0; round < 1000; round++) {
        g_autoptr(GString) text =
            g_string_new("<t><transaction id=\"1\"><items> "
                         "<item>a</item><item>bc</item></items></"
                         "transaction>\n<transaction><item>d</item></transaction></t>");
        g_string_insert(text, g_rand_int_range(random, 0, (int)text->len),
                        fragments[g_rand_int_range(random, 0, G_N_ELEMENTS(fragments))]);
        sources_write("t.xml", text->str, -1);
        char *fast_path_result = sources_read("t.xml", "", 1);
        g_string_replace(text, "</transaction>", "</transaction >", 0);
        sources_write("t.xml", text->str, -1);
        g_autofree char *libxml2_result = sources_read("t.xml", "", 1);
        sources_assert_matches(fast_path_result, libxml2_result[0] == '!' ? "! *" : libxml2_result);
    }
}

static void test_parallel_error_reports_line(void)
{
    const char *const parts[][4] = {
        {"t.dat", "a\n", "milk bread\n", "\x01\n"},
        {"t.csv", "order,item\n", "1,bread\n", "1,a,b\n"},
        {"t.xml", "<t>\n", "<transaction/>\n", "<transaction id=1/></t>"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        g_autoptr(GString) text = g_string_new(parts[i][1]);
        for (int line = 2; line <= 70000; line++)
            g_string_append(text, parts[i][line < 70000 ? 2 : 3]);
        sources_write(parts[i][0], text->str, -1);
        sources_assert_matches(sources_read(parts[i][0], "", 4), "! *, line 70000: *");
    }
}

static void test_small_budget_fails_cleanly(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    write_random_sources(random, false);
    for (size_t i = 0; i < G_N_ELEMENTS(source_file_names); i++) {
        g_autoptr(SourceSpec) spec =
            sources_create_spec(source_file_names[i], i == 3 ? "label-column=item" : "");
        g_autoptr(GPtrArray) parts = nullptr;
        for (size_t bytes = 16; parts == nullptr; bytes += bytes / 2) {
            g_autoptr(Budget) budget = budget_new(bytes, 0);
            g_autoptr(GError) error = nullptr;
            parts = source_read(spec, 2, budget, &error);
            CU_ASSERT_FATAL(parts != nullptr ||
                            (error->code == ERROR_MEMORY_LIMIT && budget->used_bytes == 0));
        }
        CU_ASSERT_EQUAL(sources_get_single_snapshot(parts)->n_baskets, 12000);
    }
}

int main(void)
{
    const CU_TestInfo tests[] = {
        {"fimi files", test_parses_fimi},
        {"title rows above baskets", test_detects_title_rows},
        {"transaction xml", test_parses_transaction_xml},
        {"malformed xml", test_rejects_malformed_xml},
        {"limits", test_enforces_size_limits},
        {"compressed and transcoded files", test_reads_gzip_and_utf16},
        {"streams", test_reads_from_pipe},
        {"formats and thread counts agree", test_result_ignores_format_and_threads},
        {"the xml fast path matches libxml2", test_fast_path_matches_libxml2},
        {"an error in a later chunk reports its line", test_parallel_error_reports_line},
        {"a small budget fails cleanly", test_small_budget_fails_cleanly},
        CU_TEST_INFO_NULL,
    };
    return suite_run("files", tests);
}

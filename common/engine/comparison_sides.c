/*
 * A group of sites shares the jobs of the query. A period is a separate job at every site, so that
 * each site applies its own time selection, including the block alignment that a floor requires.
 */
#include "common/engine/comparison_sides.h"

#include "common/base/error.h"
#include "common/query/floor.h"
#include "common/query/query_time.h"

static const char *const side_names[N_COMPARISON_SIDES] = {"group", "baseline"};

static GPtrArray *select_group_sites(const SiteGroup *open_sites, const Query *query,
                                     ComparisonSide side)
{
    GPtrArray *sites = g_ptr_array_new();
    for (uint32_t i = 0; i < open_sites->n_sites; i++) {
        bool is_in_group = g_strv_contains((const char *const *)query->comparison.group_sites,
                                           open_sites->sites[i]->name);
        if (is_in_group == (side == COMPARISON_GROUP))
            g_ptr_array_add(sites, open_sites->sites[i]);
    }
    return sites;
}

static Query *create_period_query(const Query *query, ComparisonSide side)
{
    Query *period_query = query_copy(query);
    *(side == COMPARISON_GROUP ? &period_query->from : &period_query->before) =
        query->comparison.split_time;
    /* Both periods must cover exactly the sites that are open. */
    period_query->allows_missing_sites = false;
    g_strfreev(period_query->sites);
    period_query->sites = g_new0(char *, 1);
    return period_query;
}

bool comparison_sides_init(ComparisonSides *sides, const SiteGroup *open_sites, const Query *query,
                           GError **error)
{
    for (ComparisonSide side = 0; side < N_COMPARISON_SIDES; side++) {
        if (!query->comparison.split_time.is_set) {
            sides->sites[side] = select_group_sites(open_sites, query, side);
            continue;
        }
        Query *period_query = sides->period_queries[side] = create_period_query(query, side);
        if (period_query->from.is_set && period_query->before.is_set &&
            period_query->from.unix_us == period_query->before.unix_us)
            return error_set(
                error, ERROR_BAD_REQUEST,
                "--split-at equals --from or --before, so one period is empty; specify a "
                "time between them");
        sides->sites[side] = g_ptr_array_new_with_free_func((GDestroyNotify)site_free);
        for (uint32_t i = 0; i < open_sites->n_sites; i++) {
            const Site *site = open_sites->sites[i];
            g_ptr_array_add(sides->sites[side],
                            site->class->duplicate(site, period_query, side_names[side]));
        }
    }
    return true;
}

void comparison_sides_clear(ComparisonSides *sides)
{
    for (ComparisonSide side = 0; side < N_COMPARISON_SIDES; side++) {
        g_clear_pointer(&sides->sites[side], g_ptr_array_unref);
        g_clear_pointer(&sides->period_queries[side], query_free);
    }
}

/* Adds to `result` the notes of `period_site` that `original_site` lacks, and any version change.
 */
static void add_period_notes(QueryResult *result, ComparisonSide side, const Site *period_site,
                             const Site *original_site)
{
    const char *const *original_notes = (const char *const *)original_site->state.notes;
    for (GStrv note = period_site->state.notes; note != nullptr && *note != nullptr; note++) {
        if (original_notes == nullptr || !g_strv_contains(original_notes, *note))
            query_result_add_note(result, "%s, %s: %s", period_site->name, side_names[side], *note);
    }
    if (period_site->is_remote &&
        !g_str_equal(period_site->state.version, original_site->state.version))
        query_result_add_note(result,
                              "%s, %s: the site's data changed after the query started; this "
                              "period uses version %s",
                              period_site->name, side_names[side], period_site->state.version);
}

/* Returns the time bound or the site names of `side`. Free the text with g_free(). */
static char *format_side(const ComparisonSides *sides, ComparisonSide side)
{
    if (sides->period_queries[side] != nullptr) {
        g_autofree char *split_text =
            query_time_format(sides->period_queries[side]->comparison.split_time);
        return g_strconcat(side == COMPARISON_GROUP ? "from " : "before ", split_text, nullptr);
    }
    const GPtrArray *sites = sides->sites[side];
    GString *site_names = g_string_new(sites->len == 0 ? "no available site" : "");
    for (guint i = 0; i < sites->len; i++)
        g_string_append_printf(site_names, "%s%s", i > 0 ? ", " : "",
                               ((const Site *)sites->pdata[i])->name);
    return g_string_free(site_names, FALSE);
}

bool comparison_sides_describe(const ComparisonSides *sides, const SiteGroup *open_sites,
                               QueryResult *result, GError **error)
{
    uint32_t total_basket_count = 0;
    for (ComparisonSide side = 0; side < N_COMPARISON_SIDES; side++) {
        uint32_t basket_count = 0;
        for (guint i = 0; i < sides->sites[side]->len; i++) {
            const Site *site = sides->sites[side]->pdata[i];
            basket_count += (uint32_t)site->state.n_baskets;
            result->floor = MAX(result->floor, site->state.floor);
            if (sides->period_queries[side] != nullptr)
                add_period_notes(result, side, site, open_sites->sites[i]);
        }
        g_autofree char *description = format_side(sides, side);
        g_autofree char *subject =
            g_strdup_printf("the number of baskets in the %s (%s)", side_names[side], description);
        if (!floor_check_count(result->floor, basket_count, subject, error))
            return false;
        if (basket_count == 0)
            return error_set(error, ERROR_BAD_REQUEST,
                             "%s is 0; select a non-empty side with --group, --against or "
                             "--split-at",
                             subject);
        query_result_add_note(result, "%s is %u", subject, basket_count);
        total_basket_count += basket_count;
    }
    /* A stream can grow between the jobs, and no count may exceed `result->baskets`. */
    result->baskets = MAX(result->baskets, total_basket_count);
    return true;
}

/*
 * A fedmine plug-in that mines hypercliques (Xiong, Tan and Kumar): itemsets in which each item
 * strongly implies all the others. It finds associations among rare items, which plain
 * support-based mining would report only among a very large number of combinations of frequent
 * items.
 *
 *     cc -O2 -shared -fPIC -o hypercliques.so hypercliques.c
 *
 * The cohesion of an itemset is its count divided by the count of its most frequent item. Adding an
 * item never increases it, so the search is level-wise. A request lists itemsets of one size,
 * encoded as that size followed by their item ids. For each itemset, the reply contains the number
 * of later items that co-occur with it, followed by each such item and its count.
 */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <fedmine_plugin.h>

#ifndef VERSION
#define VERSION "1.0"
#endif

enum { MIN_COHESION, MAX_SIZE, ITEMSETS_PER_REQUEST = 4096 };

static const FedmineParameter parameters[] = {
    {"min-cohesion", FEDMINE_REAL, "50%", 0.001, 1,
     "Minimum ratio of an itemset's count to that of its most frequent item"},
    {"max-size", FEDMINE_WHOLE, "1000", 2, 1000, "Maximum number of items"},
    {NULL, FEDMINE_TEXT, NULL, 0, 0, NULL},
};

typedef struct {
    uint32_t *values;
    size_t length, capacity;
} IntegerList;

static void append_values(const FedmineJob *job, IntegerList *list, const uint32_t *values,
                          size_t length)
{
    if (list->values == NULL || list->length + length > list->capacity) {
        list->capacity = 2 * (list->length + length);
        uint32_t *new_values = (uint32_t *)job->allocate(list->capacity, sizeof *new_values);
        if (list->values != NULL)
            memcpy(new_values, list->values, list->length * sizeof *new_values);
        free(list->values);
        list->values = new_values;
    }
    memcpy(list->values + list->length, values, length * sizeof *values);
    list->length += length;
}

/* The count of each item, and the list of items with a nonzero count. */
static uint32_t *counts, *nonzero_items, n_nonzero_items;

static void add_count(const FedmineJob *job, uint32_t item, uint32_t count)
{
    if (counts == NULL) {
        counts = (uint32_t *)job->allocate(job->n_items, sizeof *counts);
        nonzero_items = (uint32_t *)job->allocate(job->n_items, sizeof *nonzero_items);
    }
    if (counts[item] == 0)
        nonzero_items[n_nonzero_items++] = item;
    counts[item] += count;
}

static bool meets_min_cohesion(const FedmineJob *job, uint32_t count, uint32_t max_item_count)
{
    const FedmineValue *min_cohesion = &job->parameters[MIN_COHESION];
    return (__int128)count * min_cohesion->denominator >=
           (__int128)max_item_count * min_cohesion->numerator;
}

static uint32_t get_max_item_count(const FedmineJob *job, const uint32_t *items, uint32_t size)
{
    uint32_t max_count = 0;
    for (uint32_t i = 0; i < size; i++)
        max_count = job->item_counts[items[i]] > max_count ? job->item_counts[items[i]] : max_count;
    return max_count;
}

/* Returns, for each item, the list of baskets that contain it. */
static IntegerList *index_baskets(const FedmineJob *job, const FedmineSite *site)
{
    IntegerList *baskets_by_item =
        (IntegerList *)job->allocate(job->n_items, sizeof *baskets_by_item);
    for (uint32_t basket = 0; basket < site->n_baskets; basket++) {
        for (uint32_t position = site->starts[basket]; position < site->starts[basket + 1];
             position++)
            append_values(job, &baskets_by_item[site->entries[position]], &basket, 1);
    }
    return baskets_by_item;
}

static void count_extensions(const FedmineJob *job, const FedmineSite *site, const uint32_t *items,
                             uint32_t size, const IntegerList *baskets)
{
    uint32_t max_item_count = get_max_item_count(job, items, size);
    uint32_t first_item_count = job->item_counts[items[0]];
    for (size_t i = 0; i < baskets->length; i++) {
        uint32_t basket = baskets->values[i];
        uint32_t n_matched_items = 0;
        for (uint32_t position = site->starts[basket]; position < site->starts[basket + 1];
             position++) {
            uint32_t item = site->entries[position];
            /*
             * Items with very different counts cannot reach the minimum cohesion, so they are
             * pruned at the site.
             */
            if (n_matched_items < size)
                n_matched_items += item == items[n_matched_items];
            else if (meets_min_cohesion(job, job->item_counts[item], max_item_count) &&
                     meets_min_cohesion(job, first_item_count, job->item_counts[item]))
                add_count(job, item, 1);
        }
    }
}

static void run_site(const FedmineJob *job, const FedmineSite *site, FedmineBytes request)
{
    static IntegerList *baskets_by_item;
    if (baskets_by_item == NULL)
        baskets_by_item = index_baskets(job, site);
    const uint32_t *values = (const uint32_t *)request.data;
    uint32_t size = values[0];
    for (size_t position = 1; position + size <= request.size / sizeof *values; position += size) {
        const IntegerList *shortest_list = &baskets_by_item[values[position]];
        for (uint32_t i = 1; i < size; i++) {
            if (baskets_by_item[values[position + i]].length < shortest_list->length)
                shortest_list = &baskets_by_item[values[position + i]];
        }
        count_extensions(job, site, values + position, size, shortest_list);
        site->reply(&n_nonzero_items, sizeof n_nonzero_items);
        for (; n_nonzero_items > 0; n_nonzero_items--) {
            uint32_t item = nonzero_items[n_nonzero_items - 1];
            const uint32_t pair[] = {item, counts[item]};
            site->reply(pair, sizeof pair);
            counts[item] = 0;
        }
    }
}

/* Accumulates the counts for one itemset from `reply`, and advances `reply` past them. */
static void add_reply(const FedmineJob *job, FedmineBytes *reply)
{
    const uint32_t *values = (const uint32_t *)reply->data;
    size_t n_remaining = reply->size / sizeof *values;
    if (n_remaining == 0 || values[0] > (n_remaining - 1) / 2)
        job->fail("a site's reply is truncated");
    size_t n_used = 1 + 2 * (size_t)values[0];
    for (size_t position = 1; position < n_used; position += 2) {
        if (values[position] >= job->n_items || values[position + 1] == 0)
            job->fail("a site's reply has an invalid item id or a zero count");
        add_count(job, values[position], values[position + 1]);
    }
    reply->data = values + n_used;
    reply->size -= n_used * sizeof *values;
}

/* Reports the cohesive extensions of an itemset, and appends them to `next` for the next level. */
static void report_extensions(const FedmineJob *job, const FedmineMerge *merge,
                              const uint32_t *items, uint32_t size, IntegerList *next)
{
    for (; n_nonzero_items > 0; n_nonzero_items--) {
        uint32_t item = nonzero_items[n_nonzero_items - 1];
        append_values(job, next, items, size);
        append_values(job, next, &item, 1);
        const uint32_t *extension = next->values + next->length - (size + 1);
        uint32_t max_item_count = get_max_item_count(job, extension, size + 1);
        if (counts[item] >= job->min_count && meets_min_cohesion(job, counts[item], max_item_count))
            merge->report(extension, size + 1, counts[item], (double)counts[item] / max_item_count);
        else
            next->length -= size + 1;
        counts[item] = 0;
    }
}

static void run_merge(const FedmineJob *job, const FedmineMerge *merge)
{
    FedmineBytes *replies = (FedmineBytes *)job->allocate(merge->n_sites, sizeof *replies);
    IntegerList level = {NULL, 0, 0};
    IntegerList request = level;
    for (uint32_t item = 0; item < job->n_items; item++)
        append_values(job, &level, &item, 1);
    for (uint32_t size = 1; level.length > 0 && size < job->parameters[MAX_SIZE].number; size++) {
        IntegerList next = {NULL, 0, 0};
        for (size_t position = 0; position < level.length;) {
            size_t end = position + (size_t)size * ITEMSETS_PER_REQUEST;
            end = end < level.length ? end : level.length;
            request.length = 0;
            append_values(job, &request, &size, 1);
            append_values(job, &request, level.values + position, end - position);
            memcpy(replies, merge->ask(request.values, request.length * sizeof(uint32_t)),
                   merge->n_sites * sizeof *replies);
            for (; position < end; position += size) {
                for (uint32_t site = 0; site < merge->n_sites; site++)
                    add_reply(job, &replies[site]);
                report_extensions(job, merge, level.values + position, size, &next);
            }
        }
        free(level.values);
        level = next;
    }
    free(level.values);
    free(request.values);
    free(replies);
}

const FedminePlugin fedmine_plugin = {
    FEDMINE_INTERFACE,
    "hypercliques",
    VERSION,
    "Itemsets in which each item strongly implies all the others",
    "cohesion: the count divided by that of the most frequent item",
    parameters,
    run_site,
    run_merge,
};

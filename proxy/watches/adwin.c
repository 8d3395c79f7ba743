#include "proxy/watches/adwin.h"

#include <math.h>
#include <string.h>

static AdwinBucket merge_buckets(AdwinBucket a, AdwinBucket b)
{
    return (AdwinBucket){a.basket_count + b.basket_count, a.hit_count + b.hit_count};
}

static void remove_buckets(Adwin *adwin, unsigned first_index, unsigned count)
{
    adwin->n_buckets -= count;
    memmove(adwin->buckets + first_index, adwin->buckets + first_index + count,
            (adwin->n_buckets - first_index) * sizeof(AdwinBucket));
}

/* Merges the two adjacent buckets that are smallest relative to all newer buckets. */
static void compact_buckets(Adwin *adwin)
{
    unsigned best_index = 0;
    double min_ratio = INFINITY;
    double newer_basket_count = 0;
    for (unsigned i = adwin->n_buckets - 2; i-- > 0;) {
        newer_basket_count += (double)adwin->buckets[i + 2].basket_count;
        double ratio =
            (double)merge_buckets(adwin->buckets[i], adwin->buckets[i + 1]).basket_count /
            newer_basket_count;
        if (ratio < min_ratio) {
            min_ratio = ratio;
            best_index = i;
        }
    }
    adwin->buckets[best_index] =
        merge_buckets(adwin->buckets[best_index], adwin->buckets[best_index + 1]);
    remove_buckets(adwin, best_index + 1, 1);
}

/*
 * Returns the difference between the supports in `a` and `b`, divided by the maximum difference
 * that Bernstein's inequality allows. A ratio above 1 is significant.
 */
static double compute_excess_ratio(AdwinBucket a, AdwinBucket b, double log_term)
{
    double basket_count_a = (double)a.basket_count;
    double basket_count_b = (double)b.basket_count;
    double pooled_support = (double)(a.hit_count + b.hit_count) / (basket_count_a + basket_count_b);
    double scale = (1 / basket_count_a + 1 / basket_count_b) * log_term;
    double max_difference = sqrt(2 * pooled_support * (1 - pooled_support) * scale) + 2 * scale / 3;
    return fabs((double)a.hit_count / basket_count_a - (double)b.hit_count / basket_count_b) /
           max_difference;
}

bool adwin_add(Adwin *adwin, AdwinBucket batch, double log_inverse_error_rate, AdwinBucket *before,
               AdwinBucket *after)
{
    if (batch.basket_count == 0)
        return false;
    if (adwin->n_buckets == ADWIN_MAX_BUCKETS)
        compact_buckets(adwin);
    adwin->buckets[adwin->n_buckets++] = batch;
    AdwinBucket total = {0};
    for (unsigned i = 0; i < adwin->n_buckets; i++)
        total = merge_buckets(total, adwin->buckets[i]);

    /*
     * The false positive probability is divided among the splits and the two directions of change.
     */
    double log_term = log_inverse_error_rate + log(2.0 * adwin->n_buckets);
    unsigned best_split_index = 0;
    double max_excess_ratio = 1;
    AdwinBucket older_subwindow = {0};
    for (unsigned split = 1; split < adwin->n_buckets; split++) {
        older_subwindow = merge_buckets(older_subwindow, adwin->buckets[split - 1]);
        AdwinBucket newer_subwindow = {total.basket_count - older_subwindow.basket_count,
                                       total.hit_count - older_subwindow.hit_count};
        double excess_ratio = compute_excess_ratio(older_subwindow, newer_subwindow, log_term);
        if (excess_ratio > max_excess_ratio) {
            max_excess_ratio = excess_ratio;
            best_split_index = split;
            *before = older_subwindow;
            *after = newer_subwindow;
        }
    }
    remove_buckets(adwin, 0, best_split_index);
    return best_split_index > 0;
}

void adwin_pack(const Adwin *adwin, Buffer *out)
{
    buffer_put_varint(out, adwin->n_buckets);
    for (unsigned i = 0; i < adwin->n_buckets; i++) {
        buffer_put_varint(out, adwin->buckets[i].basket_count);
        buffer_put_varint(out, adwin->buckets[i].hit_count);
    }
}

void adwin_unpack(Adwin *adwin, ByteReader *in)
{
    adwin->n_buckets = byte_reader_read_bounded(in, ADWIN_MAX_BUCKETS);
    for (unsigned i = 0; i < adwin->n_buckets; i++) {
        adwin->buckets[i].basket_count = byte_reader_read_varint(in);
        adwin->buckets[i].hit_count = byte_reader_read_varint(in);
    }
}

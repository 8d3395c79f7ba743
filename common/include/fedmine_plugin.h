/*
 * fedmine_plugin.h: all that a C or C++ library needs to add a mining algorithm to fedmine.
 *
 * The library defines `fedmine_plugin`. Its merge half runs at the proxy, puts questions to its
 * site half at every site, and reports itemsets with a count and a score. What questions and
 * replies mean is the plug-in's own affair.
 *
 * For each job, each half has a new process with one thread, so static variables last for the job
 * and nothing needs freeing. The process can compute and allocate; any other system call, printing
 * included, ends the job.
 */
#ifndef FEDMINE_PLUGIN_H
#define FEDMINE_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes with anything below. A library that was built for another is refused. */
#define FEDMINE_INTERFACE 1

typedef enum { FEDMINE_TEXT, FEDMINE_WHOLE, FEDMINE_REAL } FedmineType;

typedef struct {
    const char *name;
    FedmineType type;
    const char *fallback; /* the default, or NULL if the caller must give a value */
    double least, most;   /* the range of a number */
    const char *help;
} FedmineParameter;

typedef struct {
    const char *text;
    /* For numbers. The fraction is exactly what was typed, in lowest terms; "50%" is 1/2. */
    double number;
    int64_t numerator, denominator;
} FedmineValue;

/* Aligned for any type. */
typedef struct {
    const void *data;
    size_t size;
} FedmineBytes;

/* The same in both halves and at every site. */
typedef struct {
    const FedmineValue *parameters; /* checked, in the order of their declaration */
    uint32_t n_baskets;             /* at all sites together */
    uint32_t min_count;             /* rarer items are left out, and rarer patterns not shown */
    uint32_t n_items;
    const char *const *items; /* UTF-8, in order of code points; an item's id is its index */
    const uint32_t *item_counts;

    /* Zeroed memory that free() accepts. Past the job's limit, it ends the job and says so. */
    void *(*allocate)(size_t count, size_t size);
    /* Ends the job and does not return. The message leaves the site. */
    void (*fail)(const char *message);
} FedmineJob;

typedef struct {
    /* Basket b holds the rising ids from entries[starts[b]] up to entries[starts[b + 1]]. */
    uint32_t n_baskets;
    const uint32_t *starts, *entries;

    /* Appends to the reply, which leaves the site. */
    void (*reply)(const void *data, size_t size);
} FedmineSite;

typedef struct {
    uint32_t n_sites;

    /* Puts a question to all sites at once. Their replies are valid until the next question. */
    const FedmineBytes *(*ask)(const void *data, size_t size);
    /* Adds a pattern of rising ids to the result, which ranks by score, highest first. */
    void (*report)(const uint32_t *items, uint32_t n_items, uint32_t count, double score);
} FedmineMerge;

typedef struct {
    uint32_t interface_version; /* FEDMINE_INTERFACE */
    const char *name;           /* lower-case letters, digits, - and _ */
    const char *version;        /* such as "1.2.0"; a changed library needs a new one */
    const char *summary;
    const char *score;                  /* what the score means, in a few words */
    const FedmineParameter *parameters; /* ends with a NULL name; may be NULL */

    /* Called once for each question. */
    void (*site)(const FedmineJob *job, const FedmineSite *site, FedmineBytes question);
    /* Called once. */
    void (*merge)(const FedmineJob *job, const FedmineMerge *merge);
} FedminePlugin;

__attribute__((visibility("default"))) extern const FedminePlugin fedmine_plugin;

#ifdef __cplusplus
}
#endif

#endif

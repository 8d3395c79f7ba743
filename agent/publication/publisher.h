/*
 * agent/publication/publisher.h: determines which baskets a site with a minimum cell size (`floor`)
 * discloses. Thread-safe.
 *
 * Every result covers entire blocks, which are formed so that two results either cover the same
 * baskets or differ by at least `floor` baskets. Versions and as-of times depend only on published
 * blocks.
 */
#pragma once

#include "agent/streams/stream.h"
#include "common/sources/source.h"

typedef struct Publisher Publisher;

/* Creates a publisher. `state_directory` is not modified until the first publication. */
[[nodiscard]] Publisher *publisher_new(const char *state_directory);
void publisher_free(Publisher *publisher);

/* Opens publications.db if the database exists. Must be called before any other thread starts. */
[[nodiscard]] bool publisher_open_existing(Publisher *publisher, GError **error);

typedef struct {
    Publisher *publisher;
    uint32_t floor;        /* The site's minimum cell size. Must be greater than 1. */
    int64_t start_time_us; /* A monotonic time that was read before the dataset was pinned. */
} PublishRequest;

/*
 * Replaces `pin`, which holds all baskets of `dataset`, with the published blocks in the time range
 * of `query`, or with all published blocks if `query` is nullptr. Fails if the dataset is
 * distributed over workers.
 */
[[nodiscard]] bool publisher_publish_source(const PublishRequest *request, const char *dataset,
                                            const Query *query, Budget *budget, SourcePin *pin,
                                            GError **error);

/*
 * The published part of a stream. Each block consists of `block_size` consecutive events, and
 * starts at a sequence number that is a multiple of `block_size`.
 */
typedef struct {
    /* The sequence numbers of the complete blocks that the stream retains. */
    SequenceRange sequence_range;
    uint64_t block_size;
    char version[SNAPSHOT_VERSION_DIGITS + 1];
    int64_t snapshot_time_us;
} StreamPublication;

/*
 * Fills in `publication` from `state`, which must be a state of `stream`. Does not read any events.
 */
[[nodiscard]] bool publisher_publish_stream(const PublishRequest *request, const Stream *stream,
                                            const StreamState *state,
                                            StreamPublication *publication, GError **error);

/*
 * Frees the cached copy of the published baskets of `dataset`. The next request rebuilds the copy.
 */
void publisher_evict(Publisher *publisher, const char *dataset);

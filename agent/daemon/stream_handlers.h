/* agent/daemon/stream_handlers.h: the agent's operations on streams. Thread-safe. */
#pragma once

#include "agent/daemon/dataset_registry.h"
#include "agent/publication/publisher.h"
#include "common/soap/server.h"

typedef struct Collector Collector;

/*
 * Opens the streams in `state_directory`. `config`, `datasets` and `publisher` must outlive the
 * returned collector. `publisher` is used only by request handlers.
 */
[[nodiscard]] Collector *stream_handlers_open(ConfigFile *file, const char *state_directory,
                                              const AgentConfig *config, DatasetRegistry *datasets,
                                              Publisher *publisher, GError **error);

/* Starts the background threads, which run until the collector is freed. */
bool stream_handlers_start(Collector *collector, GError **error);
void stream_handlers_free(Collector *collector);

Streams *stream_handlers_get_streams(const Collector *collector);

/*
 * Overrides the address, certificate and key in `settings` with those of the ingest endpoint.
 * Returns false if no such endpoint is configured.
 */
bool stream_handlers_apply_address(const Collector *collector, ServerSettings *settings);

/*
 * Appends `batch` to the stream `dataset`. The receipt is allocated in the gSOAP context of `call`.
 */
struct fm__Receipt *collector_append(Collector *collector, ServerCall *call, const char *dataset,
                                     const char *id, const Buffer *batch, GError **error);

/* Appends a batch like collector_append(), but reads the batch from the attachment of `call`. */
struct fm__Receipt *collector_append_packed(Collector *collector, ServerCall *call,
                                            const char *dataset, const char *id,
                                            const struct fm__Packed *batch, GError **error);

bool stream_handlers_erase_stream(Collector *collector, ServerCall *call,
                                  const struct _site__EraseStream *request,
                                  struct _site__EraseStreamResponse *response, GError **error);

/*
 * Pins the baskets of `stream` in the window of `query`, like source_pin(), without applying the
 * floor. `pin->version` is the version of the entire stream.
 */
bool stream_handlers_pin_window(Stream *stream, const Query *query, Budget *budget, SourcePin *pin,
                                GError **error);

/*
 * Returns the state of the entire stream without reading its baskets. Distinct items are counted
 * only if `should_count_items` is true.
 */
struct site__State *stream_handlers_get_state(Collector *collector, ServerCall *call,
                                              Stream *stream, bool should_count_items,
                                              GError **error);

bool stream_handlers_describe(Collector *collector, ServerCall *call,
                              const struct _site__DescribeStream *request,
                              struct _site__DescribeStreamResponse *response, GError **error);
bool stream_handlers_aggregate(Collector *collector, ServerCall *call,
                               const struct _site__AggregateWindow *request,
                               struct _site__AggregateWindowResponse *response, GError **error);

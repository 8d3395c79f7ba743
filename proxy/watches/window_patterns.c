#include "proxy/watches/window_patterns.h"

WindowPatterns *window_patterns_new(size_t capacity, uint32_t baskets, uint32_t floor,
                                    Budget *budget)
{
    uint32_t *counts = budget_alloc(budget, capacity, sizeof *counts);
    if (counts == nullptr)
        return nullptr;
    WindowPatterns *window = g_atomic_rc_box_new(WindowPatterns);
    *window = (WindowPatterns){dictionary_new(budget), counts, baskets, floor};
    return window;
}

bool window_patterns_add(WindowPatterns *window, const char *pattern, uint32_t count)
{
    uint32_t id = dictionary_add(window->patterns, pattern, strlen(pattern));
    if (id != DICTIONARY_NONE)
        window->counts[id] = count >= window->floor ? count : 0;
    return id != DICTIONARY_NONE;
}

WindowPatterns *window_patterns_from_result(QueryResult *result)
{
    if (!query_result_rank(result, nullptr))
        return nullptr;
    size_t n_patterns = query_result_get_size(result);
    g_autoptr(WindowPatterns) window =
        window_patterns_new(n_patterns, result->baskets, result->floor, result->budget);
    g_autoptr(GString) text = g_string_new(nullptr);
    for (size_t i = 0; window != nullptr && i < n_patterns; i++) {
        uint32_t count = pattern_text_format(text, result, i);
        if (!window_patterns_add(window, text->str, count))
            return nullptr;
    }
    return g_steal_pointer(&window);
}

WindowPatterns *window_patterns_ref(WindowPatterns *window)
{
    return window != nullptr ? g_atomic_rc_box_acquire(window) : nullptr;
}

static void window_patterns_clear(void *pointer)
{
    WindowPatterns *window = pointer;
    budget_free(window->counts);
    dictionary_free(window->patterns);
}

void window_patterns_unref(WindowPatterns *window)
{
    if (window != nullptr)
        g_atomic_rc_box_release_full(window, window_patterns_clear);
}

uint32_t window_patterns_get_count(const WindowPatterns *window, const char *pattern)
{
    uint32_t id = dictionary_find(window->patterns, pattern, strlen(pattern));
    return id != DICTIONARY_NONE ? window->counts[id] : 0;
}

static int64_t get_disclosed_count(const WindowPatterns *window, const char *pattern,
                                   uint32_t floor)
{
    uint32_t id = dictionary_find(window->patterns, pattern, strlen(pattern));
    bool is_known = id != DICTIONARY_NONE && window->counts[id] >= MAX(floor, window->floor);
    return is_known ? (int64_t)window->counts[id] : COUNT_UNKNOWN;
}

PatternChange window_patterns_make_change(const WindowPatterns *current_window,
                                          const WindowPatterns *previous_window, const char *status,
                                          const char *pattern)
{
    return (PatternChange){status,
                           pattern,
                           get_disclosed_count(current_window, pattern, current_window->floor),
                           current_window->baskets,
                           get_disclosed_count(previous_window, pattern, current_window->floor),
                           previous_window->baskets};
}

static void append_change(WindowComparison *comparison, const WindowPatterns *current_window,
                          const WindowPatterns *previous_window, const char *status,
                          const char *pattern)
{
    PatternChange change =
        window_patterns_make_change(current_window, previous_window, status, pattern);
    g_array_append_val(comparison->changes, change);
}

WindowComparison window_patterns_compare(const WindowPatterns *current_window,
                                         const WindowPatterns *previous_window,
                                         bool should_include_unchanged)
{
    WindowComparison comparison = {.changes = g_array_new(FALSE, FALSE, sizeof(PatternChange))};
    for (uint32_t id = 0; id < dictionary_get_size(current_window->patterns); id++) {
        const char *pattern = dictionary_get_text(current_window->patterns, id);
        bool was_present = window_patterns_get_count(previous_window, pattern) > 0;
        bool is_present = current_window->counts[id] > 0;
        comparison.unchanged_count += is_present && was_present;
        comparison.added_count += is_present && !was_present;
        if (is_present && !was_present)
            append_change(&comparison, current_window, previous_window, "emerged", pattern);
        else if (should_include_unchanged && is_present == was_present)
            append_change(&comparison, current_window, previous_window,
                          is_present ? "stable" : "absent", pattern);
    }
    for (uint32_t id = 0; id < dictionary_get_size(previous_window->patterns); id++) {
        const char *pattern = dictionary_get_text(previous_window->patterns, id);
        if (previous_window->counts[id] >= MAX(current_window->floor, 1) &&
            window_patterns_get_count(current_window, pattern) == 0) {
            comparison.removed_count++;
            append_change(&comparison, current_window, previous_window, "faded", pattern);
        }
    }
    return comparison;
}

void window_patterns_pack(const WindowPatterns *window, Buffer *out)
{
    buffer_put_varint(out, window->baskets);
    buffer_put_varint(out, window->floor);
    buffer_put_varint(out, dictionary_get_size(window->patterns));
    for (uint32_t id = 0; id < dictionary_get_size(window->patterns); id++) {
        buffer_put_string(out, dictionary_get_text(window->patterns, id));
        buffer_put_varint(out, window->counts[id]);
    }
}

WindowPatterns *window_patterns_unpack(ByteReader *in, Budget *budget)
{
    uint32_t baskets = byte_reader_read_bounded(in, UINT32_MAX);
    uint32_t floor = byte_reader_read_bounded(in, UINT32_MAX);
    uint32_t n_patterns = byte_reader_read_length(in);
    g_autoptr(WindowPatterns) window = window_patterns_new(n_patterns, baskets, floor, budget);
    for (uint32_t i = 0; window != nullptr && i < n_patterns && !in->has_failed; i++) {
        const char *pattern = byte_reader_read_string(in);
        if (!window_patterns_add(window, pattern, byte_reader_read_bounded(in, UINT32_MAX)))
            return nullptr;
    }
    return in->has_failed ? nullptr : g_steal_pointer(&window);
}

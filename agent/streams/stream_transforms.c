#include "agent/streams/stream_transforms.h"

#include <math.h>

#include "common/base/error.h"
#include "common/base/item.h"

typedef enum {
    ACTION_RETAIN_EVENT,
    ACTION_DROP_EVENT,
    ACTION_ADD_TAG,
    ACTION_REMOVE_ITEM,
    ACTION_RENAME_ITEM,
    ACTION_FOLD_CASE,
    ACTION_SCALE,
    N_ACTIONS
} TransformAction;
enum { COMPARE_LESS = 1, COMPARE_EQUAL = 2, COMPARE_GREATER = 4, N_COMPARISON_MASKS = 7 };

static const struct {
    const char *token, *usage;
} action_syntax[N_ACTIONS] = {
    {"keep", "CONDITION"},
    {"drop", "CONDITION"},
    {"tag", "ITEM if CONDITION"},
    {"remove-item", "PATTERN"},
    {"rename-item", "PATTERN REPLACEMENT"},
    {"fold-case", "alone"},
    {"scale", "FIELD FACTOR [OFFSET]"},
};

/* Comparison operators, indexed by the bit mask of the outcomes that satisfy them. */
static const char *const comparison_operators[N_COMPARISON_MASKS] = {
    "", "<", "=", "<=", ">", "!=", ">="};

struct StreamStep {
    TransformAction action;
    NameKind name_kind; /* The kind of name that `pattern`, or else `field`, is matched against. */
    GRegex *pattern;
    char *field;
    unsigned comparison_mask;
    double operand, offset;
    char *text; /* The tag item, or the replacement string. */
};

void stream_step_free(StreamStep *step)
{
    if (step == nullptr)
        return;
    g_clear_pointer(&step->pattern, g_regex_unref);
    g_free(step->field);
    g_free(step->text);
    g_free(step);
}

bool stream_step_folds_case(const StreamStep *step)
{
    return step->action == ACTION_FOLD_CASE;
}

static bool parse_number(double *number, const char *token)
{
    char *end = nullptr;
    *number = g_ascii_strtod(token, &end);
    return end != token && *end == '\0' && isfinite(*number);
}

static bool parse_name(char **name, const char *token, bool fold_case, GError **error)
{
    *name = item_normalize(token, strlen(token), fold_case, error);
    return *name != nullptr && **name != '\0';
}

static bool compile_pattern(StreamStep *step, const char *token, GError **error)
{
    g_autofree char *anchored_pattern = g_strdup_printf("\\A(?:%s)\\z", token);
    step->pattern = g_regex_new(anchored_pattern, G_REGEX_DOTALL, 0, error);
    return step->pattern != nullptr;
}

static bool parse_condition(StreamStep *step, char **tokens, GError **error)
{
    guint n_tokens = g_strv_length(tokens);
    if (n_tokens == 2) {
        step->name_kind = strcmp(tokens[0], "key") == 0 ? NAME_KEY : NAME_ITEM;
        return (step->name_kind == NAME_KEY || strcmp(tokens[0], "item") == 0) &&
               compile_pattern(step, tokens[1], error);
    }
    step->name_kind = NAME_FIELD;
    for (unsigned comparison_mask = 1; n_tokens == 3 && comparison_mask < N_COMPARISON_MASKS;
         comparison_mask++) {
        if (strcmp(tokens[1], comparison_operators[comparison_mask]) == 0)
            step->comparison_mask = comparison_mask;
    }
    return step->comparison_mask != 0 && parse_name(&step->field, tokens[0], true, error) &&
           parse_number(&step->operand, tokens[2]);
}

/*
 * Parses the operands of the step's action. Returns false without setting `error` if `tokens` has
 * the wrong syntax.
 */
static bool parse_operands(StreamStep *step, char **tokens, GError **error)
{
    guint n_tokens = g_strv_length(tokens);
    switch (step->action) {
    case ACTION_ADD_TAG:
        return n_tokens > 2 && strcmp(tokens[1], "if") == 0 &&
               parse_name(&step->text, tokens[0], false, error) &&
               parse_condition(step, tokens + 2, error);
    case ACTION_REMOVE_ITEM:
        return n_tokens == 1 && compile_pattern(step, tokens[0], error);
    case ACTION_RENAME_ITEM:
        step->text = n_tokens == 2 ? g_strdup(tokens[1]) : nullptr;
        return n_tokens == 2 && compile_pattern(step, tokens[0], error) &&
               g_regex_check_replacement(step->text, nullptr, error);
    case ACTION_FOLD_CASE:
        return n_tokens == 0;
    case ACTION_SCALE:
        step->name_kind = NAME_FIELD;
        return (n_tokens == 2 || (n_tokens == 3 && parse_number(&step->offset, tokens[2]))) &&
               parse_name(&step->field, tokens[0], true, error) &&
               parse_number(&step->operand, tokens[1]);
    default:
        return parse_condition(step, tokens, error);
    }
}

StreamStep *stream_step_new(const char *line, GError **error)
{
    g_autoptr(StreamStep) step = g_new0(StreamStep, 1);
    g_autoptr(GError) failure = nullptr;
    g_auto(GStrv) tokens = nullptr;
    bool is_parsed = g_shell_parse_argv(line, nullptr, &tokens, &failure);
    while (is_parsed && step->action < N_ACTIONS &&
           strcmp(tokens[0], action_syntax[step->action].token) != 0)
        step->action++;
    if (is_parsed && step->action < N_ACTIONS && parse_operands(step, tokens + 1, &failure))
        return g_steal_pointer(&step);
    if (failure != nullptr)
        error_set(error, ERROR_BAD_CONFIG, "step: %s", failure->message);
    else if (step->action == N_ACTIONS)
        error_set(
            error, ERROR_BAD_CONFIG,
            "step: must begin with keep, drop, tag, remove-item, rename-item, fold-case or scale");
    else
        error_set(error, ERROR_BAD_CONFIG, "step: expected %s %s%s", tokens[0],
                  action_syntax[step->action].usage,
                  step->action <= ACTION_ADD_TAG
                      ? ", where CONDITION is item PATTERN, key PATTERN, or a field, one of < <= = "
                        "!= >= > and a number, with spaces between them"
                      : "");
    return nullptr;
}

/*
 * Renames one item. An item that would exceed ITEM_MAX_BYTES is left unchanged, because a grouped
 * stream has no sender to receive an error.
 */
static char *rename_item(const void *context, NameKind kind, const char *text,
                         [[maybe_unused]] GError **error)
{
    const StreamStep *step = context;
    if (kind != NAME_ITEM)
        return g_strdup(text);
    bool fold_case = step->action == ACTION_FOLD_CASE;
    g_autofree char *renamed_item =
        fold_case ? g_strdup(text)
                  : g_regex_replace(step->pattern, text, -1, 0,
                                    step->text != nullptr ? step->text : "", 0, nullptr);
    g_autofree char *item =
        renamed_item != nullptr
            ? item_normalize(renamed_item, strlen(renamed_item), fold_case, nullptr)
            : nullptr;
    return g_strdup(item != nullptr && strlen(item) <= ITEM_MAX_BYTES ? item : text);
}

/*
 * Returns an array that indicates, for each name of the kind `step->name_kind`, whether `step`
 * matches the name.
 */
static bool *match_names(const StreamStep *step, const BatchReader *reader, Budget *budget)
{
    const Dictionary *names = reader->names[step->name_kind];
    bool *name_matches = budget_alloc(budget, dictionary_get_size(names), sizeof *name_matches);
    for (uint32_t id = 0; name_matches != nullptr && id < dictionary_get_size(names); id++) {
        const char *name = dictionary_get_text(names, id);
        name_matches[id] = step->pattern != nullptr ? g_regex_match(step->pattern, name, 0, nullptr)
                                                    : g_strcmp0(step->field, name) == 0;
    }
    return name_matches;
}

static double *find_field_value(BatchEvent *event, const bool *name_matches)
{
    for (uint32_t i = 0; i < event->n_values; i++) {
        if (name_matches[event->fields[i]])
            return &event->values[i];
    }
    return nullptr;
}

static bool evaluate_condition(const StreamStep *step, BatchEvent *event, const bool *name_matches)
{
    if (step->name_kind == NAME_KEY)
        return event->key != EVENT_NO_KEY && name_matches[event->key];
    if (step->name_kind == NAME_FIELD) {
        const double *value = find_field_value(event, name_matches);
        return value != nullptr &&
               (step->comparison_mask & (*value < step->operand   ? COMPARE_LESS
                                         : *value > step->operand ? COMPARE_GREATER
                                                                  : COMPARE_EQUAL)) != 0;
    }
    bool has_match = false;
    for (uint32_t i = 0; i < event->n_items; i++)
        has_match |= name_matches[event->items[i]];
    return has_match;
}

static bool apply_step_to_event(const StreamStep *step, BatchReader *reader,
                                const bool *name_matches, BatchWriter *writer, int64_t now_us,
                                GError **error)
{
    BatchEvent *event = &reader->event;
    bool is_condition_met =
        step->action <= ACTION_ADD_TAG && evaluate_condition(step, event, name_matches);
    if (step->action == (is_condition_met ? ACTION_DROP_EVENT : ACTION_RETAIN_EVENT))
        return true;
    double *scaled_value =
        step->action == ACTION_SCALE ? find_field_value(event, name_matches) : nullptr;
    if (scaled_value != nullptr)
        *scaled_value = *scaled_value * step->operand + step->offset;
    if ((scaled_value != nullptr && !batch_event_check(event, now_us, error)) ||
        !batch_reader_translate(reader, writer, error))
        return false;
    if (step->action == ACTION_ADD_TAG && is_condition_met)
        batch_event_add_item(
            event, dictionary_add(writer->names[NAME_ITEM], step->text, strlen(step->text)),
            writer->budget);
    batch_writer_add(writer, event);
    return true;
}

EventBatch *stream_step_apply(const StreamStep *step, const EventBatch *batch, int64_t now_us,
                              Budget *budget, GError **error)
{
    g_autoptr(BatchReader) reader =
        batch_reader_new(batch->bytes.data, batch->bytes.size, budget, error);
    if (reader == nullptr)
        return nullptr;
    g_autoptr(BatchWriter) writer = batch_writer_new(budget);
    budget_auto bool *name_matches = match_names(step, reader, budget);
    reader->context = step;
    reader->map_name =
        step->action > ACTION_ADD_TAG && step->action < ACTION_SCALE ? rename_item : nullptr;
    while (name_matches != nullptr && batch_reader_next(reader)) {
        if (!apply_step_to_event(step, reader, name_matches, writer, now_us, error)) {
            g_prefix_error(error, "transform step %s: ", action_syntax[step->action].token);
            return nullptr;
        }
    }
    return batch_reader_check(reader, error) ? batch_writer_finish(writer, error) : nullptr;
}

#include "common/remote/append_input.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/append/append_pipe.h"
#include "common/base/error.h"

typedef struct {
    EventFormat format;
    GStrv settings; /* The source options, which own the strings in `format`. */
    GPtrArray *item_columns, *where_conditions;
    bool has_event_rows;
    /* True if the user explicitly specified the FIMI format or the basket layout, respectively. */
    bool is_fimi, is_basket_layout;
    const char *encoding;
    /* The name of an option that only the whole-file readers support, or nullptr. */
    const char *file_only_option;
} AppendOptions;

static void append_options_clear(AppendOptions *options)
{
    g_strfreev(options->settings);
    g_ptr_array_unref(options->item_columns);
    g_ptr_array_unref(options->where_conditions);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AppendOptions, append_options_clear)

static bool apply_event_option(AppendOptions *options, const char *name, char *value)
{
    EventFormat *format = &options->format;
    char **target_field = g_str_equal(name, "time-column")    ? &format->time_column
                          : g_str_equal(name, "date-order")   ? &format->date_order
                          : g_str_equal(name, "decimal-mark") ? &format->decimal_mark
                                                              : nullptr;
    GPtrArray *value_list = g_str_equal(name, "item-column") ? options->item_columns
                            : g_str_equal(name, "where")     ? options->where_conditions
                                                             : nullptr;
    if (target_field != nullptr)
        *target_field = value;
    if (value_list != nullptr)
        g_ptr_array_add(value_list, value);
    return target_field != nullptr || value_list != nullptr;
}

static void apply_option(AppendOptions *options, const char *name, char *value)
{
    if (g_str_equal(name, "delimiter"))
        options->format.delimiter = value;
    else if (g_str_equal(name, "item-separator"))
        options->format.item_separator = value;
    else if (g_str_equal(name, "encoding"))
        options->encoding = value;
    else if (!options->has_event_rows && g_str_equal(name, "source-format") &&
             g_str_equal(value, "fimi"))
        options->is_fimi = true;
    else if (!options->has_event_rows && g_str_equal(name, "layout") &&
             g_str_equal(value, "baskets"))
        options->is_basket_layout = true;
    else if (!options->has_event_rows || !apply_event_option(options, name, value))
        options->file_only_option = name;
}

bool append_input_has_event_rows(const AppendInput *input)
{
    return input->has_event_rows || input->key_column != nullptr ||
           *input->field_columns != nullptr;
}

static AppendOptions parse_append_options(const AppendInput *input)
{
    bool has_fields = *input->field_columns != nullptr;
    AppendOptions options = {{.key_column = (char *)input->key_column,
                              .field_columns = has_fields ? input->field_columns : nullptr},
                             source_spec_list_settings(input->source_spec),
                             g_ptr_array_new_null_terminated(0, nullptr, true),
                             g_ptr_array_new_null_terminated(0, nullptr, true),
                             .has_event_rows = append_input_has_event_rows(input)};
    for (GStrv pair = options.settings; *pair != nullptr; pair += 2)
        apply_option(&options, pair[0], pair[1]);
    options.format.item_columns =
        options.item_columns->len > 0 ? (GStrv)options.item_columns->pdata : nullptr;
    options.format.filter_conditions =
        options.where_conditions->len > 0 ? (GStrv)options.where_conditions->pdata : nullptr;
    return options;
}

/*
 * Returns whether each line can be parsed independently, based on `options` and the first bytes in
 * `initial_bytes`.
 */
static bool detect_line_format(AppendOptions *options, const Buffer *initial_bytes)
{
    g_autofree char *text = g_strndup(
        initial_bytes->size > 0 ? (const char *)initial_bytes->data : "", initial_bytes->size);
    const char *start = text + strspn(text, " \t\r\n\xef\xbb\xbf");
    const char *delimiter = strpbrk(text, ",;|\t");
    if (options->file_only_option != nullptr || options->encoding != nullptr ||
        strlen(text) < initial_bytes->size || *text == '\x1f')
        return false;
    if (options->has_event_rows || options->is_fimi)
        return true;
    if (options->is_basket_layout && options->format.delimiter == nullptr)
        options->format.delimiter = delimiter == nullptr || strchr(text, ',') != nullptr ? ","
                                    : *delimiter == ';'                                  ? ";"
                                    : *delimiter == '|'                                  ? "|"
                                                                                         : "tab";
    return options->is_basket_layout ||
           (delimiter == nullptr && options->format.delimiter == nullptr &&
            (*start == '\0' || strchr("<#@{[", *start) == nullptr) &&
            !g_str_has_prefix(start, "t #"));
}

static bool read_entire_file(const AppendInput *input, const ProxyClient *client,
                             const AppendOptions *options, int fd, const char *name,
                             const BatchSink *sink, Budget *budget, GError **error)
{
    if (options->has_event_rows)
        return append_reader_read_events(fd, name, options->encoding, &options->format, sink,
                                         budget, error);
    g_auto(GStrv) notes = nullptr;
    bool ok = append_reader_read_baskets(fd, name, input->source_spec, sink, &notes, budget, error);
    for (GStrv note = notes; note != nullptr && *note != nullptr; note++)
        proxy_client_report_note(client, "%s: %s", name, *note);
    return ok;
}

bool append_input_read(const AppendInput *input, const ProxyClient *client, const BatchSink *sink,
                       bool *is_repeatable, Budget *budget, GError **error)
{
    g_auto(AppendOptions) options = parse_append_options(input);
    if (options.has_event_rows && options.file_only_option != nullptr)
        return error_set(error, ERROR_BAD_REQUEST, "--%s does not apply to rows of events",
                         options.file_only_option);
    if (options.has_event_rows && !event_format_has_columns(&options.format))
        return error_set(error, ERROR_BAD_REQUEST,
                         "--events requires --item-column or --time-column");
    const char *path = input->path;
    bool is_stdin = g_str_equal(path, "-");
    g_autofree char *name =
        is_stdin
            ? g_strdup("standard input")
            : g_filename_display_name(input->display_name != nullptr ? input->display_name : path);
    int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat file_stat;
    if (fd < 0 || fstat(fd, &file_stat) != 0)
        return error_set(error, errno == ENOENT ? ERROR_NOT_FOUND : ERROR_IO, "cannot read %s: %s",
                         name, g_strerror(errno));
    if (S_ISREG(file_stat.st_mode) || S_ISDIR(file_stat.st_mode))
        return read_entire_file(input, client, &options, fd, name, sink, budget, error);

    g_auto(AppendPipe) pipe = {fd, name, {.budget = budget}, false};
    if (!append_pipe_await_line(&pipe, error))
        return false;
    /*
     * A second run with the same --id must produce the same batches, so batch boundaries must not
     * depend on timing.
     */
    bool has_id = input->id != nullptr;
    if (!has_id && detect_line_format(&options, &pipe.read_buffer)) {
        *is_repeatable = false;
        return append_pipe_send_lines(&pipe, &options.format, sink, error);
    }
    proxy_client_report_note(
        client, "buffering %s until end of input; %s appended incrementally", name,
        has_id ? "with --id no lines are" : "only FIMI lines, --layout baskets and --events are");
    int copy_fd = append_pipe_copy_to_file(&pipe, error);
    return copy_fd >= 0 &&
           read_entire_file(input, client, &options, copy_fd, name, sink, budget, error);
}

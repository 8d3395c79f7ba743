#include "common/soap/soap_events.h"

#include "common/base/error.h"
#include "common/soap/upload_request.h"
#include "common/text/timestamp.h"

bool soap_events_check_names(const char *dataset, const char *id, GError **error)
{
    if (dataset == nullptr || *dataset == '\0' || strcmp(dataset, "*") == 0)
        return error_set(error, ERROR_BAD_REQUEST, "an append requires the name of a dataset");
    if (id != nullptr && *id == '\0')
        return error_set(error, ERROR_BAD_REQUEST, "the id is empty; specify a value, or omit it");
    g_autoptr(UploadRequest) upload_request = upload_request_new(dataset, "any", nullptr);
    upload_request->id = g_strdup(id);
    return upload_request_check(upload_request, error);
}

static uint32_t intern_name(BatchWriter *writer, NameKind kind, const char *text, GError **error)
{
    text = text != nullptr ? text : "";
    return batch_writer_intern_name(writer, kind, text, strlen(text), error);
}

static bool read_time(const char *text, BatchEvent *event, GError **error)
{
    Cell cell = cell_trim(cell_from_string(text));
    bool starts_with_year = cell.length > strlen("2024-") && strspn(cell.text, "0123456789") == 4 &&
                            cell.text[4] == '-';
    return (starts_with_year && timestamp_parse(cell, &(DateStyle){0}, &event->time_us, nullptr)) ||
           error_set(error, ERROR_BAD_DATA,
                     "the time is not a timestamp such as 2024-03-01T08:30:00+01:00");
}

static bool read_field(const struct fm__EventField *field, BatchWriter *writer, BatchEvent *event,
                       GError **error)
{
    uint32_t value_index = event->n_values++;
    char *end = nullptr;
    const char *value = field->value != nullptr ? field->value : "";
    event->values[value_index] = g_ascii_strtod(value, &end);
    if (end == value || cell_trim(cell_from_string(end)).length > 0 ||
        strpbrk(value, "xX") != nullptr)
        return error_set(error, ERROR_BAD_DATA, "the value of field %u is not a number",
                         value_index + 1);
    event->fields[value_index] = intern_name(writer, NAME_FIELD, field->name, error);
    return event->fields[value_index] != DICTIONARY_NONE;
}

static bool read_event(const struct fm__StreamEvent *soap_event, BatchWriter *writer,
                       BatchEvent *event, GError **error)
{
    batch_event_reset(event);
    if (soap_event->time != nullptr && !read_time(soap_event->time, event, error))
        return false;
    if (soap_event->key != nullptr) {
        event->key = intern_name(writer, NAME_KEY, soap_event->key, error);
        if (event->key == DICTIONARY_NONE)
            return false;
    }
    for (int i = 0; i < soap_event->__sizeitem; i++) {
        uint32_t item = intern_name(writer, NAME_ITEM, soap_event->item[i], error);
        if (item == DICTIONARY_NONE)
            return false;
        batch_event_add_item(event, item, writer->budget);
    }
    if (soap_event->__sizefield > EVENT_MAX_VALUES)
        return error_set(error, ERROR_BAD_DATA, "the event exceeds the limit of %d fields",
                         EVENT_MAX_VALUES);
    for (int i = 0; i < soap_event->__sizefield; i++) {
        if (!read_field(&soap_event->field[i], writer, event, error))
            return false;
    }
    return true;
}

EventBatch *soap_events_pack(const struct _fm__Append *request, Budget *budget, GError **error)
{
    g_autoptr(BatchWriter) writer = batch_writer_new(budget);
    g_auto(BatchEvent) event = {0};
    for (int i = 0; i < request->__sizeevent; i++) {
        if (!read_event(&request->event[i], writer, &event, error)) {
            g_prefix_error(error, "event %d: ", i + 1);
            return nullptr;
        }
        batch_writer_add(writer, &event);
    }
    return batch_writer_finish(writer, error);
}

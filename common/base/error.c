#include "common/base/error.h"

#include <pthread.h>
#include <string.h>

typedef struct {
    char *site;
    unsigned retry_delay_s;
} FedmineErrorPrivate;

static void fedmine_error_private_init(FedmineErrorPrivate *private_data)
{
    *private_data = (FedmineErrorPrivate){};
}

static void fedmine_error_private_copy(const FedmineErrorPrivate *source,
                                       FedmineErrorPrivate *destination)
{
    destination->site = g_strdup(source->site);
    destination->retry_delay_s = source->retry_delay_s;
}

static void fedmine_error_private_clear(FedmineErrorPrivate *private_data)
{
    g_free(private_data->site);
}

static GQuark fedmine_error_quark(void);
G_DEFINE_EXTENDED_ERROR(FedmineError, fedmine_error)

static const char *const code_names[] = {
    [ERROR_INTERNAL] = "Internal",
    [ERROR_BAD_REQUEST] = "BadRequest",
    [ERROR_BAD_DATA] = "BadData",
    [ERROR_BAD_CONFIG] = "BadConfiguration",
    [ERROR_IO] = "InputOutput",
    [ERROR_NOT_FOUND] = "NotFound",
    [ERROR_UNAUTHORIZED] = "Unauthorized",
    [ERROR_FORBIDDEN] = "Forbidden",
    [ERROR_UNREACHABLE] = "Unreachable",
    [ERROR_PROTOCOL] = "Protocol",
    [ERROR_MEMORY_LIMIT] = "MemoryLimit",
    [ERROR_RESULT_LIMIT] = "ResultLimit",
    [ERROR_CANCELLED] = "Cancelled",
    [ERROR_BUSY] = "Busy",
};

static void register_domain(void)
{
    fedmine_error_quark();
}

GQuark error_quark(void)
{
    /*
     * GLib's generated function would register the domain twice if two threads called it
     * concurrently for the first time.
     */
    static pthread_once_t init_once = PTHREAD_ONCE_INIT;
    pthread_once(&init_once, register_domain);
    return fedmine_error_quark();
}

bool error_set(GError **error, ErrorCode code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(FEDMINE_ERROR, (int)code, format, arguments));
    va_end(arguments);
    return false;
}

const char *error_get_code_name(const GError *error)
{
    return code_names[error->domain == FEDMINE_ERROR ? error->code : ERROR_INTERNAL];
}

ErrorCode error_code_from_name(const char *name)
{
    for (size_t code = 0; code < G_N_ELEMENTS(code_names); code++) {
        if (g_strcmp0(name, code_names[code]) == 0)
            return (ErrorCode)code;
    }
    return ERROR_INTERNAL;
}

void error_set_site(GError **error, const char *site)
{
    if (error == nullptr || *error == nullptr)
        return;
    if ((*error)->domain != FEDMINE_ERROR) {
        g_autoptr(GError) other_domain_error = g_steal_pointer(error);
        *error = g_error_new_literal(FEDMINE_ERROR, ERROR_INTERNAL, other_domain_error->message);
    }
    FedmineErrorPrivate *private_data = fedmine_error_get_private(*error);
    if (private_data->site == nullptr)
        private_data->site = g_strdup(site);
}

void error_set_retry_delay(GError **error, unsigned delay_s)
{
    if (error != nullptr)
        fedmine_error_get_private(*error)->retry_delay_s = delay_s;
}

unsigned error_get_retry_delay(const GError *error)
{
    return error->domain == FEDMINE_ERROR ? MAX(fedmine_error_get_private(error)->retry_delay_s, 1)
                                          : 1;
}

const char *error_get_site(const GError *error)
{
    return error->domain == FEDMINE_ERROR ? fedmine_error_get_private(error)->site : nullptr;
}

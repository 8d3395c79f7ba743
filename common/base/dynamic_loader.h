/*
 * common/base/dynamic_loader.h: loads an optional library on first use.
 *
 * Linking libpq, libodbc and libcurl at build time would add milliseconds per library to every
 * process start.
 */
#pragma once

#include <glib.h>

#define CONDA_PACKAGE_PREFIX "conda-forge:"

typedef struct {
    const char *file;
    /*
     * The package to suggest if `file` is missing: a Debian package, or CONDA_PACKAGE_PREFIX
     * followed by a conda-forge package.
     */
    const char *package_name;
    const char *const *function_names;
    void *functions; /* A struct with one function pointer for each entry of `function_names`. */
    bool is_loaded;
} Library;

#define LIBRARY_POINTER(name) __typeof__(name) *(name);
#define LIBRARY_NAME(name) #name,

/*
 * Declares a function table `api` that several files share. One of those files defines the table
 * with LIBRARY_DEFINE_SHARED.
 */
#define LIBRARY_DECLARE_SHARED(api, LIST)                                                          \
    extern struct api##_functions {                                                                \
        LIST(LIBRARY_POINTER)                                                                      \
    }(api);                                                                                        \
    extern Library api##_library

#define LIBRARY_DEFINE_SHARED(api, file, package, LIST)                                            \
    struct api##_functions(api);                                                                   \
    Library api##_library = {file, package, (const char *const[]){LIST(LIBRARY_NAME) nullptr},     \
                             &(api), false}

/* Declares the struct `api` and the Library `api_library`, given a macro that lists functions. */
#define LIBRARY_DEFINE(api, file, package, LIST)                                                   \
    static struct {                                                                                \
        LIST(LIBRARY_POINTER)                                                                      \
    }(api);                                                                                        \
    static Library api##_library = {                                                               \
        file, package, (const char *const[]){LIST(LIBRARY_NAME) nullptr}, &(api), false}

/* Loads `library` unless it is already loaded. Thread-safe. */
bool dynamic_loader_load(Library *library, GError **error);

#include "common/base/dynamic_loader.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/error.h"

/*
 * Opens the system's library `file_name`, or else the one in FEDMINE_LIBRARY_PATH. LD_LIBRARY_PATH
 * is unsuitable for a conda environment, because it also replaces the linked system libraries.
 */
static void *open_library(const char *file_name)
{
    const char *search_path = secure_getenv("FEDMINE_LIBRARY_PATH");
    g_auto(GStrv) directories = g_strsplit(search_path != nullptr ? search_path : "", ":", -1);
    void *handle = dlopen(file_name, RTLD_NOW);
    for (GStrv directory = directories; handle == nullptr && *directory != nullptr; directory++) {
        g_autofree char *path = g_build_filename(*directory, file_name, nullptr);
        handle = dlopen(path, RTLD_NOW);
    }
    return handle;
}

static bool load_library(Library *library)
{
    void *handle = open_library(library->file);
    for (size_t i = 0; handle != nullptr && library->function_names[i] != nullptr; i++) {
        void *function = dlsym(handle, library->function_names[i]);
        if (function == nullptr)
            return false;
        memcpy((char *)library->functions + i * sizeof function, &function, sizeof function);
    }
    return handle != nullptr;
}

bool dynamic_loader_load(Library *library, GError **error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    bool is_loaded = library->is_loaded = library->is_loaded || load_library(library);
    pthread_mutex_unlock(&lock);
    if (!is_loaded && g_str_has_prefix(library->package_name, CONDA_PACKAGE_PREFIX))
        return error_set(error, ERROR_BAD_CONFIG,
                         "cannot load the library %s; run `micromamba create -p DIR -c conda-forge "
                         "'%s'` and set FEDMINE_LIBRARY_PATH=DIR/lib (%s)",
                         library->file, library->package_name + strlen(CONDA_PACKAGE_PREFIX),
                         dlerror());
    return is_loaded || error_set(error, ERROR_BAD_CONFIG,
                                  "cannot load the library %s; install the Debian package %s (%s)",
                                  library->file, library->package_name, dlerror());
}

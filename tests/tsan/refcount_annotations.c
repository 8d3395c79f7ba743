/*
 * Annotates the happens-before edges of GLib's reference counts, which ThreadSanitizer cannot
 * observe inside the library. The linker redirects the GLib calls to the __wrap_ functions in this
 * file.
 */
#include <glib.h>
#include <pthread.h>
#include <sanitizer/tsan_interface.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,readability-identifier-naming) */
typeof(g_atomic_rc_box_release_full) __wrap_g_atomic_rc_box_release_full,
    __real_g_atomic_rc_box_release_full;
typeof(g_bytes_unref) __wrap_g_bytes_unref, __real_g_bytes_unref;

static thread_local GDestroyNotify clear_box;

static void acquire_and_clear_box(void *box)
{
    __tsan_acquire(box);
    clear_box(box);
}

void __wrap_g_atomic_rc_box_release_full(void *box, GDestroyNotify clear)
{
    __tsan_release(box);
    clear_box = clear;
    __real_g_atomic_rc_box_release_full(box, acquire_and_clear_box);
}

void __wrap_g_bytes_unref(GBytes *bytes)
{
    static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    pthread_mutex_lock(&lock);
    __real_g_bytes_unref(bytes);
    pthread_mutex_unlock(&lock);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*,readability-identifier-naming) */

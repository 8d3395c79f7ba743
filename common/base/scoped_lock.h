/* common/base/scoped_lock.h: a mutex lock that is released at the end of its block. */
#pragma once

#include <pthread.h>

static inline void mutex_unlock_indirect(pthread_mutex_t *const *mutex)
{
    pthread_mutex_unlock(*mutex);
}

/*
 * Locks `mutex` until the enclosing block is left, after any return value has been evaluated. Use
 * it at most once per block.
 */
#define MUTEX_LOCK_SCOPED(mutex)                                                                   \
    [[gnu::cleanup(mutex_unlock_indirect)]] pthread_mutex_t *const scoped_mutex = (mutex);         \
    pthread_mutex_lock(scoped_mutex)

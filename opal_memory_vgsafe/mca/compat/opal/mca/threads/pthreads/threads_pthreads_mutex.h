// Open MPI 5.0's installed headers include this file, but --with-devel-headers leaves it out. This
// stand-in is searched last. It names the POSIX objects that the library was built with.
#pragma once

#include <pthread.h>

#include "opal/class/opal_object.h"
#include "opal/constants.h"

typedef pthread_mutex_t opal_thread_internal_mutex_t;
typedef pthread_cond_t opal_thread_internal_cond_t;

#define opal_thread_internal_mutex_lock pthread_mutex_lock
#define opal_thread_internal_mutex_trylock(mutex) (pthread_mutex_trylock(mutex) != 0)
#define opal_thread_internal_mutex_unlock pthread_mutex_unlock
#define opal_thread_internal_mutex_destroy pthread_mutex_destroy
#define opal_thread_internal_cond_signal pthread_cond_signal
#define opal_thread_internal_cond_destroy pthread_cond_destroy

// Only in inline functions that vgsafe does not call, and left undefined so that it cannot.
int opal_thread_internal_mutex_init(pthread_mutex_t* mutex, bool recursive);
int opal_thread_internal_cond_init(pthread_cond_t* condition);

// A stand-in, like threads_pthreads_mutex.h.
#pragma once

#include <pthread.h>
#include <sched.h>

static inline void opal_thread_yield(void) { sched_yield(); }

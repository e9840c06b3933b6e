#pragma once

#include <pthread.h>

#include <csignal>

namespace vgsafe {

// Starts a thread that takes none of the program's signals. Returns 0 or an errno value.
[[nodiscard]] inline int start_service_thread(pthread_t& thread, void* (*run)(void*),
                                              void* argument) noexcept {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const int error = pthread_create(&thread, nullptr, run, argument);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return error;
}

}  // namespace vgsafe

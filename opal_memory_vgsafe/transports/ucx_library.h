// UCX as this process has loaded it: its switches, and the guard of its caches.
#pragma once

#include "transports/buffer_guard.h"

namespace vgsafe::transports::ucx {

// Works whether UCX is loaded yet or not. `reason` completes "because ... they would be stale".
void turn_caches_off(const char* reason) noexcept;

// Valgrind and the sanitizers release their heap where UCX's hooks cannot hear it, and so would
// leave stale entries for the buffers that Open MPI and UCX allocate themselves.
void turn_caches_off_under_tools() noexcept;

// Call it when UCX is loaded, before Open MPI starts it.
void configure() noexcept;

// For a job that sends through UCX. Null if UCX can have no cache.
BufferGuard* guard() noexcept;

// Whether UCX has a device whose memory the processor may be unable to read. True if in doubt.
bool may_have_accelerator() noexcept;

// Memory domains that are opened while this exists get no cache.
class WithoutCaches {
 public:
  WithoutCaches() noexcept;
  WithoutCaches(const WithoutCaches&) = delete;
  WithoutCaches& operator=(const WithoutCaches&) = delete;
  ~WithoutCaches();

 private:
  int events_before_ = 0;
};

}  // namespace vgsafe::transports::ucx

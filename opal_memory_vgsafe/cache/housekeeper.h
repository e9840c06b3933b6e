#pragma once

#include "os/export.h"

namespace vgsafe {

// While one of these exists, a thread gives the pool's idle memory back, and does each chore soon
// after a release and once a second. Chores drop pins, so unlike the watcher they may allocate,
// lock and call a transport.
class VGSAFE_EXPORT Housekeeping {
 public:
  // It stays on the list for the life of the process, so it must be harmless at any time.
  using Chore = void (*)() noexcept;

  explicit Housekeeping(Chore chore = nullptr) noexcept;
  Housekeeping(const Housekeeping&) = delete;
  Housekeeping& operator=(const Housekeeping&) = delete;
  ~Housekeeping();
};

}  // namespace vgsafe

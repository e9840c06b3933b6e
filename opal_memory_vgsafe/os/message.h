#pragma once

#include <atomic>

#include "os/export.h"

namespace vgsafe {

// Writes "vgsafe[host:pid]: TEXT" as one line on standard error, without malloc.
VGSAFE_EXPORT void say(const char* format, ...) noexcept __attribute__((format(printf, 1, 2)));

// False in all but the first rank of a node, so that what holds for all of them is said once.
VGSAFE_EXPORT bool speaks_for_node() noexcept;

class Once {
 public:
  [[nodiscard]] bool first() noexcept { return !done_.exchange(true, std::memory_order_relaxed); }

 private:
  std::atomic<bool> done_{false};
};

}  // namespace vgsafe

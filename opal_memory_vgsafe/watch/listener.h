#pragma once

#include <pthread.h>
#include <sys/types.h>

#include <atomic>

#include "os/doorbell.h"
#include "os/export.h"
#include "os/range.h"

namespace vgsafe::watch {

// The thread that moves the kernel's reports to the release log. A thread that releases watched
// memory waits for it, holding any lock at all. So it takes no lock and never allocates.
class VGSAFE_EXPORT Listener {
 public:
  // Returns 0 or an errno value. `on_release` is rung after each batch of reports.
  [[nodiscard]] int start(Doorbell& on_release) noexcept;
  // Ends every watch.
  void stop() noexcept;
  // In a forked child, whose copy of the descriptor would keep the parent's watches alive.
  void close_descriptor() noexcept;

  // For the program's threads. The program may close it; the listener has a copy of its own.
  int descriptor() const noexcept { return descriptor_.load(std::memory_order_relaxed); }
  bool descriptor_is_ours() const noexcept;

 private:
  void listen() noexcept;

  std::atomic<int> descriptor_{-1};
  ino_t inode_ = 0;
  Doorbell* on_release_ = nullptr;
  pthread_t thread_{};
  std::atomic<int> start_error_{0};
  std::atomic<bool> stopping_{false};
  // Unmapping this page is the one way to wake the thread.
  Range wake_page_;
};

}  // namespace vgsafe::watch

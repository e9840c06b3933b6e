#pragma once

#include <sched.h>

#include <chrono>
#include <thread>

namespace vgsafe {

// Waits for another thread's short step. Ranks are bound to a core that their threads share, so
// spinning would only keep that thread from running.
class Backoff {
 public:
  void pause() noexcept {
    if (++pauses_ <= kYields) {
      sched_yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds{50});
    }
  }
  unsigned pauses() const noexcept { return pauses_; }

 private:
  static constexpr unsigned kYields = 8;

  unsigned pauses_ = 0;
};

}  // namespace vgsafe

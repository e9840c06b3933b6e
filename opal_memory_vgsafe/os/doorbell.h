#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <ctime>

namespace vgsafe {

// Wakes one waiting thread. Ringing takes no lock, and no system call unless that thread sleeps.
class Doorbell {
 public:
  void ring() noexcept {
    if (state_.load() != kRung && state_.exchange(kRung) == kSleeping) {
      syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1);
    }
  }

  // Whether it was rung since the last wait.
  bool wait(std::chrono::nanoseconds longest) noexcept {
    const timespec timeout{longest / std::chrono::seconds{1},
                           (longest % std::chrono::seconds{1}).count()};
    if (int quiet = kQuiet; state_.compare_exchange_strong(quiet, kSleeping)) {
      syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, kSleeping, &timeout);
    }
    return state_.exchange(kQuiet) == kRung;
  }

 private:
  static constexpr int kQuiet = 0;
  static constexpr int kSleeping = 1;
  static constexpr int kRung = 2;

  std::atomic<int> state_{kQuiet};
};

}  // namespace vgsafe

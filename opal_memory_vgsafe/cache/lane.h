#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <bit>

#include "os/export.h"
#include "os/range.h"

namespace vgsafe {

class Region;

// Where one thread notes the regions that it holds, so that a hit writes to no memory that
// another thread's hit reads. Found by the thread's id: thread-local storage in a plugin costs a
// call, or else can keep it from loading. A later thread with the same id inherits the lane.
class VGSAFE_EXPORT Lane {
 public:
  static constexpr unsigned kSlots = 8;

  // Null if other threads have taken the lanes that this one may use.
  static Lane* mine() noexcept {
    const Address thread = this_thread();
    Lane& first = lanes_[index_of(thread)];
    return first.owner_.load(std::memory_order_relaxed) == thread ? &first : find_or_claim(thread);
  }

  template <typename Visit>
  static void for_each(Visit visit) {
    for (std::uint64_t left = claimed_.load(); left != 0; left &= left - 1) {
      visit(lanes_[static_cast<std::size_t>(std::countr_zero(left))]);
    }
  }

  // On the calling thread's own lane, or null.
  static void count_hit(Lane* lane) noexcept {
    if (lane == nullptr) [[unlikely]] {
      hits_without_lane_.fetch_add(1, std::memory_order_relaxed);
      return;
    }
    lane->hits_.store(lane->hits_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }
  static std::uint64_t hits() noexcept;

  std::atomic<const Region*>& slot(unsigned index) noexcept { return slots_[index]; }

 private:
  static constexpr unsigned kLaneBits = 6;

  static Address this_thread() noexcept {
#if defined(__x86_64__) || defined(__aarch64__)
    return reinterpret_cast<Address>(__builtin_thread_pointer());
#else
    return pthread_self();
#endif
  }
  static std::size_t index_of(Address thread) noexcept {
    return scatter(thread >> 12, 64 - kLaneBits);
  }
  static Lane* find_or_claim(Address thread) noexcept;

  static std::array<Lane, 1 << kLaneBits> lanes_;
  static std::atomic<std::uint64_t> claimed_;
  static std::atomic<std::uint64_t> hits_without_lane_;

  alignas(64) std::atomic<Address> owner_{0};
  // Apart from the owner, which threads that pass this lane read.
  alignas(64) std::atomic<std::uint64_t> hits_{0};
  std::array<std::atomic<const Region*>, kSlots> slots_{};
};

}  // namespace vgsafe

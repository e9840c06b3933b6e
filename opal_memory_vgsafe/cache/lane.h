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

  // Each counts its own hits, which spares a hit the register for the lane's address.
  struct Slot {
    void count_hit() noexcept {
      hits.store(hits.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    }

    std::atomic<const Region*> note;
    std::atomic<std::uint64_t> hits;
  };

  // The first lane that this thread may use, which nearly always is_mine().
  [[gnu::always_inline]] static Lane& first_choice() noexcept {
    return lanes_[index_of(this_thread())];
  }
  [[gnu::always_inline]] bool is_mine() const noexcept {
    return owner_.load(std::memory_order_relaxed) == this_thread();
  }
  // Null if other threads have taken the lanes that this one may use.
  static Lane* mine() noexcept {
    return first_choice().is_mine() ? &first_choice() : find_or_claim(this_thread());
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
    lane->slot(0).count_hit();
  }
  static std::uint64_t hits() noexcept;

  Slot& slot(std::size_t index) noexcept { return slots_[index]; }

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
    constexpr std::uint32_t kGoldenRatio = 0x9e3779b1;
    return (static_cast<std::uint32_t>(thread) * kGoldenRatio) >> (32 - kLaneBits);
  }
  static Lane* find_or_claim(Address thread) noexcept;

  static std::array<Lane, 1 << kLaneBits> lanes_;
  static std::atomic<std::uint64_t> claimed_;
  static std::atomic<std::uint64_t> hits_without_lane_;

  alignas(128) std::array<Slot, kSlots> slots_{};
  std::atomic<Address> owner_{0};
};

}  // namespace vgsafe

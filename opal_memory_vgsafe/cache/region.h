#pragma once

#include <atomic>
#include <boost/intrusive/list_hook.hpp>
#include <boost/intrusive/set_hook.hpp>
#include <utility>

#include "cache/registrar.h"

namespace vgsafe {

class Cache;

// One registration. The registrar's record follows it in memory.
//
// Hits read a Region with no lock, even one that has been freed or reused: its memory lasts as
// long as its cache, and try_hold() succeeds only if nothing changed while it looked.
class alignas(16) Region {
  using Unchecked = boost::intrusive::link_mode<boost::intrusive::normal_link>;

 public:
  static Region& of_record(void* record) noexcept { return static_cast<Region*>(record)[-1]; }
  void* record() noexcept { return this + 1; }

  Range pages() const noexcept { return {begin_.load(kRelaxed), end_.load(kRelaxed)}; }
  Access access() const noexcept { return access_.load(kRelaxed); }
  bool needs_confirming() const noexcept { return needs_confirming_; }
  bool is_listed() const noexcept { return (state_.load() & kListed) != 0; }
  // How often this memory has been listed or hit, over all of its lives.
  std::uint64_t uses() const noexcept { return state_.load(kRelaxed) / kUse; }

  // Begins a life, unlisted and held by the caller.
  void reset(Range pages, Access access) noexcept {
    begin_.store(pages.begin, kRelaxed);
    end_.store(pages.end, kRelaxed);
    access_.store(access, kRelaxed);
    state_.store(uses() * kUse + 1, kRelaxed);
  }

  // Opens it to hits. Its maker is still its only holder.
  void list(bool needs_confirming) noexcept {
    needs_confirming_ = needs_confirming;
    uses_at_last_sweep_ = static_cast<std::uint16_t>(uses() + 1);
    state_.store(state_.load(kRelaxed) + kUse + kListed, std::memory_order_release);
  }

  [[nodiscard]] bool try_hold(Address address, std::size_t size, Access wanted) noexcept {
    std::uint64_t state = state_.load(std::memory_order_acquire);
    do {
      const Range held = pages();
      if ((state & (kListed | kTooManyHolders)) != kListed || !held.contains(address) ||
          size > held.end - address || (wanted & ~access()) != 0) [[unlikely]] {
        return false;
      }
    } while (!state_.compare_exchange_weak(state, state + kUse + 1, std::memory_order_acquire));
    return true;
  }

  // These three return true to the one caller that has to unpin it.
  [[nodiscard]] bool let_go() noexcept {
    return (state_.fetch_sub(1, std::memory_order_acq_rel) & (kListed | kHolders)) == 1;
  }
  [[nodiscard]] bool unlist() noexcept { return (state_.fetch_sub(kListed) & kHolders) == 0; }
  [[nodiscard]] bool unlist_if_idle() noexcept {
    std::uint64_t state = state_.load();
    return (state & kHolders) == 0 && state_.compare_exchange_strong(state, state - kListed);
  }

  // Whether it was hit since the last call.
  bool sweep() noexcept {
    const auto now = static_cast<std::uint16_t>(uses());
    return std::exchange(uses_at_last_sweep_, now) != now;
  }

  // First, because a free slot's first word belongs to the slab.
  boost::intrusive::list_member_hook<Unchecked> queue_hook;

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;
  // One word, so that a hit takes its hold and is counted in one atomic step.
  static constexpr std::uint64_t kListed = 1 << 22;
  static constexpr std::uint64_t kHolders = kListed - 1;
  static constexpr std::uint64_t kTooManyHolders = kListed / 2;
  static constexpr std::uint64_t kUse = kListed * 2;

  std::atomic<std::uint64_t> state_;
  std::atomic<Address> begin_;
  std::atomic<Address> end_;
  std::atomic<Access> access_;
  bool needs_confirming_;
  std::uint16_t uses_at_last_sweep_;

 public:
  boost::intrusive::set_member_hook<Unchecked, boost::intrusive::optimize_size<true>> index_hook;
  // Null while the slot is free.
  Cache* cache;
};

}  // namespace vgsafe

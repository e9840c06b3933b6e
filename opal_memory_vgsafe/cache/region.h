#pragma once

#include <atomic>
#include <boost/intrusive/list.hpp>

#include "cache/lane.h"
#include "cache/registrar.h"

namespace vgsafe {

class Cache;

// One registration. The registrar's record follows it in memory.
//
// Hits read a Region with no lock, even one that has been freed or reused: its memory lasts as
// long as its cache, and try_hold() succeeds only if it stayed listed while it looked.
//
// A hold is a note in the thread's Lane, or else one in the region's own count. Holds are all
// alike, and any thread may end one, so only the sum means something: the count may be negative.
class alignas(16) Region {
 public:
  using Hook = boost::intrusive::list_member_hook<
      boost::intrusive::link_mode<boost::intrusive::normal_link>>;
  template <Hook Region::*Member>
  using List = boost::intrusive::list<Region, boost::intrusive::member_hook<Region, Hook, Member>>;

  // Keeps what a hit reads in one cache line.
  static constexpr std::size_t kAlignment = 32;

  static Region& of_record(void* record) noexcept { return static_cast<Region*>(record)[-1]; }
  void* record() noexcept { return this + 1; }

  Range pages() const noexcept { return {begin_.load(kRelaxed), end_.load(kRelaxed)}; }
  Access access() const noexcept { return access_.load(kRelaxed); }
  bool needs_confirming() const noexcept { return needs_confirming_; }
  bool is_listed() const noexcept { return (state_.load() & kListed) != 0; }

  // Begins a life, unlisted and held by the caller.
  void reset(Range pages, Access access, unsigned serial) noexcept {
    begin_.store(pages.begin, kRelaxed);
    end_.store(pages.end, kRelaxed);
    access_.store(access, kRelaxed);
    slot_.store(serial % Lane::kSlots, kRelaxed);
    was_hit_.store(false, kRelaxed);
    state_.store((state_.load(kRelaxed) / kLife + 1) * kLife + kZero + 1, kRelaxed);
  }

  // Opens it to hits. Its maker is still its only holder.
  void list(bool needs_confirming) noexcept {
    needs_confirming_ = needs_confirming;
    state_.store(state_.load(kRelaxed) + kListed, std::memory_order_release);
  }
  void unlist() noexcept { state_.fetch_sub(kListed); }

  [[nodiscard]] bool try_hold(Lane* lane, Address address, std::size_t size,
                              Access wanted) noexcept {
    const std::uint64_t state = state_.load(std::memory_order_acquire);
    const Range held = pages();
    if ((state & kListed) == 0 || !held.contains(address) || size > held.end - address ||
        (wanted & ~access()) != 0) [[unlikely]] {
      return false;
    }
    if (!was_hit_.load(kRelaxed)) [[unlikely]]
      was_hit_.store(true, kRelaxed);

    std::atomic<const Region*>* note = note_in(lane);
    if (note == nullptr || note->load(kRelaxed) != nullptr) [[unlikely]]
      return try_count(state);
    // Either this sees the unlisting, or whoever unlists sees the note.
    note->store(this);
    if (same_life(state_.load(), state)) [[likely]]
      return true;
    note->store(nullptr, kRelaxed);
    return false;
  }

  // Has no fence, so this and an unlisting may miss each other: unlisted regions are looked at
  // again.
  void let_go(Lane* lane) noexcept {
    std::atomic<const Region*>* note = note_in(lane);
    if (note != nullptr && note->load(kRelaxed) == this) [[likely]] {
      note->store(nullptr, std::memory_order_release);
    } else {
      state_.fetch_sub(1);
    }
  }

  // A guess while it is listed. After that holds only end, so false is certain.
  bool is_held() const noexcept {
    std::uint64_t holds = state_.load() & kCount;
    Lane::for_each([&](Lane& lane) { holds += note_in(&lane)->load() == this ? 1 : 0; });
    return holds != kZero;
  }

  // At the end of its life: removes the notes whose holds other threads ended, or never will.
  void erase_notes() noexcept {
    Lane::for_each([this](Lane& lane) {
      const Region* expected = this;
      if (note_in(&lane)->load(kRelaxed) == this)
        note_in(&lane)->compare_exchange_strong(expected, nullptr);
    });
  }

  // Whether it was hit since the last call.
  bool sweep() noexcept { return was_hit_.load(kRelaxed) && was_hit_.exchange(false, kRelaxed); }

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;
  // The state: which life this is, whether it is listed, and the count plus kZero.
  static constexpr std::uint64_t kListed = std::uint64_t{1} << 28;
  static constexpr std::uint64_t kLife = 2 * kListed;
  static constexpr std::uint64_t kCount = kListed - 1;
  static constexpr std::uint64_t kZero = 1024;

  static bool same_life(std::uint64_t one, std::uint64_t other) noexcept {
    return (one ^ other) <= kCount;
  }

  std::atomic<const Region*>* note_in(Lane* lane) const noexcept {
    return lane != nullptr ? &lane->slot(slot_.load(kRelaxed)) : nullptr;
  }

  bool try_count(std::uint64_t seen) noexcept {
    for (std::uint64_t state = seen; same_life(state, seen) && (state & kCount) != kCount;) {
      if (state_.compare_exchange_weak(state, state + 1)) return true;
    }
    return false;
  }

  // First, because a free slot's first word belongs to the slab.
  std::atomic<Address> begin_;
  std::atomic<Address> end_;
  std::atomic<std::uint64_t> state_;
  std::atomic<Access> access_;
  std::atomic<std::uint8_t> slot_;
  std::atomic<bool> was_hit_;
  bool needs_confirming_;

 public:
  // These change under the CacheGroup's lock.
  bool awaits_last_holder;
  Hook index_hook;
  Hook queue_hook;
  Cache* cache;
};

}  // namespace vgsafe

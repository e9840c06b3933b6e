#pragma once

#include <atomic>
#include <boost/intrusive/list.hpp>

#include "cache/lane.h"
#include "cache/registrar.h"
#include "os/metadata_memory.h"

namespace vgsafe {

class Cache;

// One registration. The registrar's record follows it in memory.
//
// Hits read a Region with no lock, even one that has been freed or reused, since its memory lasts
// as long as its cache. They take their hold first, and only then look at what they hold.
//
// A hold is a note in the thread's Lane, or else one in the region's own count. Holds are all
// alike, and any thread may end one, so only the sum means something: the count may be negative.
class alignas(16) Region {
 public:
  using Hook = boost::intrusive::list_member_hook<
      boost::intrusive::link_mode<boost::intrusive::normal_link>>;

  // Keeps what a hit reads in one cache line.
  static constexpr std::size_t kAlignment = 32;
  // No multiple of two cache lines, so that neighbours are noted in different slots of a lane.
  static std::size_t slot_size(std::size_t record_size) noexcept {
    const std::size_t size = align_up(sizeof(Region) + record_size, kAlignment);
    return size % (2 * kCacheLine) == 0 ? size + kAlignment : size;
  }

  static Region& of_record(void* record) noexcept { return static_cast<Region*>(record)[-1]; }
  void* record() noexcept { return this + 1; }

  Range pages() const noexcept { return {begin_.load(kRelaxed), end_.load(kRelaxed)}; }
  Access access() const noexcept { return static_cast<Access>(state_.load(kRelaxed) / kAccess); }
  bool needs_confirming() const noexcept { return (state_.load(kRelaxed) & kOwned) == 0; }
  bool is_listed() const noexcept { return (state_.load() & kListed) != 0; }

  // These three are for holders of the CacheGroup's lock.
  Cache& cache() const noexcept { return *reinterpret_cast<Cache*>(cache_ & ~kAwaiting); }
  bool awaits_last_holder() const noexcept { return (cache_ & kAwaiting) != 0; }
  void set_awaiting(bool on) noexcept { cache_ = on ? cache_ | kAwaiting : cache_ & ~kAwaiting; }

  // Begins a life, unlisted and held by the caller.
  void reset(Cache* cache, Range pages, Access access) noexcept {
    cache_ = reinterpret_cast<Address>(cache);
    begin_.store(pages.begin, kRelaxed);
    end_.store(pages.end, kRelaxed);
    state_.store(access * kAccess + (kZero + 1) * kHold, kRelaxed);
  }

  // Opens it to hits. Its maker is still its only holder.
  void list(bool needs_confirming) noexcept {
    state_.store(state_.load(kRelaxed) | kListed | (needs_confirming ? 0 : kOwned),
                 std::memory_order_release);
  }
  void unlist() noexcept { state_.fetch_sub(kListed); }

  // The common case alone: owned memory, hit before, and room in the lane. Counts the hit.
  [[gnu::always_inline]] bool try_hold_quickly(Lane& lane, Address address, std::size_t size,
                                               Access wanted) noexcept {
    Lane::Slot& slot = slot_in(lane);
    if (slot.note.load(kRelaxed) != nullptr) [[unlikely]]
      return false;
    if (!try_note(slot.note, address, size, wanted * kAccess + kListed + kOwned + kWasHit))
        [[unlikely]]
      return false;
    slot.count_hit();
    return true;
  }

  [[nodiscard]] bool try_hold(Lane* lane, Address address, std::size_t size,
                              Access wanted) noexcept {
    const bool has_room = lane != nullptr && note_in(*lane).load(kRelaxed) == nullptr;
    if (!(has_room ? try_note(note_in(*lane), address, size, wanted * kAccess + kListed)
                   : try_count(address, size, wanted * kAccess + kListed))) {
      return false;
    }
    if ((state_.load(kRelaxed) & kWasHit) == 0) state_.fetch_or(kWasHit);
    return true;
  }

  // These two have no fence between them and an unlisting, and a failed try_hold() holds for a
  // moment. So an unlisted region that seems held has to be looked at again.
  [[gnu::always_inline]] bool try_let_go_quickly(Lane& lane) noexcept {
    if (note_in(lane).load(kRelaxed) != this) [[unlikely]]
      return false;
    note_in(lane).store(nullptr, std::memory_order_release);
    return true;
  }
  void let_go(Lane* lane) noexcept {
    if (lane == nullptr || !try_let_go_quickly(*lane)) state_.fetch_sub(kHold);
  }

  // A guess while it is listed. After that holds only end, so false is certain.
  bool is_held() const noexcept {
    std::uint64_t holds = state_.load() / kHold;
    Lane::for_each([&](Lane& lane) { holds += note_in(lane).load() == this ? 1 : 0; });
    return holds != kZero;
  }

  // At the end of its life: removes the notes whose holds other threads ended, or never will.
  void erase_notes() noexcept {
    Lane::for_each([this](Lane& lane) {
      const Region* expected = this;
      if (note_in(lane).load(kRelaxed) == this)
        note_in(lane).compare_exchange_strong(expected, nullptr);
    });
  }

  // Whether it was hit since the last call.
  bool sweep() noexcept {
    return (state_.load(kRelaxed) & kWasHit) != 0 && (state_.fetch_and(~kWasHit) & kWasHit) != 0;
  }

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;
  // The state, from its lowest bit: three flags, the Access, and the count plus kZero.
  static constexpr std::uint64_t kListed = 1;
  static constexpr std::uint64_t kOwned = 2 * kListed;
  static constexpr std::uint64_t kWasHit = 4 * kListed;
  static constexpr std::uint64_t kAccess = 8 * kListed;
  static constexpr std::uint64_t kHold = kAccess << 32;
  static constexpr std::uint64_t kZero = 1024;
  static constexpr Address kAwaiting = 1;

  std::atomic<const Region*>& note_in(Lane& lane) const noexcept { return slot_in(lane).note; }
  Lane::Slot& slot_in(Lane& lane) const noexcept {
    return lane.slot(reinterpret_cast<Address>(this) / kCacheLine % Lane::kSlots);
  }

  [[gnu::always_inline]] bool holds(Address address, std::size_t size) const noexcept {
    if (address < begin_.load(kRelaxed)) [[unlikely]]
      return false;
    const Address end = end_.load(kRelaxed);
    if (address >= end) [[unlikely]]
      return false;
    return size <= end - address;
  }

  // Either this sees the unlisting, or whoever unlists sees the note. A note that was made in an
  // earlier life may have been erased.
  [[gnu::always_inline]] bool try_note(std::atomic<const Region*>& note, Address address,
                                       std::size_t size, std::uint64_t bits) noexcept {
    note.store(this);
    if ((~state_.load() & bits) != 0) [[unlikely]]
      return take_back(note);
    if (!holds(address, size)) [[unlikely]]
      return take_back(note);
    if (note.load(kRelaxed) != this) [[unlikely]]
      return take_back(note);
    return true;
  }

  static bool take_back(std::atomic<const Region*>& note) noexcept {
    note.store(nullptr, std::memory_order_release);
    return false;
  }

  bool try_count(Address address, std::size_t size, std::uint64_t bits) noexcept {
    std::uint64_t state = state_.load(kRelaxed);
    do {
      if ((state & bits) != bits || state + kHold < state) return false;
    } while (!state_.compare_exchange_weak(state, state + kHold));
    if (holds(address, size)) return true;
    state_.fetch_sub(kHold);
    return false;
  }

  // First, because a free slot's first word belongs to the slab.
  std::atomic<Address> begin_;
  std::atomic<Address> end_;
  std::atomic<std::uint64_t> state_;
  // Its address, plus kAwaiting.
  Address cache_;

 public:
  Hook queue_hook;
};

static_assert(sizeof(Region) == Registrar::kHeaderSize);

}  // namespace vgsafe

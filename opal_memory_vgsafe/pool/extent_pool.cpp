#include "pool/extent_pool.h"

#include <utility>

#include "os/owned_space.h"
#include "os/saved_errno.h"
#include "pool/pages.h"

namespace vgsafe::pool {
namespace {

using State = Extent::State;

constexpr std::size_t kMiB = std::size_t{1} << 20;
constexpr std::size_t kLeastGrowth = 4 * kMiB;
constexpr std::size_t kSpacePerGrowth = 32;
constexpr std::size_t kLeastRelease = kMiB / 4;
// Live and retained memory together may pass the peak of live memory by this much.
constexpr std::size_t kLeastSlack = kMiB;
constexpr std::size_t kPeakPerSlack = 16;
// Buffers of ever-changing sizes leave gaps. Each time that costs a release, the slack gains a
// step, up to the peak and this much. The first few are more likely a program's changes of phase.
constexpr std::size_t kMostSlackForGaps = 64 * kMiB;
constexpr std::size_t kPeakPerGapStep = 8;
constexpr std::uint64_t kGapsToOverlook = 32;
// A block is not cut from an extent this many times its size while fresh pages cost nothing: if it
// lived long, the extent's own buffer would move and be registered again.
constexpr std::size_t kWorstFit = 16;
constexpr int kJoinsToTry = 16;
// From this size glibc always gives fresh pages, and programs count on placing them by first touch.
constexpr std::size_t kArraySize = 32 * kMiB;

Range placed_in(const Extent& extent, std::size_t size, std::size_t alignment) noexcept {
  const Address begin = align_up(extent.pages.begin, alignment);
  return {begin, begin + size};
}

bool may_join(const Extent& extent, std::size_t size, const Conditions& conditions) noexcept {
  if (extent.state != State::retained) return extent.state == State::clean;
  return !conditions.spans_nodes || (extent.node == conditions.node && size < kArraySize);
}

bool may_have_holes(const Extent& extent) noexcept {
  return extent.inherited || owned_space::disturbed(extent.pages);
}

}  // namespace

ExtentPool::Lock ExtentPool::enter() noexcept {
  Lock lock{mutex_};
  if (forked_) [[unlikely]] {
    disown_parents_pages();
  }
  return lock;
}

// A child has no mapping where ibv_fork_init protected a registration, and no use for the rest.
void ExtentPool::disown_parents_pages() noexcept {
  forked_ = false;
  for (Extent* extent = extents_.first(); extent != nullptr; extent = extents_.after(*extent)) {
    extent->inherited = extent->state == State::live;
    if (extent->is_free() && !empty_pages(extent->pages, true)) extents_.hold(*extent);
  }
  while (Extent* extent = extents_.oldest_retained()) {
    extents_.hold(*extent);
    extents_.make_clean(*extent);
  }
}

ExtentPool::Block ExtentPool::allocate(std::size_t size, std::size_t alignment,
                                       const Conditions& conditions) noexcept {
  Lock lock = enter();
  Extent* extent = take_retained(lock, size, alignment, conditions);
  const bool fresh = extent == nullptr;
  const bool below_peak = live() + size <= peak();
  bool released = false;
  if (fresh) {
    // Releasing comes first, so that the released addresses can serve this request.
    released = trim(lock, conditions, size);
    extent = take_clean(lock, size, alignment);
  }
  if (extent == nullptr) return {};

  extent->state = State::live;
  extent->node = conditions.node;
  set_live(live() + size);
  ++(fresh ? fresh_blocks_ : reused_blocks_);
  released |= trim(lock, conditions);
  if (released && below_peak && ++gaps_ > kGapsToOverlook) {
    gap_slack_ = std::min({gap_slack_ + peak() / kPeakPerGapStep, peak(), kMostSlackForGaps});
  }
  return {extent->pages.data(), fresh};
}

void ExtentPool::set_live(std::size_t size) noexcept {
  live_.store(size, std::memory_order_relaxed);
  if (size > peak()) peak_.store(size, std::memory_order_relaxed);
}

Extent* ExtentPool::take_retained(Lock& lock, std::size_t size, std::size_t alignment,
                                  const Conditions& conditions) noexcept {
  Extent* extent = extents_.best_retained(size, alignment, conditions.node);
  if (extent != nullptr && extent->pages.size() == size) [[likely]] {
    extents_.hold(*extent);
    return extent;
  }
  if (thin_out(lock)) extent = extents_.best_retained(size, alignment, conditions.node);
  if (conditions.spans_nodes && size >= kArraySize) return nullptr;

  if (extent == nullptr) {
    extents_.merge_retained();
    extent = extents_.best_retained(size, alignment, conditions.node);
  }
  if (extent != nullptr) {
    const bool fresh_is_free = extents_.retained_bytes() <= room_to_retain(live() + size);
    if (extent->pages.size() / kWorstFit >= size && fresh_is_free) return nullptr;
    return extents_.hold_part(*extent, placed_in(*extent, size, alignment));
  }

  return join_free(size, alignment, conditions);
}

// No retained extent is large enough, but one may be with its free neighbours.
Extent* ExtentPool::join_free(std::size_t size, std::size_t alignment,
                              const Conditions& conditions) noexcept {
  const auto joined_from = [&](State state, bool may_grow) -> Extent* {
    Extent* extent = extents_.largest(state, state == State::clean ? 0 : conditions.node);
    for (int tried = 0; extent != nullptr && tried < kJoinsToTry; ++tried) {
      Extent* start = start_of_join(*extent, size, alignment, may_grow, conditions);
      if (start != nullptr && extend(*start, size, conditions)) return start;
      extent = extents_.next_smaller(*extent);
    }
    return nullptr;
  };
  if (Extent* extent = joined_from(State::retained, false)) return extent;
  if (extents_.best_clean(size, alignment) != nullptr) return nullptr;
  if (Extent* extent = joined_from(State::clean, false)) return extent;
  return joined_from(State::retained, true);
}

// The extent itself if enough free pages follow it, so that a loop's buffer keeps its address. Else
// the nearest free one before it that will do, or null.
Extent* ExtentPool::start_of_join(Extent& extent, std::size_t size, std::size_t alignment,
                                  bool may_grow, const Conditions& conditions) noexcept {
  const auto joins = [&](const Extent* other) {
    return other != nullptr && may_join(*other, size, conditions);
  };
  Extent* last = &extent;
  while (last->pages.end < extent.pages.begin + size && joins(extents_.after(*last))) {
    last = extents_.after(*last);
  }
  const bool grows = may_grow && last->pages.end == owned_space::extent().end;
  for (Extent* start = &extent; joins(start) && start->pages.begin + size > extent.pages.begin;
       start = extents_.before(*start)) {
    const bool fits = grows || start->pages.begin + size <= last->pages.end;
    if (fits && start->pages.begin % alignment == 0) return start;
  }
  return nullptr;
}

// Adds the free pages that follow, up to `size` in all. A free extent ends up held.
bool ExtentPool::extend(Extent& extent, std::size_t size, const Conditions& conditions) noexcept {
  const Address end = extent.pages.begin + size;
  Extent* last = &extent;
  while (last->pages.end < end) {
    Extent* next = extents_.after(*last);
    if (next == nullptr) {
      if (last->pages.end != owned_space::extent().end || !grow(end - last->pages.end))
        return false;
      last = &extent;  // Growth may have replaced its record.
    } else if (may_join(*next, size, conditions)) {
      last = next;
    } else {
      return false;
    }
  }
  if (last->pages.end != end && extents_.split(*last, end) == nullptr) return false;

  if (extent.is_free()) extents_.hold(extent);
  while (extent.pages.end != end) {
    Extent& next = *extents_.after(extent);
    extents_.hold(next);
    extents_.absorb(extent, next);
  }
  return true;
}

Extent* ExtentPool::take_clean(Lock& lock, std::size_t size, std::size_t alignment) noexcept {
  for (;;) {
    if (Extent* extent = extents_.best_clean(size, alignment)) {
      return extents_.hold_part(*extent, placed_in(*extent, size, alignment));
    }
    const Extent* last = extents_.last();
    const bool ends_clean = last != nullptr && last->state == State::clean;
    const std::size_t needed = size + (alignment > page_size() ? alignment : 0);
    if (grow(needed - (ends_clean ? last->pages.size() : 0))) continue;
    // At a limit on address space, retained addresses are the last resort.
    if (needed > owned_space::extent().size() || !trim(lock, Conditions{})) return nullptr;
  }
}

bool ExtentPool::grow(std::size_t size) noexcept {
  const SavedErrno saved;
  const std::size_t step =
      align_up(owned_space::extent().size() / kSpacePerGrowth + 1, kLeastGrowth);
  Range pages = step > size ? owned_space::grow(step) : Range{};
  if (pages.empty()) pages = owned_space::grow(size);
  return !pages.empty() && extents_.add(pages);
}

bool ExtentPool::deallocate(void* block, const Conditions& conditions) noexcept {
  Lock lock = enter();
  Extent* extent = extents_.live_at(reinterpret_cast<Address>(block));
  if (extent != nullptr) put_back(lock, *extent, conditions);
  return extent != nullptr;
}

void ExtentPool::put_back(Lock& lock, Extent& extent, const Conditions& conditions) noexcept {
  const std::size_t size = extent.pages.size();
  set_live(live() - size);
  if (may_have_holes(extent) || size > conditions.budget ||
      (conditions.spans_nodes && !recurs(size))) {
    release(lock, extent);
  } else {
    extents_.retain(extent, conditions.now);
  }
  trim(lock, conditions);
}

// Retained pages stay on the node that first touched them. That suits the buffer of a loop, but
// not the arrays that follow a program's set-up, so only what is freed again and again is kept.
bool ExtentPool::recurs(std::size_t size) noexcept {
  if (size < kArraySize) {
    return size <= std::exchange(largest_freed_, std::max(largest_freed_, size));
  }
  if (std::ranges::find(arrays_freed_, size) != arrays_freed_.end()) return true;
  arrays_freed_[array_frees_++ % arrays_freed_.size()] = size;
  return false;
}

std::size_t ExtentPool::size_of(const void* block) noexcept {
  const Lock lock = enter();
  const Extent* extent = extents_.live_at(reinterpret_cast<Address>(block));
  return extent == nullptr ? 0 : extent->pages.size();
}

bool ExtentPool::resize(void* block, std::size_t size, const Conditions& conditions) noexcept {
  Lock lock = enter();
  Extent* extent = extents_.live_at(reinterpret_cast<Address>(block));
  if (extent == nullptr) return false;
  const std::size_t old_size = extent->pages.size();
  if (size < old_size) {
    Extent* tail = extents_.split(*extent, extent->pages.begin + size);
    if (tail != nullptr) put_back(lock, *tail, conditions);
    return tail != nullptr;
  }
  const bool grows_space = extent->pages.begin + size > owned_space::extent().end;
  if (grows_space && extents_.best_clean(size, page_size()) != nullptr) return false;
  if (!extend(*extent, size, conditions)) return false;
  set_live(live() + size - old_size);
  trim(lock, conditions);
  return true;
}

void* ExtentPool::move(void* block, std::size_t size, const Conditions& conditions) noexcept {
  Lock lock = enter();
  Extent* old = extents_.live_at(reinterpret_cast<Address>(block));
  if (old == nullptr) return nullptr;
  // If the two copies would raise the peak, the old pages go as they are copied.
  const bool shed = old->pages.size() > kLeastSlack && size > room_to_retain(live());
  if (shed) set_live(live() - old->pages.size());
  lock.unlock();

  const Block moved = allocate(size, page_size(), conditions);
  for (Address at = old->pages.begin; moved.data != nullptr && at < old->pages.end; at += kMiB) {
    const Range piece = old->pages.intersect({at, at + kMiB});
    copy_pages(piece, static_cast<char*>(moved.data) + (at - old->pages.begin), moved.zeroed);
    if (shed) std::ignore = empty_pages(piece, false);
  }

  lock.lock();
  if (moved.data == nullptr) {
    if (shed) set_live(live() + old->pages.size());
  } else if (shed) {
    release(lock, *old);
  } else {
    put_back(lock, *old, conditions);
  }
  return moved.data;
}

void* ExtentPool::reserve(std::size_t size, std::size_t alignment) noexcept {
  Lock lock = enter();
  const Extent* extent = take_clean(lock, size, alignment);
  return extent == nullptr ? nullptr : extent->pages.data();
}

void ExtentPool::commit(std::size_t size, const Conditions& conditions) noexcept {
  Lock lock = enter();
  thin_out(lock);
  set_live(live() + size);
  trim(lock, conditions);
}

bool ExtentPool::decommit(Range pages) noexcept {
  if (!empty_pages(pages, false)) return false;
  const Lock lock = enter();
  set_live(live() - pages.size());
  released_ += pages.size();
  return true;
}

std::size_t ExtentPool::room_to_retain(std::size_t in_use) const noexcept {
  const std::size_t most_live = std::max(peak(), in_use);
  return most_live - in_use + std::max({most_live / kPeakPerSlack, kLeastSlack, gap_slack_});
}

// A block that was little touched is kept whole only for the next request of its size. Any other
// use would touch other pages, and in the end all of them. Nor did it raise the peak as its size
// says.
bool ExtentPool::thin_out(Lock& lock) noexcept {
  bool changed = false;
  while (Extent* extent = extents_.retained_of_unknown_density()) {
    const Range pages = extent->pages;
    const Residency found = residency(pages);
    const std::size_t absent = pages.size() - found.bytes;
    extents_.mark_dense(*extent);
    if (absent <= pages.size() / kPeakPerSlack) continue;
    peak_.store(peak() - std::min(absent, peak() - live()), std::memory_order_relaxed);
    if (Extent* rest = extents_.hold_part(*extent, {found.end_of_first_run, pages.end})) {
      release(lock, *rest);
    }
    changed = true;
  }
  return changed;
}

bool ExtentPool::trim(const Conditions& conditions) noexcept {
  Lock lock = enter();
  return trim(lock, conditions);
}

bool ExtentPool::trim(Lock& lock, const Conditions& conditions, std::size_t soon_live) noexcept {
  bool released = false;
  while (Extent* oldest = extents_.oldest_retained()) {
    const std::size_t most = std::min(conditions.budget, room_to_retain(live() + soon_live));
    Range pages = oldest->pages;
    if (conditions.now - oldest->freed_at < conditions.idle_time) {
      if (extents_.retained_bytes() <= most) break;
      const std::size_t excess = align_up(extents_.retained_bytes() - most, kLeastRelease);
      pages.begin = pages.end - std::min(excess, pages.size());
    }
    Extent* part = extents_.hold_part(*oldest, pages);
    if (part == nullptr) extents_.hold(*(part = oldest));
    release(lock, *part);
    released = true;
  }
  return released;
}

void ExtentPool::release(Lock& lock, Extent& extent) noexcept {
  const bool afresh = may_have_holes(extent);
  extent.state = State::held;
  lock.unlock();
  const bool emptied = empty_pages(extent.pages, afresh);
  lock.lock();
  // Addresses that the system will not map again stay held.
  if (!emptied) return;
  released_ += extent.pages.size();
  extents_.make_clean(extent);
}

ExtentPool::Totals ExtentPool::totals() noexcept {
  const Lock lock = enter();
  return {live(), extents_.retained_bytes(), reused_blocks_, fresh_blocks_, released_};
}

}  // namespace vgsafe::pool

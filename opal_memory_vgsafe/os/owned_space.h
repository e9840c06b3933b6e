// The addresses of owned memory: one range that grows upward and is never unmapped. It lies far
// from where the kernel places mappings, so a hole that the program makes in it is not handed to
// another thread's mmap. That is why a hit on owned memory needs no system call.
#pragma once

#include <atomic>

#include "os/export.h"
#include "os/range.h"

namespace vgsafe::owned_space {

namespace detail {
VGSAFE_EXPORT extern std::atomic<Address> begin;
VGSAFE_EXPORT extern std::atomic<std::size_t> size;
}  // namespace detail

inline Range extent() noexcept {
  const std::size_t size = detail::size.load(std::memory_order_acquire);
  const Address begin = detail::begin.load(std::memory_order_relaxed);
  return {begin, begin + size};
}

inline bool contains(const void* pointer) noexcept {
  const Range owned = extent();
  return reinterpret_cast<Address>(pointer) - owned.begin < owned.size();
}

// Maps `size` more zeroed bytes, a multiple of the page size, and returns them; an empty range if
// the system refuses. One caller at a time.
[[nodiscard]] VGSAFE_EXPORT Range grow(std::size_t size) noexcept;

// Gives pages back to the system and tells the caches. They then read as zeros, unless this
// returns false, as it does for pages that the program has locked.
VGSAFE_EXPORT bool discard(Range pages) noexcept;

// Whether the program may have unmapped or replaced any of `range`.
VGSAFE_EXPORT bool disturbed(Range range) noexcept;
// Puts zeroed pages in the place of whatever is there.
[[nodiscard]] VGSAFE_EXPORT bool map_afresh(Range pages) noexcept;
// Called by the watcher thread alone.
void note_unmapped(Range range) noexcept;

}  // namespace vgsafe::owned_space

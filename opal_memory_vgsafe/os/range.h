#pragma once

#include <sys/auxv.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace vgsafe {

using Address = std::uintptr_t;

inline std::size_t page_size() noexcept {
  static const std::size_t size = getauxval(AT_PAGESZ);
  return size;
}

// `alignment` is a power of two.
constexpr Address align_down(Address value, std::size_t alignment) noexcept {
  return value & ~(alignment - 1);
}
constexpr Address align_up(Address value, std::size_t alignment) noexcept {
  return align_down(value + alignment - 1, alignment);
}

// The addresses from `begin` up to, but without, `end`.
struct Range {
  Address begin = 0;
  Address end = 0;

  static Range of(const void* start, std::size_t size) noexcept {
    const auto address = reinterpret_cast<Address>(start);
    return {address, address + size};
  }
  static constexpr Range everything() noexcept { return {0, UINTPTR_MAX}; }

  void* data() const noexcept { return reinterpret_cast<void*>(begin); }
  constexpr std::size_t size() const noexcept { return end - begin; }
  constexpr bool empty() const noexcept { return begin >= end; }
  constexpr bool contains(Address address) const noexcept {
    return begin <= address && address < end;
  }
  constexpr bool contains(Range other) const noexcept {
    return begin <= other.begin && other.end <= end;
  }
  constexpr bool overlaps(Range other) const noexcept { return !intersect(other).empty(); }
  constexpr Range intersect(Range other) const noexcept {
    const Range common{std::max(begin, other.begin), std::min(end, other.end)};
    return common.empty() ? Range{} : common;
  }
  // The smallest range that holds both.
  constexpr Range hull(Range other) const noexcept {
    if (empty() || other.empty()) return empty() ? other : *this;
    return {std::min(begin, other.begin), std::max(end, other.end)};
  }
  Range whole_pages() const noexcept {
    return {align_down(begin, page_size()), align_up(end, page_size())};
  }

  friend constexpr bool operator==(Range, Range) = default;
};

}  // namespace vgsafe

#pragma once

#include <map>
#include <memory_resource>

#include "os/export.h"
#include "os/range.h"

namespace vgsafe {

// A set of addresses, kept as ordered pieces that do not overlap. Not thread-safe.
class VGSAFE_EXPORT RangeSet {
 public:
  explicit RangeSet(std::pmr::memory_resource& memory) : begin_by_end_{&memory} {}

  // Joins `range` with the pieces that it touches, and returns the joined piece.
  Range add(Range range);
  // Adds `range` as a piece of its own.
  void add_separately(Range range);
  void remove(Range range);
  void clear() noexcept { begin_by_end_.clear(); }

  // The lowest piece that ends above `address`; empty if there is none.
  Range piece_from(Address address) const noexcept;
  // The piece that holds `address`; empty if there is none.
  Range piece_at(Address address) const noexcept;
  bool overlaps(Range range) const noexcept { return piece_from(range.begin).overlaps(range); }
  // The adjoining pieces that together hold `range`; empty if any of it is missing.
  Range pieces_holding(Range range) const noexcept;
  std::size_t piece_count() const noexcept { return begin_by_end_.size(); }

 private:
  std::pmr::map<Address, Address> begin_by_end_;
};

}  // namespace vgsafe

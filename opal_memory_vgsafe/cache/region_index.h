#pragma once

#include <array>

#include "cache/region.h"
#include "os/metadata_memory.h"

namespace vgsafe {

// The listed regions in order of address. None holds another, so both their beginnings and their
// ends rise. It is a trie over each region's last page, so no operation costs more for there being
// many, and it reads no region but the one that it is given. Not thread-safe.
class RegionIndex {
 public:
  // With no such region: null, and no pages.
  struct Entry {
    Range pages;
    Region* region = nullptr;
  };

  RegionIndex() noexcept;

  Entry first_ending_after(Address address) const noexcept;
  // In order. `visit` may erase the region that it is given.
  template <typename Visit>
  void for_each_overlapping(Range range, Visit visit) const {
    for (Entry entry = first_ending_after(range.begin); entry.pages.overlaps(range);
         entry = first_ending_after(entry.pages.end)) {
      visit(entry);
    }
  }
  std::size_t size() const noexcept { return size_; }

  void insert(Region& region) noexcept;
  void erase(const Region& region) noexcept;

 private:
  struct Branch;
  struct Leaf;

  Branch* new_branch() noexcept;
  Leaf* refit(Leaf* leaf, unsigned count, unsigned new_count) noexcept;

  Slab branches_;
  // For up to 7, 15, 31 and 64 regions.
  std::array<Slab, 4> leaves_;
  Branch* root_ = nullptr;
  // Where the root's digit lies in a key, and the higher digits, which all keys share.
  int top_shift_ = 0;
  std::uint64_t prefix_ = 0;
  std::size_t size_ = 0;
};

}  // namespace vgsafe

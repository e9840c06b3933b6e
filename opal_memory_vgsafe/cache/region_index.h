#pragma once

#include "cache/region.h"
#include "os/metadata_memory.h"

namespace vgsafe {

// The listed regions in order of address. None holds another, so both their beginnings and their
// ends rise. A trie of fixed depth leads to the first that ends in each 16 KiB, which makes every
// operation cost the same however many there are. Not thread-safe.
class RegionIndex {
  using Order = Region::List<&Region::index_hook>;

 public:
  using iterator = Order::iterator;

  RegionIndex() noexcept;

  iterator first_ending_after(Address address) noexcept;
  iterator end() noexcept { return order_.end(); }
  std::size_t size() const noexcept { return order_.size(); }

  // `next` is the first region that ends after it.
  void insert(const iterator& next, Region& region) noexcept;
  void erase(Region& region) noexcept;

 private:
  struct Node;

  void** recent_leaf(std::uint64_t key) const noexcept;
  void note_leaf(void** link, std::uint64_t key) noexcept;
  Region* first_from(void** link, int shift, std::uint64_t key) noexcept;
  void*& link_to(std::uint64_t key) noexcept;
  void remove(void*& link, int shift, std::uint64_t key) noexcept;
  Node* refit(Node* node, unsigned children, unsigned new_children) noexcept;

  Order order_;
  void* root_ = nullptr;
  // The link to the last leaf visited: a miss looks at one place several times.
  void** recent_leaf_ = nullptr;
  std::uint64_t recent_key_ = 0;
  Slab small_nodes_;
  Slab large_nodes_;
};

}  // namespace vgsafe

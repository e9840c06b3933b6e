#include "cache/region_index.h"

#include <cstdlib>

#include "os/message.h"

namespace vgsafe {
namespace {

constexpr int kDigitBits = 6;
constexpr int kTopShift = 5 * kDigitBits;
constexpr unsigned kMostChildren = 1U << kDigitBits;
// A node with no more children than this fits one cache line.
constexpr unsigned kFewChildren = 7;

// Addresses beyond 50 bits share the last key.
std::uint64_t key_of(Address address) noexcept {
  return std::min<std::uint64_t>(address >> 14, (std::uint64_t{1} << (kTopShift + kDigitBits)) - 1);
}
std::uint64_t key_of(const Region& region) noexcept { return key_of(region.pages().end - 1); }

std::uint64_t bit_of(std::uint64_t key, int shift) noexcept {
  return std::uint64_t{1} << ((key >> shift) % kMostChildren);
}

// std::popcount is a library call on baseline x86-64.
unsigned count_bits(std::uint64_t bits) noexcept {
  bits -= (bits >> 1) & 0x5555555555555555;
  bits = (bits & 0x3333333333333333) + ((bits >> 2) & 0x3333333333333333);
  return static_cast<unsigned>((((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101) >>
                               56);
}

}  // namespace

// The children that are present follow it, packed in order: nodes, or at the last level regions.
struct RegionIndex::Node {
  std::uint64_t present;

  void** children() const noexcept { return reinterpret_cast<void**>(const_cast<Node*>(this + 1)); }
  // Most nodes near the root have one child.
  unsigned rank(std::uint64_t bit) const noexcept {
    const std::uint64_t before = present & (bit - 1);
    return before == 0 ? 0 : count_bits(before);
  }
};

RegionIndex::RegionIndex() noexcept
    : small_nodes_{sizeof(Node) + kFewChildren * sizeof(void*)},
      large_nodes_{sizeof(Node) + kMostChildren * sizeof(void*)} {}

RegionIndex::iterator RegionIndex::first_ending_after(Address address) noexcept {
  const std::uint64_t key = key_of(address);
  void** leaf = recent_leaf(key);
  Region* first = leaf != nullptr ? first_from(leaf, 0, key) : nullptr;
  if (first == nullptr) first = first_from(&root_, kTopShift, key);
  auto region = first != nullptr ? order_.iterator_to(*first) : end();
  while (region != end() && region->pages().end <= address) ++region;
  return region;
}

void RegionIndex::insert(const iterator& next, Region& region) noexcept {
  void*& first = link_to(key_of(region));
  if (first == nullptr || (next != end() && first == &*next)) first = &region;
  order_.insert(next, region);
}

void RegionIndex::erase(Region& region) noexcept {
  const std::uint64_t key = key_of(region);
  const auto next = order_.erase(order_.iterator_to(region));
  if (next != order_.begin() && key_of(*std::prev(next)) == key) return;
  if (next != end() && key_of(*next) == key) {
    link_to(key) = &*next;
  } else if (void** leaf = recent_leaf(key);
             leaf != nullptr && !std::has_single_bit(static_cast<Node*>(*leaf)->present)) {
    remove(*leaf, 0, key);
  } else {
    recent_leaf_ = nullptr;
    remove(root_, kTopShift, key);
  }
}

void** RegionIndex::recent_leaf(std::uint64_t key) const noexcept {
  return key >> kDigitBits == recent_key_ >> kDigitBits ? recent_leaf_ : nullptr;
}

void RegionIndex::note_leaf(void** link, std::uint64_t key) noexcept {
  recent_leaf_ = link;
  recent_key_ = key;
}

Region* RegionIndex::first_from(void** link, int shift, std::uint64_t key) noexcept {
  // The nearest subtree that lies wholly beyond the key.
  void* beyond = nullptr;
  int beyond_shift = 0;
  for (; link != nullptr && *link != nullptr; shift -= kDigitBits) {
    if (shift == 0) note_leaf(link, key);
    const auto* node = static_cast<Node*>(*link);
    const std::uint64_t bit = bit_of(key, shift);
    const bool here = (node->present & bit) != 0;
    void** child = node->children() + node->rank(bit);
    if (here && shift == 0) return static_cast<Region*>(*child);
    if ((node->present & ~(bit - 1) & ~bit) != 0) {
      beyond = child[here ? 1 : 0];
      beyond_shift = shift;
    }
    link = here ? child : nullptr;
  }
  for (; beyond_shift > 0; beyond_shift -= kDigitBits)
    beyond = *static_cast<Node*>(beyond)->children();
  return static_cast<Region*>(beyond);
}

// Makes the path, with a null link at its end, if the key is new.
void*& RegionIndex::link_to(std::uint64_t key) noexcept {
  void** const leaf = recent_leaf(key);
  void** link = leaf != nullptr ? leaf : &root_;
  for (int shift = leaf != nullptr ? 0 : kTopShift; shift >= 0; shift -= kDigitBits) {
    if (shift == 0) note_leaf(link, key);
    auto* node = static_cast<Node*>(*link);
    const std::uint64_t bit = bit_of(key, shift);
    const unsigned rank = node != nullptr ? node->rank(bit) : 0;
    if (node == nullptr || (node->present & bit) == 0) {
      const unsigned count = node != nullptr ? count_bits(node->present) : 0;
      *link = node = refit(node, count, count + 1);
      std::copy_backward(node->children() + rank, node->children() + count,
                         node->children() + count + 1);
      node->children()[rank] = nullptr;
      node->present |= bit;
    }
    link = node->children() + rank;
  }
  return *link;
}

void RegionIndex::remove(void*& link, int shift, std::uint64_t key) noexcept {
  auto* node = static_cast<Node*>(link);
  const std::uint64_t bit = bit_of(key, shift);
  void** child = node->children() + node->rank(bit);
  if (shift > 0) {
    remove(*child, shift - kDigitBits, key);
    if (*child != nullptr) return;
  }
  const unsigned count = count_bits(node->present);
  std::copy(child + 1, node->children() + count, child);
  node->present &= ~bit;
  link = refit(node, count, count - 1);
}

// Moves a node to the size that its new number of children needs. With none, there is no node.
RegionIndex::Node* RegionIndex::refit(Node* node, unsigned children,
                                      unsigned new_children) noexcept {
  const auto slab_for = [this](unsigned count) {
    return count == 0 ? nullptr : count <= kFewChildren ? &small_nodes_ : &large_nodes_;
  };
  Slab* const from = slab_for(children);
  Slab* const to = slab_for(new_children);
  if (from == to) return node;

  Node* moved = nullptr;
  if (to != nullptr) {
    moved = static_cast<Node*>(to->take());
    if (moved == nullptr) {
      say("out of memory for the index of registrations");
      std::abort();
    }
    moved->present = from != nullptr ? node->present : 0;
    if (from != nullptr)
      std::copy_n(node->children(), std::min(children, new_children), moved->children());
  }
  if (from != nullptr) from->give_back(node);
  return moved;
}

}  // namespace vgsafe

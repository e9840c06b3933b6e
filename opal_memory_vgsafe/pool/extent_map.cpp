#include "pool/extent_map.h"

#include <new>

namespace vgsafe::pool {

using State = Extent::State;

Extent* ExtentMap::make(Range pages) noexcept {
  void* record = records_.take();
  if (record == nullptr) return nullptr;
  auto* extent = new (record) Extent;
  extent->pages = pages;
  by_address_.insert(*extent);
  return extent;
}

bool ExtentMap::add(Range pages) noexcept {
  Extent* extent = make(pages);
  if (extent != nullptr) make_clean(*extent);
  return extent != nullptr;
}

Extent* ExtentMap::after(Extent& extent) noexcept {
  const auto next = std::next(by_address_.iterator_to(extent));
  return next != by_address_.end() && next->pages.begin == extent.pages.end ? &*next : nullptr;
}

Extent* ExtentMap::before(Extent& extent) noexcept {
  auto at = by_address_.iterator_to(extent);
  return at != by_address_.begin() && (--at)->pages.end == extent.pages.begin ? &*at : nullptr;
}

Extent* ExtentMap::largest(State state, unsigned node) noexcept {
  auto at = tree_of(state).lower_bound({node + 1, 0, 0});
  return at != tree_of(state).begin() && (--at)->node == node ? &*at : nullptr;
}

Extent* ExtentMap::next_smaller(Extent& extent) noexcept {
  auto at = SizeTree::s_iterator_to(extent);
  return at != tree_of(extent.state).begin() && (--at)->node == extent.node ? &*at : nullptr;
}

Extent* ExtentMap::best_fit(SizeTree& tree, std::size_t size, std::size_t alignment,
                            unsigned node) noexcept {
  constexpr int kMisalignedToTry = 16;
  auto at = tree.lower_bound({node, size, 0});
  for (int tried = 1; at != tree.end() && at->node == node; ++tried) {
    if (align_up(at->pages.begin, alignment) + size <= at->pages.end) return &*at;
    at = tried == kMisalignedToTry ? tree.lower_bound({node, size + alignment, 0}) : std::next(at);
  }
  return nullptr;
}

void ExtentMap::hold(Extent& extent) noexcept {
  tree_of(extent.state).erase(SizeTree::s_iterator_to(extent));
  if (extent.state == State::retained) {
    by_age_.erase(by_age_.iterator_to(extent));
    if (extent.unmerged.is_linked()) unmerged_.erase(unmerged_.iterator_to(extent));
    retained_bytes_ -= extent.pages.size();
  }
  extent.state = State::held;
}

void ExtentMap::list_unmerged(Extent& extent) noexcept {
  unmerged_.insert(extent.known_dense ? unmerged_.end() : unmerged_.begin(), extent);
}

void ExtentMap::mark_dense(Extent& retained) noexcept {
  unmerged_.erase(unmerged_.iterator_to(retained));
  retained.known_dense = true;
  list_unmerged(retained);
}

void ExtentMap::retain(Extent& extent, Time now) noexcept {
  extent.state = State::retained;
  extent.freed_at = now;
  extent.freed_order = ++frees_;
  retained_.insert(extent);
  by_age_.push_back(extent);
  list_unmerged(extent);
  retained_bytes_ += extent.pages.size();
}

Extent& ExtentMap::make_clean(Extent& extent) noexcept {
  for (Extent* neighbour : {before(extent), after(extent)}) {
    if (neighbour == nullptr || neighbour->state != State::clean) continue;
    hold(*neighbour);
    absorb(extent, *neighbour);
  }
  extent.state = State::clean;
  extent.inherited = false;
  extent.known_dense = false;
  extent.node = 0;
  // Of equals, the lowest address is used first.
  extent.freed_order = ~std::uint64_t{extent.pages.begin};
  clean_.insert(extent);
  return extent;
}

void ExtentMap::reshape(Extent& extent, Range pages) noexcept {
  if (extent.is_free()) tree_of(extent.state).erase(SizeTree::s_iterator_to(extent));
  if (extent.state == State::retained) retained_bytes_ += pages.size() - extent.pages.size();
  extent.pages = pages;
  if (extent.is_free()) tree_of(extent.state).insert(extent);
}

Extent* ExtentMap::split(Extent& extent, Address address) noexcept {
  Extent* upper = make({address, extent.pages.end});
  if (upper == nullptr) return nullptr;
  reshape(extent, {extent.pages.begin, address});
  upper->state = extent.state;
  upper->inherited = extent.inherited;
  upper->known_dense = extent.known_dense;
  upper->node = extent.node;
  upper->freed_at = extent.freed_at;
  upper->freed_order = extent.freed_order;
  if (upper->is_free()) tree_of(upper->state).insert(*upper);
  if (upper->state == State::retained) {
    by_age_.insert(by_age_.iterator_to(extent), *upper);
    list_unmerged(*upper);
    retained_bytes_ += upper->pages.size();
  }
  return upper;
}

Extent* ExtentMap::hold_part(Extent& extent, Range pages) noexcept {
  Extent* part = pages.begin == extent.pages.begin ? &extent : split(extent, pages.begin);
  if (part == nullptr) return nullptr;
  if (pages.end != part->pages.end && split(*part, pages.end) == nullptr) return nullptr;
  hold(*part);
  return part;
}

void ExtentMap::absorb(Extent& survivor, Extent& neighbour) noexcept {
  by_address_.erase(by_address_.iterator_to(neighbour));
  reshape(survivor, survivor.pages.hull(neighbour.pages));
  survivor.known_dense &= neighbour.known_dense;
  neighbour.~Extent();
  records_.give_back(&neighbour);
}

void ExtentMap::merge_retained() noexcept {
  while (!unmerged_.empty()) {
    Extent* merged = &unmerged_.front();
    unmerged_.pop_front();
    for (const auto neighbour_of : {&ExtentMap::before, &ExtentMap::after}) {
      for (Extent* other = (this->*neighbour_of)(*merged);
           other != nullptr && other->state == State::retained && other->node == merged->node;
           other = (this->*neighbour_of)(*merged)) {
        if (other->freed_order < merged->freed_order) std::swap(merged, other);
        hold(*other);
        absorb(*merged, *other);
      }
    }
  }
}

}  // namespace vgsafe::pool

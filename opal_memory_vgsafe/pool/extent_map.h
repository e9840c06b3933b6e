#pragma once

#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>
#include <chrono>
#include <cstdint>
#include <tuple>

#include "os/metadata_memory.h"
#include "os/range.h"

namespace vgsafe::pool {

using Time = std::chrono::milliseconds;

// Adjoining pages in one state. Its record lies outside them, so no stray write reaches it.
struct Extent {
  enum class State : std::uint8_t {
    live,      // The program's.
    retained,  // Free, with its pages and whatever pins them.
    clean,     // Free, with no pages.
    held,      // Reserved, or on its way from one state to another.
  };
  using TreeHook = boost::intrusive::set_member_hook<>;
  using ListHook = boost::intrusive::list_member_hook<>;

  bool is_free() const noexcept { return state == State::retained || state == State::clean; }

  Range pages;
  State state = State::held;
  // Live when the process forked. The child lacks the pages that verbs had registered.
  bool inherited = false;
  // Whether its pages were seen to be in memory. Programs often touch little of a block.
  bool known_dense = false;
  // The NUMA node of the thread that asked for it.
  unsigned node = 0;
  Time freed_at{};
  // Counts frees, to order those of one tick of the clock.
  std::uint64_t freed_order = 0;
  TreeHook by_address, by_size;
  ListHook by_age, unmerged;
};

// Every extent of the pool, by address, size and age. It holds no policy, and is not thread-safe.
class ExtentMap {
 public:
  // Adds a clean extent, joined to the one before it. False if there is no memory for its record.
  [[nodiscard]] bool add(Range pages) noexcept;

  Extent* live_at(Address begin) noexcept {
    const auto found = by_address_.find(begin);
    return found != by_address_.end() && found->state == Extent::State::live ? &*found : nullptr;
  }
  Extent* before(Extent& extent) noexcept;
  Extent* after(Extent& extent) noexcept;
  Extent* last() noexcept { return by_address_.empty() ? nullptr : &*by_address_.rbegin(); }
  Extent* first() noexcept { return by_address_.empty() ? nullptr : &*by_address_.begin(); }
  Extent* oldest_retained() noexcept { return by_age_.empty() ? nullptr : &by_age_.front(); }
  Extent* retained_of_unknown_density() noexcept {
    return unmerged_.empty() || unmerged_.front().known_dense ? nullptr : &unmerged_.front();
  }
  void mark_dense(Extent& retained) noexcept;
  // Free extents of one state and node, by falling size. Clean ones are of node 0.
  Extent* largest(Extent::State state, unsigned node) noexcept;
  Extent* next_smaller(Extent& extent) noexcept;
  // The smallest that holds the request; of equals, the last one freed.
  Extent* best_retained(std::size_t size, std::size_t alignment, unsigned node) noexcept {
    return best_fit(retained_, size, alignment, node);
  }
  Extent* best_clean(std::size_t size, std::size_t alignment) noexcept {
    return best_fit(clean_, size, alignment, 0);
  }
  std::size_t retained_bytes() const noexcept { return retained_bytes_; }

  // A free extent becomes held, and a held one free.
  void hold(Extent& extent) noexcept;
  void retain(Extent& extent, Time now) noexcept;
  Extent& make_clean(Extent& extent) noexcept;

  // Cuts `extent` at `address`, and returns the upper part, which is alike in state and age. Null,
  // with nothing changed, if there is no memory for its record.
  [[nodiscard]] Extent* split(Extent& extent, Address address) noexcept;
  // Holds just `pages` of a free extent. Null if split() fails.
  [[nodiscard]] Extent* hold_part(Extent& extent, Range pages) noexcept;
  // Joins a held neighbour to `survivor`.
  void absorb(Extent& survivor, Extent& neighbour) noexcept;
  // Joins retained neighbours, which keep the older age. Until this is called, each keeps its size
  // for the next request of that size.
  void merge_retained() noexcept;

 private:
  struct AddressOf {
    using type = Address;
    type operator()(const Extent& extent) const noexcept { return extent.pages.begin; }
  };
  struct FitOf {
    using type = std::tuple<unsigned, std::size_t, std::uint64_t>;
    type operator()(const Extent& extent) const noexcept {
      return {extent.node, extent.pages.size(), ~extent.freed_order};
    }
  };
  template <Extent::TreeHook Extent::*hook, typename Key>
  using Tree =
      boost::intrusive::multiset<Extent,
                                 boost::intrusive::member_hook<Extent, Extent::TreeHook, hook>,
                                 boost::intrusive::key_of_value<Key>>;
  template <Extent::ListHook Extent::*hook>
  using List =
      boost::intrusive::list<Extent, boost::intrusive::member_hook<Extent, Extent::ListHook, hook>>;
  using SizeTree = Tree<&Extent::by_size, FitOf>;

  static Extent* best_fit(SizeTree& tree, std::size_t size, std::size_t alignment,
                          unsigned node) noexcept;
  Extent* make(Range pages) noexcept;
  void list_unmerged(Extent& extent) noexcept;
  void reshape(Extent& extent, Range pages) noexcept;
  SizeTree& tree_of(Extent::State state) noexcept {
    return state == Extent::State::retained ? retained_ : clean_;
  }

  Slab records_{sizeof(Extent)};
  Tree<&Extent::by_address, AddressOf> by_address_;
  SizeTree retained_, clean_;
  List<&Extent::by_age> by_age_;
  // Those of unknown density come first.
  List<&Extent::unmerged> unmerged_;
  std::size_t retained_bytes_ = 0;
  std::uint64_t frees_ = 0;
};

}  // namespace vgsafe::pool

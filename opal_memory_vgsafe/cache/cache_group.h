#pragma once

#include <mutex>

#include "cache/cache.h"

namespace vgsafe {

// What all caches share: one lock, the reading of the release log, and the order of eviction.
// An object of this class holds that lock, so nothing that has one may call a registrar or malloc.
// As it ends, it unlocks and then unpins the idle regions that it retired.
class CacheGroup {
 public:
  CacheGroup() noexcept;
  CacheGroup(const CacheGroup&) = delete;
  CacheGroup& operator=(const CacheGroup&) = delete;
  ~CacheGroup();

  void join(Cache& cache) noexcept;
  void leave(Cache& cache) noexcept;

  // Retires what the log says was released, and returns the position reached.
  ReleaseLog::Position take_in_releases() noexcept;

  // A slot within the budget, or null. `over_budget` tells that from a lack of memory.
  Region* reserve(Cache& cache, Range pages, Access access, bool& over_budget) noexcept;
  void give_back(Region& region) noexcept;

  void enqueue(Region& region) noexcept;
  // No hit finds it any more. It is unpinned as soon as nobody holds it.
  void retire(Region& region) noexcept;
  // Returns how many it retired.
  std::size_t retire_overlapping(Cache& cache, Range range) noexcept;
  bool retire_least_used() noexcept;
  bool has_retired() const noexcept { return !retired_.empty(); }
  // Whether other threads are about to unpin something.
  bool anything_leaving() const noexcept;

  std::uint64_t hits() const noexcept;
  // Takes back a use that was no hit. Needs no lock.
  static void discount_use() noexcept;

 private:
  using Queue = boost::intrusive::list<
      Region,
      boost::intrusive::member_hook<Region, decltype(Region::queue_hook), &Region::queue_hook>>;
  struct Shared;

  static void before_fork() noexcept;
  static std::uint64_t uses_of(const Cache& cache) noexcept;
  void forget(Region& region, bool idle) noexcept;

  Shared& shared_;
  Queue retired_;
};

}  // namespace vgsafe

#pragma once

#include "cache/cache.h"

namespace vgsafe {

// What all caches share: one lock, the reading of the release log, and the order of eviction.
// An object of this class holds that lock, so nothing that has one may call a registrar or malloc.
// As it ends, it unlocks and then unpins the regions that it collected.
//
// A region is reserved, perhaps listed and later retired, and collected once nobody holds it.
class CacheGroup {
 public:
  CacheGroup() noexcept;
  CacheGroup(const CacheGroup&) = delete;
  CacheGroup& operator=(const CacheGroup&) = delete;
  ~CacheGroup();

  void join(Cache& cache) noexcept;
  // Collects even what is held.
  void retire_all(Cache& cache) noexcept;
  // False while other threads are unpinning its regions.
  bool try_leave(Cache& cache) noexcept;

  // Retires what the log says was released, and returns the position reached.
  ReleaseLog::Position take_in_releases() noexcept;

  // A slot within the budget, held by the caller; or null.
  Region* reserve(Cache& cache, Range pages, Access access) noexcept;
  // For a slot that was never pinned.
  void cancel(Region& region) noexcept;
  // For one that has just been listed.
  void enqueue(Region& region) noexcept;
  // No hit finds it any more.
  void retire(Region& region) noexcept;

  void collect_if_idle(Region& region) noexcept;
  // Finds the regions whose last holder left without seeing that they were retired.
  void collect_idle() noexcept;
  // Collects at least one region, if any is idle.
  bool make_room() noexcept;
  // Whether other threads are about to unpin something.
  bool anything_leaving() const noexcept;

 private:
  using Queue = boost::intrusive::list<
      Region, boost::intrusive::member_hook<Region, Region::Hook, &Region::queue_hook>>;
  struct Shared;

  static void before_fork() noexcept;
  std::size_t retire_overlapping(Cache& cache, Range range) noexcept;
  void retire_least_used() noexcept;
  void await_last_holder(Region& region) noexcept;
  void stop_awaiting(Region& region) noexcept;
  void collect(Region& region) noexcept;
  static void give_back(Region& region) noexcept;

  Shared& shared_;
  Queue collected_;
};

}  // namespace vgsafe

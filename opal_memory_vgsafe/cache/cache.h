#pragma once

#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>
#include <span>

#include "cache/hint_table.h"
#include "cache/housekeeper.h"
#include "cache/region.h"
#include "os/counters.h"
#include "os/metadata_memory.h"
#include "os/release_log.h"
#include "watch/watcher.h"

namespace vgsafe {

class CacheGroup;

// Keeps one registrar's registrations for as long as their pages are proved to be the same.
// Every member is thread-safe. All caches share one budget and one order of eviction.
class VGSAFE_EXPORT Cache {
 public:
  // The registrar's record, held until release(); or null and the registrar's error. ENOMEM means
  // that a limit was reached with nothing left to evict.
  struct [[nodiscard]] Acquired {
    void* record = nullptr;
    int error = 0;
  };

  explicit Cache(Registrar& registrar) noexcept;
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;
  // Unpins everything, even what is still held.
  ~Cache();

  Acquired acquire(const void* start, std::size_t size, Access access) noexcept {
    const auto address = reinterpret_cast<Address>(start);
    if (log_.stamp() == applied_.load(std::memory_order_acquire)) [[likely]] {
      Region* region = hints_.find(address);
      if (region != nullptr && region->try_hold(address, size, access) &&
          (!region->needs_confirming() || confirm(*region, address, size))) [[likely]] {
        return {region->record()};
      }
    }
    return find_or_pin(start, size, access);
  }

  // A registration of its own, which ends at release().
  Acquired acquire_uncached(const void* start, std::size_t size, Access access) noexcept;
  // Like acquire(), but gives null where that would register.
  [[nodiscard]] void* find(const void* start, std::size_t size, Access access) noexcept;

  static void release(void* record) noexcept {
    Region& region = Region::of_record(record);
    if (region.let_go()) [[unlikely]]
      unpin(region);
  }

  // Unpins one idle registration of any cache. False if there is none.
  static bool evict_one() noexcept;
  // Unpins what was released, now and not in a few milliseconds.
  static void drop_released() noexcept;

  static std::span<Parameter* const> parameters() noexcept;
  static std::span<Counter* const> counters() noexcept;

 private:
  friend class CacheGroup;

  struct EndOf {
    using type = Address;
    Address operator()(const Region& region) const noexcept { return region.pages().end; }
  };
  // No listed region holds another, so their beginnings are in order too.
  using Index = boost::intrusive::set<
      Region,
      boost::intrusive::member_hook<Region, decltype(Region::index_hook), &Region::index_hook>,
      boost::intrusive::key_of_value<EndOf>>;
  struct Pinned;
  struct Overlap;

  static bool confirm(Region& region, Address address, std::size_t size) noexcept;
  static void unpin(Region& region) noexcept;
  Acquired find_or_pin(const void* start, std::size_t size, Access access) noexcept;
  Acquired pin_and_keep(Address address, Range pages, Access access) noexcept;
  Acquired pin_for_one_use(Range pages, Access access, Counter& reason) noexcept;
  Pinned try_pin(Range pages, Access access) noexcept;
  Pinned pin_evicting(Range pages, Access access) noexcept;
  Overlap survey(Range pages) const noexcept;
  void list(CacheGroup& group, Region& region, Address address) noexcept;
  void hint(Address address, Region& region) noexcept;

  // The log's stamp when the caches last took in its releases.
  static std::atomic<ReleaseLog::Stamp> applied_;

  const ReleaseLog& log_;
  HintTable hints_;

  // What follows changes under the group's lock, so it has cache lines apart from the above.
  alignas(kCacheLine) Registrar& registrar_;
  Slab slots_;
  Index index_;
  // Regions that some thread is about to unpin.
  std::size_t leaving_ = 0;
  boost::intrusive::list_member_hook<> group_hook_;
  watch::Watching watching_;
  Housekeeping housekeeping_{drop_released};
};

}  // namespace vgsafe

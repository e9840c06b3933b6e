#pragma once

#include <span>

#include "cache/hint_table.h"
#include "cache/housekeeper.h"
#include "cache/region.h"
#include "cache/region_index.h"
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
      Lane* lane = Lane::mine();
      if (region != nullptr && region->try_hold(lane, address, size, access)) [[likely]] {
        if (region->needs_confirming()) return confirm_or_pin(*region, start, size, access);
        Lane::count_hit(lane);
        return {region->record()};
      }
    }
    return find_or_pin(start, size, access);
  }

  // A registration of its own, which ends at release().
  Acquired acquire_uncached(const void* start, std::size_t size, Access access) noexcept;
  // Like acquire(), but gives null where that would register.
  [[nodiscard]] void* find(const void* start, std::size_t size, Access access) noexcept;

  // From any thread.
  static void release(void* record) noexcept {
    Region& region = Region::of_record(record);
    region.let_go(Lane::mine());
    if (!region.is_listed()) [[unlikely]]
      unpin_if_idle(region);
  }

  // Unpins one idle registration of any cache. False if there is none.
  static bool evict_one() noexcept;
  // Unpins what was released, now and not in a few milliseconds.
  static void drop_released() noexcept;

  static std::span<Parameter* const> parameters() noexcept;
  static std::span<Counter* const> counters() noexcept;

 private:
  friend class CacheGroup;
  struct Request;
  struct Pinned;
  struct Survey;

  static void unpin_if_idle(Region& region) noexcept;
  bool completes_hit(Region& region, Range pages) noexcept;
  Acquired confirm_or_pin(Region& region, const void* start, std::size_t size,
                          Access access) noexcept;
  Acquired find_or_pin(const void* start, std::size_t size, Access access) noexcept;
  Survey survey(const Request& request, bool may_hit, bool may_pin) noexcept;
  Acquired pin_and_keep(const Request& request, const Survey& survey) noexcept;
  Acquired pin_for_one_use(const Request& request, Region* reserved, Counter& reason) noexcept;
  Pinned pin(Range pages, Access access, Region* reserved, bool may_evict) noexcept;
  void list(CacheGroup& group, Region& region, Address address) noexcept;
  void hint(Address address, Region& region) noexcept;

  // The log's stamp when the caches last took in its releases.
  static std::atomic<ReleaseLog::Stamp> applied_;

  const ReleaseLog& log_;
  HintTable hints_;

  // What follows changes under the group's lock, so it has cache lines apart from the above.
  alignas(kCacheLine) Registrar& registrar_;
  Slab slots_;
  RegionIndex index_;
  // Regions that some thread is about to unpin.
  std::size_t leaving_ = 0;
  boost::intrusive::list_member_hook<> group_hook_;
  watch::Watching watching_;
  Housekeeping housekeeping_;
};

}  // namespace vgsafe

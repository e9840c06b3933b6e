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
    if (void* record = acquire_quickly(start, size, access)) [[likely]]
      return {record};
    return acquire_fully(start, size, access);
  }

  // The two halves of acquire(), for a caller that wants no stack frame around the first. That one
  // serves repeated hits on owned memory, with no call, and gives null for all else.
  [[gnu::always_inline]] void* acquire_quickly(const void* start, std::size_t size,
                                               Access access) noexcept {
    const auto address = reinterpret_cast<Address>(start);
    if (!is_up_to_date()) [[unlikely]]
      return nullptr;
    Region* region = hints_.find(address);
    Lane& lane = Lane::first_choice();
    if (region == nullptr || !lane.is_mine() ||
        !region->try_hold_quickly(lane, address, size, access)) [[unlikely]] {
      return nullptr;
    }
    return region->record();
  }
  Acquired acquire_fully(const void* start, std::size_t size, Access access) noexcept;

  // A registration of its own, which ends at release().
  Acquired acquire_uncached(const void* start, std::size_t size, Access access) noexcept;
  // Like acquire(), but gives null where that would register.
  [[nodiscard]] void* find(const void* start, std::size_t size, Access access) noexcept;

  // From any thread.
  [[gnu::always_inline]] static void release(void* record) noexcept {
    Region& region = Region::of_record(record);
    Lane& lane = Lane::first_choice();
    if (!lane.is_mine() || !region.try_let_go_quickly(lane)) [[unlikely]]
      return release_fully(region);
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

  bool is_up_to_date() const noexcept {
    return log_.stamp() == applied_.load(std::memory_order_acquire);
  }
  [[gnu::cold]] static void release_fully(Region& region) noexcept;
  [[gnu::cold]] static void unpin_if_idle(Region& region) noexcept;
  inline bool completes_hit(Region& region, Range pages) noexcept;
  Survey survey(const Request& request, bool may_hit, bool may_pin) noexcept;
  Acquired pin_and_keep(const Request& request, const Survey& survey) noexcept;
  Acquired pin_for_one_use(const Request& request, Region* reserved, Counter& reason) noexcept;
  Pinned pin(Range pages, Access access, Region* reserved, bool may_evict) noexcept;
  void list(CacheGroup& group, Region& region, const Survey& found) noexcept;
  void hint(Address address, Region& region) noexcept;

  const ReleaseLog& log_;
  // The log's stamp when the caches last took in its releases.
  std::atomic<ReleaseLog::Stamp> applied_{ReleaseLog::kNoStamp};
  HintTable hints_;

  // What follows changes under the group's lock, so it has cache lines apart from the above.
  alignas(kCacheLine) Registrar& registrar_;
  Slab slots_;
  RegionIndex index_;
  // What the watcher last said that it watches, good while the log has this stamp.
  Range watched_;
  ReleaseLog::Stamp watched_stamp_ = ReleaseLog::kNoStamp;
  // Regions that some thread is about to unpin.
  std::size_t leaving_ = 0;
  boost::intrusive::list_member_hook<> group_hook_;
  watch::Watching watching_;
  Housekeeping housekeeping_;
};

}  // namespace vgsafe

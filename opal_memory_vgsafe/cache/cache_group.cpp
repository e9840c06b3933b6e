#include "cache/cache_group.h"

#include <pthread.h>

#include "cache/accounts.h"
#include "os/backoff.h"
#include "os/immortal.h"

namespace vgsafe {

alignas(kCacheLine) constinit std::atomic<ReleaseLog::Stamp> Cache::applied_{ReleaseLog::kNoStamp};

struct CacheGroup::Shared {
  Shared() noexcept {
    const auto unlock = [] { immortal<Shared>().mutex.unlock(); };
    pthread_atfork(before_fork, unlock, unlock);
  }

  std::mutex mutex;
  const ReleaseLog& log = ReleaseLog::instance();
  ReleaseLog::Position position = log.end();
  boost::intrusive::list<Cache, boost::intrusive::member_hook<Cache, decltype(Cache::group_hook_),
                                                              &Cache::group_hook_>>
      caches;
  // Every listed region, the next to be considered for eviction first.
  Queue clock;
  std::uint64_t uses_of_former_caches = 0;
  std::uint64_t listings = 0;
  std::atomic<std::uint64_t> refuted_hits{0};
};

CacheGroup::CacheGroup() noexcept : shared_{immortal<Shared>()} { shared_.mutex.lock(); }

CacheGroup::~CacheGroup() {
  shared_.mutex.unlock();
  while (!retired_.empty()) {
    Region& region = retired_.front();
    retired_.pop_front();
    region.cache->registrar_.unpin(region.pages(), region.record());
    const std::lock_guard lock{shared_.mutex};
    --region.cache->leaving_;
    give_back(region);
  }
}

// After ibv_fork_init a child loses every registered page, with whatever else lies in it, such
// as malloc's own records. Otherwise the kernel would copy each pinned page at once.
void CacheGroup::before_fork() noexcept {
  constexpr unsigned kMostPauses = 20000;
  Shared& shared = immortal<Shared>();
  if (shared.log.process_is_marked()) {
    {
      CacheGroup group;
      while (!shared.clock.empty()) group.retire(shared.clock.front());
    }
    Backoff backoff;
    while (CacheGroup{}.anything_leaving() && backoff.pauses() < kMostPauses) backoff.pause();
  }
  shared.mutex.lock();
}

void CacheGroup::join(Cache& cache) noexcept { shared_.caches.push_back(cache); }

void CacheGroup::leave(Cache& cache) noexcept {
  shared_.uses_of_former_caches += uses_of(cache);
  shared_.caches.erase(shared_.caches.iterator_to(cache));
}

ReleaseLog::Position CacheGroup::take_in_releases() noexcept {
  // A forked child's registrations are its parent's: it may neither use nor end them.
  if (!shared_.log.process_is_marked()) return {};
  shared_.log.catch_up(shared_.position, [this](Release release) {
    if (release.kind == Release::Kind::settled) return;
    for (Cache& cache : shared_.caches) {
      accounts::invalidations.add_alone(retire_overlapping(cache, release.range));
    }
  });
  // Every hit reads this line, so it is written only when it changes.
  if (Cache::applied_.load(std::memory_order_relaxed) != shared_.position.stamp) {
    Cache::applied_.store(shared_.position.stamp, std::memory_order_release);
  }
  return shared_.position;
}

Region* CacheGroup::reserve(Cache& cache, Range pages, Access access, bool& over_budget) noexcept {
  over_budget = !accounts::budget_allows(pages.size());
  auto* region = over_budget ? nullptr : static_cast<Region*>(cache.slots_.take());
  if (region == nullptr) return nullptr;
  region->reset(pages, access);
  region->cache = &cache;
  accounts::pinned_bytes.add_alone(pages.size());
  accounts::regions.add_alone(1);
  return region;
}

void CacheGroup::give_back(Region& region) noexcept {
  accounts::pinned_bytes.add_alone(-region.pages().size());
  accounts::regions.add_alone(-std::uint64_t{1});
  std::exchange(region.cache, nullptr)->slots_.give_back(&region);
}

void CacheGroup::enqueue(Region& region) noexcept {
  shared_.clock.push_back(region);
  ++shared_.listings;
}

void CacheGroup::retire(Region& region) noexcept { forget(region, region.unlist()); }

// The last holder of an unlisted region unpins it at once, but needs the lock to free its slot.
void CacheGroup::forget(Region& region, bool idle) noexcept {
  region.cache->index_.erase(region.cache->index_.iterator_to(region));
  shared_.clock.erase(shared_.clock.iterator_to(region));
  if (!idle) return;
  retired_.push_back(region);
  ++region.cache->leaving_;
}

std::size_t CacheGroup::retire_overlapping(Cache& cache, Range range) noexcept {
  std::size_t count = 0;
  auto next = cache.index_.upper_bound(range.begin);
  for (; next != cache.index_.end() && next->pages().overlaps(range); ++count) retire(*next++);
  return count;
}

// A hit moves nothing in the queue. Instead a region that was hit gets a second turn.
bool CacheGroup::retire_least_used() noexcept {
  if (!shared_.log.process_is_marked()) return false;
  Queue& clock = shared_.clock;
  const std::size_t round = clock.size();
  for (std::size_t turn = 0; turn < 2 * round; ++turn) {
    Region& region = clock.front();
    if ((!region.sweep() || turn >= round) && region.unlist_if_idle()) {
      forget(region, true);
      accounts::evictions.add_alone(1);
      return true;
    }
    clock.splice(clock.end(), clock, clock.begin());
  }
  return false;
}

bool CacheGroup::anything_leaving() const noexcept {
  return std::any_of(shared_.caches.begin(), shared_.caches.end(),
                     [](const Cache& cache) { return cache.leaving_ != 0; });
}

std::uint64_t CacheGroup::uses_of(const Cache& cache) noexcept {
  std::uint64_t uses = 0;
  cache.slots_.for_each([&uses](void* slot) { uses += static_cast<Region*>(slot)->uses(); });
  return uses;
}

std::uint64_t CacheGroup::hits() const noexcept {
  std::uint64_t uses = shared_.uses_of_former_caches - shared_.listings - shared_.refuted_hits;
  for (const Cache& cache : shared_.caches) uses += uses_of(cache);
  return uses;
}

void CacheGroup::discount_use() noexcept { ++immortal<Shared>().refuted_hits; }

}  // namespace vgsafe

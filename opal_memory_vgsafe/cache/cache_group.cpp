#include "cache/cache_group.h"

#include <pthread.h>

#include <mutex>

#include "cache/accounts.h"
#include "os/backoff.h"
#include "os/immortal.h"

namespace vgsafe {

struct CacheGroup::Shared {
  Shared() noexcept {
    const auto unlock = [] { immortal<Shared>().mutex.unlock(); };
    pthread_atfork(before_fork, unlock, unlock);
  }

  // A forked child's registrations are its parent's: it may neither use nor end them.
  bool forked() const noexcept { return !log.process_is_marked(); }

  std::mutex mutex;
  const ReleaseLog& log = ReleaseLog::instance();
  ReleaseLog::Position position = log.end();
  boost::intrusive::list<Cache, boost::intrusive::member_hook<Cache, decltype(Cache::group_hook_),
                                                              &Cache::group_hook_>>
      caches;
  // Every listed region, the next to be considered for eviction first.
  Queue clock;
  // Every unlisted region that may still be held.
  Queue awaiting;
};

CacheGroup::CacheGroup() noexcept : shared_{immortal<Shared>()} { shared_.mutex.lock(); }

CacheGroup::~CacheGroup() {
  shared_.mutex.unlock();
  while (!collected_.empty()) {
    Region& region = collected_.front();
    collected_.pop_front();
    region.cache().registrar_.unpin(region.pages(), region.record());
    const std::lock_guard lock{shared_.mutex};
    --region.cache().leaving_;
    give_back(region);
  }
}

// After ibv_fork_init a child loses every registered page, with whatever else lies in it, such
// as malloc's own records. Otherwise the kernel would copy each pinned page at once.
void CacheGroup::before_fork() noexcept {
  constexpr unsigned kMostPauses = 20000;
  Shared& shared = immortal<Shared>();
  if (!shared.forked()) {
    {
      CacheGroup group;
      while (!shared.clock.empty()) group.retire(shared.clock.front());
      group.collect_idle();
    }
    Backoff backoff;
    while (CacheGroup{}.anything_leaving() && backoff.pauses() < kMostPauses) backoff.pause();
  }
  shared.mutex.lock();
}

void CacheGroup::join(Cache& cache) noexcept {
  shared_.caches.push_back(cache);
  cache.applied_ = take_in_releases().stamp;
}

void CacheGroup::retire_all(Cache& cache) noexcept {
  retire_overlapping(cache, Range::everything());
  for (auto next = shared_.awaiting.begin(); next != shared_.awaiting.end();) {
    if (Region& region = *next++; &region.cache() == &cache) collect(region);
  }
  if (shared_.forked()) {
    collected_.clear();
    cache.leaving_ = 0;
  }
}

bool CacheGroup::try_leave(Cache& cache) noexcept {
  if (cache.leaving_ != 0) return false;
  shared_.caches.erase(shared_.caches.iterator_to(cache));
  return true;
}

ReleaseLog::Position CacheGroup::take_in_releases() noexcept {
  if (shared_.forked()) return {};
  if (shared_.log.stamp() == shared_.position.stamp) return shared_.position;
  shared_.log.catch_up(shared_.position, [this](Release release) {
    if (release.kind == Release::Kind::settled) return;
    for (Cache& cache : shared_.caches) {
      accounts::invalidations.add_alone(retire_overlapping(cache, release.range));
    }
  });
  for (Cache& cache : shared_.caches)
    cache.applied_.store(shared_.position.stamp, std::memory_order_release);
  return shared_.position;
}

Region* CacheGroup::reserve(Cache& cache, Range pages, Access access) noexcept {
  if (!accounts::budget_allows(pages.size())) return nullptr;
  auto* region = static_cast<Region*>(cache.slots_.take());
  if (region == nullptr) return nullptr;
  region->reset(&cache, pages, access);
  await_last_holder(*region);
  accounts::pinned_bytes.add_alone(pages.size());
  accounts::regions.add_alone(1);
  return region;
}

void CacheGroup::cancel(Region& region) noexcept {
  stop_awaiting(region);
  give_back(region);
}

void CacheGroup::give_back(Region& region) noexcept {
  accounts::pinned_bytes.add_alone(-region.pages().size());
  accounts::regions.add_alone(-std::uint64_t{1});
  region.cache().slots_.give_back(&region);
}

void CacheGroup::enqueue(Region& region) noexcept {
  stop_awaiting(region);
  shared_.clock.push_back(region);
}

void CacheGroup::retire(Region& region) noexcept {
  region.unlist();
  region.cache().index_.erase(region);
  shared_.clock.erase(shared_.clock.iterator_to(region));
  await_last_holder(region);
  collect_if_idle(region);
}

std::size_t CacheGroup::retire_overlapping(Cache& cache, Range range) noexcept {
  std::size_t count = 0;
  cache.index_.for_each_overlapping(range, [&](RegionIndex::Entry entry) {
    retire(*entry.region);
    ++count;
  });
  return count;
}

void CacheGroup::await_last_holder(Region& region) noexcept {
  region.set_awaiting(true);
  shared_.awaiting.push_back(region);
}

void CacheGroup::stop_awaiting(Region& region) noexcept {
  region.set_awaiting(false);
  shared_.awaiting.erase(shared_.awaiting.iterator_to(region));
}

void CacheGroup::collect(Region& region) noexcept {
  stop_awaiting(region);
  region.erase_notes();
  collected_.push_back(region);
  ++region.cache().leaving_;
}

// Another thread may have collected it already, and its slot may be in its next life.
void CacheGroup::collect_if_idle(Region& region) noexcept {
  if (region.awaits_last_holder() && !region.is_held()) collect(region);
}

void CacheGroup::collect_idle() noexcept {
  for (auto next = shared_.awaiting.begin(); next != shared_.awaiting.end();)
    collect_if_idle(*next++);
}

bool CacheGroup::make_room() noexcept {
  if (shared_.forked()) return false;
  if (collected_.empty()) retire_least_used();
  if (collected_.empty()) collect_idle();
  return !collected_.empty();
}

// A hit moves nothing in the queue. Instead a region that was hit gets a second turn.
void CacheGroup::retire_least_used() noexcept {
  Queue& clock = shared_.clock;
  const std::size_t round = clock.size();
  for (std::size_t turn = 0; turn < 2 * round && collected_.empty() && !clock.empty(); ++turn) {
    Region& region = clock.front();
    if ((region.sweep() && turn < round) || region.is_held()) {
      clock.splice(clock.end(), clock, clock.begin());
    } else {
      retire(region);
      accounts::evictions.add_alone(1);
    }
  }
}

bool CacheGroup::anything_leaving() const noexcept {
  return std::any_of(shared_.caches.begin(), shared_.caches.end(),
                     [](const Cache& cache) { return cache.leaving_ != 0; });
}

}  // namespace vgsafe

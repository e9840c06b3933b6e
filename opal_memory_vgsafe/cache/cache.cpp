#include "cache/cache.h"

#include <cerrno>

#include "cache/accounts.h"
#include "cache/cache_group.h"
#include "cache/widening.h"
#include "os/backoff.h"

namespace vgsafe {
namespace {

// About half a second, at a limit, for another thread to finish unpinning.
constexpr unsigned kMostPauses = 5000;

// Neighbouring blocks share a page without being one buffer.
bool share_a_buffer(Range one, Range other) noexcept {
  return one.intersect(other).size() > page_size();
}

bool makes_redundant(Range newer, Range older) noexcept {
  return older.contains(newer) || newer.intersect(older).size() > older.size() / 2;
}

// False if they would pass the end of the address space.
bool pages_of(const void* start, std::size_t size, Range& pages) noexcept {
  const Range bytes = Range::of(start, size);
  pages = bytes.whole_pages();
  return bytes.begin <= bytes.end && bytes.end <= pages.end;
}

}  // namespace

struct Cache::Pinned {
  Region* region = nullptr;
  int error = 0;
  bool over_budget = false;
};

struct Cache::Overlap {
  Range hull;
  Access access = 0;
  bool holds_all = false;
};

Cache::Cache(Registrar& registrar) noexcept
    : log_{ReleaseLog::instance()},
      registrar_{registrar},
      slots_{sizeof(Region) + registrar.record_size()} {
  CacheGroup{}.join(*this);
}

Cache::~Cache() {
  if (log_.process_is_marked()) {
    CacheGroup{}.retire_overlapping(*this, Range::everything());
    const auto is_leaving = [this] {
      const CacheGroup group;
      return leaving_ != 0;
    };
    for (Backoff backoff; is_leaving();) backoff.pause();
    slots_.for_each([](void* slot) {
      if (auto& region = *static_cast<Region*>(slot); region.cache != nullptr) unpin(region);
    });
  }
  CacheGroup{}.leave(*this);
}

Cache::Acquired Cache::acquire_uncached(const void* start, std::size_t size,
                                        Access access) noexcept {
  Range pages;
  if (!pages_of(start, size, pages)) return {nullptr, EINVAL};
  drop_released();
  return pin_for_one_use(pages, access, accounts::uncached_on_request);
}

void* Cache::find(const void* start, std::size_t size, Access access) noexcept {
  if (!log_.process_is_marked()) return nullptr;
  const auto address = reinterpret_cast<Address>(start);
  Region* region = nullptr;
  {
    CacheGroup group;
    group.take_in_releases();
    const auto candidate = index_.lower_bound(address + std::max<std::size_t>(size, 1));
    if (candidate == index_.end() || !candidate->try_hold(address, size, access)) return nullptr;
    region = &*candidate;
    hint(address, *region);
  }
  return !region->needs_confirming() || confirm(*region, address, size) ? region->record()
                                                                        : nullptr;
}

bool Cache::evict_one() noexcept {
  CacheGroup group;
  group.take_in_releases();
  return group.has_retired() || group.retire_least_used();
}

void Cache::drop_released() noexcept { CacheGroup{}.take_in_releases(); }

// Another thread may have unmapped the pages, and this one mapped others there, before the watcher
// has heard of it. Lets go of the region if that cannot be ruled out.
bool Cache::confirm(Region& region, Address address, std::size_t size) noexcept {
  if (watch::confirm(Range{address, address + std::max<std::size_t>(size, 1)}.whole_pages())) {
    if (region.cache->log_.stamp() != applied_.load(std::memory_order_acquire)) drop_released();
    if (region.is_listed()) return true;
  }
  CacheGroup::discount_use();
  release(region.record());
  return false;
}

void Cache::unpin(Region& region) noexcept {
  region.cache->registrar_.unpin(region.pages(), region.record());
  CacheGroup{}.give_back(region);
}

Cache::Acquired Cache::find_or_pin(const void* start, std::size_t size, Access access) noexcept {
  Range pages;
  if (!pages_of(start, size, pages)) return {nullptr, EINVAL};
  if (void* record = find(start, size, access)) return {record};
  if (pages.empty()) return pin_for_one_use(pages, access, accounts::uncached_on_request);
  return pin_and_keep(reinterpret_cast<Address>(start), pages, access);
}

Cache::Acquired Cache::pin_and_keep(Address address, Range pages, Access access) noexcept {
  ReleaseLog::Position before;
  Overlap overlap;
  {
    CacheGroup group;
    before = group.take_in_releases();
    overlap = survey(pages);
  }
  const watch::Coverage coverage = watch::cover(pages);
  if (coverage.refusal != watch::Refusal::none) {
    return pin_for_one_use(pages, access, accounts::uncached_for(coverage.refusal));
  }

  // More than was asked for is worth one try, and no eviction: it may be read-only or too large.
  const Range wide = overlap.holds_all ? overlap.hull : widen(pages, overlap.hull, coverage.room);
  Pinned pinned;
  if (wide != pages || (overlap.access & ~access) != 0) {
    pinned = try_pin(wide, access | overlap.access);
  }
  if (pinned.region == nullptr) pinned = pin_evicting(pages, access);
  if (pinned.region == nullptr) return {nullptr, pinned.error};

  Region& region = *pinned.region;
  CacheGroup group;
  bool released = false;
  log_.read(before, group.take_in_releases(), [&](Release release) {
    released |= release.kind != Release::Kind::settled && release.range.overlaps(region.pages());
  });
  if (released) {
    accounts::uncached_while_released.add();
  } else {
    list(group, region, address);
  }
  return {region.record()};
}

Cache::Acquired Cache::pin_for_one_use(Range pages, Access access, Counter& reason) noexcept {
  const Pinned pinned = pin_evicting(pages, access);
  if (pinned.region == nullptr) return {nullptr, pinned.error};
  reason.add();
  return {pinned.region->record()};
}

Cache::Pinned Cache::try_pin(Range pages, Access access) noexcept {
  Pinned pinned;
  pinned.region = CacheGroup{}.reserve(*this, pages, access, pinned.over_budget);
  pinned.error =
      pinned.region == nullptr ? ENOMEM : registrar_.pin(pages, access, pinned.region->record());
  if (pinned.error != 0 && pinned.region != nullptr) {
    CacheGroup{}.give_back(*std::exchange(pinned.region, nullptr));
  }
  return pinned;
}

Cache::Pinned Cache::pin_evicting(Range pages, Access access) noexcept {
  Backoff backoff;
  // Another thread may have made room just after the first try.
  for (bool last_try = false;;) {
    const Pinned pinned = try_pin(pages, access);
    if (pinned.error != ENOMEM) return pinned;
    if (last_try || !accounts::budget_could_allow(pages.size())) {
      accounts::explain_limit(pages.size(), pinned.over_budget);
      return pinned;
    }
    if (evict_one()) continue;
    last_try = !CacheGroup{}.anything_leaving() || backoff.pauses() >= kMostPauses;
    if (!last_try) backoff.pause();
  }
}

Cache::Overlap Cache::survey(Range pages) const noexcept {
  Overlap overlap;
  for (auto region = index_.upper_bound(pages.begin);
       region != index_.end() && region->pages().overlaps(pages); ++region) {
    if (region->pages().contains(pages)) return {region->pages(), region->access(), true};
    if (!share_a_buffer(region->pages(), pages)) continue;
    overlap.hull = overlap.hull.hull(region->pages());
    overlap.access |= region->access();
  }
  return overlap;
}

void Cache::list(CacheGroup& group, Region& region, Address address) noexcept {
  const Range pages = region.pages();
  auto next = index_.upper_bound(pages.begin);
  while (next != index_.end() && next->pages().overlaps(pages)) {
    Region& older = *next++;
    if (makes_redundant(pages, older.pages())) group.retire(older);
  }
  region.list(watch::needs_confirming(pages));
  index_.insert(next, region);
  group.enqueue(region);
  hint(address, region);
  accounts::misses.add_alone(1);
}

// Buffers may begin anywhere in a region: allow a hint for every page, or a few for each region.
void Cache::hint(Address address, Region& region) noexcept {
  hints_.put(address, region, std::max(accounts::pinned_bytes.value() >> 11, 8 * index_.size()));
}

}  // namespace vgsafe

#include "cache/cache.h"

#include <cerrno>
#include <optional>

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

void tidy() noexcept {
  CacheGroup group;
  group.take_in_releases();
  group.collect_idle();
}

}  // namespace

struct Cache::Request {
  // An empty buffer counts as its first byte.
  Request(const void* start, std::size_t size, Access rights) noexcept
      : bytes{Range::of(start, std::max<std::size_t>(size, 1))},
        pages{bytes.whole_pages()},
        access{rights} {}

  bool wraps() const noexcept { return bytes.empty() || pages.end < bytes.end; }
  bool try_hold(Region& region) const noexcept {
    return region.try_hold(Lane::mine(), bytes.begin, bytes.size(), access);
  }

  Range bytes;
  Range pages;
  Access access;
};

struct Cache::Pinned {
  Region* region = nullptr;
  int error = 0;
};

struct Cache::Survey {
  ReleaseLog::Position position;
  // A region that serves the request, already held.
  Region* hit = nullptr;
  // Else the regions that the buffer overlaps, and their rights.
  Range overlapped;
  Access access = 0;
  // With no such region: a slot for just the request.
  Region* reserved = nullptr;
  // The count of misses, if no region even shares a page with the request.
  std::optional<std::uint64_t> alone_at;
  // Not empty if the request is known to be watched.
  Range watched;
};

Cache::Cache(Registrar& registrar) noexcept
    : log_{ReleaseLog::instance()},
      registrar_{registrar},
      slots_{Region::slot_size(registrar.record_size()), Region::kAlignment},
      housekeeping_{tidy} {
  CacheGroup{}.join(*this);
}

Cache::~Cache() {
  CacheGroup{}.retire_all(*this);
  for (Backoff backoff; !CacheGroup{}.try_leave(*this);) backoff.pause();
}

// Another thread may have unmapped the pages, and this one mapped others there, before the watcher
// has heard of it. Lets go of the region if that cannot be ruled out.
[[gnu::always_inline]] inline bool Cache::completes_hit(Region& region, Range pages) noexcept {
  bool proved = true;
  if (region.needs_confirming()) {
    proved = watch::confirm(pages);
    if (!is_up_to_date()) drop_released();
    proved = proved && region.is_listed();
  }
  proved ? Lane::count_hit(Lane::mine()) : release(region.record());
  return proved;
}

Cache::Acquired Cache::acquire_uncached(const void* start, std::size_t size,
                                        Access access) noexcept {
  const Request request{start, size, access};
  if (request.wraps()) return {nullptr, EINVAL};
  drop_released();
  return pin_for_one_use(request, nullptr, accounts::uncached_on_request);
}

void* Cache::find(const void* start, std::size_t size, Access access) noexcept {
  const Request request{start, size, access};
  Region* hit = request.wraps() ? nullptr : survey(request, true, false).hit;
  return hit != nullptr && completes_hit(*hit, request.pages) ? hit->record() : nullptr;
}

bool Cache::evict_one() noexcept {
  CacheGroup group;
  group.take_in_releases();
  return group.make_room();
}

void Cache::drop_released() noexcept { CacheGroup{}.take_in_releases(); }

void Cache::release_fully(Region& region) noexcept {
  region.let_go(Lane::mine());
  if (!region.is_listed()) unpin_if_idle(region);
}

void Cache::unpin_if_idle(Region& region) noexcept { CacheGroup{}.collect_if_idle(region); }

Cache::Acquired Cache::acquire_fully(const void* start, std::size_t size, Access access) noexcept {
  const Request request{start, size, access};
  if (request.wraps()) return {nullptr, EINVAL};
  Region* hinted = is_up_to_date() ? hints_.find(request.bytes.begin) : nullptr;
  const bool held = hinted != nullptr && request.try_hold(*hinted);
  if (held && completes_hit(*hinted, request.pages)) return {hinted->record()};
  // A proof that has just failed is not asked for again.
  Survey found = survey(request, !held, true);
  if (found.hit != nullptr) {
    if (completes_hit(*found.hit, request.pages)) return {found.hit->record()};
    found = survey(request, false, true);
  }
  return pin_and_keep(request, found);
}

Cache::Survey Cache::survey(const Request& request, bool may_hit, bool may_pin) noexcept {
  CacheGroup group;
  Survey found;
  found.position = group.take_in_releases();
  if (!log_.process_is_marked()) return found;
  if (watched_stamp_ == found.position.stamp && watched_.contains(request.pages)) {
    found.watched = watched_;
  }
  RegionIndex::Entry entry = index_.first_ending_after(request.pages.begin);
  if (!entry.pages.overlaps(request.pages)) found.alone_at = accounts::misses.value();
  for (; entry.pages.overlaps(request.pages); entry = index_.first_ending_after(entry.pages.end)) {
    Region& region = *entry.region;
    if (entry.pages.contains(request.pages)) {
      found.overlapped = entry.pages;
      found.access = region.access();
      if (may_hit && request.try_hold(region)) hint(request.bytes.begin, *(found.hit = &region));
      return found;
    }
    if (!share_a_buffer(entry.pages, request.pages)) continue;
    found.overlapped = found.overlapped.hull(entry.pages);
    found.access |= region.access();
  }
  if (may_pin && found.overlapped.empty())
    found.reserved = group.reserve(*this, request.pages, request.access);
  return found;
}

Cache::Acquired Cache::pin_and_keep(const Request& request, const Survey& found) noexcept {
  const watch::Coverage coverage = found.watched.empty()
                                       ? watch::ensure_watched(request.pages)
                                       : watch::Coverage{.watched = found.watched};
  if (coverage.refusal != watch::Refusal::none) {
    return pin_for_one_use(request, found.reserved, accounts::uncached_for(coverage.refusal));
  }

  // More than was asked for is worth one try, and no eviction: it may be read-only or too large.
  Pinned pinned;
  if (!found.overlapped.empty()) {
    const Range wide = widen(request.pages, found.overlapped, watch::room_around(request.pages));
    pinned = pin(wide, request.access | found.access, nullptr, false);
  }
  if (pinned.region == nullptr) pinned = pin(request.pages, request.access, found.reserved, true);
  if (pinned.region == nullptr) return {nullptr, pinned.error};

  Region& region = *pinned.region;
  CacheGroup group;
  watched_ = coverage.watched;
  watched_stamp_ = found.position.stamp;
  bool released = false;
  log_.read(found.position, group.take_in_releases(), [&](Release release) {
    released |= release.kind != Release::Kind::settled && release.range.overlaps(region.pages());
  });
  if (released) {
    accounts::uncached_while_released.add();
  } else {
    list(group, region, found);
  }
  return {region.record()};
}

Cache::Acquired Cache::pin_for_one_use(const Request& request, Region* reserved,
                                       Counter& reason) noexcept {
  const Pinned pinned = pin(request.pages, request.access, reserved, true);
  if (pinned.region == nullptr) return {nullptr, pinned.error};
  reason.add();
  return {pinned.region->record()};
}

Cache::Pinned Cache::pin(Range pages, Access access, Region* reserved, bool may_evict) noexcept {
  int error = 0;
  Backoff backoff;
  // Even with nothing to evict there is one more try: another thread may just have made room.
  for (bool last_try = !may_evict || !accounts::budget_could_allow(pages.size());;) {
    if (reserved == nullptr) reserved = CacheGroup{}.reserve(*this, pages, access);
    error = reserved != nullptr ? registrar_.pin(pages, access, reserved->record()) : ENOMEM;
    if (error == 0) return {reserved};
    if (error != ENOMEM || last_try) break;
    if (evict_one()) continue;
    last_try = !CacheGroup{}.anything_leaving() || backoff.pauses() >= kMostPauses;
    if (!last_try) backoff.pause();
  }
  if (reserved != nullptr) CacheGroup{}.cancel(*reserved);
  if (error == ENOMEM && may_evict) accounts::explain_limit(pages.size());
  return {nullptr, error};
}

// It gets a hint at its first hit, since many regions never have one.
void Cache::list(CacheGroup& group, Region& region, const Survey& found) noexcept {
  const Range pages = region.pages();
  if (found.alone_at != accounts::misses.value()) {
    index_.for_each_overlapping(pages, [&](RegionIndex::Entry older) {
      if (makes_redundant(pages, older.pages)) group.retire(*older.region);
    });
  }
  region.list(watch::needs_confirming(pages));
  index_.insert(region);
  group.enqueue(region);
  accounts::misses.add_alone(1);
}

// Buffers may begin anywhere in a region: allow a hint for every page, or a few for each region.
void Cache::hint(Address address, Region& region) noexcept {
  hints_.put(address, region, std::max(accounts::pinned_bytes.value() >> 11, 8 * index_.size()));
}

}  // namespace vgsafe

#include "watch/watched_mappings.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "watch/static_data.h"
#include "watch/userfault.h"

namespace vgsafe::watch {
namespace {

using userfault::Probe;

constexpr std::size_t kMostCalmPieces = 16384;
constexpr std::size_t kMostRefusals = 1024;
// A check takes some microseconds, and an outdated refusal only costs registrations.
constexpr std::chrono::microseconds kBetweenChecksOfRefusals{100};

// brk grows the heap by a new mapping if the top one is watched, and the two never merge. An
// unwatched top page grows instead, and what is watched of it later joins the rest.
Range without_heap_top(Range mapping, Range pages) noexcept {
  const Address top = align_up(static_cast<Address>(syscall(SYS_brk, 0)), page_size());
  if (mapping.end == top && pages.end < top) mapping.end -= page_size();
  return mapping;
}

}  // namespace

void WatchedMappings::follow(const ReleaseLog& log) {
  log.catch_up(position_, [this](Release release) {
    if (release.kind == Release::Kind::unmapped) watched_.remove(release.range);
  });
}

void WatchedMappings::follow_discards(const ReleaseLog& log) {
  log.catch_up(calm_position_, [this](Release release) {
    if (release.kind == Release::Kind::settled) {
      calm_.add(release.range);
    } else {
      calm_.remove(release.range);
    }
  });
  if (calm_.piece_count() > kMostCalmPieces) calm_.clear();
}

Range WatchedMappings::room_around(Range pages) {
  follow_discards(ReleaseLog::instance());
  const Range mappings = holding(pages);
  // The program is using these pages, so it has finished any discard of them.
  return mappings.empty() ? Range{} : calm_.add(pages).intersect(mappings);
}

bool WatchedMappings::still_refuses(Range pages) {
  const Range refused = refused_.piece_from(pages.begin);
  if (!refused.overlaps(pages)) return false;
  if (Clock::now() < next_check_of_refusals_) return true;
  if (maps_a_file(refused)) {
    next_check_of_refusals_ = Clock::now() + kBetweenChecksOfRefusals;
    return true;
  }
  refused_.remove(refused);
  return false;
}

Refusal WatchedMappings::watch(int descriptor, Range pages, std::size_t most_mappings) {
  if (watched_.piece_count() >= most_mappings) return Refusal::mapping_limit;

  for (Address next = pages.begin; next < pages.end; next = watched_.piece_at(next).end) {
    if (!watched_.piece_at(next).empty()) continue;
    if (static_data().pages.contains(next) && watch_static_data(descriptor, {next, pages.end}))
      continue;
    const Mapping mapping = MappingReader{}.from(next);
    if (!mapping.range.contains(next)) return Refusal::file_or_shared;
    if (!mapping.private_anonymous) {
      if (!mapping.range.overlaps(static_data().pages)) remember_refusal(mapping.range);
      return Refusal::file_or_shared;
    }
    const Refusal refusal = watch_mapping(descriptor, mapping.range, {next, pages.end});
    if (refusal != Refusal::none) return refusal;
  }
  return Refusal::none;
}

Refusal WatchedMappings::watch_mapping(int descriptor, Range mapping, Range pages) {
  follow_discards(ReleaseLog::instance());
  const Range wanted = without_heap_top(mapping, pages);
  const Probe before = userfault::probe(descriptor, {pages.begin, pages.begin + page_size()});
  if (before != Probe::watched && watched_.overlaps(wanted)) {
    // Replaced unseen. Once watched again, it would confirm the pins of its predecessor.
    ReleaseLog::instance().announce({wanted, Release::Kind::unmapped});
    follow(ReleaseLog::instance());
    follow_discards(ReleaseLog::instance());
  }
  if (const int error = userfault::watch(descriptor, wanted); error != 0) {
    return error == ENOMEM ? Refusal::mapping_limit : Refusal::taken;
  }

  // Another thread may have unmapped or replaced a part before the watch began. The mapping that
  // holds the caller's pages now is watched as a whole.
  const Mapping now = MappingReader{}.from(pages.begin);
  if (!now.range.contains(pages.begin) || !now.private_anonymous) return Refusal::file_or_shared;
  watched_.add_separately(now.range);
  if (before == Probe::unwatched) calm_.add(wanted.intersect(now.range));
  return Refusal::none;
}

bool WatchedMappings::watch_static_data(int descriptor, Range pages) {
  const Mapping mapping = MappingReader{}.from(pages.begin);
  Range safe = mapping.range.intersect(static_data().pages);
  // What the program has mapped over its own data is another file than its headers are in.
  if (safe != mapping.range || mapping.inode == 0 ||
      mapping.inode != MappingReader{}.from(getauxval(AT_PHDR)).inode) {
    return false;
  }
  // An older kernel cannot watch a file.
  if (userfault::watch(descriptor, safe) != 0) safe = static_data().last_page;
  if (!safe.contains(pages.begin)) return false;
  watched_.add_separately(safe);
  return true;
}

void WatchedMappings::remember_refusal(Range mapping) {
  if (refused_.piece_count() >= kMostRefusals) refused_.clear();
  refused_.add_separately(mapping);
}

bool WatchedMappings::confirm_by_mapping(int descriptor, Range pages) {
  for (Address next = pages.begin; next < pages.end;) {
    const Range recorded = watched_.piece_at(next);
    Range part = recorded.intersect({next, pages.end});
    if (part.empty()) return false;
    Probe probe =
        part == static_data().last_page ? Probe::watched : userfault::probe(descriptor, part);
    if (probe == Probe::unwatched) {
      // Split, as by mprotect, or replaced.
      const Mapping mapping = MappingReader{}.from(next);
      const bool plausible = mapping.private_anonymous && mapping.range.contains(next);
      if (plausible) probe = userfault::probe(descriptor, part = part.intersect(mapping.range));
      if (probe == Probe::watched) watched_.add_separately(mapping.range.intersect(recorded));
    }
    if (probe == Probe::unwatched) ReleaseLog::instance().announce({part, Release::Kind::unmapped});
    if (probe != Probe::watched) return false;
    next = part.end;
  }
  return true;
}

}  // namespace vgsafe::watch

#pragma once

#include <chrono>

#include "os/metadata_memory.h"
#include "os/range_set.h"
#include "os/release_log.h"
#include "watch/mappings.h"
#include "watch/watcher.h"

namespace vgsafe::watch {

// The record of what one userfaultfd watches. Not thread-safe.
class WatchedMappings {
 public:
  // Brings the record up to date. Call it before the others.
  void follow(const ReleaseLog& log);
  // The same for what only room_around() needs. If this falls behind, there is less room.
  void follow_discards(const ReleaseLog& log);

  // These two are empty if any of the pages is not watched.
  Range holding(Range pages) const noexcept { return watched_.pieces_holding(pages); }
  Range room_around(Range pages);
  // Whether the pages are in a file mapping that watch() has found before.
  bool still_refuses(Range pages);
  // Watches each whole mapping that holds some of `pages`: a part would be split off, and the
  // program's mremap would then fail.
  Refusal watch(int descriptor, Range pages, std::size_t most_mappings);
  // For pages in several mappings, or in one that was replaced unseen, which it announces.
  bool confirm_by_mapping(int descriptor, Range pages);

 private:
  using Clock = std::chrono::steady_clock;

  Refusal watch_mapping(int descriptor, Range mapping, Range pages);
  bool watch_static_data(int descriptor, Range pages);
  void remember_refusal(Range mapping);

  MetadataMemory memory_;
  ReleaseLog::Position position_;
  // One piece for each of the kernel's mappings.
  RangeSet watched_{memory_};
  // Where no discard can be under way. The kernel reports one before it drops the pages, so a pin
  // made just after the report could hold pages that are about to go.
  RangeSet calm_{memory_};
  ReleaseLog::Position calm_position_;
  // File mappings. Checking one again is quicker than searching the kernel's list.
  RangeSet refused_{memory_};
  Clock::time_point next_check_of_refusals_;
};

}  // namespace vgsafe::watch

#include "cache/widening.h"

#include <sys/mman.h>

#include <array>

namespace vgsafe {
namespace {

// Pinning an untouched page commits it, on this thread's NUMA node.
constexpr std::size_t kMostUntouched = 2 << 20;
// Joining regions pins them again, which pays only up to this multiple of what is new.
constexpr std::size_t kMostRepinning = 4;

enum class Direction { up, down };

// How much of `span` is in memory without a gap, from the end where `direction` enters it.
std::size_t resident_run(Range span, Direction direction) noexcept {
  std::array<unsigned char, 2048> resident;
  std::size_t run = 0;
  while (run < span.size()) {
    const std::size_t size = std::min(span.size() - run, resident.size() * page_size());
    const std::size_t count = size / page_size();
    const Address begin = direction == Direction::up ? span.begin + run : span.end - run - size;
    if (mincore(reinterpret_cast<void*>(begin), size, resident.data()) != 0) break;
    for (std::size_t step = 0; step < count; ++step, run += page_size()) {
      if ((resident[direction == Direction::up ? step : count - 1 - step] & 1) == 0) return run;
    }
  }
  return run;
}

std::size_t step_into(Range span, Direction direction, Range pages) noexcept {
  const std::size_t untouched = std::min({span.size(), pages.size(), kMostUntouched});
  return untouched == span.size() ? untouched : std::max(untouched, resident_run(span, direction));
}

}  // namespace

Range widen(Range pages, Range overlapped, Range room) noexcept {
  if (overlapped.contains(pages)) return overlapped;
  const Range known = overlapped.hull(pages);

  // Doubling keeps the registrations few, and the bytes pinned in all of them linear.
  Range ahead = pages;
  if (pages.end > overlapped.end) {
    const Range above{pages.end, pages.end + std::min(known.size(), room.end - pages.end)};
    ahead.end += step_into(above, Direction::up, pages);
  }
  if (pages.begin < overlapped.begin) {
    const Range below{pages.begin - std::min(known.size(), pages.begin - room.begin), pages.begin};
    ahead.begin -= step_into(below, Direction::down, pages);
  }

  const Range joined = known.hull(ahead);
  const std::size_t gain = std::max(joined.size() - overlapped.size(), pages.size());
  return joined.size() <= kMostRepinning * gain ? joined : ahead;
}

}  // namespace vgsafe

#include "os/owned_space.h"

#include <sys/mman.h>

#include "os/release_log.h"

namespace vgsafe::owned_space {

constinit std::atomic<Address> detail::begin{0};
constinit std::atomic<std::size_t> detail::size{0};

namespace {

constexpr std::size_t kBaseAlignment = std::size_t{32} << 20;

constinit std::atomic<Address> disturbed_begin{UINTPTR_MAX};
constinit std::atomic<Address> disturbed_end{0};

bool map_at(Range pages, int placement) noexcept {
  void* mapped = mmap(pages.data(), pages.size(), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | placement, -1, 0);
  // Valgrind and old kernels take MAP_FIXED_NOREPLACE for a mere hint.
  if (mapped != pages.data() && mapped != MAP_FAILED) munmap(mapped, pages.size());
  return mapped == pages.data();
}

Range append(Address at, std::size_t size) noexcept {
  const Range pages{at, at + size};
  if (pages.empty() || !map_at(pages, MAP_FIXED_NOREPLACE)) return {};
  if (detail::size.load() == 0) detail::begin.store(at);
  detail::size.fetch_add(size);
  return pages;
}

}  // namespace

Range grow(std::size_t size) noexcept {
  if (const Range owned = extent(); !owned.empty()) return append(owned.end, size);

  // The first stack marks the top of the address space. The kernel maps downward from the top, or
  // from a sixth of it if the stack is unlimited, or upward from a third: none of these passes
  // through 3/16. ThreadSanitizer forbids that address, and allows the second.
  const Address top = getauxval(AT_RANDOM);
  for (const Address base : {top / 16 * 3, top / 1024}) {
    const Range pages = append(align_up(base, kBaseAlignment), size);
    if (!pages.empty()) return pages;
  }
  return {};
}

bool discard(Range pages) noexcept {
  ReleaseLog& log = ReleaseLog::instance();
  log.announce({pages, Release::Kind::discarded});
  const bool done = madvise(pages.data(), pages.size(), MADV_DONTNEED) == 0;
  log.end();  // The watcher's own entry for this discard has to come first.
  log.announce({pages, Release::Kind::settled});
  return done;
}

bool disturbed(Range range) noexcept {
  return range.begin < disturbed_end.load() && disturbed_begin.load() < range.end;
}

bool map_afresh(Range pages) noexcept {
  ReleaseLog::instance().announce({pages, Release::Kind::unmapped});
  return map_at(pages, MAP_FIXED);
}

void note_unmapped(Range range) noexcept {
  const Range lost = range.intersect(extent());
  if (lost.empty()) return;
  disturbed_begin.store(std::min(disturbed_begin.load(), lost.begin));
  disturbed_end.store(std::max(disturbed_end.load(), lost.end));
}

}  // namespace vgsafe::owned_space

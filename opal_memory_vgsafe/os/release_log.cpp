#include "os/release_log.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "os/backoff.h"
#include "os/message.h"
#include "os/metadata_memory.h"

namespace vgsafe {

ReleaseLog& ReleaseLog::instance() noexcept {
  // Zeroed pages are an empty log, so it needs no constructor, here or in a child.
  static ReleaseLog* const log = [] {
    void* pages = map_pages(sizeof(ReleaseLog));
    if (pages == nullptr || madvise(pages, sizeof(ReleaseLog), MADV_WIPEONFORK) != 0) {
      say("cannot map the release log, which needs Linux 4.14: %s", std::strerror(errno));
      std::abort();
    }
    return static_cast<ReleaseLog*>(pages);
  }();
  return *log;
}

ReleaseLog::Position ReleaseLog::end() const noexcept {
  for (Backoff backoff;; backoff.pause()) {
    const Position position{stamp(), count_.load()};
    if ((position.stamp & kWriters) == 0 && stamp() == position.stamp) return position;
  }
}

void ReleaseLog::append(Release release) noexcept {
  Slot& slot = slots_[count_.fetch_add(1) % slots_.size()];
  slot.begin_and_kind.store((release.range.begin & ~kKindMask) | static_cast<Address>(release.kind),
                            std::memory_order_release);
  slot.end.store(release.range.end, std::memory_order_release);
}

}  // namespace vgsafe

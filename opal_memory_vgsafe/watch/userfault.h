// The userfaultfd calls that the watcher makes.
#pragma once

#include <linux/userfaultfd.h>
#include <sys/ioctl.h>

#include <cerrno>

#include "os/range.h"
#include "os/release_log.h"
#include "os/saved_errno.h"

namespace vgsafe::watch::userfault {

// A descriptor that reports releases and never a fault; or -1, with errno set.
int open() noexcept;

// Return 0 or an errno value.
[[nodiscard]] int watch(int descriptor, Range pages) noexcept;
int unwatch(int descriptor, Range pages) noexcept;

enum class Probe {
  watched,    // One watched mapping holds the pages, and no release is on its way to the log.
  changing,   // Some release has begun that the listener may not have read yet.
  unwatched,  // No single watched mapping holds the pages.
  lost,       // The program has closed the descriptor.
};

// Changes nothing in private memory. UFFDIO_CONTINUE never applies to anonymous memory, but before
// the kernel says so it checks for pending releases, and that the range is still watched. The
// second check finds what shmat(SHM_REMAP) replaced, which no event reports. Only a userfaultfd
// echoes its error in `mapped`, so another file that has taken the descriptor's number proves
// nothing.
[[gnu::always_inline]] inline Probe probe(int descriptor, Range pages) noexcept {
  const SavedErrno saved;
  uffdio_continue request{.range = {pages.begin, pages.size()}, .mode = 0, .mapped = 0};
  const bool changing = ioctl(descriptor, UFFDIO_CONTINUE, &request) != 0 && errno == EAGAIN;
  if (request.mapped == -EINVAL) return Probe::watched;
  if (changing) return Probe::changing;
  return request.mapped == -ENOENT ? Probe::unwatched : Probe::lost;
}

// Moves waiting events to the log, which lets the releasing threads go on.
void log_events(int descriptor, ReleaseLog& log) noexcept;

}  // namespace vgsafe::watch::userfault

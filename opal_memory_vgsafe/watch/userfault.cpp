#include "watch/userfault.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "os/owned_space.h"

namespace vgsafe::watch::userfault {
namespace {

// No minor fault is ever asked for. That feature marks Linux 5.14, the first in which two threads'
// pending releases cannot hide each other from probe().
constexpr std::uint64_t kFeatures = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE |
                                    UFFD_FEATURE_EVENT_REMAP | UFFD_FEATURE_PAGEFAULT_FLAG_WP |
                                    UFFD_FEATURE_MINOR_SHMEM;
// UFFD_FEATURE_WP_ASYNC, of Linux 6.7: the executable's data can be watched too.
constexpr std::uint64_t kAnyMapping = 1 << 15;

// The highest number in a descriptor table of the first size. A program that closes every
// descriptor gets the low numbers back first.
constexpr int kOutOfTheWay = 63;

int open_with(std::uint64_t features) noexcept {
  const int first =
      static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY));
  if (first < 0) return -1;
  uffdio_api api{.api = UFFD_API, .features = features, .ioctls = 0};
  const bool agreed = ioctl(first, UFFDIO_API, &api) == 0 && (api.features & features) == features;
  const int moved = agreed ? fcntl(first, F_DUPFD_CLOEXEC, kOutOfTheWay) : -1;
  const int error = agreed ? errno : ENOTSUP;
  close(first);
  errno = error;
  return moved;
}

void log_unmapped(ReleaseLog::Writer& writer, Range range) noexcept {
  owned_space::note_unmapped(range);
  writer.append({range, Release::Kind::unmapped});
}

}  // namespace

int open() noexcept {
  const int descriptor = open_with(kFeatures | kAnyMapping);
  return descriptor < 0 && errno == ENOTSUP ? open_with(kFeatures) : descriptor;
}

// Write-protect mode, with no page ever protected, brings the events and no fault.
int watch(int descriptor, Range pages) noexcept {
  uffdio_register request{
      .range = {pages.begin, pages.size()}, .mode = UFFDIO_REGISTER_MODE_WP, .ioctls = 0};
  return ioctl(descriptor, UFFDIO_REGISTER, &request) == 0 ? 0 : errno;
}

int unwatch(int descriptor, Range pages) noexcept {
  uffdio_range request{pages.begin, pages.size()};
  return ioctl(descriptor, UFFDIO_UNREGISTER, &request) == 0 ? 0 : errno;
}

void log_events(int descriptor, ReleaseLog& log) noexcept {
  std::array<uffd_msg, 16> events;
  ReleaseLog::Writer writer{log};
  const ssize_t size = read(descriptor, events.data(), sizeof events);
  for (ssize_t index = 0; index < size / static_cast<ssize_t>(sizeof(uffd_msg)); ++index) {
    const uffd_msg& event = events[static_cast<std::size_t>(index)];
    const Range removed{event.arg.remove.start, event.arg.remove.end};
    if (event.event == UFFD_EVENT_REMOVE) {
      writer.append({removed, Release::Kind::discarded});
    } else if (event.event == UFFD_EVENT_UNMAP) {
      log_unmapped(writer, removed);
    } else if (event.event == UFFD_EVENT_REMAP) {
      const Range target{event.arg.remap.to, event.arg.remap.to + event.arg.remap.len};
      log_unmapped(writer, {event.arg.remap.from, event.arg.remap.from + event.arg.remap.len});
      log_unmapped(writer, target);
      writer.append({target, Release::Kind::settled});
    }
  }
}

}  // namespace vgsafe::watch::userfault

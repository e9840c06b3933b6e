#include "watch/listener.h"

#include <linux/close_range.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "os/metadata_memory.h"
#include "os/service_thread.h"
#include "watch/mappings.h"
#include "watch/static_data.h"
#include "watch/userfault.h"

namespace vgsafe::watch {
namespace {

using userfault::Probe;

constexpr int kStarting = -1;

ino_t inode_of(int descriptor) noexcept {
  struct stat status {};
  return fstat(descriptor, &status) == 0 ? status.st_ino : 0;
}

// The last close of a userfaultfd silently ends its watches. In a table of its own, the program
// cannot close the thread's copy, and the thread keeps none of the program's files open.
int keep_only(int descriptor) noexcept {
  const bool done = syscall(SYS_close_range, descriptor + 1, ~0U, CLOSE_RANGE_UNSHARE) == 0 &&
                    syscall(SYS_close_range, 0, descriptor - 1, 0) == 0;
  return done ? 0 : errno;
}

Probe probe_when_quiet(int descriptor, Range pages, ReleaseLog& log) noexcept {
  for (;; sched_yield()) {
    const Probe probe = userfault::probe(descriptor, pages);
    if (probe != Probe::changing) return probe;
    userfault::log_events(descriptor, log);
  }
}

// Closing is not enough: a child made by a raw clone may hold the descriptor, and every release
// would then wait for a reader that has gone.
void unwatch_all(int descriptor, ReleaseLog& log) noexcept {
  // Watching again succeeds only where the watch is not another userfaultfd's.
  const auto unwatch_if_ours = [descriptor](Range pages) {
    if (userfault::watch(descriptor, pages) == 0) userfault::unwatch(descriptor, pages);
  };
  unwatch_if_ours(static_data().pages);
  MappingReader reader;
  Range last;
  for (Mapping mapping; !(mapping = reader.from(last.end)).range.empty(); last = mapping.range) {
    if (mapping.private_anonymous &&
        probe_when_quiet(descriptor, mapping.range, log) == Probe::watched) {
      unwatch_if_ours(mapping.range);
    }
  }
  probe_when_quiet(descriptor, {}, log);
}

}  // namespace

int Listener::start(Doorbell& on_release) noexcept {
  static_data();  // Its first call takes the loader's lock, which the thread must not.
  descriptor_ = userfault::open();
  if (descriptor_ < 0) return errno;
  inode_ = inode_of(descriptor_);
  on_release_ = &on_release;
  stopping_ = false;
  start_error_ = kStarting;

  const auto run = [](void* self) -> void* {
    static_cast<Listener*>(self)->listen();
    return nullptr;
  };
  wake_page_ = Range::of(map_pages(page_size()), page_size());
  int error = userfault::watch(descriptor_, wake_page_);
  if (error == 0) error = start_service_thread(thread_, run, this);
  if (error == 0) {
    start_error_.wait(kStarting);
    error = start_error_;
    if (error != 0) pthread_join(thread_, nullptr);
  }
  if (error != 0) {
    userfault::unwatch(descriptor_, wake_page_);
    close_descriptor();
    munmap(wake_page_.data(), wake_page_.size());
  }
  return error;
}

void Listener::stop() noexcept {
  close_descriptor();
  stopping_ = true;
  munmap(wake_page_.data(), wake_page_.size());
  pthread_join(thread_, nullptr);
}

void Listener::close_descriptor() noexcept {
  if (descriptor_is_ours()) close(descriptor_);
  descriptor_ = -1;
}

bool Listener::descriptor_is_ours() const noexcept {
  return descriptor() >= 0 && inode_of(descriptor()) == inode_;
}

void Listener::listen() noexcept {
  pthread_setname_np(pthread_self(), "vgsafe-watch");
  ReleaseLog& log = ReleaseLog::instance();
  pollfd events{.fd = descriptor_, .events = POLLIN, .revents = 0};
  const int error = keep_only(events.fd);
  start_error_ = error;
  start_error_.notify_one();
  if (error != 0) return;

  while (!stopping_) {
    poll(&events, 1, -1);
    userfault::log_events(events.fd, log);
    on_release_->ring();
  }
  unwatch_all(events.fd, log);
  syscall(SYS_close, events.fd);
}

}  // namespace vgsafe::watch

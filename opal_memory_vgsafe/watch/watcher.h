// Says which memory a pin may be kept on, and announces its release in the ReleaseLog.
//
// To keep a pin: note the log's position, call ensure_watched(), pin, and keep the pin unless the
// log shows a release of it since that position. To use it again: call confirm() if
// needs_confirming(), and only then check the log once more.
#pragma once

#include <span>

#include "os/doorbell.h"
#include "os/export.h"
#include "os/owned_space.h"
#include "os/range.h"
#include "os/settings.h"
#include "watch/listener.h"
#include "watch/static_data.h"
#include "watch/userfault.h"

namespace vgsafe::watch {

// The watcher runs while one of these exists. If it cannot, one message says why.
class VGSAFE_EXPORT Watching {
 public:
  Watching() noexcept;
  Watching(const Watching&) = delete;
  Watching& operator=(const Watching&) = delete;
  ~Watching();
};

enum class Refusal {
  none,
  file_or_shared,
  valgrind,
  no_watcher,
  forked,
  excluded,       // By the `watch` parameter.
  taken,          // The program has a userfaultfd of its own on it.
  mapping_limit,  // Watched mappings cannot merge, so their number is capped.
};

struct Coverage {
  Refusal refusal = Refusal::none;
  // With no refusal: the pages and others that are watched too, until the log shows a release.
  Range watched = {};
};

// Makes sure that every release of `pages` will be announced. No system call, if it already is.
[[nodiscard]] VGSAFE_EXPORT Coverage ensure_watched(Range pages) noexcept;

// Watched pages that are in use, and those around them that may be pinned ahead of their use.
VGSAFE_EXPORT Range room_around(Range pages) noexcept;

// Reads the log, so that the record of what is watched does not fall behind it and start anew.
void keep_up() noexcept;

// False for owned memory, whose addresses no other thread can be given.
inline bool needs_confirming(Range pages) noexcept {
  return !owned_space::extent().contains(pages) || owned_space::disturbed(pages);
}

namespace detail {
VGSAFE_EXPORT extern Listener listener;
VGSAFE_EXPORT bool confirm_further(Range pages, userfault::Probe first_answer) noexcept;
}  // namespace detail

// One ioctl, for watched pages. True if every release of them so far has reached the log, or an
// open writer of it.
// Inline, because the processor mispredicts each return that follows a system call.
[[nodiscard, gnu::always_inline]] inline bool confirm(Range pages) noexcept {
  if (const Range safe = static_data().last_page; safe.contains(pages.begin)) {
    pages.begin = safe.end;
    if (pages.empty()) return true;
  }
  const userfault::Probe answer = userfault::probe(detail::listener.descriptor(), pages);
  return answer == userfault::Probe::watched || detail::confirm_further(pages, answer);
}

// Why no memory at all is being watched, or `none`.
VGSAFE_EXPORT Refusal why_off() noexcept;

// Rung after the kernel has reported releases.
Doorbell& release_bell() noexcept;

VGSAFE_EXPORT std::span<Parameter* const> parameters() noexcept;

}  // namespace vgsafe::watch

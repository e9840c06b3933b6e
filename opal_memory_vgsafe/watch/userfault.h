// The userfaultfd calls that the watcher makes.
#pragma once

#include "os/range.h"
#include "os/release_log.h"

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
// Changes nothing in private memory.
Probe probe(int descriptor, Range pages) noexcept;

// Moves waiting events to the log, which lets the releasing threads go on.
void log_events(int descriptor, ReleaseLog& log) noexcept;

}  // namespace vgsafe::watch::userfault

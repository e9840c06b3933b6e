#pragma once

#include <span>

#include "os/counters.h"

namespace vgsafe::transports::accounts {

// The values of the counters ucx_cache and libfabric_cache.
enum class Protection : std::uint64_t { unused, watched, off, kernel };

void set_ucx(Protection protection) noexcept;
void set_libfabric(Protection protection) noexcept;
// A cache that vgsafe protects keeps nothing if the watcher cannot run.
void note_watcher(bool running) noexcept;

extern Counter releases;
extern Counter uncached;

std::span<Counter* const> all() noexcept;

}  // namespace vgsafe::transports::accounts

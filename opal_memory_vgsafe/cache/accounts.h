// The caches' counters and their common budget.
#pragma once

#include "os/counters.h"
#include "watch/watcher.h"

namespace vgsafe::accounts {

// These change under the CacheGroup's lock.
extern Counter misses;
extern Counter invalidations;
extern Counter evictions;
extern Counter pinned_bytes;
extern Counter regions;

extern Counter uncached_on_request;
extern Counter uncached_while_released;
Counter& uncached_for(watch::Refusal refusal) noexcept;

// Whether one more registration of `size` fits, now or after evicting everything.
bool budget_allows(std::size_t size) noexcept;
bool budget_could_allow(std::size_t size) noexcept;

// Says, once, which limit refused a registration of `size`.
void explain_limit(std::size_t size) noexcept;

}  // namespace vgsafe::accounts

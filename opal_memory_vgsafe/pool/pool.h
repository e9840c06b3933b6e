// The owned pool. Every call is thread-safe, and none calls malloc.
#pragma once

#include <cstddef>
#include <span>

#include "os/counters.h"
#include "os/export.h"
#include "os/settings.h"

namespace vgsafe::pool {

// Whole pages, aligned to `alignment` (a power of two) or more. Null if the pool cannot grow.
[[nodiscard]] VGSAFE_EXPORT void* allocate(std::size_t size, std::size_t alignment) noexcept;
// False, with nothing changed, if `block` is not a live result of allocate().
[[nodiscard]] VGSAFE_EXPORT bool deallocate(void* block) noexcept;

// Gives back to the system what has been free for long enough.
VGSAFE_EXPORT void release_idle() noexcept;

VGSAFE_EXPORT std::span<Parameter* const> parameters() noexcept;
VGSAFE_EXPORT std::span<Counter* const> counters() noexcept;

}  // namespace vgsafe::pool

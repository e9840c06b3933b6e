// The owned pool. Every call is thread-safe, and none calls malloc or changes errno.
#pragma once

#include <cstddef>
#include <span>

#include "os/counters.h"
#include "os/export.h"
#include "os/range.h"
#include "os/settings.h"

namespace vgsafe::pool {

// Whether a buffer for the program belongs in the pool and not with malloc: it fills a page, and
// no tool that checks the heap would lose sight of it.
VGSAFE_EXPORT bool suits(std::size_t size) noexcept;

// Whole pages, aligned to `alignment` (a power of two) or more. Null if the pool cannot grow.
[[nodiscard]] VGSAFE_EXPORT void* allocate(std::size_t size, std::size_t alignment) noexcept;
// Commits no page of a large block that was not in memory already.
[[nodiscard]] VGSAFE_EXPORT void* allocate_zeroed(std::size_t size) noexcept;
// False, with nothing changed, if `block` is not a live result of allocate().
[[nodiscard]] VGSAFE_EXPORT bool deallocate(void* block) noexcept;
// Aborts, naming the program's call that was given such a block.
[[noreturn]] VGSAFE_EXPORT void refuse(const char* call, const void* block) noexcept;
// 0 if `block` is not live.
VGSAFE_EXPORT std::size_t size_of(const void* block) noexcept;
// Copies a live block into a larger one and frees it. Null, with nothing changed, on failure.
[[nodiscard]] VGSAFE_EXPORT void* move(void* block, std::size_t size) noexcept;
// False, with nothing changed, if the block would have to move.
[[nodiscard]] VGSAFE_EXPORT bool resize(void* block, std::size_t size) noexcept;

// For an allocator of small blocks on top of the pool. It keeps the untouched pages that it
// reserves for good, and says how much of them it uses, so that the pool can make room.
[[nodiscard]] VGSAFE_EXPORT void* reserve(std::size_t size, std::size_t alignment) noexcept;
VGSAFE_EXPORT void commit(std::size_t size) noexcept;
// The pages then read as zeros, unless this returns false.
[[nodiscard]] VGSAFE_EXPORT bool decommit(Range pages) noexcept;

// How the pool asks that allocator for memory back. Both are called with no lock held, and never
// from reserve(), commit() or decommit().
struct Tenant {
  void (*release_idle)() noexcept;
  // The pool is about to commit more memory than it ever has.
  void (*release_unused)() noexcept;
};
// Also registers the pool's fork handlers, which have to precede the tenant's.
VGSAFE_EXPORT void admit(const Tenant& tenant) noexcept;
bool has_tenant() noexcept;

// Gives back to the system what has been free for long enough.
VGSAFE_EXPORT void release_idle() noexcept;
// Gives back all that is free. False if there was nothing.
VGSAFE_EXPORT bool release_all() noexcept;

VGSAFE_EXPORT std::span<Parameter* const> parameters() noexcept;
VGSAFE_EXPORT std::span<Counter* const> counters() noexcept;

}  // namespace vgsafe::pool

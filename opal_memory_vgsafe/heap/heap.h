// Sends each request to jemalloc, the pool or the next allocator, and each block back to its maker.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>

#pragma GCC visibility push(hidden)

namespace vgsafe::heap {

// Sizes below these go straight to jemalloc. They are 0 until the heap starts, and while it stands
// aside; the second is also 0 if the program has its own operator new or delete.
extern std::atomic<std::size_t> quick_malloc_limit;
extern std::atomic<std::size_t> quick_new_limit;

// jemalloc would align the smallest blocks to 8 bytes, and glibc does not.
inline std::size_t padded(std::size_t size) noexcept {
  return std::max(size, alignof(std::max_align_t));
}

// Starts the heap if need be. False if new blocks are to come from the next allocator.
bool serving() noexcept;
// The blocks that the heap has made can still be freed.
void stand_aside() noexcept;

// These behave as their namesakes in the C library do.
void* malloc(std::size_t size) noexcept;
void* calloc(std::size_t count, std::size_t size) noexcept;
void* realloc(void* block, std::size_t size) noexcept;
void free(void* block) noexcept;
std::size_t malloc_usable_size(void* block) noexcept;
int malloc_trim(std::size_t pad) noexcept;

// Null if the next allocator has to answer, as it does for every bad argument.
void* try_aligned(std::size_t alignment, std::size_t size) noexcept;

}  // namespace vgsafe::heap

#pragma GCC visibility pop

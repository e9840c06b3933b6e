// jemalloc, linked in under other names, with every arena on chunks of the owned pool.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>

#include "os/range.h"

#pragma GCC visibility push(hidden)

extern "C" {
void* jemalloc_malloc(std::size_t size) noexcept;
void* jemalloc_calloc(std::size_t count, std::size_t size) noexcept;
void* jemalloc_memalign(std::size_t alignment, std::size_t size) noexcept;
void* jemalloc_realloc(void* block, std::size_t size) noexcept;
void jemalloc_free(void* block) noexcept;
std::size_t jemalloc_malloc_usable_size(const void* block) noexcept;
}

namespace vgsafe::heap::small_blocks {

inline constexpr unsigned kGranuleBits = 21;
inline constexpr std::size_t kGranuleSlots = 1 << 16;
// Each slot has the number of one granule of jemalloc's that maps to it, or 0.
extern std::array<std::atomic<Address>, kGranuleSlots> granules;

// All of free()'s common case. True for null, and may miss a block in a heap above 128 GiB.
inline bool surely_contains(const void* block) noexcept {
  const Address granule = reinterpret_cast<Address>(block) >> kGranuleBits;
  return granules[granule % kGranuleSlots].load(std::memory_order_relaxed) == granule;
}
bool contains(const void* block) noexcept;

// Call once, before any allocation. False if jemalloc cannot start.
[[nodiscard]] bool start() noexcept;
void release_all() noexcept;

}  // namespace vgsafe::heap::small_blocks

#pragma GCC visibility pop

// Blocks of the pool, each begun a few cache lines into its first page. Arrays that all began on a
// page boundary would compete for one set of the processor's cache in a loop over many of them.
#pragma once

#include <cstddef>

#pragma GCC visibility push(hidden)

namespace vgsafe::heap::large_blocks {

// Null if the pool cannot grow.
void* allocate(std::size_t size, std::size_t alignment) noexcept;
void* allocate_zeroed(std::size_t size) noexcept;
void* reallocate(void* block, std::size_t size) noexcept;

// These abort if `block` is not live. `call` names the program's call in the message.
void deallocate(void* block) noexcept;
std::size_t size_of(const char* call, const void* block) noexcept;

}  // namespace vgsafe::heap::large_blocks

#pragma GCC visibility pop

#pragma once

#include <malloc.h>
#include <cstddef>
#include <cstdlib>

#pragma GCC visibility push(hidden)

namespace vgsafe::heap {

// What each call would have reached without this library.
struct NextAllocator {
  void* (*malloc)(std::size_t) noexcept;
  void* (*calloc)(std::size_t, std::size_t) noexcept;
  void* (*realloc)(void*, std::size_t) noexcept;
  void (*free)(void*) noexcept;
  void* (*memalign)(std::size_t, std::size_t) noexcept = nullptr;
  void* (*aligned_alloc)(std::size_t, std::size_t) noexcept = nullptr;
  int (*posix_memalign)(void**, std::size_t, std::size_t) noexcept = nullptr;
  std::size_t (*malloc_usable_size)(void*) noexcept = nullptr;
  int (*malloc_trim)(std::size_t) noexcept = nullptr;
  void* (*new_object)(std::size_t) = nullptr;
  void* (*new_array)(std::size_t) = nullptr;
  void (*delete_object)(void*) noexcept = nullptr;
  void (*delete_array)(void*) noexcept = nullptr;
  void (*delete_sized_object)(void*, std::size_t) noexcept = nullptr;
  void (*delete_sized_array)(void*, std::size_t) noexcept = nullptr;
  void* (*dlopen)(const char*, int) noexcept = nullptr;
};

// glibc's first four calls, until find_next_allocator().
extern NextAllocator next;

void find_next_allocator() noexcept;

// Whether an allocator or a tool other than glibc expects the program's blocks.
bool malloc_has_a_rival() noexcept;
// Whether the program has its own operator new or delete, which the other forms have to call.
bool operators_have_a_rival() noexcept;

}  // namespace vgsafe::heap

#pragma GCC visibility pop

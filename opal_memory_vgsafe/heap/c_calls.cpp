// The C library's allocation calls.
#include <dlfcn.h>
#include <malloc.h>

#include <cerrno>
#include <cstdlib>

#include "heap/heap.h"
#include "heap/other_allocators.h"
#include "heap/small_blocks.h"
#include "os/export.h"

namespace heap = vgsafe::heap;

extern "C" {

VGSAFE_EXPORT void* malloc(std::size_t size) noexcept {
  if (size < heap::quick_malloc_limit.load(std::memory_order_relaxed)) [[likely]] {
    return jemalloc_malloc(heap::padded(size));
  }
  return heap::malloc(size);
}

VGSAFE_EXPORT void free(void* block) noexcept {
  if (heap::small_blocks::surely_contains(block)) [[likely]] {
    return jemalloc_free(block);
  }
  heap::free(block);
}

VGSAFE_EXPORT void* calloc(std::size_t count, std::size_t size) noexcept {
  return heap::calloc(count, size);
}

VGSAFE_EXPORT void* realloc(void* block, std::size_t size) noexcept {
  return heap::realloc(block, size);
}

VGSAFE_EXPORT void* memalign(std::size_t alignment, std::size_t size) noexcept {
  void* block = heap::try_aligned(alignment, size);
  return block != nullptr ? block : heap::next.memalign(alignment, size);
}

VGSAFE_EXPORT void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  void* block = heap::try_aligned(alignment, size);
  return block != nullptr ? block : heap::next.aligned_alloc(alignment, size);
}

VGSAFE_EXPORT int posix_memalign(void** result, std::size_t alignment, std::size_t size) noexcept {
  void* block = heap::try_aligned(alignment >= sizeof(void*) ? alignment : 0, size);
  if (block == nullptr) return heap::next.posix_memalign(result, alignment, size);
  *result = block;
  return 0;
}

VGSAFE_EXPORT std::size_t malloc_usable_size(void* block) noexcept {
  return heap::malloc_usable_size(block);
}

VGSAFE_EXPORT int malloc_trim(std::size_t pad) noexcept { return heap::malloc_trim(pad); }

// An allocator ahead of this one may lack the next three, so they call whichever comes first.
VGSAFE_EXPORT void* reallocarray(void* block, std::size_t count, std::size_t size) noexcept {
  std::size_t total = 0;
  if (!__builtin_mul_overflow(count, size, &total)) return realloc(block, total);
  errno = ENOMEM;
  return nullptr;
}

VGSAFE_EXPORT void* valloc(std::size_t size) noexcept {
  return memalign(vgsafe::page_size(), size);
}

VGSAFE_EXPORT void* pvalloc(std::size_t size) noexcept {
  const std::size_t page = vgsafe::page_size();
  return memalign(page, std::max(size, vgsafe::align_up(size, page)));
}

// A library opened with RTLD_DEEPBIND hands what strdup and its callers give it to glibc's free,
// so from then on glibc has to make the blocks. dlopen finds its caller's search path by the return
// address, so this has to end in a jump, which POWER's calling convention does not allow.
#ifndef __powerpc__
VGSAFE_EXPORT void* dlopen(const char* file, int mode) noexcept {
  if (heap::serving() && (mode & RTLD_DEEPBIND) != 0) {
    heap::malloc_trim(0);
    heap::stand_aside();
  }
  return heap::next.dlopen(file, mode);
}
#endif
}

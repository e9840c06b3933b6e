// Short cuts for the common forms of operator new and delete. Every other form and case goes to the
// C++ library, which calls malloc and free, runs the new-handler and throws.
#include <new>

#include "heap/heap.h"
#include "heap/other_allocators.h"
#include "heap/small_blocks.h"
#include "os/export.h"

namespace {

using namespace vgsafe::heap;

template <auto form, typename... Arguments>
[[gnu::noinline]] auto pass_on(Arguments... arguments) {
  serving();
  return (next.*form)(arguments...);
}

template <auto form>
void* allocate(std::size_t size) {
  if (size < quick_new_limit.load(std::memory_order_relaxed)) [[likely]] {
    if (void* block = jemalloc_malloc(padded(size))) [[likely]] {
      return block;
    }
  }
  return pass_on<form>(size);
}

template <auto form, typename... Size>
void deallocate(void* block, Size... size) noexcept {
  if (small_blocks::surely_contains(block) && quick_new_limit.load(std::memory_order_relaxed) != 0)
      [[likely]] {
    return jemalloc_free(block);
  }
  pass_on<form>(block, size...);
}

}  // namespace

VGSAFE_EXPORT void* operator new(std::size_t size) {
  return allocate<&NextAllocator::new_object>(size);
}

VGSAFE_EXPORT void* operator new[](std::size_t size) {
  return allocate<&NextAllocator::new_array>(size);
}

VGSAFE_EXPORT void operator delete(void* block) noexcept {
  deallocate<&NextAllocator::delete_object>(block);
}

VGSAFE_EXPORT void operator delete[](void* block) noexcept {
  deallocate<&NextAllocator::delete_array>(block);
}

VGSAFE_EXPORT void operator delete(void* block, std::size_t size) noexcept {
  deallocate<&NextAllocator::delete_sized_object>(block, size);
}

VGSAFE_EXPORT void operator delete[](void* block, std::size_t size) noexcept {
  deallocate<&NextAllocator::delete_sized_array>(block, size);
}

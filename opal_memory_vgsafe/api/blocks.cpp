#include <vgsafe/vgsafe.h>

#include <malloc.h>

#include <bit>
#include <cerrno>
#include <cstdlib>

#include "os/owned_space.h"
#include "pool/pool.h"

using namespace vgsafe;

void* vgsafe_alloc(size_t size) { return vgsafe_aligned_alloc(1, size); }

void* vgsafe_aligned_alloc(size_t alignment, size_t size) {
  if (!std::has_single_bit(alignment)) {
    errno = EINVAL;
    return nullptr;
  }
  void* block = pool::suits(size) ? pool::allocate(size, alignment) : nullptr;
  if (block != nullptr) return block;
  // Tail calls, so that a heap profiler charges the block to the caller.
  if (alignment <= alignof(std::max_align_t)) return std::malloc(size);
  return memalign(alignment, size);
}

void vgsafe_free(void* block) {
  if (owned_space::contains(block)) {
    if (pool::deallocate(block)) return;
    // vgsafe's malloc knows its own small blocks, and refuses the rest in the same way.
    if (!pool::has_tenant()) pool::refuse("vgsafe_free", block);
  }
  std::free(block);
}

int vgsafe_owns(const void* address) { return owned_space::contains(address) ? 1 : 0; }

void vgsafe_trim(void) { pool::release_all(); }

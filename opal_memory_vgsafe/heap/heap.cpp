#include "heap/heap.h"

#include <unistd.h>

#include <bit>
#include <cstring>

#include "heap/large_blocks.h"
#include "heap/other_allocators.h"
#include "heap/small_blocks.h"
#include "os/owned_space.h"
#include "os/saved_errno.h"
#include "pool/pool.h"

namespace vgsafe::heap {

constinit std::atomic<std::size_t> quick_malloc_limit{0};
constinit std::atomic<std::size_t> quick_new_limit{0};

namespace {

// The end of jemalloc's own fast path.
constexpr std::size_t kLargestQuick = 4096;
// From these sizes a block comes from the pool. Other threads than the first keep more in their
// own arenas, so that a parallel loop's temporaries do not queue for the pool's lock.
constexpr std::size_t kLargeInFirstThread = 64 << 10;
constexpr std::size_t kLargeInOtherThreads = 1 << 20;
constexpr unsigned kCallsPerIdleCheck = 1 << 12;

enum class State { not_started, starting, serving, aside };
constinit std::atomic<State> state{State::not_started};

struct Thread {
  std::size_t large = 0;
  unsigned calls = 0;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local Thread thread;

// The first call precedes the second thread, since pthread_create allocates. Calls from within
// this one go to glibc.
[[gnu::noinline]] void start() noexcept {
  const SavedErrno saved;
  state = State::starting;
  find_next_allocator();
  if (malloc_has_a_rival() || !small_blocks::start()) return stand_aside();
  if (!operators_have_a_rival()) quick_new_limit = kLargestQuick + 1;
  quick_malloc_limit = kLargestQuick + 1;
  state = State::serving;
}

[[gnu::constructor]] void start_before_main() noexcept { serving(); }

[[gnu::noinline]] void tend_thread() noexcept {
  if (thread.large == 0) {
    thread.large = gettid() == getpid() ? kLargeInFirstThread : kLargeInOtherThreads;
  } else {
    // A program without a cache has no thread that would do this.
    pool::release_idle();
  }
}

bool is_large(std::size_t size) noexcept {
  if (thread.calls++ % kCallsPerIdleCheck == 0) [[unlikely]] {
    tend_thread();
  }
  return size >= thread.large;
}

void* copy_to_new_block(void* block, std::size_t old_size, std::size_t size) noexcept {
  void* moved = heap::malloc(size);
  if (moved == nullptr) return size <= old_size ? block : nullptr;
  std::memcpy(moved, block, std::min(size, old_size));
  heap::free(block);
  return moved;
}

}  // namespace

bool serving() noexcept {
  if (state.load(std::memory_order_acquire) == State::not_started) [[unlikely]] {
    start();
  }
  return state.load(std::memory_order_acquire) == State::serving;
}

void stand_aside() noexcept {
  state = State::aside;
  quick_malloc_limit = 0;
  quick_new_limit = 0;
}

// Each call of the next allocator is a tail call, so that a tool's stack begins at the caller.
void* malloc(std::size_t size) noexcept {
  if (serving()) {
    if (!is_large(size)) return jemalloc_malloc(padded(size));
    if (void* block = large_blocks::allocate(size, 1)) return block;
  }
  return next.malloc(size);
}

void* calloc(std::size_t count, std::size_t size) noexcept {
  std::size_t total = 0;
  if (serving() && !__builtin_mul_overflow(count, size, &total)) {
    if (!is_large(total)) return jemalloc_calloc(1, padded(total));
    if (void* block = large_blocks::allocate_zeroed(total)) return block;
  }
  return next.calloc(count, size);
}

void* try_aligned(std::size_t alignment, std::size_t size) noexcept {
  if (!serving() || !std::has_single_bit(alignment)) return nullptr;
  if (is_large(std::max(size, alignment))) return large_blocks::allocate(size, alignment);
  return jemalloc_memalign(padded(alignment), padded(size));
}

void free(void* block) noexcept {
  if (small_blocks::contains(block)) return jemalloc_free(block);
  if (!owned_space::contains(block)) {
    serving();
    return next.free(block);
  }
  large_blocks::deallocate(block);
  // A heap that has stood aside would neither reuse the block nor see it go idle.
  if (!serving()) pool::release_all();
}

void* realloc(void* block, std::size_t size) noexcept {
  if (block == nullptr) return serving() ? heap::malloc(size) : next.realloc(block, size);
  const bool small = small_blocks::contains(block);
  if (!small && !owned_space::contains(block)) {
    serving();
    return next.realloc(block, size);
  }
  if (size == 0) {
    heap::free(block);
    return nullptr;
  }
  if (!small) {
    void* resized =
        serving() && size >= kLargeInFirstThread ? large_blocks::reallocate(block, size) : nullptr;
    if (resized != nullptr) return resized;
    return copy_to_new_block(block, large_blocks::size_of("realloc", block), size);
  }
  if (serving() && !is_large(size)) return jemalloc_realloc(block, padded(size));
  return copy_to_new_block(block, jemalloc_malloc_usable_size(block), size);
}

std::size_t malloc_usable_size(void* block) noexcept {
  if (block == nullptr) return 0;
  if (small_blocks::contains(block)) return jemalloc_malloc_usable_size(block);
  if (owned_space::contains(block)) return large_blocks::size_of("malloc_usable_size", block);
  serving();
  return next.malloc_usable_size(block);
}

int malloc_trim(std::size_t pad) noexcept {
  if (serving()) small_blocks::release_all();
  const bool released = !owned_space::extent().empty() && pool::release_all();
  return next.malloc_trim(pad) | static_cast<int>(released);
}

}  // namespace vgsafe::heap

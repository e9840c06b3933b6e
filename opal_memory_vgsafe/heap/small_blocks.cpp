#include "heap/small_blocks.h"

#include <jemalloc/jemalloc.h>

#include <mutex>
#include <new>

#include "os/immortal.h"
#include "os/metadata_memory.h"
#include "os/saved_errno.h"
#include "pool/pool.h"

#define VGSAFE_QUOTE(text) #text
#define VGSAFE_ARENAS(index, action) "arena." VGSAFE_QUOTE(index) "." action

extern "C" [[gnu::visibility("hidden")]] int jemalloc_mallctl(const char* name, void* old_value,
                                                              std::size_t* old_size,
                                                              void* new_value,
                                                              std::size_t new_size) noexcept;
// An option that jemalloc 5.3 documents, but does not read from its configuration.
extern "C" [[gnu::visibility("hidden")]] bool je_opt_cache_oblivious;

namespace vgsafe::heap::small_blocks {

constinit std::array<std::atomic<Address>, kGranuleSlots> granules{};

namespace {

constexpr std::size_t kGranule = std::size_t{1} << kGranuleBits;

// jemalloc keeps its chunks for good, and each is larger than its arena's last, so they are few.
struct Chunk {
  Range pages;
  const Chunk* next;
};
constinit std::atomic<const Chunk*> chunks{nullptr};

struct ChunkRecords {
  // Taken only inside jemalloc's locks, which its fork handlers hold.
  std::mutex mutex;
  Slab slots{sizeof(Chunk)};
};

bool record(Range pages) noexcept {
  ChunkRecords& records = immortal<ChunkRecords>();
  const std::lock_guard lock{records.mutex};
  void* slot = records.slots.take();
  if (slot == nullptr) return false;
  chunks = new (slot) Chunk{pages, chunks};
  for (Address granule = pages.begin / kGranule; granule != pages.end / kGranule; ++granule) {
    granules[granule % kGranuleSlots].store(granule, std::memory_order_relaxed);
  }
  return true;
}

// If something lies in the way of the owned space, malloc goes on with ordinary pages.
void* reserve(std::size_t size, std::size_t alignment) noexcept {
  if (void* owned = pool::reserve(size, alignment)) return owned;
  const auto mapped = reinterpret_cast<Address>(map_pages(size + alignment));
  return reinterpret_cast<void*>(align_up(mapped, alignment));
}

void* allocate_chunk(extent_hooks_t* /*hooks*/, void* wanted_at, std::size_t size,
                     std::size_t alignment, bool* zeroed, bool* committed,
                     unsigned /*arena*/) noexcept {
  const SavedErrno saved;
  const std::size_t granular = align_up(size, kGranule);
  void* chunk = wanted_at == nullptr ? reserve(granular, std::max(alignment, kGranule)) : nullptr;
  if (chunk == nullptr || !record(Range::of(chunk, granular))) return nullptr;
  if (*committed) pool::commit(size);
  *zeroed = true;
  return chunk;
}

void command(const char* name) noexcept {
  const SavedErrno saved;
  jemalloc_mallctl(name, nullptr, nullptr, nullptr, 0);
}

constexpr pool::Tenant kTenant{
    .release_idle = []() noexcept { command(VGSAFE_ARENAS(MALLCTL_ARENAS_ALL, "decay")); },
    .release_unused = []() noexcept { command(VGSAFE_ARENAS(MALLCTL_ARENAS_ALL, "purge")); },
};

}  // namespace

// jemalloc makes every arena with these, from its first allocation on: see local.mk. Hooks that
// are set later miss the first chunk, and arenas of our own would cost a check of the thread in
// each malloc. A hook returns false for success.
extern "C" constinit const extent_hooks_t vgsafe_extent_hooks{
    .alloc = allocate_chunk,
    .dalloc = nullptr,
    .destroy = nullptr,
    .commit =
        [](extent_hooks_t*, void*, std::size_t, std::size_t, std::size_t length, unsigned) {
          pool::commit(length);
          return false;
        },
    .decommit =
        [](extent_hooks_t*, void* extent, std::size_t, std::size_t offset, std::size_t length,
           unsigned) {
          return !pool::decommit(Range::of(static_cast<char*>(extent) + offset, length));
        },
    .purge_lazy = nullptr,
    .purge_forced = nullptr,
    .split = [](extent_hooks_t*, void*, std::size_t, std::size_t, std::size_t, bool,
                unsigned) { return false; },
    .merge = [](extent_hooks_t*, void*, std::size_t, void*, std::size_t, bool,
                unsigned) { return false; },
};

bool contains(const void* block) noexcept {
  if (surely_contains(block)) return true;
  const auto address = reinterpret_cast<Address>(block);
  if (granules[address / kGranule % kGranuleSlots].load(std::memory_order_relaxed) == 0) {
    return false;
  }
  for (const Chunk* chunk = chunks; chunk != nullptr; chunk = chunk->next) {
    if (chunk->pages.contains(address)) return true;
  }
  return false;
}

bool start() noexcept {
  pool::admit(kTenant);
  // It would add a page to each block from 16 KiB on: a quarter, at worst.
  je_opt_cache_oblivious = false;
  extent_hooks_t* in_use = nullptr;
  std::size_t size = sizeof(extent_hooks_t*);
  jemalloc_mallctl("arena.0.extent_hooks", static_cast<void*>(&in_use), &size, nullptr, 0);
  return in_use == &vgsafe_extent_hooks;
}

void release_all() noexcept {
  command("thread.tcache.flush");
  kTenant.release_unused();
}

}  // namespace vgsafe::heap::small_blocks

extern "C" {
// Overrides MALLOC_CONF: all pages come through the hooks, and no thread is started.
constinit const char* jemalloc_malloc_conf_2_conf_harder =
    "retain:true,hpa:false,background_thread:false,oversize_threshold:0,san_guard_small:0,san_"
    "guard_large:0";
}

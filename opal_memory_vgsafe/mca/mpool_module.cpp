#include "mca/mpool_module.h"

#include <bit>
#include <climits>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <optional>
#include <set>

#include "cache/housekeeper.h"
#include "mca/compat.h"
#include "os/immortal.h"
#include "os/message.h"
#include "os/owned_space.h"
#include "pool/pool.h"

namespace vgsafe::mca::mpool {
namespace {

using Module = mca_mpool_base_module_t;

constexpr int kAboveDefault = 60;
// Given null, MPI_Alloc_mem goes to malloc itself, which aligns this much.
constexpr std::size_t kPlainAlignment = alignof(std::max_align_t);

void* allocate(Module* module, std::size_t size, std::size_t alignment,
               std::uint32_t flags) noexcept;
void deallocate(Module* module, void* block) noexcept;
void* block_at(Module* module, std::size_t address, std::size_t alignment,
               std::uint32_t flags) noexcept;
void refuse_second_free(Module* module, void* block) noexcept;

constinit Module live_blocks{.mpool_alloc = allocate, .mpool_free = deallocate};
constinit Module freed_blocks{.mpool_alloc = block_at, .mpool_free = refuse_second_free};

constinit std::atomic<bool> marking{true};
constinit std::atomic<bool> keeping_house{false};

std::optional<Housekeeping>& housekeeping() noexcept {
  return immortal<std::optional<Housekeeping>>();
}

// MPI_Free_mem hands a pointer that Open MPI's tree lacks to free(), which would take the bytes
// before a pool block for a header of its own. So a freed block keeps an entry in that tree. The
// tree is not offered to plugins: the entry is made by "allocating" the block from freed_blocks,
// with its address for a size, and removed by freeing it.
constexpr char kFreedHint[] = "";
constinit std::mutex marked_mutex;

std::set<void*>& marked() noexcept { return immortal<std::set<void*>>(); }

void* block_at(Module* /*module*/, std::size_t address, std::size_t /*alignment*/,
               std::uint32_t /*flags*/) noexcept {
  return reinterpret_cast<void*>(address);
}

void enter_in_tree(void* block) noexcept {
  mca_mpool_base_alloc(reinterpret_cast<std::size_t>(block), nullptr, kFreedHint);
}

void mark_freed(void* block) noexcept {
  if (!marking) return;
  if (const std::lock_guard lock{marked_mutex}; !marked().insert(block).second) return;
  enter_in_tree(block);
}

void unmark(void* block) noexcept {
  if (const std::lock_guard lock{marked_mutex}; marked().erase(block) == 0) return;
  mca_mpool_base_free(block);
}

void refuse_second_free(Module* /*module*/, void* block) noexcept {
  if (const std::lock_guard lock{marked_mutex}; !marked().contains(block)) return;
  say("MPI_Free_mem(%p) is ignored: that block is already free", block);
  enter_in_tree(block);
}

bool malloc_is_owned() noexcept {
  static const bool owned = owned_space::contains(std::make_unique<char>().get());
  return owned;
}

void* allocate(Module* /*module*/, std::size_t size, std::size_t alignment,
               std::uint32_t /*flags*/) noexcept {
  alignment = std::max({alignment, compat::unpassed_alignment_hint(), kPlainAlignment});
  if (!std::has_single_bit(alignment)) return nullptr;
  void* block = pool::suits(size) ? pool::allocate(size, alignment) : nullptr;
  if (block == nullptr) {
    // vgsafe's malloc may return an address that is marked as freed.
    if (alignment == kPlainAlignment && !(keeping_house && malloc_is_owned())) return nullptr;
    if (posix_memalign(&block, alignment, size) != 0) return nullptr;
  } else if (!keeping_house && !keeping_house.exchange(true)) {
    housekeeping().emplace();
  }
  if (owned_space::contains(block)) unmark(block);
  return block;
}

void deallocate(Module* /*module*/, void* block) noexcept {
  if (owned_space::contains(block)) {
    mark_freed(block);  // First, since another thread may be given the block at once.
    if (pool::deallocate(block)) return;
    unmark(block);  // It is from vgsafe's malloc.
  }
  std::free(block);
}

}  // namespace

int query(const char* hints, int* priority, Module** module) noexcept {
  *priority = hints == kFreedHint ? INT_MAX : kAboveDefault;
  *module = hints == kFreedHint ? &freed_blocks : &live_blocks;
  return OPAL_SUCCESS;
}

// Or else mpi_show_mpi_alloc_mem_leaks would list them.
void forget_freed_blocks() noexcept {
  marking = false;
  std::set<void*> blocks;
  {
    const std::lock_guard lock{marked_mutex};
    blocks.swap(marked());
  }
  for (void* block : blocks) mca_mpool_base_free(block);
}

void close() noexcept {
  housekeeping().reset();
  if (keeping_house) pool::release_all();
  keeping_house = false;
  marking = true;
}

}  // namespace vgsafe::mca::mpool

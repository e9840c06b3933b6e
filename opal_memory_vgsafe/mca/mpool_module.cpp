#include "mca/mpool_module.h"

#include <cstdlib>
#include <optional>
#include <vector>

#include "opal/class/opal_rb_tree.h"
#include "opal/mca/mpool/base/mpool_base_tree.h"

#include "cache/housekeeper.h"
#include "mca/alignment_hint.h"
#include "os/immortal.h"
#include "os/message.h"
#include "os/owned_space.h"
#include "os/under_valgrind.h"
#include "pool/pool.h"

extern "C" VGSAFE_EXPORT opal_rb_tree_t mca_mpool_base_tree;
// Defined by every sanitizer that has an allocator.
extern "C" [[gnu::weak]] VGSAFE_EXPORT int __sanitizer_get_ownership(const volatile void*);

namespace vgsafe::mca::mpool {
namespace {

using Module = mca_mpool_base_module_t;

constexpr int kAboveDefault = 60;
// What MPI_Alloc_mem asks for when it has no hint. Given null, it goes to malloc itself.
constexpr std::size_t kPlainAlignment = sizeof(void*);

void* allocate(Module* module, std::size_t size, std::size_t alignment,
               std::uint32_t flags) noexcept;
void deallocate(Module* module, void* block) noexcept;
void refuse_second_free(Module* module, void* block) noexcept;

constinit Module live_blocks{.mpool_alloc = allocate, .mpool_free = deallocate};
constinit Module freed_blocks{.mpool_free = refuse_second_free};

constinit std::atomic<bool> marking{true};
constinit std::atomic<bool> keeping_house{false};

std::optional<Housekeeping>& housekeeping() noexcept {
  return immortal<std::optional<Housekeeping>>();
}

// MPI_Free_mem hands a pointer that Open MPI's tree lacks to free(), which would take the bytes
// before a pool block for a header of its own. So a freed block keeps an entry in that tree.
void mark_freed(void* block) noexcept {
  mca_mpool_base_tree_item_t* item = marking ? mca_mpool_base_tree_item_get() : nullptr;
  if (item == nullptr) return;
  item->key = block;
  item->mpool = &freed_blocks;
  mca_mpool_base_tree_insert(item);
}

void unmark(void* block) noexcept {
  if (mca_mpool_base_tree_item_t* item = mca_mpool_base_tree_find(block)) {
    mca_mpool_base_tree_delete(item);
    mca_mpool_base_tree_item_put(item);
  }
}

void refuse_second_free(Module* /*module*/, void* block) noexcept {
  say("MPI_Free_mem(%p) is ignored: that block is already free", block);
  mark_freed(block);
}

// A tool that checks the heap sees only what comes from malloc.
bool heap_is_checked() noexcept {
  static const bool checked = under_valgrind() || __sanitizer_get_ownership != nullptr;
  return checked;
}

void* allocate(Module* /*module*/, std::size_t size, std::size_t alignment,
               std::uint32_t /*flags*/) noexcept {
  alignment = std::max({alignment, unpassed_alignment_hint(), kPlainAlignment});
  void* block = size < page_size() || heap_is_checked() ? nullptr : pool::allocate(size, alignment);
  if (block != nullptr) {
    if (!keeping_house && !keeping_house.exchange(true)) housekeeping().emplace();
    unmark(block);
    return block;
  }
  if (alignment == kPlainAlignment) return nullptr;
  return posix_memalign(&block, alignment, size) == 0 ? block : nullptr;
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

int query(const char* /*hints*/, int* priority, Module** module) noexcept {
  *priority = kAboveDefault;
  *module = &live_blocks;
  return OPAL_SUCCESS;
}

// Or else mpi_show_mpi_alloc_mem_leaks would list them.
void forget_freed_blocks() noexcept {
  marking = false;
  if (!keeping_house) return;
  static std::vector<void*>* marked = nullptr;
  std::vector<void*> blocks;
  marked = &blocks;
  opal_rb_tree_traverse(
      &mca_mpool_base_tree,
      [](void* item) -> int {
        return static_cast<mca_mpool_base_tree_item_t*>(item)->mpool == &freed_blocks;
      },
      [](void* block, void* /*item*/) { marked->push_back(block); });
  for (void* block : blocks) unmark(block);
}

void close() noexcept {
  housekeeping().reset();
  if (keeping_house) pool::release_all();
  keeping_house = false;
  marking = true;
}

}  // namespace vgsafe::mca::mpool

#include <malloc.h>
#include <pthread.h>

#include <bit>
#include <cstdlib>
#include <map>
#include <unordered_map>

#include "mpicheck/checker.h"
#include "mpicheck/handlers.h"
#include "mpicheck/memory_state.h"
#include "mpicheck/named_frames.h"
#include "os/immortal.h"
#include "valgrind/heap_blocks.h"

namespace vgsafe::mpicheck {

namespace {

constexpr std::size_t kWindowRedzone = 64;
// Valgrind's allocator ends the program beyond this.
constexpr std::size_t kMostAlignment = std::size_t{16} << 20;

// By the complement of the address, which the leak check does not take for a pointer.
using Alignments = std::unordered_map<Address, std::size_t>;

std::size_t alignment_hint(MPI_Info info) {
  if (info == MPI_INFO_NULL) return 0;
  std::array<char, 32> text{};
  int found = 0;
  PMPI_Info_get(info, "mpi_minimum_memory_alignment", text.size() - 1, text.data(), &found);
  const std::size_t alignment = std::strtoul(text.data(), nullptr, 10);
  return std::has_single_bit(alignment) && alignment > alignof(std::max_align_t) ? alignment : 0;
}

// A thread's running MPI_Win_allocate.
struct NewWindow {
  std::size_t size = 0;
  // Where the library is going to put the address.
  void** base = nullptr;
  bool padded = false;
  bool poisoned = false;

  void poison(void* start) {
    const Range all = Range::of(start, size + kWindowRedzone);
    native::poison({&all, 1});
    poisoned = true;
  }
};
using NewWindows = std::map<pthread_t, NewWindow>;

NewWindow* new_window() {
  const auto entry = immortal<NewWindows>().find(pthread_self());
  return entry == immortal<NewWindows>().end() ? nullptr : &entry->second;
}

// A peer may write as soon as it leaves MPI_Win_allocate, which it cannot before it has this
// rank's last message. Peers need not run under Valgrind, so there can be no barrier of vgsafe's.
void poison_before_send() {
  const Locked lock;
  NewWindow* window = new_window();
  if (window == nullptr || window->poisoned || window->base == nullptr) return;
  if (*window->base != nullptr) window->poison(*window->base);
}

// True if the library is to allocate a redzone too.
bool start_padding(void** base) {
  const Locked lock;
  NewWindow* window = new_window();
  if (window == nullptr || window->padded) return false;
  *base = nullptr;
  window->base = base;
  return window->padded = true;
}

void adopt_block(Call& call, Window& window, Range block) {
  window.block = block;
  checker->reports.defer(call, named_frames.record_window).range = block;
}

bool checks_window_memory() { return checker->reports.is_chosen(Check::window_memory); }

}  // namespace

// Below the place where Open MPI records the size that the user asked for.
VGSAFE_MPI_WRAPPER(ompi_osc_base_select)
(Word window, void** base, std::size_t size, Word a, Word b, Word c, Word d, Word e) {
  VGSAFE_FIND_ORIGINAL;
  if (start_padding(base)) size += kWindowRedzone;
  int result = 0;
  CALL_FN_W_8W(result, original, window, base, size, a, b, c, d, e);
  return result;
}

// libopen-pal.so*
extern "C" VGSAFE_EXPORT void* I_WRAP_SONAME_FNNAME_ZU(
    libopenZhpalZdsoZa, mca_rcache_base_module_create)(Word name, Word data, Word resources) {
  VGSAFE_FIND_ORIGINAL;
  void* cache = nullptr;
  CALL_FN_W_WWW(cache, original, name, data, resources);
  if (cache != nullptr && checker != nullptr) checker->host.cache_created(cache);
  return cache;
}

// UCX takes its receive buffers from malloc where it can have huge pages, and a card fills them
// unseen. `result` is a uct_allocated_memory_t, which begins with the address and the length.
VGSAFE_WRAPPER(libuctZdsoZa, uct_iface_mem_alloc)
(Word iface, Word size, Word flags, Word name, Word* result) {
  VGSAFE_FIND_ORIGINAL;
  Word status = 0;
  CALL_FN_W_5W(status, original, iface, size, flags, name, result);
  if (static_cast<std::int8_t>(status) == 0)
    valgrind::make_defined(from_word<void*>(result[0]), result[1]);
  return static_cast<int>(status);
}

void AllocatesMemory::before(Call& call) {
  const auto size = call.get<MPI_Aint>(0);
  auto* info = call.get<MPI_Info>(1);
  auto* result = call.get<void**>(2);
  if (!checker->memcheck || size <= 0 || info == nullptr || result == nullptr) return;
  const std::size_t alignment = alignment_hint(info);
  const Locked lock;
  if (!checker->sites.locate(call) || alignment > kMostAlignment) return;
  void* block = checker->reports.is_chosen(Check::alloc_mismatch)
                    ? named_frames.allocate_block(size, alignment)
                    : memalign(std::max(alignment, alignof(std::max_align_t)), size);
  if (block == nullptr) return;  // The library fails too, and calls the error handler.
  immortal<Alignments>()[~key_of(block)] = alignment;
  *result = block;
  call.answer(MPI_SUCCESS);
}

void FreesMemory::before(Call& call) {
  void* block = call.get<void*>(0);
  if (!checker->memcheck || block == nullptr) return;
  const Locked lock;
  const auto ours = immortal<Alignments>().extract(~key_of(block));
  if (!ours && !checker->sites.locate(call)) return;
  if (checker->reports.is_chosen(Check::alloc_mismatch)) {
    named_frames.release_block(block, ours ? ours.mapped() : 0);
  } else {
    std::free(block);
  }
  call.answer(MPI_SUCCESS);
}

void ExposesMemory::before(Call& call) {
  const auto size = call.get<MPI_Aint>(static_cast<Index>(address + 1));
  if (!checker->memcheck || size <= 0) return;
  memory = new Exposed{Range::of(call.get<void*>(address), size)};
  if (checks_window_memory()) {
    memory->poison_undefined_bytes();
  } else {
    VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(memory->range.begin, memory->range.size());
  }
}

void ExposesMemory::after(Call& call) {
  const Signature& signature = call.signature;
  if (signature.handle != kAbsent) Makes::after(call);
  if (memory != nullptr && call.result == MPI_SUCCESS) {
    const Locked lock;
    auto* window = signature.handle != kAbsent ? *call.get<MPI_Win*>(signature.handle)
                                               : call.get<MPI_Win>(signature.window);
    checker->windows[window].exposed.push_back(std::move(*memory));
  }
  delete memory;
}

void DetachesMemory::after(Call& call) {
  if (call.result != MPI_SUCCESS) return;
  const Locked lock;
  checker->sites.locate(call);
  checker->windows.notice_writes(call);
  std::erase_if(checker->windows[call.get<MPI_Win>(0)].exposed,
                [&](const Exposed& memory) { return memory.range.begin == call.get<Address>(1); });
}

void AllocatesWindow::before(Call& call) {
  if (call.get<MPI_Aint>(0) <= 0 || !checks_window_memory()) return;
  const Locked lock;
  immortal<NewWindows>()[pthread_self()] = {.size = call.get<std::size_t>(0)};
  checker->host.listen_to_sends(poison_before_send);
}

void AllocatesWindow::after(Call& call) {
  Makes::after(call);
  const Locked lock;
  auto entry = immortal<NewWindows>().extract(pthread_self());
  if (immortal<NewWindows>().empty()) checker->host.listen_to_sends(nullptr);
  if (call.result != MPI_SUCCESS || !checker->memcheck || call.get<MPI_Aint>(0) == 0) return;

  const Range block = Range::of(*call.get<void**>(4), call.get<std::size_t>(0));
  Window& window = checker->windows[*call.get<MPI_Win*>(5)];
  Exposed& memory = window.exposed.emplace_back(Exposed{block});
  VALGRIND_MAKE_MEM_DEFINED(block.begin, block.size());
  if (!entry) return;
  adopt_block(call, window, block);
  NewWindow& made = entry.mapped();
  if (!made.padded) return;
  int ranks = 0;
  PMPI_Comm_size(call.get<MPI_Comm>(3), &ranks);
  if (ranks == 1) made.poison(block.data());
  const Range redzone{block.end, block.end + kWindowRedzone};
  VALGRIND_MAKE_MEM_NOACCESS(redzone.begin, redzone.size());
  if (!made.poisoned) return;
  window.redzone = redzone;
  memory.unwritten = {block};
  checker->reports.defer(call, named_frames.mark_undefined).range = block;
}

// Peers write it with plain stores at any time, and each rank's part borders on the next.
void AllocatesSharedWindow::after(Call& call) {
  Makes::after(call);
  if (call.result != MPI_SUCCESS || !checker->memcheck) return;
  auto* handle = *call.get<MPI_Win*>(5);
  int ranks = 0;
  PMPI_Comm_size(call.get<MPI_Comm>(3), &ranks);
  Range all;
  for (int rank = 0; rank < ranks; ++rank) {
    MPI_Aint size = 0;
    int unit = 0;
    void* base = nullptr;
    PMPI_Win_shared_query(handle, rank, &size, &unit, &base);
    all = all.hull(Range::of(base, size));
  }
  const Locked lock;
  Window& window = checker->windows[handle];
  window.exposed.push_back({all});
  const auto size = call.get<std::size_t>(0);
  if (size != 0 && checks_window_memory()) {
    adopt_block(call, window, Range::of(*call.get<void**>(4), size));
  }
}

void FreesWindow::before(Call& call) {
  const auto* given = call.get<MPI_Win*>(0);
  if (given == nullptr) return;
  const Locked lock;
  checker->sites.locate(call);
  window = checker->windows.retire(call, *given).release();
  checker->handles.remove(key_of(*given));
}

// The last writes of peers arrive while the window is freed.
void FreesWindow::after(Call& call) const {
  if (window == nullptr) return;
  const Locked lock;
  for (Exposed& memory : window->exposed) memory.define_overwritten_bytes();
  checker->windows.quarantine(window->block);
  delete window;
  checker->synchronised(call);
}

namespace {
constinit thread_local bool flushing_unnoticed = false;
}

void EndsEpoch::flush_unnoticed(int rank, MPI_Win window) {
  flushing_unnoticed = true;
  PMPI_Win_flush_local(rank, window);
  flushing_unnoticed = false;
}

void EndsEpoch::after(Call& call) const {
  if (call.result != MPI_SUCCESS || flushing_unnoticed) return;
  const Locked lock;
  checker->sites.locate(call);
  checker->windows.complete(call, call.get<MPI_Win>(call.signature.window),
                            rank == kAbsent ? Windows::kAllRanks : call.get<int>(rank));
  checker->synchronised(call);
}

}  // namespace vgsafe::mpicheck

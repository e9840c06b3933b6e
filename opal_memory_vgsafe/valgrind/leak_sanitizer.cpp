// The sanitizer reads no suppressions from a plugin, so a malloc hook judges each block by the same
// rule as Memcheck's suppressions: it belongs to the nearest caller that is not a mere helper.
#include "valgrind/leak_sanitizer.h"

#include <dlfcn.h>
#include <link.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <vector>

#include "os/immortal.h"
#include "os/range.h"
#include "valgrind/libraries.h"

extern "C" {
[[gnu::weak]] void __lsan_ignore_object(const void* block);
[[gnu::weak]] std::size_t __asan_get_alloc_stack(void* block, void** trace, std::size_t size,
                                                 int* thread);
[[gnu::weak]] int __sanitizer_install_malloc_and_free_hooks(void (*allocated)(const volatile void*,
                                                                              std::size_t),
                                                            void (*freed)(const volatile void*));
}

namespace vgsafe::valgrind {
namespace {

// The sanitizer records the address of a call, and the unwinder the one after it.
constexpr Address kLongestCall = 8;

struct Judge {
  // What was loaded before MPI started. Later objects may be anybody's, and decide nothing.
  std::vector<Range> user_code;
  Address alloc_mem = 0;
  // Code address times 8, plus its Owner: dladdr is too slow for every malloc.
  std::array<std::atomic<Address>, 4096> owners{};

  bool is_users(Address code) const {
    return std::any_of(user_code.begin(), user_code.end(),
                       [code](Range range) { return range.contains(code); });
  }

  Owner owner(Address code) {
    if (is_users(code)) return Owner::user;
    std::atomic<Address>& slot = owners[code % owners.size()];
    const Address known = slot.load(std::memory_order_relaxed);
    if (known / 8 == code) return static_cast<Owner>(known % 8);
    Owner found = owner_of_code(reinterpret_cast<void*>(code));
    if (found == Owner::user) found = Owner::runtime;
    slot.store(code * 8 + static_cast<Address>(found), std::memory_order_relaxed);
    return found;
  }
};

struct Verdict {
  // MPI_Alloc_mem is never further than this from malloc.
  static constexpr int kMostMpiFrames = 6;

  int mpi_frames = 0;
  bool library = false;
  bool for_alloc_mem = false;
  // The caller of malloc, until the walk reaches it. A sanitizer that is linked statically, as
  // Clang's is, has its own frames in the user's code.
  Address first_frame = 0;
};

_Unwind_Reason_Code judge_frame(_Unwind_Context* frame, void* result) {
  auto& verdict = *static_cast<Verdict*>(result);
  auto& judge = immortal<Judge>();
  if (_Unwind_GetIP(frame) == 0) return _URC_END_OF_STACK;
  if (verdict.first_frame != 0 && _Unwind_GetIP(frame) - verdict.first_frame > kLongestCall) {
    return _URC_NO_REASON;
  }
  verdict.first_frame = 0;
  switch (judge.owner(_Unwind_GetIP(frame))) {
    case Owner::user:
      verdict.library = verdict.mpi_frames > 0;
      return _URC_END_OF_STACK;
    case Owner::runtime:
      return _URC_NO_REASON;
    case Owner::dependency:  // if no caller follows, this is a thread of its own
      verdict.library = true;
      return _URC_NO_REASON;
    default:
      verdict.for_alloc_mem = _Unwind_GetRegionStart(frame) == judge.alloc_mem;
      verdict.library = !verdict.for_alloc_mem;
      return verdict.for_alloc_mem || ++verdict.mpi_frames == Verdict::kMostMpiFrames
                 ? _URC_END_OF_STACK
                 : _URC_NO_REASON;
  }
}

void allocated(const volatile void* address, std::size_t /*size*/) {
  void* block = const_cast<void*>(address);
  std::array<void*, 2> trace{};
  if (__asan_get_alloc_stack != nullptr) {
    int thread = 0;
    __asan_get_alloc_stack(block, trace.data(), trace.size(), &thread);
    if (immortal<Judge>().is_users(reinterpret_cast<Address>(trace[1]))) return;
  }
  Verdict verdict{.first_frame = reinterpret_cast<Address>(trace[1])};
  _Unwind_Backtrace(judge_frame, &verdict);
  if (verdict.library) __lsan_ignore_object(block);
}

int note_user_code(dl_phdr_info* object, std::size_t /*size*/, void* /*unused*/) {
  if (owner_of_file(object->dlpi_name) != Owner::user) return 0;
  for (const auto& segment : std::span{object->dlpi_phdr, object->dlpi_phnum}) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    const Address begin = object->dlpi_addr + segment.p_vaddr;
    immortal<Judge>().user_code.push_back({begin, begin + segment.p_memsz});
  }
  return 0;
}

}  // namespace

void hide_library_leaks_from_sanitizer() noexcept {
  if (__lsan_ignore_object == nullptr) return;
  dl_iterate_phdr(note_user_code, nullptr);
  immortal<Judge>().alloc_mem =
      reinterpret_cast<Address>(dlsym(RTLD_DEFAULT, "mca_mpool_base_alloc"));
  __sanitizer_install_malloc_and_free_hooks(allocated, [](const volatile void*) {});
}

}  // namespace vgsafe::valgrind

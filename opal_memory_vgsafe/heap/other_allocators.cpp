#include "heap/other_allocators.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <initializer_list>

#include "valgrind/tool.h"

#pragma GCC visibility push(default)
extern "C" {
void* __libc_malloc(std::size_t) noexcept;
void* __libc_calloc(std::size_t, std::size_t) noexcept;
void* __libc_realloc(void*, std::size_t) noexcept;
void __libc_free(void*) noexcept;
}
#pragma GCC visibility pop

// How size_t is spelled in a mangled name.
#if __SIZEOF_SIZE_T__ == 8
#define VGSAFE_SIZE "m"
#else
#define VGSAFE_SIZE "j"
#endif

namespace vgsafe::heap {

constinit NextAllocator next{__libc_malloc, __libc_calloc, __libc_realloc, __libc_free};

namespace {

template <typename Function>
void find_next(Function*& function, const char* name) noexcept {
  if (void* found = dlsym(RTLD_NEXT, name)) function = reinterpret_cast<Function*>(found);
}

const void* object_of(const void* address) noexcept {
  Dl_info place{};
  return dladdr(address, &place) != 0 ? place.dli_fbase : nullptr;
}

bool is_defined_ahead(const char* name) noexcept {
  Dl_info place{};
  void* entry = nullptr;
  if (dladdr1(dlsym(RTLD_DEFAULT, name), &place, &entry, RTLD_DL_SYMENT) == 0) return false;
  // An executable that is not position-independent, such as Python, has a stub for each function
  // whose address it takes.
  const bool stub = entry != nullptr && static_cast<ElfW(Sym)*>(entry)->st_shndx == SHN_UNDEF;
  return !stub && place.dli_fbase != object_of(&next);
}

}  // namespace

void find_next_allocator() noexcept {
  find_next(next.malloc, "malloc");
  find_next(next.calloc, "calloc");
  find_next(next.realloc, "realloc");
  find_next(next.free, "free");
  find_next(next.memalign, "memalign");
  find_next(next.aligned_alloc, "aligned_alloc");
  find_next(next.posix_memalign, "posix_memalign");
  find_next(next.malloc_usable_size, "malloc_usable_size");
  find_next(next.malloc_trim, "malloc_trim");
  find_next(next.new_object, "_Znw" VGSAFE_SIZE);
  find_next(next.new_array, "_Zna" VGSAFE_SIZE);
  find_next(next.delete_object, "_ZdlPv");
  find_next(next.delete_array, "_ZdaPv");
  find_next(next.delete_sized_object, "_ZdlPv" VGSAFE_SIZE);
  find_next(next.delete_sized_array, "_ZdaPv" VGSAFE_SIZE);
  find_next(next.dlopen, "dlopen");
}

bool malloc_has_a_rival() noexcept {
  // These tools replace glibc's malloc whatever they are told, and only its blocks get redzones, a
  // quarantine and an exact search for leaks.
  const valgrind::Tool tool = valgrind::tool();
  if (tool != valgrind::Tool::native && tool != valgrind::Tool::other) return true;
  // One that comes after this library counts too: the program may pass blocks to its own calls.
  if (object_of(reinterpret_cast<void*>(next.malloc)) !=
      object_of(dlsym(RTLD_NEXT, "gnu_get_libc_version"))) {
    return true;
  }
  return std::ranges::any_of(
      std::array{"malloc", "free", "calloc", "realloc", "posix_memalign", "aligned_alloc"},
      is_defined_ahead);
}

bool operators_have_a_rival() noexcept {
  return std::ranges::any_of(std::array{"_Znw" VGSAFE_SIZE, "_Zna" VGSAFE_SIZE, "_ZdlPv", "_ZdaPv"},
                             is_defined_ahead);
}

}  // namespace vgsafe::heap

#include "mpicheck/named_frames.h"

#include <valgrind/memcheck.h>

#include <new>

#include "mpicheck/reports.h"

// Begins a function that has a sentence for its name, which then stands in every stack that it is
// part of. The name is exported, so that it outlives stripping.
#ifdef __clang__
#define VGSAFE_NAMED(head, sentence) \
  head asm(sentence) VGSAFE_EXPORT;  \
  [[gnu::noinline]] head
#else
#define VGSAFE_NAMED(head, sentence)   \
  asm(".globl \"" sentence "\"");      \
  static head asm("\"" sentence "\""); \
  [[gnu::noipa, gnu::cold]] static head
#endif

namespace vgsafe::mpicheck {

static_assert(kVariants == 4 * 16);
#define VGSAFE_RAISE(variant)                                            \
  case variant:                                                          \
    VALGRIND_DO_CLIENT_REQUEST_STMT(request, address, 1, variant, 0, 0); \
    asm volatile("" : : "i"(variant));                                   \
    break;
#define VGSAFE_TIMES_4(X, n) X((n)*4) X((n)*4 + 1) X((n)*4 + 2) X((n)*4 + 3)
#define VGSAFE_TIMES_16(X, n) \
  VGSAFE_TIMES_4(X, (n)*4)    \
  VGSAFE_TIMES_4(X, (n)*4 + 1) VGSAFE_TIMES_4(X, (n)*4 + 2) VGSAFE_TIMES_4(X, (n)*4 + 3)

#define VGSAFE_RAISER(identifier, name, words)                                    \
  VGSAFE_NAMED(void raise_##identifier(Step& step), "vgsafe[" name "]: " words) { \
    const Address address = step.range.begin;                                     \
    const unsigned request = Check::identifier == Check::send_uninit              \
                                 ? VG_USERREQ__CHECK_MEM_IS_DEFINED               \
                                 : VG_USERREQ__CHECK_MEM_IS_ADDRESSABLE;          \
    switch (step.variant) {                                                       \
      VGSAFE_TIMES_16(VGSAFE_RAISE, 0)                                            \
      VGSAFE_TIMES_16(VGSAFE_RAISE, 1)                                            \
      VGSAFE_TIMES_16(VGSAFE_RAISE, 2)                                            \
      VGSAFE_TIMES_16(VGSAFE_RAISE, 3)                                            \
    }                                                                             \
  }
VGSAFE_CHECKS(VGSAFE_RAISER)

VGSAFE_NAMED(void record_note(Step& step), "vgsafe: the earlier call") {
  step.variant =
      VALGRIND_CREATE_BLOCK(step.range.begin, step.range.end - step.range.begin, step.note->text);
}

// MPI_Alloc_mem is served by `new`, which Memcheck tells from malloc.
VGSAFE_NAMED(void* allocate_block(std::size_t size, std::size_t alignment),
             "vgsafe[alloc-mismatch]: only MPI_Free_mem may release memory from MPI_Alloc_mem") {
  void* block = alignment == 0 ? operator new(size, std::nothrow) :
                               operator new (size, std::align_val_t{alignment}, std::nothrow);
  asm volatile("");  // A tail call would take the name out of the stack.
  return block;
}

VGSAFE_NAMED(void release_block(void* block, std::size_t alignment),
             "vgsafe[alloc-mismatch]: MPI_Free_mem may release only memory from MPI_Alloc_mem") {
  alignment == 0 ? operator delete(block) : operator delete (block, std::align_val_t{alignment});
  asm volatile("");
}

VGSAFE_NAMED(void record_window(Step& step), "vgsafe: window memory") {
  VALGRIND_MALLOCLIKE_BLOCK(step.range.begin, step.range.end - step.range.begin, 0, true);
}

// Before the library does, which may yet use the memory, or free a block at the same address.
VGSAFE_NAMED(void free_window(Step& step), "vgsafe: the end of the window") {
  VALGRIND_FREELIKE_BLOCK(step.range.begin, 0);
  VALGRIND_MAKE_MEM_DEFINED(step.range.begin, step.range.end - step.range.begin);
}

VGSAFE_NAMED(void mark_undefined(Step& step), "vgsafe: window memory that nothing has written") {
  VALGRIND_MAKE_MEM_UNDEFINED(step.range.begin, step.range.end - step.range.begin);
}

#define VGSAFE_RAISER_ADDRESS(identifier, name, words) raise_##identifier,
constinit const NamedFrames named_frames{{VGSAFE_CHECKS(VGSAFE_RAISER_ADDRESS)},
                                         record_note,
                                         record_window,
                                         free_window,
                                         mark_undefined,
                                         allocate_block,
                                         release_block};

}  // namespace vgsafe::mpicheck

// The one wrapper that all rows of the table share. It is a macro, and calls the library and the
// steps itself, so that a report has a single frame of vgsafe's, under the name of the MPI call.
#pragma once

#include "mpicheck/checker.h"
#include "mpicheck/wrap.h"

extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[], __etext[];

namespace vgsafe::mpicheck {

// Not the calls that vgsafe makes itself.
inline bool is_checked(const Call& call) {
  return checker != nullptr &&
         (call.return_address < key_of(__ehdr_start) || call.return_address >= key_of(__etext));
}

// Valgrind can pass on 12 arguments, and only MPI_Rget_accumulate has more.
int rget_accumulate(const Call& call);

}  // namespace vgsafe::mpicheck

#define VGSAFE_TAKE(index) \
  if constexpr ((index) < kSignature.arity) call.arguments[index] = a##index;

#define VGSAFE_RUN_STEPS                                                                     \
  if (call.steps != nullptr) {                                                               \
    for (Step* step = nullptr; (step = next_step(call, step)) != nullptr;) step->run(*step); \
  }

#define VGSAFE_CALL_ORIGINAL(a)                                                                  \
  if constexpr (kSignature.arity <= 2) {                                                         \
    CALL_FN_W_WW(call.result, original, (a)[0], (a)[1]);                                         \
  } else if constexpr (kSignature.arity <= 7) {                                                  \
    CALL_FN_W_7W(call.result, original, (a)[0], (a)[1], (a)[2], (a)[3], (a)[4], (a)[5], (a)[6]); \
  } else if constexpr (kSignature.arity <= 12) {                                                 \
    CALL_FN_W_12W(call.result, original, (a)[0], (a)[1], (a)[2], (a)[3], (a)[4], (a)[5], (a)[6], \
                  (a)[7], (a)[8], (a)[9], (a)[10], (a)[11]);                                     \
  } else {                                                                                       \
    call.result = rget_accumulate(call);                                                         \
  }

// `definition` declares `handler`.
#define VGSAFE_WRAP(function, definition)                                                     \
  VGSAFE_MPI_WRAPPER(P##function)                                                             \
  (Word a0, Word a1, Word a2, Word a3, Word a4, Word a5, Word a6, Word a7, Word a8, Word a9,  \
   Word a10, Word a11, Word a12) {                                                            \
    VGSAFE_FIND_ORIGINAL;                                                                     \
    static constexpr Signature kSignature = signature_of(#function, P##function);             \
    Call call{kSignature, __builtin_return_address(0), __builtin_dwarf_cfa()};                \
    VGSAFE_TAKE(0)                                                                            \
    VGSAFE_TAKE(1) VGSAFE_TAKE(2) VGSAFE_TAKE(3) VGSAFE_TAKE(4) VGSAFE_TAKE(5) VGSAFE_TAKE(6) \
        VGSAFE_TAKE(7) VGSAFE_TAKE(8) VGSAFE_TAKE(9) VGSAFE_TAKE(10) VGSAFE_TAKE(11)          \
            VGSAFE_TAKE(12) definition;                                                       \
    const bool checked = is_checked(call);                                                    \
    if (checked) handler.before(call);                                                        \
    VGSAFE_RUN_STEPS                                                                          \
    if (!call.answered) {                                                                     \
      VGSAFE_CALL_ORIGINAL(call.arguments)                                                    \
    }                                                                                         \
    if (checked) handler.after(call);                                                         \
    VGSAFE_RUN_STEPS                                                                          \
    return call.result;                                                                       \
  }

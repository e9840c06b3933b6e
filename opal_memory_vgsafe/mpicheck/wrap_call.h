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
int rget_accumulate(const Arguments& arguments);

}  // namespace vgsafe::mpicheck

#define VGSAFE_TAKE(into, index) \
  if constexpr ((index) < kSignature.arity) (into)[index] = a##index;
// clang-format off
#define VGSAFE_TAKE_ARGUMENTS(a)                                                            \
  VGSAFE_TAKE(a, 0) VGSAFE_TAKE(a, 1) VGSAFE_TAKE(a, 2) VGSAFE_TAKE(a, 3) VGSAFE_TAKE(a, 4) \
  VGSAFE_TAKE(a, 5) VGSAFE_TAKE(a, 6) VGSAFE_TAKE(a, 7) VGSAFE_TAKE(a, 8) VGSAFE_TAKE(a, 9) \
  VGSAFE_TAKE(a, 10) VGSAFE_TAKE(a, 11) VGSAFE_TAKE(a, 12)
// clang-format on

#define VGSAFE_RUN_STEPS                                                                     \
  if (call.steps != nullptr) {                                                               \
    for (Step* step = nullptr; (step = next_step(call, step)) != nullptr;) step->run(*step); \
  }

#define VGSAFE_CALL_ORIGINAL(result, a)                                                     \
  if constexpr (kSignature.arity <= 2) {                                                    \
    CALL_FN_W_WW(result, original, (a)[0], (a)[1]);                                         \
  } else if constexpr (kSignature.arity <= 6) {                                             \
    CALL_FN_W_6W(result, original, (a)[0], (a)[1], (a)[2], (a)[3], (a)[4], (a)[5]);         \
  } else if constexpr (kSignature.arity == 7) {                                             \
    CALL_FN_W_7W(result, original, (a)[0], (a)[1], (a)[2], (a)[3], (a)[4], (a)[5], (a)[6]); \
  } else if constexpr (kSignature.arity <= 12) {                                            \
    CALL_FN_W_12W(result, original, (a)[0], (a)[1], (a)[2], (a)[3], (a)[4], (a)[5], (a)[6], \
                  (a)[7], (a)[8], (a)[9], (a)[10], (a)[11]);                                \
  } else {                                                                                  \
    (result) = rget_accumulate(a);                                                          \
  }

// Returns from the wrapper if the call is one that plain_messages.h covers.
#define VGSAFE_TRY_SHORT_WAY(transfer)                                                             \
  if constexpr (may_be_plain(transfer)) {                                                          \
    Arguments plain{};                                                                             \
    VGSAFE_TAKE_ARGUMENTS(plain)                                                                   \
    Range source, target;                                                                          \
    if (plain_facts.is_open() && plain_facts.is_users(key_of(__builtin_return_address(0))) &&      \
        is_plain(plain, (transfer).source, Need::defined, source) &&                               \
        is_plain(plain, (transfer).target, Need::addressable, target)) {                           \
      MPI_Status own_status;                                                                       \
      Word& status = plain[(transfer).counted ? kSignature.status : kMostArguments - 1];           \
      if ((transfer).counted && status == key_of(MPI_STATUS_IGNORE)) status = key_of(&own_status); \
      int result = 0;                                                                              \
      VGSAFE_CALL_ORIGINAL(result, plain)                                                          \
      accept_plain(target, reinterpret_cast<MPI_Status*>(status), result);                         \
      return result;                                                                               \
    }                                                                                              \
  }

// `definition` declares `handler`.
#define VGSAFE_WRAP(function, definition)                                                    \
  VGSAFE_MPI_WRAPPER(P##function)                                                            \
  (Word a0, Word a1, Word a2, Word a3, Word a4, Word a5, Word a6, Word a7, Word a8, Word a9, \
   Word a10, Word a11, Word a12) {                                                           \
    VGSAFE_FIND_ORIGINAL;                                                                    \
    static constexpr Signature kSignature = signature_of(#function, P##function);            \
    definition;                                                                              \
    Call call{kSignature, __builtin_return_address(0), __builtin_dwarf_cfa()};               \
    VGSAFE_TAKE_ARGUMENTS(call.arguments)                                                    \
    const bool checked = is_checked(call);                                                   \
    if (checked) handler.before(call);                                                       \
    VGSAFE_RUN_STEPS                                                                         \
    if (!call.answered) {                                                                    \
      VGSAFE_CALL_ORIGINAL(call.result, call.arguments)                                      \
    }                                                                                        \
    if (checked) handler.after(call);                                                        \
    VGSAFE_RUN_STEPS                                                                         \
    return call.result;                                                                      \
  }

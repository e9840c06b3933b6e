// One MPI call as its wrapper sees it.
#pragma once

#include <mpi.h>

#include <array>
#include <cstdint>
#include <type_traits>

#include "mpicheck/checks.h"
#include "mpicheck/wrap.h"
#include "os/range.h"

namespace vgsafe::mpicheck {

// The place of an argument.
using Index = std::int8_t;
inline constexpr Index kAbsent = -1;
inline constexpr std::size_t kMostArguments = 13;
using Arguments = std::array<Word, kMostArguments>;

template <typename T>
T from_word(Word word) {
  if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<T>(word);
  } else {
    return static_cast<T>(word);
  }
}

// What a function's prototype tells, so that the table need not.
struct Signature {
  const char* name;
  Index arity;
  Index comm, window, file, op, request, status;
  // A handle that the call makes or frees, and the check that reports its leak.
  Index handle;
  Check leak;
};

template <typename Wanted, typename... Arguments>
constexpr Index last_of() {
  Index found = kAbsent;
  Index index = 0;
  ((found = std::is_same_v<Wanted, Arguments> ? index : found, ++index), ...);
  return found;
}

template <typename... A>
constexpr Signature signature_of(const char* name, int (* /*function*/)(A...)) {
  Signature signature{name,
                      sizeof...(A),
                      last_of<MPI_Comm, A...>(),
                      last_of<MPI_Win, A...>(),
                      last_of<MPI_File, A...>(),
                      last_of<MPI_Op, A...>(),
                      last_of<MPI_Request*, A...>(),
                      last_of<MPI_Status*, A...>(),
                      kAbsent,
                      {}};
  const auto consider = [&](Index index, Check leak) {
    if (index <= signature.handle) return;
    signature.handle = index;
    signature.leak = leak;
  };
  consider(last_of<MPI_Comm*, A...>(), Check::comm_leak);
  consider(last_of<MPI_Datatype*, A...>(), Check::datatype_leak);
  consider(last_of<MPI_Group*, A...>(), Check::group_leak);
  consider(last_of<MPI_Win*, A...>(), Check::window_leak);
  consider(last_of<MPI_File*, A...>(), Check::file_leak);
  consider(last_of<MPI_Op*, A...>(), Check::op_leak);
  consider(last_of<MPI_Info*, A...>(), Check::info_leak);
  return signature;
}

struct Call;
struct Note;
struct Site;

// Work that records a stack. The wrapper itself runs it, so that no other frame of vgsafe's comes
// between Valgrind's report and the user's line.
struct Step {
  void (*run)(Step&) = nullptr;
  Step* next = nullptr;
  Note* note = nullptr;
  Range range{};
  unsigned variant = 0;
  // `range` is addressable, and is forbidden just while the report is made.
  bool borrows_address = false;
  unsigned char saved_bits = 0;
};

// Needs no destructor: an error handler may leave a wrapper by throwing.
struct Call {
  Call(const Signature& called, void* returns_to, void* frame)
      : signature{called},
        return_address{reinterpret_cast<Address>(returns_to)},
        stack_pointer{reinterpret_cast<Address>(frame)} {}

  template <typename T>
  T get(Index index) const {
    return from_word<T>(arguments[index]);
  }
  template <typename T>
  void set(Index index, T* value) {
    arguments[index] = reinterpret_cast<Word>(value);
  }

  // Ends the call with this result, without the library.
  void answer(int code) {
    result = code;
    answered = true;
  }

  const Signature& signature;
  Address return_address;
  Address stack_pointer;
  Arguments arguments;
  Site* site = nullptr;
  Step* steps = nullptr;
  Step* last_step = nullptr;
  int result = MPI_SUCCESS;
  bool answered = false;
  bool closed_library = false;
};

}  // namespace vgsafe::mpicheck

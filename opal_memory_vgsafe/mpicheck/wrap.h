// Valgrind sends every call of a function to the wrapper that bears its name in this form. No
// symbol is interposed, so a PMPI profiler stays in front.
#pragma once

#include <valgrind/valgrind.h>

#include <cstdint>

#include "os/export.h"

#define VGSAFE_WRAPPER(library, function) \
  extern "C" VGSAFE_EXPORT int I_WRAP_SONAME_FNNAME_ZU(library, function)
#define VGSAFE_MPI_WRAPPER(function) VGSAFE_WRAPPER(libmpiZdsoZa, function)

// The first statement of each wrapper.
#define VGSAFE_FIND_ORIGINAL \
  OrigFn original;           \
  VALGRIND_GET_ORIG_FN(original)

namespace vgsafe::mpicheck {

// Any argument of an MPI call, as it is passed.
using Word = std::uintptr_t;

}  // namespace vgsafe::mpicheck

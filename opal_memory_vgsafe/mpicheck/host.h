// What the wrapper libraries get from the plugin that loads them: the user's settings, and the few
// things that mpi.h does not offer.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <vector>

#include "mpicheck/checks.h"
#include "os/export.h"
#include "os/range.h"

namespace vgsafe::mpicheck {

// Where one element of a datatype has its bytes.
struct Layout {
  // Relative to the buffer, modulo the address space, in the order in which they are sent.
  std::vector<Range> pieces;
  std::ptrdiff_t extent = 0;
  bool may_hold_long_double = false;
};

struct Host {
  CheckSet checks;
  bool obeys_pcontrol;
  // False for a datatype that is not committed.
  bool (*lay_out)(MPI_Datatype type, Layout& layout);
  // Has `listener` called before each message that the library sends for itself; null ends that.
  void (*listen_to_sends)(void (*listener)());
  // With each registration cache that a transport makes.
  void (*cache_created)(void* cache);
  bool (*calls_are_concurrent)();
  // True once the last of MPI_Finalize and MPI_Session_finalize has shut the library down.
  bool (*has_closed)();
};

}  // namespace vgsafe::mpicheck

// Called each time that MPI starts.
extern "C" VGSAFE_EXPORT void vgsafe_attach_wrappers(const vgsafe::mpicheck::Host* host);

// Valgrind has no request for an error or a stack in other words than its own. So the words are the
// names of these functions, which make the requests.
#pragma once

#include "mpicheck/call.h"

namespace vgsafe::mpicheck {

// Valgrind takes two errors for the same if their top four frames agree, as those of all leaks at
// MPI_Finalize would. So a report is made from one of many places, chosen by the lines involved.
inline constexpr unsigned kVariants = 64;

struct NamedFrames {
  std::array<void (*)(Step&), kCheckNames.size()> raise;
  // Leaves Memcheck's number for the description in the step's `variant`.
  void (*record_note)(Step&);
  void (*record_window)(Step&);
  void (*free_window)(Step&);
  void (*mark_undefined)(Step&);
  // An alignment of 0 is the default one.
  void* (*allocate_block)(std::size_t size, std::size_t alignment);
  void (*release_block)(void* block, std::size_t alignment);
};

extern const NamedFrames named_frames;

}  // namespace vgsafe::mpicheck

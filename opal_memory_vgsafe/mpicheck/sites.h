// Finds the line of the user's that made a call.
#pragma once

#include <deque>

#include "mpicheck/call.h"
#include "mpicheck/containers.h"
#include "valgrind/libraries.h"

namespace vgsafe::mpicheck {

// A place that calls return to.
struct Site {
  valgrind::Owner owner = valgrind::Owner::user;
  // In a Fortran binding: the size of its frame, and where in it the caller's address lies.
  std::ptrdiff_t frame_size = 0;
  std::ptrdiff_t return_slot = 0;
  unsigned live_notes = 0;
  Note* shared_note = nullptr;
};

class Sites {
 public:
  Site& at(Address code) {
    Site* known = table_.find(code);
    return known != nullptr ? *known : add(code);
  }

  // Sets `call.site`. False for a call that the library makes for itself.
  bool locate(Call& call) {
    call.site = &at(call.return_address);
    if (call.site->owner == valgrind::Owner::binding) leave_bindings(call);
    return call.site->owner != valgrind::Owner::mpi;
  }

 private:
  Site& add(Address code);
  void leave_bindings(Call& call);

  std::deque<Site> all_;
  Table<Site> table_;
};

}  // namespace vgsafe::mpicheck

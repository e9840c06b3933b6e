// One-sided communication: the operations that wait for the end of an epoch, and the memory that
// peers write without a word to its owner.
#pragma once

#include <deque>
#include <map>
#include <vector>

#include "mpicheck/handles.h"
#include "mpicheck/operations.h"
#include "mpicheck/plain_messages.h"

namespace vgsafe::mpicheck {

// Memory in a window. Its undefined bytes hold a pattern, and count as received once it changes.
struct Exposed {
  Range range;
  std::vector<Range> unwritten{};

  // While no peer can write yet.
  void poison_undefined_bytes();
  void define_overwritten_bytes();
};

struct Window {
  std::vector<Exposed> exposed;
  // From MPI_Win_allocate or MPI_Win_allocate_shared.
  Range block;
  Range redzone;
  std::map<int, OperationList<&Operation::in_epoch>> pending_by_rank;
};

class Windows {
 public:
  static constexpr int kAllRanks = MPI_ANY_SOURCE;

  Windows(Operations& operations, Handles& handles, Reports& reports)
      : operations_{operations}, handles_{handles}, reports_{reports} {}

  Window& operator[](MPI_Win handle) {
    plain_facts.set_open(false);
    return windows_[handle];
  }
  bool empty() const { return windows_.empty(); }
  bool exposes(Range range) const;

  void complete(Call& call, MPI_Win handle, int rank);
  // After any call that may have told the user of a peer's write.
  void notice_writes(Call& call);
  // Before the library frees the window.
  std::unique_ptr<Window> retire(Call& call, MPI_Win handle);
  // Keeps a freed block's addresses from being mapped again, so that a late use is reported.
  void quarantine(Range block);
  void abandon_operations();

 private:
  Operations& operations_;
  Handles& handles_;
  Reports& reports_;
  std::map<MPI_Win, Window> windows_;
  std::deque<Range> quarantined_;
};

}  // namespace vgsafe::mpicheck

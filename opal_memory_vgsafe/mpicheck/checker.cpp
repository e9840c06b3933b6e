#include "mpicheck/checker.h"

#include "valgrind/tool.h"

namespace vgsafe::mpicheck {
namespace {

bool under_memcheck() { return valgrind::tool() == valgrind::Tool::memcheck; }

}  // namespace

constinit Checker* checker = nullptr;

Checker::Checker(const Host& plugin)
    : host{plugin}, memcheck{under_memcheck()}, reports{memcheck ? plugin.checks : 0} {}

[[gnu::noinline]] void Checker::test_orphans() {
  for (Operation* orphan : std::exchange(requests.orphans(), {})) {
    int done = 0;
    MPI_Status status{};
    int error = MPI_SUCCESS;
    {
      const Unlocked progress;
      error = PMPI_Request_get_status(orphan->request, &done, &status);
      if (done != 0) PMPI_Request_free(&orphan->request);
    }
    if (done == 0) {
      requests.orphans().push_back(orphan);
      continue;
    }
    // The user may have known of the completion before, and freed the buffer with good right.
    operations.finish(nullptr, *orphan, received_size(*orphan, status, error));
    operations.give_back(*orphan);
  }
}

VGSAFE_HOT Step* next_step(Call& call, Step* finished) {
  const Locked lock;
  Step* step = checker->reports.advance(call, finished);
  // Its stale pointers would make the user's lost blocks look reachable.
  if (step == nullptr && call.closed_library) {
    delete std::exchange(checker, nullptr);
    std::construct_at(&plain_facts);
  }
  return step;
}

}  // namespace vgsafe::mpicheck

void vgsafe_attach_wrappers(const vgsafe::mpicheck::Host* host) {
  using vgsafe::mpicheck::checker;
  if (checker == nullptr) checker = new vgsafe::mpicheck::Checker{*host};
}

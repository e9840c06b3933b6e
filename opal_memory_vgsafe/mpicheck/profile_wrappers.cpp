// All that Massif, Callgrind and DHAT need, so that little of vgsafe shows in a profile.
#include <unistd.h>
#include <valgrind/callgrind.h>

#include <atomic>
#include <fstream>
#include <map>
#include <mutex>
#include <sstream>
#include <string>

#include "mpicheck/host.h"
#include "mpicheck/wrap.h"
#include "os/immortal.h"
#include "valgrind/heap_blocks.h"

namespace vgsafe::mpicheck {
namespace {

using valgrind::Tool;

constinit const Host* host = nullptr;

struct Charged {
  std::mutex lock;
  std::map<MPI_Win, void*> blocks;
};

// A lone rank's window comes from malloc, and Massif has counted it. Only Valgrind's heap is
// private and executable.
bool in_tools_heap(void* address) {
  std::ifstream maps{"/proc/self/maps"};
  for (std::string line; std::getline(maps, line);) {
    Range range;
    char dash = 0;
    std::string access;
    std::istringstream{line} >> std::hex >> range.begin >> dash >> range.end >> access;
    if (range.contains(reinterpret_cast<Address>(address))) return access == "rwxp";
  }
  return false;
}

bool take_on(MPI_Win window, void* base, MPI_Aint size) {
  if (valgrind::tool() != Tool::massif || size == 0 || in_tools_heap(base)) return false;
  auto& charged = immortal<Charged>();
  const std::lock_guard lock{charged.lock};
  charged.blocks[window] = base;
  return true;
}

void discharge(MPI_Win window) {
  auto& charged = immortal<Charged>();
  const std::lock_guard lock{charged.lock};
  if (const auto entry = charged.blocks.extract(window)) valgrind::block_freed(entry.mapped(), 0);
}

void obey(int level) {
  if (valgrind::tool() == Tool::massif && level == 2) {
    static std::atomic<int> snapshots;
    const std::string command = "detailed_snapshot massif.pcontrol." + std::to_string(getpid()) +
                                "." + std::to_string(++snapshots);
    VALGRIND_MONITOR_COMMAND(command.c_str());
  }
  if (valgrind::tool() != Tool::other) return;
  // Unlike the request that toggles collection, these hold for all threads and can be repeated.
  if (level == 0) CALLGRIND_STOP_INSTRUMENTATION;
  if (level == 1) CALLGRIND_START_INSTRUMENTATION;
  if (level == 2) CALLGRIND_DUMP_STATS_AT("MPI_Pcontrol");
}

}  // namespace

#define VGSAFE_CHARGE_WINDOW(function)                                                    \
  VGSAFE_MPI_WRAPPER(function)                                                            \
  (MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, void** base, MPI_Win* window) { \
    VGSAFE_FIND_ORIGINAL;                                                                 \
    int result = 0;                                                                       \
    CALL_FN_W_6W(result, original, size, unit, info, comm, base, window);                 \
    if (result == MPI_SUCCESS && take_on(*window, *base, size)) {                         \
      VALGRIND_MALLOCLIKE_BLOCK(*base, size, 0, false);                                   \
    }                                                                                     \
    return result;                                                                        \
  }

VGSAFE_CHARGE_WINDOW(PMPI_Win_allocate)
VGSAFE_CHARGE_WINDOW(PMPI_Win_allocate_shared)

VGSAFE_MPI_WRAPPER(PMPI_Win_free)(MPI_Win* window) {
  VGSAFE_FIND_ORIGINAL;
  if (window != nullptr) discharge(*window);
  int result = 0;
  CALL_FN_W_W(result, original, window);
  return result;
}

// Open MPI's own does nothing.
VGSAFE_MPI_WRAPPER(PMPI_Pcontrol)(int level) {
  if (host->obeys_pcontrol) obey(level);
  return MPI_SUCCESS;
}

}  // namespace vgsafe::mpicheck

void vgsafe_attach_wrappers(const vgsafe::mpicheck::Host* host) { vgsafe::mpicheck::host = host; }

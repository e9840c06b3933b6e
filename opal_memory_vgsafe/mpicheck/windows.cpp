#include "mpicheck/windows.h"

#include <sys/mman.h>

#include "mpicheck/memory_state.h"
#include "mpicheck/named_frames.h"

namespace vgsafe::mpicheck {
namespace {

constexpr std::size_t kQuarantinedWindows = 16;

}  // namespace

void Exposed::poison_undefined_bytes() {
  unwritten = undefined_parts(range);
  native::poison(unwritten);
}

void Exposed::define_overwritten_bytes() {
  if (unwritten.empty()) return;
  if (!is_mapped(range)) return unwritten.clear();
  Ranges rest = unwritten;
  std::size_t intact = native::first_overwritten(rest);
  if (intact == rest.size()) return;
  std::vector<Range> still_unwritten;
  while (true) {
    still_unwritten.insert(still_unwritten.end(), rest.data(), rest.data() + intact);
    if (intact == rest.size()) break;
    for (Range part = rest[intact]; !part.empty();) {
      Range run = native::overwritten_run(part);
      if (run.empty()) run = {part.end, part.end};
      VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(run.begin, run.size());
      if (part.begin != run.begin) still_unwritten.push_back({part.begin, run.begin});
      part.begin = run.end;
    }
    rest = rest.subspan(intact + 1);
    intact = native::first_overwritten(rest);
  }
  unwritten = std::move(still_unwritten);
}

[[gnu::noinline]] bool Windows::exposes(Range range) const {
  for (const auto& [handle, window] : windows_) {
    for (const Exposed& memory : window.exposed) {
      if (memory.range.overlaps(range)) return true;
    }
  }
  return false;
}

void Windows::complete(Call& call, MPI_Win handle, int rank) {
  const auto window = windows_.find(handle);
  if (window == windows_.end()) return;
  auto& by_rank = window->second.pending_by_rank;
  auto [list, end] =
      rank == kAllRanks ? std::pair{by_rank.begin(), by_rank.end()} : by_rank.equal_range(rank);
  for (; list != end; ++list) {
    while (!list->second.empty()) {
      Operation& operation = list->second.front();
      operations_.finish(&call, operation, Operations::kEverything);
      if (operation.handle == nullptr) operations_.give_back(operation);
    }
  }
}

[[gnu::noinline]] void Windows::notice_writes(Call& call) {
  for (auto& [handle, window] : windows_) {
    for (Exposed& memory : window.exposed) memory.define_overwritten_bytes();
    const Ranges redzone{&window.redzone, 1};
    if (window.redzone.empty() || native::first_overwritten(redzone) != 0) continue;
    reports_.report(call, Check::window_overflow, handles_.origin(key_of(handle)));
    native::poison(redzone);
  }
}

std::unique_ptr<Window> Windows::retire(Call& call, MPI_Win handle) {
  complete(call, handle, kAllRanks);
  notice_writes(call);
  auto entry = windows_.extract(handle);
  if (!entry) return nullptr;
  auto window = std::make_unique<Window>(std::move(entry.mapped()));
  if (!window->block.empty()) {
    reports_.defer(call, named_frames.free_window).range = window->block.hull(window->redzone);
    window->exposed.clear();
  }
  return window;
}

void Windows::quarantine(Range block) {
  if (block.empty()) return;
  const Range pages = block.whole_pages();
  void* kept = mmap(pages.data(), pages.size(), PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (kept != pages.data()) {
    if (kept != MAP_FAILED) munmap(kept, pages.size());
    return;
  }
  VALGRIND_MAKE_MEM_NOACCESS(pages.begin, pages.size());
  quarantined_.push_back(pages);
  if (quarantined_.size() <= kQuarantinedWindows) return;
  munmap(quarantined_.front().data(), quarantined_.front().size());
  quarantined_.pop_front();
}

void Windows::abandon_operations() {
  for (auto& [handle, window] : windows_) {
    for (auto& [rank, list] : window.pending_by_rank) {
      while (!list.empty()) {
        Operation& operation = list.front();
        operations_.finish(nullptr, operation, 0);
        if (operation.handle == nullptr) operations_.give_back(operation);
      }
    }
  }
}

}  // namespace vgsafe::mpicheck

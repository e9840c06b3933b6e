#include "transports/ucx_library.h"

#include <fnmatch.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include "os/immortal.h"
#include "os/message.h"
#include "os/under_valgrind.h"
#include "transports/accounts.h"
#include "transports/loaded_library.h"
#include "transports/ucx_abi.h"

namespace vgsafe::transports::ucx {
namespace {

constexpr char kMemoryLibrary[] = "libucm.so.0";

// A setting with which UCX fails if it cannot have a cache, and the nearest one that does not.
struct Demand {
  const char* pattern;
  const char* instead;
};
constexpr std::array kDemands{
    Demand{"UCX_*RCACHE_ENABLE=@(y|yes|on|1)", "n"},
    Demand{"UCX_*RCACHE=@(y|yes|on|1)", "n"},
    Demand{"UCX_*REG_METHODS=!(*direct*|odp)", "direct"},
};

void relax_demands(const char* reason) {
  std::vector<std::pair<std::string, const char*>> found;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    for (const Demand& demand : kDemands) {
      if (fnmatch(demand.pattern, *entry, FNM_EXTMATCH | FNM_CASEFOLD) != 0) continue;
      found.emplace_back(*entry, demand.instead);
    }
  }
  std::string list;
  for (const auto& [entry, instead] : found) {
    setenv(entry.substr(0, entry.find('=')).c_str(), instead, 1);
    list += (list.empty() ? "" : ", ") + entry;
  }
  if (const char* events = std::getenv("UCX_MEM_EVENTS");
      events != nullptr && fnmatch("@(y|yes|on|1)", events, FNM_EXTMATCH | FNM_CASEFOLD) == 0) {
    list += (list.empty() ? "UCX_MEM_EVENTS=" : ", UCX_MEM_EVENTS=") + std::string{events};
  }
  if (static constinit Once once; !list.empty() && speaks_for_node() && once.first()) {
    say("overriding %s: UCX's caches are off, because %s they would deliver old data", list.c_str(),
        reason);
  }
}

// UCX never unloads this library once it has hooks in place, and reads its variables only once.
MemoryOptions* memory_options() noexcept {
  return LoadedLibrary{kMemoryLibrary}.find<MemoryOptions>("ucm_global_opts");
}

// A cache exists only if it could subscribe to this event, in every version of UCX.
bool can_have_cache(const LoadedLibrary& library) noexcept {
  Handler* const ignore = [](int /*type*/, void* /*event*/, void* /*argument*/) {};
  const auto set = library.find<SetHandler>("ucm_set_event_handler");
  if (set == nullptr || set(kUnmappedEvent, 0, ignore, nullptr) != 0) return false;
  library.find<UnsetHandler>("ucm_unset_event_handler")(kUnmappedEvent, ignore, nullptr);
  return true;
}

struct InUse {
  InUse() noexcept {
    if (can_have_cache(library)) guard.emplace(library.find<ReportUnmapped>("ucm_vm_munmap"));
    accounts::set_ucx(guard ? accounts::Protection::watched : accounts::Protection::off);
  }

  LoadedLibrary library{kMemoryLibrary};
  std::optional<BufferGuard> guard;
};

}  // namespace

void turn_caches_off(const char* reason) noexcept {
  relax_demands(reason);
  if (MemoryOptions* options = memory_options()) {
    options->events = 0;
  } else {
    setenv("UCX_MEM_EVENTS", "no", 1);
  }
}

void turn_caches_off_under_tools() noexcept {
  if (under_valgrind()) {
    turn_caches_off("under Valgrind");
  } else if (dlsym(RTLD_DEFAULT, "__sanitizer_get_allocated_size") != nullptr) {
    turn_caches_off("under a sanitizer");
  }
}

void keep_malloc() noexcept {
  MemoryOptions* options = memory_options();
  if (options == nullptr) return;
  if (std::getenv("UCX_MEM_MALLOC_HOOKS") == nullptr) options->malloc_hooks = 0;
  if (std::getenv("UCX_MEM_MALLOC_RELOC") == nullptr) options->malloc_reloc = 0;
}

BufferGuard* guard() noexcept {
  std::optional<BufferGuard>& guard = immortal<InUse>().guard;
  return guard ? &*guard : nullptr;
}

WithoutCaches::WithoutCaches() noexcept {
  if (MemoryOptions* options = memory_options()) events_before_ = std::exchange(options->events, 0);
}

WithoutCaches::~WithoutCaches() {
  if (MemoryOptions* options = memory_options()) options->events = events_before_;
}

}  // namespace vgsafe::transports::ucx

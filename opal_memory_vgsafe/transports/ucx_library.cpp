#include "transports/ucx_library.h"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>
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

bool is_on(const char* variable) noexcept {
  const char* value = std::getenv(variable);
  return value != nullptr && fnmatch("@(y|yes|on|1)", value, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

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
  if (is_on("UCX_MEM_EVENTS")) {
    list += (list.empty() ? "" : ", ") + std::string{"UCX_MEM_EVENTS="} + getenv("UCX_MEM_EVENTS");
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

// From 1.17 on, UCX queues each report until its next lookup, which a rank that only copies never
// makes. Its one remedy is a thread that empties the queue past a number of bytes. So each report
// is followed by another, of a large range that cannot be mapped. The limit then counts reports
// and not real bytes, and that thread has dealt with every real one before the queue looks empty.
constexpr Range kBallast{Address{1} << 62, (Address{1} << 62) + (Address{1} << 36)};
constexpr char kQueueLimitVariable[] = "UCX_RCACHE_MAX_UNRELEASED";
constexpr char kQueueLimit[] = "1024T";

constinit bool queue_limited = false;
constinit ReportUnmapped* report_unmapped = nullptr;

void forget(void* start, std::size_t size) {
  report_unmapped(start, size);
  if (queue_limited) report_unmapped(kBallast.data(), kBallast.size());
}

void limit_queue() noexcept {
  const auto get_version = LoadedLibrary{kProtocolLibrary}.find<GetVersion>("ucp_get_version");
  unsigned major = 0, minor = 0, release = 0;
  if (get_version != nullptr) get_version(&major, &minor, &release);
  if (std::pair{major, minor} < std::pair{1U, 17U}) return;
  setenv(kQueueLimitVariable, kQueueLimit, 0);
  queue_limited = std::string_view{std::getenv(kQueueLimitVariable)} == kQueueLimit;
}

// Where its hooks on mmap are deaf, UCX replaces malloc, and is then handed blocks that it did not
// make. After this it does without a cache instead.
void keep_malloc() noexcept {
  MemoryOptions* options = memory_options();
  if (options == nullptr) return;
  options->malloc_hooks = 0;
  options->malloc_reloc = 0;
  const bool asked = is_on("UCX_MEM_MALLOC_HOOKS") || is_on("UCX_MEM_MALLOC_RELOC");
  if (static constinit Once once;
      asked && options->mmap_hook_mode == kRelocationHooks && speaks_for_node() && once.first()) {
    say("overriding UCX_MEM_MALLOC_HOOKS and UCX_MEM_MALLOC_RELOC, because UCX would replace "
        "malloc while blocks of the old one are in use");
  }
}

struct InUse {
  InUse() noexcept {
    report_unmapped = library.find<ReportUnmapped>("ucm_vm_munmap");
    if (can_have_cache(library)) guard.emplace(forget);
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

void configure() noexcept {
  keep_malloc();
  limit_queue();
}

BufferGuard* guard() noexcept {
  std::optional<BufferGuard>& guard = immortal<InUse>().guard;
  return guard ? &*guard : nullptr;
}

bool may_have_accelerator() noexcept {
  constexpr auto kOfHostMemory = std::to_array<std::string_view>(
      {"cma", "gga", "ib", "knem", "posix", "rdmacm", "self", "sysv", "tcp", "ugni", "xpmem"});
  const LoadedLibrary library{kTransportLibrary};
  const auto list = library.find<ListComponents>("uct_query_components");
  const auto query = library.find<QueryComponent>("uct_component_query");
  void** components = nullptr;
  unsigned count = 0;
  if (list == nullptr || list(&components, &count) != 0) return true;
  const bool found = std::ranges::any_of(std::span{components, count}, [&](void* component) {
    Component answer{Component::kName, {}, 0};
    if (query(component, &answer) != 0) return true;
    if (std::ranges::count(kOfHostMemory, answer.name.data()) != 0) return false;
    answer.fields = Component::kDomainCount;
    return query(component, &answer) != 0 || answer.domain_count != 0;
  });
  library.find<ReleaseComponents>("uct_release_component_list")(components);
  return found;
}

WithoutCaches::WithoutCaches() noexcept {
  if (MemoryOptions* options = memory_options()) events_before_ = std::exchange(options->events, 0);
}

WithoutCaches::~WithoutCaches() {
  if (MemoryOptions* options = memory_options()) options->events = events_before_;
}

}  // namespace vgsafe::transports::ucx

#include "transports/fabric_monitor.h"

#include <cerrno>
#include <cstdlib>
#include <string_view>

#include "os/immortal.h"
#include "os/message.h"
#include "os/under_valgrind.h"
#include "transports/accounts.h"
#include "transports/fabric_abi.h"
#include "transports/loaded_library.h"

namespace vgsafe::transports::fabric {
namespace {

using accounts::Protection;

constexpr char kLibrary[] = "libfabric.so.1";
constexpr char kMonitorVariable[] = "FI_MR_CACHE_MONITOR";
constexpr char kCountVariable[] = "FI_MR_CACHE_MAX_COUNT";
// Importing came in 1.13, where it can deadlock.
constexpr std::uint32_t kFirstToImport = version(1, 14);

std::string_view setting(const char* name) noexcept {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

void explain_override(const char* name, const char* instead) noexcept {
  static constinit Once once;
  if (setting(name).empty() || !speaks_for_node() || !once.first()) return;
  say("%s=%s is overridden, because libfabric would miss some releases of memory and deliver old "
      "data: %s",
      name, setting(name).data(), instead);
}

// The kernel's own notifiers miss nothing. An older libfabric ignores the name, and uses its hooks.
bool kernel_module_monitors() noexcept {
  if (setting(kMonitorVariable) != "kdreg2") return false;
  const auto get_version = LoadedLibrary{kLibrary}.find<GetVersion>("fi_version");
  return get_version != nullptr && get_version() >= version(2, 0);
}

// libfabric calls subscribe and valid under the lock that notify takes.
class ImportedMonitor final : public ReleaseRelay {
 public:
  bool imported() const noexcept { return monitor_.theirs != nullptr; }

  bool import() noexcept {
    const LoadedLibrary& library = library_.emplace(kLibrary);
    const auto get_version = library.find<GetVersion>("fi_version");
    const auto open = library.find<Open>("fi_open");
    if (get_version == nullptr || open == nullptr || get_version() < kFirstToImport) {
      explain_override(kCountVariable, "its cache is off, as it is before libfabric 1.14");
      setenv(kCountVariable, "0", 1);
      accounts::set_libfabric(Protection::off);
      return true;
    }

    // This starts libfabric, which then chooses a monitor of its own.
    void* parameters = nullptr;
    int count = 0;
    if (library.find<GetParameters>("fi_getparams")(&parameters, &count) == 0) {
      library.find<FreeParameters>("fi_freeparams")(parameters);
    }
    Object* cache = nullptr;
    if (open(kFirstToImport, "mr_cache", nullptr, 0, 0, &cache, nullptr) != 0) return false;
    const int error = cache->calls->bind(cache, &monitor_.object, 0);
    cache->calls->close(cache);
    return error == 0;
  }

  // A program may have domains of its own, which go on using the monitor.
  void withdraw() noexcept {
    stop_watching();
    if (running_) return;
    if (imported()) monitor_.object.calls->close(&monitor_.object);
    monitor_.theirs = nullptr;
    library_.reset();
  }

 private:
  static ImportedMonitor& self() noexcept { return immortal<ImportedMonitor>(); }

  static int start(Monitor* /*monitor*/) noexcept {
    self().running_ = true;
    accounts::set_libfabric(under_valgrind() ? Protection::off : Protection::watched);
    if (setting(kMonitorVariable) != "import") {
      explain_override(kMonitorVariable, "vgsafe is its monitor");
    }
    return 0;
  }

  static void stop(Monitor* /*monitor*/) noexcept { self().running_ = false; }

  // What is refused stays registered for its one use.
  static int subscribe(Monitor* /*monitor*/, const void* start, std::size_t size) noexcept {
    const Range pages = Range::of(start, size).whole_pages();
    return !pages.empty() && self().ensure_watched(pages) == watch::Refusal::none ? 0 : -EFAULT;
  }

  static void unsubscribe(Monitor* /*monitor*/, const void* /*start*/, std::size_t /*size*/) {}

  static bool valid(Monitor* /*monitor*/, const void* start, std::size_t size) noexcept {
    const Range pages = Range::of(start, size).whole_pages();
    return confirm(pages) && !self().awaits_relay(pages);
  }

  void released(Range range) noexcept override {
    if (imported()) monitor_.theirs->notify(&monitor_, range.data(), range.size());
  }

  static constexpr MonitorCalls kCalls{sizeof(MonitorCalls), start, stop, subscribe,
                                       unsubscribe,          valid};

  Monitor monitor_{{kMonitorClass, nullptr, nullptr}, &kCalls, nullptr};
  std::optional<LoadedLibrary> library_;
  std::atomic<bool> running_{false};
};

constinit ImportedMonitor* monitor = nullptr;

}  // namespace

bool protect() noexcept {
  if (relay() != nullptr) return true;
  if (setting(kMonitorVariable) == "disabled" || setting(kCountVariable) == "0") {
    accounts::set_libfabric(Protection::off);
    return true;
  }
  if (kernel_module_monitors()) {
    accounts::set_libfabric(Protection::kernel);
    return true;
  }
  monitor = &immortal<ImportedMonitor>();
  if (monitor->import()) return true;
  if (static constinit Once once; once.first()) {
    say("Open MPI will not use libfabric, because its cache already runs with another memory "
        "monitor, which may deliver old data. Call MPI_Init before any other use of libfabric, or "
        "set %s=disabled",
        kMonitorVariable);
  }
  return false;
}

ReleaseRelay* relay() noexcept {
  return monitor != nullptr && monitor->imported() ? monitor : nullptr;
}

void withdraw() noexcept {
  if (monitor != nullptr) monitor->withdraw();
}

}  // namespace vgsafe::transports::fabric

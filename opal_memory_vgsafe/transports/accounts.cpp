#include "transports/accounts.h"

#include <array>

namespace vgsafe::transports::accounts {
namespace {

constinit std::atomic<Protection> ucx{Protection::unused};
constinit std::atomic<Protection> libfabric{Protection::unused};
constinit std::atomic<bool> watcher_failed{false};

std::uint64_t in_effect(Protection protection) noexcept {
  const bool keeps_nothing = protection == Protection::watched && watcher_failed;
  return static_cast<std::uint64_t>(keeps_nothing ? Protection::off : protection);
}

constinit Counter ucx_cache{
    .name = "ucx_cache",
    .help = "UCX's registration cache: 0 not in use, 1 protected by vgsafe's watcher, 2 off",
    .kind = Counter::Kind::level,
    .compute = []() noexcept { return in_effect(ucx); },
};
constinit Counter libfabric_cache{
    .name = "libfabric_cache",
    .help =
        "libfabric's registration cache: 0 not in use, 1 protected by vgsafe's watcher, 2 off, "
        "3 protected by the kdreg2 kernel module",
    .kind = Counter::Kind::level,
    .compute = []() noexcept { return in_effect(libfabric); },
};

}  // namespace

constinit Counter releases{
    .name = "transport_releases",
    .help = "Releases of memory that vgsafe has reported to UCX or libfabric",
};
constinit Counter uncached{
    .name = "transport_uncached",
    .help = "Buffers that UCX or libfabric could not serve from its cache, as they are not watched",
};

void set_ucx(Protection protection) noexcept { ucx = protection; }
void set_libfabric(Protection protection) noexcept { libfabric = protection; }
void note_watcher(bool running) noexcept { watcher_failed = !running; }

std::span<Counter* const> all() noexcept {
  static constexpr std::array kAll{&ucx_cache, &libfabric_cache, &releases, &uncached};
  return kAll;
}

}  // namespace vgsafe::transports::accounts

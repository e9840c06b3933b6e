#include "cache/accounts.h"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cinttypes>
#include <cstdio>

#include "cache/cache.h"
#include "os/message.h"

namespace vgsafe::accounts {

constinit Counter misses{"misses", "Registrations that were made and kept"};
constinit Counter invalidations{"invalidations", "Kept registrations whose memory was released"};
constinit Counter evictions{"evictions", "Idle registrations that were dropped at a limit"};
constinit Counter pinned_bytes{"pinned_bytes", "Bytes in all registrations", Counter::Kind::level};
constinit Counter regions{"regions", "Registrations that exist", Counter::Kind::level};
constinit Counter uncached_on_request{
    "uncached_requested", "Uses that the transport or mpi_leave_pinned=0 kept out of the cache"};
constinit Counter uncached_while_released{
    "uncached_race", "Uses of memory that was partly released while it was being registered"};

namespace {

constinit Counter hits{"hits", "Uses that a kept registration served", Counter::Kind::total,
                       Lane::hits};
// In the order of watch::Refusal.
constinit std::array<Counter, 7> refused{{
    {"uncached_file", "Uses of file, shared or device mappings"},
    {"uncached_valgrind", "Uses under Valgrind, where no release can be heard"},
    {"uncached_no_watcher", "Uses where userfaultfd is missing or forbidden"},
    {"uncached_forked", "Uses in a forked child"},
    {"uncached_excluded", "Uses of memory that memory_vgsafe_watch leaves out"},
    {"uncached_taken", "Uses of memory that the program's own userfaultfd has"},
    {"uncached_mapping_limit", "Uses of memory beyond memory_vgsafe_max_mappings"},
}};
constexpr std::array kCounters{
    &hits,         &misses,     &invalidations,       &evictions,
    &pinned_bytes, &regions,    &uncached_on_request, &uncached_while_released,
    &refused[0],   &refused[1], &refused[2],          &refused[3],
    &refused[4],   &refused[5], &refused[6]};

constinit Parameter max_pinned{{
    .name = "max_pinned",
    .help = "The most bytes that a rank may have registered, the transports' own buffers included",
    .kind = Parameter::Kind::bytes,
    .initial = Parameter::kWord,
    .least = 64 << 10,
    .word = "unlimited",
}};
constinit Parameter max_regions{{
    .name = "max_regions",
    .help = "The most registrations that a rank may have, the transports' own included",
    .kind = Parameter::Kind::count,
    .initial = Parameter::kWord,
    .least = 1,
    .most = 1 << 30,
    .word = "unlimited",
}};
constexpr std::array kParameters{&max_pinned, &max_regions};

constinit Once explained;

bool may_lock_any_amount() noexcept {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  return syscall(SYS_capget, &header, sets.data()) == 0 &&
         (sets[CAP_TO_INDEX(CAP_IPC_LOCK)].effective & CAP_TO_MASK(CAP_IPC_LOCK)) != 0;
}

}  // namespace

Counter& uncached_for(watch::Refusal refusal) noexcept {
  return refused[static_cast<std::size_t>(refusal) - 1];
}

bool budget_could_allow(std::size_t size) noexcept { return size <= max_pinned.value(); }

bool budget_allows(std::size_t size) noexcept {
  return budget_could_allow(size) && pinned_bytes.value() <= max_pinned.value() - size &&
         regions.value() < max_regions.value();
}

void explain_limit(std::size_t size) noexcept {
  if (!explained.first()) return;
  std::array<char, 400> limit{};
  rlimit locked{};
  getrlimit(RLIMIT_MEMLOCK, &locked);
  if (!budget_allows(size)) {
    const Parameter& budget = regions.value() >= max_regions.value() ? max_regions : max_pinned;
    std::snprintf(limit.data(), limit.size(), "memory_vgsafe_%s is %s: raise it with --mca",
                  budget.spec().name, budget.text().data());
  } else if (locked.rlim_cur != RLIM_INFINITY && !may_lock_any_amount()) {
    std::snprintf(limit.data(), limit.size(),
                  "RLIMIT_MEMLOCK is %ju KiB: raise it with `ulimit -l unlimited`, or with memlock "
                  "in /etc/security/limits.conf and LimitMEMLOCK for the batch system's daemon",
                  static_cast<std::uintmax_t>(locked.rlim_cur >> 10));
  } else {
    std::snprintf(limit.data(), limit.size(),
                  "The device or the node's memory is at its limit: see max_mr and max_mr_size in "
                  "`ibv_devinfo -v`, and raise them in the driver, or keep fewer transfers open");
  }
  say("cannot register %zu bytes, with %" PRIu64 " bytes in %" PRIu64
      " registrations in use and nothing left to evict. %s",
      size, pinned_bytes.value(), regions.value(), limit.data());
}

}  // namespace vgsafe::accounts

namespace vgsafe {

std::span<Parameter* const> Cache::parameters() noexcept { return accounts::kParameters; }
std::span<Counter* const> Cache::counters() noexcept { return accounts::kCounters; }

}  // namespace vgsafe

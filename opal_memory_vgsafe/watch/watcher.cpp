#include "watch/watcher.h"

#include <cerrno>
#include <cstring>
#include <mutex>

#include "os/backoff.h"
#include "os/immortal.h"
#include "os/message.h"
#include "os/under_valgrind.h"
#include "watch/watched_mappings.h"

namespace vgsafe::watch {

constinit Listener detail::listener;

namespace {

using detail::listener;
using userfault::Probe;

enum Scope : std::uint64_t { kAll, kOwned, kNone };
constexpr std::array kScopes{"all", "owned", "none"};

constinit Parameter scope{{
    .name = "watch",
    .help = "Which memory is watched, and so cached: all, owned (MPI_Alloc_mem and vgsafe's heap) "
            "or none",
    .kind = Parameter::Kind::choice,
    .initial = kAll,
    .choices = kScopes,
}};
constinit Parameter trust_owned{{
    .name = "trust_owned",
    .help = "Cache owned memory even with no watcher. Safe only if the program never discards, "
            "unmaps or remaps that memory itself",
    .kind = Parameter::Kind::flag,
    .initial = 0,
}};
constinit Parameter max_mappings{{
    .name = "max_mappings",
    .help = "The most mappings to watch. Buffers in further ones are registered for each use",
    .kind = Parameter::Kind::count,
    .initial = 8192,
    .least = 1,
    .most = 1 << 30,
}};
constexpr std::array kParameters{&scope, &trust_owned, &max_mappings};

// Registering again is cheaper than outwaiting other threads' releases for longer.
constexpr unsigned kMostProbes = 12;

constinit Doorbell bell;

struct Watcher {
  Watcher() noexcept;

  // Never held with a cache's lock.
  std::mutex mutex;
  unsigned users = 0;
  Refusal off = Refusal::no_watcher;
  WatchedMappings mappings;
  Once explained_off;
  Once explained_limit;
  Once explained_taken;
};

Watcher& watcher() noexcept { return immortal<Watcher>(); }

Watcher::Watcher() noexcept {
  pthread_atfork([] { watcher().mutex.lock(); }, [] { watcher().mutex.unlock(); },
                 [] {
                   listener.close_descriptor();
                   watcher().mutex.unlock();
                 });
}

bool forked(const Watcher& state) noexcept {
  return state.users != 0 && !ReleaseLog::instance().process_is_marked();
}

void explain_missing_watcher(int error) noexcept {
  const bool forbidden = error == EPERM || error == EACCES || error == ENOSYS;
  say("registrations are not cached, because memory cannot be watched (userfaultfd: %s). %s; or, "
      "if the program never discards or remaps its heap, cache owned memory with "
      "--mca memory_vgsafe_trust_owned 1",
      std::strerror(error),
      forbidden ? "Allow the userfaultfd and close_range system calls, in a container by its "
                  "seccomp profile"
                : "Use Linux 5.14 or later with write-protect userfaultfd, and let the process "
                  "open a descriptor and start a thread");
}

void start(Watcher& state) noexcept {
  if (under_valgrind()) {
    state.off = Refusal::valgrind;
  } else if (scope.value() == kNone) {
    state.off = Refusal::excluded;
  } else {
    const int error = listener.start(bell);
    state.off = error == 0 ? Refusal::none : Refusal::no_watcher;
    if (error != 0 && !trust_owned.on() && speaks_for_node() && state.explained_off.first()) {
      explain_missing_watcher(error);
    }
  }
}

void stop(Watcher& state) noexcept {
  ReleaseLog::instance().announce({Range::everything(), Release::Kind::unmapped});
  if (state.off == Refusal::none) listener.stop();
  state.off = Refusal::no_watcher;
  // Now, since a child that is forked next would find the log wiped.
  state.mappings.follow(ReleaseLog::instance());
  state.mappings.follow_discards(ReleaseLog::instance());
}

void restart_if_descriptor_is_lost(Watcher& state) noexcept {
  if (state.off != Refusal::none || listener.descriptor_is_ours()) return;
  stop(state);
  start(state);
}

Refusal watch(Watcher& state, Range pages) noexcept {
  if (state.mappings.still_refuses(pages)) return Refusal::file_or_shared;
  restart_if_descriptor_is_lost(state);
  if (state.off != Refusal::none) return state.off;
  const Refusal refusal = state.mappings.watch(listener.descriptor(), pages, max_mappings.value());
  if (refusal == Refusal::mapping_limit && state.explained_limit.first()) {
    say("buffers in further mappings are not cached, because %s mappings are watched or the "
        "kernel allows no more. Raise memory_vgsafe_max_mappings, and sysctl vm.max_map_count",
        max_mappings.text().data());
  }
  if (refusal == Refusal::taken && speaks_for_node() && state.explained_taken.first()) {
    say("buffers in the mapping at %p are not cached, because it cannot be watched: the program "
        "may have a userfaultfd of its own on it. Buffers from MPI_Alloc_mem are cached",
        pages.data());
  }
  return refusal;
}

bool confirm_slowly(Range pages) noexcept {
  Watcher& state = watcher();
  const std::lock_guard lock{state.mutex};
  if (forked(state)) return false;
  state.mappings.follow(ReleaseLog::instance());
  if (state.mappings.confirm_by_mapping(listener.descriptor(), pages)) return true;
  restart_if_descriptor_is_lost(state);
  return false;
}

}  // namespace

Watching::Watching() noexcept {
  Watcher& state = watcher();
  const std::lock_guard lock{state.mutex};
  if (state.users++ != 0) return;
  ReleaseLog::instance().mark_process();
  start(state);
}

Watching::~Watching() {
  Watcher& state = watcher();
  const std::lock_guard lock{state.mutex};
  if (!forked(state) && --state.users == 0) stop(state);
}

Coverage ensure_watched(Range pages) noexcept {
  Watcher& state = watcher();
  const std::lock_guard lock{state.mutex};
  if (forked(state)) return {Refusal::forked};
  const bool owned = owned_space::extent().contains(pages);
  if (state.off != Refusal::none)
    return {owned && trust_owned.on() ? Refusal::none : state.off, pages};
  if (!owned && scope.value() == kOwned) return {Refusal::excluded};

  state.mappings.follow(ReleaseLog::instance());
  const Range known = state.mappings.holding(pages);
  return known.empty() ? Coverage{watch(state, pages), pages} : Coverage{Refusal::none, known};
}

Range room_around(Range pages) noexcept {
  Watcher& state = watcher();
  const std::lock_guard lock{state.mutex};
  state.mappings.follow(ReleaseLog::instance());
  return state.mappings.room_around(pages).hull(pages);
}

void keep_up() noexcept {
  Watcher& state = watcher();
  const std::lock_guard lock{state.mutex};
  if (state.off != Refusal::none) return;
  state.mappings.follow(ReleaseLog::instance());
  state.mappings.follow_discards(ReleaseLog::instance());
}

bool detail::confirm_further(Range pages, Probe probe) noexcept {
  for (Backoff backoff; probe == Probe::changing && backoff.pauses() < kMostProbes;) {
    backoff.pause();
    probe = userfault::probe(listener.descriptor(), pages);
  }
  return probe == Probe::watched || (probe != Probe::changing && confirm_slowly(pages));
}

Refusal why_off() noexcept {
  Watcher& state = watcher();
  const std::lock_guard lock{state.mutex};
  return forked(state) ? Refusal::forked : state.off;
}

Doorbell& release_bell() noexcept { return bell; }

std::span<Parameter* const> parameters() noexcept { return kParameters; }

}  // namespace vgsafe::watch

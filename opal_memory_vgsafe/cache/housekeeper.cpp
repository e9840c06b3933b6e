#include "cache/housekeeper.h"

#include <array>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "os/service_thread.h"
#include "os/under_valgrind.h"
#include "pool/pool.h"
#include "watch/watcher.h"

namespace vgsafe {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kRound{1};
// Releases come in bursts, and ranks share their core with this thread.
constexpr std::chrono::milliseconds kPauseAfterRelease{5};

constinit std::array<std::atomic<Housekeeping::Chore>, 8> chores{};
constinit std::atomic<bool> stopping{false};
constinit std::atomic<bool> exiting{false};
constinit Doorbell stop_bell;

constinit std::mutex mutex;
constinit unsigned users = 0;
constinit pthread_t thread{};
// The process that the thread runs in, or 0.
constinit pid_t host = 0;

void* keep_house(void* /*unused*/) noexcept {
  pthread_setname_np(pthread_self(), "vgsafe-tidy");
  for (auto next_round = Clock::now() + kRound; !stopping;) {
    if (watch::release_bell().wait(kRound)) stop_bell.wait(kPauseAfterRelease);
    if (exiting) break;
    watch::keep_up();
    if (Clock::now() >= next_round) {
      pool::release_idle();
      next_round = Clock::now() + kRound;
    }
    for (const Housekeeping::Chore chore : chores) {
      if (chore != nullptr) chore();
    }
  }
  return nullptr;
}

void add(Housekeeping::Chore chore) noexcept {
  for (auto& slot : chores) {
    if (slot == nullptr) slot = chore;
    if (slot == chore) return;
  }
  std::abort();
}

}  // namespace

Housekeeping::Housekeeping(Chore chore) noexcept {
  // The transports' destructors run after this handler, and no chore may call them then.
  [[maybe_unused]] static const int registered = std::atexit([] { exiting = true; });
  const std::lock_guard lock{mutex};
  if (chore != nullptr) add(chore);
  if (users++ != 0 || under_valgrind()) return;
  stopping = false;
  // Without the thread, pins are dropped at the next registration.
  host = start_service_thread(thread, keep_house, nullptr) == 0 ? getpid() : 0;
}

Housekeeping::~Housekeeping() {
  const std::lock_guard lock{mutex};
  if (--users != 0 || host != getpid()) return;
  stopping = true;
  stop_bell.ring();
  watch::release_bell().ring();
  pthread_join(thread, nullptr);
  host = 0;
}

}  // namespace vgsafe

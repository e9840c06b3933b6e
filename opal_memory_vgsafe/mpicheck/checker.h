// All that the wrappers know of a running MPI library.
#pragma once

#include <sched.h>

#include <atomic>

#include "mpicheck/handles.h"
#include "mpicheck/plain_messages.h"
#include "mpicheck/requests.h"
#include "mpicheck/windows.h"

// Under Memcheck a call, with its pushes and pops, costs more than most of the functions here.
#define VGSAFE_HOT [[gnu::flatten]]

namespace vgsafe::mpicheck {

struct Checker {
  explicit Checker(const Host& plugin);

  // Whatever closes it has to say so at once.
  void open_or_close_short_way() {
    plain_facts.set_open(memcheck && !reports.is_paused() && windows.empty() &&
                         requests.orphans().empty() && reports.is_chosen(Check::recv_access));
  }

  // After a call that may have told the user that something else has completed.
  void synchronised(Call& call) {
    if (!windows.empty()) windows.notice_writes(call);
    if (!requests.orphans().empty()) test_orphans();
    open_or_close_short_way();
  }

  const Host& host;
  const bool memcheck;
  Sites sites;
  Reports reports;
  Layouts layouts{host};
  Operations operations{host, reports};
  Requests requests{operations, reports};
  Handles handles{reports};
  Windows windows{operations, handles, reports};
  Table<Operation> split_by_file;

 private:
  void test_orphans();
};

// Null outside the life of the library.
extern constinit Checker* checker;

// Retires the step that the wrapper has run, if any, and returns the next.
Step* next_step(Call& call, Step* finished);

// Guards `checker`. It is never held while the library makes progress. Not a mutex, which would
// order the user's threads in the eyes of Helgrind and DRD, and so hide their races.
class Locked {
 public:
  Locked() { lock(); }
  ~Locked() { unlock(); }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;

  static void lock() {
    while (held_.exchange(true, std::memory_order_acquire)) sched_yield();
  }
  static void unlock() { held_.store(false, std::memory_order_release); }

 private:
  static inline std::atomic<bool> held_{false};
};

// For a call into the library that runs wrappers, callbacks or progress.
class Unlocked {
 public:
  Unlocked() { Locked::unlock(); }
  ~Unlocked() { Locked::lock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
};

}  // namespace vgsafe::mpicheck

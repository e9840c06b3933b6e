// Child processes, and the signals that arrive while one runs.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <functional>

#include "cli/results.h"

namespace vgsafe::cli {

// Searches PATH, unless the name has a slash.
std::optional<fs::path> find_in_path(const std::string& name);
// The user's program, found as mpirun finds it: in PATH, then in the current folder.
fs::path find_program(const std::string& name);
fs::path find_valgrind();
fs::path find_mpirun();

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_{number} {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { reset(); }

  void reset(int number = -1);
  [[nodiscard]] int get() const { return number_; }

 private:
  int number_;
};

// While one exists, signals that would end this process go to Child::Handlers instead.
class Child {
 public:
  struct Setup {
    fs::path file;
    Words arguments;  // from argv[0] on
    bool own_group = false;
    int signal_if_orphaned = SIGKILL;
    bool relay_stdout = false;
    bool relay_stderr = false;
  };
  struct Signal {
    int number;
    bool from_terminal;
    pid_t sender;
  };
  struct Handlers {
    std::function<void(const Signal&)> on_signal = nullptr;
    std::function<void(std::string_view)> on_output = nullptr;
    std::function<void()> on_tick = nullptr;  // a few times a second
  };

  explicit Child(const Setup& setup);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  [[nodiscard]] pid_t pid() const { return pid_; }
  void send(int signal) const { kill(pid_, signal); }
  Ending wait(const Handlers& handlers);

 private:
  [[noreturn]] void become(const Setup& setup, int output, pid_t parent);
  bool relay(const Handlers& handlers);

  sigset_t old_mask_{};
  Descriptor signals_;
  Descriptor output_;
  pid_t pid_ = 0;
};

struct Captured {
  Ending ending;
  std::string output;  // both streams
  bool timed_out = false;
};

Captured capture(const fs::path& file, const Words& arguments, std::chrono::seconds limit);

[[noreturn]] void replace_process(const fs::path& file, const Words& arguments);
// Ends this process as the signal would have, so that a calling script stops too.
[[noreturn]] void die_by(int signal);

}  // namespace vgsafe::cli

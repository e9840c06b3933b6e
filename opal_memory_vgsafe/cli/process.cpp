#include "cli/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <utility>

#include "cli/environment.h"
#include "cli/install.h"
#include "cli/status.h"

namespace vgsafe::cli {
namespace {

constexpr int kTickMilliseconds = 200;

bool is_executable(const fs::path& file) {
  std::error_code error;
  return fs::is_regular_file(file, error) && access(file.c_str(), X_OK) == 0;
}

sigset_t handled_signals() {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal :
       {SIGCHLD, SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGABRT, SIGXCPU}) {
    sigaddset(&set, signal);
  }
  struct sigaction hangup {};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaddset(&set, SIGHUP);  // nohup still holds
  return set;
}

}  // namespace

std::optional<fs::path> find_in_path(const std::string& name) {
  if (contains(name, "/")) return is_executable(name) ? std::optional{name} : std::nullopt;
  const std::string folders = variable("PATH");
  for (const std::string_view folder : split(folders, ':')) {
    fs::path file = fs::path{folder.empty() ? "." : folder} / name;
    if (is_executable(file)) return file;
  }
  return std::nullopt;
}

fs::path find_program(const std::string& name) {
  if (auto file = find_in_path(name)) return *file;
  if (is_executable(name)) return fs::path{"."} / name;
  std::error_code error;
  const fs::file_status status = fs::status(name, error);
  if (!error) {
    refuse("cannot run {}: it is {}", name,
           fs::is_directory(status) ? "a folder" : "not executable");
  }
  refuse("cannot run {}: {}", name,
         contains(name, "/") ? error.message() : "it is not in PATH or the current folder");
}

fs::path find_valgrind() {
  if (auto file = find_in_path("valgrind")) return *file;
  refuse("valgrind is not in PATH: install the package valgrind, or use --tool none");
}

fs::path find_mpirun() {
  if (auto file = find_in_path("mpirun")) return *file;
  if (auto file = find_in_path(install().openmpi_bin / "mpirun")) return *file;
  refuse("mpirun is not in PATH: install the package openmpi-bin, or load Open MPI's module");
}

void Descriptor::reset(int number) {
  if (number_ >= 0) close(number_);
  number_ = number;
}

Child::Child(const Setup& setup) {
  std::signal(SIGCHLD, SIG_DFL);
  const sigset_t handled = handled_signals();
  sigprocmask(SIG_BLOCK, &handled, &old_mask_);
  signals_.reset(signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK));
  std::array<int, 2> ends{-1, -1};
  const bool relays = setup.relay_stdout || setup.relay_stderr;
  const bool ready = signals_.get() >= 0 && (!relays || pipe2(ends.data(), O_CLOEXEC) == 0);
  output_.reset(ends[0]);
  const Descriptor their_end{ends[1]};
  const pid_t self = getpid();
  pid_ = ready ? fork() : -1;
  if (pid_ < 0) refuse("cannot start {}: {}", setup.file.string(), std::strerror(errno));
  if (pid_ == 0) become(setup, their_end.get(), self);
  if (relays) fcntl(output_.get(), F_SETFL, O_NONBLOCK);
}

Child::~Child() { sigprocmask(SIG_SETMASK, &old_mask_, nullptr); }

void Child::become(const Setup& setup, int output, pid_t parent) {
  if (setup.own_group) setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, setup.signal_if_orphaned);
  if (getppid() != parent) _exit(kProgramFailed);
  if (setup.relay_stdout) dup2(output, STDOUT_FILENO);
  if (setup.relay_stderr) dup2(output, STDERR_FILENO);
  sigprocmask(SIG_SETMASK, &old_mask_, nullptr);
  replace_process(setup.file, setup.arguments);
}

bool Child::relay(const Handlers& handlers) {
  std::array<char, 16384> buffer;
  const ssize_t length = read(output_.get(), buffer.data(), buffer.size());
  if (length == 0) output_.reset();
  if (length > 0) handlers.on_output({buffer.data(), static_cast<std::size_t>(length)});
  return length > 0;
}

Ending Child::wait(const Handlers& handlers) {
  int status = 0;
  for (bool ended = false; !ended;) {
    std::array<pollfd, 2> sources{{{signals_.get(), POLLIN, 0}, {output_.get(), POLLIN, 0}}};
    poll(sources.data(), sources.size(), handlers.on_tick ? kTickMilliseconds : -1);
    ended = waitpid(pid_, &status, WNOHANG) == pid_;
    for (signalfd_siginfo info{}; read(signals_.get(), &info, sizeof info) > 0;) {
      const Signal signal{static_cast<int>(info.ssi_signo), info.ssi_code == SI_KERNEL,
                          static_cast<pid_t>(info.ssi_pid)};
      if (signal.number != SIGCHLD) handlers.on_signal(signal);
    }
    ended = ended || waitpid(pid_, &status, WNOHANG) == pid_;
    if (sources[1].revents != 0) relay(handlers);
    if (handlers.on_tick) handlers.on_tick();
  }
  while (output_.get() >= 0 && relay(handlers)) {
  }
  return WIFSIGNALED(status) ? Ending{0, WTERMSIG(status)} : Ending{WEXITSTATUS(status), 0};
}

Captured capture(const fs::path& file, const Words& arguments, std::chrono::seconds limit) {
  Captured captured;
  Words all{file.filename()};
  all.insert(all.end(), arguments.begin(), arguments.end());
  Child child{{file, all, false, SIGTERM, true, true}};
  auto deadline = std::chrono::steady_clock::now() + limit;
  const auto stop_if_late = [&] {
    if (std::chrono::steady_clock::now() < deadline) return;
    child.send(std::exchange(captured.timed_out, true) ? SIGKILL : SIGTERM);
    deadline += std::chrono::seconds{5};
  };
  captured.ending =
      child.wait({[](const Child::Signal& signal) { die_by(signal.number); },
                  [&](std::string_view text) { captured.output += text; }, stop_if_late});
  return captured;
}

void replace_process(const fs::path& file, const Words& arguments) {
  std::vector<char*> pointers;
  for (const std::string& word : arguments) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  execv(file.c_str(), pointers.data());
  const char* cause = errno == ENOENT ? "its interpreter is missing" : std::strerror(errno);
  fmt::print(stderr, "vgsafe: cannot run {}: {}\n", printable(file.native()), cause);
  _exit(127);
}

void die_by(int signal) {
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(signal, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  raise(signal);
  _exit(kSignalBase + signal);
}

}  // namespace vgsafe::cli

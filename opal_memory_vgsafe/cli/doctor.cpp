#include "cli/doctor.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "cli/environment.h"
#include "cli/install.h"
#include "cli/process.h"
#include "cli/publisher.h"
#include "cli/tool.h"

namespace vgsafe::cli {
namespace {

constexpr std::chrono::seconds kPatience{30};

// What vgsafe-probe saw from inside an MPI process.
class Probe {
 public:
  Probe() {
    const Captured run = capture(
        find_mpirun(),
        {"-n", "1", "--allow-run-as-root", "--stdin", "none", install().libexec / "vgsafe-probe"},
        kPatience);
    for (const std::string_view line : split(run.output, '\n')) {
      const std::size_t equals = line.find('=');
      if (line.starts_with("probe:") && equals != std::string_view::npos) {
        facts_.emplace(line.substr(6, equals - 6), line.substr(equals + 1));
      } else if (line.starts_with("vgsafe[")) {
        vgsafe_said_ = line.substr(line.find(' ') + 1);
      } else if (line.find_first_not_of("- ") != std::string_view::npos) {
        said_.append(said_.empty() ? "" : " ").append(trim(line));
      }
    }
    if (!run.ending.succeeded()) failure_ = run.timed_out ? "hung" : run.ending.describe();
  }

  [[nodiscard]] std::string fact(const std::string& key) const {
    const auto found = facts_.find(key);
    return found != facts_.end() ? found->second : "";
  }
  [[nodiscard]] std::uint64_t count(const std::string& key) const {
    return to_number(fact(key)).value_or(0);
  }
  [[nodiscard]] bool active() const { return failure_.empty() && fact("active") == "yes"; }
  [[nodiscard]] bool passed_over() const { return failure_.empty() && !active(); }
  [[nodiscard]] const std::string& failure() const { return failure_; }
  // vgsafe's message, else Open MPI's.
  [[nodiscard]] std::string said() const {
    return vgsafe_said_.empty() ? said_.substr(0, 600) : vgsafe_said_;
  }

 private:
  std::map<std::string, std::string> facts_;
  std::string said_;
  std::string vgsafe_said_;
  std::string failure_;
};

// The first word that looks like "4.1.4".
std::string version_in(std::string_view text) {
  const std::string line{text.substr(0, text.find('\n'))};
  const std::size_t first = line.find_first_of("0123456789");
  if (first == std::string::npos) return {};
  return line.substr(first, line.find_first_of(" \t", first) - first);
}

std::pair<int, int> series_of(std::string_view version) {
  const auto parts = split(version, '.');
  return {to_number<int>(parts[0]).value_or(0),
          parts.size() > 1 ? to_number<int>(parts[1]).value_or(0) : 0};
}

// So that mpirun starts the probe on this node, also behind srun.
void forget_scheduler() {
  Words names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (starts_with_any(text, {"SLURM_", "PMI_", "PMIX_"}) && !text.starts_with("PMIX_MCA_")) {
      names.emplace_back(text.substr(0, text.find('=')));
    }
  }
  for (const std::string& name : names) unsetenv(name.c_str());
}

class Doctor {
 public:
  int examine() {
    check_openmpi();
    check_plugins();
    if (cause_.empty()) check_activity();
    check_devices();
    check_valgrind();
    print(stdout, cause_.empty() ? "vgsafe is active here.\n"
                                 : fmt::format("vgsafe is NOT active here: {}.\n", cause_));
    return cause_.empty() ? kClean : kProblems;
  }

 private:
  static void line(const char* mark, const char* topic, const std::string& finding,
                   const std::string& remedy = {}) {
    print(stdout, fmt::format("{:5} {:11} {}\n", mark, topic, printable(finding)));
    if (!remedy.empty()) print(stdout, fmt::format("{:17} -> {}\n", "", printable(remedy)));
  }

  void fail(const char* topic, const std::string& cause, const std::string& remedy) {
    line("FAIL", topic, cause, remedy);
    if (cause_.empty()) cause_ = cause;
  }

  void check_openmpi() {
    const std::string built = install().openmpi_version;
    const std::string use_ours =
        fmt::format("export PATH={}:$PATH", shell_quote(install().openmpi_bin.native()));
    const auto mpirun = find_in_path("mpirun");
    if (!mpirun) return fail("Open MPI", "mpirun is not in PATH", use_ours);
    const std::string said = capture(*mpirun, {"--version"}, kPatience).output;
    const std::string rebuild = use_ours + ", or build vgsafe again with --with-openmpi=PREFIX";
    const std::string version = version_in(said.substr(said.find(')') + 1));
    if (!contains(said, "(Open MPI)") && !contains(said, "(OpenRTE)")) {
      fail("Open MPI", mpirun->string() + " is not Open MPI's", use_ours);
    } else if (version != built) {
      fail("Open MPI",
           fmt::format("{} is Open MPI {}, but vgsafe was built for {}", mpirun->string(), version,
                       built),
           rebuild);
    } else {
      line("ok", "Open MPI",
           fmt::format("{} ({}), which vgsafe was built for", version, mpirun->string()));
    }
  }

  void check_plugins() {
    for (const char* framework : {"memory", "hook", "rcache", "mpool"}) {
      const fs::path plugin = install().plugin(framework);
      if (!fs::exists(plugin)) {
        return fail("plugins", plugin.string() + " is missing",
                    "make install, in vgsafe's build folder");
      }
    }
    line("ok", "plugins", "in " + install().plugins.string());
  }

  // First as this shell is, then with the path set, then selected too: what helps is the remedy.
  void check_activity() {
    const std::string selection = mca_parameter("memory");
    Probe probe;
    const bool selected_as_is = probe.active();
    setenv("OMPI_MCA_memory", "vgsafe", 1);
    if (probe.passed_over()) probe = Probe{};
    const bool found_as_is = probe.active();
    select_vgsafe();
    if (probe.passed_over()) probe = Probe{};
    if (!probe.active()) {
      const std::string what = probe.failure().empty() ? "ran without vgsafe" : probe.failure();
      if (probe.failure().empty() && install().plugins == install().openmpi_plugins) {
        return fail("search path", "mpirun's ranks do not look in Open MPI's own plugin folder",
                    "remove mca_base_component_path from PMIx's pmix-mca-params.conf");
      }
      return fail("loading", "a test program " + what,
                  probe.said().empty() ? "see which plugins load, with --mca mca_base_verbose 40"
                                       : "it said: " + probe.said());
    }
    if (!found_as_is) {
      fail("search path", "Open MPI does not look in vgsafe's folder, and so uses its stock cache",
           fmt::format("eval \"$({} env)\"", shell_quote((install().bin / "vgsafe").native())));
    }
    if (selected_as_is || (!found_as_is && selection == "vgsafe")) {
      line("ok", "selection", "memory = vgsafe");
    } else {
      fail("selection",
           selection.empty() ? "it is not selected" : "the parameter memory is " + selection,
           "export OMPI_MCA_memory=vgsafe, or give mpirun --mca memory vgsafe (`vgsafe run` does)");
    }
    check_watcher(probe);
    check_self_test(probe);
    check_allocator(probe);
  }

  static void check_watcher(const Probe& probe) {
    if (probe.fact("watcher") == "on") {
      line("ok", "userfaultfd", "the kernel reports every release of memory");
    } else if (probe.fact("watcher") == "excluded") {
      line("warn", "userfaultfd", "turned off, so every use registers again",
           "remove the parameter memory_vgsafe_watch");
    } else {
      line("warn", "userfaultfd", "unavailable, so every use registers again", probe.said());
    }
  }

  void check_self_test(const Probe& probe) {
    if (!probe.fact("error").empty()) {
      return fail("self-test", "registration failed: " + probe.fact("error"),
                  "raise ulimit -l, and the parameters memory_vgsafe_max_*");
    }
    if (probe.count("stale") > 0 || probe.count("releases") == 0) {
      return fail("self-test",
                  fmt::format("{} in {}", counted(probe.count("stale"), "stale registration"),
                              counted(probe.count("releases"), "release")),
                  "do not use vgsafe here, and report this output with that of uname -a");
    }
    const std::uint64_t share = 100 * probe.count("hits") / probe.count("reuses");
    line(share >= 90 ? "ok" : "warn", "self-test",
         fmt::format("{}, none left stale; {}% of reuses came from the cache",
                     counted(probe.count("releases"), "release"), share));
    if (probe.fact("pins") != "real") {
      line(
          "note", "self-test",
          fmt::format("registrations were counted, not pinned (io_uring: {})", probe.fact("pins")));
    }
  }

  static void check_allocator(const Probe& probe) {
    const std::string library = probe.fact("malloc");
    if (probe.fact("heap") == "owned") {
      line("ok", "allocator", "vgsafe's heap");
    } else if (contains(variable("LD_PRELOAD"), "libvgsafe-malloc")) {
      line("warn", "allocator", "vgsafe's heap is preloaded, but stands aside for another",
           "remove the other allocator from LD_PRELOAD: " + variable("LD_PRELOAD"));
    } else if (starts_with_any(base_name(library), {"libc.", "libc-"})) {
      line("ok", "allocator", "the C library's");
    } else {
      line("note", "allocator", library + "; the cache stays right, and watches its memory");
    }
  }

  static void check_devices() {
    std::string ports;
    bool any_active = false;
    std::error_code error;
    for (const auto& device : fs::directory_iterator{"/sys/class/infiniband", error}) {
      for (const auto& port : fs::directory_iterator{device.path() / "ports", error}) {
        std::string state;  // "4: ACTIVE"
        std::ifstream{port.path() / "state"} >> state >> state;
        any_active |= state == "ACTIVE";
        ports +=
            fmt::format("{}{}:{} {}", ports.empty() ? "" : ", ", device.path().filename().string(),
                        port.path().filename().string(), state);
      }
    }
    if (ports.empty()) {
      line("note", "RDMA", "no device here, so no transport registers memory");
    } else {
      line(any_active ? "ok" : "warn", "RDMA", ports,
           any_active ? "" : "see the links with ibv_devinfo");
    }

    rlimit limit{};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (limit.rlim_cur == RLIM_INFINITY) return line("ok", "lock limit", "unlimited");
    line(ports.empty() ? "note" : "warn", "lock limit",
         size_text(limit.rlim_cur) + ", which bounds the memory that can stay registered",
         limit.rlim_max == RLIM_INFINITY
             ? "ulimit -l unlimited"
             : "for RDMA, add `* - memlock unlimited` to /etc/security/limits.conf");
  }

  static void check_valgrind() {
    const auto valgrind = find_in_path("valgrind");
    if (!valgrind) {
      return line("warn", "Valgrind", "not in PATH, so only native runs work",
                  "install the package valgrind");
    }
    const std::string version = version_in(capture(*valgrind, {"--version"}, kPatience).output);
    // Older ones cannot be given suppressions while they run.
    if (series_of(version) < std::pair{3, 16}) {
      return line("warn", "Valgrind",
                  fmt::format("{} ({}) is too old", version, valgrind->string()),
                  "install Valgrind 3.16 or later");
    }
    line("ok", "Valgrind", fmt::format("{} ({})", version, valgrind->string()));
  }

  std::string cause_;  // the first reason that vgsafe is not active
};

}  // namespace

int run_doctor(const Options& options) {
  if (!variable("OMPI_COMM_WORLD_RANK").empty()) refuse("`vgsafe doctor` starts mpirun itself");
  forget_scheduler();
  for (std::size_t at = 0; at + 2 < options.mpirun.size(); at += 3) {  // --mca NAME VALUE
    setenv(("OMPI_MCA_" + options.mpirun[at + 1]).c_str(), options.mpirun[at + 2].c_str(), 1);
  }
  return Doctor{}.examine();
}

}  // namespace vgsafe::cli

#include "cli/tool.h"

#include <unistd.h>

#include <array>
#include <climits>
#include <fstream>

#include "cli/environment.h"
#include "cli/install.h"
#include "cli/process.h"
#include "cli/stack.h"
#include "cli/status.h"

namespace vgsafe::cli {
namespace {

bool writes_xml(const std::string& tool) { return is_any(tool, {"memcheck", "helgrind", "drd"}); }

// Checking only the shell of `./job.sh` or `bash job.sh` would pass any program.
bool should_follow(const CheckOptions& check, const fs::path& program) {
  std::array<char, 2> magic{};
  std::ifstream{program}.read(magic.data(), magic.size());
  bool follow = magic == std::array{'#', '!'} || is_launcher(program.native());
  for (const std::string& word : check.valgrind) {
    if (word.starts_with("--trace-children=")) follow = word.ends_with("=yes");
  }
  return follow;
}

// The user's options come last, and so win.
Words valgrind_command(const CheckOptions& check, const fs::path& folder, bool follow) {
  const std::string place = replace_all(fs::absolute(folder).native(), "%", "%%");
  const std::string stem = fmt::format("{}/{}.%p", place, check.tool);
  Words words{"valgrind",
              "--tool=" + check.tool,
              "--quiet",
              "--error-exitcode=0",
              "--keep-debuginfo=yes",
              "--fair-sched=try",
              "--log-file=" + place + "/" + kValgrindLog};
  const auto add = [&](const Words& more) { words.insert(words.end(), more.begin(), more.end()); };
  if (writes_xml(check.tool)) {
    add({"--xml=yes", "--xml-file=" + stem + ".xml", "--num-callers=40", "--error-limit=no"});
  } else {
    add({fmt::format("--{}-out-file={}.out", check.tool, stem)});
  }
  if (check.tool == "memcheck") add({"--leak-check=full"});
  // Wall time lines up the ranks, and the depth reaches the user's frame from inside MPI.
  if (check.tool == "massif") {
    add({"--time-unit=ms", "--depth=60", "--threshold=0.1", "--fullpath-after="});
  }
  if (follow) add({"--trace-children=yes", "--trace-children-skip=*/orted,*/prte"});
  add(check.valgrind);
  return words;
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace

void require_parts(const CheckOptions& check) {
  if (!fs::exists(install().plugin("memory"))) {
    refuse("{} is missing; see `vgsafe doctor`", install().plugin("memory").string());
  }
  if (check.heap && !fs::exists(install().heap())) {
    refuse("--heap needs {}: build vgsafe with the package libjemalloc-dev",
           install().heap().string());
  }
  if (check.uses_valgrind()) find_valgrind();
}

void require_valid_valgrind_options(const CheckOptions& check) {
  if (check.valgrind.empty()) return;
  Words words{"--tool=" + check.tool, "--quiet"};
  if (!writes_xml(check.tool)) words.push_back(fmt::format("--{}-out-file=/dev/null", check.tool));
  words.insert(words.end(), check.valgrind.begin(), check.valgrind.end());
  words.insert(words.end(), {"--error-exitcode=0", "--vgdb=no", "true"});
  const Captured trial = capture(find_valgrind(), words, std::chrono::seconds{60});
  if (trial.ending.succeeded() || trial.timed_out) return;
  std::string cause;
  for (std::string_view line : split(trial.output, '\n')) {
    if (contains(line, "Use --help") || contains(line, "exiting now")) break;
    if (starts_with_any(line, {"valgrind:", "=="})) line.remove_prefix(line.find(' ') + 1);
    cause.append(" ").append(trim(line));
  }
  refuse("Valgrind refuses its options: {}", trim(cause));
}

void require_ranks_within(const CheckOptions& check, std::int64_t job_size) {
  if (check.ranks.empty() || job_size == 0) return;
  const std::int64_t last = RankSet::parse(check.ranks).last().number;
  if (last >= job_size) {
    refuse("--ranks names rank {}, but the job's last rank is {}", last, job_size - 1);
  }
}

void select_vgsafe() {
  for (const auto& [name, value] : plugin_search_variables()) setenv(name, value.c_str(), 1);
  setenv("OMPI_MCA_memory", "vgsafe", 0);
}

Ending run_rank(const CheckOptions& check, const Words& command, const fs::path& run,
                const std::optional<Placement>& placement) {
  const Rank rank = placement ? placement->rank : Rank{};
  const fs::path folder = rank_folder(run, rank);
  const fs::path program = find_program(command.front());
  RankRecord record;
  record.tool = check.tool;
  record.checked =
      check.ranks.empty() || RankSet::parse(check.ranks).has({Rank::kFirstJob, rank.number});
  record.launched = placement.has_value();
  record.followed = should_follow(check, program);
  record.command = shell_join(command);
  record.host = host_name();
  record.job_size = placement ? placement->job_size : 1;
  record.started = milliseconds_now();
  write_record(folder, record);

  select_vgsafe();
  if (check.heap)
    setenv("LD_PRELOAD", put_first(install().heap(), variable("LD_PRELOAD")).c_str(), 1);
  Child::Setup setup{program, command};
  if (record.checked && check.uses_valgrind()) {
    setenv("PYTHONMALLOC", "malloc", 0);    // or Python's own pools hide its objects from the tool
    setenv("HWLOC_COMPONENTS", "-x86", 0);  // or every rank prints that it cannot work here
    setup = {find_valgrind(), valgrind_command(check, folder, record.followed)};
    setup.arguments.push_back(program);
    setup.arguments.insert(setup.arguments.end(), command.begin() + 1, command.end());
  }
  Child child{setup};
  // Terminals and launchers signal the whole process group, and the program must hear it once.
  const bool leads_launched_group = record.launched && getpgrp() == getpid();
  bool job_is_stopping = false;
  record.ending = child.wait({[&](const Child::Signal& signal) {
    const bool heard = signal.from_terminal || (leads_launched_group && signal.sender == getppid());
    if (!heard) child.send(signal.number);
    job_is_stopping |= heard && signal.number == SIGTERM;
  }});
  record.pid = child.pid();
  write_record(folder, record);
  // mpirun gives the ranks a second to stop, but kills the rest as soon as one has.
  if (job_is_stopping) sleep(1);
  return *record.ending;
}

}  // namespace vgsafe::cli

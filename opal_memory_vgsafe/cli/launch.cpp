#include "cli/launch.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "cli/environment.h"
#include "cli/install.h"
#include "cli/process.h"
#include "cli/progress.h"
#include "cli/publisher.h"
#include "cli/tool.h"

namespace vgsafe::cli {
namespace {

// mpirun passes variables of this form to every rank. It may cross a remote shell, so it is
// encoded.
constexpr const char* kRunVariable = "OMPI_MCA_vgsafe_run_folder";

bool has_word(const Words& words, std::initializer_list<std::string_view> wanted) {
  return std::any_of(words.begin(), words.end(),
                     [&](const std::string& word) { return is_any(word, wanted); });
}

void check_job(const Options& options) {
  if (!variable("OMPI_COMM_WORLD_RANK").empty()) {
    refuse("`vgsafe run` starts mpirun itself; behind mpirun, use `vgsafe exec`");
  }
  if (is_any(base_name(options.operands.front()), {"mpirun", "mpiexec", "srun", "valgrind"})) {
    refuse("leave out {}: `vgsafe run -n 4 ./app` starts mpirun and Valgrind itself",
           options.operands.front());
  }
  if (!has_word(options.mpirun, {"--wdir", "-wdir", "--wd", "-wd", "--path"})) {
    find_program(options.operands.front());
  }
  const bool several_programs = has_word(options.operands, {":"});
  if (!several_programs) require_ranks_within(options.check, options.rank_count.value_or(0));
  require_parts(options.check);
  require_valid_valgrind_options(options.check);
}

Words mpirun_command(const Options& options, const fs::path& run) {
  const std::string rank_program = install().libexec / kRankProgram;
  select_vgsafe();
  setenv(kRunVariable, percent_encode(fs::absolute(run).native()).c_str(), 1);
  // The agent also reaches spawned jobs and the later programs of "./a : -n 2 ./b". It must be one
  // word to reach other nodes.
  if (!contains(rank_program, " ")) {
    setenv("OMPI_MCA_orte_fork_agent", rank_program.c_str(), 0);
    setenv("PRTE_MCA_odls_base_exec_agent", rank_program.c_str(), 0);
  }
  // Checking is often done with more ranks than the machine has cores.
  setenv("OMPI_MCA_rmaps_base_oversubscribe", "1", 0);
  setenv("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe", 0);

  Words words{"mpirun"};
  if (options.rank_count) words.insert(words.end(), {"-n", std::to_string(*options.rank_count)});
  words.insert(words.end(), options.mpirun.begin(), options.mpirun.end());
  words.push_back(rank_program);
  words.insert(words.end(), options.operands.begin(), options.operands.end());
  return words;
}

bool in_foreground() {
  const Descriptor terminal{open("/dev/tty", O_RDONLY | O_CLOEXEC)};
  return tcgetpgrp(terminal.get()) == getpgrp();
}

// mpirun stops its ranks on one signal, but abandons them on a second. So it shares this process
// group only when it needs the terminal, and hears each interruption once.
void supervise(const fs::path& mpirun, const Words& command, const fs::path& run,
               RunRecord& record) {
  constexpr std::int64_t kSameInterruptionMilliseconds = 1000;
  const bool foreground = in_foreground();
  const bool shows_progress =
      foreground && isatty(STDERR_FILENO) != 0 && variable("TERM") != "dumb";
  Child child{{mpirun, command, !foreground, SIGTERM, shows_progress && isatty(STDOUT_FILENO) != 0,
               shows_progress}};
  Progress progress{run};
  std::int64_t last_interruption = 0;
  Child::Handlers handlers;
  handlers.on_signal = [&](const Child::Signal& signal) {
    const int number = signal.number;
    if (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT) {
      record.interrupted_by = number;
      progress.stopping();
      const std::int64_t now = milliseconds_now();
      if (now - std::exchange(last_interruption, now) < kSameInterruptionMilliseconds) return;
    }
    if (!foreground || !signal.from_terminal) child.send(number);
  };
  if (shows_progress) {
    handlers.on_output = [&](std::string_view text) { progress.pass_on(text); };
    handlers.on_tick = [&] { progress.update(); };
  }
  record.launcher = child.wait(handlers);
  write_record(run, record);
}

int exit_as(const Ending& ending) {
  if (ending.signal != 0) die_by(ending.signal);
  return ending.status;
}

}  // namespace

int run_job(const Options& options) {
  check_job(options);
  const fs::path mpirun = find_mpirun();
  const Publisher publisher{options.report};
  const fs::path run = create_run(options.results);
  RunRecord record{options.check, shell_join(options.operands), milliseconds_now(), {}, 0};
  write_record(run, record);
  supervise(mpirun, mpirun_command(options, run), run, record);

  if (list_ranks(run).empty() && record.interrupted_by == 0) {
    fs::remove(run / RunRecord::kFile);
    std::error_code ignored;
    fs::remove(run, ignored);
    refuse("no rank started, and mpirun {}", record.launcher->describe());
  }
  const Status status = publisher.finish_run(run);
  return record.interrupted_by != 0 ? kSignalBase + record.interrupted_by : status;
}

int exec_rank(const Options& options) {
  const auto placement = Placement::from_environment();
  find_program(options.operands.front());
  require_parts(options.check);
  if (!placement) {
    require_ranks_within(options.check, 1);
    require_valid_valgrind_options(options.check);
    const fs::path run = create_run(options.results);
    claim_folder(rank_folder(run, {}));
    run_rank(options.check, options.operands, run, placement);
    return Publisher{{}}.finish_run(run);
  }
  if (placement->rank.job == Rank::kFirstJob)
    require_ranks_within(options.check, placement->job_size);
  const fs::path run = placement->claim_in(options.results);
  if (placement->rank == Rank{}) {
    print(stderr,
          printable("vgsafe: when the job ends, run: vgsafe report " + shell_quote(run.native())) +
              "\n");
  }
  return exit_as(run_rank(options.check, options.operands, run, placement));
}

int serve_rank(const Words& command) {
  const auto placement = Placement::from_environment();
  const fs::path run = percent_decode(variable(kRunVariable));
  if (command.empty() || !placement || run.empty())
    refuse("only `vgsafe run` starts {}", kRankProgram);
  // The agent may stand in front of this program, or of a spawned `vgsafe exec`.
  const fs::path program = find_program(command.front());
  if (fs::equivalent(program, "/proc/self/exe")) {
    if (program.filename() == kRankProgram) return serve_rank({command.begin() + 1, command.end()});
    const Options inner = parse_options({command.begin() + 1, command.end()});
    if (inner.command == "exec") return serve_rank(inner.operands);
  }
  const auto record = read_run_record(run);
  if (!record) refuse("this node cannot see {}: give --results a shared folder", run.string());
  require_parts(record->check);
  if (!claim_folder(rank_folder(run, placement->rank))) {
    refuse("{} has results already", rank_folder(run, placement->rank).string());
  }
  return exit_as(run_rank(record->check, command, run, placement));
}

}  // namespace vgsafe::cli

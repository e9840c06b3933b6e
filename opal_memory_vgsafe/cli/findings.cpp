#include "cli/findings.h"

#include <csignal>

#include "cli/massif.h"
#include "cli/valgrind_xml.h"

namespace vgsafe::cli {
namespace {

// These are how mpirun, a scheduler or the user ends a job.
bool is_request_to_stop(int signal) {
  return signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
}

Failure failure_of(std::string what, const fs::path& file = {}, bool consequence = false) {
  return {{}, std::move(what), {}, printable(file.native()), consequence};
}

Failure failure_of(const Ending& ending) {
  if (!is_request_to_stop(ending.signal)) return failure_of(ending.describe());
  return failure_of("stopped by " + signal_name(ending.signal), {}, true);
}

std::optional<Failure> judge(const XmlProcess& process, const fs::path& file) {
  if (process.fatal_signal != 0) {
    Failure failure = failure_of(Ending{0, process.fatal_signal});
    failure.stack = process.fatal_stack;
    return failure;
  }
  if (process.damaged) {
    return failure_of("damaged output, as when several processes write one file", file);
  }
  if (!process.complete) return failure_of("output cut off", file, true);
  return std::nullopt;
}

std::optional<Failure> take_massif(Findings& findings, const fs::path& file) {
  MassifProcess process = read_massif(file, findings.rank);
  if (findings.command.empty()) findings.command = process.command;
  // Of a rank's processes, such as a script and its program, the largest is the one that matters.
  const bool is_largest = !findings.heap || process.heap.peak.bytes > findings.heap->peak.bytes;
  if (!process.heap.points.empty() && is_largest) findings.heap = std::move(process.heap);
  if (process.bad_line != 0) {
    return failure_of("damaged profile", fmt::format("{}:{}", file.string(), process.bad_line));
  }
  if (!process.complete) return failure_of("profile cut off", file, true);
  return std::nullopt;
}

Findings examine_file(const Source& source, std::size_t order, ProblemSet& problems) {
  Findings findings;
  const auto number = number_in_name(source.path).value_or(static_cast<std::int64_t>(order) + 1);
  findings.rank = source.rank.value_or(Rank{Rank::kNoJob, number});
  findings.time = milliseconds_written(source.path);
  if (kind_of(source.path) == FileKind::massif) {
    findings.tool = "massif";
    findings.failure = take_massif(findings, source.path);
    return findings;
  }
  const XmlProcess process = read_valgrind_xml(source.path, findings.rank, order, problems);
  findings.rank = process.rank;
  findings.tool = process.tool;
  findings.command = process.command;
  findings.failure = judge(process, source.path);
  return findings;
}

// A rank's folder holds TOOL.PID.SUFFIX for the program and for each process that it forked.
class RankFolder {
 public:
  RankFolder(const Source& source, std::size_t order, ProblemSet& problems)
      : folder_{source.path},
        record_{read_rank_record(folder_)},
        order_{order},
        problems_{problems} {
    findings_.rank = source.rank.value_or(Rank{});
    if (!record_) return;
    findings_.tool = record_->tool;
    findings_.command = record_->command;
    findings_.checked = record_->checked;
    findings_.job_size = record_->job_size;
    findings_.time = record_->started;
  }

  Findings examine() {
    for (const auto& entry : list_folder(folder_)) {
      const std::string name = entry.path().filename();
      if (name == kValgrindLog && entry.file_size() > 0) log_ = entry;
      const auto parts = split(name, '.');
      const auto pid = parts.size() >= 3 ? to_number<int>(parts[1]) : std::nullopt;
      if (pid && entry.is_regular_file()) take(entry, parts[0], parts[2], *pid);
    }
    findings_.failure = verdict();
    return std::move(findings_);
  }

 private:
  void take(const fs::directory_entry& file, std::string_view tool, std::string_view suffix,
            int pid) {
    // Without a record of the end there is no id, and the run has failed in any case.
    const bool is_main = !record_ || record_->pid == 0 || record_->pid == pid;
    has_output_ |= is_main;
    std::optional<Failure> failure;
    if (suffix == "xml") {
      const XmlProcess process = read_valgrind_xml(file.path(), findings_.rank, order_, problems_);
      failure = judge(process, file);
      if (!is_main && failure && !counts_for_child(process)) return;
    } else if (tool == "massif") {
      failure = take_massif(findings_, file);
    } else if (file.file_size() > 0) {
      findings_.tool_files.push_back({findings_.rank, printable(file.path().native())});
    } else if (is_main) {
      failure = failure_of("profile cut off", file, true);
    }
    const bool tells_more = failure && (!in_output_ || in_output_->stack.empty());
    if (tells_more) in_output_ = std::move(failure);
  }

  // Valgrind's output simply stops when a child becomes a program that it does not follow, and
  // programs stop their own children with signals.
  bool counts_for_child(const XmlProcess& child) {
    const int signal = child.fatal_signal;
    if (signal == SIGPIPE) return false;
    if (signal != 0) return record_->followed || !is_request_to_stop(signal);
    if (child.damaged) return true;
    if (!record_->launched) return false;  // MPI_Init then starts a daemon
    findings_.started_unchecked_programs = !record_->followed;
    return record_->followed;
  }

  std::optional<Failure> verdict() {
    if (!record_) return failure_of("missing or damaged record", folder_ / RankRecord::kFile);
    if (in_output_ && !in_output_->stack.empty()) return in_output_;
    if (!record_->ending) return failure_of("killed or still running, so cut off", log_, true);
    if (!record_->ending->succeeded()) {
      Failure failure = failure_of(*record_->ending);
      failure.file = printable(log_.native());
      if (in_output_ && in_output_->consequence) failure.what += ", output cut off";
      return failure;
    }
    if (!record_->checked || record_->tool == "none") return std::nullopt;
    if (!has_output_) in_output_ = failure_of("no output from Valgrind", log_, true);
    if (in_output_ && in_output_->consequence && !record_->followed) {
      in_output_->what += " (if it turns into another program, add --trace-children=yes)";
    }
    return in_output_;
  }

  fs::path folder_;
  std::optional<RankRecord> record_;
  std::size_t order_;
  ProblemSet& problems_;
  Findings findings_;
  std::optional<Failure> in_output_;
  bool has_output_ = false;
  fs::path log_;  // Valgrind's own messages, if it had any
};

}  // namespace

Findings examine(const Source& source, std::size_t order, ProblemSet& problems) {
  return source.is_rank_folder ? RankFolder{source, order, problems}.examine()
                               : examine_file(source, order, problems);
}

}  // namespace vgsafe::cli

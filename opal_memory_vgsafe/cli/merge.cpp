#include "cli/merge.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <future>

#include "cli/findings.h"

namespace vgsafe::cli {
namespace {

std::size_t worker_count(std::size_t sources) {
  constexpr std::size_t kMost = 8;  // Login nodes are shared.
  cpu_set_t allowed;
  const bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  return std::min({known ? static_cast<std::size_t>(CPU_COUNT(&allowed)) : kMost, kMost, sources});
}

std::vector<Findings> examine_all(const std::vector<Source>& sources, ProblemSet& problems) {
  std::vector<Findings> findings(sources.size());
  // Neighbours go to one worker, which keeps its sets of ranks short.
  const std::size_t batch = 1 + sources.size() / 128;
  std::atomic<std::size_t> next{0};
  const auto work = [&] {
    ProblemSet own;
    for (std::size_t first = 0; (first = next.fetch_add(batch)) < sources.size();) {
      for (std::size_t at = first; at < std::min(first + batch, sources.size()); ++at) {
        findings[at] = examine(sources[at], at, own);
      }
    }
    return own;
  };
  std::vector<std::future<ProblemSet>> workers(worker_count(sources.size()));
  for (auto& worker : workers) worker = std::async(work);
  for (auto& worker : workers) problems.merge(worker.get());
  return findings;
}

// Ranks that failed in the same way and place share a line.
void add_failures(Report& report, const std::vector<Findings>& all) {
  std::map<std::string, std::size_t> places;
  for (const Findings& findings : all) {
    if (!findings.failure) continue;
    const std::string key = findings.failure->what + describe_place(findings.failure->stack);
    const auto [place, is_new] = places.try_emplace(key, report.failures.size());
    if (is_new) report.failures.push_back(*findings.failure);
    report.failures[place->second].ranks.add(findings.rank);
  }
  std::stable_partition(report.failures.begin(), report.failures.end(),
                        [](const Failure& failure) { return !failure.consequence; });
}

// `all` is sorted by rank.
RankSet missing_ranks(const std::vector<Findings>& all) {
  RankSet missing;
  for (auto at = all.begin(); at != all.end();) {
    const int job = at->rank.job;
    std::int64_t size = 0;
    std::int64_t expected = 0;
    for (; at != all.end() && at->rank.job == job; ++at) {
      if (at->rank.number > expected) missing.add(job, expected, at->rank.number - 1);
      expected = at->rank.number + 1;
      size = std::max(size, at->job_size);
    }
    if (size > expected) missing.add(job, expected, size - 1);
  }
  return missing;
}

void judge_run(Report& report, const fs::path& run, const std::vector<Findings>& all) {
  const auto fail = [&](const std::string& what, const RankSet& ranks = {}) {
    report.failures.push_back({ranks, what, {}, {}});
  };
  report.folder = printable(run.native());
  if (const RankSet missing = missing_ranks(all); !missing.empty()) {
    report.ranks.add(missing);
    fail("no results: never started, or on a node that does not share this folder", missing);
  }
  if (const auto record = read_run_record(run)) {
    report.tool = record->check.tool;
    report.command = record->command;
    if (record->interrupted_by != 0) {
      const std::string what = "interrupted by " + signal_name(record->interrupted_by);
      report.failures.insert(report.failures.begin(), {{}, what, {}, {}});
    }
    const bool explained = std::any_of(report.failures.begin(), report.failures.end(),
                                       [](const Failure& f) { return !f.consequence; });
    if (!record->launcher && report.failures.empty()) fail("mpirun was killed or is still running");
    if (record->launcher && !record->launcher->succeeded() && !explained) {
      fail("mpirun " + record->launcher->describe());
    }
  }
  if (report.checked.empty() && report.failures.empty()) fail("no rank ran under the tool");
}

// A file that changed after the run would show the wrong line.
void add_source_lines(std::vector<Problem>& problems, std::int64_t run_time) {
  constexpr std::size_t kLongestLine = 200;
  std::map<std::string, std::multimap<unsigned, Problem*>> by_file;
  for (Problem& problem : problems) {
    const Frame* frame = leading_frame(problem.stack);
    if (frame != nullptr && frame->line > 0) by_file[frame->path].emplace(frame->line, &problem);
  }
  for (const auto& [path, wanted] : by_file) {
    std::error_code error;
    if (!fs::is_regular_file(path, error) || milliseconds_written(path) > run_time) continue;
    std::ifstream in{path};
    std::string line;
    unsigned number = 0;
    for (const auto& [target, problem] : wanted) {
      while (number < target && std::getline(in, line)) ++number;
      if (number == target) problem->source = printable(trim(line).substr(0, kLongestLine));
    }
  }
}

void add_notes(Report& report, const std::vector<Findings>& all) {
  RankSet parents;
  for (const Findings& findings : all) {
    if (findings.started_unchecked_programs) parents.add(findings.rank);
  }
  if (!parents.empty()) {
    report.notes.push_back(parents.describe() +
                           " started other programs; --trace-children=yes checks those too");
  }
  const auto any_problem = [&](const auto& test) {
    return std::any_of(report.problems.begin(), report.problems.end(), test);
  };
  if (any_problem([](const Problem& problem) {
        const Frame* frame = leading_frame(problem.stack);
        return frame != nullptr && frame->users && frame->path.empty();
      })) {
    report.notes.emplace_back("compile with -g to get source lines");
  }
  if (any_problem([](const Problem& problem) {
        return problem.kind.starts_with("Uninit") && problem.details.empty();
      })) {
    report.notes.emplace_back("--track-origins=yes shows where uninitialised values come from");
  }
}

}  // namespace

Report merge(const Inputs& inputs) {
  ProblemSet problems;
  std::vector<Findings> all = examine_all(inputs.sources, problems);
  std::stable_sort(all.begin(), all.end(), [](auto& a, auto& b) { return a.rank < b.rank; });

  Report report;
  report.earlier_runs = inputs.earlier_runs;
  std::int64_t run_time = 0;
  for (Findings& findings : all) {
    report.ranks.add(findings.rank);
    if (findings.checked) report.checked.add(findings.rank);
    if (!contains(report.tool, findings.tool)) {
      report.tool += (report.tool.empty() ? "" : ", ") + findings.tool;
    }
    if (report.command.empty()) report.command = findings.command;
    if (findings.heap) report.heaps.push_back(std::move(*findings.heap));
    for (ToolFile& file : findings.tool_files) report.tool_files.push_back(std::move(file));
    run_time = std::max(run_time, findings.time);
  }
  report.problems = problems.take();
  add_source_lines(report.problems, run_time);
  add_failures(report, all);
  if (inputs.run) judge_run(report, *inputs.run, all);
  add_notes(report, all);
  return report;
}

}  // namespace vgsafe::cli

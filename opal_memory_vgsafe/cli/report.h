// What a whole job's results come to. Every string in it is printable().
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/ranks.h"
#include "cli/stack.h"
#include "cli/status.h"

namespace vgsafe::cli {

// Worst first.
enum class Severity { corruption, error, uninitialised, leak, possible_leak, reachable };

// "error", "warning" or "note"
const char* level_name(Severity severity);

// A further remark of Valgrind's, such as where a block was allocated.
struct Detail {
  std::string text;
  Stack stack;
};

struct Problem {
  std::string kind;  // Valgrind's name, such as InvalidWrite
  std::string message;
  Severity severity = Severity::error;
  Stack stack;
  std::vector<Detail> details;
  RankSet ranks;
  std::uint64_t count = 0;  // occurrences, or blocks for a leak
  std::uint64_t leaked_bytes = 0;
  std::string fingerprint;  // holds no line number
  std::string source;       // the leading frame's line, if the file is as it was in the run
  bool known = false;       // it is in the baseline

  [[nodiscard]] bool is_leak() const { return kind.starts_with("Leak_"); }
  // "ranks 0-3, 4 times"
  [[nodiscard]] std::string extent() const;
};

// Why the results are not those of a whole, successful run.
struct Failure {
  RankSet ranks;             // empty for the job as a whole
  std::string what;          // follows the ranks: "exited with status 3"
  Stack stack;               // where it happened, if known
  std::string file;          // one file that tells more
  bool consequence = false;  // usually the result of another rank's failure

  [[nodiscard]] std::string describe() const;
};

struct HeapProfile {
  struct Point {
    std::uint64_t time;
    std::uint64_t bytes;
  };
  struct Holder {
    std::string place;
    std::uint64_t bytes;
  };

  Rank rank;
  std::string file;
  std::string time_unit;  // Massif's: "ms", "i" or "B"
  std::vector<Point> points;
  Point peak{};
  std::vector<Holder> holders;  // of the peak, largest first; they add up to it

  [[nodiscard]] std::string label() const;
  [[nodiscard]] std::string time_text(std::uint64_t time) const;
  // "41.5%"
  [[nodiscard]] std::string share(const Holder& holder) const;
};

// A Callgrind or DHAT profile, which has a viewer of its own.
struct ToolFile {
  Rank rank;
  std::string file;
};

struct Report {
  std::string tool;
  std::string command;
  std::string folder;
  std::string page;  // the HTML form, if there is one
  std::size_t earlier_runs = 0;
  RankSet ranks;
  RankSet checked;  // those that ran under the tool
  std::vector<Problem> problems;
  std::vector<Failure> failures;
  std::vector<HeapProfile> heaps;  // by rank
  std::vector<ToolFile> tool_files;
  std::vector<std::string> notes;
  bool has_baseline = false;
  std::size_t fixed = 0;  // baseline problems that are gone

  [[nodiscard]] std::size_t new_problems() const;
  [[nodiscard]] Status status() const;
  // "clean", "problems" or "failed"
  [[nodiscard]] const char* outcome() const;
  // "1 problem on 8 ranks"
  [[nodiscard]] std::string summary() const;
  // Highest peak first.
  [[nodiscard]] std::vector<const HeapProfile*> heaps_by_peak() const;
  // The highest, median, lowest and sum of the peaks.
  [[nodiscard]] std::string peak_summary() const;
};

}  // namespace vgsafe::cli

// The line that shows on a terminal how far a job has come, below the program's own output.
#pragma once

#include <set>

#include "cli/results.h"

namespace vgsafe::cli {

class Progress {
 public:
  explicit Progress(fs::path run) : run_{std::move(run)} {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { show(""); }

  // Writes the program's output.
  void pass_on(std::string_view output);
  void update();
  void stopping() { stopping_ = true; }

 private:
  void count_ranks();
  void show(const std::string& line);

  fs::path run_;
  std::int64_t started_ = milliseconds_now();
  std::int64_t next_count_ = 0;
  std::int64_t last_output_ = 0;
  std::size_t ranks_started_ = 0;
  std::set<Rank> finished_;
  std::string shown_;
  bool at_line_start_ = true;
  bool stopping_ = false;
};

}  // namespace vgsafe::cli

// Reads ranks' folders and users' files, and judges whether each process ran to its end.
#pragma once

#include "cli/inputs.h"
#include "cli/problem_set.h"

namespace vgsafe::cli {

// What one rank or file holds, apart from its problems.
struct Findings {
  Rank rank;
  std::string tool;
  std::string command;
  bool checked = true;
  std::int64_t job_size = 0;
  std::int64_t time = 0;  // when it ran, in milliseconds since 1970
  std::optional<Failure> failure;
  std::optional<HeapProfile> heap;
  std::vector<ToolFile> tool_files;
  bool started_unchecked_programs = false;
};

// `order` is the source's place among all of them.
Findings examine(const Source& source, std::size_t order, ProblemSet& problems);

}  // namespace vgsafe::cli

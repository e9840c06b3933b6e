// The command line.
#pragma once

#include <map>
#include <optional>

#include "cli/text.h"

namespace vgsafe::cli {

inline constexpr const char* kDefaultResults = "vgsafe-results";

// How each rank is run.
struct CheckOptions {
  std::string tool = "memcheck";
  std::string ranks;  // empty for all
  bool heap = false;
  Words valgrind;

  [[nodiscard]] bool uses_valgrind() const { return tool != "none"; }
};

struct ReportOptions {
  std::map<std::string, std::string> files;  // by format; "-" is standard output
  std::string baseline;
  bool verbose = false;
};

struct Options {
  std::string command;
  std::string help;  // if not empty, all that there is to do is print it
  CheckOptions check;
  ReportOptions report;
  std::string results = kDefaultResults;
  std::optional<int> rank_count;
  Words mpirun;
  Words operands;  // the program and its arguments, or what to report on
};

Options parse_options(const Words& arguments);

}  // namespace vgsafe::cli

// Reads the output of valgrind --xml=yes, whole or cut off.
#pragma once

#include "cli/problem_set.h"

namespace vgsafe::cli {

// What a file says of its process, apart from the errors.
struct XmlProcess {
  Rank rank;
  std::string tool;
  std::string command;
  std::int64_t pid = 0;
  bool complete = false;
  bool damaged = false;  // some record could not be read
  int fatal_signal = 0;
  Stack fatal_stack;
};

// `rank` serves unless the file itself names a rank or, for want of one, a process id.
// `order` is Sighting::file.
XmlProcess read_valgrind_xml(const std::string& file, Rank rank, std::size_t order,
                             ProblemSet& problems);

}  // namespace vgsafe::cli

// Reads a Massif profile, whole or cut off.
#pragma once

#include "cli/report.h"

namespace vgsafe::cli {

struct MassifProcess {
  HeapProfile heap;
  std::string command;
  bool complete = false;
  std::size_t bad_line = 0;  // the first that made no sense, or 0
};

MassifProcess read_massif(const std::string& file, Rank rank);

}  // namespace vgsafe::cli

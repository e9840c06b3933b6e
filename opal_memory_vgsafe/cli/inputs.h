// Finds what `vgsafe report` is to read.
#pragma once

#include "cli/results.h"

namespace vgsafe::cli {

enum class FileKind { xml, massif, valgrind_text, empty, binary, other };

// Tells by the first bytes.
FileKind kind_of(const fs::path& file);

// One rank's folder in a run, or one file that the user made.
struct Source {
  fs::path path;
  bool is_rank_folder = false;
  std::optional<Rank> rank;
};

struct Inputs {
  std::optional<fs::path> run;
  std::vector<Source> sources;
  std::size_t earlier_runs = 0;  // that were passed over for the latest
};

Inputs find_inputs(const Words& paths);

// The last number in a file's name, as in massif.out.4711.
std::optional<std::int64_t> number_in_name(const fs::path& file);

}  // namespace vgsafe::cli

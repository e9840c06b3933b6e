// Decides which of Valgrind's errors are the same problem, and gathers them.
#pragma once

#include <functional>
#include <span>
#include <unordered_map>

#include "cli/report.h"

namespace vgsafe::cli {

// One error, inside a reader's buffer.
struct Sighting {
  std::string_view kind;
  std::string_view message;
  std::span<const FrameView> stack;
  std::span<const FrameView> origin = {};  // the call that started an MPI operation
  Rank rank;
  std::uint64_t count = 1;
  std::uint64_t leaked_bytes = 0;
  std::size_t file = 0;  // The earliest file supplies the example, whatever thread reads it.
  std::function<std::vector<Detail>()> details;
};

class ProblemSet {
 public:
  // The result stays valid until merge() or take().
  Problem& add(const Sighting& sighting);
  void merge(ProblemSet&& other);
  // Worst first.
  std::vector<Problem> take();

 private:
  struct Entry {
    Problem problem;
    std::size_t file = 0;
  };

  std::unordered_map<std::string, Entry> entries_;
  std::string key_;
};

}  // namespace vgsafe::cli

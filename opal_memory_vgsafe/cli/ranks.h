// Names for processes, and compact sets of them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace vgsafe::cli {

struct Rank {
  static constexpr int kFirstJob = 0;  // Spawned jobs count from 1.
  static constexpr int kNoJob = -1;    // A file that names no rank: the number is a process id.

  int job = kFirstJob;
  std::int64_t number = 0;

  bool operator==(const Rank&) const = default;
  bool operator<(const Rank& other) const {
    return job != other.job ? job < other.job : number < other.number;
  }
};

class RankSet {
 public:
  RankSet() = default;
  explicit RankSet(Rank rank) { add(rank); }
  // Reads a list such as "0-3,7", of the first job.
  static RankSet parse(std::string_view list);

  void add(Rank rank) { add(rank.job, rank.number, rank.number); }
  void add(int job, std::int64_t first, std::int64_t last);
  void add(const RankSet& other);

  [[nodiscard]] bool empty() const { return spans_.empty(); }
  [[nodiscard]] std::uint64_t size() const;
  [[nodiscard]] bool has(Rank rank) const;
  [[nodiscard]] Rank last() const { return {spans_.back().job, spans_.back().last}; }
  [[nodiscard]] std::vector<int> jobs() const;

  // "0-3,7"
  [[nodiscard]] std::string list(int job, std::size_t most_spans = SIZE_MAX) const;
  // "ranks 0-3,7 and rank 0 of spawned job 1", shortened when it would fill a line.
  [[nodiscard]] std::string describe() const;
  // "8 ranks", or "2 processes" when some have no rank.
  [[nodiscard]] std::string count() const;

 private:
  struct Span {
    int job;
    std::int64_t first;
    std::int64_t last;

    bool operator<(const Span& other) const {
      return Rank{job, first} < Rank{other.job, other.first};
    }
  };

  void append(const Span& span);

  std::vector<Span> spans_;  // sorted, and no two touch
};

}  // namespace vgsafe::cli

#include "cli/progress.h"

#include <fmt/core.h>

#include <cstdio>

namespace vgsafe::cli {

void Progress::show(const std::string& line) {
  if (line == shown_) return;
  shown_ = line;
  std::fputs(("\r\033[K" + line).c_str(), stderr);
}

void Progress::pass_on(std::string_view output) {
  show("");
  std::fwrite(output.data(), 1, output.size(), stderr);
  at_line_start_ = output.ends_with('\n');
  last_output_ = milliseconds_now();
}

// A large job on a slow file system is counted less often.
void Progress::count_ranks() {
  const std::int64_t before = milliseconds_now();
  try {
    const std::vector<Rank> ranks = list_ranks(run_);
    ranks_started_ = ranks.size();
    for (const Rank rank : ranks) {
      if (finished_.contains(rank)) continue;
      const auto record = read_rank_record(rank_folder(run_, rank));
      if (record && record->ending) finished_.insert(rank);
    }
  } catch (const std::runtime_error&) {  // The job matters more than its progress line.
    finished_.clear();
  }
  const std::int64_t after = milliseconds_now();
  next_count_ = after + std::max<std::int64_t>(500, 50 * (after - before));
}

void Progress::update() {
  constexpr std::int64_t kQuietMilliseconds = 150;
  const std::int64_t now = milliseconds_now();
  if (!at_line_start_ || now - last_output_ < kQuietMilliseconds) return;
  if (now >= next_count_) count_ranks();
  const std::int64_t seconds = (now - started_) / 1000;
  show(fmt::format("vgsafe: {}:{:02}  {} running, {} finished{}", seconds / 60, seconds % 60,
                   counted(ranks_started_ - finished_.size(), "rank"), finished_.size(),
                   stopping_ ? ", stopping" : ""));
}

}  // namespace vgsafe::cli

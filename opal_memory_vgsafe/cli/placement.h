// Which rank of which job this process is, and so where its results go.
#pragma once

#include "cli/results.h"

namespace vgsafe::cli {

struct Placement {
  Rank rank;
  std::int64_t job_size = 0;  // 0 if the launcher does not say
  std::string family;         // the same for a job and those that it spawns, on every node
  std::string job;            // tells apart the jobs of one long-lived launcher

  // Nothing when no launcher started this process.
  static std::optional<Placement> from_environment();

  // Makes this rank's folder in the job's folder in `results`, and returns the latter.
  [[nodiscard]] fs::path claim_in(const fs::path& results) const;
};

}  // namespace vgsafe::cli

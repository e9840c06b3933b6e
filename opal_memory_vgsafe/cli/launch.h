// The commands that start programs. Each returns the exit status.
#pragma once

#include "cli/options.h"

namespace vgsafe::cli {

// `vgsafe run`
int run_job(const Options& options);
// `vgsafe exec`
int exec_rank(const Options& options);

// Called by this name, the command is one rank of a `vgsafe run`.
inline constexpr const char* kRankProgram = "vgsafe-rank";
int serve_rank(const Words& command);

}  // namespace vgsafe::cli

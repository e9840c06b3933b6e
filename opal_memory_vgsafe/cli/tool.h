// Running a rank under its Valgrind tool, with vgsafe selected.
#pragma once

#include "cli/placement.h"

namespace vgsafe::cli {

// Refuses if the plugin, the heap or Valgrind is needed and missing.
void require_parts(const CheckOptions& check);
// Refuses with Valgrind's own words, once rather than on every rank.
void require_valid_valgrind_options(const CheckOptions& check);
void require_ranks_within(const CheckOptions& check, std::int64_t job_size);

// Selects vgsafe for the processes that this one starts, unless the user chose another component.
void select_vgsafe();

// Runs the command and records how it ended, in the rank's folder of `run`. There is no placement
// without a launcher.
Ending run_rank(const CheckOptions& check, const Words& command, const fs::path& run,
                const std::optional<Placement>& placement);

}  // namespace vgsafe::cli

#include "cli/placement.h"

#include <algorithm>

#include "cli/environment.h"
#include "cli/status.h"

namespace vgsafe::cli {
namespace {

std::optional<unsigned> number_in(const char* name) { return to_number<unsigned>(variable(name)); }

// Open MPI 4 names a job by a number whose low 16 bits count the launcher's jobs, and 5 by
// "LAUNCHER@COUNT". In both the first job is 1.
Placement under_mpirun(unsigned rank) {
  const std::string name = variable("PMIX_NAMESPACE");
  std::string launcher = name.substr(0, name.rfind('@'));
  int count = to_number<int>(name.substr(name.rfind('@') + 1)).value_or(1);
  if (const auto number = to_number(name)) {
    launcher = std::to_string(*number >> 16);
    count = static_cast<int>(*number & 0xffff);
  }
  const bool spawned = !variable("OMPI_PARENT_PORT").empty();
  // Where it is set, this key is random for each mpirun.
  const std::string key = launcher + variable("OMPI_MCA_orte_precondition_transports");
  return {{spawned ? std::max(1, count - 1) : Rank::kFirstJob, rank},
          number_in("OMPI_COMM_WORLD_SIZE").value_or(0),
          stable_hash(key).substr(8),
          name};
}

}  // namespace

std::optional<Placement> Placement::from_environment() {
  if (const auto rank = number_in("OMPI_COMM_WORLD_RANK")) return under_mpirun(*rank);
  // A batch script has SLURM_PROCID too, but no step.
  const auto step = number_in("SLURM_STEP_ID");
  if (const auto rank = number_in("SLURM_PROCID"); rank && step) {
    return Placement{{Rank::kFirstJob, *rank},
                     number_in("SLURM_STEP_NUM_TASKS").value_or(0),
                     fmt::format("{}.{}", number_in("SLURM_JOB_ID").value_or(0), *step),
                     variable("SLURM_RESTART_COUNT")};
  }
  if (const auto rank = number_in("PMIX_RANK")) {
    return Placement{
        {Rank::kFirstJob, *rank}, 0, stable_hash(variable("PMIX_NAMESPACE")).substr(8), ""};
  }
  return std::nullopt;
}

fs::path Placement::claim_in(const fs::path& results) const {
  const std::string stem = "job-" + family + "-";
  if (rank.job != Rank::kFirstJob && fs::is_directory(results)) {
    const std::vector<fs::path> runs = list_runs(results);
    const auto parent = std::find_if(runs.rbegin(), runs.rend(), [&](const fs::path& run) {
      return base_name(run.native()).starts_with(stem);
    });
    if (parent != runs.rend() && claim_folder(rank_folder(*parent, rank))) return *parent;
  }
  // Launchers can repeat a name, as in containers. Then every rank finds its folder taken, and all
  // move on to the same next name.
  const std::string name = stem + stable_hash(fmt::format("{} {}", job_size, job)).substr(12);
  for (int use = 1;; ++use) {
    fs::path run = results / (use == 1 ? name : fmt::format("{}.{}", name, use));
    if (claim_folder(rank_folder(run, rank))) return run;
  }
}

}  // namespace vgsafe::cli

// The result folder:
//
//   run-1/ or job-KEY/      one for each run
//     run.json              written by `vgsafe run` only
//     rank-0/               rank.json, and the tool's files by process id
//     spawn-1/rank-0/       the ranks of spawned jobs
//
// No file has two writers, so many nodes can share the folder without locks.
#pragma once

#include <filesystem>

#include "cli/options.h"
#include "cli/ranks.h"

namespace vgsafe::cli {

namespace fs = std::filesystem;

// Valgrind's own messages. With %p in this name too, a forked child would write into its parent's
// XML.
inline constexpr const char* kValgrindLog = "valgrind.log";

// How a process ended.
struct Ending {
  int status = 0;
  int signal = 0;

  [[nodiscard]] bool succeeded() const { return status == 0 && signal == 0; }
  [[nodiscard]] int as_status() const { return signal != 0 ? 128 + signal : status; }
  // "exited with status 3"
  [[nodiscard]] std::string describe() const;
};

struct RunRecord {
  static constexpr const char* kFile = "run.json";

  CheckOptions check;
  std::string command;
  std::int64_t started = 0;  // milliseconds since 1970
  std::optional<Ending> launcher;
  int interrupted_by = 0;
};

struct RankRecord {
  static constexpr const char* kFile = "rank.json";

  std::string tool;
  bool checked = true;    // false for a rank that --ranks left out
  bool launched = true;   // false without mpirun or srun
  bool followed = false;  // the programs that it starts run under the tool too
  std::string command;
  std::string host;
  std::int64_t job_size = 0;  // 0 if unknown
  std::int64_t started = 0;
  std::int64_t pid = 0;
  std::optional<Ending> ending;
};

std::int64_t milliseconds_now();
std::int64_t milliseconds_written(const fs::path& file);

void write_record(const fs::path& run, const RunRecord& record);
void write_record(const fs::path& rank_folder, const RankRecord& record);
// Nothing if the file is missing or damaged.
std::optional<RunRecord> read_run_record(const fs::path& run);
std::optional<RankRecord> read_rank_record(const fs::path& rank_folder);

// Makes run-N in `results`, with a number that no other run has.
fs::path create_run(const fs::path& results);
fs::path rank_folder(const fs::path& run, Rank rank);
// False if the folder exists already.
bool claim_folder(const fs::path& folder);

// The entries of a folder, sorted.
std::vector<fs::directory_entry> list_folder(const fs::path& folder);
std::vector<Rank> list_ranks(const fs::path& run);
bool is_run(const fs::path& folder);
// The runs in `results`, oldest first.
std::vector<fs::path> list_runs(const fs::path& results);

}  // namespace vgsafe::cli

#include "cli/results.h"

#include <json/value.h>

#include <algorithm>
#include <chrono>

#include "cli/files.h"
#include "cli/status.h"

namespace vgsafe::cli {
namespace {

constexpr const char* kRunFormat = "vgsafe-run";
constexpr const char* kRankFormat = "vgsafe-rank";

void put_ending(Json::Value& document, const std::optional<Ending>& ending) {
  if (!ending) return;
  document["status"] = ending->status;
  document["signal"] = ending->signal;
}

std::optional<Ending> get_ending(const Json::Value& document) {
  if (!document.isMember("status")) return std::nullopt;
  return Ending{document["status"].asInt(), document["signal"].asInt()};
}

template <typename Record, typename Fill>
std::optional<Record> read_record(const fs::path& folder, const char* format, const Fill& fill) {
  const fs::path file = folder / Record::kFile;
  if (!fs::exists(file)) return std::nullopt;
  const Json::Value document = read_document(file, format);
  if (document.isNull()) return std::nullopt;
  try {
    return fill(document);
  } catch (const Json::LogicError&) {  // a member of the wrong type
    return std::nullopt;
  }
}

// The N of a name such as "rank-N".
std::optional<int> numbered(const fs::path& path, std::string_view stem) {
  const std::string_view name = base_name(path.native());
  if (!name.starts_with(stem) || name.substr(stem.size()).starts_with('-')) return std::nullopt;
  return to_number<int>(name.substr(stem.size()));
}

// Nothing if `folder` is not a run.
std::optional<std::int64_t> start_of(const fs::path& folder) {
  if (const auto record = read_run_record(folder)) return record->started;
  for (const Rank rank : list_ranks(folder)) {
    if (const auto record = read_rank_record(rank_folder(folder, rank))) return record->started;
  }
  return std::nullopt;
}

}  // namespace

std::string Ending::describe() const {
  return signal != 0 ? "killed by " + signal_name(signal)
                     : fmt::format("exited with status {}", status);
}

std::int64_t milliseconds_now() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds{1};
}

std::int64_t milliseconds_written(const fs::path& file) {
  const auto time = fs::file_time_type::clock::to_sys(fs::last_write_time(file));
  return time.time_since_epoch() / std::chrono::milliseconds{1};
}

void write_record(const fs::path& run, const RunRecord& record) {
  Json::Value document = new_document(kRunFormat);
  document["tool"] = record.check.tool;
  document["ranks"] = record.check.ranks;
  document["heap"] = record.check.heap;
  for (const std::string& word : record.check.valgrind) document["valgrind"].append(word);
  document["command"] = record.command;
  document["started"] = record.started;
  document["interrupted_by"] = record.interrupted_by;
  put_ending(document, record.launcher);
  replace_file(run / RunRecord::kFile, json_text(document));
}

std::optional<RunRecord> read_run_record(const fs::path& run) {
  return read_record<RunRecord>(run, kRunFormat, [](const Json::Value& document) {
    RunRecord record;
    record.check.tool = printable(document["tool"].asString());
    record.check.ranks = document["ranks"].asString();
    record.check.heap = document["heap"].asBool();
    for (const auto& word : document["valgrind"]) record.check.valgrind.push_back(word.asString());
    record.command = printable(document["command"].asString());
    record.started = document["started"].asInt64();
    record.interrupted_by = document["interrupted_by"].asInt();
    record.launcher = get_ending(document);
    return record;
  });
}

void write_record(const fs::path& rank_folder, const RankRecord& record) {
  Json::Value document = new_document(kRankFormat);
  document["tool"] = record.tool;
  document["checked"] = record.checked;
  document["launched"] = record.launched;
  document["followed"] = record.followed;
  document["command"] = record.command;
  document["host"] = record.host;
  document["job_size"] = record.job_size;
  document["started"] = record.started;
  document["pid"] = record.pid;
  put_ending(document, record.ending);
  replace_file(rank_folder / RankRecord::kFile, json_text(document));
}

std::optional<RankRecord> read_rank_record(const fs::path& rank_folder) {
  return read_record<RankRecord>(rank_folder, kRankFormat, [](const Json::Value& document) {
    return RankRecord{.tool = printable(document["tool"].asString()),
                      .checked = document["checked"].asBool(),
                      .launched = document["launched"].asBool(),
                      .followed = document["followed"].asBool(),
                      .command = printable(document["command"].asString()),
                      .host = printable(document["host"].asString()),
                      .job_size = document["job_size"].asInt(),
                      .started = document["started"].asInt64(),
                      .pid = document["pid"].asInt64(),
                      .ending = get_ending(document)};
  });
}

bool claim_folder(const fs::path& folder) {
  std::error_code error;
  if (folder.has_parent_path()) fs::create_directories(folder.parent_path(), error);
  const bool made = !error && fs::create_directory(folder, error);
  if (error) refuse("cannot make the folder {}: {}", folder.string(), error.message());
  return made;
}

fs::path create_run(const fs::path& results) {
  std::int64_t last = 0;
  if (fs::is_directory(results)) {
    for (const auto& entry : list_folder(results)) {
      last = std::max<std::int64_t>(last, numbered(entry, "run-").value_or(0));
    }
  }
  for (;;) {
    fs::path run = results / fmt::format("run-{}", ++last);
    if (claim_folder(run)) return run;
  }
}

fs::path rank_folder(const fs::path& run, Rank rank) {
  const fs::path job = rank.job == Rank::kFirstJob ? run : run / fmt::format("spawn-{}", rank.job);
  return job / fmt::format("rank-{}", rank.number);
}

std::vector<fs::directory_entry> list_folder(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::directory_entry> entries{fs::directory_iterator{folder, error}, {}};
  if (error) refuse("cannot read {}: {}", folder.string(), error.message());
  std::sort(entries.begin(), entries.end(),
            [](const auto& a, const auto& b) { return a.path().native() < b.path().native(); });
  return entries;
}

std::vector<Rank> list_ranks(const fs::path& run) {
  std::vector<Rank> ranks;
  for (const auto& entry : list_folder(run)) {
    if (!entry.is_directory()) continue;
    if (const auto number = numbered(entry, "rank-")) ranks.push_back({Rank::kFirstJob, *number});
    if (const auto job = numbered(entry, "spawn-")) {
      for (const Rank rank : list_ranks(entry)) ranks.push_back({*job, rank.number});
    }
  }
  std::sort(ranks.begin(), ranks.end());
  return ranks;
}

bool is_run(const fs::path& folder) { return start_of(folder).has_value(); }

std::vector<fs::path> list_runs(const fs::path& results) {
  std::multimap<std::int64_t, fs::path> by_start;
  for (const auto& entry : list_folder(results)) {
    const bool named_so = starts_with_any(base_name(entry.path().native()), {"run-", "job-"});
    if (!named_so || !entry.is_directory()) continue;
    // A run that was killed before any record was written is still the latest.
    by_start.emplace(start_of(entry).value_or(milliseconds_written(entry)), entry);
  }
  std::vector<fs::path> runs;
  runs.reserve(by_start.size());
  for (const auto& [start, run] : by_start) runs.push_back(run);
  return runs;
}

}  // namespace vgsafe::cli

#include "cli/inputs.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <set>

#include "cli/status.h"

namespace vgsafe::cli {
namespace {

constexpr std::string_view kDigits = "0123456789";

// As in vg.rank3.xml or rank-3/vg.xml.
std::optional<Rank> rank_in_path(const fs::path& file) {
  for (const std::string name : {file.filename(), file.parent_path().filename()}) {
    std::size_t at = name.rfind("rank");
    if (at == std::string::npos) continue;
    at += std::strlen("rank");
    if (at < name.size() && contains("-_.", name.substr(at, 1))) ++at;
    const auto number = to_number<int>(name.substr(at, name.find_first_not_of(kDigits, at) - at));
    if (number) return Rank{Rank::kFirstJob, *number};
  }
  return std::nullopt;
}

// Files numbered 0, 1, 2 and so on are ranks, since no process has the id 0.
void number_ranks(std::vector<Source>& sources) {
  std::set<std::int64_t> numbers;
  for (const Source& source : sources) numbers.insert(number_in_name(source.path).value_or(-1));
  const bool are_ranks = *numbers.begin() == 0 && *numbers.rbegin() + 1 == std::ssize(numbers);
  for (Source& source : sources) {
    source.rank = rank_in_path(source.path);
    if (are_ranks && !source.rank) source.rank = {Rank::kFirstJob, *number_in_name(source.path)};
  }
}

void check_named_file(const fs::path& file) {
  const FileKind kind = kind_of(file);
  if (kind == FileKind::valgrind_text) {
    refuse("{} is Valgrind's text output; run it with --xml=yes --xml-file=vg.%p.xml",
           file.string());
  }
  if (kind == FileKind::binary || kind == FileKind::other) {
    refuse("{} is neither Valgrind XML nor a Massif profile, in UTF-8 and uncompressed",
           file.string());
  }
}

std::vector<fs::path> result_files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  std::optional<fs::path> text_log;
  for (const auto& entry : list_folder(folder)) {
    if (!entry.is_regular_file()) continue;
    const FileKind kind = kind_of(entry);
    const std::string name = entry.path().filename();
    const bool named_so =
        name.ends_with(".xml") || name.ends_with(".xml.gz") || name.starts_with("massif.out");
    if (kind == FileKind::binary && named_so) check_named_file(entry);
    if (kind == FileKind::xml || kind == FileKind::massif ||
        (kind == FileKind::empty && named_so)) {
      files.push_back(entry);
    }
    if (kind == FileKind::valgrind_text) text_log = entry;
  }
  if (files.empty() && text_log) check_named_file(*text_log);
  if (files.empty()) refuse("{} holds no run, Valgrind XML or Massif profile", folder.string());
  return files;
}

std::optional<Inputs> run_in(const fs::path& folder) {
  Inputs inputs;
  if (is_run(folder)) {
    inputs.run = folder;
  } else {
    const std::vector<fs::path> runs = list_runs(folder);
    if (std::none_of(runs.rbegin(), runs.rend(), is_run)) return std::nullopt;
    inputs.run = runs.back();
    inputs.earlier_runs = runs.size() - 1;
  }
  for (const Rank rank : list_ranks(*inputs.run)) {
    inputs.sources.push_back({rank_folder(*inputs.run, rank), true, rank});
  }
  return inputs;
}

}  // namespace

FileKind kind_of(const fs::path& file) {
  std::ifstream in{file, std::ios::binary};
  if (!in) refuse("cannot read {}: {}", file.string(), std::strerror(errno));
  std::array<char, 1024> buffer{};
  in.read(buffer.data(), buffer.size());
  std::string_view head{buffer.data(), static_cast<std::size_t>(in.gcount())};
  if (head.starts_with("\uFEFF")) head.remove_prefix(std::strlen("\uFEFF"));
  head = trim(head);
  if (head.empty()) return FileKind::empty;
  if (head.find('\0') != std::string_view::npos && !head.starts_with("<?xml"))
    return FileKind::binary;
  if (head.starts_with('<') && contains(head, "<valgrindoutput>")) return FileKind::xml;
  if (std::string_view{"<?xml version=\"1.0\"?>\n\n<valgrindoutput>"}.starts_with(head)) {
    return FileKind::xml;
  }
  if (head.starts_with("desc:") && !contains(head, " cache:")) return FileKind::massif;
  return head.starts_with("==") && contains(head, "== ") ? FileKind::valgrind_text
                                                         : FileKind::other;
}

std::optional<std::int64_t> number_in_name(const fs::path& file) {
  const std::string name = file.filename();
  const std::size_t last = name.find_last_of(kDigits);
  if (last == std::string::npos) return std::nullopt;
  const std::size_t first = name.find_last_not_of(kDigits, last) + 1;
  return to_number<unsigned>(name.substr(first, last + 1 - first));
}

Inputs find_inputs(const Words& paths) {
  Inputs inputs;
  std::set<fs::path> seen;
  for (const fs::path path : paths) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (error) refuse("cannot read {}: {}", path.string(), error.message());
    std::vector<fs::path> files{path};
    if (fs::is_directory(status)) {
      if (auto run = run_in(path)) {
        if (paths.size() == 1) return *run;
        refuse("{} holds a whole run, so report on it alone", path.string());
      }
      if (!fs::exists(path / RankRecord::kFile)) files = result_files_in(path);
    } else if (fs::is_regular_file(status)) {
      check_named_file(path);
    } else {
      refuse("{} is neither a file nor a folder", path.string());
    }
    for (const fs::path& file : files) {
      if (seen.insert(fs::canonical(file)).second)
        inputs.sources.push_back({file, fs::is_directory(file), {}});
    }
  }
  number_ranks(inputs.sources);
  return inputs;
}

}  // namespace vgsafe::cli

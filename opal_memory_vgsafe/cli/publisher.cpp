#include "cli/publisher.h"

#include <unistd.h>

#include <cstring>
#include <set>

#include "cli/environment.h"
#include "cli/files.h"
#include "cli/formats.h"
#include "cli/merge.h"

namespace vgsafe::cli {
namespace {

constexpr const char* kSavedPage = "report.html";

std::string render(const std::string& format, const Report& report) {
  if (format == "html") return as_html(report);
  if (format == "json") return as_json(report);
  return format == "junit" ? as_junit(report) : as_sarif(report);
}

void check_destination(const std::string& format, const fs::path& file) {
  if (fs::is_directory(file))
    refuse("--{} takes a file, and {} is a folder", format, file.string());
  if (fs::is_regular_file(file) && fs::file_size(file) > 0) {
    const FileKind kind = kind_of(file);
    if (kind == FileKind::xml || kind == FileKind::massif) {
      refuse("--{} would overwrite Valgrind's output in {}", format, file.string());
    }
  }
  const fs::path place = fs::exists(file) ? file : fs::absolute(file).parent_path();
  if (access(place.c_str(), W_OK) != 0) {
    refuse("cannot write {}: {}", file.string(), std::strerror(errno));
  }
}

}  // namespace

Publisher::Publisher(ReportOptions options) : options_{std::move(options)} {
  std::set<std::string> taken;
  for (const auto& [format, file] : options_.files) {
    if (!taken.insert(file).second) refuse("two formats cannot both go to {}", file);
    if (file != "-") check_destination(format, file);
  }
  if (!options_.baseline.empty()) baseline_.emplace(options_.baseline);
}

Report Publisher::prepare(const Inputs& inputs) const {
  Report report = merge(inputs);
  if (baseline_) baseline_->mark_known(report);
  return report;
}

void Publisher::publish(Report& report, std::FILE* terminal) const {
  if (const auto html = options_.files.find("html"); html != options_.files.end()) {
    report.page = printable(html->second);
  }
  bool stdout_taken = false;
  for (const auto& [format, file] : options_.files) stdout_taken |= file == "-";
  if (terminal != stdout || !stdout_taken) {
    print(terminal, as_text(report, {options_.verbose, wants_colour(terminal)}));
  }
  for (const auto& [format, file] : options_.files) {
    const std::string text = render(format, report);
    file == "-" ? print(stdout, text) : write_file(file, text);
  }
}

Status Publisher::report_on(const Inputs& inputs, std::FILE* terminal) const {
  Report report = prepare(inputs);
  if (inputs.run && fs::exists(*inputs.run / kSavedPage)) {
    report.page = printable((*inputs.run / kSavedPage).native());
  }
  publish(report, terminal);
  return report.status();
}

Status Publisher::finish_run(const fs::path& run) const {
  Report report = prepare(find_inputs({run}));
  report.page = printable((run / kSavedPage).native());
  publish(report, stderr);
  replace_file(run / kSavedReport, as_json(report));
  replace_file(run / kSavedPage, as_html(report));
  return report.status();
}

void print(std::FILE* stream, std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stream) != text.size() || std::fflush(stream) != 0) {
    refuse("cannot write the output: {}", std::strerror(errno));
  }
}

bool wants_colour(std::FILE* stream) {
  return isatty(fileno(stream)) != 0 && variable("NO_COLOR").empty() && variable("TERM") != "dumb";
}

}  // namespace vgsafe::cli

#include "cli/baseline.h"

#include <json/value.h>

#include "cli/files.h"
#include "cli/formats.h"
#include "cli/merge.h"

namespace vgsafe::cli {
namespace {

std::string without_blanks(std::string_view source) { return replace_all(source, " ", ""); }

unsigned line_of(const Problem& problem) {
  const Frame* frame = leading_frame(problem.stack);
  return frame != nullptr ? frame->line : 0;
}

}  // namespace

Baseline::Baseline(const std::string& path) {
  if (fs::is_regular_file(path) && kind_of(path) != FileKind::xml) {
    read_report(path);
    return;
  }
  const Inputs inputs = find_inputs({path});
  // The saved report has the source lines as they were then.
  if (inputs.run && fs::exists(*inputs.run / kSavedReport)) {
    read_report(*inputs.run / kSavedReport);
    return;
  }
  for (const Problem& problem : merge(inputs).problems) {
    known_.emplace(problem.fingerprint, Known{without_blanks(problem.source), line_of(problem)});
  }
}

void Baseline::read_report(const std::string& file) {
  const Json::Value report = read_document(file, kReportFormat);
  if (!report["problems"].isArray()) {
    refuse("the baseline {} is not a whole JSON report in UTF-8; --json FILE writes one", file);
  }
  for (const Json::Value& problem : report["problems"]) {
    if (!problem.isObject() || !problem["fingerprint"].isString()) {
      refuse("the baseline {} has a problem without a fingerprint", file);
    }
    const std::string source = problem["source"].isString() ? problem["source"].asString() : "";
    const unsigned line = problem["line"].isUInt() ? problem["line"].asUInt() : 0;
    known_.emplace(problem["fingerprint"].asString(), Known{without_blanks(source), line});
  }
}

// A fingerprint names the kind of problem and the functions on its stack. Problems that share one
// are paired off, each old one serving once, by the surest evidence first.
void Baseline::mark_known(Report& report) const {
  enum Evidence { kTextAndLine, kText, kLine, kFunctions };
  std::multimap<std::string, Known> unpaired = known_;
  for (const Evidence evidence : {kTextAndLine, kText, kLine, kFunctions}) {
    for (Problem& problem : report.problems) {
      const std::string source = without_blanks(problem.source);
      auto [old, end] = unpaired.equal_range(problem.fingerprint);
      for (; old != end && !problem.known; ++old) {
        const bool have_texts = !source.empty() && !old->second.source.empty();
        const bool texts_allow = have_texts ? source == old->second.source : evidence >= kLine;
        const bool lines_allow =
            line_of(problem) == old->second.line || evidence == kText || evidence == kFunctions;
        if (texts_allow && lines_allow) {
          problem.known = true;
          unpaired.erase(old);
          break;
        }
      }
    }
  }
  report.has_baseline = true;
  report.fixed = unpaired.size();
}

}  // namespace vgsafe::cli

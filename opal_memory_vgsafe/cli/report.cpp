#include "cli/report.h"

#include <algorithm>

#include "cli/text.h"

namespace vgsafe::cli {

const char* level_name(Severity severity) {
  if (severity == Severity::reachable) return "note";
  return severity == Severity::possible_leak ? "warning" : "error";
}

std::string Problem::extent() const {
  if (is_leak()) return ranks.describe();
  return ranks.describe() + ", " + (count == 1 ? "once" : counted(count, "time"));
}

std::string Failure::describe() const {
  std::string text = ranks.empty() ? what : ranks.describe() + ": " + what;
  if (!stack.empty()) text += " at " + describe_place(stack);
  return file.empty() ? text : text + "; see " + file;
}

std::string HeapProfile::label() const {
  return rank.job == Rank::kNoJob ? std::string{base_name(file)} : RankSet{rank}.describe();
}

std::string HeapProfile::time_text(std::uint64_t time) const {
  const auto value = static_cast<double>(time);
  if (time_unit == "ms") return fmt::format("{:.2f} s", value / 1e3);
  if (time_unit == "B") return size_text(time);
  return fmt::format("{:.1f} M instr.", value / 1e6);
}

std::string HeapProfile::share(const Holder& holder) const {
  const auto whole = static_cast<double>(std::max<std::uint64_t>(peak.bytes, 1));
  return fmt::format("{:.1f}%", 100 * static_cast<double>(holder.bytes) / whole);
}

std::size_t Report::new_problems() const {
  return std::count_if(problems.begin(), problems.end(), [](const Problem& p) { return !p.known; });
}

Status Report::status() const {
  if (!failures.empty()) return kProgramFailed;
  return new_problems() > 0 ? kProblems : kClean;
}

const char* Report::outcome() const {
  if (status() == kProgramFailed) return "failed";
  return status() == kProblems ? "problems" : "clean";
}

std::string Report::summary() const {
  const std::string scope = checked.empty() || checked.size() == ranks.size()
                                ? ranks.count()
                                : fmt::format("{} of {}", checked.size(), ranks.count());
  const bool finds_problems =
      !problems.empty() || !is_any(tool, {"none", "massif", "callgrind", "dhat"});
  const std::size_t found = new_problems();
  const std::string noun = has_baseline ? "new problem" : "problem";
  std::string text;
  if (!failures.empty()) {
    text = "the run on " + scope + " failed or is incomplete";
    if (found > 0) text += ", with " + counted(found, noun) + " so far";
  } else if (finds_problems) {
    text = (found == 0 ? "no " + noun + "s" : counted(found, noun)) + " on " + scope;
  } else {
    text = scope + (tool == "none" ? " finished" : " profiled");
  }
  if (!has_baseline) return text;
  text += fmt::format(", {} known", problems.size() - found);
  // A run that stopped early may not have reached the others.
  return fixed > 0 && failures.empty() ? fmt::format("{}, {} gone", text, fixed) : text;
}

std::vector<const HeapProfile*> Report::heaps_by_peak() const {
  std::vector<const HeapProfile*> sorted;
  sorted.reserve(heaps.size());
  for (const HeapProfile& heap : heaps) sorted.push_back(&heap);
  std::stable_sort(sorted.begin(), sorted.end(),
                   [](auto* a, auto* b) { return a->peak.bytes > b->peak.bytes; });
  return sorted;
}

std::string Report::peak_summary() const {
  const auto sorted = heaps_by_peak();
  std::string highest =
      fmt::format("{} on {}", size_text(sorted.front()->peak.bytes), sorted.front()->label());
  if (sorted.size() == 1) return highest;
  std::uint64_t sum = 0;
  for (const HeapProfile* heap : sorted) sum += heap->peak.bytes;
  const std::uint64_t median =
      (sorted[sorted.size() / 2]->peak.bytes + sorted[(sorted.size() - 1) / 2]->peak.bytes) / 2;
  return fmt::format("{}; median {}, lowest {}, sum {}", highest, size_text(median),
                     size_text(sorted.back()->peak.bytes), size_text(sum));
}

}  // namespace vgsafe::cli

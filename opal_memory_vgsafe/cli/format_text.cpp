#include <algorithm>

#include "cli/formats.h"
#include "cli/text.h"

namespace vgsafe::cli {
namespace {

// What fits a screen or two. --verbose lifts the limits.
constexpr std::size_t kMostProblems = 10;
constexpr std::size_t kMostFrames = 6;
constexpr std::size_t kMostRows = 10;

constexpr const char* kBold = "1";
constexpr const char* kRed = "1;31";
constexpr const char* kGreen = "1;32";
constexpr const char* kYellow = "1;33";

class Writer {
 public:
  explicit Writer(TextStyle style) : style_{style} {}

  std::string take() { return std::move(text_); }

  void problem(const Problem& problem, const std::string& number) {
    const char* colour = problem.severity <= Severity::leak ? kRed : kYellow;
    line("{}{}  [{}]", number, paint(colour, problem.message), problem.extent());
    stack(problem.stack, "   ", problem.source);
    for (const Detail& detail : problem.details) {
      if (!detail.text.empty()) line("   {}", detail.text);
      stack(detail.stack, "     ", "");
    }
  }

  void report(const Report& report) {
    problems(report);
    if (!report.heaps.empty()) heaps(report);
    if (!report.tool_files.empty()) tool_files(report);
    rows(report.failures, kMostRows, "failure", [&](const Failure& failure) {
      line("{} {}", paint(kRed, "failed:"), failure.describe());
    });
    for (const std::string& note : report.notes) line("note: {}", note);
    if (!report.heaps.empty()) {
      line("plots: {}", report.page.empty() ? "add --html FILE" : report.page);
    } else if (report.new_problems() > 0 && !report.page.empty()) {
      line("page: {}", report.page);
    }
    std::string where = report.tool;
    if (!report.folder.empty()) where += (where.empty() ? "" : ", ") + report.folder;
    if (report.earlier_runs > 0)
      where += fmt::format(", latest of {} runs", report.earlier_runs + 1);
    line("vgsafe: {}{}", paint(report.status() == kClean ? kGreen : kRed, report.summary()),
         where.empty() ? "" : " (" + where + ")");
  }

 private:
  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_.append(fmt::format(format, std::forward<Args>(args)...)).append("\n");
  }

  std::string paint(const char* colour, const std::string& text) const {
    return style_.colour ? fmt::format("\033[{}m{}\033[0m", colour, text) : text;
  }

  template <typename Items, typename Write>
  void rows(const Items& items, std::size_t most, const char* noun, const Write& write) {
    const std::size_t shown = style_.verbose ? items.size() : std::min(items.size(), most);
    for (std::size_t at = 0; at < shown; ++at) write(items[at]);
    if (shown == items.size()) return;
    line("... and {} (--verbose shows all)",
         counted(items.size() - shown, std::string{"more "} + noun));
  }

  void stack(const Stack& stack, const char* indent, const std::string& source) {
    Words frames;
    std::size_t leading = 0;
    if (style_.verbose && !stack.empty()) {
      for (const Frame& frame : stack) frames.push_back(frame.describe_in_full());
      leading = leading_frame(stack) - stack.data();
    } else {
      frames = brief_stack(stack);
      frames.resize(std::min(frames.size(), kMostFrames));
    }
    for (std::size_t at = 0; at < frames.size(); ++at) {
      line("{}{} {}", indent, at == 0 ? "at" : "by",
           at == leading ? paint(kBold, frames[at]) : frames[at]);
      if (at == leading && !source.empty()) {
        line("{}   {} | {}", indent, leading_frame(stack)->line, source);
      }
    }
  }

  void problems(const Report& report) {
    std::vector<const Problem*> fresh;
    for (const Problem& problem : report.problems) {
      if (!problem.known) fresh.push_back(&problem);
    }
    std::size_t number = 0;
    rows(fresh, kMostProblems, "problem", [&](const Problem* one) {
      problem(*one, fmt::format("{}. ", ++number));
      line("");
    });
  }

  void heaps(const Report& report) {
    const auto sorted = report.heaps_by_peak();
    std::size_t width = 0;
    for (const HeapProfile* heap : sorted) width = std::max(width, heap->label().size());
    line("{} {}\n", paint(kBold, "Peak heap:"), report.peak_summary());
    line("  {:{}}  {:>10}  {:>14}  Largest holder", "", width, "Peak", "At");
    rows(sorted, kMostRows, "rank", [&](const HeapProfile* heap) {
      line("  {:{}}  {:>10}  {:>14}  {}", heap->label(), width, size_text(heap->peak.bytes),
           heap->time_text(heap->peak.time), heap->holders.empty() ? "" : heap->holders[0].place);
    });
    const HeapProfile& top = *sorted.front();
    line("\n{}", paint(kBold, "Who holds the peak on " + top.label() + ":"));
    rows(top.holders, kMostRows, "holder", [&](const HeapProfile::Holder& holder) {
      line("  {:>10}  {:>6}  {}", size_text(holder.bytes), top.share(holder), holder.place);
    });
    line("");
  }

  void tool_files(const Report& report) {
    line("Profiles, to open with {}:",
         report.tool == "dhat" ? "Valgrind's dh_view.html" : "callgrind_annotate or KCachegrind");
    rows(report.tool_files, kMostRows, "file",
         [&](const ToolFile& file) { line("  {}", file.file); });
  }

  TextStyle style_;
  std::string text_;
};

}  // namespace

std::string as_text(const Report& report, TextStyle style) {
  Writer writer{style};
  writer.report(report);
  return writer.take();
}

std::string as_text(const Problem& problem, TextStyle style) {
  Writer writer{style};
  writer.problem(problem, "");
  return writer.take();
}

}  // namespace vgsafe::cli

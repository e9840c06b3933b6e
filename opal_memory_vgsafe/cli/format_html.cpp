#include <algorithm>
#include <cmath>
#include <kainjow/mustache.hpp>

#include "cli/formats.h"
#include "cli/page.h"
#include "cli/text.h"

namespace vgsafe::cli {
namespace {

using kainjow::mustache::data;
using kainjow::mustache::object;

// The plot area of page.mustache's charts.
constexpr double kWidth = 880;
constexpr double kHeight = 240;
// Ranks with a colour of their own; the rest are grey.
constexpr std::size_t kColours = 8;

template <typename Items, typename Convert>
data list_of(const Items& items, const Convert& convert) {
  data list{data::type::list};
  for (const auto& item : items) list.push_back(convert(item));
  return list;
}

// Mustache takes an empty string for true.
data unless_empty(const std::string& text) { return text.empty() ? data{false} : data{text}; }

data lines_of(const Words& lines) {
  return list_of(lines, [](const std::string& line) { return data{"text", line}; });
}

object stack_data(const std::string& title, const Stack& stack, const std::string& source) {
  Words brief = brief_stack(stack);
  const std::string leading = brief.empty() ? "" : brief.front();
  if (!brief.empty()) brief.erase(brief.begin());
  return {{"title", unless_empty(title)},
          {"leading", unless_empty(leading)},
          {"line", source.empty() ? "" : std::to_string(leading_frame(stack)->line)},
          {"source", unless_empty(source)},
          {"callers", lines_of(brief)},
          {"frames", list_of(stack, [](const Frame& frame) {
             return object{{"text", frame.describe_in_full()}, {"users", frame.users}};
           })}};
}

object problem_data(const Problem& problem) {
  data stacks{data::type::list};
  stacks.push_back(stack_data("", problem.stack, problem.source));
  for (const Detail& detail : problem.details) {
    stacks.push_back(stack_data(detail.text, detail.stack, ""));
  }
  return {{"level", problem.known ? "known" : level_name(problem.severity)},
          {"known", problem.known},
          {"message", problem.message},
          {"extent", problem.extent()},
          {"stacks", stacks}};
}

// An axis from zero to a round number at or above `most`.
class Axis {
 public:
  // Sizes are round in units of 1,024.
  Axis(std::uint64_t most, double length, bool bytes) : length_{length} {
    const double rough = std::max(1.0, static_cast<double>(most) / 5);
    const double unit = bytes ? std::pow(1024, std::floor(std::log2(rough) / 10)) : 1;
    const double decade = unit * std::pow(10, std::floor(std::log10(rough / unit)));
    for (const double factor : {10, 5, 2, 1}) {
      if (decade * factor >= rough) step_ = decade * factor;
    }
    steps_ = std::max(1, static_cast<int>(std::ceil(static_cast<double>(most) / step_)));
  }

  [[nodiscard]] double place(std::uint64_t value) const {
    return length_ * static_cast<double>(value) / (step_ * steps_);
  }

  template <typename Label>
  [[nodiscard]] data ticks(const Label& label) const {
    data list{data::type::list};
    for (int at = 0; at <= steps_; ++at) {
      const auto value = static_cast<std::uint64_t>(step_ * at);
      list.push_back(object{{"at", fmt::format("{:.1f}", place(value))}, {"text", label(value)}});
    }
    return list;
  }

 private:
  double length_;
  double step_ = 1;
  int steps_;
};

data holders_data(const HeapProfile& heap) {
  return list_of(heap.holders, [&](const HeapProfile::Holder& holder) {
    return object{
        {"size", size_text(holder.bytes)}, {"share", heap.share(holder)}, {"place", holder.place}};
  });
}

object heap_data(const Report& report) {
  const auto sorted = report.heaps_by_peak();
  const HeapProfile& top = *sorted.front();
  std::uint64_t longest = 0;
  for (const HeapProfile& heap : report.heaps) {
    if (heap.time_unit == top.time_unit) longest = std::max(longest, heap.points.back().time);
  }
  const Axis time{longest, kWidth, top.time_unit == "B"};
  const Axis size{top.peak.bytes, kHeight, true};
  const double slot = kWidth / static_cast<double>(sorted.size());
  const std::size_t label_every = 1 + (sorted.size() - 1) / 16;
  const std::size_t coloured = sorted.size() <= kColours ? kColours : 1;

  std::vector<object> ranks;  // highest peak first
  for (const HeapProfile* heap : sorted) {
    const std::size_t index = heap - report.heaps.data();
    std::string points;
    // Profiles that count time in another unit do not fit on this axis.
    for (const auto& point :
         heap->time_unit == top.time_unit ? heap->points : decltype(top.points){}) {
      points += fmt::format("{:.1f},{:.1f} ", time.place(point.time), -size.place(point.bytes));
    }
    const bool has_colour = ranks.size() < coloured;
    const double middle = slot * (static_cast<double>(index) + 0.5);
    const double width = std::min(slot * 0.8, 64.0);
    ranks.push_back(
        {{"label", heap->label()},
         {"colour", has_colour ? fmt::format("c{}", ranks.size()) : "grey"},
         {"in_legend", has_colour},
         {"points", points},
         {"peak", size_text(heap->peak.bytes)},
         {"peak_time", heap->time_text(heap->peak.time)},
         {"middle", fmt::format("{:.2f}", middle)},
         {"left", fmt::format("{:.2f}", middle - width / 2)},
         {"width", fmt::format("{:.2f}", width)},
         {"height", fmt::format("{:.1f}", size.place(heap->peak.bytes))},
         {"tick", unless_empty(index % label_every == 0 ? std::to_string(heap->rank.number) : "")},
         {"open", ranks.empty()},
         {"holders", holders_data(*heap)}});
  }
  const auto same = [](const object& rank) { return rank; };
  return {{"peaks", report.peak_summary()},
          {"time_ticks", time.ticks([&](std::uint64_t at) { return top.time_text(at); })},
          {"size_ticks", size.ticks(size_text)},
          {"ranks", list_of(ranks, same)},
          {"ranks_highest_last", list_of(std::vector(ranks.rbegin(), ranks.rend()), same)}};
}

}  // namespace

std::string as_html(const Report& report) {
  const object page{{"summary", capitalised(report.summary())},
                    {"outcome", report.outcome()},
                    {"command", report.command},
                    {"tool", report.tool},
                    {"folder", unless_empty(report.folder)},
                    {"failures", list_of(report.failures,
                                         [](const Failure& f) {
                                           return data{"text", f.describe()};
                                         })},
                    {"notes", lines_of(report.notes)},
                    {"problems", list_of(report.problems, problem_data)},
                    {"heap", report.heaps.empty() ? data{false} : data{heap_data(report)}},
                    {"profiles", list_of(report.tool_files, [](const ToolFile& f) {
                       return data{"text", f.file};
                     })}};
  return kainjow::mustache::mustache{kPageTemplate}.render(page);
}

}  // namespace vgsafe::cli

#include "cli/ranks.h"

#include <algorithm>

#include "cli/status.h"
#include "cli/text.h"

namespace vgsafe::cli {

RankSet RankSet::parse(std::string_view list) {
  RankSet ranks;
  for (const std::string_view item : split(list, ',')) {
    const auto ends = split(item, '-');
    const auto first = to_number<int>(trim(ends.front()));
    const auto last = to_number<int>(trim(ends.back()));
    if (ends.size() > 2 || !first || !last || *first > *last) {
      refuse("--ranks takes a list such as 0,3 or 0-3,7, not '{}'", list);
    }
    ranks.add(Rank::kFirstJob, *first, *last);
  }
  return ranks;
}

void RankSet::append(const Span& span) {
  if (!spans_.empty() && spans_.back().job == span.job && span.first <= spans_.back().last + 1) {
    spans_.back().last = std::max(spans_.back().last, span.last);
  } else {
    spans_.push_back(span);
  }
}

void RankSet::add(int job, std::int64_t first, std::int64_t last) {
  const Span span{job, first, last};
  if (spans_.empty() || !(span < spans_.back())) return append(span);
  RankSet earlier;
  earlier.append(span);
  add(earlier);
}

void RankSet::add(const RankSet& other) {
  std::vector<Span> all = other.spans_;
  if (!empty() && !other.empty() && all.front() < spans_.back()) {
    const auto middle = all.insert(all.end(), spans_.begin(), spans_.end());
    std::inplace_merge(all.begin(), middle, all.end());
    spans_.clear();
  }
  for (const Span& span : all) append(span);
}

std::uint64_t RankSet::size() const {
  std::uint64_t total = 0;
  for (const Span& span : spans_) total += span.last - span.first + 1;
  return total;
}

bool RankSet::has(Rank rank) const {
  return std::any_of(spans_.begin(), spans_.end(), [&](const Span& span) {
    return span.job == rank.job && span.first <= rank.number && rank.number <= span.last;
  });
}

std::vector<int> RankSet::jobs() const {
  std::vector<int> jobs;
  for (const Span& span : spans_) {
    if (jobs.empty() || jobs.back() != span.job) jobs.push_back(span.job);
  }
  return jobs;
}

std::string RankSet::list(int job, std::size_t most_spans) const {
  std::string text;
  for (const Span& span : spans_) {
    if (span.job != job) continue;
    if (most_spans-- == 0) return text + ",...";
    text += fmt::format("{}{}", text.empty() ? "" : ",", span.first);
    if (span.last != span.first) text += fmt::format("-{}", span.last);
  }
  return text;
}

std::string RankSet::describe() const {
  constexpr std::size_t kMostSpans = 10;
  constexpr std::size_t kMostJobs = 3;
  std::string text;
  std::size_t shown = 0;
  for (const int job : jobs()) {
    if (shown > 0) text += " and ";
    if (shown++ == kMostJobs) return fmt::format("{}others ({})", text, count());
    const std::string numbers = list(job, kMostSpans);
    const bool one = numbers.find_first_of(",-") == std::string::npos;
    text += fmt::format("{}{} {}", job == Rank::kNoJob ? "pid" : "rank", one ? "" : "s", numbers);
    if (job > Rank::kFirstJob) text += fmt::format(" of spawned job {}", job);
  }
  return contains(text, "...") ? fmt::format("{} ({})", text, count()) : text;
}

std::string RankSet::count() const {
  return counted(size(), !empty() && spans_.front().job == Rank::kNoJob ? "process" : "rank");
}

}  // namespace vgsafe::cli

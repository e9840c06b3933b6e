#include "cli/problem_set.h"

#include <algorithm>

#include "cli/text.h"

namespace vgsafe::cli {
namespace {

// How many of the user's frames tell problems apart. Leaks often share the first few, in an
// allocation wrapper.
constexpr std::size_t kMostForErrors = 4;
constexpr std::size_t kMostForLeaks = 16;

// Errors of one family on one line are one mistake: `a[n] += 1` is a bad read and a bad write.
// Baselines hold digests of these names.
struct Family {
  std::string name;
  Severity severity;
};

std::string without_numbers(std::string_view message) {
  std::string text;
  for (const std::string_view word : split(message, ' ')) {
    if (word.find_first_of("0123456789") == std::string_view::npos) text += word;
  }
  return text;
}

Family family_of(std::string_view kind, std::string_view message) {
  if (kind == "InvalidWrite") return {"access", Severity::corruption};
  if (kind == "InvalidRead") return {"access", Severity::error};
  if (kind == "Leak_DefinitelyLost") return {"leak", Severity::leak};
  if (kind == "Leak_PossiblyLost") return {"leak", Severity::possible_leak};
  if (kind == "Leak_IndirectlyLost") return {"indirect", Severity::possible_leak};
  if (kind == "Leak_StillReachable") return {"reachable", Severity::reachable};
  if (kind.starts_with("Uninit")) return {"uninitialised", Severity::uninitialised};
  if (is_any(kind, {"Race", "ConflictingAccess"})) {
    const bool writes = contains(message, "write") || contains(message, "store");
    return {"race", writes ? Severity::corruption : Severity::error};
  }
  if (is_any(kind, {"SyscallParam", "ClientCheck"})) {
    if (contains(message, "ninitialised byte")) return {"uninitialised", Severity::uninitialised};
    if (contains(message, "naddressable byte")) return {"access", Severity::error};
  }
  if (contains(kind, "-")) {  // vgsafe's own, such as send-modified
    if (kind.ends_with("-leak")) return {std::string{kind}, Severity::leak};
    return {std::string{kind},
            kind == "send-uninit" ? Severity::uninitialised : Severity::corruption};
  }
  const bool corrupts = is_any(kind, {"InvalidFree", "InvalidJump"});
  return {std::string{kind} + without_numbers(message),
          corrupts ? Severity::corruption : Severity::error};
}

bool same_place(const FrameView& a, const FrameView& b) {
  return a.line == b.line && a.file == b.file && a.function == b.function &&
         (!a.file.empty() || a.address == b.address);
}

// Visits the frames that tell problems apart: the user's, so that the path through a library does
// not matter, and each once, so that the depth of a recursion does not.
template <typename Visit>
void for_each_telling_frame(std::span<const FrameView> stack, std::size_t most,
                            const Visit& visit) {
  std::array<const FrameView*, kMostForLeaks> seen{};
  std::size_t count = 0;
  for (const bool users_only : {true, false}) {
    for (const FrameView& frame : stack) {
      if (users_only && !frame.users) continue;
      const auto is_repeat = [&](const FrameView* other) { return same_place(frame, *other); };
      if (std::any_of(seen.begin(), seen.begin() + count, is_repeat)) continue;
      visit(frame);
      seen.at(count++) = &frame;
      if (count == most) return;
    }
    if (count > 0) return;
  }
}

template <typename Visit>
void for_each_telling_frame(const Sighting& sighting, const Visit& visit) {
  const bool is_leak = sighting.kind.starts_with("Leak_") || sighting.kind.ends_with("-leak");
  for_each_telling_frame(sighting.stack, is_leak ? kMostForLeaks : kMostForErrors, visit);
  for_each_telling_frame(sighting.origin, 1, visit);
}

void append_place(std::string& key, const FrameView& frame) {
  key.append("\n").append(frame.function).append("\t");
  if (frame.file.empty()) {
    // Wherever an object is loaded, an address keeps its offset in the page.
    const std::size_t digits = std::min<std::size_t>(3, frame.address.size());
    key.append(base_name(frame.object)).append(frame.address.substr(frame.address.size() - digits));
  } else {
    key.append(frame.folder).append(frame.file).append(frame.line);
  }
}

// Drops what the optimiser adds, as in "fill.constprop.0" and "fill(int) [clone .isra.0]".
std::string_view source_name(std::string_view function) {
  return function.substr(0,
                         contains(function, "(") ? function.find(" [clone") : function.find('.'));
}

std::string fingerprint_of(const Sighting& sighting, std::string text) {
  for_each_telling_frame(sighting, [&](const FrameView& frame) {
    text.append("\n").append(source_name(frame.function)).append("\t");
    text.append(base_name(frame.file.empty() ? frame.object : frame.file));
  });
  return stable_hash(text);
}

void add_totals(Problem& total, const Problem& part) {
  total.ranks.add(part.ranks);
  total.count += part.count;
  total.leaked_bytes += part.leaked_bytes;
}

// Valgrind's own message holds the figures of one process.
std::string leak_message(const Problem& leak) {
  const std::string amount =
      fmt::format("{} in {}", counted(leak.leaked_bytes, "byte"), counted(leak.count, "block"));
  if (leak.kind == "Leak_StillReachable") return "Still reachable at exit: " + amount;
  if (leak.kind == "Leak_IndirectlyLost") return "Lost with another leak: " + amount;
  return (leak.kind == "Leak_PossiblyLost" ? "Possible leak of " : "Leak of ") + amount;
}

}  // namespace

Problem& ProblemSet::add(const Sighting& sighting) {
  const Family family = family_of(sighting.kind, sighting.message);
  key_ = family.name;
  for_each_telling_frame(sighting, [&](const FrameView& frame) { append_place(key_, frame); });
  const auto [place, is_new] = entries_.try_emplace(key_);
  Problem& problem = place->second.problem;
  if (is_new || family.severity < problem.severity) {
    place->second.file = sighting.file;
    problem.kind = printable(sighting.kind);
    problem.message = capitalised(printable(sighting.message));
    problem.severity = family.severity;
    problem.stack = Stack(sighting.stack.begin(), sighting.stack.end());
    problem.details = sighting.details();
    problem.fingerprint = fingerprint_of(sighting, family.name);
  }
  problem.ranks.add(sighting.rank);
  problem.count += sighting.count;
  problem.leaked_bytes += sighting.leaked_bytes;
  return problem;
}

void ProblemSet::merge(ProblemSet&& other) {
  entries_.merge(other.entries_);
  for (auto& [key, theirs] : other.entries_) {
    Entry& ours = entries_.at(key);
    if (std::tie(theirs.problem.severity, theirs.file) <
        std::tie(ours.problem.severity, ours.file)) {
      std::swap(ours, theirs);
    }
    add_totals(ours.problem, theirs.problem);
  }
}

std::vector<Problem> ProblemSet::take() {
  using Item = decltype(entries_)::value_type;
  std::vector<Item*> order;
  order.reserve(entries_.size());
  for (Item& item : entries_) order.push_back(&item);
  const auto weight = [](const Problem& p) {
    return std::tuple{-static_cast<int>(p.severity), p.leaked_bytes, p.ranks.size(), p.count};
  };
  std::sort(order.begin(), order.end(), [&](const Item* a, const Item* b) {
    const auto first = weight(a->second.problem);
    const auto second = weight(b->second.problem);
    return first != second ? first > second : a->first < b->first;
  });
  std::vector<Problem> problems;
  problems.reserve(order.size());
  for (Item* item : order) {
    Problem& problem = problems.emplace_back(std::move(item->second.problem));
    if (problem.is_leak()) problem.message = leak_message(problem);
  }
  entries_.clear();
  return problems;
}

}  // namespace vgsafe::cli

#include "cli/massif.h"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <map>
#include <utility>

#include "cli/text.h"

namespace vgsafe::cli {
namespace {

constexpr std::size_t kMostHolders = 20;

// " n2: 4096 0x10918E: fill (solver.c:12)": depth, children, bytes and frame.
struct Node {
  std::size_t depth;
  std::uint64_t children;
  std::uint64_t bytes;
  std::string_view label;
};

std::optional<Node> parse_node(std::string_view line) {
  const std::size_t depth = line.find_first_not_of(' ');
  const std::size_t colon = line.find(": ");
  if (colon == std::string_view::npos || line[depth] != 'n') return std::nullopt;
  const std::size_t blank = line.find(' ', colon + 2);
  if (blank == std::string_view::npos) return std::nullopt;
  const auto children = to_number(line.substr(depth + 1, colon - depth - 1));
  const auto bytes = to_number(line.substr(colon + 2, blank - colon - 2));
  if (!children || !bytes) return std::nullopt;
  return Node{depth, *children, *bytes, line.substr(blank + 1)};
}

// "0x10918E: fill (solver.c:12)" or "0x4A5B: ??? (in /usr/lib/libm.so)"
FrameView parse_frame(std::string_view label) {
  FrameView frame;
  const std::size_t colon = label.find(": ");
  if (!label.starts_with("0x") || colon == std::string_view::npos) return frame;
  frame.address = label.substr(0, colon);
  label.remove_prefix(colon + 2);
  // A path may hold " (" itself, so an absolute one is looked for first.
  std::size_t open = std::min(label.find(" (in /"), label.find(" (/"));
  if (open == std::string_view::npos) open = label.rfind(" (");
  if (open != std::string_view::npos && label.ends_with(')')) {
    const std::string_view place = label.substr(open + 2, label.size() - open - 3);
    if (place.starts_with("in ")) {
      frame.object = place.substr(3);
    } else if (const std::size_t last = place.rfind(':'); last != std::string_view::npos) {
      frame.file = place.substr(0, last);
      frame.line = place.substr(last + 1);
    }
    label = label.substr(0, open);
  }
  if (label != "???") frame.function = label;
  frame.classify();
  return frame;
}

// Charges memory to the user's line that asked for it. All that an MPI call allocates goes to its
// caller, even when the library has source lines and so cannot be told by its object.
std::string holder_of(const std::vector<FrameView>& path) {
  const auto outermost_mpi = std::find_if(path.rbegin(), path.rend(), [](const FrameView& frame) {
    return starts_with_any(frame.function, {"PMPI_", "MPI_"});
  });
  const auto first = outermost_mpi == path.rend() ? path.begin() : outermost_mpi.base() - 1;
  Stack stack;
  std::string place;
  // Many programs allocate through a wrapper or two, whose own lines tell nothing.
  int frames_wanted = 2;
  for (auto frame = first; frame != path.end() && frames_wanted > 0; ++frame) {
    if (frame->address.empty()) continue;  // "in 3 places, below massif's threshold"
    Frame& last = stack.emplace_back(*frame);
    if (outermost_mpi != path.rend() && frame == first) last.users = false;
    if (!last.users) continue;
    place += place.empty() ? describe_place(stack) : ", from " + last.describe();
    if (!contains(last.function.substr(0, last.function.find('(')), "alloc")) --frames_wanted;
  }
  if (!place.empty()) return place;
  return stack.empty() ? "small allocations, below Massif's threshold"
                       : "libraries, with no frame of yours";
}

using Shares = std::map<std::string, std::uint64_t>;

Shares share_out(std::string_view tree) {
  Shares shares;
  std::vector<FrameView> path;
  std::vector<std::uint64_t> unclaimed;  // by each node of the path: what no child holds
  const auto leave_to = [&](std::size_t depth) {
    for (; path.size() > depth; path.pop_back(), unclaimed.pop_back()) {
      if (unclaimed.back() > 0) shares[holder_of(path)] += unclaimed.back();
    }
  };
  for (const std::string_view line : split(tree, '\n')) {
    const auto node = parse_node(line);
    if (!node) continue;
    leave_to(node->depth);
    if (!path.empty()) unclaimed.back() -= std::min(unclaimed.back(), node->bytes);
    path.push_back(parse_frame(node->label));
    unclaimed.push_back(node->bytes);
  }
  leave_to(0);
  return shares;
}

struct Snapshot {
  std::uint64_t time = 0;
  std::uint64_t heap = 0;
  std::uint64_t overhead = 0;
  std::uint64_t stacks = 0;
  std::string tree;

  [[nodiscard]] std::uint64_t total() const { return heap + overhead + stacks; }
};

std::vector<HeapProfile::Holder> holders_of(const Snapshot& detailed, std::uint64_t peak) {
  Shares shares = share_out(detailed.tree);
  shares["allocator overhead"] += detailed.overhead;
  shares["thread stacks"] += detailed.stacks;
  // Massif records a peak's holders only once something is freed.
  shares["not recorded by Massif"] += peak - detailed.total();
  std::vector<HeapProfile::Holder> holders;
  for (const auto& [place, bytes] : shares) {
    if (bytes > 0) holders.push_back({place, bytes});
  }
  std::stable_sort(holders.begin(), holders.end(),
                   [](const auto& a, const auto& b) { return a.bytes > b.bytes; });
  if (holders.size() > kMostHolders) {
    HeapProfile::Holder rest{counted(holders.size() - kMostHolders + 1, "other place"), 0};
    for (; holders.size() >= kMostHolders; holders.pop_back()) rest.bytes += holders.back().bytes;
    holders.push_back(rest);
  }
  return holders;
}

class Reader {
 public:
  MassifProcess read(const std::string& file) {
    std::ifstream in{file, std::ios::binary};
    if (!in) refuse("cannot read {}: {}", file, std::strerror(errno));
    std::string line;
    for (std::size_t number = 1; process_.bad_line == 0 && std::getline(in, line); ++number) {
      const std::string_view text{line.data(), line.find_last_not_of(" \t\r") + 1};
      // Inside a snapshot, a last line without its end is cut off, unless it is a whole last line.
      const bool whole = text.ends_with(')') || text == "heap_tree=empty";
      if (in.eof() && !text.empty() && !whole) {
        in_snapshot_ = true;
      } else if (!take(text)) {
        process_.bad_line = number;
      }
    }
    process_.complete = !in_snapshot_ && !process_.heap.points.empty();
    process_.heap.holders = holders_of(detailed_, process_.heap.peak.bytes);
    return process_;
  }

 private:
  bool take(std::string_view line) {
    if (line.empty()) return true;
    if (nodes_due_ > 0) return take_node(line);
    if (line.starts_with('#')) {
      in_snapshot_ = true;
      return true;
    }
    const std::size_t mark = line.find_first_of(":=");
    if (mark == std::string_view::npos) return false;
    const std::string_view key = line.substr(0, mark);
    const std::string_view value = trim(line.substr(mark + 1));
    if (key == "cmd") process_.command = printable(value);
    if (key == "time_unit") process_.heap.time_unit = printable(value);
    if (key == "heap_tree") return take_tree_kind(value);
    std::uint64_t* figure = nullptr;
    if (key == "time") figure = &current_.time;
    if (key == "mem_heap_B") figure = &current_.heap;
    if (key == "mem_heap_extra_B") figure = &current_.overhead;
    if (key == "mem_stacks_B") figure = &current_.stacks;
    if (figure == nullptr)
      return line[mark] == ':' ? process_.heap.points.empty() : key == "snapshot";
    const auto number = to_number(value);
    *figure = number.value_or(0);
    ++figures_;
    return number.has_value();
  }

  bool take_tree_kind(std::string_view kind) {
    if (std::exchange(figures_, 0) != 4 || !is_any(kind, {"empty", "detailed", "peak"}))
      return false;
    HeapProfile& heap = process_.heap;
    heap.points.push_back({current_.time, current_.total()});
    if (current_.total() > heap.peak.bytes) heap.peak = heap.points.back();
    in_snapshot_ = kind != "empty";
    nodes_due_ = in_snapshot_ ? 1 : 0;
    current_.tree.clear();
    return true;
  }

  bool take_node(std::string_view line) {
    const auto node = parse_node(line);
    if (!node) return false;
    const bool is_largest = current_.total() >= detailed_.total();
    if (is_largest) current_.tree.append(line).append("\n");
    nodes_due_ += node->children - 1;
    if (nodes_due_ > 0) return true;
    in_snapshot_ = false;
    if (is_largest) std::swap(detailed_, current_);
    return true;
  }

  MassifProcess process_;
  Snapshot current_;
  Snapshot detailed_;  // the largest that has a tree
  int figures_ = 0;
  std::uint64_t nodes_due_ = 0;
  bool in_snapshot_ = false;
};

}  // namespace

MassifProcess read_massif(const std::string& file, Rank rank) {
  MassifProcess process = Reader{}.read(file);
  process.heap.rank = rank;
  process.heap.file = printable(file);
  return process;
}

}  // namespace vgsafe::cli

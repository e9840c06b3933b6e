#include "cli/valgrind_xml.h"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <pugixml.hpp>
#include <utility>

#include "cli/environment.h"
#include "cli/text.h"

namespace vgsafe::cli {
namespace {

// Cuts the file into the children of its root element. Each is then parsed on its own, so memory
// does not grow with the file, and a bad or unfinished record costs only itself.
class Records {
 public:
  struct Record {
    std::string_view name;
    std::span<char> text;
  };

  explicit Records(const std::string& file) : in_{file, std::ios::binary} {
    if (!in_) refuse("cannot read {}: {}", file, std::strerror(errno));
  }

  // The root's own tags come as records too, named "valgrindoutput" and "/valgrindoutput".
  std::optional<Record> next() {
    do {
      if (auto record = cut()) return record;
    } while (refill() || skip_to_next_error());
    return std::nullopt;
  }

  [[nodiscard]] bool skipped_text() const { return skipped_text_; }

 private:
  static constexpr std::size_t kChunk = std::size_t{128} << 10;
  static constexpr std::size_t kLargestRecord = std::size_t{32} << 20;
  static constexpr int kMostSkips = 100;

  std::optional<Record> cut() {
    const std::string_view rest{buffer_.data() + begin_, end_ - begin_};
    const std::size_t open = rest.find('<');
    const std::size_t close = rest.find('>', open);
    if (close == std::string_view::npos) return std::nullopt;
    const std::string_view name = rest.substr(open + 1, close - open - 1);
    std::size_t length = close + 1;
    const bool stands_alone =
        name == "valgrindoutput" || name.ends_with('/') || starts_with_any(name, {"/", "?", "!"});
    if (!stands_alone) {
      end_tag_.assign("</").append(name).append(">");
      const void* found =
          memmem(rest.data() + close, rest.size() - close, end_tag_.data(), end_tag_.size());
      if (found == nullptr) return std::nullopt;
      length = static_cast<const char*>(found) - rest.data() + end_tag_.size();
    }
    if (started_ && !trim(rest.substr(0, open)).empty()) skipped_text_ = true;
    started_ = true;
    const Record record{name, {buffer_.data() + begin_ + open, length - open}};
    begin_ += length;
    return record;
  }

  bool refill() {
    std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
    if (end_ == buffer_.size()) {
      if (end_ >= kLargestRecord) return false;
      buffer_.resize(2 * end_);
    }
    in_.read(buffer_.data() + end_, static_cast<std::streamsize>(buffer_.size() - end_));
    end_ += in_.gcount();
    return in_.gcount() > 0;
  }

  // Gets past a record that never ends, as when two processes wrote to one file.
  bool skip_to_next_error() {
    const std::string_view rest{buffer_.data(), end_};
    const std::size_t stuck = rest.find('<');
    const std::size_t next = rest.find("<error>", stuck + 1);
    if (next == std::string_view::npos || ++skips_ > kMostSkips) return false;
    begin_ = next;
    skipped_text_ = true;
    return true;
  }

  std::ifstream in_;
  std::vector<char> buffer_ = std::vector<char>(kChunk);
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::string end_tag_;
  int skips_ = 0;
  bool started_ = false;
  bool skipped_text_ = false;
};

std::string_view text_of(pugi::xml_node node) { return node.child_value(); }
std::string_view text_of(pugi::xml_node node, const char* child) { return node.child_value(child); }

void read_frames(pugi::xml_node stack, std::vector<FrameView>& frames) {
  frames.clear();
  for (const pugi::xml_node node : stack) {
    FrameView& frame = frames.emplace_back();
    for (const pugi::xml_node field : node) {
      const std::string_view name = field.name();
      if (name == "ip") frame.address = text_of(field);
      if (name == "obj") frame.object = text_of(field);
      if (name == "fn") frame.function = text_of(field);
      if (name == "dir") frame.folder = text_of(field);
      if (name == "file") frame.file = text_of(field);
      if (name == "line") frame.line = text_of(field);
    }
  }
}

Stack read_stack(pugi::xml_node stack) {
  std::vector<FrameView> frames;
  read_frames(stack, frames);
  return {frames.begin(), frames.end()};
}

// <what> holds its text itself, and <xwhat> in a child.
std::string_view remark_of(pugi::xml_node node) {
  return node.child("text").empty() ? text_of(node) : text_of(node, "text");
}

pugi::xml_node headline_of(pugi::xml_node error) {
  return error.find_child([](pugi::xml_node n) { return is_any(n.name(), {"what", "xwhat"}); });
}

std::vector<Detail> read_details(pugi::xml_node error) {
  std::vector<Detail> details;
  for (const pugi::xml_node node : error) {
    const std::string_view name = node.name();
    if (node == headline_of(error) || node == error.child("stack")) continue;
    if (name.ends_with("what")) {
      details.push_back({printable(remark_of(node)), {}});
    } else if (name == "stack") {
      if (details.empty() || !details.back().stack.empty()) details.emplace_back();
      details.back().stack = read_stack(node);
    } else if (!node.child("stack").empty()) {  // DRD's, such as <allocation_context>
      std::string title = printable(replace_all(name, "_", " "));
      title[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(title[0])));
      details.push_back({title, read_stack(node.child("stack"))});
    }
  }
  return details;
}

class Reader {
 public:
  Reader(Rank rank, std::size_t order, ProblemSet& problems) : order_{order}, problems_{problems} {
    process_.rank = rank;
  }

  XmlProcess read(const std::string& file) {
    Records records{file};
    while (const auto record = records.next()) {
      if (record->name == "valgrindoutput") {
        if (open_) process_.damaged = true;
        open_ = true;
        counted_.clear();
      } else if (record->name == "/valgrindoutput") {
        open_ = false;
      } else if (record->name.starts_with('/')) {
        process_.damaged = true;
      } else if (is_any(record->name, {"error", "errorcounts", "fatal_signal", "pid", "tool",
                                       "args", "logfilequalifier", "protocolversion"})) {
        parse(record->text, file);
      }
      process_.complete = !open_ && process_.pid != 0;
    }
    process_.damaged |= records.skipped_text();
    return process_;
  }

 private:
  void parse(std::span<char> text, const std::string& file) {
    constexpr unsigned kOptions = pugi::parse_escapes | pugi::parse_embed_pcdata;
    if (!document_.load_buffer_inplace(text.data(), text.size(), kOptions, pugi::encoding_utf8)) {
      process_.damaged = true;
      return;
    }
    const pugi::xml_node node = document_.first_child();
    const std::string_view name = node.name();
    if (name == "error") {
      on_error(node);
    } else if (name == "errorcounts") {
      on_counts(node);
    } else if (name == "fatal_signal") {
      process_.fatal_signal = node.child("signo").text().as_int();
      process_.fatal_stack = read_stack(node.child("stack"));
    } else if (name == "pid") {
      process_.pid = node.text().as_int();
      if (process_.rank.job == Rank::kNoJob) process_.rank.number = process_.pid;
    } else if (name == "tool") {
      process_.tool = printable(text_of(node));
    } else if (name == "args") {
      Words words;
      for (const pugi::xml_node word : node.child("argv")) words.emplace_back(text_of(word));
      process_.command = printable(shell_join(words));
    } else if (name == "logfilequalifier") {
      const bool names_rank = is_any(
          text_of(node, "var"), {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"});
      const auto number = to_number<unsigned>(text_of(node, "value"));
      if (names_rank && number) process_.rank = {Rank::kFirstJob, *number};
    } else if (node.text().as_int() < 4) {
      refuse("{} has XML protocol {}; vgsafe reads 4 and later", file, text_of(node));
    }
  }

  void on_error(pugi::xml_node error) {
    const pugi::xml_node headline = headline_of(error);
    read_frames(error.child("stack"), frames_);
    Sighting sighting{.kind = text_of(error, "kind"),
                      .message = remark_of(headline),
                      .stack = frames_,
                      .rank = process_.rank,
                      .file = order_,
                      .details = [error] { return read_details(error); }};
    if (sighting.kind.empty() || !error.child("error").empty()) {
      process_.damaged = true;
    } else if (!sighting.kind.starts_with("Leak_")) {
      Problem& problem = problems_.add(sighting);
      counted_[error.child("unique").text().as_ullong()] = {&problem, 1};
    } else if (!leaked_by_script_tool()) {
      sighting.count = headline.child("leakedblocks").text().as_ullong();
      sighting.leaked_bytes = headline.child("leakedbytes").text().as_ullong();
      problems_.add(sighting);
    }
  }

  // A job script's shell and tools leave their memory to the system by design.
  [[nodiscard]] bool leaked_by_script_tool() const {
    const auto is_users = [](const FrameView& frame) { return frame.is_users(); };
    const auto frame = std::find_if(frames_.begin(), frames_.end(), is_users);
    return frame != frames_.end() && is_script_tool(frame->object);
  }

  // Totals so far, which may come more than once.
  void on_counts(pugi::xml_node counts) {
    for (const pugi::xml_node pair : counts) {
      const auto found = counted_.find(pair.child("unique").text().as_ullong());
      const std::uint64_t total = pair.child("count").text().as_ullong();
      if (found == counted_.end() || total < found->second.count) continue;
      found->second.problem->count += total - std::exchange(found->second.count, total);
    }
  }

  struct Counted {
    Problem* problem;
    std::uint64_t count;
  };

  std::size_t order_;
  ProblemSet& problems_;
  XmlProcess process_;
  bool open_ = false;
  pugi::xml_document document_;
  std::vector<FrameView> frames_;
  std::unordered_map<std::uint64_t, Counted> counted_;  // by <unique>
};

}  // namespace

XmlProcess read_valgrind_xml(const std::string& file, Rank rank, std::size_t order,
                             ProblemSet& problems) {
  return Reader{rank, order, problems}.read(file);
}

}  // namespace vgsafe::cli

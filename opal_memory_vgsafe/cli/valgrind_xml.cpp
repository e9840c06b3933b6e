#include "cli/valgrind_xml.h"

#include <algorithm>
#include <utility>

#include "cli/environment.h"
#include "cli/xml_stacks.h"

namespace vgsafe::cli {
namespace {

using cli::text_of;
std::string_view text_of(pugi::xml_node node, const char* child) { return node.child_value(child); }

// Shared by all the files that a thread reads.
XmlStacks& stacks() {
  thread_local XmlStacks parsed;
  return parsed;
}

void read_frames(pugi::xml_node stack, std::vector<FrameView>& frames) {
  const std::span<const FrameView> parsed = stacks().frames(stack);
  frames.assign(parsed.begin(), parsed.end());
}

// vgsafe's MPI checks put "vgsafe[KIND]: words" in the name of a frame, or of a block.
struct MpiError {
  std::string_view kind;
  std::string_view words;
};

std::optional<MpiError> mpi_error_in(std::string_view text) {
  constexpr std::string_view kMark = "vgsafe[";
  const std::size_t mark = text.find(kMark);
  const std::size_t end = text.find("]: ", mark);
  if (end == std::string_view::npos) return std::nullopt;
  std::string_view words = text.substr(end + 3);
  if (mark > 0 && text[mark - 1] == '(') words = words.substr(0, words.rfind(") of size"));
  return MpiError{text.substr(mark + kMark.size(), end - mark - kMark.size()), words};
}

bool is_message(const FrameView& frame) { return frame.function.starts_with("vgsafe["); }

Stack read_stack(pugi::xml_node stack) {
  std::vector<FrameView> frames;
  read_frames(stack, frames);
  std::erase_if(frames, is_message);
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
      const std::string title = capitalised(printable(replace_all(name, "_", " ")));
      details.push_back({title, read_stack(node.child("stack"))});
    }
  }
  return details;
}

// Memcheck's remarks on an MPI error, without what only served to carry it.
std::vector<Detail> read_mpi_details(pugi::xml_node error, bool has_origin) {
  std::vector<Detail> details = read_details(error);
  if (details.empty()) return details;
  std::string& text = details.front().text;
  text = has_origin ? "The operation was started" : text.substr(0, text.find(" (vgsafe["));
  return details;
}

class Reader {
 public:
  Reader(Rank rank, std::size_t order, ProblemSet& problems) : order_{order}, problems_{problems} {
    process_.rank = rank;
  }

  XmlProcess read(const std::string& file) {
    XmlRecords records{file};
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
  void parse(std::string_view text, const std::string& file) {
    if (!stacks().abbreviate(text, record_) || !parse_in_place(document_, record_)) {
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
      translate_mpi_error(error, sighting);
      Problem& problem = problems_.add(sighting);
      counted_[error.child("unique").text().as_ullong()] = {&problem, 1};
    } else if (!leaked_by_script_tool()) {
      std::erase_if(frames_, is_message);
      sighting.stack = frames_;
      sighting.count = headline.child("leakedblocks").text().as_ullong();
      sighting.leaked_bytes = headline.child("leakedbytes").text().as_ullong();
      problems_.add(sighting);
    }
  }

  void translate_mpi_error(pugi::xml_node error, Sighting& sighting) {
    const std::string_view remark = text_of(error, "auxwhat");
    const pugi::xml_node second_stack = error.child("stack").next_sibling("stack");
    std::optional<MpiError> found;
    if (sighting.kind == "MismatchedFree") {
      read_frames(second_stack, origin_);
      for (const auto* frames : {&origin_, &frames_}) {
        const auto frame = std::find_if(frames->begin(), frames->end(), is_message);
        if (frame != frames->end()) found = mpi_error_in(frame->function);
      }
    } else {
      const bool named = !frames_.empty() && is_message(frames_.front());
      found = mpi_error_in(named ? frames_.front().function : remark);
    }
    const bool has_origin = found && contains(remark, "note on");
    if (found) {
      sighting.kind = found->kind;
      // Those words follow the name of the buffer, and do not stand alone.
      sighting.message = found->kind == "recv-access"
                             ? "a receive buffer was used before its operation completed"
                             : found->words;
      sighting.details = [=] { return read_mpi_details(error, has_origin); };
    }
    if (has_origin && found->kind.ends_with("-leak")) {
      read_frames(second_stack, frames_);  // The first is only that of MPI_Finalize.
      sighting.details = [] { return std::vector<Detail>{}; };
    } else if (has_origin) {
      read_frames(second_stack, origin_);
      sighting.origin = origin_;
    }
    std::erase_if(frames_, is_message);
    sighting.stack = frames_;
  }

  // A job script's shell and tools leave their memory to the system by design.
  [[nodiscard]] bool leaked_by_script_tool() const {
    const auto is_users = [](const FrameView& frame) { return frame.users; };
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
  std::string record_;
  pugi::xml_document document_;
  std::vector<FrameView> frames_;
  std::vector<FrameView> origin_;
  std::unordered_map<std::uint64_t, Counted> counted_;  // by <unique>
};

}  // namespace

XmlProcess read_valgrind_xml(const std::string& file, Rank rank, std::size_t order,
                             ProblemSet& problems) {
  return Reader{rank, order, problems}.read(file);
}

}  // namespace vgsafe::cli

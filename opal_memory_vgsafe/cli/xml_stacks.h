#pragma once

#include <deque>
#include <pugixml.hpp>
#include <span>
#include <unordered_map>

#include "cli/stack.h"
#include "cli/xml_records.h"

namespace vgsafe::cli {

inline std::string_view text_of(pugi::xml_node node) { return node.child_value(); }

// The document's strings then point into `text`.
inline bool parse_in_place(pugi::xml_document& document, std::string& text) {
  constexpr unsigned kOptions = pugi::parse_escapes | pugi::parse_embed_pcdata;
  return document.load_buffer_inplace(text.data(), text.size(), kOptions, pugi::encoding_utf8);
}

// Stacks are most of Valgrind's XML, and ranks repeat them byte for byte, so each is parsed once.
class XmlStacks {
 public:
  // Copies a record with a number in place of each stack's frames. False if a stack is damaged.
  // Frames of earlier records may no longer be used.
  bool abbreviate(std::string_view record, std::string& brief) {
    constexpr std::string_view kOpen = "<stack>";
    constexpr std::string_view kClose = "</stack>";
    stacks_.resize(numbers_.size());
    brief.clear();
    for (std::size_t open = 0; (open = find_tag(record, kOpen, 0)) != std::string_view::npos;) {
      const std::size_t close = find_tag(record, kClose, open);
      if (close == std::string_view::npos) return false;
      const auto number = number_of(record.substr(open, close + kClose.size() - open));
      if (!number) return false;
      brief.append(record.substr(0, open + kOpen.size())).append(std::to_string(*number));
      record.remove_prefix(close);
    }
    brief.append(record);
    return true;
  }

  // Of a <stack> in the last record. None if the node is null.
  [[nodiscard]] std::span<const FrameView> frames(pugi::xml_node stack) const {
    const auto number = to_number(text_of(stack));
    if (!number || *number >= stacks_.size()) return {};
    return stacks_[*number].frames;
  }

 private:
  static constexpr std::size_t kMostKeptBytes = std::size_t{4} << 20;

  struct Parsed {
    std::string original;
    std::string strings;
    std::vector<FrameView> frames;
  };

  std::optional<std::size_t> number_of(std::string_view text) {
    if (const auto found = numbers_.find(text); found != numbers_.end()) return found->second;
    Parsed& stack = stacks_.emplace_back();
    stack.strings = text;
    if (!parse_in_place(document_, stack.strings)) return std::nullopt;
    for (const pugi::xml_node frame : document_.first_child()) stack.frames.push_back(read(frame));
    if (kept_bytes_ < kMostKeptBytes) {
      kept_bytes_ += text.size();
      stack.original = text;
      numbers_.emplace(stack.original, stacks_.size() - 1);
    }
    return stacks_.size() - 1;
  }

  static FrameView read(pugi::xml_node node) {
    FrameView frame;
    for (const pugi::xml_node field : node) {
      const std::string_view name = field.name();
      if (name == "ip") frame.address = text_of(field);
      if (name == "obj") frame.object = text_of(field);
      if (name == "fn") frame.function = text_of(field);
      if (name == "dir") frame.folder = text_of(field);
      if (name == "file") frame.file = text_of(field);
      if (name == "line") frame.line = text_of(field);
    }
    frame.classify();
    return frame;
  }

  std::deque<Parsed> stacks_;  // those in numbers_, then those of the last record only
  std::unordered_map<std::string_view, std::size_t> numbers_;
  std::size_t kept_bytes_ = 0;
  pugi::xml_document document_;
};

}  // namespace vgsafe::cli

#pragma once

#include <array>
#include <cstring>
#include <fstream>
#include <utility>

#include "cli/status.h"
#include "cli/text.h"

namespace vgsafe::cli {

// Tests 16 places at a time for three of the tag's bytes. In XML, string_view::find() and memmem()
// stop at every other tag. `tag` has at least 3 bytes.
inline std::size_t find_tag(std::string_view text, std::string_view tag, std::size_t from) {
  using Block [[gnu::vector_size(16)]] = char;
  const auto matches = [&](std::size_t offset) {
    Block block;
    std::memcpy(&block, text.data() + from + offset, sizeof block);
    return block == tag[offset];
  };
  for (; from + sizeof(Block) + tag.size() <= text.size(); from += sizeof(Block)) {
    const auto hits = matches(0) & matches(2) & matches(tag.size() - 1);
    std::array<std::uint64_t, 2> halves;
    std::memcpy(halves.data(), &hits, sizeof hits);
    if ((halves[0] | halves[1]) == 0) continue;
    const std::size_t at = text.substr(from, sizeof(Block) + tag.size()).find(tag);
    if (at != std::string_view::npos) return from + at;
  }
  return text.find(tag, from);
}

// Cuts the file into the children of its root element. Each is then parsed on its own, so memory
// does not grow with the file, and a bad or unfinished record costs only itself.
class XmlRecords {
 public:
  struct Record {
    std::string_view name;
    std::string_view text;
  };

  explicit XmlRecords(const std::string& file) : in_{file, std::ios::binary} {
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
    const bool is_comment = open != std::string_view::npos && rest.substr(open).starts_with("<!--");
    std::size_t close = is_comment ? rest.find("-->", open) : rest.find('>', open);
    if (close == std::string_view::npos) return std::nullopt;
    if (is_comment) close += 2;
    const std::string_view name = rest.substr(open + 1, close - open - 1);
    std::size_t length = close + 1;
    const bool stands_alone =
        name == "valgrindoutput" || name.ends_with('/') || starts_with_any(name, {"/", "?", "!"});
    if (!stands_alone) {
      end_tag_.assign("</").append(name).append(">");
      const std::size_t end = find_tag(rest, end_tag_, close);
      if (end == std::string_view::npos) return std::nullopt;
      length = end + end_tag_.size();
    }
    if (started_ && !trim(rest.substr(0, open)).empty()) skipped_text_ = true;
    started_ = true;
    const Record record{name, rest.substr(open, length - open)};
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

}  // namespace vgsafe::cli

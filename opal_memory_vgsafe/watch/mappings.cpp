#include "watch/mappings.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <utility>

namespace vgsafe::watch {
namespace {

// The argument of PROCMAP_QUERY, which the headers of older systems lack.
struct MappingQuery {
  std::uint64_t size = sizeof(MappingQuery);
  std::uint64_t flags = 0;
  std::uint64_t address = 0;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::uint64_t mapping_flags = 0;
  std::array<std::uint64_t, 2> page_size_and_offset{};
  std::uint64_t inode = 0;
  std::uint64_t device = 0;
  std::array<std::uint64_t, 3> name_and_build_id{};
};
constexpr unsigned long kQueryMapping = _IOWR('f', 17, MappingQuery);
constexpr std::uint64_t kCoveringOrNext = 0x10;
constexpr std::uint64_t kShared = 0x08;

std::string_view take_field(std::string_view& line, char separator) noexcept {
  const std::string_view field = line.substr(0, line.find(separator));
  line.remove_prefix(std::min(field.size() + 1, line.size()));
  return field;
}

std::uint64_t number(std::string_view text, int base) noexcept {
  std::uint64_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value, base);
  return value;
}

// "BEGIN-END rwxp OFFSET DEVICE INODE NAME"
Mapping parse(std::string_view line) noexcept {
  const Address begin = number(take_field(line, '-'), 16);
  const Address end = number(take_field(line, ' '), 16);
  const bool is_private = take_field(line, ' ').ends_with('p');
  take_field(line, ' ');
  const bool no_device = take_field(line, ' ') == "00:00";
  const std::uint64_t inode = number(take_field(line, ' '), 10);
  return {{begin, end}, is_private && no_device && inode == 0, is_private ? inode : 0};
}

}  // namespace

bool maps_a_file(Range mapping) noexcept {
  std::array<char, 64> text{};
  std::snprintf(text.data(), text.size(), "/proc/self/map_files/%" PRIxPTR "-%" PRIxPTR,
                mapping.begin, mapping.end);
  char target = 0;
  return readlink(text.data(), &target, 1) == 1;
}

// /proc/self would be empty once the main thread has exited.
MappingReader::MappingReader() noexcept
    : descriptor_{open("/proc/thread-self/maps", O_RDONLY | O_CLOEXEC)} {}

MappingReader::~MappingReader() {
  if (descriptor_ >= 0) close(descriptor_);
}

Mapping MappingReader::from(Address address) noexcept {
  if (!reads_text_) {
    MappingQuery query{.flags = kCoveringOrNext, .address = address};
    if (ioctl(descriptor_, kQueryMapping, &query) == 0) {
      const bool is_private = (query.mapping_flags & kShared) == 0;
      return {{query.begin, query.end},
              is_private && query.inode == 0 && query.device == 0,
              is_private ? query.inode : 0};
    }
    if (errno == ENOENT) return {};
    reads_text_ = true;
  }
  for (std::string_view line; next_line(line);) {
    if (const Mapping mapping = parse(line); mapping.range.end > address) return mapping;
  }
  return {};
}

// A line that is longer than the buffer is cut short: only its name is lost.
bool MappingReader::next_line(std::string_view& line) noexcept {
  for (;;) {
    const bool whole = unread_.find('\n') != std::string_view::npos;
    if (whole || unread_.size() == text_.size()) {
      line = take_field(unread_, '\n');
      if (!std::exchange(inside_long_line_, !whole)) return true;
      continue;
    }
    const std::size_t kept = unread_.size();
    if (kept != 0) std::memmove(text_.data(), unread_.data(), kept);
    const ssize_t count = read(descriptor_, text_.data() + kept, text_.size() - kept);
    if (count <= 0) return false;
    unread_ = {text_.data(), kept + static_cast<std::size_t>(count)};
  }
}

}  // namespace vgsafe::watch

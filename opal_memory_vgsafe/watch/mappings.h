#pragma once

#include <array>
#include <string_view>

#include "os/range.h"

namespace vgsafe::watch {

struct Mapping {
  Range range;
  // The one kind of memory whose every loss of a page is reported to the watcher.
  bool private_anonymous = false;
  // Of the file, if the mapping is private; else 0.
  std::uint64_t inode = 0;
};

// Whether one mapping of a file has just these bounds.
bool maps_a_file(Range mapping) noexcept;

// Reads the kernel's list of this process's mappings, in rising order, without malloc.
class MappingReader {
 public:
  MappingReader() noexcept;
  MappingReader(const MappingReader&) = delete;
  MappingReader& operator=(const MappingReader&) = delete;
  ~MappingReader();

  // The lowest mapping that ends above `address`; an empty range if there is none. Each call
  // has to ask for a higher address than the last.
  Mapping from(Address address) noexcept;

 private:
  bool next_line(std::string_view& line) noexcept;

  int descriptor_;
  // Before Linux 6.11 the list exists only as text.
  bool reads_text_ = false;
  bool inside_long_line_ = false;
  std::string_view unread_;
  std::array<char, 2048> text_;
};

}  // namespace vgsafe::watch

#pragma once

#include <link.h>

#include <span>

#include "os/range.h"

namespace vgsafe::watch {

// The executable's writable data, as far as it is mapped from its file. That file cannot be
// truncated while it runs.
struct StaticData {
  Range pages;
  // Where initialised data ends and zero-filled arrays begin. The program cannot give up this
  // page without wrecking both, so it needs no watch.
  Range last_page;
};

inline const StaticData& static_data() noexcept {
  static const StaticData data = [] {
    Range bytes;
    const auto first_object_only = [](dl_phdr_info* object, std::size_t, void* result) {
      for (const auto& header : std::span{object->dlpi_phdr, object->dlpi_phnum}) {
        if (header.p_type != PT_LOAD || (header.p_flags & PF_W) == 0) continue;
        const Address begin = object->dlpi_addr + header.p_vaddr;
        *static_cast<Range*>(result) = {begin, begin + header.p_filesz};
      }
      return 1;
    };
    dl_iterate_phdr(first_object_only, &bytes);
    return StaticData{bytes.whole_pages(), Range{bytes.end, bytes.end}.whole_pages()};
  }();
  return data;
}

}  // namespace vgsafe::watch

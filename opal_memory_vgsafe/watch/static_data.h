#pragma once

#include <link.h>

#include "os/range.h"

namespace vgsafe::watch {

// The pages of the executable's writable data that are mapped from its file. Zero-filled static
// arrays begin in the last of them. The file cannot be truncated while it runs.
inline Range static_data() noexcept {
  static const Range pages = [] {
    Range found;
    const auto first_object_only = [](dl_phdr_info* object, std::size_t, void* result) {
      for (const auto* header = object->dlpi_phdr; header != object->dlpi_phdr + object->dlpi_phnum;
           ++header) {
        if (header->p_type != PT_LOAD || (header->p_flags & PF_W) == 0) continue;
        const Address begin = object->dlpi_addr + header->p_vaddr;
        *static_cast<Range*>(result) = Range{begin, begin + header->p_filesz}.whole_pages();
      }
      return 1;
    };
    dl_iterate_phdr(first_object_only, &found);
    return found;
  }();
  return pages;
}

}  // namespace vgsafe::watch

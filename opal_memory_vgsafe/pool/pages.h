// The contents of owned pages. Nothing here commits a page that holds only zeros.
#pragma once

#include "os/range.h"

namespace vgsafe::pool {

// What is in memory.
struct Residency {
  Address end_of_first_run;
  std::size_t bytes;
};
Residency residency(Range pages) noexcept;

// Gives pages back to the system, after which they read as zeros. `afresh` also mends holes.
[[nodiscard]] bool empty_pages(Range pages, bool afresh) noexcept;

// Keeps the pages of a block that was in use, and so their pins.
void zero_pages(Range pages) noexcept;

void copy_pages(Range pages, void* target, bool target_is_zeroed) noexcept;

}  // namespace vgsafe::pool

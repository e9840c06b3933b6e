#pragma once

#include "os/range.h"

namespace vgsafe {

// What to register for `pages`, which overlap the cached regions in `overlapped`: a buffer that
// slides or grows. Pins ahead of it inside `room`, so that its next steps are hits.
Range widen(Range pages, Range overlapped, Range room) noexcept;

}  // namespace vgsafe

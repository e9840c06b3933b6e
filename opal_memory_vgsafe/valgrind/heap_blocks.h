// Tells each Valgrind tool, in the terms that it knows, of blocks that did not come from its
// malloc. All of these are inlined, so that the tool's stack begins in the caller, and do nothing
// natively.
#pragma once

#include <valgrind/helgrind.h>
#include <valgrind/memcheck.h>

#include <cstddef>

#include "valgrind/tool.h"

namespace vgsafe::valgrind {

inline bool tool_tracks_blocks() noexcept {
  return tool() == Tool::memcheck || tool() == Tool::massif || tool() == Tool::drd;
}

// Memcheck forbids `redzone` bytes on each side of the block.
[[gnu::always_inline]] inline void block_allocated(const void* block, std::size_t size,
                                                   std::size_t redzone, bool zeroed) noexcept {
  if (tool_tracks_blocks()) VALGRIND_MALLOCLIKE_BLOCK(block, size, redzone, zeroed);
  if (tool() == Tool::helgrind) VALGRIND_HG_CLEAN_MEMORY(block, size);
}

// Memcheck forbids the block and its redzones, but does not delay their reuse.
[[gnu::always_inline]] inline void block_freed(const void* block, std::size_t redzone) noexcept {
  if (tool_tracks_blocks()) VALGRIND_FREELIKE_BLOCK(block, redzone);
}

// In place. Memcheck refuses a `new_size` of 0.
[[gnu::always_inline]] inline void block_resized(const void* block, std::size_t old_size,
                                                 std::size_t new_size,
                                                 std::size_t redzone) noexcept {
  if (tool_tracks_blocks()) VALGRIND_RESIZEINPLACE_BLOCK(block, old_size, new_size, redzone);
}

inline void make_forbidden(const void* start, std::size_t size) noexcept {
  if (tool() == Tool::memcheck) VALGRIND_MAKE_MEM_NOACCESS(start, size);
}

inline void make_undefined(const void* start, std::size_t size) noexcept {
  if (tool() == Tool::memcheck) VALGRIND_MAKE_MEM_UNDEFINED(start, size);
}

inline void make_defined(const void* start, std::size_t size) noexcept {
  if (tool() == Tool::memcheck) VALGRIND_MAKE_MEM_DEFINED(start, size);
}

// The tool reports nothing in this thread while one of these lives.
class Unreported {
 public:
  Unreported() noexcept { VALGRIND_DISABLE_ERROR_REPORTING; }
  ~Unreported() { VALGRIND_ENABLE_ERROR_REPORTING; }
  Unreported(const Unreported&) = delete;
  Unreported& operator=(const Unreported&) = delete;
};

}  // namespace vgsafe::valgrind

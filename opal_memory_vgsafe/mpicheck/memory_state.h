// Questions to Memcheck that report nothing, and work on bytes that Memcheck does not see.
#pragma once

#include <valgrind/memcheck.h>

#include <cstdint>
#include <span>
#include <vector>

#include "os/export.h"
#include "os/range.h"

namespace vgsafe::mpicheck {

using Ranges = std::span<const Range>;

enum class Need { addressable, defined };

// The first byte that falls short, or 0. A suppression knows this function by name.
extern "C" VGSAFE_EXPORT Address vgsafe_probe(Range range, Need need);

inline bool is_addressable(Address byte) {
  char bits = 0;
  return VALGRIND_GET_VBITS(byte, &bits, 1) == 1;
}

// The size of the live heap block that begins here, or 0.
std::size_t heap_block_size(Address start);
bool is_mapped(Range range);
std::vector<Range> undefined_parts(Range range);

// These run on the real processor: at full speed, whatever Memcheck thinks of the bytes, and
// without changing what it thinks. The memory has to be mapped.
namespace native {

std::uint64_t checksum(Ranges ranges);
void copy(Address to, Address from, std::size_t size);

// Fills memory with a pattern that real data is unlikely to equal.
void poison(Ranges ranges);
// The index of the first range that no longer holds the pattern, or their number.
std::size_t first_overwritten(Ranges ranges);
// The first run of aligned 4-byte words that differ from the pattern, or an empty range.
Range overwritten_run(Range range);

}  // namespace native
}  // namespace vgsafe::mpicheck

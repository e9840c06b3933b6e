#include "mpicheck/memory_state.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <sys/mman.h>

#include <array>
#include <bit>
#include <cerrno>
#include <cstring>

#ifdef __clang__
#define VGSAFE_OPAQUE [[gnu::noinline]]
#else
#define VGSAFE_OPAQUE [[gnu::noipa]]
#endif

namespace vgsafe::mpicheck {

VGSAFE_OPAQUE Address vgsafe_probe(Range range, Need need) {
  return need == Need::defined ? VALGRIND_CHECK_MEM_IS_DEFINED(range.begin, range.size())
                               : VALGRIND_CHECK_MEM_IS_ADDRESSABLE(range.begin, range.size());
}

std::size_t heap_block_size(Address start) {
  // Memcheck always replaces libc's, with one that accepts any address. Another allocator's may
  // not.
  static const auto usable_size = reinterpret_cast<std::size_t (*)(Address)>(
      dlsym(dlopen(LIBC_SO, RTLD_NOW | RTLD_NOLOAD), "malloc_usable_size"));
  return usable_size(start);
}

bool is_mapped(Range range) {
  const Range pages = range.whole_pages();
  return madvise(pages.data(), pages.size(), MADV_NORMAL) == 0 || errno != ENOMEM;
}

namespace {

// Native code has no thread pointer, where the stack protector keeps its secret.
#define VGSAFE_NATIVE __attribute__((no_stack_protector))

constexpr std::size_t kWord = 4;
alignas(8) constexpr std::array<unsigned char, 8> kPoison{0xf5, 0xfb, 0xf7, 0xf9,
                                                          0xfd, 0xf6, 0xfa, 0xf8};

using Unaligned64 [[gnu::aligned(1), gnu::may_alias]] = std::uint64_t;

unsigned char& byte_at(Address address) { return *reinterpret_cast<unsigned char*>(address); }
std::uint64_t eight_at(Address address) { return *reinterpret_cast<Unaligned64*>(address); }
bool holds_poison(Address address) { return byte_at(address) == kPoison[address % 8]; }

// One-to-one in each argument, so that no change of a single word goes unseen.
std::uint64_t mix(std::uint64_t sum, std::uint64_t word) {
  return std::rotl((sum ^ word) * 0x9e3779b97f4a7c15, 29);
}

VGSAFE_NATIVE std::uint64_t sum_ranges(long /*thread*/, const Range* ranges, std::size_t count) {
  std::uint64_t a = 1, b = 2, c = 3, d = 4;
  for (const Range& range : Ranges{ranges, count}) {
    Address at = range.begin;
    for (; range.end - at >= 32; at += 32) {
      a = mix(a, eight_at(at));
      b = mix(b, eight_at(at + 8));
      c = mix(c, eight_at(at + 16));
      d = mix(d, eight_at(at + 24));
    }
    for (; at < range.end; ++at) a = mix(a, byte_at(at));
  }
  return mix(mix(mix(a, b), c), d);
}

VGSAFE_NATIVE long copy_bytes(long /*thread*/, void* to, const void* from, std::size_t size) {
  std::memcpy(to, from, size);
  return 0;
}

VGSAFE_NATIVE long fill_ranges(long /*thread*/, const Range* ranges, std::size_t count) {
  for (const Range& range : Ranges{ranges, count}) {
    for (Address at = range.begin; at < range.end; ++at) byte_at(at) = kPoison[at % 8];
  }
  return 0;
}

VGSAFE_NATIVE Address first_changed(long /*thread*/, Address at, Address end) {
  for (; at < end && at % 8 != 0; ++at) {
    if (!holds_poison(at)) return at;
  }
  while (end - at >= 8 && eight_at(at) == std::bit_cast<std::uint64_t>(kPoison)) at += 8;
  while (at < end && holds_poison(at)) ++at;
  return at;
}

VGSAFE_NATIVE Address first_intact_word(long /*thread*/, Address at, Address end) {
  while (at < end) {
    const Address next = std::min(align_down(at, kWord) + kWord, end);
    if (first_changed(0, at, next) == next) break;
    at = next;
  }
  return at;
}

VGSAFE_NATIVE std::size_t first_changed_range(long /*thread*/, const Range* ranges,
                                              std::size_t count) {
  std::size_t index = 0;
  while (index < count &&
         first_changed(0, ranges[index].begin, ranges[index].end) == ranges[index].end) {
    ++index;
  }
  return index;
}

// Where the run of bytes that are all zero, or all not, ends.
VGSAFE_NATIVE Address end_of_run(long /*thread*/, Address at, Address end) {
  const bool zero = byte_at(at) == 0;
  while (at < end && (byte_at(at) == 0) == zero) ++at;
  return at;
}

}  // namespace

[[gnu::noinline]] std::vector<Range> undefined_parts(Range range) {
  std::vector<Range> parts;
  std::array<unsigned char, 4096> bits;
  const auto first = reinterpret_cast<Address>(bits.data());
  for (Address at = range.begin; at < range.end; at += bits.size()) {
    const Address last = first + std::min(bits.size(), range.end - at);
    if (VALGRIND_GET_VBITS(at, first, last - first) != 1) continue;
    for (Address run = first, next = 0; run < last; run = next) {
      next = VALGRIND_NON_SIMD_CALL2(end_of_run, run, last);
      if (byte_at(run) == 0) continue;
      const Range part{at + (run - first), at + (next - first)};
      if (!parts.empty() && parts.back().end == part.begin) {
        parts.back().end = part.end;
      } else {
        parts.push_back(part);
      }
    }
  }
  return parts;
}

namespace native {

std::uint64_t checksum(Ranges ranges) {
  return VALGRIND_NON_SIMD_CALL2(sum_ranges, ranges.data(), ranges.size());
}

void copy(Address to, Address from, std::size_t size) {
  VALGRIND_NON_SIMD_CALL3(copy_bytes, to, from, size);
}

void poison(Ranges ranges) { VALGRIND_NON_SIMD_CALL2(fill_ranges, ranges.data(), ranges.size()); }

std::size_t first_overwritten(Ranges ranges) {
  return VALGRIND_NON_SIMD_CALL2(first_changed_range, ranges.data(), ranges.size());
}

// Whole words, because one byte in 256 of any data equals the pattern.
Range overwritten_run(Range range) {
  const Address changed = VALGRIND_NON_SIMD_CALL2(first_changed, range.begin, range.end);
  if (changed == range.end) return {};
  const Address begin = std::max(range.begin, align_down(changed, kWord));
  return {begin, VALGRIND_NON_SIMD_CALL2(first_intact_word, begin, range.end)};
}

}  // namespace native
}  // namespace vgsafe::mpicheck

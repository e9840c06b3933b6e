#include "heap/large_blocks.h"

#include <cstdint>

#include "os/metadata_memory.h"
#include "pool/pool.h"

namespace vgsafe::heap::large_blocks {
namespace {

constexpr unsigned kOffsetBits = 6;
constexpr std::size_t kOffsetSpan = kCacheLine << kOffsetBits;

std::size_t sum(std::size_t size, std::size_t more) noexcept { return std::max(size, size + more); }

// The offset follows from the address, so a reused block covers the pages that are pinned already.
void* staggered(void* pages) noexcept {
  if (pages == nullptr) return nullptr;
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  const std::uint64_t hash = reinterpret_cast<Address>(pages) / kOffsetSpan * kGoldenRatio;
  return static_cast<char*>(pages) + (hash >> (64 - kOffsetBits)) * kCacheLine;
}

// A pointer that no block could have keeps its low bits, so that the pool refuses it.
std::size_t offset_of(const void* block) noexcept {
  return align_down(reinterpret_cast<Address>(block) % kOffsetSpan, kCacheLine);
}

void* pages_of(const void* block) noexcept {
  return reinterpret_cast<void*>(reinterpret_cast<Address>(block) - offset_of(block));
}

}  // namespace

void* allocate(std::size_t size, std::size_t alignment) noexcept {
  if (alignment > kCacheLine) return pool::allocate(size, alignment);
  return staggered(pool::allocate(sum(size, kOffsetSpan - kCacheLine), 1));
}

void* allocate_zeroed(std::size_t size) noexcept {
  return staggered(pool::allocate_zeroed(sum(size, kOffsetSpan - kCacheLine)));
}

void* reallocate(void* block, std::size_t size) noexcept {
  const std::size_t old_size = size_of("realloc", block);
  const std::size_t offset = offset_of(block);
  // A block that moves gains this at least, so that growing in small steps takes linear time.
  const std::size_t margin = old_size / 4;
  if (size <= old_size && size >= old_size - margin) return block;
  if (pool::resize(pages_of(block), sum(size, offset)) || size <= old_size) return block;
  void* moved = pool::move(pages_of(block), sum(std::max(size, old_size + margin), offset));
  return moved == nullptr ? nullptr : static_cast<char*>(moved) + offset;
}

void deallocate(void* block) noexcept {
  if (!pool::deallocate(pages_of(block))) pool::refuse("free", block);
}

std::size_t size_of(const char* call, const void* block) noexcept {
  const std::size_t size = pool::size_of(pages_of(block));
  if (size == 0) pool::refuse(call, block);
  return size - offset_of(block);
}

}  // namespace vgsafe::heap::large_blocks

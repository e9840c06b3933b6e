#include "os/metadata_memory.h"

#include <sys/mman.h>

#include <atomic>
#include <cstring>
#include <new>
#include <utility>

namespace vgsafe {
namespace {

constexpr std::size_t kFirstChunkSize = 64 << 10;
constexpr std::size_t kHugePage = 2 << 20;

}  // namespace

void* map_pages(std::size_t size) noexcept {
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return pages == MAP_FAILED ? nullptr : pages;
}

void* map_table(std::size_t size) noexcept {
  if (size < kHugePage) return map_pages(size);
  const Range mapped = Range::of(map_pages(size + kHugePage), size + kHugePage).whole_pages();
  if (mapped.begin == 0) return nullptr;
  const Address begin = align_up(mapped.begin + 1, kHugePage);
  const Range table = Range{begin, begin + size}.whole_pages();
  munmap(mapped.data(), table.begin - mapped.begin);
  if (table.end < mapped.end) munmap(reinterpret_cast<void*>(table.end), mapped.end - table.end);
  madvise(table.data(), table.size(), MADV_HUGEPAGE);
  return table.data();
}

Slab::~Slab() {
  while (chunks_ != nullptr) {
    Chunk* chunk = std::exchange(chunks_, chunks_->next);
    munmap(chunk, chunk->size);
  }
}

void* Slab::take() noexcept {
  if (void* slot = free_) {
    std::memcpy(&free_, slot, sizeof free_);
    return slot;
  }
  if (chunks_ == nullptr || chunks_->used + slot_size_ > chunks_->size) {
    const std::size_t doubled = chunks_ == nullptr ? kFirstChunkSize : 2 * chunks_->size;
    const std::size_t size = std::max(std::min(doubled, kHugePage), kCacheLine + slot_size_);
    void* pages = map_table(size);
    if (pages == nullptr) return nullptr;
    chunks_ = new (pages) Chunk{chunks_, size, kCacheLine};
  }
  return reinterpret_cast<std::byte*>(chunks_) +
         std::exchange(chunks_->used, chunks_->used + slot_size_);
}

void Slab::give_back(void* slot) noexcept {
  // Its former readers may still be looking.
  std::atomic_ref{*static_cast<void**>(slot)}.store(free_, std::memory_order_relaxed);
  free_ = slot;
}

void* MetadataMemory::do_allocate(std::size_t size, std::size_t /*alignment*/) {
  void* block = size <= kCacheLine ? nodes_.take() : map_pages(size);
  if (block == nullptr) throw std::bad_alloc{};
  return block;
}

void MetadataMemory::do_deallocate(void* block, std::size_t size, std::size_t /*alignment*/) {
  if (size <= kCacheLine) {
    nodes_.give_back(block);
  } else {
    munmap(block, size);
  }
}

}  // namespace vgsafe

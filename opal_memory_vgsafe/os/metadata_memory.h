// Memory for vgsafe's own records. It never comes from malloc, which may be vgsafe's heap, be
// locked by the caller, or be under a tool's observation.
#pragma once

#include <memory_resource>

#include "os/export.h"
#include "os/range.h"

namespace vgsafe {

inline constexpr std::size_t kCacheLine = 64;

// Zeroed pages, or null.
VGSAFE_EXPORT void* map_pages(std::size_t size) noexcept;

// Zeroed pages for what is read at random: huge ones, as far as they fit.
VGSAFE_EXPORT void* map_table(std::size_t size) noexcept;

// Slots of one size, aligned to at most a cache line. A slot starts zeroed, stays readable until
// the slab is destroyed, and keeps all but its first word while it is free. Not thread-safe.
class VGSAFE_EXPORT Slab {
 public:
  explicit Slab(std::size_t slot_size, std::size_t alignment = kCacheLine) noexcept
      : slot_size_{align_up(slot_size, alignment)} {}
  Slab(const Slab&) = delete;
  Slab& operator=(const Slab&) = delete;
  ~Slab();

  // Null when the system has no memory.
  [[nodiscard]] void* take() noexcept;
  void give_back(void* slot) noexcept;

 private:
  struct Chunk {
    Chunk* next;
    std::size_t size;
    std::size_t used;
  };

  std::size_t slot_size_;
  Chunk* chunks_ = nullptr;
  void* free_ = nullptr;
};

// For the nodes of standard containers. Not thread-safe: each owner has one, under its own lock.
class VGSAFE_EXPORT MetadataMemory final : public std::pmr::memory_resource {
 private:
  void* do_allocate(std::size_t size, std::size_t alignment) override;
  void do_deallocate(void* block, std::size_t size, std::size_t alignment) override;
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  Slab nodes_{kCacheLine};
};

}  // namespace vgsafe

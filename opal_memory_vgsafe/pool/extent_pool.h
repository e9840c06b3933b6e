#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "pool/extent_map.h"

namespace vgsafe::pool {

// What the pool's choices depend on at the time of a call.
struct Conditions {
  Time now{};
  Time idle_time{};
  std::size_t budget = 0;
  // Whether the process's threads may run on several NUMA nodes, and if so the caller's.
  bool spans_nodes = false;
  unsigned node = 0;
};

// Decides which addresses serve a request, and which free pages go back to the system. Free pages
// are retained within three bounds: the budget, the idle time, and the most memory that was ever
// in use, so that retention hardly raises the process's peak. Thread-safe. Sizes are whole pages.
class ExtentPool {
 public:
  struct Block {
    void* data = nullptr;
    bool zeroed = false;
  };
  struct Totals {
    std::size_t live;
    std::size_t retained;
    std::uint64_t reused_blocks;
    std::uint64_t fresh_blocks;
    std::uint64_t released;
  };

  [[nodiscard]] Block allocate(std::size_t size, std::size_t alignment,
                               const Conditions& conditions) noexcept;
  [[nodiscard]] bool deallocate(void* block, const Conditions& conditions) noexcept;
  std::size_t size_of(const void* block) noexcept;
  [[nodiscard]] bool resize(void* block, std::size_t size, const Conditions& conditions) noexcept;
  [[nodiscard]] void* move(void* block, std::size_t size, const Conditions& conditions) noexcept;

  [[nodiscard]] void* reserve(std::size_t size, std::size_t alignment) noexcept;
  void commit(std::size_t size, const Conditions& conditions) noexcept;
  [[nodiscard]] bool decommit(Range pages) noexcept;

  // Enforces the three bounds. False if nothing was released.
  bool trim(const Conditions& conditions) noexcept;
  Totals totals() noexcept;
  // What is live, and the most that ever was. These take no lock.
  std::size_t live() const noexcept { return live_.load(std::memory_order_relaxed); }
  std::size_t peak() const noexcept { return peak_.load(std::memory_order_relaxed); }

  void before_fork() noexcept { mutex_.lock(); }
  void after_fork(bool in_child) noexcept {
    forked_ |= in_child;
    mutex_.unlock();
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  Lock enter() noexcept;
  void disown_parents_pages() noexcept;

  Extent* take_retained(Lock& lock, std::size_t size, std::size_t alignment,
                        const Conditions& conditions) noexcept;
  Extent* join_free(std::size_t size, std::size_t alignment, const Conditions& conditions) noexcept;
  Extent* start_of_join(Extent& extent, std::size_t size, std::size_t alignment, bool may_grow,
                        const Conditions& conditions) noexcept;
  Extent* take_clean(Lock& lock, std::size_t size, std::size_t alignment) noexcept;
  bool extend(Extent& extent, std::size_t size, const Conditions& conditions) noexcept;
  bool grow(std::size_t size) noexcept;
  void set_live(std::size_t size) noexcept;

  void put_back(Lock& lock, Extent& extent, const Conditions& conditions) noexcept;
  bool recurs(std::size_t size) noexcept;
  std::size_t room_to_retain(std::size_t in_use) const noexcept;
  // These three drop the lock while the system works.
  bool thin_out(Lock& lock) noexcept;
  bool trim(Lock& lock, const Conditions& conditions, std::size_t soon_live = 0) noexcept;
  void release(Lock& lock, Extent& extent) noexcept;

  // Taken inside jemalloc's locks. Nothing is locked inside it.
  std::mutex mutex_;
  ExtentMap extents_;
  std::atomic<std::size_t> live_ = 0;
  std::atomic<std::size_t> peak_ = 0;
  std::uint64_t gaps_ = 0;
  std::size_t gap_slack_ = 0;
  bool forked_ = false;
  std::uint64_t reused_blocks_ = 0;
  std::uint64_t fresh_blocks_ = 0;
  std::uint64_t released_ = 0;

  std::size_t largest_freed_ = 0;
  std::array<std::size_t, 32> arrays_freed_{};
  std::size_t array_frees_ = 0;
};

}  // namespace vgsafe::pool

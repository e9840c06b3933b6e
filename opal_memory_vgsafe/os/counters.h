#pragma once

#include <atomic>
#include <cstdint>

namespace vgsafe {

// A figure that users read as the MPI_T variable memory_vgsafe_NAME. Define it `constinit`.
struct Counter {
  enum class Kind { total, level };

  const char* name;
  const char* help;
  Kind kind = Kind::total;
  // For a figure that is computed when it is read.
  std::uint64_t (*compute)() noexcept = nullptr;
  std::atomic<std::uint64_t> count{0};

  void add(std::uint64_t amount = 1) noexcept {
    count.fetch_add(amount, std::memory_order_relaxed);
  }
  // These two are cheaper, for a counter whose writers all hold one lock.
  void add_alone(std::uint64_t amount) noexcept {
    set(count.load(std::memory_order_relaxed) + amount);
  }
  void set(std::uint64_t value) noexcept { count.store(value, std::memory_order_relaxed); }
  std::uint64_t value() const noexcept {
    return compute != nullptr ? compute() : count.load(std::memory_order_relaxed);
  }
};

}  // namespace vgsafe

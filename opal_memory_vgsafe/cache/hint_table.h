#pragma once

#include <array>
#include <atomic>

#include "cache/region.h"

namespace vgsafe {

// Remembers which region last served each buffer address, so that a hit costs the same however
// many regions there are. A hint may be outdated or torn: the region itself decides.
// find() needs no lock; put() takes one caller at a time.
class HintTable {
 public:
  HintTable() noexcept;
  HintTable(const HintTable&) = delete;
  HintTable& operator=(const HintTable&) = delete;
  ~HintTable();

  [[gnu::always_inline]] Region* find(Address address) const noexcept {
    const Address key = key_of(address);
    const Hint* hint = window(table_.load(std::memory_order_acquire), key);
    if (hint->key.load(std::memory_order_acquire) != key) [[unlikely]] {
      const Hint* const last = hint + kWindow - 1;
      while ((++hint)->key.load(std::memory_order_acquire) != key) {
        if (hint == last || hint->key.load(std::memory_order_relaxed) == 0) return nullptr;
      }
    }
    return hint->region.load(std::memory_order_acquire);
  }

  // Grows when crowded, unless it has `enough` entries: then an older hint gives way.
  void put(Address address, Region& region, std::size_t enough) noexcept;

 private:
  struct Hint {
    std::atomic<Address> key;
    std::atomic<Region*> region;
  };
  // A table's address, with 64 less the log of its size in the low bits: one load gives both.
  using Table = Address;

  static constexpr std::size_t kWindow = 16;
  static constexpr unsigned kKeyShift = 12;
  static constexpr unsigned kFirstBits = 6;
  static constexpr Table kShiftMask = 63;

  // Never zero for a valid address.
  static Address key_of(Address address) noexcept { return address >> kKeyShift; }
  static Hint* hints_of(Table table) noexcept {
    return reinterpret_cast<Hint*>(table & ~kShiftMask);
  }
  static unsigned bits_of(Table table) noexcept { return 64 - (table & kShiftMask); }
  static Hint* window(Table table, Address key) noexcept {
    constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    return hints_of(table) + ((key * kGoldenRatio) >> (table & kShiftMask));
  }
  static std::size_t length(unsigned bits) noexcept { return (std::size_t{1} << bits) + kWindow; }
  static bool is_useful(const Hint& hint) noexcept;
  static Hint* place_for(Table table, Address key) noexcept;
  static void write(Hint& hint, Address key, Region* region) noexcept;
  bool grow() noexcept;

  std::atomic<Table> table_;
  // By log of size. Outgrown tables stay mapped for readers that are still in them.
  std::array<Hint*, 40> mapped_{};
  alignas(64) std::array<Hint, (1U << kFirstBits) + kWindow> first_{};
};

}  // namespace vgsafe

#pragma once

#include <array>
#include <atomic>

#include "cache/region.h"

namespace vgsafe {

// Remembers which region last served each buffer address, so that a hit costs the same however
// many regions there are. A hint may be outdated, or for another address: the region itself
// decides. find() needs no lock; put() takes one caller at a time.
class HintTable {
 public:
  HintTable() noexcept;
  HintTable(const HintTable&) = delete;
  HintTable& operator=(const HintTable&) = delete;
  ~HintTable();

  [[gnu::always_inline]] Region* find(Address address) const noexcept {
    const Address key = key_of(address);
    const Slot* slot = window(table_.load(std::memory_order_acquire), key);
    Hint hint = slot->load(std::memory_order_acquire);
    if (!matches(hint, key)) [[unlikely]] {
      const Slot* const last = slot + kWindow - 1;
      do {
        if (hint == 0 || slot == last) return nullptr;
        hint = (++slot)->load(std::memory_order_acquire);
      } while (!matches(hint, key));
    }
    return region_of(hint);
  }

  // Grows when crowded, unless it has `enough` entries: then an older hint gives way.
  void put(Address address, Region& region, std::size_t enough) noexcept;

 private:
  // A region's address, with the low bits of the key below it; or zero.
  using Hint = std::uint64_t;
  using Tag = std::uint16_t;
  using Slot = std::atomic<Hint>;
  // A table's address, with 64 less the log of its size in the low bits: one load gives both.
  using Table = Address;

  static constexpr std::size_t kWindow = 32;
  static constexpr unsigned kKeyShift = 12;
  static constexpr unsigned kTagBits = 16;
  static constexpr unsigned kFirstBits = 6;
  static constexpr Table kShiftMask = 63;

  static Address key_of(Address address) noexcept { return address >> kKeyShift; }
  static bool matches(Hint hint, Address key) noexcept {
    return static_cast<Tag>(hint) == static_cast<Tag>(key);
  }
  static Region* region_of(Hint hint) noexcept {
    return reinterpret_cast<Region*>(hint >> kTagBits);
  }
  static Slot* slots_of(Table table) noexcept {
    return reinterpret_cast<Slot*>(table & ~kShiftMask);
  }
  static unsigned bits_of(Table table) noexcept { return 64 - (table & kShiftMask); }
  static Slot* window(Table table, Address key) noexcept {
    constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    return slots_of(table) + ((key * kGoldenRatio) >> (table & kShiftMask));
  }
  static std::size_t length(unsigned bits) noexcept { return (std::size_t{1} << bits) + kWindow; }
  static Address useful_key(Hint hint) noexcept;
  static Slot* place_for(Table table, Address key) noexcept;
  bool grow() noexcept;

  std::atomic<Table> table_;
  // By log of size. Outgrown tables stay mapped for readers that are still in them.
  std::array<Slot*, 40> mapped_{};
  alignas(64) std::array<Slot, (1U << kFirstBits) + kWindow> first_{};
};

}  // namespace vgsafe

#include "cache/hint_table.h"

#include <sys/mman.h>

#include <span>

#include "os/metadata_memory.h"

namespace vgsafe {

HintTable::HintTable() noexcept {
  table_ = reinterpret_cast<Table>(first_.data()) | (64 - kFirstBits);
}

HintTable::~HintTable() {
  for (unsigned bits = 0; bits < mapped_.size(); ++bits) {
    if (mapped_[bits] != nullptr) munmap(mapped_[bits], length(bits) * sizeof(Slot));
  }
}

void HintTable::put(Address address, Region& region, std::size_t enough) noexcept {
  const Address key = key_of(address);
  const Hint hint = reinterpret_cast<Address>(&region) << kTagBits | static_cast<Tag>(key);
  if (region_of(hint) != &region) return;
  Slot* place = place_for(table_, key);
  // A hint that is out of its place costs a mispredicted branch, so a small table is kept sparse.
  constexpr unsigned kSparseBits = 14;
  const bool crowded =
      place == nullptr || (place != window(table_, key) && bits_of(table_) < kSparseBits);
  if (crowded && length(bits_of(table_)) < enough && grow()) {
    place = place_for(table_, key);
  }
  (place != nullptr ? place : window(table_, key))->store(hint, std::memory_order_release);
}

// The first key in its region that the hint matches; zero if it leads nowhere. In a very large
// region that may be another key than it was made for, and growing then loses the hint.
Address HintTable::useful_key(Hint hint) noexcept {
  const Region* region = region_of(hint);
  if (region == nullptr || !region->is_listed()) return 0;
  const Range pages = region->pages();
  const Address first = key_of(pages.begin);
  const Address key = first + static_cast<Tag>(hint - first);
  return key < key_of(pages.end) ? key : 0;
}

// A later hint with the same key may stay: find() stops at the first.
HintTable::Slot* HintTable::place_for(Table table, Address key) noexcept {
  for (Slot& slot : std::span{window(table, key), kWindow}) {
    const Hint hint = slot.load(std::memory_order_relaxed);
    if (matches(hint, key) || useful_key(hint) == 0) return &slot;
  }
  return nullptr;
}

bool HintTable::grow() noexcept {
  const unsigned old_bits = bits_of(table_);
  const unsigned bits = old_bits + 1;
  mapped_[bits] = static_cast<Slot*>(map_table(length(bits) * sizeof(Slot)));
  if (mapped_[bits] == nullptr) return false;

  const Table larger = reinterpret_cast<Table>(mapped_[bits]) | (64 - bits);
  const std::span old{slots_of(table_), length(old_bits)};
  for (const Hint hint : old) {
    const Address key = useful_key(hint);
    Slot* place = key != 0 ? place_for(larger, key) : nullptr;
    if (place != nullptr && *place == 0) place->store(hint, std::memory_order_relaxed);
  }
  table_.store(larger, std::memory_order_release);
  if (mapped_[old_bits] != nullptr) madvise(old.data(), old.size_bytes(), MADV_DONTNEED);
  return true;
}

}  // namespace vgsafe

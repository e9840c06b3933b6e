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
    if (mapped_[bits] != nullptr) munmap(mapped_[bits], length(bits) * sizeof(Hint));
  }
}

void HintTable::put(Address address, Region& region, std::size_t enough) noexcept {
  const Address key = key_of(address);
  Hint* place = place_for(table_, key);
  // A hint that is out of its place costs a mispredicted branch, so a small table is kept sparse.
  constexpr unsigned kSparseBits = 13;
  const bool crowded =
      place == nullptr || (place != window(table_, key) && bits_of(table_) < kSparseBits);
  if (crowded && length(bits_of(table_)) < enough && grow()) {
    place = place_for(table_, key);
  }
  write(place != nullptr ? *place : *window(table_, key), key, &region);
}

bool HintTable::is_useful(const Hint& hint) noexcept {
  const Region* region = hint.region.load(std::memory_order_relaxed);
  return region != nullptr && region->is_listed() &&
         region->pages().contains(hint.key.load(std::memory_order_relaxed) << kKeyShift);
}

// A later hint with the same key may stay: find() stops at the first.
HintTable::Hint* HintTable::place_for(Table table, Address key) noexcept {
  for (Hint& hint : std::span{window(table, key), kWindow}) {
    if (hint.key.load(std::memory_order_relaxed) == key || !is_useful(hint)) return &hint;
  }
  return nullptr;
}

void HintTable::write(Hint& hint, Address key, Region* region) noexcept {
  hint.region.store(region, std::memory_order_release);
  hint.key.store(key, std::memory_order_release);
}

bool HintTable::grow() noexcept {
  const unsigned old_bits = bits_of(table_);
  const unsigned bits = old_bits + 1;
  mapped_[bits] = static_cast<Hint*>(map_table(length(bits) * sizeof(Hint)));
  if (mapped_[bits] == nullptr) return false;

  const Table larger = reinterpret_cast<Table>(mapped_[bits]) | (64 - bits);
  const std::span old{hints_of(table_), length(old_bits)};
  for (const Hint& hint : old) {
    Hint* place = is_useful(hint) ? place_for(larger, hint.key) : nullptr;
    if (place != nullptr && place->key == 0) write(*place, hint.key, hint.region);
  }
  table_.store(larger, std::memory_order_release);
  if (mapped_[old_bits] != nullptr) madvise(old.data(), old.size_bytes(), MADV_DONTNEED);
  return true;
}

}  // namespace vgsafe

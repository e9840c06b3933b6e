// Under Memcheck a malloc and its free cost a microsecond, as much as a whole message. These
// containers make none once they have grown.
#pragma once

#include <bit>
#include <deque>
#include <utility>
#include <vector>

#include "os/range.h"

namespace vgsafe::mpicheck {

// Objects come back as they were left, with the storage that they hold.
template <typename T>
class Recycler {
 public:
  T& take() {
    if (spare_ == nullptr) return add();
    return *std::exchange(spare_, spare_->next_spare);
  }
  void give_back(T& object) {
    auto& entry = static_cast<Entry&>(object);
    entry.next_spare = std::exchange(spare_, &entry);
  }

 private:
  struct Entry : T {
    Entry* next_spare = nullptr;
  };

  [[gnu::noinline]] T& add() { return all_.emplace_back(); }

  std::deque<Entry> all_;
  Entry* spare_ = nullptr;
};

// From addresses and handles to objects that it does not own.
template <typename T>
class Table {
 public:
  T* find(Address key) const { return slots_[position(key)].value; }

  void set(Address key, T& value) {
    Slot& slot = slots_[position(key)];
    const bool is_new = slot.value == nullptr;
    slot = {key, &value};
    if (is_new && ++used_ > mask_ / 2) grow();
  }

  void erase(Address key) {
    std::size_t hole = position(key);
    if (slots_[hole].value == nullptr) return;
    --used_;
    for (std::size_t next = (hole + 1) & mask_; slots_[next].value != nullptr;
         next = (next + 1) & mask_) {
      if (((next - home(slots_[next].key)) & mask_) < ((next - hole) & mask_)) continue;
      slots_[hole] = slots_[next];
      hole = next;
    }
    slots_[hole] = {};
  }

  std::vector<T*> values() const {
    std::vector<T*> found;
    for (const Slot& slot : slots_) {
      if (slot.value != nullptr) found.push_back(slot.value);
    }
    return found;
  }

 private:
  struct Slot {
    Address key = 0;
    T* value = nullptr;
  };

  std::size_t home(Address key) const {
    constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    return (key * kGoldenRatio >> 32) & mask_;
  }

  std::size_t position(Address key) const {
    std::size_t index = home(key);
    while (slots_[index].value != nullptr && slots_[index].key != key) index = (index + 1) & mask_;
    return index;
  }

  [[gnu::noinline]] void grow() {
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(slots_.size() * 2));
    mask_ = slots_.size() - 1;
    for (const Slot& slot : old) {
      if (slot.value != nullptr) slots_[position(slot.key)] = slot;
    }
  }

  std::size_t mask_ = 63;
  std::size_t used_ = 0;
  std::vector<Slot> slots_ = std::vector<Slot>(mask_ + 1);
};

template <typename Handle>
Address key_of(Handle* handle) {
  return reinterpret_cast<Address>(handle);
}

}  // namespace vgsafe::mpicheck
